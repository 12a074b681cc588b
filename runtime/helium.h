/* What Helium, the vector unit of Cortex-M55 and M85, does better than vector.h and arithmetic.h.
 * Only GCC's assembly touches the predicate register: clang cannot be told that it does. */

/* Its loads and stores need their elements aligned. */
typedef float vf_in_memory __attribute__((vector_size(16), aligned(4), may_alias));
typedef int32_t vi_in_memory __attribute__((vector_size(16), aligned(4), may_alias));

INLINE vi vi_load_bytes(const void *p, int size) {
  vi v = {0};
  __builtin_memcpy(&v, p, (size_t)size);
  return v;
}

INLINE void vi_store_bytes(void *p, vi v, int size) { __builtin_memcpy(p, &v, (size_t)size); }

/* The C compilers' "m" allows addresses that a narrow load does not take, and their own
 * constraints for those differ. So the address is a register, and the memory is only mentioned. */
#define LOAD_NARROW(instruction, type, p, count)                                                   \
  const type *first = p;                                                                           \
  vi v;                                                                                            \
  if (count < LANES)                                                                               \
    return (vi){first[0], count > 1 ? first[1] : 0, count > 2 ? first[2] : 0, 0};                  \
  __asm__(instruction " %q0, [%1]" : "=w"(v) : "l"(first), "m"(*(const type(*)[LANES])first));     \
  return v

#define STORE_NARROW(instruction, type, p, v, count)                                               \
  type *first = p;                                                                                 \
  if (count == LANES)                                                                              \
    __asm__(instruction " %q1, [%2]" : "=m"(*(type(*)[LANES])first) : "w"(v), "l"(first));         \
  for (int i = 0; count < LANES && i < count; i++)                                                 \
  first[i] = (type)v[i]

INLINE vi vi_load_i8(const void *p, int count) { LOAD_NARROW("vldrb.s32", int8_t, p, count); }
INLINE vi vi_load_u8(const void *p, int count) { LOAD_NARROW("vldrb.u32", uint8_t, p, count); }
INLINE vi vi_load_i16(const void *p, int count) { LOAD_NARROW("vldrh.s32", int16_t, p, count); }
INLINE vi vi_load_u16(const void *p, int count) { LOAD_NARROW("vldrh.u32", uint16_t, p, count); }
INLINE void vi_store_8(void *p, vi v, int count) { STORE_NARROW("vstrb.32", uint8_t, p, v, count); }

INLINE void vi_store_16(void *p, vi v, int count) {
  STORE_NARROW("vstrh.32", uint16_t, p, v, count);
}

/* The result has the type of the first operand. */
#define COMBINE(instruction, a, b)                                                                 \
  __extension__({                                                                                  \
    __asm__(instruction " %q0, %q1, %q2" : "=w"(a) : "w"(a), "w"(b));                              \
    a;                                                                                             \
  })

INLINE vi vi_min(vi a, vi b) { return COMBINE("vmin.s32", a, b); }
INLINE vi vi_max(vi a, vi b) { return COMBINE("vmax.s32", a, b); }
INLINE vi vu_min(vi a, vi b) { return COMBINE("vmin.u32", a, b); }
INLINE vi vu_max(vi a, vi b) { return COMBINE("vmax.u32", a, b); }
INLINE vi vi_fixed_mul(vi a, vi b) { return COMBINE("vqrdmulh.s32", a, b); }

/* The instruction rounds ties up, so negative lanes first step down. */
INLINE vi vi_rounding_shr(vi v, vi counts) {
  const vi left = -vi_shift_count(counts, 31), step = (v & left) >> 31;
  v = COMBINE("vqadd.s32", v, step);
  return COMBINE("vrshl.s32", v, left);
}

/* GCC 12 gets some lanes of its own comparisons wrong. */
#ifdef __clang__
#define COMPARE(instruction, a, operator, b) return (vi)(a operator b)
#else
#define COMPARE(instruction, a, operator, b)                                                       \
  vi mask;                                                                                         \
  __asm__(instruction ", %q1, %q2\n\tvmov.i32 %q0, #0\n\tvpst\n\tvmvnt %q0, %q0"                   \
          : "=w"(mask)                                                                             \
          : "w"(a), "w"(b)                                                                         \
          : "p0");                                                                                 \
  return mask
#endif

INLINE vi vi_eq(vi a, vi b) { COMPARE("vcmp.i32 eq", a, ==, b); }
INLINE vi vi_lt(vi a, vi b) { COMPARE("vcmp.s32 gt", b, >, a); }
INLINE vi vu_lt(vi a, vi b) { COMPARE("vcmp.u32 hi", (vu)b, >, (vu)a); }
INLINE vi vf_eq(vf a, vf b) { COMPARE("vcmp.f32 eq", a, ==, b); }
INLINE vi vf_ne(vf a, vf b) { COMPARE("vcmp.f32 ne", a, !=, b); }
INLINE vi vf_lt(vf a, vf b) { COMPARE("vcmp.f32 gt", b, >, a); }
INLINE vi vf_le(vf a, vf b) { COMPARE("vcmp.f32 ge", b, >=, a); }
INLINE vi vi_nonzero(vi v) { return ~vi_eq(v, vi_splat(0)); }
INLINE vi vf_below(vf v, float bound) { return vf_lt(v, vf_splat(bound)); }
INLINE vi vi_first(int count) { return vi_lt(vi_iota(), vi_splat(count)); }

/* GCC would regroup a chain of these, into more registers than there are. */
INLINE vi vi_accumulate(vi sum, vi a, vi b) {
  vi product;
  __asm__("vmul.i32 %q1, %q2, %q3\n\tvadd.i32 %q0, %q0, %q1"
          : "+w"(sum), "=&w"(product)
          : "w"(a), "w"(b));
  return sum;
}

