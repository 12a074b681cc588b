#include "ir/rules.h"

#include <inttypes.h>

#include "base/integer.h"
#include "ir/custom_op.h"

static void expect(Context *ctx, const Node *node, bool holds, const char *expected,
                   const Node *found) {
  if (!holds)
    fail(ctx, "%s expected %s, found %s", op_info(node->op)->name, expected,
         node_type_string(ctx, found));
}

static void expect_pair(Context *ctx, const Node *node, bool holds, const char *expected,
                        const Node *first, const Node *second) {
  if (!holds)
    fail(ctx, "%s expected %s, found %s and %s", op_info(node->op)->name, expected,
         node_type_string(ctx, first), node_type_string(ctx, second));
}

static bool is_scalar_of(const Node *node, DType dtype) {
  return node->dtype == dtype && node->shape.rank == 0;
}

static bool same_type(const Node *a, const Node *b) {
  return a->dtype == b->dtype && shape_equal(&a->shape, &b->shape);
}

static bool same_dim(const Node *a, int a_axis, const Node *b, int b_axis) {
  return dim_equal(node_dim(a, a_axis), node_dim(b, b_axis));
}

static void expect_fixed(Context *ctx, const Node *node, const Node *x, Axes axes) {
  if (shape_varying_axes(&x->shape) & axes)
    fail_as(ctx, FAILURE_UNSUPPORTED, "%s cannot take a size that varies in %s",
            op_info(node->op)->name, node_type_string(ctx, x));
}

void check_axis(Context *ctx, const Node *x, int axis) {
  if (axis < 0 || axis >= x->shape.rank)
    fail(ctx, "%s has no axis %d", node_type_string(ctx, x), axis);
}

static void check_types(Context *ctx, Op op, DType dtype) {
  const unsigned kind = dtype_is_float(dtype)     ? ON_FLOAT
                        : dtype_is_integer(dtype) ? ON_INT
                        : dtype == DT_BOOL        ? ON_BOOL
                                                  : 0;
  if (!(op_info(op)->types & kind))
    fail(ctx, "%s is not defined for %s", op_info(op)->name, dtype_name(dtype));
}

static void check_combine(Context *ctx, const Node *node, Op combine) {
  const bool orders = combine == OP_MIN || combine == OP_MAX;
  bool fits = orders || combine == OP_ADD;
  if (node->op == OP_ARG_REDUCE)
    fits = orders;
  else if (node->op == OP_SCATTER)
    fits =
        op_is_elementwise(combine) && op_info(combine)->operands == 2 && !op_is_comparison(combine);
  else if (node->op != OP_POOL)
    fits = fits || combine == OP_MUL || combine == OP_AND || combine == OP_OR;
  if (!fits)
    fail(ctx, "%s cannot combine by %s", op_info(node->op)->name, op_info(combine)->name);
  check_types(ctx, combine, node->operands[0]->dtype);
}

static Shape infer_elementwise(Context *ctx, const Node *node) {
  const Node *x = node->operands[0], *last = node->operands[node->operand_count - 1];
  for (int i = node->op == OP_SELECT; i < node->operand_count; i++)
    expect_pair(ctx, node, same_type(node->operands[i], last), "operands of one type and shape",
                node->operands[i], last);
  if (node->op == OP_SELECT)
    expect_pair(ctx, node, x->dtype == DT_BOOL && shape_equal(&x->shape, &last->shape),
                "a bool condition of its operands' shape", x, last);
  if (node->op == OP_BITCAST)
    expect_pair(ctx, node,
                dtype_size(x->dtype) == dtype_size(node->dtype) && node->dtype != DT_BOOL,
                "numbers of one size", x, node);
  if (node->op == OP_FIXED_MUL || node->op == OP_ROUNDING_SHR)
    expect(ctx, node, x->dtype == DT_I32, "int32", x);
  if (node->op == OP_LOOKUP)
    expect(ctx, node, dtype_size(x->dtype) == 1 && shape_count(&node->as.table->shape) == 256,
           "8-bit indices and 256 entries", x);
  return x->shape;
}

