/* What AVX2 and AVX-512 spell alike. Instructions are named in assembly where the builtins of GCC
 * and clang differ, or change between versions. */

#define AVX(instruction, result, a) __asm__(instruction : "=" REGISTER(result) : REGISTER(a))

/* For an operand of which an instruction names a part, by %x or %t. From version 18 on, clang then
 * prints the wrong name for any register past the first 16. */
#ifdef __clang__
#define PART_REGISTER "x"
#else
#define PART_REGISTER REGISTER
#endif

#define FROM_PART(instruction, result, a)                                                          \
  __asm__(instruction : "=" REGISTER(result) : PART_REGISTER(a))
#define TO_PART(instruction, result, a)                                                            \
  __asm__(instruction : "=" PART_REGISTER(result) : REGISTER(a))

/* GCC folds a load into the instruction where that pays; clang would always go through memory. */
#ifdef __clang__
#define OPERAND REGISTER
#else
#define OPERAND REGISTER "m"
#endif

#define AVX_BINARY(instruction, result, a, b)                                                      \
  __asm__(instruction " %2, %1, %0" : "=" REGISTER(result) : REGISTER(a), OPERAND(b))

/* The same as expressions, whose results have the type of their first operand and replace it. */
#define APPLY(instruction, v)                                                                      \
  __extension__({                                                                                  \
    AVX(instruction, v, v);                                                                        \
    v;                                                                                             \
  })
#define COMBINE(instruction, a, b)                                                                 \
  __extension__({                                                                                  \
    AVX_BINARY(instruction, a, a, b);                                                              \
    a;                                                                                             \
  })

INLINE vf vf_residual(vf a, vf b, vf c) { return vf_fma(a, b, -c); }
INLINE vf vf_sqrt(vf v) { return APPLY("vsqrtps %1, %0", v); }
INLINE vi vi_abs(vi v) { return APPLY("vpabsd %1, %0", v); }
INLINE vi vi_min(vi a, vi b) { return COMBINE("vpminsd", a, b); }
INLINE vi vi_max(vi a, vi b) { return COMBINE("vpmaxsd", a, b); }
INLINE vi vu_min(vi a, vi b) { return COMBINE("vpminud", a, b); }
INLINE vi vu_max(vi a, vi b) { return COMBINE("vpmaxud", a, b); }
INLINE vf vf_round(vf v) { return APPLY(ROUND_LANES " $8, %1, %0", v); }
INLINE vf vf_floor(vf v) { return APPLY(ROUND_LANES " $9, %1, %0", v); }
INLINE vf vf_ceil(vf v) { return APPLY(ROUND_LANES " $10, %1, %0", v); }

INLINE vi vi_unpack_i8(vi v) {
  FROM_PART("vpmovsxbd %x1, %0", v, v);
  return v;
}

INLINE vi vi_unpack_u8(vi v) {
  FROM_PART("vpmovzxbd %x1, %0", v, v);
  return v;
}

INLINE vi vi_unpack_i16(vi v) {
  FROM_PART("vpmovsxwd " HALF(1) ", %0", v, v);
  return v;
}

INLINE vi vi_unpack_u16(vi v) {
  FROM_PART("vpmovzxwd " HALF(1) ", %0", v, v);
  return v;
}

/* A whole vector's bytes are widened as they are loaded. */
#define LOAD_BYTES(instruction, unpack, p, count)                                                  \
  vi v;                                                                                            \
  if (count < LANES)                                                                               \
    return unpack(vi_load_bytes(p, count));                                                        \
  __asm__(instruction " %1, %0" : "=" REGISTER(v) : "m"(*(const char(*)[LANES])p));                \
  return v

INLINE vi vi_load_i8(const void *p, int count) { LOAD_BYTES("vpmovsxbd", vi_unpack_i8, p, count); }
INLINE vi vi_load_u8(const void *p, int count) { LOAD_BYTES("vpmovzxbd", vi_unpack_u8, p, count); }

INLINE vf vf_from_f16(vi v) {
  vf x;
  FROM_PART("vcvtph2ps " HALF(1) ", %0", x, vi_pack_16(v));
  return x;
}

