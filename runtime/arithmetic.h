/* Arithmetic and conversions, written once over the primitives of vector.h or portable.h. A
 * comparison gives a mask: all ones in the lanes where it holds. */

INLINE vi vi_add(vi a, vi b) { return (vi)((vu)a + (vu)b); }
INLINE vi vi_sub(vi a, vi b) { return (vi)((vu)a - (vu)b); }
INLINE vi vi_mul(vi a, vi b) { return (vi)((vu)a * (vu)b); }
INLINE vi vi_accumulate(vi sum, vi a, vi b) { return vi_add(sum, vi_mul(a, b)); }
INLINE vi vi_neg(vi v) { return (vi)(0 - (vu)v); }
INLINE vi vi_and(vi a, vi b) { return a & b; }
INLINE vi vi_or(vi a, vi b) { return a | b; }
INLINE vi vi_shl(vi v, int count) { return (vi)((vu)v << count); }
INLINE vi vu_shr(vi v, int count) { return (vi)((vu)v >> count); }
INLINE vi vi_shl_each(vi v, vi counts) { return (vi)((vu)v << (vu)counts); }
INLINE vi vi_shr_each(vi v, vi counts) { return v >> counts; }
INLINE vi vu_shr_each(vi v, vi counts) { return (vi)((vu)v >> (vu)counts); }
INLINE vi vi_eq(vi a, vi b) { return vi_mask(a == b); }
INLINE vi vi_lt(vi a, vi b) { return vi_mask(a < b); }
INLINE vi vu_lt(vi a, vi b) { return vi_mask((vu)a < (vu)b); }
INLINE vi vi_nonzero(vi v) { return vi_mask(v != 0); }
INLINE vi vi_min(vi a, vi b) { return vi_select(vi_lt(a, b), a, b); }
INLINE vi vi_max(vi a, vi b) { return vi_select(vi_lt(b, a), a, b); }
INLINE vi vu_min(vi a, vi b) { return vi_select(vu_lt(a, b), a, b); }
INLINE vi vu_max(vi a, vi b) { return vi_select(vu_lt(b, a), a, b); }
INLINE vi vi_abs(vi v) { return vi_max(v, vi_neg(v)); }

INLINE vi vi_clamp(vi v, int32_t low, int32_t high) {
  return vi_min(vi_max(v, vi_splat(low)), vi_splat(high));
}

INLINE vi vi_shift_count(vi v, int32_t most) { return vi_clamp(v, 0, most); }
INLINE vi vu_shift_count(vi v, int32_t most) { return vu_min(v, vi_splat(most)); }
INLINE vi vi_wrap_i8(vi v) { return vi_shl(v, 24) >> 24; }
INLINE vi vi_wrap_i16(vi v) { return vi_shl(v, 16) >> 16; }
INLINE vi vi_wrap_u8(vi v) { return v & 0xff; }
INLINE vi vi_wrap_u16(vi v) { return v & 0xffff; }

/* Ties go away from zero. */
INLINE vi vi_rounding_shr(vi v, vi counts) {
  counts = vi_shift_count(counts, 31);
  vi dropped = ~vi_shl_each(vi_splat(-1), counts), tie = (dropped >> 1) - (v >> 31);
  return vi_shr_each(v, counts) - vi_lt(tie, v & dropped);
}

/* The product of Q31 fractions; ties go up. Only -1 times -1 overflows, to -1. */
INLINE vi vi_fixed_mul(vi a, vi b) {
  vi product = vi_fixed_mul_wrapping(a, b);
  return product ^ vi_eq(product, vi_splat(INT32_MIN));
}

/* Keeps a product from merging with a sum, where a pragma cannot. */
#define UNFUSED(x) (void)0

INLINE vf vf_mul(vf a, vf b) {
  a *= b;
  UNFUSED(a);
  return a;
}

INLINE float f32_mul(float a, float b) {
  a *= b;
  UNFUSED(a);
  return a;
}

INLINE double f64_mul(double a, double b) {
  a *= b;
  UNFUSED(a);
  return a;
}

