// Matmuls and convolutions, a tile to a work-group; see GroupTile.
//
// While a group multiplies the terms in local memory, its items already fetch the next ones into
// registers. A convolution's rows are gathered from its input as they are fetched, padding
// included. The sums leave through local memory too: that joins the slices, and has adjacent items
// run the epilogue on adjacent columns.
#include "gpu/printer.h"

#include <stdlib.h>

#include "base/integer.h"

// One factor. A line is a row of x, or a column of w.
typedef struct {
  const char *name;
  int operand;
  int lines, item_lines;
  int64_t line_count;
  Index first_line;        // of the group's tile
  Index lane;              // of this item, among those that share out the lines
  bool terms_are_adjacent; // in memory
  Cursor local;            // [term, line]
} Side;

typedef struct {
  Printer *p;
  const Tiled *plan;
  const GroupTile *tile;
  int items;
  const char *type;
  Index item, slice;
  const Cursor *matrix; // the point where the group's matrices start
  Side sides[2];
} Group;

static int64_t staged_count(const Group *g, const Side *side) {
  return ceil_div((int64_t)side->lines * g->tile->depth, g->items);
}

// Opens a loop over the elements of a side that this item stages. Returns the blocks opened.
static int open_staged(const Group *g, const Side *side, Index *line_index, Index *term) {
  Printer *p = g->p;
  const Index place =
      index_move(p->ctx, g->item, open_unrolled_loop(p, "i", staged_count(g, side)), g->items);
  const int inner = side->terms_are_adjacent ? g->tile->depth : side->lines;
  *(side->terms_are_adjacent ? term : line_index) = index_remainder(p->ctx, place, inner);
  *(side->terms_are_adjacent ? line_index : term) = index_quotient(p->ctx, place, inner);
  return 1 + open_if_within(p, place, (int64_t)side->lines * g->tile->depth);
}

// That the tap of a convolution which a term belongs to lies inside its input.
static Guard guard_padding(const Group *g, Index row, Index term) {
  Printer *p = g->p;
  Context *ctx = p->ctx;
  const Node *conv = g->plan->conv;
  const Window *window = conv->as.window;
  const int last = conv->shape.rank - 1;
  const Index pixel =
      index_quotient(ctx, row, g->sides[0].line_count / shape_product(&conv->shape, 0, last));
  const Index tap = index_quotient(ctx, term, conv->operands[1]->shape.dims[last - 1]);
  Guard guard = {0};
  for (int axis = 0; axis < last - 1; axis++) {
    if (!window->before[axis] && !window->after[axis])
      continue;
    Index place = index_times(ctx, index_digit(ctx, pixel, conv->shape.dims, 0, last, axis + 1),
                              window->stride[axis]);
    place =
        index_move(ctx, index_plus(place, -window->before[axis]),
                   index_digit(ctx, tap, window->size, 0, last - 1, axis), window->dilation[axis]);
    guard_within(p, &guard, define_index(p, format(ctx, "place%d", axis), place),
                 conv->operands[0]->shape.dims[axis + 1]);
  }
  return guard;
}

static const char *x_at(const Group *g, Index row, Index term) {
  Printer *p = g->p;
  const Kernel *kernel = p->kernel;
  Cursor x = point_at(p, g->matrix, row, g->plan->batch_axes, kernel->rank - 1)[OPERAND_X];
  x = cursor_plus(cursor_move(p, x, layout_at(p, &g->plan->depth, term), 1), g->plan->depth.offset);
  const char *value =
      load_as(p, kernel->operands.items[OPERAND_X].dtype, kernel->fold_dtype, x, 0, 1);
  const Guard inside = g->plan->conv ? guard_padding(g, row, term) : (Guard){0};
  if (!inside.count)
    return value;
  const char *padding = integer_literal(p, kernel->fold_dtype, g->plan->conv->as.window->pad_value);
  return format(p->ctx, "(%s)", guarded(p, inside, value, padding));
}

static const char *w_at(const Group *g, Index column, Index term) {
  Printer *p = g->p;
  Cursor w = cursor_move(p, g->matrix[OPERAND_W], term, g->plan->w_row_stride);
  w = cursor_move(p, w, column, g->plan->w_column_stride);
  return load_as(p, p->kernel->operands.items[OPERAND_W].dtype, p->kernel->fold_dtype, w, 0, 1);
}

// What lies past the edges of a factor counts as 0.
static void print_fetch(const Group *g, Index first_term) {
  Printer *p = g->p;
  for (const Side *side = g->sides; side < g->sides + 2; side++) {
    Index line_index, term;
    const int blocks = open_staged(g, side, &line_index, &term);
    line_index = define_index(p, side->operand == OPERAND_X ? "row" : "column",
                              index_add(p->ctx, side->first_line, line_index));
    term = define_index(p, "term", index_add(p->ctx, first_term, term));
    Guard guard = {0};
    guard_within(p, &guard, line_index, side->line_count);
    guard_within(p, &guard, term, layout_count(&g->plan->depth));
    const char *value = (side->operand == OPERAND_X ? x_at : w_at)(g, line_index, term);
    line(p->code, "next_%s[i] = %s;", side->name,
         guarded(p, guard, value, integer_literal(p, p->kernel->fold_dtype, 0)));
    close_loops(p, blocks);
  }
}

