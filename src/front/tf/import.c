// One run of a model is much like one trip of a loop, and which variables it carries to the next is
// found the same way (see tf/loop.c): the graph is lowered with every variable frozen, and again
// with those that it wrote as state, until it writes no other.
#include "tf/import.h"

#include "base/words.h"
#include "ir/inputs.h"
#include "ir/usage.h"
#include "tf/init_ops.h"
#include "tf/source_ops.h"

typedef struct {
  Context *ctx;
  const TfModel *model;
  const Request *request;
  Frame *f;
  Interface interface;
  const Block *block;
  Array(Cell *) cells;   // of the program's variables, the caller's first
  const Problem *unkept; // of what a run changes and cannot pass on to other entries

  // Of the latest lowering.
  Program *program;
  Nodes input_nodes; // null for one that is left out
  Values outputs;
} Import;

// One lowering

static void bind_inputs(Import *im) {
  im->input_nodes = (Nodes){0};
  for (int i = 0; i < im->interface.inputs.count; i++) {
    const Input *input = &im->interface.inputs.items[i];
    Node *stored = NULL;
    if (input->flaw || input->is_cut_off) {
      const char *hint =
          input->flaw ? input->hint : format(im->ctx, "feed it too: --feed %s", input->port.name);
      const Problem problem = {input->flaw ? input->flaw : "nothing feeds it",
                               hint,
                               input->flaw_kind,
                               input->step,
                               input->step,
                               .is_cut_off = input->is_cut_off};
      step_bind(input->step, problem_value(im->ctx, problem));
    } else {
      stored = ir_input(im->f->b, im->request, input->port);
      step_bind(input->step, value_from_storage(im->f->b, stored, input->port.dtype));
    }
    PUSH(im->ctx, &im->input_nodes, stored);
  }
}

static bool is_supplied(const Import *im, int variable) {
  return variable < im->interface.variables.count;
}

static bool is_all_zeros(const Tensor *tensor) {
  const size_t size = tensor_bytes(tensor->dtype, &tensor->shape);
  for (size_t i = 0; i < size; i++)
    if (((const uint8_t *)tensor->data)[i])
      return false;
  return true;
}

static void bind_variables(Import *im) {
  for (int i = 0; i < im->cells.count; i++) {
    Cell *cell = im->cells.items[i];
    Variable variable = {{cell->name, .dtype = cell->tensor.dtype, .shape = cell->tensor.shape},
                         .from_caller = is_supplied(im, i)};
    if (variable.from_caller)
      variable.port = im->interface.variables.items[i].port;
    if (cell->other.kind == VALUE_NONE && shape_equal(&cell->tensor.shape, &variable.port.shape) &&
        (variable.from_caller || !im->request->zero_state) && !is_all_zeros(&cell->tensor))
      variable.initial = cell->tensor.data;
    variable.identity = cell->identity;
    if (cell->kind == CELL_SEED)
      variable = seed_variable(im->ctx, im->request->seed);
    Node *stored;
    cell->start = value_parameter(im->f->b, variable.port.dtype, variable.port.shape, &stored);
    cell->value = cell->start;
    PUSH(im->ctx, &im->program->variables, variable);
  }
}

static void lower_once(Import *im) {
  Frame *f = im->f;
  im->program = program_for(im->ctx, im->request);
  frame_begin(f, im->program);
  bind_inputs(im);
  bind_variables(im);
  im->outputs = run_block(f, im->block);
  for (int i = 0; i < im->outputs.count; i++) {
    Value *value = &im->outputs.items[i];
    *value = dereferenced(f, *value);
    f->step = im->block->results.items[i].step;
    if (!value->node && !problem_of(*value))
      *value =
          frame_problem(f, FAILURE_UNSUPPORTED,
                        format(im->ctx, "gives %s, which cannot be an output", value->what), NULL);
  }
}

// State

// Why what a run leaves in the cell cannot be kept for the next; null if it can.
static const Problem *keeping_problem(Frame *f, const Cell *cell) {
  if (problem_of(cell->value))
    return problem_of(cell->value);
  if (cell->kind != CELL_TABLE && value_alike(cell->start, cell->value))
    return NULL;
  f->step = (Step *)cell->step;
  const char *reason = cell->kind == CELL_TABLE ? "a run changes the table"
                                                : format(f->ctx, "a run changes it from %s to %s",
                                                         value_description(f->ctx, cell->start),
                                                         value_description(f->ctx, cell->value));
  return problem_of(frame_problem(f, FAILURE_UNSUPPORTED, reason, NULL));
}

