// From a request to a program: the signature, the ports and their shapes, and the variables.
#include "tflite/import.h"

#include "base/suggest.h"
#include "base/words.h"
#include "formats/sniff.h"
#include "ir/inputs.h"
#include "tflite/ops/step.h"

typedef struct {
  int tensor;
  const char *name;
  const Feed *feed; // null if the user said nothing of it
} Input;

typedef struct {
  Importer *im;
  Context *ctx;
  const Request *request;
  LiteSignature signature; // without ports if the model has none
  const LiteGraph *graph;
  Array(Input) inputs;
  Indices outputs;
  Strings output_names;
  bool *is_fed;
  bool cuts_graph;   // some inputs of the model may be left unneeded
  Strings unmatched; // arrays that name no tensor, and so must name variables
} Boundary;

static LiteSignature choose_signature(Context *ctx, const LiteModel *model, const char *key) {
  const int count = model->signatures.count;
  if (!key && count <= 1)
    return count ? model->signatures.items[0] : (LiteSignature){0};
  const char **keys = NEW_ARRAY(ctx, const char *, count);
  for (int i = 0; i < count; i++) {
    keys[i] = model->signatures.items[i].key;
    if (string_equal(keys[i], key ? key : "serving_default"))
      return model->signatures.items[i];
  }
  if (key)
    fail(ctx, "there is no signature '%s'%s", key, suggest(ctx, key, keys, count));
  fail(ctx, "the model has %d signatures\nhint: choose one with --signature, such as %s", count,
       nearest_names(ctx, "", keys, count));
}

static const char *port_name(const Boundary *y, const LitePorts *ports, int tensor) {
  for (int i = 0; i < ports->count; i++)
    if (ports->items[i].tensor == tensor)
      return ports->items[i].name;
  return y->graph->tensors.items[tensor].name;
}

// A name in the signature comes before a tensor's. Gives -1 if there is neither.
static int find_tensor(const Boundary *y, const LitePorts *ports, const char *name) {
  for (int i = 0; i < ports->count; i++)
    if (string_equal(ports->items[i].name, name))
      return ports->items[i].tensor;
  for (int t = 0; t < y->graph->tensors.count; t++)
    if (string_equal(y->graph->tensors.items[t].name, name))
      return t;
  return -1;
}

static _Noreturn void fail_for_name(const Boundary *y, const LitePorts *ports, const char *name) {
  Strings names = {0};
  for (int i = 0; i < ports->count; i++)
    PUSH(y->ctx, &names, ports->items[i].name);
  for (int t = 0; t < y->graph->tensors.count; t++)
    PUSH(y->ctx, &names, y->graph->tensors.items[t].name);
  fail(y->ctx, "there is no tensor '%s'%s", name, suggest(y->ctx, name, names.items, names.count));
}

static bool is_from_caller(const Request *request, const char *name) {
  return request->all_variables || has_word(request->variables, name);
}

static void add_feed(Boundary *y, const Feed *feed) {
  const int tensor = find_tensor(y, &y->signature.inputs, feed->name);
  if (feed->dtype_is_hint && is_from_caller(y->request, feed->name) &&
      (tensor < 0 || y->graph->tensors.items[tensor].is_variable)) {
    PUSH(y->ctx, &y->unmatched, feed->name);
    return;
  }
  if (tensor < 0)
    fail_for_name(y, &y->signature.inputs, feed->name);
  if (y->is_fed[tensor])
    fail_as(y->ctx, FAILURE_USAGE, "tensor '%s' is fed twice",
            y->graph->tensors.items[tensor].name);
  y->is_fed[tensor] = true;
  PUSH(y->ctx, &y->inputs, (Input){tensor, feed->name, feed});
}

static void choose_inputs(Boundary *y) {
  const Indices *own = &y->graph->inputs;
  y->is_fed = NEW_ARRAY(y->ctx, bool, y->graph->tensors.count);
  for (int i = 0; i < y->request->feeds.count; i++)
    add_feed(y, &y->request->feeds.items[i]);
  for (int i = 0; i < own->count; i++) {
    const int tensor = own->items[i];
    if (!y->is_fed[tensor])
      PUSH(y->ctx, &y->inputs, (Input){tensor, port_name(y, &y->signature.inputs, tensor), NULL});
    y->is_fed[tensor] = true;
  }
  y->cuts_graph = y->inputs.count > own->count || y->request->fetches.count;
}

static void choose_outputs(Boundary *y) {
  const LitePorts *ports = &y->signature.outputs;
  for (int i = 0; i < y->request->fetches.count; i++) {
    const char *name = y->request->fetches.items[i].name;
    const int tensor = find_tensor(y, ports, name);
    if (tensor < 0)
      fail_for_name(y, ports, name);
    PUSH(y->ctx, &y->outputs, tensor);
    PUSH(y->ctx, &y->output_names, name);
  }
  // Two outputs may be one tensor under two names, so each name is used once.
  LitePorts unused = *ports;
  unused.items = duplicate(y->ctx, ports->items, (size_t)ports->count * sizeof(LitePort));
  for (int i = 0; !y->request->fetches.count && i < y->graph->outputs.count; i++) {
    const int tensor = y->graph->outputs.items[i];
    const char *name = port_name(y, &unused, tensor);
    for (int k = 0; k < unused.count; k++)
      if (unused.items[k].name == name)
        unused.items[k].tensor = -1;
    PUSH(y->ctx, &y->outputs, tensor);
    PUSH(y->ctx, &y->output_names, name);
  }
}

