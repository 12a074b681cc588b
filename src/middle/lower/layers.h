// The layers of neural networks. Images have their channels last: [N, S..., C].
#ifndef INGOT_LOWER_LAYERS_H
#define INGOT_LOWER_LAYERS_H

#include "lower/math.h"

// normalize.c

Node *ir_softmax(Builder *b, Node *x, int axis);
Node *ir_log_softmax(Builder *b, Node *x, int axis);
// By given statistics, which broadcast against x, as in batch normalisation.
Node *ir_normalize(Builder *b, Node *x, Node *scale, Node *offset, Node *mean, Node *variance,
                   double epsilon);
// To a mean of 0 and a variance of 1 over the axes, as in layer and instance normalisation.
Node *ir_standardize(Builder *b, Node *x, Axes axes, double epsilon);
// x over the root of (epsilon + its mean square over the axes).
Node *ir_rms_normalize(Builder *b, Node *x, Axes axes, double epsilon);
// x / (bias + alpha * the sum of squares within `radius` channels) ^ beta.
Node *ir_local_response_norm(Builder *b, Node *x, int64_t radius, double bias, double alpha,
                             double beta);

// window.c and conv_transpose.c

// The size and groups of the convolution of `input` by a filter, [K..., C / groups, O].
Window window_of_filter(Context *ctx, const Shape *input, const Node *filter);
// Sets the padding that gives ceil(size / stride) outputs along each spatial axis of `input`,
// [N, S..., C], with the odd element last. Where the amounts vary with the size, it sets these in
// their place. The functions below take such a window, and ir_conv() and ir_pool() refuse it.
enum { SAME_LESSER_HALF = -1, SAME_GREATER_HALF = -2 };
void window_pad_same(Context *ctx, Window *window, const Shape *input);
Dim window_padding_before(Context *ctx, const Window *window, int axis, Dim size);
// Pads x with a scalar where the window's padding varies, and leaves the window only the rest.
Node *ir_settle_padding(Builder *b, Node *x, Window *window, Node *scalar);
Node *ir_convolve(Builder *b, Node *x, Node *filter, Window window, DType dtype); // as ir_conv()
// How many elements, padding not counted, a pool's window covers; it broadcasts against the result.
Node *ir_window_counts(Builder *b, const Shape *input, Window window, DType dtype);
// Each window's greatest element. NaN is skipped, and the result is never below the type's lowest
// finite value. Widens.
Node *ir_max_pool(Builder *b, Node *x, Window window);
// The mean of each window's elements, padding not counted.
Node *ir_average_pool(Builder *b, Node *x, Window window);
// [K..., O / groups, C] as [K..., C / groups, O].
Node *ir_swap_filter_channels(Builder *b, Node *filter, int64_t groups);
// The transpose of the convolution by `filter`, [K..., O / groups, C], and `window` that takes a
// tensor of `shape`, [N, S..., O], to one like x, [N, S'..., C].
Node *ir_conv_transpose(Builder *b, Node *x, Node *filter, Window window, Shape shape, DType dtype);
// The same, from the plain convolutions that it comes down to, each made by `convolver`. The
// outputs of one may be several runs of the O channels. Its window pads with the given `pad_value`.
typedef Node *Convolver(const void *data, Node *x, Node *filter, Window window);
Node *ir_conv_transpose_by(Builder *b, Node *x, Node *filter, Window window, Shape shape,
                           Convolver *convolver, const void *data);

// For each place in the window, in row-major order, what it sees as the window slides.
Nodes ir_window_views(Builder *b, Node *x, const Window *given, Node *outside);
// Each window's greatest element but for NaN, and the entry of `labels` at its first occurrence.
// The labels are signed, not negative, and broadcast against x.
Ranked ir_max_pool_with_labels(Builder *b, Node *x, Node *labels, Window window);

#endif
