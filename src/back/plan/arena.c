// Gives each buffer its place in the arena. An output first takes over an input that dies as it
// is written. Then buffers are placed one by one, each in the tightest gap among those alive with
// it; several orders are tried, and the smallest arena wins.
#include "plan/schedule.h"

#include <math.h>
#include <stdlib.h>

#include "base/integer.h"

enum {
  MOST_FOR_EVERY_ORDER = 4000, // orders other than by time take quadratic time
  MOST_TRACKED = 1000,         // so would that one, if it followed any number of live slots
};

typedef struct {
  Buffer *buffer;
  int64_t bytes, alignment, offset;
  int first, last, index;
  double priority;
  bool is_pinned; // at its offset
} Slot;

static void reuse_dying_input(Context *ctx, const Step *step) {
  const Kernel *kernel = step->kernels.items[0];
  Buffer *y = buffer_at(kernel, OPERAND_Y);
  if ((y->storage != IN_ARENA && y->storage != IN_GPU_ARENA) ||
      y->uses.items[0].position != step->position ||
      !kernel_covers(kernel, &kernel->operands.items[OPERAND_Y]))
    return;
  for (int i = OPERAND_X; i < kernel->operands.count; i++) {
    Buffer *x = buffer_at(kernel, i);
    if (x != y && x->storage == y->storage && LAST(x->uses).position == step->position &&
        x->count == y->count && kernel_can_overwrite(kernel, x)) {
      merge_buffers(ctx, y, x);
      return;
    }
  }
}

static void reuse_in_block(Context *ctx, const Block *block) {
  for (int i = 0; i < block->count; i++) {
    const Step *step = block->items[i];
    if (step->kind == STEP_CALL || (step->kind == STEP_DEVICE && step->kernels.items[0]->is_on_gpu))
      reuse_dying_input(ctx, step);
    for (int b = 0; b < step->blocks.count; b++)
      reuse_in_block(ctx, &step->blocks.items[b]);
  }
}

typedef enum { BY_TIME, BY_SIZE, BY_AREA, BY_CROWDING, ORDER_COUNT } Order;

// The most bytes that are alive at any moment of the slot's life.
static double crowding(const Slot *slot, const int64_t *alive) {
  int64_t most = 0;
  for (int position = slot->first; position <= slot->last; position++)
    most = max64(most, alive[position]);
  return (double)most;
}

static double priority(const Slot *slot, Order order, const int64_t *alive) {
  if (slot->is_pinned)
    return INFINITY;
  switch (order) {
  case BY_TIME:
    return -slot->first;
  case BY_SIZE:
    return (double)slot->bytes;
  case BY_AREA:
    return (double)slot->bytes * (slot->last - slot->first + 1);
  default:
    return crowding(slot, alive);
  }
}

static int compare_slots(const void *left, const void *right) {
  const Slot *a = left, *b = right;
  if (a->priority != b->priority)
    return a->priority > b->priority ? -1 : 1;
  if (a->bytes != b->bytes)
    return a->bytes > b->bytes ? -1 : 1;
  return a->index - b->index;
}

// `placed` is sorted by offset.
static int64_t tightest_gap(const Slot *slot, Slot *const *placed, int count) {
  int64_t start = 0, best = -1, best_size = INT64_MAX;
  for (int i = 0; i < count; i++) {
    const Slot *other = placed[i];
    if (other->last < slot->first || other->first > slot->last)
      continue;
    int64_t size = other->offset - start;
    if (size >= slot->bytes && size < best_size) {
      best = start;
      best_size = size;
    }
    start = max64(start, round_up(other->offset + other->bytes, slot->alignment));
  }
  return best >= 0 ? best : start;
}

// Puts one slot, which covers them and lives as long as any, in place of the lower half of
// `placed`.
static int merge_lower_half(Context *ctx, Slot **placed, int count) {
  const int half = count / 2;
  Slot *cover = duplicate(ctx, placed[0], sizeof(Slot));
  for (int i = 1; i < half; i++) {
    cover->bytes = max64(cover->bytes, placed[i]->offset + placed[i]->bytes - cover->offset);
    cover->first = (int)min64(cover->first, placed[i]->first);
    cover->last = (int)max64(cover->last, placed[i]->last);
  }
  placed[0] = cover;
  for (int i = half; i < count; i++)
    placed[i - half + 1] = placed[i];
  return count - half + 1;
}

