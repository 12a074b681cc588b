// What a user can do about the ops that we cannot lower.
#include "advice.h"
#include "tflite/ops/step.h"

static GraphOutline outline_of(Importer *im, int index, const Indices *wanted, const bool *is_fed) {
  Context *ctx = im->ctx;
  const LiteGraph *graph = &im->model->graphs.items[index];
  GraphOutline outline = {.outputs = *wanted};
  for (int t = 0; t < graph->tensors.count; t++) {
    const LiteTensor *tensor = &graph->tensors.items[t];
    PUSH(ctx, &outline.tensors,
         (OutlineTensor){tensor->name, lite_declared(im, tensor), tensor->dtype != DT_NONE,
                         is_fed[t]});
  }
  for (int i = 0; i < graph->ops.count; i++) {
    const LiteOp *op = &graph->ops.items[i];
    if (!im->surveys[index].is_live[i])
      continue;
    OutlineOp outlined = {op->type, .is_blocked = op_is_blocked(im, graph, op)};
    for (int k = 0; k < op->inputs.count; k++)
      if (op->inputs.items[k] >= 0)
        PUSH(ctx, &outlined.inputs, op->inputs.items[k]);
    for (int k = 0; k < op->outputs.count; k++)
      if (!is_fed[op->outputs.items[k]])
        PUSH(ctx, &outlined.outputs, op->outputs.items[k]);
    PUSH(ctx, &outline.ops, outlined);
  }
  return outline;
}

static bool are_plain(const LiteGraph *graph, Indices tensors) {
  for (int i = 0; i < tensors.count; i++) {
    const LiteTensor *tensor =
        tensors.items[i] < 0 ? NULL : &graph->tensors.items[tensors.items[i]];
    if (tensor && (tensor->dtype == DT_NONE || tensor->dtype == DT_C64 || tensor->is_variable ||
                   tensor->quantization.count > 1))
      return false;
  }
  return true;
}

// Returns whether a function can stand in for each op of the graph that is refused.
static bool add_custom_ops(Importer *im, Flags *flags, int index) {
  const LiteGraph *graph = &im->model->graphs.items[index];
  for (int i = 0; im->surveys[index].is_live && i < graph->ops.count; i++) {
    const LiteOp *op = &graph->ops.items[i];
    if (!im->surveys[index].is_live[i] || !builtin_refusal(im, graph, op))
      continue;
    if (!are_plain(graph, op->inputs) || !are_plain(graph, op->outputs))
      return false;
    CustomUse use = {.op = op->type};
    for (int k = 0; k < op->outputs.count; k++)
      PUSH(im->ctx, &use.results, lite_declared(im, &graph->tensors.items[op->outputs.items[k]]));
    flags_add_custom_op(flags, &use);
  }
  return true;
}

const char *refusal_hints(Importer *im, int graph, const Indices *wanted, const bool *is_fed) {
  Text hints = text_new(im->ctx);
  const GraphOutline outline = outline_of(im, graph, wanted, is_fed);
  print_cutting_hints(&hints, &outline);
  Flags custom = {.ctx = im->ctx};
  bool suffice = true;
  for (int i = 0; suffice && i < im->model->graphs.count; i++)
    suffice = add_custom_ops(im, &custom, i);
  if (suffice)
    print_custom_op_hint(&hints, &custom);
  return text_string(&hints);
}
