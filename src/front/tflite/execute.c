// Runs a subgraph's live ops, in the file's order, on nodes instead of numbers.
#include "lower/arrange.h"
#include "lower/complex.h"
#include "tflite/ops/step.h"

// Calls are written out in place, so a small file could otherwise ask for a vast program.
enum { MAX_WORK = 1 << 23 };

static void spend(Importer *im, int64_t work) {
  im->work += work;
  if (im->work > MAX_WORK)
    fail_as(im->ctx, FAILURE_UNSUPPORTED,
            "with its subgraphs written out, the model has more than %d ops and tensors", MAX_WORK);
}

Slot slot_made(Importer *im, Slot slot) {
  const OpenSlice *open = slot.slice;
  return open ? (Slot){.value = tensor_value(
                           ir_slice_block(im->b, open->source, open->begin, open->size))}
              : slot;
}

Node *slot_pack(Importer *im, Slot slot) {
  const Value value = slot_made(im, slot).value;
  if (value.kind == VALUE_TENSOR)
    return value.node;
  if (value.kind != VALUE_COMPLEX)
    fail_as(im->ctx, FAILURE_UNSUPPORTED, "expected a tensor of numbers, found %s",
            value.what ? value.what : "none");
  return interleaved(im->b, value);
}

Slot slot_unpack(Importer *im, Node *node, bool is_complex) {
  return (Slot){.value = is_complex ? deinterleaved(im->b, node) : tensor_value(node)};
}

Slot list_slot(Importer *im, List list) {
  return (Slot){opaque_value(NULL, "a list"), .list = duplicate(im->ctx, &list, sizeof list)};
}

static void check_tensor(Context *ctx, const LiteTensor *tensor) {
  if (tensor->unsupported)
    fail_as(ctx, FAILURE_UNSUPPORTED, "tensor '%s': %s", tensor->name, tensor->unsupported);
}

Slot constant_slot(Importer *im, const LiteTensor *tensor) {
  Context *ctx = im->ctx;
  Node *node = map_get_pointer(&im->constants, tensor);
  if (!node) {
    subject_push(ctx, format(ctx, "tensor '%s'", tensor->name));
    if (tensor->dtype == DT_NONE)
      fail_as(ctx, FAILURE_UNSUPPORTED, "the type %s is not supported", tensor->type_name);
    shape_check(ctx, &tensor->shape);
    if (!tensor->data.size && !tensor->sparsity.file && shape_count(&tensor->shape))
      fail(ctx, "it is not an input or a constant, and no earlier op computes it");
    Tensor value = lite_tensor_value(ctx, tensor);
    if (value.dtype == DT_C64) {
      value.dtype = DT_F32;
      shape_append(ctx, &value.shape, 2);
    }
    const bool is_weight = dtype_is_float(value.dtype) || tensor->quantization.count;
    node = is_weight ? ir_trained(im->b, value) : ir_const(im->b, value);
    map_put_pointer(ctx, &im->constants, tensor, node);
    subject_pop(ctx);
  }
  return slot_unpack(im, node, tensor->dtype == DT_C64);
}

Slot slot_of(Importer *im, int graph, Slot *slots, int tensor) {
  const LiteTensor *declared = &im->model->graphs.items[graph].tensors.items[tensor];
  check_tensor(im->ctx, declared);
  if (slots[tensor].value.kind != VALUE_NONE)
    return slots[tensor];
  State *state = im->surveys[graph].states[tensor];
  if (declared->is_variable && state->value)
    return (Slot){.value = tensor_value(state->value), .state = state};
  return slots[tensor] = constant_slot(im, declared);
}

Slot *slots_new(Importer *im, int graph) {
  const int count = im->model->graphs.items[graph].tensors.count;
  spend(im, count);
  return NEW_ARRAY(im->ctx, Slot, count);
}

static void take_inputs(const Step *s, Slot *slots) {
  for (int i = 0; i < s->op->inputs.count; i++) {
    if (!step_has(s, i))
      continue;
    s->inputs[i] = slot_of(s->im, s->graph_index, slots, s->op->inputs.items[i]);
    if (s->op->code != LITE_CONCATENATION)
      s->inputs[i] = slot_made(s->im, s->inputs[i]);
    if (!s->builtin->follows_sizes && value_has_sizes(s->inputs[i].value))
      step_refuse(s, "it cannot take a size that varies, as its input '%s' has",
                  step_tensor(s, i)->name);
    if (step_tensor(s, i)->quantization.block_size &&
        (s->op->code != LITE_FULLY_CONNECTED || i != 1))
      step_refuse(s, "'%s' is quantised in blocks, as only FULLY_CONNECTED's weights may be",
                  step_tensor(s, i)->name);
  }
}

// LiteRT works out every shape afresh, and so a file may keep stale ones. A result that differs
// from the file is therefore no error, but it is the first thing named if a later op fails on it.
static const char *shape_complaint(const Step *s, const LiteTensor *tensor, const Node *result) {
  if (s->im->is_resized || !result || node_varies(result) ||
      lite_allows_shape(tensor, &result->shape))
    return NULL;
  return format(s->ctx, "%s at '%s' gives %s, where the file has %s, and so ", s->op->type,
                tensor->name, shape_string(s->ctx, &result->shape),
                shape_string(s->ctx, &tensor->shape));
}

