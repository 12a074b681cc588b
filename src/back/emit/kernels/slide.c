// Depthwise convolutions and pools, a row of the output at a time. The window's rows are a loop
// that skips the padding. Its columns are written out for a block of neighbouring pixels, so that
// each input is loaded once for all the pixels that use it, and taps in the padding vanish,
// unless the padding is a quantised zero. With a dot instruction for bytes, up to four rows are
// taken at once, as quads.
#include "emit/printer.h"

#include "base/integer.h"

enum { QUAD = 4 };

// Rows of the window that are taken at once. One in the padding is read from the nearest inside the
// input, and its weights are masked.
typedef struct {
  int64_t count;
  Index offsets[QUAD]; // in x, from the window's first row inside the input
  const char *mask;
} Quad;

typedef struct {
  const Sliding *plan;
  const Quad *quads,
      *quad;              // all, up to an empty one, and the one in hand; null if the form is plain
  const Cursor *point;    // at the first pixel and channel
  Interval rows, columns; // the taps that the loops over the window visit
  Index row;              // of the window, if they are taken one at a time
  int64_t pixels, channels;
  bool is_rolled, at_edge;
  int64_t first; // pixel, if at an edge
} Block;

static const Operand *operand(const Printer *p, int index) {
  return &p->kernel->operands.items[index];
}

static const char *load_as_sum(Printer *p, const Block *block, int index, Cursor cursor) {
  const Operand *of = operand(p, index);
  return load_as(p, of->dtype, block->plan->sum_dtype, cursor, of->strides[AXIS_CHANNEL],
                 block->channels);
}

static const char *load_quad(Printer *p, const Block *block, int index, Cursor cursor) {
  const Quad *quad = block->quad;
  if (index == OPERAND_W)
    return format(p->ctx, "%s & %s", load_as_sum(p, block, index, cursor), quad->mask);
  Text rows = text_new(p->ctx);
  for (int64_t i = 0; i < QUAD; i++)
    text_printf(&rows, "%s, ",
                i < quad->count ? address(p, cursor_move(p, cursor, quad->offsets[i], 1)) : "0");
  return format(p->ctx, "vi_load_quads(%s" I64 ", " I64 ")", text_string(&rows), quad->count,
                block->channels);
}

static const char *load_from_quads(Printer *p, const Block *block, Cursor cursor) {
  const char *words = load(p, DT_I32, cursor, 1, block->channels);
  const char *bytes = format(p->ctx, "vi_byte_of_quad(%s, %s)", words,
                             index_expression(p->ctx, index_remainder(p->ctx, block->row, QUAD)));
  return block->plan->sum_dtype == DT_F32 ? format(p->ctx, "vf_from_i32(%s)", bytes) : bytes;
}

static const char *load_tap(Printer *p, const Block *block, int index, Cursor cursor) {
  const char *value = block->quad ? load_quad(p, block, index, cursor)
                      : index == OPERAND_W && block->plan->reads_quads
                          ? load_from_quads(p, block, cursor)
                          : load_as_sum(p, block, index, cursor);
  return define_as(p, index == OPERAND_X ? "x" : "w", block->plan->sum_dtype, value);
}

static bool pads_with_zeros(const Sliding *plan) {
  return !plan->padding && !plan->window.pad_value;
}

static const char *pad_element(Printer *p, const Block *block) {
  const int padding = block->plan->padding;
  if (padding)
    return define(p, block->plan->sum_dtype, load_as_sum(p, block, padding, p->start[padding]));
  uint64_t value = 0;
  element_set_int(block->plan->sum_dtype, &value, 0, block->plan->window.pad_value);
  return define(p, block->plan->sum_dtype, literal(p, block->plan->sum_dtype, &value));
}

static const char *pad_value(Printer *p, const Block *block) {
  const char *pad = pad_element(p, block);
  return block->quad ? define(p, DT_I32, format(p->ctx, "vi_spread_byte(%s)", pad)) : pad;
}

// The least or the greatest of floats skips NaN, and so is never NaN itself.
static const char *pooled(Printer *p, Op combine, DType dtype, const char *sum, const char *x) {
  if (combine == OP_ADD || !dtype_is_float(dtype))
    return operate(p, combine, dtype, sum, x);
  if (p->lanes > 1)
    return format(p->ctx, "vf_%s_number(%s, %s)", op_info(combine)->name, sum, x);
  return format(p->ctx, "%s %c %s ? %s : %s", x, combine == OP_MIN ? '<' : '>', sum, x, sum);
}

