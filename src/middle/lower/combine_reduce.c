// Reductions by any function, over axes and over windows.
#include "base/integer.h"
#include "ir/formula.h"
#include "ir/loop.h"
#include "lower/arrange.h"
#include "lower/scalar_function.h"

// So many steps make one fused kernel of modest size; more make a loop.
enum { MAX_UNROLLED_STEPS = 32 };

// What an int32 scalar step of a fold takes from a tensor.
typedef Node *Elements(Builder *b, Node *x, Node *step, const void *data);

typedef struct {
  ScalarFunction *combiner;
  Nodes tensors, initial;
} Fold;

static Nodes nodes_new(Context *ctx, int count) {
  return (Nodes){NEW_ARRAY(ctx, Node *, count), count, count};
}

static Fold fold_of(Builder *b, Nodes tensors, Nodes initial, Callback combiner) {
  tensors = expect_alike(b, "inputs", tensors);
  initial = expect_initial(b, initial, tensors);
  return (Fold){combiner_trace(b, combiner, tensors), tensors, initial};
}

// Whether each tensor is folded on its own, by an op of the IR.
static bool is_plain(const Fold *fold) {
  for (int i = 0; i < fold->tensors.count; i++)
    if (combiner_op(fold->combiner, i) == OP_NONE)
      return false;
  return true;
}

static Nodes fold_step(Builder *b, const Fold *fold, Nodes so_far, Node *step, Elements *elements,
                       const void *data) {
  Nodes next = {0};
  for (int i = 0; i < so_far.count; i++)
    PUSH(b->ctx, &next, elements(b, fold->tensors.items[i], step, data));
  return combiner_apply(b, fold->combiner, so_far, next);
}

static Nodes fold_in_order(Builder *b, const Fold *fold, Shape shape, Dim steps, Elements *elements,
                           const void *data) {
  Nodes so_far = nodes_new(b->ctx, fold->initial.count);
  for (int i = 0; i < so_far.count; i++)
    so_far.items[i] = ir_broadcast(b, fold->initial.items[i], shape);
  if (shape_count(&shape) == 0)
    return so_far;
  if (!steps.extent && steps.bound <= MAX_UNROLLED_STEPS) {
    for (int step = 0; step < steps.bound; step++)
      so_far = fold_step(b, fold, so_far, ir_int(b, DT_I32, step), elements, data);
    return so_far;
  }
  expect_loop_values(b->ctx, so_far.count);
  expect_range(b->ctx, "the number of elements to combine", steps.bound, 0, INT32_MAX);
  Loop loop = loop_begin(b, ir_dim(b, DT_I32, steps), so_far.items, so_far.count);
  const Nodes next =
      fold_step(b, fold, (Nodes){loop.values, loop.count, 0}, loop.step, elements, data);
  for (int i = 0; i < next.count; i++)
    loop.values[i] = next.items[i];
  loop_end(b, &loop);
  for (int i = 0; i < next.count; i++)
    so_far.items[i] = loop.values[i];
  return so_far;
}

// Whether a combiner of (value, index) pairs only compares like with like, and chooses.
static bool only_chooses(ScalarFunction *f) {
  for (int i = 0; i < f->nodes.count; i++) {
    const Node *node = f->nodes.items[i];
    Node *const *x = node->operands;
    if (op_is_comparison(node->op) || node->op == OP_MIN || node->op == OP_MAX) {
      if (x[0]->op != OP_PARAM || x[1]->op != OP_PARAM || x[0]->as.index % 2 != x[1]->as.index % 2)
        return false;
    } else if (node->op != OP_SELECT &&
               !(op_is_elementwise(node->op) && node->dtype == DT_BOOL && x[0]->dtype == DT_BOOL)) {
      return false;
    }
    for (int k = 0; k < node->operand_count; k++)
      if (x[k]->region != f)
        return false;
  }
  return f->results.items[0]->region == f && f->results.items[1]->region == f;
}

