#include "gpu/launch.h"

#include <math.h>

#include "base/integer.h"

enum {
  WARP = 32,
  LOCAL_BYTES = 24 << 10, // OpenCL promises 32 KiB
  PARTIAL_BYTES = 16 << 10,
  WIDEST_TILE = 128,
  MOST_STAGED = 16, // elements of the next terms that an item holds while it multiplies
  LONGEST_PLAIN_SUM = 256,
};

// Products

typedef struct {
  int64_t batch, rows, columns, depth;
  int element_bytes;
} Problem;

static int tile_items(const GroupTile *tile) {
  return tile->rows / tile->item_rows * (tile->columns / tile->item_columns) * tile->slices;
}

int tile_local_elements(const GroupTile *tile) {
  return (int)max64((int64_t)tile->depth * (local_pitch(tile->rows) + local_pitch(tile->columns)),
                    (int64_t)tile_items(tile) * tile->rows_at_once * tile->item_columns);
}

static int64_t tile_groups(const Problem *problem, const GroupTile *tile) {
  return problem->batch * ceil_div(problem->rows, tile->rows) *
         ceil_div(problem->columns, tile->columns);
}

// A unit is bound by the instructions of its groups or, with few of them, by the wait for each
// load.
static double tile_cycles(const Dialect *dialect, const Problem *problem, const GroupTile *tile) {
  enum { ISSUED = 128, LOCAL_LOAD = 2, GLOBAL_LOAD = 12, WAIT = 400, GROUPS_AT_ONCE = 2 };
  const int sums = tile->item_rows * tile->item_columns;
  const double multiplying = (double)dialect->items * tile->depth / tile->slices *
                             (sums + LOCAL_LOAD * (tile->item_rows + tile->item_columns));
  const double loading = (double)GLOBAL_LOAD * (tile->rows + tile->columns) * tile->depth;
  const double storing = (double)dialect->items * sums * 2 * LOCAL_LOAD;
  const double steps = (double)ceil_div(problem->depth, tile->depth);
  const int64_t rounds = ceil_div(tile_groups(problem, tile), dialect->units);
  return fmax((double)rounds * (steps * (multiplying + loading) + storing) / ISSUED,
              (double)ceil_div(rounds, GROUPS_AT_ONCE) * (steps + 1) * WAIT);
}

// Gives a tile whose sides are set its slices and depth. False if it does not fit a group.
static bool complete_tile(const Dialect *dialect, const Problem *problem, int terms_of_item,
                          GroupTile *tile) {
  tile->slices = 1;
  tile->slices = dialect->items / tile_items(tile);
  tile->depth = tile->slices * terms_of_item;
  tile->rows_at_once =
      (int)min64(tile->item_rows,
                 PARTIAL_BYTES / (dialect->items * tile->item_columns * problem->element_bytes));
  const int words = (int)ceil_div(problem->element_bytes, sizeof(float));
  return tile->slices > 0 && tile->depth >= 8 &&
         tile->item_rows * tile->item_columns * words <= dialect->most_sums &&
         (tile->rows + tile->columns) * tile->depth <= MOST_STAGED * dialect->items &&
         tile_local_elements(tile) * problem->element_bytes <= LOCAL_BYTES;
}

static GroupTile choose_tile(const Dialect *dialect, const Problem *problem) {
  static const int ITEM_TILES[][2] = {{8, 8}, {8, 4}, {4, 4}, {2, 2}, {1, 1}};
  GroupTile best = {0};
  double least = INFINITY;
  for (int rows = 1; rows <= WIDEST_TILE; rows *= 2)
    for (int columns = 1; columns <= WIDEST_TILE; columns *= 2)
      for (int shape = 0; shape < COUNT_OF(ITEM_TILES); shape++)
        for (int terms = 1; terms <= 16; terms *= 2) {
          GroupTile tile = {rows, columns, .item_rows = (int)min64(rows, ITEM_TILES[shape][0]),
                            .item_columns = (int)min64(columns, ITEM_TILES[shape][1])};
          const double cycles = complete_tile(dialect, problem, terms, &tile)
                                    ? tile_cycles(dialect, problem, &tile)
                                    : INFINITY;
          if (cycles < least) {
            least = cycles;
            best = tile;
          }
        }
  return best;
}

