// The ops that have a kernel on quantised operands, but for products. Each function takes the op's
// float form, and gives its stored result, or null if the form is not its own.
#include "fixed/kernels.h"

#include <float.h>
#include <string.h>

#include "lower/layers.h"
#include "passes/quantization/quantization.h"

enum { MOST_SHORT_FACTOR = 16 }; // up to which shortened() costs a sixteenth of a step at most

bool known_scalar(const Node *x, double *value) {
  x = node_splat(x);
  *value = x ? element_as_double(x->dtype, x->as.data, 0) : 0;
  return x;
}

bool find_coding(DType dtype, const Node *scale, const Node *zero, Coding *coding) {
  double step, origin;
  if (!known_scalar(scale, &step) || !known_scalar(zero, &origin))
    return false;
  *coding = coding_new(dtype, (float)step, origin);
  return step > 0 && isfinite(step) && origin >= coding->low && origin <= coding->high;
}

static bool find_any_coded(const Node *real, Coded *coded) {
  if (real->op != OP_DEQUANTIZE)
    return false;
  const Quantized q = quantized_by(real);
  coded->x = q.x;
  return find_coding(q.x->dtype, q.scale, q.zero, &coded->coding);
}

bool find_coded(const Node *real, Coded *coded) {
  return find_any_coded(real, coded) &&
         (dtype_size(coded->x->dtype) == 1 || coded->x->dtype == DT_I16);
}

static bool find_pair(const Node *y, Op op, Coded pair[2]) {
  return y->op == op && find_coded(y->operands[0], &pair[0]) &&
         find_coded(y->operands[1], &pair[1]);
}

// Floats are the quicker way to rescale, but a microcontroller may have none.
static bool is_fixed_point(const Store *store) {
  return store->rounding == ROUNDING_FIXED ||
         (store->rounding == ROUNDING_ANY && store->cpu->is_microcontroller);
}

static Node *stored_floats(const Store *store, Node *steps) {
  Builder *b = store->b;
  if (store->rounding == ROUNDING_EVEN)
    steps = ir_convert(b, ir_clamp(b, ir_unary(b, OP_ROUND, steps), -0x1p30, 0x1p30), DT_I32);
  else if (store->rounding != ROUNDING_ANY)
    steps = nearest_integer(b, steps);
  return stored(b, steps, store->out);
}

Node *requantized(const Store *store, Node *sums, const double *ratios, int count) {
  Builder *b = store->b;
  if (is_fixed_point(store) || (store->rounding == ROUNDING_ANY && sums->dtype == DT_I64)) {
    const Multiplier by = count == 1 ? multiplier_of(b, *ratios) : multipliers_of(b, ratios, count);
    return stored(b, scaled_by(b, sums, by), store->out);
  }
  const DType dtype = store->rounding == ROUNDING_AWAY ? DT_F64 : DT_F32;
  const Tensor factors = {DT_F64, count == 1 ? SCALAR_SHAPE : SHAPE(count), ratios};
  sums = ir_convert(b, sums, dtype);
  return stored_floats(store, ir_mul(b, sums, ir_convert(b, ir_trained(b, factors), dtype)));
}

Node *requantized_as_wide(const Store *store, Node *sums, const double *ratios, int count) {
  Builder *b = store->b;
  bool is_narrow = store->rounding == ROUNDING_FIXED || store->rounding == ROUNDING_ANY;
  for (int i = 0; i < count; i++)
    is_narrow &= ratios[i] > 0x1p-31 && ratios[i] < 0.49;
  if (!is_narrow)
    return requantized(store, ir_convert(b, sums, DT_I64), ratios, count);
  return stored(b, scaled_as_wide(b, sums, multipliers_of(b, ratios, count)), store->out);
}

// Of int32 values that count in `unit`.
static Node *stored_units(const Store *store, Node *values, double unit) {
  const double ratio = unit / store->out.scale;
  return ratio == 1 ? stored(store->b, values, store->out) : requantized(store, values, &ratio, 1);
}

