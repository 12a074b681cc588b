// A plan as text, for people: the buffers of its arena, then its steps in order.
#include <inttypes.h>

#include "plan/schedule.h"

#define I64 "%" PRId64

typedef struct {
  Context *ctx;
  const Plan *plan;
  Text *out;
  Map names; // of the arena's buffers
  int depth;
} Lister;

PRINTF_LIKE(2, 3) static void say(Lister *l, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  text_printf(l->out, "%*s", 2 * l->depth, "");
  text_vprintf(l->out, pattern, arguments);
  text_puts(l->out, "\n");
  va_end(arguments);
}

static const char *joined(Lister *l, const int64_t *numbers, int count, const char *separator) {
  Text text = text_new(l->ctx);
  for (int i = 0; i < count; i++)
    text_printf(&text, "%s" I64, i ? separator : "", numbers[i]);
  return text_string(&text);
}

static void list_buffers(Lister *l) {
  const Schedule *schedule = l->plan->schedule;
  for (int i = 0, count = 0; i < schedule->buffers.count; i++) {
    const Buffer *buffer = schedule->buffers.items[i];
    if ((buffer->storage != IN_ARENA && buffer->storage != IN_GPU_ARENA) || buffer->uses.count == 0)
      continue;
    const char *name =
        format(l->ctx, "%sbuffer%d", buffer->storage == IN_ARENA ? "" : "gpu_", count++);
    map_put_pointer(l->ctx, &l->names, buffer, name);
    say(l, "%s: %s[" I64 "] at " I64 ", " I64 " bytes%s, steps %d to %d", name,
        dtype_name(buffer->dtype), buffer->count, buffer->offset, buffer_stored_bytes(buffer),
        buffer->band
            ? format(l->ctx, " (bands: %d of " I64 " elements)", buffer->band_count, buffer->band)
            : "",
        buffer->uses.items[0].position, LAST(buffer->uses).position);
  }
}

static const char *place_of(Lister *l, const Operand *operand) {
  const Buffer *buffer = buffer_of(operand);
  const char *name = map_get_pointer(&l->names, buffer);
  if (buffer->storage == IN_WEIGHTS)
    name = format(l->ctx, "weights%d", buffer->weight->index);
  else if (!name)
    name = format(l->ctx, "%s%d",
                  buffer->storage == IN_INPUT    ? "input"
                  : buffer->storage == IN_OUTPUT ? "output"
                                                 : "variable",
                  buffer->index);
  if (is_shifted(operand))
    name = format(l->ctx, "%s + (%s)", name, dim_string(l->ctx, operand->buffer->shift));
  return operand->offset ? format(l->ctx, "%s + " I64, name, operand->offset) : name;
}

static void list_contraction(Lister *l, const Kernel *kernel) {
  const Contraction *plan = &kernel->as.contraction;
  say(l, "tile: " I64 " rows by %d vectors, %d steps of %d a turn, over a depth of " I64 "%s",
      kernel->units.tiles.size, plan->vectors, plan->unroll, plan->product.depth,
      layout_count(&plan->depth), plan->balance ? ", in pairs" : "");
  say(l, "blocks: " I64 " units%s; panels of " I64 " columns%s", plan->unit_block,
      plan->depth_block ? format(l->ctx, ", depth " I64, plan->depth_block) : "",
      plan->panels.width, plan->prefetch ? ", prefetched" : "");
}

static void list_tile(Lister *l, const Kernel *kernel) {
  if (kernel->kind == KERNEL_CONTRACT)
    list_contraction(l, kernel);
  else if (kernel->kind == KERNEL_SLIDE && kernel->as.sliding.pixels)
    say(l, "tile: %d pixels", kernel->as.sliding.pixels);
  else if (kernel->kind == KERNEL_REDUCE)
    say(l, "tile: %d vectors along a %s axis", kernel->as.reduction.vectors,
        kernel->as.reduction.along_kept ? "kept" : "reduced");
  else if (kernel->kind == KERNEL_WINOGRAD_IN || kernel->kind == KERNEL_WINOGRAD_OUT)
    say(l, "tile: %dx%d outputs", kernel->as.winograd.size, kernel->as.winograd.size);
}

