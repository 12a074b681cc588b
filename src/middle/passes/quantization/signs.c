// Gives activations the signedness that the CPU's dot instruction takes, so that no product has to
// change it term by term. Flipping a byte's top bit moves its zero point by 128. A QUANTIZE stores
// the other type, and the flip back is carried forwards until a DEQUANTIZE takes it up.
#include "ir/formula.h"
#include "passes/quantization/quantization.h"
#include "passes/rewrite.h"

static DType other_type(DType dtype) { return dtype == DT_I8 ? DT_U8 : DT_I8; }
static double top_bit(DType dtype) { return dtype == DT_I8 ? INT8_MIN : -INT8_MIN; }

static Node *before_flip(const Node *x) {
  const Node *inner = x->op == OP_BITCAST ? x->operands[0] : NULL;
  return inner && inner->op == OP_XOR && node_is_all(inner->operands[1], top_bit(inner->dtype))
             ? inner->operands[0]
             : NULL;
}

Node *flipped(Builder *b, Node *x) {
  Node *before = before_flip(x);
  return before ? before
                : ir_bitcast(b, ir_with(b, OP_XOR, x, top_bit(x->dtype)), other_type(x->dtype));
}

static bool wants_unsigned(const Cpu *cpu) {
  return cpu->dot == DOT_MIXED_QUADS || cpu_has_small_quads(cpu);
}

static bool multiplies_by_weights(const Node *node) {
  return (node->op == OP_DOT || node->op == OP_CONV) && node->operands[1]->is_constant &&
         !node->operands[0]->is_constant;
}

static bool is_only_multiplied(const Usage *usage, const Node *node) {
  const Nodes *users = &use_of(usage, node)->users;
  for (int i = 0; i < users->count; i++)
    if (!multiplies_by_weights(users->items[i]))
      return false;
  return users->count > 0;
}

// How many of its first operands are bytes that the node only moves, or picks the extreme of.
static int moved_operands(const Node *node) {
  if (node->op == OP_CONCAT || node->op == OP_PAD)
    return node->operand_count;
  return op_is_view(node->op) || node->op == OP_REPACK || node->op == OP_GATHER ||
         (node->op == OP_POOL && node->as.window->combine != OP_ADD);
}

static Node *flip(Rewriter *r, const Node *node) {
  Builder *b = r->b;
  const DType unwanted = wants_unsigned(r->cpu) ? DT_I8 : DT_U8, wanted = other_type(unwanted);
  const Node *bytes = node->op == OP_DEQUANTIZE ? node->operands[0] : node;
  if (node->is_constant || bytes->dtype != unwanted || !node->operand_count)
    return NULL;
  Node **operands = new_operands(r, node);
  if (node->op == OP_DEQUANTIZE) {
    if (!before_flip(operands[0]) && !is_only_multiplied(&r->usage, node))
      return NULL;
    operands[0] = flipped(b, operands[0]);
    operands[2] = plus(b, operands[2], top_bit(wanted));
    return node_like(b, node, &node->shape, operands);
  }
  if (node->op == OP_QUANTIZE && node->as.rounding != ROUNDING_FIXED) {
    operands[2] = plus(b, operands[2], top_bit(wanted));
  } else if (moved_operands(node) && before_flip(operands[0])) {
    for (int i = 0; i < moved_operands(node); i++)
      operands[i] = flipped(b, operands[i]);
  } else {
    return NULL;
  }
  return flipped(
      b, ir_node(b, node->op, wanted, &node->shape, operands, node->operand_count, node->as));
}

static bool feeds_product(const Usage *usage, const Node *node) {
  return node->op == OP_DEQUANTIZE && is_only_multiplied(usage, node);
}

void choose_signs(Program *program, const Target *target) {
  const Cpu *cpu = target->cpus.items[0];
  if (cpu->lanes > 1 && (wants_unsigned(cpu) || cpu->isa == ISA_NEON))
    rewrite(program, &(Rewrite){feeds_product, flip, .target = target});
}
