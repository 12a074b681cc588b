// Decides, from the results backwards, what is never stored and what is stored in place.
//
// An element-wise node joins the group of its users if they all have the same one; otherwise it
// is stored, and starts a group. The first dot, convolution, pool or reduction to join becomes the
// group's anchor. A stored node that goes into a concat or a pad is given its part of that tensor
// as its home, so it needs no copy.
#include "plan/planner.h"

#include "plan/cost.h"
#include "target/lanes.h"

enum { MAX_GROUP_SIZE = 64 }; // bounds a kernel's text and the recursion that prints it

const Node *stored_weights(const Node *node) {
  const Node *w = node->operands[1];
  bool widened = w->op == OP_CONVERT && w->operands[0]->op == OP_CONST && w->dtype == DT_F32 &&
                 node->dtype == DT_F32 && dtype_size(w->operands[0]->dtype) < dtype_size(DT_F32);
  return widened || w->op == OP_DEQUANTIZE ? w->operands[0] : w;
}

// Notes that `group` computes with the node, or, if it is null, that the node must be in memory.
static void use(Planner *planner, const Node *node, Group *group) {
  Fate *fate = fate_of(planner, node);
  if (!group || group->root->region != node->region || (fate->used && fate->group != group) ||
      is_on_gpu(planner, group->root) != is_on_gpu(planner, node))
    fate->stored = true;
  fate->used = true;
  fate->group = fate->stored ? NULL : group;
}

static void use_operands(Planner *planner, const Node *node, Group *group) {
  for (int i = 0; i < node->operand_count; i++)
    use(planner, node->operands[i], group);
}

static Group *new_group(Planner *planner, const Node *root) {
  Group *group = NEW(planner->ctx, Group);
  group->root = root;
  return group;
}

static bool is_anchor(Op op) {
  return op == OP_DOT || op == OP_CONV || op == OP_POOL || op == OP_REDUCE;
}

static bool is_scalar(const Node *node) {
  if (!op_is_elementwise(node->op))
    return !lanes_hold(node->dtype);
  return !lanes_compute(node->op, node->dtype, node->operands[node->operand_count - 1]->dtype);
}

// An anchor that the group has no room for gets stored. That is best done after it has been
// narrowed, as quantised sums are.
static bool is_best_stored(const Node *node, const Fate *fate) {
  const Group *group = fate->group;
  return (group->anchor || group->before_fold || group->scalar) && fate->follows_anchor &&
         node->op == OP_CONVERT && dtype_size(node->dtype) < dtype_size(node->operands[0]->dtype) &&
         !is_scalar(node);
}

// In a kernel of its own it takes whole vectors of bytes, where an expression has one to a lane.
static bool is_byte_lookup(const Planner *planner, const Node *node) {
  return node->op == OP_LOOKUP && shuffles_byte_tables(planner->cpu) &&
         dtype_size(node->dtype) == 1 && node_count(node) >= 4 * (int64_t)planner->cpu->lanes;
}

// After a layer with few outputs, most of each vector would be idle.
static bool wants_full_vectors(const Planner *planner, const Node *node, const Fate *fate) {
  const int64_t lanes = planner->cpu->lanes;
  return fate->follows_anchor && operation_cycles(node->op) >= HEAVY_EPILOGUE_CYCLES &&
         node->shape.rank && node->shape.dims[node->shape.rank - 1] <= lanes / 4 &&
         node_count(node) >= lanes * lanes && node->shape.dims[node->shape.rank - 1] > 1;
}

static void fuse_elementwise(Planner *planner, const Node *node, Fate *fate) {
  Group *group = fate->group;
  // One scalar op would take a whole vectorised anchor with it.
  bool spoils = group && group->anchor && !group->scalar && is_scalar(node);
  const bool has_vectors = !is_on_gpu(planner, node);
  const bool stands_alone = has_vectors && is_byte_lookup(planner, node);
  if (!group || group->size >= MAX_GROUP_SIZE || spoils || stands_alone ||
      is_best_stored(node, fate))
    group = fate->group = new_group(planner, node);
  group->size++;
  group->scalar |= is_scalar(node);
  use_operands(planner, node,
               stands_alone || (has_vectors && wants_full_vectors(planner, node, fate)) ? NULL
                                                                                        : group);
}