// Such a combiner is known by what it does with each way in which two values and two indices can
// compare. This tells whether it keeps the best value by `order`, NaN above all, and among equals
// the best index by `ties`.
static bool keeps_best(Builder *b, ScalarFunction *f, Op order, Op ties) {
  static const double values[][2] = {{1, 2}, {2, 1}, {1, 1}, {NAN, 1}, {1, NAN}, {NAN, NAN}};
  static const double indices[][2] = {{3, 4}, {4, 3}, {3, 3}};
  const DType value_type = f->params.items[0]->dtype, index_type = f->params.items[1]->dtype;
  for (int i = 0; i < (dtype_is_float(value_type) ? 18 : 9); i++) {
    const double *v = values[i / 3], *at = indices[i % 3];
    const Nodes got =
        function_apply(b, f,
                       NODES(ir_float(b, value_type, v[0]), ir_float(b, index_type, at[0]),
                             ir_float(b, value_type, v[1]), ir_float(b, index_type, at[1])));
    const bool are_nans = isnan(v[0]) && isnan(v[1]);
    const int side = v[0] == v[1] || are_nans     ? (at[1] < at[0]) == (ties == OP_MIN)
                     : isnan(v[0]) || isnan(v[1]) ? !isnan(v[0])
                                                  : (v[1] < v[0]) == (order == OP_MIN);
    const bool has_value = isnan(v[side]) ? node_is_all(is_nan(b, got.items[0]), 1)
                                          : node_is_all(got.items[0], v[side]);
    // JAX keeps the earlier of two NaNs, whose index is the lesser.
    const bool has_index = node_is_all(got.items[1], at[side]) ||
                           (are_nans && ties == OP_MIN && node_is_all(got.items[1], at[0]));
    if (!has_value || !has_index)
      return false;
  }
  return true;
}

// An argmax or the like, as two reductions; or no nodes.
static Nodes reduce_pairs(Builder *b, const Fold *fold, Axes axes) {
  if (fold->tensors.count != 2)
    return (Nodes){0};
  Node *values = fold->tensors.items[0], *indices = fold->tensors.items[1];
  if (values->dtype == DT_BOOL || !dtype_is_integer(indices->dtype) ||
      !only_chooses(fold->combiner))
    return (Nodes){0};
  for (int i = 0; i < 4; i++) {
    const Op order = i % 2 ? OP_MIN : OP_MAX, ties = i / 2 ? OP_MAX : OP_MIN;
    if (!keeps_best(b, fold->combiner, order, ties))
      continue;
    Node *best = ir_reduce(b, order, values, axes);
    Node *wins = either(b, equal(b, values, best), is_nan(b, values));
    Node *entrants = ir_select(b, wins, indices, ir_identity_of(b, ties, indices->dtype));
    return combiner_apply(b, fold->combiner, fold->initial,
                          NODES(ir_drop_axes(b, best, axes),
                                ir_drop_axes(b, ir_reduce(b, ties, entrants, axes), axes)));
  }
  return (Nodes){0};
}

static Node *row_at(Builder *b, Node *x, Node *step, const void *data) {
  (void)data;
  return ir_drop_axes(b, slice_at(b, x, 0, step), AXIS(0));
}

// With the axes merged into one, which comes first.
static Node *as_rows(Builder *b, Node *x, Axes axes) {
  int count = 0;
  for (int axis = 0; axis < x->shape.rank; axis++)
    if (axes & AXIS(axis))
      x = ir_move_axis(b, x, axis, count++);
  Shape shape = DIMS(b->ctx, shape_span(b->ctx, &x->shape, 0, count));
  append_dims(b->ctx, &shape, &x->shape, count, x->shape.rank);
  return ir_reshape(b, x, shape);
}

Nodes ir_reduce_general(Builder *b, Nodes tensors, Nodes initial, Ints axes, Callback combiner) {
  Fold fold = fold_of(b, tensors, initial, combiner);
  const Axes reduced = expect_axes(b->ctx, axes, fold.tensors.items[0]->shape.rank);
  Nodes results = reduce_pairs(b, &fold, reduced);
  for (int i = 0; is_plain(&fold) && i < tensors.count; i++) {
    const Op op = combiner_op(fold.combiner, i);
    Node *total = ir_drop_axes(b, ir_reduce(b, op, fold.tensors.items[i], reduced), reduced);
    PUSH(b->ctx, &results, ir_binary(b, op, total, fold.initial.items[i]));
  }
  if (results.count)
    return results;
  for (int i = 0; i < tensors.count; i++)
    fold.tensors.items[i] = as_rows(b, fold.tensors.items[i], reduced);
  const Node *rows = fold.tensors.items[0];
  Shape shape = SCALAR_SHAPE;
  append_dims(b->ctx, &shape, &rows->shape, 1, rows->shape.rank);
  return fold_in_order(b, &fold, shape, node_dim(rows, 0), row_at, NULL);
}

