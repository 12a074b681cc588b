// Finds attention, a dot of which one side is the softmax of another dot, and makes it one op whose
// scores never exist whole.
//
// Frameworks differ in what lies between the dots: scales, masks that are added, multiplied or
// selected, views that regroup heads, and repairs of rows that are wholly masked. The pass follows
// the way from the first dot to the second, keeping what it has met in the form that OP_ATTEND
// takes.
#include <string.h>

#include "ir/formula.h"
#include "passes/list.h"
#include "passes/rewrite.h"

enum {
  LONGEST_WAY = 16,
  MOST_FEATURES = 512, // of a key and a value together, which the kernel has on its stack
};

// A score this low gets no weight beside one that is not masked.
#define HIDING_SCORE (-1e9)

// New nodes that give an old one: (visible ? scale * left . right : hidden) + bias, and then
// perhaps its softmax.
typedef struct {
  Node *left, *right, *visible, *bias; // the last two are null until they are met
  Node *scale, *hidden;                // scalars
  int softmax_axis;                    // -1 or -2, once the softmax is met
  bool zeroes_nan, zeroes_hidden;      // among the softmax's results
} Way;

static bool follow(Rewriter *r, const Node *node, int readers, int steps, Way *way);

static const Node *unbroadcast(const Node *x) { return x->op == OP_BROADCAST ? x->operands[0] : x; }

static bool has_readers(const Rewriter *r, const Node *node, int count) {
  return !use_of(&r->usage, node)->is_result && use_of(&r->usage, node)->users.count == count;
}

static Node *new_scalar(Rewriter *r, const Node *old) {
  const Node *splat = node_splat(old);
  return splat ? ir_reshape(r->b, new_value(r, splat), SCALAR_SHAPE) : NULL;
}

// Views

static Shape matrix_shape(Context *ctx, const Node *x) {
  return DIMS(ctx, node_dim(x, last_axis(x) - 1), node_dim(x, last_axis(x)));
}

// The heads that share their keys may be rows of one matrix, and be told apart for the softmax.
static bool rows_are_split(const Way *way) {
  return way->left->shape.rank != way->right->shape.rank;
}

static bool regroup_rows(Rewriter *r, const Node *reshape, Way *way) {
  const int batch = way->right->shape.rank - 2, last = last_axis(reshape);
  bool fits = last > batch && way->softmax_axis != -2 &&
              dim_equal(node_dim(reshape, last), node_dim(way->right, batch + 1));
  for (int axis = 0; fits && axis < batch; axis++)
    fits = dim_equal(node_dim(reshape, axis), node_dim(way->right, axis));
  Node **parts[] = {&way->left, &way->visible, &way->bias};
  for (int i = 0; fits && i < COUNT_OF(parts); i++)
    if (*parts[i])
      *parts[i] = ir_reshape(
          r->b, *parts[i],
          shape_with(r->ctx, &reshape->shape, last, node_dim(*parts[i], last_axis(*parts[i]))));
  return fits;
}

static bool reorder_rows(Rewriter *r, const Node *transpose, Way *way) {
  const int *from = transpose->as.permutation->from, last = last_axis(transpose);
  bool fits = from[last] == last && way->softmax_axis != -2;
  for (int axis = 0; axis < way->right->shape.rank - 2; axis++)
    fits = fits && from[axis] == axis;
  Node **parts[] = {&way->left, &way->visible, &way->bias};
  for (int i = 0; fits && i < COUNT_OF(parts); i++)
    if (*parts[i])
      *parts[i] = ir_transpose(r->b, *parts[i], from);
  return fits;
}

static bool regroup_batch(Rewriter *r, const Node *reshape, Way *way) {
  const Shape before = matrix_shape(r->ctx, reshape->operands[0]);
  const Shape after = matrix_shape(r->ctx, reshape);
  if (rows_are_split(way) || !shape_equal(&before, &after))
    return regroup_rows(r, reshape, way);
  Node **parts[] = {&way->left, &way->right, &way->visible, &way->bias};
  for (int i = 0; i < COUNT_OF(parts); i++)
    if (*parts[i])
      *parts[i] =
          ir_reshape(r->b, *parts[i],
                     with_last_dims(r->ctx, &reshape->shape, 2, matrix_shape(r->ctx, *parts[i])));
  return true;
}

