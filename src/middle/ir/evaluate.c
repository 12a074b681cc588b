// One node at a time: ops that move elements, then ops that combine them. Sums and products are
// accumulated as wide Numbers and rounded once.
#include "ir/evaluate.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "ir/number.h"
#include "ir/walk.h"

typedef const void *const *Values;

static void evaluate_view(const Node *node, const void *x, void *result) {
  const WalkLayout source = walk_layout(&node->operands[0]->shape);
  WalkLayout from = node->op == OP_RESHAPE ? walk_layout(&node->shape) : source;
  for (int i = 0; i < node->shape.rank; i++) {
    if (node->op == OP_TRANSPOSE)
      from.strides[i] = source.strides[node->as.permutation->from[i]];
    if (node->op == OP_SLICE) {
      from.offset += node->as.slice->start[i] * source.strides[i];
      from.strides[i] *= node->as.slice->step[i];
    }
  }
  copy_strided(node->dtype, &node->shape, result, walk_layout(&node->shape), x, from);
}

static void evaluate_pad(const Node *node, Values operands, void *result) {
  const Shape *inner = &node->operands[0]->shape;
  WalkLayout to = walk_layout(&node->shape);
  copy_strided(node->dtype, &node->shape, result, to, operands[1], (WalkLayout){0});
  for (int i = 0; i < inner->rank; i++) {
    to.offset += node->as.pad->before[i] * to.strides[i];
    to.strides[i] *= node->as.pad->between[i] + 1;
  }
  copy_strided(node->dtype, inner, result, to, operands[0], walk_layout(inner));
}

static void evaluate_concat(const Node *node, Values operands, void *result) {
  WalkLayout to = walk_layout(&node->shape);
  for (int i = 0; i < node->operand_count; i++) {
    const Shape *part = &node->operands[i]->shape;
    copy_strided(node->dtype, part, result, to, operands[i], walk_layout(part));
    to.offset += part->dims[node->as.axis] * to.strides[node->as.axis];
  }
}

static WalkLayout block_layout(const Shape *whole, const Shape *block, Values starts) {
  WalkLayout layout = walk_layout(whole);
  for (int i = 0; i < whole->rank; i++)
    layout.offset += clamp64(*(const int32_t *)starts[i], 0, whole->dims[i] - block->dims[i]) *
                     layout.strides[i];
  return layout;
}

static void evaluate_dynamic_update(const Node *node, Values operands, void *result) {
  const Shape *block = &node->operands[1]->shape;
  memcpy(result, operands[0], tensor_bytes(node->dtype, &node->shape));
  copy_strided(node->dtype, block, result, block_layout(&node->shape, block, operands + 2),
               operands[1], walk_layout(block));
}

static void evaluate_gather(const Node *node, const char *x, const int32_t *indices, char *result) {
  const int64_t *dims = node->shape.dims, rows = node->operands[0]->shape.dims[2];
  const int64_t row_bytes = dims[3] * dtype_size(node->dtype);
  for (int64_t table = 0; table < dims[0] * dims[1]; table++)
    for (int64_t j = 0; j < dims[2]; j++, result += row_bytes) {
      const int64_t row = clamp64(indices[table / dims[1] * dims[2] + j], 0, rows - 1);
      memcpy(result, x + (table * rows + row) * row_bytes, (size_t)row_bytes);
    }
}

static void evaluate_scatter(const Node *node, Values operands, void *result) {
  const DType dtype = node->dtype;
  const int64_t rows = node->shape.dims[0], width = node->shape.dims[1];
  const int64_t row_bytes = width * dtype_size(dtype);
  memcpy(result, operands[0], tensor_bytes(dtype, &node->shape));
  for (int64_t j = 0; j < node_count(node->operands[1]); j++) {
    const int64_t row = ((const int32_t *)operands[1])[j];
    if (row < 0 || row >= rows)
      continue;
    if (node->as.combine == OP_NONE)
      memcpy((char *)result + row * row_bytes, (const char *)operands[2] + j * row_bytes,
             (size_t)row_bytes);
    else
      for (int64_t i = 0, at = row * width; i < width; i++, at++)
        number_store(dtype, result, at,
                     number_combine(node->as.combine, dtype, number_load(dtype, result, at),
                                    number_load(dtype, operands[2], j * width + i)));
  }
}

static Number *numbers_new(Context *ctx, int64_t count, Number value) {
  Number *numbers = blob_allocate(ctx, (size_t)count * sizeof(Number));
  for (int64_t i = 0; i < count; i++)
    numbers[i] = value;
  return numbers;
}

// Stores the node's result from its accumulators, and frees them.
static void numbers_finish(Context *ctx, const Node *node, Number *numbers, void *result) {
  for (int64_t i = 0, count = node_count(node); i < count; i++)
    number_store(node->dtype, result, i, numbers[i]);
  blob_free(ctx, numbers);
}

