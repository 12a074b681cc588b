#include "lower/scalar_function.h"

#include "ir/formula.h"
#include "ir/loop.h"

ScalarFunction *function_trace(Builder *b, Callback callback, Nodes models) {
  const Region *region = ir_begin(b);
  for (int i = 0; i < models.count; i++)
    ir_param(b, models.items[i]->dtype, SCALAR_SHAPE);
  const Nodes given = callback.build(b, callback.data, region->params);
  Nodes results = {0};
  for (int i = 0; i < given.count; i++)
    PUSH(b->ctx, &results, expect_scalar(b, "the function's result", given.items[i]));
  return ir_end(b, results.items, results.count);
}

static Nodes both_lists(Context *ctx, Nodes first, Nodes second) {
  Nodes all = {0};
  for (int i = 0; i < first.count + second.count; i++)
    PUSH(ctx, &all, i < first.count ? first.items[i] : second.items[i - first.count]);
  return all;
}

static ScalarFunction *expect_results(Builder *b, ScalarFunction *f, Nodes models) {
  expect_range(b->ctx, "the number of its function's results", f->results.count, models.count,
               models.count);
  for (int i = 0; i < models.count; i++)
    if (f->results.items[i]->dtype != models.items[i]->dtype)
      fail(b->ctx, "expected its function to give %s, found %s", dtype_name(models.items[i]->dtype),
           dtype_name(f->results.items[i]->dtype));
  return f;
}

ScalarFunction *combiner_trace(Builder *b, Callback callback, Nodes tensors) {
  return expect_results(b, function_trace(b, callback, both_lists(b->ctx, tensors, tensors)),
                        tensors);
}

ScalarFunction *predicate_trace(Builder *b, Callback callback, Nodes models) {
  return expect_results(b, function_trace(b, callback, models), NODES(ir_int(b, DT_BOOL, 0)));
}

// The tensors that stand for a function's scalars. A node that has no such form has no entry.
typedef struct {
  Builder *b;
  ScalarFunction *f;
  Map tensors;
} Replay;

static Node *tensor_for(const Replay *r, Node *node) {
  if (region_sees(node->region, r->f))
    return map_get_pointer(&r->tensors, node);
  const bool is_single = node_count(node) == 1 && !node_varies(node);
  return is_single ? ir_reshape(r->b, node, SCALAR_SHAPE) : NULL;
}

static Node *replay_elementwise(const Replay *r, const Node *node) {
  Node *operands[3];
  Shape shape = SCALAR_SHAPE;
  for (int i = 0; i < node->operand_count; i++) {
    operands[i] = tensor_for(r, node->operands[i]);
    if (!operands[i])
      return NULL;
    shape = broadcast_shapes(r->b->ctx, &shape, &operands[i]->shape);
  }
  for (int i = 0; i < node->operand_count; i++)
    operands[i] = ir_broadcast(r->b, operands[i], shape);
  return node_like(r->b, node, &shape, operands);
}

// Every branch has been computed, for each element to choose among.
static Node *replay_choice(const Replay *r, const Node *choice, int index) {
  Node *selector = tensor_for(r, choice->operands[0]), *chosen = NULL;
  for (int i = choice->region_count - 1; i >= 0; i--) {
    Node *side = tensor_for(r, choice->regions[i]->results.items[index]);
    if (!selector || !side)
      return NULL;
    chosen = chosen ? ir_select(r->b, is(r->b, selector, i), side, chosen) : side;
  }
  return chosen;
}

// Checks are left out, since XLA has none.
static void replay_region(Replay *r, const Region *region) {
  for (int i = 0; i < region->nodes.count; i++) {
    Node *node = region->nodes.items[i], *tensor = NULL;
    for (int k = 0; node->op == OP_CASE && k < node->region_count; k++)
      replay_region(r, node->regions[k]);
    if (node_count(node) != 1 || node_varies(node))
      continue;
    if (op_is_elementwise(node->op))
      tensor = replay_elementwise(r, node);
    else if (op_is_view(node->op))
      tensor = tensor_for(r, node->operands[0]);
    else if (node->op == OP_SIZES)
      tensor = ir_dim(r->b, node->dtype, node->as.dims[0]);
    else if (node->op == OP_RESULT && node->operands[0]->op == OP_CASE)
      tensor = replay_choice(r, node->operands[0], node->as.index);
    if (tensor)
      map_put_pointer(r->b->ctx, &r->tensors, node, tensor);
  }
}