static const char *in_local(const Group *g, const Side *side, Index line_index, Index term) {
  const Cursor row = cursor_move(g->p, side->local, term, local_pitch(side->lines));
  return element(g->p, cursor_move(g->p, row, line_index, 1));
}

static void print_staging(const Group *g) {
  for (const Side *side = g->sides; side < g->sides + 2; side++) {
    Index line_index, term;
    const int blocks = open_staged(g, side, &line_index, &term);
    line(g->p->code, "%s = next_%s[i];", in_local(g, side, line_index, term), side->name);
    close_loops(g->p, blocks);
  }
}

// Which line of the tile is a lane's `own`th. It has them in vectors, and adjacent lanes have
// adjacent vectors.
static Index line_of(const Group *g, const Side *side, Index lane, Index own) {
  Context *ctx = g->p->ctx;
  const int64_t vector = min64(side->item_lines, LOCAL_VECTOR);
  const Index which =
      index_move(ctx, lane, index_quotient(ctx, own, vector), side->lines / side->item_lines);
  return index_move(ctx, index_remainder(ctx, own, vector), which, vector);
}

static void print_multiplying(const Group *g) {
  Printer *p = g->p;
  const GroupTile *tile = g->tile;
  const Index k = open_unrolled_loop(p, "k", tile->depth / tile->slices);
  const Index term = index_move(p->ctx, g->slice, k, tile->slices);
  line(p->code, "%s x[%d], w[%d];", g->type, tile->item_rows, tile->item_columns);
  for (const Side *side = g->sides; side < g->sides + 2; side++) {
    const Index own = open_unrolled_loop(p, "i", side->item_lines);
    line(p->code, "%s[i] = %s;", side->name,
         in_local(g, side, line_of(g, side, side->lane, own), term));
    close_loops(p, 1);
  }
  open_unrolled_loop(p, "i", tile->item_rows);
  open_unrolled_loop(p, "j", tile->item_columns);
  line(p->code, "sums[i][j] = %s;",
       multiply_add(p, p->kernel->fold_dtype, "x[i]", "w[j]", "sums[i][j]"));
  close_loops(p, 3);
}

static void print_terms(const Group *g) {
  Printer *p = g->p;
  const int depth = g->tile->depth;
  const int64_t rounds = ceil_div(layout_count(&g->plan->depth), depth);
  line(p->code, "%s sums[%d][%d] = {{0}}, next_x[" I64 "], next_w[" I64 "];", g->type,
       g->tile->item_rows, g->tile->item_columns, staged_count(g, &g->sides[0]),
       staged_count(g, &g->sides[1]));
  print_fetch(g, index_constant(0));
  if (rounds > 1)
    open_block(p->code, "ROLLED for (int next = 1; next <= " I64 "; next++)", rounds);
  print_staging(g);
  line(p->code, "BARRIER();");
  if (rounds > 1) {
    open_block(p->code, "if (next < " I64 ")", rounds);
    const Index next = index_variable(p->ctx, symbol_new(p->ctx, "next"), (Bounds){1, rounds - 1});
    print_fetch(g, index_times(p->ctx, next, depth));
    close_loops(p, 1);
  }
  print_multiplying(g);
  line(p->code, "BARRIER();");
  close_loops(p, rounds > 1);
}

// Local memory now holds [slice, lane of rows, one of rows_at_once, column].
static void print_results(const Group *g, Index first_own) {
  Printer *p = g->p;
  Context *ctx = p->ctx;
  const GroupTile *tile = g->tile;
  const Side *x = &g->sides[0], *w = &g->sides[1];
  const int last = p->kernel->rank - 1;
  const int64_t extents[] = {tile->rows / tile->item_rows, tile->rows_at_once, tile->columns};
  const int64_t count = extents[0] * extents[1] * extents[2];
  const Index turn = open_rolled_loop(p, "turn", index_constant(ceil_div(count, g->items)));
  const Index place = define_index(p, "place", index_move(ctx, g->item, turn, g->items));
  const Index own = index_add(ctx, first_own, index_digit(ctx, place, extents, 0, 3, 1));
  const Index in_tile = line_of(g, x, index_digit(ctx, place, extents, 0, 3, 0), own);
  const Index row = define_index(p, "row", index_add(ctx, x->first_line, in_tile));
  const Index column = define_index(
      p, "column", index_add(ctx, w->first_line, index_digit(ctx, place, extents, 0, 3, 2)));
  Guard guard = {0};
  guard_within(p, &guard, place, count);
  guard_within(p, &guard, row, x->line_count);
  guard_within(p, &guard, column, w->line_count);
  const int blocks = 1 + open_guard(p, guard);
  const Cursor partial = cursor_move(p, x->local, place, 1);
  line(p->code, "%s sum = %s;", g->type, element(p, partial));
  if (tile->slices > 1) {
    const Interval others = {index_constant(1), index_constant(tile->slices)};
    const Cursor other =
        cursor_move(p, partial, open_loop_over(p, "other", others, 1, MAY_UNROLL), count);
    line(p->code, "sum = %s;", operate(p, OP_ADD, p->kernel->fold_dtype, "sum", element(p, other)));
    close_loops(p, 1);
  }
  const Cursor *point =
      point_move(p, point_at(p, g->matrix, row, g->plan->batch_axes, last), last, column);
  print_store(p, (Site){point, .count = 1, .folded = "sum"});
  close_loops(p, blocks);
}

