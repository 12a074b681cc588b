// Fusion across kernels. Where a large tensor passes from one kernel to the next few and no
// further, they can take turns on a band of it at a time: it then never leaves the cache, and never
// exists whole. A search over runs of consecutive kernels and the sizes of their bands picks the
// cheapest; rounds.c tells what each costs.
#include "plan/rounds.h"

#include <math.h>

#include "base/integer.h"
#include "plan/tuning.h"

enum {
  LONGEST_CHAIN = 8, // unless room is short
  MOST_UNITS = 1 << 22,
  OUTER_CACHE_RATIO = 8,       // its size over that of the second
  SPILL_BYTES_PER_CYCLE = 8,   // written to the outer cache, or read back
  STREAM_BYTES_PER_CYCLE = 16, // weights read from it in order
  FREE_ROOM_IN_CACHES = 8,
  ROOM_CYCLES_PER_BYTE = 1,
  EXCESS_CYCLES_PER_BYTE = 10000, // over a limit of the arena
  LARGEST_CACHE = 1 << 20, // past this, the memory that bands save is worth more than the cache
};

typedef struct {
  Context *ctx;
  PlanOptions options;
  double cache_bytes;
  Stage *stages; // one for each step of the block
  const Schedule *schedule;
  int64_t room; // for what is alive at once; 0 for any amount
} Search;

static bool moves_forwards(const Kernel *kernel, const Operand *operand, bool disjoint) {
  Span last = kernel_footprint(kernel, operand, 0);
  for (int64_t unit = 1; unit < kernel->range; unit++) {
    Span span = kernel_footprint(kernel, operand, unit);
    if (span.low < (disjoint ? last.high : last.low) || span.high < last.high)
      return false;
    last = span;
  }
  return true;
}

static Stage *analysed(Search *search, int index) {
  Stage *stage = &search->stages[index];
  const Kernel *kernel = stage->kernel;
  if (stage->analysed)
    return stage;
  stage->analysed = true;
  stage->produces_in_order = moves_forwards(kernel, &kernel->operands.items[OPERAND_Y], true);
  stage->reads_in_order = NEW_ARRAY(search->ctx, bool, kernel->operands.count);
  for (int i = OPERAND_X; i < kernel->operands.count; i++)
    stage->reads_in_order[i] = buffer_at(kernel, i)->storage == IN_ARENA &&
                               moves_forwards(kernel, &kernel->operands.items[i], false);
  return stage;
}

// The share of a working set that has left the cache by the time that it is needed again.
static double missing(const Search *search, double bytes) {
  return fmin(fmax((bytes / search->cache_bytes - 0.5) / 0.75, 0), 1);
}

// To write a tensor and read it back. Past the outer cache it costs as much again.
static double passing_cycles(const Search *search, const Buffer *buffer, double working_set) {
  double misses = missing(search, working_set) + missing(search, working_set / OUTER_CACHE_RATIO);
  return 2.0 * (double)buffer_bytes(buffer) * misses / SPILL_BYTES_PER_CYCLE;
}

// What is many times the cache also pays for its room in the arena. A vast tensor thus stays in a
// chain even where the bands are too large to save time.
static double room_cycles(const Search *search, double bytes) {
  return fmax(bytes - search->cache_bytes * FREE_ROOM_IN_CACHES, 0) * ROOM_CYCLES_PER_BYTE;
}

static double stored_cycles(const Search *search, const Stage *stage) {
  if (!stage->kernel)
    return 0;
  double bytes = (double)buffer_bytes(stage->output);
  return passing_cycles(search, stage->output, 1.5 * bytes) + room_cycles(search, bytes);
}

// A product's right side is as good as weights, if it is one matrix for all rows.
static bool is_read_by_each_round(const Kernel *kernel, int index) {
  const Operand *operand = &kernel->operands.items[index];
  if (buffer_of(operand)->storage == IN_WEIGHTS)
    return !operand->is_read_once;
  return kernel->kind == KERNEL_CONTRACT && index == OPERAND_W && !operand->strides[0];
}

static double weight_bytes(const Kernel *kernel) {
  double bytes = 0;
  for (int i = OPERAND_X; i < kernel->operands.count; i++)
    if (is_read_by_each_round(kernel, i))
      bytes += (double)buffer_bytes(buffer_at(kernel, i));
  return bytes;
}

static void estimate(const Search *search, Chain *chain) {
  const Stage *stages = &search->stages[chain->first], *last = &stages[chain->count - 1];
  chain->cycles =
      play_chain(search->options.cpu, stages, chain, NULL) + stored_cycles(search, last);
  const double pieces = (double)chain->tasks * chain->rounds;
  double weights = weight_bytes(last->kernel),
         bands = 2 * (double)buffer_bytes(last->output) / pieces;
  for (int s = 0; s < chain->count - 1; s++) {
    weights += weight_bytes(stages[s].kernel);
    bands += (double)chain->capacity[s] * dtype_size(stages[s].output->dtype);
  }
  for (int s = 0; s < chain->count - 1; s++)
    chain->cycles +=
        passing_cycles(search, stages[s].output, bands + fmin(weights, search->cache_bytes / 4));
  chain->cycles += room_cycles(search, bands);
  chain->cycles +=
      (pieces - 1) * weights *
      (missing(search, bands + weights) / STREAM_BYTES_PER_CYCLE + 0.25 / CACHE_BYTES_PER_CYCLE);
}

