// A module's own ops and tensors, in neutral terms, with called functions written out in place.
// An op that has regions, or a composite, is one op.
#include "stablehlo/ops/site.h"

typedef struct {
  HloImporter *im;
  SourceGraph graph;
  int first_op; // of the module's own
} Lister;

// Lowering knows more than the file says, as far as it got.
static int add_tensor(Lister *l, const HloType *type, Values lowered, int index, bool is_constant) {
  const int place = l->graph.tensors.count;
  SourceTensor tensor = {format(l->im->ctx, "%%%d", place), type->dtype, type->shape, is_constant,
                         type->is_unranked};
  if (index < lowered.count && lowered.items[index].node) {
    const Node *node = lowered.items[index].node;
    tensor.shape = shape_when(&node->shape, NULL);
    tensor.is_constant |= node->is_constant || node->op == OP_SIZES;
  }
  PUSH(l->im->ctx, &l->graph.tensors, tensor);
  return place;
}

// `places` has the tensor of each value, counted from 1, and 0 for those within regions.
static void add_captures(Lister *l, SourceOp *listed, Indices values, const int *places) {
  hlo_spend(l->im, values.count);
  for (int i = 0; i < values.count; i++)
    if (places[values.items[i]])
      PUSH(l->im->ctx, &listed->inputs, places[values.items[i]] - 1);
}

static void add_inputs(Lister *l, SourceOp *listed, const HloOp *op, const int *places) {
  hlo_spend(l->im, 1);
  add_captures(l, listed, op->inputs, places);
  for (int i = 0; i < op->regions.count; i++) {
    const HloRegion *region = &op->regions.items[i];
    for (int k = 0; k < region->ops.count; k++)
      add_inputs(l, listed, &region->ops.items[k], places);
    add_captures(l, listed, region->results, places);
  }
}

static double size_of(const Shape *shape, int64_t axis) {
  return axis >= 0 && axis < shape->rank ? fmax(1, (double)shape->dims[axis]) : 1;
}

static double terms_of(const Lister *l, const HloOp *op, const SourceOp *listed) {
  const HloSite s = {l->im, l->im->ctx, .op = op};
  const bool is_conv = hlo_attribute(op, "kernel_spatial_dimensions");
  if (listed->inputs.count < 2 || (!is_conv && !string_equal(op->type, "dot_general")))
    return 0;
  const Shape *right = &l->graph.tensors.items[listed->inputs.items[1]].shape;
  const Ints axes =
      hlo_ints(&s, is_conv ? "kernel_spatial_dimensions" : "rhs_contracting_dimensions");
  double terms = is_conv ? size_of(right, hlo_int(&s, "kernel_input_feature_dimension")) : 1;
  for (int i = 0; i < axes.count; i++)
    terms *= size_of(right, axes.items[i]);
  return fmin(terms, (double)MAX_ELEMENTS);
}

static Indices list_function(Lister *l, const HloFunction *function, Indices arguments);

static Indices list_op(Lister *l, const HloFunction *function, const HloOp *op, const int *places) {
  HloImporter *im = l->im;
  SourceOp listed = {hlo_op_label(op), .name = op->name};
  add_inputs(l, &listed, op, places);
  if (string_equal(op->type, "call"))
    return list_function(l, hlo_function(im, hlo_attribute(op, "callee")), listed.inputs);
  const int index = l->graph.ops.count - l->first_op;
  const Values lowered = index < im->results.count ? im->results.items[index] : (Values){0};
  bool is_constant = true;
  for (int i = 0; i < listed.inputs.count; i++)
    is_constant &= l->graph.tensors.items[listed.inputs.items[i]].is_constant;
  for (int i = 0; i < op->outputs.count; i++)
    PUSH(im->ctx, &listed.outputs,
         add_tensor(l, function->values.items[op->outputs.items[i]].type, lowered, i, is_constant));
  listed.terms = terms_of(l, op, &listed);
  PUSH(im->ctx, &l->graph.ops, listed);
  return listed.outputs;
}

static void set_places(Context *ctx, int *places, Indices values, Indices tensors) {
  if (values.count != tensors.count)
    fail(ctx, "a call does not fit its function");
  for (int i = 0; i < values.count; i++)
    places[values.items[i]] = tensors.items[i] + 1;
}

static Indices list_function(Lister *l, const HloFunction *function, Indices arguments) {
  Context *ctx = l->im->ctx;
  const HloRegion *body = hlo_body(function);
  hlo_spend(l->im, 8 * (1 + (int64_t)function->values.count));
  hlo_descend(l->im);
  int *places = NEW_ARRAY(ctx, int, function->values.count);
  set_places(ctx, places, body->arguments, arguments);
  for (int i = 0; i < body->ops.count; i++)
    set_places(ctx, places, body->ops.items[i].outputs,
               list_op(l, function, &body->ops.items[i], places));
  SourceOp returned = {0};
  add_captures(l, &returned, body->results, places);
  l->im->depth--;
  return returned.inputs;
}

Indices hlo_list_within(HloImporter *im, SourceGraph *graph, Indices inputs) {
  const HloFunction *main = im->module->main;
  const Indices *own = &hlo_body(main)->arguments;
  Lister l = {im, *graph, graph->ops.count};
  im->work = im->depth = 0;
  Indices arguments = {0};
  for (int i = 0; i < own->count - inputs.count; i++)
    PUSH(im->ctx, &arguments,
         add_tensor(&l, main->values.items[own->items[i]].type, (Values){0}, 0, true));
  for (int i = 0; i < inputs.count; i++)
    PUSH(im->ctx, &arguments, inputs.items[i]);
  const Indices results = list_function(&l, main, arguments);
  *graph = l.graph;
  return results;
}

const SourceGraph *hlo_list(HloImporter *im, const HloFile *file, Values inputs) {
  Lister l = {im, .graph.name = im->module->main->name};
  for (int i = 0; i < file->inputs.count; i++) {
    PUSH(im->ctx, &l.graph.inputs, add_tensor(&l, file->inputs.items[i].type, inputs, i, false));
    LAST(l.graph.tensors).name = file->inputs.items[i].name;
  }
  const Indices outputs = hlo_list_within(im, &l.graph, l.graph.inputs);
  l.graph.outputs = outputs;
  for (int i = 0; i < outputs.count; i++)
    if (outputs.items[i] >= file->inputs.count)
      l.graph.tensors.items[outputs.items[i]].name = file->outputs.items[i].name;
  return duplicate(im->ctx, &l.graph, sizeof l.graph);
}
