// The terms of a register tile: one step of products, and the loops over the depth. Where each run
// of terms has a scale, its own sum for row r and vector v is the variable b<r>_<v>.
#include "emit/kernels/tile.h"

#include <stdlib.h>

#include "base/integer.h"

static const char *run_sum_name(Printer *p, int64_t row, int64_t vector) {
  return format(p->ctx, "b" I64 "_" I64, row, vector);
}

Cursor w_cursor(const Printer *p, const Tile *tile, int64_t step, int64_t vector) {
  const Panels *panels = &tile->plan->panels;
  int64_t column = vector * p->lanes / product_rows(&tile->plan->product);
  return cursor_plus(tile->w, step * tile->w_row_stride + column / panels->width * panels->stride +
                                  column % panels->width * product_elements(&tile->plan->product));
}

static void load_w(Printer *p, const Tile *tile, const char *name, int64_t step, int part,
                   int64_t vector) {
  const int64_t columns = tile->plan->panels.padded ? p->lanes : lanes_in(p, tile, vector);
  line(p->code, "%s = %s;", name,
       product_load_w(p, w_cursor(p, tile, step, vector), columns, part));
}

// The terms of one step, and how far they lie from each row's start.
typedef struct {
  Index offset;
  int64_t count;
} Terms;

static void load_x(Printer *p, const Tile *tile, const char *name, int64_t row, Terms terms) {
  const int together = product_rows(&tile->plan->product);
  Cursor x[2];
  for (int i = 0; i < together; i++)
    x[i] = cursor_move(p, tile->x[min64(row * together + i, tile->rows - 1)], terms.offset, 1);
  line(p->code, "%s = %s;", name, product_load_x(p, x, terms.count));
}

// Whether the C compiler can tell that two rows have terms in common. It would keep those in
// registers, of which the tile has none to spare.
static bool visibly_overlap(const Printer *p, Cursor a, Cursor b) {
  const Operand *x = &p->kernel->operands.items[OPERAND_X];
  return a.base == b.base && p->kernel->as.contraction.product.depth == 1 &&
         index_differs_by_constant(a.index, b.index) &&
         llabs(a.index.constant - b.index.constant) <= x->above + x->below;
}

// A pointer into x that the C compiler cannot see through.
static Cursor hidden(Printer *p, Cursor x) {
  x = define_pointer(p, pointer_name(p, OPERAND_X), x, OPERAND_X);
  line(p->code, "OPAQUE(%s);", address(p, x));
  return x;
}

// The same tile, with its rows reached from a hidden pointer.
static Tile hide_rows(Printer *p, Tile tile, Terms *terms) {
  Cursor first = hidden(p, cursor_move(p, tile.x[0], terms->offset, 1));
  Cursor *rows = NEW_ARRAY(p->ctx, Cursor, tile.rows);
  for (int64_t r = 0; r < tile.rows; r++)
    rows[r] = cursor_plus(first, tile.x[r].index.constant - tile.x[0].index.constant);
  tile.x = rows;
  terms->offset = index_constant(0);
  return tile;
}

// The operands of one step.
static int64_t x_registers(const Tile *tile) {
  return ceil_div(tile->rows, product_rows(&tile->plan->product));
}

static int64_t w_registers(const Tile *tile) {
  return tile->vectors * product_rows(&tile->plan->product);
}

// Where the product of two of those goes.
static const char *sum_of(Printer *p, const Tile *tile, int64_t step, int64_t x, int64_t w) {
  const int together = product_rows(&tile->plan->product);
  const int64_t row = x * together + w % together, vector = w / together;
  return tile->plan->scales ? run_sum_name(p, row, vector)
                            : way_name(p, sum_name(p, row, vector), step % tile->plan->ways);
}

static bool takes_half(const Printer *p, const Tile *tile, int64_t vector) {
  return tile->plan->uses_halves && 2 * lanes_in(p, tile, vector) <= p->lanes;
}

static bool reads_x_in_place(const Tile *tile) {
  const Contraction *plan = tile->plan;
  return plan->balance || product_reads_x_in_place(&plan->product, tile->rows, tile->vectors);
}

