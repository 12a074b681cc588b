// Calling the C function that the user has given for an op.
#ifndef INGOT_LOWER_CUSTOM_H
#define INGOT_LOWER_CUSTOM_H

#include "ir/build.h"
#include "ir/custom_op.h"
#include "lower/value.h"

// What the model says of a result, which may be nothing.
typedef struct {
  DType dtype;
  PartialShape shape;
  Quantization quantization;
} Declared;

typedef struct {
  const char *name; // of an attribute
  Node *node;       // null for an input that is left out
  Quantization quantization;
} CustomOperand;

// One use of an op, as its front end finds it.
typedef struct {
  const char *op, *name;
  Array(CustomOperand) inputs, attributes;
  Array(Declared) results;
  bool may_have_more; // results than those
} CustomUse;

// What the user gave for the node of that name, or else for its type; or null.
const CustomOp *custom_op_for(const Program *program, const char *op, const char *name);

void use_add_attribute(Builder *b, CustomUse *use, const char *name, Tensor value);
// As bytes, with a zero after each text.
void use_add_texts(Builder *b, CustomUse *use, const char *name, const Bytes *texts, size_t count);

// The results. If the function fails, the run ends with an error.
Nodes ir_call_custom(Builder *b, const CustomOp *custom, const CustomUse *use);

#endif