static bool reorder_axes(Rewriter *r, const Node *transpose, Way *way) {
  const int *from = transpose->as.permutation->from, last = last_axis(transpose);
  if (rows_are_split(way))
    return reorder_rows(r, transpose, way);
  if (from[last] < last - 1 || from[last - 1] < last - 1)
    return false;
  if (from[last] != last) {
    Node *left = way->left;
    way->left = way->right;
    way->right = left;
    way->softmax_axis = way->softmax_axis ? -3 - way->softmax_axis : 0;
  }
  Node **parts[] = {&way->left, &way->right, &way->visible, &way->bias};
  for (int i = 0; i < COUNT_OF(parts); i++)
    if (*parts[i])
      *parts[i] = ir_transpose(r->b, *parts[i], from);
  return true;
}

// Masks in floats, which is how converters without a select write one

// A tensor that is `value` where a condition holds, and 0 elsewhere. The condition is a new node.
typedef struct {
  Node *condition;
  bool is_negated;
  double value;
} Indicator;

static bool is_known(const Node *node) {
  return node && node->op == OP_CONST && !node->trained_from;
}

static bool constant_indicator(Rewriter *r, const Node *constant, Indicator *found) {
  const float *values = constant->as.data;
  float value = 0;
  for (int64_t i = 0; i < node_count(constant); i++) {
    if (values[i] != 0 && value != 0 && values[i] != value)
      return false;
    value = values[i] != 0 ? values[i] : value;
  }
  *found = (Indicator){is(r->b, new_value(r, constant), 0), true, value};
  return isfinite(value);
}

static bool find_indicator(Rewriter *r, const Node *node, int steps, Indicator *found) {
  if (!node->operand_count || steps++ == LONGEST_WAY)
    return is_known(node) && constant_indicator(r, node, found);
  const Node *x = node->operands[0];
  switch (node->op) {
  case OP_CONVERT:
    *found = (Indicator){new_value(r, x->op == OP_NOT ? x->operands[0] : x), x->op == OP_NOT, 1};
    return x->dtype == DT_BOOL;
  case OP_BROADCAST:
  case OP_RESHAPE:
  case OP_TRANSPOSE:
    if (!find_indicator(r, x, steps, found))
      return false;
    found->condition =
        ir_node(r->b, node->op, DT_BOOL, &node->shape, &found->condition, 1, node->as);
    return true;
  case OP_MUL: {
    const int side = node_splat(x) != NULL;
    const Node *factor = node_splat(node->operands[!side]);
    if (!is_known(factor) || !find_indicator(r, node->operands[side], steps, found))
      return false;
    found->value *= element_as_double(DT_F32, factor->as.data, 0);
    return isfinite((float)found->value);
  }
  default:
    return false;
  }
}

// The builder does not share large constants.
static bool is_same_mask(const Node *a, const Node *b) {
  if (a == b || !b || !shape_equal(&a->shape, &b->shape))
    return a == b;
  a = unbroadcast(a);
  b = unbroadcast(b);
  return is_known(a) && is_known(b) && shape_equal(&a->shape, &b->shape) &&
         !memcmp(a->as.data, b->as.data, (size_t)node_count(a));
}

static Node *where_it_is(Builder *b, const Indicator *indicator, bool is_zero) {
  return indicator->is_negated == is_zero ? indicator->condition
                                          : opposite(b, indicator->condition);
}

// Scores

static bool scale_scores(Rewriter *r, Op op, Node *factor, Way *way) {
  way->scale = ir_binary(r->b, op, way->scale, factor);
  if (way->visible)
    way->hidden = ir_binary(r->b, op, way->hidden, factor);
  if (way->bias)
    way->bias = ir_binary(r->b, op, way->bias, factor);
  return true;
}

static bool hides_wholly(const Way *way) {
  return !way->bias && is_known(way->hidden) &&
         element_as_double(DT_F32, way->hidden->as.data, 0) <= HIDING_SCORE;
}

// What is not visible becomes `hidden`, a scalar.
static bool hide(Rewriter *r, Node *visible, Node *hidden, Way *way) {
  if (way->softmax_axis) {
    way->zeroes_hidden = true;
    return is_same_mask(visible, way->visible) && hides_wholly(way) && node_is_all(hidden, 0);
  }
  if (way->visible && way->hidden != hidden)
    return false;
  way->visible = way->visible ? both(r->b, way->visible, visible) : visible;
  way->hidden = hidden;
  way->bias = way->bias ? masked(r->b, visible, way->bias) : NULL;
  return true;
}

static bool multiply(Rewriter *r, Op op, const Node *factor, Way *way) {
  Indicator mask;
  if (node_splat(factor))
    return !way->softmax_axis && scale_scores(r, op, new_scalar(r, factor), way);
  return op == OP_MUL && find_indicator(r, factor, 0, &mask) && mask.value == 1 &&
         hide(r, where_it_is(r->b, &mask, false), ir_float(r->b, DT_F32, 0), way);
}

