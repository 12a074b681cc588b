// The kernels whose items work alone: each computes one element, or goes through one line.
#include "gpu/printer.h"

static const Cursor *define_place(Printer *p, Index point) {
  return point_at(p, p->start, point, 0, p->kernel->rank);
}

void print_gpu_map(Printer *p, const Launch *launch) {
  print_store(p, (Site){define_place(p, define_point(p, launch)), .count = 1});
}

void print_gpu_border(Printer *p, const Launch *launch) {
  const Index point = define_point(p, launch);
  const char *value = print_term(p, p->kernel->value, (Site){p->start, .count = 1});
  int64_t first = 0;
  for (int i = 0; i < p->kernel->as.border.count; i++) {
    const Layout *slab = &p->kernel->as.border.items[i];
    const int64_t count = layout_count(slab);
    const int blocks = open_if_within(p, index_plus(point, -first), count);
    const Index place = define_index_as(p, format(p->ctx, "place%d", i),
                                        index_expression(p->ctx, index_plus(point, -first)),
                                        (Bounds){0, count - 1});
    const Cursor y = cursor_move(p, p->start[OPERAND_Y], layout_at(p, slab, place), 1);
    line(p->code, "%s = %s;", element(p, cursor_plus(y, slab->offset)), value);
    close_loops(p, blocks);
    first += count;
  }
}

// Windows

static const char *fold_tap(Printer *p, const char *x, Cursor weight) {
  const Sliding *sliding = &p->kernel->as.sliding;
  const DType dtype = p->kernel->fold_dtype;
  if (sliding->weighted) {
    const DType stored = p->kernel->operands.items[OPERAND_W].dtype;
    return multiply_add(p, dtype, x, define(p, dtype, load_as(p, stored, dtype, weight, 0, 1)),
                        "sum");
  }
  if (dtype == DT_F32 && sliding->combine != OP_ADD)
    return format(p->ctx, "vf_%s_number(sum, %s)", op_info(sliding->combine)->name, x);
  return operate(p, sliding->combine, dtype, "sum", x);
}

void print_gpu_sliding(Printer *p, const Launch *launch) {
  Context *ctx = p->ctx;
  const Kernel *kernel = p->kernel;
  const Sliding *sliding = &kernel->as.sliding;
  const Window *window = &sliding->window;
  const DType dtype = kernel->fold_dtype;
  const Index point = define_point(p, launch);
  Site site = {define_place(p, point), .count = 1};
  line(p->code, "%s sum = %s;", dtype_c_name(dtype), print_seed(p, sliding->combine, site));

  const int64_t extents[] = {sliding->height.bound, sliding->width.bound};
  const int64_t strides[] = {sliding->row_stride, sliding->column_stride};
  Cursor x = site.point[OPERAND_X];
  Index tap = {0};
  Guard inside = {0};
  Nest taps = {0};
  for (int axis = 0; axis < 2; axis++) {
    const Index k =
        nest_loop(p, &taps, axis ? "across" : "down", index_constant(window->size[axis]));
    const Index reach =
        index_plus(index_times(ctx, k, window->dilation[axis]), -window->before[axis]);
    const Index output = index_digit(ctx, point, kernel->extents, 0, kernel->rank, AXIS_ROW + axis);
    guard_within(p, &inside, index_move(ctx, reach, output, window->stride[axis]), extents[axis]);
    x = cursor_move(p, x, reach, strides[axis]);
    tap = index_move(ctx, k, tap, window->size[axis]);
  }
  const char *value = load_as(p, kernel->operands.items[OPERAND_X].dtype, dtype, x, 0, 1);
  Cursor weight = {0};
  if (sliding->weighted) {
    value = guarded(p, inside, value, integer_literal(p, dtype, window->pad_value));
    weight = cursor_move(p, site.point[OPERAND_W], tap, sliding->tap_stride);
  } else {
    taps.depth += open_guard(p, inside);
  }
  line(p->code, "sum = %s;", fold_tap(p, define(p, dtype, value), weight));
  close_nest(p, &taps);
  site.folded = "sum";
  print_store(p, site);
}

// Ops that index by data, or run in sequence. Their operands are as emit/kernels/plain.c has them.

static const char *element_at(Printer *p, int operand, Index index) {
  return element(p, cursor_move(p, p->start[operand], index, 1));
}

static const char *in_table(Printer *p, int operand, Index index) {
  return element_at(p, operand, layout_at(p, &p->kernel->as.plain.table, index));
}

static Index clamped(Printer *p, const char *name, int operand, Index index, int64_t last) {
  if (last == 0)
    return index_constant(0);
  return define_index_as(
      p, name, format(p->ctx, "vi_clamp(%s, 0, " I64 ")", element_at(p, operand, index), last),
      (Bounds){0, last});
}