static Shape infer_transpose(Context *ctx, const Node *node) {
  const Node *x = node->operands[0];
  Shape shape = x->shape;
  Axes seen = 0;
  for (int i = 0; i < shape.rank; i++) {
    const int from = node->as.permutation->from[i];
    check_axis(ctx, x, from);
    if (seen & AXIS(from))
      fail(ctx, "a permutation of %s names axis %d twice", node_type_string(ctx, x), from);
    seen |= AXIS(from);
    shape_set(ctx, &shape, i, node_dim(x, from));
  }
  return shape;
}

static void check_slice_axis(Context *ctx, const Node *node, int axis) {
  const int64_t start = node->as.slice->start[axis], step = node->as.slice->step[axis];
  const int64_t count = node->shape.dims[axis], size = node->operands[0]->shape.dims[axis];
  if (count == 0)
    return;
  const int64_t last = checked_add(ctx, start, checked_mul(ctx, count - 1, step));
  if (step == 0 || min64(start, last) < 0 || max64(start, last) >= size)
    fail(ctx,
         "cannot take %" PRId64 " elements from index %" PRId64 " in steps of %" PRId64
         " along axis %d of %s",
         count, start, step, axis, node_type_string(ctx, node->operands[0]));
}

static Shape infer_view(Context *ctx, const Node *node) {
  const Node *x = node->operands[0];
  if (node->op == OP_TRANSPOSE)
    return infer_transpose(ctx, node);
  shape_check(ctx, &node->shape);
  bool fits = node->op == OP_RESHAPE ? shapes_lie_alike(ctx, &x->shape, &node->shape)
                                     : x->shape.rank == node->shape.rank;
  for (int i = 0; fits && i < x->shape.rank; i++) {
    if (node->op == OP_SLICE)
      check_slice_axis(ctx, node, i);
    if (node->op == OP_BROADCAST)
      fits = dim_is(node_dim(x, i), 1) || same_dim(x, i, node, i);
  }
  if (!fits)
    fail(ctx, "cannot %s %s to %s", op_info(node->op)->name, node_type_string(ctx, x),
         shape_string(ctx, &node->shape));
  return node->shape;
}

static Shape infer_repack(Context *ctx, const Node *node) {
  const Node *x = node->operands[0];
  shape_check(ctx, &node->shape);
  if (!dim_equal(shape_span(ctx, &x->shape, 0, x->shape.rank),
                 shape_span(ctx, &node->shape, 0, node->shape.rank)))
    fail(ctx, "cannot reshape %s to %s", node_type_string(ctx, x), shape_string(ctx, &node->shape));
  return node->shape;
}

static Shape infer_pad(Context *ctx, const Node *node) {
  const Node *x = node->operands[0];
  const Padding *pad = node->as.pad;
  expect(ctx, node, is_scalar_of(node->operands[1], x->dtype), "a scalar of its operand's type",
         node->operands[1]);
  Shape shape = x->shape;
  for (int i = 0; i < shape.rank; i++) {
    if (pad->before[i] < 0 || pad->after[i] < 0 || pad->between[i] < 0)
      fail(ctx, "the padding of axis %d is negative", i);
    const Dim size = node_dim(x, i), gaps = dim_max(ctx, dim_plus(ctx, size, -1), dim_fixed(0));
    const Dim spread = dim_add(ctx, size, dim_times(ctx, gaps, pad->between[i]));
    shape_set(ctx, &shape, i,
              dim_plus(ctx, spread, checked_add(ctx, pad->before[i], pad->after[i])));
  }
  return shape;
}