static bool add(Rewriter *r, Op op, const Node *addend, Way *way) {
  Indicator mask;
  const bool is_mask = way->visible && find_indicator(r, addend, 0, &mask);
  if (way->softmax_axis)
    return is_mask && mask.value == 0;
  if (is_mask && is_same_mask(where_it_is(r->b, &mask, true), way->visible)) {
    way->hidden = ir_with(r->b, op, way->hidden, mask.value);
    return true;
  }
  Node *term = op == OP_SUB ? negated(r->b, new_value(r, addend)) : new_value(r, addend);
  way->bias = way->bias ? ir_add(r->b, way->bias, term) : term;
  return true;
}

static bool follow_arithmetic(Rewriter *r, const Node *node, int steps, Way *way) {
  const bool commutes = node->op == OP_ADD || node->op == OP_MUL;
  for (int side = 0; side <= commutes; side++)
    if (follow(r, node->operands[side], 1, steps, way))
      return (node->op == OP_MUL || node->op == OP_DIV ? multiply : add)(
          r, node->op, node->operands[!side], way);
  return false;
}

static bool follow_select(Rewriter *r, const Node *node, int steps, Way *way) {
  const int kept = node_splat(node->operands[2]) ? 1 : 2;
  const Node *condition = node->operands[0], *x = node->operands[kept];
  const Node *other = node->operands[3 - kept];
  const bool tests_nan = kept == 2 && condition->op == OP_NE && condition->operands[0] == x &&
                         condition->operands[1] == x && has_readers(r, condition, 1);
  if (!node_splat(other) || !follow(r, x, 1 + tests_nan, steps, way))
    return false;
  if (tests_nan) {
    way->zeroes_nan = true;
    return way->softmax_axis && node_is_all(other, 0);
  }
  Node *visible = new_value(r, condition);
  return hide(r, kept == 1 ? visible : opposite(r->b, visible), new_scalar(r, other), way);
}

// The softmax

static bool folds(const Node *node, Op combine, const Node *x) {
  return node->op == OP_REDUCE && node->as.reduce.combine == combine && node->operands[0] == x;
}

// The reduction that the node divides its first operand by, if that is the operand's own sum.
static const Node *normalizing_sum(const Node *node) {
  const Node *sum = unbroadcast(node->operands[1]);
  if (node->op == OP_MUL)
    sum = sum->op == OP_DIV && node_is_all(sum->operands[0], 1) ? sum->operands[1] : NULL;
  return sum && folds(sum, OP_ADD, node->operands[0]) ? sum : NULL;
}

static bool follow_softmax(Rewriter *r, const Node *sum, int steps, Way *way) {
  const Node *powers = sum->operands[0];
  if (powers->op != OP_EXP || powers->operands[0]->op != OP_SUB || !has_readers(r, powers, 2) ||
      !has_readers(r, sum, 1) || !has_readers(r, powers->operands[0], 1))
    return false;
  const Node *scores = powers->operands[0]->operands[0];
  const Node *greatest = unbroadcast(powers->operands[0]->operands[1]);
  const Axes axes = sum->as.reduce.axes;
  if (!folds(greatest, OP_MAX, scores) || greatest->as.reduce.axes != axes ||
      !follow(r, scores, 2, steps, way) || way->softmax_axis)
    return false;
  way->softmax_axis = axes == AXIS(last_axis(sum)) ? -1 : axes == AXIS(last_axis(sum) - 1) ? -2 : 0;
  return way->softmax_axis != 0;
}

static bool is_float_dot(const Node *node) {
  return node->op == OP_DOT && node->dtype == DT_F32 && node->operands[0]->dtype == DT_F32 &&
         node->operands[1]->dtype == DT_F32;
}

static bool follow(Rewriter *r, const Node *node, int readers, int steps, Way *way) {
  if (steps++ == LONGEST_WAY || node->shape.rank < 2 || !has_readers(r, node, readers))
    return false;
  absorb(r, node);
  switch (node->op) {
  case OP_DOT:
    *way = (Way){new_operand(r, node, 0), new_operand(r, node, 1),
                 .scale = ir_float(r->b, DT_F32, 1), .hidden = ir_float(r->b, DT_F32, 0)};
    return is_float_dot(node);
  case OP_RESHAPE:
  case OP_REPACK:
    return follow(r, node->operands[0], 1, steps, way) && regroup_batch(r, node, way);
  case OP_TRANSPOSE:
    return follow(r, node->operands[0], 1, steps, way) && reorder_axes(r, node, way);
  case OP_SELECT:
    return follow_select(r, node, steps, way);
  case OP_MUL:
  case OP_DIV:
    return normalizing_sum(node) ? follow_softmax(r, normalizing_sum(node), steps, way)
                                 : follow_arithmetic(r, node, steps, way);
  case OP_ADD:
  case OP_SUB:
    return follow_arithmetic(r, node, steps, way);
  default:
    return false;
  }
}