static bool can_be_state(const Cell *cell) {
  return !problem_of(cell->other) && !value_is(cell->other, OPAQUE_STRING);
}

// Makes state of the seed and of the cells that any entry writes. One that cannot be kept starts
// the next lowering as a problem, which is harmless unless an output reads it. Returns whether
// anything changed.
static bool carry_written_cells(Import *im) {
  const State *state = &im->f->state;
  bool changed = false;
  im->cells.count = im->interface.variables.count;
  for (int i = 0; i < state->cells.count; i++) {
    Cell *cell = state->cells.items[i];
    if (cell->kind == CELL_DOUBTS || cell->is_supplied || !can_be_state(cell))
      continue;
    const bool is_written = cell->value.kind != VALUE_NONE && !value_same(cell->start, cell->value);
    const Problem *problem = is_written ? keeping_problem(im->f, cell) : NULL;
    const bool is_shared =
        cell->value.kind != VALUE_NONE && has_word(im->request->shared_state, cell->identity);
    const bool varies = is_written || is_shared || cell->kind == CELL_SEED;
    if (im->request->has_siblings)
      im->unkept = problem_join(im->ctx, im->unkept, problem);
    changed |= problem || (varies && !cell->is_state);
    cell->is_state = !problem && (varies || cell->is_state);
    if (problem)
      cell->other = problem_as_value(im->ctx, problem);
    if (cell->is_state)
      PUSH(im->ctx, &im->cells, cell);
  }
  return changed;
}

static void take_supplied_variables(Import *im) {
  for (int i = 0; i < im->interface.variables.count; i++) {
    Supplied *variable = &im->interface.variables.items[i];
    Cell *cell = state_cell(&im->f->state, CELL_VARIABLE, variable->step);
    cell->is_supplied = true;
    cell_load(&im->f->state, cell);
    if (!variable->has_shape && cell->other.kind != VALUE_NONE)
      fail(im->ctx, "the shape of the variable '%s' is not known", variable->port.name);
    if (!variable->has_shape)
      variable->port.shape = cell->tensor.shape;
    PUSH(im->ctx, &im->cells, cell);
  }
}

// All that stands between the latest lowering and a program.
static const Problem *all_problems(const Import *im) {
  const State *state = &im->f->state;
  const Problem *all = im->unkept;
  for (int i = 0; i < im->outputs.count; i++)
    all = problem_join(im->ctx, all, problem_of(im->outputs.items[i]));
  for (int i = 0; i < state->cells.count; i++) {
    const Cell *cell = state->cells.items[i];
    if (cell->kind == CELL_DOUBTS)
      all = problem_join(im->ctx, all, problem_of(cell->value));
    else if (cell->is_supplied)
      all = problem_join(im->ctx, all, keeping_problem(im->f, cell));
  }
  return all;
}

static void lower_until_settled(Import *im) {
  do
    lower_once(im);
  while (carry_written_cells(im));
}

// The program

static void check_as_configured(Context *ctx, const Fetched *output, const Port *found) {
  const Port *expected = &output->port;
  PartialShape shape = {output->has_shape, expected->shape};
  const PartialShape actual = partial_from(found->shape);
  if ((expected->dtype != DT_NONE && expected->dtype != found->dtype) ||
      !partial_merge(ctx, &shape, &actual))
    fail(ctx, "the config expects the fetch '%s' to be %s, but it is %s", found->name,
         type_string(ctx, expected->dtype == DT_NONE ? found->dtype : expected->dtype,
                     output->has_shape ? &expected->shape : &found->shape),
         type_string(ctx, found->dtype, &found->shape));
}

static void check_access(Context *ctx, const Supplied *variable, bool is_written) {
  if (variable->access == (is_written ? ACCESS_READS : ACCESS_WRITES))
    fail(ctx, "the graph %s the variable '%s', so the config must say readonly: %s",
         is_written ? "writes" : "only reads", variable->port.name, is_written ? "false" : "true");
}

