// The ops of graphs that were built for XLA. Its slices and control flow are with their like.
#include "tf/ops/xla.h"

#include "ir/formula.h"
#include "lower/general.h"
#include "lower/math.h"
#include "lower/philox.h"

const void *axes_attribute(const Call *c, const MessageType *type) {
  const AttrValue *value = node_def_attr_of(c->node, "dimension_numbers", ATTR_VALUE__VALUE_S);
  if (!value)
    fail(c->ctx, "expected a string in the attribute 'dimension_numbers'");
  return proto_parse_binary(c->ctx, type, (Bytes){value->s.data, value->s.len});
}

static DType result_type(const Call *c) {
  return has_attribute(c, "preferred_element_type") ? attribute_dtype(c, "preferred_element_type")
                                                    : input(c, 0)->dtype;
}

static void lower_dot(Call *c) {
  const XlaDotAxes *axes = axes_attribute(c, &xla_dot_axes__descriptor);
  const DotAxes left = {LISTED(axes, left_batch), LISTED(axes, left_summed)};
  const DotAxes right = {LISTED(axes, right_batch), LISTED(axes, right_summed)};
  give(c, ir_dot_general(c->b, input(c, 0), left, input(c, 1), right, result_type(c)));
}

static void lower_einsum(Call *c) {
  give(c, ir_einsum(c->b, attribute_string(c, "equation"), input_list(c, 0, 2), 2));
}

// The spatial axes, with so many of the two others before them and the rest after.
static Ints around(const Call *c, Ints spatial, int before, int64_t first, int64_t second) {
  int64_t *axes = NEW_ARRAY(c->ctx, int64_t, spatial.count + 2);
  for (int i = 0; i < spatial.count; i++)
    axes[before + i] = spatial.items[i];
  axes[before ? 0 : spatial.count] = first;
  axes[spatial.count + 1] = second;
  return (Ints){axes, spatial.count + 2};
}

static void lower_conv(Call *c) {
  const XlaConvAxes *axes = axes_attribute(c, &xla_conv_axes__descriptor);

  const GeneralConv conv = {
      around(c, LISTED(axes, input_spatial), 1, axes->input_batch, axes->input_channels),
      around(c, LISTED(axes, filter_spatial), 0, axes->filter_inputs, axes->filter_outputs),
      around(c, LISTED(axes, output_spatial), 1, axes->output_batch, axes->output_channels),
      constant_ints(c, 2),
      sizes_input(c, 3),
      constant_ints(c, 4),
      constant_ints(c, 5),
      constant_int(c, 6),
      has_attribute(c, "batch_group_count") ? attribute_int(c, "batch_group_count") : 1};
  give(c, ir_conv_general(c->b, input(c, 0), input(c, 1), &conv, result_type(c)));
}

static void lower_gather(Call *c) {
  const XlaGatherAxes *axes = axes_attribute(c, &xla_gather_axes__descriptor);

  const GeneralGather gather = {axes->coordinates,        LISTED(axes, indexed),
                                sizes_input(c, 2),        LISTED(axes, collapsed),
                                LISTED(axes, offsets),    LISTED(axes, operand_batch),
                                LISTED(axes, index_batch)};
  give(c, ir_gather_general(c->b, input(c, 0), input(c, 1), &gather));
}

static int64_t pad_amount(const Call *c, int place, int axis, int64_t lowest) {
  const Ints amounts = constant_ints_of(c, place, input(c, 0)->shape.rank);
  return checked_range(c, input_name(c, place), amounts.items[axis], lowest, INT32_MAX);
}

static void lower_pad(Call *c) {
  Padding padding = {0};
  for (int axis = 0; axis < input(c, 0)->shape.rank; axis++) {
    padding.before[axis] = pad_amount(c, 2, axis, -INT32_MAX);
    padding.after[axis] = pad_amount(c, 3, axis, -INT32_MAX);
    padding.between[axis] = pad_amount(c, 4, axis, 0);
  }
  give(c, ir_pad(c->b, input(c, 0), input_scalar(c, 1), &padding));
}

// Each input in the order of the first.
static void lower_sort(Call *c) {
  Node *keys = input_of_rank_at_least(c, 0, 1);
  Node *order = ir_argsort(c->b, keys, false, channel_count(keys));
  for (int i = 0; i < c->input_count; i++)
    give(c,
         ir_gather(c->b, input_shaped(c, i, keys->shape), order, last_axis(keys), last_axis(keys)));
}

static void lower_reduce_precision(Call *c) {
  give(c, ir_reduce_precision(c->b, input(c, 0), attribute_int(c, "exponent_bits"),
                              attribute_int(c, "mantissa_bits")));
}

static void lower_random_bits(Call *c) {
  enum { THREE_FRY = 2 };
  if (constant_int(c, 0) == THREE_FRY)
    refuse(c, "only Philox is supported");
  const Draw draw = philox_draw(c->b, input(c, 1), attribute_dtype(c, "dtype"), shape_input(c, 2));
  give(c, draw.state);
  give(c, draw.bits);
}

