#include "lower/custom.h"

#include "ir/formula.h"
#include "lower/operand.h"

const CustomOp *custom_op_for(const Program *program, const char *op, const char *name) {
  const CustomOp *found = NULL;
  for (int i = 0; i < program->custom_ops.count; i++) {
    const CustomOp *custom = &program->custom_ops.items[i];
    if (string_equal(custom->op, name))
      return custom;
    if (string_equal(custom->op, op))
      found = custom;
  }
  return found;
}

void use_add_attribute(Builder *b, CustomUse *use, const char *name, Tensor value) {
  PUSH(b->ctx, &use->attributes, (CustomOperand){name, .node = ir_const(b, value)});
}

void use_add_texts(Builder *b, CustomUse *use, const char *name, const Bytes *texts, size_t count) {
  Text all = text_new(b->ctx);
  for (size_t i = 0; i < count; i++) {
    text_append(&all, texts[i].size ? (const void *)texts[i].data : "", texts[i].size);
    text_append(&all, "", 1);
  }
  use_add_attribute(b, use, name, (Tensor){DT_U8, SHAPE((int64_t)all.size), all.data});
}

static const Node *named_input(Context *ctx, const CustomUse *use, int place) {
  if (place >= use->inputs.count || !use->inputs.items[place].node)
    fail_as(ctx, FAILURE_USAGE, "--custom-op: it has no input in%d", place);
  return use->inputs.items[place].node;
}

static Dim result_dim(Context *ctx, const CustomUse *use, const ResultType *given, int axis,
                      const PartialShape *declared) {
  const int64_t number = given->shape.dims[axis];
  if (given->inputs[axis] == OWN_SIZE) {
    const bool is_declared = declared->has_rank && declared->shape.rank == given->shape.rank;
    return number < 0 && is_declared ? shape_dim(&declared->shape, axis) : dim_fixed(number);
  }
  const Node *input = named_input(ctx, use, given->inputs[axis]);
  if (number >= input->shape.rank)
    fail_as(ctx, FAILURE_USAGE, "--custom-op: its input in%d, %s, has no axis %d",
            given->inputs[axis], node_type_string(ctx, input), (int)number);
  return node_dim(input, (int)number);
}

static Port result_port(Context *ctx, const CustomOp *custom, const CustomUse *use, int index) {
  const Declared declared = index < use->results.count ? use->results.items[index] : (Declared){0};
  const ResultType *given = index < custom->results.count ? &custom->results.items[index]
                                                          : &(ResultType){.like = OWN_SIZE};
  const Node *like = given->like == OWN_SIZE ? NULL : named_input(ctx, use, given->like);
  Port port = {"", .dtype = given->dtype, .quantization = declared.quantization};
  if (port.dtype == DT_NONE)
    port.dtype = declared.dtype == DT_NONE && like ? like->dtype : declared.dtype;
  else if (declared.dtype != DT_NONE && declared.dtype != port.dtype)
    fail(ctx, "the model has %s for its result %d, but --custom-op gives %s",
         dtype_name(declared.dtype), index, dtype_name(port.dtype));
  port.shape = like ? like->shape : given->has_shape ? SCALAR_SHAPE : declared.shape.shape;
  bool is_known = like || given->has_shape || declared.shape.has_rank;
  for (int axis = 0; given->has_shape && axis < given->shape.rank; axis++)
    shape_push(ctx, &port.shape, result_dim(ctx, use, given, axis, &declared.shape));
  for (int axis = 0; axis < port.shape.rank; axis++)
    is_known &= port.shape.dims[axis] >= 0;
  if (!is_known || port.dtype == DT_NONE)
    fail(ctx,
         "the %s of its result %d is not known; give each result after the function, as in "
         "--custom-op %s=%s,float32:1x8, or as in0 if it is like the first input",
         is_known ? "type" : "shape", index, custom->op, custom->function);
  if (port.dtype == DT_C64)
    fail_as(ctx, FAILURE_UNSUPPORTED, "a custom op cannot give complex numbers");
  shape_check(ctx, &port.shape);
  return port;
}

static void add_operand(Context *ctx, CustomCall *call, Nodes *operands, CustomOperand operand) {
  Port port = {operand.name ? operand.name : "", .quantization = operand.quantization};
  if (operand.node) {
    port.dtype = operand.node->dtype;
    port.shape = operand.node->shape;
  }
  PUSH(ctx, &call->tensors, port);
  if (port_has_elements(&port))
    PUSH(ctx, operands, operand.node);
}

Nodes ir_call_custom(Builder *b, const CustomOp *custom, const CustomUse *use) {
  Context *ctx = b->ctx;
  CustomCall *call = NEW(ctx, CustomCall);
  *call = (CustomCall){custom, use->op, use->name, .input_count = use->inputs.count,
                       .output_count = use->results.count};
  if (custom->results.count > call->output_count) {
    if (!use->may_have_more)
      fail(ctx, "it has %d results, but --custom-op gives %d", call->output_count,
           custom->results.count);
    call->output_count = custom->results.count;
  }
  Nodes operands = {0}, results = {0};
  for (int i = 0; i < use->inputs.count; i++)
    add_operand(ctx, call, &operands, use->inputs.items[i]);
  for (int i = 0; i < call->output_count; i++)
    PUSH(ctx, &call->tensors, result_port(ctx, custom, use, i));
  for (int i = 0; i < use->attributes.count; i++)
    add_operand(ctx, call, &operands, use->attributes.items[i]);
  Node *status = ir_node(b, OP_CALL, DT_I32, &SCALAR_SHAPE, operands.items, operands.count,
                         (Attributes){.call = call});
  ir_require(b, is(b, status, 0), format(ctx, "%s() failed", custom->function));
  for (int i = 0; i < call->output_count; i++)
    PUSH(ctx, &results, ir_result(b, status, i + 1));
  return results;
}
