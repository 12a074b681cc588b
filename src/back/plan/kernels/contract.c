// Contractions: every matmul and every convolution but the depthwise ones. They differ only in
// their Factors, which say where a point's terms are.
#include "plan/planner.h"

#include <assert.h>
#include <stdlib.h>

#include "base/integer.h"
#include "ir/quantize.h"

enum { MOST_FACTOR_MODES = 6 }; // leaves loops for the other operands

// Puts the axes along which w moves first, and the columns last. Returns how many the first are.
static int order_axes(Kernel *kernel, int64_t columns) {
  if (columns == 1)
    insert_axis(kernel, kernel->rank);
  int batch_axes = 0;
  for (int axis = 0; axis < kernel->rank - 1; axis++)
    if (kernel->operands.items[OPERAND_W].strides[axis])
      move_axis(kernel, axis, batch_axes++);
  if (batch_axes == kernel->rank - 1)
    insert_axis(kernel, batch_axes);
  return batch_axes;
}

static bool is_inner_product(const Cpu *cpu, const Factors *factors) {
  const Layout *depth = &factors->depth;
  Mode run = depth->count ? depth->modes[depth->count - 1] : (Mode){1, 1};
  return factors->columns == 1 && factors->x.buffer->dtype == DT_F32 &&
         factors->w.buffer->dtype == DT_F32 && factors->w_row_stride == 1 && run.stride == 1 &&
         run.extent >= 2 * (int64_t)cpu->lanes && cpu->lanes > 1;
}

// Narrow weights of a float product are widened as each tile loads them, unless so many rows
// share them that widening them all beforehand, into the arena, costs less.
static DType weights_as_read(const Draft *draft, const Factors *factors, int batch_axes) {
  enum { MANY_ROWS = 48 };
  const Kernel *kernel = draft->kernel;
  const Cpu *cpu = draft->planner->cpu;
  const Buffer *w = factors->w.buffer;
  if (factors->winograd)
    return winograd_point_dtype(w->dtype);
  if (factors->x.buffer->dtype == DT_F16 && cpu->has_float16_dot)
    return w->dtype;
  bool widens = kernel->fold_dtype == DT_F32 && w->data && !cpu->is_microcontroller &&
                kernel_points(kernel, batch_axes, kernel->rank - 1) >= MANY_ROWS &&
                w->count * dtype_size(DT_F32) <= cpu->l2_bytes;
  return widens ? DT_F32 : w->dtype;
}

static bool holds_int4(const Factors *factors, int64_t run) {
  enum { FEWEST_WEIGHTS = 1024, SHORTEST_RUN = 8 };
  const Buffer *w = factors->w.buffer;
  return w->dtype == DT_I8 && !factors->winograd && w->count >= FEWEST_WEIGHTS &&
         run >= SHORTEST_RUN && are_int4(w->data, w->count);
}

// Whether two neighbouring terms of a run always fit in int16, whatever uint8 they are multiplied
// by.
static bool has_small_pairs(const Factors *factors, int64_t run) {
  const Access w = factors->w;
  if (w.buffer->dtype != DT_I8 || w.buffer->trained_from || w.layout.count != 1 ||
      w.layout.modes[0].stride)
    return false;
  for (int64_t row = 0, rows = layout_count(&factors->depth); row < rows; row++) {
    const int8_t *terms =
        (const int8_t *)w.buffer->data + w.layout.offset + row * factors->w_row_stride;
    for (int64_t column = 0; row % run % 2 && column < factors->columns; column++) {
      const int64_t at = column * factors->w_column_stride;
      if (abs(terms[at] + terms[at - factors->w_row_stride]) > INT16_MAX / UINT8_MAX)
        return false;
    }
  }
  return true;
}

// Bytes are summed as integers within each block, unless they would have to change their sign.
static Product product_in_blocks(const Cpu *cpu, DType x_dtype, bool packable, int64_t block) {
  const Product integers = product_choose(cpu, x_dtype, DT_I8, DT_I32, packable);
  return dtype_size(x_dtype) == 1 && !integers.x_offset && block <= INT16_MAX
             ? integers
             : product_choose(cpu, x_dtype, DT_I8, DT_F32, packable);
}

static Product choose_product(const Draft *draft, const Factors *factors, int batch_axes) {
  const Planner *planner = draft->planner;
  const Contraction *contraction = &draft->kernel->as.contraction;
  const Mode run = contraction_run(contraction);
  const DType x_dtype = factors->x.buffer->dtype;
  const bool packable = !factors->live_depth.extent && factors->w.buffer->data && run.stride == 1;
  const bool is_int4 = packable && holds_int4(factors, run.extent);
  Product product =
      factors->scales
          ? product_in_blocks(planner->cpu, x_dtype, packable, run.extent)
          : product_choose(planner->cpu, x_dtype,
                           is_int4 ? DT_I8 : weights_as_read(draft, factors, batch_axes),
                           draft->kernel->fold_dtype, packable);
  if (factors->balance)
    product_pair_terms(&product);
  if (is_int4)
    product_read_nibbles(&product, planner->cpu, layout_count(&contraction->depth));
  else if (packable && !factors->scales && cpu_has_small_quads(planner->cpu) &&
           has_small_pairs(factors, run.extent))
    product_take_small_quads(&product, planner->cpu);
  if (planner->options.packs_quads)
    product_read_quads(&product);
  if (packable && !factors->scales)
    product_take_runs(&product, planner->cpu,
                      kernel_points(draft->kernel, batch_axes, draft->kernel->rank - 1),
                      run.extent);
  return product;
}

