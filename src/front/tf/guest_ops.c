#include "tf/guest_ops.h"

#include "tf/execute.h"

extern const OpFamily control_flow_ops, variable_ops;

typedef struct {
  OpTable *ops;
  State tables; // which last from op to op
} Guest;

static void *open_guest(Context *ctx) {
  Guest *guest = NEW(ctx, Guest);
  *guest = (Guest){op_table_new(ctx), .tables = {.ctx = ctx}};
  return guest;
}

static bool is_among(const OpFamily *family, const char *op) {
  for (int i = 0; i < family->count; i++)
    if (string_equal(family->rows[i].name, op))
      return true;
  return false;
}

static const char NEEDS_STATE[] = "keeps state in TensorFlow; compile the SavedModel instead";

static const char *refusal(void *guest, const char *op) {
  if (!op_find(((Guest *)guest)->ops, op))
    return op_refusal(op);
  if (is_among(&control_flow_ops, op))
    return "is TensorFlow's own control flow; compile the SavedModel instead";
  return is_among(&variable_ops, op) ? NEEDS_STATE : NULL;
}

// About to run the only step of a graph.
static Frame *frame_around(const Guest *guest, Builder *b, NodeDef *node) {
  GraphDef *graph = proto_new(b->ctx, &graph_def__descriptor);
  graph->node = duplicate(b->ctx, (const void *)&node, sizeof(NodeDef *));
  graph->n_node = 1;
  Frame *f = frame_new(graph_new(b->ctx, tf_model_from_graph(b->ctx, graph), guest->ops));
  f->b = b;
  f->step = f->graph->top->steps.items[0];
  f->state = guest->tables;
  f->state.model = f->graph->model;
  f->state.b = b;
  return f;
}

static GuestValues lower(void *guest, Builder *b, Bytes definition, GuestValues inputs) {
  Context *ctx = b->ctx;
  NodeDef *node = proto_parse_binary(ctx, &node_def__descriptor, definition);
  if (refusal(guest, node->op))
    fail_as(ctx, FAILURE_UNSUPPORTED, "%s: %s", node->op, refusal(guest, node->op));
  const Values values = new_values(ctx, inputs.count);
  for (int i = 0; i < inputs.count; i++)
    values.items[i] =
        inputs.items[i].list ? list_value(ctx, *inputs.items[i].list) : inputs.items[i].value;
  Frame *f = frame_around(guest, b, node);
  Call call = {ctx, b, f, f->step->op, node, .inputs = values.items, .input_count = values.count};
  call_lower(&call);
  if (f->state.cells.count && LAST(f->state.cells)->kind != CELL_TABLE)
    refuse(&call, "%s", NEEDS_STATE);
  ((Guest *)guest)->tables = f->state;
  GuestValues outputs = {0};
  for (int i = 0; i < call.outputs.count; i++) {
    const Value value = call.outputs.items[i];
    if (problem_of(value))
      refuse(&call, "%s", problem_of(value)->reason);
    PUSH(ctx, &outputs, (GuestValue){value, list_of(value)});
  }
  return outputs;
}

const GuestOps tf_guest_ops = {open_guest, refusal, lower, NULL, NULL};
