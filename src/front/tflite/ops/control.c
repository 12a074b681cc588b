// Loops, branches, calls and variables. The variables that change are threaded through each loop
// and branch that touches any, after its own values.
#include "lower/regions.h"
#include "tflite/ops/step.h"

static int threaded_count(const Step *s, const int callees[2]) {
  const GraphSurvey *surveys = s->im->surveys;
  const bool touches = surveys[callees[0]].touches_state || surveys[callees[1]].touches_state;
  return touches ? s->im->changing.count : 0;
}

static void push_states(const Step *s, Nodes *nodes, int count) {
  for (int i = 0; i < count; i++)
    PUSH(s->ctx, nodes, s->im->changing.items[i]->value);
}

static void set_states(const Step *s, Node *const *values, int count) {
  for (int i = 0; i < count; i++)
    s->im->changing.items[i]->value = values[i];
}

static Node *truth_of(const Step *s, Slot slot) {
  return ir_reshape_checked(s->b, ir_convert(s->b, slot_pack(s->im, slot), DT_BOOL), SCALAR_SHAPE);
}

// A list crosses the border of a region as its buffer, once it has one, and maybe its length.
static void push_slot(const Step *s, Nodes *nodes, Slot slot, bool with_length) {
  if (!slot.list || slot.list->buffer)
    PUSH(s->ctx, nodes, slot.list ? slot.list->buffer : slot_pack(s->im, slot));
  if (slot.list && with_length)
    PUSH(s->ctx, nodes, slot.list->length);
}

// One like `like`, from the next of those nodes.
static Slot take_slot(const Step *s, Node *const **nodes, Slot like, bool with_length) {
  if (!like.list)
    return slot_unpack(s->im, *(*nodes)++, like.value.kind == VALUE_COMPLEX);
  List list = *like.list;
  if (list.buffer)
    list.buffer = *(*nodes)++;
  if (with_length)
    list.length = *(*nodes)++;
  return list_slot(s->im, list);
}

// A list whose elements' shape is open takes that of the other, which comes from the region.
static Slot shaped_like(const Step *s, Slot slot, Slot other, const Region *source) {
  if (!slot.list || slot.list->buffer || !other.list || !other.list->buffer ||
      region_binds(s->ctx, source, &other.list->buffer->shape))
    return slot;
  List open = *slot.list;
  open.dtype = other.list->dtype;
  return list_slot(s->im, list_shaped(s->b, open, &other.list->element));
}

static void expect_alike(const Step *s, Slot one, Slot other) {
  const List *x = one.list, *y = other.list;
  if (!x && !y && (one.value.kind == VALUE_COMPLEX) == (other.value.kind == VALUE_COMPLEX))
    return;
  if (!x || !y)
    step_refuse(s, "the type of a result depends on data");
  if (!x->buffer != !y->buffer || !dim_equal(x->capacity, y->capacity) ||
      (x->buffer && (x->dtype != y->dtype || !shape_equal(&x->buffer->shape, &y->buffer->shape))))
    step_refuse(s, "the size of a list, or of its elements, depends on data");
}

typedef struct {
  Step *s;
  int condition, body; // subgraphs
  int count, states;   // of the op's inputs, and of threaded variables
  bool *is_carried;    // the others pass through the body unchanged, and so stay constant in it
  bool *length_varies; // of a list
  Nodes initial;
} Loop;

// The op's inputs, with the carried ones and the variables taken from `values`.
static Slot *loop_slots(const Loop *loop, Node *const *values) {
  const Step *s = loop->s;
  Slot *slots = duplicate(s->ctx, s->inputs, (size_t)loop->count * sizeof(Slot));
  for (int i = 0; i < loop->count; i++)
    if (loop->is_carried[i])
      slots[i] = take_slot(s, &values, slots[i], loop->length_varies[i]);
  set_states(s, values, loop->states);
  return slots;
}

static Nodes loop_values(const Loop *loop, const Slot *slots) {
  Nodes values = {0};
  for (int i = 0; i < loop->count; i++)
    if (loop->is_carried[i])
      push_slot(loop->s, &values, slots[i], loop->length_varies[i]);
  push_states(loop->s, &values, loop->states);
  return values;
}

