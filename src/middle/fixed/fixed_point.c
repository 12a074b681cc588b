#include "fixed/fixed_point.h"

#include <float.h>

#include "base/integer.h"
#include "ir/formula.h"
#include "lower/math.h"

void split_multiplier(double value, int64_t *fraction, int64_t *exponent) {
  int power;
  *fraction = llround(ldexp(frexp(fmax(fmin(value, FLT_MAX), -FLT_MAX), &power), 31));
  if (*fraction > INT32_MAX) {
    *fraction /= 2;
    power++;
  }
  *fraction = power < -31 ? 0 : *fraction;
  *exponent = power < -31 ? 0 : power;
}

Multiplier multipliers_of(Builder *b, const double *values, int count) {
  int64_t *fractions = NEW_ARRAY(b->ctx, int64_t, count);
  int64_t *exponents = NEW_ARRAY(b->ctx, int64_t, count);
  for (int i = 0; i < count; i++)
    split_multiplier(values[i], &fractions[i], &exponents[i]);
  Node *fraction = ir_convert(b, ir_trained(b, (Tensor){DT_I64, SHAPE(count), fractions}), DT_I32);
  Node *exponent = ir_trained(b, (Tensor){DT_I64, SHAPE(count), exponents});
  return (Multiplier){fraction, ir_convert(b, exponent, DT_I32)};
}

Multiplier multiplier_of(Builder *b, double value) {
  int64_t fraction, exponent;
  split_multiplier(value, &fraction, &exponent);
  Node *node = ir_trained_scalar(b, DT_I32, (double)fraction);
  return (Multiplier){node, ir_trained_scalar(b, DT_I32, (double)exponent)};
}

static Node *short_fraction(Builder *b, Multiplier multiplier) {
  Node *fraction = plus(b, ir_convert(b, multiplier.fraction, DT_I64), 1 << 15);
  return ir_with(b, OP_MIN, ir_with(b, OP_SHR, fraction, 16), INT16_MAX);
}

Node *scaled_as_wide(Builder *b, Node *x, Multiplier multiplier) {
  Node *fraction = ir_convert(b, short_fraction(b, multiplier), DT_I32);
  Node *high = ir_mul(b, ir_with(b, OP_SHR, x, 15), fraction);
  Node *low = ir_mul(b, ir_with(b, OP_AND, x, INT16_MAX), fraction);
  Node *halves = ir_binary(b, OP_SHR, ir_add(b, high, ir_with(b, OP_SHR, low, 15)),
                           minus(b, -1, multiplier.exponent));
  return ir_with(b, OP_SHR, plus(b, halves, 1), 1);
}

static Node *wide_scaled_by(Builder *b, Node *x, Multiplier multiplier) {
  Node *fraction = short_fraction(b, multiplier);
  Node *shift = minus(b, 15, ir_convert(b, multiplier.exponent, DT_I64));
  Node *one = like(b, x, 1), *half = ir_binary(b, OP_SHL, one, plus(b, shift, -1));
  return ir_convert(b, ir_binary(b, OP_SHR, ir_add(b, ir_mul(b, x, fraction), half), shift),
                    DT_I32);
}

Node *scaled_by(Builder *b, Node *x, Multiplier multiplier) {
  if (x->dtype == DT_I64)
    return wide_scaled_by(b, x, multiplier);
  x = ir_binary(b, OP_SHL, x, ir_with(b, OP_MAX, multiplier.exponent, 0));
  x = ir_binary(b, OP_FIXED_MUL, x, multiplier.fraction);
  return ir_binary(b, OP_ROUNDING_SHR, x, ir_with(b, OP_MAX, negated(b, multiplier.exponent), 0));
}

static double largest(int bits) { return ldexp(1, bits - 1) - 1; }

// A constant is rounded to 32 bits first. One is as near as a number without integer bits gets.
static Node *number(Builder *b, int bits, int integer_bits, double value) {
  const double wide = round(ldexp(value, 31 - integer_bits));
  return ir_float(b, DT_I32, fmin(round(ldexp(wide, bits - 32)), largest(bits)));
}

Node *fixed_saturate(Builder *b, int bits, Node *x) {
  return ir_clamp(b, x, -largest(bits) - 1, largest(bits));
}

Node *fixed_mul(Builder *b, int bits, Node *x, Node *y) {
  if (bits == 32)
    return ir_binary(b, OP_FIXED_MUL, x, y);
  Node *product = ir_with(b, OP_SHR, plus(b, ir_mul(b, x, y), 1 << 14), 15);
  return ir_with(b, OP_MIN, product, INT16_MAX);
}