static Shape infer_concat(Context *ctx, const Node *node) {
  const Node *first = node->operands[0];
  const int axis = node->as.axis;
  check_axis(ctx, first, axis);
  Shape shape = first->shape;
  for (int i = 1; i < node->operand_count; i++) {
    Node part = *node->operands[i];
    shape_set(ctx, &shape, axis, dim_add(ctx, shape_dim(&shape, axis), node_dim(&part, axis)));
    shape_set(ctx, &part.shape, axis, node_dim(first, axis));
    expect_pair(ctx, node, same_type(&part, first), "parts that differ only along its axis", first,
                node->operands[i]);
  }
  return shape;
}

static Shape infer_reduce(Context *ctx, const Node *node) {
  Shape shape = node->operands[0]->shape;
  check_combine(ctx, node, node->as.reduce.combine);
  for (int i = 0; i < 32; i++)
    if (node->as.reduce.axes & AXIS(i)) {
      check_axis(ctx, node->operands[0], i);
      shape_set(ctx, &shape, i, dim_fixed(1));
    }
  return shape;
}

static Shape infer_along_axis(Context *ctx, const Node *node) {
  const Node *x = node->operands[0];
  const int axis = node->op == OP_ARGSORT ? x->shape.rank - 1 : node->as.fold.axis;
  check_axis(ctx, x, axis);
  if (node->op != OP_ARGSORT)
    check_combine(ctx, node, node->as.fold.combine);
  Shape shape = x->shape;
  if (node->op == OP_SCAN)
    return shape;
  shape_set(ctx, &shape, axis, node->op == OP_ARGSORT ? node_dim(node, axis) : dim_fixed(1));
  expect(ctx, node, x->shape.dims[axis] <= INT32_MAX, "indices that fit in int32", x);
  if (shape.dims[axis] > x->shape.dims[axis])
    fail(ctx, "cannot pick %" PRId64 " of the elements along axis %d of %s", shape.dims[axis], axis,
         node_type_string(ctx, x));
  return shape;
}

static void check_contraction_types(Context *ctx, const Node *node) {
  const Node *x = node->operands[0], *y = node->operands[1];
  const bool integers = dtype_is_integer(x->dtype) && dtype_is_integer(y->dtype);
  const bool widens = dtype_is_integer(x->dtype) && dtype_size(x->dtype) == 1 && y->dtype == DT_F32;
  expect_pair(ctx, node, integers || widens || x->dtype == y->dtype, "operands of one type", x, y);
  check_types(ctx, node->op, node->dtype);
  expect_pair(ctx, node,
              (integers || dtype_is_float(node->dtype)) &&
                  dtype_size(node->dtype) >= max64(dtype_size(x->dtype), dtype_size(y->dtype)),
              "operands no wider than its result", x, y);
}

static Shape infer_dot(Context *ctx, const Node *node) {
  const Node *x = node->operands[0], *y = node->operands[1];
  const int rank = x->shape.rank;
  check_contraction_types(ctx, node);
  bool fits = rank >= 2 && y->shape.rank == rank && same_dim(x, rank - 1, y, rank - 2);
  for (int i = 0; fits && i < rank - 2; i++)
    fits = same_dim(x, i, y, i);
  expect_pair(ctx, node, fits, "matrices of MxK and KxN", x, y);
  Shape shape = x->shape;
  shape_set(ctx, &shape, rank - 1, node_dim(y, rank - 1));
  return shape;
}

void check_window_axis(Context *ctx, const Window *window, int axis) {
  const int64_t steps[] = {window->size[axis], window->stride[axis], window->dilation[axis]};
  for (int k = 0; k < COUNT_OF(steps); k++)
    if (steps[k] < 1 || steps[k] > INT32_MAX)
      fail(ctx, "expected a window's size, stride and dilation from 1 to 2^31, found %" PRId64,
           steps[k]);
  if (min64(window->before[axis], window->after[axis]) < 0 ||
      max64(window->before[axis], window->after[axis]) > INT32_MAX)
    fail(ctx, "expected a window's padding from 0 to 2^31, found %" PRId64 " and %" PRId64,
         window->before[axis], window->after[axis]);
}

