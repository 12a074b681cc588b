// Element-wise functions, reductions, rankings and linear algebra.
#ifndef INGOT_LOWER_MATH_H
#define INGOT_LOWER_MATH_H

#include "lower/operand.h"

// elementwise.c. Operands broadcast.

typedef enum {
  ACTIVATION_NONE,
  ACTIVATION_RELU,
  ACTIVATION_RELU6,
  ACTIVATION_CLAMP,      // from alpha to beta
  ACTIVATION_LEAKY_RELU, // alpha * x below zero
  ACTIVATION_ELU,        // alpha * (e^x - 1) below zero
  ACTIVATION_SELU,       // beta times that ELU
  ACTIVATION_SOFTPLUS,
  ACTIVATION_SOFTSIGN,
  ACTIVATION_TANH,
  ACTIVATION_SIGMOID,
  ACTIVATION_HARD_SIGMOID, // alpha * x + beta, from 0 to 1
  ACTIVATION_THRESHOLD,    // zero up to alpha
  ACTIVATION_SWISH,
  ACTIVATION_HARD_SWISH,
  ACTIVATION_MISH,
  ACTIVATION_GELU,
  ACTIVATION_GELU_BY_TANH,
} ActivationKind;

typedef struct {
  ActivationKind kind;
  double alpha, beta;
} Activation;

// Those that make a SELU self-normalising.
#define SELU_ALPHA 1.6732632423543772
#define SELU_BETA 1.0507009873554805

Node *ir_activate(Builder *b, Node *x, Activation activation);
Node *ir_clamp(Builder *b, Node *x, double low, double high);
Node *ir_round(Builder *b, Node *x); // ties to even; integers stay as they are
Node *ir_next_after(Builder *b, Node *x, Node *y);
Node *ir_floor_div(Builder *b, Node *x, Node *y);
Node *ir_floor_mod(Builder *b, Node *x, Node *y);

typedef enum {
  DIVISION_PLAIN, // integers truncate
  DIVISION_TRUNCATED,
  DIVISION_FLOORED,
  DIVISION_REMAINDER, // has the sign of x
  DIVISION_MODULUS,   // has the sign of y
} Division;

// These widen, and require integer divisors not to be zero, nor integer exponents negative.
Node *ir_divide(Builder *b, Division division, Node *x, Node *y);
Node *ir_power(Builder *b, Node *x, Node *y);
// The condition is a scalar, or has the shape of both choices, or is a vector that picks rows.
Node *ir_select_rows(Builder *b, Node *condition, Node *then, Node *otherwise);
// Rounds to the levels `bits` wide of a range, which is first nudged so that zero is one of them.
// A narrow range lacks the lowest level.
Node *ir_fake_quantize(Builder *b, Node *x, Node *low, Node *high, int64_t bits, bool is_narrow);

// To the nearest value of a float with so many bits, which has no denormals.
Node *ir_reduce_precision(Builder *b, Node *x, int64_t exponent_bits, int64_t mantissa_bits);

// special.c, for floats. The last three compute in float64.

Node *ir_digamma(Builder *b, Node *x);
Node *ir_zeta(Builder *b, Node *s, Node *q); // Hurwitz's
Node *ir_inverse_erf(Builder *b, Node *y);
Node *ir_normal_quantile(Builder *b, Node *probability);
Node *ir_bessel_i(Builder *b, Node *x, int order, bool is_damped); // order 0 or 1; over e^|x|
Node *ir_polygamma(Builder *b, Node *n, Node *x);
Node *ir_incomplete_gamma(Builder *b, Node *a, Node *x, bool lower); // regularised, as is beta
Node *ir_incomplete_beta(Builder *b, Node *first, Node *second, Node *x);

// reduce.c. Reduced axes stay, as 1.

DType summing_type(DType dtype); // in which many elements can be summed with little loss
Node *ir_mean(Builder *b, Node *x, Axes axes); // of integers, summed in 64 bits and truncated
// The int32 index of the first least (MIN) or greatest (MAX) element. A NaN never wins.
Node *ir_arg_best(Builder *b, Op order, Node *x, int axis);
// For a fold by MIN or MAX, x with what the fold starts from in place of each NaN; else x.
Node *ir_without_nans(Builder *b, Op order, Node *x);
// As ir_identity_of(), but widened, and with the type's last finite value for an infinity.
Node *ir_finite_identity(Builder *b, Op combine, DType dtype);

typedef struct {
  int axis;
  bool is_exclusive, is_reversed;
} Scan;

Node *ir_cumulative(Builder *b, Op combine, Node *x, Scan scan); // by ADD or MUL
Node *ir_cumulative_log_sum_exp(Builder *b, Node *x, Scan scan);

// Segments combine the rows that have one id, into `count` rows; x's first axes are those of the
// ids. Both widen, and MIN and MAX skip NaN. Without order, a negative id drops its row, and a
// segment starts from the finite identity.
Node *ir_unsorted_segments(Builder *b, Op combine, Node *x, Node *ids, Dim count);
// An empty segment gives 1 for MUL, and otherwise 0.
typedef enum { SEGMENT_TOTAL, SEGMENT_OVER_SIZE, SEGMENT_OVER_ROOT_SIZE } SegmentScale;
Node *ir_sorted_segments(Builder *b, Op combine, SegmentScale scale, Node *x, Node *ids, Dim count);
Dim segments_named_by(Builder *b, Node *sorted_ids);

// sort.c

typedef struct {
  Node *values, *indices; // the latter int32
} Ranked;

// The k best along an axis, in order. Of equal ones, the first comes first.
Ranked ir_top_k(Builder *b, Node *x, int axis, Dim k, bool descending);
// Such a k, from an operand. If that depends on data, the axis bounds it.
Dim ir_rank_count(Builder *b, Node *k, const Node *x, int axis);
// For each value, as int32, the first place in its row that holds no less, or with `after_equal`
// more. The rows' other axes pair with the first axes of the values.
Node *ir_search_sorted(Builder *b, Node *rows, Node *values, bool after_equal);
// How many of the sorted boundaries, which must outlive the builder, each element reaches.
Node *ir_bucketize(Builder *b, Node *x, const float *boundaries, int64_t count);

// einsum.c and linalg.c. Matrices are the last two axes, and the other axes broadcast.

// Of one or two operands. The equation reads "ab,...bc->...ac".
Node *ir_einsum(Builder *b, const char *equation, Node *const *operands, int count);
Node *ir_cholesky(Builder *b, Node *x); // a triangle of NaN unless x is positive definite
Node *ir_triangular_solve(Builder *b, Node *triangle, Node *sides, bool is_lower);
Node *ir_solve(Builder *b, Node *x, Node *sides);  // requires x to be invertible
Node *ir_inverse(Builder *b, Node *x);             // likewise
Node *ir_determinant_factors(Builder *b, Node *x); // along a last axis, in the matrices' place

#endif
