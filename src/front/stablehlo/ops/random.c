// Random bits from a state, as JAX's "rbg" keys ask for. Its usual keys need only arithmetic.
#include "lower/philox.h"
#include "stablehlo/ops/site.h"

static void lower_random_bits(HloSite *s) {
  enum { THREE_FRY = 1 };
  const HloType *type = hlo_result_type(s, 1);
  if (hlo_int(s, "rng_algorithm") == THREE_FRY)
    fail_as(s->ctx, FAILURE_UNSUPPORTED, "only Philox is supported");
  const Shape shape =
      s->inputs.count > 1 ? read_shape(s->b, "shape", hlo_input(s, 1)) : type->shape;
  const Draw draw = philox_draw(s->b, hlo_input(s, 0), type->dtype, shape);
  hlo_give(s, draw.state);
  hlo_give(s, draw.bits);
}

HloFamily hlo_random = {
    {"rng_bit_generator", .lower = lower_random_bits},
    {"@stablehlo.dynamic_rng_bit_generator", .lower = lower_random_bits},
    {0},
};
