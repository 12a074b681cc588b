// Activations, and arithmetic that is more than one primitive.
#include "ir/formula.h"
#include "lower/math.h"

Node *ir_clamp(Builder *b, Node *x, double low, double high) {
  return ir_with(b, OP_MIN, ir_with(b, OP_MAX, x, low), high);
}

static Node *gelu(Builder *b, Node *x, Node *centred_probability) {
  return ir_mul(b, times(b, x, 0.5), plus(b, centred_probability, 1));
}

// log(1 + e^x), in the form that cannot overflow.
static Node *softplus(Builder *b, Node *x) {
  Node *excess = ir_unary(b, OP_LOG1P, exp_of(b, negated(b, absolute(b, x))));
  return ir_add(b, ir_with(b, OP_MAX, x, 0), excess);
}

Node *ir_activate(Builder *b, Node *x, Activation activation) {
  const double alpha = activation.alpha, beta = activation.beta;
  switch (activation.kind) {
  case ACTIVATION_NONE:
    break;
  case ACTIVATION_RELU:
    return ir_with(b, OP_MAX, x, 0);
  case ACTIVATION_RELU6:
    return ir_clamp(b, x, 0, 6);
  case ACTIVATION_CLAMP:
    return ir_clamp(b, x, alpha, beta);
  case ACTIVATION_LEAKY_RELU:
    return ir_select(b, is_above(b, x, 0), x, times(b, x, alpha));
  case ACTIVATION_ELU:
    return ir_select(b, is_below(b, x, 0), times(b, ir_unary(b, OP_EXPM1, x), alpha), x);
  case ACTIVATION_SELU:
    return ir_select(b, is_below(b, x, 0), times(b, ir_unary(b, OP_EXPM1, x), alpha * beta),
                     times(b, x, beta));
  case ACTIVATION_SOFTPLUS:
    return softplus(b, x);
  case ACTIVATION_SOFTSIGN:
    return ir_div(b, x, plus(b, absolute(b, expect_floats(b, "x", x)), 1));
  case ACTIVATION_TANH:
    return ir_unary(b, OP_TANH, x);
  case ACTIVATION_SIGMOID:
    return ir_unary(b, OP_SIGMOID, x);
  case ACTIVATION_HARD_SIGMOID:
    return ir_clamp(b, plus(b, times(b, x, alpha), beta), 0, 1);
  case ACTIVATION_THRESHOLD:
    return masked(b, is_above(b, x, alpha), x);
  case ACTIVATION_SWISH:
    return ir_mul(b, x, ir_unary(b, OP_SIGMOID, x));
  case ACTIVATION_HARD_SWISH:
    return ir_mul(b, x, times(b, ir_clamp(b, plus(b, x, 3), 0, 6), 1.0 / 6));
  case ACTIVATION_MISH:
    return ir_mul(b, x, ir_unary(b, OP_TANH, softplus(b, x)));
  case ACTIVATION_GELU:
    return gelu(b, x, ir_unary(b, OP_ERF, times(b, x, M_SQRT1_2)));
  case ACTIVATION_GELU_BY_TANH: {
    Node *cubic = ir_mul(b, x, plus(b, times(b, squared(b, x), 0.044715), 1));
    return gelu(b, x, ir_unary(b, OP_TANH, times(b, cubic, sqrt(M_2_PI))));
  }
  }
  return x;
}

Node *ir_round(Builder *b, Node *x) {
  return dtype_is_integer(x->dtype) ? x : ir_unary(b, OP_ROUND, x);
}

