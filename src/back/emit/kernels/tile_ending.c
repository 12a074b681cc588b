// What becomes of a register tile's sums: the epilogue, or a wait for the next block of the depth.
#include "emit/kernels/tile.h"

static const Cursor *row_point(Printer *p, const Tile *tile, Index row) {
  Cursor *point = point_copy(p, tile->point);
  for (int i = 0; i < p->kernel->operands.count; i++)
    if (is_pointwise(p, i))
      point[i] = row_cursor(p, tile, i, row);
  return point;
}

static void print_epilogue(Printer *p, const Tile *tile) {

  for (int64_t r = 0; r < tile->rows; r++) {
    const Cursor *row = row_point(p, tile, index_constant(r));
    for (int64_t v = 0; v < tile->vectors; v++)
      print_store(p, site_of(p, tile, row, v, sum_name(p, r, v)));
  }
}

typedef enum { PARTIAL_ADD, PARTIAL_STORE } PartialAction;

// Between blocks of the depth, the sums wait in y.
static void print_partial_sums(Printer *p, const Tile *tile, PartialAction action) {
  DType dtype = p->kernel->fold_dtype;
  int64_t stride = p->kernel->operands.items[OPERAND_Y].strides[p->kernel->rank - 1];
  for (int64_t r = 0; r < tile->rows; r++) {
    Cursor row = row_cursor(p, tile, OPERAND_Y, index_constant(r));
    for (int64_t v = 0; v < tile->vectors; v++) {
      Cursor y = cursor_plus(row, v * p->lanes * stride);
      const char *sum = sum_name(p, r, v);
      if (action == PARTIAL_STORE)
        store(p, dtype, y, stride, lanes_in(p, tile, v), sum);
      else
        line(p->code, "%s = %s;", sum,
             operate(p, OP_ADD, dtype, sum, load(p, dtype, y, stride, lanes_in(p, tile, v))));
    }
  }
}

static void print_blocked_ending(Printer *p, const Tile *tile) {
  open_block(p->code, "if (%s > 0)", index_text(p->ctx, tile->depth_block.first));
  print_partial_sums(p, tile, PARTIAL_ADD);
  close_block(p->code);
  if (p->kernel->value->kind == TERM_FOLDED) {
    print_partial_sums(p, tile, PARTIAL_STORE);
    return;
  }
  open_if_last_block(p, tile);
  print_epilogue(p, tile);
  next_block(p->code, "else");
  print_partial_sums(p, tile, PARTIAL_STORE);
  close_block(p->code);
}

void print_ending(Printer *p, const Tile *tile) {
  (tile->plan->depth_block ? print_blocked_ending : print_epilogue)(p, tile);
}
