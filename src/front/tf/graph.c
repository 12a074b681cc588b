#include "tf/graph.h"

#include <string.h>

bool step_is(const Step *step, const char *op) {
  const char *own = step->def->op;
  return string_equal(own, op) || (starts_with(own, "Ref") && string_equal(own + 3, op));
}

bool step_is_placeholder(const Step *step) {
  return step->kind == STEP_OP && starts_with(step->def->op, "Placeholder");
}

bool step_is_variable(const Step *step) {
  return step->kind == STEP_OP &&
         (step_is(step, "VarHandleOp") || step_is(step, "VariableV2") || step_is(step, "Variable"));
}

static Step *add_step(Graph *graph, StepKind kind, Scope *scope, const NodeDef *def,
                      const char *path) {
  if (++graph->step_count > MAX_GRAPH_STEPS)
    fail(graph->ctx, "the graph has more than %d nodes once its functions are written out",
         MAX_GRAPH_STEPS);
  Step *step = NEW(graph->ctx, Step);
  *step = (Step){.kind = kind, .def = def, .path = path, .scope = scope};
  return step;
}

Step *step_new(Graph *graph, StepKind kind, const Step *served) {
  Step *step = add_step(graph, kind, served->scope, served->def, served->path);
  step->linked = true;
  return step;
}

// The function that a node calls outright, or null.
static const char *callee_name(const Graph *graph, const NodeDef *def) {
  if (tf_model_function(graph->model, def->op))
    return def->op;
  if (!string_equal(def->op, "PartitionedCall") &&
      !string_equal(def->op, "StatefulPartitionedCall"))
    return NULL;
  const AttrValue *f = node_def_attr_of(def, "f", ATTR_VALUE__VALUE_FUNC);
  return f && f->func ? f->func->name : "";
}

static const char *path_in(Graph *graph, const Scope *scope, const char *name) {
  enum { MAX_PATH_MEBIBYTES = 512 };
  if (!scope->owner)
    return name;
  const char *path = format(graph->ctx, "%s/%s", scope->owner->path, name);
  graph->path_bytes += strlen(scope->owner->path) + strlen(name);
  if (graph->path_bytes >> 20 >= MAX_PATH_MEBIBYTES)
    fail(graph->ctx, "the graph has more than %d MiB of names once its functions are written out",
         MAX_PATH_MEBIBYTES);
  return path;
}

static void add_named(Context *ctx, Scope *scope, const char *name, Step *step) {
  PUSH(ctx, &scope->steps, step);
  map_put(ctx, &scope->by_name, name, step);
}

static void add_nodes(Graph *graph, Scope *scope, NodeDef *const *defs, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const NodeDef *def = defs[i];
    Step *step = add_step(graph, STEP_OP, scope, def, path_in(graph, scope, def->name));
    step->op = op_find(graph->ops, def->op);
    scope->has_switches |= step_is(step, "Switch") || step_is(step, "_SwitchN");
    if (callee_name(graph, def)) {
      step->kind = STEP_GATE;
      step->is_call = true;
    } else if (step_is(step, "Identity")) {
      step->kind = STEP_FORWARD;
    }
    add_named(graph->ctx, scope, def->name, step);
  }
}

Graph *graph_new(Context *ctx, const TfModel *model, OpTable *ops) {
  Graph *graph = NEW(ctx, Graph);
  *graph = (Graph){.ctx = ctx, .model = model, .ops = ops, .top = NEW(ctx, Scope)};
  add_nodes(graph, graph->top, model->graph->node, model->graph->n_node);
  const MetaInfoDef *info = model->meta->meta_info_def;
  for (size_t i = 0; info && info->stripped_op_list && i < info->stripped_op_list->n_op; i++)
    map_put(ctx, &graph->signatures, info->stripped_op_list->op[i]->name,
            info->stripped_op_list->op[i]);
  return graph;
}

Step *graph_step(const Graph *graph, const char *name) {
  return map_get(&graph->top->by_name, name);
}

