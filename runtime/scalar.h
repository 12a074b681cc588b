/* What any code may use, whatever its CPU: markers, and arithmetic that C leaves undefined. */

#if defined(__GNUC__) || defined(__clang__)
#define INLINE static inline __attribute__((always_inline, unused))
#else
#define INLINE static inline
#endif

#if defined(__GNUC__) || defined(__clang__)
#define KERNEL static __attribute__((noinline))
#else
#define KERNEL static
#endif

/* The next loop is already as unrolled and as wide as it should be. */
#if defined(__clang__)
#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable) interleave(disable)")
#elif defined(__GNUC__) && __GNUC__ >= 8
#define ROLLED _Pragma("GCC unroll 1")
#else
#define ROLLED
#endif

void *memcpy(void *, const void *, size_t);
void *memmove(void *, const void *, size_t);
void *memset(void *, int, size_t);

INLINE ptrdiff_t least_size(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
INLINE ptrdiff_t greatest_size(ptrdiff_t a, ptrdiff_t b) { return a > b ? a : b; }

typedef union {
  uint32_t bits;
  float value;
} f32_view;

typedef union {
  uint64_t bits;
  double value;
} f64_view;

INLINE float f32_from_bits(uint32_t bits) { return (f32_view){.bits = bits}.value; }
INLINE double f64_from_bits(uint64_t bits) { return (f64_view){.bits = bits}.value; }
INLINE uint32_t f32_bits(float x) { return (f32_view){.value = x}.bits; }
INLINE uint64_t f64_bits(double x) { return (f64_view){.value = x}.bits; }

INLINE float f32_abs(float x) { return f32_from_bits(f32_bits(x) << 1 >> 1); }
INLINE float f32_min(float a, float b) { return a < b || a != a ? a : b; }
INLINE float f32_max(float a, float b) { return a > b || a != a ? a : b; }
INLINE float f32_min_fast(float x, float bound) { return bound < x ? bound : x; }
INLINE float f32_max_fast(float x, float bound) { return bound > x ? bound : x; }
INLINE double f64_abs(double x) { return f64_from_bits(f64_bits(x) << 1 >> 1); }
INLINE double f64_min(double a, double b) { return a < b || a != a ? a : b; }
INLINE double f64_max(double a, double b) { return a > b || a != a ? a : b; }

/* A step of a sum of products, fused where that is faster. On Cortex-M it is not. */
#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
INLINE float f32_accumulate(float sum, float a, float b) { return sum + a * b; }
#elif defined(__clang__)
INLINE float f32_accumulate(float sum, float a, float b) {
#pragma clang fp contract(on)
  return sum + a * b;
}
#elif defined(__FP_FAST_FMAF) && defined(__OPTIMIZE__)
INLINE float f32_accumulate(float sum, float a, float b) { return __builtin_fmaf(a, b, sum); }
#else
INLINE float f32_accumulate(float sum, float a, float b) { return sum + a * b; }
#endif

/* Ties go to even: past 2^52 a double has no fraction. */
INLINE double f64_round(double x) {
  double big = 4503599627370496.0, size = f64_abs(x), shifted = size + big;
  return size < big ? f64_from_bits(f64_bits(shifted - big) | f64_bits(x) >> 63 << 63) : x;
}

INLINE double f64_floor(double x) { return f64_round(x) > x ? f64_round(x) - 1 : f64_round(x); }
INLINE double f64_ceil(double x) { return -f64_floor(-x); }

/* Correctly rounded: Newton's method comes close, and integers settle the last bit. */
KERNEL float f32_root(float x) {
  if (!(x > 0) || f32_bits(x) == 0x7f800000)
    return x < 0 ? f32_from_bits(0x7fc00000) : x;
  int tiny = f32_bits(x) < 0x00800000;
  uint32_t bits = f32_bits(tiny ? x * 16777216.0f : x), even = ~bits >> 23 & 1;
  float m = f32_from_bits((bits & 0x7fffff) | (127 + even) << 23);
  float inverse = f32_from_bits(0x5f375a86 - (f32_bits(m) >> 1));
  for (int i = 0; i < 3; i++)
    inverse *= 1.5f - 0.5f * m * inverse * inverse;
  uint64_t square = (uint64_t)((bits & 0x7fffff) | 0x800000) << (23 + even);
  uint32_t root = (uint32_t)(m * inverse * 8388608.0f);
  while ((uint64_t)root * (root + 1) < square)
    root++;
  while ((uint64_t)root * (root - 1) >= square)
    root--;
  return f32_from_bits(((((bits >> 23) + 125) / 2 - (tiny ? 12 : 0)) << 23) + root);
}

/* Truncates and saturates; NaN gives 0. */
INLINE int32_t f32_to_i32(float x, int32_t low, int32_t high) {
  return x >= (float)high ? high : x <= (float)low ? low : x == x ? (int32_t)x : 0;
}

INLINE int64_t f64_to_i64(double x, int64_t low, int64_t high) {
  return x >= (double)high ? high : x <= (double)low ? low : x == x ? (int64_t)x : 0;
}

INLINE uint64_t f64_to_u64(double x, uint64_t high) {
  return x >= (double)high ? high : x > 0 ? (uint64_t)x : 0;
}

INLINE int i32_eq(int32_t a, int32_t b) { return a == b; }
INLINE int u32_eq(uint32_t a, uint32_t b) { return a == b; }
INLINE int i32_lt(int32_t a, int32_t b) { return a < b; }
INLINE int u32_lt(uint32_t a, uint32_t b) { return a < b; }
INLINE int32_t i32_min(int32_t a, int32_t b) { return a < b ? a : b; }
INLINE int32_t i32_max(int32_t a, int32_t b) { return a > b ? a : b; }
INLINE uint32_t u32_min(uint32_t a, uint32_t b) { return a < b ? a : b; }
INLINE uint32_t u32_max(uint32_t a, uint32_t b) { return a > b ? a : b; }
INLINE int i64_eq(int64_t a, int64_t b) { return a == b; }
INLINE int u64_eq(uint64_t a, uint64_t b) { return a == b; }
INLINE int i64_lt(int64_t a, int64_t b) { return a < b; }
INLINE int u64_lt(uint64_t a, uint64_t b) { return a < b; }
INLINE int64_t i64_min(int64_t a, int64_t b) { return a < b ? a : b; }
INLINE int64_t i64_max(int64_t a, int64_t b) { return a > b ? a : b; }
INLINE uint64_t u64_min(uint64_t a, uint64_t b) { return a < b ? a : b; }
INLINE uint64_t u64_max(uint64_t a, uint64_t b) { return a > b ? a : b; }
INLINE uint64_t i64_abs(int64_t x) { return x < 0 ? 0 - (uint64_t)x : (uint64_t)x; }
INLINE int i64_shift_count(int64_t n, int most) { return n < 0 ? 0 : n < most ? (int)n : most; }
INLINE int u64_shift_count(uint64_t n, int most) { return n < (uint64_t)most ? (int)n : most; }

INLINE int32_t i32_div(int32_t a, int32_t b) {
  return b == 0 ? 0 : b == -1 ? (int32_t)(0 - (uint32_t)a) : a / b;
}

INLINE int64_t i64_div(int64_t a, int64_t b) {
  return b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

INLINE uint32_t u32_div(uint32_t a, uint32_t b) { return b == 0 ? 0 : a / b; }
INLINE uint64_t u64_div(uint64_t a, uint64_t b) { return b == 0 ? 0 : a / b; }
INLINE int32_t i32_rem(int32_t a, int32_t b) { return b == 0 || b == -1 ? 0 : a % b; }
INLINE int64_t i64_rem(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }
INLINE uint32_t u32_rem(uint32_t a, uint32_t b) { return b == 0 ? 0 : a % b; }
INLINE uint64_t u64_rem(uint64_t a, uint64_t b) { return b == 0 ? 0 : a % b; }

INLINE uint64_t u64_pow(uint64_t x, uint64_t y) {
  uint64_t power = 1;
  for (; y; y >>= 1, x *= x)
    power *= y & 1 ? x : 1;
  return power;
}

INLINE uint64_t i64_pow(int64_t x, int64_t y) {
  return y < 0 ? 0 : u64_pow((uint64_t)x, (uint64_t)y);
}

/* Of the low `width` bits. */
INLINE int u64_popcount(uint64_t x, int width) {
  x <<= 64 - width;
  x -= x >> 1 & 0x5555555555555555;
  x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
  return (int)(((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

INLINE int u64_clz(uint64_t x, int width) {
  for (int shift = 1; shift < width; shift *= 2)
    x |= x >> shift;
  return width - u64_popcount(x, width);
}
