// The one way by which nodes come to be: check, look for an equal node, simplify, fold, and only
// then add. Also regions and the nodes that own them.
#include <assert.h>
#include <string.h>

#include "ir/draft.h"
#include "ir/rules.h"

Builder *builder_new(Program *program) {
  Builder *b = NEW(program->ctx, Builder);
  program->body = NEW(program->ctx, Region);
  *b = (Builder){.ctx = program->ctx, .program = program, .region = program->body};
  b->key = text_new(b->ctx);
  fold_begin(b);
  return b;
}

void builder_finish(Builder *b) { map_clear(b->ctx, &b->shared); }

// Room for the settings that a draft holds by pointer.
typedef union {
  Permutation permutation;
  Slice slice;
  Padding pad;
  Window window;
  Tensor table;
} Settings;

static size_t settings_size(Op op) {
  switch (op) {
  case OP_TRANSPOSE:
    return sizeof(Permutation);
  case OP_SLICE:
    return sizeof(Slice);
  case OP_PAD:
    return sizeof(Padding);
  case OP_CONV:
  case OP_POOL:
    return sizeof(Window);
  case OP_LOOKUP:
    return sizeof(Tensor);
  default:
    return 0;
  }
}

static void tidy_window(const Node *draft, Window *to) {
  const Window *from = draft->as.window;
  for (int i = 0; i < draft->shape.rank - 2; i++) {
    to->size[i] = from->size[i];
    to->stride[i] = from->stride[i];
    to->dilation[i] = from->size[i] > 1 ? from->dilation[i] : 1;
    to->before[i] = from->before[i];
    to->after[i] = from->after[i];
  }
  if (draft->op == OP_POOL) {
    to->combine = from->combine;
  } else {
    to->groups = from->groups;
    to->pad_value = from->pad_value;
  }
}

// Copies the settings that are held by pointer, leaving out whatever makes no difference.
static void tidy_settings(const Node *draft, Settings *to) {
  const Attributes as = draft->as;
  memset(to, 0, sizeof *to);
  if (draft->op == OP_CONV || draft->op == OP_POOL)
    tidy_window(draft, &to->window);
  if (draft->op == OP_LOOKUP)
    to->table = (Tensor){as.table->dtype, SHAPE(256), as.table->data};
  for (int i = 0; i < draft->shape.rank; i++) {
    if (draft->op == OP_TRANSPOSE) {
      to->permutation.from[i] = as.permutation->from[i];
    } else if (draft->op == OP_SLICE) {
      to->slice.start[i] = as.slice->start[i];
      to->slice.step[i] = draft->shape.dims[i] > 1 ? as.slice->step[i] : 1;
    } else if (draft->op == OP_PAD) {
      to->pad.before[i] = as.pad->before[i];
      to->pad.after[i] = as.pad->after[i];
      to->pad.between[i] = draft->operands[0]->shape.dims[i] > 1 ? as.pad->between[i] : 0;
    }
  }
}

// C leaves the rest of a union open when a small member is initialised.
static Attributes tidy_attributes(const Node *draft, Settings *settings) {
  Attributes as = {.bits = 0};
  switch (draft->op) {
  case OP_CONST:
  case OP_SIZES:
  case OP_BIND:
  case OP_CALL:
  case OP_ARG_REDUCE:
  case OP_SCAN:
    return draft->as;
  case OP_REDUCE:
    as = draft->as;
    for (int i = 0; i < draft->shape.rank; i++)
      if (dim_is(node_dim(draft->operands[0], i), 1))
        as.reduce.axes &= ~AXIS(i);
    break;
  case OP_ARGSORT:
    as.descending = draft->as.descending;
    break;
  case OP_SPECIAL:
  case OP_QUANTIZE:
  case OP_CONCAT:
  case OP_SCATTER:
  case OP_RESULT:
  case OP_CHECK:
    as.index = draft->as.index;
    break;
  default:
    if (settings_size(draft->op)) {
      tidy_settings(draft, settings);
      as.data = settings;
    }
  }
  return as;
}

// Data that a node refers to, and that is small enough to copy and to compare.
static Bytes small_data(const Node *node) {
  if (node->op == OP_LOOKUP)
    return (Bytes){node->as.table->data, tensor_bytes(node->dtype, &node->as.table->shape)};
  const size_t size = tensor_bytes(node->dtype, &node->shape);
  if (node->op == OP_CONST && size <= SMALL_CONSTANT_BYTES && !node->trained_from)
    return (Bytes){size ? node->as.data : "", size};
  return (Bytes){0};
}

static void add_extent_to_key(Builder *b, Dim dim) {
  text_puts(&b->key, dim.extent ? dim.extent->text : "");
  text_append(&b->key, "", 1);
}