// Functions

static const char *why_not_callable(const Graph *graph, const Step *owner, const char *name) {
  const FunctionDef *function = tf_model_function(graph->model, name);
  if (!function)
    return format(graph->ctx, "its function '%s' is not in the model", name);
  for (const Scope *scope = owner->scope; scope->owner; scope = scope->owner->scope)
    if (scope->function == function)
      return format(graph->ctx, "its function '%s' is recursive", name);
  if (owner->scope->depth >= MAX_CALL_DEPTH)
    return format(graph->ctx, "functions nest more than %d deep", MAX_CALL_DEPTH);
  return NULL;
}

static Step *flawed_step(Graph *graph, const Step *served, const char *flaw) {
  Step *step = step_new(graph, STEP_GATE, served);
  step->flaw = flaw;
  return step;
}

static void add_results(Graph *graph, Scope *scope) {
  Context *ctx = graph->ctx;
  const FunctionDef *function = scope->function;
  Map sources = {0};
  for (size_t i = 0; i < function->n_ret; i++)
    map_put(ctx, &sources, function->ret[i]->key, function->ret[i]->value);
  for (size_t i = 0; i < function->signature->n_output_arg; i++) {
    const char *name = function->signature->output_arg[i]->name;
    const char *path = edge_name(ctx, (Edge){scope->owner, (int)i});
    Step *result = add_step(graph, STEP_FORWARD, scope, scope->owner->def, path);
    result->source = map_get(&sources, name);
    if (!result->source)
      result = flawed_step(graph, result, format(ctx, "its function never sets '%s'", name));
    PUSH(ctx, &scope->results, result);
  }
}

// A function runs its control outputs. Those saved before there were any run all their effects.
static void add_effects(Graph *graph, Scope *scope) {
  const FunctionDef *function = scope->function;
  for (int i = scope->arguments.count; i < scope->steps.count; i++) {
    Step *step = scope->steps.items[i];
    const OpDef *declared = map_get(&graph->signatures, step->def->op);
    if (step->op ? step->op->row->has_effects
                 : declared && declared->is_stateful && function->n_control_ret == 0)
      PUSH(graph->ctx, &scope->end->controls, step);
  }
  for (size_t i = 0; i < function->n_control_ret; i++) {
    Step *step = map_get(&scope->by_name, function->control_ret[i]->value);
    if (step)
      PUSH(graph->ctx, &scope->end->controls, step);
  }
}

static bool asks_for_xla(AttrEntry *const *attributes, size_t count) {
  const AttrValue *value = attr_find(attributes, count, "_XlaMustCompile");
  return value && value->value_case == ATTR_VALUE__VALUE_B && value->b;
}

static Scope *new_scope(Graph *graph, Step *owner, const char *name, StepKind argument_kind) {
  Context *ctx = graph->ctx;
  const FunctionDef *function = tf_model_function(graph->model, name);
  Scope *scope = NEW(ctx, Scope);
  *scope = (Scope){.function = function, .owner = owner, .depth = owner->scope->depth + 1};
  scope->is_jit_compiled = owner->scope->is_jit_compiled ||
                           asks_for_xla(owner->def->attr, owner->def->n_attr) ||
                           asks_for_xla(function->attr, function->n_attr);
  for (size_t i = 0; i < function->signature->n_input_arg; i++) {
    const char *own = function->signature->input_arg[i]->name;
    Step *argument = add_step(graph, argument_kind, scope, owner->def, path_in(graph, scope, own));
    argument->argument = (int)i + 1;
    argument->linked = argument_kind == STEP_BOUND;
    add_named(ctx, scope, own, argument);
    PUSH(ctx, &scope->arguments, argument);
  }
  add_nodes(graph, scope, function->node_def, function->n_node_def);
  add_results(graph, scope);
  scope->end = step_new(graph, STEP_GATE, owner);
  add_effects(graph, scope);
  return scope;
}