// The op

// The kernel's lanes lie along the queries. A step of decoding has too few of them for its keys.
static bool suits_kernel(const Cpu *cpu, const Node *queries, const Node *values) {
  const int last = last_axis(queries);
  const Dim count = node_dim(queries, last - 1), keys = node_dim(values, last - 1);
  const Dim depth = node_dim(queries, last), width = node_dim(values, last);
  return count.bound >= cpu->lanes && (dim_low(count) >= cpu->lanes || dim_equal(count, keys)) &&
         !depth.extent && !width.extent && depth.bound + width.bound <= MOST_FEATURES;
}

static Node *attend(Builder *b, const Way *way, Node *values) {
  Context *ctx = b->ctx;
  const int last = last_axis(values);
  const Shape scores = shape_with(ctx, &way->left->shape, last, node_dim(way->right, last));
  const Shape shape = shape_with(ctx, &way->left->shape, last, node_dim(values, last));
  Node *visible = way->visible ? way->visible : ir_broadcast(b, ir_int(b, DT_BOOL, 1), scores);
  Node *bias = way->bias ? way->bias : ir_zeros(b, DT_F32, scores);
  Node *settings[] = {[SETTING_SCALE] = way->scale,
                      [SETTING_HIDDEN] = way->hidden,
                      [SETTING_UNDEFINED] = ir_float(b, DT_F32, way->zeroes_nan ? 0 : NAN)};
  for (int i = 0; i < COUNT_OF(settings); i++)
    settings[i] = ir_reshape(b, settings[i], SHAPE(1));
  Node *operands[] = {[ATTEND_QUERIES] = way->left,
                      [ATTEND_KEYS] = matrix_transpose(b, way->right),
                      [ATTEND_VALUES] = values,
                      [ATTEND_VISIBLE] = matrix_transpose(b, visible),
                      [ATTEND_BIAS] = matrix_transpose(b, bias),
                      [ATTEND_SETTINGS] = ir_concat(b, settings, COUNT_OF(settings), 0)};
  Node *y = ir_node(b, OP_ATTEND, DT_F32, &shape, operands, COUNT_OF(operands), (Attributes){0});
  if (!way->zeroes_hidden)
    return y;
  // Hidden keys have no weight as it is, except in a row that sees no other.
  visible = visible->op == OP_BROADCAST ? visible->operands[0] : visible;
  return masked(b, ir_reduce(b, OP_OR, visible, AXIS(last_axis(visible))), y);
}

// The same for the transposes of the scores.
static void turn(Builder *b, Way *way) {
  Node *left = way->left;
  way->left = matrix_transpose(b, way->right);
  way->right = matrix_transpose(b, left);
  way->visible = way->visible ? matrix_transpose(b, way->visible) : NULL;
  way->bias = way->bias ? matrix_transpose(b, way->bias) : NULL;
}

// JAX may put the weights on the right, which gives the transpose of attention.
static Node *fuse(Rewriter *r, const Node *dot) {
  const Origins *own = r->b->origins;
  for (int side = 0; side < 2 && is_float_dot(dot); side++) {
    Way way;
    if (follow(r, dot->operands[side], 1, 0, &way) && way.softmax_axis == -1 - side &&
        !rows_are_split(&way)) {
      Node *values = new_operand(r, dot, !side);
      if (side) {
        turn(r->b, &way);
        values = matrix_transpose(r->b, values);
      }
      if (suits_kernel(r->cpu, way.left, values))
        return side ? matrix_transpose(r->b, attend(r->b, &way, values))
                    : attend(r->b, &way, values);
    }
    r->b->origins = own;
  }
  return NULL;
}

static bool is_softmax(const Usage *usage, const Node *node) {
  (void)usage;
  return (node->op == OP_MUL || node->op == OP_DIV) && normalizing_sum(node);
}

void fuse_attention(Program *program, const Target *target) {
  for (int i = 0; i < target->cpus.count; i++)
    if (target->cpus.items[i]->lanes == 1)
      return;
  rewrite(program, &(Rewrite){.is_wanted = is_softmax, .rule = fuse, .target = target});
}
