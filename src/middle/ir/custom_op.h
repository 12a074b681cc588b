// Ops that a C function of the user's computes: what the user says of one, and each CALL of it.
#ifndef INGOT_IR_CUSTOM_OP_H
#define INGOT_IR_CUSTOM_OP_H

#include "ingot/custom_op.h"
#include "ir/module.h"

enum { OWN_SIZE = -1 }; // in place of an input

// Whatever this leaves open is as the model declares it.
typedef struct {
  DType dtype; // or DT_NONE
  int like;    // the input whose shape it has, or OWN_SIZE
  bool has_shape;
  Shape shape;          // -1 where it is open; an axis of the input, where there is one
  int inputs[MAX_RANK]; // by axis: the input that has its size, or OWN_SIZE
} ResultType;

struct CustomOp {
  const char *op; // a type, or the name of one node
  const char *function;
  Array(ResultType) results;
  ingot_custom_op_v1 *code; // in this process, or null
};

typedef Array(Port) Ports;

// A CALL's operands are those of the inputs and the attributes that have elements. An input that is
// left out has no type. Its value is the function's, and output i is its RESULT of index i + 1.
struct CustomCall {
  const CustomOp *custom;
  const char *op, *name;
  Ports tensors; // the inputs, the outputs, then the attributes
  int input_count, output_count;
};

static inline bool port_has_elements(const Port *port) {
  return port->dtype != DT_NONE && shape_count(&port->shape) > 0;
}

static inline bool call_writes(const CustomCall *call, int tensor) {
  return tensor >= call->input_count && tensor < call->input_count + call->output_count;
}

static inline const Port *call_output(const CustomCall *call, int index) {
  return &call->tensors.items[call->input_count + index];
}

typedef Array(const CustomOp *) CustomOpList;
CustomOpList module_custom_ops(const Module *module); // that it calls, one for each function

// Fails, with a hint, unless the function is in this process.
ingot_custom_op_v1 *custom_code(Context *ctx, const CustomOp *custom);
// Runs the function. Each of `results` has room for an output at its bounds.
int evaluate_call(Context *ctx, const CustomCall *call, const SizeValues *sizes,
                  const void *const *operands, void *const *results);

#endif
