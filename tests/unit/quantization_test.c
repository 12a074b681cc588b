// Forms of quantised arithmetic that no .tflite has. Each test builds one, and checks that the pass
// keeps what the evaluator says it means, and finds the kernel meant. tests/tflite/ has the rest.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "../random/sample.h"
#include "ir/evaluate.h"
#include "ir/formula.h"
#include "ir/quantize.h"
#include "lower/dynamic.h"
#include "lower/layers.h"
#include "passes/passes.h"

#include <cmocka.h> // last, since it makes fail() a macro

typedef struct {
  Builder *b;
  Sample sample;
  uint64_t draws;
} Test;

static void begin_program(Test *t, Context *ctx) {
  t->sample = (Sample){.program = program_new(ctx)};
  t->b = builder_new(t->sample.program);
}

static int set_up(void **state) {
  Context *ctx = context_create();
  begin_program(*state = NEW(ctx, Test), ctx);
  return 0;
}

static int tear_down(void **state) {
  context_destroy(((Test *)*state)->b->ctx);
  return 0;
}

static int64_t below(Test *t, int64_t limit) {
  t->draws++;
  return (int64_t)(hash_bytes(&t->draws, sizeof t->draws, 0) % (uint64_t)limit);
}

static Tensor drawn(Test *t, DType dtype, Shape shape, double low, double high) {
  void *data = allocate(t->b->ctx, 1, tensor_bytes(dtype, &shape));
  for (int64_t i = 0; i < shape_count(&shape); i++)
    element_set_double(dtype, data, i, low + (high - low) * (double)below(t, 9973) / 9972);
  return (Tensor){dtype, shape, data};
}

static Node *input(Test *t, Tensor value) {
  PUSH(t->b->ctx, &t->b->program->inputs, (Port){"x", .dtype = value.dtype, .shape = value.shape});
  PUSH(t->b->ctx, &t->sample.params, value);
  return ir_param(t->b, value.dtype, value.shape);
}

static Node *real(Test *t, double value) { return ir_float(t->b, DT_F32, value); }
static Node *whole(Test *t, int64_t value) { return ir_int(t->b, DT_I32, value); }

static Node *activations(Test *t, Shape shape, double scale) {
  return ir_dequantize(t->b, input(t, drawn(t, DT_U8, shape, 0, 255)), real(t, scale),
                       whole(t, 121));
}

static Node *weights(Test *t, Shape shape, Shape blocks, int widest_zero) {
  Node *values = ir_const(t->b, drawn(t, DT_I8, shape, -127, 127));
  Node *scales = ir_const(t->b, drawn(t, DT_F32, blocks, 0.004, 0.008));
  return ir_dequantize(t->b, values, scales,
                       ir_const(t->b, drawn(t, DT_I8, blocks, -widest_zero, widest_zero)));
}

static Node *to_bytes(Test *t, Node *y, double scale, Rounding rounding) {
  return ir_quantize(t->b, y, real(t, scale), whole(t, -7), DT_I8, rounding);
}

static void output(Test *t, Node *y) {
  PUSH(t->b->ctx, &t->b->program->outputs, (Port){"y", .dtype = y->dtype, .shape = y->shape});
  PUSH(t->b->ctx, &t->b->program->body->results, y);
}

// With y as the only output. Integers may move by so many steps.
static Tensor lowered_for(Test *t, Node *y, int steps, const char *triple, const char *cpu) {
  output(t, y);
  const Tensor before = sample_evaluate(&t->sample).results.items[0];
  optimize(t->b->program, target_resolve(t->b->ctx, triple, cpu));
  const Tensor after = sample_evaluate(&t->sample).results.items[0];
  for (int64_t i = 0; i < node_count(y); i++) {
    const double expected = element_as_double(y->dtype, before.data, i);
    const double error = fabs(element_as_double(y->dtype, after.data, i) - expected);
    assert_true(error <= (dtype_is_float(y->dtype) ? 1e-4 * fmax(1, fabs(expected)) : steps));
  }
  return after;
}

static Tensor lowered(Test *t, Node *y, int steps) {
  return lowered_for(t, y, steps, "x86_64-linux-gnu", "x86-64-v3");
}

