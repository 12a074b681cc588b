// Runs a body's live nodes, in the file's order, on IR nodes instead of numbers.
#include "onnx/ops/site.h"

// Calls and some loops are written out in place, so a small file could ask for a vast program.
enum { MAX_WORK = 1 << 22, MAX_DEPTH = 128 };

void onnx_spend(Importer *im, size_t work) {
  im->work += (int64_t)work;
  if (im->work > MAX_WORK)
    fail_as(im->ctx, FAILURE_UNSUPPORTED,
            "with its functions and loops written out, the model has more than %d ops and tensors",
            MAX_WORK);
}

Node *datum_tensor(Context *ctx, Datum datum) {
  if (!datum.node)
    fail_as(ctx, FAILURE_UNSUPPORTED, "expected a tensor, found %s",
            datum.sequence ? "a sequence" : "an empty optional");
  return datum.node;
}

// Wide integers and bools are sizes, indices and masks, which retraining leaves alone.
static Datum keep_constant(Importer *im, const void *key, Tensor value, int type) {
  const bool is_trained =
      dtype_is_float(value.dtype) || (dtype_is_integer(value.dtype) && dtype_size(value.dtype) < 4);
  const OnnxElement *element = onnx_element(type);
  const Datum datum = {(is_trained ? ir_trained : ir_const)(im->b, value),
                       .narrow = onnx_is_narrow(element) ? element : NULL};
  map_put_pointer(im->ctx, &im->constants, key, duplicate(im->ctx, &datum, sizeof datum));
  return datum;
}

Datum onnx_constant(Importer *im, const OnnxTensor *tensor) {
  const Datum *known = map_get_pointer(&im->constants, tensor);
  if (known)
    return *known;
  im->is_reading = true;
  const Tensor value = onnx_tensor_value(im->ctx, im->file, tensor);
  im->is_reading = false;
  return keep_constant(im, tensor, value, tensor->type);
}

Datum onnx_sparse_constant(Importer *im, const OnnxSparseTensor *sparse) {
  const Datum *known = map_get_pointer(&im->constants, sparse);
  if (known)
    return *known;
  im->is_reading = true;
  const Tensor value = onnx_sparse_value(im->ctx, im->file, sparse);
  im->is_reading = false;
  return keep_constant(im, sparse, value, sparse->values->type);
}

void scope_define(Importer *im, Scope *scope, const char *name, Datum datum) {
  map_put(im->ctx, &scope->values, name, duplicate(im->ctx, &datum, sizeof datum));
}

Datum scope_find(Importer *im, Scope *scope, const char *name) {
  for (; scope; scope = scope->parent) {
    const Datum *known = map_get(&scope->values, name);
    if (known)
      return *known;
    const OnnxTensor *dense = map_get(&scope->body->initializers, name);
    const OnnxSparseTensor *sparse = map_get(&scope->body->sparse_initializers, name);
    if (dense || sparse) {
      subject_push(im->ctx, format(im->ctx, "tensor '%s'", name));
      const Datum datum = dense ? onnx_constant(im, dense) : onnx_sparse_constant(im, sparse);
      subject_pop(im->ctx);
      return datum;
    }
  }
  fail(im->ctx, "'%s' is not an input or a constant, and no earlier op computes it", name);
}

// Inputs that the caller leaves out are absent.
static Data run_body(Importer *im, Scope *scope, Data inputs) {
  const Body *body = scope->body;
  onnx_spend(im,
             (size_t)body->count + (size_t)body->inputs.count + (size_t)body->outputs.count + 1);
  if (scope->depth > MAX_DEPTH)
    fail_as(im->ctx, FAILURE_UNSUPPORTED, "graphs and functions nest more than %d deep", MAX_DEPTH);
  for (int i = 0; i < body->inputs.count; i++)
    if (i < inputs.count || !map_get(&body->initializers, body->inputs.items[i]))
      scope_define(im, scope, body->inputs.items[i],
                   i < inputs.count ? inputs.items[i] : (Datum){0});
  scope_execute(im, scope);
  Data outputs = {0};
  for (int i = 0; i < body->outputs.count; i++)
    PUSH(im->ctx, &outputs, scope_find(im, scope, body->outputs.items[i]));
  map_clear(im->ctx, &scope->values);
  return outputs;
}

