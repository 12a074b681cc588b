// Element-wise loops, copies, and the borders of padded tensors.
#include "emit/printer.h"

enum { LONG_COPY_BYTES = 1024 };

static bool is_block_copy(const Printer *p) {
  const Kernel *kernel = p->kernel;
  const Operand *operands = kernel->operands.items;
  int last = kernel->rank - 1, size = dtype_size(operands[OPERAND_Y].dtype);
  return kernel_is_copy(kernel) && !(kernel->ranged && last == 0) &&
         operands[OPERAND_Y].strides[last] == 1 && operands[OPERAND_X].strides[last] == 1 &&
         (size != 4 || p->lanes == 1 || kernel->extents[last] * size >= LONG_COPY_BYTES);
}

static bool looks_up_bytes(const Printer *p) {
  const Kernel *kernel = p->kernel;
  const Term *term = kernel->value, *index = term->arguments[0];
  const Operand *operands = kernel->operands.items;
  const int last = kernel->rank - 1;
  return shuffles_byte_tables(p->code->cpu) && term->kind == TERM_OPERATION &&
         term->op == OP_LOOKUP && index->kind == TERM_LOAD && !index->rows &&
         dtype_size(term->dtype) == 1 && dtype_size(index->dtype) == 1 &&
         operands[OPERAND_Y].strides[last] == 1 && operands[index->operand].strides[last] == 1 &&
         kernel->extents[last] >= 4 * (int64_t)p->lanes;
}

static void print_byte_lookup(Printer *p, Site site) {
  const Term *term = p->kernel->value;
  line(p->code, "look_up_bytes(%s, %s, %s, " I64 ");", address(p, site.point[OPERAND_Y]),
       address(p, site.point[term->arguments[0]->operand]),
       symbol_use(site.point[term->operand].base), site.count);
}

void print_map(Printer *p) {
  const Kernel *kernel = p->kernel;
  int last = kernel->rank - 1;
  Nest nest = last ? open_units(p, last) : (Nest){.point = p->start};
  const Cursor *row = last ? point_fix(p, nest.point, 0, kernel->operands.count) : nest.point;
  if (is_block_copy(p)) {
    copy_elements(p, "memmove", row[OPERAND_Y], row[OPERAND_X], p->extents[last]);
  } else {
    const bool by_bytes = looks_up_bytes(p);
    Pieces piece =
        pieces_of_axis(p, "i", last, (int64_t)p->lanes * (by_bytes ? VECTORS_IN_A_UNIT : 1));
    piece.unit = kernel->ranged && !last ? kernel->units.tiles.size : 0;
    while (next_piece(p, &piece))
      (by_bytes ? print_byte_lookup : print_store)(
          p, (Site){point_move(p, row, last, piece.index), last, piece.count, NULL});
  }
  close_nest(p, &nest);
}

static Cursor moved(Printer *p, Cursor cursor, Index steps, Dim stride, const char *name) {
  if (!stride.extent)
    return cursor_move(p, cursor, steps, stride.bound);
  if (index_is(steps, 0))
    return cursor;
  const char *product = format(p->ctx, "%s * %s", index_text(p->ctx, steps),
                               index_text(p->ctx, size_index(p, stride)));
  return cursor_move(
      p, cursor,
      define_index_as(p, name, product, (Bounds){0, index_bounds(steps).most * stride.bound}), 1);
}

void print_move(Printer *p) {
  const Moves *moves = &p->kernel->as.moves;
  const bool is_block = moves->count && dim_is(LAST(*moves).to, 1) && dim_is(LAST(*moves).from, 1);
  Cursor to = p->start[OPERAND_Y], from = p->start[OPERAND_X];
  for (int i = 0; i < moves->count - is_block; i++) {
    const Move *move = &moves->items[i];
    const Index step = open_loop(p, format(p->ctx, "i%d", i), size_index(p, move->count));
    to = moved(p, to, step, move->to, format(p->ctx, "to%d", i));
    from = moved(p, from, step, move->from, format(p->ctx, "from%d", i));
  }
  if (is_block) {
    // The caller may pass null for a buffer with nothing in it.
    const Index count = size_index(p, LAST(*moves).count);
    const bool may_be_empty = index_bounds(count).least <= 0;
    if (may_be_empty)
      open_block(p->code, "if (%s > 0)", index_text(p->ctx, count));
    copy_elements(p, "memmove", to, from, count);
    close_loops(p, may_be_empty);
  } else {
    line(p->code, "%s = %s;", element(p, to), element(p, from));
  }
  close_loops(p, moves->count - is_block);
}

void print_border(Printer *p) {
  const Kernel *kernel = p->kernel;
  DType dtype = kernel->operands.items[OPERAND_Y].dtype;
  const char *value = print_term(p, kernel->value, (Site){.point = p->start, .count = 1});
  for (int s = 0; s < kernel->as.border.count; s++) {
    const Layout *slab = &kernel->as.border.items[s];
    Cursor y = cursor_plus(p->start[OPERAND_Y], slab->offset);
    for (int i = 0; i < slab->count - 1; i++) {
      Mode mode = slab->modes[i];
      Index index = open_rolled_loop(p, format(p->ctx, "i%d", i), index_constant(mode.extent));
      y = cursor_move(p, y, index, mode.stride);
    }
    Mode run = slab->count ? slab->modes[slab->count - 1] : (Mode){1, 1};
    for (Pieces piece = pieces_of_run("i", run.extent, p->lanes); next_piece(p, &piece);)
      store(p, dtype, cursor_move(p, y, piece.index, run.stride), run.stride, piece.count, value);
    close_loops(p, slab->count - 1);
  }
}
