// Nothing here knows what the kernels compute. Their footprints say what each range of units reads
// and writes; playing the rounds through gives the table that the generated code follows, and its
// cost. Rows that the next band needs too are kept, not computed again.
#include "plan/rounds.h"

#include <math.h>
#include <string.h>

#include "base/integer.h"

enum { CALL_CYCLES = 80, VARYING_CALL_WEIGHT = 8, SMALL_CORE_BYTES_PER_CYCLE = 8 };

// The first unit whose output reaches past `element`, or with `by_start`, starts at or past it.
static int64_t unit_past(const Kernel *kernel, int64_t element, bool by_start) {
  int64_t low = 0, high = kernel->range;
  while (low < high) {
    int64_t middle = low + (high - low) / 2;
    Span span = kernel_footprint(kernel, &kernel->operands.items[OPERAND_Y], middle);
    if (by_start ? span.low >= element : span.high > element)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

// What the later stages read of a stage's output in this round. Its low end also covers the next
// read of a stage that rests.
static Span needed(const Stage *stages, const Band *bands, int producer, int count) {
  Span need = {INT64_MAX, 0};
  for (int s = producer + 1; s < count; s++) {
    const Kernel *kernel = stages[s].kernel;
    for (int i = OPERAND_X; i < kernel->operands.count; i++) {
      const Operand *operand = &kernel->operands.items[i];
      if (buffer_of(operand) != stages[producer].output)
        continue;
      if (!stages[s].reads_in_order[i])
        return (Span){0, stages[producer].output->count};
      int64_t next = min64(bands[s].begin, kernel->range - 1);
      need.low = min64(need.low, kernel_footprint(kernel, operand, next).low);
      if (bands[s].begin < bands[s].end)
        need.high = max64(need.high, kernel_footprint(kernel, operand, bands[s].end - 1).high);
    }
  }
  return need;
}

static int64_t output_end(const Kernel *kernel, int64_t units) {
  return units ? kernel_footprint(kernel, &kernel->operands.items[OPERAND_Y], units - 1).high : 0;
}

static Band resting(Band last) { return (Band){last.end, last.end, last.origin, 0}; }

// Follows a stage's band in one round with that of the next, which must hold `need`.
static Band next_band(const Kernel *kernel, Band last, Span need) {
  int64_t first = min64(unit_past(kernel, need.low, false), kernel->range - 1);
  Band band = {.begin = max64(first, last.end)};
  band.end = max64(unit_past(kernel, need.high, true), band.begin);
  if (band.begin == band.end)
    return resting(last);
  band.origin =
      min64(need.low, kernel_footprint(kernel, &kernel->operands.items[OPERAND_Y], first).low);
  // Whole cache lines keep the vectors' alignment.
  band.origin -= band.origin % (ARENA_ALIGN / dtype_size(kernel->operands.items[OPERAND_Y].dtype));
  if (band.origin > last.origin)
    band.kept = max64(output_end(kernel, last.end) - band.origin, 0);
  return band;
}

// The earlier stage whose output an operand is, or -1.
static int producer_of(const Stage *stages, int stage, const Operand *operand) {
  while (--stage >= 0 && stages[stage].output != buffer_of(operand)) {
  }
  return stage;
}

int64_t stage_bytes(const Stage *stages, int stage, int count) {
  const Kernel *kernel = stages[stage].kernel;
  int64_t bytes = stage < count - 1 ? buffer_bytes(stages[stage].output) : 1;
  for (int i = OPERAND_X; i < kernel->operands.count; i++)
    if (producer_of(stages, stage, &kernel->operands.items[i]) >= 0)
      bytes = max64(bytes, buffer_bytes(buffer_at(kernel, i)));
  return bytes;
}

static bool has_inputs(const Stage *stages, const Band *bands, int stage) {
  const Kernel *kernel = stages[stage].kernel;
  for (int i = OPERAND_X; i < kernel->operands.count; i++) {
    const Operand *operand = &kernel->operands.items[i];
    const int producer = producer_of(stages, stage, operand);
    if (producer < 0 || bands[producer].end == stages[producer].kernel->range)
      continue;
    const Kernel *maker = stages[producer].kernel;
    const Span next =
        kernel_footprint(maker, &maker->operands.items[OPERAND_Y], bands[producer].end);
    if (!stages[stage].reads_in_order[i] ||
        next.low < kernel_footprint(kernel, operand, bands[stage].end - 1).high)
      return false;
  }
  return true;
}

typedef struct {
  const Stage *stages;
  Chain *chain;
  int64_t most_units[MOST_STAGES]; // in a round
  Band bands[MOST_STAGES];         // of the last round
  double calls, kept_bytes, work;
} Game;

// From the end backwards, each stage is asked for what the later ones want to read. Then those
// that cannot have it yet give up their turn.
static void play_round(Game *game, Band wanted) {
  const Stage *stages = game->stages;
  const int last = game->chain->count - 1;
  Band bands[MOST_STAGES];
  Span needs[MOST_STAGES];
  bands[last] = wanted;
  for (int s = last - 1; s >= 0; s--) {
    needs[s] = needed(stages, bands, s, last + 1);
    bands[s] = next_band(stages[s].kernel, game->bands[s], needs[s]);
    bands[s].end = min64(bands[s].end, bands[s].begin + game->most_units[s]);
  }
  for (int s = 0; s <= last; s++) {
    const Kernel *kernel = stages[s].kernel;
    const bool waits =
        game->chain->pace && bands[s].begin < bands[s].end && !has_inputs(stages, bands, s);
    const Band band = game->bands[s] = bands[s] = waits ? resting(game->bands[s]) : bands[s];
    game->calls += !game->chain->pace || band.begin < band.end;
    if (waits || s == last)
      continue;
    const int64_t held = max64(output_end(kernel, band.end), needs[s].high) - band.origin;
    game->chain->capacity[s] = max64(game->chain->capacity[s], held);
    game->kept_bytes += (double)band.kept * dtype_size(stages[s].output->dtype);
    game->work += kernel->cycles * (double)(band.end - band.begin) / (double)kernel->range;
  }
}

static void record(const Game *game, Band *table, int64_t round) {
  const size_t count = (size_t)game->chain->count;
  if (table)
    memcpy(table + (size_t)round * count, game->bands, count * sizeof *table);
}

static void play_in_shares(Game *game, Band *table) {
  const Chain *chain = game->chain;
  const Kernel *last = game->stages[chain->count - 1].kernel;
  const int64_t pieces = (int64_t)chain->tasks * chain->rounds;
  const int64_t grain = max64(last->grain, 1), grains = last->range / grain;
  for (int64_t piece = 0; piece < pieces; piece++) {
    if (piece % chain->rounds == 0)
      memset(game->bands, 0, sizeof game->bands);
    play_round(game, (Band){.begin = grains * piece / pieces * grain,
                            .end = grains * (piece + 1) / pieces * grain});
    record(game, table, piece);
  }
}

static bool play_at_pace(Game *game, Band *table) {
  Chain *chain = game->chain;
  const int last = chain->count - 1;
  for (int s = 0; s <= last; s++)
    game->most_units[s] =
        max64(game->most_units[s] * chain->pace / stage_bytes(game->stages, s, chain->count), 1);
  const int64_t range = game->stages[last].kernel->range;
  for (chain->rounds = 0; game->bands[last].end < range; chain->rounds++) {
    if (chain->rounds == MOST_ROUNDS)
      return false;
    const int64_t done = game->bands[last].end;
    play_round(game, (Band){.begin = done, .end = min64(done + game->most_units[last], range)});
    record(game, table, chain->rounds);
  }
  return true;
}

double play_chain(const Cpu *cpu, const Stage *stages, Chain *chain, Band *table) {
  const int last = chain->count - 1;
  Game game = {stages, chain, .calls = 0};
  for (int s = 0; s <= last; s++) {
    game.most_units[s] = stages[s].kernel->range;
    game.work -= s < last ? stages[s].kernel->cycles : 0;
  }
  if (!chain->pace)
    play_in_shares(&game, table);
  else if (!play_at_pace(&game, table))
    return INFINITY;
  const int speed = cpu->is_microcontroller ? SMALL_CORE_BYTES_PER_CYCLE : CACHE_BYTES_PER_CYCLE;
  // Calls cost as much at the smallest sizes, beside far less work.
  const int weight = stages[last].kernel->sizes.count ? VARYING_CALL_WEIGHT : 1;
  return fmax(game.work + 2 * game.kept_bytes / speed, 0) + game.calls * CALL_CYCLES * weight;
}