static void fold_tap(Printer *p, const Block *block, int64_t pixel, const char *x, const char *w) {
  const char *sum = format(p->ctx, "s" I64, pixel);
  DType dtype = block->plan->sum_dtype;
  if (block->quad)
    line(p->code, "%s = %s(%s, %s, %s);", sum, product_name(block->plan->form), x, w, sum);
  else if (w && dtype == DT_I32 && p->lanes == p->code->cpu->lanes)
    line(p->code, "%s = vi_accumulate(%s, %s, %s);", sum, sum, x, w);
  else
    line(p->code, "%s = %s;", sum,
         w ? multiply_add(p, dtype, x, w, sum) : pooled(p, block->plan->combine, dtype, sum, x));
}

Interval taps_inside(Printer *p, const char *name, Index output, Index extent, Reach reach) {
  Context *ctx = p->ctx;
  // From the window's corner to the input's start, and enough more that quotients round up.
  Index lead =
      index_move(ctx, index_constant(reach.before + reach.dilation - 1), output, -reach.stride);
  Index first = index_max(ctx, index_quotient(ctx, lead, reach.dilation), index_constant(0));
  Index end = index_min(ctx, index_quotient(ctx, index_add(ctx, lead, extent), reach.dilation),
                        index_constant(reach.taps));
  first = define_index(p, format(ctx, "first_%s", name), first);
  return (Interval){first, define_index(p, format(ctx, "end_%s", name), end)};
}

static Interval find_taps(Printer *p, int axis, Index index) {
  const Sliding *plan = &p->kernel->as.sliding;
  const Window *w = &plan->window;
  return taps_inside(p, axis == 0 ? "row" : "column", index,
                     size_index(p, axis == 0 ? plan->height : plan->width),
                     (Reach){w->size[axis], w->stride[axis], w->dilation[axis], w->before[axis]});
}

static bool is_padding(const Block *block, int64_t column) {
  const Window *window = &block->plan->window;
  int64_t place = block->first * window->stride[1] + column - window->before[1];
  return block->at_edge && (place < 0 || place >= block->plan->width.bound);
}

// The tap that takes `column`, counted from the block's first window, to a pixel; else -1.
static int64_t tap_for(const Block *block, int64_t column, int64_t pixel) {
  const Window *window = &block->plan->window;
  int64_t distance = column - pixel * window->stride[1];
  if (distance < 0 || distance % window->dilation[1] ||
      distance / window->dilation[1] >= window->size[1] ||
      (is_padding(block, column) && pads_with_zeros(block->plan)))
    return -1;
  return distance / window->dilation[1];
}

// The next column after `column` that any of the block's windows has.
static int64_t next_column(const Block *block, int64_t column) {
  const Window *window = &block->plan->window;
  int64_t next = INT64_MAX;
  for (int64_t pixel = 0; pixel < block->pixels; pixel++)
    for (int64_t tap = 0; tap < window->size[1]; tap++) {
      int64_t candidate = pixel * window->stride[1] + tap * window->dilation[1];
      if (candidate > column && tap_for(block, candidate, pixel) >= 0)
        next = min64(next, candidate);
    }
  return next;
}

static void print_unrolled_taps(Printer *p, const Block *block, Cursor x, Cursor w) {
  const Sliding *plan = block->plan;
  const char **weights = NEW_ARRAY(p->ctx, const char *, plan->window.size[1]);
  int64_t start = -1; // the column that x has been moved to
  for (int64_t column = next_column(block, -1); column < INT64_MAX;
       column = next_column(block, column)) {
    if (start < 0 && !is_padding(block, column)) {
      start = column;
      x = cursor_fix(p, cursor_plus(x, start * plan->column_stride), OPERAND_X);
    }
    const char *input =
        is_padding(block, column)
            ? pad_value(p, block)
            : load_tap(p, block, OPERAND_X, cursor_plus(x, (column - start) * plan->column_stride));
    for (int64_t pixel = 0; pixel < block->pixels; pixel++) {
      int64_t tap = tap_for(block, column, pixel);
      if (tap >= 0 && plan->weighted && !weights[tap])
        weights[tap] = load_tap(p, block, OPERAND_W, cursor_plus(w, tap * plan->tap_stride));
      if (tap >= 0)
        fold_tap(p, block, pixel, input, weights[tap]);
    }
  }
}

