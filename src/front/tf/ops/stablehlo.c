// XlaCallModule, which holds a whole function of JAX's as StableHLO.
#include "guest.h"
#include "tf/execute.h"
#include "tf/ops/call.h"

// A module for several platforms first takes an index among them.
static void add_platform(const Call *c, GuestValues *inputs) {
  const Strings platforms = attribute_strings(c, "platforms");
  int cpu = 0;
  for (int i = 0; i < platforms.count; i++)
    if (string_equal(platforms.items[i], "CPU"))
      cpu = i;
  if (platforms.count > 1)
    PUSH(c->ctx, inputs, (GuestValue){tensor_value(ir_int(c->b, DT_I32, cpu)), NULL});
}

static void lower_call_module(Call *c) {
  enum { OLDEST_VERSION = 5 };
  const GuestOps *stablehlo = guest_ops(MODEL_STABLEHLO);
  const AttrValue *module = node_def_attr_of(c->node, "module", ATTR_VALUE__VALUE_S);
  if (!module)
    fail(c->ctx, "expected a string in the attribute 'module'");
  if (attribute_int(c, "version") < OLDEST_VERSION)
    refuse(c, "its version is older than %d; export it with a later JAX", OLDEST_VERSION);
  GuestValues inputs = {0};
  add_platform(c, &inputs);
  for (int i = 0; i < c->input_count; i++)
    PUSH(c->ctx, &inputs, (GuestValue){input_value(c, i), NULL});
  const Step *step = c->frame ? c->frame->step : NULL;
  void *guest = step && step->def == c->node && step->guest ? step->guest : stablehlo->open(c->ctx);
  const GuestValues outputs =
      stablehlo->lower(guest, c->b, (Bytes){module->s.data, module->s.len}, inputs);
  const int count = op_output_count(c->ctx, c->op, c->node);
  checked_range(c, "the number of its module's results", outputs.count, count, count);
  for (int i = 0; i < outputs.count; i++) {
    const Value value = outputs.items[i].value;
    if (value.kind == VALUE_COMPLEX)
      give_complex(c, value.node, value.imaginary);
    else
      give(c, value.node);
  }
}

static const OpRow rows[] = {
    OP("XlaCallModule", "args: *Tin -> output: *Tout",
       "version, module, Sout, dim_args_spec=[], platforms=[], function_list=[], "
       "has_token_input_output=false, disabled_checks=[], use_shardy_partitioner=false",
       lower_call_module, .complex = lower_call_module),
};

const OpFamily stablehlo_ops = SIZED_FAMILY("StableHLO", rows);