static Launch launch_tiles(const Dialect *dialect, const Kernel *kernel) {
  const Tiled *tiled = &kernel->as.tiled;
  const int last = kernel->rank - 1;
  const Problem problem = {kernel_points(kernel, 0, tiled->batch_axes),
                           kernel_points(kernel, tiled->batch_axes, last), kernel->extents[last],
                           layout_count(&tiled->depth), dtype_size(kernel->fold_dtype)};
  const GroupTile tile = choose_tile(dialect, &problem);
  return (Launch){tile_groups(&problem, &tile), dialect->items, {.tile = tile}};
}

// Reductions

static bool terms_are_adjacent(const Kernel *kernel) {
  int votes = 0;
  for (int i = OPERAND_X; i < kernel->operands.count; i++) {
    const int64_t *strides = kernel->operands.items[i].strides;
    if (strides[kernel->rank - 1])
      votes += strides[kernel->as.reduction.kept - 1] == 1 ? -1 : 1;
  }
  return votes >= 0;
}

// Adjacent terms are worth a warp. Beyond that, a result takes items only while the GPU has room.
static Launch launch_folds(const Dialect *dialect, const Kernel *kernel) {
  const int kept = kernel->as.reduction.kept;
  const int64_t results = kernel_points(kernel, 0, kept);
  const int64_t terms = kernel_points(kernel, kept, kernel->rank);
  GroupFold fold = {.lanes = 1, .lanes_are_adjacent = terms_are_adjacent(kernel)};
  const int most = dialect->items / (fold.lanes_are_adjacent || results < 8 ? 1 : 8);
  while (fold.lanes < most && 2 * (int64_t)fold.lanes < terms &&
         ((fold.lanes_are_adjacent && fold.lanes < WARP) ||
          results * fold.lanes < 4 * (int64_t)dialect->units * dialect->items))
    fold.lanes *= 2;
  fold.run = ceil_div(terms, fold.lanes);
  if (kernel->as.reduction.combine == OP_ADD && dtype_is_float(kernel->fold_dtype) &&
      fold.run > LONGEST_PLAIN_SUM)
    fold.run = (int64_t)sqrt((double)fold.run);
  return (Launch){ceil_div(results, dialect->items / fold.lanes), dialect->items, {.fold = fold}};
}

// The block's queries and keys must fit in local memory.
static Launch launch_blocks(const Kernel *kernel) {
  const Attending *a = &kernel->as.attending;
  GroupBlock block = {.queries = 8, .keys = 16};
  while ((block.queries + block.keys) * (a->depth + 1) * (int64_t)sizeof(float) > LOCAL_BYTES)
    *(block.keys > 2 * block.queries || block.queries == 1 ? &block.keys : &block.queries) /= 2;
  return (Launch){kernel_points(kernel, 0, kernel->rank - 1) *
                      ceil_div(a->queries.bound, block.queries),
                  block.queries * block.keys,
                  {.block = block}};
}

// The rest

// A scatter takes its updates in order, so it has an item for each column.
static int64_t plain_points(const Node *node) {
  switch (node->op) {
  case OP_SCATTER:
    return node->shape.dims[1];
  case OP_DYNAMIC_UPDATE:
    return node_count(node->operands[1]);
  default:
    return node_count(node);
  }
}

static int64_t points_of(const Kernel *kernel) {
  if (kernel->kind == KERNEL_PLAIN)
    return plain_points(kernel->as.plain.node);
  if (kernel->kind != KERNEL_BORDER)
    return kernel_points(kernel, 0, kernel->rank);
  int64_t count = 0;
  for (int i = 0; i < kernel->as.border.count; i++)
    count += layout_count(&kernel->as.border.items[i]);
  return count;
}

Launch launch_for(const Dialect *dialect, const Kernel *kernel) {
  if (kernel->kind == KERNEL_TILED)
    return launch_tiles(dialect, kernel);
  if (kernel->kind == KERNEL_REDUCE)
    return launch_folds(dialect, kernel);
  if (kernel->kind == KERNEL_ATTEND)
    return launch_blocks(kernel);
  const int64_t points = points_of(kernel);
  const int items = (int)clamp64(round_up(points, WARP), WARP, dialect->items);
  return (Launch){max64(ceil_div(points, items), 1), items, {.points = points}};
}
