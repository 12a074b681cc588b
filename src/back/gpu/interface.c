// The handle through which a model on a GPU is opened, run and closed.
#include "base/words.h"
#include "emit/entry.h"
#include "emit/functions.h"
#include "emit/names.h"
#include "emit/weights_file.h"
#include "gpu/program.h"
#include "plan/schedule.h"

typedef struct {
  Context *ctx;
  const Unit *unit;
  const Dialect *dialect;
  DeviceCode *devices;
  Code header, source;
} Interface;

static void print_options(Interface *in) {
  Code *code = &in->header;

  comment(code, "What the caller brings. Zero what it does not.");
  open_block(code, "typedef struct %s_options", in->unit->name);
  if (in->dialect->is_cuda) {
    comment(code,
            "A cudaStream_t. The device and context are the calling thread's, as CUDA has them.");
    line(code, "struct CUstream_st *stream;");
  } else {
    comment(code,
            "A cl_command_queue that runs in order; or else a cl_context, a cl_device_id or both.");
    line(code, "struct _cl_command_queue *queue;");
    line(code, "struct _cl_context *context;");
    line(code, "struct _cl_device_id *device;");
  }
  code->depth--;
  line(code, "} %s_options;\n", in->unit->name);
}

static void print_handle(Interface *in, int held) {
  Code *code = &in->header;
  const char *name = in->unit->name;
  comment(code, "An open model. It serves one run at a time.");
  line(code, "typedef struct %s_device {", name);
  line(code, "  char name[%d];     /* of the GPU */", DEVICE_NAME_BYTES);
  line(code, "  char message[%d]; /* says more of the last error of a device */",
       DEVICE_MESSAGE_BYTES);
  line(code, "  int is_a_cpu;       /* what stands in for the GPU */");
  line(code, "  /* The rest is private. */");
  line(code, "  int is_open, has_gpu_ports;\n  int64_t nanoseconds;");
  line(code, "  %s_options options;\n  void *held[%d];\n} %s_device;\n", name, held, name);
}

static const char *open_head(const Interface *in, const char *function) {
  const char *name = in->unit->name;
  Strings parameters = {0};
  PUSH(in->ctx, &parameters, format(in->ctx, "%s_device *device", name));
  if (in->unit->has_weights_file)
    PUSH(in->ctx, &parameters, format(in->ctx, "const %s_weights *weights", name));
  PUSH(in->ctx, &parameters, format(in->ctx, "const %s_options *options", name));
  return wrapped_call(in->ctx, format(in->ctx, "int %s_%s", name, function), parameters);
}

static void print_opening(Interface *in, const char *function, bool takes_any) {
  const Unit *unit = in->unit;
  Code *code = &in->source;
  line(&in->header, "%s;", open_head(in, function));
  open_block(code, "%s", open_head(in, function));
  line(code, "memset(device, 0, sizeof *device);");
  line(code, "if (options)\n    device->options = *options;");
  if (unit->has_weights_file)
    emit_weights_check(code, unit);
  line(code, "const int error = start_gpu(device, %s, %d);", weights_base(unit), takes_any);
  line(code, "if (error)\n    return stop_gpu(device), error;");
  line(code, "device->is_open = 1;");
  line(code, "return 0;");
  close_block(code);
  blank_line(code);
}

static void print_open_and_close(Interface *in) {
  const char *name = in->unit->name;
  comment(&in->header, "Uploads the weights, and takes all that runs need of the GPU. The "
                       "options may be null. After an error, nothing is held.");
  print_opening(in, "open", false);
  in->devices->opener = format(in->ctx, "%s_open", name);
  if (!in->dialect->is_cuda) {
    comment(&in->header,
            "The same, but without a GPU it takes any of OpenCL's devices, such as a CPU.");
    print_opening(in, "open_any", true);
    in->devices->opener = format(in->ctx, "%s_open_any", name);
  }
  line(&in->header, "void %s_close(%s_device *device);\n", name, name);
  open_block(&in->source, "void %s_close(%s_device *device)", name, name);
  line(&in->source, "if (device->is_open)\n    stop_gpu(device);");
  line(&in->source, "device->is_open = 0;");
  close_block(&in->source);
  blank_line(&in->source);
}