static void fuse_anchor(Planner *planner, const Node *node, Fate *fate) {
  Group *group = fate->group;
  if (!group || group->anchor || group->before_fold || group->scalar != is_scalar(node))
    group = fate->group = new_group(planner, node);
  group->anchor = node;
  group->scalar = is_scalar(node);
  if (node->op == OP_REDUCE) {
    fate->element = new_group(planner, node);
    fate->element->before_fold = true;
  }
  use(planner, node->operands[0], fate->element);
  if (node->operand_count > 1)
    use(planner, stored_weights(node), NULL);
}

// Asks that `node` be computed straight into `part`, a part of what `user` assembles.
static void place(Planner *planner, const Node *user, const Node *node, Access part) {
  while (node->op == OP_RESHAPE)
    node = node->operands[0];
  Fate *fate = fate_of(planner, node);
  int64_t strides[MAX_RANK];
  bool assembled = node->op == OP_CONCAT || node->op == OP_PAD;
  // A buffer crosses to the GPU whole, so it must have one side's parts, and no size that varies.
  if (planner->options.offload &&
      (node_varies(user) || is_on_gpu(planner, user) != is_on_gpu(planner, node)))
    return;
  if (!fate->home && node->region == user->region &&
      (assembled || op_is_elementwise(node->op) || is_anchor(node->op)) &&
      layout_strides(&part.layout, &node->shape, strides))
    fate->home = keep_access(planner, part);
}

static void place_operands(Planner *planner, const Node *node) {
  Padding padding;
  if (node->op == OP_CONCAT) {
    // Only a part whose place is fixed, and which fits there even at its bound.
    Dim start = dim_fixed(0);
    for (int i = 0; i < node->operand_count && !start.extent; i++) {
      const Dim end = dim_add(planner->ctx, start, node_dim(node->operands[i], node->as.axis));
      if (end.bound <= node->shape.dims[node->as.axis])
        place(planner, node, node->operands[i], concat_part(planner, node, i, start));
      start = end;
    }
  } else if (node->op == OP_PAD && !padding_interleaves(node->as.pad)) {
    const Node *x = node->operands[0];
    place(planner, node, x, pad_interior(home_of(planner, node), &x->shape, node->as.pad));
  } else if (node->op == OP_CONV && conv_padding(planner, node, &padding)) {
    const Node *x = node->operands[0];
    Access whole = new_padded_input(planner, x, &padding);
    fate_of(planner, node)->padded = keep_access(planner, whole);
    place(planner, node, x, pad_interior(whole, &x->shape, &padding));
  }
}

// Rows of a computed tensor, as a resize takes them, are loaded by the expression that wants them.
// A constant table may instead come to lie in a product's panels.
static bool is_indirect_load(const Node *node) {
  return node->op == OP_GATHER && !node->operands[0]->is_constant && node->shape.dims[2] > 1 &&
         node->shape.dims[3] > 1;
}

static void fuse_node(Planner *planner, const Node *node) {
  Fate *fate = fate_of(planner, node);
  if (op_is_elementwise(node->op)) {
    fuse_elementwise(planner, node, fate);
  } else if (is_anchor(node->op)) {
    fuse_anchor(planner, node, fate);
  } else if (is_indirect_load(node)) {
    use_operands(planner, node, NULL);
  } else if (is_shifted_view(planner->ctx, node)) {
    fate->group = NULL;
    use(planner, node->operands[0], NULL);
  } else {
    if (node->op != OP_RESHAPE)
      fate->group = NULL;
    use_operands(planner, node, fate->group);
  }
  place_operands(planner, node);
  for (int i = 0; i < node->region_count; i++)
    fuse(planner, node->regions[i]);
}

static void mark_followers(Planner *planner, const Region *region) {
  for (int i = 0; i < region->nodes.count; i++) {
    const Node *node = region->nodes.items[i];
    bool *follows = &fate_of(planner, node)->follows_anchor;
    *follows = is_anchor(node->op);
    if (op_is_elementwise(node->op) || node->op == OP_RESHAPE)
      for (int k = 0; k < node->operand_count; k++)
        *follows |= fate_of(planner, node->operands[k])->follows_anchor;
  }
}

void fuse(Planner *planner, const Region *region) {
  mark_followers(planner, region);
  for (int i = 0; i < region->results.count; i++)
    use(planner, region->results.items[i], NULL);
  for (int i = region->nodes.count - 1; i >= 0; i--) {
    const Node *node = region->nodes.items[i];
    Fate *fate = fate_of(planner, node);
    fate->used |= node_has_effects(node);
    if (fate->used)
      fuse_node(planner, node);
  }
  for (int i = 0; i < region->params.count; i++)
    fate_of(planner, region->params.items[i])->group = NULL;
}