// Neighbouring floats of one sign have neighbouring bit patterns.
Node *ir_next_after(Builder *b, Node *x, Node *y) {
  expect_floats(b, "x", x);
  DType integer = unsigned_type(dtype_size(x->dtype));
  Node *bits = ir_bitcast(b, x, integer), *one = ir_int(b, integer, 1);
  Node *outwards = equal(b, less(b, x, y), is_above(b, x, 0));
  Node *next = ir_select(b, outwards, ir_add(b, bits, one), ir_sub(b, bits, one));
  Node *sign = ir_with(b, OP_SHL, one, 8 * dtype_size(integer) - 1);
  Node *tiniest = either(b, one, both(b, sign, ir_bitcast(b, y, integer)));
  next = ir_bitcast(b, ir_select(b, is(b, x, 0), tiniest, next), x->dtype);
  next = ir_select(b, equal(b, x, y), y, next);
  return where(b, either(b, is_nan(b, x), is_nan(b, y)), NAN, next);
}

// Where truncation went up: the remainder is not zero, and its sign is not the divisor's.
static Node *was_rounded_up(Builder *b, Node *remainder, Node *y) {
  Node *is_inexact = ir_with(b, OP_NE, remainder, 0);
  Node *is_negative = ir_with(b, OP_LT, remainder, 0);
  return ir_binary(b, OP_AND, is_inexact,
                   ir_binary(b, OP_XOR, is_negative, ir_with(b, OP_LT, y, 0)));
}

// Sizes over positive constants stay sizes, whatever their sign. Null for other operands.
static Node *divide_sizes(Builder *b, Node *x, Node *y, bool gives_rest) {
  Dims divisors;
  if (x->op != OP_SIZES || y->dtype != x->dtype ||
      !(y->shape.rank == 0 || shape_equal(&x->shape, &y->shape)) || !ir_known_dims(b, y, &divisors))
    return NULL;
  Dim *results = NEW_ARRAY(b->ctx, Dim, node_count(x));
  for (int i = 0; i < node_count(x); i++) {
    const int64_t divisor = divisors.items[i % divisors.count].bound;
    if (divisors.items[i % divisors.count].extent || divisor < 1 || divisor > MAX_SIZE)
      return NULL;
    const Dim whole = dim_over(b->ctx, x->as.dims[i], divisor);
    results[i] =
        gives_rest ? dim_sub(b->ctx, x->as.dims[i], dim_times(b->ctx, whole, divisor)) : whole;
  }
  return ir_dims(b, x->dtype, results, x->shape);
}

Node *ir_floor_div(Builder *b, Node *x, Node *y) {
  Node *sizes = divide_sizes(b, x, y, false);
  if (sizes)
    return sizes;
  Node *quotient = ir_div(b, x, y);
  if (dtype_is_float(x->dtype))
    return ir_unary(b, OP_FLOOR, quotient);
  if (dtype_kind(x->dtype) == KIND_UNSIGNED)
    return quotient;
  return ir_sub(b, quotient,
                ir_convert(b, was_rounded_up(b, ir_binary(b, OP_REM, x, y), y), x->dtype));
}

Node *ir_floor_mod(Builder *b, Node *x, Node *y) {
  Node *sizes = divide_sizes(b, x, y, true);
  if (sizes)
    return sizes;
  Node *remainder = ir_binary(b, OP_REM, x, y);
  if (dtype_kind(x->dtype) == KIND_UNSIGNED)
    return remainder;
  Node *condition = was_rounded_up(b, remainder, y);
  return ir_select(b, condition, ir_add(b, remainder, y), remainder);
}

Node *ir_divide(Builder *b, Division division, Node *x, Node *y) {
  const DType given = x->dtype;
  x = ir_widen(b, x);
  y = ir_widen(b, y);
  if (dtype_is_integer(y->dtype) && node_count(x) > 0)
    ir_require(b, ir_with(b, OP_NE, y, 0), "integer division by zero");
  if (division == DIVISION_REMAINDER)
    return ir_binary(b, OP_REM, x, y);
  if (division == DIVISION_MODULUS)
    return ir_floor_mod(b, x, y);
  if (division == DIVISION_PLAIN || !dtype_is_float(given))
    return (division == DIVISION_FLOORED ? ir_floor_div : ir_div)(b, x, y);
  // The rounding of a half-precision quotient decides its whole part.
  Node *quotient = ir_widen(b, ir_convert(b, ir_div(b, x, y), given));
  return (division == DIVISION_FLOORED ? floor_of : truncated)(b, quotient);
}

