#include "lower/general.h"

#include "base/integer.h"
#include "ir/formula.h"
#include "lower/arrange.h"
#include "lower/layers.h"

typedef Array(int64_t) Order;

static void append_axes(Context *ctx, Order *order, Ints axes) {
  for (int i = 0; i < axes.count; i++)
    PUSH(ctx, order, axes.items[i]);
}

static void append_others(Context *ctx, Order *order, Axes taken, int rank) {
  for (int axis = 0; axis < rank; axis++)
    if (!(taken & AXIS(axis)))
      PUSH(ctx, order, axis);
}

static Node *permuted(Builder *b, Node *x, Order order) {
  return ir_permute(b, x, (Ints){order.items, order.count});
}

// Undoes ir_permute().
static Node *unpermuted(Builder *b, Node *x, Ints order) {
  const int rank = x->shape.rank;
  int64_t from[MAX_RANK];
  expect_range(b->ctx, "the number of axes", order.count, rank, rank);
  for (int i = 0; i < rank; i++)
    from[i] = rank;
  for (int i = 0; i < order.count; i++)
    from[expect_axis(b->ctx, order.items[i], rank)] = i;
  return ir_permute(b, x, (Ints){from, rank});
}

static DType sum_type(DType dtype) { return dtype == DT_F16 || dtype == DT_BF16 ? DT_F32 : dtype; }

// Narrow integers stay so, since they have kernels of their own.
static Node *as_factor(Builder *b, Node *x, DType dtype) {
  const bool stays = dtype_is_integer(x->dtype) && dtype_is_integer(dtype) &&
                     dtype_size(x->dtype) < dtype_size(dtype);
  return stays ? x : ir_convert(b, x, sum_type(dtype));
}

// [batch..., the other axes as one, the summed axes as one]. Appends the others' sizes to `kept`.
static Node *as_matrices(Builder *b, Node *x, DotAxes axes, Shape *kept) {
  Context *ctx = b->ctx;
  const int rank = x->shape.rank, first = axes.batch.count, end = rank - axes.summed.count;
  Order order = {0};
  append_axes(ctx, &order, axes.batch);
  append_others(ctx, &order,
                expect_axes(ctx, axes.batch, rank) | expect_axes(ctx, axes.summed, rank), rank);
  append_axes(ctx, &order, axes.summed);
  x = permuted(b, x, order);
  append_dims(ctx, kept, &x->shape, first, end);
  const Shape matrix =
      DIMS(ctx, shape_span(ctx, &x->shape, first, end), shape_span(ctx, &x->shape, end, rank));
  return ir_reshape(b, x, with_last_dims(ctx, &x->shape, rank - first, matrix));
}

Node *ir_dot_general(Builder *b, Node *x, DotAxes of_x, Node *y, DotAxes of_y, DType dtype) {
  if (of_x.batch.count != of_y.batch.count || of_x.summed.count != of_y.summed.count)
    fail(b->ctx, "expected both operands to have as many batch axes, and as many summed ones");
  Shape kept = SCALAR_SHAPE;
  x = as_matrices(b, as_factor(b, x, dtype), of_x, &kept);
  y = as_matrices(b, as_factor(b, y, dtype), of_y, &kept);
  y = matrix_transpose(b, y);
  dtype = sum_type(dtype);
  for (int axis = 0; axis < of_x.batch.count; axis++)
    y = expect_shape(b, "rhs", y, shape_with(b->ctx, &y->shape, axis, node_dim(x, axis)));
  // With nothing to sum it is element-wise, and so fuses with what is around it.
  Node *product = of_x.summed.count ? ir_dot(b, x, y, dtype)
                                    : ir_mul(b, ir_convert(b, x, dtype), ir_convert(b, y, dtype));
  return ir_reshape(b, product, with_last_dims(b->ctx, &product->shape, 2, kept));
}

static int64_t setting(Context *ctx, const char *name, Ints values, int count, int index,
                       int64_t lowest) {
  expect_range(ctx, format(ctx, "the length of %s", name), values.count, count, count);
  return expect_range(ctx, name, values.items[index], lowest, INT32_MAX);
}

// [groups * N, S..., C] as [N, S..., groups * C].
static Node *batch_groups_as_channels(Builder *b, Node *x, int64_t groups) {
  Context *ctx = b->ctx;
  const int last = last_axis(x);
  Shape apart = DIMS(ctx, dim_fixed(groups), dim_over(ctx, node_dim(x, 0), groups));
  append_dims(ctx, &apart, &x->shape, 1, last + 1);
  x = ir_move_axis(b, ir_reshape_checked(b, x, apart), 0, last);
  const Dim channels = shape_span(ctx, &x->shape, last, last + 2);
  return ir_reshape(b, x, with_last_dims(ctx, &x->shape, 2, DIMS(ctx, channels)));
}