static void evaluate_reduce(Context *ctx, const Node *node, const void *x, void *result) {
  const Op combine = node->as.reduce.combine;
  const Shape *shape = &node->operands[0]->shape;
  Number *totals = numbers_new(ctx, node_count(node), number_identity(combine, node->dtype));
  Walk walk = walk_begin(shape, (WalkLayout[]){walk_layout(&node->shape)}, 1);
  for (int64_t next = 0, count = shape_count(shape); next < count; walk_next(&walk)) {
    for (int64_t i = 0; i < walk.length; i++) {
      Number *total = &totals[walk.layouts[0].offset + i * walk.steps[0]];
      *total = number_combine(combine, node->dtype, *total, number_load(node->dtype, x, next++));
    }
  }
  numbers_finish(ctx, node, totals, result);
}

// ARG_REDUCE and SCAN, which both run along each line of one axis.
static void evaluate_lines(const Node *node, const void *x, void *result) {
  const Shape *shape = &node->operands[0]->shape;
  const DType dtype = node->operands[0]->dtype;
  const Op combine = node->as.fold.combine;
  const int64_t length = shape->dims[node->as.fold.axis];
  const int64_t step = shape_product(shape, node->as.fold.axis + 1, shape->rank);
  for (int64_t line = 0; line < shape_count(shape) / length; line++) {
    const int64_t first = line / step * length * step + line % step;
    Number so_far = number_load(dtype, x, first);
    for (int64_t i = 0; i < length; i++) {
      const Number next = number_load(dtype, x, first + i * step);
      if (node->op == OP_SCAN) {
        so_far = i ? number_combine(combine, dtype, so_far, next) : next;
        number_store(dtype, result, first + i * step, so_far);
      } else if (i == 0 || (combine == OP_MIN ? number_less(dtype, next, so_far)
                                              : number_less(dtype, so_far, next))) {
        so_far = next;
        ((int32_t *)result)[line] = (int32_t)i;
      }
    }
  }
}

typedef struct {
  uint64_t rank;
  int32_t index;
} SortKey;

// Maps a value to an unsigned integer of the same order.
static uint64_t sort_rank(DType dtype, Number value) {
  const uint64_t top = (uint64_t)1 << 63, bits = (uint64_t)value.integer;
  if (!dtype_is_float(dtype))
    return dtype == DT_U64 ? bits : bits ^ top;
  if (isnan(value.real))
    return UINT64_MAX;
  return value.real < 0 ? ~bits : bits | top;
}

static int compare_keys(const void *left, const void *right) {
  const SortKey *a = left, *b = right;
  if (a->rank != b->rank)
    return a->rank < b->rank ? -1 : 1;
  return a->index - b->index;
}

static void evaluate_argsort(Context *ctx, const Node *node, const void *x, int32_t *result) {
  const Node *operand = node->operands[0];
  const int last = node->shape.rank - 1;
  const int64_t length = operand->shape.dims[last];
  SortKey *keys = blob_allocate(ctx, (size_t)length * sizeof(SortKey));
  for (int64_t first = 0; first < node_count(operand); first += length) {
    for (int64_t i = 0; i < length; i++) {
      const uint64_t rank = sort_rank(operand->dtype, number_load(operand->dtype, x, first + i));
      keys[i] = (SortKey){node->as.descending ? ~rank : rank, (int32_t)i};
    }
    qsort(keys, (size_t)length, sizeof(SortKey), compare_keys);
    for (int64_t i = 0; i < node->shape.dims[last]; i++)
      *result++ = keys[i].index;
  }
  blob_free(ctx, keys);
}

// An operand of a contraction, as Numbers of the result's kind.
static Number *widen(Context *ctx, const Node *node, Values operands, int index) {
  const Node *operand = node->operands[index];
  const int64_t count = node_count(operand);
  Number *numbers = numbers_new(ctx, count, (Number){0});
  for (int64_t i = 0; i < count; i++)
    if (dtype_is_float(node->dtype) == dtype_is_float(operand->dtype))
      numbers[i] = number_load(operand->dtype, operands[index], i);
    else
      numbers[i].real = element_as_double(operand->dtype, operands[index], i);
  return numbers;
}

static void multiply_add(DType dtype, Number *sums, Number x, const Number *row, int64_t count) {
  if (dtype_is_float(dtype))
    for (int64_t i = 0; i < count; i++)
      sums[i].real += x.real * row[i].real;
  else
    for (int64_t i = 0; i < count; i++)
      sums[i].integer =
          (int64_t)((uint64_t)sums[i].integer + (uint64_t)x.integer * (uint64_t)row[i].integer);
}

