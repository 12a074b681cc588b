// Winograd's algorithm for 3x3 convolutions, F(2, 3) and F(4, 3), as three kernels: each tile of
// the input is evaluated at a few points, a matmul for each point sums over channels, and the
// results are interpolated. chain.c then keeps what passes between them in cache.
//
// A tile mixes the rounding errors of all of its inputs into each output. So for floats the first
// transform also looks for a window that is small beside its tile, and the second then sums that
// tile directly. runtime/winograd.h has both.
//
// F(2, 3) also serves 8-bit integers, exactly: its only fractions are quarters, in the filter, so
// the points of four times the filter are whole. Both sides' points fit in int16.
#include "plan/planner.h"

#include <assert.h>
#include <math.h>

#include "base/integer.h"

enum {
  ROW_SLACK = 16, // keeps rows of a power of two from meeting in one set of the cache
  WIDEST_PANEL = 4 * SHARED_PANEL_WIDTH,
};

DType winograd_point_dtype(DType dtype) { return dtype_is_float(dtype) ? dtype : DT_I16; }

double winograd_transform_cycles(const Cpu *cpu, int size, int64_t channels) {
  // A few channels are loaded and stored in pieces.
  const int64_t vectors = channels < cpu->lanes / 2 ? 2 : ceil_div(channels, cpu->lanes);
  return 3.0 * (size + 2) * (size + 2) * (double)vectors;
}

// The transformed tiles of an image with so many channels: a row for each tile that is live.
typedef struct {
  Winograd tiles;
  int64_t count, points, channels;
  Buffer *buffer;
} Transformed;

static Transformed new_transformed(Planner *planner, const Node *conv, DType dtype,
                                   int64_t channels) {
  int size = fate_of(planner, conv)->winograd;
  assert(size > 0);
  Context *ctx = planner->ctx;
  const Dim height = node_dim(conv, 1), width = node_dim(conv, 2);
  Transformed t = {.tiles = {size, height, width, dim_ceil_over(ctx, height, size),
                             dim_ceil_over(ctx, width, size),
                             .channels = conv->operands[0]->shape.dims[3]},
                   .points = (int64_t)(size + 2) * (size + 2),
                   .channels = channels};
  t.tiles.count = dim_mul(ctx, node_dim(conv, 0), dim_mul(ctx, t.tiles.down, t.tiles.across));
  t.count = t.tiles.count.bound;
  t.tiles.point_stride = channels;
  t.tiles.row_stride = t.points * channels + ROW_SLACK;
  t.buffer = new_tensor(planner, dtype, t.count * t.tiles.row_stride).buffer;
  return t;
}

static void finish_transform(Draft *draft, const Transformed *t, const Shape *image) {
  Context *ctx = draft->planner->ctx;
  Kernel *kernel = draft->kernel;
  draft_loops_over(draft, image);
  kernel->as.winograd = t->tiles;
  kernel->range = t->count;
  const Dim sizes[] = {t->tiles.height, t->tiles.width, t->tiles.down, t->tiles.across,
                       t->tiles.count};
  for (int i = 0; i < COUNT_OF(sizes); i++)
    kernel_takes_size(ctx, kernel, sizes[i]);
  kernel->cycles =
      (double)t->count * winograd_transform_cycles(draft->planner->cpu, t->tiles.size, t->channels);
  kernel->description =
      format(ctx, "Winograd F(%d, 3) %s %s", t->tiles.size,
             kernel->kind == KERNEL_WINOGRAD_IN ? "from" : "to", shape_string(ctx, image));
  draft_finish(draft);
}

// The layout of [panel, point, tile, column] in a transformed image.
static Access by_point(const Transformed *t, int64_t panels, int64_t width, int64_t column_stride) {
  Layout layout = {0};
  layout_push(&layout, panels, width * column_stride);
  layout_push(&layout, t->points, t->channels);
  layout_push(&layout, t->count, t->tiles.row_stride);
  layout_push(&layout, width, column_stride);
  return (Access){t->buffer, layout};
}

// `factors` has w, over the panels and points, and the columns of one panel.
static Kernel *plan_products(Planner *planner, const Node *conv, const Transformed *in,
                             const Transformed *out, Factors factors) {
  Context *ctx = planner->ctx;
  const int64_t width = factors.columns, panels = out->channels / width;
  factors.x = by_point(in, panels, width, 0);
  factors.depth = layout_dense(in->channels);
  factors.w_row_stride = width;
  factors.w_column_stride = 1;
  layout_push(&factors.w.layout, in->count * width, 0);
  Draft draft = draft_new(planner, KERNEL_CONTRACT, "winograd_products",
                          cuts_new(in->points * in->count * out->channels, width));
  draft.kernel->flops = 2.0 * 9 * (double)in->channels * (double)node_count(conv);
  draft.kernel->description =
      format(ctx, "conv 3x3 as Winograd's products: %s to %s",
             shape_string(ctx, &conv->operands[0]->shape), shape_string(ctx, &conv->shape));
  Access y = by_point(out, panels, width, 1);
  const Shape space = DIMS(ctx, dim_fixed(panels * in->points), in->tiles.count, dim_fixed(width));
  y.layout.live = shape_stretches(ctx, &space);
  plan_contraction(&draft, NULL, y, &factors);
  return draft.kernel;
}