// A convolution of a dilated input is as a rule the transpose of a strided one, which has no zeros
// to multiply. Null if it is not.
static Node *as_transposed(Builder *b, Node *x, Node *filter, Window window, const Padding *spread,
                           DType dtype) {
  Context *ctx = b->ctx;
  const int count = x->shape.rank - 2;
  Shape shape = shape_with(ctx, &x->shape, count + 1, size_along(filter, -1));
  bool is_dilated = false;
  for (int i = 0; i < count; i++) {
    const int64_t step = spread->between[i + 1] + 1;
    const int64_t overlap = checked_mul(ctx, window.size[i] - 1, window.dilation[i]);
    const int64_t before = overlap - window.before[i], after = overlap - window.after[i];
    if (window.stride[i] != 1 || spread->before[i + 1] || spread->after[i + 1] || before < 0 ||
        after <= -step || dim_low(node_dim(x, i + 1)) < 1 || overlap > INT32_MAX)
      return NULL;
    const Dim span = dim_times(ctx, dim_plus(ctx, node_dim(x, i + 1), -1), step);
    const Dim size = dim_plus(ctx, span, 1 + overlap - before - after);
    if (dim_low(size) < 1)
      return NULL;
    shape_set(ctx, &shape, i + 1, size);
    window.stride[i] = step;
    window.before[i] = before;
    window.after[i] = max64(after, 0);
    is_dilated |= step > 1;
  }
  if (!is_dilated || channel_count(filter) % window.groups)
    return NULL;
  filter = ir_swap_filter_channels(b, ir_reverse(b, filter, AXIS(count) - 1), window.groups);
  return ir_conv_transpose(b, x, filter, window, shape, dtype);
}

Node *ir_conv_general(Builder *b, Node *x, Node *filter, const GeneralConv *conv, DType dtype) {
  Context *ctx = b->ctx;
  const int count =
      (int)expect_range(ctx, "the number of spatial axes", x->shape.rank - 2, 1, MAX_SPATIAL);
  x = ir_permute(b, as_factor(b, x, dtype), conv->input);
  filter = expect_rank(b, "filter", as_factor(b, filter, dtype), count + 2);
  filter = ir_permute(b, filter, conv->filter);
  const bool groups_batch =
      expect_range(ctx, "batch_group_count", conv->batch_groups, 0, INT32_MAX) > 1;
  if (groups_batch)
    x = batch_groups_as_channels(b, x, conv->batch_groups);
  Window window = window_of_filter(ctx, &x->shape, filter);
  expect_range(ctx, "the number of groups", groups_batch ? conv->batch_groups : conv->groups,
               window.groups, window.groups);
  expect_range(ctx, "the length of padding", conv->padding.count, 2 * count, 2 * count);
  Padding spread = {0};
  Margins varying = {0};
  bool padding_varies = false;
  for (int i = 0; i < count; i++) {
    window.stride[i] = setting(ctx, "strides", conv->strides, count, i, 1);
    window.dilation[i] = setting(ctx, "rhs_dilation", conv->filter_dilations, count, i, 1);
    spread.between[i + 1] = setting(ctx, "lhs_dilation", conv->input_dilations, count, i, 1) - 1;
    for (int side = 0; side < 2; side++) {
      const Dim amount = conv->padding.items[2 * i + side];
      expect_range(ctx, "padding", amount.bound, -INT32_MAX, INT32_MAX);
      padding_varies |= amount.extent != NULL;
      if (amount.extent)
        (side ? varying.after : varying.before)[i + 1] = expect_size(b, "padding", amount);
      else if (amount.bound < 0)
        (side ? spread.after : spread.before)[i + 1] = amount.bound;
      else
        (side ? window.after : window.before)[i] = amount.bound;
    }
  }
  Node *y = padding_varies ? NULL : as_transposed(b, x, filter, window, &spread, sum_type(dtype));
  if (!y) {
    x = ir_pad_by(b, ir_pad(b, x, like(b, x, 0), &spread), like(b, x, 0), &varying);
    y = ir_conv(b, x, filter, window, sum_type(dtype));
  }
  return unpermuted(b, y, conv->output);
}

static Dim block_size(Builder *b, const Node *x, Dims sizes, int axis) {
  expect_range(b->ctx, "the length of slice_sizes", sizes.count, x->shape.rank, x->shape.rank);
  if (dim_equal(sizes.items[axis], node_dim(x, axis)))
    return sizes.items[axis];
  return expect_size_in(b, "slice_sizes", sizes.items[axis], dim_fixed(0), node_dim(x, axis));
}

