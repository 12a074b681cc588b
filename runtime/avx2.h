/* What AVX2 and FMA do better than vector.h and arithmetic.h. Masked stores are left out: they are
 * slow on AMD's cores. */

#define REGISTER "x"
#define HALF(operand) "%x" #operand
#define ROUND_LANES "vroundps"
#define DOT_BYTES "%{vex%} vpdpbusd"

#if defined(__clang__) && __clang_major__ >= 20
INLINE vf vf_fma(vf a, vf b, vf c) { return __builtin_elementwise_fma(a, b, c); }
#else
INLINE vf vf_fma(vf a, vf b, vf c) { return __builtin_ia32_vfmaddps256(a, b, c); }
#endif

INLINE vf vf_min_fast(vf x, vf bound) { return __builtin_ia32_minps256(bound, x); }
INLINE vf vf_max_fast(vf x, vf bound) { return __builtin_ia32_maxps256(bound, x); }

#ifdef __clang__
INLINE vi vi_from_quad(quad q) {
  return __builtin_shufflevector(q, (quad){0}, 0, 1, 2, 3, 4, 5, 6, 7);
}
#else
INLINE vi vi_from_quad(quad q) { return __builtin_ia32_si256_si(q); }
#endif

INLINE vi vi_load_bytes(const void *p, int size) {
  vi low = vi_from_quad(quad_load(p, size));
  if (size <= 16)
    return low;
  return __builtin_ia32_vinsertf128_si256(low, quad_load((const char *)p + 16, size - 16), 1);
}

INLINE void vi_store_bytes(void *p, vi v, int size) {
  quad_store(p, __builtin_ia32_vextractf128_si256(v, 0), size);
  if (size > 16)
    quad_store((char *)p + 16, __builtin_ia32_vextractf128_si256(v, 1), size - 16);
}

/* Picks bytes within each half, where -1 picks a zero, and merges the halves. */
INLINE vi pick_bytes(vi v, vi bytes) {
  AVX_BINARY("vpshufb", v, v, bytes);
  return vi_from_quad(__builtin_ia32_vextractf128_si256(v, 0) |
                      __builtin_ia32_vextractf128_si256(v, 1));
}

INLINE vi vi_pack_8(vi v) {
  const int32_t all = 0x0c080400;
  return pick_bytes(v, (vi){all, -1, -1, -1, -1, all, -1, -1});
}

INLINE vi vi_pack_16(vi v) {
  const int32_t low = 0x05040100, high = 0x0d0c0908;
  return pick_bytes(v, (vi){low, high, -1, -1, -1, -1, low, high});
}

/* A shuffle looks among 16 bytes, and gives zero where the index's top bit is set. So two of them
 * answer for the lowest four bits and the highest, and the three between choose among the answers.
 */
INLINE vi sixteenth_of_table(const uint8_t *table, vi index) {
  vi v;
  __asm__("vbroadcasti128 %1, %0\n\tvpshufb %2, %0, %0"
          : "=&x"(v)
          : "m"(*(const quad_in_memory *)table), "x"(index));
  return v;
}

INLINE vi eighth_of_table(const uint8_t *table, vi index) {
  return sixteenth_of_table(table, index) |
         sixteenth_of_table(table + 128, index ^ (int32_t)0x80808080);
}

#define BY_BIT(bit, part)                                                                          \
  vi v = part(table, index);                                                                       \
  __asm__("vpblendvb %2, %1, %0, %0"                                                               \
          : "+x"(v)                                                                                \
          : "x"(part(table + (1 << bit), index)), "x"(vi_shl(index, 7 - bit)));                    \
  return v

INLINE vi quarter_of_table(const uint8_t *table, vi index) { BY_BIT(4, eighth_of_table); }
INLINE vi half_of_table(const uint8_t *table, vi index) { BY_BIT(5, quarter_of_table); }
INLINE vi whole_table(const uint8_t *table, vi index) { BY_BIT(6, half_of_table); }

KERNEL void look_up_bytes(void *y, const void *x, const void *table, ptrdiff_t count) {
  ptrdiff_t i = 0;
  ROLLED for (; i + 32 <= count; i += 32)
      vi_store((char *)y + i, whole_table(table, vi_load((const char *)x + i)));
  ROLLED for (; i < count; i++)((uint8_t *)y)[i] =
      ((const uint8_t *)table)[((const uint8_t *)x)[i]];
}

/* Faster than a gather on AMD's cores, and than moving each lane between registers. */
#define ENTRY_IN_MEMORY(i) table[indices[4 * i]]

INLINE vi vi_lookup(const uint8_t *table, vi index) {
  uint8_t indices[4 * LANES];
  vi_store(indices, index);
  KEEP_IN_MEMORY(indices);
  return vi_unpack_u8(vi_from_quad((quad)(terms_u8){EACH_LANE(ENTRY_IN_MEMORY)}));
}