static Node *times_fraction(Builder *b, int bits, Node *x, double y) {
  return fixed_mul(b, bits, x, number(b, bits, 0, y));
}

Node *fixed_shift_up(Builder *b, int bits, Node *x, int count) {
  if (count <= 0)
    return shifted_down(b, x, -count);
  if (bits < 32)
    return fixed_saturate(b, bits, ir_with(b, OP_SHL, x, (double)min64(count, bits)));
  const double limit = ldexp(1, 31 - count);
  Node *shifted = ir_with(b, OP_SHL, ir_with(b, OP_MAX, x, -limit), count);
  return where(b, is_at_least(b, x, limit), INT32_MAX, shifted);
}

// For -1/4 <= x < 0: four terms of the series about -1/8.
static Node *exp_of_quarter(Builder *b, int bits, Node *x) {
  x = ir_add(b, x, number(b, bits, 0, 0.125));
  Node *second = fixed_mul(b, bits, x, x), *third = fixed_mul(b, bits, second, x);
  Node *terms = ir_add(b, shifted_down(b, fixed_mul(b, bits, second, second), 2), third);
  terms = shifted_down(b, ir_add(b, times_fraction(b, bits, terms, 1.0 / 3), second), 1);
  Node *centre = number(b, bits, 0, exp(-0.125));
  Node *sum = ir_add(b, fixed_mul(b, bits, ir_add(b, x, terms), centre), centre);
  return ir_with(b, OP_MIN, sum, largest(bits));
}

// Each bit of what lies beyond the last quarter contributes a constant factor.
Node *fixed_exp(Builder *b, int bits, Node *x, int integer_bits) {
  const int fraction_bits = bits - 1 - integer_bits;
  const double quarter = ldexp(1, fraction_bits - 2);
  Node *part = plus(b, ir_with(b, OP_AND, x, quarter - 1), -quarter), *rest = ir_sub(b, part, x);
  Node *result = exp_of_quarter(b, bits, ir_with(b, OP_SHL, part, integer_bits));
  for (int power = -2; power < integer_bits && power <= 4; power++) {
    Node *is_clear = is(b, ir_with(b, OP_AND, rest, ldexp(1, fraction_bits + power)), 0);
    result = ir_select(b, is_clear, result, times_fraction(b, bits, result, exp(-ldexp(1, power))));
  }
  if (integer_bits > 5)
    result = where(b, is_below(b, x, -ldexp(32, fraction_bits)), 0, result);
  return where(b, is(b, x, 0), largest(bits), result);
}

// 2 / (1 + x) with two integer bits, for 0 <= x <= 1, by three steps of Newton's method.
static Node *two_over_one_plus(Builder *b, int bits, Node *x) {
  Node *half = plus(b, ir_with(b, OP_SHR, x, 1), ldexp(1, bits - 2));
  Node *y = fixed_mul(b, bits, half, number(b, bits, 2, -32.0 / 17));
  y = ir_add(b, y, number(b, bits, 2, 48.0 / 17));
  for (int i = 0; i < 3; i++) {
    Node *error = minus(b, ldexp(1, bits - 3), fixed_mul(b, bits, half, y));
    y = ir_add(b, y, ir_with(b, OP_SHL, fixed_mul(b, bits, y, error), 2));
  }
  return y;
}

static Node *one_over_one_plus(Builder *b, int bits, Node *x) {
  return fixed_shift_up(b, bits, two_over_one_plus(b, bits, x), 1);
}

static Node *negative_magnitude(Builder *b, Node *x) { return least(b, x, negated(b, x)); }

Node *fixed_sigmoid(Builder *b, int bits, Node *x, int integer_bits) {
  Node *y = one_over_one_plus(b, bits, fixed_exp(b, bits, negative_magnitude(b, x), integer_bits));
  Node *mirrored = minus(b, largest(bits), y);
  y = ir_select(b, is_below(b, x, 0), mirrored, y);
  return where(b, is(b, x, 0), ldexp(1, bits - 2), y);
}

Node *fixed_tanh(Builder *b, int bits, Node *x, int integer_bits) {
  Node *decay = fixed_exp(b, bits, negative_magnitude(b, x), integer_bits + 1);
  Node *y = plus(b, two_over_one_plus(b, bits, decay), -ldexp(1, bits - 3));
  y = fixed_shift_up(b, bits, y, 2);
  y = negated_where(b, is_below(b, x, 0), y);
  return where(b, is(b, x, 0), 0, y);
}

