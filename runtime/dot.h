/* Exact sums of integer products, over vector.h. Each lane of an operand holds two or four terms,
 * and vi_dot_*(x, w, sum) adds their products to that lane of the sum. */

typedef int8_t terms_i8 __attribute__((vector_size(2 * LANES), aligned(1), may_alias));
typedef uint8_t terms_u8 __attribute__((vector_size(2 * LANES)));
typedef int16_t terms_i16 __attribute__((vector_size(4 * LANES)));
typedef uint16_t terms_u16 __attribute__((vector_size(4 * LANES)));

/* A broadcast from memory is a mere load; one from a register is a shuffle or two. */
#define KEEP_IN_MEMORY(array) __asm__("" : "+m"(array))

INLINE vi vi_load_terms(const void *p) { return vi_load(p); }

/* In every lane, the `size` bytes at p, then zeros. */
INLINE vi vi_repeat_4_bytes(const void *p, int size) {
  return vi_splat((int32_t)load_up_to_8(p, size));
}

/* The last one or two terms of a run. Weights of zero meet whatever follows them. */
INLINE vi vi_repeat_short_quad(const void *p, int size) { return vi_repeat_4_bytes(p, size); }

/* Lane i is the quad a[i], b[i], c[i], d[i], for i < count. Past the first `rows` of those, it may
 * hold anything. */
INLINE vi vi_load_quads(const void *a, const void *b, const void *c, const void *d, int rows,
                        int count) {
  vi quads = vi_load_u8(a, count);
  quads |= rows > 1 ? vi_shl(vi_load_u8(b, count), 8) : quads;
  quads |= rows > 2 ? vi_shl(vi_load_u8(c, count), 16) : quads;
  return rows > 3 ? quads | vi_shl(vi_load_u8(d, count), 24) : quads;
}

INLINE vi vi_byte_of_quad(vi quads, ptrdiff_t which) {
  return vi_shl(quads, 24 - 8 * (int)which) >> 24;
}
INLINE vi vi_spread_byte(vi v) { return vi_mul(v & 0xff, vi_splat(0x01010101)); }

/* In every lane, a mask of those bytes. */
INLINE vi vi_bytes_between(ptrdiff_t first, ptrdiff_t end) {
  const uint64_t from = ~0ull << 8 * (first < 0 ? 0 : (first > 4 ? 4 : first));
  const uint32_t mask = (uint32_t)(from & ~(~0ull << 8 * (end < 0 ? 0 : (end > 4 ? 4 : end))));
  return vi_splat((int32_t)mask);
}

/* Bytes as their values plus or minus 128, in the other signedness. */
INLINE vi vi_load_flipped(const void *p, int count) {
  return (count == 4 * LANES ? vi_load(p) : vi_load_bytes(p, count)) ^ (int32_t)0x80808080;
}

INLINE terms_u8 load_half(const void *p, int count) {
  if (count == 2 * LANES)
    return (terms_u8)(*(const terms_i8 *)p);
  return (terms_u8)(vi_parts){vi_load_bytes(p, count)}.u16;
}

/* Bytes as pairs of int16. */
INLINE vi vi_load_widened_i8(const void *p, int count) {
  return (vi) __builtin_convertvector((terms_i8)load_half(p, count), terms_i16);
}

INLINE vi vi_load_widened_u8(const void *p, int count) {
  return (vi) __builtin_convertvector(load_half(p, count), terms_i16);
}

/* The first or second pair of each lane's four bytes, as int16. */
INLINE vi vi_widened_pair_of_quad(const void *p, int which) {
  vu pair = (vu)vi_load(p) << (which ? 0 : 16);
  return (vi)((terms_i16)((pair & 0xffff0000) | pair >> 8 << 16 >> 16) >> 8);
}

INLINE vi vi_dot_pairs(vi x, vi w, vi sum) {
  return vi_add(vi_add(sum, vi_wrap_i16(x) * vi_wrap_i16(w)), (x >> 16) * (w >> 16));
}

INLINE vi vi_dot_mixed_quads(vi x, vi w, vi sum) {
  for (int i = 0; i < 4; i++, x >>= 8, w >>= 8)
    sum = vi_add(sum, vi_wrap_u8(x) * vi_wrap_i8(w));
  return sum;
}
