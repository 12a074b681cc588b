// Ops that take a function of scalars, and the custom calls that rank.
#include "stablehlo/ops/site.h"

// A region of the op, or for a custom call the function that it names.
typedef struct {
  const HloSite *s;
  int region;
  Values tensors; // it takes so many elements of each
  int rounds;
  bool is_comparator; // so both elements of a tensor come together
} Body;

static Nodes build_body(Builder *b, void *data, Nodes scalars) {
  const Body *body = data;
  const HloSite *s = body->s;
  const int count = body->tensors.count;
  Values like = {0};
  for (int i = 0; i < body->rounds * count; i++)
    PUSH(b->ctx, &like, body->tensors.items[body->is_comparator ? i / 2 : i % count]);
  // The parts of two complex numbers come as both real ones, then both imaginary ones.
  Nodes ordered = {
      duplicate(b->ctx, (const void *)scalars.items, sizeof(Node *) * (size_t)scalars.count),
      scalars.count, scalars.count};
  for (int i = 0, at = 0; body->is_comparator && i < count; i++, at += 2)
    if (body->tensors.items[i].kind == VALUE_COMPLEX) {
      ordered.items[at + 1] = scalars.items[at + 2];
      ordered.items[at + 2] = scalars.items[at + 1];
      at += 2;
    }
  const Values arguments = hlo_from_parts(b->ctx, ordered, like);
  const HloAttribute *called = hlo_attribute(s->op, "called_computations");
  if (called && called->fields.count)
    return hlo_parts(
        b->ctx, hlo_call(s->im, hlo_function(s->im, called->fields.items[0].value), arguments));
  return hlo_parts(b->ctx, hlo_run_region(s, body->region, arguments));
}

static Callback callback(Body body) {
  return (Callback){build_body, duplicate(body.s->ctx, &body, sizeof body)};
}

static Callback combiner(const HloSite *s, int region, Values tensors) {
  return callback((Body){s, region, tensors, .rounds = 2});
}

static Callback comparator(const HloSite *s, Values tensors) {
  return callback((Body){s, 0, tensors, 2, .is_comparator = true});
}

// The inputs start with one tensor for each result.
static Values tensors_of(const HloSite *s) {
  hlo_result_type(s, 0);
  return hlo_values(s, 0, hlo_result_count(s));
}

// The function may work in a wider type than the tensors have, which is then its results'.
static Nodes promoted(const HloSite *s, int first) {
  const Values given = hlo_values(s, first, hlo_result_count(s));
  Values values = {0};
  for (int i = 0; i < given.count; i++) {
    Value value = given.items[i];
    const DType dtype = hlo_result_type(s, i)->dtype;
    if (value.kind == VALUE_TENSOR && dtype != DT_C64)
      value.node = ir_convert(s->b, value.node, dtype);
    PUSH(s->ctx, &values, value);
  }
  return hlo_parts(s->ctx, values);
}

static void give_all(HloSite *s, Nodes parts) {
  s->outputs = hlo_from_parts(s->ctx, parts, tensors_of(s));
}

static void lower_reduce(HloSite *s) {
  const Values tensors = tensors_of(s);
  give_all(s, ir_reduce_general(s->b, promoted(s, 0), promoted(s, tensors.count),
                                hlo_ints(s, "dimensions"), combiner(s, 0, tensors)));
}

static GeneralWindow window_of(const HloSite *s) {
  return (GeneralWindow){dims_from(s->ctx, hlo_ints(s, "window_dimensions")),
                         dims_from(s->ctx, hlo_ints(s, "padding")), hlo_ints(s, "window_strides"),
                         hlo_ints(s, "base_dilations"), hlo_ints(s, "window_dilations")};
}

static void lower_reduce_window(HloSite *s) {
  const Values tensors = tensors_of(s);
  const GeneralWindow window = window_of(s);
  give_all(s, ir_reduce_window(s->b, promoted(s, 0), promoted(s, tensors.count), &window,
                               combiner(s, 0, tensors)));
}

// Where the window's size is fixed, padding that varies is added beforehand.
static void pad_beforehand(Builder *b, Nodes tensors, Nodes initial, const GeneralWindow *window) {
  const int rank = tensors.items[0]->shape.rank;
  if (window->sizes.count != rank || window->padding.count != 2 * rank ||
      window->input_dilations.count != rank || initial.count != tensors.count)
    return;
  Margins margins = {0};
  for (int i = 0; i < 2 * rank; i++) {
    Dim *amount = &window->padding.items[i];
    if (!amount->extent || window->sizes.items[i / 2].extent ||
        window->input_dilations.items[i / 2] != 1)
      continue;
    (i % 2 ? margins.after : margins.before)[i / 2] = expect_size(b, "padding", *amount);
    *amount = dim_fixed(0);
  }
  for (int i = 0; i < tensors.count; i++)
    tensors.items[i] =
        ir_pad_by(b, expect_rank(b, "operand", tensors.items[i], rank), initial.items[i], &margins);
}