// A ? opens even a dimension that the file fixes.
static Shape fed_shape(Context *ctx, const LiteTensor *tensor, const Feed *feed) {
  Shape shape = lite_open_shape(tensor);
  if (!feed || !feed->has_shape)
    return shape;
  if (shape.rank == 0) // which is also how the file says that the rank is not known
    return feed->shape;
  const Shape allowed = shape;
  bool fits = feed->shape.rank == shape.rank;
  for (int i = 0; fits && i < shape.rank; i++)
    if (shape.dims[i] < 0 || feed->shape.dims[i] < 0)
      shape_set(ctx, &shape, i, shape_dim(&feed->shape, i));
    else
      fits = dim_is(shape_dim(&feed->shape, i), shape.dims[i]);
  if (!fits)
    fail(ctx, "expected shape %s, found %s", shape_string(ctx, &allowed),
         shape_string(ctx, &feed->shape));
  return shape;
}

// A dynamic dimension is stored as 1, unless the model has been resized and saved.
static Shape input_shape(const Boundary *y, const Input *input) {
  const LiteTensor *tensor = &y->graph->tensors.items[input->tensor];
  const Shape open = fed_shape(y->ctx, tensor, input->feed);
  Shape shape = open;
  for (int i = 0; i < shape.rank; i++) {
    if (shape.dims[i] >= 0)
      continue;
    if (i == 0 && y->request->batch) {
      shape.dims[i] = y->request->batch;
    } else if (tensor->shape.dims[i] > 1 ||
               (tensor->shape.rank && !(tensor->dynamic_axes & AXIS(i)))) {
      shape.dims[i] = tensor->shape.dims[i];
    } else if (i == 0) {
      shape.dims[i] = 1;
      PUSH(y->ctx, &y->im->b->program->notes,
           format(y->ctx, "'%s' has a batch size of 1; --batch sets another", input->name));
    } else {
      fail(y->ctx, "its shape, %s, is not fully known\nhint: %s", shape_string(y->ctx, &open),
           open_shape_hint(y->ctx, input->name, &open));
    }
  }
  return shape;
}

static Port port_like(Context *ctx, const char *name, const LiteTensor *tensor, Shape shape) {
  if (tensor->dtype == DT_NONE || tensor->packed_bits)
    fail_as(ctx, FAILURE_UNSUPPORTED, "the type %s is not supported here", tensor->type_name);
  return (Port){name, NULL, tensor->dtype, shape, .quantization = lite_port_quantization(tensor)};
}

static void declare_input(const Boundary *y, const Input *input, Slot *slots) {
  Context *ctx = y->ctx;
  const LiteTensor *tensor = &y->graph->tensors.items[input->tensor];
  const Feed *feed = input->feed;
  subject_push(ctx, format(ctx, "input '%s'", input->name));
  if (feed && feed->dtype != DT_NONE && !feed->dtype_is_hint && feed->dtype != tensor->dtype)
    fail(ctx, "expected %s, found %s", tensor->type_name, dtype_name(feed->dtype));
  const Port port = port_like(ctx, input->name, tensor, input_shape(y, input));
  y->im->is_resized |= !lite_allows_shape(tensor, &port.shape);
  slots[input->tensor] =
      slot_unpack(y->im, ir_input(y->im->b, y->request, port), port.dtype == DT_C64);
  subject_pop(ctx);
}

// Zero, which for int8 is its zero point.
static Node *cleared(Importer *im, const LiteTensor *like) {
  const Port port = port_like(im->ctx, like->name, like, like->shape);
  const int64_t zero = like->dtype == DT_I8 ? port.quantization.zero_point : 0;
  return ir_broadcast(im->b, ir_int(im->b, like->dtype, zero), like->shape);
}

// A resource is the same in every subgraph. The state of a recurrent op is its own.
static const char *identity_of(const Importer *im, const State *state) {
  return map_get(&im->states_by_name, state->name) == state ? state->name : NULL;
}

static void declare_variable(Importer *im, State *state) {
  Context *ctx = im->ctx;
  subject_push(ctx, format(ctx, "variable '%s'", state->name));
  Node *first = state->value ? state->value : cleared(im, state->like);
  Variable variable = {.port = {.name = state->name, .dtype = first->dtype, .shape = first->shape},
                       .from_caller = is_from_caller(im->request, state->name),
                       .written = state->is_written,
                       .identity = identity_of(im, state)};
  variable.is_exported = variable.identity && variable.written && im->request->has_siblings;
  if (state->like && state->like->dtype == first->dtype)
    variable.port = port_like(ctx, state->name, state->like, first->shape);
  if (!im->request->zero_state && !node_is_all(first, 0)) {
    Tensor initial;
    if (!ir_value(im->b, first, &initial))
      fail_as(ctx, FAILURE_UNSUPPORTED, "its first value cannot be computed at compile time");
    variable.initial = initial.data;
  }
  PUSH(ctx, &im->b->program->variables, variable);
  PUSH(ctx, &im->changing, state);
  state->value = ir_param(im->b, first->dtype, first->shape);
  subject_pop(ctx);
}

