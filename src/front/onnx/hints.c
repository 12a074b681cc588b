// What a user can do about the ops that we cannot lower.
#include "advice.h"
#include "onnx/ops/site.h"

typedef struct {
  const Importer *im;
  const Map *fed;
  GraphOutline outline;
  Map places; // of its tensors, by name
} Outliner;

// A tensor of no declared type is taken to have numbers.
static bool has_numbers(const Importer *im, const char *name) {
  const OnnxType *type = map_get(&im->types, name);
  return !type || (type->tensor && onnx_declared(im, name).dtype != DT_NONE);
}

static void add_tensor(Outliner *o, Indices *list, const char *name) {
  Context *ctx = o->im->ctx;
  if (!*name)
    return;
  if (!map_get(&o->places, name)) {
    map_put(ctx, &o->places, name, duplicate(ctx, &o->outline.tensors.count, sizeof(int)));
    PUSH(ctx, &o->outline.tensors,
         (OutlineTensor){name, onnx_declared(o->im, name), has_numbers(o->im, name),
                         map_get(o->fed, name) != NULL});
  }
  PUSH(ctx, list, *(const int *)map_get(&o->places, name));
}

static void add_node(Outliner *o, const OnnxNode *node, bool is_blocked) {
  OutlineOp op = {node->op, .is_blocked = is_blocked};
  for (size_t i = 0; i < node->n_inputs; i++)
    add_tensor(o, &op.inputs, node->inputs[i]);
  for (size_t i = 0; i < node->n_attributes; i++) {
    const Body *inner =
        node->attributes[i]->graph ? onnx_body(o->im, node->attributes[i]->graph) : NULL;
    for (int k = 0; inner && k < inner->captures.count; k++)
      add_tensor(o, &op.inputs, inner->captures.items[k]);
  }
  for (size_t i = 0; i < node->n_outputs; i++)
    if (!map_get(o->fed, node->outputs[i]))
      add_tensor(o, &op.outputs, node->outputs[i]);
  PUSH(o->im->ctx, &o->outline.ops, op);
}

static bool can_be_custom(const Importer *im, const OnnxNode *node) {
  bool can = true;
  for (size_t i = 0; i < node->n_inputs; i++)
    can &= has_numbers(im, node->inputs[i]);
  for (size_t i = 0; i < node->n_outputs; i++)
    can &= has_numbers(im, node->outputs[i]);
  for (size_t i = 0; i < node->n_attributes; i++)
    can &= !node->attributes[i]->graph && !node->attributes[i]->sparse_tensor;
  return can;
}

const char *onnx_refusal_hints(const Importer *im, const Body *body, const Map *fed,
                               OnnxNodes refused) {
  Context *ctx = im->ctx;
  Outliner o = {im, .fed = fed};
  for (int i = 0; i < body->count; i++)
    if (body->is_live[i])
      add_node(&o, body->nodes[i], body->is_blocked[i]);
  for (int i = 0; i < body->outputs.count; i++)
    add_tensor(&o, &o.outline.outputs, body->outputs.items[i]);
  Text hints = text_new(ctx);
  print_cutting_hints(&hints, &o.outline);

  Flags custom = {.ctx = ctx};
  bool suffice = true;
  for (int i = refused.count - 1; i >= 0; i--) {
    const OnnxNode *node = refused.items[i];
    CustomUse use = {.op = onnx_qualified_name(ctx, node->domain, node->op)};
    for (size_t k = 0; k < node->n_outputs; k++)
      PUSH(ctx, &use.results, onnx_declared(im, node->outputs[k]));
    flags_add_custom_op(&custom, &use);
    suffice &= can_be_custom(im, node);
  }
  if (suffice)
    print_custom_op_hint(&hints, &custom);
  return text_string(&hints);
}