static void print_rolled_taps(Printer *p, const Block *block, Cursor x, Cursor w) {
  const Sliding *plan = block->plan;
  Index kx = open_loop_over(p, "kx", block->columns, 1, STAY_ROLLED);
  x = cursor_move(p, x, kx, plan->window.dilation[1] * plan->column_stride);
  const char *input = load_tap(p, block, OPERAND_X, x);
  fold_tap(p, block, 0, input,
           plan->weighted ? load_tap(p, block, OPERAND_W, cursor_move(p, w, kx, plan->tap_stride))
                          : NULL);
  close_block(p->code);
}

// Adds `a < b` to a list of alternatives, unless it never holds.
static void add_if_less(Text *condition, Index a, Index b) {
  Context *ctx = condition->ctx;
  if (index_bounds(index_subtract(ctx, a, b)).least < 0)
    text_printf(condition, "%s%s < %s", condition->size ? " || " : "", index_text(ctx, a),
                index_text(ctx, b));
}

static Cursor weights_of_row(Printer *p, const Block *block) {
  const Sliding *plan = block->plan;
  return cursor_move(p, block->point[OPERAND_W],
                     index_quotient(p->ctx, block->row, plan->reads_quads ? QUAD : 1),
                     plan->window.size[1] * plan->tap_stride);
}

static Cursor weights_of_quad(const Block *block) {
  const Sliding *plan = block->plan;
  return cursor_plus(block->point[OPERAND_W],
                     (block->quad - block->quads) * plan->window.size[1] * plan->tap_stride);
}

// The masked rows of the columns that are visited, and all of the others.
static void print_skipped_quads(Printer *p, Block block) {
  Context *ctx = p->ctx;
  const Index kx = open_rolled_loop(p, "kx", index_constant(block.plan->window.size[1]));
  Text outside = text_new(ctx);
  add_if_less(&outside, kx, block.columns.first);
  add_if_less(&outside, block.columns.end, index_plus(kx, 1));
  for (block.quad = block.quads; block.quad->count; block.quad++) {
    const Cursor w = cursor_move(p, weights_of_quad(&block), kx, block.plan->tap_stride);
    const char *mask = outside.size ? format(ctx, "(%s ? vi_splat(-1) : ~%s)",
                                             text_string(&outside), block.quad->mask)
                                    : format(ctx, "~%s", block.quad->mask);
    const char *input = pad_value(p, &block);
    fold_tap(p, &block, 0, input,
             format(ctx, "%s & %s", load_as_sum(p, &block, OPERAND_W, w), mask));
  }
  close_block(p->code);
}

// Adds to s0 the taps that the loops over the window will skip.
static void print_skipped_taps(Printer *p, const Block *block) {
  const Sliding *plan = block->plan;
  const int64_t *size = plan->window.size;
  const Interval visited[] = {block->rows, block->columns};
  Text any = text_new(p->ctx), skipped = text_new(p->ctx);
  for (int axis = 0; axis < 2; axis++)
    add_if_less(&any, index_subtract(p->ctx, visited[axis].end, visited[axis].first),
                index_constant(size[axis]));
  if (!any.size)
    return;
  open_block(p->code, "if (%s)", text_string(&any));
  if (block->quads) {
    print_skipped_quads(p, *block);
    close_block(p->code);
    return;
  }
  Index taps[2];
  for (int axis = 0; axis < 2; axis++) {
    taps[axis] = open_rolled_loop(p, axis ? "kx" : "ky", index_constant(size[axis]));
    add_if_less(&skipped, taps[axis], visited[axis].first);
    add_if_less(&skipped, visited[axis].end, index_plus(taps[axis], 1));
  }
  Block in_row = *block;
  in_row.row = taps[0];
  const Cursor w = cursor_move(p, weights_of_row(p, &in_row), taps[1], plan->tap_stride);
  open_block(p->code, "if (%s)", text_string(&skipped));
  const char *input = pad_value(p, block);
  fold_tap(p, block, 0, input, load_tap(p, &in_row, OPERAND_W, w));
  close_loops(p, 4);
}

static void print_seeds(Printer *p, const Block *block) {
  const Sliding *plan = block->plan;
  const char *type = value_type(p, plan->sum_dtype);
  int seed = p->kernel->seed;
  const char *first = seed ? load_as_sum(p, block, seed, block->point[seed])
                           : fold_identity(p, plan->combine, plan->sum_dtype);
  line(p->code, "%s s0 = %s;", type, first);
  if (!pads_with_zeros(plan))
    print_skipped_taps(p, block);
  Text others = text_new(p->ctx);
  for (int64_t pixel = 1; pixel < block->pixels; pixel++)
    text_printf(&others, "%ss" I64 " = s0", pixel > 1 ? ", " : "", pixel);
  if (others.size)
    list_line(p->code, "%s %s;", type, text_string(&others));
}

