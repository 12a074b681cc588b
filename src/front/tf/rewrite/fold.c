// Computes a node whose inputs are constants, by lowering it as the compiler would.
#include "tf/ops/call.h"
#include "tf/rewrite/rewriter.h"

// A result may be this much larger than its operands. Past that, as for a Fill or dequantised
// weights, the node is the smaller way to store it.
enum { MAX_GROWTH_BYTES = 4096 };

typedef struct {
  const Rewriter *r;
  const NodeDef *node;
  const TfOp *op;
  Array(TfTensor) results; // stays empty if the node is to stay
} Folding;

static size_t stored_bytes(const TensorProto *proto) {
  return protobuf_c_message_get_packed_size(&proto->base);
}

static void compute(Context *ctx, void *argument) {
  Folding *f = argument;
  Builder *b = builder_new(program_new(ctx));
  Values inputs = {0};
  size_t allowance = MAX_GROWTH_BYTES;
  for (int i = 0, count = data_input_count(f->node); i < count; i++) {
    const TensorProto *proto = constant_of(body_input(&f->r->body, f->node, i));
    Shape shape = known_shape_from_proto(ctx, proto->tensor_shape);
    size_t size = (size_t)tf_tensor_bytes(ctx, proto->dtype, &shape);
    if (size > 8 * stored_bytes(proto) + MAX_GROWTH_BYTES || dtype_from_tf(proto->dtype) == DT_C64)
      return;
    allowance += size;
    PUSH(ctx, &inputs, tensor_value(ir_const(b, tensor_from_proto(ctx, proto))));
  }
  Call call = {
      ctx, b, .op = f->op, .node = f->node, .inputs = inputs.items, .input_count = inputs.count};
  call_lower(&call);
  for (int i = 0; i < call.outputs.count; i++) {
    const Value *output = &call.outputs.items[i];
    DataType declared = op_output_type(ctx, f->op, f->node, i);
    Tensor value;
    if (output->kind != VALUE_TENSOR || b->program->errors.count ||
        dtype_from_tf(declared) != output->node->dtype ||
        tensor_bytes(output->node->dtype, &output->node->shape) > allowance ||
        !ir_value(b, output->node, &value)) {
      f->results.count = 0;
      return;
    }
    PUSH(ctx, &f->results, (TfTensor){declared, value.shape, value.data});
  }
}

// A node with several outputs becomes an IdentityN, so that they keep their names.
static void replace(Rewriter *r, NodeDef *node, const Folding *f, Strings controls) {
  Context *ctx = r->ctx;
  if (f->results.count == 1) {
    become_constant(ctx, node, &f->results.items[0]);
    set_inputs(ctx, node, NO_INPUTS, controls);
    return;
  }
  Strings parts = {0};
  AttrValue *types = attr_new(ctx, ATTR_VALUE__VALUE_LIST);
  types->list->type = NEW_ARRAY(ctx, DataType, f->results.count);
  for (int i = 0; i < f->results.count; i++) {
    NodeDef *part = body_add(&r->body, node, format(ctx, "output_%d", i), "Const");
    become_constant(ctx, part, &f->results.items[i]);
    set_inputs(ctx, part, NO_INPUTS, controls);
    PUSH(ctx, &parts, part->name);
    types->list->type[types->list->n_type++] = f->results.items[i].type;
  }
  become(ctx, node, "IdentityN", NO_INPUTS);
  set_inputs(ctx, node, parts, NO_INPUTS);
  set_attr(ctx, node, "T", types);
}

// The others need the executor's state.
static bool is_pure(const TfOp *op, const NodeDef *node) {
  return !op->row->takes_opaque && !op->row->has_effects && !is_random(node) &&
         !node_def_names_function(node) && !node_is_any(node, "ToBool|Placeholder|PlaceholderV2");
}

void fold_constant(Rewriter *r, NodeDef *node) {
  int count = data_input_count(node);
  for (int i = 0; i < count; i++)
    if (!constant_of(body_input(&r->body, node, i)))
      return;
  Folding folding = {r, node, .op = count ? op_find(r->ops, node->op) : NULL};
  if (!folding.op || !is_pure(folding.op, node) || !attempt(r->ctx, compute, &folding) ||
      !folding.results.count)
    return;
  // What the operands wait for is what holds them inside a TF1 loop or branch.
  Strings controls = control_inputs(r->ctx, node);
  for (int i = 0; i < count; i++) {
    const NodeDef *operand = body_input(&r->body, node, i);
    for (size_t k = 0; k < operand->n_input; k++)
      PUSH(r->ctx, &controls, operand->input[k]);
  }
  replace(r, node, &folding, controls);
  r->changes.constants++;
}