Node *ir_block_at(Builder *b, Node *x, Node *const *starts, Dims sizes) {
  Context *ctx = b->ctx;
  Shape shape = x->shape;
  Node *left[MAX_RANK]; // the starts that depend on data
  for (int axis = 0; axis < shape.rank; axis++) {
    const Dim size = block_size(b, x, sizes, axis), none = dim_fixed(0);
    shape_set(ctx, &shape, axis, size);
    left[axis] = expect_scalar(b, "start", expect_integers(b, "start", starts[axis]));
    Dims known;
    if (left[axis]->dtype == DT_U64 || !ir_known_dims(b, left[axis], &known))
      continue;
    const Dim room = dim_max(ctx, dim_sub(ctx, node_dim(x, axis), size), none);
    const Dim start = known.items[0].extent
                          ? known.items[0]
                          : dim_fixed(clamp64(known.items[0].bound, 0, room.bound));
    x = ir_slice_along(b, x, axis, dim_clamp(ctx, start, none, room), size, 1);
    left[axis] = ir_int(b, DT_I32, 0);
  }
  return shape_equal(&x->shape, &shape) ? x : ir_dynamic_slice(b, x, left, shape);
}

// What is gathered, before its axes are put in the result's order.
typedef struct {
  Node *node;
  int of_x[MAX_RANK], of_indices[MAX_RANK]; // where it has each of their axes; -1 for nowhere
} Blocks;

// The coordinates are the last axis of the indices, here and below.
static Blocks one_block(Builder *b, Node *x, Node *indices, const GeneralGather *gather) {
  Blocks blocks = {0};
  Node *starts[MAX_RANK];
  for (int axis = 0; axis < x->shape.rank; axis++) {
    starts[axis] = ir_int(b, DT_I32, 0);
    blocks.of_x[axis] = last_axis(indices) + axis;
  }
  for (int axis = 0; axis < last_axis(indices); axis++)
    blocks.of_indices[axis] = axis;
  for (int i = 0; i < gather->indexed.count; i++)
    starts[expect_axis(b->ctx, gather->indexed.items[i], x->shape.rank)] =
        element_of(b, indices, i);
  x = ir_block_at(b, x, starts, gather->sizes);
  blocks.node = ir_reshape(b, x, with_last_dims(b->ctx, &indices->shape, 1, x->shape));
  return blocks;
}

// Takes the row-major places in the indexed axes so far on to one more, along which a block starts
// at `start`. That adds an axis to them, unless the block is one thick there.
static Node *with_coordinate(Builder *b, Node *places, Node *start, Dim length, Dim size,
                             DType dtype) {
  Context *ctx = b->ctx;
  if (dtype_size(start->dtype) < 4 || start->dtype == DT_U32 || dtype == DT_I64)
    start = ir_convert(b, start, start->dtype == DT_U64 ? DT_U64 : DT_I64);
  start = least(b, start, ir_dim(b, start->dtype, dim_sub(ctx, length, size)));
  start = ir_convert(b, ir_with(b, OP_MAX, start, 0), dtype);
  while (start->shape.rank < places->shape.rank)
    start = ir_insert_axis(b, start, start->shape.rank);
  places = ir_add(b, ir_mul(b, places, ir_dim(b, dtype, length)), start);
  if (dim_is(size, 1))
    return places;
  return ir_add(b, ir_insert_axis(b, places, places->shape.rank),
                ir_iota(b, dtype, DIMS(ctx, size), 0));
}

