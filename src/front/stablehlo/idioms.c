// Finds the functions that JAX writes out as primitives, and that have a better form in the IR.
//
// The builder shares equal nodes. So a long formula is recognised by building it, and seeing
// whether that gives the node in hand.
#include "ir/formula.h"
#include "lower/layers.h"
#include "stablehlo/importer.h"

static Node *unbroadcast(Node *x) { return x->op == OP_BROADCAST ? x->operands[0] : x; }

// The x of 1 + e^-x, or null.
static Node *logistic_argument(const Node *sum) {
  if (sum->op != OP_ADD || !node_is_all(sum->operands[1], 1) || sum->operands[0]->op != OP_EXP)
    return NULL;
  const Node *exponent = sum->operands[0]->operands[0];
  return exponent->op == OP_NEG ? exponent->operands[0] : NULL;
}

static Node *unreshaped(Node *x) { return x->op == OP_RESHAPE ? x->operands[0] : x; }

// Whether `folded` has the fold of x along an axis, which stays. Axes of 1 may have come and gone.
static bool is_fold_of(Context *ctx, Node *folded, Op combine, Node *x, int axis) {
  const Shape kept = shape_with(ctx, &x->shape, axis, dim_fixed(1));
  const Node *fold = unreshaped(folded);
  if (!shape_equal(&folded->shape, &kept) || fold->op != OP_REDUCE ||
      fold->as.reduce.combine != combine || __builtin_popcount(fold->as.reduce.axes) != 1 ||
      unreshaped(fold->operands[0]) != unreshaped(x))
    return false;
  const Shape *own = &fold->operands[0]->shape;
  const int along = __builtin_ctz(fold->as.reduce.axes);
  return dim_equal(shape_dim(own, along), node_dim(x, axis)) &&
         dim_equal(shape_span(ctx, own, 0, along), shape_span(ctx, &x->shape, 0, axis));
}

// The logistic function, and softmax.
Node *hlo_better_quotient(Builder *b, Node *quotient) {
  if (quotient->op != OP_DIV)
    return quotient;
  Node *x = quotient->operands[0], *y = unbroadcast(quotient->operands[1]);
  if (node_is_all(x, 1) && logistic_argument(y))
    return ir_broadcast(b, ir_unary(b, OP_SIGMOID, logistic_argument(y)), quotient->shape);
  if (x->op != OP_EXP || x->dtype != DT_F32 || x->operands[0]->op != OP_SUB)
    return quotient;
  Node *scores = x->operands[0]->operands[0], *shift = unbroadcast(x->operands[0]->operands[1]);
  for (int axis = 0; axis < x->shape.rank; axis++)
    if (is_fold_of(b->ctx, y, OP_ADD, x, axis) && is_fold_of(b->ctx, shift, OP_MAX, scores, axis))
      return ir_softmax(b, scores, axis);
  return quotient;
}

static Node *polynomial(Builder *b, Node *x, const float *coefficients, int count) {
  Node *sum = like(b, x, coefficients[0]);
  for (int i = 1; i < count; i++)
    sum = plus(b, ir_mul(b, sum, x), coefficients[i]);
  return sum;
}

// As CHLO expands erfc for float32, with the coefficients of Cephes.
static Node *erfc_written_out(Builder *b, Node *x) {
  static const float SMALL[] = {7.85386146e-5F, -8.0101937e-4F, 0.00518832775F, -0.0268538129F,
                                0.112835854F,   -0.37612626F,   1.12837911F};
  static const float MIDDLE[] = {2.32682e-2F,   -0.138703942F, 0.368742466F,
                                 -0.582473278F, 0.621000468F,  -0.494451523F,
                                 0.340488F,     -0.274112701F, 0.563825965F};
  static const float LARGE[] = {-10.477664F,  12.9772F,    -7.49551868F,  2.92101908F,
                                -1.01526523F, 0.42184633F, -0.282076746F, 0.564189494F};
  Node *square = squared(b, x), *size = absolute(b, x), *inverse = over(b, 1, square);
  Node *series =
      ir_select(b, is_below(b, size, 2), polynomial(b, inverse, MIDDLE, COUNT_OF(MIDDLE)),
                polynomial(b, inverse, LARGE, COUNT_OF(LARGE)));
  Node *tail = ir_mul(b, ir_mul(b, exp_of(b, negated(b, square)), over(b, 1, size)), series);
  tail = where(b, is_below(b, negated(b, square), -88.7228394F), 0, tail);
  tail = ir_select(b, is_below(b, x, 0), minus(b, 2, tail), tail);
  Node *middle = minus(b, 1, ir_mul(b, x, polynomial(b, square, SMALL, COUNT_OF(SMALL))));
  return ir_select(b, is_below(b, size, 1), middle, tail);
}

// The complementary error function, as in GELU.
Node *hlo_better_choice(Builder *b, Node *choice) {
  if (choice->op != OP_SELECT || choice->dtype != DT_F32)
    return choice;
  const Node *test = choice->operands[0];
  if (test->op != OP_LT || test->operands[0]->op != OP_ABS || !node_is_all(test->operands[1], 1) ||
      test->operands[0]->dtype != DT_F32 || choice->operands[1]->op != OP_SUB)
    return choice;
  Node *x = test->operands[0]->operands[0];
  return erfc_written_out(b, x) == choice ? ir_unary(b, OP_ERFC, x) : choice;
}

// Python's // and % of a size. Their tests of signs would hide its formula, unless its range
// decides them.
Node *hlo_better_call(Builder *b, Node *x, Node *y, Node *result) {
  if (x->op != OP_SIZES || result->op == OP_SIZES || y->op != OP_CONST || y->dtype != x->dtype ||
      x->shape.rank || y->shape.rank || element_as_int(y->dtype, y->as.data, 0) < 1)
    return result;
  Node *whole = ir_div(b, x, y), *rest = ir_binary(b, OP_REM, x, y);
  Node *is_inexact = ir_with(b, OP_NE, rest, 0);
  Node *signs_differ = ir_binary(b, OP_NE, sign_of(b, x), sign_of(b, y));
  if (result ==
      ir_select(b, both(b, signs_differ, is_inexact), ir_with(b, OP_SUB, whole, 1), whole))
    return ir_floor_div(b, x, y);
  Node *is_opposite = ir_binary(b, OP_NE, is_below(b, rest, 0), is_below(b, y, 0));
  if (result == ir_select(b, both(b, is_opposite, is_inexact), ir_add(b, rest, y), rest))
    return ir_floor_mod(b, x, y);
  return result;
}
