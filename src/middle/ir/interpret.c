// Runs whole programs on the evaluator. Each node has one buffer, which a loop reuses. A node
// whose shape varies is evaluated as one of fixed shape, at the sizes of the moment.
#include <assert.h>
#include <string.h>

#include "base/integer.h"
#include "ir/custom_op.h"
#include "ir/evaluate.h"

typedef struct {
  Context *ctx;
  void **buffers;      // by node id
  Array(void *) spare; // the outputs of calls, to be freed
  const Region **ends; // by the id of a WHILE or CASE: where its results are
  void ***outputs;     // by the id of a CALL
  SizeValues *sizes;
  Array(const void *) operands;
} Machine;

static void *buffer_of(Machine *m, const Node *node) {
  if (!m->buffers[node->id])
    m->buffers[node->id] = blob_allocate(m->ctx, tensor_bytes(node->dtype, &node->shape));
  return m->buffers[node->id];
}

static const void *value_of(Machine *m, const Node *node) {
  return node->op == OP_CONST ? node->as.data : buffer_of(m, node);
}

static size_t live_bytes(const Machine *m, const Node *node) {
  const Shape shape = shape_when(&node->shape, m->sizes);
  return tensor_bytes(node->dtype, &shape);
}

static void copy_value(const Machine *m, const Node *node, void *to, const void *from) {
  if (live_bytes(m, node))
    memcpy(to, from, live_bytes(m, node));
}

static void bind(Machine *m, const Nodes *params, Node *const *values) {
  for (int i = 0; i < params->count; i++)
    copy_value(m, values[i], buffer_of(m, params->items[i]), value_of(m, values[i]));
}

static int run_region(Machine *m, const Region *region);

// The condition's parameters hold the loop's variables, so that the body may permute its own.
static int run_while(Machine *m, const Node *node) {
  const Region *condition = node->regions[0], *body = node->regions[1];
  bind(m, &condition->params, node->operands);
  for (;;) {
    int status = run_region(m, condition);
    if (status || !*(const uint8_t *)value_of(m, condition->results.items[0]))
      return status;
    bind(m, &body->params, condition->params.items);
    status = run_region(m, body);
    if (status)
      return status;
    bind(m, &condition->params, body->results.items);
  }
}

static int run_case(Machine *m, const Node *node) {
  const int32_t index = *(const int32_t *)value_of(m, node->operands[0]);
  const int last = node->region_count - 1;
  m->ends[node->id] = node->regions[index >= 0 && index < last ? index : last];
  return run_region(m, m->ends[node->id]);
}

static const void *result_value(Machine *m, const Node *node) {
  const Node *control = node->operands[0];
  if (control->op == OP_CALL)
    return m->outputs[control->id][node->as.index - 1];
  if (control->op == OP_WHILE)
    return value_of(m, control->regions[0]->params.items[node->as.index]);
  return value_of(m, m->ends[control->id]->results.items[node->as.index]);
}

static void run_call(Machine *m, const Node *node) {
  const CustomCall *call = node->as.call;
  if (!m->outputs[node->id]) {
    m->outputs[node->id] = NEW_ARRAY(m->ctx, void *, call->output_count);
    for (int i = 0; i < call->output_count; i++) {
      const Port *port = call_output(call, i);
      m->outputs[node->id][i] = blob_allocate(m->ctx, tensor_bytes(port->dtype, &port->shape));
      PUSH(m->ctx, &m->spare, m->outputs[node->id][i]);
    }
  }
  *(int32_t *)buffer_of(m, node) =
      evaluate_call(m->ctx, call, m->sizes, m->operands.items, m->outputs[node->id]);
}

// Whether the op, at these sizes, reads only elements that exist.
static bool is_specified(const Node *node) {
  const Shape *x = &node->operands[0]->shape;
  const Shape *block = node->op == OP_DYNAMIC_UPDATE ? &node->operands[1]->shape : &node->shape;
  if (node->op == OP_GATHER || node->op == OP_ARG_REDUCE)
    return shape_count(x) > 0;
  bool fits = true;
  for (int i = 0; i < block->rank; i++) {
    if (node->op == OP_SLICE) {
      const int64_t first = node->as.slice->start[i];
      fits &= max64(first, first + (block->dims[i] - 1) * node->as.slice->step[i]) < x->dims[i];
    } else if (node->op == OP_DYNAMIC_SLICE || node->op == OP_DYNAMIC_UPDATE ||
               node->op == OP_ARGSORT) {
      fits &= block->dims[i] <= x->dims[i];
    }
  }
  return fits;
}