// Of the panels of points that are made at run time: the narrowest that is about as fast as any.
static int64_t choose_width(const Planner *planner, const Transformed *in, int64_t outputs) {
  const Product product = product_choose(planner->cpu, DT_F32, DT_F32, DT_F32, false);
  int64_t best = 0;
  double least = INFINITY;
  for (int64_t width = SHARED_PANEL_WIDTH; width <= WIDEST_PANEL; width += SHARED_PANEL_WIDTH) {
    double cycles = contraction_cycles(planner->cpu, product, in->count, in->channels, width);
    if (outputs % width == 0 && cycles / (double)width < 0.9 * least) {
      best = width;
      least = cycles / (double)width;
    }
  }
  return best;
}

static void plan_input(Planner *planner, const Node *conv, const Transformed *in, Access x,
                       const Shape *shape) {
  Draft draft = draft_new(planner, KERNEL_WINOGRAD_IN, "winograd_in", cuts_of_shape(shape));
  draft_output(&draft, (Access){.buffer = in->buffer});
  draft_operand(&draft, "input", x);
  if (conv->dtype == DT_F32) {
    Access discounts = winograd_discounts(planner, stored_weights(conv));
    discounts.layout = (Layout){0};
    layout_push(&discounts.layout, shape_product(shape, 0, 3), 0);
    layout_push(&discounts.layout, in->channels, 1);
    draft_operand(&draft, "discounts", discounts);
  }
  finish_transform(&draft, in, shape);
}

// `plain` is null without a guard. The image's strides are its own, though its shape is not that of
// the space.
static void plan_output(Planner *planner, const Group *group, const Transformed *out, Buffer *plain,
                        Access image, const int64_t *strides) {
  const Shape *shape = &group->anchor->shape;
  Draft draft = draft_new(planner, KERNEL_WINOGRAD_OUT, "winograd_out", cuts_of_shape(shape));
  Kernel *kernel = draft.kernel;
  draft_output(&draft, home_of(planner, group->root));
  draft_operand(&draft, "input", (Access){.buffer = out->buffer});
  if (plain) {
    draft_operand(&draft, "weights", (Access){.buffer = plain});
    draft_operand(&draft, "image", (Access){image.buffer, {.offset = image.layout.offset}});
    kernel->operands.items[OPERAND_W].is_read_once = true;
  }
  kernel->value = draft_expression(&draft, group, group->root);
  finish_transform(&draft, out, shape);
  for (int axis = 0; plain && axis < shape->rank; axis++)
    kernel->operands.items[OPERAND_IMAGE].strides[axis] = strides[axis];
}

void plan_winograd(Planner *planner, const Group *group, Access padded, const Shape *shape) {
  const Node *conv = group->anchor, *filter = stored_weights(conv);
  const Fate *fate = fate_of(planner, conv);
  const int64_t channels = shape->dims[3], outputs = conv->shape.dims[3];
  const int64_t columns = fate->stores_points ? outputs : round_up(outputs, SHARED_PANEL_WIDTH);
  Transformed in = new_transformed(planner, conv, winograd_point_dtype(conv->dtype), channels);
  Transformed out = new_transformed(planner, conv, conv->dtype, columns);
  Buffer *constant = home_of(planner, filter).buffer;
  Buffer *plain = conv->dtype == DT_F32 ? pack_in_shared_panels(planner, constant, outputs) : NULL;
  if (plain && plain->dtype != DT_F32)
    plain = converted_copy(planner, plain, DT_F32);
  int64_t strides[MAX_RANK];
  Access x = strided_access(planner, padded, shape, strides);

  // Units that span the points are tiles of the image, so bands of those pass down the chain.
  Factors factors = {.w = {.buffer = constant}, .columns = outputs, .spans_batch = true};
  if (fate->stores_points) {
    factors.winograd = fate->winograd;
    layout_push(&factors.w.layout, in.points, channels * outputs);
  } else {
    // Where the filter's points outweigh the image's, it is they that pass in bands.
    factors.spans_batch = channels * columns <= in.count * (channels + columns);
    factors.columns = choose_width(planner, &in, columns);
    factors.is_packed = true;
  }
  if (!factors.spans_batch)
    plan_input(planner, conv, &in, x, shape);
  if (factors.is_packed)
    factors.w = plan_winograd_filter(planner, filter, plain, fate->winograd, factors.columns);
  if (factors.spans_batch)
    plan_input(planner, conv, &in, x, shape);
  Kernel *products = plan_products(planner, conv, &in, &out, factors);
  if (!factors.spans_batch)
    products->grain = products->units.tiles.count * (fate->winograd + 2);
  plan_output(planner, group, &out, plain, x, strides);
}
