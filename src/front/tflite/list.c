// Lists: a .tflite model's ops and tensors in neutral terms, and the ops that we can lower.
#include "base/words.h"
#include "formats/sniff.h"
#include "tflite/import.h"
#include "tflite/ops/step.h"

static void mark_constant_outputs(SourceGraph *graph, const LiteOp *op) {
  bool is_constant = op->inputs.count > 0 && op->code != LITE_CUSTOM &&
                     op->code != LITE_RANDOM_UNIFORM && op->code != LITE_RANDOM_STANDARD_NORMAL &&
                     op->code != LITE_MULTINOMIAL;
  for (int i = 0; i < op->inputs.count; i++)
    if (op->inputs.items[i] >= 0 && !graph->tensors.items[op->inputs.items[i]].is_constant)
      is_constant = false;
  for (int i = 0; i < op->outputs.count; i++)
    graph->tensors.items[op->outputs.items[i]].is_constant =
        is_constant || op->code == LITE_SHAPE || op->code == LITE_RANK;
}

static SourceGraph list_graph(Context *ctx, const LiteGraph *graph, int64_t batch) {
  SourceGraph list = {.name = graph->name, .inputs = graph->inputs, .outputs = graph->outputs};
  for (int t = 0; t < graph->tensors.count; t++) {
    const LiteTensor *tensor = &graph->tensors.items[t];
    SourceTensor listed = {tensor->name, tensor->dtype, tensor->shape,
                           .is_constant = tensor->data.size && !tensor->is_variable};
    if (batch && (tensor->dynamic_axes & AXIS(0)))
      listed.shape.dims[0] = batch;
    PUSH(ctx, &list.tensors, listed);
  }
  for (int i = 0; i < graph->ops.count; i++) {
    const LiteOp *op = &graph->ops.items[i];
    PUSH(ctx, &list.ops,
         (SourceOp){op->type, lite_op_name(graph, op), lite_op_is_flex(op), op->inputs,
                    .outputs = op->outputs});
    mark_constant_outputs(&list, op);
  }
  return list;
}

const SourceModel *tflite_list_ops(Context *ctx, const Request *request) {
  const Bytes file = model_file_open(ctx, request->path).bytes;
  subject_push(ctx, request->path);
  const LiteModel *model = tflite_read(ctx, file);
  SourceModel *list = NEW(ctx, SourceModel);
  list->filters_lead_with_outputs = list->runs_constant_ops = true;
  for (int i = 0; i < model->graphs.count; i++)
    PUSH(ctx, &list->graphs, list_graph(ctx, &model->graphs.items[i], request->batch));
  subject_pop(ctx);
  return list;
}

Strings tflite_supported_ops(Context *ctx) {
  const Builtin *builtins[LITE_UNKNOWN + 1] = {0};
  builtins_find(ctx, builtins);
  Strings names = {0};
  for (LiteCode code = 0; code < LITE_UNKNOWN; code++)
    if (builtins[code])
      PUSH(ctx, &names, lite_code_name(code));
  return sorted_set(ctx, names);
}