static void print_epilogue(const Group *g) {
  Printer *p = g->p;
  Context *ctx = p->ctx;
  const GroupTile *tile = g->tile;
  const int passes = tile->item_rows / tile->rows_at_once;
  const Index first_own =
      passes > 1 ? index_times(ctx, open_unrolled_loop(p, "pass", passes), tile->rows_at_once)
                 : index_constant(0);
  const Index i = open_unrolled_loop(p, "i", tile->rows_at_once);
  const Index j = open_unrolled_loop(p, "j", tile->item_columns);
  Index place = index_move(ctx, g->sides[0].lane, g->slice, tile->rows / tile->item_rows);
  place = index_move(ctx, i, place, tile->rows_at_once);
  place = index_move(ctx, line_of(g, &g->sides[1], g->sides[1].lane, j), place, tile->columns);
  line(p->code, "%s = sums[%s][j];", element(p, cursor_move(p, g->sides[0].local, place, 1)),
       index_expression(ctx, index_add(ctx, first_own, i)));
  close_loops(p, 2);
  line(p->code, "BARRIER();");
  print_results(g, first_own);
  if (passes > 1) {
    line(p->code, "BARRIER();");
    close_loops(p, 1);
  }
}

static bool rows_are_adjacent(const Kernel *kernel) {
  const Layout *depth = &kernel->as.tiled.depth;
  return kernel->operands.items[OPERAND_X].strides[kernel->rank - 2] == 1 &&
         !(depth->count && depth->modes[depth->count - 1].stride == 1);
}

void print_gpu_tiles(Printer *p, const Launch *launch) {
  Context *ctx = p->ctx;
  const Kernel *kernel = p->kernel;
  const Tiled *plan = &kernel->as.tiled;
  const GroupTile *tile = &launch->as.tile;
  const int last = kernel->rank - 1;
  const int64_t rows = kernel_points(kernel, plan->batch_axes, last),
                columns = kernel->extents[last];
  const int64_t grid[] = {kernel_points(kernel, 0, plan->batch_axes), ceil_div(rows, tile->rows),
                          ceil_div(columns, tile->columns)};
  const int64_t lanes[] = {tile->slices, tile->rows / tile->item_rows,
                           tile->columns / tile->item_columns};
  const Cursor local = define_local(p, kernel->fold_dtype, "tiles", tile_local_elements(tile));
  const Index group = define_group(p, launch);
  Group g = {p,
             plan,
             tile,
             launch->items,
             dtype_c_name(kernel->fold_dtype),
             .item = define_item(p, launch)};
  g.slice = define_index(p, "slice", index_digit(ctx, g.item, lanes, 0, 3, 0));
  g.matrix = point_at(p, p->start, index_digit(ctx, group, grid, 0, 3, 0), 0, plan->batch_axes);
  g.sides[0] = (Side){"x",           OPERAND_X,
                      tile->rows,    tile->item_rows,
                      rows,          .terms_are_adjacent = !rows_are_adjacent(kernel),
                      .local = local};
  g.sides[1] =
      (Side){"w",
             OPERAND_W,
             tile->columns,
             tile->item_columns,
             columns,
             .terms_are_adjacent = llabs(plan->w_row_stride) < llabs(plan->w_column_stride),
             .local = cursor_plus(local, (int64_t)tile->depth * local_pitch(tile->rows))};
  for (int i = 0; i < 2; i++) {
    Side *side = &g.sides[i];
    const Index which =
        define_index(p, i ? "across" : "down", index_digit(ctx, group, grid, 0, 3, i + 1));
    side->first_line = index_times(ctx, which, side->lines);
    side->lane = define_index(p, format(ctx, "%s_lane", side->name),
                              index_digit(ctx, g.item, lanes, 0, 3, i + 1));
  }
  print_terms(&g);
  print_epilogue(&g);
}
