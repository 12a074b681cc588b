// Depthwise convolutions and pools: a window slides over each channel by itself. The kernel deals
// with the taps that fall outside the input, so the input needs no padding in memory.
#include "plan/planner.h"

#include <math.h>

#include "base/integer.h"
#include "plan/cost.h"
#include "target/lanes.h"

enum {
  WIDEST_UNROLLED = 7, // taps in a row of the window
  MOST_PIXELS = 10,
};

// How many neighbouring outputs to compute together, or 0 for one at a time with rolled taps.
static int choose_pixels(const Draft *draft) {
  const Kernel *kernel = draft->kernel;
  const Sliding *sliding = &kernel->as.sliding;
  const Window *window = &sliding->window;
  int64_t width = kernel->extents[2];
  const int spare = sliding->form == PRODUCT_PLAIN ? 2 : 5;
  int64_t room = draft->planner->cpu->registers - spare - (sliding->weighted ? window->size[1] : 0);
  // Each block that touches an edge is written out, so there must be few.
  int64_t edges = (window->before[1] + window->after[1]) / window->stride[1];
  static const int64_t most[] = {MOST_PIXELS, MOST_PIXELS * 3 / 2, MOST_PIXELS / 2};
  Setting settings[COUNT_OF(most)] = {{0}};
  for (int i = 0; i < COUNT_OF(most); i++) {
    const int64_t pixels = tiling_balanced(width, clamp64(room, 1, most[i])).size;
    settings[i].value = window->size[1] <= WIDEST_UNROLLED && edges <= 2 * pixels ? pixels : 0;
  }
  return (int)tuned(&draft->planner->options, KNOB_TILE, kernel,
                    (Settings){settings, COUNT_OF(settings), 0})
      .value;
}

static void add_weights(Draft *draft, const Node *conv) {
  Planner *planner = draft->planner;
  const Window *window = conv->as.window;
  Shape shape = SHAPE(window->size[0] * window->size[1], conv->shape.dims[3]);
  int64_t strides[2];
  Access w = strided_access(planner, home_of(planner, stored_weights(conv)), &shape, strides);
  Layout channels = {.offset = w.layout.offset};
  layout_push(&channels, node_count(conv) / shape.dims[1], 0);
  layout_push(&channels, shape.dims[1], strides[1]);
  draft_operand(draft, "weights", (Access){w.buffer, channels});
  Operand *operand = &LAST(draft->kernel->operands);
  operand->below = operand->above = w.buffer->count;
  draft->kernel->as.sliding.tap_stride = strides[0];
}

// Along rows and columns, x's strides are those of a window's corner, which starts in the padding.
static void set_input_strides(Kernel *kernel, const int64_t *strides) {
  Sliding *sliding = &kernel->as.sliding;
  const Window *window = &sliding->window;
  Operand *x = &kernel->operands.items[OPERAND_X];
  sliding->row_stride = strides[1];
  sliding->column_stride = strides[2];
  for (int axis = 0; axis < kernel->rank; axis++)
    x->strides[axis] = strides[axis];
  for (int axis = 0; axis < 2; axis++) {
    int64_t stride = strides[axis + 1], span = (window->size[axis] - 1) * window->dilation[axis];
    int64_t first = -window->before[axis] * stride, last = first + span * stride;
    x->strides[axis + 1] *= window->stride[axis];
    if (axis == 1 && stride > 0) { // a unit is a whole row, whose taps stop at its ends
      const int64_t last_corner = (kernel->extents[2] - 1) * x->strides[2];
      x->above += min64(last, (sliding->width.bound - 1) * stride - last_corner);
      continue;
    }
    x->below -= min64(first, last);
    x->above += max64(first, last);
  }
}

// What no element of an integer operand exceeds in magnitude.
static double largest_magnitude(const Operand *operand) {
  const Buffer *buffer = operand->buffer;
  if (!buffer->data)
    return ldexp(1, 8 * dtype_size(operand->dtype));
  double largest = 0;
  for (int64_t i = 0; i < buffer->count; i++)
    largest = fmax(largest, fabs(element_as_double(operand->dtype, buffer->data, i)));
  return largest;
}

