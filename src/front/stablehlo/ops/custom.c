// Ops and custom calls that a function of the user's computes.
#include "stablehlo/ops/site.h"

const CustomOp *hlo_custom_op(const HloImporter *im, const HloOp *op) {
  return custom_op_for(im->b->program, hlo_op_label(op), op->name);
}

// Lists are left out: they hold layouts and aliases, which mean nothing to a dense call.
static void add_attribute(const HloSite *s, CustomUse *use, const char *name, HloAttribute *value) {
  if (value->kind == HLO_INTEGER) {
    use_add_attribute(s->b, use, name, (Tensor){DT_I64, SCALAR_SHAPE, &value->integer});
  } else if (value->kind == HLO_FLOAT) {
    use_add_attribute(s->b, use, name, node_tensor(ir_float(s->b, DT_F32, value->real)));
  } else if (value->kind == HLO_TEXT) {
    use_add_texts(s->b, use, name, &value->stored, 1);
  } else if (value->kind == HLO_TENSOR) {
    Node *tensor =
        ir_broadcast(s->b, ir_const(s->b, hlo_tensor(s->ctx, value)), value->type->shape);
    PUSH(s->ctx, &use->attributes, (CustomOperand){name, .node = tensor});
  }
}

// What JAX passes as keywords is in a dictionary.
static void add_attributes(const HloSite *s, CustomUse *use, HloFields fields) {
  for (int i = 0; i < fields.count; i++) {
    HloAttribute *value = fields.items[i].value;
    for (int k = 0; value && value->kind == HLO_DICTIONARY && k < value->fields.count; k++)
      add_attribute(s, use, value->fields.items[k].name, value->fields.items[k].value);
    if (value)
      add_attribute(s, use, fields.items[i].name, value);
  }
}

// Where the shapes of the results vary, the last operands hold them.
static void lower_custom(HloSite *s) {
  if (hlo_region_count(s))
    fail_as(s->ctx, FAILURE_UNSUPPORTED, "a custom op cannot be given a function");
  const int results = hlo_result_count(s);
  const bool has_shapes = hlo_ints(s, "indices_of_shape_operands").count > 0;
  const int inputs = (int)expect_range(s->ctx, "the number of inputs",
                                       s->inputs.count - (has_shapes ? results : 0), 0, INT32_MAX);
  CustomUse use = {hlo_op_label(s->op), .name = s->op->name};
  for (int i = 0; i < inputs; i++)
    PUSH(s->ctx, &use.inputs, (CustomOperand){.node = hlo_input(s, i)});
  for (int i = 0; i < results; i++) {
    const HloType *type = hlo_result_type(s, i);
    const PartialShape shape = {has_shapes || !type->is_unranked,
                                has_shapes ? read_shape(s->b, "shape", hlo_input(s, inputs + i))
                                           : type->shape};
    PUSH(s->ctx, &use.results, (Declared){type->dtype, .shape = shape});
  }
  add_attributes(s, &use, s->op->own);
  add_attributes(s, &use, s->op->others);
  const Nodes nodes = ir_call_custom(s->b, hlo_custom_op(s->im, s->op), &use);
  for (int i = 0; i < nodes.count; i++)
    hlo_give(s, nodes.items[i]);
}

const HloRow hlo_custom = {"custom", .lower = lower_custom};
