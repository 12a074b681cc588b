// Replaces every QUANTIZE and DEQUANTIZE, in two rounds, once signs.c has chosen their types. The
// first turns each QUANTIZE, with the op and the DEQUANTIZEs before it, into integer arithmetic.
// The second keeps weights narrow in the products that are left, and spells out any other
// DEQUANTIZE.
#include "lower/dynamic.h"
#include "lower/math.h"
#include "passes/passes.h"
#include "passes/quantization/quantization.h"
#include "passes/rewrite.h"

enum { MAX_VIEWS = 8 }; // that a QUANTIZE is carried back through

// Splits each axis that is in blocks, so that the scales or zero points broadcast.
static Node *by_blocks(Builder *b, Op op, Node *x, Node *blocks) {
  Shape split = {0}, apart = {0};
  for (int i = 0; i < x->shape.rank; i++) {
    const int64_t size = dimension(x, i), count = dimension(blocks, i);
    const bool is_split = count > 1 && count < size;
    shape_push(b->ctx, &split, node_dim(is_split ? blocks : x, i));
    shape_push(b->ctx, &apart, node_dim(blocks, i));
    if (is_split) {
      shape_append(b->ctx, &split, size / count);
      shape_append(b->ctx, &apart, 1);
    }
  }
  blocks = ir_reshape(b, ir_convert(b, blocks, x->dtype), apart);
  return ir_reshape(b, ir_binary(b, op, ir_reshape(b, x, split), blocks), x->shape);
}

static bool ties_go_away(Rounding rounding) {
  return rounding == ROUNDING_AWAY || rounding == ROUNDING_FIXED;
}

// Takes a MIN or MAX by a constant into the range that is stored.
static bool absorbs_clamp(Store *store, const Node *y) {
  double bound;
  if ((y->op != OP_MIN && y->op != OP_MAX) || !known_scalar(y->operands[1], &bound))
    return false;
  Coding *out = &store->out;
  const float steps = (float)bound / out->scale;
  const bool goes_to_even = store->rounding == ROUNDING_EVEN;
  bound = out->zero + (goes_to_even ? rintf(steps) : roundf(steps));
  if ((y->op == OP_MAX ? bound > out->zero : bound < out->zero) && may_be_nan(y))
    return false;
  if (y->op == OP_MAX && bound <= out->high)
    out->low = fmax(out->low, bound);
  else if (y->op == OP_MIN && bound >= out->low)
    out->high = fmin(out->high, bound);
  else
    return false;
  return true;
}

// Elements are stored where they are computed, and moved afterwards.
static Node *stored_early(Store store, Node *y, int views, bool joins) {
  Builder *b = store.b;
  while (absorbs_clamp(&store, y))
    y = y->operands[0];
  if (views > 0 && (op_is_view(y->op) || y->op == OP_REPACK || (joins && y->op == OP_CONCAT))) {
    Node **parts = NEW_ARRAY(b->ctx, Node *, y->operand_count);
    for (int i = 0; i < y->operand_count; i++)
      parts[i] = stored_early(store, y->operands[i], views - 1, joins && y->op != OP_CONCAT);
    return ir_node(b, y->op, store.out.dtype, &y->shape, parts, y->operand_count, y->as);
  }
  if (y->op != OP_DEQUANTIZE && !y->is_constant)
    b->origins = origins_union(b->ctx, y->origins, b->origins);
  Node *looked_up = stored_by_table(store, y);
  return looked_up ? looked_up : stored_result(store, y);
}

static Node *stored_by_range(Builder *b, Node *y, Node *scale, Node *zero, DType dtype) {
  if (is_rounded_in_parts(y) && dimension(scale, y->as.axis) == 1 &&
      dimension(zero, y->as.axis) == 1) {
    Node **parts = NEW_ARRAY(b->ctx, Node *, y->operand_count);
    for (int i = 0; i < y->operand_count; i++)
      parts[i] = stored_by_range(b, y->operands[i], scale, zero, dtype);
    return ir_concat(b, parts, y->operand_count, y->as.axis);
  }
  Node *origin = plus(b, ir_convert(b, zero, DT_F32), WHOLE_FLOATS);
  y = by_blocks(b, OP_ADD, by_blocks(b, OP_MUL, y, over(b, 1, scale)), origin);
  if (!zero->is_constant || scale->is_constant)
    y = ir_clamp(b, y, WHOLE_FLOATS + dtype_lowest(dtype), WHOLE_FLOATS + dtype_highest(dtype));
  return ir_convert(b, ir_bitcast(b, y, DT_I32), dtype);
}

