// Finds which ops the outputs need, and which state those ops read and write.
#include "formats/tflite_stablehlo.h"

#include "tflite/ops/step.h"

enum { MAX_NESTING = 64, MAX_LISTED = 20 };

typedef struct {
  Importer *im;
  bool reads_some, reads_all; // state
  bool writes_all;
  Text refusals;
  int refused;
} Survey;

Indices op_callees(const Importer *im, const LiteOp *op) {
  Indices callees = lite_hlo_regions(im->ctx, op);
  const bool has_two = op->code == LITE_WHILE || op->code == LITE_IF;
  if (has_two || op->code == LITE_CALL_ONCE || op->code == LITE_STABLEHLO_COMPOSITE)
    PUSH(im->ctx, &callees, (int)lite_int(op, OPTION_SUBGRAPH));
  if (has_two)
    PUSH(im->ctx, &callees, (int)lite_int(op, OPTION_SECOND_SUBGRAPH));
  for (int i = 0; i < callees.count; i++)
    if (callees.items[i] < 0 || callees.items[i] >= im->model->graphs.count)
      fail(im->ctx, "%s calls subgraph %d, of %d", op->type, callees.items[i],
           im->model->graphs.count);
  return callees;
}

static State *state_new(Importer *im, const char *name) {
  State *state = NEW(im->ctx, State);
  state->name = name;
  PUSH(im->ctx, &im->states, state);
  return state;
}

static State *resource_of(Importer *im, const LiteOp *handle) {
  const char *container = lite_string(im->ctx, handle, OPTION_CONTAINER);
  const char *name = lite_string(im->ctx, handle, OPTION_NAME);
  if (*container)
    name = format(im->ctx, "%s/%s", container, name);
  if (!map_get(&im->states_by_name, name))
    map_put(im->ctx, &im->states_by_name, name, state_new(im, name));
  return map_get(&im->states_by_name, name);
}

static bool calls_touch_state(const Importer *im, const LiteOp *op) {
  const Indices callees = op_callees(im, op);
  bool touches = false;
  for (int i = callees.count - 1; i >= 0; i--)
    touches = touches || im->surveys[callees.items[i]].touches_state;
  return touches;
}

// Looks at all of a graph, needed or not.
static void examine(Importer *im, int index, int nesting) {
  const LiteGraph *graph = &im->model->graphs.items[index];
  GraphSurvey *survey = &im->surveys[index];
  if (survey->progress == BEING_EXAMINED)
    fail_as(im->ctx, FAILURE_UNSUPPORTED, "subgraph '%s' calls itself", graph->name);
  if (nesting + survey->depth > MAX_NESTING)
    fail_as(im->ctx, FAILURE_UNSUPPORTED, "subgraphs nest more than %d deep", MAX_NESTING);
  if (survey->progress == EXAMINED)
    return;
  survey->progress = BEING_EXAMINED;
  survey->states = NEW_ARRAY(im->ctx, State *, graph->tensors.count);
  for (int t = 0; t < graph->tensors.count; t++)
    if (graph->tensors.items[t].is_variable) {
      survey->states[t] = state_new(im, graph->tensors.items[t].name);
      survey->touches_state = true;
    }
  for (int i = 0; i < graph->ops.count; i++) {
    const LiteOp *op = &graph->ops.items[i];
    const Indices callees = op_callees(im, op);
    for (int k = callees.count - 1; k >= 0; k--) {
      examine(im, callees.items[k], nesting + 1);
      if (survey->depth <= im->surveys[callees.items[k]].depth)
        survey->depth = im->surveys[callees.items[k]].depth + 1;
    }
    if (op->code == LITE_VAR_HANDLE && op->outputs.count)
      survey->states[op->outputs.items[0]] = resource_of(im, op);
    survey->touches_state = survey->touches_state || op->code == LITE_READ_VARIABLE ||
                            op->code == LITE_ASSIGN_VARIABLE || calls_touch_state(im, op);
  }
  survey->progress = EXAMINED;
}

// The variable that a read or an assignment names; null if its handle comes from elsewhere.
static State *target_of(const GraphSurvey *survey, const LiteOp *op) {
  return op->inputs.count && op->inputs.items[0] >= 0 ? survey->states[op->inputs.items[0]] : NULL;
}

static bool writes_what_is_read(const Survey *s, const GraphSurvey *survey, const LiteOp *op) {
  const State *target = op->code == LITE_ASSIGN_VARIABLE ? target_of(survey, op) : NULL;
  if (target)
    return target->is_read || s->reads_all;
  return s->reads_some && (op->code == LITE_ASSIGN_VARIABLE || calls_touch_state(s->im, op));
}

static void note_state(Survey *s, const LiteGraph *graph, const GraphSurvey *survey,
                       const LiteOp *op) {
  State *target = target_of(survey, op);
  if (op->code == LITE_READ_VARIABLE) {
    s->reads_some = true;
    *(target ? &target->is_read : &s->reads_all) = true;
    if (target && op->outputs.count)
      target->like = &graph->tensors.items[op->outputs.items[0]];
  }
  // What a called graph reads is known only later.
  if (op->code != LITE_CALL_ONCE && calls_touch_state(s->im, op))
    s->reads_some = s->reads_all = true;
}