static int64_t place_all(Context *ctx, Slot *slots, int count, Slot **placed, bool by_time) {
  int64_t size = 0;
  int active = 0;
  for (Slot *slot = slots; slot < slots + count; slot++) {
    int kept = 0;
    for (int i = 0; i < active; i++)
      if (!by_time || slot->is_pinned || placed[i]->last >= slot->first)
        placed[kept++] = placed[i];
    if (by_time && kept > MOST_TRACKED)
      kept = merge_lower_half(ctx, placed, kept);
    if (!slot->is_pinned)
      slot->offset = tightest_gap(slot, placed, kept);
    size = max64(size, checked_add(ctx, slot->offset, slot->bytes));
    active = kept + 1;
    for (; kept > 0 && placed[kept - 1]->offset > slot->offset; kept--)
      placed[kept] = placed[kept - 1];
    placed[kept] = slot;
  }
  return size;
}

static bool is_port(const Buffer *buffer) {
  return !buffer->merged && (buffer->storage == IN_INPUT || buffer->storage == IN_OUTPUT);
}

static bool takes_room(const Buffer *buffer, PlanOptions options) {
  return is_port(buffer) ? options.ports_in_arena
                         : buffer->storage == IN_ARENA && buffer->uses.count > 0;
}

static int last_position(const Schedule *schedule) {
  return (schedule->body.count ? LAST(schedule->body)->end : 0) + 1;
}

static const Step *outermost_step(const Schedule *schedule, int position) {
  Step *const *step = schedule->body.items;
  while ((*step)->end < position)
    step++;
  return *step;
}

// The first and last positions. A port's life reaches the caller, and spans any loop that uses it.
static Span life_of(const Schedule *schedule, const Buffer *buffer) {
  const BufferUse *uses = buffer->uses.items;
  const int count = buffer->uses.count, end = last_position(schedule);
  if (buffer->storage == IN_INPUT)
    return (Span){0, count ? outermost_step(schedule, uses[count - 1].position)->end : 0};
  if (buffer->storage == IN_OUTPUT)
    return (Span){count ? outermost_step(schedule, uses[0].position)->position : end, end};
  return (Span){uses[0].position, uses[count - 1].position};
}

int64_t bytes_alive_within(const Schedule *schedule, PlanOptions options, int first, int last) {
  int64_t bytes = 0;
  for (int i = 0; i < schedule->buffers.count; i++) {
    const Buffer *buffer = schedule->buffers.items[i];
    if (!takes_room(buffer, options))
      continue;
    const Span life = life_of(schedule, buffer);
    bytes += life.low <= last && life.high >= first ? buffer_bytes(buffer) : 0;
  }
  return bytes;
}

static Slot slot_for(Buffer *buffer, Span life, const Cpu *cpu, int index) {
  int64_t bytes = buffer_stored_bytes(buffer);
  int64_t alignment = (cpu->lanes > 1 || buffer->storage == IN_GPU_ARENA) && bytes >= ARENA_ALIGN
                          ? ARENA_ALIGN
                          : (int64_t)sizeof(double);
  return (Slot){.buffer = buffer,
                .bytes = bytes,
                .alignment = alignment,
                .first = (int)life.low,
                .last = (int)life.high,
                .index = index};
}

static int64_t *bytes_alive(Context *ctx, const Slot *slots, int count, int positions) {
  int64_t *alive = NEW_ARRAY(ctx, int64_t, positions + 2);
  for (int i = 0; i < count; i++) {
    alive[slots[i].first] += slots[i].bytes;
    alive[slots[i].last + 1] -= slots[i].bytes;
  }
  for (int position = 1; position <= positions; position++)
    alive[position] += alive[position - 1];
  return alive;
}

// Whether what the last kernel has written never reaches what the first has yet to read.
static bool writes_behind_reads(const Step *chain) {
  const int count = chain->kernels.count;
  const Kernel *first = chain->kernels.items[0], *last = LAST(chain->kernels);
  const Operand *x = &first->operands.items[OPERAND_X], *y = &last->operands.items[OPERAND_Y];
  int64_t unread = INT64_MAX; // the first byte that a later round reads
  for (int round = chain->rounds - 1; round >= 0; round--) {
    const Band *reading = &chain->bands[round * count], *writing = reading + count - 1;
    for (int64_t unit = writing->begin; unit < writing->end; unit++)
      if (kernel_footprint(last, y, unit).high * dtype_size(y->dtype) > unread)
        return false;
    for (int64_t unit = reading->begin; unit < reading->end; unit++)
      unread = min64(unread, kernel_footprint(first, x, unit).low * dtype_size(x->dtype));
  }
  return true;
}

bool may_overwrite_input(const Kernel *first, const Buffer *output) {
  const Buffer *input = first->operands.count > OPERAND_X ? buffer_at(first, OPERAND_X) : NULL;
  return input && input->storage == IN_INPUT && input->uses.count == 1 &&
         output->storage == IN_ARENA && buffer_bytes(output) <= buffer_bytes(input);
}

typedef struct {
  const Buffer *input, *output;
} Overlap;

