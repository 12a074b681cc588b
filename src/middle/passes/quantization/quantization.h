// What the files of lower_quantization() share. They match on nodes that are already rebuilt, in
// which each DEQUANTIZE has been carried up to the arithmetic that reads it.
#ifndef INGOT_PASSES_QUANTIZATION_QUANTIZATION_H
#define INGOT_PASSES_QUANTIZATION_QUANTIZATION_H

#include "fixed/coding.h"
#include "target/target.h"

// The operands of a DEQUANTIZE.
typedef struct {
  Node *x, *scale, *zero;
} Quantized;

static inline Quantized quantized_by(const Node *dequantize) {
  return (Quantized){dequantize->operands[0], dequantize->operands[1], dequantize->operands[2]};
}

static inline Node *unbroadcast(Node *x) { return x->op == OP_BROADCAST ? x->operands[0] : x; }

// A QUANTIZE that is being lowered, whose scale and zero point are known.
typedef struct {
  Builder *b;
  const Cpu *cpu;
  Coding out; // with the clamps that come before it
  Rounding rounding;
} Store;

// signs.c

void choose_signs(Program *program, const Target *target);
Node *flipped(Builder *b, Node *x); // int8 as uint8, greater by 128; or the other way

// commute.c. What a node that only moves or picks elements gives, as a DEQUANTIZE of the same op on
// the integers; null if it is not such a node, or its new operands are not quantised.
Node *moved_while_quantized(Builder *b, const Node *node, Node *const *operands);

// nan.c

bool may_be_nan(const Node *y);
Node *zero_for_nan(Builder *b, Node *y);

// kernels.c

bool known_scalar(const Node *x, double *value); // a CONST of one element, or a broadcast of one
// Whether the scale and zero point of a QUANTIZE or DEQUANTIZE are single, known and sound.
bool find_coding(DType dtype, const Node *scale, const Node *zero, Coding *coding);
bool find_coded(const Node *real, Coded *coded); // a DEQUANTIZE of int8, uint8 or int16, so coded
// Stores sums whose unit is `ratios` steps: one ratio, or one for each index of the last axis.
Node *requantized(const Store *store, Node *sums, const double *ratios, int count);
// Of int32 sums, with the result that they would have as int64.
Node *requantized_as_wide(const Store *store, Node *sums, const double *ratios, int count);
// The stored form of y: from the integers, if y is an op that has such a kernel, else from floats.
Node *stored_result(Store store, Node *y);

// products.c. Each gives null if the product is not of its kind.

// A DOT or CONV of quantised tensors, perhaps plus a bias.
Node *stored_product(const Store *store, Node *y);
// A DOT or CONV whose result stays float. Without x.scale, x.x is float.
Node *float_product(Builder *b, const Cpu *cpu, const Node *product, Quantized x,
                    Quantized weights);
// A constant that the builder would leave as nodes, for being larger than what it is made from.
Node *laid_out(Builder *b, Node *x);
Node *constant_ones(Builder *b, Shape shape); // int8, laid out as weights must be

// weights.c

Quantized with_signed_bytes(Builder *b, Quantized q); // the same values; uint4 becomes int4
// A DOT by a constant matrix of bytes that has scales by block, or zero points; else null.
Node *blockwise_product(Builder *b, const Node *dot, Quantized x, Quantized weights);
// A GATHER from an int4 table, which is stored two elements to a byte; null for any other table.
Node *packed_lookup(Builder *b, const Node *gather, Node *table, Node *indices);

// tabulate.c. The stored form of y as one look-up, if y follows pointwise from one 8-bit tensor.
Node *stored_by_table(Store store, Node *y);

#endif