// One step, or two that are a pair. The weights are held, and x stays in memory.
static void print_step_in_place(Printer *p, const Tile *tile, int64_t step, Terms terms) {
  const int64_t vectors = tile->vectors;
  for (int64_t i = 0; i < terms.count * vectors; i++)
    load_w(p, tile, format(p->ctx, "held" I64, i), step + i / vectors, 0, i % vectors);
  for (int64_t r = 0; r < tile->rows; r++) {
    const char *x = address(p, cursor_move(p, tile->x[r], terms.offset, 1));
    for (int64_t v = 0; v < vectors; v++) {
      const char *sum = sum_of(p, tile, step, r, v), *half = takes_half(p, tile, v) ? "_half" : "";
      if (terms.count == 2)
        line(p->code, "%s = vf_accumulate%s_pair(%s, %s, held" I64 ", held" I64 ");", sum, half,
             sum, x, v, vectors + v);
      else
        line(p->code, "%s = vf_accumulate%s_at(%s, %s, held" I64 ");", sum, half, sum, x, v);
    }
  }
}

// The shorter side of the tile is loaded whole, and the longer one passes through one register.
static void print_step(Printer *p, const Tile *tile, int64_t step, int part, Terms terms) {
  const int64_t xs = x_registers(tile), ws = w_registers(tile);
  bool holds_w = ws <= xs;
  for (int64_t i = 0; i < min64(xs, ws); i++) {
    const char *name = format(p->ctx, "held" I64, i);
    holds_w ? load_w(p, tile, name, step, part, i) : load_x(p, tile, name, i, terms);
  }
  for (int64_t j = 0; j < max64(xs, ws); j++) {
    if (holds_w && tile->idle_rows >> j & 1)
      continue;
    holds_w ? load_x(p, tile, "next", j, terms) : load_w(p, tile, "next", step, part, j);
    for (int64_t i = 0; i < min64(xs, ws); i++) {
      const char *held = format(p->ctx, "held" I64, i);
      const char *sum = holds_w ? sum_of(p, tile, step, j, i) : sum_of(p, tile, step, i, j);
      const char *x = holds_w ? "next" : held, *w = holds_w ? held : "next";
      if (takes_half(p, tile, holds_w ? i : j))
        line(p->code, "%s = vf_accumulate_half(%s, %s, %s);", sum, sum, x, w);
      else
        line(p->code, "%s = %s;", sum, product_add(p, x, w, sum));
    }
  }
}

// Steps over `count` terms of the innermost mode, from `first` on.
static void print_steps(Printer *p, const Tile *tile, Index first, int64_t count) {
  const Contraction *plan = tile->plan;
  int64_t depth = plan->product.depth, stride = contraction_run(plan).stride;
  int64_t steps = ceil_div(count, depth);
  bool overlap = tile->rows > 1 && visibly_overlap(p, tile->x[0], tile->x[1]);
  for (int64_t term = 0, each; term < count; term += each) {
    each =
        plan->product.pairs_terms && term % PAIRING_PERIOD == 0 ? 2 : depth / plan->product.parts;
    Terms terms = {index_plus(first, term * stride), min64(count - term, each)};
    Tile in_hand = overlap ? hide_rows(p, *tile, &terms) : *tile;
    if (reads_x_in_place(tile))
      print_step_in_place(p, &in_hand, term, terms);
    else
      print_step(p, &in_hand, term / depth, (int)(term % depth / each), terms);
  }
  line(p->code, "panel += " I64 ";", steps * tile->w_row_stride);
  if (plan->prefetch)
    print_prefetches(p, tile, steps);
}

static Index open_depth_loop(Printer *p, const Tile *tile, int mode, Index end, int64_t step) {
  bool blocked = mode == 0 && (tile->plan->depth_block ||
                               contraction_share(tile->plan, p->kernel->units.run) < 1);
  return open_loop_over(p, format(p->ctx, "k%d", mode),
                        blocked ? tile->depth_block : (Interval){.end = end}, step, STAY_ROLLED);
}

void open_if_last_block(Printer *p, const Tile *tile) {
  const Index last =
      index_subtract(p->ctx, size_index(p, tile->plan->live_depth), tile->block_terms);
  open_block(p->code, "if (%s >= %s)", index_text(p->ctx, tile->depth_block.first),
             index_text(p->ctx, last));
}