INLINE vf vf_add(vf a, vf b) { return a + b; }
INLINE vf vf_fma(vf a, vf b, vf c) { return a * b + c; }
INLINE vf vf_accumulate(vf sum, vf a, vf b) { return vf_fma(a, b, sum); }
INLINE vi vf_eq(vf a, vf b) { return vi_mask(a == b); }
INLINE vi vf_ne(vf a, vf b) { return vi_mask(a != b); }
INLINE vi vf_lt(vf a, vf b) { return vi_mask(a < b); }
INLINE vi vf_le(vf a, vf b) { return vi_mask(a <= b); }
INLINE vi vf_below(vf v, float bound) { return vi_mask(v < bound); }
INLINE vf vf_keep(vi mask, vf v) { return vf_from_bits(vf_bits(v) & mask); }
INLINE vf vf_nan_where(vi mask, vf v) { return vf_from_bits(vf_bits(v) | vu_shr(mask, 1)); }
INLINE vf vf_abs(vf v) { return vf_from_bits(vf_bits(v) & INT32_MAX); }
INLINE vf vf_infinity(void) { return vf_from_bits(vi_splat(0x7f800000)); }

/* Negates the lanes of v where `sign` is negative. */
INLINE vf vf_flip(vf v, vi sign) { return vf_from_bits(vf_bits(v) ^ (sign & INT32_MIN)); }

/* NaN where x is; the bound is never NaN. */
INLINE vf vf_min_fast(vf x, vf bound) { return vf_select(vf_lt(bound, x), bound, x); }
/* NaN where x is; the bound is never NaN. */
INLINE vf vf_max_fast(vf x, vf bound) { return vf_select(vf_lt(x, bound), bound, x); }
INLINE vf vf_min(vf a, vf b) { return vf_select(vf_ne(b, b), b, vf_min_fast(a, b)); }
INLINE vf vf_max(vf a, vf b) { return vf_select(vf_ne(b, b), b, vf_max_fast(a, b)); }

/* The best so far, unless x is better. A NaN never is. */
INLINE vf vf_min_number(vf best, vf x) { return vf_min_fast(best, x); }
INLINE vf vf_max_number(vf best, vf x) { return vf_max_fast(best, x); }

INLINE vf vf_clamp(vf x, float low, float high) {
  return vf_min_fast(vf_max_fast(x, vf_splat(low)), vf_splat(high));
}

/* a * b - c, where they nearly cancel. Halves of 12 bits multiply exactly. */
INLINE vf vf_residual(vf a, vf b, vf c) {
  vf a_high = vf_from_bits(vf_bits(a) & ~0xfff), a_low = a - a_high;
  vf b_high = vf_from_bits(vf_bits(b) & ~0xfff), b_low = b - b_high;
  return a_high * b_high - c + a_high * b_low + a_low * b_high + a_low * b_low;
}

/* Ties go to even: past 2^23 a float has no fraction. */
INLINE vf vf_round(vf x) {
  vf size = vf_abs(x), shifted = size + 8388608.0f;
  return vf_select(vf_below(size, 8388608.0f), vf_flip(shifted - 8388608.0f, vf_bits(x)), x);
}

INLINE vf vf_floor(vf x) {
  vf nearest = vf_round(x);
  return nearest - vf_keep(vf_lt(x, nearest), vf_splat(1.0f));
}

INLINE vf vf_ceil(vf x) { return -vf_floor(-x); }

INLINE vf vf_from_u32(vi v) {
  return vf_from_i32(vu_shr(v, 16)) * 65536.0f + vf_from_i32(v & 0xffff);
}

/* Truncates and saturates; NaN gives 0. */
INLINE vi vf_to_range(vf x, float low, float high) {
  return vf_truncate(vf_keep(vf_eq(x, x), vf_clamp(x, low, high)));
}

INLINE vi vf_to_i32(vf x) {
  vi too_large = vf_le(vf_splat(2147483648.0f), x);
  return vf_to_range(x, -2147483648.0f, 2147483520.0f) | (too_large & INT32_MAX);
}