static bool every_window_meets_input(const Sliding *sliding) {
  const Window *window = &sliding->window;
  for (int axis = 0; axis < 2; axis++)
    if (window->dilation[axis] > 1 ||
        max64(window->before[axis], window->after[axis]) >= window->size[axis])
      return false;
  return true;
}

// With VNNI or sdot, gathering a column's bytes costs less than widening each, and one instruction
// then takes them all. A row of the input stands in for those in the padding.
static ProductForm choose_form(const Draft *draft, const Cpu *cpu) {
  const Kernel *kernel = draft->kernel;
  const Sliding *sliding = &kernel->as.sliding;
  const Operand *x = &kernel->operands.items[OPERAND_X], *w = x + 1;
  const int64_t rows = sliding->window.size[0];
  if (!sliding->weighted || kernel->fold_dtype != DT_I32 || kernel->lanes == 1 ||
      cpu->is_microcontroller || w->dtype != DT_I8 || !w->buffer->data || x->strides[3] != 1 ||
      rows == 1 || rows > WIDEST_UNROLLED || dim_low(sliding->height) <= 0 ||
      !every_window_meets_input(sliding))
    return PRODUCT_PLAIN;
  if (cpu->dot == DOT_MIXED_QUADS && x->dtype == DT_U8)
    return PRODUCT_MIXED_QUADS;
  return cpu->dot == DOT_QUADS && x->dtype == DT_I8 ? PRODUCT_QUADS : PRODUCT_PLAIN;
}

// Where the taps are in the constant.
typedef struct {
  int64_t offset, tap_stride, channel_stride, rows, columns, channels;
} Taps;

// As [rows / 4, columns, channels, 4].
static void fill_quads(Context *ctx, const Weight *weight, void *zeroed) {
  (void)ctx;
  const Derivation *derivation = weight->recipe;
  const Taps *taps = derivation->recipe;
  const int8_t *from = (const int8_t *)derivation->data + taps->offset;
  for (int64_t tap = 0; tap < taps->rows * taps->columns; tap++) {
    const int64_t row = tap / taps->columns, quad = row / 4 * taps->columns + tap % taps->columns;
    for (int64_t c = 0; c < taps->channels; c++)
      ((int8_t *)zeroed)[(quad * taps->channels + c) * 4 + row % 4] =
          from[tap * taps->tap_stride + c * taps->channel_stride];
  }
}

static void pack_quads(Draft *draft) {
  Sliding *sliding = &draft->kernel->as.sliding;
  Operand *w = &draft->kernel->operands.items[OPERAND_W];
  const Taps taps = {w->offset,
                     sliding->tap_stride,
                     w->strides[3],
                     sliding->window.size[0],
                     sliding->window.size[1],
                     draft->kernel->extents[3]};
  const int64_t count = ceil_div(taps.rows, 4) * taps.columns * taps.channels;
  const Weight weight = {
      .dtype = DT_I32, .count = count, .description = "quads", .fill = fill_quads};
  Buffer *packed = constant_access(draft->planner, DT_I32, count, NULL).buffer;
  packed->weight =
      derived_weight(draft->planner, weight, w->buffer, (Bytes){(const void *)&taps, sizeof taps});
  *w = (Operand){w->name, packed, DT_I32, .strides[3] = 1, .below = count, .above = count};
  sliding->tap_stride = taps.channels;
}

