// A register tile: where its operands are, and the order of its parts. The sum for row r and vector
// v is the variable s<r>_<v>.
#include "emit/kernels/tile.h"

#include "base/integer.h"

const char *sum_name(Printer *p, int64_t row, int64_t vector) {
  return format(p->ctx, "s" I64 "_" I64, row, vector);
}

// An instruction that serves two rows needs sums for both, even past the last.
int64_t summed_rows(const Tile *tile) {
  return round_up(tile->rows, product_rows(&tile->plan->product));
}

const char *way_name(Printer *p, const char *sum, int64_t way) {
  return way ? format(p->ctx, "%s_" I64, sum, way) : sum;
}

int64_t lanes_in(const Printer *p, const Tile *tile, int64_t vector) {
  return min64(tile->columns - vector * p->lanes, p->lanes);
}

static bool is_linear(const Printer *p, int operand) {
  const Kernel *kernel = p->kernel;
  return kernel_is_linear(kernel, &kernel->operands.items[operand], kernel->units.run,
                          kernel->units.inner);
}

// Moves a cursor to a row of the run.
static Cursor at_row(Printer *p, Cursor cursor, int operand, Index row) {
  const Kernel *kernel = p->kernel;
  const int64_t *strides = kernel->operands.items[operand].strides;
  int from = kernel->units.run, to = kernel->units.inner;
  if (is_linear(p, operand))
    return cursor_move(p, cursor, row, strides[to - 1]);
  for (int axis = from; axis < to; axis++)
    cursor = cursor_move(p, cursor, index_digit(p->ctx, row, kernel->extents, from, to, axis),
                         strides[axis]);
  return cursor;
}

bool is_pointwise(const Printer *p, int operand) {
  return operand != OPERAND_X && operand != OPERAND_W &&
         (operand == OPERAND_Y ||
          (operand != p->kernel->seed && operand != p->kernel->as.contraction.scales));
}

// An operand at a row of a tile. A linear one is at the tile's first row already.
Cursor in_tile(Printer *p, const Tile *tile, int operand, Index row) {
  return at_row(p, tile->point[operand], operand,
                is_linear(p, operand) ? row : index_add(p->ctx, tile->row, row));
}

Cursor row_cursor(Printer *p, const Tile *tile, int operand, Index row) {
  Cursor cursor = in_tile(p, tile, operand, row);
  return is_linear(p, operand) ? cursor : cursor_fix(p, cursor, operand);
}

Site site_of(Printer *p, const Tile *tile, const Cursor *row, int64_t vector, const char *folded) {
  int axis = p->kernel->rank - 1;
  return (Site){point_move(p, row, axis, index_constant(vector * p->lanes)), axis,
                lanes_in(p, tile, vector), folded};
}

typedef bool OperandTest(const Printer *p, int operand);

static bool is_summed(const Printer *p, int operand) { return !is_pointwise(p, operand); }

static bool is_prefetched(const Printer *p, int operand) {
  const Operand *of = &p->kernel->operands.items[operand];
  return of->is_distant && !buffer_of(of)->band;
}

// Moves those of some operands that one stride takes through the rows.
static const Cursor *first_row(Printer *p, const Tile *tile, OperandTest *is_wanted) {
  Cursor *point = point_copy(p, tile->point);
  for (int i = 0; i < p->kernel->operands.count; i++)
    if (i != OPERAND_W && is_linear(p, i) && is_wanted(p, i))
      point[i] = cursor_fix(p, at_row(p, point[i], i, tile->row), i);
  return point;
}

// Asks for the lines that the epilogue will touch, so that they arrive while the tile is summed.
static void prefetch_rows(Printer *p, Tile tile) {
  tile.point = first_row(p, &tile, is_prefetched);
  for (int i = 0; i < p->kernel->operands.count; i++) {
    const Operand *operand = &p->kernel->operands.items[i];
    if (!is_prefetched(p, i))
      continue;
    for (int64_t r = 0; r < tile.rows; r++) {
      Cursor row = row_cursor(p, &tile, i, index_constant(r));
      for (int64_t column = 0; column < tile.columns;
           column += CACHE_LINE / dtype_size(operand->dtype))
        line(p->code, "%s((uintptr_t)(%s));", i == OPERAND_Y ? "prefetch_to_write" : "prefetch",
             address(p, cursor_plus(row, column)));
    }
  }
}