// A GeneralWindow, checked and filled in.
typedef struct {
  int rank;
  Dim size[MAX_RANK];
  int64_t stride[MAX_RANK], dilation[MAX_RANK];
  Margins margins;
  Padding spread;
  Axes axes; // along which it does anything
} Sliding;

static int64_t step_of(Context *ctx, const char *name, Ints steps, int axis, int rank) {
  if (steps.count == 0)
    return 1;
  expect_range(ctx, format(ctx, "the length of %s", name), steps.count, rank, rank);
  return expect_range(ctx, name, steps.items[axis], 1, INT32_MAX);
}

static Dim margin_of(Context *ctx, Dims padding, int index) {
  const Dim amount = padding.count ? padding.items[index] : dim_fixed(0);
  expect_range(ctx, "padding", amount.bound, -INT32_MAX, INT32_MAX);
  return amount;
}

static Sliding sliding_of(Context *ctx, const GeneralWindow *window, int rank) {
  Sliding s = {.rank = rank};
  expect_range(ctx, "the length of window_dimensions", window->sizes.count, rank, rank);
  if (window->padding.count)
    expect_range(ctx, "the length of padding", window->padding.count, 2L * rank, 2L * rank);
  for (int i = 0; i < rank; i++) {
    s.size[i] = window->sizes.items[i];
    expect_range(ctx, "window_dimensions", s.size[i].bound, 1, INT32_MAX);
    s.stride[i] = step_of(ctx, "window_strides", window->strides, i, rank);
    s.dilation[i] = step_of(ctx, "window_dilations", window->window_dilations, i, rank);
    s.spread.between[i] = step_of(ctx, "base_dilations", window->input_dilations, i, rank) - 1;
    s.margins.before[i] = margin_of(ctx, window->padding, 2 * i);
    s.margins.after[i] = margin_of(ctx, window->padding, 2 * i + 1);
    if (!dim_is(s.size[i], 1) || s.stride[i] > 1 || s.spread.between[i] ||
        !dim_is(s.margins.before[i], 0) || !dim_is(s.margins.after[i], 0))
      s.axes |= AXIS(i);
  }
  return s;
}

static bool is_cumulative(Context *ctx, const Sliding *s, const Node *x) {
  if (__builtin_popcount(s->axes) != 1)
    return false;
  const int axis = __builtin_ctz(s->axes);
  const Dim rest = dim_plus(ctx, s->size[axis], -1);
  const Dim before = s->margins.before[axis], after = s->margins.after[axis];
  return dim_equal(s->size[axis], node_dim(x, axis)) && s->stride[axis] == 1 &&
         s->dilation[axis] == 1 && !s->spread.between[axis] &&
         ((dim_equal(before, rest) && dim_is(after, 0)) ||
          (dim_equal(after, rest) && dim_is(before, 0)));
}

// By a function that the IR cannot scan with, in passes that each double the stretch that an
// element has absorbed.
static Nodes scan_by_doubling(Builder *b, const Fold *fold, int axis, bool is_reversed) {
  Nodes so_far = fold->tensors;
  Node *place = position(b, so_far.items[0], axis);
  const Dim size = node_dim(so_far.items[0], axis);
  for (int64_t stretch = 1; stretch < size.bound; stretch *= 2) {
    Node *partner = plus(b, place, (double)(is_reversed ? stretch : -stretch));
    Nodes others = {0};
    for (int i = 0; i < so_far.count; i++)
      PUSH(b->ctx, &others, ir_gather(b, so_far.items[i], flattened(b, partner), axis, 0));
    const Nodes both = is_reversed ? combiner_apply(b, fold->combiner, so_far, others)
                                   : combiner_apply(b, fold->combiner, others, so_far);
    for (int i = 0; i < so_far.count; i++)
      so_far.items[i] = ir_select(b, ir_is_index(b, partner, size), both.items[i], so_far.items[i]);
  }
  return combiner_apply(b, fold->combiner, fold->initial, so_far);
}