static void make_key(Builder *b, const Node *draft) {
  const int head[] = {(int)draft->op, (int)draft->dtype, draft->shape.rank, draft->operand_count,
                      draft->trained_from != NULL};
  const Bytes data = small_data(draft);
  b->key.size = 0;
  text_append(&b->key, head, sizeof head);
  text_append(&b->key, draft->shape.dims, (size_t)draft->shape.rank * sizeof(int64_t));
  for (int i = 0; i < draft->operand_count; i++)
    text_append(&b->key, &draft->operands[i]->id, sizeof(int));
  for (int i = 0; node_varies(draft) && i < draft->shape.rank; i++)
    add_extent_to_key(b, node_dim(draft, i));
  if (draft->op == OP_SIZES)
    for (int i = 0; i < node_count(draft); i++) {
      text_append(&b->key, &draft->as.dims[i].bound, sizeof(int64_t));
      add_extent_to_key(b, draft->as.dims[i]);
    }
  else if (data.data)
    text_append(&b->key, data.data, data.size);
  else if (settings_size(draft->op))
    text_append(&b->key, draft->as.data, settings_size(draft->op));
  else
    text_append(&b->key, &draft->as, sizeof draft->as);
}

static Node *recall(Builder *b, const Node *draft) {
  make_key(b, draft);
  Node *node = map_get_bytes(&b->shared, b->key.data, b->key.size);
  return node && region_sees(b->region, node->region) ? node : NULL;
}

static Node *remember(Builder *b, const Node *draft, Node *node) {
  make_key(b, draft);
  map_put_bytes(b->ctx, &b->shared, b->key.data, b->key.size, node);
  return node;
}

static Node *add_node(Builder *b, const Node *draft) {
  Context *ctx = b->ctx;
  if (++b->node_count > MAX_NODES || b->program->id_count == INT32_MAX)
    fail_as(ctx, FAILURE_UNSUPPORTED, "the model lowers to more than %d nodes", MAX_NODES);
  Node *node = duplicate(ctx, draft, sizeof *draft);
  node->id = b->program->id_count++;
  node->origins = b->origins;
  node->region = draft->op == OP_CONST ? b->program->body : b->region;
  node->operands = (Node **)duplicate(ctx, (const void *)draft->operands,
                                      (size_t)draft->operand_count * sizeof(Node *));
  node->regions = (Region **)duplicate(ctx, (const void *)draft->regions,
                                       (size_t)draft->region_count * sizeof(Region *));
  for (int i = node->shape.rank; i < MAX_RANK; i++)
    node->shape.dims[i] = 0;
  // Small values that come from the same data are often equal by chance, so each stands for itself.
  if (node->trained_from && tensor_bytes(node->dtype, &node->shape) <= SMALL_CONSTANT_BYTES)
    node->trained_from = node->as.data;
  const Bytes data = small_data(draft);
  if (draft->op == OP_LOOKUP) {
    const Tensor table = {node->dtype, SHAPE(256), duplicate(ctx, data.data, data.size)};
    node->as.table = duplicate(ctx, &table, sizeof table);
  } else if (draft->op == OP_SIZES) {
    node->as.dims = duplicate(ctx, draft->as.dims, (size_t)node_count(draft) * sizeof(Dim));
  } else if (data.data) {
    node->as.data = duplicate(ctx, data.data, data.size);
  } else if (settings_size(draft->op)) {
    node->as.data = duplicate(ctx, draft->as.data, settings_size(draft->op));
  }
  PUSH(ctx, draft->op == OP_PARAM ? &node->region->params : &node->region->nodes, node);
  return node;
}

Node *share(Builder *b, const Node *draft) {
  Node *node = recall(b, draft);
  return node ? node : remember(b, draft, add_node(b, draft));
}

static Node *add_constant(Builder *b, Node *draft) {
  const size_t size = tensor_bytes(draft->dtype, &draft->shape);
  fold_allow(b, size);
  if (!small_data(draft).data && (uintptr_t)draft->as.data % (size_t)dtype_size(draft->dtype))
    draft->as.data = duplicate(b->ctx, draft->as.data, size);
  return share(b, draft);
}

Node *ir_node(Builder *b, Op op, DType dtype, const Shape *shape, Node *const *operands, int count,
              Attributes as) {
  assert(op != OP_PARAM && op != OP_WHILE && op != OP_CASE);
  Node draft = {.op = op, .dtype = dtype, .shape = *shape, .as = as};
  draft.is_constant = op == OP_CONST || (op != OP_RESULT && op != OP_SIZES && !shape_varies(shape));
  draft.operands = (Node **)operands;
  draft.operand_count = count;
  for (int i = 0; i < count; i++)
    draft.is_constant = draft.is_constant && operands[i]->is_constant;
  node_check(b->ctx, &draft);
  if (op != OP_CONST && node_count(&draft) == 0)
    return ir_const(b, (Tensor){dtype, *shape, NULL});
  Settings settings;
  draft.as = tidy_attributes(&draft, &settings);
  if (op == OP_CONST)
    return add_constant(b, &draft);
  if (op == OP_CHECK || op == OP_BIND || op == OP_CALL) {
    draft.is_constant = false;
    return op == OP_CHECK && node_is_all(operands[0], 1) ? operands[0] : add_node(b, &draft);
  }
  Node *node = recall(b, &draft);
  if (node)
    return node;
  node = fold_sizes(b, &draft);
  // A choice among constants stays trained, even where the values of today pick one that is not.
  if (!node && op == OP_SELECT && draft.is_constant && trained_source(b, &draft))
    node = fold(b, &draft);
  if (!node)
    node = simplify(b, &draft);
  if (!node)
    node = fold(b, &draft);
  return remember(b, &draft, node ? node : add_node(b, &draft));
}

