// The passes that make a plan, and the summary of what they decided.
#include "plan/schedule.h"

#include "base/integer.h"

static double bytes_touched(const Kernel *kernel) {
  double bytes = 0;
  for (int i = 0; i < kernel->operands.count; i++)
    bytes += kernel_operand_bytes(kernel, &kernel->operands.items[i]);
  return bytes;
}

// Tasks are timed as a whole, and all else call by call.
static double profiled_calls(const Step *step) {
  if (step->alternates)
    return (double)step->kernels.items[0]->range;
  return step->kind == STEP_CHAIN && step->tasks == 1 ? step->rounds : 1;
}

// `kernel_at` learns, for each position, the first kernel that is not before it.
static void report_block(Plan *plan, const Block *block, double repeats, int *kernel_at) {
  for (int s = 0; s < block->count; s++) {
    const Step *step = block->items[s];
    double calls = profiled_calls(step);
    kernel_at[step->position] = plan->kernels.count;
    for (int k = 0; k < step->kernels.count; k++) {
      Kernel *kernel = step->kernels.items[k];
      kernel->report = plan->kernels.count;
      PUSH(plan->program->ctx, &plan->kernels,
           (KernelReport){kernel->description, kernel->origins, kernel->flops / calls,
                          bytes_touched(kernel) / calls, repeats * calls, calls, kernel->is_on_gpu,
                          kernel->kind == KERNEL_TRANSFER});
      plan->flops += repeats * kernel->flops;
    }
    for (int b = 0; b < step->blocks.count; b++)
      report_block(plan, &step->blocks.items[b], repeats * (double)step->repeats, kernel_at);
  }
}

static void report(Plan *plan) {
  Context *ctx = plan->program->ctx;
  const Schedule *schedule = plan->schedule;
  int end = (schedule->body.count ? LAST(schedule->body)->end : 0) + 1;
  int *kernel_at = NEW_ARRAY(ctx, int, end + 1);
  for (int position = 0; position < end; position++)
    kernel_at[position] = -1;
  report_block(plan, &schedule->body, 1, kernel_at);
  kernel_at[end] = plan->kernels.count;
  for (int position = end - 1; position >= 0; position--)
    if (kernel_at[position] < 0)
      kernel_at[position] = kernel_at[position + 1];

  for (int i = 0; i < schedule->buffers.count; i++) {
    const Buffer *buffer = schedule->buffers.items[i];
    if (buffer->storage == IN_ARENA && buffer->uses.count > 0)
      PUSH(ctx, &plan->buffers,
           (BufferReport){buffer->offset, buffer_stored_bytes(buffer),
                          kernel_at[buffer->uses.items[0].position],
                          kernel_at[LAST(buffer->uses).position + 1] - 1});
  }
}

static void place_ports(Plan *plan) {
  const Program *program = plan->program;
  plan->bytes_with_ports =
      plan->options.ports_in_arena
          ? plan->arena_bytes
          : add_ports(program->ctx, plan->schedule, plan->options, plan->arena_bytes);
  plan->port_offsets =
      NEW_ARRAY(program->ctx, int64_t, program->inputs.count + program->outputs.count);
  for (int i = 0; i < plan->schedule->buffers.count; i++) {
    const Buffer *buffer = plan->schedule->buffers.items[i];
    if (!buffer->merged && (buffer->storage == IN_INPUT || buffer->storage == IN_OUTPUT))
      plan->port_offsets[(buffer->storage == IN_OUTPUT ? program->inputs.count : 0) +
                         buffer->index] = buffer->offset;
  }
}

static Plan *plan_in_room(const Program *program, PlanOptions options, WeightPool *pool,
                          int64_t room) {
  Context *ctx = program->ctx;
  Plan *plan = NEW(ctx, Plan);
  *plan = (Plan){.program = program, .options = options};
  plan->schedule = schedule_program(program, options, pool);
  coalesce_copies(ctx, plan->schedule);
  if (options.offload)
    add_transfers(ctx, plan->schedule, options);
  order_for_chains(plan->schedule);
  form_chains(ctx, plan->schedule, options, room);
  split_among_threads(ctx, plan->schedule, options);
  alternate_in_loops(plan->schedule, options.cpu);
  plan->arena_bytes = allocate_arena(ctx, plan->schedule, options);
  plan->gpu_arena_bytes = allocate_gpu_arena(ctx, plan->schedule, options);
  return plan;
}