Node *ir_power(Builder *b, Node *x, Node *y) {
  if (dtype_kind(y->dtype) == KIND_SIGNED && node_count(x) > 0)
    ir_require(b, is_at_least(b, y, 0), "an integer is raised to a negative power");
  return ir_binary(b, OP_POW, ir_widen(b, x), ir_widen(b, y));
}

Node *ir_select_rows(Builder *b, Node *condition, Node *then, Node *otherwise) {
  const int rank = then->shape.rank;
  if (condition->shape.rank == 1 && rank > 1)
    condition =
        along(b, expect_shape(b, "condition", condition, DIMS(b->ctx, node_dim(then, 0))), 0, rank);
  else if (condition->shape.rank > 0)
    expect_shape(b, "condition", condition, then->shape);
  return ir_select(b, condition, then, expect_shape(b, "else", otherwise, then->shape));
}

// In TensorFlow's order of operations, since one rounding error can move a value to the next level.
Node *ir_fake_quantize(Builder *b, Node *x, Node *low, Node *high, int64_t bits, bool is_narrow) {
  const double first = is_narrow, last = (1 << expect_range(b->ctx, "num_bits", bits, 2, 16)) - 1;
  Node *width = ir_sub(b, high, low), *step = ir_with(b, OP_DIV, width, last - first);
  Node *zero = rounded_away(b, ir_clamp(b, minus(b, first, ir_div(b, low, step)), first, last));
  Node *bottom = ir_mul(b, minus(b, first, zero), step),
       *top = ir_mul(b, minus(b, last, zero), step);
  Node *level = ir_sub(b, greatest(b, least(b, x, top), bottom), bottom);
  level = ir_sub(b, ir_mul(b, level, over(b, last - first, width)), plus(b, zero, -first));
  Node *is_unset = both(b, is(b, low, 0), is(b, high, 0));
  return where(b, is_unset, 0, ir_mul(b, floor_of(b, plus(b, level, 0.5)), step));
}

// Rounds the fraction to even, then sends what the exponent cannot hold to zero or infinity.
Node *ir_reduce_precision(Builder *b, Node *x, int64_t exponent_bits, int64_t mantissa_bits) {
  expect_floats(b, "operand", x);
  const int width = 8 * dtype_size(x->dtype), fraction = fraction_bits(x->dtype);
  const int64_t dropped =
      fraction - expect_range(b->ctx, "mantissa_bits", mantissa_bits, 0, INT32_MAX);
  const int64_t exponent = expect_range(b->ctx, "exponent_bits", exponent_bits, 1, INT32_MAX);
  const DType word = unsigned_type(dtype_size(x->dtype));
  Node *bits = ir_bitcast(b, x, word);
  if (dropped > 0) {
    Node *odd = ir_with(b, OP_AND, ir_with(b, OP_SHR, bits, (double)dropped), 1);
    bits = ir_add(b, bits, ir_add(b, odd, ir_int(b, word, ((int64_t)1 << (dropped - 1)) - 1)));
    bits = both(b, bits, ir_int(b, word, -((int64_t)1 << dropped)));
  }
  Node *y = ir_bitcast(b, bits, x->dtype);
  if (exponent < width - 1 - fraction) {
    const int bias = (1 << (exponent - 1)) - 1;
    y = ir_select(b, is_below(b, absolute(b, y), ldexp(1, 1 - bias)), times(b, y, 0), y);
    y = ir_select(b, is_at_least(b, absolute(b, y), ldexp(1, bias + 1)), times(b, y, INFINITY), y);
  }
  return ir_select(b, is_nan(b, x), x, y);
}
