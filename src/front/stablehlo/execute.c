// Runs a region's ops, in order, on IR nodes instead of numbers.
#include "stablehlo/ops/site.h"

// Calls are written out in place, so a small file could ask for a vast program.
enum { MAX_WORK = 1 << 23, MAX_DEPTH = 128 };

HloImporter *hlo_importer_new(Context *ctx) {
  HloImporter *im = NEW(ctx, HloImporter);
  *im = (HloImporter){ctx, .rows = hlo_rows(ctx)};
  return im;
}

void hlo_spend(HloImporter *im, int64_t work) {
  im->work += work;
  if (im->work > MAX_WORK)
    fail_as(im->ctx, FAILURE_UNSUPPORTED,
            "with its functions written out, the module has more than %d ops and tensors",
            MAX_WORK);
}

void hlo_descend(HloImporter *im) {
  if (++im->depth > MAX_DEPTH)
    fail_as(im->ctx, FAILURE_UNSUPPORTED, "functions and regions nest more than %d deep",
            MAX_DEPTH);
}

const HloFunction *hlo_function(const HloImporter *im, const HloAttribute *name) {
  const HloFunction *function =
      im->module && hlo_text(name) ? map_get(&im->module->functions_by_name, name->text) : NULL;
  if (!function)
    fail(im->ctx, "it calls a function that the module lacks");
  return function;
}

// What a 16-bit float's op computed in float32 is rounded here.
static Value as_declared(Builder *b, Value value, const HloType *type, const char *what) {
  Context *ctx = b->ctx;
  if (value.kind == VALUE_NONE) // a cut has left it out
    return value;
  if (dtype_is_half(type->dtype) && value_dtype(value) == DT_F32)
    value.node = ir_convert(b, value.node, type->dtype);
  Shape shape = value.node->shape;
  bool fits =
      value_dtype(value) == type->dtype && (type->is_unranked || type->shape.rank == shape.rank);
  for (int axis = 0; fits && !type->is_unranked && axis < shape.rank; axis++) {
    const Dim declared = dim_fixed(type->shape.dims[axis]);
    fits = declared.bound < 0 || dim_may_equal(declared, shape_dim(&shape, axis));
    if (declared.bound >= 0)
      shape_set(ctx, &shape, axis, declared);
  }
  if (!fits || (value.kind == VALUE_COMPLEX &&
                (value.node->dtype != DT_F32 || value.imaginary->dtype != DT_F32)))
    fail(ctx, "expected %s to be %s[%s], found %s", what, type->name,
         shape_string(ctx, &type->shape), type_string(ctx, value_dtype(value), &value.node->shape));
  value.node = expect_shape(b, what, value.node, shape);
  if (value.kind == VALUE_COMPLEX)
    value.imaginary = expect_shape(b, what, value.imaginary, shape);
  return value;
}

static void lower_site(HloSite *s) {
  bool has_complex = false;
  for (int i = 0; i < s->inputs.count; i++)
    has_complex |= s->inputs.items[i].kind == VALUE_COMPLEX;
  (has_complex && s->row->complex ? s->row->complex : s->row->lower)(s);
  if (s->outputs.count != hlo_result_count(s))
    fail(s->ctx, "expected %d results, found %d", s->outputs.count, hlo_result_count(s));
  for (int i = 0; i < s->outputs.count; i++)
    if (!s->row->is_alias)
      s->outputs.items[i] =
          as_declared(s->b, s->outputs.items[i], hlo_result_type(s, i), "its result");
}

Values hlo_lower_decoded(HloImporter *im, const DecodedOp *op, Values inputs) {
  HloSite s = {im, im->ctx, im->b, &op->op, hlo_row(im, &op->op), .decoded = op, .inputs = inputs};
  if (!s.row)
    fail_as(im->ctx, FAILURE_UNSUPPORTED, "%s is not supported", hlo_op_label(&op->op));
  lower_site(&s);
  return s.outputs;
}

