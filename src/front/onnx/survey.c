// Finds the nodes that a model's outputs need, in its graph and in those that they run.
#include "onnx/ops/site.h"

enum { MAX_LISTED = 20, MAX_NESTING = 64 };

typedef struct {
  const char *op, *first;
  int count;
} Missing;

typedef struct {
  Importer *im;
  Array(Missing *) missing;
  Map missing_by_op;
  OnnxNodes refused;
} Survey;

static const char *function_key(Context *ctx, const char *domain, const char *name,
                                const char *overload) {
  return format(ctx, "%s:%s", onnx_qualified_name(ctx, domain, name), overload);
}

const OnnxFunction *onnx_callee(const Importer *im, const OnnxNode *node) {
  if (!im->functions.count || onnx_row(im, node) || onnx_custom_op(im, node))
    return NULL;
  return map_get(&im->functions, function_key(im->ctx, node->domain, node->op, node->overload));
}

const Body *onnx_body(const Importer *im, const void *graph_or_function) {
  return map_get_pointer(&im->bodies, graph_or_function);
}

int onnx_opset(Context *ctx, OnnxOpset *const *opsets, size_t count, int otherwise) {
  for (size_t i = 0; i < count; i++) {
    const int64_t version = opsets[i]->version;
    if (!onnx_is_default_domain(opsets[i]->domain))
      continue;
    if (version < 1 || version > NEWEST_OPSET)
      fail_as(ctx, FAILURE_UNSUPPORTED,
              "opset %lld is not supported, only %d to %d\nhint: export the model for one of "
              "those, or change it with onnx.version_converter",
              (long long)version, OLDEST_OPSET, NEWEST_OPSET);
    return (int)version;
  }
  return otherwise;
}

static Strings names_listed(char *const *names, size_t count) {
  return (Strings){(const char **)names, (int)count, (int)count};
}

static Body *graph_body(Context *ctx, const OnnxGraph *graph) {
  Body *body = NEW(ctx, Body);
  *body = (Body){.nodes = graph->nodes, .count = (int)graph->n_nodes};
  for (size_t i = 0; i < graph->n_inputs; i++)
    PUSH(ctx, &body->inputs, graph->inputs[i]->name);
  for (size_t i = 0; i < graph->n_outputs; i++)
    PUSH(ctx, &body->outputs, graph->outputs[i]->name);
  for (size_t i = 0; i < graph->n_initializers; i++)
    map_put(ctx, &body->initializers, graph->initializers[i]->name, graph->initializers[i]);
  for (size_t i = 0; i < graph->n_sparse_initializers; i++) {
    const OnnxSparseTensor *sparse = graph->sparse_initializers[i];
    if (sparse->values)
      map_put(ctx, &body->sparse_initializers, sparse->values->name, sparse);
  }
  return body;
}

static Body *function_body(Context *ctx, const OnnxFunction *function) {
  Body *body = NEW(ctx, Body);
  *body = (Body){.nodes = function->nodes,
                 .count = (int)function->n_nodes,
                 .inputs = names_listed(function->inputs, function->n_inputs),
                 .outputs = names_listed(function->outputs, function->n_outputs)};
  return body;
}

static void note_missing(Survey *s, const OnnxNode *node) {
  Context *ctx = s->im->ctx;
  const char *op = onnx_qualified_name(ctx, node->domain, node->op);
  Missing *missing = map_get(&s->missing_by_op, op);
  if (!missing) {
    missing = NEW(ctx, Missing);
    map_put(ctx, &s->missing_by_op, op, missing);
    PUSH(ctx, &s->missing, missing);
  }
  *missing = (Missing){op, onnx_node_name(node), missing->count + 1};
  PUSH(ctx, &s->refused, node);
}

static void need(Context *ctx, Body *body, Strings names) {
  for (int i = 0; i < names.count; i++)
    if (*names.items[i] && !map_get(&body->needed, names.items[i])) {
      map_put(ctx, &body->needed, names.items[i], body);
      PUSH(ctx, &body->captures, names.items[i]);
    }
}

static void examine(Survey *s, Body *body, const Map *fed, int nesting);

// Exactly one of the graph and the function is given. These three return whether it is blocked.
static bool enter(Survey *s, Body *outer, const OnnxGraph *graph, const OnnxFunction *function,
                  int nesting) {
  Context *ctx = s->im->ctx;
  const void *key = graph ? (const void *)graph : function;
  Body *body = map_get_pointer(&s->im->bodies, key);
  if (!body) {
    body = graph ? graph_body(ctx, graph) : function_body(ctx, function);
    map_put_pointer(ctx, &s->im->bodies, key, body);
    examine(s, body, &(Map){0}, nesting + 1);
  }
  if (!body->is_examined)
    fail(ctx, "function '%s' calls itself", function ? function->name : graph->name);
  if (graph)
    need(ctx, outer, body->captures);
  return body->has_blocked;
}

