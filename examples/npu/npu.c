// The callbacks for the NPU's two partitions of the digits network. A real one would hand its
// tensors to the device's runtime, and wait for the results; here a loop stands in for that.
#include "digits.h"

// Both partitions take the greatest of each 2x2 pixels.
static int pool_on_npu(const ingot_call_v1 *call) {
  const ingot_operand_v1 *input = &call->inputs[0], *output = &call->outputs[0];
  if (input->rank != 4 || input->count != 4 * output->count)
    return 1;
  const size_t width = (size_t)input->dims[2], channels = (size_t)input->dims[3];
  const float *x = input->data;
  float *y = output->data;
  for (size_t i = 0; i < input->count; i++) {
    const size_t row = i / channels / width, column = i / channels % width;
    float *best = &y[(row / 2 * (width / 2) + column / 2) * channels + i % channels];
    if ((row % 2 == 0 && column % 2 == 0) || x[i] > *best)
      *best = x[i];
  }
  return 0;
}

int digits_npu_1(const ingot_call_v1 *call) { return pool_on_npu(call); }
int digits_npu_3(const ingot_call_v1 *call) { return pool_on_npu(call); }
