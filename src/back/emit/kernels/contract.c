// The loops of a contraction. From the outside in: blocks of rows, blocks of the depth, panels of
// columns, then register tiles.
#include "emit/kernels/tile.h"

#include "base/integer.h"

// Moves w to the tile's columns, and to the block of the depth that is in hand.
static void find_panel(Printer *p, Tile *tile, const Pieces *piece) {
  const Contraction *plan = tile->plan;
  const Panels *panels = &plan->panels;
  int64_t width = panels->width, depth = plan->product.depth,
          elements = product_elements(&plan->product);
  Cursor w = tile->point[OPERAND_W];
  if (!index_is_constant(piece->index) && piece->count % width == 0) {
    w = cursor_move(p, w, piece->index, panels->stride / width);
  } else {
    w = cursor_move(p, w, index_quotient(p->ctx, piece->index, width), panels->stride);
    w = cursor_move(p, w, index_remainder(p->ctx, piece->index, width), elements);
  }
  bool in_last = index_is_constant(piece->index) &&
                 piece->index.constant + width > p->kernel->extents[p->kernel->rank - 1];
  tile->w_row_stride = in_last ? panels->last_row_stride : panels->row_stride;
  int64_t block_stride = plan->depth.count == 1 ? tile->w_row_stride / depth
                                                : tile->w_row_stride * contraction_steps(plan) /
                                                      plan->depth.modes[0].extent;
  tile->w = cursor_move(p, w, tile->depth_block.first, block_stride);
}

static void print_live_height(Printer *p, Tile tile, Index index, Index rows) {
  const int64_t full = p->kernel->units.tiles.size;
  tile.row = index_times(p->ctx, index, full);
  if (full == 1) {
    print_tile(p, tile, full);
    return;
  }
  const Index left = define_index(p, "left", index_subtract(p->ctx, rows, tile.row));
  open_block(p->code, "if (%s >= " I64 ")", index_text(p->ctx, left), full);
  print_tile(p, tile, full);
  next_block(p->code, "else");
  print_short_tiles(p, tile, left, full - 1);
  close_block(p->code);
}

static Index live_rows(Printer *p) {
  const Units *units = &p->kernel->units;
  return index_times(p->ctx, p->extents[units->run],
                     kernel_points(p->kernel, units->run + 1, units->inner));
}

static Index live_tiles(Printer *p) {
  const Tiling *tiles = &p->kernel->units.tiles;
  const Index rows = live_rows(p);
  return index_is_constant(rows)
             ? index_constant(tiles->count)
             : index_quotient(p->ctx, index_plus(rows, tiles->size - 1), tiles->size);
}

static void print_either_height(Printer *p, Tile tile, Index index) {
  Context *ctx = p->ctx;
  const Tiling *tiles = &p->kernel->units.tiles;
  int64_t shorter = tiles->count - tiles->full;
  tile.row = index_times(ctx, index, tiles->size);
  if (shorter == 0) {
    print_tile(p, tile, tiles->size);
    return;
  }
  Index turn = index; // among the tiles, with the full ones first
  if (tiles->is_mixed) {
    Index debt = index_times(ctx, index, shorter);
    Index row = index_subtract(ctx, tile.row, index_quotient(ctx, debt, tiles->count));
    tile.row = define_index_as(p, "row", index_expression(ctx, row),
                               (Bounds){0, tiling_start(tiles, tiles->count - 1)});
    turn = index_remainder(ctx, debt, tiles->count);
  }
  open_block(p->code, "if (%s < " I64 ")", index_text(ctx, turn), tiles->full);
  print_tile(p, tile, tiles->size);
  next_block(p->code, "else");
  if (!tiles->is_mixed)
    tile.row = index_plus(index_times(ctx, index, tiles->rest), tiles->full);
  print_tile(p, tile, tiles->rest);
  close_block(p->code);
}

static Interval rows_inside(Printer *p, const Contraction *plan, Index unit) {
  const Units *units = &p->kernel->units;
  const ZeroRows *rows = &plan->zero_rows;
  const Index output =
      index_digit(p->ctx, unit, p->kernel->extents, units->outer, units->run, rows->axis);
  return taps_inside(
      p, "row", output, index_constant(rows->height),
      (Reach){plan->depth.modes[0].extent, rows->stride, rows->dilation, rows->before});
}