INLINE vf vf_fma(vf a, vf b, vf c) {
  __asm__("vfma.f32 %q0, %q1, %q2" : "+w"(c) : "w"(a), "w"(b));
  return c;
}

/* clang would fold a product by a power of two into these, and wrongly if lanes are unused. */
INLINE vf vf_from_i32(vi v) {
  vf y;
  __asm__("vcvt.f32.s32 %q0, %q1" : "=w"(y) : "w"(v));
  return y;
}

INLINE vi vf_truncate(vf v) {
  vi y;
  __asm__("vcvt.s32.f32 %q0, %q1" : "=w"(y) : "w"(v));
  return y;
}

INLINE vf vf_residual(vf a, vf b, vf c) { return vf_fma(a, b, -c); }

/* Under -ffp-contract=fast, clang ignores its pragma. */
#define UNFUSED(x) __asm__("" : "+w"(x))

/* Helium sums the products of two whole vectors into a general register. For the time of a tile,
 * each lane of its sums moves to one. */
typedef struct {
  int32_t lane[4];
} lane_sums;

INLINE lane_sums lanes_apart(vi v) { return (lane_sums){{v[0], v[1], v[2], v[3]}}; }

INLINE vi lanes_together(lane_sums s) {
  vi v;
  __asm__("vmov %e0, %1, %2\n\tvmov %f0, %3, %4"
          : "=w"(v)
          : "r"(s.lane[0]), "r"(s.lane[1]), "r"(s.lane[2]), "r"(s.lane[3]));
  return v;
}

#define LOAD_WEIGHTS(bits) "vldrb.s" #bits " q1, [%[w]], #128 / " #bits "\n\t"
#define ADD_ACROSS(sum, bits) "vmladava.s" #bits " %[" #sum "], q0, q1\n\t"

#define TWO_COLUMNS(first, second, bits)                                                           \
  LOAD_WEIGHTS(bits) ADD_ACROSS(first, bits) LOAD_WEIGHTS(bits) ADD_ACROSS(second, bits)

/* The low half of each byte is the first column's, and the high half the second's. */
#define TWO_COLUMNS_OF_NIBBLES(first, second, bits)                                                \
  LOAD_WEIGHTS(bits)                                                                               \
  "vshr.s" #bits " q2, q1, #4\n\tvmladava.s" #bits " %[" #second "], q0, q2\n\t"                   \
  "vshl.i" #bits " q1, q1, #" #bits " - 4\n\tvshr.s" #bits " q1, q1, #" #bits                      \
  " - 4\n\t" ADD_ACROSS(first, bits)

/* Adds a run of `terms` at x, times four columns of weights at w, in elements of so many bits.
 * The loop predicates its last turn, so nothing is read past the run. Returns the next weights. */
#define SUM_ACROSS(bits, load_x, columns)                                                          \
  __asm__("dlstp." #bits " lr, %[terms]\n"                                                         \
          "1:\t" load_x "\n\t" columns(a, b, bits) columns(c, d, bits) "letp lr, 1b"               \
          : [a] "+Te"(s->lane[0]), [b] "+Te"(s->lane[1]), [c] "+Te"(s->lane[2]),                   \
            [d] "+Te"(s->lane[3]), [x] "+l"(x), [w] "+l"(w)                                        \
          : [terms] "r"(terms)                                                                     \
          : "q0", "q1", "q2", "lr", "memory");                                                     \
  return w

INLINE const int8_t *across_16_i8(lane_sums *s, const int8_t *x, const int8_t *w, int terms) {
  SUM_ACROSS(8, "vldrb.s8 q0, [%[x]], #16", TWO_COLUMNS);
}

INLINE const int8_t *across_8_i8(lane_sums *s, const int8_t *x, const int8_t *w, int terms) {
  SUM_ACROSS(16, "vldrb.s16 q0, [%[x]], #8", TWO_COLUMNS);
}

INLINE const int8_t *across_4_i8(lane_sums *s, const int8_t *x, const int8_t *w, int terms) {
  SUM_ACROSS(32, "vldrb.s32 q0, [%[x]], #4", TWO_COLUMNS);
}

INLINE const int8_t *across_8_u8(lane_sums *s, const uint8_t *x, const int8_t *w, int terms) {
  SUM_ACROSS(16, "vldrb.u16 q0, [%[x]], #8", TWO_COLUMNS);
}

INLINE const int8_t *across_8_i16(lane_sums *s, const int16_t *x, const int8_t *w, int terms) {
  SUM_ACROSS(16, "vldrh.s16 q0, [%[x]], #16", TWO_COLUMNS);
}

INLINE const int32_t *across_16_i8_i4(lane_sums *s, const int8_t *x, const int32_t *w, int terms) {
  SUM_ACROSS(8, "vldrb.s8 q0, [%[x]], #16", TWO_COLUMNS_OF_NIBBLES);
}

INLINE const int32_t *across_8_i8_i4(lane_sums *s, const int8_t *x, const int32_t *w, int terms) {
  SUM_ACROSS(16, "vldrb.s16 q0, [%[x]], #8", TWO_COLUMNS_OF_NIBBLES);
}

INLINE const int32_t *across_8_u8_i4(lane_sums *s, const uint8_t *x, const int32_t *w, int terms) {
  SUM_ACROSS(16, "vldrb.u16 q0, [%[x]], #8", TWO_COLUMNS_OF_NIBBLES);
}

INLINE const int32_t *across_8_i16_i4(lane_sums *s, const int16_t *x, const int32_t *w, int terms) {
  SUM_ACROSS(16, "vldrh.s16 q0, [%[x]], #16", TWO_COLUMNS_OF_NIBBLES);
}