static void add_results(Import *im) {
  Context *ctx = im->ctx;
  Program *program = im->program;
  Nodes *results = &program->body->results;
  for (int i = 0; i < im->outputs.count; i++) {
    const Value value = im->outputs.items[i];
    Port port = im->interface.outputs.items[i].port;
    port.dtype = value_dtype(value);
    port.shape = value.node->shape;
    check_as_configured(ctx, &im->interface.outputs.items[i], &port);
    PUSH(ctx, &program->outputs, port);
    PUSH(ctx, results, value_storage(im->f->b, value));
  }
  for (int i = 0; i < im->cells.count; i++) {
    const Cell *cell = im->cells.items[i];
    const bool is_written = !value_same(cell->start, cell->value);
    program->variables.items[i].written = is_written;
    program->variables.items[i].is_exported = is_written && im->request->has_siblings;
    if (is_supplied(im, i))
      check_access(ctx, &im->interface.variables.items[i], is_written || cell->was_assigned);
    Node *unchanged = program->body->params.items[program->inputs.count + i];
    PUSH(ctx, results, is_written ? value_storage(im->f->b, cell->value) : unchanged);
  }
}

// An input that nobody asked for goes if nothing reads it, as when it is used only in a branch that
// is not taken. If the graph turns out to need its shape, all of them stay.
static void drop_unread_inputs(Import *im) {
  Usage usage = usage_find(im->program);
  Indices dropped = {0};
  for (int i = 0; i < im->input_nodes.count; i++) {
    const Node *node = im->input_nodes.items[i];
    if (node && im->interface.inputs.items[i].is_optional && !use_of(&usage, node)->live) {
      im->interface.inputs.items[i].is_cut_off = true;
      PUSH(im->ctx, &dropped, i);
    }
  }
  usage_free(im->ctx, &usage);
  if (dropped.count == 0)
    return;
  lower_once(im);
  bool needs_them = all_problems(im) != NULL;
  for (int i = 0; i < im->cells.count; i++)
    needs_them |= problem_of(im->cells.items[i]->value) != NULL;
  for (int i = 0; i < dropped.count && needs_them; i++)
    im->interface.inputs.items[dropped.items[i]].is_cut_off = false;
  if (needs_them)
    lower_once(im);
  add_results(im);
}

static void add_notes(const Import *im) {
  Program *program = im->program;
  for (int i = 0; i < im->interface.notes.count; i++)
    PUSH(im->ctx, &program->notes, im->interface.notes.items[i]);
  for (int i = 0; i < im->input_nodes.count && !im->request->batch; i++) {
    if (im->input_nodes.items[i] && im->interface.inputs.items[i].took_batch) {
      PUSH(im->ctx, &program->notes, "assumed a batch size of 1; set another with --batch");
      return;
    }
  }
}

static const char *first_of(Context *ctx, const Step *first, int count) {
  const char *more = count > 1 ? format(ctx, " and %d more", count - 1) : "";
  return format(ctx, "%s at '%s'%s", first->def->op, first->path, more);
}

static void add_warnings(const Import *im, Strings *warnings) {
  Context *ctx = im->ctx;
  Usage usage = usage_find(im->program);
  Array(const Step *) random = {0};
  for (int i = 0; i < im->cells.count; i++) {
    const Node *variable = im->program->body->params.items[im->program->inputs.count + i];
    if (im->cells.items[i]->kind == CELL_RUNS && use_of(&usage, variable)->live)
      PUSH(ctx, &random, im->cells.items[i]->step);
  }
  usage_free(ctx, &usage);
  if (random.count)
    PUSH(ctx, warnings,
         format(ctx, "an output depends on random numbers that are new on each run, from %s",
                first_of(ctx, random.items[0], random.count)));
  Map left_out = {0};
  for (int i = 0; i < im->f->left_out.count; i++)
    map_put_pointer(ctx, &left_out, im->f->left_out.items[i]->step, im);
  if (left_out.count)
    PUSH(ctx, warnings,
         format(ctx, "left out %s, which no output reads: %s",
                first_of(ctx, im->f->left_out.items[0]->step, (int)left_out.count),
                im->f->left_out.items[0]->reason));
}

// A model, and the way to its checkpoint once a lowering has needed that.
typedef struct {
  const TfModel *model;
  Restores *restores;
} Opened;

static Import *lowered(Context *ctx, Opened *opened, const Request *request) {
  const TfModel *model = opened->model;
  Graph *graph = graph_new(ctx, model, op_table_new(ctx));
  graph->top->is_jit_compiled = request->as_xla;
  Import *im = NEW(ctx, Import);
  *im =
      (Import){ctx, model, request, frame_new(graph), .interface = interface_find(graph, request)};
  Edges results = {0};
  for (int i = 0; i < im->interface.outputs.count; i++)
    PUSH(ctx, &results, im->interface.outputs.items[i].edge);
  im->block = schedule(graph, results, (Steps){0});
  source_ops_number(ctx, im->block);
  im->f->state.restores = opened->restores;
  run_init_ops(im->f, request->seed);
  take_supplied_variables(im);
  lower_until_settled(im);
  opened->restores = im->f->state.restores;
  return im;
}

