// Winograd's inner product, which plan/kernels/pairing.c explains: the kernels that balance,
// and how a tile's sums get their own size back.
#include "emit/kernels/tile.h"

void print_survey(Printer *p) {
  const Survey *survey = &p->kernel->as.survey;
  const Cursor y = p->start[OPERAND_Y];
  list_line(p->code, "survey(%s, %s, %s, %s, " I64 ", " I64 ", " I64 ");", address(p, y),
            address(p, cursor_plus(y, survey->scales)), address(p, cursor_plus(y, survey->scratch)),
            address(p, p->start[OPERAND_X]), survey->rows, survey->columns, survey->row_stride);
}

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

// The whole excess comes out of the first block of the depth.
static const char *in_first_block(Printer *p, const Tile *tile, const char *value,
                                  const char *zero) {
  return tile->plan->depth_block ? format(p->ctx, "%s == 0 ? %s : %s",
                                          index_text(p->ctx, tile->depth_block.first), value, zero)
                                 : value;
}

const char *paired_seed(Printer *p, const Tile *tile, int64_t vector) {
  return in_first_block(p, tile, of_columns(p, tile, vector, true), "vf_splat(0.0f)");
}

// What follows a balanced row.
enum { ROW_EXCESS, ROW_SCALE };

static const char *after_row(Printer *p, const Tile *tile, Cursor x, int which) {
  return element(p, cursor_plus(x, tile->plan->live_depth.bound + which));
}

// Balanced rows are evenly spaced.
static Cursor balanced_row(Printer *p, const Tile *tile, Index r) {
  const Kernel *kernel = p->kernel;
  return cursor_fix(p,
                    cursor_move(p, tile->point[OPERAND_X], index_add(p->ctx, tile->row, r),
                                kernel->operands.items[OPERAND_X].strides[kernel->units.inner - 1]),
                    OPERAND_X);
}

void restore_paired_row(Printer *p, const Tile *tile) {
  const Cursor x = balanced_row(p, tile, index_constant(0));
  const char *scale = after_row(p, tile, x, ROW_SCALE);
  const char *excess = in_first_block(p, tile, after_row(p, tile, x, ROW_EXCESS), "0");
  open_block(p->code, "if (!pairing_is_refused(%s))", scale);
  for (int64_t v = 0; v < tile->vectors; v++)
    list_line(p->code, "%s = pairing_restore(%s, %s, %s, %s);", sum_name(p, 0, v),
              sum_name(p, 0, v), scale, excess, of_columns(p, tile, v, false));
  close_block(p->code);
}

// A loop of its own, since a call in the ending would keep its constants out of registers.
void sum_refused_rows(Printer *p, const Tile *tile, Index rows) {
  const Index first = tile->depth_block.first, r = open_rolled_loop(p, "r", rows);
  const Cursor x = balanced_row(p, tile, r);
  Index count = index_subtract(p->ctx, size_index(p, tile->plan->live_depth), first);
  if (tile->plan->depth_block)
    count = index_min(p->ctx, count, tile->block_terms);
  open_block(p->code, "if (pairing_is_refused(%s))", after_row(p, tile, x, ROW_SCALE));
  for (int64_t v = 0; v < tile->vectors; v++)
    list_line(p->code, "waiting[r][" I64 "] = pairing_sum_directly(%s, %s, %s, " I64 ", %s);", v,
              address(p, cursor_move(p, x, first, 1)), index_expression(p->ctx, count),
              address(p, w_cursor(p, tile, 0, v)), tile->w_row_stride,
              of_columns(p, tile, v, false));
  close_loops(p, 2);
}

void open_if_pairs(Printer *p, const Tile *tile) {
  const Cursor columns = p->start[tile->plan->balance];
  open_block(p->code, "if (%s != 0)",
             element(p, cursor_plus(columns, 2 * p->kernel->extents[p->kernel->rank - 1])));
}