// An image is often the largest tensor, and the chain that shrinks it can write over what it has
// read, if the two start together.
static Overlap find_overlap(const Schedule *schedule) {
  for (int s = 0; s < schedule->body.count; s++) {
    const Step *step = schedule->body.items[s];
    if (step->kind != STEP_CHAIN || step->tasks > 1)
      continue;
    const Buffer *output = buffer_at(LAST(step->kernels), OPERAND_Y);
    if (may_overwrite_input(step->kernels.items[0], output) &&
        output->uses.items[0].position == step->position &&
        LAST(output->uses).position != step->position && writes_behind_reads(step))
      return (Overlap){buffer_at(step->kernels.items[0], OPERAND_X), output};
  }
  return (Overlap){0};
}

typedef Array(Slot) Slots;

static Slots slots_of(Context *ctx, const Schedule *schedule, PlanOptions options) {
  Slots slots = {0};
  for (int i = 0; i < schedule->buffers.count; i++) {
    Buffer *buffer = schedule->buffers.items[i];
    if (takes_room(buffer, options))
      PUSH(ctx, &slots, slot_for(buffer, life_of(schedule, buffer), options.cpu, i));
  }
  return slots;
}

// The input's slot holds the place for both until the chain ends.
static void pin_overlap(Slots slots, Overlap overlap, int64_t offset) {
  for (Slot *slot = slots.items; slot < slots.items + slots.count; slot++)
    if (slot->buffer == overlap.input || slot->buffer == overlap.output) {
      slot->is_pinned = true;
      slot->offset = offset;
      slot->first += slot->buffer == overlap.output;
    }
}

// Returns the least size, and gives the buffers their offsets, if any order does better than
// `best`.
static int64_t place_best(Context *ctx, const Schedule *schedule, Slots slots, int64_t best) {
  if (slots.count == 0)
    return 0;
  Slot **placed = NEW_ARRAY(ctx, Slot *, slots.count);
  int64_t *alive = bytes_alive(ctx, slots.items, slots.count, last_position(schedule));
  for (Order order = 0; order < (slots.count > MOST_FOR_EVERY_ORDER ? 1 : ORDER_COUNT); order++) {
    for (int i = 0; i < slots.count; i++)
      slots.items[i].priority = priority(&slots.items[i], order, alive);
    qsort(slots.items, (size_t)slots.count, sizeof(Slot), compare_slots);
    int64_t size = place_all(ctx, slots.items, slots.count, placed, order == BY_TIME);
    for (int i = 0; size < best && i < slots.count; i++)
      slots.items[i].buffer->offset = slots.items[i].offset;
    best = min64(best, size);
  }
  return best;
}

int64_t allocate_arena(Context *ctx, Schedule *schedule, PlanOptions options) {
  record_uses(ctx, schedule);
  reuse_in_block(ctx, &schedule->body);
  const Slots slots = slots_of(ctx, schedule, options);
  if (options.ports_in_arena)
    pin_overlap(slots, find_overlap(schedule), 0);
  return place_best(ctx, schedule, slots, INT64_MAX);
}

int64_t allocate_gpu_arena(Context *ctx, Schedule *schedule, PlanOptions options) {
  Slots slots = {0};
  for (int i = 0; i < schedule->buffers.count; i++) {
    Buffer *buffer = schedule->buffers.items[i];
    if (buffer->storage == IN_GPU_ARENA && buffer->uses.count > 0)
      PUSH(ctx, &slots, slot_for(buffer, life_of(schedule, buffer), options.cpu, i));
  }
  return place_best(ctx, schedule, slots, INT64_MAX);
}

// Moves a buffer to the end of the arena, unless that would take more room.
static bool move_to_end(Context *ctx, const Schedule *schedule, PlanOptions options,
                        const Buffer *buffer, int64_t size) {
  const Slots slots = slots_of(ctx, schedule, options);
  size = round_up(size, ARENA_ALIGN);
  for (Slot *slot = slots.items; slot < slots.items + slots.count; slot++)
    if (slot->buffer == buffer) {
      slot->is_pinned = true;
      slot->offset = size - round_up(slot->bytes, ARENA_ALIGN);
    }
  return place_best(ctx, schedule, slots, size + 1) <= size;
}

int64_t add_ports(Context *ctx, Schedule *schedule, PlanOptions options, int64_t size) {
  Overlap overlap = find_overlap(schedule);
  if (overlap.output && !move_to_end(ctx, schedule, options, overlap.output, size))
    overlap = (Overlap){0};
  options.ports_in_arena = true;
  const Slots slots = slots_of(ctx, schedule, options);
  for (Slot *slot = slots.items; slot < slots.items + slots.count; slot++) {
    slot->is_pinned = !is_port(slot->buffer);
    slot->offset = slot->buffer->offset;
  }
  if (overlap.output)
    pin_overlap(slots, overlap, overlap.output->offset);
  return place_best(ctx, schedule, slots, INT64_MAX);
}