// The most elements of any node of that op and type that is left; OP_NONE stands for any op.
static int64_t largest(const Test *t, Op op, DType dtype) {
  const Nodes *nodes = &t->b->program->body->nodes;
  int64_t most = 0;
  for (int i = 0; i < nodes->count; i++)
    if ((!op || nodes->items[i]->op == op) && nodes->items[i]->dtype == dtype &&
        node_count(nodes->items[i]) > most)
      most = node_count(nodes->items[i]);
  return most;
}

static void ties_and_ends_follow_the_rounding(void **state) {
  Test *t = *state;
  const float values[] = {1, 3, 5, -1, -3, 2.2F, 999, -INFINITY};
  const int8_t even[] = {-7, -5, -5, -7, -9, -6, 127, -128};
  const int8_t away[] = {-6, -5, -4, -8, -9, -6, 127, -128};
  for (int i = 0; i < 4; i++) {
    begin_program(t, t->b->ctx);
    Node *x = input(t, (Tensor){DT_F32, SHAPE(COUNT_OF(values)), values});
    Node *scale = i & 2 ? input(t, drawn(t, DT_F32, SCALAR_SHAPE, 2, 2)) : real(t, 2);
    Node *y =
        ir_quantize(t->b, x, scale, whole(t, -7), DT_I8, i & 1 ? ROUNDING_AWAY : ROUNDING_EVEN);
    assert_memory_equal(lowered(t, y, 0).data, i & 1 ? away : even, sizeof even);
  }
}

static void nan_is_stored_as_the_zero_point(void **state) {
  Test *t = *state;
  const uint32_t nans[] = {0x7fc00000, 0xffc00000, 0x7fc00123, 0xffffffff};
  const int8_t expected[] = {-7, -7, -7, -7};
  for (int i = 0; i < 16; i++) {
    begin_program(t, t->b->ctx);
    Node *x = input(t, (Tensor){DT_F32, SHAPE(COUNT_OF(nans)), nans});
    x = i & 4 ? ir_clamp(t->b, x, 4, 6) : x;
    Node *scale = i & 8 ? input(t, drawn(t, DT_F32, SCALAR_SHAPE, 2, 2)) : real(t, 2);
    Node *y = ir_quantize(t->b, x, scale, whole(t, -7), DT_I8, (Rounding)(i & 3));
    assert_memory_equal(lowered(t, y, 0).data, expected, sizeof expected);
  }
}

// Without a clamp, the tie at the top of a range round zero would wrap.
static void the_ends_of_a_range_fit(void **state) {
  Test *t = *state;
  const float values[][3] = {{-127.5F, 0, 127.5F}, {-126.5F, 1, 128.5F}, {-3e38F, 0, 3e38F}};
  for (int i = 0; i < 3; i++) {
    begin_program(t, t->b->ctx);
    Node *x = input(t, (Tensor){DT_F32, SHAPE(3, 3), values});
    x = i == 2 ? absolute(t->b, x) : x;
    Node *y = ir_quantized_by_range(t->b, x, AXIS(1), i ? RANGE_ASYMMETRIC : RANGE_SYMMETRIC);
    lowered(t, y->operands[0], 1);
  }
}

static void a_concat_is_rounded_in_parts(void **state) {
  Test *t = *state;
  Builder *b = t->b;
  Node *turned = ir_move_axis(b, input(t, drawn(t, DT_F32, SHAPE(1, 8, 64, 64), -2, 1)), 1, 3);
  Node *skip = ir_with(b, OP_MAX, input(t, drawn(t, DT_F32, SHAPE(1, 64, 64, 2), -9, 3.1)), 0);
  Node *x = joined(b, turned, skip, 3);
  const Node *real = ir_quantized_by_range(b, x, all_axes(x), RANGE_ASYMMETRIC);
  const Tensor bytes = lowered(t, real->operands[0], 1);
  int counts[256] = {0};
  for (int64_t i = 0; i < node_count(x); i++)
    counts[element_as_int(DT_I8, bytes.data, i) + 128]++;
  assert_in_range(counts[0], 1, 200);
  assert_in_range(counts[255], 1, 30);
  assert_false(largest(t, OP_CONCAT, DT_F32));
}