static void lower_in_context(HloSite *s) {
  HloImporter *im = s->im;
  if (!s->row)
    hlo_refuse_missing(im, s->op);
  const bool was_nested = im->is_nested;
  const Origin origin = {hlo_op_label(s->op), s->op->name, im->host ? im->host->subgraph : 0,
                         (im->host ? im->host->index : 0) + im->results.count};
  const Origins *outer = s->b->origins;
  s->b->origins = origins_of(s->ctx, duplicate(s->ctx, &origin, sizeof origin));
  subject_push(s->ctx, format(s->ctx, "%.100s at '%s'", origin.op, origin.name));
  im->is_nested = true;
  lower_site(s);
  im->is_nested = was_nested;
  subject_pop(s->ctx);
  s->b->origins = outer;
}

// One that is in the module's list of ops.
static void lower_outermost(HloSite *s) {
  HloImporter *im = s->im;
  const HloCut *cut = im->cut;
  const int index = im->results.count, count = s->op->outputs.count;
  if (!cut || cut->is_live[index])
    lower_in_context(s);
  else
    s->outputs = (Values){NEW_ARRAY(s->ctx, Value, count), count, count};
  for (int i = 0; cut && i < count; i++) {
    Value *known = &cut->values[cut->graph->ops.items[index].outputs.items[i]];
    if (known->kind == VALUE_NONE)
      *known = s->outputs.items[i];
    s->outputs.items[i] = *known;
  }
  PUSH(s->ctx, &im->results, s->outputs);
}

static Values values_of(Context *ctx, const HloFrame *frame, Indices indices) {
  Values values = {NEW_ARRAY(ctx, Value, indices.count), indices.count, indices.count};
  for (int i = 0; i < indices.count; i++)
    values.items[i] = frame->values[indices.items[i]];
  return values;
}

// Where sizes vary, a function takes them all before its own arguments.
static void lower_call(HloSite *s) {
  const Values inputs = s->inputs;
  const HloFunction *callee = hlo_function(s->im, hlo_attribute(s->op, "callee"));
  s->outputs = hlo_call(s->im, callee, inputs);
  expect_range(s->ctx, "the number of a call's results", s->op->outputs.count, s->outputs.count,
               s->outputs.count);
  if (inputs.count < 2 || s->outputs.count != 1)
    return;
  Node *x = inputs.items[inputs.count - 2].node, *y = LAST(inputs).node,
       **result = &s->outputs.items[0].node;
  if (x && y && *result)
    *result = hlo_better_call(s->b, x, y, *result);
}

static void execute_op(HloImporter *im, HloFrame *frame, const HloOp *op) {
  HloSite s = {im,
               im->ctx,
               im->b,
               op,
               hlo_row(im, op),
               frame,
               .inputs = values_of(im->ctx, frame, op->inputs)};
  hlo_spend(im, 1 + op->inputs.count + op->outputs.count);
  if (string_equal(op->type, "call")) // the ops of its function stand for themselves
    lower_call(&s);
  else
    (im->is_nested ? lower_in_context : lower_outermost)(&s);
  for (int i = 0; i < op->outputs.count; i++)
    frame->values[op->outputs.items[i]] = s.outputs.items[i];
}

Values hlo_run(HloImporter *im, HloFrame *frame, const HloRegion *region, Values arguments) {
  if (arguments.count != region->arguments.count)
    fail(im->ctx, "expected %d arguments, found %d", region->arguments.count, arguments.count);
  hlo_spend(im, 1 + arguments.count + region->results.count);
  hlo_descend(im);
  map_put_pointer(im->ctx, &im->entered, region, region);
  for (int i = 0; i < arguments.count; i++) {
    const int index = region->arguments.items[i];
    const HloType *type = frame->function->values.items[index].type;
    frame->values[index] = as_declared(im->b, arguments.items[i], type, "an argument");
  }
  for (int i = 0; i < region->ops.count; i++)
    execute_op(im, frame, &region->ops.items[i]);
  im->depth--;
  return values_of(im->ctx, frame, region->results);
}

Values hlo_call(HloImporter *im, const HloFunction *function, Values arguments) {
  hlo_spend(im, function->values.count);
  HloFrame frame = {function, NEW_ARRAY(im->ctx, Value, function->values.count)};
  return hlo_run(im, &frame, hlo_body(function), arguments);
}