static const char *misshapen_by(const LiteOp *op, const Slot *slots) {
  for (int i = 0; i < op->inputs.count; i++)
    if (op->inputs.items[i] >= 0 && slots[op->inputs.items[i]].misshapen_by)
      return slots[op->inputs.items[i]].misshapen_by;
  return NULL;
}

static void take_outputs(const Step *s, Slot *slots, const char *blamed) {
  const Indices *outputs = &s->op->outputs;
  if (s->outputs.count != outputs->count)
    fail(s->ctx, "expected %d outputs, found %d", s->outputs.count, outputs->count);
  for (int i = 0; i < outputs->count; i++) {
    const LiteTensor *tensor = step_output_tensor(s, i);
    const DType found = value_dtype(s->outputs.items[i].value);
    if (found != DT_NONE && found != tensor->dtype)
      step_refuse(s, "it gives %s here, but its output is %s", dtype_name(found),
                  tensor->type_name);
    const char *complaint = shape_complaint(s, tensor, s->outputs.items[i].value.node);
    s->outputs.items[i].misshapen_by = complaint && !blamed ? complaint : blamed;
    if (slots[outputs->items[i]].value.kind == VALUE_NONE) // else it was fed
      slots[outputs->items[i]] = s->outputs.items[i];
  }
}

// An op that only moves elements moves the real and the imaginary parts of complex ones in turn.
static void lower_op(Step *s) {
  Step imaginary = *s;
  imaginary.inputs = duplicate(s->ctx, s->inputs, (size_t)s->op->inputs.count * sizeof(Slot));
  bool is_complex = false;
  for (int i = 0; s->builtin->only_moves && i < s->op->inputs.count; i++)
    if (s->inputs[i].value.kind == VALUE_COMPLEX) {
      imaginary.inputs[i].value = tensor_value(s->inputs[i].value.imaginary);
      s->inputs[i].value = tensor_value(s->inputs[i].value.node);
      is_complex = true;
    }
  s->builtin->lower(s);
  if (!is_complex)
    return;
  s->builtin->lower(&imaginary);
  for (int i = 0; i < s->outputs.count; i++) {
    Value *value = &s->outputs.items[i].value;
    if (value->kind == VALUE_TENSOR)
      *value = complex_value(value->node, imaginary.outputs.items[i].value.node);
  }
}

static void execute_op(Importer *im, int graph, int index, Slot *slots) {
  Context *ctx = im->ctx;
  Step s = {.im = im, .ctx = ctx, .b = im->b, .graph_index = graph};
  s.graph = &im->model->graphs.items[graph];
  s.op = &s.graph->ops.items[index];
  s.builtin = lite_custom_op(im, s.graph, s.op) ? &lite_custom
              : lite_op_is_flex(s.op)           ? &lite_flex
                                                : im->builtins[s.op->code];
  s.exact = im->request->exact;
  spend(im, 1 + s.op->inputs.count);

  const Origin origin = {s.op->type, lite_op_name(s.graph, s.op), graph, index};
  const Origins *outer = im->b->origins;
  im->b->origins = origins_of(ctx, duplicate(ctx, &origin, sizeof origin));
  const char *blamed = misshapen_by(s.op, slots);
  subject_push(ctx, format(ctx, "%s%s at '%s'", blamed ? blamed : "", origin.op, origin.name));
  s.inputs = NEW_ARRAY(ctx, Slot, s.op->inputs.count);
  take_inputs(&s, slots);
  for (int i = 0; i < s.op->outputs.count; i++)
    check_tensor(ctx, step_output_tensor(&s, i));
  lower_op(&s);
  take_outputs(&s, slots, blamed);
  subject_pop(ctx);
  im->b->origins = outer;
}

void execute_graph(Importer *im, int graph, Slot *slots) {
  for (int i = 0; i < im->model->graphs.items[graph].ops.count; i++)
    if (im->surveys[graph].is_live[i])
      execute_op(im, graph, i, slots);
}

Slot *call_graph(Importer *im, int graph, const Slot *inputs, int input_count, int output_count) {
  const LiteGraph *callee = &im->model->graphs.items[graph];
  if (callee->inputs.count != input_count || callee->outputs.count != output_count)
    fail(im->ctx, "expected subgraph '%s' to have %d inputs and %d outputs, found %d and %d",
         callee->name, input_count, output_count, callee->inputs.count, callee->outputs.count);
  Slot *slots = slots_new(im, graph), *outputs = NEW_ARRAY(im->ctx, Slot, output_count);
  for (int i = 0; i < input_count; i++)
    slots[callee->inputs.items[i]] = inputs[i];
  execute_graph(im, graph, slots);
  for (int i = 0; i < output_count; i++)
    outputs[i] = slot_of(im, graph, slots, callee->outputs.items[i]);
  return outputs;
}