INLINE vi vf_to_u32(vf x) {
  vi large = vf_le(vf_splat(2147483648.0f), x), too_large = vf_le(vf_splat(4294967296.0f), x);
  vf rest = x - vf_keep(large, vf_splat(2147483648.0f));
  return vf_to_range(rest, 0.0f, 2147483520.0f) | (large & INT32_MIN) | too_large;
}

INLINE vf vf_from_bf16(vi v) { return vf_from_bits(vi_shl(v, 16)); }

INLINE vi vf_to_bf16(vf x) {
  vi bits = vf_bits(x), rounded = vi_add(bits, (bits >> 16 & 1) + 0x7fff);
  return vu_shr(vi_select(vf_eq(x, x), rounded, bits | 0x400000), 16);
}

INLINE vf vf_from_f16(vi v) {
  vi size = v & 0x7fff, special = vi_lt(vi_splat(0x7bff), size);
  vf normal = vf_from_bits((vi_shl(size, 13) + (112 << 23)) | (special & 0x7f800000));
  vf denormal = vf_from_i32(size) * (1.0f / 16777216);
  return vf_flip(vf_select(vi_lt(size, vi_splat(0x400)), denormal, normal), vi_shl(v, 16));
}

/* Adding a half rounds to multiples of 2^-24, which is what denormal results are. */
INLINE vi vf_to_f16(vf x) {
  vf size = vf_min_fast(vf_abs(x), vf_splat(65536.0f));
  vi bits = vf_bits(size), denormal = vi_sub(vf_bits(size + 0.5f), vi_splat(126 << 23));
  vi normal = vi_add(bits, (bits >> 13 & 1) + (0xfff - (112 << 23))) >> 13;
  vi number = vi_select(vf_below(size, 1.0f / 16384), denormal, normal);
  return vi_select(vf_eq(x, x), number, vi_splat(0x7e00)) | (vf_bits(x) >> 16 & 0x8000);
}

INLINE float f32_from_f16(uint16_t x) { return vf_lane0(vf_from_f16(vi_splat(x))); }
INLINE float f32_from_bf16(uint16_t x) { return f32_from_bits((uint32_t)x << 16); }
INLINE uint16_t f32_to_f16(float x) { return (uint16_t)vi_lane0(vf_to_f16(vf_splat(x))); }
INLINE uint16_t f32_to_bf16(float x) { return (uint16_t)vi_lane0(vf_to_bf16(vf_splat(x))); }

INLINE float vf_fold_add(vf v) {
  FOLD(vf_add, vf_exchange, v);
  return vf_lane0(v);
}

INLINE float vf_fold_mul(vf v) {
  FOLD(vf_mul, vf_exchange, v);
  return vf_lane0(v);
}

INLINE float vf_fold_min(vf v) {
  FOLD(vf_min, vf_exchange, v);
  return vf_lane0(v);
}

INLINE float vf_fold_max(vf v) {
  FOLD(vf_max, vf_exchange, v);
  return vf_lane0(v);
}

INLINE int32_t vi_fold_add(vi v) {
  FOLD(vi_add, vi_exchange, v);
  return vi_lane0(v);
}

INLINE int32_t vi_fold_mul(vi v) {
  FOLD(vi_mul, vi_exchange, v);
  return vi_lane0(v);
}

INLINE int32_t vi_fold_min(vi v) {
  FOLD(vi_min, vi_exchange, v);
  return vi_lane0(v);
}

INLINE int32_t vi_fold_max(vi v) {
  FOLD(vi_max, vi_exchange, v);
  return vi_lane0(v);
}

INLINE int32_t vu_fold_min(vi v) {
  FOLD(vu_min, vi_exchange, v);
  return vi_lane0(v);
}

INLINE int32_t vu_fold_max(vi v) {
  FOLD(vu_max, vi_exchange, v);
  return vi_lane0(v);
}

INLINE int32_t vi_fold_and(vi v) {
  FOLD(vi_and, vi_exchange, v);
  return vi_lane0(v);
}

INLINE int32_t vi_fold_or(vi v) {
  FOLD(vi_or, vi_exchange, v);
  return vi_lane0(v);
}
