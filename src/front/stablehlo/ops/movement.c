// Constants, and ops that move elements. Those whose names start with "dynamic" take as inputs the
// sizes that the others have as attributes, and share their lowering.
#include "lower/general.h"
#include "stablehlo/ops/site.h"

enum { FIXED, DYNAMIC };

// From the input at a place if the op is dynamic, and else from the attribute.
static Dims sizes_from(const HloSite *s, int place, const char *name) {
  return s->row->variant == DYNAMIC ? hlo_sizes(s, place, name)
                                    : dims_from(s->ctx, hlo_ints(s, name));
}

static const Dim *size_for_each_axis(const HloSite *s, int place, const char *name) {
  const Dims sizes = sizes_from(s, place, name);
  const int rank = hlo_input(s, 0)->shape.rank;
  expect_range(s->ctx, format(s->ctx, "the length of %s", name), sizes.count, rank, rank);
  for (int i = 0; i < rank; i++)
    expect_range(s->ctx, name, sizes.items[i].bound, -MAX_ELEMENTS, MAX_ELEMENTS);
  return sizes.items;
}

static int64_t fixed(const HloSite *s, const char *name, Dim size, int64_t least) {
  if (size.extent)
    fail_as(s->ctx, FAILURE_UNSUPPORTED, "'%s' cannot be a size that varies", name);
  return expect_range(s->ctx, name, size.bound, least, INT32_MAX);
}

static Shape result_shape(const HloSite *s, int place) {
  return s->row->variant == DYNAMIC ? read_shape(s->b, "shape", hlo_input(s, place))
                                    : hlo_result_shape(s);
}

// One value for all is a part of a formula, and no weight.
static void lower_constant(HloSite *s) {
  Builder *b = s->b;
  HloAttribute *attribute = hlo_attribute(s->op, "value");
  if (!attribute || attribute->kind != HLO_TENSOR)
    fail(s->ctx, "expected a tensor in the attribute 'value'");
  Tensor tensor = hlo_tensor(s->ctx, attribute);
  const Shape shape = attribute->type->shape;
  if (tensor.dtype != DT_C64) {
    const bool is_trained = hlo_holds_weights(attribute->type) && shape_count(&tensor.shape) > 1;
    hlo_give(s, ir_broadcast(b, (is_trained ? ir_trained : ir_const)(b, tensor), shape));
    return;
  }
  tensor.dtype = DT_F32;
  shape_append(s->ctx, &tensor.shape, 2);
  const Value z = deinterleaved(b, ir_const(b, tensor));
  hlo_give_value(
      s, complex_value(ir_broadcast(b, z.node, shape), ir_broadcast(b, z.imaginary, shape)));
}

static void lower_iota(HloSite *s) {
  const Shape shape = result_shape(s, 0);
  const int axis = expect_axis(s->ctx, hlo_int(s, "iota_dimension"), shape.rank);
  const DType dtype = hlo_result_type(s, 0)->dtype;
  if (dtype == DT_C64)
    hlo_give_value(
        s, complex_value(ir_iota(s->b, DT_F32, shape, axis), ir_zeros(s->b, DT_F32, shape)));
  else
    hlo_give(s, ir_iota(s->b, dtype, shape, axis));
}

static void lower_dimension_size(HloSite *s) {
  const Node *x = hlo_value(s, 0).node;
  const int axis = expect_axis(s->ctx, hlo_int(s, "dimension"), x->shape.rank);
  hlo_give(s, ir_dim(s->b, DT_I32, node_dim(x, axis)));
}

static void lower_reshape(HloSite *s) {
  hlo_give(s, ir_reshape_checked(s->b, hlo_input(s, 0), result_shape(s, 1)));
}

static void lower_transpose(HloSite *s) {
  hlo_give(s, ir_permute(s->b, hlo_input(s, 0), hlo_ints(s, "permutation")));
}

static void lower_reverse(HloSite *s) {
  Node *x = hlo_input(s, 0);
  hlo_give(s, ir_reverse(s->b, x, expect_axes(s->ctx, hlo_ints(s, "dimensions"), x->shape.rank)));
}

static void lower_broadcast(HloSite *s) {
  hlo_give(s, ir_broadcast(s->b, hlo_input(s, 0), hlo_result_shape(s)));
}

static void lower_broadcast_in_dim(HloSite *s) {
  Builder *b = s->b;
  Node *x = hlo_input(s, 0);
  const Shape shape = result_shape(s, 1);
  const Ints axes = hlo_ints(s, "broadcast_dimensions");
  expect_range(s->ctx, "the length of broadcast_dimensions", axes.count, x->shape.rank,
               x->shape.rank);
  Shape kept = x->shape, spaced = SCALAR_SHAPE;
  int64_t order[MAX_RANK];
  int count = 0;
  for (int axis = 0; axis < shape.rank; axis++) {
    int from = 0;
    while (from < axes.count && axes.items[from] != axis)
      from++;
    const bool is_kept = from < axes.count && !dim_is(node_dim(x, from), 1);
    shape_push(s->ctx, &spaced, is_kept ? shape_dim(&shape, axis) : dim_fixed(1));
    if (is_kept)
      shape_set(s->ctx, &kept, from, shape_dim(&shape, axis));
    if (from < axes.count)
      order[count++] = from;
  }
  x = ir_permute(b, expect_shape(b, "operand", x, kept), (Ints){order, count});
  hlo_give(s, ir_broadcast(b, ir_reshape(b, x, spaced), shape));
}