// While the stages from `first` to `last` run, if each output is whole.
static int64_t bytes_alive(const Search *search, int first, int last) {
  const Stage *start = &search->stages[first], *end = &search->stages[last];
  if (!search->room || !end->kernel)
    return 0;
  const bool shares = first < last && search->options.ports_in_arena &&
                      may_overwrite_input(start->kernel, end->output);
  return bytes_alive_within(search->schedule, search->options, start->position, end->position) -
         (shares ? buffer_bytes(end->output) : 0);
}

static double excess_cycles(const Search *search, const Chain *chain, int64_t alive) {
  for (int s = 0; alive && s < chain->count - 1; s++) {
    const Buffer *output = search->stages[chain->first + s].output;
    alive += round_up(chain->capacity[s], ARENA_ALIGN) * dtype_size(output->dtype) * chain->tasks -
             buffer_bytes(output);
  }
  return (double)max64(alive - search->room, 0) * EXCESS_CYCLES_PER_BYTE;
}

static bool is_written_once(const Buffer *buffer) {
  for (int i = 1; i < buffer->uses.count; i++)
    if (buffer->uses.items[i].writes)
      return false;
  return buffer->uses.count > 1;
}

// Whether a stage can be the first of a chain that ends with another, given that the next can.
static bool can_lead(Search *search, int index, const Stage *last) {
  const Stage *stage = &search->stages[index];
  if (!stage->kernel || stage->kernel->range > MOST_UNITS || stage->kernel->kind == KERNEL_PLAIN)
    return false;
  const Buffer *output = stage->output;
  if (output->storage != IN_ARENA || output->count > INT32_MAX || !is_written_once(output) ||
      output->uses.items[0].position != stage->position ||
      LAST(output->uses).position > last->position)
    return false;
  for (int i = OPERAND_X; i < stage->kernel->operands.count; i++)
    if (buffer_at(stage->kernel, i) == last->output)
      return false;
  return true;
}

typedef struct {
  Chain chain;
  double cycles_before;
  int64_t alive;
} Candidate;

// Returns whether it fits the room.
static bool try_candidate(const Search *search, Candidate *candidate, Chain *best) {
  Chain chain = candidate->chain;
  estimate(search, &chain);
  const double excess = excess_cycles(search, &chain, candidate->alive);
  chain.cycles += candidate->cycles_before + excess;
  if (chain.cycles < best->cycles)
    *best = chain;
  candidate->chain.rounds = chain.rounds;
  return excess == 0;
}

static void try_rounds(const Search *search, Candidate candidate, int64_t grains, Chain *best) {
  Chain *chain = &candidate.chain;
  const int most = (int)min64(grains / chain->tasks, MOST_ROUNDS);
  // Grains share nothing, so a round gains nothing by holding more than one.
  const bool has_grains = search->stages[chain->first + chain->count - 1].kernel->grain;
  const int fewest = has_grains ? most : chain->tasks > 1 ? 1 : 2;
  for (chain->rounds = fewest; chain->rounds <= most; chain->rounds += 1 + chain->rounds / 3)
    try_candidate(search, &candidate, best);
}

// Ever slower, until it fits. Paces go by the coarsest unit, so that turns tend to be whole rows.
static void try_paces(const Search *search, Candidate candidate, Chain *best) {
  Chain *chain = &candidate.chain;
  const Stage *stages = &search->stages[chain->first];
  int64_t largest = 1, half_unit = 1;
  for (int s = 0; s < chain->count; s++) {
    const int64_t bytes = stage_bytes(stages, s, chain->count);
    largest = max64(largest, bytes);
    half_unit = max64(half_unit, ceil_div(bytes, 2 * stages[s].kernel->range));
  }
  for (int64_t halves = ceil_div(largest, 2 * half_unit); halves > 0; halves = halves * 2 / 3) {
    chain->pace = halves * half_unit;
    if (try_candidate(search, &candidate, best) || chain->rounds > MOST_ROUNDS / 2)
      return;
  }
}

// The cheapest way to run the steps up to `last`, given `before`, the same for each earlier step.
static Chain best_ending(Search *search, int last, const Chain *before) {
  const Stage *end = &search->stages[last];
  Chain best = {last, 1, .cycles = before[last].cycles + stored_cycles(search, end)};
  best.cycles += excess_cycles(search, &best, bytes_alive(search, last, last));
  if (!end->kernel || end->kernel->range > MOST_UNITS)
    return best;
  double saving = 0, cycles = end->kernel->cycles;
  const int longest = search->room ? MOST_STAGES : LONGEST_CHAIN;
  for (int first = last - 1; first >= 0 && last - first < longest; first--) {
    if (!can_lead(search, first, end))
      break;
    saving += stored_cycles(search, &search->stages[first]);
    cycles += search->stages[first].kernel->cycles;
    const int64_t alive = bytes_alive(search, first, last);
    if (saving == 0 && alive <= search->room)
      continue;
    for (int s = first; s <= last; s++)
      if (!analysed(search, s)->produces_in_order && s < last)
        return best;
    int64_t grains = end->kernel->range / max64(end->kernel->grain, 1);
    int tasks = tasks_for(search->options, cycles, grains);
    // A table cannot share out evenly a range whose end moves.
    if (tasks > 1 && kernel_live_range(search->ctx, end->kernel).extent)
      return best;
    const Candidate candidate = {
        {first, last - first + 1, tasks, .rounds = 0}, before[first].cycles, alive};
    if (candidate.cycles_before >= best.cycles)
      continue;
    if (alive > search->room && tasks == 1 && !end->kernel->grain)
      try_paces(search, candidate, &best);
    else
      try_rounds(search, candidate, grains, &best);
  }
  return best;
}