// Most vector units multiply floats several times as fast as 32-bit integers, and exactly up to
// 2^24.
static void choose_sum_dtype(Draft *draft) {
  Kernel *kernel = draft->kernel;
  Sliding *sliding = &kernel->as.sliding;
  const Operand *operands = kernel->operands.items;
  sliding->sum_dtype = kernel->fold_dtype;
  if (!sliding->weighted || sliding->form != PRODUCT_PLAIN || kernel->fold_dtype != DT_I32 ||
      kernel->lanes == 1 || draft->planner->cpu->is_microcontroller ||
      draft->planner->cpu->isa == ISA_RVV)
    return;
  double taps = (double)sliding->window.size[0] * (double)sliding->window.size[1];
  double bound =
      taps * largest_magnitude(&operands[OPERAND_X]) * largest_magnitude(&operands[OPERAND_W]) +
      (kernel->seed ? largest_magnitude(&operands[kernel->seed]) : 0);
  if (bound <= 0x1p24) {
    sliding->sum_dtype = DT_F32;
    draft_fold_as(draft, DT_F32);
  }
}

static int padding_operand(Draft *draft, int64_t pad_value) {
  const int32_t *value =
      duplicate(draft->planner->ctx, &(int32_t){(int32_t)pad_value}, sizeof *value);
  Access access = constant_access(draft->planner, DT_I32, 1, value);
  access.layout = (Layout){0};
  return draft_operand(draft, "padding", access);
}

void plan_sliding(Planner *planner, const Group *group, Access x, const Shape *shape,
                  Window window) {
  Context *ctx = planner->ctx;
  const Node *node = group->anchor;
  bool weighted = node->op == OP_CONV;
  const char *name = weighted ? "depthwise" : "pool";
  int64_t strides[MAX_RANK];
  x = strided_access(planner, x, shape, strides);

  Draft draft = draft_new(planner, KERNEL_SLIDE, name, cuts_of_shape(&node->shape));
  Kernel *kernel = draft.kernel;
  Sliding *sliding = &kernel->as.sliding;
  *sliding = (Sliding){.window = window,
                       .combine = weighted ? OP_ADD : (Op)window.combine,
                       .weighted = weighted,
                       .height = shape_dim(shape, 1),
                       .width = shape_dim(shape, 2)};
  kernel_takes_size(ctx, kernel, sliding->height);
  kernel_takes_size(ctx, kernel, sliding->width);
  draft_output(&draft, home_of(planner, group->root));
  draft_operand(&draft, "input", x);
  if (weighted)
    add_weights(&draft, node);
  kernel->value = draft_expression(&draft, group, group->root);
  // With a weights file, the zero point can change, and the bias can outgrow a float's exact range.
  const bool is_replaceable =
      weighted && dtype_is_integer(node->dtype) && planner->program->has_weights_file;
  if (is_replaceable)
    sliding->padding = padding_operand(&draft, window.pad_value);
  draft_loops_over(&draft, &node->shape);
  set_input_strides(kernel, strides);
  if (sliding->combine == OP_ADD && !(is_replaceable && kernel->lanes > 1))
    draft_seed(&draft, 0, 3);

  if (group->scalar ||
      !lanes_compute(weighted ? OP_MUL : sliding->combine, node->dtype, node->dtype))
    kernel->lanes = 1;
  sliding->form = choose_form(&draft, planner->cpu);
  const Cpu *sharer = planner->options.shared_with;
  sliding->reads_quads =
      sliding->form != PRODUCT_PLAIN || (sharer && choose_form(&draft, sharer) != PRODUCT_PLAIN);
  choose_sum_dtype(&draft);
  if (sliding->reads_quads)
    pack_quads(&draft);
  kernel->description = format(ctx, "%s %s: %s to %s", name,
                               shape_string(ctx, &SHAPE(window.size[0], window.size[1])),
                               shape_string(ctx, shape), shape_string(ctx, &node->shape));
  sliding->pixels = choose_pixels(&draft);
  sliding->rolled = expression_cycles(&draft) >= HEAVY_EPILOGUE_CYCLES;
  kernel_set_units(kernel, (Units){0, 2, 2, tiling_with_remainder(1, 1)});
  double taps = (double)node_count(node) * (double)window.size[0] * (double)window.size[1];
  kernel->flops = weighted ? 2 * taps : taps;
  kernel->cycles = taps / kernel->lanes / planner->cpu->fma_per_cycle;

  draft_finish(&draft);
}
