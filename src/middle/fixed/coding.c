#include "fixed/coding.h"

#include "lower/math.h"

Coding coding_new(DType dtype, float scale, double zero) {
  return (Coding){dtype, scale, zero, dtype_lowest(dtype), dtype_highest(dtype)};
}

Node *with_coded(Builder *b, Op op, Node *x, double y) {
  return ir_binary(b, op, x, ir_trained_scalar(b, x->dtype, y));
}

Node *centered(Builder *b, Node *x, double zero) {
  return with_coded(b, OP_ADD, ir_convert(b, x, DT_I32), -zero);
}

Node *stored(Builder *b, Node *steps, Coding coding) {
  steps = with_coded(b, OP_MAX, steps, coding.low - coding.zero);
  steps = with_coded(b, OP_MIN, steps, coding.high - coding.zero);
  if (!dtype_is_float(steps->dtype))
    return ir_convert(b, with_coded(b, OP_ADD, steps, coding.zero), coding.dtype);
  steps = with_coded(b, OP_ADD, ir_convert(b, steps, DT_F32), WHOLE_FLOATS + coding.zero);
  return ir_convert(b, ir_bitcast(b, steps, DT_I32), coding.dtype);
}

// Adding the float just below one half is exact where it matters. The clamp keeps the sum from
// being fused with a product before it.
Node *nearest_integer(Builder *b, Node *x) {
  const double almost_half = x->dtype == DT_F64 ? nextafter(0.5, 0) : nextafterf(0.5F, 0);
  x = ir_clamp(b, x, -(1 << 30), 1 << 30);
  Node *nudge = like(b, x, almost_half);
  return ir_convert(b, ir_add(b, x, where(b, is_below(b, x, 0), -almost_half, nudge)), DT_I32);
}