static Slot *begin_iteration(const Loop *loop) {
  Builder *b = loop->s->b;
  const Region *region = ir_begin(b);
  for (int i = 0; i < loop->initial.count; i++)
    ir_param(b, loop->initial.items[i]->dtype, loop->initial.items[i]->shape);
  return loop_slots(loop, region->params.items);
}

static Node *run_condition(const Loop *loop, const Slot *slots) {
  return truth_of(loop->s, call_graph(loop->s->im, loop->condition, slots, loop->count, 1)[0]);
}

static const Slot *run_body(const Loop *loop, const Slot *slots) {
  return call_graph(loop->s->im, loop->body, slots, loop->count, loop->count);
}

// Lowers the body on trial, for the shapes of the lists' elements and for which lengths change.
// Returns whether it learnt anything.
static bool try_body(Loop *loop) {
  Step *s = loop->s;
  loop->initial = loop_values(loop, s->inputs);
  const Slot *given = begin_iteration(loop), *next = run_body(loop, given);
  const Region *trial = ir_end(s->b, NULL, 0);
  set_states(s, loop->initial.items + loop->initial.count - loop->states, loop->states);
  bool has_learnt = false;
  for (int i = 0; i < loop->count; i++) {
    if (!given[i].list || !next[i].list)
      continue;
    const Slot shaped = shaped_like(s, s->inputs[i], next[i], trial);
    const bool varies = loop->length_varies[i] || given[i].list->length != next[i].list->length;
    has_learnt |= shaped.list != s->inputs[i].list || varies != loop->length_varies[i];
    s->inputs[i] = shaped;
    loop->length_varies[i] = varies;
  }
  return has_learnt;
}

// Runs the loop trip by trip, leaving no trace, and gives each list room for what that put there.
// Returns the last values, of which only constants may be used; or null if constants do not end it.
static const Slot *rehearse(const Loop *loop) {
  enum { MOST_TRIPS = 10000 };
  Step *s = loop->s;
  Nodes states = {0};
  push_states(s, &states, loop->states);
  ir_begin(s->b);
  const Slot *last = s->inputs;
  Node *holds = run_condition(loop, last);
  for (int trip = 0; trip < MOST_TRIPS && holds->op == OP_CONST && node_is_all(holds, 1); trip++) {
    last = run_body(loop, last);
    holds = run_condition(loop, last);
  }
  ir_end(s->b, NULL, 0);
  set_states(s, states.items, loop->states);
  if (holds->op != OP_CONST || !node_is_all(holds, 0))
    return NULL;
  for (int i = 0; i < loop->count; i++)
    if (loop->is_carried[i] && s->inputs[i].list && last[i].list)
      s->inputs[i] = list_slot(
          s->im, list_reserved(s->b, *s->inputs[i].list, dim_fixed(last[i].list->capacity.bound)));
  return last;
}

// Readies the lists that the loop carries. If any grows, returns what rehearse() does.
static const Slot *settle_lists(Loop *loop) {
  bool has_lists = false, has_empty = false, has_varying = false;
  for (int i = 0; i < loop->count; i++) {
    const List *list = loop->is_carried[i] ? loop->s->inputs[i].list : NULL;
    has_lists |= list != NULL;
    has_empty |= list && list->capacity.bound == 0;
  }
  const Slot *last = has_empty ? rehearse(loop) : NULL;
  while (has_lists && try_body(loop))
    continue;
  for (int i = 0; i < loop->count; i++)
    has_varying |= loop->length_varies[i];
  return has_varying && !has_empty ? rehearse(loop) : last;
}

static Slot with_rehearsed_length(const Step *s, Slot slot, Slot rehearsed) {
  if (!slot.list || !rehearsed.list || rehearsed.list->length->op != OP_CONST)
    return slot;
  List list = *slot.list;
  list.length = rehearsed.list->length;
  return list_slot(s->im, list);
}