// The indexed axes are merged into one where the first of them lies, so that x seldom has to move.
static Blocks many_blocks(Builder *b, Node *x, Node *indices, const GeneralGather *gather) {
  Context *ctx = b->ctx;
  const int rank = x->shape.rank, paired = gather->batch.count, count = gather->indexed.count;
  const Axes batch = expect_axes(ctx, gather->batch, rank);
  const Axes indexed = expect_axes(ctx, gather->indexed, rank);
  for (int axis = 0; axis < rank; axis++)
    if (!((batch | indexed) & AXIS(axis)))
      x = ir_slice_along(b, x, axis, dim_fixed(0), block_size(b, x, gather->sizes, axis), 1);
  const int first = __builtin_ctz(indexed | AXIS(rank));
  Order order = {0}, index_order = {0};
  append_axes(ctx, &order, gather->batch);
  append_others(ctx, &order, batch, first);
  const int merged = order.count;
  append_axes(ctx, &order, gather->indexed);
  append_others(ctx, &order, batch | indexed | (AXIS(first) - 1), rank);
  Node *rows = permuted(b, x, order);
  Shape shape = SCALAR_SHAPE;
  append_dims(ctx, &shape, &rows->shape, 0, merged);
  shape_push(ctx, &shape, shape_span(ctx, &rows->shape, merged, merged + count));
  append_dims(ctx, &shape, &rows->shape, merged + count, rank);

  const int last = last_axis(indices);
  append_axes(ctx, &index_order, gather->index_batch);
  append_others(ctx, &index_order, expect_axes(ctx, gather->index_batch, last), last + 1);
  indices = permuted(b, indices, index_order);
  Blocks blocks = {0};
  for (int i = 0; i < index_order.count - 1; i++)
    blocks.of_indices[index_order.items[i]] = i < paired ? i : merged + i - paired;

  const DType dtype = shape.dims[merged] > INT32_MAX ? DT_I64 : DT_I32;
  Node *places = ir_zeros(b, dtype, with_last_dims(ctx, &indices->shape, 1, SCALAR_SHAPE));
  for (int i = 0, next = 0; i < rank; i++) {
    const int axis = (int)order.items[i];
    const bool is_indexed = indexed & AXIS(axis);
    next += i == merged ? last - paired : 0;
    const Dim size = is_indexed ? block_size(b, x, gather->sizes, axis) : dim_fixed(0);
    blocks.of_x[axis] = dim_is(size, 1) ? -1 : next++;
    if (!is_indexed)
      continue;
    Node *start = pick(b, indices, last, i - merged);
    places = count == 1 && dim_is(size, 1)
                 ? start // which the gather clamps
                 : with_coordinate(b, places, start, node_dim(x, axis), size, dtype);
  }
  blocks.node = ir_gather(b, ir_reshape(b, rows, shape), places, merged, paired);
  return blocks;
}

static void expect_plain_axes(Context *ctx, const char *name, Ints axes, int rank) {
  for (int i = 0; i < axes.count; i++)
    expect_range(ctx, name, axes.items[i], 0, rank - 1);
  if (__builtin_popcount(expect_axes(ctx, axes, rank)) != axes.count)
    fail(ctx, "'%s' names an axis twice", name);
}

Node *ir_gather_general(Builder *b, Node *x, Node *indices, const GeneralGather *gather) {
  Context *ctx = b->ctx;
  const int rank = x->shape.rank, count = gather->indexed.count, paired = gather->batch.count;
  const int axis = (int)expect_range(ctx, "index_vector_dim", gather->coordinates, 0,
                                     expect_integers(b, "indices", indices)->shape.rank);
  indices = axis == indices->shape.rank ? ir_insert_axis(b, indices, axis)
                                        : ir_move_axis(b, indices, axis, last_axis(indices));
  const int last = last_axis(indices);
  expect_fixed(b, "indices", indices, AXIS(last));
  expect_range(ctx, "the number of coordinates", channel_count(indices), count, count);
  expect_range(ctx, "the number of batching axes", gather->index_batch.count, paired, paired);
  expect_plain_axes(ctx, "start_index_map", gather->indexed, rank);
  expect_plain_axes(ctx, "operand_batching_dims", gather->batch, rank);
  expect_plain_axes(ctx, "start_indices_batching_dims", gather->index_batch, last + 1);
  int64_t index_batch[MAX_RANK] = {0};
  for (int i = 0; i < paired; i++)
    index_batch[i] = gather->index_batch.items[i] - (gather->index_batch.items[i] > axis);
  GeneralGather moved = *gather;
  moved.index_batch.items = index_batch;
  const bool is_one = !paired && dim_is(shape_span(ctx, &indices->shape, 0, last), 1);
  Blocks blocks = (is_one ? one_block : many_blocks)(b, x, indices, &moved);

  const Axes lacked =
      expect_axes(ctx, gather->collapsed, rank) | expect_axes(ctx, gather->batch, rank);
  const int kept = rank - __builtin_popcount(lacked);
  expect_range(ctx, "the length of offset_dims", gather->offsets.count, kept, kept);
  expect_plain_axes(ctx, "offset_dims", gather->offsets, (int)min64(last + kept, MAX_RANK));
  const Axes offsets = expect_axes(ctx, gather->offsets, MAX_RANK);
  Order order = {0};
  Shape shape = SCALAR_SHAPE;
  Axes taken = 0;
  for (int i = 0, of_x = 0, of_indices = 0; i < last + kept; i++) {
    while (lacked & AXIS(of_x))
      of_x++;
    const int from = offsets & AXIS(i) ? blocks.of_x[of_x++] : blocks.of_indices[of_indices++];
    shape_push(ctx, &shape, from < 0 ? dim_fixed(1) : node_dim(blocks.node, from));
    if (from >= 0)
      PUSH(ctx, &order, from);
    taken |= from < 0 ? 0 : AXIS(from);
  }
  append_others(ctx, &order, taken, blocks.node->shape.rank);
  return ir_reshape(b, permuted(b, blocks.node, order), shape);
}
