// Transposed convolution, without multiplying by inserted zeros.
//
// Along an axis of stride s, the outputs at padded positions r, r + s, r + 2s... form phase r, and
// only every s-th tap of the filter reaches them. So each phase is a plain convolution of the input
// by a part of the filter. The phases are laid side by side as channels, then interleaved.

#include "ir/rules.h"
#include "lower/layers.h"

enum { MAX_PHASES = 1 << 14 };

typedef struct {
  Builder *b;
  Node *x;
  Node *filter; // [K..., C / groups, O], as a convolution of x takes it
  Window window;
  int spatial;
  Shape grid;                // of one phase: [N, M..., O]
  int64_t skip[MAX_SPATIAL]; // whole strides that fall in the leading padding
  Convolver *convolve;
  const void *data;
} Transposed;

typedef struct {
  Node *filter;
  Window window; // its padding may be negative
} Phase;

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
  return b ? greatest_common_divisor(b, a % b) : a;
}

Node *ir_swap_filter_channels(Builder *b, Node *filter, int64_t groups) {
  const int last = filter->shape.rank - 1;
  const int64_t outputs = filter->shape.dims[last - 1], inputs = filter->shape.dims[last] / groups;
  Shape shape = filter->shape;
  shape.dims[last - 1] = inputs;
  shape.dims[last] = groups * outputs;
  filter =
      ir_reshape(b, filter, SHAPE(shape_product(&shape, 0, last - 1), outputs, groups, inputs));
  return ir_reshape(b, ir_transpose(b, filter, (int[]){0, 3, 2, 1}), shape);
}

static Phase phase_of(const Transposed *t, int64_t index) {
  Phase phase = {.window = {.groups = t->window.groups, .pad_value = t->window.pad_value}};
  Slice taps = {.step = {1, 1, 1, 1, 1}};
  Shape shape = t->filter->shape;
  for (int i = t->spatial - 1; i >= 0; i--) {
    const int64_t stride = t->window.stride[i], dilation = t->window.dilation[i];
    const int64_t common = greatest_common_divisor(stride, dilation), residue = index % stride;
    index /= stride;
    int64_t tap = t->window.size[i] - 1; // the last that reaches this phase, which is applied first
    while (tap >= 0 && tap * dilation % stride != residue)
      tap--;
    taps.start[i] = tap;
    taps.step[i] = -stride / common;
    shape.dims[i] = tap < 0 ? 0 : tap / (stride / common) + 1;
    phase.window.dilation[i] = dilation / common;
    phase.window.before[i] = tap * dilation / stride - t->skip[i];
    const Dim surplus = dim_sub(t->b->ctx, shape_dim(&t->grid, i + 1), node_dim(t->x, i + 1));
    phase.window.after[i] =
        surplus.bound + (shape.dims[i] - 1) * (dilation / common) - phase.window.before[i];
  }
  phase.filter = ir_slice(t->b, t->filter, &taps, shape);
  return phase;
}

// For outputs that no tap reaches.
static Node *convolve_no_channels(const Transposed *t, Shape shape) {
  Shape taps = {shape.rank, .dims = {1, 1, 1}};
  taps.dims[t->spatial] = 0;
  taps.dims[t->spatial + 1] = shape.dims[t->spatial + 1];
  shape.dims[t->spatial + 1] = 0;
  Node *x = ir_zeros(t->b, t->x->dtype, shape);
  return t->convolve(t->data, x, ir_zeros(t->b, t->filter->dtype, taps), (Window){0});
}

static Node *convolve(const Transposed *t, Phase phase) {
  if (node_count(phase.filter) == 0)
    return convolve_no_channels(t, t->grid);
  Padding crop = {0};
  for (int i = 0; i < t->spatial; i++)
    if (phase.window.before[i] < 0 || phase.window.after[i] < 0) {
      crop.before[i + 1] = phase.window.before[i];
      crop.after[i + 1] = phase.window.after[i];
      phase.window.before[i] = phase.window.after[i] = 0;
    }
  Node *x = ir_pad(t->b, t->x, ir_int(t->b, t->x->dtype, phase.window.pad_value), &crop);
  return t->convolve(t->data, x, phase.filter, phase.window);
}

// [N, M..., phases * O]. Phases that share a window are one convolution.
static Node *convolve_phases(const Transposed *t, int count) {
  bool share_window = t->window.groups == 1;
  for (int i = 0; i < t->spatial; i++)
    share_window = share_window && t->window.size[i] % t->window.stride[i] == 0 &&
                   (t->window.dilation[i] == 1 || t->window.stride[i] == 1);
  Node **parts = NEW_ARRAY(t->b->ctx, Node *, count);
  Phase phase = {0};
  for (int i = 0; i < count; i++) {
    phase = phase_of(t, i);
    parts[i] = share_window ? phase.filter : convolve(t, phase);
  }
  phase.filter = ir_concat(t->b, parts, count, t->spatial + 1);
  return share_window ? convolve(t, phase) : phase.filter;
}