static void blocks_have_their_own_scales(void **state) {
  Test *t = *state;
  Node *x = input(t, (Tensor){DT_I8, SHAPE(2, 4), (int8_t[]){1, 2, 3, 4, 5, 6, 7, 8}});
  Node *scales = ir_const(t->b, (Tensor){DT_F32, SHAPE(2, 2), (float[]){1, 10, 100, 0.5F}});
  Node *zeros = ir_const(t->b, (Tensor){DT_I8, SHAPE(2, 1), (int8_t[]){0, 4}});
  const float expected[] = {1, 2, 30, 40, 100, 200, 1.5F, 2};
  assert_memory_equal(lowered(t, ir_dequantize(t->b, x, scales, zeros), 0).data, expected,
                      sizeof expected);
}

static void a_channels_first_layer_with_a_float_bias_runs_in_integers(void **state) {
  Test *t = *state;
  for (Rounding rounding = ROUNDING_ANY; rounding <= ROUNDING_FIXED; rounding++) {
    begin_program(t, t->b->ctx);
    Builder *b = t->b;
    Node *x = ir_move_axis(b, activations(t, SHAPE(1, 5, 6, 7), 0.01), 1, 3);
    x = ir_pad(b, x, real(t, 0), &(Padding){.before = {0, 1}});
    Node *filter =
        ir_transpose(b, weights(t, SHAPE(9, 5, 3, 3), SHAPE(9, 1, 1, 1), 20), (int[]){2, 3, 1, 0});
    Node *y = ir_conv(b, x, filter, (Window){.before = {0, 1}, .after = {1, 1}}, DT_F32);
    y = ir_add(b, y, ir_const(b, drawn(t, DT_F32, SHAPE(9), -1, 1)));
    lowered(t, to_bytes(t, ir_clamp(b, ir_move_axis(b, y, 3, 1), -2, 6), 0.05, rounding), 1);
    assert_true(largest(t, OP_CONV, DT_I32));
    assert_false(largest(t, OP_CONV, DT_F32));
  }
}

static void rows_quantised_at_run_time_are_multiplied_in_integers(void **state) {
  Test *t = *state;
  Builder *b = t->b;
  Node *x = input(t, drawn(t, DT_F32, SHAPE(2, 3, 40), -1, 3));
  Node *low = ir_reduce(b, OP_MIN, x, AXIS(2));
  Node *scale = times(b, ir_sub(b, ir_reduce(b, OP_MAX, x, AXIS(2)), low), 1 / 256.0);
  Node *zero = ir_convert(b, negated(b, ir_div(b, low, scale)), DT_U8);
  x = ir_dequantize(b, ir_quantize(b, x, scale, zero, DT_U8, ROUNDING_EVEN), scale, zero);
  lowered(t, ir_dot(b, x, weights(t, SHAPE(40, 7), SHAPE(7), 9), DT_F32), 0);
  assert_true(largest(t, OP_DOT, DT_I32));
  assert_false(largest(t, OP_DOT, DT_F32));
}

static void a_range_is_spread_over_all_steps(void **state) {
  Test *t = *state;
  const float values[] = {-1, 0.5F, 254, 0, 0, 0, -3, -1, -2, 1e38F, -3e38F, 3e38F};
  for (RangeKind kind = RANGE_ASYMMETRIC; kind <= RANGE_SYMMETRIC; kind++) {
    begin_program(t, t->b->ctx);
    Node *x = input(t, (Tensor){DT_F32, SHAPE(4, 3), values});
    output(t, ir_quantized_by_range(t->b, x, AXIS(1), kind));
    optimize(t->b->program, target_resolve(t->b->ctx, NULL, NULL));
    const float *rounded = sample_evaluate(&t->sample).results.items[0].data;
    const double widths[2][4] = {{255, 0, 3, 6e38}, {508, 0, 6, 6e38}};
    for (int i = 0; i < COUNT_OF(values); i++)
      assert_true(fabsf(rounded[i] - values[i]) <= widths[kind][i / 3] / 500);
  }
}

