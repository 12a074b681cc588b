/* What WebAssembly's SIMD does better than vector.h and arithmetic.h. Only clang builds for it. */

INLINE vf vf_min_fast(vf x, vf bound) { return __builtin_wasm_pmin_f32x4(x, bound); }
INLINE vf vf_max_fast(vf x, vf bound) { return __builtin_wasm_pmax_f32x4(x, bound); }
INLINE vi vi_load_bytes(const void *p, int size) { return quad_load(p, size); }
INLINE void vi_store_bytes(void *p, vi v, int size) { quad_store(p, v, size); }

/* Hides that the other lanes are unused. Clang 14, knowing it of a splat, can simplify for ever. */
INLINE int32_t vi_lane0(vi v) {
  __asm__("" : "+r"(v));
  return v[0];
}

INLINE float vf_lane0(vf v) { return f32_from_bits((uint32_t)vi_lane0((vi)v)); }

/* Doubles the width of the elements in the low half. Clang would merge that with the steps beside
 * it, and then take the lanes one by one. */
#define EXTEND_LOW(v, narrow, wide, ...)                                                           \
  typedef narrow elements __attribute__((vector_size(16)));                                        \
  const elements all = (elements)v;                                                                \
  v = (vi) __builtin_convertvector(__builtin_shufflevector(all, all, __VA_ARGS__), wide);          \
  __asm__("" : "+r"(v));                                                                           \
  return v

INLINE vi extend_i8(vi v) { EXTEND_LOW(v, int8_t, terms_i16, 0, 1, 2, 3, 4, 5, 6, 7); }
INLINE vi extend_u8(vi v) { EXTEND_LOW(v, uint8_t, terms_u16, 0, 1, 2, 3, 4, 5, 6, 7); }
INLINE vi vi_unpack_i16(vi v) { EXTEND_LOW(v, int16_t, vi, 0, 1, 2, 3); }
INLINE vi vi_unpack_u16(vi v) { EXTEND_LOW(v, uint16_t, vi, 0, 1, 2, 3); }
INLINE vi vi_unpack_i8(vi v) { return vi_unpack_i16(extend_i8(v)); }
INLINE vi vi_unpack_u8(vi v) { return vi_unpack_u16(extend_u8(v)); }

/* Engines make one instruction of each narrowing, and several of a shuffle. */
INLINE vi vi_pack_8(vi v) {
  const terms_i16 halves = __builtin_wasm_narrow_s_i16x8_i32x4(v & 0xff, v & 0xff);
  return (vi)__builtin_wasm_narrow_u_i8x16_i16x8(halves, halves);
}

INLINE vi vi_dot_pairs(vi x, vi w, vi sum) {
  return vi_add(sum, __builtin_wasm_dot_s_i32x4_i16x8((terms_i16)x, (terms_i16)w));
}
