/* What AVX-512 (F, DQ, BW and VL) does better than vector.h and arithmetic.h. */

#define REGISTER "v"
#define HALF(operand) "%t" #operand
#define ROUND_LANES "vrndscaleps"
#define DOT_BYTES "vpdpbusd"
#define CURRENT_ROUNDING 4

INLINE vf vf_fma(vf a, vf b, vf c) {
  return __builtin_ia32_vfmaddps512_mask(a, b, c, 0xffff, CURRENT_ROUNDING);
}

INLINE vf vf_min_fast(vf x, vf bound) {
  __asm__("vminps %1, %2, %0" : "=v"(x) : "v"(x), "v"(bound));
  return x;
}

INLINE vf vf_max_fast(vf x, vf bound) {
  __asm__("vmaxps %1, %2, %0" : "=v"(x) : "v"(x), "v"(bound));
  return x;
}

/* Sums need every register, so for clang (see PART_REGISTER) their halves have a type. */
#ifdef __clang__
typedef float vf_half __attribute__((vector_size(32)));
#else
typedef vf vf_half;
#endif

#ifdef __clang__
#define FIRST_HALF(v) __builtin_shufflevector(v, v, 0, 1, 2, 3, 4, 5, 6, 7)
#else
#define FIRST_HALF(v) v
#endif

#ifdef __clang__
#define WITH_ZEROS(half) __builtin_shufflevector(half, (vf_half){0}, EACH_LANE(LANE_ITSELF))
#else
#define WITH_ZEROS(half) half
#endif

#define LANE_ITSELF(i) i

/* Gives the first half of the lanes, and zeros. Where units are that wide, it takes half as long.
 */
INLINE vf vf_accumulate_half(vf sum, vf a, vf b) {
  vf_half half = FIRST_HALF(sum);
  __asm__ volatile("vfmadd231ps %t2, %t1, %t0"
                   : "+v"(half)
                   : "v"(FIRST_HALF(a)), "v"(FIRST_HALF(b)));
  return WITH_ZEROS(half);
}

/* The same with x in memory. An operand that broadcasts itself takes no unit's time. */
INLINE vf vf_accumulate_at(vf sum, const float *x, vf w) {
  __asm__ volatile("vfmadd231ps %2%{1to16%}, %1, %0" : "+v"(sum) : "v"(w), "m"(*x));
  return sum;
}

INLINE vf vf_accumulate_half_at(vf sum, const float *x, vf w) {
  vf_half half = FIRST_HALF(sum);
  __asm__ volatile("vfmadd231ps %2%{1to8%}, %t1, %t0" : "+v"(half) : "v"(FIRST_HALF(w)), "m"(*x));
  return WITH_ZEROS(half);
}

/* Adds (x[0] + w1) (x[1] + w0), for Winograd's inner product. */
INLINE vf vf_accumulate_pair(vf sum, const float *x, vf w0, vf w1) {
  vf a, b;
  __asm__ volatile("vaddps %5%{1to16%}, %4, %1\n\tvaddps %6%{1to16%}, %3, %2\n\t"
                   "vfmadd231ps %2, %1, %0"
                   : "+v"(sum), "=&v"(a), "=&v"(b)
                   : "v"(w0), "v"(w1), "m"(x[0]), "m"(x[1]));
  return sum;
}

INLINE vf vf_accumulate_half_pair(vf sum, const float *x, vf w0, vf w1) {
  vf_half half = FIRST_HALF(sum), a, b;
  __asm__ volatile("vaddps %5%{1to8%}, %t4, %t1\n\tvaddps %6%{1to8%}, %t3, %t2\n\t"
                   "vfmadd231ps %t2, %t1, %t0"
                   : "+v"(half), "=&v"(a), "=&v"(b)
                   : "v"(FIRST_HALF(w0)), "v"(FIRST_HALF(w1)), "m"(x[0]), "m"(x[1]));
  return WITH_ZEROS(half);
}

typedef char vi_bytes __attribute__((vector_size(64)));

typedef char half_in_memory __attribute__((vector_size(32), aligned(1), may_alias));

INLINE vi vi_load_bytes(const void *p, int size) {
  vi v;
  if (size == 32)
    __asm__("vmovups %1, %t0" : "=" PART_REGISTER(v) : "m"(*(const half_in_memory *)p));
  else if (size == 16)
    __asm__("vmovups %1, %x0" : "=" PART_REGISTER(v) : "m"(*(const quad_in_memory *)p));
  else
    v = (vi)__builtin_ia32_loaddquqi512_mask(p, (vi_bytes){0}, ~0ull >> (64 - size));
  return v;
}

