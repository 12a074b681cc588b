#include "tf/source_ops.h"
#include "guest.h"

// The ops that only name a weight, or pass it on, are left out: the weight is a constant tensor.
static bool does_work(const Step *step) {
  if (step->kind != STEP_OP)
    return step->kind == STEP_LOOP || step->kind == STEP_BRANCH;
  return !step_is(step, "Const") && !step_is(step, "NoOp") && !step_is(step, "ReadVariableOp") &&
         !step_is_variable(step);
}

typedef struct {
  Step *step;
  SourceGraph graph;
  Indices inputs, outputs;
} Expansion;

static void expand(Context *ctx, void *argument) {
  Expansion *e = argument;
  const AttrValue *module = node_def_attr_of(e->step->def, "module", ATTR_VALUE__VALUE_S);
  if (!module)
    fail(ctx, "it has no module");
  e->outputs =
      guest_ops(MODEL_STABLEHLO)
          ->list(e->step->guest, (Bytes){module->s.data, module->s.len}, &e->graph, e->inputs);
}

// How many ops the step is listed as. One that holds a StableHLO module is the ops of that.
static int count_ops(Context *ctx, Step *step) {
  step->guest = NULL;
  if (step->kind != STEP_OP || !step_is(step, "XlaCallModule"))
    return 1;
  step->guest = guest_ops(MODEL_STABLEHLO)->open(ctx);
  Expansion trial = {.step = step};
  if (attempt(ctx, expand, &trial) && trial.graph.ops.count)
    return trial.graph.ops.count;
  step->guest = NULL; // lowering it will say what is wrong
  return 1;
}

void source_ops_number(Context *ctx, const Block *block) {
  for (int i = 0, count = 0; i < block->order.count; i++)
    if (does_work(block->order.items[i])) {
      block->order.items[i]->listed_as = count + 1;
      count += count_ops(ctx, block->order.items[i]);
    }
}

typedef struct {
  Frame *f;
  SourceGraph graph;
  Map places;
} Listing;

static SourceTensor describe(Frame *f, Edge edge) {
  const Value value = dereferenced(f, edge_value(f, edge));
  SourceTensor tensor = {.name = edge_name(f->ctx, edge), .dtype = value_dtype(value)};
  tensor.is_unranked = !value.node;
  if (value.node) {
    tensor.shape = value.node->shape;
    tensor.is_constant = value.node->is_constant;
  } else if (edge.step->kind == STEP_OP) {
    tensor.dtype = dtype_from_tf(edge_type(f->graph, edge));
  }
  return tensor;
}

static int tensor_place(Listing *l, Edge edge) {
  while (edge.step->kind == STEP_FORWARD && edge.index >= 0 && edge.index < edge.step->inputs.count)
    edge = edge.step->inputs.items[edge.index];
  Context *ctx = l->f->ctx;
  const uintptr_t key[] = {(uintptr_t)edge.step, (uintptr_t)edge.index};
  const int *known = map_get_bytes(&l->places, key, sizeof key);
  if (known)
    return *known;
  const int place = l->graph.tensors.count;
  map_put_bytes(ctx, &l->places, key, sizeof key, duplicate(ctx, &place, sizeof place));
  PUSH(ctx, &l->graph.tensors, describe(l->f, edge));
  return place;
}

static void add_inputs(Listing *l, SourceOp *op, const Step *step, int count) {
  for (int i = 0; i < count; i++)
    PUSH(l->f->ctx, &op->inputs, tensor_place(l, step->inputs.items[i]));
}

static void add_module(Listing *l, Step *step, Indices inputs) {
  Context *ctx = l->f->ctx;
  Expansion e = {step, l->graph, .inputs = inputs};
  expand(ctx, &e);
  for (int i = 0; i < e.outputs.count; i++) {
    const uintptr_t key[] = {(uintptr_t)step, (uintptr_t)i};
    map_put_bytes(ctx, &l->places, key, sizeof key, &e.outputs.items[i]);
    if (e.outputs.items[i] >= l->graph.tensors.count)
      e.graph.tensors.items[e.outputs.items[i]].name = edge_name(ctx, (Edge){step, i});
  }
  l->graph = e.graph;
}

static void add_op(Listing *l, Step *step) {
  const char *type = step->kind == STEP_LOOP     ? "While"
                     : step->kind == STEP_BRANCH ? "If"
                                                 : step->def->op;
  SourceOp op = {.type = type, .name = step->path};
  add_inputs(l, &op, step, step->inputs.count);
  if (step->guest) {
    add_module(l, step, op.inputs);
    return;
  }
  for (int i = 0; step->kind == STEP_BRANCH && i < step->branch->switches.count; i++)
    add_inputs(l, &op, step->branch->switches.items[i], 1);
  for (int i = 0; i < step->values.count || (i < 64 && step->used_outputs >> i); i++)
    PUSH(l->f->ctx, &op.outputs, tensor_place(l, (Edge){step, i}));
  PUSH(l->f->ctx, &l->graph.ops, op);
}

const SourceModel *source_ops_list(Frame *f, const Block *block, const Interface *interface) {
  Context *ctx = f->ctx;
  Listing l = {f, .graph = {.name = "main"}};
  for (int i = 0; i < interface->inputs.count; i++)
    PUSH(ctx, &l.graph.inputs, tensor_place(&l, (Edge){interface->inputs.items[i].step, 0}));
  for (int i = 0; i < block->order.count; i++)
    if (block->order.items[i]->listed_as)
      add_op(&l, block->order.items[i]);
  for (int i = 0; i < block->results.count; i++)
    PUSH(ctx, &l.graph.outputs, tensor_place(&l, block->results.items[i]));
  SourceModel *model = NEW(ctx, SourceModel);
  PUSH(ctx, &model->graphs, l.graph);
  return model;
}