INLINE vf vf_load_f16(const void *p, int count) {
  vf x;
  __asm__("vcvtph2ps %1, %0" : "=" REGISTER(x) : OPERAND(load_half(p, 2 * count)));
  return x;
}

INLINE vi vf_to_f16(vf x) {
  vi v;
  TO_PART("vcvtps2ph $0, %1, " HALF(0), v, x);
  return vi_unpack_u16(v);
}

INLINE vu_64 vi_mul_even(vi a, vi b) {
  AVX_BINARY("vpmuldq", a, a, b);
  return (vu_64)a;
}

#ifdef __clang__
#define WIDEN(instruction, type, half, v) v = (vi) __builtin_convertvector((type)half, terms_i16)
#else
#define WIDEN(instruction, type, half, v)                                                          \
  __asm__(instruction " %1, %0" : "=" REGISTER(v) : OPERAND(half))
#endif

INLINE vi vi_load_widened_i8(const void *p, int count) {
  vi v;
  WIDEN("vpmovsxbw", terms_i8, load_half(p, count), v);
  return v;
}

INLINE vi vi_load_widened_u8(const void *p, int count) {
  vi v;
  WIDEN("vpmovzxbw", terms_u8, load_half(p, count), v);
  return v;
}

/* Loads anew for each pair, since a full tile has no register to keep the quads in. */
#define PAIR_OF_LANE(i) (int32_t)(0x01800080 + 0x04000400 * ((i) % 4))
#define SECOND_PAIR_OF_LANE(i) (PAIR_OF_LANE(i) + 0x02000200)

INLINE vi vi_widened_pair_of_quad(const void *p, int which) {
  static const vi pairs[2] = {{EACH_LANE(PAIR_OF_LANE)}, {EACH_LANE(SECOND_PAIR_OF_LANE)}};
  vi v;
  __asm__("vmovups %1, %0\n\tvpshufb %2, %0, %0\n\tvpsraw $8, %0, %0"
          : "=" REGISTER(v)
          : "m"(*(const vi_in_memory *)p), "m"(pairs[which]));
  return v;
}

/* As one statement: GCC would reorder the additions, and run out of registers. */
INLINE vi vi_dot_pairs(vi x, vi w, vi sum) {
  vi products;
  __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
          : "+" REGISTER(sum), "=&" REGISTER(products)
          : REGISTER(x), REGISTER(w));
  return sum;
}

/* The sums of pairs would saturate, were the weights not small. */
INLINE vi vi_dot_small_quads(vi x, vi w, vi sum) {
  vi products;
  __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
          : "+" REGISTER(sum), "=&" REGISTER(products)
          : REGISTER(x), REGISTER(w), REGISTER(vi_splat(0x10001)));
  return sum;
}

/* Repeating the bytes needs no general register. */
INLINE vi vi_repeat_short_quad(const void *p, int size) {
  vi v;
  if (size == 1)
    __asm__("vpbroadcastb %1, %0" : "=" REGISTER(v) : "m"(*(const char *)p));
  else
    __asm__("vpbroadcastw %1, %0" : "=" REGISTER(v) : "m"(*(const u16_in_memory *)p));
  return v;
}

INLINE vi vi_dot_mixed_quads(vi x, vi w, vi sum) {
  __asm__(DOT_BYTES " %2, %1, %0" : "+" REGISTER(sum) : REGISTER(x), REGISTER(w));
  return sum;
}

/* Tying the sum to its register keeps GCC from moving, and then spilling, a full tile. */
#if defined(__clang__)
INLINE vf vf_accumulate(vf sum, vf a, vf b) { return vf_fma(a, b, sum); }
#else
INLINE vf vf_accumulate(vf sum, vf a, vf b) {
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+" REGISTER(sum) : REGISTER(a), REGISTER(b));
  return sum;
}
#endif

/* Also takes the line from another core. The few CPUs with AVX2 that lack it ignore it. */
INLINE void prefetch_to_write(uintptr_t address) {
  __asm__ volatile("prefetchw (%0)" : : "r"(address));
}

/* Under -ffp-contract=fast, clang ignores its pragma. */
#ifdef __clang__
#define UNFUSED(x) __asm__("" : "+" REGISTER(x))
#else
#define UNFUSED(x) (void)0
#endif