static Node *clamped(Builder *b, Node *x, Coding out) {
  if (out.low == dtype_lowest(out.dtype) && out.high == dtype_highest(out.dtype))
    return x;
  return with_coded(b, OP_MIN, with_coded(b, OP_MAX, x, out.low), out.high);
}

static Node *copy(const Store *store, Node *y) {
  Coded x;
  if (!find_any_coded(y, &x) || (dtype_size(x.x->dtype) > 2 && x.x->dtype != DT_I32))
    return NULL;
  const Coding out = store->out;
  if (x.coding.dtype == out.dtype && x.coding.scale == out.scale && x.coding.zero == out.zero)
    return clamped(store->b, x.x, out);
  return stored_units(store, steps_of(store->b, x), x.coding.scale);
}

static Node *magnitude(const Store *store, Node *y) {
  Coded x;
  if (y->op != OP_ABS || !find_coded(y->operands[0], &x))
    return NULL;
  return stored_units(store, absolute(store->b, steps_of(store->b, x)), x.coding.scale);
}

// To so few digits that its product with a byte is exact, and so may be fused with a sum.
static double shortened(double factor) {
  enum { DIGITS = FLT_MANT_DIG - 8 };
  int exponent;
  const double fraction = frexp(factor, &exponent);
  return ldexp(round(ldexp(fraction, DIGITS)), exponent - DIGITS);
}

static Node *sum(const Store *store, Node *y) {
  Builder *b = store->b;
  Coded x[2];
  if (!find_pair(y, OP_ADD, x) && !find_pair(y, OP_SUB, x))
    return NULL;
  if (is_fixed_point(store))
    return stored(b, fixed_sum(b, y->op, x[0], x[1], store->out.scale), store->out);
  Node *terms[2];
  double offset = 0; // the zero points come off as one constant
  for (int i = 0; i < 2; i++) {
    const double sign = i && y->op == OP_SUB ? -1 : 1;
    const double ratio = sign * x[i].coding.scale / store->out.scale;
    const double factor = dtype_size(x[i].x->dtype) == 1 && fabs(ratio) <= MOST_SHORT_FACTOR
                              ? shortened(ratio)
                              : ratio;
    terms[i] = with_coded(b, OP_MUL, ir_convert(b, x[i].x, DT_F32), factor);
    offset -= x[i].coding.zero * factor;
  }
  return stored(b, ir_add(b, with_coded(b, OP_ADD, terms[0], offset), terms[1]), store->out);
}

static Node *product(const Store *store, Node *y) {
  Coded x[2];
  if (!find_pair(y, OP_MUL, x))
    return NULL;
  Node *first = steps_of(store->b, x[0]);
  return stored_units(store, ir_mul(store->b, first, steps_of(store->b, x[1])),
                      (double)x[0].coding.scale * x[1].coding.scale);
}

static Node *quotient(const Store *store, Node *y) {
  Coded x[2];
  if (!find_pair(y, OP_DIV, x))
    return NULL;
  return stored(store->b, fixed_quotient(store->b, x[0], x[1], store->out.scale), store->out);
}

static Node *squared_difference(const Store *store, Node *y) {
  Coded x[2];
  if (y->op != OP_MUL || y->operands[0] != y->operands[1] || !find_pair(y->operands[0], OP_SUB, x))
    return NULL;
  double unit;
  Node *square = squared(store->b, fixed_difference(store->b, x[0], x[1], &unit));
  return stored_units(store, square, unit * unit);
}

