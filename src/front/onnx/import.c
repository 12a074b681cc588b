// From a request to a program: the ports and their shapes.
#include "onnx/import.h"

#include "base/suggest.h"
#include "base/words.h"

#include "ir/inputs.h"
#include "onnx/ops/site.h"

typedef struct {
  const char *name;
  const OnnxType *type; // null if the file does not say
  const Feed *feed;     // null if the user said nothing of it
} Input;

typedef struct {
  Importer *im;
  Context *ctx;
  const Request *request;
  const OnnxGraph *graph;
  Array(Input) inputs;
  Strings outputs;
  Map fed;
  Strings names;   // of all the graph's tensors
  Map listed;      // those names
  Strings unsized; // the file's named dimensions that nothing gives a size
} Boundary;

static void list_tensor(Boundary *y, const char *name, const OnnxType *type) {
  if (!map_get(&y->listed, name))
    PUSH(y->ctx, &y->names, name);
  map_put(y->ctx, &y->listed, name, name);
  if (type)
    map_put(y->ctx, &y->im->types, name, type);
}

static void list_ports(Boundary *y, OnnxPort *const *ports, size_t count) {
  for (size_t i = 0; i < count; i++)
    list_tensor(y, ports[i]->name, ports[i]->type);
}

static void list_tensors(Boundary *y) {
  const OnnxGraph *graph = y->graph;
  list_ports(y, graph->annotations, graph->n_annotations);
  list_ports(y, graph->outputs, graph->n_outputs);
  list_ports(y, graph->inputs, graph->n_inputs);
  for (size_t i = 0; i < graph->n_initializers; i++)
    list_tensor(y, graph->initializers[i]->name, NULL);
  for (size_t i = 0; i < graph->n_nodes; i++)
    for (size_t k = 0; k < graph->nodes[i]->n_outputs; k++)
      if (*graph->nodes[i]->outputs[k])
        list_tensor(y, graph->nodes[i]->outputs[k], NULL);
}

static const OnnxType *type_of_tensor(const Boundary *y, const char *name) {
  if (!map_get(&y->listed, name))
    fail(y->ctx, "there is no tensor '%s'%s", name,
         suggest(y->ctx, name, y->names.items, y->names.count));
  return map_get(&y->im->types, name);
}

static void add_input(Boundary *y, const char *name, const Feed *feed) {
  const OnnxType *type = type_of_tensor(y, name);
  if (type && type->optional && type->optional->element)
    type = type->optional->element;
  map_put(y->ctx, &y->fed, name, name);
  PUSH(y->ctx, &y->inputs, (Input){name, type, feed});
}

// An input that has an initializer is a constant, unless it is fed.
static void choose_ports(Boundary *y) {
  const Request *request = y->request;
  for (int i = 0; i < request->feeds.count; i++) {
    if (map_get(&y->fed, request->feeds.items[i].name))
      fail_as(y->ctx, FAILURE_USAGE, "tensor '%s' is fed twice", request->feeds.items[i].name);
    add_input(y, request->feeds.items[i].name, &request->feeds.items[i]);
  }
  const OnnxPorts own = onnx_inputs(y->ctx, y->graph);
  for (int i = 0; i < own.count; i++)
    if (!map_get(&y->fed, own.items[i]->name))
      add_input(y, own.items[i]->name, NULL);
  for (int i = 0; i < request->fetches.count; i++) {
    type_of_tensor(y, request->fetches.items[i].name);
    PUSH(y->ctx, &y->outputs, request->fetches.items[i].name);
  }
  for (size_t i = 0; !request->fetches.count && i < y->graph->n_outputs; i++)
    PUSH(y->ctx, &y->outputs, y->graph->outputs[i]->name);
  if (!y->outputs.count)
    fail(y->ctx, "the graph has no outputs\nhint: name some with --fetch");
}

