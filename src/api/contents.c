// A model's signatures and tensors, as JSON for programs that drive the library.
#include "api/front_ends.h"
#include "api/job.h"
#include "base/json.h"
#include "base/words.h"
#include "ingot/graph.h"

enum { JSON_VERSION = 1 };

static void list_signatures(Action *action, void *unused) {
  (void)unused;
  Context *ctx = action->ctx;
  Request request = *job_file_request(ctx, action->job);
  const ModelFile file = model_file_open(ctx, request.path);
  const FrontEnd *front_end = format_of(&file)->front_end;
  request.path = file.path;
  Strings keys = {0};
  if (front_end->signatures) {
    const Signatures all = front_end->signatures(ctx, front_end->open(ctx, &file, &request));
    for (int i = 0; i < all.count; i++)
      PUSH(ctx, &keys, json_quoted(ctx, all.items[i].key));
  }
  text_printf(&action->text, "{\"version\": %d, \"signatures\": [%s]}\n", JSON_VERSION,
              join(ctx, keys, ", "));
}

ingot_status ingot_list_signatures(ingot_job *job) {
  return job_perform(job, list_signatures, NULL);
}

static const char *tensor_json(Context *ctx, const SourceTensor *tensor, const SourceOp *maker) {
  const bool is_array = tensor->dtype != DT_NONE && !tensor->is_unranked;
  return format(ctx, "{\"name\": %s, \"dtype\": %s, \"constant\": %s, \"op\": %s}",
                json_quoted(ctx, tensor->name),
                is_array ? json_quoted(ctx, dtype_name(tensor->dtype)) : "null",
                tensor->is_constant ? "true" : "false",
                maker ? json_quoted(ctx, maker->type) : "null");
}

static void list_tensors(Action *action, void *unused) {
  (void)unused;
  Context *ctx = action->ctx;
  const SourceGraph *graph = &job_list_ops(ctx, action->job)->graphs.items[0];
  bool *is_listed = NEW_ARRAY(ctx, bool, graph->tensors.count);
  Strings tensors = {0};
  for (int i = 0; i < graph->ops.count; i++) {
    const SourceOp *op = &graph->ops.items[i];
    for (int k = 0; k < op->inputs.count + op->outputs.count; k++) {
      const bool is_made = k >= op->inputs.count;
      const int index = is_made ? op->outputs.items[k - op->inputs.count] : op->inputs.items[k];
      if (index < 0 || is_listed[index])
        continue;
      is_listed[index] = true;
      PUSH(ctx, &tensors, tensor_json(ctx, &graph->tensors.items[index], is_made ? op : NULL));
    }
  }
  text_printf(&action->text, "{\"version\": %d, \"tensors\": [\n%s\n]}\n", JSON_VERSION,
              join(ctx, tensors, ",\n"));
}

ingot_status ingot_list_tensors(ingot_job *job) { return job_perform(job, list_tensors, NULL); }
