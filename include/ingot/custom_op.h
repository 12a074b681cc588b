/* What the C function for an op of your own is given. See the option "custom-op". */
#ifndef INGOT_CUSTOM_OP_H
#define INGOT_CUSTOM_OP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A dense, row-major tensor. Only an output may be written, and it overlaps no other. */
typedef struct ingot_operand_v1 {
  const char *name; /* of an attribute; else empty */
  const char *type; /* as NumPy has it: "float32"; empty for an input that is left out */
  int rank;
  const int64_t *dims;
  size_t count; /* of elements */
  void *data;   /* null if there are none */
  double scale; /* real = scale * (stored - zero_point); 0 if not quantised */
  int64_t zero_point;
} ingot_operand_v1;

typedef struct ingot_call_v1 {
  const char *op, *name; /* the op's type, and this use of it */
  int input_count, output_count, attribute_count;
  const ingot_operand_v1 *inputs, *outputs, *attributes;
} ingot_call_v1;

/* Fills the outputs and returns 0. Any other result ends the run with an error. */
typedef int ingot_custom_op_v1(const ingot_call_v1 *call);

#ifdef __cplusplus
}
#endif

#endif