static Nodes replay(Builder *b, ScalarFunction *f, Nodes parts, Nodes arguments) {
  Replay r = {.b = b, .f = f};
  Shape shape = SCALAR_SHAPE;
  for (int i = 0; i < arguments.count; i++) {
    map_put_pointer(b->ctx, &r.tensors, f->params.items[i], arguments.items[i]);
    shape = broadcast_shapes(b->ctx, &shape, &arguments.items[i]->shape);
  }
  replay_region(&r, f);
  Nodes results = {0};
  for (int i = 0; i < parts.count; i++) {
    Node *tensor = tensor_for(&r, parts.items[i]);
    if (!tensor)
      fail_as(b->ctx, FAILURE_UNSUPPORTED,
              "its function has a loop, or values that are not scalars");
    PUSH(b->ctx, &results, ir_broadcast(b, tensor, shape));
  }
  map_clear(b->ctx, &r.tensors);
  return results;
}

Nodes function_apply(Builder *b, ScalarFunction *f, Nodes arguments) {
  return replay(b, f, f->results, arguments);
}

Node *function_part(Builder *b, ScalarFunction *f, Node *part, Nodes arguments) {
  return replay(b, f, NODES(part), arguments).items[0];
}

Nodes combiner_apply(Builder *b, ScalarFunction *f, Nodes accumulated, Nodes elements) {
  return function_apply(b, f, both_lists(b->ctx, accumulated, elements));
}

// Front ends compute on 16-bit floats in float32, which is what the IR's ops on them mean too.
static const Node *unconverted(const Node *x) {
  const bool is_of_half =
      x->op == OP_CONVERT && ((dtype_is_half(x->dtype) && x->operands[0]->dtype == DT_F32) ||
                              (dtype_is_half(x->operands[0]->dtype) && x->dtype == DT_F32));
  return is_of_half ? x->operands[0] : x;
}

Op combiner_op(ScalarFunction *f, int index) {
  const Node *first = f->params.items[index], *second = f->params.items[f->results.count + index];
  const Node *result = unconverted(f->results.items[index]);
  const Op op = result->op;
  if (op != OP_ADD && op != OP_MUL && op != OP_MIN && op != OP_MAX && op != OP_AND && op != OP_OR)
    return OP_NONE;
  const Node *x = unconverted(result->operands[0]), *y = unconverted(result->operands[1]);
  return (x == first && y == second) || (x == second && y == first) ? op : OP_NONE;
}

bool combiner_replaces(ScalarFunction *f, int index) {
  return f->results.items[index] == f->params.items[f->results.count + index];
}

Nodes expect_alike(Builder *b, const char *name, Nodes tensors) {
  if (tensors.count == 0)
    fail(b->ctx, "expected at least one tensor in '%s'", name);
  Nodes alike = {0};
  for (int i = 0; i < tensors.count; i++)
    PUSH(b->ctx, &alike, expect_shape(b, name, tensors.items[i], tensors.items[0]->shape));
  return alike;
}

Nodes expect_initial(Builder *b, Nodes initial, Nodes tensors) {
  expect_range(b->ctx, "the number of initial values", initial.count, tensors.count, tensors.count);
  Nodes scalars = {0};
  for (int i = 0; i < initial.count; i++) {
    if (initial.items[i]->dtype != tensors.items[i]->dtype)
      fail(b->ctx, "expected an initial value of %s, found %s", dtype_name(tensors.items[i]->dtype),
           dtype_name(initial.items[i]->dtype));
    PUSH(b->ctx, &scalars, expect_scalar(b, "init_value", initial.items[i]));
  }
  return scalars;
}

void expect_loop_values(Context *ctx, int count) {
  if (count > MAX_LOOP_VALUES)
    fail_as(ctx, FAILURE_UNSUPPORTED, "its function combines more than %d tensors at once",
            MAX_LOOP_VALUES);
}

Nodes ir_map_general(Builder *b, Nodes tensors, Callback function) {
  tensors = expect_alike(b, "inputs", tensors);
  return function_apply(b, function_trace(b, function, tensors), tensors);
}