static Region *lower_condition(const Loop *loop) {
  const Step *s = loop->s;
  Node *holds = run_condition(loop, begin_iteration(loop));
  for (int i = 0; i < loop->states; i++)
    if (s->im->changing.items[i]->value !=
        s->b->region->params.items[loop->initial.count - loop->states + i])
      step_refuse(s, "its condition writes the variable '%s'", s->im->changing.items[i]->name);
  return ir_end(s->b, &holds, 1);
}

static Node **results_of(const Step *s, Node *control, int count) {
  Node **results = NEW_ARRAY(s->ctx, Node *, count);
  for (int i = 0; i < count; i++)
    results[i] = ir_result(s->b, control, i);
  return results;
}

static Node *kept_shape(const Step *s, const Node *first, Node *next) {
  bool may_keep = first->shape.rank == next->shape.rank;
  for (int axis = 0; may_keep && axis < first->shape.rank; axis++) {
    const Dim gain = dim_sub(s->ctx, node_dim(next, axis), node_dim(first, axis));
    may_keep = dim_may_equal(gain, dim_fixed(0));
  }
  if (!may_keep)
    step_refuse(s, "expected variables that keep their type and shape, but %s becomes %s",
                node_type_string(s->ctx, first), node_type_string(s->ctx, next));
  return expect_shape(s->b, "a variable", next, first->shape);
}

static void lower_while(Step *s) {
  const int *callees = op_callees(s->im, s->op).items;
  const LiteGraph *graph = &s->im->model->graphs.items[callees[1]];
  Loop loop = {s, callees[0], callees[1], s->op->inputs.count,
               .states = threaded_count(s, callees)};
  loop.is_carried = NEW_ARRAY(s->ctx, bool, loop.count);
  loop.length_varies = NEW_ARRAY(s->ctx, bool, loop.count);
  for (int i = 0; i < loop.count && i < graph->inputs.count && i < graph->outputs.count; i++)
    loop.is_carried[i] = graph->inputs.items[i] != graph->outputs.items[i] &&
                         (step_slot(s, i)->value.kind != VALUE_OPAQUE || s->inputs[i].list);
  const Slot *rehearsed = settle_lists(&loop);
  loop.initial = loop_values(&loop, s->inputs);
  for (int i = 0; i < loop.initial.count; i++) { // the converter spells out an empty list's zeros
    const Node *first = loop.initial.items[i];
    if (node_is_all(first, 0))
      loop.initial.items[i] = ir_zeros(s->b, first->dtype, first->shape);
  }
  Region *condition = lower_condition(&loop);
  const Slot *outputs = run_body(&loop, begin_iteration(&loop));
  for (int i = 0; i < loop.count; i++) {
    if (loop.is_carried[i])
      expect_alike(s, s->inputs[i], outputs[i]);
    else if (outputs[i].state != s->inputs[i].state || outputs[i].slice ||
             outputs[i].value.opaque != s->inputs[i].value.opaque)
      step_refuse(s, "its variable %d changes, but is not a tensor of numbers", i);
  }
  const Nodes next = loop_values(&loop, outputs);
  for (int i = 0; i < next.count; i++)
    next.items[i] = kept_shape(s, loop.initial.items[i], next.items[i]);
  Node *control = ir_while(s->b, loop.initial.items, next.count, condition,
                           ir_end(s->b, next.items, next.count));
  outputs = loop_slots(&loop, results_of(s, control, next.count));
  for (int i = 0; i < loop.count; i++)
    step_give_slot(s, rehearsed ? with_rehearsed_length(s, outputs[i], rehearsed[i]) : outputs[i]);
}

// On the op's inputs from `first` on.
static Slot *call_on_inputs(const Step *s, int graph, int first) {
  return call_graph(s->im, graph, s->inputs + first, s->op->inputs.count - first,
                    s->op->outputs.count);
}

static void give_all(Step *s, const Slot *slots) {
  for (int i = 0; i < s->op->outputs.count; i++)
    step_give_slot(s, slots[i]);
}

static bool lengths_differ(Slot one, Slot other) {
  return one.list && one.list->length != other.list->length;
}

