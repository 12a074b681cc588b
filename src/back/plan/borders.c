// A padded tensor has two writers, its kernel and its border's, and so could not be a band. Where
// memory is short, borders step out of the schedule while chains form. One whose tensor has become
// a band stays out: each round fills the new part of the band instead.
#include "plan/schedule.h"

#include <string.h>

// The byte that a border consists of, or null.
static const uint8_t *border_byte(const Step *step) {
  const Kernel *kernel = step->kind == STEP_CALL ? step->kernels.items[0] : NULL;
  if (!kernel || kernel->kind != KERNEL_BORDER || kernel->value->kind != TERM_CONSTANT)
    return NULL;
  const uint8_t *bytes = kernel->value->constant;
  return memcmp(bytes, bytes + 1, (size_t)dtype_size(kernel->value->dtype) - 1) ? NULL : bytes;
}

static bool has_call_at(const Block *block, int position) {
  for (int i = 0; i < block->count; i++)
    if (block->items[i]->position == position)
      return block->items[i]->kind == STEP_CALL && !border_byte(block->items[i]);
  return false;
}

// Whether one other call of the block writes the tensor, and all reads follow that. Those that
// come before the border cannot touch it.
static bool can_lift(const Block *block, const Step *border) {
  const Buffer *buffer = buffer_at(border->kernels.items[0], OPERAND_Y);
  const BufferUse *uses = buffer->uses.items;
  if (buffer->storage != IN_ARENA || buffer->uses.count < 3)
    return false;
  const int writer = uses[0].position == border->position;
  for (int i = 0; i < buffer->uses.count; i++)
    if (uses[i].writes != (i == writer || uses[i].position == border->position))
      return false;
  return uses[writer + 1].position != uses[writer].position &&
         has_call_at(block, uses[writer].position);
}

void lift_borders(Context *ctx, Block *block, Map *lifted) {
  Block rest = {0};
  for (int i = 0; i < block->count; i++) {
    Step *step = block->items[i];
    for (int b = 0; b < step->blocks.count; b++)
      lift_borders(ctx, &step->blocks.items[b], lifted);
    if (border_byte(step) && can_lift(block, step))
      map_put_pointer(ctx, lifted, buffer_at(step->kernels.items[0], OPERAND_Y), step);
    else
      PUSH(ctx, &rest, step);
  }
  *block = rest;
}

void restore_borders(Context *ctx, Block *block, const Map *lifted) {
  Block all = {0};
  for (int i = 0; i < block->count; i++) {
    Step *step = block->items[i];
    for (int b = 0; b < step->blocks.count; b++)
      restore_borders(ctx, &step->blocks.items[b], lifted);
    step->fills = NEW_ARRAY(ctx, const uint8_t *, step->kernels.count);
    for (int k = 0; k < step->kernels.count; k++) {
      const Buffer *output = buffer_at(step->kernels.items[k], OPERAND_Y);
      Step *border = map_get_pointer(lifted, output);
      if (border && output->band)
        step->fills[k] = border_byte(border);
      else if (border)
        PUSH(ctx, &all, border);
    }
    PUSH(ctx, &all, step);
  }
  *block = all;
}
