// From a request to a program: the ports of a file that holds a module.
#include "stablehlo/import.h"

#include "base/suggest.h"
#include "ir/inputs.h"
#include "stablehlo/ops/site.h"

typedef struct {
  HloImporter *im;
  const HloFile *file;
  const Request *request;
  Values arguments;
} Import;

static int port_named(Context *ctx, HloPorts ports, const char *role, const char *name) {
  Strings names = {0};
  for (int i = 0; i < ports.count; i++) {
    if (string_equal(ports.items[i].name, name))
      return i;
    PUSH(ctx, &names, ports.items[i].name);
  }
  fail(ctx, "there is no %s '%s'%s", role, name, suggest(ctx, name, names.items, names.count));
}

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

static void declare_output(Builder *b, const HloPort *port, Value value) {
  port_dtype(b->ctx, port);
  PUSH(b->ctx, &b->program->body->results,
       value.kind == VALUE_COMPLEX ? interleaved(b, value) : value.node);
  PUSH(b->ctx, &b->program->outputs,
       (Port){port->name, .dtype = value_dtype(value), .shape = value.node->shape});
}

static void import_module(Context *ctx, void *argument) {
  Import *import = argument;
  const HloFile *file = import->file;
  const Request *request = import->request;
  Builder *b = import->im->b;
  for (int i = 0; i < request->feeds.count; i++)
    port_named(ctx, file->inputs, "input", request->feeds.items[i].name);
  const Shape *shapes = hlo_input_shapes(b, file, request);
  if (file->takes_platform) {
    const HloFunction *main = file->module->main;
    const DType given = main->values.items[hlo_body(main)->arguments.items[0]].type->dtype;
    PUSH(ctx, &import->arguments,
         tensor_value(ir_int(b, given == DT_I64 ? DT_I64 : DT_I32, file->platform)));
  }
  for (int i = 0; i < file->inputs.count; i++)
    PUSH(ctx, &import->arguments, declare_input(import, &file->inputs.items[i], shapes[i]));
  const Values results = hlo_call(import->im, file->module->main, import->arguments);
  const int count = request->fetches.count ? request->fetches.count : results.count;
  if (!count)
    fail(ctx, "the module has no outputs");
  for (int i = 0; i < count; i++) {
    const int place = request->fetches.count
                          ? port_named(ctx, file->outputs, "output", request->fetches.items[i].name)
                          : i;
    declare_output(b, &file->outputs.items[place], results.items[place]);
  }
}

static void refuse_option(Context *ctx, bool is_set, const char *option) {
  if (is_set)
    fail_as(ctx, FAILURE_USAGE, "--%s does not apply to a StableHLO file", option);
}

static void *open_model(Context *ctx, const ModelFile *file, const Request *request) {
  subject_push(ctx, file->path);
  refuse_option(ctx, request->config, "config");
  refuse_option(ctx, request->checkpoint, "checkpoint");
  refuse_option(ctx, request->tags.count, "tags");
  refuse_option(ctx, request->variables.count, "variables");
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
  refuse_option(ctx, request->signature, "signature");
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
  const SourceModel *list = hlo_list(import.im, import.file, import.arguments);
  subject_pop(ctx);
  return list;
}

const FrontEnd stablehlo_front_end = {open_model, NULL, lower, list_ops};
