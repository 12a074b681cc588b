// Winograd's inner product, which plan/kernels/pairing.c explains: the kernel that balances rows,
// and how a tile's sums get their own size back.
#include "emit/kernels/tile.h"

void print_balance(Printer *p) {
  const Layout *terms = &p->kernel->as.terms;
  const int last = terms->count - 1;
  const int64_t depth = layout_count(terms);
  Nest nest = open_units(p, p->kernel->rank);
  const Cursor *row = point_fix(p, nest.point, OPERAND_Y, OPERAND_W);
  line(p->code, "vf squares = vf_splat(0.0f);");
  Cursor x = row[OPERAND_X];
  Index done = index_constant(0);
  for (int64_t mode = 0, inner = depth; mode < last; mode++) {
    const Mode outer = terms->modes[mode];
    const Index k =
        open_rolled_loop(p, format(p->ctx, "k" I64, mode), index_constant(outer.extent));
    inner /= outer.extent;
    x = cursor_move(p, x, k, outer.stride);
    done = index_move(p->ctx, done, k, inner);
  }
  list_line(p->code, "squares += pairing_take(%s, %s, %s, " I64 ");",
            address(p, cursor_move(p, row[OPERAND_Y], done, 1)), address(p, x),
            address(p, cursor_move(p, row[OPERAND_W], done, 1)), terms->modes[last].extent);
  close_loops(p, last);
  list_line(p->code, "pairing_balance(%s, " I64 ", squares, %s);", address(p, row[OPERAND_Y]),
            depth, element(p, cursor_plus(row[OPERAND_W], depth)));
  close_nest(p, &nest);
}

// Of Balance.columns: the scales, or the excess.
static const char *of_columns(Printer *p, const Tile *tile, int64_t vector, bool is_excess) {
  const int64_t offset = vector * p->lanes + is_excess * p->kernel->extents[p->kernel->rank - 1];
  return load(p, DT_F32, cursor_plus(tile->point[tile->plan->balance], offset), 1,
              lanes_in(p, tile, vector));
}

static void print_direct_sums(Printer *p, const Tile *tile, Cursor x) {
  const Index first = tile->depth_block.first;
  Index count = index_subtract(p->ctx, size_index(p, tile->plan->live_depth), first);
  if (tile->plan->depth_block)
    count = index_min(p->ctx, count, tile->block_terms);
  for (int64_t v = 0; v < tile->vectors; v++)
    list_line(p->code, "%s = pairing_sum_directly(%s, %s, %s, " I64 ", %s);", sum_name(p, 0, v),
              address(p, cursor_move(p, x, first, 1)), index_expression(p->ctx, count),
              address(p, w_cursor(p, tile, 0, v)), tile->w_row_stride,
              of_columns(p, tile, v, false));
}

// The whole excess comes out of the first block of the depth.
static void print_scaled_sums(Printer *p, const Tile *tile, Cursor excess) {
  if (tile->plan->depth_block)
    open_block(p->code, "if (%s == 0)", index_text(p->ctx, tile->depth_block.first));
  for (int64_t v = 0; v < tile->vectors; v++)
    line(p->code, "%s -= %s + %s;", sum_name(p, 0, v), of_columns(p, tile, v, true),
         element(p, excess));
  close_loops(p, tile->plan->depth_block != 0);
  for (int64_t v = 0; v < tile->vectors; v++)
    line(p->code, "%s = %s * %s * %s;", sum_name(p, 0, v), sum_name(p, 0, v),
         element(p, cursor_plus(excess, 1)), of_columns(p, tile, v, false));
}

void restore_paired_row(Printer *p, const Tile *tile, Cursor x) {
  const Cursor excess = cursor_plus(x, tile->plan->live_depth.bound);
  if (tile->plan->may_not_pair)
    open_if_pairs(p, tile);
  open_block(p->code, "if (UNLIKELY(f32_bits(%s) == 0))", element(p, cursor_plus(excess, 1)));
  print_direct_sums(p, tile, x);
  next_block(p->code, "else");
  print_scaled_sums(p, tile, excess);
  close_loops(p, 1 + tile->plan->may_not_pair);
}

void open_if_pairs(Printer *p, const Tile *tile) {
  const Cursor columns = p->start[tile->plan->balance];
  open_block(p->code, "if (%s != 0)",
             element(p, cursor_plus(columns, 2 * p->kernel->extents[p->kernel->rank - 1])));
}