static void evaluate_dot(Context *ctx, const Node *node, Values operands, void *result) {
  const int rank = node->shape.rank;
  const int64_t rows = node->shape.dims[rank - 2], columns = node->shape.dims[rank - 1];
  const int64_t depth = node->operands[0]->shape.dims[rank - 1];
  Number *x = widen(ctx, node, operands, 0), *y = widen(ctx, node, operands, 1);
  Number *sums = numbers_new(ctx, node_count(node), (Number){0});
  for (int64_t row = 0; row < node_count(node) / columns; row++)
    for (int64_t k = 0; k < depth; k++)
      multiply_add(node->dtype, sums + row * columns, x[row * depth + k],
                   y + (row / rows * depth + k) * columns, columns);
  blob_free(ctx, x);
  blob_free(ctx, y);
  numbers_finish(ctx, node, sums, result);
}

static int64_t tap_count(const Node *node) {
  int64_t taps = 1;
  for (int i = 0; i < node->shape.rank - 2; i++)
    taps *= node->as.window->size[i];
  return taps;
}

// The input pixel that an output pixel reads at a tap of its window, or -1 for padding.
static int64_t tap_source(const Node *node, int64_t pixel, int64_t tap) {
  const Window *window = node->as.window;
  const int64_t *in = node->operands[0]->shape.dims + 1, *out = node->shape.dims + 1;
  int64_t source = 0, stride = 1;
  for (int i = node->shape.rank - 3; i >= 0; i--) {
    const int64_t at = pixel % out[i] * window->stride[i] +
                       tap % window->size[i] * window->dilation[i] - window->before[i];
    if (at < 0 || at >= in[i])
      return -1;
    source += at * stride;
    stride *= in[i];
    pixel /= out[i];
    tap /= window->size[i];
  }
  return source + pixel * stride;
}

static void evaluate_conv(Context *ctx, const Node *node, Values operands, void *result) {
  const Window *window = node->as.window;
  const int last = node->shape.rank - 1;
  const int64_t inputs = node->operands[0]->shape.dims[last], outputs = node->shape.dims[last];
  const int64_t group_inputs = inputs / window->groups, group_outputs = outputs / window->groups;
  const Number padding = dtype_is_float(node->dtype) ? (Number){.real = (double)window->pad_value}
                                                     : (Number){.integer = window->pad_value};
  Number *x = widen(ctx, node, operands, 0), *filter = widen(ctx, node, operands, 1);
  Number *sums = numbers_new(ctx, node_count(node), (Number){0});
  for (int64_t pixel = 0; pixel < node_count(node) / outputs; pixel++)
    for (int64_t tap = 0; tap < tap_count(node); tap++) {
      const int64_t source = tap_source(node, pixel, tap);
      for (int64_t c = 0; c < inputs; c++) {
        const int64_t first = c / group_inputs * group_outputs;
        multiply_add(node->dtype, sums + pixel * outputs + first,
                     source < 0 ? padding : x[source * inputs + c],
                     filter + (tap * group_inputs + c % group_inputs) * outputs + first,
                     group_outputs);
      }
    }
  blob_free(ctx, x);
  blob_free(ctx, filter);
  numbers_finish(ctx, node, sums, result);
}

static void evaluate_pool(Context *ctx, const Node *node, const void *x, void *result) {
  const Op combine = (Op)node->as.window->combine;
  const int64_t channels = node->shape.dims[node->shape.rank - 1];
  Number *totals = numbers_new(ctx, node_count(node), number_identity(combine, node->dtype));
  for (int64_t pixel = 0; pixel < node_count(node) / channels; pixel++)
    for (int64_t tap = 0; tap < tap_count(node); tap++) {
      const int64_t source = tap_source(node, pixel, tap);
      Number *total = totals + pixel * channels;
      for (int64_t c = 0; source >= 0 && c < channels; c++) {
        const Number element = number_load(node->dtype, x, source * channels + c);
        if (combine == OP_ADD || !dtype_is_float(node->dtype) || !isnan(element.real))
          total[c] = number_combine(combine, node->dtype, total[c], element);
      }
    }
  numbers_finish(ctx, node, totals, result);
}

// Decimation in time: transforms the even and the odd elements, then joins the halves.
static void transform(const float *x, int64_t step, int64_t length, Number *out) {
  if (length == 1) {
    out[0].real = x[0];
    out[1].real = x[1];
    return;
  }
  transform(x, 2 * step, length / 2, out);
  transform(x + step, 2 * step, length / 2, out + length);
  for (int64_t k = 0; k < length / 2; k++) {
    Number *even = out + 2 * k, *odd = even + length;
    const double angle = -2 * M_PI * (double)k / (double)length, c = cos(angle), s = sin(angle);
    const double turned[2] = {odd[0].real * c - odd[1].real * s, odd[0].real * s + odd[1].real * c};
    for (int part = 0; part < 2; part++) {
      odd[part].real = even[part].real - turned[part];
      even[part].real += turned[part];
    }
  }
}