static Shape infer_window(Context *ctx, const Node *node) {
  const Window *window = node->as.window;
  Shape shape = node->operands[0]->shape;
  expect(ctx, node, shape.rank >= 3 && shape.rank <= MAX_SPATIAL + 2, "one to three spatial axes",
         node->operands[0]);
  expect_fixed(ctx, node, node->operands[0], AXIS(shape.rank - 1));
  int64_t taps = 1;
  for (int i = 0; i < shape.rank - 2; i++) {
    check_window_axis(ctx, window, i);
    taps = checked_mul(ctx, taps, window->size[i]);
    shape_set(ctx, &shape, i + 1, window_places_in(ctx, window, i, shape_dim(&shape, i + 1)));
  }
  return shape;
}

static Shape infer_conv(Context *ctx, const Node *node) {
  const Node *x = node->operands[0], *filter = node->operands[1];
  const int64_t groups = node->as.window->groups, *dims = filter->shape.dims;
  const int last = x->shape.rank - 1;
  check_contraction_types(ctx, node);
  expect_pair(ctx, node, filter->shape.rank == x->shape.rank, "an input and a filter of one rank",
              x, filter);
  expect_fixed(ctx, node, filter, ~(Axes)0);
  Shape shape = infer_window(ctx, node);
  bool fits = groups >= 1 && dims[last] % groups == 0 &&
              checked_mul(ctx, dims[last - 1], groups) == x->shape.dims[last];
  for (int i = 0; i < last - 1; i++)
    fits = fits && dims[i] == node->as.window->size[i];
  expect_pair(ctx, node, fits, "a filter that fits the input's channels and groups", x, filter);
  shape.dims[last] = dims[last];
  return shape;
}

static Shape infer_gather(Context *ctx, const Node *node) {
  const Node *x = node->operands[0], *indices = node->operands[1];
  expect_pair(ctx, node,
              x->shape.rank == 4 && indices->dtype == DT_I32 && indices->shape.rank == 2 &&
                  same_dim(indices, 0, x, 0),
              "BxOxNxI and int32 BxJ", x, indices);
  Shape shape = x->shape;
  shape_set(ctx, &shape, 2, node_dim(indices, 1));
  return shape;
}

static Shape infer_scatter(Context *ctx, const Node *node) {
  const Node *x = node->operands[0], *indices = node->operands[1], *updates = node->operands[2];
  if (node->as.combine != OP_NONE)
    check_combine(ctx, node, node->as.combine);
  expect_pair(ctx, node, x->shape.rank == 2 && indices->dtype == DT_I32 && indices->shape.rank == 1,
              "a matrix and an int32 vector", x, indices);
  expect_pair(ctx, node,
              updates->dtype == x->dtype && updates->shape.rank == 2 &&
                  same_dim(updates, 0, indices, 0) && same_dim(updates, 1, x, 1),
              "a row of updates for each index", x, updates);
  return x->shape;
}

static Shape infer_dynamic(Context *ctx, const Node *node) {
  const Node *x = node->operands[0];
  const int first_start = node->op == OP_DYNAMIC_SLICE ? 1 : 2;
  expect(ctx, node, node->operand_count == first_start + x->shape.rank, "a start for each axis", x);
  const Node *block = node->op == OP_DYNAMIC_SLICE ? node : node->operands[1];
  bool fits = block->dtype == x->dtype && block->shape.rank == x->shape.rank;
  for (int i = 0; i < x->shape.rank; i++) {
    const Node *start = node->operands[first_start + i];
    expect(ctx, node, is_scalar_of(start, DT_I32), "an int32 scalar start", start);
    fits = fits && block->shape.dims[i] <= x->shape.dims[i];
  }
  expect_pair(ctx, node, fits, "a tensor and a block that fits in it", x, block);
  return node->op == OP_DYNAMIC_SLICE ? node->shape : x->shape;
}