static void print_tiles(Printer *p, Tile tile, const Pieces *piece, Interval range) {
  Context *ctx = p->ctx;
  const Kernel *kernel = p->kernel;
  const Units *units = &kernel->units;
  bool is_loop = !index_is(range.first, 0) || !index_is(range.end, 1) ||
                 kernel_varies(kernel, units->outer, units->inner);
  Index unit = is_loop ? open_loop_over(p, "unit", range, 1, STAY_ROLLED) : range.first;
  skip_dead_units(p, unit, units->outer, units->run, units->tiles.count, live_tiles(p));
  tile.place = index_subtract(ctx, unit, range.first);
  Index above = index_quotient(ctx, unit, units->tiles.count);
  for (int axis = units->outer; axis < units->run; axis++)
    tile.point =
        point_move(p, tile.point, axis,
                   index_digit(ctx, above, kernel->extents, units->outer, units->run, axis));
  if (contraction_share(tile.plan, units->run) < 1)
    tile.depth_block = rows_inside(p, tile.plan, above);
  find_panel(p, &tile, piece);
  const Index index = index_remainder(ctx, unit, units->tiles.count), rows = live_rows(p);
  if (index_is_constant(rows))
    print_either_height(p, tile, index);
  else
    print_live_height(p, tile, index, rows);
  if (is_loop)
    close_block(p->code);
}

static void print_panels(Printer *p, Tile tile, Interval range) {
  const Cursor *point = tile.point;
  int axis = p->kernel->rank - 1;
  int64_t width = (int64_t)tile.plan->vectors * p->lanes;
  Pieces piece = pieces_of_axis(p, "n", axis, width);
  piece.unit = tile.plan->by_columns ? width : 0;
  while (next_piece(p, &piece)) {
    tile.point = point_move(p, point, axis, piece.index);
    tile.columns = piece.count;
    tile.vectors = ceil_div(piece.count, p->lanes);
    print_tiles(p, tile, &piece, range);
  }
}

// Opens a loop over blocks of an interval. Returns the one in hand, which stops at `limit`.
static Interval open_blocks(Printer *p, const char *name, Interval interval, int64_t size,
                            Index limit) {
  Index first = open_loop_over(p, format(p->ctx, "%s_begin", name), interval, size, MAY_UNROLL);
  return (Interval){first, define_index(p, format(p->ctx, "%s_end", name),
                                        index_min(p->ctx, index_plus(first, size), limit))};
}

// Even with no terms there is one block, to store the results.
static void open_depth_blocks(Printer *p, Tile *tile) {
  Context *ctx = p->ctx;
  const Contraction *plan = tile->plan;
  const Index depth = size_index(p, plan->live_depth),
              end = index_max(ctx, depth, index_constant(1));
  const Index looped = plan->depth.count > 1 ? depth : whole_turns(p, depth);
  tile->block_terms = index_constant(plan->depth_block);
  if (!plan->rows_worth_blocks) {
    tile->depth_block = open_blocks(p, "k", (Interval){.end = end}, plan->depth_block, looped);
    return;
  }
  const int64_t all = round_up(plan->live_depth.bound, plan->depth_block);
  tile->block_terms =
      define_index_as(p, "k_block",
                      format(ctx, "%s < " I64 " ? " I64 " : " I64, index_text(ctx, live_rows(p)),
                             plan->rows_worth_blocks, all, plan->depth_block),
                      (Bounds){plan->depth_block, all});
  open_block(p->code, "for (ptrdiff_t k_begin = 0; k_begin < %s; k_begin += k_block)",
             index_text(ctx, end));
  const Index first =
      index_variable(ctx, symbol_new(ctx, "k_begin"), (Bounds){0, all - plan->depth_block});
  tile->depth_block = (Interval){
      first,
      define_index(p, "k_end", index_min(ctx, index_add(ctx, first, tile->block_terms), looped))};
}

static Interval rows_of_tiles(Printer *p, Interval tiles) {
  const int64_t height = p->kernel->units.tiles.size;
  const Index end = index_min(p->ctx, index_times(p->ctx, tiles.end, height), live_rows(p));
  return (Interval){index_times(p->ctx, tiles.first, height), define_index(p, "rows_end", end)};
}

void print_contraction(Printer *p) {
  const Kernel *kernel = p->kernel;
  const Contraction *plan = &kernel->as.contraction;
  int64_t count = kernel_unit_count(kernel);
  Interval range = plan->by_columns ? (Interval){.end = index_constant(count)} : p->range;
  const Units *units = &kernel->units;
  if (kernel_varies(kernel, units->outer, units->inner))
    range.end = define_index(
        p, "live_end",
        index_min(p->ctx, range.end,
                  live_units(p, units->outer, units->run, units->tiles.count, live_tiles(p))));
  Nest nest = open_axes(p, p->start, 0, units->outer);
  Tile tile = {.plan = plan, .point = nest.point};
  if (plan->unit_block < count) {
    range = open_blocks(p, "unit", range, plan->unit_block, range.end);
    nest.depth++;
  }
  if (plan->prefetch && units->run == 0 && !index_is_constant(live_rows(p)))
    tile.sharing_rows = rows_of_tiles(p, range);
  if (plan->depth_block) {
    open_depth_blocks(p, &tile);
    nest.depth++;
  }
  print_panels(p, tile, range);
  close_nest(p, &nest);
}
