// Computes in float32 whatever was computed in float16 or bfloat16, and rounds after each op.
// A product by such weights keeps its operands, where the CPU can multiply them as they are.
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

static bool computes_in_half(const Usage *usage, const Node *node) {
  (void)usage;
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

static Node *widen(Rewriter *r, const Node *node) {
  if (!computes_in_half(&r->usage, node))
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
  rewrite(program, &(Rewrite){.is_wanted = computes_in_half, .rule = widen, .target = target});
}
