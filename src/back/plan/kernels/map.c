// Element-wise loops, and copies, which are the same with nothing to compute.
#include "plan/planner.h"

#include "target/lanes.h"

enum { STRIP = 16 };

// The axis along which a transposed operand's elements are adjacent, or -1 if none is transposed.
static int transposed_axis(const Kernel *kernel) {
  for (int i = 0; i < kernel->operands.count; i++) {
    const int64_t *strides = kernel->operands.items[i].strides;
    for (int axis = 0; axis < kernel->rank - 1; axis++)
      if (strides[axis] == 1 && strides[kernel->rank - 1] >= STRIP)
        return axis;
  }
  return -1;
}

// A transpose touches a cache line for each element of a row. Going down one strip of columns at a
// time uses the rest of those lines before they are lost.
static void cut_into_strips(Kernel *kernel) {
  int last = kernel->rank - 1, across = transposed_axis(kernel);
  int64_t extent = kernel->extents[last], strip = STRIP;
  while (strip < 4 * (int64_t)STRIP && extent % strip)
    strip++;
  if (across < 0 || kernel_live(kernel, last).extent || extent <= 4 * (int64_t)STRIP ||
      extent % strip)
    return;
  move_axis(kernel, across, last - 1);
  insert_axis(kernel, last - 1);
  kernel->extents[last - 1] = extent / strip;
  kernel->extents[last + 1] = strip;
  for (int i = 0; i < kernel->operands.count; i++) {
    int64_t *strides = kernel->operands.items[i].strides;
    strides[last - 1] = strides[last + 1] * strip;
  }
}

static void finish_map(Draft *draft) {
  Kernel *kernel = draft->kernel;
  draft_loops(draft);
  if (kernel->rank == 0)
    insert_axis(kernel, 0);
  if (kernel_points(kernel, 0, kernel->rank) == 1)
    kernel->lanes = 1;
  cut_into_strips(kernel);
  int last = kernel->rank - 1;
  Tiling chunks =
      tiling_with_remainder(kernel->extents[last], (int64_t)VECTORS_IN_A_UNIT * kernel->lanes);
  kernel_set_units(kernel, last ? (Units){0, last, last, tiling_with_remainder(1, 1)}
                                : (Units){0, 0, 1, chunks});
  draft_finish(draft);
}

void plan_map(Planner *planner, const Group *group) {
  const Node *root = group->root;
  Draft draft =
      draft_new(planner, KERNEL_MAP, op_info(root->op)->name, cuts_new(node_count(root), 1));
  draft_output(&draft, home_of(planner, root));
  draft.kernel->origins = NULL; // so that they come in the order of evaluation
  draft.kernel->value = draft_expression(&draft, group, root);
  draft.kernel->description = type_string(planner->ctx, root->dtype, &root->shape);
  if (group->scalar)
    draft.kernel->lanes = 1;
  finish_map(&draft);
}

void plan_copy(Planner *planner, Access to, Access from) {
  int64_t count = layout_count(&to.layout);
  if (count == 0 || (to.buffer == from.buffer && layout_equal(&to.layout, &from.layout)))
    return;
  DType dtype = to.buffer->dtype;
  Draft draft = draft_new(planner, KERNEL_MAP, "copy", cuts_new(count, 1));
  if (!to.layout.live.count)
    to.layout.live = from.layout.live;
  draft_output(&draft, to);
  draft.kernel->value = draft_load(&draft, from);
  if (draft.kernel->value->kind == TERM_CONSTANT)
    draft.kernel->name = "fill";
  draft.kernel->description = format(planner->ctx, "%s %s", draft.kernel->name,
                                     type_string(planner->ctx, dtype, &SHAPE(count)));
  if (!lanes_hold(dtype))
    draft.kernel->lanes = 1;
  finish_map(&draft);
}

void plan_divided_copy(Planner *planner, Access to, Access from, const Access divisors[2]) {
  const int64_t count = layout_count(&to.layout);
  Draft draft = draft_new(planner, KERNEL_MAP, "copy", cuts_new(count, 1));
  Kernel *kernel = draft.kernel;
  draft_output(&draft, to);
  kernel->value = draft_load(&draft, from);
  for (int i = 0; i < 2; i++)
    kernel->value =
        draft_apply(&draft, OP_DIV, DT_F32, kernel->value, draft_load(&draft, divisors[i]));
  kernel->description =
      format(planner->ctx, "copy %s", type_string(planner->ctx, DT_F32, &SHAPE(count)));
  finish_map(&draft);
}

Buffer *converted_copy(Planner *planner, Buffer *buffer, DType dtype) {
  Access copy = new_tensor(planner, dtype, buffer->count);
  Draft draft = draft_new(planner, KERNEL_MAP, "convert", cuts_new(buffer->count, 1));
  draft_output(&draft, copy);
  Term *element = draft_load(&draft, (Access){buffer, copy.layout});
  draft.kernel->value = draft_apply(&draft, OP_CONVERT, dtype, element, NULL);
  draft.kernel->description = type_string(planner->ctx, dtype, &SHAPE(buffer->count));
  finish_map(&draft);
  return copy.buffer;
}

Access dense_copy(Planner *planner, Access access) {
  Access copy = new_tensor(planner, access.buffer->dtype, layout_count(&access.layout));
  copy.layout.live = access.layout.live;
  plan_copy(planner, copy, access);
  return copy;
}

Access dense_access(Planner *planner, const Node *node) {
  Access home = home_of(planner, node);
  const Layout *layout = &home.layout;
  bool dense = layout->count == 0 || (layout->count == 1 && layout->modes[0].stride == 1);
  return dense ? home : dense_copy(planner, home);
}

Access strided_access(Planner *planner, Access access, const Shape *shape, int64_t *strides) {
  if (!layout_strides(&access.layout, shape, strides)) {
    access = dense_copy(planner, access);
    layout_strides(&access.layout, shape, strides);
  }
  return access;
}
