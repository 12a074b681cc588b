// Gives a large reduction with few results two stages: strips of the input, then the strips'
// results. The first stage is a range of rows, which threads can share and chains can band. It is
// made whether or not there are threads, so that sums do not depend on that.
#include "passes/list.h"
#include "passes/rewrite.h"

enum { FEWEST_ELEMENTS = 32768, MOST_STRIPS = 16, SHORTEST_STRIP = 4, MOST_VIEWS = 6 };

// The operand as [outer, strips, rows of a strip, inner]; one strip means no split.
static Shape strips_of(const Node *reduce) {
  const Node *x = reduce->operands[0];
  int first = 0;
  while (first < x->shape.rank && !(reduce->as.reduce.axes & AXIS(first)))
    first++;
  int64_t outer = shape_product(&x->shape, 0, first), rows = node_count(x) / node_count(reduce);
  int64_t strips = MOST_STRIPS;
  while (strips > 1 && (rows % strips || rows / strips < SHORTEST_STRIP))
    strips--;
  return SHAPE(outer, strips, rows / strips, node_count(reduce) / outer);
}

static bool is_one_piece(const Usage *usage, const Node *node) {
  (void)usage;
  if (node->op != OP_REDUCE || node_meets_sizes(node) ||
      node_count(node->operands[0]) < FEWEST_ELEMENTS)
    return false;
  Shape strips = strips_of(node);
  return strips.dims[0] == 1 && strips.dims[1] > 1;
}

// The same elements, in whatever shape needs no copy.
static Node *untransposed(Builder *b, Node *x, int depth) {
  const bool is_pointwise = x->op == OP_BITCAST || x->op == OP_ABS;
  if (depth == 0 || !(is_pointwise || x->op == OP_TRANSPOSE || x->op == OP_RESHAPE))
    return x;
  Node *before = untransposed(b, x->operands[0], depth - 1);
  if (x->op != OP_TRANSPOSE && before == x->operands[0])
    return x;
  return is_pointwise ? node_like(b, x, &before->shape, &before) : before;
}

static Node *split(Rewriter *r, const Node *node) {
  if (!is_one_piece(&r->usage, node))
    return NULL;
  Op combine = node->as.reduce.combine;
  Node *x = new_operand(r, node, 0);
  if (node_count(node) == 1 && (combine == OP_MIN || combine == OP_MAX))
    x = untransposed(r->b, x, MOST_VIEWS);
  Node *strips = ir_reshape(r->b, x, strips_of(node));
  Node *partial = ir_reduce(r->b, combine, strips, AXIS(2));
  return ir_reshape(r->b, ir_reduce(r->b, combine, partial, AXIS(1)), node->shape);
}

void split_reductions(Program *program) {
  rewrite(program, &(Rewrite){.is_wanted = is_one_piece, .rule = split});
}