static bool is_gpu_port(const Schedule *schedule, Role role, int index) {
  for (int i = 0; role <= ROLE_OUTPUT && i < schedule->buffers.count; i++) {
    const Buffer *buffer = schedule->buffers.items[i];
    if (buffer->storage == (role == ROLE_INPUT ? IN_INPUT : IN_OUTPUT) && buffer->index == index &&
        buffer->is_gpu_port)
      return true;
  }
  return false;
}

static void print_run_on_gpu(Interface *in) {
  Context *ctx = in->ctx;
  const Unit *unit = in->unit;
  const RunFunction function = {.entry = &unit->entries.items[0]};
  const Arguments ports = entry_ports(unit, function.entry);
  RunValues declared = run_parameters(unit, function.entry), defined = declared;
  RunValues passed = {.weights = "weights",
                      .arena = "arena",
                      .state = "state",
                      .sizes = "sizes",
                      .device = "device"};
  Strings resident = {0};
  for (int i = 0, counts[ROLE_STATE] = {0}; i < ports.count; i++) {
    const Argument *port = ports.items[i];
    const bool is_resident =
        is_gpu_port(function.entry->plans.items[0]->schedule, port->role, counts[port->role]++);
    const bool is_handle = is_resident && !in->dialect->is_cuda;
    const char *type = argument_type(unit, port);
    if (is_resident)
      PUSH(ctx, &resident, port->name);
    PUSH(ctx, &declared.buffers,
         format(ctx, "%s%s", is_handle ? "struct _cl_mem *" : type, port->name));
    PUSH(ctx, &defined.buffers,
         format(ctx, "%s%s", is_handle ? "struct _cl_mem *" : type, port->local));
    PUSH(ctx, &passed.buffers,
         is_handle ? format(ctx, "(%s)(void *)%s", type, port->local) : port->local);
  }
  if (!resident.count)
    return;
  const char *head = format(ctx, "int %s_run_on_gpu", unit->name);
  line(&in->header, "%s", in->dialect->is_cuda ? "" : "struct _cl_mem;\n");
  comment(&in->header,
          format(ctx,
                 "A run in which these buffers are the GPU's own: %s. With a %s of the "
                 "caller's, it returns once the work is queued.",
                 join(ctx, resident, ", "), in->dialect->is_cuda ? "stream" : "queue"));
  line(&in->header, "%s;\n", wrapped_call(ctx, head, run_values(unit, function, declared, NULL)));
  open_block(&in->source, "%s", wrapped_call(ctx, head, run_values(unit, function, defined, NULL)));
  line(&in->source, "device->has_gpu_ports = 1;");
  line(&in->source, "const int error = %s;", run_call(unit, function, passed));
  line(&in->source, "device->has_gpu_ports = 0;");
  line(&in->source, "return error;");
  close_block(&in->source);
  blank_line(&in->source);
}

void generate_device_code(Unit *unit) {
  Context *ctx = unit->ctx;

  Interface in = {ctx,
                  unit,
                  unit->offload->dialect,
                  NEW(ctx, DeviceCode),
                  code_new(ctx, NULL),
                  code_new(ctx, NULL)};
  const char *preamble =
      format(ctx,
             "typedef %s_device device_handle;\n"
             "#define NO_DEVICE %d\n#define NO_ROOM %d\n#define DEVICE_FAULT %d\n",
             unit->name, unit->device_error, unit->device_error + 1, unit->device_error + 2);
  Code support = code_new(ctx, NULL);
  line(&support, "%s", preamble);
  const int held = print_gpu_program(&support, unit, preamble, in.devices);
  comment(&in.header, "What an open model holds on the GPU.");
  line(&in.header, "#define %s_GPU_ARENA_BYTES %lld", unit->macro,
       (long long)in.devices->arena_bytes);
  line(&in.header, "#define %s_GPU_WEIGHT_BYTES %lld\n", unit->macro,
       (long long)in.devices->weight_bytes);
  print_options(&in);
  print_handle(&in, held);
  print_open_and_close(&in);
  in.devices->declarations = text_string(&in.header.text);
  in.header = code_new(ctx, NULL);
  print_run_on_gpu(&in);
  in.devices->language = in.dialect->language;
  in.devices->libraries = in.dialect->libraries;
  in.devices->late_declarations = text_string(&in.header.text);
  in.devices->support = text_string(&support.text);
  in.devices->definitions = text_string(&in.source.text);
  unit->devices = in.devices;
}
