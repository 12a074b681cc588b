// Addresses and loops.
#include "emit/printer.h"

#include <assert.h>

#include "base/integer.h"
#include "base/words.h"

Index size_index(const Printer *p, Dim dim) {
  for (int i = 0; i < p->kernel->sizes.count; i++)
    if (dim_equal(p->kernel->sizes.items[i], dim))
      return p->sizes[i];
  assert(!dim.extent);
  return index_constant(dim.bound);
}

static const char *index_type(const Printer *p) { return p->has_int_indices ? "int" : "ptrdiff_t"; }

Index define_index_as(Printer *p, const char *name, const char *value, Bounds bounds) {
  line(p->code, "const %s %s = %s;", index_type(p), name, value);
  Symbol *symbol = symbol_new(p->ctx, name);
  PUSH(p->ctx, &p->named_indices, (NamedIndex){symbol, p->code->text.size, p->code->depth});
  return index_variable(p->ctx, symbol, bounds);
}

Index define_index(Printer *p, const char *name, Index value) {
  if (index_is_constant(value))
    return value;
  return define_index_as(p, name, index_expression(p->ctx, value), index_bounds(value));
}

Cursor cursor_move(Printer *p, Cursor cursor, Index steps, int64_t stride) {
  return (Cursor){cursor.base, index_move(p->ctx, cursor.index, steps, stride)};
}

Cursor cursor_plus(Cursor cursor, int64_t elements) {
  return (Cursor){cursor.base, index_plus(cursor.index, elements)};
}

const char *address(Printer *p, Cursor cursor) {
  return index_address(p->ctx, cursor.base, cursor.index);
}

const char *element(Printer *p, Cursor cursor) {
  return format(p->ctx, "%s[%s]", symbol_use(cursor.base), index_expression(p->ctx, cursor.index));
}

Cursor define_pointer(Printer *p, const char *name, Cursor cursor, int operand) {
  line(p->code, "%s%s *%s = %s;", operand == OPERAND_Y ? "" : "const ",
       dtype_c_name(p->kernel->operands.items[operand].dtype), name, address(p, cursor));
  return (Cursor){.base = symbol_new(p->ctx, name)};
}

const char *pointer_name(Printer *p, int operand) {
  return format(p->ctx, "%s_at%d", p->kernel->operands.items[operand].name, p->pointers[operand]++);
}

Cursor cursor_fix(Printer *p, Cursor cursor, int operand) {
  if (index_is_constant(cursor.index))
    return cursor;
  return define_pointer(p, pointer_name(p, operand), cursor, operand);
}

Cursor *point_copy(Printer *p, const Cursor *point) {
  return duplicate(p->ctx, point, (size_t)p->kernel->operands.count * sizeof *point);
}

Cursor *point_move(Printer *p, const Cursor *point, int axis, Index steps) {
  Cursor *moved = point_copy(p, point);
  for (int i = 0; i < p->kernel->operands.count; i++)
    moved[i] = cursor_move(p, point[i], steps, p->kernel->operands.items[i].strides[axis]);
  return moved;
}

Cursor *point_fix(Printer *p, const Cursor *point, int first, int end) {
  Cursor *fixed = point_copy(p, point);
  for (int i = first; i < end; i++)
    fixed[i] = cursor_fix(p, point[i], i);
  return fixed;
}

static Bounds counter_bounds(Context *ctx, Interval interval, int64_t step) {
  int64_t least = index_bounds(interval.first).least;
  int64_t most = max64(index_bounds(interval.end).most - 1, least);
  if (least >= 0 && index_is_constant(index_remainder(ctx, interval.first, step)))
    most -= (most - least) % step;
  return (Bounds){least, most};
}

static bool is_linear(Index index) {
  for (int i = 0; i < index.count; i++)
    if (index.addends[i].atom->kind != ATOM_VARIABLE)
      return false;
  return true;
}

Index open_loop_over(Printer *p, const char *name, Interval interval, int64_t step,
                     Unrolling unrolling) {
  const char *first = index_expression(p->ctx, interval.first);
  const char *end = index_text(p->ctx, interval.end);
  // GCC warns of a pragma on a loop whose test branches, as a division does under its sanitizer.
  if (unrolling == STAY_ROLLED && !is_linear(interval.end)) {
    first = format(p->ctx, "%s, %s_stop = %s", first, name, end);
    end = format(p->ctx, "%s_stop", name);
  }
  open_block(p->code, "%sfor (%s %s = %s; %s < %s; %s%s)",
             unrolling == STAY_ROLLED ? "ROLLED " : "", index_type(p), name, first, name, end, name,
             step == 1 ? "++" : format(p->ctx, " += " I64, step));
  return index_variable(p->ctx, symbol_new(p->ctx, name), counter_bounds(p->ctx, interval, step));
}

Index open_loop(Printer *p, const char *name, Index count) {
  return open_loop_over(p, name, (Interval){.end = count}, 1, MAY_UNROLL);
}

Index open_rolled_loop(Printer *p, const char *name, Index count) {
  return open_loop_over(p, name, (Interval){.end = count}, 1, STAY_ROLLED);
}

void close_loops(Printer *p, int count) {
  for (int i = 0; i < count; i++)
    close_block(p->code);
}

Index nest_loop(Printer *p, Nest *nest, const char *name, Index count) {
  if (index_is(count, 1))
    return index_constant(0);
  nest->depth++;
  return open_loop(p, name, count);
}