typedef struct {
  double cycles;
  int64_t bytes; // of RAM, or of flash that is worth as much
} Costs;

static void add_costs(Costs *costs, const Block *block, double repeats) {
  enum { BYTES_FOR_A_TURN = 4 }; // half of its entry in the table
  for (int s = 0; s < block->count; s++) {
    const Step *step = block->items[s];
    costs->cycles += repeats * step->overhead;
    if (step->kind == STEP_CHAIN)
      costs->bytes += (int64_t)step->rounds * step->kernels.count * BYTES_FOR_A_TURN;
    for (int k = 0; k < step->kernels.count; k++)
      costs->cycles += repeats * step->kernels.items[k]->cycles;
    for (int b = 0; b < step->blocks.count; b++)
      add_costs(costs, &step->blocks.items[b], repeats * (double)step->repeats);
  }
}

static Costs costs_of(const Plan *plan) {
  Costs costs = {.bytes = plan->arena_bytes};
  add_costs(&costs, &plan->schedule->body, 1);
  return costs;
}

// The rooms that are tried do not depend on the limit, so a size that one search reaches is a limit
// that the next one meets.
static int64_t smaller_room(int64_t room) { return room - room / 8; }

static bool is_within_limit(const Plan *plan) {
  return round_up(plan->arena_bytes, ARENA_ALIGN) <= plan->options.arena_limit;
}

static Plan *plan_within_limit(Plan *best, WeightPool *pool) {
  enum { MOST_FUTILE_TRIES = 6 };
  int64_t room = best->arena_bytes;
  for (int futile = 0; futile < MOST_FUTILE_TRIES && !is_within_limit(best); futile++) {
    room = smaller_room(room);
    Plan *plan = plan_in_room(best->program, best->options, pool, room);
    if (plan->arena_bytes < best->arena_bytes) {
      best = plan;
      futile = -1;
    }
  }
  if (is_within_limit(best) || best->options.no_winograd || best->options.cpu->is_microcontroller)
    return best;
  PlanOptions options = best->options;
  options.no_winograd = true; // its transforms take much room
  Plan *direct = plan_within_limit(plan_in_room(best->program, options, pool, 0), pool);
  return direct->arena_bytes < best->arena_bytes ? direct : best;
}

// A microcontroller lacks RAM more than anything else, so it takes the savings that cost little.
static Plan *plan_thriftily(Plan *best, WeightPool *pool) {
  enum { MOST_FUTILE_TRIES = 3, LEAST_ROOM = 2048, MOST_BUFFERS = 1000, MOST_PERCENT_LOST = 4 };
  const double most_cycles = costs_of(best).cycles * (1 + MOST_PERCENT_LOST / 100.0);
  int64_t room = best->schedule->buffers.count <= MOST_BUFFERS ? best->arena_bytes : 0;
  for (int futile = 0; futile < MOST_FUTILE_TRIES && room > LEAST_ROOM; futile++) {
    room = smaller_room(room);
    Plan *plan = plan_in_room(best->program, best->options, pool, room);
    const Costs costs = costs_of(plan);
    if (costs.cycles <= most_cycles && costs.bytes < costs_of(best).bytes) {
      best = plan;
      futile = -1;
    }
  }
  return best;
}

Plan *plan_program(const Program *program, PlanOptions options, WeightPool *pool) {
  Context *ctx = program->ctx;
  Plan *plan = plan_in_room(program, options, pool, 0);
  if (options.arena_limit)
    plan = plan_within_limit(plan, pool);
  else if (options.cpu->is_microcontroller)
    plan = plan_thriftily(plan, pool);
  if (options.ports_in_arena ||
      (options.cpu->is_microcontroller && !options.shared_with && !options.offload))
    place_ports(plan);
  report(plan);
  PUSH(ctx, &pool->schedules, plan->schedule);
  if (dump_is_wanted(ctx, "plan")) {
    Text text = text_new(ctx);
    text_printf(&text, "# plan for %s\n", options.cpu->name);
    plan_print(plan, &text);
    dump(ctx, text_string(&text));
  }
  return plan;
}