static void lower_if(Step *s) {
  const int *callees = op_callees(s->im, s->op).items;
  Node *holds = truth_of(s, *step_slot(s, 0));
  if (holds->op == OP_CONST) {
    give_all(s, call_on_inputs(s, callees[node_is_all(holds, 0)], 1));
    return;
  }
  const int count = s->op->outputs.count, states = threaded_count(s, callees);
  Nodes before = {0};
  push_states(s, &before, states);
  Region *branches[2];
  Slot *outputs[2];
  Nodes after[2] = {{0}, {0}};
  for (int side = 0; side < 2; side++) {
    ir_begin(s->b);
    set_states(s, before.items, states);
    outputs[side] = call_on_inputs(s, callees[!side], 1);
    push_states(s, &after[side], states);
    branches[side] = ir_end(s->b, NULL, 0);
  }
  for (int side = 0; side < 2; side++) {
    for (int i = 0; i < count; i++)
      outputs[side][i] = shaped_like(s, outputs[side][i], outputs[!side][i], branches[!side]);
  }
  for (int side = 0; side < 2; side++) {
    Nodes *results = &branches[side]->results;
    s->b->region = branches[side];
    for (int i = 0; i < count; i++) {
      expect_alike(s, outputs[0][i], outputs[1][i]);
      push_slot(s, results, outputs[side][i], lengths_differ(outputs[0][i], outputs[1][i]));
    }
    for (int i = 0; i < states; i++)
      PUSH(s->ctx, results, after[side].items[i]);
    s->b->region = branches[side]->parent;
  }
  Node *const *results = ir_branch(s->b, ir_convert(s->b, holds, DT_I32), branches, 2);
  for (int i = 0; i < count; i++)
    step_give_slot(
        s, take_slot(s, &results, outputs[0][i], lengths_differ(outputs[0][i], outputs[1][i])));
  set_states(s, results, states);
}

// A named op that carries its own definition.
static void lower_composite(Step *s) {
  const int *callees = op_callees(s->im, s->op).items;
  give_all(s, call_on_inputs(s, callees[0], 0));
}

// Its subgraph was run at compile time, to give the variables their first values.
static void lower_call_once(Step *s) { (void)s; }

static void lower_var_handle(Step *s) {
  step_output_tensor(s, 0); // fails if there is none
  State *state = s->im->surveys[s->graph_index].states[s->op->outputs.items[0]];
  step_give_slot(s, (Slot){opaque_value(NULL, "a variable's handle"), .state = state});
}

static State *variable_of(const Step *s) {
  const Slot *handle = step_slot(s, 0);
  if (handle->value.kind != VALUE_OPAQUE || !handle->state)
    fail(s->ctx, "expected its input '%s' to be a variable's handle", step_tensor(s, 0)->name);
  return handle->state;
}

static void lower_read_variable(Step *s) {
  const State *state = variable_of(s);
  if (!state->value)
    fail(s->ctx, "the variable '%s' is never given a value", state->name);
  step_give(s, state->value);
}

static void lower_assign_variable(Step *s) {
  State *state = variable_of(s);
  Node *value = step_input(s, 1);
  const Node *old = state->value;
  if (old && node_varies(value))
    value = expect_shape(s->b, "value", value, old->shape);
  if (old && (old->dtype != value->dtype || !shape_equal(&old->shape, &value->shape)))
    step_refuse(s, "the variable '%s' changes from %s to %s", state->name,
                type_string(s->ctx, old->dtype, &old->shape),
                type_string(s->ctx, value->dtype, &value->shape));
  // One that has no value by now is never read, or first set here: that cannot be conditional.
  if (old || s->b->region == s->b->program->body)
    state->value = value;
}

static const Builtin rows[] = {
    BUILTIN(WHILE, lower_while),
    BUILTIN(IF, lower_if),
    BUILTIN(STABLEHLO_COMPOSITE, lower_composite),
    BUILTIN(CALL_ONCE, lower_call_once),
    BUILTIN(VAR_HANDLE, lower_var_handle),
    BUILTIN(READ_VARIABLE, lower_read_variable),
    BUILTIN(ASSIGN_VARIABLE, lower_assign_variable),
};

const BuiltinFamily lite_controls = SIZED_FAMILY(rows);