static void lower_dynamic_reduce_window(HloSite *s) {
  Builder *b = s->b;
  const Values tensors = tensors_of(s);
  const int first = 2 * tensors.count;
  const GeneralWindow window = {hlo_sizes(s, first, "window_dimensions"),
                                hlo_sizes(s, first + 4, "padding"),
                                known_ints(b, "window_strides", hlo_input(s, first + 1)),
                                known_ints(b, "base_dilations", hlo_input(s, first + 2)),
                                known_ints(b, "window_dilations", hlo_input(s, first + 3))};
  const Nodes parts = promoted(s, 0), initial = promoted(s, tensors.count);
  pad_beforehand(b, parts, initial, &window);
  give_all(s, ir_reduce_window(b, parts, initial, &window, combiner(s, 0, tensors)));
}

static void lower_select_and_scatter(HloSite *s) {
  const Values one = hlo_values(s, 0, 1);
  const GeneralWindow window = window_of(s);
  hlo_give(s, ir_select_and_scatter(s->b, hlo_input(s, 0), hlo_input(s, 1), hlo_input(s, 2),
                                    &window, combiner(s, 0, one), combiner(s, 1, one)));
}

static void lower_scatter(HloSite *s) {
  const Values tensors = tensors_of(s);
  const GeneralScatter scatter = {
      hlo_int(s, "index_vector_dim"),     hlo_ints(s, "scatter_dims_to_operand_dims"),
      hlo_ints(s, "update_window_dims"),  hlo_ints(s, "inserted_window_dims"),
      hlo_ints(s, "input_batching_dims"), hlo_ints(s, "scatter_indices_batching_dims")};
  give_all(s,
           ir_scatter_general(s->b, promoted(s, 0), hlo_input(s, tensors.count),
                              promoted(s, tensors.count + 1), &scatter, combiner(s, 0, tensors)));
}

static void lower_map(HloSite *s) {
  hlo_value(s, 0);
  const Nodes parts = ir_map_general(s->b, hlo_parts(s->ctx, s->inputs),
                                     callback((Body){s, 0, s->inputs, .rounds = 1}));
  expect_range(s->ctx, "the number of results", parts.count, 1, 2);
  hlo_give_value(s, parts.count == 2 ? complex_value(parts.items[0], parts.items[1])
                                     : tensor_value(parts.items[0]));
}

static void lower_sort(HloSite *s) {
  const Values tensors = tensors_of(s);
  give_all(s, ir_sort_general(s->b, hlo_parts(s->ctx, tensors), hlo_int(s, "dimension"),
                              comparator(s, tensors)));
}

// A k that varies comes after the tensor.
static Dim count_wanted(const HloSite *s, int place, const char *name) {
  return place < s->inputs.count ? read_size(s->b, name, hlo_input(s, place))
                                 : dim_fixed(hlo_int(s, name));
}

static void lower_top_k(HloSite *s) {
  Builder *b = s->b;
  Node *x = expect_rank_at_least(b, "operand", hlo_input(s, 0), 1);
  const HloAttribute *largest = hlo_setting(s, "largest");
  const int last = last_axis(x);
  Node *keys = x->dtype == DT_BOOL ? ir_convert(b, x, DT_U8) : ir_total_order_key(b, x);
  Node *indices =
      ir_top_k(b, keys, last, count_wanted(s, 1, "k"), !largest || largest->integer).indices;
  hlo_give(s, ir_gather(b, x, indices, last, last));
  hlo_give(s, indices);
}

// The exact answer is as good as any. Without aggregation, the result's type says how many to give.
static void lower_approximate_top_k(HloSite *s) {
  Builder *b = s->b;
  const Values tensors = tensors_of(s);
  const int axis = expect_axis(s->ctx, hlo_int(s, "reduction_dim"), hlo_input(s, 0)->shape.rank);
  const int64_t declared = hlo_result_type(s, 0)->shape.dims[axis];
  const Dim count =
      declared >= 0 ? dim_fixed(declared) : count_wanted(s, 2 * tensors.count, "top_k");
  const Nodes sorted = ir_sort_general(b, hlo_parts(s->ctx, tensors), axis, comparator(s, tensors));
  for (int i = 0; i < sorted.count; i++)
    sorted.items[i] = ir_slice_along(
        b, sorted.items[i], axis, dim_fixed(0),
        expect_size_in(b, "top_k", count, dim_fixed(0), node_dim(sorted.items[i], axis)), 1);
  give_all(s, sorted);
}

HloFamily hlo_folds = {
    {"reduce", .lower = lower_reduce},
    {"reduce_window", .lower = lower_reduce_window},
    {"select_and_scatter", .lower = lower_select_and_scatter},
    {"scatter", .lower = lower_scatter},
    {"map", .lower = lower_map},
    {"sort", .lower = lower_sort},
    {"@stablehlo.dynamic_reduce_window", .lower = lower_dynamic_reduce_window},
    {"@chlo.top_k", .lower = lower_top_k},
    {"@mhlo.topk", .lower = lower_top_k},
    {"@stablehlo.dynamic_top_k", .lower = lower_top_k},
    {"@ApproxTopK", .lower = lower_approximate_top_k},
    {"@stablehlo.dynamic_approx_top_k", .lower = lower_approximate_top_k},
    {0},
};