static Node *lower_quantize(Rewriter *r, const Node *node) {
  Builder *b = r->b;
  Node *y = new_operand(r, node, 0), *scale = new_operand(r, node, 1);
  Node *zero = new_operand(r, node, 2);
  const bool is_by_range = node->as.rounding == ROUNDING_BY_RANGE;
  Store store = {b, r->cpu, .rounding = is_by_range ? ROUNDING_ANY : node->as.rounding};
  const bool is_narrow = dtype_size(node->dtype) <= 2;
  if ((is_narrow || (store.rounding == ROUNDING_FIXED && y->op == OP_DEQUANTIZE)) &&
      find_coding(node->dtype, scale, zero, &store.out))
    return stored_early(store, y, MAX_VIEWS, true);
  if (is_by_range)
    return stored_by_range(b, y, scale, zero, node->dtype);
  y = zero_for_nan(b, by_blocks(b, OP_DIV, y, scale));
  // Infinities are kept out of rounded_away(), which would make NaN of them.
  y = ties_go_away(store.rounding) ? rounded_away(b, ir_clamp(b, y, -0x1p40, 0x1p40))
                                   : ir_unary(b, OP_ROUND, y);
  y = by_blocks(b, OP_ADD, y, zero);
  return is_narrow ? stored(b, y, coding_new(node->dtype, 1, 0)) : ir_convert(b, y, node->dtype);
}

static Node *find_kernels(Rewriter *r, const Node *node) {
  if (node->op == OP_QUANTIZE)
    return lower_quantize(r, node);
  return node->dtype == DT_F32 ? moved_while_quantized(r->b, node, new_operands(r, node)) : NULL;
}

static Quantized operand_of_product(const Rewriter *r, const Node *old) {
  if (old->op != OP_DEQUANTIZE)
    return (Quantized){.x = new_value(r, old)};
  r->b->program->rounds_by_range |=
      !old->operands[1]->is_constant || !old->operands[2]->is_constant;
  return (Quantized){new_operand(r, old, 0), new_operand(r, old, 1), new_operand(r, old, 2)};
}

static bool is_product(const Node *node) {
  return (node->op == OP_DOT || node->op == OP_CONV) && node->dtype == DT_F32;
}

static Node *spell_out(Rewriter *r, const Node *node) {
  Builder *b = r->b;
  if (node->op == OP_DEQUANTIZE) {
    Node *x = ir_convert(b, new_operand(r, node, 0), DT_F32);
    x = by_blocks(b, OP_SUB, x, new_operand(r, node, 2));
    return by_blocks(b, OP_MUL, x, new_operand(r, node, 1));
  }
  if (node->op == OP_GATHER)
    return packed_lookup(b, node, new_operand(r, node, 0), new_operand(r, node, 1));
  if (!is_product(node) || node->operands[1]->op != OP_DEQUANTIZE)
    return NULL;
  const Quantized weights = operand_of_product(r, node->operands[1]);
  const Quantized x = operand_of_product(r, node->operands[0]);
  Node *y = x.scale ? float_product(b, r->cpu, node, x, weights) : NULL;
  return y ? y : float_product(b, r->cpu, node, (Quantized){.x = new_operand(r, node, 0)}, weights);
}

static bool dequantizes(const Usage *usage, const Node *node) {
  (void)usage;
  return node->op == OP_DEQUANTIZE;
}

// The builder takes views of widened weights while they are narrow, but not these.
static bool has_narrow_form(const Usage *usage, const Node *node) {
  const bool moves = node->op == OP_GATHER || node->op == OP_CONCAT;
  return node->op == OP_QUANTIZE || dequantizes(usage, node) ||
         (moves && node->operands[0]->op == OP_CONVERT && node->operands[0]->is_constant);
}

void lower_quantization(Program *program, const Target *target) {
  choose_signs(program, target);
  rewrite(program, &(Rewrite){has_narrow_form, find_kernels, .target = target});
  rewrite(program, &(Rewrite){dequantizes, spell_out, .target = target});
}