// A limit on the arena has had its say in the rounds, and grains leave no choice.
static Chain tuned_chain(const Search *search, Chain chain) {
  const Stage *stages = &search->stages[chain.first];
  const Kernel *last = stages[chain.count - 1].kernel;
  if (!search->options.tuning || search->room || last->grain)
    return chain;
  const int64_t most = min64(last->range / chain.tasks, MOST_ROUNDS);
  const Settings rounds = SETTINGS({chain.rounds, 0}, {clamp64(chain.rounds / 2, 1, most), 0},
                                   {min64(2 * (int64_t)chain.rounds, most), 0},
                                   {min64(4 * (int64_t)chain.rounds, most), 0});
  Choice *choice =
      offer(&search->options, KNOB_ROUNDS,
            format(search->ctx, "%d kernels from %s", chain.count, stages[0].kernel->description),
            rounds);
  for (int s = 0; s < chain.count; s++)
    choice_decides(&search->options, choice, stages[s].kernel);
  return (Chain){chain.first, chain.count, chain.tasks,
                 .rounds = (int)chosen(choice, rounds).value};
}

static Step *build_chain(const Search *search, Chain chain) {
  Step *step = NEW(search->ctx, Step);
  *step = (Step){.kind = STEP_CHAIN, .tasks = chain.tasks, .rounds = chain.rounds};
  step->bands = NEW_ARRAY(search->ctx, Band, chain.tasks * chain.rounds * chain.count);
  step->overhead =
      play_chain(search->options.cpu, &search->stages[chain.first], &chain, step->bands);
  for (int s = 0; s < chain.count; s++) {
    const Stage *stage = &search->stages[chain.first + s];
    int64_t most = 1;
    for (int round = 0; round < chain.tasks * chain.rounds; round++) {
      const Band *band = &step->bands[round * chain.count + s];
      most = max64(most, band->end - band->begin);
    }
    kernel_take_range(stage->kernel, most);
    PUSH(search->ctx, &step->kernels, stage->kernel);
    if (s < chain.count - 1) {
      stage->output->band = round_up(chain.capacity[s], ARENA_ALIGN);
      stage->output->band_count = chain.tasks;
    }
  }
  return step;
}

static bool has_footprints(const Kernel *kernel) {
  for (int i = 0; i < kernel->operands.count; i++)
    if (is_shifted(&kernel->operands.items[i]))
      return false;
  return kernel->kind != KERNEL_MOVE && kernel->kind != KERNEL_ATTEND;
}

static void chain_block(Search search, Block *block) {
  int count = block->count;
  search.stages = blob_allocate(search.ctx, (size_t)count * sizeof(Stage));
  Chain *best = blob_allocate(search.ctx, (size_t)(count + 1) * sizeof(Chain));
  for (int i = 0; i < count; i++) {
    Step *step = block->items[i];
    for (int b = 0; b < step->blocks.count; b++)
      chain_block(search, &step->blocks.items[b]);
    if (step->kind == STEP_CALL && has_footprints(step->kernels.items[0])) {
      Kernel *kernel = step->kernels.items[0];
      search.stages[i] = (Stage){
          .kernel = kernel, .output = buffer_at(kernel, OPERAND_Y), .position = step->position};
    }
    best[i + 1] = best_ending(&search, i, best);
  }
  int place = count;
  for (int end = count; end > 0; end = best[end].first)
    block->items[--place] = best[end].count > 1
                                ? build_chain(&search, tuned_chain(&search, best[end]))
                                : block->items[end - 1];
  if (place > 0)
    *block = (Block){block->items + place, count - place, count - place};
  blob_free(search.ctx, best);
  blob_free(search.ctx, search.stages);
}

void form_chains(Context *ctx, Schedule *schedule, PlanOptions options, int64_t room) {
  if (options.cpu->l2_bytes == 0)
    return;
  Map borders = {0};
  if (room) {
    record_uses(ctx, schedule);
    lift_borders(ctx, &schedule->body, &borders);
  }
  record_uses(ctx, schedule);
  Search search = {ctx, options, (double)min64(options.cpu->l2_bytes, LARGEST_CACHE),
                   .schedule = schedule, .room = room};
  chain_block(search, &schedule->body);
  if (room)
    restore_borders(ctx, &schedule->body, &borders);
}
