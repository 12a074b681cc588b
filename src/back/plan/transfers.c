// Gives a GPU's kernels buffers on the GPU, and copies tensors across where the other side has
// their latest values.
//
// Until now a buffer has been on neither side. One that a GPU's kernel touches gets a twin there.
// The pass follows, in the order of the steps, which of the two is current.
#include "plan/schedule.h"

enum { HOST = 1, GPU = 2 };
typedef uint8_t Sides;

typedef struct {
  Context *ctx;
  Schedule *schedule;
  int count;      // of the buffers that there were
  Map places;     // from a buffer to its element of `twins`
  Buffer **twins; // these three are in the order of Schedule.buffers
  Sides *current; // none before it is first written
  Sides *users;
} Tracker;

static int index_of(const Tracker *t, const Operand *operand) {
  return (int)((Buffer **)map_get_pointer(&t->places, buffer_of(operand)) - t->twins);
}

static Sides side_of(const Kernel *kernel) { return kernel->is_on_gpu ? GPU : HOST; }

static bool is_written(const Kernel *kernel, int operand) {
  return operand == OPERAND_Y || kernel->operands.items[operand].is_written;
}

static Buffer *twin_of(Tracker *t, int index) {
  if (!t->twins[index]) {
    const Buffer *buffer = t->schedule->buffers.items[index];
    Buffer *twin = t->twins[index] = NEW(t->ctx, Buffer);
    *twin = (Buffer){.storage = IN_GPU_ARENA, .dtype = buffer->dtype, .count = buffer->count};
    PUSH(t->ctx, &t->schedule->buffers, twin);
  }
  return t->twins[index];
}

static void make_current(Tracker *t, Block *block, int index, Sides side) {
  if (!t->current[index] || t->current[index] & side)
    return;
  t->current[index] |= side;
  Buffer *host = t->schedule->buffers.items[index], *twin = twin_of(t, index);
  Kernel *kernel = NEW(t->ctx, Kernel);
  *kernel = (Kernel){.kind = KERNEL_TRANSFER,
                     .name = side == GPU ? "upload" : "download",
                     .rank = 1,
                     .extents = {host->count},
                     .range = 1};
  kernel->description =
      format(t->ctx, "%s %s", kernel->name, type_string(t->ctx, host->dtype, &SHAPE(host->count)));
  PUSH(t->ctx, &kernel->operands,
       (Operand){"to", side == GPU ? twin : host, host->dtype, .strides = {1}});
  PUSH(t->ctx, &kernel->operands,
       (Operand){"from", side == GPU ? host : twin, host->dtype, .strides = {1}});
  Step *step = NEW(t->ctx, Step);
  *step = (Step){.kind = STEP_DEVICE, .tasks = 1, .repeats = 1};
  PUSH(t->ctx, &step->kernels, kernel);
  PUSH(t->ctx, block, step);
}

// Whether nothing that was in the buffer is left afterwards.
static bool replaces(const Kernel *kernel, const Operand *operand) {
  int64_t count = 1;
  for (int axis = 0; axis < kernel->rank; axis++)
    count *= operand->strides[axis] ? kernel->extents[axis] : 1;
  if (kernel->kind == KERNEL_PLAIN) {
    const Node *node = kernel->as.plain.node;
    count = node->op == OP_SCATTER || node->op == OP_DYNAMIC_UPDATE ? 0 : node_count(node);
  }
  return kernel->kind != KERNEL_BORDER && kernel->kind != KERNEL_MOVE && !kernel->sizes.count &&
         count == buffer_of(operand)->count;
}

static void take_call(Tracker *t, Block *block, Step *step) {
  Kernel *kernel = step->kernels.items[0];
  const Sides side = side_of(kernel);
  for (int i = kernel->operands.count - 1; i >= 0; i--) {
    Operand *operand = &kernel->operands.items[i];
    if (buffer_of(operand)->storage == IN_WEIGHTS)
      continue;
    const int index = index_of(t, operand);
    const bool writes = is_written(kernel, i);
    if (!writes || !replaces(kernel, operand))
      make_current(t, block, index, side);
    if (writes)
      t->current[index] = side;
    t->users[index] |= side;
    if (side == GPU)
      operand->buffer = twin_of(t, index);
  }
  if (side == GPU)
    step->kind = STEP_DEVICE;
}

static void take_selector(Tracker *t, Block *block, const Step *step) {
  const int index = index_of(t, &step->selector);
  make_current(t, block, index, HOST);
  t->users[index] |= HOST;
}

static void take_block(Tracker *t, Block *block);

// What a loop does with one buffer.
typedef struct {
  Sides first, all; // that use it
  bool writes;
} LoopUse;

static void note_use(LoopUse *use, Sides side, bool writes) {
  *use = (LoopUse){use->first ? use->first : side, use->all | side, use->writes || writes};
}

