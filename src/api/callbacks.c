// Turns each partition of a device that Ingot has no code for into a call of the user's function.
//
// The model is lowered again, with what those partitions give as more inputs and what they read as
// more outputs. A rewrite then joins those ends by the calls.

#include "api/custom_ops.h"
#include "api/devices.h"
#include "base/integer.h"
#include "base/words.h"
#include "emit/names.h"
#include "lower/custom.h"
#include "passes/rewrite.h"

typedef struct {
  const CustomOp *custom;
  const char *device, *name;
  Indices reads, gives; // among the outputs, and the inputs, of the program with the cuts
} Callback;

typedef struct {
  Program *program;
  const Region *body; // with the cuts
  Array(Callback) callbacks;
  int output_count; // of the model itself
  int *turns;       // by node id: how many of the calls must come before it
  int calls_made;
} Joining;

static void refuse_unless_possible(Context *ctx, const ingot_job *job, const Placement *placement) {
  const char *what = job->quantize.mode ? "--quantize" : job->request.config ? "--config" : NULL;
  for (int g = 1; g < placement->model->graphs.count; g++)
    for (int i = 0; i < placement->graphs[g].partitions.count; i++)
      if (has_callbacks(placement, placement->graphs[g].partitions.items[i].device))
        what = "a partition in any subgraph but the main one\nhint: --pin-subgraph keeps those on "
               "the CPU";
  if (what)
    fail_as(ctx, FAILURE_UNSUPPORTED, "--devices: a model with callbacks cannot have %s", what);
}

static void fetch_once(Context *ctx, Request *request, const char *name) {
  for (int i = 0; i < request->fetches.count; i++)
    if (same_tensor_name(request->fetches.items[i].name, name))
      return;
  PUSH(ctx, &request->fetches, (Fetch){.name = name});
}

static Request request_with_cuts(const ingot_job *job, const Placement *placement,
                                 const Program *whole) {
  Context *ctx = whole->ctx;
  const PlacedGraph *graph = &placement->graphs[0];
  Request request = job->request;
  request.feeds.items = NULL, request.feeds.count = request.feeds.capacity = 0;
  request.fetches.items = NULL, request.fetches.count = request.fetches.capacity = 0;
  for (int i = 0; i < job->request.feeds.count; i++)
    PUSH(ctx, &request.feeds, job->request.feeds.items[i]);
  for (int i = 0; i < whole->outputs.count; i++)
    PUSH(ctx, &request.fetches, (Fetch){.name = whole->outputs.items[i].name});
  for (const Partition *p = graph->partitions.items; p <= &LAST(graph->partitions); p++) {
    for (int i = 0; has_callbacks(placement, p->device) && i < p->fetches.count; i++) {
      const SourceTensor *tensor = &graph->source->tensors.items[p->fetches.items[i]];
      PUSH(ctx, &request.feeds,
           (Feed){tensor->name, .dtype = tensor->dtype, .has_shape = !tensor->is_unranked,
                  .shape = tensor->shape});
    }
    for (int i = 0; has_callbacks(placement, p->device) && i < p->feeds.count; i++)
      fetch_once(ctx, &request, graph->source->tensors.items[p->feeds.items[i]].name);
  }
  return request;
}

static Indices ports_of(Context *ctx, const SourceGraph *source, Indices tensors, const Port *ports,
                        int count) {
  Indices found = {0};
  for (int i = 0; i < tensors.count; i++) {
    const char *name = source->tensors.items[tensors.items[i]].name;
    int index = 0;
    while (index < count && !same_tensor_name(ports[index].name, name))
      index++;
    if (index == count)
      fail_as(ctx, FAILURE_UNSUPPORTED, "--devices: the model cannot be cut at '%s'", name);
    PUSH(ctx, &found, index);
  }
  return found;
}

// The one that --custom-op gives for the partition, or else for its device, or else a new one.
static const CustomOp *function_for(Context *ctx, CustomOps given, const Callback *callback,
                                    const char *prefix) {
  for (int for_device = 0; for_device < 2; for_device++)
    for (int i = 0; i < given.count; i++)
      if (string_equal(upper_case(ctx, given.items[i].op),
                       for_device ? callback->device : callback->name))
        return &given.items[i];
  CustomOp *custom = NEW(ctx, CustomOp);
  custom->op = callback->name;
  custom->function =
      format(ctx, "%s_%s", prefix, lower_case(ctx, identifier_from(ctx, callback->name, "device")));
  return custom;
}

static void note_callback(Program *program, const Callback *callback) {
  Context *ctx = program->ctx;
  Strings reads = {0}, gives = {0};
  for (int i = 0; i < callback->reads.count; i++)
    PUSH(ctx, &reads, program->outputs.items[callback->reads.items[i]].name);
  for (int i = 0; i < callback->gives.count; i++)
    PUSH(ctx, &gives, program->inputs.items[callback->gives.items[i]].name);
  PUSH(ctx, &program->notes,
       format(ctx, "your %s() computes the partition %s, from %s to %s", callback->custom->function,
              callback->name, join(ctx, reads, ", "), join(ctx, gives, ", ")));
}

