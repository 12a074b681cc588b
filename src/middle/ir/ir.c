#include "ir/ir.h"

#include <string.h>

#include "ir/request.h"

static Origins *origins_new(Context *ctx, const Origin *const *items, int count) {
  const size_t bytes = (size_t)count * sizeof(Origin *);
  Origins *origins = allocate(ctx, 1, sizeof(Origins) + bytes);
  origins->count = count;
  memcpy((void *)origins->items, (const void *)items, bytes);
  return origins;
}

const Origins *origins_of(Context *ctx, const Origin *origin) {
  return origin ? origins_new(ctx, &origin, 1) : NULL;
}

static bool origins_have(const Origins *origins, const Origin *origin) {
  for (int i = 0; i < origins->count; i++)
    if (origins->items[i] == origin)
      return true;
  return false;
}

const Origins *origins_union(Context *ctx, const Origins *a, const Origins *b) {
  if (!a || !b || a == b)
    return a ? a : b;
  const Origin *items[MAX_ORIGINS];
  int count = a->count;
  memcpy((void *)items, (const void *)a->items, (size_t)count * sizeof(Origin *));
  for (int i = 0; i < b->count && count < MAX_ORIGINS; i++)
    if (!origins_have(a, b->items[i]))
      items[count++] = b->items[i];
  return count == a->count ? a : origins_new(ctx, items, count);
}

Variable seed_variable(Context *ctx, const uint64_t *fixed) {
  return (Variable){{"seed", .dtype = DT_U64},
                    .initial = fixed ? duplicate(ctx, fixed, sizeof *fixed) : NULL,
                    .is_seed = true,
                    .identity = "seed"};
}

Program *program_new(Context *ctx) {
  Program *program = NEW(ctx, Program);
  program->ctx = ctx;
  program->body = NEW(ctx, Region);
  return program;
}

Dims program_sizes(const Program *program) {
  Dims sizes = {0};
  for (int i = 0; i < program->inputs.count; i++) {
    const Shape *shape = &program->inputs.items[i].shape;
    for (int axis = 0; axis < shape->rank; axis++)
      dim_list_sizes(program->ctx, shape_dim(shape, axis), &sizes);
  }
  return sizes;
}

Dims program_output_sizes(const Program *program) {
  Dims sizes = {0};
  for (int i = 0; i < program->outputs.count; i++) {
    const Shape *shape = &program->outputs.items[i].shape;
    for (int axis = 0; axis < shape->rank; axis++)
      if (shape_dim(shape, axis).extent)
        PUSH(program->ctx, &sizes, shape_dim(shape, axis));
  }
  return sizes;
}

bool program_has_sizes(const Program *program) {
  return program_sizes(program).count || program_output_sizes(program).count;
}

const SizeRange *size_range_named(SizeRanges ranges, const char *name) {
  for (int i = 0; i < ranges.count; i++)
    if (string_equal(ranges.items[i].name, name)) {
      ranges.items[i].is_used = true;
      return &ranges.items[i];
    }
  return NULL;
}

bool node_meets_sizes(const Node *node) {
  bool varies = node_varies(node);
  for (int i = 0; i < node->operand_count; i++)
    varies |= node_varies(node->operands[i]);
  return varies;
}

static bool is_computed(Dim dim) { return dim.extent && dim.extent->is_computed; }

bool node_needs_binding(const Node *node) {
  bool needs = false;
  for (int i = 0; i < node->shape.rank; i++)
    needs |= is_computed(node_dim(node, i));
  for (int i = 0; node->op == OP_SIZES && i < node_count(node); i++)
    needs |= is_computed(node->as.dims[i]);
  return needs;
}

Program *program_for(Context *ctx, const Request *request) {
  Program *program = program_new(ctx);
  program->has_weights_file = request->weights_file;
  program->size_ranges = request->sizes;
  program->custom_ops = request->custom_ops;
  return program;
}

bool region_sees(const Region *region, const Region *outer) {
  while (region && region != outer)
    region = region->parent;
  return region != NULL;
}

static const Node *broadcast_constant(const Node *node) {
  if (node->op == OP_BROADCAST)
    node = node->operands[0];
  return node->op == OP_CONST ? node : NULL;
}

const Node *node_splat(const Node *node) {
  node = broadcast_constant(node);
  return node && node_count(node) == 1 ? node : NULL;
}

bool node_is_all(const Node *node, double value) {
  node = broadcast_constant(node);
  if (!node || node->trained_from)
    return false;
  for (int64_t i = 0, count = node_count(node); i < count; i++)
    if (element_as_double(node->dtype, node->as.data, i) != value)
      return false;
  return true;
}

bool node_has_effects(const Node *node) {
  for (int r = 0; r < node->region_count; r++)
    for (int i = 0; i < node->regions[r]->nodes.count; i++)
      if (node_has_effects(node->regions[r]->nodes.items[i]))
        return true;
  return node->op == OP_CHECK || node->op == OP_BIND;
}
