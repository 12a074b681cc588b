// Chooses each variable's layout from what all of the entries do with it.
#include "plan/variables.h"

#include <string.h>

#include "base/integer.h"
#include "base/words.h"
#include "plan/in_place.h"

enum {
  POSITION_BYTES = 4,
  // A write across rows so long would meet in a few sets of the cache, so they get another line.
  CONFLICTING_BYTES = 512,
  CACHE_LINE_BYTES = 64,
  // A rewind copies the whole window, so slack as long as the window costs as much as writing each
  // step twice. Where memory counts for more, the slack is a quarter of that.
  LARGE_RING_BYTES = 1 << 20,
  SPARING_DIVISOR = 4,
  // So that a short ring is not rewound every other step.
  LEAST_SLACK_STEPS = 16,
  LEAST_SLACK_BYTES = 2048,
};

VariableLayout variable_layout(const Node *param, int innermost, Ring ring) {
  VariableLayout variable = {param->dtype, param->shape, innermost, ring, .values = 1};
  const int rank = param->shape.rank, size = dtype_size(param->dtype);
  for (int place = rank - 1; place >= 0; place--) {
    const int axis = place == rank - 1 ? innermost : place + (place >= innermost);
    int64_t extent = param->shape.dims[axis] + (axis == ring.axis ? ring.slack : 0);
    if (axis == innermost && axis < rank - 1 && extent * size % CONFLICTING_BYTES == 0)
      extent += CACHE_LINE_BYTES / size;
    variable.extents[axis] = extent;
    variable.strides[axis] = variable.values;
    variable.values *= extent;
  }
  variable.count = variable.values + (ring.slack ? ceil_div(POSITION_BYTES, size) : 0);
  return variable;
}

VariableLayout row_major_variable(const Node *param) {
  return variable_layout(param, param->shape.rank - 1, (Ring){0});
}

bool variable_is_row_major(const VariableLayout *variable) {
  return !variable->ring.slack && variable->innermost == variable->shape.rank - 1;
}

Layout variable_window(const VariableLayout *variable, int64_t start) {
  Layout layout = {.offset = start * variable->strides[variable->ring.axis]};
  if (variable_is_row_major(variable))
    return layout_dense(variable->values);
  for (int axis = 0; axis < variable->shape.rank; axis++)
    layout_push(&layout, variable->shape.dims[axis], variable->strides[axis]);
  return layout;
}

const char *variable_form(Context *ctx, const VariableLayout *variable) {
  Strings forms = {0};
  if (variable->ring.slack)
    PUSH(ctx, &forms, format(ctx, "as a ring along axis %d", variable->ring.axis));
  if (variable->innermost != variable->shape.rank - 1)
    PUSH(ctx, &forms, format(ctx, "with axis %d innermost", variable->innermost));
  return join(ctx, forms, ", ");
}

const void *variable_stored(Context *ctx, const VariableLayout *variable, const void *value) {
  const int64_t size = dtype_size(variable->dtype), count = shape_count(&variable->shape);
  const Layout window =
      variable_window(variable, variable->ring.descends ? variable->ring.slack : 0);
  char *stored = blob_allocate(ctx, (size_t)(variable->count * size));
  for (int64_t i = 0; i < count; i++)
    memcpy(stored + (window.offset + layout_step(&window, i)) * size,
           (const char *)value + i * size, (size_t)size);
  return stored;
}

// What the entries ask of one variable.
typedef struct {
  const Node *param;
  Ring ring;              // whose slack is the longest step
  double votes[MAX_RANK]; // for the innermost axis
} Wishes;

static void wish_for_ring(const Timeline *timeline, int index, Wishes *wishes) {
  const Shape *shape = &wishes->param->shape;
  for (int descends = 0; descends < 2; descends++) {
    const int64_t appended = appended_count(timeline, index, descends);
    for (int axis = 0; appended && axis < shape->rank; axis++) {
      const int64_t step = appended / (shape_count(shape) / shape->dims[axis]);
      const Ring ring = {axis, step, descends}, *known = &wishes->ring;
      const bool agrees = !known->slack || (known->axis == axis && known->descends == descends);
      if (!agrees || step <= known->slack || step > shape->dims[axis])
        continue;
      const VariableLayout trial = variable_layout(wishes->param, shape->rank - 1, ring);
      if (shape->dims[axis] < INT32_MAX / 2 && find_in_place(timeline, index, &trial).step)
        wishes->ring = ring;
    }
  }
}