// x, but x * slope below zero. The slope is a constant or is quantised too.
static Node *leaky(const Store *store, Node *y) {
  Builder *b = store->b;
  Coded x, slopes;
  if (y->op != OP_SELECT || y->operands[0]->op != OP_LT)
    return NULL;
  Node *const *sides = y->operands[0]->operands;
  const int above = node_is_all(sides[0], 0); // whether the test is 0 < x
  const Node *real = sides[above], *low = y->operands[1 + above];
  if (!node_is_all(sides[!above], 0) || y->operands[2 - above] != real || low->op != OP_MUL ||
      low->operands[0] != real || !find_coded(real, &x))
    return NULL;
  const Node *slope = low->operands[1];
  Node *steps = steps_of(b, x), *leaked = steps;
  double unit;
  if (find_coded(slope, &slopes)) {
    leaked = ir_mul(b, steps, steps_of(b, slopes));
    unit = slopes.coding.scale;
  } else if (!known_scalar(slope, &unit) || !isfinite(unit)) {
    return NULL;
  }
  Node *kept = rescaled(b, steps, (double)x.coding.scale / store->out.scale);
  leaked = rescaled(b, leaked, x.coding.scale * unit / store->out.scale);
  return stored(b, ir_select(b, is_below(b, steps, 0), leaked, kept), store->out);
}

static Node *extreme(const Store *store, Node *y) {
  Coded x;
  if (y->op != OP_REDUCE || (y->as.reduce.combine != OP_MIN && y->as.reduce.combine != OP_MAX) ||
      !find_coded(y->operands[0], &x))
    return NULL;
  // Of no elements it is an infinity, which the type's end does not stand for.
  for (int axis = 0; axis < x.x->shape.rank; axis++)
    if (y->as.reduce.axes & AXIS(axis) && dim_low(node_dim(x.x, axis)) <= 0)
      return NULL;
  x.x = ir_reduce(store->b, y->as.reduce.combine, x.x, y->as.reduce.axes);
  return stored_units(store, steps_of(store->b, x), x.coding.scale);
}

static Node *sum_or_mean(const Store *store, Node *y) {
  Builder *b = store->b;
  const Node *total = y->op == OP_DIV ? y->operands[0] : y;
  Coded x;
  if (total->op != OP_REDUCE || total->as.reduce.combine != OP_ADD ||
      !find_coded(total->operands[0], &x) ||
      shape_varying_axes(&x.x->shape) & total->as.reduce.axes)
    return NULL;
  const int64_t count = node_count(x.x) / node_count(total), divisor = y == total ? 1 : count;
  const double farthest = fmax(x.coding.high - x.coding.zero, x.coding.zero - x.coding.low);
  if ((y != total && !node_is_all(y->operands[1], (float)count)) ||
      (store->rounding == ROUNDING_ANY && (double)count * farthest > 0x1p31))
    return NULL;
  // Widened to int32, x would be shared with its other readers, and so stored at that width.
  Node *sums = ir_reduce(b, OP_ADD, ir_convert(b, x.x, DT_U32), total->as.reduce.axes);
  sums = with_coded(b, OP_ADD, ir_convert(b, sums, DT_I32), -x.coding.zero * (double)count);
  const double ratio = (double)x.coding.scale / store->out.scale, share = ratio / (double)divisor;
  return is_fixed_point(store) ? stored(b, fixed_share(b, sums, ratio, divisor), store->out)
                               : requantized(store, sums, &share, 1);
}

static bool are_equal(Builder *b, Node *x, Node *y) {
  if (unbroadcast(x) == unbroadcast(y))
    return true;
  Tensor first, second;
  return ir_value(b, unbroadcast(x), &first) && ir_value(b, unbroadcast(y), &second) &&
         shape_equal(&first.shape, &second.shape) &&
         !memcmp(first.data, second.data, tensor_bytes(first.dtype, &first.shape));
}

