// The tiles of Cortex-M, whose runs of terms go to the assembly of runtime/helium.h and arm_dsp.h.
// With so few registers, their speed would otherwise hang on the C compiler and its flags.
#include "emit/kernels/tile.h"

enum { TERMS_A_TURN = 16 };

static bool is_across(const Tile *tile) { return tile->plan->product.form == PRODUCT_ACROSS; }

// That one copy of a square's assembly takes.
static int64_t square_terms(const Tile *tile) { return tile->plan->product.has_nibbles ? 8 : 4; }

int64_t assembly_terms(const Tile *tile) {
  const int64_t run = contraction_run(tile->plan).extent, side = tile->plan->product.tile_side;
  if (tile->rows != side || tile->vectors != side)
    return 0;
  return is_across(tile) ? run : run - run % square_terms(tile);
}

void enter_assembly(Printer *p, const Tile *tile) {
  if (is_across(tile))
    line(p->code, "lane_sums apart = lanes_apart(%s);", sum_name(p, 0, 0));
}

void leave_assembly(Printer *p, const Tile *tile) {
  if (is_across(tile))
    line(p->code, "%s = lanes_together(apart);", sum_name(p, 0, 0));
}

static const char *row_at(Printer *p, const Tile *tile, int row, Index offset) {
  return address(p, cursor_move(p, tile->x[row], offset, 1));
}

static void print_across(Printer *p, const Tile *tile, Index offset, int64_t terms) {
  const Product *product = &tile->plan->product;
  line(p->code, "panel = across_%d_%c%d%s(&apart, %s, panel, " I64 ");", product->depth,
       product->x_dtype == DT_U8 ? 'u' : 'i', 8 * dtype_size(product->x_dtype),
       product->has_nibbles ? "_i4" : "", row_at(p, tile, 0, offset), terms);
}

// Whether every word that a square loads is aligned, which the caller's buffers need not be.
static bool is_aligned(const Printer *p, const Tile *tile) {
  const Operand *x = &p->kernel->operands.items[OPERAND_X];
  const Layout *depth = &tile->plan->depth;
  int64_t steps = x->offset;
  for (int axis = 0; axis < p->kernel->rank; axis++)
    steps |= x->strides[axis];
  for (int mode = 0; mode < depth->count - 1; mode++)
    steps |= depth->modes[mode].stride;
  if (tile->plan->product.depth == 1) // nothing pads its weights to whole words
    steps |= contraction_run(tile->plan).extent;
  return buffer_of(x)->storage == IN_ARENA && !is_shifted(x) &&
         steps * dtype_size(x->dtype) % 4 == 0;
}

static void print_copies(Printer *p, const Tile *tile, int64_t copies) {
  const Product *product = &tile->plan->product;
  line(p->code, "SUM_%c%d%s(%s_SQUARE, TIMES_" I64 ", %s, %s, %s, %s, upper, lower, panel);",
       product->x_dtype == DT_U8 ? 'U' : 'I', 8 * dtype_size(product->x_dtype),
       product->has_nibbles ? "_I4" : "", is_aligned(p, tile) ? "ALIGNED" : "UNALIGNED", copies,
       sum_name(p, 0, 0), sum_name(p, 0, 1), sum_name(p, 1, 0), sum_name(p, 1, 1));
}

static void print_square(Printer *p, const Tile *tile, Index offset, int64_t terms) {
  line(p->code, "const %s *upper = %s, *lower = %s;", dtype_c_name(tile->plan->product.x_dtype),
       row_at(p, tile, 0, offset), row_at(p, tile, 1, offset));
  const int64_t turns = terms / TERMS_A_TURN, each = square_terms(tile);
  if (turns > 1)
    open_block(p->code, "ROLLED for (int turns = " I64 "; turns > 0; turns--)", turns);
  if (turns > 0)
    print_copies(p, tile, TERMS_A_TURN / each);
  if (turns > 1)
    close_block(p->code);
  for (int64_t part = TERMS_A_TURN / 2; part >= each; part /= 2)
    if (terms & part)
      print_copies(p, tile, part / each);
}

int64_t print_assembly_run(Printer *p, const Tile *tile, Index offset) {
  const int64_t terms = assembly_terms(tile);
  if (is_across(tile))
    print_across(p, tile, offset, terms);
  else if (terms)
    print_square(p, tile, offset, terms);
  return terms;
}
