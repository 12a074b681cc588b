// Decides, node by node, what runs on the GPU.
#include "gpu/gpu.h"

#include "ir/usage.h"
#include "plan/planner.h"

// OpenCL's row is a phone's GPU, which allows small work-groups; CUDA's is a mid-range card.
static const Dialect DIALECTS[] = {
    {"GPU", "OpenCL", "-lOpenCL", false, .units = 8, .items = 128, .most_sums = 32},
    {"CUDA", "CUDA", "-lcudart", true, .units = 48, .items = 256, .most_sums = 64},
};

const Dialect *dialect_for(const char *device) {
  for (int i = 0; i < COUNT_OF(DIALECTS); i++)
    if (string_equal(DIALECTS[i].device, device))
      return &DIALECTS[i];
  return NULL;
}

bool node_is_product(const Node *node) {
  return node->op == OP_DOT || node->op == OP_CONV || node->op == OP_ATTEND;
}

static bool has_kernel(Op op) {
  switch (op) {
  case OP_IOTA:
  case OP_PAD:
  case OP_CONCAT:
  case OP_REDUCE:
  case OP_ARG_REDUCE:

  case OP_DOT:
  case OP_CONV:
  case OP_POOL:
  case OP_GATHER:
  case OP_SCATTER:
  case OP_DYNAMIC_SLICE:
  case OP_DYNAMIC_UPDATE:
  case OP_ATTEND:
  case OP_PARAM:
  case OP_CONST:
  case OP_RESULT:
    return true;
  default:
    return op_is_elementwise(op) || op_is_view(op);
  }
}

// Its size or its place in memory is known only as the model runs.
static bool depends_on_sizes(Context *ctx, const Node *node) {
  while (op_is_view(node->op) && !node_varies(node))
    node = node->operands[0];
  return node_varies(node) || node->op == OP_SIZES || is_shifted_view(ctx, node);
}

static const char *tensor_problem(Context *ctx, const Node *node) {
  enum { MOST_ELEMENTS = 1 << 30 }; // kernels count in 32 bits
  return node->dtype == DT_F64              ? "no kernel for float64"
         : node->op == OP_DEQUANTIZE        ? "no kernel for weights in blocks"
         : depends_on_sizes(ctx, node)      ? "no kernel for sizes that vary"
         : node_count(node) > MOST_ELEMENTS ? "no kernel for over 2^30 elements"
                                            : NULL;
}

static int64_t features_of(const Node *node) { return node->shape.dims[node->shape.rank - 1]; }

const char *gpu_lacks(Context *ctx, const Node *node) {
  enum { MOST_FEATURES = 512 }; // of a key and a value together
  const char *problem = tensor_problem(ctx, node);
  for (int i = 0; !problem && i < node->operand_count; i++)
    problem = tensor_problem(ctx, node->operands[i]);
  if (!problem && node->op == OP_ATTEND &&
      features_of(node->operands[ATTEND_KEYS]) + features_of(node) > MOST_FEATURES)
    problem = "no kernel for attention with over 512 features";
  return problem || has_kernel(node->op) ? problem
                                         : format(ctx, "no kernel for %s", op_info(node->op)->name);
}

typedef struct {
  Context *ctx;
  Wish (*wish)(const void *client, const Node *node);
  const void *client;
  bool *steers, *is_on_gpu; // by node id
  bool has_work;
} Chooser;

static bool is_index_arithmetic(const Node *node) {
  for (int i = 0; i < node->operand_count; i++)
    if (dtype_is_float(node->operands[i]->dtype))
      return false;
  return !dtype_is_float(node->dtype) && !node_is_product(node) && node->op != OP_CALL;
}