static Shape infer_fft(Context *ctx, const Node *node) {
  const Node *x = node->operands[0];
  const int64_t *dims = x->shape.dims;
  expect_fixed(ctx, node, x, ~AXIS(0));
  expect(ctx, node,
         x->dtype == DT_F32 && x->shape.rank == 3 && dims[2] == 2 && !(dims[1] & (dims[1] - 1)),
         "float32 BxNx2, with N a power of two", x);
  return x->shape;
}

static Shape infer_suppress(Context *ctx, const Node *node) {
  const Node *boxes = node->operands[0], *scores = node->operands[1], *limits = node->operands[2];
  expect_pair(ctx, node,
              boxes->dtype == DT_F32 && scores->dtype == DT_F32 && boxes->shape.rank == 4 &&
                  scores->shape.rank == 3 && same_dim(boxes, 0, scores, 0) &&
                  (dim_is(node_dim(boxes, 1), 1) || same_dim(boxes, 1, scores, 1)) &&
                  same_dim(boxes, 2, scores, 2) && dim_is(node_dim(boxes, 3), 4) &&
                  scores->shape.dims[2] <= INT32_MAX,
              "float32 Bx1xNx4 or BxCxNx4, and BxCxN", boxes, scores);
  expect(ctx, node, limits->dtype == DT_F32 && shape_equal(&limits->shape, &SHAPE(3)),
         "three float32 limits", limits);
  return DIMS(ctx, node_dim(scores, 0), node_dim(scores, 1), dim_fixed(2), node_dim(node, 3));
}

static bool is_batch_of(Context *ctx, const Node *x, DType dtype, Shape batch, Dim rows,
                        Dim columns) {
  shape_set(ctx, &batch, batch.rank - 2, rows);
  shape_set(ctx, &batch, batch.rank - 1, columns);
  return x->dtype == dtype && shape_equal(&x->shape, &batch);
}

static Shape infer_attend(Context *ctx, const Node *node) {
  Node *const *x = node->operands;
  const Node *queries = x[ATTEND_QUERIES], *values = x[ATTEND_VALUES];
  Shape shape = queries->shape;
  const int last = shape.rank - 1;
  expect_pair(ctx, node, last > 0 && values->shape.rank == shape.rank && queries->dtype == DT_F32,
              "float32 matrices", queries, values);
  const Dim m = node_dim(queries, last - 1), n = node_dim(values, last - 1);
  const Dim depth = dim_fixed(shape.dims[last]), width = dim_fixed(values->shape.dims[last]);
  expect_fixed(ctx, node, queries, AXIS(last));
  expect_pair(ctx, node,
              is_batch_of(ctx, x[ATTEND_KEYS], DT_F32, shape, n, depth) &&
                  is_batch_of(ctx, values, DT_F32, shape, n, width),
              "keys of NxD and values of NxE", x[ATTEND_KEYS], values);
  expect_pair(ctx, node,
              is_batch_of(ctx, x[ATTEND_VISIBLE], DT_BOOL, shape, n, m) &&
                  is_batch_of(ctx, x[ATTEND_BIAS], DT_F32, shape, n, m),
              "masks of NxM", x[ATTEND_VISIBLE], x[ATTEND_BIAS]);
  expect(ctx, node,
         x[ATTEND_SETTINGS]->dtype == DT_F32 && shape_equal(&x[ATTEND_SETTINGS]->shape, &SHAPE(3)),
         "three float32 settings", x[ATTEND_SETTINGS]);
  shape_set(ctx, &shape, last, width);
  return shape;
}

static void check_same_types(Context *ctx, const Node *node, const char *expected,
                             Node *const *first, int count, const Nodes *second) {
  if (count != second->count)
    fail(ctx, "%s expected %s, found %d and %d values", op_info(node->op)->name, expected, count,
         second->count);
  for (int i = 0; i < count; i++)
    expect_pair(ctx, node, same_type(first[i], second->items[i]), expected, first[i],
                second->items[i]);
}

