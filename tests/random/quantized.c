// Steps that quantise and dequantise. Scales are powers of two, so that dequantising is exact.
#include <math.h>

#include "generator.h"
#include "ir/quantize.h"

// One for all, or one for each place or block along some axes.
static Shape blocks_of(Generator *g, const Shape *shape, Axes axes) {
  Shape blocks = {0};
  for (int axis = 0; axis < shape->rank; axis++) {
    const Dim size = shape_dim(shape, axis);
    const bool is_halved = !size.extent && size.bound % 2 == 0 && one_in(g, 4);
    shape_push(g->ctx, &blocks, axes & AXIS(axis) ? is_halved ? dim_fixed(2) : size : dim_fixed(1));
  }
  return blocks;
}

Node *dequantized(Generator *g, Node *x, double size, Axes axes) {
  Builder *b = g->b;
  const Shape blocks = blocks_of(g, &x->shape, axes);
  Node *is_finer = new_constant(g, DT_BOOL, blocks, 1).node;
  Node *scale =
      ir_select(b, is_finer, ir_float(b, DT_F32, size / 256), ir_float(b, DT_F32, size / 128));
  Node *zero = NULL;
  if (one_in(g, 2))
    zero = ir_with(b, OP_AND, new_constant(g, DT_I32, one_in(g, 2) ? blocks : SCALAR_SHAPE, 1).node,
                   15);
  return ir_dequantize(b, x, scale, zero);
}

static Value dequantized_input(Generator *g, DType dtype, Shape shape) {
  const Axes axes = one_in(g, 3) ? (Axes)between(g, 0, AXIS(shape.rank) - 1) : 0;
  return (Value){dequantized(g, new_input(g, dtype, shape, EXACT).node, 1, axes), EXACT, 2};
}

// The float form of an op that has an integer kernel.
static Value quantizable(Generator *g, Value x) {
  Builder *b = g->b;
  const int last = last_axis(x.node);
  const bool is_image = last > 1 && !node_dim(x.node, last).extent;
  const int axis = random_axis(g, x.node);
  switch (between(g, 0, 7)) {
  case 0:
    return is_image ? any_conv(g, x) : dense(g, x, false);
  case 1:
    return is_image ? any_pool(g, x) : dense(g, x, true);
  case 2:
    return dense(g, x, one_in(g, 3));
  case 3: {
    const Value y = dequantized_input(g, x.node->operands[0]->dtype, x.node->shape);
    return exact(ir_binary(b, ONE_OF(g, Op, OP_ADD, OP_SUB, OP_MUL), x.node, y.node));
  }
  case 4:
    return exact(ir_reduce(b, ONE_OF(g, Op, OP_ADD, OP_MIN, OP_MAX), x.node, AXIS(axis)));
  case 5: // the mean of nothing is NaN, which no kernel makes
    return exact(ir_mean(b, never_empty_along(g, x.node, axis), AXIS(axis)));
  case 6:
    return exact(ir_softmax(b, x.node, last));
  default:
    return exact(ir_unary(b, OP_TANH, x.node));
  }
}

Value quantized_step(Generator *g) {
  Builder *b = g->b;
  const DType dtype = ONE_OF(g, DType, DT_I8, DT_I8, DT_U8);
  Node *scale = ir_float(b, DT_F32, 1. / 32), *zero = ir_int(b, DT_I32, between(g, 0, 9));
  if (one_in(g, 5)) {
    Node *real = ir_convert(b, pick_value(g, ON_FLOAT, EXACT).node, DT_F32);
    return exact(ir_quantize(b, real, scale, zero, dtype, ROUNDING_EVEN));
  }
  const Value x = dequantized_input(g, dtype, random_shape(g, (int)between(g, 2, 4), g->budget));
  if (one_in(g, 2)) { // for other steps to move about
    add_to_pool(g, x);
    return ONE_OF(g, Step *, view_step, view_step, pad_step, concat_step, index_step)(g);
  }
  g->quantizes_weights = true;
  Node *real = quantizable(g, x).node;
  g->quantizes_weights = false;
  if (one_in(g, 4))
    return (Value){real, FINAL, 1};
  // A kernel may be a step away from its float form, so the steps are made too small to tell.
  Node *stored =
      ir_quantize(b, real, scale, zero, dtype, ONE_OF(g, Rounding, ROUNDING_ANY, ROUNDING_FIXED));
  return (Value){ir_dequantize(b, stored, ir_float(b, DT_F32, 0x1p-14), NULL), FINAL, 1};
}