/* GCC 12 crashes when it takes apart a vector that it saw being put together from lanes. */
#ifdef __clang__
INLINE quad low_quad(vi v) { return __builtin_shufflevector(v, v, 0, 1, 2, 3); }
#else
INLINE quad low_quad(vi v) {
  quad low;
  __asm__("" : "=v"(low) : "0"(v));
  return low;
}
#endif

/* A masked store holds up a later load of the bytes that it left alone, which are often the next
 * row's. So it serves only where plain stores would take more than two. */
INLINE void vi_store_bytes(void *p, vi v, int size) {
  char *to = p;
  if (size >= 64 || __builtin_popcount(size) > 2) {
    __builtin_ia32_storedquqi512_mask(p, (vi_bytes)v, ~0ull >> (64 - size));
    return;
  }
  if (size & 32) {
    __asm__("vmovups %t1, %0" : "=m"(*(half_in_memory *)to) : PART_REGISTER(v));
    TO_PART("vextractf32x8 $1, %1, %t0", v, v);
    to += 32;
  }
  if (size & 16) {
    quad_store(to, low_quad(v), 16);
    TO_PART("vextractf32x4 $1, %1, %x0", v, v);
    to += 16;
  }
  quad_store(to, low_quad(v), size & 15);
}

INLINE vi vi_pack_8(vi v) {
  TO_PART("vpmovdb %1, %x0", v, v);
  return v;
}

/* As the nearest uint8; no lane is negative. */
INLINE void vf_store_saturated(void *p, vf x, int count) {
  vi v;
  AVX("vcvtps2udq %1, %0", v, x);
  TO_PART("vpmovusdb %1, %x0", v, v);
  vi_store_bytes(p, v, count);
}

INLINE vi vi_pack_16(vi v) {
  TO_PART("vpmovdw %1, %t0", v, v);
  return v;
}

INLINE vf vf_dot_bf16_pairs(vi x, vi w, vf sum) {
  __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w));
  return sum;
}

/* In the two lowest quarters. */
INLINE vi load_two_rows(const void *a, const void *b, int rows, int count) {
  vi v = vi_load_bytes(a, count);
  if (rows > 1 && count == 16)
    __asm__("vinserti32x4 $1, %1, %t0, %t0"
            : "+" PART_REGISTER(v)
            : "m"(*(const quad_in_memory *)b));
  else if (rows > 1)
    __asm__("vinserti32x4 $1, %x1, %t0, %t0"
            : "+" PART_REGISTER(v)
            : PART_REGISTER(vi_load_bytes(b, count)));
  return v;
}

/* Each quarter gets its word of each row, and then transposes their bytes. */
#define WORD_OF_ROW(i) i / 4 + i % 2 * 4 + i % 4 / 2 * 16
#define BYTE_OF_WORDS(i) 0x0c080400 + i % 4 * 0x01010101

INLINE vi vi_load_quads(const void *a, const void *b, const void *c, const void *d, int rows,
                        int count) {
  if (rows == 1)
    return vi_load_u8(a, count);
  vi v = load_two_rows(a, b, rows, count);
  __asm__("vpermt2d %2, %1, %0\n\tvpshufb %3, %0, %0"
          : "+&v"(v)
          : "v"((vi){EACH_LANE(WORD_OF_ROW)}),
            "v"(rows > 2 ? load_two_rows(c, d, rows - 2, count) : v),
            "v"((vi){EACH_LANE(BYTE_OF_WORDS)}));
  return v;
}

/* A permutation looks only at the low four bits of each lane. */
INLINE vf vf_nibble(const void *p, int term) {
  vf values = {0, 1, 2, 3, 4, 5, 6, 7, -8, -7, -6, -5, -4, -3, -2, -1};
  AVX_BINARY("vpermps", values, vi_load(p) >> (term % 4 * 8 + term / 4 * 4), values);
  return values;
}

/* The table is four vectors of words. Each lane finds its word, and then its byte in that. */
INLINE vi vi_lookup(const uint8_t *table, vi index) {
  vi word = index >> 2, low = vi_load(table), high = vi_load(table + 128);
  __asm__("vpermt2d %2, %1, %0" : "+v"(low) : "v"(word), "v"(vi_load(table + 64)));
  __asm__("vpermt2d %2, %1, %0" : "+v"(high) : "v"(word), "v"(vi_load(table + 192)));
  __asm__("vptestmd %2, %1, %%k1\n\tvmovdqa32 %3, %0%{%%k1%}"
          : "+v"(low)
          : "v"(index), "v"(vi_splat(128)), "v"(high)
          : "k1");
  AVX_BINARY("vprorvd", low, low, vi_shl(index, 3));
  return low & 0xff;
}