// The host takes every branch, so it keeps the counters and comparisons that decide them. Otherwise
// each turn of a loop would wait for the GPU.
static void mark_steering(Chooser *c, const Region *region) {
  for (int i = region->nodes.count - 1; i >= 0; i--) {
    const Node *node = region->nodes.items[i];
    if (node->op == OP_WHILE) {
      const Region *condition = loop_condition(node), *body = loop_body(node);
      c->steers[condition->results.items[0]->id] = true;
      mark_steering(c, condition);
      for (int k = 0; k < node->operand_count; k++)
        if (c->steers[condition->params.items[k]->id])
          c->steers[body->results.items[k]->id] = c->steers[node->operands[k]->id] = true;
      mark_steering(c, body);
      continue;
    }
    for (int r = 0; r < node->region_count; r++)
      mark_steering(c, node->regions[r]);
    c->steers[node->id] =
        node->dtype == DT_NONE || (c->steers[node->id] && is_index_arithmetic(node));
    for (int k = 0; c->steers[node->id] && k < node->operand_count; k++)
      c->steers[node->operands[k]->id] = true;
  }
}

static bool is_wanted_on_gpu(const Chooser *c, const Node *node) {
  if (node->op == OP_RESULT) {
    const Node *control = node->operands[0];
    return control->region_count &&
           c->is_on_gpu
               [control->regions[control->region_count - 1]->results.items[node->as.index]->id];
  }
  const Wish wish = op_is_view(node->op) ? WISH_NONE : c->wish(c->client, node);
  bool follows = false;
  for (int i = 0; i < node->operand_count; i++)
    follows |= c->is_on_gpu[node->operands[i]->id];
  return wish == WISH_NONE ? follows : wish == WISH_GPU;
}

// A loop's variable is where the body computes it.
static void choose_forwards(Chooser *c, const Region *region) {
  for (int i = 0; i < region->nodes.count; i++) {
    const Node *node = region->nodes.items[i];
    for (int r = 0; r < node->region_count; r++)
      choose_forwards(c, node->regions[r]);
    for (int k = 0; node->op == OP_WHILE && k < node->operand_count; k++)
      c->is_on_gpu[loop_body(node)->params.items[k]->id] =
          c->is_on_gpu[loop_body(node)->results.items[k]->id] &&
          !gpu_lacks(c->ctx, node->operands[k]);
    c->is_on_gpu[node->id] = !node->is_constant && !c->steers[node->id] &&
                             is_wanted_on_gpu(c, node) && !gpu_lacks(c->ctx, node);
    c->has_work |= c->is_on_gpu[node->id];
  }
}

// Views of inputs, and constants that were too large to fold, go to a GPU that reads them.
static void choose_backwards(Chooser *c, const Region *region) {
  for (int i = region->nodes.count - 1; i >= 0; i--) {
    const Node *node = region->nodes.items[i];
    for (int r = 0; r < node->region_count; r++)
      choose_backwards(c, node->regions[r]);
    for (int k = 0; c->is_on_gpu[node->id] && k < node->operand_count; k++) {
      const Node *operand = node->operands[k];
      if (operand->op != OP_CONST && (operand->is_constant || op_is_view(operand->op)) &&
          !c->steers[operand->id] && !gpu_lacks(c->ctx, operand))
        c->is_on_gpu[operand->id] = true;
    }
  }
}

Offload *gpu_offload(const Program *program, const Dialect *dialect,
                     Wish (*wish)(const void *client, const Node *node), const void *client) {
  Context *ctx = program->ctx;
  Chooser c = {ctx,
               wish,
               client,
               NEW_ARRAY(ctx, bool, program->id_count),
               NEW_ARRAY(ctx, bool, program->id_count),
               false};
  mark_steering(&c, program->body);
  choose_forwards(&c, program->body);
  choose_backwards(&c, program->body);
  if (!c.has_work)
    return NULL;
  Offload *offload = NEW(ctx, Offload);
  *offload = (Offload){.dialect = dialect,
                       .work_item = target_resolve(ctx, NULL, "portable")->cpus.items[0],
                       .is_on_gpu = c.is_on_gpu};
  return offload;
}