static bool enter_graphs(Survey *s, Body *outer, OnnxAttribute *const *attributes, size_t count,
                         int nesting) {
  bool is_blocked = false;
  for (size_t i = 0; i < count; i++)
    if (attributes[i]->graph)
      is_blocked |= enter(s, outer, attributes[i]->graph, NULL, nesting);
  return is_blocked;
}

static bool keep_node(Survey *s, Body *body, const OnnxNode *node, int nesting) {
  const OnnxFunction *callee = onnx_callee(s->im, node);
  need(s->im->ctx, body, names_listed(node->inputs, node->n_inputs));
  bool is_blocked = enter_graphs(s, body, node->attributes, node->n_attributes, nesting);
  if (callee) {
    is_blocked |= enter_graphs(s, body, callee->defaults, callee->n_defaults, nesting);
    is_blocked |= enter(s, body, NULL, callee, nesting);
  } else if (!onnx_row(s->im, node) && !onnx_custom_op(s->im, node)) {
    note_missing(s, node);
    is_blocked = true;
  }
  return is_blocked;
}

static void examine(Survey *s, Body *body, const Map *fed, int nesting) {
  Context *ctx = s->im->ctx;
  if (nesting > MAX_NESTING)
    fail_as(ctx, FAILURE_UNSUPPORTED, "graphs and functions nest more than %d deep", MAX_NESTING);
  Map own = {0};
  body->is_live = NEW_ARRAY(ctx, bool, body->count);
  body->is_blocked = NEW_ARRAY(ctx, bool, body->count);
  need(ctx, body, body->outputs);
  for (int i = body->count - 1; i >= 0; i--) {
    const OnnxNode *node = body->nodes[i];
    for (size_t k = 0; k < node->n_outputs; k++) {
      map_put(ctx, &own, node->outputs[k], node);
      body->is_live[i] |=
          map_get(&body->needed, node->outputs[k]) && !map_get(fed, node->outputs[k]);
    }
    body->is_blocked[i] = body->is_live[i] && keep_node(s, body, node, nesting);
    body->has_blocked |= body->is_blocked[i];
  }
  for (int i = 0; i < body->inputs.count; i++)
    map_put(ctx, &own, body->inputs.items[i], body);
  const Strings read = body->captures;
  body->captures = (Strings){0};
  for (int i = 0; i < read.count; i++)
    if (!map_get(&own, read.items[i]) && !map_get(&body->initializers, read.items[i]) &&
        !map_get(&body->sparse_initializers, read.items[i]))
      PUSH(ctx, &body->captures, read.items[i]);
  map_clear(ctx, &own);
  body->is_examined = true;
}

static _Noreturn void refuse_missing(const Survey *s, const char *hints) {
  Text text = text_new(s->im->ctx);
  int total = 0;
  for (int i = 0; i < s->missing.count; i++) {
    const Missing *missing = s->missing.items[s->missing.count - 1 - i];
    total += missing->count;
    if (i >= MAX_LISTED)
      continue;
    text_printf(&text, "\n  %s at '%s'", missing->op, missing->first);
    if (missing->count > 1)
      text_printf(&text, " and %d more", missing->count - 1);
    text_puts(&text, ": this op is not supported");
  }
  fail_as(s->im->ctx, FAILURE_UNSUPPORTED, "cannot compile %d op%s%s%s%s", total,
          total == 1 ? "" : "s", text_string(&text),
          s->missing.count > MAX_LISTED ? "\n  and more" : "", hints);
}

Body *onnx_survey(Importer *im, Strings outputs, const Map *fed) {
  const OnnxModel *model = im->file->model;
  for (size_t i = 0; i < model->n_functions; i++) {
    const OnnxFunction *f = model->functions[i];
    map_put(im->ctx, &im->functions, function_key(im->ctx, f->domain, f->name, f->overload), f);
  }
  Survey s = {.im = im};
  Body *body = graph_body(im->ctx, model->graph);
  body->outputs = outputs;
  examine(&s, body, fed, 0);
  if (s.missing.count)
    refuse_missing(&s, onnx_refusal_hints(im, body, fed, s.refused));
  return body;
}