static void check_while(Context *ctx, const Node *node) {
  const Region *condition = node->regions[0], *body = node->regions[1];
  const Nodes *lists[] = {&condition->params, &body->params, &body->results};
  for (int i = 0; i < COUNT_OF(lists); i++)
    check_same_types(ctx, node, "variables that keep their type and shape", node->operands,
                     node->operand_count, lists[i]);
  if (condition->results.count != 1 || !is_scalar_of(condition->results.items[0], DT_BOOL))
    fail(ctx, "while expected its condition to give one bool scalar");
}

static void check_case(Context *ctx, const Node *node) {
  expect(ctx, node, is_scalar_of(node->operands[0], DT_I32), "an int32 scalar", node->operands[0]);
  if (node->region_count < 1)
    fail(ctx, "case expected at least one branch");
  const Nodes *first = &node->regions[0]->results;
  for (int i = 0; i < node->region_count; i++) {
    if (node->regions[i]->params.count)
      fail(ctx, "case expected branches without parameters");
    check_same_types(ctx, node, "branches that give the same types and shapes", first->items,
                     first->count, &node->regions[i]->results);
  }
}

const Node *result_model(Context *ctx, const Node *control, int index) {
  if (control->op == OP_CALL && index > 0 && index <= control->as.call->output_count) {
    const Port *output = call_output(control->as.call, index - 1);
    return duplicate(ctx, &(Node){.dtype = output->dtype, .shape = output->shape}, sizeof(Node));
  }
  const int last = control->region_count - 1;
  if (last < 0 || index < 0 || index >= control->regions[last]->results.count)
    fail(ctx, "%s has no result %d", op_info(control->op)->name, index);
  return control->regions[last]->results.items[index];
}

static Shape infer_control(Context *ctx, const Node *node) {
  if (node->op == OP_RESULT)
    return result_model(ctx, node->operands[0], node->as.index)->shape;
  if (node->op == OP_WHILE)
    check_while(ctx, node);
  else if (node->op == OP_CASE)
    check_case(ctx, node);
  else if (node->op == OP_BIND)
    expect(ctx, node, is_scalar_of(node->operands[0], DT_I32), "an int32 scalar",
           node->operands[0]);
  else if (node->op == OP_CHECK)
    expect(ctx, node, is_scalar_of(node->operands[0], DT_BOOL), "a bool scalar", node->operands[0]);
  return SCALAR_SHAPE;
}

static bool are_blocks_of(Dim count, Dim whole) {
  if (count.extent || whole.extent)
    return dim_is(count, 1) || dim_equal(count, whole);
  return whole.bound == 0 || (count.bound > 0 && whole.bound % count.bound == 0);
}

static Shape infer_quantization(Context *ctx, const Node *node) {
  const Node *x = node->operands[0];
  if (node->op == OP_QUANTIZE)
    expect_pair(ctx, node,
                x->dtype == DT_F32 && dtype_is_integer(node->dtype) && dtype_size(node->dtype) <= 4,
                "float32, to become integers of at most 32 bits", x, node);
  else
    expect(ctx, node, dtype_is_integer(x->dtype), "integers", x);
  for (int k = 1; k < 3; k++) {
    const Node *blocks = node->operands[k];
    bool fits = blocks->dtype == (k == 1 ? DT_F32 : DT_I32) && blocks->shape.rank == x->shape.rank;
    for (int i = 0; fits && i < x->shape.rank; i++)
      fits = are_blocks_of(node_dim(blocks, i), node_dim(x, i));
    expect_pair(ctx, node, fits,
                k == 1 ? "float32 scales for equal blocks of its operand"
                       : "int32 zero points for equal blocks of its operand",
                blocks, x);
  }
  return x->shape;
}