static void images_are_padded_with_their_own_zero_points(void **state) {
  Test *t = *state;
  for (int batch = 1; batch <= 2; batch++) {
    begin_program(t, t->b->ctx);
    Builder *b = t->b;
    Node *zero = input(t, drawn(t, DT_I32, SHAPE(batch, 1, 1, 1), -99, 99));
    Node *x = ir_dequantize(b, input(t, drawn(t, DT_I8, SHAPE(batch, 4, 5, 3), -128, 127)),
                            real(t, 0.01), zero);
    Node *filter = weights(t, SHAPE(3, 3, 3, 4), SHAPE(4), 9);
    Node *y = ir_conv(b, x, filter, (Window){.before = {1, 2}, .after = {1}}, DT_F32);
    lowered_for(t, y, 0, "x86_64-linux-gnu", "cascadelake");
    assert_false(largest(t, OP_NONE, DT_I16) || largest(t, OP_CONV, DT_F32));
  }
}

static void weights_in_blocks_are_never_widened_whole(void **state) {
  Test *t = *state;
  for (int trial = 0; trial < 8; trial++) {
    begin_program(t, t->b->ctx);
    const Shape rows = SHAPE(2, 1, 64);
    Node *x = trial & 1 ? activations(t, rows, 0.01) : input(t, drawn(t, DT_F32, rows, -1, 1));
    Node *w = weights(t, SHAPE(64, 40), SHAPE(trial == 2 ? 1 : 4, 40), trial & 2 ? 9 : 0);
    Node *y = ir_dot(t->b, x, w, DT_F32);
    lowered(t, trial & 4 ? ir_slice_axis(t->b, y, 2, 3, 10) : y, 0);
    assert_true(largest(t, OP_MUL, DT_F32) <= (int64_t)2 * 64);
  }
}

static void an_int4_table_takes_half_a_byte_an_element(void **state) {
  Test *t = *state;
  Builder *b = t->b;
  Node *table = ir_dequantize(b, ir_const(b, drawn(t, DT_I8, SHAPE(100, 64), -8.9, 7.9)),
                              ir_const(b, drawn(t, DT_F32, SHAPE(100, 2), 1, 2)), NULL);
  lowered(t, ir_gather(b, table, input(t, drawn(t, DT_I32, SHAPE(5), 0, 99)), 0, 0), 0);
  assert_int_equal(largest(t, OP_CONST, DT_U8), 100 * 32);
  assert_int_equal(largest(t, OP_NONE, DT_I8), 5 * 64);
}

static void a_look_up_widens_only_its_rows(void **state) {
  Test *t = *state;
  Node *rows = input(t, drawn(t, DT_I32, SHAPE(2, 2), -5, 120));
  lowered(t, ir_gather(t->b, weights(t, SHAPE(100, 64), SHAPE(50, 2), 9), rows, 0, 0), 0);
  assert_int_equal(largest(t, OP_NONE, DT_F32), 4 * 64);
}

static void a_microcontroller_joins_and_pools_without_floats(void **state) {
  Test *t = *state;
  Builder *b = t->b;
  Node *x = activations(t, SHAPE(1, 6, 6, 4), 0.02);
  Node *y = activations(t, SHAPE(1, 3, 3, 2), 0.03);
  x = ir_pool(b, OP_MAX, x, (Window){.size = {2, 2}, .stride = {2, 2}});
  y = ir_concat(b, (Node *[]){x, ir_unary(b, OP_TANH, y), ir_reduce(b, OP_MIN, y, AXIS(3))}, 3, 3);
  lowered_for(t, to_bytes(t, y, 0.025, ROUNDING_ANY), 1, "thumbv7em-none-eabi", "cortex-m4");
  assert_false(largest(t, OP_NONE, DT_F32));
}