static void lower_concatenate(HloSite *s) {
  const Nodes parts = hlo_parts(s->ctx, s->inputs);
  const int axis = expect_axis(s->ctx, hlo_int(s, "dimension"), hlo_input(s, 0)->shape.rank);
  hlo_give(s, ir_concat(s->b, parts.items, parts.count, axis));
}

static void lower_slice(HloSite *s) {
  Builder *b = s->b;
  Node *x = hlo_input(s, 0);
  const Dim *starts = size_for_each_axis(s, 1, "start_indices");
  const Dim *limits = size_for_each_axis(s, 2, "limit_indices");
  const Dim *steps = size_for_each_axis(s, 3, "strides");
  for (int axis = 0; axis < x->shape.rank; axis++) {
    const Dim limit =
        expect_size_in(b, "limit_indices", limits[axis], dim_fixed(0), node_dim(x, axis));
    const Dim start = expect_size_in(b, "start_indices", starts[axis], dim_fixed(0), limit);
    const int64_t step = fixed(s, "strides", steps[axis], 1);
    const Dim length = dim_max(s->ctx, dim_sub(s->ctx, limit, start), dim_fixed(0));
    x = ir_slice_along(b, x, axis, start, dim_ceil_over(s->ctx, length, step), step);
  }
  hlo_give(s, x);
}

static void lower_pad(HloSite *s) {
  Builder *b = s->b;
  Node *x = hlo_input(s, 0), *filler = expect_scalar(b, "padding_value", hlo_input(s, 1));
  const Dim *amounts[] = {size_for_each_axis(s, 2, "edge_padding_low"),
                          size_for_each_axis(s, 3, "edge_padding_high")};
  const Dim *between = size_for_each_axis(s, 4, "interior_padding");
  Padding padding = {0};
  Margins varying = {0};
  for (int axis = 0; axis < x->shape.rank; axis++) {
    padding.between[axis] = fixed(s, "interior_padding", between[axis], 0);
    for (int side = 0; side < 2; side++) {
      const Dim amount = amounts[side][axis];
      if (amount.extent)
        (side ? varying.after : varying.before)[axis] = expect_size(b, "padding", amount);
      else
        (side ? padding.after : padding.before)[axis] = amount.bound;
    }
  }
  hlo_give(s, ir_pad_by(b, ir_pad(b, x, filler, &padding), filler, &varying));
}

static Node **starts_from(const HloSite *s, int first) {
  const int rank = hlo_input(s, 0)->shape.rank;
  expect_range(s->ctx, "the number of start indices", s->inputs.count - first, rank, rank);
  Node **starts = NEW_ARRAY(s->ctx, Node *, rank);
  for (int axis = 0; axis < rank; axis++)
    starts[axis] =
        expect_scalar(s->b, "start", expect_integers(s->b, "start", hlo_input(s, first + axis)));
  return starts;
}

static void lower_dynamic_slice(HloSite *s) {
  hlo_give(s,
           ir_block_at(s->b, hlo_input(s, 0), starts_from(s, 1), sizes_from(s, 0, "slice_sizes")));
}

static void lower_dynamic_update(HloSite *s) {
  Node *x = hlo_input(s, 0), *block = expect_rank(s->b, "update", hlo_input(s, 1), x->shape.rank);
  ir_require_block(s->b, x, &block->shape);
  hlo_give(s, ir_dynamic_update(s->b, x, block, starts_from(s, 2)));
}

static void lower_gather(HloSite *s) {
  const GeneralGather gather = {hlo_int(s, "index_vector_dim"),
                                hlo_ints(s, "start_index_map"),
                                sizes_from(s, 2, "slice_sizes"),
                                hlo_ints(s, "collapsed_slice_dims"),
                                hlo_ints(s, "offset_dims"),
                                hlo_ints(s, "operand_batching_dims"),
                                hlo_ints(s, "start_indices_batching_dims")};
  hlo_give(s, ir_gather_general(s->b, hlo_input(s, 0), hlo_input(s, 1), &gather));
}

HloFamily hlo_movement = {
    {"constant", lower_constant, .keeps_narrow = true},
    {"iota", .lower = lower_iota},
    {"dynamic_iota", lower_iota, .variant = DYNAMIC},
    {"get_dimension_size", .lower = lower_dimension_size},
    {"reshape", lower_reshape, MOVES},
    {"dynamic_reshape", lower_reshape, DYNAMIC, MOVES},
    {"transpose", lower_transpose, MOVES},
    {"reverse", lower_reverse, MOVES},
    {"broadcast", lower_broadcast, MOVES},
    {"broadcast_in_dim", lower_broadcast_in_dim, MOVES},
    {"dynamic_broadcast_in_dim", lower_broadcast_in_dim, DYNAMIC, MOVES},
    {"concatenate", lower_concatenate, MOVES},
    {"slice", lower_slice, MOVES},
    {"real_dynamic_slice", lower_slice, DYNAMIC, MOVES},
    {"pad", lower_pad, MOVES},
    {"dynamic_pad", lower_pad, DYNAMIC, MOVES},
    {"dynamic_slice", lower_dynamic_slice, MOVES},
    {"dynamic_update_slice", lower_dynamic_update, MOVES},
    {"gather", lower_gather, MOVES},
    {"dynamic_gather", lower_gather, DYNAMIC, MOVES},
    {0},
};