// A balanced row is followed by its excess and its scale.
static void add_balance(Draft *draft, const Balance *balance) {
  Kernel *kernel = draft->kernel;
  Contraction *contraction = &kernel->as.contraction;
  contraction->balance = draft_operand(draft, "balance", balance->columns);
  contraction->may_not_pair = balance->may_not_suit;
  LAST(kernel->operands).strides[kernel->rank - 1] = 1;
  LAST(kernel->operands).above = 2 * kernel->extents[kernel->rank - 1];
  kernel->operands.items[OPERAND_X].above += 2;
}

// They count only if the loops have kept the window's rows, and the output's, as they were.
static void find_zero_rows(Kernel *kernel, ZeroRows rows) {
  Contraction *contraction = &kernel->as.contraction;
  if (!rows.height || contraction->product.x_offset || contraction->product.depth == 1)
    return;
  const int64_t step = contraction->depth.modes[0].stride / rows.dilation * rows.stride;
  for (rows.axis = 0; rows.axis < kernel->rank - 2; rows.axis++)
    if (kernel->extents[rows.axis] == rows.outputs &&
        kernel->operands.items[OPERAND_X].strides[rows.axis] == step)
      contraction->zero_rows = rows;
}

// gpu/ chooses the tiles.
static void finish_tiled(Draft *draft, const Node *anchor, const Factors *factors, int batch_axes) {
  Kernel *kernel = draft->kernel;
  kernel->kind = KERNEL_TILED;
  kernel->as.tiled = (Tiled){factors->depth, batch_axes, factors->w_row_stride,
                             factors->w_column_stride, anchor->op == OP_CONV ? anchor : NULL};
  for (int i = OPERAND_X; i <= OPERAND_W; i++)
    kernel->operands.items[i].above = buffer_at(kernel, i)->count;
  kernel->flops =
      2 * (double)kernel_points(kernel, 0, kernel->rank) * (double)layout_count(&factors->depth);
  draft_finish(draft);
}

// Leaving them out cuts a run in three, and only between turns.
static void settle_zero_columns(Kernel *kernel) {
  const Contraction *plan = &kernel->as.contraction;
  ZeroRows *zeros = &kernel->as.contraction.zero_rows;
  const Units *units = &kernel->units;
  const int64_t turn = (int64_t)plan->unroll * plan->product.depth,
                run = contraction_run(plan).extent;
  if (units->run != zeros->axis + 1 || units->tiles.count > 1 ||
      units->tiles.size != zeros->width || zeros->width == 1 || product_rows(&plan->product) > 1 ||
      plan->staged_terms || zeros->leading % turn || zeros->trailing % turn || run % turn ||
      zeros->leading + zeros->trailing >= run)
    zeros->leading = zeros->trailing = 0;
}

void plan_contraction(Draft *draft, const Group *group, Access y, const Factors *factors) {
  if (group && group->anchor->dtype == DT_F32 && !node_meets_sizes(group->anchor) &&
      is_inner_product(draft->planner->cpu, factors)) {
    plan_inner_products(draft, group, y, factors);
    return;
  }
  const Factors paired = pair_terms(draft, factors, y.layout.live);
  factors = &paired;
  Kernel *kernel = draft->kernel;
  Contraction *contraction = &kernel->as.contraction;
  bool admitted =
      cuts_admit(&draft->cuts, &factors->x.layout) && cuts_admit(&draft->cuts, &factors->w.layout);
  assert(admitted);
  (void)admitted;
  draft_output(draft, y);
  draft_operand(draft, "input", factors->x);
  draft_operand(draft, "weights", factors->w);
  kernel->value =
      group ? draft_expression(draft, group, group->root) : draft_folded(draft, y.buffer->dtype);
  draft_loops(draft);
  int batch_axes = order_axes(kernel, factors->columns);
  if (group && draft->planner->is_on_gpu) {
    finish_tiled(draft, group->anchor, factors, batch_axes);
    return;
  }

  Layout *depth = &contraction->depth;
  *depth = factors->depth;
  if (depth->count == 0)
    depth->modes[depth->count++] = (Mode){1, 1};
  contraction->live_depth =
      factors->live_depth.extent ? factors->live_depth : dim_fixed(depth->modes[0].extent);
  kernel_takes_size(draft->planner->ctx, kernel, contraction->live_depth);
  operand_reach(&kernel->operands.items[OPERAND_X], depth);
  contraction->product = choose_product(draft, factors, batch_axes);
  kernel->lanes = contraction->product.lanes;

  kernel->units.outer = factors->spans_batch ? batch_axes : 0;
  if (factors->scales)
    contraction->scales = draft_operand(draft, "scales", (Access){.buffer = factors->scales});
  if (factors->balance)
    add_balance(draft, factors->balance);
  find_zero_rows(kernel, factors->zero_rows);
  choose_tiles(draft, batch_axes);
  settle_zero_columns(kernel);
  choose_blocks(draft, batch_axes);
  if (contraction->product.x_offset)
    cancel_x_offset(draft, factors);
  else if (!contraction->depth_block && !factors->balance && !contraction->product.sum_shift)
    draft_seed(draft, kernel->units.run, kernel->units.inner);
  pack_weights(draft, factors);
  if (factors->scales)
    pack_scales(draft);
  if (!kernel->flops)
    kernel->flops =
        2 * (double)kernel_points(kernel, 0, kernel->rank) * (double)layout_count(depth);
  draft_finish(draft);
}

