// Quantising activations as the model runs, each part by its own range.
#ifndef INGOT_LOWER_DYNAMIC_H
#define INGOT_LOWER_DYNAMIC_H

#include "ir/quantize.h"

// Of float32 values and zero. The axes stay, as 1. Where a value is NaN, so is one of the ends.
typedef struct {
  Node *low, *high;
} ValueRange;

// Whether x is a concat that is better never put together as floats.
bool is_rounded_in_parts(const Node *x);
ValueRange ir_range_of(Builder *b, Node *x, Axes axes);
Node *ir_largest_magnitude(Builder *b, Node *x, Axes axes);

typedef enum {
  RANGE_ASYMMETRIC, // in 255 steps
  RANGE_SYMMETRIC,  // in 127 steps to either side of zero
} RangeKind;

// x rounded to bytes, as a DEQUANTIZE. The elements along `axes` share a scale.
Node *ir_quantized_by_range(Builder *b, Node *x, Axes axes, RangeKind kind);

#endif
