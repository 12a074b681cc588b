#include "tf/custom.h"

#include <string.h>

#include "tf/partial_shape.h"

const CustomOp *step_custom_op(const Frame *f, const Step *step) {
  return step->kind == STEP_OP ? custom_op_for(f->b->program, step->def->op, step->path) : NULL;
}

static const AttrList *noted_shapes(const Step *step) {
  const AttrValue *noted = node_def_attr_of(step->def, "_output_shapes", ATTR_VALUE__VALUE_LIST);
  return noted ? noted->list : NULL;
}

Declared edge_declared(const Graph *graph, Edge edge) {
  const AttrList *shapes = noted_shapes(edge.step);
  Declared declared = {.dtype = dtype_from_tf(edge_type(graph, edge))};
  if (shapes && (size_t)edge.index < shapes->n_shape)
    declared.shape.has_rank =
        shape_from_proto(graph->ctx, shapes->shape[edge.index], &declared.shape.shape);
  return declared;
}

bool edge_may_have_numbers(const Graph *graph, Edge edge) {
  const DataType type = edge_type(graph, edge);
  return type == DATA_TYPE__DT_INVALID || dtype_from_tf(type) != DT_NONE;
}

// Without a signature, a graph shows only the outputs that it reads.
CustomUse step_custom_use(const Graph *graph, const Step *step) {
  Context *ctx = graph->ctx;
  const AttrList *shapes = noted_shapes(step);
  int count = step_output_count(graph, step);
  CustomUse use = {step->def->op, step->path, .may_have_more = count < 0 && !shapes};
  if (count < 0)
    count = shapes               ? (int)shapes->n_shape
            : step->used_outputs ? 64 - __builtin_clzll(step->used_outputs)
                                 : 0;
  for (int i = 0; i < count; i++)
    PUSH(ctx, &use.results, edge_declared(graph, (Edge){(Step *)step, i}));
  return use;
}

static void add_types(Builder *b, CustomUse *use, const char *name, const DataType *types,
                      size_t count) {
  Bytes *names = NEW_ARRAY(b->ctx, Bytes, count);
  for (size_t i = 0; i < count; i++)
    names[i] = (Bytes){(const uint8_t *)tf_type_name(types[i]), strlen(tf_type_name(types[i]))};
  use_add_texts(b, use, name, names, count);
}

static void add_list(Builder *b, CustomUse *use, const char *name, const AttrList *list) {
  Bytes *texts = NEW_ARRAY(b->ctx, Bytes, list->n_s);
  for (size_t i = 0; i < list->n_s; i++)
    texts[i] = (Bytes){list->s[i].data, list->s[i].len};
  uint8_t *bools = NEW_ARRAY(b->ctx, uint8_t, list->n_b);
  for (size_t i = 0; i < list->n_b; i++)
    bools[i] = list->b[i] != 0;
  if (list->n_s)
    use_add_texts(b, use, name, texts, list->n_s);
  else if (list->n_type)
    add_types(b, use, name, list->type, list->n_type);
  else if (list->n_b)
    use_add_attribute(b, use, name, (Tensor){DT_BOOL, SHAPE((int64_t)list->n_b), bools});
  else if (list->n_f)
    use_add_attribute(b, use, name, (Tensor){DT_F32, SHAPE((int64_t)list->n_f), list->f});
  else if (!list->n_shape && !list->n_tensor)
    use_add_attribute(b, use, name, (Tensor){DT_I64, SHAPE((int64_t)list->n_i), list->i});
}

// Shapes are left out, since the outputs have theirs.
static void add_attribute(Builder *b, CustomUse *use, const char *name, const AttrValue *value) {
  switch (value && *name != '_' ? value->value_case : ATTR_VALUE__VALUE__NOT_SET) {
  case ATTR_VALUE__VALUE_I:
    use_add_attribute(b, use, name, (Tensor){DT_I64, SCALAR_SHAPE, &value->i});
    break;
  case ATTR_VALUE__VALUE_F:
    use_add_attribute(b, use, name, (Tensor){DT_F32, SCALAR_SHAPE, &value->f});
    break;
  case ATTR_VALUE__VALUE_B:
    use_add_attribute(b, use, name, node_tensor(ir_int(b, DT_BOOL, value->b != 0)));
    break;
  case ATTR_VALUE__VALUE_S:
    use_add_texts(b, use, name, &(Bytes){value->s.data, value->s.len}, 1);
    break;
  case ATTR_VALUE__VALUE_TYPE:
    add_types(b, use, name, &value->type, 1);
    break;
  case ATTR_VALUE__VALUE_TENSOR:
    use_add_attribute(b, use, name, tensor_from_proto(b->ctx, value->tensor));
    break;
  case ATTR_VALUE__VALUE_LIST:
    if (value->list)
      add_list(b, use, name, value->list);
    break;
  default:
    break;
  }
}

// A SavedModel leaves out attributes that have their defaults.
static void add_attributes(const Frame *f, CustomUse *use, const NodeDef *def) {
  for (size_t i = 0; i < def->n_attr; i++)
    add_attribute(f->b, use, def->attr[i]->key, def->attr[i]->value);
  const OpDef *signature = map_get(&f->graph->signatures, def->op);
  for (size_t i = 0; signature && i < signature->n_attr; i++)
    if (!node_def_attr(def, signature->attr[i]->name))
      add_attribute(f->b, use, signature->attr[i]->name, signature->attr[i]->default_value);
}

Values run_custom_op(Frame *f, const Step *step, Values inputs) {
  if (node_def_names_function(step->def))
    fail_as(f->ctx, FAILURE_UNSUPPORTED, "a custom op cannot be given a function");
  CustomUse use = step_custom_use(f->graph, step);
  for (int i = 0; i < use.results.count; i++)
    if (!edge_may_have_numbers(f->graph, (Edge){(Step *)step, i}))
      fail_as(f->ctx, FAILURE_UNSUPPORTED, "a custom op can give only numbers");
  for (int i = 0; i < inputs.count; i++) {
    const Value value = checked_value(f, dereferenced(f, inputs.items[i]));
    if (value.kind != VALUE_TENSOR)
      fail_as(f->ctx, FAILURE_UNSUPPORTED, "a custom op cannot take %s",
              value_description(f->ctx, value));
    PUSH(f->ctx, &use.inputs, (CustomOperand){.node = value.node});
  }
  add_attributes(f, &use, step->def);
  const Nodes results = ir_call_custom(f->b, step_custom_op(f, step), &use);
  Values values = {0};
  for (int i = 0; i < results.count; i++)
    PUSH(f->ctx, &values, tensor_value(results.items[i]));
  return values;
}