static Nodes cumulate(Builder *b, const Fold *fold, const Sliding *s) {
  const int axis = __builtin_ctz(s->axes);
  const Axes reversed = dim_is(s->margins.after[axis], 0) ? 0 : s->axes;
  if (!is_plain(fold))
    return scan_by_doubling(b, fold, axis, reversed);
  const Nodes results = nodes_new(b->ctx, fold->tensors.count);
  for (int i = 0; i < results.count; i++) {
    const Op op = combiner_op(fold->combiner, i);
    Node *scanned = ir_scan(b, op, ir_reverse(b, fold->tensors.items[i], reversed), axis);
    results.items[i] = ir_binary(b, op, ir_reverse(b, scanned, reversed), fold->initial.items[i]);
  }
  return results;
}

static Node *padded(Builder *b, Node *x, Node *scalar, const Sliding *s) {
  return ir_pad_by(b, ir_pad(b, x, scalar, &s->spread), scalar, &s->margins);
}

// As one of the IR's pools, or null. Their MIN and MAX would skip a NaN, which XLA's keep.
static Node *pool(Builder *b, Op op, Node *x, Sliding s) {
  Context *ctx = b->ctx;
  const bool orders_integers = (op == OP_MIN || op == OP_MAX) && dtype_is_integer(x->dtype);
  if (!s.axes || (op != OP_ADD && !orders_integers))
    return NULL;
  const int first = __builtin_ctz(s.axes), end = 32 - __builtin_clz(s.axes);
  // Where the last axis slides, the channels are taken to come first.
  const int moved = end == s.rank && first > 0 && !node_dim(x, first - 1).extent;
  if (end - first > MAX_SPATIAL || shape_span(ctx, &x->shape, end, s.rank).extent)
    return NULL;
  Window window = {0};
  for (int axis = first; axis < end; axis++) {
    Dim *before = &s.margins.before[axis], *after = &s.margins.after[axis];
    window.size[axis - first] = s.size[axis].bound;
    window.stride[axis - first] = s.stride[axis];
    window.dilation[axis - first] = s.dilation[axis];
    if (!before->extent && !after->extent && min64(before->bound, after->bound) >= 0) {
      window.before[axis - first] = before->bound;
      window.after[axis - first] = after->bound;
      *before = *after = dim_fixed(0);
    }
  }
  x = padded(b, x, ir_identity_of(b, op, x->dtype), &s);
  x = moved ? ir_move_axis(b, x, first - 1, s.rank - 1) : x;
  Shape shape = x->shape, images = DIMS(ctx, shape_span(ctx, &shape, 0, first - moved));
  append_dims(ctx, &images, &shape, first - moved, end - moved);
  shape_push(ctx, &images, shape_span(ctx, &shape, end - moved, s.rank));
  Node *y = ir_pool(b, op, ir_reshape(b, x, images), window);
  for (int axis = first; axis < end; axis++)
    shape_set(ctx, &shape, axis - moved, node_dim(y, axis - first + 1));
  y = ir_reshape(b, y, shape);
  return moved ? ir_move_axis(b, y, s.rank - 1, first - 1) : y;
}

// How many places the window could start at along an axis of a padded tensor, but for its stride.
static Dim room_for(Context *ctx, const Sliding *s, const Node *x, int axis) {
  const int64_t reach = (s->size[axis].bound - 1) * s->dilation[axis];
  return dim_max(ctx, dim_plus(ctx, node_dim(x, axis), -reach), dim_fixed(0));
}

static Shape slid_shape(Context *ctx, const Sliding *s, const Node *x) {
  Shape shape = SCALAR_SHAPE;
  for (int axis = 0; axis < s->rank; axis++)
    shape_push(ctx, &shape, dim_ceil_over(ctx, room_for(ctx, s, x, axis), s->stride[axis]));
  return shape;
}