static void print_gather(Printer *p, const Node *node, Index point) {
  Context *ctx = p->ctx;
  const int64_t *dims = node->shape.dims, rows = node->operands[0]->shape.dims[2];
  const Index which = index_move(ctx, index_digit(ctx, point, dims, 0, 4, 2),
                                 index_digit(ctx, point, dims, 0, 4, 0), dims[2]);
  const Index row = index_move(ctx, clamped(p, "row", OPERAND_X + 1, which, rows - 1),
                               index_quotient(ctx, point, dims[2] * dims[3]), rows);
  line(p->code, "%s = %s;", element_at(p, OPERAND_Y, point),
       in_table(p, OPERAND_X, index_move(ctx, index_remainder(ctx, point, dims[3]), row, dims[3])));
}

static void print_scatter(Printer *p, const Node *node, Index column) {
  enum { INDICES = OPERAND_X, UPDATES };
  const int64_t rows = node->shape.dims[0], width = node->shape.dims[1];
  const Index j = open_loop(p, "j", index_constant(node_count(node->operands[1])));
  // The bounds are those that hold where it is used.
  const Index row = define_index_as(p, "row", element_at(p, INDICES, j), (Bounds){0, rows - 1});
  open_block(p->code, "if (row >= 0 && row < " I64 ")", rows);
  const char *place = in_table(p, OPERAND_Y, index_move(p->ctx, column, row, width));
  const char *update = element_at(p, UPDATES, index_move(p->ctx, column, j, width));
  line(p->code, "%s = %s;", place,
       node->as.combine == OP_NONE ? update
                                   : operate(p, node->as.combine, node->dtype, place, update));
  close_loops(p, 2);
}

static void print_dynamic(Printer *p, const Node *node, Index point) {
  Context *ctx = p->ctx;
  const bool updates = node->op == OP_DYNAMIC_UPDATE;
  const Shape *whole = &node->operands[0]->shape;
  const int64_t *block = (updates ? node->operands[1] : node)->shape.dims;
  Index place = {0};
  for (int axis = 0; axis < whole->rank; axis++) {
    const Index first = clamped(p, format(ctx, "first%d", axis), OPERAND_X + 1 + axis,
                                index_constant(0), whole->dims[axis] - block[axis]);
    place =
        index_move(ctx, index_add(ctx, first, index_digit(ctx, point, block, 0, whole->rank, axis)),
                   place, whole->dims[axis]);
  }
  line(p->code, "%s = %s;",
       updates ? in_table(p, OPERAND_Y, place) : element_at(p, OPERAND_Y, point),
       updates ? element_at(p, OPERAND_X, point) : in_table(p, OPERAND_X, place));
}

// Element `k` of the line that is a point's.
static Index along_line(Printer *p, const Node *node, Index point, Index k) {
  const Shape *shape = &node->operands[0]->shape;
  const int64_t inner = shape_product(shape, node->as.fold.axis + 1, shape->rank);
  const Index outer =
      index_move(p->ctx, k, index_quotient(p->ctx, point, inner), shape->dims[node->as.fold.axis]);
  return index_move(p->ctx, index_remainder(p->ctx, point, inner), outer, inner);
}

static void print_arg_reduce(Printer *p, const Node *node, Index point) {
  const DType dtype = node->operands[0]->dtype;
  line(p->code, "%s best = %s;", dtype_c_name(dtype),
       element_at(p, OPERAND_X, along_line(p, node, point, index_constant(0))));
  line(p->code, "int found = 0;");
  const Index k =
      open_loop(p, "k", index_constant(node->operands[0]->shape.dims[node->as.fold.axis]));
  const char *x = define(p, dtype, element_at(p, OPERAND_X, along_line(p, node, point, k)));
  line(p->code, "if (%s %c best)", x, node->as.fold.combine == OP_MAX ? '>' : '<');
  line(p->code, "  best = %s, found = k;", x);
  close_loops(p, 1);
  line(p->code, "%s = found;", element_at(p, OPERAND_Y, point));
}

static void print_iota(Printer *p, const Node *node, Index point) {
  (void)node;
  line(p->code, "%s = point;", element_at(p, OPERAND_Y, point));
}

void print_gpu_plain(Printer *p, const Launch *launch) {
  static void (*const printers[OP_COUNT])(Printer *, const Node *, Index) = {
      [OP_IOTA] = print_iota,
      [OP_ARG_REDUCE] = print_arg_reduce,

      [OP_GATHER] = print_gather,
      [OP_SCATTER] = print_scatter,
      [OP_DYNAMIC_SLICE] = print_dynamic,
      [OP_DYNAMIC_UPDATE] = print_dynamic,
  };
  const Node *node = p->kernel->as.plain.node;
  printers[node->op](p, node, define_point(p, launch));
}
