/* Without a C library, the exit status is all that the test says. */
#if __STDC_HOSTED__
#include <stdio.h>
#define SAY(...) printf(__VA_ARGS__)
#else
#define SAY(...) (void)0
#endif

#if defined(__GNUC__) || defined(__clang__)
#define MAYBE_UNUSED __attribute__((unused))
#else
#define MAYBE_UNUSED
#endif

#define WITHIN(a, b, gap) ((a) - (b) <= (gap) && (b) - (a) <= (gap))
/* Equal infinities agree, and so do two NaNs. */
#define CLOSE(a, b, gap) ((a) == (b) || WITHIN(a, b, gap) || ((a) != (a) && (b) != (b)))

MAYBE_UNUSED static float float_with_bits(uint32_t bits) {
  union {
    uint32_t bits;
    float value;
  } number;
  number.bits = bits;
  return number.value;
}

#define from_bfloat16(h) float_with_bits((uint32_t)(h) << 16)
#define from_float16(h)                                                                            \
  (float_with_bits((uint32_t)((h) >> 15) << 31 | (uint32_t)(0x7fff & (h)) << 13 |                  \
                   ((0x7c00 & (h)) == 0x7c00 ? 0x7f800000 : 0)) *                                  \
   0x1p112f)

/* Returns the new count of mismatches. */
MAYBE_UNUSED static size_t mismatch(const char *name, size_t index, size_t earlier) {
  (void)name, (void)index;
  if (earlier < 10) {
    SAY("%s: element %lu differs from the reference\n", name, (unsigned long)index);
  }
  return earlier + 1;
}

static size_t wrong_result(const char *label, const char *meaning) {
  (void)label, (void)meaning;
  SAY("%sunlike the reference, the run returned: %s\n", label, meaning);
  return 1;
}

static int conclude(const char *model, size_t mismatches) {
  (void)model;
  SAY("%s: %s\n", model, mismatches ? "FAILED" : "PASSED");
  return mismatches != 0;
}
