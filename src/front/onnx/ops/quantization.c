// Quantised ops, each stated as its float form between dequantising and quantising.
#include "base/integer.h"
#include "lower/dynamic.h"
#include "onnx/ops/layers.h"

// Int32 constants are taken for indices until they turn out to be biases.
static Node *as_trained(Builder *b, Node *x) {
  return x->op == OP_CONST && x->dtype == DT_I32 ? ir_trained(b, node_tensor(x)) : x;
}

// A scale or zero point for all of x, or for each place along an axis, shaped to broadcast.
static Node *per_axis(const Site *s, int place, const Node *x, int64_t axis) {
  Node *given = site_optional(s, place);
  if (!given || given->shape.rank != 1 || node_count(given) == 1)
    return given;
  const int along_axis = expect_axis(s->ctx, axis, x->shape.rank);
  given = expect_shape(s->b, site_name(s, place), given, DIMS(s->ctx, node_dim(x, along_axis)));
  return along(s->b, given, along_axis, x->shape.rank);
}

// The same for QuantizeLinear and DequantizeLinear, which also have blocks. The IR's blocks are
// equal, so where the last is short, each element gets its own.
static Node *per_block(const Site *s, int place, const Node *x) {
  Builder *b = s->b;
  const int64_t block =
      expect_range(s->ctx, "block_size", site_int(s, "block_size", 0), 0, INT32_MAX);
  Node *given = site_optional(s, place);
  if (!given || !block || node_count(given) == 1)
    return per_axis(s, place, x, site_int(s, "axis", 1));
  const int axis = site_axis(s, 1, x->shape.rank);
  const Dim size = node_dim(x, axis);
  given = expect_shape(b, site_name(s, place), given,
                       shape_with(s->ctx, &x->shape, axis, dim_ceil_over(s->ctx, size, block)));
  if (!size.extent && size.bound % block == 0)
    return given;
  return ir_gather(b, given,
                   ir_with(b, OP_DIV, ir_iota(b, DT_I32, DIMS(s->ctx, size), 0), (double)block),
                   axis, 0);
}

static void lower_dequantize(Site *s) {
  Builder *b = s->b;
  Node *x = as_trained(b, site_input(s, 0));
  const DType dtype = site_dtype(s, "output_dtype", site_input(s, 1)->dtype);
  Node *scale = per_block(s, 1, x), *zero = per_block(s, 2, x);
  if (!dtype_is_float(x->dtype)) {
    site_give(s, ir_convert(b, ir_dequantize(b, x, scale, zero), dtype));
    return;
  }
  // Floats of 8 bits or fewer have no zero point. Dequantising ones spreads their scales.
  Node *scales = ir_dequantize(b, ir_broadcast(b, ir_int(b, DT_I8, 1), x->shape), scale, NULL);
  site_give(s, ir_convert(b, ir_mul(b, x, scales), dtype));
}

static void lower_quantize(Site *s) {
  Builder *b = s->b;
  Node *x = ir_convert(b, site_input(s, 0), DT_F32);
  site_input(s, 1);
  Node *scale = per_block(s, 1, x), *zero = per_block(s, 2, x);
  const int64_t code = site_int(s, "output_dtype", 0);
  const OnnxElement *named = code ? onnx_element(code) : zero ? s->inputs.items[2].narrow : NULL;
  const DType dtype = named ? named->dtype : zero ? zero->dtype : DT_U8;
  if (!dtype_is_integer(dtype))
    site_refuse(s, "quantising to %s is not supported", named ? named->name : dtype_name(dtype));
  Datum y = {.node = ir_quantize(b, x, scale, zero, dtype, ROUNDING_EVEN)};
  if (named && onnx_is_narrow(named)) {
    const int levels = 1 << named->bits, low = dtype == DT_I8 ? -levels / 2 : 0;
    y = (Datum){ir_clamp(b, y.node, low, low + levels - 1), .narrow = named};
  }
  site_give_datum(s, y);
}

