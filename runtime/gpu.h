/* What a GPU's kernels do otherwise than plain C, in OpenCL and CUDA alike. Both have every
 * elementary function for float32, and neither is sure to have float64. */

#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

INLINE float vf_floor(float x) { return floor(x); }
INLINE float vf_ceil(float x) { return ceil(x); }
INLINE float vf_round(float x) { return rint(x); }
INLINE float vf_sqrt(float x) { return sqrt(x); }
INLINE float vf_exp(float x) { return exp(x); }
INLINE float vf_expm1(float x) { return expm1(x); }
INLINE float vf_log(float x) { return log(x); }
INLINE float vf_log1p(float x) { return log1p(x); }
INLINE float vf_tanh(float x) { return tanh(x); }
INLINE float vf_erf(float x) { return erf(x); }
INLINE float vf_erfc(float x) { return erfc(x); }
INLINE float vf_sin(float x) { return sin(x); }
INLINE float vf_cos(float x) { return cos(x); }
INLINE float vf_pow(float x, float y) { return pow(x, y); }
INLINE float vf_sigmoid(float x) { return 1.0f / (1.0f + exp(-x)); }
INLINE float vf_elu(float x) { return x < 0 ? expm1(x) : x; }
INLINE float f64_lgamma(float x) { return lgamma(x); }

INLINE int64_t f64_to_i64(float x, int64_t low, int64_t high) {
  return x >= (float)high ? high : x <= (float)low ? low : x == x ? (int64_t)x : 0;
}

INLINE uint64_t f64_to_u64(float x, uint64_t high) {
  return x >= (float)high ? high : x > 0 ? (uint64_t)x : 0;
}