static void check_variable_names(const Boundary *y) {
  Strings names = {0};
  for (int i = 0; i < y->im->states.count; i++)
    PUSH(y->ctx, &names, y->im->states.items[i]->name);
  for (int i = 0; i < y->request->variables.count; i++) {
    const char *name = y->request->variables.items[i];
    if (!has_word(names, name))
      fail(y->ctx, "there is no variable '%s'%s", name,
           suggest(y->ctx, name, names.items, names.count));
  }
  for (int i = 0; i < y->unmatched.count; i++)
    if (!has_word(names, y->unmatched.items[i]))
      fail_for_name(y, &y->signature.inputs, y->unmatched.items[i]);
}

// A variable that is only read, by every entry, and not the caller's, stays the constant that it
// starts as.
static void declare_variables(Importer *im) {
  for (int i = 0; i < im->initializers.count; i++)
    call_graph(im, im->initializers.items[i], NULL, 0, 0);
  for (int i = 0; i < im->states.count; i++) {
    State *state = im->states.items[i];
    const bool is_shared =
        identity_of(im, state) && has_word(im->request->shared_state, state->name);
    if (state->is_read && (state->value || state->like) &&
        (state->is_written || is_shared || is_from_caller(im->request, state->name)))
      declare_variable(im, state);
  }
}

static void declare_results(const Boundary *y, Slot *slots) {
  Importer *im = y->im;
  Program *program = im->b->program;
  for (int i = 0; i < y->outputs.count; i++) {
    const char *name = y->output_names.items[i];
    const int tensor = y->outputs.items[i];
    subject_push(y->ctx, format(y->ctx, "output '%s'", name));
    const Slot slot = slot_made(im, slot_of(im, y->signature.graph, slots, tensor));
    PUSH(y->ctx, &program->body->results, slot_pack(im, slot));
    PUSH(y->ctx, &program->outputs,
         port_like(y->ctx, name, &y->graph->tensors.items[tensor], slot.value.node->shape));
    subject_pop(y->ctx);
  }
  for (int i = 0; i < im->changing.count; i++)
    PUSH(y->ctx, &program->body->results, im->changing.items[i]->value);
}

static void *open_model(Context *ctx, const ModelFile *file, const Request *request) {
  subject_push(ctx, file->path);
  refuse_tensorflow_options(ctx, request, "a .tflite model");
  const LiteModel *model = tflite_read(ctx, file->bytes);
  subject_pop(ctx);
  return (void *)model;
}

static Strings port_names(Context *ctx, LitePorts ports) {
  Strings names = {0};
  for (int i = 0; i < ports.count; i++)
    PUSH(ctx, &names, ports.items[i].name);
  return names;
}

static Signatures list_signatures(Context *ctx, void *opened) {
  const LiteModel *model = opened;
  Signatures all = {0};
  for (int i = 0; i < model->signatures.count; i++) {
    const LiteSignature *own = &model->signatures.items[i];
    PUSH(ctx, &all,
         (Signature){own->key, port_names(ctx, own->inputs), port_names(ctx, own->outputs)});
  }
  return all;
}

static Program *lower(Context *ctx, void *model, const Request *request, Strings *warnings) {
  (void)warnings;
  subject_push(ctx, request->path);
  Importer *im = NEW(ctx, Importer);
  *im = (Importer){.ctx = ctx, .b = builder_new(program_for(ctx, request)), .request = request};
  im->model = model;
  builtins_find(ctx, im->builtins);

  Boundary y = {.im = im, .ctx = ctx, .request = request};
  y.signature = choose_signature(ctx, im->model, request->signature);
  const int graph = y.signature.graph;
  y.graph = &im->model->graphs.items[graph];
  choose_inputs(&y);
  choose_outputs(&y);
  survey_model(im, graph, &y.outputs, y.is_fed);
  check_variable_names(&y);

  Slot *slots = slots_new(im, graph);
  for (int i = 0; i < y.inputs.count; i++) {
    const Input *input = &y.inputs.items[i];
    if (input->feed || !y.cuts_graph || im->surveys[graph].is_needed[input->tensor])
      declare_input(&y, input, slots);
  }
  declare_variables(im);
  execute_graph(im, graph, slots);
  declare_results(&y, slots);
  subject_pop(ctx);
  return im->b->program;
}

static const SourceModel *list_ops(Context *ctx, const Request *request) {
  if (request->feeds.count || request->fetches.count)
    warn(ctx, "a .tflite is placed and drawn whole, at its own shapes, whatever is fed or fetched");
  return tflite_list_ops(ctx, request);
}

const FrontEnd tflite_front_end = {open_model, list_signatures, lower, list_ops};