Data scope_call(Importer *im, Scope *outer, const OnnxGraph *graph, Data inputs) {
  Scope scope = {onnx_body(im, graph), outer, .opset = outer->opset, .arguments = outer->arguments,
                 .depth = outer->depth + 1};
  if (inputs.count > scope.body->inputs.count)
    fail(im->ctx, "expected graph '%s' to have %d inputs, found %d", graph->name, inputs.count,
         scope.body->inputs.count);
  return run_body(im, &scope, inputs);
}

static void call_function(Site *s, const OnnxFunction *function) {
  Map arguments = {0};
  onnx_spend(s->im, function->n_defaults);
  for (size_t i = 0; i < function->n_defaults; i++)
    map_put(s->ctx, &arguments, function->defaults[i]->name, function->defaults[i]);
  for (size_t i = 0; i < s->node->n_attributes; i++) {
    const OnnxAttribute *given = site_resolve(s, s->node->attributes[i]);
    if (given)
      map_put(s->ctx, &arguments, s->node->attributes[i]->name, given);
  }
  Scope scope = {onnx_body(s->im, function),
                 .opset = onnx_opset(s->ctx, function->opsets, function->n_opsets, s->opset),
                 .arguments = &arguments, .depth = s->scope->depth + 1};
  if (s->inputs.count > scope.body->inputs.count)
    fail(s->ctx, "expected at most %d inputs, found %d", scope.body->inputs.count, s->inputs.count);
  s->outputs = run_body(s->im, &scope, s->inputs);
  map_clear(s->ctx, &arguments);
}

static void take_outputs(const Site *s) {
  for (int i = 0; i < (int)s->node->n_outputs; i++) {
    const char *name = s->node->outputs[i];
    if (!site_wants(s, i) || map_get(&s->scope->values, name)) // it may have been fed
      continue;
    if (i >= s->outputs.count)
      site_refuse(s, "its output %d, '%s', is not supported", i, name);
    scope_define(s->im, s->scope, name, s->outputs.items[i]);
  }
}

static void execute_node(Importer *im, Scope *scope, const OnnxNode *node) {
  Context *ctx = im->ctx;
  Site s = {im, ctx, im->b, scope, node, onnx_row(im, node), .opset = scope->opset};
  onnx_spend(im, node->n_inputs + node->n_outputs + node->n_attributes);
  const Origin origin = {onnx_qualified_name(ctx, node->domain, node->op), onnx_node_name(node), 0,
                         im->node_index};
  const Origins *outer = im->b->origins;
  im->b->origins = origins_of(ctx, duplicate(ctx, &origin, sizeof origin));
  subject_push(ctx, format(ctx, "%s at '%s'", origin.op, origin.name));
  for (size_t i = 0; i < node->n_inputs; i++)
    PUSH(ctx, &s.inputs, *node->inputs[i] ? scope_find(im, scope, node->inputs[i]) : (Datum){0});
  const CustomOp *custom = onnx_custom_op(im, node);
  if (custom)
    site_call_custom(&s, custom);
  else if (s.row)
    site_lower(&s);
  else
    call_function(&s, onnx_callee(im, node));
  take_outputs(&s);
  subject_pop(ctx);
  im->b->origins = outer;
}

void scope_execute(Importer *im, Scope *scope) {
  for (int i = 0; i < scope->body->count; i++) {
    if (scope->depth == 0)
      im->node_index = i;
    if (scope->body->is_live[i])
      execute_node(im, scope, scope->body->nodes[i]);
  }
}