// A finished sum, in the type of the fold.
static const char *folded(Printer *p, const Block *block, int64_t pixel) {
  const char *sum = format(p->ctx, "s" I64, pixel);
  return block->plan->sum_dtype == p->kernel->fold_dtype ? sum
                                                         : format(p->ctx, "vf_truncate(%s)", sum);
}

static void print_epilogue(Printer *p, const Block *block) {
  Site site = {block->point, AXIS_CHANNEL, block->channels, NULL};
  if (!block->plan->rolled || block->pixels == 1) {
    for (int64_t pixel = 0; pixel < block->pixels; pixel++) {
      site.point = point_move(p, block->point, AXIS_COLUMN, index_constant(pixel));
      site.folded = folded(p, block, pixel);
      print_store(p, site);
    }
    return;
  }
  Text sums = text_new(p->ctx);
  for (int64_t pixel = 0; pixel < block->pixels; pixel++)
    text_printf(&sums, "%s%s", pixel ? ", " : "", folded(p, block, pixel));
  list_line(p->code, "const %s sums[] = {%s};", value_type(p, p->kernel->fold_dtype),
            text_string(&sums));
  Index i = open_rolled_loop(p, "i", index_constant(block->pixels));
  site.point = point_move(p, block->point, AXIS_COLUMN, i);
  site.folded = "sums[i]";
  print_store(p, site);
  close_block(p->code);
}

static void print_rows(Printer *p, Block block) {
  const Sliding *plan = block.plan;
  const Window *window = &plan->window;
  void (*print_taps)(Printer *, const Block *, Cursor, Cursor) =
      block.is_rolled ? print_rolled_taps : print_unrolled_taps;
  const Cursor x = cursor_plus(block.point[OPERAND_X], -window->before[0] * plan->row_stride -
                                                           window->before[1] * plan->column_stride);
  if (block.quads) {
    for (block.quad = block.quads; block.quad->count; block.quad++)
      print_taps(p, &block, cursor_move(p, x, block.rows.first, plan->row_stride),
                 weights_of_quad(&block));
    return;
  }
  block.row = open_loop_over(p, "ky", block.rows, 1, STAY_ROLLED);
  print_taps(p, &block, cursor_move(p, x, block.row, window->dilation[0] * plan->row_stride),
             plan->weighted ? weights_of_row(p, &block) : (Cursor){0});
  close_block(p->code);
}

static void print_channels(Printer *p, Block block) {
  block.point = point_fix(p, point_fix(p, block.point, OPERAND_Y, OPERAND_X),
                          kernel_first_pointwise(p->kernel), p->kernel->operands.count);
  print_seeds(p, &block);
  print_rows(p, block);
  print_epilogue(p, &block);
}

static void print_block(Printer *p, Block block) {
  const Cursor *point = block.point;
  Pieces piece = pieces_of_axis(p, "c", AXIS_CHANNEL, p->lanes);
  while (next_piece(p, &piece)) {
    block.point = point_move(p, point, AXIS_CHANNEL, piece.index);
    block.channels = piece.count;
    print_channels(p, block);
  }
}

static bool touches_edge(const Sliding *plan, int64_t first, int64_t end) {
  const Window *window = &plan->window;
  return first * window->stride[1] < window->before[1] ||
         (end - 1) * window->stride[1] + (window->size[1] - 1) * window->dilation[1] >=
             plan->width.bound + window->before[1];
}

// The tile after those from `tile` on that have its size and stay clear of the edges.
static int64_t end_of_run(const Sliding *plan, const Tiling *tiling, int64_t tile) {
  int64_t first = tiling_start(tiling, tile);
  int64_t low = tile + 1, high = tile < tiling->full ? tiling->full : tiling->count;
  while (low < high) {
    int64_t middle = high - (high - low) / 2;
    if (touches_edge(plan, first, tiling_start(tiling, middle)))
      high = middle - 1;
    else
      low = middle;
  }
  return low;
}

