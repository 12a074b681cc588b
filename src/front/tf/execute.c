#include "tf/execute.h"

#include "tf/control.h"
#include "tf/custom.h"
#include "tf/effects.h"

Frame *frame_new(Graph *graph) {
  Frame *f = NEW(graph->ctx, Frame);
  *f = (Frame){graph->ctx, graph, .state = {.ctx = graph->ctx, .model = graph->model}};
  return f;
}

void frame_begin(Frame *f, Program *program) {
  if (f->b)
    builder_finish(f->b);
  f->b = builder_new(program);
  f->left_out.count = 0;
  state_begin(&f->state, f->b);
}

static _Noreturn void pass_limit(Frame *f, const char *what, int limit) {
  f->is_hopeless = true;
  fail_as(f->ctx, FAILURE_UNSUPPORTED, "%s at '%s': %s passes the limit of %d", f->step->def->op,
          f->step->path, what, limit);
}

// Values

static Value problem_at(Frame *f, const Step *step, FailureKind kind, const char *reason,
                        const Problem *cause) {
  f->problems_made++;
  const Step *outside = f->outside ? f->outside : step;
  return problem_value(f->ctx, (Problem){reason, NULL, kind, step, outside, .causes = {cause}});
}

Value frame_problem(Frame *f, FailureKind kind, const char *reason, const Problem *cause) {
  return problem_at(f, f->step, kind, reason, cause);
}

void frame_doubt(Frame *f, const Problem *problem) {
  if (problem->is_cut_off)
    return;
  Cell *doubts = state_cell(&f->state, CELL_DOUBTS, f->step);
  problem = problem_join(f->ctx, problem_of(cell_read(&f->state, doubts)), problem);
  cell_write(&f->state, doubts, problem_as_value(f->ctx, problem));
}

Value dereferenced(Frame *f, Value value) {
  return value_is(value, OPAQUE_REFERENCE) ? cell_read(&f->state, cell_of(value)) : value;
}

void step_bind(Step *step, Value value) {
  step->values = (Values){0};
  step->uniform = value;
}

static Value inside_loop(Frame *f, const Step *step) {
  Problem problem =
      *problem_of(problem_at(f, step, FAILURE_INPUT, "has a value only inside its loop", NULL));
  problem.hint = "feed what enters the loop, or fetch what leaves it through an Exit node";
  return problem_value(f->ctx, problem);
}

Value edge_value(Frame *f, Edge edge) {
  const Step *step = edge.step;
  if (step->uniform.kind != VALUE_NONE)
    return step->uniform;
  if (edge.index >= 0 && edge.index < step->values.count)
    return step->values.items[edge.index];
  if (step->kind == STEP_BOUND)
    return inside_loop(f, step);
  const char *reason = edge.index < 0 ? "has no output of the name that its function uses"
                                      : format(f->ctx, "has no output %d", edge.index);
  return problem_at(f, step, FAILURE_INPUT, reason, NULL);
}

// Running a step

// One with many inputs or outputs counts as several.
enum { VALUES_TO_A_STEP = 4 };

typedef struct {
  Frame *f;
  Step *step;
  Values inputs;
  const Problem *cause; // of the inputs
} Run;

static bool takes_reference(const Step *step, int place) {
  if (step->kind != STEP_OP)
    return step->kind != STEP_BRANCH;
  if (!step->op) // it may write to a variable, but not through an Identity
    return !string_equal(step->inputs.items[place].step->def->op, "Identity");
  const OpArguments *inputs = &step->op->inputs;
  return inputs->count && inputs->items[0].is_reference &&
         (place == 0 || inputs->items[0].count_attribute);
}

static Run gather_inputs(Frame *f, Step *step) {
  const int count = step->inputs.count;
  Run run = {f, step, new_values(f->ctx, count), NULL};
  for (int i = 0; i < count; i++) {
    const Value value = edge_value(f, step->inputs.items[i]);
    run.inputs.items[i] = takes_reference(step, i) ? value : dereferenced(f, value);
    run.cause = problem_join(f->ctx, run.cause, problem_of(run.inputs.items[i]));
  }
  return run;
}

