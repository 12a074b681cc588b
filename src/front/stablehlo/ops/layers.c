// Products, convolutions, normalisation and Fourier transforms.
#include "lower/layers.h"
#include "lower/general.h"
#include "stablehlo/ops/site.h"

typedef Node *Product(const HloSite *s, Node *x, Node *y, DType dtype);

static void give_product(HloSite *s, Product *product) {
  Builder *b = s->b;
  const DType dtype = hlo_result_type(s, 0)->dtype;
  if (dtype == DT_BOOL) {
    hlo_give(s, ir_convert(b,
                           product(s, ir_convert(b, hlo_input(s, 0), DT_I32),
                                   ir_convert(b, hlo_input(s, 1), DT_I32), DT_I32),
                           DT_BOOL));
    return;
  }
  if (dtype != DT_C64) {
    hlo_give(s, product(s, hlo_input(s, 0), hlo_input(s, 1), dtype));
    return;
  }
  const Value x = hlo_value(s, 0), y = hlo_value(s, 1);
  if (x.kind != VALUE_COMPLEX || y.kind != VALUE_COMPLEX)
    fail(s->ctx, "expected both inputs to be complex");
  hlo_give_value(s, complex_value(ir_sub(b, product(s, x.node, y.node, DT_F32),
                                         product(s, x.imaginary, y.imaginary, DT_F32)),
                                  ir_add(b, product(s, x.node, y.imaginary, DT_F32),
                                         product(s, x.imaginary, y.node, DT_F32))));
}

static Node *general_dot(const HloSite *s, Node *x, Node *y, DType dtype) {
  const DotAxes of_x = {hlo_ints(s, "lhs_batching_dimensions"),
                        hlo_ints(s, "lhs_contracting_dimensions")};
  const DotAxes of_y = {hlo_ints(s, "rhs_batching_dimensions"),
                        hlo_ints(s, "rhs_contracting_dimensions")};
  return ir_dot_general(s->b, x, of_x, y, of_y, dtype);
}

static Node *plain_dot(const HloSite *s, Node *x, Node *y, DType dtype) {
  static const int64_t LAST_AXIS = -1, FIRST_AXIS = 0;
  return ir_dot_general(s->b, x, (DotAxes){.summed = {&LAST_AXIS, 1}}, y,
                        (DotAxes){.summed = {&FIRST_AXIS, 1}}, dtype);
}

// The spatial axes of a tensor, with its other two where ir_conv() has them.
static Ints conv_axes(const HloSite *s, const char *tensor, const char *first, const char *second) {
  const Ints spatial = hlo_ints(s, format(s->ctx, "%s_spatial_dimensions", tensor));
  const bool leads = string_equal(first, "batch");
  int64_t *axes = NEW_ARRAY(s->ctx, int64_t, spatial.count + 2);
  for (int i = 0; i < spatial.count; i++)
    axes[leads + i] = spatial.items[i];
  axes[leads ? 0 : spatial.count] = hlo_int(s, format(s->ctx, "%s_%s_dimension", tensor, first));
  axes[spatial.count + 1] = hlo_int(s, format(s->ctx, "%s_%s_dimension", tensor, second));
  return (Ints){axes, spatial.count + 2};
}

// A list that is left out has a default for each spatial axis.
static Ints conv_setting(const HloSite *s, const char *name, int count, int64_t otherwise) {
  const Ints given = hlo_ints(s, name);
  if (given.count)
    return given;
  int64_t *items = NEW_ARRAY(s->ctx, int64_t, count);
  for (int i = 0; i < count; i++)
    items[i] = otherwise;
  return (Ints){items, count};
}

