// Ops that a function of the user's computes.
#include "tflite/ops/step.h"

const CustomOp *lite_custom_op(const Importer *im, const LiteGraph *graph, const LiteOp *op) {
  return custom_op_for(im->b->program, op->type, lite_op_name(graph, op));
}

// The converter writes a shape that it does not know as that of a scalar, and the file's sizes are
// stale once an input has others.
Declared lite_declared(const Importer *im, const LiteTensor *tensor) {
  const PartialShape shape = {tensor->shape.rank > 0 && !im->is_resized, lite_open_shape(tensor)};
  return (Declared){tensor->dtype, shape, lite_port_quantization(tensor)};
}

static void lower_custom(Step *s) {
  CustomUse use = {s->op->type, .name = lite_op_name(s->graph, s->op)};
  for (int i = 0; i < s->op->inputs.count; i++) {
    CustomOperand input = {0};
    if (step_has(s, i)) {
      if (step_tensor(s, i)->quantization.count > 1 || step_tensor(s, i)->is_variable)
        step_refuse(s, "a custom op cannot take '%s', which %s", step_tensor(s, i)->name,
                    step_tensor(s, i)->is_variable ? "is state" : "is quantised along an axis");
      input = (CustomOperand){NULL, step_input(s, i), lite_port_quantization(step_tensor(s, i))};
    }
    PUSH(s->ctx, &use.inputs, input);
  }
  for (int i = 0; i < s->op->outputs.count; i++) {
    step_output_type(s, i);
    PUSH(s->ctx, &use.results, lite_declared(s->im, step_output_tensor(s, i)));
  }
  const Bytes options = s->op->custom_options;
  use_add_attribute(s->b, &use, "options",
                    (Tensor){DT_U8, SHAPE((int64_t)options.size), options.data});
  const Nodes results = ir_call_custom(s->b, lite_custom_op(s->im, s->graph, s->op), &use);
  for (int i = 0; i < results.count; i++)
    step_give(s, results.items[i]);
}

const Builtin lite_custom = BUILTIN(CUSTOM, lower_custom, .follows_sizes = true);