// Whether the step lies on a side of a Switch that is not taken.
static bool is_dead(const Run *run) {
  const Step *step = run->step;
  int dead = 0;
  for (int i = 0; i < run->inputs.count; i++)
    dead += value_is(run->inputs.items[i], OPAQUE_DEAD);
  if (step->kind == STEP_OP && step_is(step, "Merge"))
    return dead == run->inputs.count;
  for (int i = 0; i < step->controls.count && step->kind != STEP_BRANCH; i++)
    dead += value_is(step->controls.items[i]->uniform, OPAQUE_DEAD);
  return dead > 0;
}

static void lower(Context *ctx, void *argument) {
  const Run *run = argument;
  Frame *f = run->f;
  Step *step = run->step;
  const Origin origin = {step->def->op, step->def->name, 0, f->source_index};
  f->b->origins = origins_of(ctx, duplicate(ctx, &origin, sizeof origin));
  if (step->kind == STEP_LOOP) {
    step->values = run_recovered_loop(f, step->loop, run->inputs);
  } else if (step->kind == STEP_BRANCH) {
    step->values = run_recovered_branch(f, step->branch, run->inputs.items[0]);
  } else if (step_custom_op(f, step)) {
    step->values = run_custom_op(f, step, run->inputs);
  } else {
    Call call = {ctx,
                 f->b,
                 f,
                 step->op,
                 step->def,
                 .inputs = run->inputs.items,
                 .input_count = run->inputs.count};
    call_lower(&call);
    step->values = call.outputs;
    f->steps_run += call.outputs.count / VALUES_TO_A_STEP;
  }
}

static const Problem *as_lost_effect(Frame *f, Problem problem) {
  problem.reason = format(f->ctx, "%s, and is run for its effect", problem.reason);
  problem.hint = "to do without an op's effect, --fetch a tensor that does not wait for it";
  return duplicate(f->ctx, &problem, sizeof problem);
}

// The step gives a problem, and leaves it in each cell that it might have written.
static void give_up(const Run *run, Value problem) {
  Frame *f = run->f;
  Step *step = run->step;
  step_bind(step, problem);
  const bool may_write =
      !step->op || step->op->row->has_effects || node_def_names_function(step->def);
  for (int i = 0; may_write && i < run->inputs.count; i++)
    if (cell_of(run->inputs.items[i]))
      cell_write(&f->state, cell_of(run->inputs.items[i]), problem);
  const Problem *own = problem_of(problem);
  if (step_has_lasting_effect(f->graph, step))
    frame_doubt(f, step->used_outputs || step->op ? own : as_lost_effect(f, *own));
  else if (!step->used_outputs && own->step == step && !own->is_cut_off)
    PUSH(f->ctx, &f->left_out, own);
}

static void try_lowering(Run *run) {
  Frame *f = run->f;
  Region *region = f->b->region;
  const int mark = state_mark(&f->state), depth = f->depth, shadowed = f->shadowed.count;
  Step *outside = f->outside;
  f->blamed = NULL;
  if (attempt(f->ctx, lower, run))
    return;
  const FailureKind kind = failure_kind(f->ctx);
  if (f->is_hopeless || f->state.is_loading || kind == FAILURE_MEMORY || kind == FAILURE_SYSTEM)
    fail_again(f->ctx);
  f->b->region = region;
  f->step = run->step;
  f->outside = outside;
  f->depth = depth;
  f->shadowed.count = shadowed;
  state_undo(&f->state, mark);
  const Problem *cause = problem_join(f->ctx, run->cause, f->blamed);
  f->blamed = NULL;
  give_up(run, cause ? problem_as_value(f->ctx, cause)
                     : frame_problem(f, kind, failure_message(f->ctx), NULL));
}

