// Ops that a function of the user's computes.
#include "onnx/ops/site.h"

const CustomOp *onnx_custom_op(const Importer *im, const OnnxNode *node) {
  if (im->b->program->custom_ops.count == 0)
    return NULL;
  return custom_op_for(im->b->program, onnx_qualified_name(im->ctx, node->domain, node->op),
                       onnx_node_name(node));
}

Declared onnx_declared(const Importer *im, const char *name) {
  const OnnxType *type = map_get(&im->types, name);
  Declared declared = {0};
  if (type && type->tensor) {
    declared.dtype = onnx_element(type->tensor->element)->dtype;
    declared.shape.has_rank = onnx_declared_shape(im->ctx, type, &declared.shape.shape);
  }
  return declared;
}

static void add_texts(const Site *s, CustomUse *use, const char *name,
                      const ProtobufCBinaryData *stored, size_t count) {
  Bytes *texts = NEW_ARRAY(s->ctx, Bytes, count);
  for (size_t i = 0; i < count; i++)
    texts[i] = (Bytes){stored[i].data, stored[i].len};
  use_add_texts(s->b, use, name, texts, count);
}

static Tensor numbers_in(const Site *s, const char *name, const OnnxAttribute *a) {
  switch (a->kind) {
  case ONNX_FLOAT:
    return (Tensor){DT_F32, SCALAR_SHAPE, &a->real};
  case ONNX_INT:
    return (Tensor){DT_I64, SCALAR_SHAPE, &a->integer};
  case ONNX_FLOATS:
    return (Tensor){DT_F32, SHAPE((int64_t)a->n_reals), a->reals};
  case ONNX_INTS:
    return (Tensor){DT_I64, SHAPE((int64_t)a->n_integers), a->integers};
  default:
    if (a->kind != ONNX_TENSOR || !a->tensor)
      site_refuse(s, "a custom op cannot be given its attribute '%s'", name);
    return onnx_tensor_value(s->ctx, s->im->file, a->tensor);
  }
}

void site_call_custom(Site *s, const CustomOp *custom) {
  const OnnxNode *node = s->node;
  CustomUse use = {onnx_qualified_name(s->ctx, node->domain, node->op),
                   .name = onnx_node_name(node)};
  for (int i = 0; i < s->inputs.count; i++)
    PUSH(s->ctx, &use.inputs, (CustomOperand){.node = site_optional(s, i)});
  for (size_t i = 0; i < node->n_outputs; i++) // a function's names are its own
    PUSH(s->ctx, &use.results,
         s->scope->arguments ? (Declared){0} : onnx_declared(s->im, node->outputs[i]));
  for (size_t i = 0; i < node->n_attributes; i++) {
    const char *name = node->attributes[i]->name;
    const OnnxAttribute *a = site_resolve(s, node->attributes[i]);
    if (a && a->kind == ONNX_STRING)
      add_texts(s, &use, name, &a->text, 1);
    else if (a && a->kind == ONNX_STRINGS)
      add_texts(s, &use, name, a->texts, a->n_texts);
    else if (a)
      use_add_attribute(s->b, &use, name, numbers_in(s, name, a));
  }
  const Nodes results = ir_call_custom(s->b, custom, &use);
  for (int i = 0; i < results.count; i++)
    site_give(s, results.items[i]);
}
