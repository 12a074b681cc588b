// StableHLO's ops, which its own front end lowers. Their regions are subgraphs.
#include "formats/tflite_stablehlo.h"
#include "guest.h"
#include "tflite/ops/step.h"

static Value tensor_in(const Step *s, const Slot *slot) {
  if (value_dtype(slot->value) == DT_NONE)
    step_refuse(s, "it takes tensors alone");
  return slot->value;
}

static Values run_region(void *step, int region, Values arguments) {
  const Step *s = step;
  const int graph = op_callees(s->im, s->op).items[region];
  const int count = s->im->model->graphs.items[graph].outputs.count;
  if (s->im->surveys[graph].touches_state)
    step_refuse(s, "its subgraph uses a variable");
  Slot *inputs = NEW_ARRAY(s->ctx, Slot, arguments.count);
  for (int i = 0; i < arguments.count; i++)
    inputs[i].value = arguments.items[i];
  const Slot *outputs = call_graph(s->im, graph, inputs, arguments.count, count);
  Values results = {0};
  for (int i = 0; i < count; i++) {
    const Slot made = slot_made(s->im, outputs[i]);
    PUSH(s->ctx, &results, tensor_in(s, &made));
  }
  return results;
}

// A branch has no values from outside but those that the op hands it, after its index.
static Values run_branch(void *step, int region, Values none) {
  const Step *s = step;
  for (int i = 1; i < s->op->inputs.count; i++)
    PUSH(s->ctx, &none, s->inputs[i].value);
  return run_region(step, region, none);
}

// Quantised elements may only be moved, between tensors that code them alike.
static void check_coding(const Step *s, const LiteTensor *tensor) {
  const Quantization own = lite_port_quantization(tensor);
  const Quantization result = lite_port_quantization(step_output_tensor(s, 0));
  if (tensor->packed_bits || (tensor->quantization.count &&
                              (!s->builtin->only_moves || own.scale == 0 ||
                               own.scale != result.scale || own.zero_point != result.zero_point)))
    step_refuse(s, "it cannot compute with '%s', which is quantised", tensor->name);
}

// The file's shapes may be stale, so they count only where nothing else gives one.
static HloType result_type(const Step *s, int index) {
  const LiteTensor *tensor = step_output_tensor(s, index);
  const LiteCode code = s->op->code;
  const bool needs_shape = code == LITE_STABLEHLO_RESHAPE || code == LITE_STABLEHLO_IOTA ||
                           code == LITE_STABLEHLO_BROADCAST_IN_DIM ||
                           code == LITE_STABLEHLO_RNG_BIT_GENERATOR;
  check_coding(s, tensor);
  return (HloType){tensor->type_name, tensor->dtype,
                   tensor->dtype == DT_NONE ? 0 : 8 * dtype_size(tensor->dtype), !needs_shape,
                   tensor->shape};
}

static void lower_stablehlo(Step *s) {
  const GuestOps *ops = guest_ops(MODEL_STABLEHLO);
  if (!s->im->stablehlo)
    s->im->stablehlo = ops->open(s->ctx);
  Values inputs = {0};
  for (int i = 0; i < s->op->inputs.count; i++) {
    PUSH(s->ctx, &inputs, tensor_in(s, step_slot(s, i)));
    check_coding(s, step_tensor(s, i));
  }
  HloType *types = NEW_ARRAY(s->ctx, HloType, s->op->outputs.count);
  for (int i = 0; i < s->op->outputs.count; i++) {
    types[i] = result_type(s, i);
    if (s->builtin->only_moves && types[i].dtype == DT_C64)
      types[i].dtype = DT_F32; // it is handed one part at a time
  }
  const DecodedOp op = {lite_hlo_op(s->ctx, s->op),
                        types,
                        s->op->outputs.count,
                        op_callees(s->im, s->op).count,
                        s->op->code == LITE_STABLEHLO_CASE ? run_branch : run_region,
                        s};
  const Values outputs = ops->lower_decoded(s->im->stablehlo, s->b, &op, inputs);
  for (int i = 0; i < outputs.count; i++)
    step_give_value(s, outputs.items[i]);
}

#define COMPUTING(name) BUILTIN(STABLEHLO_##name, lower_stablehlo)
#define MOVING(name) MOVES(STABLEHLO_##name, lower_stablehlo)

static const Builtin rows[] = {
    COMPUTING(ABS),
    COMPUTING(ADD),
    COMPUTING(AND),
    COMPUTING(CASE),
    COMPUTING(CBRT),
    COMPUTING(CLAMP),
    COMPUTING(COMPARE),
    COMPUTING(CONVERT),
    COMPUTING(CONVOLUTION),
    COMPUTING(COSINE),
    COMPUTING(DIVIDE),
    COMPUTING(DOT_GENERAL),
    COMPUTING(EXPONENTIAL),
    COMPUTING(FLOOR),
    COMPUTING(IOTA),
    COMPUTING(LOG),
    COMPUTING(LOGISTIC),
    COMPUTING(MAXIMUM),
    COMPUTING(MINIMUM),
    COMPUTING(MULTIPLY),
    COMPUTING(NEGATE),
    COMPUTING(OR),
    COMPUTING(POWER),
    COMPUTING(REDUCE),
    COMPUTING(REDUCE_WINDOW),
    COMPUTING(REMAINDER),
    COMPUTING(RNG_BIT_GENERATOR),
    COMPUTING(RSQRT),
    COMPUTING(SCATTER),
    COMPUTING(SHIFT_LEFT),
    COMPUTING(SORT),
    COMPUTING(SUBTRACT),
    COMPUTING(TANH),
    COMPUTING(WHILE),
    MOVING(BROADCAST_IN_DIM),
    MOVING(CONCATENATE),
    MOVING(DYNAMIC_SLICE),
    MOVING(DYNAMIC_UPDATE_SLICE),
    MOVING(GATHER),
    MOVING(PAD),
    MOVING(RESHAPE),
    MOVING(SELECT),
    MOVING(SLICE),
    MOVING(TRANSPOSE),
};

const BuiltinFamily lite_stablehlo = SIZED_FAMILY(rows);
