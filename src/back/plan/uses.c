// When each buffer is used, in the order of the schedule's text.
#include "plan/schedule.h"

typedef Array(Buffer *) Buffers;

typedef struct {
  Context *ctx;
  int position;
  Buffers touched; // once for each use so far
} Recorder;

static void record(Recorder *recorder, Buffer *buffer, bool writes) {
  if (buffer->storage == IN_WEIGHTS)
    return;
  PUSH(recorder->ctx, &buffer->uses, (BufferUse){recorder->position, writes});
  PUSH(recorder->ctx, &recorder->touched, buffer);
}

// What a loop takes from outside must last through all of its turns.
static void extend_over_loop(Recorder *recorder, const Step *loop, int first_touched) {
  for (int i = first_touched; i < recorder->touched.count; i++) {
    Buffer *buffer = recorder->touched.items[i];
    if (buffer->uses.items[0].position < loop->position && LAST(buffer->uses).position < loop->end)
      PUSH(recorder->ctx, &buffer->uses, (BufferUse){loop->end, false});
  }
}

static void record_block(Recorder *recorder, const Block *block) {
  for (int s = 0; s < block->count; s++) {
    Step *step = block->items[s];
    int first_touched = recorder->touched.count;
    step->position = ++recorder->position;
    for (int k = 0; k < step->kernels.count; k++) {
      const Kernel *kernel = step->kernels.items[k];
      for (int i = 0; i < kernel->operands.count; i++)
        record(recorder, buffer_at(kernel, i),
               i == OPERAND_Y || kernel->operands.items[i].is_written);
    }
    if (step->kind == STEP_BRANCH || step->kind == STEP_CHECK || step->kind == STEP_BIND)
      record(recorder, buffer_of(&step->selector), false);
    for (int b = 0; b < step->blocks.count; b++) {
      record_block(recorder, &step->blocks.items[b]);
      recorder->position++;
      if (step->kind == STEP_LOOP && b == 0)
        record(recorder, buffer_of(&step->selector), false);
    }
    step->end = recorder->position;
    if (step->kind == STEP_LOOP)
      extend_over_loop(recorder, step, first_touched);
  }
}

void record_uses(Context *ctx, Schedule *schedule) {
  for (int i = 0; i < schedule->buffers.count; i++)
    schedule->buffers.items[i]->uses.count = 0;
  record_block(&(Recorder){.ctx = ctx}, &schedule->body);
}

// The longer list takes in the shorter, from the end, where a later buffer's uses mostly belong.
void merge_buffers(Context *ctx, Buffer *from, Buffer *into) {
  if (from->uses.count > into->uses.count) {
    Buffer swapped = *from;
    from->uses = into->uses;
    into->uses = swapped.uses;
  }
  int old = into->uses.count, added = from->uses.count;
  for (int i = 0; i < added; i++)
    PUSH(ctx, &into->uses, (BufferUse){0});
  BufferUse *uses = into->uses.items;
  for (int place = old + added - 1; added > 0; place--)
    uses[place] = old > 0 && uses[old - 1].position > from->uses.items[added - 1].position
                      ? uses[--old]
                      : from->uses.items[--added];
  from->uses.count = 0;
  from->merged = into;
}