Scope *graph_instantiate(Graph *graph, Step *owner, const char *function) {
  const char *flaw = why_not_callable(graph, owner, function);
  if (flaw)
    fail(graph->ctx, "%s", flaw);
  return new_scope(graph, owner, function, STEP_BOUND);
}

Scope *graph_callee(Graph *graph, Step *call) {
  if (!call->is_call || call->callee || call->flaw)
    return call->callee;
  const char *name = callee_name(graph, call->def);
  call->flaw = why_not_callable(graph, call, name);
  if (!call->flaw) {
    call->callee = new_scope(graph, call, name, STEP_FORWARD);
    call->callee->start = step_new(graph, STEP_GATE, call);
  }
  return call->callee;
}

// Edges

Edge graph_output(Graph *graph, Step *step, int index) {
  const Scope *callee = graph_callee(graph, step);
  if (callee && index >= 0 && index < callee->results.count)
    return (Edge){callee->results.items[index], 0};
  return (Edge){step, index};
}

const char *edge_name(Context *ctx, Edge edge) {
  return edge.index ? format(ctx, "%s:%d", edge.step->path, edge.index) : edge.step->path;
}

// The signature of an op that has no row: a function's, or one that the model carries.
static const OpDef *declared_signature(const Graph *graph, const NodeDef *def) {
  const FunctionDef *function = tf_model_function(graph->model, def->op);
  return function ? function->signature : map_get(&graph->signatures, def->op);
}

static int declared_size(const NodeDef *def, const ArgDef *argument) {
  const AttrValue *count = node_def_attr_of(def, argument->number_attr, ATTR_VALUE__VALUE_I);
  const AttrValue *types = node_def_attr_of(def, argument->type_list_attr, ATTR_VALUE__VALUE_LIST);
  if (count)
    return count->i >= 0 && count->i <= UINT16_MAX ? (int)count->i : 0;
  return types && types->list ? (int)(uint16_t)types->list->n_type : 1;
}

int step_output_count(const Graph *graph, const Step *step) {
  if (step->op)
    return op_output_count(graph->ctx, step->op, step->def);
  const OpDef *signature = declared_signature(graph, step->def);
  int64_t count = signature ? 0 : -1;
  for (size_t i = 0; signature && i < signature->n_output_arg; i++)
    count += declared_size(step->def, signature->output_arg[i]);
  return count <= UINT16_MAX ? (int)count : -1;
}

typedef struct {
  enum { ASK_PLACE, ASK_OUTPUT_TYPE, ASK_INPUT_TYPE } what;
  const Step *step;
  int index;
  const char *name;
  int answer;
} Question;

static void ask_table(Context *ctx, void *argument) {
  Question *q = argument;
  const TfOp *op = q->step->op;
  const NodeDef *def = q->step->def;
  if (q->what == ASK_PLACE) {
    q->answer = op_output_index(ctx, op, def, q->name, q->index);
  } else if (q->what == ASK_OUTPUT_TYPE) {
    q->answer = (int)tf_type_base(op_output_type(ctx, op, def, q->index));
  } else {
    const OpArgument *input = op_argument_at(ctx, op, def, &op->inputs, &q->index);
    q->answer = input ? (int)tf_type_base(op_argument_type(op, def, input, q->index)) : 0;
  }
}

// The table fails on a node whose attributes are amiss. That is for lowering to report, so here the
// question keeps the answer that it came with.
static int ask(const Graph *graph, Question question) {
  if (!attempt(graph->ctx, ask_table, &question) && failure_kind(graph->ctx) == FAILURE_MEMORY)
    fail_again(graph->ctx);
  return question.answer;
}

// The place among a step's outputs of what a function calls "node:output:index"; -1 if none.
static int named_output(Graph *graph, Step *step, const TensorName *name) {
  if (step->op)
    return ask(graph, (Question){ASK_PLACE, step, name->index, name->output, -1});
  const OpDef *signature = declared_signature(graph, step->def);
  if (!signature) {
    if (!step->output_name)
      step->output_name = name->output;
    return string_equal(step->output_name, name->output) ? name->index : -1;
  }
  int64_t place = name->index;
  for (size_t i = 0; i < signature->n_output_arg && place <= INT32_MAX; i++) {
    if (string_equal(signature->output_arg[i]->name, name->output))
      return (int)place;
    place += declared_size(step->def, signature->output_arg[i]);
  }
  return -1;
}

