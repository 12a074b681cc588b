// Moves to the very start the checks that depend on the given sizes alone, so that a run whose
// sizes disagree writes nothing.
#include "passes/list.h"
#include "passes/rewrite.h"

enum { MAX_DEPTH = 8 }; // of a condition

typedef struct {
  bool is_done;
} Moving;

static bool needs_only_sizes(const Node *node, int depth) {
  if (node->op == OP_PARAM || op_info(node->op)->op_class == CLASS_CONTROL ||
      node_needs_binding(node) || depth > MAX_DEPTH)
    return false;
  for (int i = 0; i < node->operand_count; i++)
    if (!needs_only_sizes(node->operands[i], depth + 1))
      return false;
  return true;
}

static bool checks_sizes(const Usage *usage, const Node *node) {
  (void)usage;
  return node->op == OP_CHECK && !node->region->parent && !node->operands[0]->is_constant &&
         needs_only_sizes(node, 0);
}

static void visit_early(Rewriter *r, const Node *node) {
  for (int i = 0; i < node->operand_count; i++)
    visit_early(r, node->operands[i]);
  rewrite_node(r, node);
}

static Node *move_checks(Rewriter *r, const Node *first) {
  Moving *moving = r->state;
  if (moving->is_done)
    return NULL;
  moving->is_done = true;
  for (int i = 0; i < r->usage.nodes.count; i++)
    if (checks_sizes(&r->usage, r->usage.nodes.items[i]))
      visit_early(r, r->usage.nodes.items[i]);
  return new_value(r, first);
}

void check_sizes_first(Program *program) {
  rewrite(program, &(Rewrite){checks_sizes, move_checks, .state_size = sizeof(Moving)});
}
