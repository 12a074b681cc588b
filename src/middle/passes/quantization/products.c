// Convolutions and matrix products by quantised weights: of quantised tensors, in exact integer
// sums, and of floats, with the weights widened only as they are multiplied.
#include <math.h>
#include <stdlib.h>

#include "base/integer.h"
#include "fixed/kernels.h"
#include "passes/quantization/quantization.h"

// Of 8-bit terms, each up to 255 * 255, so many fit in int32.
enum { MAX_SAFE_DEPTH = 1 << 15 };

typedef struct {
  Builder *b;
  const Cpu *cpu;
  const Node *node; // the DOT or CONV of floats
  Quantized x, weights;
  bool is_padded; // x holds the convolution's padding
} Product;

static Node *multiply(const Product *p, Node *x, Node *weights, DType dtype, double padding) {
  if (p->node->op == OP_DOT)
    return ir_dot(p->b, x, weights, dtype);
  Window window = *p->node->as.window;
  window.pad_value = (int64_t)padding;
  for (int i = 0; i < MAX_SPATIAL && p->is_padded; i++)
    window.before[i] = window.after[i] = 0;
  return ir_conv(p->b, x, weights, window, dtype);
}

static int64_t groups_of(const Product *p) {
  return p->node->op == OP_CONV ? p->node->as.window->groups : 1;
}

static int64_t depth_of(const Product *p) {
  const Node *weights = p->weights.x;
  return p->node->op == OP_DOT ? dimension(weights, -2)
                               : shape_product(&weights->shape, 0, last_axis(weights));
}

static bool is_per_output(const Node *blocks, const Node *weights) {
  return node_count(blocks) == 1 || (node_count(blocks) == channel_count(blocks) &&
                                     node_count(blocks) == channel_count(weights));
}

// Whether each sum reads elements of x that have one scale, or zero point.
static bool is_per_row(const Product *p, const Node *blocks) {
  const int kept = p->node->op == OP_DOT ? last_axis(blocks) : 1;
  for (int i = 0; i < blocks->shape.rank; i++)
    if (dimension(blocks, i) > 1 && (i >= kept || dimension(blocks, i) != dimension(p->x.x, i)))
      return false;
  return true;
}

static bool are_bytes(const Product *p) {
  return dtype_size(p->x.x->dtype) == 1 && dtype_size(p->weights.x->dtype) == 1;
}

static bool has_integer_sums(const Product *p) {
  const Quantized w = p->weights;
  return (dtype_size(w.x->dtype) == 1 || w.x->dtype == DT_I16) && is_per_output(w.scale, w.x) &&
         is_per_output(w.zero, w.x) && is_per_row(p, p->x.scale) && is_per_row(p, p->x.zero) &&
         (p->node->op == OP_DOT || p->node->as.window->pad_value == 0);
}

Node *laid_out(Builder *b, Node *x) {
  Tensor value;
  return ir_value(b, x, &value) ? ir_const_from(b, value, x) : x;
}

Node *constant_ones(Builder *b, Shape shape) {
  return laid_out(b, ir_broadcast(b, ir_int(b, DT_I8, 1), shape));
}

// What no sum of products by int16 exceeds in magnitude.
static double largest_sum(const Node *weights) {
  if (weights->op != OP_CONST)
    return INFINITY;
  const int64_t outputs = dimension(weights, -1), count = node_count(weights);
  int64_t most = 0;
  for (int64_t output = 0; output < outputs; output++) {
    int64_t total = 0;
    for (int64_t i = output; i < count; i += outputs)
      total += llabs(element_as_int(weights->dtype, weights->as.data, i));
    most = max64(most, total);
  }
  return (double)most * -INT16_MIN;
}

// int32 where no sum can overflow it.
static DType sum_type(const Product *p, const Node *x, const Node *weights) {
  const bool fits = are_bytes(p) || (dtype_size(x->dtype) <= 2 && largest_sum(weights) < 0x1p31);
  return fits ? DT_I32 : DT_I64;
}

