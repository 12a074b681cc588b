/* What AArch64's NEON does better than vector.h and arithmetic.h. */

#define NEON(instruction, result, a) __asm__(instruction : "=w"(result) : "w"(a))
#define NEON_BINARY(instruction, result, a, b)                                                     \
  __asm__(instruction " %0.4s, %1.4s, %2.4s" : "=w"(result) : "w"(a), "w"(b))

/* The same as expressions, whose results have the type of their first operand and replace it. */
#define APPLY(instruction, v)                                                                      \
  __extension__({                                                                                  \
    NEON(instruction, v, v);                                                                       \
    v;                                                                                             \
  })
#define COMBINE(instruction, a, b)                                                                 \
  __extension__({                                                                                  \
    NEON_BINARY(instruction, a, a, b);                                                             \
    a;                                                                                             \
  })

#ifdef __clang__
INLINE vf vf_fma(vf a, vf b, vf c) {
#pragma clang fp contract(on)
  return a * b + c;
}
#else
INLINE vf vf_fma(vf a, vf b, vf c) { return __builtin_aarch64_fmav4sf(a, b, c); }
#endif

INLINE vf vf_residual(vf a, vf b, vf c) {
  c = -c;
  __asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(c) : "w"(a), "w"(b));
  return c;
}

INLINE vf vf_min_fast(vf x, vf bound) { return vf_min(x, bound); }
INLINE vf vf_max_fast(vf x, vf bound) { return vf_max(x, bound); }
INLINE vi vi_load_bytes(const void *p, int size) { return quad_load(p, size); }
INLINE void vi_store_bytes(void *p, vi v, int size) { quad_store(p, v, size); }
INLINE vf vf_min(vf a, vf b) { return COMBINE("fmin", a, b); }
INLINE vf vf_max(vf a, vf b) { return COMBINE("fmax", a, b); }
INLINE vf vf_min_number(vf best, vf x) { return COMBINE("fminnm", best, x); }
INLINE vf vf_max_number(vf best, vf x) { return COMBINE("fmaxnm", best, x); }
INLINE vi vi_min(vi a, vi b) { return COMBINE("smin", a, b); }
INLINE vi vi_max(vi a, vi b) { return COMBINE("smax", a, b); }
INLINE vi vu_min(vi a, vi b) { return COMBINE("umin", a, b); }
INLINE vi vu_max(vi a, vi b) { return COMBINE("umax", a, b); }
INLINE vf vf_sqrt(vf v) { return APPLY("fsqrt %0.4s, %1.4s", v); }
INLINE vf vf_round(vf v) { return APPLY("frintn %0.4s, %1.4s", v); }
INLINE vf vf_floor(vf v) { return APPLY("frintm %0.4s, %1.4s", v); }
INLINE vf vf_ceil(vf v) { return APPLY("frintp %0.4s, %1.4s", v); }
INLINE vi vi_unpack_i16(vi v) { return APPLY("sxtl %0.4s, %1.4h", v); }
INLINE vi vi_unpack_u16(vi v) { return APPLY("uxtl %0.4s, %1.4h", v); }
INLINE vi vi_pack_16(vi v) { return APPLY("xtn %0.4h, %1.4s", v); }

INLINE vi vi_unpack_i8(vi v) {
  NEON("sxtl %0.8h, %1.8b", v, v);
  return vi_unpack_i16(v);
}

INLINE vi vi_unpack_u8(vi v) {
  NEON("uxtl %0.8h, %1.8b", v, v);
  return vi_unpack_u16(v);
}

INLINE vi vi_pack_8(vi v) {
  NEON("xtn %0.8b, %1.8h", v, vi_pack_16(v));
  return v;
}

INLINE vf vf_from_f16(vi v) {
  vf x;
  NEON("fcvtl %0.4s, %1.4h", x, vi_pack_16(v));
  return x;
}

INLINE vf vf_load_f16(const void *p, int count) {
  vf x;
  NEON("fcvtl %0.4s, %1.4h", x, load_half(p, 2 * count));
  return x;
}

INLINE vi vf_to_f16(vf x) {
  vi v;
  NEON("fcvtn %0.4h, %1.4s", v, x);
  return vi_unpack_u16(v);
}

/* An instruction looks among four neighbouring registers, and leaves alone what is not there. Only
 * assembly can ask for those, so the loop is there too. */
#define NEXT_QUARTER(registers)                                                                    \
  "sub v0.16b, v0.16b, v2.16b\n\ttbx v1.16b, {" registers "}, v0.16b\n\t"

KERNEL void look_up_bytes(void *y, const void *x, const void *table, ptrdiff_t count) {
  const uint8_t *from = x, *rest = table;
  uint8_t *to = y;
  if (count >= 16)
    __asm__ volatile("ld1 {v16.16b-v19.16b}, [%3], #64\n\t"
                     "ld1 {v20.16b-v23.16b}, [%3], #64\n\t"
                     "ld1 {v24.16b-v27.16b}, [%3], #64\n\t"
                     "ld1 {v28.16b-v31.16b}, [%3]\n\t"
                     "movi v2.16b, #64\n"
                     "1:\n\t"
                     "ldr q0, [%1], #16\n\t"
                     "tbl v1.16b, {v16.16b-v19.16b}, v0.16b\n\t" NEXT_QUARTER("v20.16b-v23.16b")
                         NEXT_QUARTER("v24.16b-v27.16b")
                             NEXT_QUARTER("v28.16b-v31.16b") "str q1, [%0], #16\n\t"
                                                             "sub %2, %2, #16\n\t"
                                                             "cmp %2, #16\n\t"
                                                             "b.ge 1b"
                     : "+r"(to), "+r"(from), "+r"(count), "+r"(rest)
                     :
                     : "memory", "cc", "v0", "v1", "v2", "v16", "v17", "v18", "v19", "v20", "v21",
                       "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31");
  ROLLED for (ptrdiff_t i = 0; i < count; i++) to[i] = ((const uint8_t *)table)[from[i]];
}

