// From a request to a program: the ports of a file that holds a module.
#include "stablehlo/import.h"

#include "ir/inputs.h"
#include "stablehlo/ops/site.h"

typedef struct {
  HloImporter *im;
  const HloFile *file;
  const Request *request;
  Values inputs; // one that a cut leaves out is empty
} Import;

static DType port_dtype(Context *ctx, const HloPort *port) {
  if (port->type->dtype == DT_NONE || hlo_is_narrow(port->type))
    fail_as(ctx, FAILURE_UNSUPPORTED, "'%s': the type %s is not supported here", port->name,
            port->type->name);
  return port->type->dtype;
}

static Value declare_input(const Import *import, const HloPort *port, Shape shape) {
  Builder *b = import->im->b;
  const DType dtype = port_dtype(b->ctx, port);
  const Feed *feed = hlo_feed(import->request, port);
  if (feed && feed->dtype != DT_NONE && !feed->dtype_is_hint && feed->dtype != dtype)
    fail(b->ctx, "input '%s': expected %s, found %s", port->name, dtype_name(dtype),
         dtype_name(feed->dtype));
  Node *node = ir_input(b, import->request, (Port){port->name, .dtype = dtype, .shape = shape});
  return dtype == DT_C64 ? deinterleaved(b, node) : tensor_value(node);
}

static void declare_output(Builder *b, const char *name, Value value) {
  PUSH(b->ctx, &b->program->body->results,
       value.kind == VALUE_COMPLEX ? interleaved(b, value) : value.node);
  PUSH(b->ctx, &b->program->outputs,
       (Port){name, .dtype = value_dtype(value), .shape = value.node->shape});
}

// The inputs that the request needs, and then the other tensors that it feeds.
static HloPorts ports_fed(Context *ctx, const Import *import, Indices *tensors) {
  const HloCut *cut = import->im->cut;
  const HloFile *file = import->file;
  HloPorts ports = {0};
  for (int i = 0; i < file->inputs.count; i++)
    if (!cut || cut->is_needed[i] || hlo_feed(import->request, &file->inputs.items[i])) {
      PUSH(ctx, &ports, file->inputs.items[i]);
      PUSH(ctx, tensors, i);
    }
  for (int i = 0; cut && i < import->request->feeds.count; i++) {
    const char *name = import->request->feeds.items[i].name;
    const int place = hlo_tensor_named(ctx, cut, file, name, false);
    if (place < file->inputs.count)
      continue;
    const SourceTensor *tensor = &cut->graph->tensors.items[place];
    const HloType type = {"of that tensor", tensor->dtype, 8, tensor->is_unranked, tensor->shape};
    PUSH(ctx, &ports, (HloPort){name, .type = duplicate(ctx, &type, sizeof type)});
    PUSH(ctx, tensors, place);
  }
  return ports;
}

static void declare_inputs(Context *ctx, Import *import) {
  const HloCut *cut = import->im->cut;
  const int count = import->file->inputs.count;
  Indices tensors = {0};
  const HloPorts ports = ports_fed(ctx, import, &tensors);
  const Shape *shapes = hlo_input_shapes(import->im->b, ports, import->request);
  import->inputs = (Values){cut ? cut->values : NEW_ARRAY(ctx, Value, count), count, count};
  for (int i = 0; i < tensors.count; i++)
    import->inputs.items[tensors.items[i]] = declare_input(import, &ports.items[i], shapes[i]);
}

static void import_module(Context *ctx, void *argument) {
  Import *import = argument;
  const HloFile *file = import->file;
  const HloFunction *main = file->module->main;
  const Request *request = import->request;
  Builder *b = import->im->b;
  const HloCut *cut = import->im->cut = hlo_cut(import->im, file, request);
  declare_inputs(ctx, import);
  Values arguments = {0};
  if (file->takes_platform) {
    const DType given = main->values.items[hlo_body(main)->arguments.items[0]].type->dtype;
    PUSH(ctx, &arguments,
         tensor_value(ir_int(b, given == DT_I64 ? DT_I64 : DT_I32, file->platform)));
  }
  for (int i = 0; i < import->inputs.count; i++)
    PUSH(ctx, &arguments, import->inputs.items[i]);
  const Values results = hlo_call(import->im, main, arguments);
  for (int i = 0; i < request->fetches.count; i++) {
    const char *name = request->fetches.items[i].name;
    declare_output(b, name, cut->values[hlo_tensor_named(ctx, cut, file, name, true)]);
  }
  for (int i = 0; !request->fetches.count && i < results.count; i++) {
    port_dtype(ctx, &file->outputs.items[i]);
    declare_output(b, file->outputs.items[i].name, results.items[i]);
  }
  if (!b->program->outputs.count)
    fail(ctx, "the module has no outputs");
}

static const char KIND[] = "a StableHLO file";

static void *open_model(Context *ctx, const ModelFile *file, const Request *request) {
  subject_push(ctx, file->path);
  refuse_tensorflow_options(ctx, request, KIND);
  refuse_option(ctx, request->variables.count, "variables", KIND);
  const HloFile *hlo = hlo_file_read(ctx, file->bytes);
  subject_pop(ctx);
  return (void *)hlo;
}

static Import import_new(Context *ctx, const HloFile *file, const Request *request) {
  HloImporter *im = hlo_importer_new(ctx);
  im->b = builder_new(program_for(ctx, request));
  im->module = file->module;
  return (Import){im, file, .request = request};
}

static Program *lower(Context *ctx, void *file, const Request *request, Strings *warnings) {
  (void)warnings;
  subject_push(ctx, request->path);
  refuse_option(ctx, request->signature, "signature", KIND);
  Import import = import_new(ctx, file, request);
  import_module(ctx, &import);
  subject_pop(ctx);
  return import.im->b->program;
}

static const SourceModel *list_ops(Context *ctx, const Request *request) {
  const ModelFile file = model_file_open(ctx, request->path);
  Import import = import_new(ctx, open_model(ctx, &file, request), request);
  subject_push(ctx, file.path);
  if (!attempt(ctx, import_module, &import) && failure_kind(ctx) == FAILURE_MEMORY)
    fail_again(ctx);
  SourceModel *list = NEW(ctx, SourceModel);
  PUSH(ctx, &list->graphs, *hlo_list(import.im, import.file, import.inputs));
  subject_pop(ctx);
  return list;
}

const FrontEnd stablehlo_front_end = {open_model, NULL, lower, list_ops};
