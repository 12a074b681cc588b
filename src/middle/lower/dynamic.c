// Extremes are found among the floats' bits. Those order as integers do, which costs one
// instruction a vector and lets no NaN go unseen.
#include "lower/dynamic.h"

#include <float.h>

#include "ir/formula.h"

enum { MAX_NODES_SEEN = 32, SMALLEST_PART = 4096 };

static bool is_never_negative(const Node *x, int *allowance) {
  const Node *single = node_splat(x);
  if (single)
    return !single->trained_from && element_as_double(single->dtype, single->as.data, 0) >= 0;
  if (--*allowance < 0)
    return false;
  switch (x->op) {
  case OP_ABS:
  case OP_EXP:
  case OP_SIGMOID:
    return true;
  case OP_MAX:
    return is_never_negative(x->operands[1], allowance) ||
           is_never_negative(x->operands[0], allowance);
  case OP_POOL:
  case OP_MIN:
  case OP_PAD:
  case OP_CONCAT:
  case OP_REPACK:
    break;
  default:
    if (!op_is_view(x->op))
      return false;
  }
  for (int i = 0; i < x->operand_count; i++)
    if (!is_never_negative(x->operands[i], allowance))
      return false;
  return true;
}

bool is_rounded_in_parts(const Node *x) {
  bool repays = x->op == OP_CONCAT && !node_varies(x);
  for (int i = 0; repays && i < x->operand_count; i++)
    repays = node_count(x->operands[i]) >= SMALLEST_PART && x->operands[i]->op != OP_CONCAT;
  return repays;
}

// The float whose bits, as `dtype`, are the greatest, and no less than those of `least`.
static Node *greatest_by_bits(Builder *b, Node *x, Axes axes, DType dtype, double least) {
  Node *bits = ir_reduce(b, OP_MAX, ir_bitcast(b, x, dtype), axes);
  return ir_bitcast(b, ir_with(b, OP_MAX, bits, least), DT_F32);
}

Node *ir_largest_magnitude(Builder *b, Node *x, Axes axes) {
  return greatest_by_bits(b, absolute(b, x), axes, DT_I32, 0);
}

ValueRange ir_range_of(Builder *b, Node *x, Axes axes) {
  if (is_rounded_in_parts(x) && axes & AXIS(x->as.axis)) {
    ValueRange range = ir_range_of(b, x->operands[0], axes);
    for (int i = 1; i < x->operand_count; i++) {
      const ValueRange part = ir_range_of(b, x->operands[i], axes);
      range = (ValueRange){least(b, range.low, part.low), greatest(b, range.high, part.high)};
    }
    return range;
  }
  if (is_never_negative(x, &(int){MAX_NODES_SEEN}))
    return (ValueRange){like(b, x, 0), ir_largest_magnitude(b, x, axes)};
  return (ValueRange){greatest_by_bits(b, x, axes, DT_U32, 0x1p31),
                      greatest_by_bits(b, x, axes, DT_I32, 0)};
}

// So that its reciprocal is finite.
static Node *usable_scale(Builder *b, Node *step) { return ir_with(b, OP_MAX, step, FLT_MIN); }

Node *ir_quantized_by_range(Builder *b, Node *x, Axes axes, RangeKind kind) {
  Node *scale, *zero = NULL;
  if (kind == RANGE_SYMMETRIC) {
    scale = usable_scale(b, times(b, ir_largest_magnitude(b, x, axes), 1.0 / INT8_MAX));
  } else {
    const ValueRange range = ir_range_of(b, x, axes);
    Node *below = times(b, range.low, -1.0 / UINT8_MAX);
    scale = usable_scale(b, ir_add(b, times(b, range.high, 1.0 / UINT8_MAX), below));
    zero =
        node_is_all(range.low, 0) ? range.low : ir_unary(b, OP_ROUND, ir_div(b, range.low, scale));
    zero = minus(b, INT8_MIN, zero);
  }
  return ir_dequantize(b, ir_quantize(b, x, scale, zero, DT_I8, ROUNDING_BY_RANGE), scale, zero);
}