// A product reads its right side a vector of columns at a time, and must pack it first if those are
// not adjacent. That matters the more, the fewer rows share the packing.
static void vote(Wishes *wishes, const VariableLayout *trial, const Node *dot,
                 const Layout *right) {
  const int64_t columns = dot->shape.dims[dot->shape.rank - 1];
  Layout across;
  if (!layout_part(right, 1, columns, &across) || across.count != 1)
    return;
  for (int axis = 0; axis < trial->shape.rank; axis++)
    if (across.modes[0].stride == trial->strides[axis] && columns <= trial->extents[axis])
      wishes->votes[axis] +=
          (double)layout_count(right) / (double)dot->shape.dims[dot->shape.rank - 2];
}

static void wish_for_order(const Timeline *timeline, int index, Wishes *wishes) {
  const VariableLayout trial =
      variable_layout(wishes->param, wishes->param->shape.rank - 1, wishes->ring);
  const Residents views = find_in_place(timeline, index, &trial).views;
  for (int i = 0; i < views.count; i++) {
    const Nodes *users = &use_of(&timeline->usage, views.items[i].node)->users;
    for (int k = 0; k < users->count; k++)
      if (users->items[k]->op == OP_DOT && users->items[k]->operands[1] == views.items[i].node)
        vote(wishes, &trial, users->items[k], &views.items[i].layout);
  }
}

static int64_t slack_for(const Wishes *wishes, const Cpu *cpu) {
  const Node *param = wishes->param;
  const int64_t step = wishes->ring.slack, length = param->shape.dims[wishes->ring.axis];
  const int64_t bytes = node_count(param) * dtype_size(param->dtype);
  if (cpu->is_microcontroller || bytes > LARGE_RING_BYTES)
    return round_up(ceil_div(length, SPARING_DIVISOR), step);
  const int64_t least = min64(LEAST_SLACK_STEPS * step, LEAST_SLACK_BYTES * length / bytes);
  return round_up(max64(length, least), step);
}

static VariableLayout grant(const Wishes *wishes, const Cpu *cpu) {
  Ring ring = wishes->ring;
  if (ring.slack)
    ring.slack = slack_for(wishes, cpu);
  int innermost = wishes->param->shape.rank - 1;
  for (int axis = innermost - 1; axis >= 0; axis--)
    if (wishes->votes[axis] > wishes->votes[innermost])
      innermost = axis;
  return variable_layout(wishes->param, innermost, ring);
}

static void hear_entries(const Module *module, Wishes *all,
                         void (*hear)(const Timeline *, int, Wishes *)) {
  for (int e = 0; e < module->entries.count; e++) {
    const Entry *entry = &module->entries.items[e];
    const Program *program = entry->program;
    if (program->variables.count == 0)
      continue;
    Timeline timeline = timeline_new(program);
    for (int i = 0; i < program->variables.count; i++) {
      Wishes *wishes = &all[entry->variables[i]];
      wishes->param = variable_param(program, i);
      if (!program->variables.items[i].from_caller && node_count(wishes->param) > 1)
        hear(&timeline, i, wishes);
    }
    timeline_free(&timeline);
  }
}

const VariableLayout *choose_layouts(const Module *module, const Cpu *cpu) {
  Wishes *wishes = NEW_ARRAY(module->ctx, Wishes, module->variables.count);
  hear_entries(module, wishes, wish_for_ring);
  hear_entries(module, wishes, wish_for_order);
  VariableLayout *layouts = NEW_ARRAY(module->ctx, VariableLayout, module->variables.count);
  for (int i = 0; i < module->variables.count; i++)
    layouts[i] = cpu ? grant(&wishes[i], cpu) : row_major_variable(wishes[i].param);
  return layouts;
}

const VariableLayout *entry_layouts(const Entry *entry, const VariableLayout *of_module) {
  const Program *program = entry->program;
  VariableLayout *layouts = NEW_ARRAY(program->ctx, VariableLayout, program->variables.count);
  for (int i = 0; i < program->variables.count; i++)
    layouts[i] = of_module[entry->variables[i]];
  return layouts;
}