static Node *trained_constant(Builder *b, Tensor value, const void *trained_from) {
  if (!trained_from || shape_count(&value.shape) == 0)
    return ir_const(b, value);
  Node draft = {.op = OP_CONST, .dtype = value.dtype, .shape = value.shape, .is_constant = true};
  draft.trained_from = trained_from;
  draft.as.data = value.data;
  node_check(b->ctx, &draft);
  return add_constant(b, &draft);
}

Node *ir_trained(Builder *b, Tensor value) {
  return trained_constant(b, value, b->program->has_weights_file ? value.data : NULL);
}

Node *ir_const_from(Builder *b, Tensor value, const Node *source) {
  return trained_constant(b, value, trained_source(b, source));
}

Node *node_like(Builder *b, const Node *node, const Shape *shape, Node *const *operands) {
  if (node->trained_from)
    return trained_constant(b, (Tensor){node->dtype, *shape, node->as.data}, node->trained_from);
  return ir_node(b, node->op, node->dtype, shape, operands, node->operand_count, node->as);
}

Node *ir_param(Builder *b, DType dtype, Shape shape) {
  Node draft = {.op = OP_PARAM, .dtype = dtype, .shape = shape};
  draft.as.index = b->region->params.count;
  node_check(b->ctx, &draft);
  return add_node(b, &draft);
}

Region *ir_begin(Builder *b) {
  Region *region = NEW(b->ctx, Region);
  region->parent = b->region;
  return b->region = region;
}

Region *ir_end(Builder *b, Node *const *results, int count) {
  Region *region = b->region;
  for (int i = 0; i < count; i++)
    PUSH(b->ctx, &region->results, results[i]);
  b->region = region->parent;
  return region;
}

static Node *add_control(Builder *b, Op op, Node *const *operands, int count,
                         Region *const *regions, int region_count) {
  const Node draft = {.op = op,
                      .operands = (Node **)operands,
                      .operand_count = count,
                      .regions = (Region **)regions,
                      .region_count = region_count};
  node_check(b->ctx, &draft);
  return add_node(b, &draft);
}

Node *ir_while(Builder *b, Node *const *initial, int count, Region *condition, Region *body) {
  return add_control(b, OP_WHILE, initial, count, (Region *[]){condition, body}, 2);
}

Node *ir_case(Builder *b, Node *index, Region *const *branches, int count) {
  return add_control(b, OP_CASE, &index, 1, branches, count);
}

Node *ir_result(Builder *b, Node *control, int index) {
  const Node *model = result_model(b->ctx, control, index);
  return ir_node(b, OP_RESULT, model->dtype, &model->shape, &control, 1,
                 (Attributes){.index = index});
}

static int error_index(Builder *b, const char *message) {
  Strings *errors = &b->program->errors;
  const int *known = map_get(&b->errors, message);
  if (known)
    return *known;
  map_put(b->ctx, &b->errors, message, duplicate(b->ctx, &errors->count, sizeof(int)));
  PUSH(b->ctx, errors, format(b->ctx, "%s", message));
  return errors->count - 1;
}

void ir_check(Builder *b, Node *condition, const char *message) {
  if (condition->dtype != DT_BOOL)
    fail(b->ctx, "expected a bool condition, found %s", dtype_name(condition->dtype));
  Node *all = ir_reduce(b, OP_AND, condition, AXIS(condition->shape.rank) - 1);
  all = ir_reshape(b, all, SCALAR_SHAPE);
  if (node_is_all(all, 1))
    return;
  // Many ops ask the same of the sizes, and the first speaks for all.
  const bool is_of_sizes = all->operand_count == 2 &&
                           (all->operands[0]->op == OP_SIZES || all->operands[1]->op == OP_SIZES);
  const Node *earlier = map_get_pointer(&b->checks, all);
  if (is_of_sizes && earlier && region_sees(b->region, earlier->region))
    return;
  map_put_pointer(b->ctx, &b->checks, all,
                  ir_node(b, OP_CHECK, DT_NONE, &SCALAR_SHAPE, &all, 1,
                          (Attributes){.index = error_index(b, message)}));
}
