// XLA's products and gather, which say what each axis is for instead of fixing their order.
#ifndef INGOT_LOWER_GENERAL_H
#define INGOT_LOWER_GENERAL_H

#include "lower/operand.h"

typedef struct {
  Ints batch, summed;
} DotAxes;

// The result has the batch axes, then the others of x, then those of y. It has the type asked for,
// but float32 for a 16-bit float; so does that of a convolution.
Node *ir_dot_general(Builder *b, Node *x, DotAxes of_x, Node *y, DotAxes of_y, DType dtype);

typedef struct {
  Ints input, filter, output; // their axes in the order of ir_conv()'s
  // For each spatial axis. Padding comes in pairs, and crops if it is negative.
  Ints strides;
  Dims padding;
  Ints input_dilations, filter_dilations;
  int64_t groups;
  int64_t batch_groups; // each share of the batch meets one of the outputs; 0 means 1
} GeneralConv;

Node *ir_conv_general(Builder *b, Node *x, Node *filter, const GeneralConv *conv, DType dtype);

typedef struct {
  int64_t coordinates; // the axis of the indices that holds them; their rank, for just one
  Ints indexed;        // the axis of x that each coordinate is along
  Dims sizes;          // of a block, along each axis of x
  Ints collapsed;      // axes of a block that the result lacks
  Ints offsets;        // where the result has the block's other axes
  Ints batch,
      index_batch; // axes of x that the result lacks too, and the indices' that they pair with
} GeneralGather;

// A block that would not fit is moved so that it does. That of the first starts at scalars.
Node *ir_block_at(Builder *b, Node *x, Node *const *starts, Dims sizes);
Node *ir_gather_general(Builder *b, Node *x, Node *indices, const GeneralGather *gather);

#endif