// A ? or a name opens even a dimension that the file fixes.
static Shape open_shape(Context *ctx, const Input *input) {
  const Feed *feed = input->feed;
  Shape shape;
  const bool has_rank = onnx_declared_shape(ctx, input->type, &shape);
  if (!feed || !feed->has_shape) {
    if (!has_rank)
      fail(ctx, "its shape is not known\nhint: give it, as in --feed %s=1x8", input->name);
    return shape;
  }
  const Shape allowed = shape;
  bool fits = feed->shape.rank == shape.rank;
  for (int i = 0; fits && i < shape.rank; i++)
    fits = shape.dims[i] < 0 || feed->shape.dims[i] < 0 || feed->shape.dims[i] == shape.dims[i];
  if (has_rank && !fits)
    fail(ctx, "expected shape %s, found %s", shape_string(ctx, &allowed),
         shape_string(ctx, &feed->shape));
  return feed->shape;
}

static const char *size_name(const Input *input, int axis) {
  const char *own = input->feed ? input->feed->size_names[axis] : NULL;
  return own ? own : onnx_dimension_name(input->type, axis);
}

// What the inputs together say of a name: the size that one is fed at, or -1.
static int64_t size_fed(const Boundary *y, const char *name, bool *only_leads) {
  int64_t size = -1;
  for (int i = 0; name && i < y->inputs.count; i++) {
    const Input *input = &y->inputs.items[i];
    for (int axis = 0; axis < MAX_RANK; axis++) {
      if (!size_name(input, axis) || !string_equal(size_name(input, axis), name))
        continue;
      *only_leads &= axis == 0;
      if (input->feed && axis < input->feed->shape.rank && input->feed->shape.dims[axis] >= 0)
        size = input->feed->shape.dims[axis];
    }
  }
  return size;
}

static Dim input_dim(Boundary *y, const Input *input, const Shape *open, int axis) {
  Context *ctx = y->ctx;
  if (shape_dim(open, axis).extent)
    return shape_dim(open, axis);
  const char *name = size_name(input, axis);
  const SizeRange *range = name ? size_range_named(y->request->sizes, name) : NULL;
  const int64_t given = open->dims[axis];
  if (range && (given < 0 || (input->feed && input->feed->dtype_is_hint)))
    return dim_named(ctx, name, range->low, range->high);
  bool is_batch = axis == 0;
  const int64_t size = given >= 0 ? given : size_fed(y, name, &is_batch);
  if (size >= 0)
    return dim_fixed(size);
  if (y->request->batch && (axis == 0 || is_batch))
    return dim_fixed(y->request->batch);
  if (is_batch && !(input->feed && input->feed->size_names[axis]))
    PUSH(ctx, &y->im->b->program->notes,
         format(ctx, "'%s' has a batch size of 1; %s sets another", input->name,
                name ? format(ctx, "--dim %s=N", name) : "--batch"));
  else if (!name)
    fail(ctx, "its shape, %s, is not fully known\nhint: fill in each ?: --feed %s=%s",
         shape_string(ctx, open), input->name, shape_string(ctx, open));
  else if (!has_word(y->unsized, name))
    PUSH(ctx, &y->unsized, name);
  return dim_fixed(1);
}

static DType input_dtype(Context *ctx, const Input *input) {
  const Feed *feed = input->feed;
  const DType given = feed ? feed->dtype : DT_NONE;
  if (!input->type && given == DT_NONE)
    fail(ctx, "its type is not known\nhint: give it, as in --feed %s=float32:1x8", input->name);
  if (!input->type)
    return given;
  if (!input->type->tensor)
    fail_as(ctx, FAILURE_UNSUPPORTED, "expected a tensor, found a %s", onnx_type_name(input->type));
  const DType dtype = onnx_dtype(ctx, input->type->tensor->element);
  if (given != DT_NONE && !feed->dtype_is_hint && given != dtype)
    fail(ctx, "expected %s, found %s", dtype_name(dtype), dtype_name(given));
  return dtype;
}

static void declare_input(Boundary *y, const Input *input, Scope *scope) {
  Context *ctx = y->ctx;
  subject_push(ctx, format(ctx, "input '%s'", input->name));
  Port port = {input->name, .dtype = input_dtype(ctx, input)};
  const Shape open = open_shape(ctx, input);
  for (int axis = 0; axis < open.rank; axis++)
    shape_push(ctx, &port.shape, input_dim(y, input, &open, axis));
  scope_define(y->im, scope, input->name, tensor_datum(ir_input(y->im->b, y->request, port)));
  subject_pop(ctx);
}