static void run_step(Frame *f, Step *step) {
  f->step = step;
  f->steps_run += 1 + step->inputs.count / VALUES_TO_A_STEP;
  if (f->steps_run > MAX_STEPS_RUN)
    pass_limit(f, "the count of nodes lowered", MAX_STEPS_RUN);
  if (step->kind == STEP_BOUND)
    return;
  step_bind(step, (Value){0});
  Run run = gather_inputs(f, step);
  const bool is_ours = step->kind == STEP_OP && !step_custom_op(f, step);
  if (is_dead(&run))
    step_bind(step, value_new(f->ctx, (Opaque){.kind = OPAQUE_DEAD}));
  else if (step->flaw)
    give_up(&run, frame_problem(f, FAILURE_INPUT, step->flaw, run.cause));
  else if (step->kind == STEP_FORWARD || step->kind == STEP_GATE)
    step->values = run.inputs;
  else if (is_ours && !step->op)
    give_up(&run, frame_problem(f, FAILURE_UNSUPPORTED, op_refusal(step->def->op), run.cause));
  else if (is_ours && run.cause && !step->op->row->takes_opaque)
    give_up(&run, problem_as_value(f->ctx, run.cause));
  else
    try_lowering(&run);
}

Values run_block(Frame *f, const Block *block) {
  for (int i = 0; i < block->order.count; i++) {
    if (f->depth == 0)
      f->source_index = block->order.items[i]->listed_as - 1;
    run_step(f, block->order.items[i]);
  }
  Values results = {0};
  for (int i = 0; i < block->results.count; i++)
    PUSH(f->ctx, &results, edge_value(f, block->results.items[i]));
  return results;
}

// Routines

Routine frame_routine(Frame *f, const char *function) {
  Text key = text_new(f->ctx);
  text_append(&key, (const void *)&f->step, sizeof f->step);
  text_puts(&key, function);
  Routine *routine = map_get_bytes(&f->routines, key.data, key.size);
  if (!routine) {
    const Scope *scope = graph_instantiate(f->graph, f->step, function);
    routine = NEW(f->ctx, Routine);
    *routine = (Routine){scope->arguments, schedule_function(f->graph, scope)};
    map_put_bytes(f->ctx, &f->routines, key.data, key.size, routine);
  }
  return *routine;
}

static void shadow(Frame *f, Steps steps) {
  for (int i = 0; i < steps.count; i++) {
    Step *step = steps.items[i];
    PUSH(f->ctx, &f->shadowed, (Shadowed){step, step->values, step->uniform});
  }
}

// In TF1 a routine's steps can be reached from outside it, where its values must not be seen.
Values run_routine(Frame *f, Routine routine, Values arguments) {
  if (arguments.count != routine.parameters.count)
    fail(f->ctx, "its function takes %d arguments, but is given %d", routine.parameters.count,
         arguments.count);
  if (f->depth == MAX_NESTING)
    pass_limit(f, "the nesting of loops and branches", MAX_NESTING);
  Step *owner = f->step, *outside = f->outside;
  const Origins *origins = f->b->origins;
  const int shadowed = f->shadowed.count;
  shadow(f, routine.parameters);
  shadow(f, routine.block->order);
  for (int i = 0; i < arguments.count; i++)
    step_bind(routine.parameters.items[i], arguments.items[i]);

  if (!outside && owner->kind != STEP_BRANCH)
    f->outside = owner;
  f->depth++;
  const Values results = run_block(f, routine.block);
  f->depth--;

  while (f->shadowed.count > shadowed) {
    const Shadowed earlier = f->shadowed.items[--f->shadowed.count];
    earlier.step->values = earlier.values;
    earlier.step->uniform = earlier.uniform;
  }
  f->step = owner;
  f->outside = outside;
  f->b->origins = origins;
  return results;
}

Value checked_value(Frame *f, Value value) {
  f->blamed = problem_of(value);
  if (f->blamed)
    fail(f->ctx, "reads %s", value.what);
  return value;
}