static Program *lower_opened(Context *ctx, Opened *opened, const Request *request,
                             Strings *warnings) {
  Import *im = lowered(ctx, opened, request);
  const Problem *problem = all_problems(im);
  if (problem) {
    Strings sound = {0};
    for (int i = 0; i < im->outputs.count; i++)
      if (!problem_of(im->outputs.items[i]))
        PUSH(ctx, &sound, im->interface.outputs.items[i].port.name);
    sound.count = sound.count < im->outputs.count ? sound.count : 0;
    problem_report(im->f->graph, problem, im->block->results, sound);
  }
  add_results(im);
  drop_unread_inputs(im);
  builder_finish(im->f->b);
  add_notes(im);
  if (warnings)
    add_warnings(im, warnings);
  return im->program;
}

Program *tf_lower(Context *ctx, const TfModel *model, const Request *request, Strings *warnings) {
  return lower_opened(ctx, &(Opened){.model = model}, request, warnings);
}

// Files

typedef struct {
  const Request *request;
  Opened *opened;
  Strings *warnings;
  Program *program;
  const SourceModel *ops;
} Job;

static void lower_job(Context *ctx, void *argument) {
  Job *job = argument;
  job->program = lower_opened(ctx, job->opened, job->request, job->warnings);
}

static void list_job(Context *ctx, void *argument) {
  Job *job = argument;
  const Import *im = lowered(ctx, job->opened, job->request);
  job->ops = source_ops_list(im->f, im->block, &im->interface);
}

// The model is named afterwards, since a subject would get into the reason of each problem.
static void run_job(Context *ctx, Job *job, const char *name, void (*work)(Context *, void *)) {
  if (attempt(ctx, work, job))
    return;
  if (failure_kind(ctx) == FAILURE_MEMORY)
    fail_again(ctx);
  fail_as(ctx, failure_kind(ctx), "%s: %s", name, failure_message(ctx));
}

Program *tf_import_model(Context *ctx, const TfModel *model, const Request *request,
                         const char *name) {
  Strings warnings = {0};
  Job job = {request, &(Opened){.model = model}, .warnings = &warnings};
  run_job(ctx, &job, name, lower_job);
  for (int i = 0; i < warnings.count; i++)
    warn(ctx, "%s", warnings.items[i]);
  return job.program;
}

static void *open_model(Context *ctx, const ModelFile *file, const Request *request) {
  if (request->exact)
    warn(ctx, "--exact changes nothing: it is for the quantised ops of a .tflite");
  Opened *opened = NEW(ctx, Opened);
  opened->model = tf_model_load(ctx, file, &request->tags, request->checkpoint);
  return opened;
}

static Strings port_keys(Context *ctx, TensorInfoEntry *const *ports, size_t count) {
  Strings keys = {0};
  for (size_t i = 0; i < count; i++)
    PUSH(ctx, &keys, ports[i]->key);
  return keys;
}

static Signatures list_signatures(Context *ctx, void *opened) {
  const TfModel *model = ((const Opened *)opened)->model;
  const Strings keys = tf_model_signature_keys(ctx, model);
  Signatures all = {0};
  for (int i = 0; i < keys.count; i++) {
    const SignatureDef *def = tf_model_signature(ctx, model, keys.items[i])->value;
    PUSH(ctx, &all,
         (Signature){keys.items[i], port_keys(ctx, def->inputs, def->n_inputs),
                     port_keys(ctx, def->outputs, def->n_outputs)});
  }
  return all;
}

static Program *lower(Context *ctx, void *opened, const Request *request, Strings *warnings) {
  Job job = {request, opened, .warnings = warnings};
  run_job(ctx, &job, request->path, lower_job);
  return job.program;
}

static const SourceModel *list_ops(Context *ctx, const Request *request) {
  const ModelFile file = model_file_open(ctx, request->path);
  Opened opened = {.model = tf_model_load(ctx, &file, &request->tags, request->checkpoint)};
  Job job = {request, .opened = &opened};
  run_job(ctx, &job, request->path, list_job);
  return job.ops;
}

const FrontEnd tf_front_end = {open_model, list_signatures, lower, list_ops};