// Walks `extent` terms of the innermost mode, from `offset` on.
static void print_run(Printer *p, const Tile *tile, Index offset, int64_t extent) {
  const Contraction *plan = tile->plan;
  int last = plan->depth.count - 1;
  int64_t stride = plan->depth.modes[last].stride;
  const int64_t turn = turn_terms(plan);
  const int64_t looped = extent > turn ? whole_turns(p, index_constant(extent)).constant : 0;
  if (looped) {
    Index k = open_depth_loop(p, tile, last, index_constant(looped), turn);
    print_steps(p, tile, index_move(p->ctx, offset, k, stride), turn);
    close_block(p->code);
  }
  if (looped < extent) {
    bool guarded = last == 0 && plan->depth_block;
    if (guarded)
      open_if_last_block(p, tile);
    print_steps(p, tile, index_plus(offset, looped * stride), extent - looped);
    if (guarded)
      close_block(p->code);
  }
}

static void print_staged_run(Printer *p, const Tile *tile, Index offset, int64_t extent) {
  Pieces piece = pieces_of_run("first", extent, tile->plan->staged_terms);
  while (next_piece(p, &piece)) {
    Index first = index_add(p->ctx, offset, piece.index);
    Cursor *rows = NEW_ARRAY(p->ctx, Cursor, tile->rows);
    for (int64_t r = 0; r < tile->rows; r++)
      rows[r] = cursor_move(p, tile->x[r], first, 1);
    Tile staged = *tile;
    staged.x = product_stage(p, rows, tile->rows, piece.count);
    print_run(p, &staged, index_constant(0), piece.count);
  }
}

// Whole turns, and then single terms.
static void print_live_run(Printer *p, const Tile *tile) {
  const Contraction *plan = tile->plan;
  const int64_t stride = contraction_run(plan).stride, turn = turn_terms(plan);
  const Index depth = size_index(p, plan->live_depth), looped = whole_turns(p, depth);
  print_steps(p, tile, index_times(p->ctx, open_depth_loop(p, tile, 0, looped, turn), stride),
              turn);
  close_block(p->code);
  if (index_equal(looped, depth))
    return;
  if (plan->depth_block)
    open_if_last_block(p, tile);
  const Index k = open_loop_over(p, "k0", (Interval){looped, depth}, 1, STAY_ROLLED);
  print_steps(p, tile, index_times(p->ctx, k, stride), 1);
  close_loops(p, 1 + (plan->depth_block != 0));
}

typedef const char *SumName(Printer *p, int64_t row, int64_t vector);

// Between rows of sums and the small matrices that an instruction for two rows keeps them in.
static void transpose_pairs(Printer *p, const Tile *tile, SumName *name) {
  for (int64_t r = 0; product_rows(&tile->plan->product) > 1 && r < tile->rows; r += 2)
    for (int64_t v = 0; v < tile->vectors; v++)
      line(p->code, "vi_transpose_halves(&%s, &%s);", name(p, r, v), name(p, r + 1, v));
}

static void start_run(Printer *p, const Tile *tile) {
  const DType dtype = tile->plan->product.sum_dtype;
  for (int64_t v = 0; v < tile->vectors; v++) {
    Text others = text_new(p->ctx);
    for (int64_t r = 1; r < summed_rows(tile); r++)
      text_printf(&others, ", %s = %s", run_sum_name(p, r, v), run_sum_name(p, 0, v));
    list_line(p->code, "%s %s = %s%s;", value_type(p, dtype), run_sum_name(p, 0, v),
              fold_identity(p, OP_ADD, dtype), text_string(&others));
  }
}

static void add_scaled_run(Printer *p, const Tile *tile, Index run) {
  const Cursor scales = cursor_move(p, tile->point[tile->plan->scales], run, p->lanes);
  const int64_t apart = tile->plan->depth.modes[0].extent * p->lanes;
  transpose_pairs(p, tile, run_sum_name);
  for (int64_t v = 0; v < tile->vectors; v++) {
    const char *scale =
        define(p, DT_F32, load(p, DT_F32, cursor_plus(scales, v * apart), 1, p->lanes));
    for (int64_t r = 0; r < tile->rows; r++) {
      const char *sum = run_sum_name(p, r, v);
      if (tile->plan->product.sum_dtype != DT_F32)
        sum = format(p->ctx, "vf_from_i32(%s)", sum);
      line(p->code, "%s = vf_fma(%s, %s, %s);", sum_name(p, r, v), sum, scale, sum_name(p, r, v));
    }
  }
}