Edge graph_named_output(Graph *graph, Step *step, const TensorName *name) {
  const bool is_named = name->output && !step->argument;
  return graph_output(graph, step, is_named ? named_output(graph, step, name) : name->index);
}

static DataType declared_type(const Graph *graph, Edge edge) {
  const NodeDef *def = edge.step->def;
  const OpDef *signature = declared_signature(graph, def);
  int index = edge.index;
  for (size_t i = 0; signature && i < signature->n_output_arg && index >= 0; i++) {
    const ArgDef *output = signature->output_arg[i];
    const AttrValue *one = node_def_attr_of(def, output->type_attr, ATTR_VALUE__VALUE_TYPE);
    const AttrValue *many = node_def_attr_of(def, output->type_list_attr, ATTR_VALUE__VALUE_LIST);
    if (index < declared_size(def, output))
      return one ? one->type : many && many->list ? many->list->type[index] : output->type;
    index -= declared_size(def, output);
  }
  return DATA_TYPE__DT_INVALID;
}

// The type that an input of a step expects, if the edge is what it reads.
static DataType type_read(const Graph *graph, Edge edge, Edge input) {
  const Step *reader = input.step;
  if (input.index >= reader->inputs.count || reader->inputs.items[input.index].index != edge.index)
    return DATA_TYPE__DT_INVALID;
  if (reader->op)
    return (DataType)ask(graph, (Question){ASK_INPUT_TYPE, reader, .index = input.index});
  return reader->kind == STEP_FORWARD ? edge_type(graph, (Edge){input.step, 0}) : 0;
}

DataType edge_type(const Graph *graph, Edge edge) {
  const Step *step = edge.step;
  const Scope *scope = step->scope;
  if (step->argument)
    return scope->function->signature->input_arg[step->argument - 1]->type;
  for (int i = 0; step->source && i < scope->results.count; i++)
    if (scope->results.items[i] == step)
      return scope->function->signature->output_arg[i]->type;
  if (step->op)
    return (DataType)ask(graph, (Question){ASK_OUTPUT_TYPE, step, .index = edge.index});
  DataType type = step->kind == STEP_OP ? tf_type_base(declared_type(graph, edge)) : 0;
  for (int i = 0; i < step->readers.count && type == DATA_TYPE__DT_INVALID; i++)
    type = type_read(graph, edge, step->readers.items[i]);
  return type;
}

// An input of `user`, from its text. For a control input, the index is -1.
static Edge resolve(Graph *graph, const Step *user, const char *text) {
  const TensorName name = tensor_name_parse(graph->ctx, text);
  Step *step = map_get(&user->scope->by_name, name.node);
  if (!step)
    step = flawed_step(graph, user, format(graph->ctx, "its input '%s' does not exist", text));
  if (name.is_control)
    return (Edge){step, -1};
  return step->flaw ? graph_output(graph, step, name.index)
                    : graph_named_output(graph, step, &name);
}

// A call's step only waits for the function's effects; its inputs go to the function.
static void link_node(Graph *graph, Step *step) {
  Context *ctx = graph->ctx;
  Scope *callee = graph_callee(graph, step);
  Edges *inputs = callee ? &callee->passed : &step->inputs;
  Steps *controls = callee ? &callee->start->controls : &step->controls;
  graph->edge_count += step->def->n_input;
  if (graph->edge_count > MAX_GRAPH_EDGES)
    fail(ctx, "the graph has more than %d edges once its functions are written out",
         MAX_GRAPH_EDGES);
  for (size_t i = 0; i < step->def->n_input; i++) {
    const Edge edge = resolve(graph, step, step->def->input[i]);
    if (step->def->input[i][0] == '^')
      PUSH(ctx, controls, edge.step);
    else
      PUSH(ctx, inputs, edge);
  }
  if (inputs->count == 0 && step->scope->start)
    PUSH(ctx, controls, step->scope->start);
  // In a TF1 cond, all of the function is on the side that its arguments are on.
  for (int i = 0; callee && step->scope->has_switches && i < inputs->count; i++)
    PUSH(ctx, &callee->start->inputs, inputs->items[i]);
  if (callee) {
    PUSH(ctx, &step->controls, callee->start);
    PUSH(ctx, &step->controls, callee->end);
  }
}

