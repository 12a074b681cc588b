// The fixed-point arithmetic that LiteRT's quantised kernels are defined by, on int32 nodes.
//
// A number in Qm.n has m integer bits and n fraction bits. Each function takes the very steps, and
// so gives the very bits, of its counterpart there.
#ifndef INGOT_FIXED_FIXED_POINT_H
#define INGOT_FIXED_FIXED_POINT_H

#include "ir/build.h"

// fraction * 2^exponent, with the fraction in Q0.31.
typedef struct {
  Node *fraction, *exponent;
} Multiplier;

void split_multiplier(double value, int64_t *fraction, int64_t *exponent);
Multiplier multiplier_of(Builder *b, double value);
Multiplier multipliers_of(Builder *b, const double *values, int count); // a vector

// Rounds twice: after the multiplication, and after the shift. An int64 x is instead multiplied by
// the top 16 bits of the fraction, and rounded once. The result is int32.
Node *scaled_by(Builder *b, Node *x, Multiplier multiplier);
// What that makes of an int32 x as an int64, in 32 bits alone. The exponents are from -32 to -1.
Node *scaled_as_wide(Builder *b, Node *x, Multiplier multiplier);
static inline Node *rescaled(Builder *b, Node *x, double value) {
  return scaled_by(b, x, multiplier_of(b, value));
}

static inline Node *shifted_down(Builder *b, Node *x, int count) { // to the nearest
  return ir_with(b, OP_ROUNDING_SHR, x, count);
}

// `bits` is the width of the numbers, 16 or 32. Results have no integer bits.
Node *fixed_mul(Builder *b, int bits, Node *x, Node *y);
Node *fixed_saturate(Builder *b, int bits, Node *x);              // for fewer than 32 bits
Node *fixed_shift_up(Builder *b, int bits, Node *x, int count);   // saturating
Node *fixed_exp(Builder *b, int bits, Node *x, int integer_bits); // of x <= 0
Node *fixed_sigmoid(Builder *b, int bits, Node *x, int integer_bits);
Node *fixed_tanh(Builder *b, int bits, Node *x, int integer_bits);

// Of positive 32-bit numbers.
Multiplier fixed_reciprocal(Builder *b, Node *x, int integer_bits);
Multiplier fixed_inverse_root(Builder *b, Node *x);                              // of an integer
Node *fixed_log(Builder *b, Node *x, int integer_bits, int result_integer_bits); // of x >= 1

#endif