// What one place of the window sees as it slides.
static Node *view_at(Builder *b, Node *x, Node *place, const void *data) {
  const Sliding *s = data;
  const Shape shape = slid_shape(b->ctx, s, x);
  Shape block = shape;
  Node *starts[MAX_RANK];
  for (int axis = s->rank - 1; axis >= 0; axis--) {
    const double size = (double)s->size[axis].bound;
    starts[axis] = size == 1 ? like(b, place, 0)
                             : times(b, ir_with(b, OP_REM, place, size), (double)s->dilation[axis]);
    place = ir_with(b, OP_DIV, place, size);
    shape_set(b->ctx, &block, axis, room_for(b->ctx, s, x, axis));
  }
  x = ir_dynamic_slice(b, x, starts, block);
  for (int axis = 0; axis < s->rank; axis++)
    x = ir_slice_along(b, x, axis, dim_fixed(0), shape_dim(&shape, axis), s->stride[axis]);
  return x;
}

Nodes ir_reduce_window(Builder *b, Nodes tensors, Nodes initial, const GeneralWindow *window,
                       Callback combiner) {
  Fold fold = fold_of(b, tensors, initial, combiner);
  Node **x = fold.tensors.items;
  const Sliding s = sliding_of(b->ctx, window, x[0]->shape.rank);
  if (is_cumulative(b->ctx, &s, x[0]))
    return cumulate(b, &fold, &s);
  int64_t places = 1;
  for (int axis = 0; axis < s.rank; axis++) {
    if (s.size[axis].extent)
      fail_as(b->ctx, FAILURE_UNSUPPORTED, "only a cumulative window can be of a size that varies");
    places = checked_mul(b->ctx, places, s.size[axis].bound);
  }
  const Op op = tensors.count == 1 ? combiner_op(fold.combiner, 0) : OP_NONE;
  Node *pooled = pool(b, op, x[0], s);
  if (pooled) {
    x[0] = ir_binary(b, op, pooled, fold.initial.items[0]);
    return fold.tensors;
  }
  for (int i = 0; i < tensors.count; i++)
    x[i] = padded(b, x[i], fold.initial.items[i], &s);
  return fold_in_order(b, &fold, slid_shape(b->ctx, &s, x[0]), dim_fixed(places), view_at, &s);
}

// Combines pairs of a value and its place, which is negative for padding.
static Nodes pick_pair(Builder *b, void *keeps, Nodes arguments) {
  Node **x = arguments.items;
  Node *stays = function_apply(b, keeps, NODES(x[0], x[2])).items[0];
  stays = either(b, is_below(b, x[3], 0), both(b, stays, is_at_least(b, x[1], 0)));
  Nodes pair = {0};
  for (int i = 0; i < 2; i++)
    PUSH(b->ctx, &pair, ir_select(b, stays, x[i], x[i + 2]));
  return pair;
}

Node *ir_select_and_scatter(Builder *b, Node *x, Node *source, Node *initial,
                            const GeneralWindow *window, Callback keeps, Callback combiner) {
  const Dim count = shape_span(b->ctx, &x->shape, 0, x->shape.rank);
  const Shape flat = DIMS(b->ctx, count);
  Node *places = ir_reshape(b, ir_iota(b, DT_I32, flat, 0), x->shape);
  const Callback picker = {pick_pair, (void *)predicate_trace(b, keeps, NODES(x, x))};
  Node *picked = ir_reduce_window(b, NODES(x, places), NODES(like(b, x, 0), like(b, places, -1)),
                                  window, picker)
                     .items[1];
  source = expect_shape(b, "source", source, picked->shape);
  Node *filled = ir_broadcast(b, expect_scalar(b, "init_value", initial), flat);
  const Ints first = {(const int64_t[]){0}, 1};
  const GeneralScatter each = {
      .coordinates = picked->shape.rank, .indexed = first, .inserted = first};
  return ir_reshape(
      b, ir_scatter_general(b, NODES(filled), picked, NODES(source), &each, combiner).items[0],
      x->shape);
}
