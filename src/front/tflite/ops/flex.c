// Flex ops: TensorFlow's own, each with its NodeDef in its options.
#include <string.h>

#include "formats/flexbuffer.h"
#include "guest.h"
#include "tflite/ops/step.h"

static const GuestOps *tensorflow(Importer *im) {
  const GuestOps *ops = guest_ops(MODEL_GRAPH);
  if (!im->guest)
    im->guest = ops->open(im->ctx);
  return ops;
}

static bool has_strings(const LiteGraph *graph, Indices tensors) {
  for (int i = 0; i < tensors.count; i++)
    if (tensors.items[i] >= 0 &&
        string_equal(graph->tensors.items[tensors.items[i]].type_name, "string"))
      return true;
  return false;
}

static bool is_of_tables(const LiteOp *op) {
  return lite_op_is_flex(op) && strstr(op->type, "Table");
}

const char *flex_refusal(Importer *im, const LiteGraph *graph, const LiteOp *op) {
  const GuestOps *ops = tensorflow(im);
  if (is_of_tables(op) && (has_strings(graph, op->inputs) || has_strings(graph, op->outputs)))
    return "works on strings";
  return ops->refusal(im->guest, op->type + strlen("Flex"));
}

static GuestValues lower_by_guest(Importer *im, const LiteOp *op, GuestValues inputs) {
  enum { NAME, NODE_DEF };
  const GuestOps *ops = tensorflow(im);
  return ops->lower(im->guest, im->b, flex_string(im->ctx, op->custom_options, NODE_DEF), inputs);
}

static bool runs_once(const Importer *im, int graph) {
  for (int i = 0; i < im->model->graphs.count; i++) {
    const LiteGraph *caller = &im->model->graphs.items[i];
    for (int k = 0; k < caller->ops.count; k++)
      if (caller->ops.items[k].code == LITE_CALL_ONCE &&
          lite_int(&caller->ops.items[k], OPTION_SUBGRAPH) == graph)
        return true;
  }
  return false;
}

// Its inputs are a table's handle, which `handles` has, and constants.
static void fill_table(Importer *im, const LiteGraph *graph, const LiteOp *op,
                       const GuestValue *handles) {
  GuestValues inputs = {0};
  for (int i = 0; i < op->inputs.count; i++) {
    const int tensor = op->inputs.items[i];
    if (tensor < 0 || (i == 0 && handles[tensor].value.kind == VALUE_NONE))
      fail(im->ctx, "%s lacks an input", op->type);
    PUSH(im->ctx, &inputs,
         i ? (GuestValue){constant_slot(im, &graph->tensors.items[tensor]).value, NULL}
           : handles[tensor]);
  }
  lower_by_guest(im, op, inputs);
}

// A model fills its hash tables in a subgraph that runs once. Those of strings stay empty, so that
// they are no obstacle to a part of the model that does without them.
static void fill_tables(Importer *im, int index) {
  const LiteGraph *graph = &im->model->graphs.items[index];
  GuestValue *handles = NULL;
  for (int i = 0; i < graph->ops.count; i++) {
    const LiteOp *op = &graph->ops.items[i];
    if (!handles && is_of_tables(op) && op->outputs.count == 0) {
      if (!runs_once(im, index))
        fail_as(im->ctx, FAILURE_UNSUPPORTED, "a run changes a table, by %s", op->type);
      handles = NEW_ARRAY(im->ctx, GuestValue, graph->tensors.count);
    }
  }
  for (int i = 0; handles && i < graph->ops.count; i++) {
    const LiteOp *op = &graph->ops.items[i];
    if (!is_of_tables(op) || has_strings(graph, op->inputs))
      continue;
    if (op->outputs.count == 0)
      fill_table(im, graph, op, handles);
    const GuestValues made =
        op->inputs.count ? (GuestValues){0} : lower_by_guest(im, op, (GuestValues){0});
    if (made.count == 1 && op->outputs.count == 1)
      handles[op->outputs.items[0]] = made.items[0];
  }
}

static void lower_flex(Step *s) {
  if (is_of_tables(s->op) && !s->im->has_tables) {
    s->im->has_tables = true;
    for (int i = 0; i < s->im->model->graphs.count; i++)
      fill_tables(s->im, i);
  }
  GuestValues inputs = {0};
  for (int i = 0; i < s->op->inputs.count; i++) {
    const Slot *slot = step_slot(s, i);
    if (slot->value.kind == VALUE_OPAQUE && !slot->value.opaque && !slot->list)
      step_refuse(s, "its input '%s' is %s", step_tensor(s, i)->name, slot->value.what);
    PUSH(s->ctx, &inputs, (GuestValue){slot->value, slot->list});
  }
  const GuestValues outputs = lower_by_guest(s->im, s->op, inputs);
  for (int i = 0; i < outputs.count; i++) {
    const GuestValue output = outputs.items[i];
    step_give_slot(s, output.list ? list_slot(s->im, *output.list) : (Slot){.value = output.value});
  }
}

const Builtin lite_flex = BUILTIN(CUSTOM, lower_flex, .follows_sizes = true);
