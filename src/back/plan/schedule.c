// Walks the program in order and turns it into steps. Values cross the edges of regions by plain
// copies here; coalesce.c removes those that are not needed.
#include "plan/planner.h"

#include <assert.h>

#include "passes/loops.h"

Fate *fate_of(const Planner *planner, const Node *node) { return &planner->fates[node->id]; }

bool is_on_gpu(const Planner *planner, const Node *node) {
  return planner->options.offload && planner->options.offload->is_on_gpu[node->id];
}

// The kernels that follow are for the node, and run where it does.
static void take_in_hand(Planner *planner, const Node *node) {
  planner->origins = node->origins;
  planner->is_on_gpu = is_on_gpu(planner, node);
  planner->cpu = planner->is_on_gpu ? planner->options.offload->work_item : planner->options.cpu;
}

Access new_tensor(Planner *planner, DType dtype, int64_t count) {
  Buffer *buffer = NEW(planner->ctx, Buffer);
  *buffer = (Buffer){.storage = IN_ARENA, .dtype = dtype, .count = count};
  PUSH(planner->ctx, &planner->schedule->buffers, buffer);
  return (Access){buffer, layout_dense(count)};
}

Access *keep_access(Planner *planner, Access access) {
  return duplicate(planner->ctx, &access, sizeof access);
}

static void set_home(Planner *planner, const Node *node, Access home) {
  fate_of(planner, node)->home = keep_access(planner, home);
}

static Access constant_home(Planner *planner, const Node *constant) {
  Access access =
      constant_access(planner, constant->dtype, node_count(constant), constant->as.data);
  access.buffer->trained_from = constant->trained_from;
  return access;
}

Access home_of(Planner *planner, const Node *node) {
  if (!fate_of(planner, node)->home)
    set_home(planner, node,
             node->op == OP_CONST ? constant_home(planner, node)
                                  : new_tensor(planner, node->dtype, node_count(node)));
  Access home = *fate_of(planner, node)->home;
  home.layout.live = shape_stretches(planner->ctx, &node->shape);
  return home;
}

static Step *add_step(Planner *planner, StepKind kind) {
  Step *step = NEW(planner->ctx, Step);
  *step = (Step){.kind = kind, .tasks = 1, .repeats = 1};
  PUSH(planner->ctx, planner->block, step);
  return step;
}

void add_kernel(Planner *planner, Kernel *kernel) {
  kernel->is_on_gpu = planner->is_on_gpu;
  for (int i = 0; i < kernel->operands.count; i++)
    if (kernel->operands.items[i].buffer->storage == IN_WEIGHTS)
      weight_of(planner, kernel->operands.items[i].buffer);
  choice_decides(&planner->options, planner->algorithm, kernel);
  Step *step = add_step(planner, STEP_CALL);
  PUSH(planner->ctx, &step->kernels, kernel);
}

static Operand selector_of(Planner *planner, const Node *scalar) {
  Access home = home_of(planner, scalar);
  if (home.buffer->storage == IN_WEIGHTS)
    weight_of(planner, home.buffer);
  return (Operand){.buffer = home.buffer, .dtype = scalar->dtype, .offset = home.layout.offset};
}

static void schedule_nodes(Planner *planner, const Region *region);

// Stores all of a region's results at once: one may be read from where another is going. Those
// without a place are stored already.
static void store_results(Planner *planner, const Region *region, const Access *places) {
  int count = region->results.count;
  Map written = {0};
  for (int i = 0; i < count; i++)
    map_put_pointer(planner->ctx, &written, places[i].buffer, &places[i]);
  Access *values = NEW_ARRAY(planner->ctx, Access, count);
  for (int i = 0; i < count; i++) {
    take_in_hand(planner, region->results.items[i]);
    values[i] = home_of(planner, region->results.items[i]);
    const Access *place =
        map_get_pointer(&written, buffer_of(&(Operand){.buffer = values[i].buffer}));
    if (places[i].buffer && place &&
        !(place == &places[i] && place->buffer == values[i].buffer &&
          layout_equal(&place->layout, &values[i].layout)))
      values[i] = dense_copy(planner, values[i]);
  }
  for (int i = 0; i < count; i++) {
    take_in_hand(planner, region->results.items[i]);
    const Node *result = region->results.items[i];
    if (!places[i].buffer)
      continue;
    if (places[i].buffer->storage == IN_OUTPUT && node_varies(result))
      plan_pack(planner, places[i], values[i], &result->shape);
    else
      plan_copy(planner, places[i], values[i]);
  }
}

