// Copies that touch exactly the live elements. Other kernels may run past those, up to the bounds,
// which is harmless only in a tensor that is laid out for its bounds and has nothing beside it. So
// these take tensors to and from the caller's dense buffers, and between shapes that lie
// differently.
#include "plan/planner.h"

typedef struct {
  Buffer *buffer;
  int64_t offset;
  Dim strides[MAX_RANK];
} Side;

static Side dense_side(Context *ctx, Access access, const Shape *shape) {
  Side side = {.buffer = access.buffer, .offset = access.layout.offset};
  for (int axis = 0; axis < shape->rank; axis++)
    side.strides[axis] = shape_span(ctx, shape, axis + 1, shape->rank);
  return side;
}

static Side strided_side(Planner *planner, Access access, const Shape *shape) {
  int64_t strides[MAX_RANK] = {0};
  if (shape_count(shape) > 0)
    access = strided_access(planner, access, shape, strides);
  Side side = {.buffer = access.buffer, .offset = access.layout.offset};
  for (int axis = 0; axis < shape->rank; axis++)
    side.strides[axis] = dim_fixed(strides[axis]);
  return side;
}

static void add_axis(Context *ctx, Moves *moves, Move next) {
  if (dim_is(next.count, 1))
    return;
  if (moves->count && dim_equal(LAST(*moves).to, dim_mul(ctx, next.count, next.to)) &&
      dim_equal(LAST(*moves).from, dim_mul(ctx, next.count, next.from)))
    next.count = dim_mul(ctx, moves->items[--moves->count].count, next.count);
  PUSH(ctx, moves, next);
}

static void add_move(Planner *planner, const Side *to, const Side *from, const Shape *shape) {
  Context *ctx = planner->ctx;
  if (shape_count(shape) == 0)
    return;
  Draft draft = draft_new(planner, KERNEL_MOVE, "move", cuts_new(1, 1));
  Kernel *kernel = draft.kernel;
  draft_output(&draft, (Access){to->buffer, {.offset = to->offset}});
  draft_operand(&draft, "input", (Access){from->buffer, {.offset = from->offset}});
  for (int axis = 0; axis < shape->rank; axis++)
    add_axis(ctx, &kernel->as.moves,
             (Move){shape_dim(shape, axis), to->strides[axis], from->strides[axis]});
  for (int i = 0; i < kernel->as.moves.count; i++) {
    const Move move = kernel->as.moves.items[i];
    kernel_takes_size(ctx, kernel, move.count);
    kernel_takes_size(ctx, kernel, move.to);
    kernel_takes_size(ctx, kernel, move.from);
  }
  kernel->lanes = 1;
  kernel->description = format(ctx, "move %s", type_string(ctx, to->buffer->dtype, shape));
  draft_finish(&draft);
}

// A place that is written always has a stride for each axis.
void plan_move(Planner *planner, Access to, Access from, const Shape *shape) {
  if (to.buffer == from.buffer && layout_equal(&to.layout, &from.layout))
    return;
  const Side target = strided_side(planner, to, shape), source = strided_side(planner, from, shape);
  add_move(planner, &target, &source, shape);
}

void plan_pack(Planner *planner, Access dense, Access from, const Shape *shape) {
  const Side target = dense_side(planner->ctx, dense, shape);
  const Side source = strided_side(planner, from, shape);
  add_move(planner, &target, &source, shape);
}

void plan_unpack(Planner *planner, Access to, Access dense, const Shape *shape) {
  const Side target = strided_side(planner, to, shape);
  const Side source = dense_side(planner->ctx, dense, shape);
  add_move(planner, &target, &source, shape);
}

// Whether a tensor that is laid out for its bounds is dense at every size.
static bool is_always_dense(Context *ctx, const Shape *shape) {
  const Stretches stretches = shape_stretches(ctx, shape);
  return stretches.count == 0 ||
         (stretches.count == 1 && stretches.items[0].end == shape_count(shape));
}

Access packed_access(Planner *planner, const Node *node) {
  if (is_always_dense(planner->ctx, &node->shape))
    return dense_access(planner, node);
  const Access dense = new_tensor(planner, node->dtype, node_count(node));
  plan_pack(planner, dense, home_of(planner, node), &node->shape);
  return dense;
}

Access unpacked_access(Planner *planner, Access dense, const Shape *shape) {
  if (is_always_dense(planner->ctx, shape))
    return dense;
  Access spread = new_tensor(planner, dense.buffer->dtype, shape_count(shape));
  spread.layout.live = shape_stretches(planner->ctx, shape);
  plan_unpack(planner, spread, dense, shape);
  return spread;
}

void plan_repack(Planner *planner, const Node *node) {
  const Node *x = node->operands[0];
  if (is_always_dense(planner->ctx, &node->shape)) {
    plan_pack(planner, home_of(planner, node), home_of(planner, x), &x->shape);
    return;
  }
  const Access dense = packed_access(planner, x);
  plan_unpack(planner, home_of(planner, node), dense, &node->shape);
}

Access shifted_access(Planner *planner, Access access, Dim shift) {
  if (!shift.extent) {
    access.layout.offset += shift.bound;
    return access;
  }
  Buffer *alias = NEW(planner->ctx, Buffer), *buffer = access.buffer;
  *alias = (Buffer){.storage = buffer->storage,
                    .dtype = buffer->dtype,
                    .count = buffer->count,
                    .merged = buffer->shift.extent ? buffer->merged : buffer,
                    .shift = dim_add(planner->ctx, buffer->shift, shift)};
  if (!alias->shift.extent)
    return shifted_access(planner, (Access){alias->merged, access.layout}, alias->shift);
  return (Access){alias, access.layout};
}

// Where a dynamic slice starts along an axis, if the sizes say so, and if a kernel that runs on to
// the slice's bound stays inside the operand.
static bool find_start(Context *ctx, const Node *slice, int axis, Dim *start) {
  const Node *x = slice->operands[0], *given = slice->operands[1 + axis];
  if (given->op != OP_SIZES && given->op != OP_CONST)
    return false;
  *start = given->op == OP_SIZES ? given->as.dims[0]
                                 : dim_fixed(element_as_int(DT_I32, given->as.data, 0));
  const Dim room = dim_sub(ctx, node_dim(x, axis), node_dim(slice, axis));
  *start = dim_max(ctx, dim_min(ctx, *start, room), dim_fixed(0));
  return start->bound + slice->shape.dims[axis] <= x->shape.dims[axis];
}

bool is_shifted_view(Context *ctx, const Node *node) {
  Dim start;
  bool holds = node->op == OP_DYNAMIC_SLICE && node_varies(node->operands[0]);
  for (int axis = 0; holds && axis < node->shape.rank; axis++)
    holds = find_start(ctx, node, axis, &start);
  return holds;
}

Access shifted_view(Planner *planner, const Node *slice) {
  const Node *x = slice->operands[0];
  int64_t strides[MAX_RANK];
  Access whole = home_of(planner, x);
  if (whole.buffer->storage != IN_ARENA)
    whole = dense_copy(planner, whole);
  whole = strided_access(planner, whole, &x->shape, strides);
  Access part = {whole.buffer, {.offset = whole.layout.offset}};
  for (int axis = 0; axis < slice->shape.rank; axis++) {
    Dim start = {0};
    find_start(planner->ctx, slice, axis, &start);
    layout_push(&part.layout, slice->shape.dims[axis], strides[axis]);
    part = shifted_access(planner, part, dim_times(planner->ctx, start, strides[axis]));
  }
  return part;
}