// No instruction for bytes sums in 64 bits, so each byte of an int16 is multiplied by itself.
static Node *multiply_by_bytes(const Product *p, Node *x, Node *weights, int64_t padding) {
  Builder *b = p->b;
  Node *high = ir_convert(b, ir_with(b, OP_SHR, x, 8), DT_I8);
  Node *low = ir_convert(b, plus(b, ir_with(b, OP_AND, x, 255), -128), DT_I8);
  high = ir_convert(b, multiply(p, high, weights, DT_I32, (double)(padding >> 8)), DT_I64);
  low = multiply(p, low, weights, DT_I32, (double)((padding & 255) - 128));
  low = ir_add(b, low, times(b, column_sums(b, unbroadcast(weights), DT_I32), 128));
  return ir_add(b, times(b, high, 256), ir_convert(b, low, DT_I64));
}

static Node *without_zero(Builder *b, Node *x, Node *zero) {
  if (node_is_all(zero, 0))
    return x;
  const DType wider = dtype_size(x->dtype) == 1 ? DT_I16 : DT_I32;
  Node *y = ir_sub(b, ir_convert(b, x, wider), ir_convert(b, zero, wider));
  return ir_broadcast(b, laid_out(b, unbroadcast(y)), y->shape);
}

// For each output, the sum of the inputs that it reads.
static Node *input_sums(const Product *p, const Node *like, double padding) {
  Builder *b = p->b;
  const int64_t groups = groups_of(p);
  Node *filter =
      constant_ones(b, with_last_dims(b->ctx, &unbroadcast(p->weights.x)->shape, 1, SHAPE(groups)));
  Node *sums = multiply(p, p->x.x, filter, like->dtype, padding);
  const Shape grouped =
      with_last_dims(b->ctx, &like->shape, 1, SHAPE(groups, channel_count(like) / groups));
  sums = ir_broadcast(b, ir_insert_axis(b, sums, like->shape.rank), grouped);
  return ir_reshape(b, sums, like->shape);
}

// A convolution's own padding is a constant, which a computed zero point is not.
static Product padded_with_zero_point(Product p) {
  Builder *b = p.b;
  Padding padding = {0};
  for (int i = 0; i < p.x.x->shape.rank - 2; i++) {
    padding.before[i + 1] = p.node->as.window->before[i];
    padding.after[i + 1] = p.node->as.window->after[i];
    p.is_padded |= padding.before[i + 1] || padding.after[i + 1];
  }
  Node *zero = ir_convert(b, p.x.zero, p.x.x->dtype);
  if (node_count(zero) == 1 && !node_varies(zero))
    p.x.x = ir_pad(b, p.x.x, ir_reshape(b, zero, SCALAR_SHAPE), &padding);
  else if (p.is_padded)
    p.x.x = ir_add(b, ir_pad(b, ir_sub(b, p.x.x, zero), like(b, zero, 0), &padding), zero);
  return p;
}

// Whether the weights are one constant filter, or one matrix for the whole batch.
static bool are_plain(const Product *p, Node *weights) {
  const Node *source = unbroadcast(weights);
  return source->op == OP_CONST &&
         (p->node->op == OP_CONV ? source == weights
                                 : dimension(source, -2) == depth_of(p) &&
                                       node_count(source) == depth_of(p) * channel_count(weights));
}