static void add_block(Planner *planner, Step *step, const Region *region, const Access *params,
                      const Access *results) {
  Block block = {0}, *outer = planner->block;
  planner->block = &block;
  for (int i = 0; params && i < region->params.count; i++)
    set_home(planner, region->params.items[i], params[i]);
  schedule_nodes(planner, region);
  if (results)
    store_results(planner, region, results);
  planner->block = outer;
  PUSH(planner->ctx, &step->blocks, block);
}

// A while's or a case's home is an array, with a tensor for each of its results.
static Access *new_results(Planner *planner, const Node *control) {
  const Nodes *results = &control->regions[control->region_count - 1]->results;
  Access *homes = NEW_ARRAY(planner->ctx, Access, results->count);
  for (int i = 0; i < results->count; i++)
    homes[i] = new_tensor(planner, results->items[i]->dtype, node_count(results->items[i]));
  fate_of(planner, control)->home = homes;
  return homes;
}

static void schedule_while(Planner *planner, const Node *node) {
  Access *variables = new_results(planner, node);
  for (int i = 0; i < node->operand_count; i++) {
    take_in_hand(planner, node->regions[1]->params.items[i]);
    planner->origins = node->origins;
    plan_copy(planner, variables[i], home_of(planner, node->operands[i]));
  }
  Step *step = add_step(planner, STEP_LOOP);
  add_block(planner, step, node->regions[0], variables, NULL);
  step->selector = selector_of(planner, node->regions[0]->results.items[0]);
  planner->loop_depth++;
  add_block(planner, step, node->regions[1], variables, variables);
  planner->loop_depth--;
  int64_t trips = while_trip_count(node);
  step->repeats = trips < 0 ? 1 : trips;
}

static void schedule_case(Planner *planner, const Node *node) {
  Access *results = new_results(planner, node);
  Step *step = add_step(planner, STEP_BRANCH);
  step->selector = selector_of(planner, node->operands[0]);
  for (int i = 0; i < node->region_count; i++)
    add_block(planner, step, node->regions[i], NULL, results);
}

static void schedule_check(Planner *planner, const Node *node) {
  Step *step = add_step(planner, STEP_CHECK);
  step->selector = selector_of(planner, node->operands[0]);
  step->code = node->as.index + 1;
}

static void schedule_bind(Planner *planner, const Node *node) {
  Step *step = add_step(planner, STEP_BIND);
  step->selector = selector_of(planner, node->operands[0]);
  step->size = node->as.size;
}

static void schedule_view(Planner *planner, const Node *node) {
  Access operand = home_of(planner, node->operands[0]);
  Layout layout;
  if (!layout_view(&operand.layout, node, &layout)) {
    operand = dense_copy(planner, operand);
    bool viewed = layout_view(&operand.layout, node, &layout);
    assert(viewed);
    (void)viewed;
  }
  set_home(planner, node, (Access){operand.buffer, layout});
}

static void schedule_group(Planner *planner, const Group *group) {
  const Node *anchor = group->anchor;
  if (!anchor) {
    plan_map(planner, group);
    return;
  }
  planner->origins = anchor->origins;
  if (anchor->op == OP_DOT)
    plan_dot(planner, group);
  else if (anchor->op == OP_CONV)
    plan_conv(planner, group);
  else if (anchor->op == OP_REDUCE)
    plan_reduce(planner, group);
  else
    plan_sliding(planner, group, home_of(planner, anchor->operands[0]), &anchor->operands[0]->shape,
                 *anchor->as.window);
}

