/* Sums and rescaling on the DSP instructions of Cortex-M, with a word as the one lane. */

typedef int32_t unaligned_word __attribute__((aligned(1), may_alias));

INLINE vi vi_load_terms(const void *p) { return *(const unaligned_word *)p; }

INLINE vi vi_repeat_4_bytes(const void *p, int size) {
  const uint8_t *bytes = p;
  if (size == 4)
    return vi_load_terms(p);
  return bytes[0] | (size > 1 ? bytes[1] << 8 : 0) | (size > 2 ? bytes[2] << 16 : 0);
}

/* A word's even and odd bytes as pairs of int16. The C compiler shares them between products. */
#define SPLIT_BYTES(extend, word, even, odd)                                                       \
  __asm__(extend " %0, %1" : "=r"(even) : "r"(word));                                              \
  __asm__(extend " %0, %1, ror #8" : "=r"(odd) : "r"(word))

INLINE vi dot_split_bytes(vi x_even, vi x_odd, vi w, vi sum) {
  vi w_even, w_odd;
  SPLIT_BYTES("sxtb16", w, w_even, w_odd);
  __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(x_even), "r"(w_even));
  __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(x_odd), "r"(w_odd));
  return sum;
}

INLINE vi vi_dot_quads(vi x, vi w, vi sum) {
  vi even, odd;
  SPLIT_BYTES("sxtb16", x, even, odd);
  return dot_split_bytes(even, odd, w, sum);
}

INLINE vi vi_dot_mixed_quads(vi x, vi w, vi sum) {
  vi even, odd;
  SPLIT_BYTES("uxtb16", x, even, odd);
  return dot_split_bytes(even, odd, w, sum);
}

#define NEXT_WORD(from, to) "ldr %[" #to "], [%[" #from "]], #4\n\t"

#define SPLIT(extend, even, odd)                                                                   \
  extend " %[" #even "], %[" #odd "]\n\t" extend " %[" #odd "], %[" #odd "], ror #8\n\t"

#define ADD_PAIR(sum, x, w) "smlad %[" #sum "], %[" #x "], %[" #w "], %[" #sum "]\n\t"

#define NEXT_ROWS(extend)                                                                          \
  NEXT_WORD(x0, o0) NEXT_WORD(x1, o1) SPLIT(extend, e0, o0) SPLIT(extend, e1, o1)

#define ADD_COLUMN(load, upper, lower)                                                             \
  load SPLIT("sxtb16", e, o) ADD_PAIR(upper, e0, e) ADD_PAIR(upper, o0, o) ADD_PAIR(lower, e1, e)  \
      ADD_PAIR(lower, o1, o)

#define FOUR_BYTES(extend)                                                                         \
  NEXT_ROWS(extend) ADD_COLUMN(NEXT_WORD(w, o), a, c) ADD_COLUMN(NEXT_WORD(w, o), b, d)

/* As vi_nibbles_of_bytes() makes them. */
#define HIGH_NIBBLES "and %[o], %[o], #0xf0f0f0f0\n\t"
#define LOW_NIBBLES(offset) "ldr %[o], [%[w], #" #offset "]\n\tlsl %[o], %[o], #4\n\t" HIGH_NIBBLES

#define EIGHT_NIBBLES(extend)                                                                      \
  NEXT_ROWS(extend)                                                                                \
  ADD_COLUMN(LOW_NIBBLES(0), a, c)                                                                 \
  ADD_COLUMN(LOW_NIBBLES(4), b, d)                                                                 \
  NEXT_ROWS(extend)                                                                                \
  ADD_COLUMN(NEXT_WORD(w, o) HIGH_NIBBLES, a, c) ADD_COLUMN(NEXT_WORD(w, o) HIGH_NIBBLES, b, d)

/* A word of these weights is two terms of both columns, so it splits into the columns. */
#define TWO_HALFWORDS                                                                              \
  NEXT_WORD(x0, e0)                                                                                \
  NEXT_WORD(x1, e1)                                                                                \
  NEXT_WORD(w, o)                                                                                  \
  SPLIT("sxtb16", e, o) ADD_PAIR(a, e0, e) ADD_PAIR(b, e0, o) ADD_PAIR(c, e1, e) ADD_PAIR(d, e1, o)

/* The same in C, for one row and one column. */
INLINE vi dot_word(const void *x, int is_signed, vi w, vi sum) {
  const vi word = vi_load_terms(x);
  return is_signed ? vi_dot_quads(word, w, sum) : vi_dot_mixed_quads(word, w, sum);
}

INLINE vi four_bytes(const void *x, int is_signed, const int8_t *w, int column, vi sum) {
  return dot_word(x, is_signed, vi_load_terms(w + 4 * column), sum);
}

