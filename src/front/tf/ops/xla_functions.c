// XLA's ops that take a function of scalars.
#include "ir/formula.h"
#include "lower/combine.h"
#include "tf/control.h"
#include "tf/ops/xla.h"

typedef struct {
  Frame *frame;
  Routine routine;
} Callee;

static Nodes run_callee(Builder *b, void *data, Nodes arguments) {
  const Callee *callee = data;
  Values values = {0};
  for (int i = 0; i < arguments.count; i++)
    PUSH(b->ctx, &values, tensor_value(arguments.items[i]));
  values = run_routine(callee->frame, callee->routine, values);
  Nodes results = {0};
  for (int i = 0; i < values.count; i++) {
    const Value value = checked_value(callee->frame, values.items[i]);
    if (value.kind != VALUE_TENSOR)
      fail(b->ctx, "expected its function to give real tensors");
    PUSH(b->ctx, &results, value.node);
  }
  return results;
}

static Callback function_in(const Call *c, const char *name) {
  const Callee callee = {c->frame, attribute_routine(c, name)};
  return (Callback){run_callee, duplicate(c->ctx, &callee, sizeof callee)};
}

static Nodes inputs_at(const Call *c, int first, int count) {
  return (Nodes){input_list(c, first, count), count, count};
}

static void lower_reduce(Call *c) {
  const int count = c->input_count / 2;
  give_all(c,
           ir_reduce_general(c->b, inputs_at(c, 0, count), inputs_at(c, count, count),
                             attribute_ints(c, "dimensions_to_reduce"), function_in(c, "reducer"))
               .items);
}

static void lower_reduce_window(Call *c) {
  const GeneralWindow window = {sizes_input(c, 2), sizes_input(c, 6), constant_ints(c, 3),
                                constant_ints(c, 4), constant_ints(c, 5)};
  give_all(c, ir_reduce_window(c->b, inputs_at(c, 0, 1), inputs_at(c, 1, 1), &window,
                               function_in(c, "computation"))
                  .items);
}

static void lower_select_and_scatter(Call *c) {
  const GeneralWindow window = {sizes_input(c, 1), sizes_input(c, 3),
                                .strides = constant_ints(c, 2)};
  const Callback keeps = function_in(c, "select"), combiner = function_in(c, "scatter");
  give(c, ir_select_and_scatter(c->b, input(c, 0), input(c, 4), input(c, 5), &window, keeps,
                                combiner));
}

static void lower_scatter(Call *c) {
  const XlaScatterAxes *axes = axes_attribute(c, &xla_scatter_axes__descriptor);
  const GeneralScatter scatter = {axes->coordinates,     LISTED(axes, indexed),
                                  LISTED(axes, offsets), LISTED(axes, inserted),
                                  LISTED(axes, batch),   LISTED(axes, index_batch)};
  give_all(c, ir_scatter_general(c->b, inputs_at(c, 0, 1), input(c, 1), inputs_at(c, 2, 1),
                                 &scatter, function_in(c, "update_computation"))
                  .items);
}

static void lower_sort(Call *c) {
  give_all(c, ir_sort_general(c->b, inputs_at(c, 0, c->input_count - 1), constant_int(c, -1),
                              function_in(c, "comparator"))
                  .items);
}

#define REDUCER "dimensions_to_reduce, reducer"
#define WINDOW "window_dimensions: Tindices, window_strides: Tindices, "

static const OpRow rows[] = {
    OP("XlaReduce", "input: T, init_value: T -> output: T", REDUCER, lower_reduce),
    OP("XlaVariadicReduce", "input: N*T, init_value: N*T -> output: N*T", REDUCER, lower_reduce),
    OP("XlaVariadicReduceV2", "inputs: *T, init_values: *T -> outputs: *T", REDUCER, lower_reduce),
    OP("XlaReduceWindow",
       "input: T, init_value: T, " WINDOW
       "base_dilations: Tindices, window_dilations: Tindices, padding: Tindices -> output: T",
       "computation", lower_reduce_window),
    OP("XlaSelectAndScatter",
       "operand: T, " WINDOW "padding: Tindices, source: T, init_value: T -> output: T",
       "select, scatter", lower_select_and_scatter),
    OP("XlaScatter", "operand: T, scatter_indices: Tindices, updates: T -> output: T",
       "update_computation, dimension_numbers, indices_are_sorted", lower_scatter),
    OP("XlaVariadicSort", "inputs: *T, dimension: int32 -> outputs: *T", "comparator, is_stable",
       lower_sort),
};

const OpFamily xla_function_ops = SIZED_FAMILY("XLA, by a function", rows);
