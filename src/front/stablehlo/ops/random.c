// Random bits from a state, as JAX's "rbg" keys ask for. Its usual keys need only arithmetic.
#include "lower/philox.h"
#include "stablehlo/ops/site.h"

// As XLA does on a CPU: a key and a counter of 128 bits, whose high half is the key again unless
// the state has a third word.
static void lower_random_bits(HloSite *s) {
  enum { THREE_FRY = 1, BLOCK_BYTES = 16 };
  Builder *b = s->b;
  Context *ctx = s->ctx;
  Node *state = expect_fixed(b, "state", expect_rank(b, "state", hlo_input(s, 0), 1), AXIS(0));
  const HloType *type = hlo_result_type(s, 1);
  if (hlo_int(s, "rng_algorithm") == THREE_FRY || state->dtype != DT_U64 ||
      !dtype_is_integer(type->dtype))
    fail_as(ctx, FAILURE_UNSUPPORTED,
            "only Philox's integers, from a state of uint64, are supported");
  const int words = (int)expect_range(ctx, "the length of the state", node_count(state), 2, 3);
  const Shape shape = s->inputs.count > 1 ? read_shape(b, "shape", hlo_input(s, 1)) : type->shape;
  shape_check(ctx, &shape);
  const Philox generator = {pick(b, state, 0, 0),
                            {pick(b, state, 0, 1), pick(b, state, 0, words == 3 ? 2 : 0)}};
  const bool is_wide = dtype_size(type->dtype) == 8;
  const Dim count = shape_span(ctx, &shape, 0, shape.rank);
  const Dim blocks = dim_ceil_over(ctx, count, BLOCK_BYTES / (is_wide ? 8 : 4));
  Node *bits = philox_words(b, generator, ir_iota(b, DT_U64, DIMS(ctx, blocks), 0));
  if (is_wide) {
    Node *pairs = ir_reshape(b, bits, DIMS(ctx, dim_times(ctx, blocks, 2), dim_fixed(2)));
    bits = value_bitcast(b, tensor_value(pairs), DT_U64).node;
  }
  bits = ir_slice_along(b, flattened(b, bits), 0, dim_fixed(0), count, 1);
  Node *low = ir_add(b, generator.counter[0], ir_dim(b, DT_U64, blocks));
  Node *carry = ir_convert(b, less(b, low, generator.counter[0]), DT_U64);
  Node *next[] = {generator.key, low, ir_add(b, generator.counter[1], carry)};
  hlo_give(s, ir_stack(b, next, words, 0));
  hlo_give(s, ir_reshape(b, ir_convert(b, bits, type->dtype), shape));
}

HloFamily hlo_random = {
    {"rng_bit_generator", .lower = lower_random_bits},
    {"@stablehlo.dynamic_rng_bit_generator", .lower = lower_random_bits},
    {0},
};