// The range is stretched to hold zero.
static void lower_dynamic_quantize(Site *s) {
  Builder *b = s->b;
  Node *x = ir_convert(b, site_real(s, 0), DT_F32);
  const ValueRange range = ir_range_of(b, x, all_axes(x));
  Node *low = ir_reshape(b, range.low, SCALAR_SHAPE),
       *high = ir_reshape(b, range.high, SCALAR_SHAPE);
  Node *scale =
      where(b, equal(b, high, low), 1, ir_with(b, OP_DIV, ir_sub(b, high, low), UINT8_MAX));
  Node *zero = ir_convert(b, ir_round(b, ir_div(b, negated(b, low), scale)), DT_U8);
  site_give(s, ir_quantize(b, x, scale, zero, DT_U8, ROUNDING_EVEN));
  site_give(s, scale);
  site_give(s, zero);
}

// The input at `place`, whose scale and zero point follow it.
static Node *dequantized(const Site *s, int place, int64_t axis) {
  Node *x = site_input(s, place);
  site_input(s, place + 1);
  return ir_dequantize(s->b, x, per_axis(s, place + 1, x, axis), per_axis(s, place + 2, x, axis));
}

static Node *requantized(const Site *s, Node *y, int place) {
  Node *zero = site_scalar(s, place + 1);
  return ir_quantize(s->b, y, site_scalar(s, place), zero, zero->dtype, ROUNDING_EVEN);
}

static void lower_qlinear_matmul(Site *s) {
  Node *y = matrix_product(s->b, dequantized(s, 0, -2), dequantized(s, 3, -1), DT_F32);
  site_give(s, requantized(s, y, 6));
}

static void lower_qlinear_conv(Site *s) {
  Builder *b = s->b;
  Node *y = site_convolve(s, dequantized(s, 0, 1), dequantized(s, 3, 0), DT_F32);
  if (site_has(s, 8)) {
    Node *scale = ir_mul(b, site_scalar(s, 1), flattened(b, site_input(s, 4)));
    Node *bias = expect_shape(b, "B", site_input(s, 8), SHAPE(channel_count(y)));
    y = ir_add(b, y, ir_dequantize(b, as_trained(b, bias), scale, NULL));
  }
  site_give(s, as_channels_first(b, requantized(s, y, 6)));
}

// Less its zero point: as integers, or as float32 by a scale of 1.
static Node *centred(const Site *s, int place, int64_t axis, DType dtype) {
  Builder *b = s->b;
  Node *x = expect_integers(b, site_name(s, place), site_input(s, place));
  Node *zero = per_axis(s, place + 2, x, axis);
  if (dtype == DT_F32)
    return ir_dequantize(b, x, ir_float(b, DT_F32, 1), zero);
  if (!zero || node_is_all(zero, 0))
    return x;
  return ir_sub(b, ir_convert(b, x, DT_I16), ir_convert(b, zero, DT_I16));
}

static Node *integer_product(const Site *s, DType dtype) {
  if (s->row->variant == OP_DOT)
    return matrix_product(s->b, centred(s, 0, -2, dtype), centred(s, 1, -1, dtype), dtype);
  return as_channels_first(
      s->b, site_convolve(s, centred(s, 0, 1, dtype), centred(s, 1, 0, dtype), dtype));
}

// Models nearly always cast the sums to float next, and then the exact form goes unused.
static void lower_integer_product(Site *s) {
  site_give_datum(s, (Datum){integer_product(s, DT_I32), .as_float = integer_product(s, DT_F32)});
}

OnnxFamily onnx_quantization = {
    {"QuantizeLinear", "x y_scale y_zero_point", "axis block_size output_dtype precision saturate",
     .lower = lower_quantize},
    {"DequantizeLinear", "x x_scale x_zero_point", "axis block_size output_dtype",
     .lower = lower_dequantize},
    {"DynamicQuantizeLinear", "x", "", .lower = lower_dynamic_quantize},
    {"QLinearMatMul", "a a_scale a_zero_point b b_scale b_zero_point y_scale y_zero_point", "",
     .lower = lower_qlinear_matmul},
    {"QLinearConv", "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point B",
     WINDOW_ATTRIBUTES " group", .lower = lower_qlinear_conv},
    {"MatMulInteger", "A B a_zero_point b_zero_point", "", lower_integer_product, OP_DOT},
    {"ConvInteger", "x w x_zero_point w_zero_point", WINDOW_ATTRIBUTES " group",
     lower_integer_product, OP_CONV},
    {0},
};