static void survey_step(const Tracker *t, const Step *step, LoopUse *uses) {
  for (int k = 0; k < step->kernels.count; k++) {
    const Kernel *kernel = step->kernels.items[k];
    for (int i = 0; i < kernel->operands.count; i++)
      note_use(&uses[index_of(t, &kernel->operands.items[i])], side_of(kernel),
               is_written(kernel, i));
  }
  if (step->selector.buffer)
    note_use(&uses[index_of(t, &step->selector)], HOST, false);
  for (int b = 0; b < step->blocks.count; b++)
    for (int i = 0; i < step->blocks.items[b].count; i++)
      survey_step(t, step->blocks.items[b].items[i], uses);
}

// What the loop only reads crosses beforehand. What it changes starts each turn where it is first
// used.
static void take_loop(Tracker *t, Block *block, Step *loop) {
  LoopUse *uses = blob_allocate(t->ctx, (size_t)t->count * sizeof(LoopUse));
  survey_step(t, loop, uses);
  for (int i = 0; i < t->count; i++) {
    uses[i].writes &= t->current[i] != 0;
    for (int side = HOST; side <= GPU; side++)
      if (side & (uses[i].writes ? uses[i].first : uses[i].all))
        make_current(t, block, i, (Sides)side);
    if (uses[i].writes)
      t->current[i] = uses[i].first;
  }
  take_block(t, &loop->blocks.items[0]);
  take_selector(t, &loop->blocks.items[0], loop);
  Sides *at_exit = duplicate(t->ctx, t->current, (size_t)t->count);
  take_block(t, &loop->blocks.items[1]);
  for (int i = 0; i < t->count; i++)
    if (uses[i].writes)
      make_current(t, &loop->blocks.items[1], i, uses[i].first);
  t->current = at_exit;
  blob_free(t->ctx, uses);
}

// Afterwards a buffer is current on one side whichever block ran.
static void take_branch(Tracker *t, Step *branch) {
  const Sides *before = t->current;
  Sides **ends = NEW_ARRAY(t->ctx, Sides *, branch->blocks.count);
  for (int b = 0; b < branch->blocks.count; b++) {
    t->current = duplicate(t->ctx, before, (size_t)t->count);
    take_block(t, &branch->blocks.items[b]);
    ends[b] = t->current;
  }
  Sides *after = NEW_ARRAY(t->ctx, Sides, t->count);
  for (int i = 0; i < t->count; i++) {
    for (int b = 0; b < branch->blocks.count; b++) {
      const Sides shared = after[i] & ends[b][i];
      after[i] = shared ? shared : after[i] ? after[i] : ends[b][i];
    }
    for (int b = 0; after[i] && b < branch->blocks.count; b++) {
      t->current = ends[b];
      make_current(t, &branch->blocks.items[b], i, after[i]);
    }
  }
  t->current = after;
}

static void take_block(Tracker *t, Block *block) {
  const Block steps = *block;
  *block = (Block){0};
  for (int i = 0; i < steps.count; i++) {
    Step *step = steps.items[i];
    if (step->kernels.count)
      take_call(t, block, step);
    else if (step->kind == STEP_LOOP)
      take_loop(t, block, step);
    else
      take_selector(t, block, step);
    if (step->kind == STEP_BRANCH)
      take_branch(t, step);
    PUSH(t->ctx, block, step);
  }
}

// Launches that follow one another are a batch, which the first of them starts.
static void form_batches(Context *ctx, Schedule *schedule, const Block *block, bool are_single) {
  for (int i = 0, is_open = false; i < block->count; i++) {
    Step *step = block->items[i];
    for (int b = 0; b < step->blocks.count; b++)
      form_batches(ctx, schedule, &step->blocks.items[b], are_single);
    const bool launches = step->kernels.count && step->kernels.items[0]->is_on_gpu;
    if (launches) {
      step->batch = is_open ? -1 : schedule->batches.count;
      if (!is_open)
        PUSH(ctx, &schedule->batches, schedule->launches.count);
      PUSH(ctx, &schedule->launches, step->kernels.items[0]);
    }
    is_open = launches && !are_single;
  }
}

void add_transfers(Context *ctx, Schedule *schedule, PlanOptions options) {
  const int count = schedule->buffers.count;
  Tracker t = {ctx,
               schedule,
               count,
               .twins = NEW_ARRAY(ctx, Buffer *, count),
               .current = NEW_ARRAY(ctx, Sides, count),
               .users = NEW_ARRAY(ctx, Sides, count)};
  for (int i = 0; i < count; i++) {
    const Buffer *buffer = schedule->buffers.items[i];
    map_put_pointer(ctx, &t.places, buffer, &t.twins[i]);
    t.current[i] = buffer->storage == IN_INPUT || buffer->storage == IN_VARIABLE ? HOST : 0;
  }
  take_block(&t, &schedule->body);
  for (int i = 0; i < count; i++) {
    Buffer *buffer = schedule->buffers.items[i];
    if (buffer->storage == IN_OUTPUT || buffer->storage == IN_VARIABLE)
      make_current(&t, &schedule->body, i, HOST);
    buffer->is_gpu_port =
        (buffer->storage == IN_INPUT || buffer->storage == IN_OUTPUT) && t.users[i] == GPU;
  }
  form_batches(ctx, schedule, &schedule->body, options.times_launches);
  map_clear(ctx, &t.places);
}