// One sweep from the last op to the first. Returns whether it found any more that are live.
static bool mark_live(Survey *s, int index, const bool *is_fed) {
  const LiteGraph *graph = &s->im->model->graphs.items[index];
  GraphSurvey *survey = &s->im->surveys[index];
  bool found = false;
  for (int i = graph->ops.count - 1; i >= 0; i--) {
    const LiteOp *op = &graph->ops.items[i];
    bool is_live = writes_what_is_read(s, survey, op);
    for (int k = 0; k < op->outputs.count; k++) {
      const int t = op->outputs.items[k];
      is_live = is_live || (survey->is_needed[t] && !(is_fed && is_fed[t]));
    }
    if (!is_live || survey->is_live[i])
      continue;
    found = survey->is_live[i] = true;
    for (int k = 0; k < op->inputs.count; k++)
      if (op->inputs.items[k] >= 0)
        survey->is_needed[op->inputs.items[k]] = true;
    note_state(s, graph, survey, op);
  }
  return found;
}

bool op_is_blocked(Importer *im, const LiteGraph *graph, const LiteOp *op) {
  const Indices callees = op_callees(im, op);
  bool is_blocked = builtin_refusal(im, graph, op) != NULL;
  for (int i = callees.count - 1; i >= 0; i--)
    is_blocked = is_blocked || im->surveys[callees.items[i]].is_blocked;
  return is_blocked;
}

static void note_refusal(Survey *s, const LiteGraph *graph, const LiteOp *op) {
  if (s->refused++ < MAX_LISTED)
    text_printf(&s->refusals, "\n  %s at '%s': %s", op->type, lite_op_name(graph, op),
                builtin_refusal(s->im, graph, op));
}

static void keep(Survey *s, int index, const Indices *wanted, const bool *is_fed, bool runs_once);

static void keep_op(Survey *s, int index, const LiteOp *op, bool runs_once) {
  Importer *im = s->im;
  if (builtin_refusal(im, &im->model->graphs.items[index], op))
    note_refusal(s, &im->model->graphs.items[index], op);
  State *target = target_of(&im->surveys[index], op);
  if (op->code == LITE_ASSIGN_VARIABLE && !runs_once)
    *(target ? &target->is_written : &s->writes_all) = true;
  const Indices callees = op_callees(im, op);
  for (int k = 0; k < callees.count; k++) {
    if (im->surveys[callees.items[k]].is_needed)
      continue;
    if (op->code == LITE_CALL_ONCE)
      PUSH(im->ctx, &im->initializers, callees.items[k]);
    keep(s, callees.items[k], &im->model->graphs.items[callees.items[k]].outputs, NULL,
         op->code == LITE_CALL_ONCE);
  }
}

static void keep(Survey *s, int index, const Indices *wanted, const bool *is_fed, bool runs_once) {
  const LiteGraph *graph = &s->im->model->graphs.items[index];
  GraphSurvey *survey = &s->im->surveys[index];
  survey->is_needed = NEW_ARRAY(s->im->ctx, bool, graph->tensors.count);
  survey->is_live = NEW_ARRAY(s->im->ctx, bool, graph->ops.count);
  for (int i = 0; i < wanted->count; i++)
    survey->is_needed[wanted->items[i]] = true;
  // A read makes writes live, those after it too, and they may need further reads.
  while (mark_live(s, index, is_fed))
    continue;
  for (int t = 0; t < graph->tensors.count; t++)
    if (graph->tensors.items[t].is_variable && survey->is_needed[t] && !(is_fed && is_fed[t])) {
      survey->states[t]->like = &graph->tensors.items[t];
      survey->states[t]->is_read = survey->states[t]->is_written = true;
    }
  for (int i = 0; i < graph->ops.count; i++)
    if (survey->is_live[i]) {
      keep_op(s, index, &graph->ops.items[i], runs_once);
      survey->is_blocked |= op_is_blocked(s->im, graph, &graph->ops.items[i]);
    }
}

void survey_model(Importer *im, int graph, const Indices *wanted, const bool *is_fed) {
  Survey s = {.im = im, .refusals = text_new(im->ctx)};
  s.reads_some = s.reads_all = im->request->has_siblings; // they may read what this entry writes
  im->surveys = NEW_ARRAY(im->ctx, GraphSurvey, im->model->graphs.count);
  examine(im, graph, 0);
  keep(&s, graph, wanted, is_fed, false);
  if (s.refused)
    fail_as(im->ctx, FAILURE_UNSUPPORTED, "cannot compile %d op%s%s%s%s", s.refused,
            s.refused == 1 ? "" : "s", text_string(&s.refusals),
            s.refused > MAX_LISTED ? "\n  and more" : "", refusal_hints(im, graph, wanted, is_fed));
  for (int i = 0; i < im->states.count; i++) {
    im->states.items[i]->is_read |= s.reads_all;
    im->states.items[i]->is_written |= s.writes_all;
  }
}
