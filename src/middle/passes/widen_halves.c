// Computes in float32 whatever was computed in float16 or bfloat16, and rounds after each op.
// A product by such weights keeps its operands where the CPU can multiply them as they are, and
// gets them back if its front end has widened them.
#include "passes/list.h"
#include "passes/rewrite.h"

static bool computes(const Node *node) {
  switch (node->op) {
  case OP_SELECT:
  case OP_CONVERT:
  case OP_BITCAST:
  case OP_LOOKUP:
    return false;
  case OP_REDUCE:
  case OP_ARG_REDUCE:
  case OP_SCAN:
  case OP_ARGSORT:
  case OP_DOT:
  case OP_CONV:
  case OP_POOL:
    return true;
  case OP_SCATTER:
    return node->as.combine != OP_NONE;
  default:
    return op_is_elementwise(node->op);
  }
}

static bool computes_in_half(const Node *node) {
  return computes(node) && (dtype_is_half(node->dtype) || dtype_is_half(node->operands[0]->dtype));
}

static bool has_instruction(const Cpu *cpu, const Node *node) {
  const bool is_product =
      node->op == OP_DOT || (node->op == OP_CONV && node->as.window->groups == 1);
  if (!is_product || !node->operands[1]->is_constant)
    return false;
  const DType dtype = node->operands[1]->dtype;
  return dtype == DT_BF16 ? cpu->has_bfloat16_dot : dtype == DT_F16 && cpu->has_float16_dot;
}

static bool was_float16(const Node *x) {
  while (op_is_view(x->op))
    x = x->operands[0];
  return x->op == OP_CONVERT && x->dtype == DT_F32 && x->operands[0]->dtype == DT_F16;
}

// Larger windows gain more by Winograd's algorithm, which needs float32.
static bool multiplies_widened(const Node *node) {
  if (node->op != OP_DOT && node->op != OP_CONV)
    return false;
  const Node *w = node->operands[1];
  return was_float16(node->operands[0]) && was_float16(w) && w->is_constant &&
         (node->op == OP_DOT ||
          (node->as.window->groups == 1 && shape_product(&w->shape, 0, w->shape.rank - 2) == 1));
}

static bool is_wanted(const Usage *usage, const Node *node) {
  (void)usage;
  return computes_in_half(node) || multiplies_widened(node);
}

static Node *as_float16(Builder *b, Node *x) {
  if (!was_float16(x))
    return ir_convert(b, x, DT_F16);
  if (x->op == OP_CONVERT)
    return x->operands[0];
  Node **operands = duplicate(b->ctx, x->operands, (size_t)x->operand_count * sizeof(Node *));
  operands[0] = as_float16(b, operands[0]);
  return ir_node(b, x->op, DT_F16, &x->shape, operands, x->operand_count, x->as);
}

static Node *narrow(Rewriter *r, const Node *node) {
  Node *operands[] = {as_float16(r->b, new_operand(r, node, 0)),
                      as_float16(r->b, new_operand(r, node, 1))};
  return ir_node(r->b, node->op, node->dtype, &node->shape, operands, 2, node->as);
}

static Node *widen(Rewriter *r, const Node *node) {
  if (r->cpu->has_float16_dot && multiplies_widened(node))
    return narrow(r, node);
  if (!computes_in_half(node))
    return NULL;
  Node **operands = new_operands(r, node);
  for (int i = 0; i < node->operand_count && !has_instruction(r->cpu, node); i++)
    if (dtype_is_half(operands[i]->dtype))
      operands[i] = ir_convert(r->b, operands[i], DT_F32);
  Node *wide = ir_node(r->b, node->op, dtype_is_half(node->dtype) ? DT_F32 : node->dtype,
                       &node->shape, operands, node->operand_count, node->as);
  return ir_convert(r->b, wide, node->dtype);
}

void widen_halves(Program *program, const Target *target) {
  rewrite(program, &(Rewrite){.is_wanted = is_wanted, .rule = widen, .target = target});
}
