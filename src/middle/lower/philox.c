#include "lower/philox.h"

#include "ir/formula.h"
#include "lower/arrange.h"
#include "lower/complex.h"

enum { ROUNDS = 10 };

static Node *low_word(Builder *b, Node *x) { return ir_convert(b, x, DT_U32); }
static Node *high_word(Builder *b, Node *x) { return low_word(b, ir_with(b, OP_SHR, x, 32)); }
static Node *mixed(Builder *b, Node *x, Node *y) { return ir_binary(b, OP_XOR, x, y); }

static Node *double_word(Builder *b, Node *low, Node *high) {
  return either(b, ir_convert(b, low, DT_U64), ir_with(b, OP_SHL, ir_convert(b, high, DT_U64), 32));
}

static void scramble(Builder *b, Philox generator, Node *words[4]) {
  static const double multipliers[] = {0xD2511F53, 0xCD9E8D57},
                      increments[] = {0x9E3779B9, 0xBB67AE85};
  Node *key[] = {low_word(b, generator.key), high_word(b, generator.key)};
  for (int i = 0; i < 4; i++)
    words[i] = (i % 2 ? high_word : low_word)(b, generator.counter[i / 2]);
  for (int pass = 0; pass < ROUNDS; pass++) {
    Node *first = times(b, ir_convert(b, words[0], DT_U64), multipliers[0]);
    Node *second = times(b, ir_convert(b, words[2], DT_U64), multipliers[1]);
    words[0] = mixed(b, mixed(b, high_word(b, second), words[1]), key[0]);
    words[1] = low_word(b, second);
    words[2] = mixed(b, mixed(b, high_word(b, first), words[3]), key[1]);
    words[3] = low_word(b, first);
    for (int i = 0; i < 2; i++)
      key[i] = plus(b, key[i], increments[i]);
  }
}

Philox philox_from_seeds(Builder *b, Node *seeds) {
  seeds = ir_convert(b, seeds, DT_U64);
  Philox mixer = {ir_int(b, DT_U64, 0x02461e293ec8f720),
                  {pick(b, seeds, 0, 0), pick(b, seeds, 0, 1)}};
  Node *words[4];
  scramble(b, mixer, words);
  return (Philox){double_word(b, words[0], words[1]),
                  {ir_int(b, DT_U64, 0), double_word(b, words[2], words[3])}};
}

Node *philox_words(Builder *b, Philox generator, Node *distances) {
  int axis = distances->shape.rank;
  Node *low = ir_add(b, ir_insert_axis(b, distances, axis), generator.counter[0]), *words[4];
  Node *carry = ir_convert(b, less(b, low, generator.counter[0]), DT_U64);
  scramble(b, (Philox){generator.key, {low, ir_add(b, carry, generator.counter[1])}}, words);
  return ir_concat(b, words, 4, axis);
}

Draw philox_draw(Builder *b, Node *state, DType dtype, Shape shape) {
  enum { BLOCK_BYTES = 16 };
  Context *ctx = b->ctx;
  expect_fixed(b, "state", expect_rank(b, "state", state, 1), AXIS(0));
  if (state->dtype != DT_U64 || !dtype_is_integer(dtype))
    fail_as(ctx, FAILURE_UNSUPPORTED, "only integers, from a state of uint64, are supported");
  const int words = (int)expect_range(ctx, "the length of the state", node_count(state), 2, 3);
  shape_check(ctx, &shape);
  const Philox generator = {pick(b, state, 0, 0),
                            {pick(b, state, 0, 1), pick(b, state, 0, words == 3 ? 2 : 0)}};
  const bool is_wide = dtype_size(dtype) == 8;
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
  return (Draw){ir_stack(b, next, words, 0), ir_reshape(b, ir_convert(b, bits, dtype), shape)};
}