// The sums of (x - x_zero) * (w - w_zero), in two parts: the second needs no element of x. Where it
// can, this multiplies the tensors as they are stored, and corrects for the zeros after.
static Node *integer_sums(const Product *p, Node **offset) {
  Builder *b = p->b;
  const Quantized signed_weights = with_signed_bytes(b, p->weights);
  Node *weights = signed_weights.x, *w_zero = signed_weights.zero;
  double padding;
  const bool has_plain_form = are_plain(p, weights);
  Product padded;
  if (!known_scalar(p->x.zero, &padding) && has_plain_form && p->node->op == OP_CONV) {
    padded = padded_with_zero_point(*p);
    p = &padded;
  }
  // A depthwise filter is small, and widening it saves a second pass over x.
  const bool is_depthwise = groups_of(p) > 1 && dimension(weights, -2) == 1;
  if (!has_plain_form || (is_depthwise && !p->cpu->is_microcontroller)) {
    weights = without_zero(b, weights, w_zero);
    w_zero = like(b, w_zero, 0);
  }
  Node *x = has_plain_form ? p->x.x : without_zero(b, p->x.x, p->x.zero);
  const DType dtype = sum_type(p, x, weights);
  *offset = ir_int(b, dtype, 0);
  if (!has_plain_form)
    return multiply(p, x, weights, dtype, 0);
  w_zero = ir_convert(b, w_zero, dtype);
  if (!node_is_all(p->x.zero, 0)) {
    Node *centred = ir_sub(b, times(b, w_zero, (double)depth_of(p)),
                           column_sums(b, unbroadcast(weights), dtype));
    *offset = ir_mul(b, centred, ir_convert(b, p->x.zero, dtype));
  }
  const bool takes_bytes = dtype == DT_I64 && x->dtype == DT_I16 && weights->dtype == DT_I8 &&
                           depth_of(p) <= MAX_SAFE_DEPTH && p->cpu->isa != ISA_PORTABLE;
  Node *sums = takes_bytes ? multiply_by_bytes(p, x, weights, (int64_t)padding)
                           : multiply(p, x, weights, dtype, padding);
  if (node_is_all(w_zero, 0))
    return sums;
  return ir_add(b, sums, ir_mul(b, input_sums(p, sums, padding), negated(b, w_zero)));
}

// Whether a bias is the same at every place.
static bool is_bias(Node *y) {
  if (y->op != OP_DEQUANTIZE)
    return is_per_output(unbroadcast(y), y);
  const Quantized q = quantized_by(y);
  return is_per_output(unbroadcast(q.x), y) && is_per_output(q.scale, y) &&
         is_per_output(q.zero, y);
}

static bool is_stored_in(Builder *b, const Node *bias, const double *units, int count) {
  Tensor scales;
  bool fits = bias->op == OP_DEQUANTIZE && node_is_all(quantized_by(bias).zero, 0) &&
              ir_value(b, quantized_by(bias).scale, &scales);
  for (int64_t i = 0; fits && i < channel_count(bias); i++) {
    const float unit = (float)units[i % count];
    fits =
        fabsf(((const float *)scales.data)[i % shape_count(&scales.shape)] - unit) <= 1e-6F * unit;
  }
  return fits;
}

// A bias as a vector in the units of the sums: as it is stored, or else rounded to them, if it is
// known and they are fine enough for that to be harmless. Null if it is neither.
static Node *bias_in_units(const Store *store, Node *bias, const double *units, int count,
                           DType dtype) {
  Builder *b = store->b;
  if (!is_bias(bias))
    return NULL;
  if (is_stored_in(b, bias, units, count))
    return laid_out(b, flattened(b, unbroadcast(quantized_by(bias).x)));
  for (int i = 0; i < count; i++)
    if (units[i] > store->out.scale / 4)
      return NULL;
  bias = unbroadcast(bias);
  for (int i = 0; i < last_axis(bias); i++)
    bias = ir_slice_axis(b, bias, i, 0, 1);
  Node *steps = ir_convert(b, flattened(b, bias), DT_F64);
  steps = laid_out(b, ir_div(b, steps, ir_trained(b, (Tensor){DT_F64, SHAPE(count), units})));
  if (!node_is_all(is_below(b, absolute(b, steps), 0x1p30), 1))
    return NULL;
  return ir_convert(b, ir_unary(b, OP_ROUND, steps), dtype);
}