// As a convolution by ones, which reads the input as narrow as it is.
static Node *window_sums(Builder *b, Node *x, Window window) {
  const Shape taps = SHAPE(window.size[0], window.size[1], 1, dimension(x, 3));
  if (dim_is(node_dim(x, 1), taps.dims[0]) && dim_is(node_dim(x, 2), taps.dims[1]) &&
      window.before[0] + window.after[0] + window.before[1] + window.after[1] == 0)
    return ir_reduce(b, OP_ADD, ir_convert(b, x, DT_I32), AXIS(1) | AXIS(2));
  window.groups = dimension(x, 3);
  return ir_conv(b, x, constant_ones(b, taps), window, DT_I32);
}

// Of stored values, so the result must be coded as the input is.
static Node *average_pool(const Store *store, Node *y) {
  Builder *b = store->b;
  const Node *pool = y->op == OP_MUL ? y->operands[0] : y;
  Coded x;
  if (pool->op != OP_POOL || pool->as.window->combine != OP_ADD || pool->shape.rank != 4 ||
      !find_coded(pool->operands[0], &x) || x.coding.scale != store->out.scale ||
      x.coding.zero != store->out.zero)
    return NULL;
  Node *counts = ir_window_counts(b, &x.x->shape, *pool->as.window, DT_I32);
  if (y == pool ? !node_is_all(counts, 1)
                : !are_equal(b, y->operands[1], over(b, 1, ir_convert(b, counts, DT_F32))))
    return NULL;
  Node *sums = window_sums(b, x.x, *pool->as.window);
  Coding raw = store->out;
  raw.zero = 0;
  if (is_fixed_point(store)) {
    Node *half = negated_where(b, is_below(b, sums, 0), ir_with(b, OP_SHR, counts, 1));
    return stored(b, ir_div(b, ir_add(b, sums, half), counts), raw);
  }
  // A little more than the mean, so that ties go away from zero, as in fixed point.
  Node *shares = over(b, 1 + 0x1p-22, ir_convert(b, counts, DT_F32));
  return stored(b, ir_mul(b, ir_convert(b, sums, DT_F32), shares), raw);
}

// The builder shares equal nodes, so y is a softmax of its source if making that one gives y.
static Node *softmax(const Store *store, Node *y) {
  Builder *b = store->b;
  if (!is_fixed_point(store) || y->op != OP_MUL || y->operands[0]->op != OP_EXP ||
      y->operands[0]->operands[0]->op != OP_SUB || y->shape.rank == 0)
    return NULL;
  Node *logits = y->operands[0]->operands[0]->operands[0];
  double beta;
  const bool is_scaled = logits->op == OP_MUL && known_scalar(logits->operands[1], &beta);
  Coded x;
  if (!find_coded(is_scaled ? logits->operands[0] : logits, &x))
    return NULL;
  const Coding own = softmax_coding(x.coding.dtype, store->out.dtype);
  beta = is_scaled ? beta : 1;
  if (own.scale != store->out.scale || !fixed_softmax_takes(x, beta) ||
      ir_softmax(b, logits, last_axis(y)) != y)
    return NULL;
  return stored(b, fixed_softmax(b, x, beta, own.dtype), store->out);
}

static Node *(*const KERNELS[])(const Store *store, Node *y) = {
    copy,  magnitude, sum,         product,      quotient, squared_difference,
    leaky, extreme,   sum_or_mean, average_pool, softmax};

Node *stored_result(Store store, Node *y) {
  Builder *b = store.b;
  // The other roundings are defined on floats, and only a product's sums are exact enough for them.
  const bool is_free = store.rounding == ROUNDING_ANY || store.rounding == ROUNDING_FIXED;
  Node *result = stored_product(&store, y);
  for (int i = 0; i < COUNT_OF(KERNELS) && is_free && !result; i++)
    result = KERNELS[i](&store, y);
  if (result)
    return result;
  if (store.rounding == ROUNDING_ANY) // the others convert to integers, which does this
    y = zero_for_nan(b, y);
  return stored_floats(&store, is_free ? with_coded(b, OP_MUL, y, 1 / store.out.scale)
                                       : with_coded(b, OP_DIV, y, store.out.scale));
}
