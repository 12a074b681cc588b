// Stating that tensors are quantised. A quantised op is its float form, between ir_dequantize() of
// its operands and ir_quantize() of its result; passes/quantization/ finds the integer kernel.
//
// A scale or zero point may be computed at run time. Its shape says what it applies to: a scalar to
// the whole tensor, 1x1xC to each channel, and Ox4 to each quarter of the rows of an OxK matrix.
// Leading axes may be left out, as in NumPy. A null zero point is 0.
#ifndef INGOT_IR_QUANTIZE_H
#define INGOT_IR_QUANTIZE_H

#include "ir/build.h"

// Never folded, so that weights stay integers; ir_value() gives its value all the same.
Node *ir_dequantize(Builder *b, Node *x, Node *scale, Node *zero);
// For a narrower range than the type's, clamp x first.
Node *ir_quantize(Builder *b, Node *x, Node *scale, Node *zero, DType dtype, Rounding rounding);

// Floats near this are whole numbers, and their low bits are the distance from it.
#define WHOLE_FLOATS 0x1.8p23

// int4 has no type of its own. It is int8 whose values allow it to be stored in half the room.
bool are_int4(const int8_t *values, int64_t count);

#endif