// The operand of lower rank gets axes of 1 wherever the list names none.
static void lower_broadcast_helper(Call *c) {
  Node *sides[] = {input(c, 0), input(c, 1)};
  const int lesser = sides[1]->shape.rank < sides[0]->shape.rank, rank = sides[!lesser]->shape.rank;
  const Ints listed = constant_ints(c, 2);
  const Axes axes = expect_axes(c->ctx, listed, rank);
  if (listed.count)
    expect_rank(c->b, input_name(c, lesser), sides[lesser], __builtin_popcount(axes));
  for (int axis = 0; listed.count && axis < rank; axis++)
    if (!(axes & AXIS(axis)))
      sides[lesser] = ir_insert_axis(c->b, sides[lesser], axis);
  give_all(c, sides);
}

static void lower_set_bound(Call *c) {
  const int64_t bound = constant_int_in(c, 1, 0, INT32_MAX);
  check(c, is_at_most(c->b, input(c, 0), (double)bound), "it is past its bound");
  give(c, ir_with(c->b, OP_MIN, input(c, 0), (double)bound));
}

static void lower_set_size(Call *c) {
  const int axis = constant_axis(c, 1, input(c, 0)->shape.rank);
  const Dim size = expect_size_in(c->b, "size", ir_rank_count(c->b, input(c, 2), input(c, 0), axis),
                                  dim_fixed(0), node_dim(input(c, 0), axis));
  give(c, ir_slice_along(c->b, input(c, 0), axis, dim_fixed(0), size, 1));
}

static void lower_replica_id(Call *c) { give(c, ir_int(c->b, DT_I32, 0)); }

static void lower_alias(Call *c) {
  for (int i = 0; i < c->input_count; i++)
    give_value(c, c->inputs[i]);
}

#define PRODUCT "dimension_numbers, precision_config"
#define WINDOW                                                                                     \
  ", window_strides: Tindices, padding: Tindices, lhs_dilation: Tindices, rhs_dilation: "          \
  "Tindices, feature_group_count: Tindices"
#define ALIAS lower_alias, .takes_opaque = true, .follows_sizes = true

static const OpRow rows[] = {
    OP("XlaDot", "lhs: T, rhs: T -> output: T", PRODUCT, lower_dot, .follows_sizes = true),
    OP("XlaDotV2", "lhs: LhsT, rhs: RhsT -> output: preferred_element_type", PRODUCT, lower_dot,
       .follows_sizes = true),
    OP("XlaEinsum", "a: T, b: T -> product: T", "equation", lower_einsum, .follows_sizes = true),
    OP("XlaConv", "lhs: T, rhs: T" WINDOW " -> output: T", PRODUCT, lower_conv),
    OP("XlaConvV2", "lhs: LhsT, rhs: RhsT" WINDOW " -> output: preferred_element_type",
       PRODUCT ", batch_group_count=1", lower_conv),
    OP("XlaGather", "operand: T, start_indices: Tindices, slice_sizes: Tindices -> output: T",
       "dimension_numbers, indices_are_sorted", lower_gather),
    OP("XlaPad",
       "input: T, padding_value: T, padding_low: Tindices, padding_high: Tindices, "
       "padding_interior: Tindices -> output: T",
       "", lower_pad),
    OP("XlaSort", "input: T -> output: T", "", lower_sort),
    OP("XlaKeyValueSort", "keys: K, values: V -> sorted_keys: K, sorted_values: V", "", lower_sort),
    OP("XlaReducePrecision", "operand: T -> output: T", "exponent_bits, mantissa_bits",
       lower_reduce_precision, .follows_sizes = true),
    OP("XlaRngBitGenerator",
       "algorithm: int32, initial_state: uint64, shape: Tshape -> output_key: uint64, output: "
       "dtype",
       "dtype=uint64, Tshape=int32", lower_random_bits, .follows_sizes = true),
    OP("XlaBroadcastHelper",
       "lhs: T, rhs: T, broadcast_dims: Tindices -> lhs_output: T, rhs_output: T", "",
       lower_broadcast_helper, .follows_sizes = true),
    OP("XlaSetBound", "input: int32, bound: int32 -> output: int32", "", lower_set_bound,
       .follows_sizes = true),
    OP("XlaSetDynamicDimensionSize", "input: T, dim_index: int32, size: int32 -> output: T", "",
       lower_set_size, .follows_sizes = true),
    OP("XlaReplicaId", " -> id: int32", "", lower_replica_id),
    OP("XlaSharding", "input: T -> output: T", "sharding='', unspecified_dims=[]", ALIAS),
    OP("XlaOptimizationBarrier", "input: *T -> output: *T", "", ALIAS),
};

const OpFamily xla_ops = OP_FAMILY("XLA", rows);