static void sizes_may_vary(void **state) {
  Test *t = *state;
  Builder *b = t->b;
  Context *ctx = b->ctx;
  const Dim batch = dim_named(ctx, "batch", 1, 3), length = dim_named(ctx, "length", 1, 5);
  Node *x = input(t, drawn(t, DT_F32, DIMS(ctx, batch, length, dim_fixed(16)), -1, 1));
  Node *scale = times(b, ir_reduce(b, OP_MAX, absolute(b, x), AXIS(2)), 1 / 128.0);
  x = ir_dequantize(b, ir_quantize(b, x, scale, NULL, DT_I8, ROUNDING_EVEN), scale, NULL);
  x = to_bytes(t, ir_dot(b, x, weights(t, SHAPE(16, 8), SHAPE(8), 0), DT_F32), 0.03, ROUNDING_EVEN);
  x = ir_dequantize(b, x, real(t, 0.03), whole(t, -7));
  x = ir_dot(b, x, weights(t, SHAPE(8, 4), SHAPE(4), 5), DT_F32);
  x = ir_add(b, x, ir_const(b, drawn(t, DT_F32, SHAPE(4), -1, 1)));
  output(t, to_bytes(t, x, 0.05, ROUNDING_ANY));

  SizeValues sizes = {0};
  size_set(ctx, &sizes, batch.extent, 2);
  size_set(ctx, &sizes, length.extent, 3);
  int8_t results[2][3 * 5 * 4];
  for (int i = 0; i < 2; i++) {
    if (i)
      optimize(b->program, target_resolve(ctx, NULL, NULL));
    evaluate_program_at(b->program, &sizes, &t->sample.params.items[0].data,
                        (void *[]){results[i]});
  }
  for (int i = 0; i < 2 * 3 * 4; i++)
    assert_in_range(results[1][i] - results[0][i] + 1, 0, 2);
  assert_false(largest(t, OP_DOT, DT_F32));
}

static int64_t divisor_of(Test *t, int64_t size) {
  int64_t divisor = 1 + below(t, size);
  while (size % divisor)
    divisor--;
  return divisor;
}

static Node *moved_at_random(Test *t, Node *x) {
  const int axis = (int)below(t, 3);
  const int64_t first = divisor_of(t, node_count(x)), second = divisor_of(t, node_count(x) / first);
  const int64_t start = below(t, dimension(x, axis));
  switch (below(t, 6)) {
  case 0:
    return ir_move_axis(t->b, x, axis, (int)below(t, 3));
  case 1:
    return ir_slice_axis(t->b, x, axis, start, dimension(x, axis) - start);
  case 2:
    return ir_reverse(t->b, x, AXIS(axis));
  case 3:
    return joined(t->b, x, ir_reverse(t->b, x, AXIS(2)), axis);
  case 4:
    return ir_gather(t->b, x, ir_const(t->b, drawn(t, DT_I32, SHAPE(4), -1, 9)), axis, 0);
  default:
    return ir_reshape(t->b, x, SHAPE(first, second, node_count(x) / first / second));
  }
}

static void elements_keep_their_scales_wherever_they_move(void **state) {
  Test *t = *state;
  for (int trial = 0; trial < 300; trial++) {
    begin_program(t, t->b->ctx);
    const Shape shape = SHAPE(4, 6, 8);
    Shape blocks = shape;
    for (int i = 0; i < shape.rank; i++)
      blocks.dims[i] = below(t, 2) ? 1 : divisor_of(t, shape.dims[i]);
    Node *x = weights(t, shape, blocks, 9 * (trial & 1));
    for (int i = 0; i < 3; i++)
      x = moved_at_random(t, x);
    lowered(t, x, 0);
  }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(ties_and_ends_follow_the_rounding),
      TEST(nan_is_stored_as_the_zero_point),
      TEST(the_ends_of_a_range_fit),
      TEST(a_concat_is_rounded_in_parts),
      TEST(blocks_have_their_own_scales),
      TEST(a_channels_first_layer_with_a_float_bias_runs_in_integers),
      TEST(rows_quantised_at_run_time_are_multiplied_in_integers),
      TEST(a_range_is_spread_over_all_steps),
      TEST(images_are_padded_with_their_own_zero_points),
      TEST(weights_in_blocks_are_never_widened_whole),
      TEST(an_int4_table_takes_half_a_byte_an_element),
      TEST(a_look_up_widens_only_its_rows),
      TEST(a_microcontroller_joins_and_pools_without_floats),
      TEST(sizes_may_vary),
      TEST(elements_keep_their_scales_wherever_they_move),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
