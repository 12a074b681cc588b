// Integers that stand for real numbers, by one scale and zero point that are known.
#ifndef INGOT_FIXED_CODING_H
#define INGOT_FIXED_CODING_H

#include "fixed/fixed_point.h"
#include "ir/formula.h"
#include "ir/quantize.h"

// real = scale * (stored - zero). A result is clamped to the stored values from low to high.
typedef struct {
  DType dtype;
  float scale;
  double zero, low, high;
} Coding;

typedef struct {
  Node *x;
  Coding coding;
} Coded;

Coding coding_new(DType dtype, float scale, double zero); // over the type's whole range

// x combined with a number that follows from codings, and so changes when a model is retrained.
Node *with_coded(Builder *b, Op op, Node *x, double y);

// How many steps of its scale each element lies from the zero point, as int32.
Node *centered(Builder *b, Node *x, double zero);
static inline Node *steps_of(Builder *b, Coded x) { return centered(b, x.x, x.coding.zero); }
// The way back. Floats go to the nearest step, and ties either way, which is quicker than
// nearest_integer().
Node *stored(Builder *b, Node *steps, Coding coding);
// The nearest int32, ties going away from zero.
Node *nearest_integer(Builder *b, Node *x);

#endif