static bool stays_in_int32(const Product *p, const Node *sums, Node *offset) {
  Builder *b = p->b;
  if (sums->dtype != DT_I32 || p->weights.x->dtype != DT_I8 || !node_is_all(p->weights.zero, 0))
    return false;
  const double room = 0x1p31 - largest_sum(unbroadcast(p->weights.x));
  return node_is_all(is_below(b, absolute(b, ir_convert(b, offset, DT_F64)), room), 1);
}

// The product that y is, but for reshapes that leave its outputs last.
static const Node *product_in(const Node *y) {
  const Node *product = y->op == OP_RESHAPE || y->op == OP_REPACK ? y->operands[0] : y;
  const bool fits = (product->op == OP_DOT || product->op == OP_CONV) && y->shape.rank &&
                    channel_count(product) == channel_count(y);
  return fits && product->operands[1]->op == OP_DEQUANTIZE ? product : NULL;
}

Node *stored_product(const Store *store, Node *y) {
  Builder *b = store->b;
  const int place = y->op == OP_ADD && !product_in(y->operands[0]);
  const Node *node = product_in(y->op == OP_ADD ? y->operands[place] : y);
  Coded x;
  if (!node || !find_coded(node->operands[0], &x))
    return NULL;
  const Product p = {b, store->cpu, node, quantized_by(node->operands[0]),
                     .weights = quantized_by(node->operands[1])};
  Tensor scales;
  if (!has_integer_sums(&p) || !ir_value(b, p.weights.scale, &scales))
    return NULL;
  const int count = (int)shape_count(&scales.shape);
  double *units = NEW_ARRAY(b->ctx, double, count), *ratios = NEW_ARRAY(b->ctx, double, count);
  for (int i = 0; i < count; i++) {
    units[i] = (double)x.coding.scale * ((const float *)scales.data)[i];
    ratios[i] = units[i] / store->out.scale;
  }
  // Products of int16 are summed in the bias's type, and fixed point rounds each type in its own
  // way.
  DType dtype = are_bytes(&p) ? DT_I32 : DT_I64;
  Node *bias = y->op == OP_ADD ? bias_in_units(store, y->operands[!place], units, count, dtype)
                               : ir_int(b, dtype, 0);
  if (!bias)
    return NULL;
  dtype = bias->dtype == DT_I32 ? DT_I32 : dtype;
  b->origins = origins_union(b->ctx, node->origins, b->origins);
  Node *offset, *sums = integer_sums(&p, &offset);
  offset = ir_add(b, ir_convert(b, offset, dtype), ir_convert(b, bias, dtype));
  const bool is_narrow = dtype == DT_I64 && stays_in_int32(&p, sums, offset);
  dtype = is_narrow ? DT_I32 : dtype;
  sums = ir_add(b, ir_convert(b, sums, dtype), ir_convert(b, offset, dtype));
  sums = (is_narrow ? requantized_as_wide : requantized)(store, sums, ratios, count);
  return ir_reshape(b, sums, y->shape);
}

Node *float_product(Builder *b, const Cpu *cpu, const Node *product, Quantized x,
                    Quantized weights) {
  const Product p = {b, cpu, product, x, .weights = weights};
  if (x.scale && are_bytes(&p) && depth_of(&p) <= MAX_SAFE_DEPTH && has_integer_sums(&p)) {
    Node *offset, *sums = integer_sums(&p, &offset);
    sums = ir_convert(b, ir_add(b, sums, offset), DT_F32);
    return ir_mul(b, sums, ir_mul(b, x.scale, weights.scale));
  }
  if (!x.scale && node_is_all(weights.zero, 0) && is_per_output(weights.scale, weights.x)) {
    Node *operands[] = {x.x, ir_convert(b, weights.x, DT_F32)};
    return ir_mul(b, node_like(b, product, &product->shape, operands), weights.scale);
  }
  return product->op == OP_DOT ? blockwise_product(b, product, x, weights) : NULL;
}