static Node *convolution(const HloSite *s, Node *x, Node *filter, DType dtype) {
  const Ints spatial = hlo_ints(s, "kernel_spatial_dimensions"),
             reversed = hlo_ints(s, "window_reversal");
  const int count = spatial.count;
  for (int i = 0; i < reversed.count && i < count; i++)
    if (reversed.items[i])
      filter =
          ir_reverse(s->b, filter, AXIS(expect_axis(s->ctx, spatial.items[i], filter->shape.rank)));
  const GeneralConv conv = {conv_axes(s, "input", "batch", "feature"),
                            conv_axes(s, "kernel", "input_feature", "output_feature"),
                            conv_axes(s, "output", "batch", "feature"),
                            conv_setting(s, "window_strides", count, 1),
                            s->inputs.count > 2
                                ? hlo_sizes(s, 2, "padding")
                                : dims_from(s->ctx, conv_setting(s, "padding", 2 * count, 0)),
                            conv_setting(s, "lhs_dilation", count, 1),
                            conv_setting(s, "rhs_dilation", count, 1),
                            hlo_int(s, "feature_group_count"),
                            hlo_int(s, "batch_group_count")};
  return ir_conv_general(s->b, x, filter, &conv, dtype);
}

static void lower_dot_general(HloSite *s) { give_product(s, general_dot); }
static void lower_dot(HloSite *s) { give_product(s, plain_dot); }
static void lower_convolution(HloSite *s) { give_product(s, convolution); }

enum { INFERENCE, TRAINING };

static void lower_batch_norm(HloSite *s) {
  Builder *b = s->b;
  Node *x = ir_widen(b, expect_floats(b, "operand", hlo_input(s, 0)));
  const int axis = expect_axis(s->ctx, hlo_int(s, "feature_index"), x->shape.rank);
  const HloAttribute *epsilon = hlo_setting(s, "epsilon");
  if (!epsilon || epsilon->kind != HLO_FLOAT)
    fail(s->ctx, "expected a number in the attribute 'epsilon'");
  const bool measures = s->row->variant == TRAINING;
  const Axes others = all_axes(x) & ~AXIS(axis);
  Node *given[4]; // the scale, the offset, the mean and the variance
  for (int i = 0; i < (measures ? 2 : 4); i++)
    given[i] = along(b, ir_widen(b, hlo_input(s, 1 + i)), axis, x->shape.rank);
  if (measures) {
    given[2] = ir_mean(b, x, others);
    given[3] = ir_mean(b, squared(b, ir_sub(b, x, given[2])), others);
  }
  hlo_give(s, ir_normalize(b, x, given[0], given[1], given[2], given[3], epsilon->real));
  for (int i = 2; measures && i < 4; i++)
    hlo_give(s, flattened(b, given[i]));
}

static void lower_fft(HloSite *s) {
  enum { FORWARD, INVERSE, OF_REALS, TO_REALS };
  Builder *b = s->b;
  const int64_t kind = expect_range(s->ctx, "fft_type", hlo_int(s, "fft_type"), FORWARD, TO_REALS);
  const Ints given = hlo_ints(s, "fft_length");
  const Value x = hlo_value(s, 0);
  hlo_result_type(s, 0); // refuses complex128
  expect_range(s->ctx, "the length of fft_length", given.count, 1, x.node->shape.rank);
  Shape lengths = SCALAR_SHAPE;
  for (int i = 0; i < given.count; i++)
    shape_append(s->ctx, &lengths,
                 expect_range(s->ctx, "fft_length", given.items[i], 0, INT32_MAX));
  if (value_dtype(x) != (kind == OF_REALS ? DT_F32 : DT_C64))
    fail(s->ctx, "expected %s input", kind == OF_REALS ? "a float32" : "a complex64");
  if (kind == TO_REALS)
    hlo_give(s, complex_inverse_real_fft(b, x, lengths));
  else
    hlo_give_value(s, kind == OF_REALS ? complex_real_fft(b, x.node, lengths)
                                       : complex_fft(b, x, lengths.rank, kind == INVERSE));
}

HloFamily hlo_layers = {
    {"dot_general", .lower = lower_dot_general},
    {"dot", .lower = lower_dot},
    {"convolution", .lower = lower_convolution},
    {"dynamic_conv", .lower = lower_convolution},
    {"batch_norm_inference", lower_batch_norm, .variant = INFERENCE},
    {"batch_norm_training", lower_batch_norm, .variant = TRAINING},
    {"fft", .lower = lower_fft},
    {0},
};