static void schedule_node(Planner *planner, const Node *node) {
  switch (node->op) {
  case OP_CONST:
    break;
  case OP_CONCAT:
    plan_concat(planner, node);
    break;
  case OP_PAD:
    plan_padding(planner, home_of(planner, node), node->operands[0], node->as.pad,
                 home_of(planner, node->operands[1]));
    break;
  case OP_WHILE:
    schedule_while(planner, node);
    break;
  case OP_CASE:
    schedule_case(planner, node);
    break;
  case OP_CALL:
    plan_call(planner, node);
    break;
  case OP_RESULT:
    set_home(planner, node, fate_of(planner, node->operands[0])->home[node->as.index]);
    break;
  case OP_CHECK:
    schedule_check(planner, node);
    break;
  case OP_BIND:
    schedule_bind(planner, node);
    break;
  case OP_REPACK:
    plan_repack(planner, node);
    break;
  case OP_ATTEND:
    plan_attend(planner, node);
    break;
  case OP_SUPPRESS:
    plan_suppress(planner, node);
    break;
  default:
    if (op_is_view(node->op))
      schedule_view(planner, node);
    else if (is_shifted_view(planner->ctx, node))
      set_home(planner, node, shifted_view(planner, node));
    else
      plan_plain(planner, node);
  }
}

static void schedule_nodes(Planner *planner, const Region *region) {
  for (int i = 0; i < region->nodes.count; i++) {
    const Node *node = region->nodes.items[i];
    const Fate *fate = fate_of(planner, node);
    take_in_hand(planner, node);
    if (fate->used && !fate->group)
      schedule_node(planner, node);
    else if (fate->used && fate->group->root == node)
      schedule_group(planner, fate->group);
  }
}

static Access argument(Planner *planner, Storage storage, int index, const Node *node) {
  Access access = new_tensor(planner, node->dtype, node_count(node));
  access.buffer->storage = storage;
  access.buffer->index = index;
  return access;
}

static void take_input(Planner *planner, int index, const Node *param) {
  const Access given = argument(planner, IN_INPUT, index, param);
  if (!node_varies(param))
    set_home(planner, param, given);
  else if (fate_of(planner, param)->used)
    plan_unpack(planner, home_of(planner, param), given, &param->shape);
}

// The outermost region lists every constant.
static int64_t constant_bytes(const Region *body) {
  int64_t bytes = 0;
  for (int i = 0; i < body->nodes.count; i++) {
    const Node *node = body->nodes.items[i];
    if (node->op == OP_CONST)
      bytes += node_count(node) * dtype_size(node->dtype);
  }
  return bytes;
}

Schedule *schedule_program(const Program *program, PlanOptions options, WeightPool *pool) {
  Context *ctx = program->ctx;
  const Region *body = program->body;
  Schedule *schedule = NEW(ctx, Schedule);
  Planner planner = {
      .ctx = ctx,
      .program = program,
      .options = options,
      .cpu = options.cpu,
      .pool = pool,
      .key = text_new(ctx),
      .weight_bytes = constant_bytes(body),
      .fates = NEW_ARRAY(ctx, Fate, program->id_count),
      .schedule = schedule,
      .block = &schedule->body,
  };
  choose_algorithms(&planner);
  int inputs = program->inputs.count, outputs = program->outputs.count;
  Access *results = NEW_ARRAY(ctx, Access, body->results.count);
  place_variables(&planner, results + outputs);
  fuse(&planner, body);

  for (int i = 0; i < outputs; i++)
    results[i] = argument(&planner, IN_OUTPUT, i, body->results.items[i]);
  for (int i = 0; i < inputs; i++)
    take_input(&planner, i, body->params.items[i]);
  schedule_nodes(&planner, body);
  store_results(&planner, body, results);
  map_clear(ctx, &planner.weights_by_address);
  return schedule;
}