// Blocks that touch an edge stand alone; runs of the others, of one size, are loops.
static void print_blocks(Printer *p, Block block) {
  const Cursor *row = block.point;
  Tiling tiling = tiling_balanced(p->kernel->extents[AXIS_COLUMN], block.plan->pixels);
  for (int64_t tile = 0, next; tile < tiling.count; tile = next) {
    block.first = tiling_start(&tiling, tile);
    block.pixels = tiling_start(&tiling, tile + 1) - block.first;
    block.at_edge = touches_edge(block.plan, block.first, block.first + block.pixels);
    next = end_of_run(block.plan, &tiling, tile);
    int64_t end = tiling_start(&tiling, next);
    Index pixel = index_constant(block.first);
    if (next - tile > 1)
      pixel = open_loop_over(p, "i2", (Interval){pixel, index_constant(end)}, block.pixels,
                             STAY_ROLLED);
    else
      open_block(p->code, "/* pixels " I64 " to " I64 " */", block.first, end - 1);
    block.point = point_move(p, row, AXIS_COLUMN, pixel);
    print_block(p, block);
    close_block(p->code);
  }
}

// One pixel, whose taps are a loop that skips the padding.
static void print_pixel(Printer *p, Block block, Index pixel) {
  block.pixels = 1;
  block.is_rolled = true;
  block.columns = find_taps(p, 1, pixel);
  block.point = point_move(p, block.point, AXIS_COLUMN, pixel);
  print_block(p, block);
}

// Where the width varies, so does the far edge. At each pixel, take the largest block that is clear
// of both edges.
static void print_live_blocks(Printer *p, Block block) {
  Context *ctx = p->ctx;
  const Sliding *plan = block.plan;
  const Window *window = &plan->window;
  const int64_t stride = window->stride[1], reach = (window->size[1] - 1) * window->dilation[1];
  const Index room = index_plus(size_index(p, plan->width), window->before[1] - reach + stride - 1);
  const Index clear = define_index(p, "clear_end", index_quotient(ctx, room, stride));
  open_block(p->code, "ROLLED for (ptrdiff_t i2 = 0; i2 < %s;)",
             index_text(ctx, p->extents[AXIS_COLUMN]));
  const Index pixel =
      index_variable(ctx, symbol_new(ctx, "i2"), (Bounds){0, p->kernel->extents[AXIS_COLUMN] - 1});
  const Cursor *row = block.point;
  for (block.pixels = plan->pixels; block.pixels > 1;
       block.pixels = block.pixels > 4 ? 4 : block.pixels / 2) {
    open_block(p->code, "if (i2 >= " I64 " && i2 + " I64 " <= %s)",
               ceil_div(window->before[1], stride), block.pixels, index_text(ctx, clear));
    block.point = point_move(p, row, AXIS_COLUMN, pixel);
    print_block(p, block);
    line(p->code, "i2 += " I64 ";", block.pixels);
    line(p->code, "continue;");
    close_block(p->code);
  }
  block.point = row;
  print_pixel(p, block, pixel);
  line(p->code, "i2++;");
  close_block(p->code);
}

static const Quad *find_quads(Printer *p, Interval rows) {
  Context *ctx = p->ctx;
  const Sliding *plan = &p->kernel->as.sliding;
  const int64_t size = plan->window.size[0];
  Quad *quads = NEW_ARRAY(ctx, Quad, ceil_div(size, QUAD) + 1);
  for (int64_t row = 0; row < size; row++) {
    Quad *quad = &quads[row / QUAD];
    const Index inside = index_min(ctx, index_constant(row), index_plus(rows.end, -1));
    const Index down = index_max(ctx, index_subtract(ctx, inside, rows.first), index_constant(0));
    quad->offsets[quad->count++] = row ? define_index(p, format(ctx, "tap_row" I64, row),
                                                      index_times(ctx, down, plan->row_stride))
                                       : index_constant(0);
    if (quad->count < QUAD && row < size - 1)
      continue;
    const int64_t first = row + 1 - quad->count;
    quad->mask = define_as(p, "inside", DT_I32,
                           format(ctx, "vi_bytes_between(%s, %s)",
                                  index_expression(ctx, index_plus(rows.first, -first)),
                                  index_expression(ctx, index_plus(rows.end, -first))));
  }
  return quads;
}

void print_sliding(Printer *p) {
  Block block = {.plan = &p->kernel->as.sliding, .pixels = 1};
  Nest rows = open_units(p, AXIS_COLUMN);
  block.rows = find_taps(p, 0, rows.index[AXIS_ROW]);
  if (block.plan->form != PRODUCT_PLAIN)
    block.quads = find_quads(p, block.rows);
  block.point = rows.point;
  block.columns.end = index_constant(block.plan->window.size[1]);
  if (block.plan->pixels && !block.plan->width.extent)
    print_blocks(p, block);
  else if (block.plan->pixels > 1)
    print_live_blocks(p, block);
  else
    print_pixel(p, block, nest_loop(p, &rows, "i2", p->extents[AXIS_COLUMN]));
  close_nest(p, &rows);
}