Nest open_axes(Printer *p, const Cursor *point, int from, int to) {
  Nest nest = {.point = point};
  for (int axis = from; axis < to; axis++) {
    nest.index[axis] = nest_loop(p, &nest, format(p->ctx, "i%d", axis), p->extents[axis]);
    nest.point = point_move(p, nest.point, axis, nest.index[axis]);
  }
  return nest;
}

Index live_units(Printer *p, int from, int to, int64_t tiles, Index live_tiles) {
  if (from == to)
    return live_tiles;
  return index_times(p->ctx, p->extents[from], kernel_points(p->kernel, from + 1, to) * tiles);
}

// Once a digit is dead, so are all the units up to where it next starts again.
static void skip_dead_digit(Printer *p, Index unit, int64_t weight, int64_t extent, Index live) {
  Context *ctx = p->ctx;
  if (index_is(live, extent))
    return;
  const Index digit = index_remainder(ctx, index_quotient(ctx, unit, weight), extent);
  const Index round = index_quotient(ctx, unit, weight * extent);
  open_block(p->code, "if (%s >= %s)", index_text(ctx, digit), index_text(ctx, live));
  if (weight * extent > 1)
    line(p->code, "%s = %s;", index_text(ctx, unit),
         index_expression(
             ctx, index_move(ctx, index_constant(weight * extent - 1), round, weight * extent)));
  line(p->code, "continue;");
  close_block(p->code);
}

void skip_dead_units(Printer *p, Index unit, int from, int to, int64_t tiles, Index live_tiles) {
  for (int axis = from + 1; axis < to; axis++)
    skip_dead_digit(p, unit, kernel_points(p->kernel, axis + 1, to) * tiles,
                    p->kernel->extents[axis], p->extents[axis]);
  if (from < to)
    skip_dead_digit(p, unit, 1, tiles, live_tiles);
}

Nest open_units(Printer *p, int to) {
  if (!p->kernel->ranged)
    return open_axes(p, p->start, 0, to);
  Nest nest = {.point = p->start, .depth = 1};
  const Index one = index_constant(1);
  const Interval live = {p->range.first,
                         index_min(p->ctx, p->range.end, live_units(p, 0, to, 1, one))};
  Index unit = open_loop_over(p, "unit", live, 1, MAY_UNROLL);
  skip_dead_units(p, unit, 0, to, 1, one);
  for (int axis = 0; axis < to; axis++) {
    nest.index[axis] = index_digit(p->ctx, unit, p->kernel->extents, 0, to, axis);
    nest.point = point_move(p, nest.point, axis, nest.index[axis]);
  }
  return nest;
}

void close_nest(Printer *p, const Nest *nest) { close_loops(p, nest->depth); }

// Opens a loop over the part of an interval that lies in the kernel's range.
static void open_piece_loop(Printer *p, Pieces *pieces, Interval interval) {
  Context *ctx = p->ctx;
  if (pieces->unit) {
    interval.first = index_max(ctx, index_times(ctx, p->range.first, pieces->unit), interval.first);
    interval.end =
        define_index(p, format(ctx, "%s_end", pieces->name),
                     index_min(ctx, index_times(ctx, p->range.end, pieces->unit), interval.end));
  }
  pieces->index = open_loop_over(p, pieces->name, interval, pieces->count, STAY_ROLLED);
  pieces->is_open = true;
}

static void open_whole_pieces(Printer *p, Pieces *pieces, int64_t covered) {
  pieces->count = pieces->width;
  const Index end = index_min(p->ctx, pieces->live, index_constant(covered));
  if (pieces->unit || !index_is(end, pieces->width)) {
    open_piece_loop(p, pieces, (Interval){.end = end});
  } else if (covered < pieces->extent) {
    open_block(p->code, "/* the first " I64 " */", pieces->width);
    pieces->is_open = true;
  }
}

static void open_rest(Printer *p, Pieces *pieces, int64_t covered) {
  Context *ctx = p->ctx;
  pieces->index = index_constant(covered);
  pieces->count = pieces->extent - covered;
  Strings conditions = {0};
  if (pieces->unit) {
    const char *end = index_text(ctx, p->range.end);
    PUSH(ctx, &conditions,
         format(ctx, "%s < %s && %s == " I64, index_text(ctx, p->range.first), end, end,
                p->kernel->range));
  }
  if (index_bounds(pieces->live).least <= covered)
    PUSH(ctx, &conditions, format(ctx, "%s > " I64, index_text(ctx, pieces->live), covered));
  pieces->is_open = conditions.count || covered > 0;
  if (conditions.count)
    open_block(p->code, "if (%s)", join(ctx, conditions, " && "));
  else if (pieces->is_open)
    open_block(p->code, "/* the last " I64 " */", pieces->count);
}

Pieces pieces_of_axis(const Printer *p, const char *name, int axis, int64_t width) {
  return (Pieces){name, p->kernel->extents[axis], p->extents[axis], .width = width};
}

Pieces pieces_of_run(const char *name, int64_t extent, int64_t width) {
  return (Pieces){name, extent, index_constant(extent), .width = width};
}

bool next_piece(Printer *p, Pieces *pieces) {
  enum { START, IN_WHOLE, IN_REST };
  const int64_t covered = pieces->extent / pieces->width * pieces->width;
  if (pieces->is_open)
    close_block(p->code);
  pieces->is_open = false;
  if (pieces->stage == START && covered > 0) {
    pieces->stage = IN_WHOLE;
    open_whole_pieces(p, pieces, covered);
    return true;
  }
  if (pieces->stage == IN_REST || covered == pieces->extent)
    return false;
  pieces->stage = IN_REST;
  open_rest(p, pieces, covered);
  return true;
}