static void refuse_unsized(const Boundary *y) {
  Text flags = text_new(y->ctx);
  for (int i = 0; i < y->unsized.count; i++)
    text_printf(&flags, " --dim '%s=1..512'", y->unsized.items[i]);
  if (y->unsized.count)
    fail(y->ctx, "nothing gives the size of '%s'\nhint: give a number or a range, as in%s",
         join(y->ctx, y->unsized, "', '"), text_string(&flags));
}

static void declare_output(const Boundary *y, const char *name, Scope *scope) {
  Program *program = y->im->b->program;
  subject_push(y->ctx, format(y->ctx, "output '%s'", name));
  const Datum datum = scope_find(y->im, scope, name);
  Node *node = datum_tensor(y->ctx, datum);
  if (datum.narrow)
    fail_as(y->ctx, FAILURE_UNSUPPORTED, "the type %s is not supported here", datum.narrow->name);
  PUSH(y->ctx, &program->body->results, node);
  PUSH(y->ctx, &program->outputs, (Port){name, .dtype = node->dtype, .shape = node->shape});
  subject_pop(y->ctx);
}

static const char KIND[] = "an ONNX model";

static void *open_model(Context *ctx, const ModelFile *file, const Request *request) {
  subject_push(ctx, file->path);
  refuse_tensorflow_options(ctx, request, KIND);
  refuse_option(ctx, request->variables.count, "variables", KIND);
  OnnxFile *onnx = onnx_read(ctx, file);
  subject_pop(ctx);
  return onnx;
}

typedef struct {
  Importer im;
  Scope scope;
} Import;

static Import *import_new(Context *ctx, OnnxFile *file, const Request *request) {
  Import *import = NEW(ctx, Import);
  import->im = (Importer){ctx, builder_new(program_for(ctx, request)), request, file,
                          .rows = onnx_rows(ctx)};
  return import;
}

static void import_graph(Context *ctx, void *argument) {
  Importer *im = &((Import *)argument)->im;
  Scope *scope = &((Import *)argument)->scope;
  const OnnxModel *model = im->file->model;
  scope->opset = onnx_opset(ctx, model->opsets, model->n_opsets, NEWEST_OPSET);
  Boundary y = {im, ctx, im->request, .graph = model->graph};
  list_tensors(&y);
  choose_ports(&y);
  scope->body = onnx_survey(im, y.outputs, &y.fed);
  const bool cuts_graph =
      im->request->fetches.count || y.inputs.count > onnx_inputs(ctx, y.graph).count;
  for (int i = 0; i < y.inputs.count; i++) {
    const Input *input = &y.inputs.items[i];
    if (input->feed || !cuts_graph || map_get(&scope->body->needed, input->name))
      declare_input(&y, input, scope);
  }
  refuse_unsized(&y);
  scope_execute(im, scope);
  for (int i = 0; i < y.outputs.count; i++)
    declare_output(&y, y.outputs.items[i], scope);
  for (int i = 0; i < im->next_state.count; i++)
    PUSH(ctx, &im->b->program->body->results, im->next_state.items[i]);
}

static Program *lower(Context *ctx, void *file, const Request *request, Strings *warnings) {
  subject_push(ctx, request->path);
  refuse_option(ctx, request->signature, "signature", KIND);
  Import *import = import_new(ctx, file, request);
  import_graph(ctx, import);
  append_strings(ctx, warnings, import->im.warnings);
  subject_pop(ctx);
  return import->im.b->program;
}

static const SourceModel *list_ops(Context *ctx, const Request *request) {
  const ModelFile file = model_file_open(ctx, request->path);
  Import *import = import_new(ctx, open_model(ctx, &file, request), request);
  subject_push(ctx, file.path);
  if (!attempt(ctx, import_graph, import) && failure_kind(ctx) == FAILURE_MEMORY)
    fail_again(ctx);
  const SourceModel *list = onnx_list(&import->im, &import->scope);
  subject_pop(ctx);
  return list;
}

const FrontEnd onnx_front_end = {open_model, NULL, lower, list_ops};
