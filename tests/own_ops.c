/* The functions that test_own_ops.py and test_hints.py give for ops. */
#include <ingot/custom_op.h>
#include <string.h>

ingot_custom_op_v1 my_stretch, my_refuse;

/* A .tflite has the factor as the op's option bytes. */
static float factor_of(const ingot_call_v1 *call) {
  float factor = 0;
  for (int i = 0; i < call->attribute_count; i++) {
    const ingot_operand_v1 *attribute = &call->attributes[i];
    if (strcmp(attribute->name, "factor") == 0 || strcmp(attribute->name, "options") == 0)
      memcpy(&factor, attribute->data, sizeof factor);
  }
  return factor;
}

/* Gives a matrix times a factor, and how many elements of each row are positive. Fails on a NaN. */
int my_stretch(const ingot_call_v1 *call) {
  const ingot_operand_v1 *input = &call->inputs[0];
  if (input->rank != 2 || strcmp(input->type, "float32") != 0 || call->output_count != 2 ||
      call->outputs[0].count != input->count || call->outputs[1].dims[0] != input->dims[0])
    return 2;
  const float *x = input->data;
  float *y = call->outputs[0].data;
  int32_t *counts = call->outputs[1].data;
  for (int64_t row = 0; row < input->dims[0]; row++) {
    counts[row] = 0;
    for (int64_t column = 0; column < input->dims[1]; column++, x++) {
      if (*x != *x)
        return 1;
      *y++ = *x * factor_of(call);
      counts[row] += *x > 0;
    }
  }
  return 0;
}

/* Has no result: it fails if the first element is negative. */
int my_refuse(const ingot_call_v1 *call) { return *(const float *)call->inputs[0].data < 0; }
