// XLA's scatter: blocks of updates, combined by any function.
#include "ir/formula.h"
#include "ir/loop.h"
#include "lower/arrange.h"
#include "lower/scalar_function.h"

// The updates as so many blocks, each with a start along every axis of the tensors.
typedef struct {
  Dim count;
  Shape block;
  Node *starts[MAX_RANK]; // int32 [count]; null for an axis that each block covers whole
  Node *fits;             // bool [count]
  Nodes updates;          // [count, block...]
} Blocks;

// The updates with the axes that count blocks first. Gives the block's shape too.
static Node *blocks_first(Builder *b, Node *updates, const GeneralScatter *scatter, int rank,
                          Shape counting, Shape *block) {
  Context *ctx = b->ctx;
  const Axes absent =
      expect_axes(ctx, scatter->inserted, rank) | expect_axes(ctx, scatter->batch, rank);
  const int kept = rank - __builtin_popcount(absent);
  expect_rank(b, "updates", updates, counting.rank + kept);
  const Axes offsets = expect_axes(ctx, scatter->offsets, updates->shape.rank);
  expect_range(ctx, "the length of update_window_dims", __builtin_popcount(offsets), kept, kept);
  for (int axis = 0, placed = 0; axis < updates->shape.rank; axis++)
    if (!(offsets & AXIS(axis)))
      updates = ir_move_axis(b, updates, axis, placed++);
  Shape expected = counting, shape = DIMS(ctx, shape_span(ctx, &counting, 0, counting.rank));
  append_dims(ctx, &expected, &updates->shape, counting.rank, updates->shape.rank);
  *block = SCALAR_SHAPE;
  for (int axis = 0, next = counting.rank; axis < rank; axis++)
    shape_push(ctx, block, absent & AXIS(axis) ? dim_fixed(1) : node_dim(updates, next++));
  append_dims(ctx, &shape, block, 0, rank);
  return ir_reshape(b, expect_shape(b, "updates", updates, expected), shape);
}

static void place_along(Builder *b, Blocks *blocks, const Node *x, int axis, Node *starts) {
  const Dim room = dim_sub(b->ctx, node_dim(x, axis), shape_dim(&blocks->block, axis));
  starts = flattened(b, starts);
  blocks->fits = both(b, blocks->fits, ir_is_index(b, starts, dim_plus(b->ctx, room, 1)));
  blocks->starts[axis] = dim_is(room, 0) ? NULL : ir_convert(b, starts, DT_I32);
}

static Blocks blocks_of(Builder *b, const Node *x, Node *indices, Nodes updates,
                        const GeneralScatter *scatter) {
  Context *ctx = b->ctx;
  const int rank = x->shape.rank, count = scatter->indexed.count;
  const int index_rank = expect_integers(b, "indices", indices)->shape.rank;
  const int vector =
      (int)expect_range(ctx, "index_vector_dim", scatter->coordinates, 0, index_rank);
  indices = vector == index_rank ? ir_insert_axis(b, indices, vector)
                                 : ir_move_axis(b, indices, vector, index_rank - 1);
  const Shape counting = with_last_dims(ctx, &indices->shape, 1, SCALAR_SHAPE);
  indices = expect_shape(b, "indices", indices, with_last_dims(ctx, &counting, 0, SHAPE(count)));
  expect_range(ctx, "the number of batching dimensions", scatter->index_batch.count,
               scatter->batch.count, scatter->batch.count);
  Blocks blocks = {.count = shape_span(ctx, &counting, 0, counting.rank)};
  for (int i = 0; i < updates.count; i++)
    PUSH(ctx, &blocks.updates,
         blocks_first(b, updates.items[i], scatter, rank, counting, &blocks.block));
  blocks.fits = ir_broadcast(b, ir_int(b, DT_BOOL, 1), DIMS(ctx, blocks.count));
  for (int axis = 0; axis < rank; axis++) {
    expect_range(ctx, "the size of an update", dim_low(shape_dim(&blocks.block, axis)), 0,
                 x->shape.dims[axis] ? x->shape.dims[axis] : 1);
    place_along(b, &blocks, x, axis, ir_zeros(b, DT_I32, counting));
  }
  for (int i = 0; i < count; i++)
    place_along(b, &blocks, x, expect_axis(ctx, scatter->indexed.items[i], rank),
                pick(b, indices, counting.rank, i));
  for (int i = 0; i < scatter->batch.count; i++) {
    const int along = expect_axis(ctx, scatter->index_batch.items[i], index_rank);
    place_along(b, &blocks, x, expect_axis(ctx, scatter->batch.items[i], rank),
                ir_iota(b, DT_I32, counting, along - (along > vector)));
  }
  return blocks;
}