static void start_sums(Printer *p, const Tile *tile) {
  DType dtype = p->kernel->fold_dtype;
  for (int64_t v = 0; v < tile->vectors; v++) {
    const char *first = sum_name(p, 0, v);
    Text others = text_new(p->ctx);
    for (int64_t r = 0; r < (tile->plan->scales ? tile->rows : summed_rows(tile)); r++)
      for (int way = r == 0; way < tile->plan->ways; way++)
        text_printf(&others, ", %s = %s", way_name(p, sum_name(p, r, v), way),
                    way ? fold_identity(p, OP_ADD, dtype) : first);
    list_line(p->code, "%s %s = %s%s;", value_type(p, dtype), first,
              tile->plan->balance ? paired_seed(p, tile, v)
                                  : print_seed(p, OP_ADD, site_of(p, tile, tile->point, v, NULL)),
              text_string(&others));
  }
}

static void unshift_sums(Printer *p, const Tile *tile) {
  const int shift = tile->plan->product.sum_shift;
  for (int64_t i = 0; shift && i < tile->rows * tile->vectors; i++)
    line(p->code, tile->plan->scales ? "%s *= 0x1p-%df;" : "%s >>= %d;",
         sum_name(p, i / tile->vectors, i % tile->vectors), shift);
}

static void print_sums(Printer *p, Tile *tile) {
  if (!tile->is_short)
    prefetch_rows(p, *tile);
  tile->point = first_row(p, tile, is_summed);
  tile->x = find_x_rows(p, tile);
  line(p->code, "const %s *panel = %s;", dtype_c_name(tile->plan->product.w_dtype),
       address(p, tile->w));
  tile->w = (Cursor){.base = symbol_new(p->ctx, "panel")};
  if (tile->plan->prefetch)
    start_prefetch(p, tile);

  start_sums(p, tile);
  print_terms(p, tile);
  unshift_sums(p, tile);
}

static void set_sums_aside(Printer *p, const Tile *tile, const char *array) {
  for (int64_t r = 0; r < tile->rows; r++)
    for (int64_t v = 0; v < tile->vectors; v++)
      line(p->code, "%s[" I64 "][" I64 "] = %s;", array, r, v, sum_name(p, r, v));
}

static void end_waiting_rows(Printer *p, Tile tile, Index rows) {
  if (tile.plan->balance)
    sum_refused_rows(p, &tile, rows);
  const Index r = open_rolled_loop(p, "r", rows);
  tile.rows = 1;
  tile.row = index_add(p->ctx, tile.row, r);
  tile.point = first_row(p, &tile, is_pointwise);
  for (int64_t v = 0; v < tile.vectors; v++)
    line(p->code, "%s %s = waiting[%s][" I64 "];", value_type(p, p->kernel->fold_dtype),
         sum_name(p, 0, v), index_expression(p->ctx, r), v);
  if (tile.plan->balance)
    restore_paired_row(p, &tile);
  print_ending(p, &tile);
  close_block(p->code);
}

void print_tile(Printer *p, Tile tile, int64_t rows) {
  tile.rows = rows;
  if (!tile.plan->rolled) {
    print_sums(p, &tile);
    tile.point = first_row(p, &tile, is_pointwise);
    print_ending(p, &tile);
    return;
  }
  line(p->code, "%s waiting[" I64 "][" I64 "];", value_type(p, p->kernel->fold_dtype), rows,
       tile.vectors);
  open_block(p->code, "/* the sums */");
  Tile summed = tile;
  print_sums(p, &summed);
  set_sums_aside(p, &summed, "waiting");
  close_block(p->code);
  end_waiting_rows(p, tile, index_constant(rows));
}

// Tiles whose heights are the bits of the count. They share one ending, a loop over the rows.
void print_short_tiles(Printer *p, Tile tile, Index count, int64_t most) {
  Context *ctx = p->ctx;
  const Contraction *full = tile.plan;
  const char *type = value_type(p, p->kernel->fold_dtype), *rows = index_text(ctx, count);
  Contraction plan = *full;
  plan.prefetch &= prefetches_by_rows(&tile);
  tile.plan = &plan;
  tile.is_short = true;
  line(p->code, "%s waiting[" I64 "][" I64 "], (*to)[" I64 "] = waiting;", type, most, tile.vectors,
       tile.vectors);
  for (int64_t height = (int64_t)1 << (63 - __builtin_clzll((uint64_t)most)); height > 0;
       height /= 2) {
    open_block(p->code, "if (%s & " I64 ")", rows, height);
    Tile part = tile;
    part.rows = height;
    if (2 * height <= most)
      part.row = index_add(ctx, tile.row,
                           define_index_as(p, "done", "to - waiting", (Bounds){0, most - height}));
    plan.ways = contraction_ways(p->kernel, height);
    plan.unroll = plan.balance ? plan.unroll : plan.ways;
    print_sums(p, &part);
    set_sums_aside(p, &part, "to");
    line(p->code, "to += " I64 ";", height);
    close_block(p->code);
  }
  end_waiting_rows(p, tile, define_index_as(p, "summed", "to - waiting", (Bounds){0, most}));
}