static Shape infer_structured(Context *ctx, const Node *node) {
  switch (node->op) {
  case OP_REPACK:
    return infer_repack(ctx, node);
  case OP_PAD:
    return infer_pad(ctx, node);
  case OP_CONCAT:
    return infer_concat(ctx, node);
  case OP_REDUCE:
    return infer_reduce(ctx, node);
  case OP_DOT:
    return infer_dot(ctx, node);
  case OP_CONV:
    return infer_conv(ctx, node);
  case OP_POOL:
    check_combine(ctx, node, (Op)node->as.window->combine);
    return infer_window(ctx, node);
  case OP_GATHER:
    return infer_gather(ctx, node);
  case OP_SCATTER:
    return infer_scatter(ctx, node);
  case OP_DYNAMIC_SLICE:
  case OP_DYNAMIC_UPDATE:
    return infer_dynamic(ctx, node);
  case OP_DEQUANTIZE:
  case OP_QUANTIZE:
    return infer_quantization(ctx, node);
  case OP_FFT:
    return infer_fft(ctx, node);
  case OP_SUPPRESS:
    return infer_suppress(ctx, node);
  case OP_ATTEND:
    return infer_attend(ctx, node);
  default:
    return infer_along_axis(ctx, node);
  }
}

Shape node_infer_shape(Context *ctx, const Node *node) {
  const OpInfo *info = op_info(node->op);
  const int count = node->operand_count;
  if (info->operands == VARIADIC ? count < 1 && info->op_class != CLASS_CONTROL
                                 : count != info->operands)
    fail(ctx, "%s cannot take %d operands", info->name, count);
  if (info->op_class == CLASS_CONTROL)
    return infer_control(ctx, node);
  check_types(ctx, node->op, count ? node->operands[count - 1]->dtype : node->dtype);
  switch (info->op_class) {
  case CLASS_ELEMENTWISE:
    return infer_elementwise(ctx, node);
  case CLASS_VIEW:
    return infer_view(ctx, node);
  case CLASS_STRUCTURED:
    return infer_structured(ctx, node);
  default:
    shape_check(ctx, &node->shape);
    if (node->op != OP_PARAM && node->op != OP_IOTA && node_count(node) > 0)
      expect_fixed(ctx, node, node, ~(Axes)0);
    if (node->op == OP_IOTA)
      expect(ctx, node, node->shape.rank == 1 && node->shape.dims[0] <= INT32_MAX,
             "a vector of fewer than 2^31 elements", node);
    return node->shape;
  }
}

static DType infer_dtype(Context *ctx, const Node *node) {
  switch (node->op) {
  case OP_PARAM:
  case OP_CONST:
  case OP_SIZES:
  case OP_CONVERT:
  case OP_BITCAST:
  case OP_QUANTIZE:
  case OP_DOT:
  case OP_CONV:
    check_types(ctx, OP_CONST, node->dtype);
    return node->dtype;
  case OP_IOTA:
  case OP_CALL:
  case OP_ARG_REDUCE:
  case OP_ARGSORT:
  case OP_SUPPRESS:
    return DT_I32;
  case OP_EQ:
  case OP_NE:
  case OP_LT:
  case OP_LE:
    return DT_BOOL;
  case OP_DEQUANTIZE:
    return DT_F32;
  case OP_LOOKUP:
    return node->as.table->dtype;
  case OP_SELECT:
    return node->operands[1]->dtype;
  case OP_RESULT:
    return result_model(ctx, node->operands[0], node->as.index)->dtype;
  default:
    return op_info(node->op)->op_class == CLASS_CONTROL ? DT_NONE : node->operands[0]->dtype;
  }
}

void node_check(Context *ctx, const Node *node) {
  const Shape shape = node_infer_shape(ctx, node);
  shape_check(ctx, &shape);
  const DType dtype = infer_dtype(ctx, node);
  if (dtype != node->dtype || !shape_equal(&shape, &node->shape))
    fail(ctx, "%s gives %s, not %s", op_info(node->op)->name, type_string(ctx, dtype, &shape),
         node_type_string(ctx, node));
}