static Node *interleave(const Transposed *t, Node *phases, const Shape *shape) {
  Shape split = t->grid, joined = t->grid;
  Slice crop = {.step = {1, 1, 1, 1, 1}};
  int from[MAX_RANK] = {0};
  split.rank = 2 * t->spatial + 2;
  split.dims[split.rank - 1] = t->grid.dims[t->spatial + 1];
  from[split.rank - 1] = split.rank - 1;
  for (int i = 0; i < t->spatial; i++) {
    split.dims[t->spatial + 1 + i] = t->window.stride[i];
    from[2 * i + 1] = 1 + i;
    from[2 * i + 2] = t->spatial + 1 + i;
    shape_set(t->b->ctx, &joined, i + 1,
              dim_times(t->b->ctx, shape_dim(&t->grid, i + 1), t->window.stride[i]));
    crop.start[i + 1] = t->window.before[i] % t->window.stride[i];
  }
  Node *y = ir_transpose(t->b, ir_reshape(t->b, phases, split), from);
  return ir_slice(t->b, ir_reshape(t->b, y, joined), &crop, *shape);
}

static void check_shapes(Builder *b, Node *x, Node *filter, Window window, const Shape *shape) {
  Context *ctx = b->ctx;
  shape_check(ctx, shape);
  Node *image =
      ir_settle_padding(b, ir_zeros(b, x->dtype, *shape), &window, ir_int(b, x->dtype, 0));
  const Node forward = {.op = OP_CONV,
                        .dtype = DT_F64,
                        .operands = (Node *[]){image, filter},
                        .operand_count = 2,
                        .as.window = &window};
  const Shape expected = node_infer_shape(ctx, &forward);
  for (int axis = 0; axis < expected.rank; axis++) {
    if (x->shape.rank != expected.rank ||
        !dim_may_equal(shape_dim(&expected, axis), node_dim(x, axis)))
      fail(ctx, "a transposed convolution to %s expected an input of %s, found %s",
           shape_string(ctx, shape), shape_string(ctx, &expected), shape_string(ctx, &x->shape));
    ir_check_equal(b, shape_dim(&expected, axis), node_dim(x, axis),
                   "the input does not fit the result's shape");
  }
}

// The phases need fixed padding, and a size a fixed way from stride times x's. Along an axis that
// lacks either, this widens the result to all that x can reach, and gives where the wanted part is.
static Dim widen_axis(Transposed *t, Shape *shape, int i) {
  Context *ctx = t->b->ctx;
  Window *window = &t->window;
  const Dim size = shape_dim(shape, i + 1),
            spread = dim_times(ctx, node_dim(t->x, i + 1), window->stride[i]);
  if (window->before[i] >= 0 && !dim_sub(ctx, size, spread).extent)
    return dim_fixed(0);
  const Dim start = window_padding_before(ctx, window, i, size);
  window->before[i] = 0;
  shape_set(ctx, shape, i + 1, dim_plus(ctx, spread, (window->size[i] - 1) * window->dilation[i]));
  return start;
}

Node *ir_conv_transpose_by(Builder *b, Node *x, Node *filter, Window window, Shape shape,
                           Convolver *convolver, const void *data) {
  for (int i = 0; i < MAX_SPATIAL; i++)
    window.size[i] = filter->shape.dims[i];
  window_fill_defaults(&window);
  check_shapes(b, x, filter, window, &shape);
  x = ir_conform(b, ir_conform(b, x, 0, shape_dim(&shape, 0)), shape.rank - 1,
                 size_along(filter, -1));
  Transposed t = {b,
                  x,
                  .window = window,
                  .spatial = shape.rank - 2,
                  .grid = shape,
                  .convolve = convolver,
                  .data = data};
  t.filter = ir_swap_filter_channels(b, filter, window.groups);
  if (node_count(x) == 0 || shape_count(&shape) == 0)
    return convolve_no_channels(&t, shape);
  int64_t phases = 1;
  Shape wide = shape;
  Dim starts[MAX_SPATIAL];
  for (int i = 0; i < t.spatial; i++) {
    starts[i] = widen_axis(&t, &wide, i);
    t.skip[i] = t.window.before[i] / window.stride[i];
    const Dim end =
        dim_plus(b->ctx, shape_dim(&wide, i + 1), t.window.before[i] % window.stride[i]);
    shape_set(b->ctx, &t.grid, i + 1, dim_ceil_over(b->ctx, end, window.stride[i]));
    phases *= window.stride[i];
    if (phases > MAX_PHASES)
      fail_as(b->ctx, FAILURE_UNSUPPORTED,
              "the strides of a transposed convolution multiply to more than %d", MAX_PHASES);
  }
  Node *y = interleave(&t, convolve_phases(&t, (int)phases), &wide);
  for (int i = 0; i < t.spatial; i++)
    y = ir_slice_along(b, y, i + 1, starts[i], shape_dim(&shape, i + 1), 1);
  return y;
}

typedef struct {
  Builder *b;
  DType dtype;
} Plain;

static Node *convolve_plainly(const void *data, Node *x, Node *filter, Window window) {
  const Plain *plain = data;
  return ir_conv(plain->b, x, filter, window, plain->dtype);
}

Node *ir_conv_transpose(Builder *b, Node *x, Node *filter, Window window, Shape shape,
                        DType dtype) {
  return ir_conv_transpose_by(b, x, filter, window, shape, convolve_plainly, &(Plain){b, dtype});
}