// Combines the block of an int32 scalar index where it lies.
static Nodes combine_block(Builder *b, Nodes tensors, const Blocks *blocks, Node *index,
                           ScalarFunction *combiner) {
  Node *starts[MAX_RANK];
  for (int axis = 0; axis < blocks->block.rank; axis++)
    starts[axis] =
        blocks->starts[axis] ? slice_at(b, blocks->starts[axis], 0, index) : ir_int(b, DT_I32, 0);
  Node *fits = ir_reshape(b, slice_at(b, blocks->fits, 0, index), SCALAR_SHAPE);
  Nodes old = {0}, updates = {0};
  for (int i = 0; i < blocks->updates.count; i++) {
    PUSH(b->ctx, &old, ir_dynamic_slice(b, tensors.items[i], starts, blocks->block));
    PUSH(b->ctx, &updates,
         ir_drop_axes(b, slice_at(b, blocks->updates.items[i], 0, index), AXIS(0)));
  }
  const Nodes results = combiner_apply(b, combiner, old, updates);
  for (int i = 0; i < old.count; i++)
    results.items[i] = ir_dynamic_update(
        b, tensors.items[i], ir_select(b, fits, results.items[i], old.items[i]), starts);
  return results;
}

static Nodes combine_in_turn(Builder *b, Nodes tensors, const Blocks *blocks,
                             ScalarFunction *combiner) {
  expect_loop_values(b->ctx, tensors.count);
  Loop loop = loop_begin(b, ir_dim(b, DT_I32, blocks->count), tensors.items, tensors.count);
  const Nodes next =
      combine_block(b, (Nodes){loop.values, loop.count, 0}, blocks, loop.step, combiner);
  for (int i = 0; i < next.count; i++)
    loop.values[i] = next.items[i];
  loop_end(b, &loop);
  for (int i = 0; i < next.count; i++)
    next.items[i] = loop.values[i];
  return next;
}

// The IR's scatter. The axes up to the last that has starts are merged into rows, so x never moves.
static Node *scatter_rows(Builder *b, Op combine, Node *x, const Blocks *blocks, Node *updates) {
  Context *ctx = b->ctx;
  int depth = x->shape.rank;
  while (depth > 0 && !blocks->starts[depth - 1])
    depth--;
  Shape table = DIMS(ctx, shape_span(ctx, &x->shape, 0, depth));
  expect_range(ctx, "the number of rows", table.dims[0], 0, INT32_MAX);
  append_dims(ctx, &table, &x->shape, depth, x->shape.rank);
  Node *rows = ir_zeros(b, DT_I32, DIMS(ctx, blocks->count));
  for (int axis = 0; axis < depth; axis++) {
    rows = ir_mul(b, rows, ir_dim(b, DT_I32, node_dim(x, axis)));
    if (blocks->starts[axis])
      rows = ir_add(b, rows, along(b, blocks->starts[axis], 0, axis + 1));
    rows = ir_add(b, ir_insert_axis(b, rows, axis + 1),
                  ir_iota(b, DT_I32, DIMS(ctx, shape_dim(&blocks->block, axis)), 0));
  }
  rows = ir_select(b, along(b, blocks->fits, 0, depth + 1), rows, like(b, rows, -1));
  return ir_reshape(b, ir_scatter(b, combine, ir_reshape(b, x, table), rows, updates), x->shape);
}

Nodes ir_scatter_general(Builder *b, Nodes tensors, Node *indices, Nodes updates,
                         const GeneralScatter *scatter, Callback combiner) {
  tensors = expect_alike(b, "inputs", tensors);
  updates = expect_alike(b, "updates", updates);
  expect_range(b->ctx, "the number of updates", updates.count, tensors.count, tensors.count);
  ScalarFunction *f = combiner_trace(b, combiner, tensors);
  const Blocks blocks = blocks_of(b, tensors.items[0], indices, updates, scatter);
  bool is_plain = true;
  for (int i = 0; i < tensors.count; i++) {
    if (updates.items[i]->dtype != tensors.items[i]->dtype)
      fail(b->ctx, "expected updates of %s, found %s", dtype_name(tensors.items[i]->dtype),
           dtype_name(updates.items[i]->dtype));
    is_plain &= combiner_replaces(f, i) || combiner_op(f, i) != OP_NONE;
  }
  if (node_count(tensors.items[0]) == 0 || node_count(updates.items[0]) == 0)
    return tensors;
  // A lone block, as a cache takes, is edited in place.
  if (dim_is(blocks.count, 1))
    return combine_block(b, tensors, &blocks, ir_int(b, DT_I32, 0), f);
  if (!is_plain)
    return combine_in_turn(b, tensors, &blocks, f);
  for (int i = 0; i < tensors.count; i++)
    tensors.items[i] =
        scatter_rows(b, combiner_op(f, i), tensors.items[i], &blocks, blocks.updates.items[i]);
  return tensors;
}