static void link_argument(Graph *graph, Step *step) {
  Scope *scope = step->scope;
  if (!scope->owner->linked) {
    scope->owner->linked = true;
    link_node(graph, scope->owner);
  }
  PUSH(graph->ctx, &step->controls, scope->start);
  if (scope->passed.count == scope->arguments.count)
    PUSH(graph->ctx, &step->inputs, scope->passed.items[step->argument - 1]);
  else
    step->flaw = format(graph->ctx, "its function takes %d arguments, but is given %d",
                        scope->arguments.count, scope->passed.count);
}

static void link_step(Graph *graph, Step *step) {
  if (step->linked)
    return;
  step->linked = true;
  if (step->argument) {
    link_argument(graph, step);
  } else if (step->source) {
    const Edge source = resolve(graph, step, step->source);
    PUSH(graph->ctx, &step->inputs, source);
    if (step->scope->start)
      PUSH(graph->ctx, &step->controls, step->scope->owner);
  } else {
    link_node(graph, step);
  }
  if (step->kind == STEP_FORWARD && step->inputs.count != 1 && !step->flaw)
    step->flaw = format(graph->ctx, "expected 1 input, found %d", step->inputs.count);
}

// Walks

Edge graph_fed(Edge edge) {
  const Edges *feeds = &edge.step->feeds;
  for (int i = 0; i < feeds->count; i++)
    if (feeds->items[i].index == edge.index)
      return (Edge){feeds->items[i].step, 0};
  return edge;
}

Step *graph_feed(Graph *graph, Edge edge) {
  Step *feed = step_new(graph, STEP_BOUND, edge.step);
  feed->path = edge_name(graph->ctx, edge);
  PUSH(graph->ctx, &edge.step->feeds, (Edge){feed, edge.index});
  return feed;
}

static void visit(const Graph *graph, Steps *reached, Step *step) {
  if (step->mark != graph->last_mark)
    PUSH(graph->ctx, reached, step);
  step->mark = graph->last_mark;
}

static void note_reader(Context *ctx, Edge edge, Edge input) {
  Step *source = edge.step;
  if (edge.index >= 0 && edge.index < 64)
    source->used_outputs |= UINT64_C(1) << edge.index;
  if (!source->op && (input.step->op || input.step->kind == STEP_FORWARD))
    PUSH(ctx, &source->readers, input);
}

Steps graph_reach(Graph *graph, Steps roots, bool follow_controls) {
  Context *ctx = graph->ctx;
  Steps reached = {0};
  graph_new_mark(graph);
  for (int i = 0; i < roots.count; i++)
    visit(graph, &reached, roots.items[i]);
  for (int i = 0; i < reached.count; i++) {
    Step *step = reached.items[i];
    link_step(graph, step);
    for (int j = 0; j < step->inputs.count; j++) {
      const Edge input = step->inputs.items[j] = graph_fed(step->inputs.items[j]);
      note_reader(ctx, input, (Edge){step, j});
      visit(graph, &reached, input.step);
    }
    for (int j = 0; follow_controls && j < step->controls.count; j++) {
      Step **control = &step->controls.items[j];
      if ((*control)->feeds.count) // a node that is fed counts as having run
        *control = (*control)->feeds.items[0].step;
      (*control)->is_awaited = true;
      visit(graph, &reached, *control);
    }
  }
  return reached;
}