static void print_run_between_zeros(Printer *p, const Tile *tile, Index offset, int64_t extent) {
  const ZeroRows *zeros = &tile->plan->zero_rows;
  const int64_t counts[] = {zeros->leading, extent - zeros->leading - zeros->trailing,
                            zeros->trailing};
  const uint64_t idle_rows[] = {1, 0, (uint64_t)1 << (tile->rows - 1)};
  Tile part = *tile;
  for (int i = 0; i < COUNT_OF(counts); i++) {
    part.idle_rows = idle_rows[i];
    print_run(p, &part, offset, counts[i]);
    offset = index_plus(offset, counts[i]);
  }
}

static void print_depth(Printer *p, const Tile *tile) {
  const Mode *modes = tile->plan->depth.modes;
  int last = tile->plan->depth.count - 1;
  Index offset = index_constant(0), k = offset;
  for (int mode = 0; mode < last; mode++) {
    k = open_depth_loop(p, tile, mode, index_constant(modes[mode].extent), 1);
    offset = index_move(p->ctx, offset, k, modes[mode].stride);
  }
  if (tile->plan->scales)
    start_run(p, tile);
  const int64_t done = print_assembly_run(p, tile, offset);
  if (done < modes[last].extent)
    (tile->plan->staged_terms ? print_staged_run : print_run_between_zeros)(
        p, tile, index_plus(offset, done), modes[last].extent - done);
  if (tile->plan->scales)
    add_scaled_run(p, tile, k);
  close_loops(p, last);
}

// Rows of x that lie at fixed distances share one pointer. Otherwise each has its own.
Cursor *find_x_rows(Printer *p, const Tile *tile) {
  Cursor *rows = NEW_ARRAY(p->ctx, Cursor, tile->rows), *x = NEW_ARRAY(p->ctx, Cursor, tile->rows);
  bool is_rigid = true;
  for (int64_t r = 0; r < tile->rows; r++) {
    rows[r] = in_tile(p, tile, OPERAND_X, index_constant(r));
    is_rigid &= index_differs_by_constant(rows[r].index, rows[0].index);
  }
  for (int64_t r = 0; r < tile->rows; r++)
    if (r > 0 && is_rigid)
      x[r] = cursor_plus(x[0], rows[r].index.constant - rows[0].index.constant);
    else if (r > 0 && visibly_overlap(p, rows[r - 1], rows[r]))
      x[r] = hidden(p, rows[r]);
    else
      x[r] = cursor_fix(p, rows[r], OPERAND_X);
  return x;
}

static void join_ways(Printer *p, const Tile *tile) {
  const int64_t rows = tile->plan->scales ? tile->rows : summed_rows(tile);
  for (int way = 1; way < tile->plan->ways; way++)
    for (int64_t i = 0; i < rows * tile->vectors; i++) {
      const char *sum = sum_name(p, i / tile->vectors, i % tile->vectors);
      line(p->code, "%s = %s;", sum,
           operate(p, OP_ADD, p->kernel->fold_dtype, sum, way_name(p, sum, way)));
    }
}

static void declare_operands(Printer *p, const Tile *tile) {
  const bool in_place = reads_x_in_place(tile);
  const int64_t held = in_place ? tile->vectors * (1 + tile->plan->product.pairs_terms)
                                : min64(x_registers(tile), w_registers(tile));
  Text names = text_new(p->ctx);
  for (int64_t i = 0; i < held; i++)
    text_printf(&names, "%sheld" I64, i ? ", " : "", i);
  line(p->code, "%s %s%s;", product_type(p), text_string(&names), in_place ? "" : ", next");
}

static void print_pairs_if_they_suit(Printer *p, const Tile *tile) {
  Contraction plan = *tile->plan;
  plan.product.pairs_terms = false;
  Tile unpaired = *tile;
  unpaired.plan = &plan;
  open_if_pairs(p, tile);
  print_depth(p, tile);
  next_block(p->code, "else");
  print_depth(p, &unpaired);
  close_block(p->code);
}

void print_terms(Printer *p, const Tile *tile) {
  if (assembly_terms(tile) < contraction_run(tile->plan).extent)
    declare_operands(p, tile);
  enter_assembly(p, tile);
  if (!tile->plan->scales)
    transpose_pairs(p, tile, sum_name);
  (tile->plan->live_depth.extent ? print_live_run
   : tile->plan->may_not_pair    ? print_pairs_if_they_suit
                                 : print_depth)(p, tile);
  leave_assembly(p, tile);
  join_ways(p, tile);
  if (!tile->plan->scales)
    transpose_pairs(p, tile, sum_name);
}