INLINE vi vi_fixed_mul(vi a, vi b) { return COMBINE("sqrdmulh", a, b); }

/* The instruction rounds ties up, so negative lanes first step down. */
INLINE vi vi_rounding_shr(vi v, vi counts) {
  vi left = -vi_shift_count(counts, 31);
  NEON_BINARY("sqadd", v, v, (v & left) >> 31);
  NEON_BINARY("srshl", v, v, left);
  return v;
}

INLINE vi vi_load_widened_i8(const void *p, int count) {
  vi v;
  NEON("sxtl %0.8h, %1.8b", v, load_half(p, count));
  return v;
}

INLINE vi vi_dot_pairs(vi x, vi w, vi sum) {
  vi low, high;
  __asm__("smull %0.4s, %1.4h, %2.4h" : "=w"(low) : "w"(x), "w"(w));
  __asm__("smull2 %0.4s, %1.8h, %2.8h" : "=w"(high) : "w"(x), "w"(w));
  NEON_BINARY("addp", low, low, high);
  return vi_add(sum, low);
}

/* Left to itself, GCC moves every load to the top, where a full tile has no room for them. */
#ifdef __clang__
#define IN_ORDER
#else
#define IN_ORDER volatile
#endif

INLINE vi vi_repeat_2_bytes(const void *p, int size) {
  return (vi)((int16_t)load_up_to_8(p, size) - (terms_i16){0});
}

/* The first or second pair of each lane's four bytes, packed in the low half. */
INLINE vi vi_pair_of_quad(const void *p, int which) {
  vi v = vi_load(p);
  return which ? APPLY("shrn %0.4h, %1.4s, #16", v) : vi_pack_16(v);
}

/* The pairs are packed in the low halves of x and w. */
INLINE vi vi_dot_byte_pairs(vi x, vi w, vi sum) {
  __asm__("smull %0.8h, %1.8b, %2.8b" : "=w"(x) : "w"(x), "w"(w));
  __asm__ IN_ORDER("sadalp %0.4s, %1.8h" : "+w"(sum) : "w"(x));
  return sum;
}

/* GNU as allows these extensions only from Armv8.2 on, which GCC's pragma does not ask for. */
#if defined(__clang__) || defined(__ARM_FEATURE_COMPLEX) || defined(__ARM_FEATURE_SVE)
#define EXTENDED(extension, instruction) instruction
#else
#define EXTENDED(extension, instruction) ".arch armv8.2-a+" extension "\n\t" instruction
#endif

INLINE vi vi_dot_quads(vi x, vi w, vi sum) {
  __asm__ IN_ORDER(EXTENDED("dotprod", "sdot") " %0.4s, %1.16b, %2.16b"
                   : "+w"(sum)
                   : "w"(x), "w"(w));
  return sum;
}

INLINE vf vf_dot_bf16_pairs(vi x, vi w, vf sum) {
  __asm__ IN_ORDER(EXTENDED("bf16", "bfdot") " %0.4s, %1.8h, %2.8h" : "+w"(sum) : "w"(x), "w"(w));
  return sum;
}

/* The instructions take the first terms of all lanes from the low half, and the second from the
 * high. x is one pair, repeated. */
INLINE vf vf_dot_f16_pairs(vi x, vi w, vf sum) {
  const terms_u16 t = (terms_u16)w, apart = {t[0], t[2], t[4], t[6], t[1], t[3], t[5], t[7]};
  __asm__ IN_ORDER(EXTENDED("fp16fml", "fmlal") " %0.4s, %1.4h, %2.h[0]"
                   : "+w"(sum)
                   : "w"(apart), "x"(x));
  __asm__ IN_ORDER(EXTENDED("fp16fml", "fmlal2") " %0.4s, %1.4h, %2.h[1]"
                   : "+w"(sum)
                   : "w"(apart), "x"(x));
  return sum;
}

/* The first `size` of eight bytes from each of two rows. */
INLINE vi vi_two_rows(const void *first, const void *second, int size) {
  return (vi)(quad_halves){load_up_to_8(first, size), load_up_to_8(second, size)};
}

/* x is two rows of eight bytes, and w two columns. The sums are a 2x2 matrix. */
INLINE vi vi_dot_matrices(vi x, vi w, vi sum) {
  __asm__ IN_ORDER(EXTENDED("i8mm", "smmla") " %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(x), "w"(w));
  return sum;
}

/* Turns two rows of four sums into two such matrices, or back. */
INLINE void vi_transpose_halves(vi *a, vi *b) {
  const quad_halves first = (quad_halves)*a, second = (quad_halves)*b;
  *a = (vi)(quad_halves){first[0], second[0]};
  *b = (vi)(quad_halves){first[1], second[1]};
}

/* Left to itself, GCC moves every load to the top, where a full tile has no room for them. */
#if defined(__clang__)
INLINE vf vf_accumulate(vf sum, vf a, vf b) { return vf_fma(a, b, sum); }
#else
INLINE vf vf_accumulate(vf sum, vf a, vf b) {
  __asm__ volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(b));
  return sum;
}
#endif

/* Under -ffp-contract=fast, clang ignores its pragma. */
#ifdef __clang__
#define UNFUSED(x) __asm__("" : "+w"(x))
#else
#define UNFUSED(x) (void)0
#endif
