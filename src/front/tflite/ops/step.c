#include "tflite/ops/step.h"

#define FAMILIES(X)                                                                                \
  X(lite_arithmetic)                                                                               \
  X(lite_functions)                                                                                \
  X(lite_contractions)                                                                             \
  X(lite_images)                                                                                   \
  X(lite_reductions)                                                                               \
  X(lite_normalizations)                                                                           \
  X(lite_indexing)                                                                                 \
  X(lite_selections)                                                                               \
  X(lite_detection)                                                                                \
  X(lite_mediapipe)                                                                                \
  X(lite_audio)                                                                                    \
  X(lite_movements)                                                                                \
  X(lite_conversions)                                                                              \
  X(lite_rnns)                                                                                     \
  X(lite_lstms)                                                                                    \
  X(lite_stablehlo)                                                                                \
  X(lite_controls)

#define X(family) extern const BuiltinFamily family;
FAMILIES(X)
#undef X

void builtins_find(Context *ctx, const Builtin *by_code[LITE_UNKNOWN + 1]) {
#define X(family) &(family),
  const BuiltinFamily *const families[] = {FAMILIES(X)};
#undef X
  for (int f = 0; f < COUNT_OF(families); f++)
    for (int i = 0; i < families[f]->count; i++) {
      Builtin *row = duplicate(ctx, &families[f]->rows[i], sizeof(Builtin));
      row->follows_sizes |= families[f]->follows_sizes;
      by_code[row->code] = row;
    }
}

const char *builtin_refusal(Importer *im, const LiteGraph *graph, const LiteOp *op) {
  if (lite_custom_op(im, graph, op))
    return NULL;
  if (lite_op_is_flex(op))
    return flex_refusal(im, graph, op);
  if (im->builtins[op->code])
    return NULL;
  return op->code == LITE_CUSTOM ? "a custom op" : "not supported";
}

void step_refuse(const Step *s, const char *format, ...) {
  Text message = text_new(s->ctx);
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&message, format, arguments);
  va_end(arguments);
  fail_as(s->ctx, FAILURE_UNSUPPORTED, "%s", text_string(&message));
}

bool step_has(const Step *s, int place) {
  return place < s->op->inputs.count && s->op->inputs.items[place] >= 0;
}

Slot *step_slot(const Step *s, int place) {
  if (!step_has(s, place))
    fail(s->ctx, "input %d is missing", place);
  return &s->inputs[place];
}

const LiteTensor *step_tensor(const Step *s, int place) {
  step_slot(s, place);
  return &s->graph->tensors.items[s->op->inputs.items[place]];
}

const LiteTensor *step_output_tensor(const Step *s, int index) {
  if (index >= s->op->outputs.count)
    fail(s->ctx, "output %d is missing", index);
  return &s->graph->tensors.items[s->op->outputs.items[index]];
}

Node *step_input(const Step *s, int place) {
  const Value value = step_slot(s, place)->value;
  if (value.kind != VALUE_TENSOR)
    step_refuse(s, "its input '%s' is %s, where only real numbers are supported",
                step_tensor(s, place)->name, value.what ? value.what : "complex");
  return value.node;
}

static _Noreturn void fail_for_input(const Step *s, int place, const char *expected) {
  const Node *x = step_input(s, place);
  fail(s->ctx, "expected its input '%s' to have %s, found %s", step_tensor(s, place)->name,
       expected, type_string(s->ctx, x->dtype, &x->shape));
}

Node *step_input_of_rank(const Step *s, int place, int rank) {
  if (step_input(s, place)->shape.rank != rank)
    fail_for_input(s, place, format(s->ctx, "%d axes", rank));
  return step_input(s, place);
}

Node *step_input_as(const Step *s, int place, Shape shape) {
  shape_check(s->ctx, &shape);
  const Shape *own = &step_input(s, place)->shape;
  if (!dim_may_equal(shape_span(s->ctx, own, 0, own->rank),
                     shape_span(s->ctx, &shape, 0, shape.rank)))
    fail_for_input(s, place, format(s->ctx, "shape %s", shape_string(s->ctx, &shape)));
  return ir_reshape_checked(s->b, step_input(s, place), shape);
}

Node **step_all_inputs(const Step *s) {
  Node **inputs = NEW_ARRAY(s->ctx, Node *, s->op->inputs.count);
  step_slot(s, 0); // fails if there is none
  for (int i = 0; i < s->op->inputs.count; i++)
    inputs[i] = step_input(s, i);
  return inputs;
}

static const char *input_name(const Step *s, int place) { return step_tensor(s, place)->name; }

Ints step_ints(const Step *s, int place) {
  return known_ints(s->b, input_name(s, place), step_input(s, place));
}

const int64_t *step_some_ints(const Step *s, int place, int count) {
  step_input_as(s, place, SHAPE(count));
  return step_ints(s, place).items;
}

Dims step_dims(const Step *s, int place) {
  return read_dims(s->b, input_name(s, place), step_input(s, place));
}

const Dim *step_some_dims(const Step *s, int place, int count) {
  step_input_as(s, place, SHAPE(count));
  return step_dims(s, place).items;
}

Shape step_shape(const Step *s, int place) {
  return read_shape(s->b, input_name(s, place), flattened(s->b, step_input(s, place)));
}

DType step_output_type(const Step *s, int index) {
  const LiteTensor *output = step_output_tensor(s, index);
  if (output->dtype == DT_NONE || output->packed_bits)
    step_refuse(s, "results of type %s are not supported", output->type_name);
  return output->dtype;
}

Ints listed_option(const Step *s, LiteOption name) {
  const FlatVector vector = lite_vector(s->op, name, sizeof(int32_t));
  int64_t *items = NEW_ARRAY(s->ctx, int64_t, vector.count);
  for (int i = 0; i < vector.count; i++)
    items[i] = flat_int_at(vector, i);
  return (Ints){items, vector.count};
}

Activation step_activation(const Step *s) {
  static const Activation fused[] = {{.kind = ACTIVATION_NONE},
                                     {.kind = ACTIVATION_RELU},
                                     {ACTIVATION_CLAMP, -1, 1},
                                     {.kind = ACTIVATION_RELU6},
                                     {.kind = ACTIVATION_TANH}};
  const int index = (int)option(s, OPTION_ACTIVATION);
  if (index < 0 || index >= COUNT_OF(fused))
    step_refuse(s, "the fused activation %d is not supported", index);
  return fused[index];
}

Node *activated(const Step *s, Node *x) {
  if (step_activation(s).kind == ACTIVATION_TANH)
    step_refuse(s, "the fused activation TANH is not supported");
  return ir_activate(s->b, x, step_activation(s));
}

void step_give(Step *s, Node *node) { step_give_value(s, tensor_value(node)); }
void step_give_value(Step *s, Value value) { step_give_slot(s, (Slot){.value = value}); }
void step_give_slot(Step *s, Slot slot) { PUSH(s->ctx, &s->outputs, slot); }

void step_update(const Step *s, int place, Node *value) {
  const Node *old = step_input(s, place);
  if (!step_tensor(s, place)->is_variable || old->dtype != value->dtype)
    fail_for_input(s, place, format(s->ctx, "a variable's %s", dtype_name(value->dtype)));
  State *state = step_slot(s, place)->state;
  if (state) // else the user feeds it
    state->value = ir_reshape_checked(s->b, value, old->shape);
}
