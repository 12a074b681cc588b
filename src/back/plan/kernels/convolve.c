// Chooses a convolution's algorithm. The direct one is a contraction whose rows overlap: with the
// padding in memory, each output pixel reads its terms from the same offsets around its own place.
#include "plan/planner.h"

#include "base/integer.h"

static bool is_depthwise(const Node *conv) {
  int64_t groups = conv->as.window->groups;
  return conv->shape.rank == 4 && conv->operands[0]->shape.dims[3] == groups &&
         conv->shape.dims[3] == groups && groups > 1;
}

bool conv_padding(const Planner *planner, const Node *conv, Padding *padding) {
  const Window *window = conv->as.window;
  if (is_depthwise(conv) || is_on_gpu(planner, conv))
    return false;
  int tile = fate_of(planner, conv)->winograd;
  bool any = false;
  *padding = (Padding){0};
  for (int axis = 1; axis < conv->shape.rank - 1; axis++) {
    const Dim outputs = node_dim(conv, axis);
    const int64_t overhang = !tile            ? 0
                             : outputs.extent ? tile - 1
                                              : round_up(outputs.bound, tile) - outputs.bound;
    padding->before[axis] = window->before[axis - 1];
    padding->after[axis] = window->after[axis - 1] + overhang;
    any |= padding->before[axis] || padding->after[axis];
  }
  return any;
}

// The padding after one row is also that before the next.
Access new_padded_input(Planner *planner, const Node *x, const Padding *padding) {
  Shape shape = padded_shape(planner->ctx, &x->shape, padding);
  int column = shape.rank - 2;
  int64_t rows = shape_product(&shape, 0, column), row = shape_product(&shape, column, shape.rank);
  int64_t shared = min64(padding->before[column], padding->after[column]) * shape.dims[column + 1];
  Access whole = new_tensor(planner, x->dtype, rows * (row - shared) + shared);
  whole.layout = (Layout){0};
  layout_push(&whole.layout, rows, row - shared);
  layout_push(&whole.layout, row, 1);
  return whole;
}

// Only integers are sure to make nothing of a zero. A weights file may bring another zero point.
static ZeroRows zero_rows_of(const Planner *planner, const Node *conv, const Layout *depth) {
  const Window *window = conv->as.window;
  if (conv->dtype != DT_I32 || conv->shape.rank != 4 || window->pad_value ||
      window->before[0] + window->after[0] == 0 ||
      window->before[0] >= window->size[0] * window->dilation[0] || conv->shape.dims[1] == 1 ||
      depth->count < 2 || depth->modes[0].extent != window->size[0] || window->size[0] == 1 ||
      node_meets_sizes(conv) || planner->program->has_weights_file ||
      planner->cpu->is_microcontroller)
    return (ZeroRows){0};
  ZeroRows rows = {window->before[0], conv->operands[0]->shape.dims[1], window->stride[0],
                   window->dilation[0], .outputs = conv->shape.dims[1]};
  const int64_t *x = conv->operands[0]->shape.dims;
  const Mode run = depth->modes[depth->count - 1];
  if (window->groups == 1 && window->dilation[1] == 1 && run.extent == window->size[1] * x[3] &&
      run.stride == 1) {
    rows.width = conv->shape.dims[2];
    const int64_t reach = (rows.width - 1) * window->stride[1] + window->size[1];
    rows.leading = window->before[1] * x[3];
    rows.trailing = max64(reach - window->before[1] - x[2], 0) * x[3];
  }
  return rows;
}

static void plan_direct(Planner *planner, const Group *group, Access x, const Shape *shape) {
  Context *ctx = planner->ctx;
  const Node *conv = group->anchor, *filter = stored_weights(conv);
  const Window *window = conv->as.window;
  int last = shape->rank - 1;
  int64_t outputs = conv->shape.dims[last], channels = shape->dims[last] / window->groups;
  int64_t x_strides[MAX_RANK], w_strides[2];
  x = strided_access(planner, x, shape, x_strides);
  Shape matrix = SHAPE(node_count(filter) / outputs, outputs);
  Access w = home_of(planner, filter);
  if (is_vast_broadcast(w.buffer, node_count(filter)))
    w = dense_copy(planner, w);
  w = strided_access(planner, w, &matrix, w_strides);

  Factors factors = {.x = {x.buffer, {.offset = x.layout.offset}},
                     .w = {w.buffer, {.offset = w.layout.offset}},
                     .columns = outputs / window->groups,
                     .w_row_stride = w_strides[0],
                     .w_column_stride = w_strides[1]};
  Shape taps = {0};
  layout_push(&factors.x.layout, shape->dims[0], x_strides[0]);
  for (int axis = 1; axis < last; axis++) {
    layout_push(&factors.x.layout, conv->shape.dims[axis],
                x_strides[axis] * window->stride[axis - 1]);
    layout_push(&factors.depth, window->size[axis - 1],
                x_strides[axis] * window->dilation[axis - 1]);
    shape_append(ctx, &taps, window->size[axis - 1]);
    if (planner->is_on_gpu) // whose kernel knows where the padding would be
      factors.depth.offset -= window->before[axis - 1] * x_strides[axis];
  }
  layout_push(&factors.depth, channels, x_strides[last]);
  factors.zero_rows = zero_rows_of(planner, conv, &factors.depth);
  layout_push(&factors.x.layout, window->groups, channels * x_strides[last]);
  layout_push(&factors.x.layout, factors.columns, 0);
  layout_push(&factors.w.layout, node_count(conv) / outputs, 0);
  layout_push(&factors.w.layout, window->groups, factors.columns * w_strides[1]);
  layout_push(&factors.w.layout, factors.columns, 0);

  Draft draft =
      draft_new(planner, KERNEL_CONTRACT, "conv", cuts_new(node_count(conv), factors.columns));
  draft.kernel->description =
      format(ctx, "conv %s: %s to %s", shape_string(ctx, &taps),
             shape_string(ctx, &conv->operands[0]->shape), shape_string(ctx, &conv->shape));
  plan_contraction(&draft, group, home_of(planner, group->root), &factors);
}

static Access pad_value(Planner *planner, const Node *conv) {
  DType dtype = conv->operands[0]->dtype;
  void *element = allocate(planner->ctx, 1, (size_t)dtype_size(dtype));
  element_set_int(dtype, element, 0, conv->as.window->pad_value);
  return constant_access(planner, dtype, 1, element);
}

void plan_conv(Planner *planner, const Group *group) {
  const Node *conv = group->anchor, *input = conv->operands[0];
  Window window = *conv->as.window;
  Shape shape = input->shape;
  Access x = home_of(planner, input);
  planner->algorithm = fate_of(planner, conv)->algorithm;
  Padding padding;
  if (conv_padding(planner, conv, &padding)) {
    x = *fate_of(planner, conv)->padded;
    shape = padded_shape(planner->ctx, &shape, &padding);
    plan_padding(planner, x, input, &padding, pad_value(planner, conv));
    for (int axis = 0; axis < MAX_SPATIAL; axis++)
      window.before[axis] = window.after[axis] = 0;
  }
  if (is_depthwise(conv))
    plan_sliding(planner, group, x, &shape, window);
  else if (fate_of(planner, conv)->winograd)
    plan_winograd(planner, group, x, &shape);
  else
    plan_direct(planner, group, x, &shape);
  planner->algorithm = NULL;
}