Multiplier fixed_reciprocal(Builder *b, Node *x, int integer_bits) {
  Node *zeros = ir_unary(b, OP_CLZ, x);
  Node *fraction = ir_with(b, OP_AND, ir_binary(b, OP_SHL, x, zeros), INT32_MAX);
  fraction = one_over_one_plus(b, 32, fraction);
  return (Multiplier){fraction, plus(b, zeros, -integer_bits)};
}

// Scales x by a power of 4 into [1/4, 1), then takes five steps of Newton's method in Q3.28.
Multiplier fixed_inverse_root(Builder *b, Node *x) {
  Node *pairs = plus(b, ir_with(b, OP_SHR, plus(b, ir_unary(b, OP_CLZ, x), -1), 1), -1);
  Node *raised = ir_binary(b, OP_SHL, x, times(b, pairs, 2));
  Node *lowered = ir_with(b, OP_SHR, x, 2);
  Node *scaled = ir_select(b, is_below(b, pairs, 0), lowered, raised);
  Node *half = shifted_down(b, ir_with(b, OP_SHR, scaled, 1), 1), *y = number(b, 32, 3, 1);
  for (int i = 0; i < 5; i++) {
    Node *cube = fixed_shift_up(b, 32, fixed_mul(b, 32, fixed_mul(b, 32, y, y), y), 6);
    y = fixed_mul(b, 32, y, number(b, 32, 3, 1.5));
    y = fixed_shift_up(b, 32, ir_sub(b, y, fixed_mul(b, 32, half, cube)), 3);
  }
  Node *exponent = plus(b, pairs, -11), *is_tiny = is_at_most(b, x, 1);
  y = times_fraction(b, 32, y, M_SQRT1_2);
  y = where(b, is_tiny, INT32_MAX, ir_binary(b, OP_SHL, y, ir_with(b, OP_MAX, exponent, 0)));
  return (Multiplier){y, where(b, is_tiny, 0, ir_with(b, OP_MIN, exponent, 0))};
}

// log(r / c), for r within a quarter of an octave of c = 2^(-1/4), as a ratio of polynomials.
static Node *log_near_centre(Builder *b, Node *r, int integer_bits) {
  const double c = sqrt(M_SQRT1_2);
  Node *centre = number(b, 32, 0, c), *difference = ir_sub(b, r, centre);
  Node *mean = ir_add(b, ir_with(b, OP_SHR, plus(b, difference, 1), 1), centre);
  Node *q = times(b, difference, 2), *square = fixed_mul(b, 32, q, q);
  Node *above = times_fraction(b, 32, fixed_mul(b, 32, q, square), 11 / (240 * c));
  above = ir_add(b, above, fixed_mul(b, 32, q, r));
  Node *below = ir_add(b, q, times_fraction(b, 32, square, 1 / (20 * c)));
  below = fixed_mul(b, 32, mean, ir_add(b, below, number(b, 32, 0, 2 * c - 1 / c)));
  below = one_over_one_plus(b, 32, ir_add(b, below, times_fraction(b, 32, q, 1 / (4 * c))));
  return fixed_mul(b, 32, shifted_down(b, above, integer_bits), below);
}

// Brings x near 2^(-1/4) by whole or by half octaves, whichever comes closer.
Node *fixed_log(Builder *b, Node *x, int integer_bits, int result_integer_bits) {
  const int sum_bits = result_integer_bits + 1;
  const double octave = ldexp(1, 31 - sum_bits);
  Node *room = plus(b, ir_unary(b, OP_CLZ, x), -1);
  Node *half_room = plus(b, ir_unary(b, OP_CLZ, times_fraction(b, 32, x, M_SQRT1_2)), -1);
  Node *by_halves = times_fraction(b, 32, ir_binary(b, OP_SHL, x, room), M_SQRT1_2);
  by_halves = fixed_shift_up(b, 32, by_halves, 1);
  Node *by_wholes = ir_binary(b, OP_SHL, x, half_room);
  by_wholes = where(b, less(b, room, half_room), INT32_MAX, by_wholes);
  Node *octaves = plus(b, times(b, room, -octave), (integer_bits - 0.75) * octave);
  octaves =
      greatest(b, octaves, plus(b, times(b, half_room, -octave), (integer_bits - 0.25) * octave));
  Node *sum = log_near_centre(b, least(b, by_halves, by_wholes), sum_bits);
  return fixed_shift_up(b, 32, ir_add(b, sum, times_fraction(b, 32, octaves, M_LN2)), 1);
}