static void list_kernel(Lister *l, const char *label, const Kernel *kernel) {
  say(l, "%s%s (%s)", label, kernel->name, kernel->description);
  l->depth++;
  if (kernel->origins)
    say(l, "for: %s", kernel_sources(l->ctx, kernel));
  if (kernel->rank)
    say(l, "space: %s; lanes: %d; units: " I64, joined(l, kernel->extents, kernel->rank, "x"),
        kernel->lanes, kernel->range);
  for (int axis = 0; axis < kernel->rank; axis++)
    if (kernel_varies(kernel, axis, axis + 1))
      say(l, "live along axis %d: %s", axis, dim_string(l->ctx, kernel_live(kernel, axis)));
  if (!kernel->is_on_gpu)
    list_tile(l, kernel);
  for (int i = 0; i < kernel->operands.count; i++) {
    const Operand *operand = &kernel->operands.items[i];
    say(l, "%s = %s%s%s", operand->name, place_of(l, operand), kernel->rank ? ", strides " : "",
        joined(l, operand->strides, kernel->rank, " "));
  }
  l->depth--;
}

static void list_call(Lister *l, const Step *step) {
  list_kernel(l, format(l->ctx, "%d: ", step->position), step->kernels.items[0]);
  l->depth++;
  for (int task = 0; step->tasks > 1 && task < step->tasks; task++)
    say(l, "task %d: units " I64 ".." I64, task, step->ranges[task].low, step->ranges[task].high);
  if (step->alternates)
    say(l, "backwards on every other turn");
  l->depth--;
}

static void list_chain(Lister *l, const Step *step) {
  say(l, "%d: chain", step->position);
  l->depth++;
  for (int k = 0; k < step->kernels.count; k++)
    list_kernel(l, "", step->kernels.items[k]);
  const Band *band = step->bands;
  for (int round = 0; round < step->tasks * step->rounds; round++) {
    Text units = text_new(l->ctx);
    for (int k = 0; k < step->kernels.count; k++, band++)
      text_printf(&units, "%s " I64 ".." I64, k ? "," : "", band->begin, band->end);
    say(l, "task %d, round %d: units%s", round / step->rounds, round % step->rounds,
        text_string(&units));
  }
  l->depth--;
}

static void list_step(Lister *l, const Step *step);

static void list_block(Lister *l, const Block *block) {
  l->depth++;
  for (int i = 0; i < block->count; i++)
    list_step(l, block->items[i]);
  l->depth--;
}

static void list_step(Lister *l, const Step *step) {
  switch (step->kind) {
  case STEP_DEVICE:
  case STEP_CALL:
  case STEP_CUSTOM:
    list_call(l, step);
    break;
  case STEP_CHAIN:
    list_chain(l, step);
    break;
  case STEP_LOOP:
    say(l, "%d: loop", step->position);
    list_block(l, &step->blocks.items[0]);
    say(l, "while %s", place_of(l, &step->selector));
    list_block(l, &step->blocks.items[1]);
    break;
  case STEP_BRANCH:
    say(l, "%d: branch on %s", step->position, place_of(l, &step->selector));
    for (int b = 0; b < step->blocks.count; b++) {
      say(l, "case %d", b);
      list_block(l, &step->blocks.items[b]);
    }
    break;
  case STEP_RING:
    list_kernel(l,
                format(l->ctx, "%d: ring moves by " I64 "; ", step->position,
                       step->kernels.items[0]->as.ring.step),
                step->kernels.items[0]);
    break;
  case STEP_BIND:
    say(l, "%d: size %s is %s", step->position, step->size->text, place_of(l, &step->selector));
    break;
  case STEP_CHECK:
    say(l, "%d: error %d unless %s", step->position, step->code, place_of(l, &step->selector));
    break;
  }
}

void plan_print(const Plan *plan, Text *out) {
  Lister l = {.ctx = out->ctx, .plan = plan, .out = out};
  say(&l, "arena: " I64 " bytes", plan->arena_bytes);
  l.depth++;
  list_buffers(&l);
  l.depth--;
  say(&l, "steps:");
  list_block(&l, &plan->schedule->body);
}