// One side of a dot, as the modes of its batch, of its rows and of its columns.
typedef struct {
  Access access;
  Layout batch, rows, columns;
} Side;

static bool split_side(Side *side, const Shape *shape) {
  const Layout *layout = &side->access.layout;
  int64_t rows = shape->dims[shape->rank - 2], columns = shape->dims[shape->rank - 1];
  return layout->count <= MOST_FACTOR_MODES &&
         layout_part(layout, rows * columns, shape_product(shape, 0, shape->rank - 2),
                     &side->batch) &&
         layout_part(layout, columns, rows, &side->rows) &&
         layout_part(layout, 1, columns, &side->columns);
}

static void make_dense(Planner *planner, Side *side, const Shape *shape) {
  side->access = dense_copy(planner, side->access);
  split_side(side, shape);
}

// A matrix that the batch repeats is packed once.
static int64_t packed_count(const Side *w) {
  int64_t count = layout_count(&w->rows) * layout_count(&w->columns);
  for (int i = 0; i < w->batch.count; i++)
    count *= w->batch.modes[i].stride ? w->batch.modes[i].extent : 1;
  return count;
}

static bool batches_agree(const Side *x, const Side *w) {
  Cuts cuts = cuts_new(layout_count(&x->batch), 1);
  return cuts_admit(&cuts, &x->batch) && cuts_admit(&cuts, &w->batch);
}

// The two modes stay apart, though they could merge.
static void cut_into_blocks(Planner *planner, Factors *factors, const Node *scales) {
  const Mode whole = factors->depth.modes[0];
  const int64_t blocks = scales->shape.dims[0], size = whole.extent / blocks;
  factors->depth = (Layout){2, .modes = {{blocks, size * whole.stride}, {size, whole.stride}}};
  factors->scales = home_of(planner, scales).buffer;
}

void plan_dot(Planner *planner, const Group *group) {
  Context *ctx = planner->ctx;
  const Node *dot = group->anchor;
  const Shape *x_shape = &dot->operands[0]->shape, *w_shape = &dot->operands[1]->shape;
  Side x = {.access = home_of(planner, dot->operands[0])};
  Side w = {.access = home_of(planner, stored_weights(dot))};
  const Dim depth = shape_dim(x_shape, x_shape->rank - 1);
  const bool has_blocks = dot->operands[1]->op == OP_DEQUANTIZE;
  if (!split_side(&x, x_shape) || ((depth.extent || has_blocks) && x.columns.count > 1))
    make_dense(planner, &x, x_shape);
  if (split_side(&w, w_shape) && !batches_agree(&x, &w) &&
      shape_count(x_shape) < shape_count(w_shape))
    make_dense(planner, &x, x_shape);
  if (!split_side(&w, w_shape) || w.rows.count > 1 || w.columns.count > 1 ||
      !batches_agree(&x, &w) || is_vast_broadcast(w.access.buffer, packed_count(&w)))
    make_dense(planner, &w, w_shape);

  Factors factors = {.x = {x.access.buffer, x.batch},
                     .w = {w.access.buffer, w.batch},
                     .depth = x.columns,
                     .live_depth = depth,
                     .columns = layout_count(&w.columns),
                     .w_row_stride = layout_step(&w.rows, 1),
                     .w_column_stride = layout_step(&w.columns, 1)};
  if (has_blocks)
    cut_into_blocks(planner, &factors, dot->operands[1]->operands[1]);
  factors.x.layout.offset = x.access.layout.offset;
  factors.w.layout.offset = w.access.layout.offset;
  layout_append(&factors.x.layout, &x.rows);
  layout_push(&factors.x.layout, factors.columns, 0);
  layout_push(&factors.w.layout, layout_count(&x.rows) * factors.columns, 0);

  Draft draft =
      draft_new(planner, KERNEL_CONTRACT, "matmul", cuts_new(node_count(dot), factors.columns));
  draft.kernel->description =
      format(ctx, "matmul: %s by %s", shape_string(ctx, x_shape), shape_string(ctx, w_shape));
  plan_contraction(&draft, group, home_of(planner, group->root), &factors);
}
