/* What RISC-V's vector extension does better than vector.h and arithmetic.h. Vectors have the least
 * length that the CPU's row promises, so the code also runs where they are longer. */

/* Its loads and stores need their elements aligned. */
typedef float vf_in_memory __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t vi_in_memory __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

INLINE vi vi_load_bytes(const void *p, int size) {
  vi v = {0};
  __builtin_memcpy(&v, p, (size_t)size);
  return v;
}

INLINE void vi_store_bytes(void *p, vi v, int size) { __builtin_memcpy(p, &v, (size_t)size); }

#define LOAD_NARROW(type, p, count)                                                                \
  const type *first = p;                                                                           \
  type __attribute__((vector_size(sizeof(type) * LANES))) narrow = {0};                            \
  __builtin_memcpy(&narrow, first, sizeof(type) * (size_t)count);                                  \
  return __builtin_convertvector(narrow, vi)

#define STORE_NARROW(type, p, v, count)                                                            \
  type *first = p;                                                                                 \
  type __attribute__((vector_size(sizeof(type) * LANES))) narrow;                                  \
  narrow = __builtin_convertvector(v, __typeof__(narrow));                                         \
  __builtin_memcpy(first, &narrow, sizeof(type) * (size_t)count)

INLINE vi vi_load_i8(const void *p, int count) { LOAD_NARROW(int8_t, p, count); }
INLINE vi vi_load_u8(const void *p, int count) { LOAD_NARROW(uint8_t, p, count); }
INLINE vi vi_load_i16(const void *p, int count) { LOAD_NARROW(int16_t, p, count); }
INLINE vi vi_load_u16(const void *p, int count) { LOAD_NARROW(uint16_t, p, count); }
INLINE void vi_store_8(void *p, vi v, int count) { STORE_NARROW(uint8_t, p, v, count); }
INLINE void vi_store_16(void *p, vi v, int count) { STORE_NARROW(uint16_t, p, v, count); }

INLINE vf vf_fma(vf a, vf b, vf c) { return __builtin_elementwise_fma(a, b, c); }
INLINE vf vf_residual(vf a, vf b, vf c) { return vf_fma(a, b, -c); }
INLINE vf vf_sqrt(vf v) { return __builtin_elementwise_sqrt(v); }
INLINE vf vf_abs(vf v) { return __builtin_elementwise_abs(v); }
INLINE vf vf_round(vf v) { return __builtin_elementwise_roundeven(v); }
INLINE vf vf_floor(vf v) { return __builtin_elementwise_floor(v); }
INLINE vf vf_ceil(vf v) { return __builtin_elementwise_ceil(v); }
INLINE vi vi_min(vi a, vi b) { return __builtin_elementwise_min(a, b); }
INLINE vi vi_max(vi a, vi b) { return __builtin_elementwise_max(a, b); }
INLINE vi vu_min(vi a, vi b) { return (vi)__builtin_elementwise_min((vu)a, (vu)b); }
INLINE vi vu_max(vi a, vi b) { return (vi)__builtin_elementwise_max((vu)a, (vu)b); }

/* If clang sees that both factors are narrow, it multiplies and adds apart, and changes the width
 * of elements for each. */
INLINE vi vi_accumulate(vi sum, vi a, vi b) {
  int32_t zero = 0;
  __asm__("" : "+r"(zero));
  return vi_add(sum, vi_mul(a, b | zero));
}

/* The instruction for this crashes QEMU 7.2, and only casts need it. */
INLINE vi vf_truncate(vf v) {
  const vi bits = vf_bits(v), sign = bits >> 31, shift = 158 - (bits >> 23 & 0xff);
  const vi size = vu_shr_each(vi_shl(bits, 8) | INT32_MIN, shift & 31) & (shift < 32);
  return vi_sub(size ^ sign, sign);
}

typedef int64_t vi_doubled __attribute__((vector_size(8 * LANES)));

INLINE vi vi_fixed_mul_wrapping(vi a, vi b) {
  const vi_doubled product =
      __builtin_convertvector(a, vi_doubled) * __builtin_convertvector(b, vi_doubled);
  return __builtin_convertvector((product + (1 << 30)) >> 31, vi);
}