INLINE vi eight_nibbles(const void *x, int is_signed, const int32_t *w, int column, vi sum) {
  sum = dot_word(x, is_signed, vi_nibbles_of_bytes(w[column], 0), sum);
  return dot_word((const char *)x + 4, is_signed, vi_nibbles_of_bytes(w[column], 1), sum);
}

INLINE vi four_halfwords(const int16_t *x, int is_signed, const int8_t *w, int column, vi sum) {
  (void)is_signed;
  w += column;
  return vi_add(sum, x[0] * w[0] + x[1] * w[2] + x[2] * w[4] + x[3] * w[6]);
}

/* Not .rept: C compilers judge the reach of branches by the lines of the text. */
#define TIMES_1(text) text
#define TIMES_2(text) text text
#define TIMES_4(text) text text text text

/* Adds terms of two rows, times two columns, and moves the three pointers past them. It takes 13
 * registers, which no C compiler manages by itself. */
#define SQUARE_IN_ASSEMBLY(text, dot, is_signed, terms, TIMES, s00, s01, s10, s11, upper, lower,   \
                           panel)                                                                  \
  do {                                                                                             \
    int32_t e0_, o0_, e1_, o1_, e_, o_;                                                            \
    __asm__(TIMES(text)                                                                            \
            : [a] "+r"(s00), [b] "+r"(s01), [c] "+r"(s10), [d] "+r"(s11), [x0] "+r"(upper),        \
              [x1] "+r"(lower), [w] "+r"(panel), [e0] "=&r"(e0_), [o0] "=&r"(o0_),                 \
              [e1] "=&r"(e1_), [o1] "=&r"(o1_), [e] "=&r"(e_), [o] "=&r"(o_)                       \
            :                                                                                      \
            : "memory");                                                                           \
  } while (0)

#define SQUARE_IN_C(text, dot, is_signed, terms, TIMES, s00, s01, s10, s11, upper, lower, panel)   \
  for (int copy = 0; copy < 0 TIMES(+1);                                                           \
       copy++, upper += terms, lower += terms, panel += 8 / sizeof *panel) {                       \
    s00 = dot(upper, is_signed, panel, 0, s00);                                                    \
    s01 = dot(upper, is_signed, panel, 1, s01);                                                    \
    s10 = dot(lower, is_signed, panel, 0, s10);                                                    \
    s11 = dot(lower, is_signed, panel, 1, s11);                                                    \
  }

#ifdef __OPTIMIZE__
#define ALIGNED_SQUARE SQUARE_IN_ASSEMBLY
#else
#define ALIGNED_SQUARE SQUARE_IN_C
#endif

#ifdef __ARM_FEATURE_UNALIGNED
#define UNALIGNED_SQUARE ALIGNED_SQUARE
#else
#define UNALIGNED_SQUARE SQUARE_IN_C
#endif

#define SUM_I8(square, ...) square(FOUR_BYTES("sxtb16"), four_bytes, 1, 4, __VA_ARGS__)
#define SUM_U8(square, ...) square(FOUR_BYTES("uxtb16"), four_bytes, 0, 4, __VA_ARGS__)
#define SUM_I8_I4(square, ...) square(EIGHT_NIBBLES("sxtb16"), eight_nibbles, 1, 8, __VA_ARGS__)
#define SUM_U8_I4(square, ...) square(EIGHT_NIBBLES("uxtb16"), eight_nibbles, 0, 8, __VA_ARGS__)
#define SUM_I16(square, ...) square(TWO_HALFWORDS TWO_HALFWORDS, four_halfwords, 1, 4, __VA_ARGS__)

/* GCC would regroup a chain of these, into more instructions and registers. */
INLINE vi vi_accumulate(vi sum, vi a, vi b) {
  __asm__("mla %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}

/* Bit 30 of the product rounds it, by way of the carry. */
INLINE vi vi_fixed_mul(vi a, vi b) {
  vi low, high;
  __asm__("smull %0, %1, %2, %3\n\tlsrs %0, %0, #31\n\tadc %0, %0, #0\n\tqdadd %0, %0, %1"
          : "=r"(low), "=r"(high)
          : "r"(a), "r"(b)
          : "cc");
  return low;
}

/* The last bit that is shifted out rounds ties up, so a negative number first steps down. A shift
 * by 0 leaves the carry clear. */
INLINE vi vi_rounding_shr(vi v, vi counts) {
  __asm__("usat %0, #5, %1" : "=r"(counts) : "r"(counts));
  vi result = v & -counts;
  __asm__("asrs %0, %0, #32\n\tqadd %0, %0, %1\n\tasrs %0, %0, %2\n\tadc %0, %0, #0"
          : "+&r"(result)
          : "r"(v), "r"(counts)
          : "cc");
  return result;
}