static int latest_read(const Joining *j, const Node *node) {
  int64_t turn = 0;
  for (int i = 0; i < node->operand_count; i++)
    turn = max64(turn, j->turns[node->operands[i]->id]);
  for (int r = 0; r < node->region_count; r++) {
    const Region *region = node->regions[r];
    for (int i = 0; i < region->nodes.count; i++)
      turn = max64(turn, latest_read(j, region->nodes.items[i]));
    for (int i = 0; i < region->results.count; i++)
      turn = max64(turn, j->turns[region->results.items[i]->id]);
  }
  return (int)turn;
}

// Each node comes as early as the calls allow, and otherwise in the order that it had.
static void order_nodes(Joining *j, Region *body) {
  int64_t bound = 0; // the turn of the last size that was computed
  for (int i = 0; i < body->nodes.count; i++) {
    const Node *node = body->nodes.items[i];
    const bool needs_sizes = node_needs_binding(node) || node->region_count;
    j->turns[node->id] = (int)max64(latest_read(j, node), needs_sizes ? bound : 0);
    bound = node->op == OP_BIND ? max64(bound, j->turns[node->id]) : bound;
  }
  Nodes ordered = {0};
  for (int turn = 0; turn <= j->callbacks.count; turn++)
    for (int i = 0; i < body->nodes.count; i++)
      if (j->turns[body->nodes.items[i]->id] == turn)
        PUSH(j->program->ctx, &ordered, body->nodes.items[i]);
  body->nodes = ordered;
}

static void make_call(Rewriter *r, const Joining *j, const Callback *callback) {
  CustomUse use = {.op = callback->device, .name = callback->name};
  for (int i = 0; i < callback->reads.count; i++) {
    const Port *port = &j->program->outputs.items[callback->reads.items[i]];
    Node *value = new_value(r, j->body->results.items[callback->reads.items[i]]);
    if (!value || node_varies(value))
      fail_as(r->ctx, FAILURE_UNSUPPORTED,
              "--devices: a callback cannot take '%s', whose size depends on the run", port->name);
    PUSH(r->ctx, &use.inputs, (CustomOperand){"", value, port->quantization});
  }
  for (int i = 0; i < callback->gives.count; i++) {
    const Port *port = &j->program->inputs.items[callback->gives.items[i]];
    PUSH(r->ctx, &use.results,
         (Declared){port->dtype, {.has_rank = true, .shape = port->shape}, port->quantization});
  }
  r->b->origins = NULL;
  const Nodes results = ir_call_custom(r->b, callback->custom, &use);
  for (int i = 0; i < results.count; i++)
    replace(r, j->body->params.items[callback->gives.items[i]], results.items[i]);
}

static void call_until(Rewriter *r, int turn) {
  Joining *j = r->client;
  while (j->calls_made < turn)
    make_call(r, j, &j->callbacks.items[j->calls_made++]);
}

static Node *call_before(Rewriter *r, const Node *node) {
  call_until(r, ((const Joining *)r->client)->turns[node->id]);
  return NULL;
}

static Node *keep_unless_cut(Rewriter *r, const Node *param) {
  return ((const Joining *)r->client)->turns[param->id]
             ? NULL
             : ir_param(r->b, param->dtype, param->shape);
}

static void drop_cuts(Rewriter *r) {
  const Joining *j = r->client;
  Program *program = j->program;
  call_until(r, j->callbacks.count);
  Nodes *results = &program->body->results;
  int kept = 0;
  for (int i = 0; i < j->body->results.count; i++)
    if (i < j->output_count || i >= program->outputs.count)
      results->items[kept++] =
          results->items[i] ? results->items[i] : new_value(r, j->body->results.items[i]);
  results->count = kept;
  program->outputs.count = j->output_count;
  kept = 0;
  for (int i = 0; i < program->inputs.count; i++)
    if (!j->turns[j->body->params.items[i]->id])
      program->inputs.items[kept++] = program->inputs.items[i];
  program->inputs.count = kept;
}

Module *lower_with_callbacks(const ingot_job *job, const Placement *placement, const Program *whole,
                             const char *name) {
  Context *ctx = whole->ctx;
  refuse_unless_possible(ctx, job, placement);
  Module *module = job_lower_as(ctx, job, request_with_cuts(job, placement, whole));
  Program *program = only_program(module);
  Joining j = {program, program->body, .output_count = whole->outputs.count,
               .turns = NEW_ARRAY(ctx, int, program->id_count)};
  const CustomOps given = job_link(ctx, job);
  const PlacedGraph *graph = &placement->graphs[0];
  for (int i = 0; i < graph->partitions.count; i++) {
    const Partition *partition = &graph->partitions.items[i];
    if (!has_callbacks(placement, partition->device) || !partition->fetches.count)
      continue;
    Callback callback = {.device = placement_device_name(placement, partition->device),
                         .reads = ports_of(ctx, graph->source, partition->feeds,
                                           program->outputs.items, program->outputs.count),
                         .gives = ports_of(ctx, graph->source, partition->fetches,
                                           program->inputs.items, program->inputs.count)};
    callback.name = format(ctx, "%s.%d", callback.device, i);
    callback.custom = function_for(ctx, given, &callback, name);
    PUSH(ctx, &j.callbacks, callback);
    for (int k = 0; k < callback.gives.count; k++)
      j.turns[j.body->params.items[callback.gives.items[k]]->id] = j.callbacks.count;
    note_callback(program, &callback);
  }
  order_nodes(&j, program->body);
  rewrite(
      program,
      &(Rewrite){.rule = call_before, .param = keep_unless_cut, .end = drop_cuts, .client = &j});
  job_optimize(job, module);
  return module;
}