static Node at_present(const Machine *m, const Node *node) {
  Node fixed = *node;
  fixed.shape = shape_when(&node->shape, m->sizes);
  return fixed;
}

static void evaluate_varying(Machine *m, const Node *node, void *result) {
  Node fixed = at_present(m, node);
  Node *operands = blob_allocate(m->ctx, (size_t)node->operand_count * sizeof(Node));
  fixed.operands = (Node **)blob_allocate(m->ctx, (size_t)node->operand_count * sizeof(Node *));
  for (int i = 0; i < node->operand_count; i++) {
    operands[i] = at_present(m, node->operands[i]);
    fixed.operands[i] = &operands[i];
  }
  assert(node->op != OP_REPACK || m->operands.items);
  if (node->op == OP_REPACK)
    copy_value(m, node, result, m->operands.items[0]);
  else if (node->op == OP_IOTA || is_specified(&fixed))
    evaluate_node(m->ctx, &fixed, m->operands.items, result);
  blob_free(m->ctx, (void *)fixed.operands);
  blob_free(m->ctx, operands);
}

static int run_node(Machine *m, const Node *node) {
  switch (node->op) {
  case OP_CONST:
    return 0;
  case OP_WHILE:
    return run_while(m, node);
  case OP_CASE:
    return run_case(m, node);
  case OP_CHECK:
    return *(const uint8_t *)value_of(m, node->operands[0]) ? 0 : node->as.index + 1;
  case OP_BIND:
    size_set(m->ctx, m->sizes, node->as.size, *(const int32_t *)value_of(m, node->operands[0]));
    return 0;
  case OP_SIZES:
    for (int i = 0; i < node_count(node); i++)
      element_set_int(node->dtype, buffer_of(m, node), i, dim_value(node->as.dims[i], m->sizes));
    return 0;
  case OP_RESULT:
    copy_value(m, node, buffer_of(m, node), result_value(m, node));
    return 0;
  default:
    m->operands.count = 0;
    for (int i = 0; i < node->operand_count; i++)
      PUSH(m->ctx, &m->operands, value_of(m, node->operands[i]));
    if (node->op == OP_CALL)
      run_call(m, node);
    else if (node_meets_sizes(node))
      evaluate_varying(m, node, buffer_of(m, node));
    else
      evaluate_node(m->ctx, node, m->operands.items, buffer_of(m, node));
    return 0;
  }
}

static int run_region(Machine *m, const Region *region) {
  int status = 0;
  for (int i = 0; !status && i < region->nodes.count; i++)
    status = run_node(m, region->nodes.items[i]);
  return status;
}

int evaluate_program(const Program *program, const void *const *params, void *const *results) {
  return evaluate_program_at(program, &(SizeValues){0}, params, results);
}

int evaluate_program_at(const Program *program, SizeValues *sizes, const void *const *params,
                        void *const *results) {
  Context *ctx = program->ctx;
  const Region *body = program->body;
  Machine m = {.ctx = ctx,
               .sizes = sizes,
               .buffers = NEW_ARRAY(ctx, void *, program->id_count),
               .outputs = NEW_ARRAY(ctx, void **, program->id_count),
               .ends = NEW_ARRAY(ctx, const Region *, program->id_count)};
  for (int i = 0; i < body->params.count; i++)
    copy_value(&m, body->params.items[i], buffer_of(&m, body->params.items[i]), params[i]);
  const int status = run_region(&m, body);
  for (int i = 0; !status && i < body->results.count; i++)
    copy_value(&m, body->results.items[i], results[i], value_of(&m, body->results.items[i]));
  for (int id = 0; id < program->id_count; id++)
    blob_free(ctx, m.buffers[id]);
  for (int i = 0; i < m.spare.count; i++)
    blob_free(ctx, m.spare.items[i]);
  return status;
}