static void evaluate_fft(Context *ctx, const Node *node, const float *x, void *result) {
  const int64_t length = node->shape.dims[1];
  Number *spectra = numbers_new(ctx, node_count(node), (Number){0});
  for (int64_t first = 0; first < node_count(node); first += 2 * length)
    transform(x + first, 2, length, spectra + first);
  numbers_finish(ctx, node, spectra, result);
}

// Which of the scales or zero points belongs to an element.
static int64_t block_of(const Shape *whole, const Shape *blocks, int64_t element) {
  int64_t block = 0, stride = 1;
  for (int i = whole->rank - 1; i >= 0; i--) {
    if (blocks->dims[i] > 1)
      block += element % whole->dims[i] / (whole->dims[i] / blocks->dims[i]) * stride;
    stride *= blocks->dims[i];
    element /= whole->dims[i];
  }
  return block;
}

static void evaluate_quantization(const Node *node, Values operands, void *result) {
  const float *scales = operands[1];
  const int32_t *zeros = operands[2];
  for (int64_t i = 0, count = node_count(node); i < count; i++) {
    const float x = (float)element_as_double(node->operands[0]->dtype, operands[0], i);
    const float scale = scales[block_of(&node->shape, &node->operands[1]->shape, i)];
    const float zero = (float)zeros[block_of(&node->shape, &node->operands[2]->shape, i)];
    if (node->op == OP_DEQUANTIZE)
      ((float *)result)[i] = (x - zero) * scale;
    else if (isnan(x / scale))
      element_set_double(node->dtype, result, i, zero);
    else if (node->as.rounding == ROUNDING_AWAY || node->as.rounding == ROUNDING_FIXED)
      element_set_double(node->dtype, result, i, roundf(x / scale) + zero);
    else
      element_set_double(node->dtype, result, i, rintf(x / scale) + zero);
  }
}

static void evaluate_structured(Context *ctx, const Node *node, Values operands, void *result) {
  switch (node->op) {
  case OP_PAD:
    evaluate_pad(node, operands, result);
    break;
  case OP_CONCAT:
    evaluate_concat(node, operands, result);
    break;
  case OP_REDUCE:
    evaluate_reduce(ctx, node, operands[0], result);
    break;
  case OP_ARG_REDUCE:
  case OP_SCAN:
    evaluate_lines(node, operands[0], result);
    break;
  case OP_ARGSORT:
    evaluate_argsort(ctx, node, operands[0], result);
    break;
  case OP_ATTEND:
    evaluate_attend(ctx, node, operands, result);
    break;
  case OP_SUPPRESS:
    evaluate_suppress(ctx, node, operands, result);
    break;
  case OP_DOT:
    evaluate_dot(ctx, node, operands, result);
    break;
  case OP_CONV:
    evaluate_conv(ctx, node, operands, result);
    break;
  case OP_POOL:
    evaluate_pool(ctx, node, operands[0], result);
    break;
  case OP_GATHER:
    evaluate_gather(node, operands[0], operands[1], result);
    break;
  case OP_SCATTER:
    evaluate_scatter(node, operands, result);
    break;
  case OP_DYNAMIC_SLICE:
    copy_strided(node->dtype, &node->shape, result, walk_layout(&node->shape), operands[0],
                 block_layout(&node->operands[0]->shape, &node->shape, operands + 1));
    break;
  case OP_DYNAMIC_UPDATE:
    evaluate_dynamic_update(node, operands, result);
    break;
  case OP_DEQUANTIZE:
  case OP_QUANTIZE:
    evaluate_quantization(node, operands, result);
    break;
  default:
    assert(node->op == OP_FFT);
    evaluate_fft(ctx, node, operands[0], result);
  }
}

void evaluate_node(Context *ctx, const Node *node, const void *const *operands, void *result) {
  if (node_count(node) == 0)
    return;
  if (node->op == OP_CONST) {
    memcpy(result, node->as.data, tensor_bytes(node->dtype, &node->shape));
  } else if (node->op == OP_IOTA) {
    for (int64_t i = 0; i < node->shape.dims[0]; i++)
      ((int32_t *)result)[i] = (int32_t)i;
  } else if (op_is_elementwise(node->op)) {
    Tensor tensors[MAX_WALKED];
    for (int i = 0; i < node->operand_count; i++)
      tensors[i] = (Tensor){node->operands[i]->dtype, node->shape, operands[i]};
    evaluate_elementwise(node, tensors, result);
  } else if (op_is_view(node->op)) {
    evaluate_view(node, operands[0], result);
  } else {
    evaluate_structured(ctx, node, operands, result);
  }
}
