// Sorting by any comparator.
#include "ir/formula.h"
#include "ir/loop.h"
#include "lower/scalar_function.h"

Node *ir_total_order_key(Builder *b, Node *x) {
  if (!dtype_is_float(x->dtype))
    return x;
  const int size = dtype_size(x->dtype);
  Node *bits = ir_bitcast(b, x, size == 2 ? DT_I16 : size == 4 ? DT_I32 : DT_I64);
  Node *magnitude = ir_identity_of(b, OP_MIN, bits->dtype);
  return ir_select(b, is_below(b, bits, 0), ir_binary(b, OP_XOR, bits, magnitude), bits);
}

static Node *gather_last(Builder *b, Node *x, Node *indices) {
  return ir_gather(b, x, indices, last_axis(x), last_axis(x));
}

// A comparator's arguments.
static Nodes paired(Context *ctx, Nodes left, Nodes right) {
  Nodes arguments = {0};
  for (int i = 0; i < left.count; i++) {
    PUSH(ctx, &arguments, left.items[i]);
    PUSH(ctx, &arguments, right.items[i]);
  }
  return arguments;
}

// Two values of a comparator that are one formula, of its left element and of its right one.
typedef struct {
  Node *left, *right;
  bool is_descending;
} Key;
typedef Array(Key) Keys;

// The builder shares equal nodes, so equal formulas of the same arguments are the same node.
static bool are_mirrored(Builder *b, ScalarFunction *f, Node *left, Node *right) {
  ir_begin(b);
  Nodes sides[2] = {{0}};
  for (int i = 0; i < f->params.count; i++)
    PUSH(b->ctx, &sides[i % 2], ir_param(b, f->params.items[i]->dtype, SCALAR_SHAPE));
  const Node *key = function_part(b, f, left, paired(b->ctx, sides[0], sides[0]));
  const bool holds = key == function_part(b, f, left, paired(b->ctx, sides[0], sides[1])) &&
                     key == function_part(b, f, right, paired(b->ctx, sides[1], sides[0]));
  ir_end(b, NULL, 0);
  return holds;
}

static bool read_key(Builder *b, ScalarFunction *f, const Node *test, Keys *keys) {
  for (int side = 0; test->op == OP_LT && side < 2; side++)
    if (are_mirrored(b, f, test->operands[side], test->operands[!side])) {
      PUSH(b->ctx, keys, (Key){test->operands[side], test->operands[!side], side});
      return true;
    }
  return false;
}

static bool compares(const Node *test, Op op, Key key) {
  Node *const *x = test->operands;
  return test->op == op &&
         ((x[0] == key.left && x[1] == key.right) || (x[0] == key.right && x[1] == key.left));
}

// Reads a test that one key decides unless it ties, and gives the test for ties; or null.
static const Node *read_leading_key(Builder *b, ScalarFunction *f, const Node *test, Keys *keys) {
  Node *const *x = test->operands;
  for (int side = 0; side < 2; side++) {
    if (test->op == OP_SELECT && read_key(b, f, x[1 + side], keys)) {
      if (compares(x[0], side ? OP_EQ : OP_NE, LAST(*keys)))
        return x[2 - side];
      keys->count--;
    }
    if (test->op == OP_OR && x[!side]->op == OP_AND && read_key(b, f, x[side], keys)) {
      for (int k = 0; k < 2; k++)
        if (compares(x[!side]->operands[k], OP_EQ, LAST(*keys)))
          return x[!side]->operands[!k];
      keys->count--;
    }
  }
  return NULL;
}

// The keys of a lexicographic comparator, the most significant first; else none.
static Keys keys_of(Builder *b, ScalarFunction *f) {
  Keys keys = {0};
  for (const Node *test = f->results.items[0]; test; test = read_leading_key(b, f, test, &keys))
    if (read_key(b, f, test, &keys))
      return keys;
  return (Keys){0};
}

// A stable sort for each key, from the least significant.
static Node *order_by_keys(Builder *b, ScalarFunction *f, Nodes tensors, Keys keys) {
  Node *order = NULL;
  for (int i = keys.count - 1; i >= 0; i--) {
    Node *key = function_part(b, f, keys.items[i].left, paired(b->ctx, tensors, tensors));
    Node *further = ir_argsort_first(b, order ? gather_last(b, key, order) : key,
                                     keys.items[i].is_descending, size_along(key, -1));
    order = order ? gather_last(b, order, further) : further;
  }
  return order;
}

// A bitonic network in which every exchange sorts upwards, so that places past the end need not
// exist. A stage pairs each place with the one whose index differs by a mask.
static Node *network_masks(Builder *b, int64_t size) {
  Array(int64_t) masks = {0};
  for (int64_t half = 1; half < size; half *= 2) {
    PUSH(b->ctx, &masks, 2 * half - 1);
    for (int64_t distance = half / 2; distance > 0; distance /= 2)
      PUSH(b->ctx, &masks, distance);
  }
  return ir_ints(b, DT_I32, masks.items, masks.count);
}

static Node *goes_first(Builder *b, ScalarFunction *f, Nodes tensors, Node *one, Node *other) {
  Nodes ones = {0}, others = {0};
  for (int i = 0; i < tensors.count; i++) {
    PUSH(b->ctx, &ones, gather_last(b, tensors.items[i], one));
    PUSH(b->ctx, &others, gather_last(b, tensors.items[i], other));
  }
  Node *ahead = function_apply(b, f, paired(b->ctx, ones, others)).items[0];
  Node *behind = function_apply(b, f, paired(b->ctx, others, ones)).items[0];
  return ir_select(b, equal(b, ahead, behind), less(b, one, other), ahead);
}

static Node *order_by_network(Builder *b, ScalarFunction *f, Nodes tensors) {
  const Node *x = tensors.items[0];
  const int axis = last_axis(x);
  Node *order = ir_iota(b, DT_I32, x->shape, axis), *masks = network_masks(b, channel_count(x));
  Node *place = flattened(b, position(b, x, axis));
  Loop loop = loop_begin(b, ir_int(b, DT_I32, node_count(masks)), &order, 1);
  Node *partner = ir_binary(b, OP_XOR, place, slice_at(b, masks, 0, loop.step));
  partner = ir_select(b, ir_is_index(b, partner, node_dim(x, axis)), partner, place);
  Node *own = loop.values[0], *theirs = ir_gather(b, own, partner, axis, 0);
  Node *stays = equal(b, goes_first(b, f, tensors, own, theirs), less(b, place, partner));
  loop.values[0] = ir_select(b, stays, own, theirs);
  loop_end(b, &loop);
  return loop.values[0];
}

Nodes ir_sort_general(Builder *b, Nodes tensors, int64_t axis, Callback precedes) {
  tensors = expect_alike(b, "inputs", tensors);
  const int last = last_axis(tensors.items[0]), sorted = expect_axis(b->ctx, axis, last + 1);
  ScalarFunction *f = predicate_trace(b, precedes, paired(b->ctx, tensors, tensors));
  if (node_count(tensors.items[0]) == 0 || dimension(tensors.items[0], sorted) == 1)
    return tensors;
  for (int i = 0; i < tensors.count; i++)
    tensors.items[i] = ir_move_axis(b, tensors.items[i], sorted, last);
  const Keys keys = keys_of(b, f);
  Node *order = keys.count ? order_by_keys(b, f, tensors, keys) : order_by_network(b, f, tensors);
  for (int i = 0; i < tensors.count; i++)
    tensors.items[i] = ir_move_axis(b, gather_last(b, tensors.items[i], order), last, sorted);
  return tensors;
}
