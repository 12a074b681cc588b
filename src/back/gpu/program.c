#include "gpu/program.h"

#include <string.h>

#include "base/integer.h"
#include "base/words.h"
#include "emit/names.h"
#include "emit/runtime.h"
#include "emit/runtime_files.h"
#include "gpu/printer.h"
#include "plan/schedule.h"

enum { FIXED_OBJECTS = 5 }; // that either host holds besides its kernels or graphs

// A run of the weights' block that the GPU needs.
typedef struct {
  int64_t from, to, bytes;
} Upload;

typedef struct {
  const Unit *unit;
  const Dialect *dialect;
  const Schedule *schedule;
  int64_t *weight_offsets; // on the GPU, by index
  Array(Upload) uploads;
  int most_operands;
  GpuKernels kernels;
  Code launches;
} Gpu;

static void lay_out_uploads(Gpu *gpu) {
  const Unit *unit = gpu->unit;
  const int count = unit->pool.weights.count;
  bool *is_read = NEW_ARRAY(unit->ctx, bool, count);
  for (int i = 0; i < gpu->schedule->launches.count; i++) {
    const Kernel *kernel = gpu->schedule->launches.items[i];
    for (int k = 0; k < kernel->operands.count; k++)
      if (buffer_at(kernel, k)->storage == IN_WEIGHTS)
        is_read[buffer_at(kernel, k)->weight->index] = true;
  }
  gpu->weight_offsets = NEW_ARRAY(unit->ctx, int64_t, count);
  for (int i = 0; i < count; i++) {
    const Weight *weight = unit->pool.weights.items[i];
    const int64_t from = unit->layout.offsets[i];
    if (!is_read[i] || !weight->count)
      continue;
    const Upload last = gpu->uploads.count ? LAST(gpu->uploads) : (Upload){0};
    if (!last.bytes || from - last.from - last.bytes >= ARENA_ALIGN)
      PUSH(unit->ctx, &gpu->uploads,
           (Upload){from, round_up(last.to + last.bytes, ARENA_ALIGN) + from % ARENA_ALIGN, 0});
    Upload *upload = &LAST(gpu->uploads);
    gpu->weight_offsets[i] = upload->to + from - upload->from;
    upload->bytes = from - upload->from + weight->count * dtype_size(weight->dtype);
  }
}

static void add_launch(Gpu *gpu, const Kernel *kernel) {
  Context *ctx = gpu->unit->ctx;
  const Launch launch = launch_for(gpu->dialect, kernel);
  const int index = gpu_kernel(&gpu->kernels, kernel, &launch);
  Strings offsets = {0};
  for (int i = 0; i < kernel->operands.count; i++) {
    const Operand *operand = &kernel->operands.items[i];
    const Buffer *buffer = buffer_of(operand);
    const int64_t start =
        buffer->storage == IN_WEIGHTS ? gpu->weight_offsets[buffer->weight->index] : buffer->offset;
    PUSH(ctx, &offsets, format(ctx, I64, start + operand->offset * dtype_size(operand->dtype)));
  }
  gpu->most_operands = (int)max64(gpu->most_operands, offsets.count);
  const char *name = gpu->kernels.names.items[index];
  if (kernel->origins)
    comment(&gpu->launches, kernel_sources(ctx, kernel));
  list_line(&gpu->launches, "{%s, " I64 ", %d, {{%s}}},",
            gpu->dialect->is_cuda ? name : string_literal(ctx, name), launch.groups, launch.items,
            join(ctx, offsets, ", "));
}

static const char *places_type(const Gpu *gpu) {
  return format(gpu->unit->ctx,
                "/* Where a kernel's operands are, in the arena or among the constants. */\n"
                "struct places { unsigned offsets[%d]; };\n\n",
                gpu->most_operands);
}

static const char *kernels_text(const Gpu *gpu) {
  const char *const files[] = {gpu->dialect->is_cuda ? "cuda.h" : "opencl.h",
                               "gpu.h",
                               "portable.h",
                               "arithmetic.h",
                               "scalar.h",
                               NULL};
  Text text = text_new(gpu->unit->ctx);
  text_puts(&text, places_type(gpu));
  runtime_emit_from(&text, files, text_string(&gpu->kernels.code.text));
  return text_string(&text);
}

static void print_tables(Code *code, const Gpu *gpu, const DeviceCode *devices) {
  const Schedule *schedule = gpu->schedule;
  line(code, "#define ARENA_SIZE " I64, max64(devices->arena_bytes, ARENA_ALIGN));
  line(code, "#define CONSTANTS_SIZE " I64, max64(devices->weight_bytes, ARENA_ALIGN));
  line(code, "#define LAUNCHES %d\n#define BATCHES %d", schedule->launches.count,
       schedule->batches.count);
  line(code, "#define TIMES_KERNELS %d\n", gpu->unit->is_profiled);
  line(code, "static const struct upload {\n  size_t from, to, bytes;\n} gpu_uploads[] = {");
  for (const Upload *u = gpu->uploads.items; u && u <= &LAST(gpu->uploads); u++)
    line(code, "  {" I64 ", " I64 ", " I64 "},", u->from, u->to, u->bytes);
  line(code, "  {0, 0, 0},\n};\n");
  line(code, "static const struct launch {\n  %s;\n  unsigned groups, items;\n  struct places at;",
       gpu->dialect->is_cuda ? "void (*kernel)(char *, const char *, struct places)"
                             : "const char *kernel");
  line(code, "} gpu_launches[LAUNCHES] = {\n%s};\n", text_string(&gpu->launches.text));
  Text starts = text_new(code->ctx);
  for (int i = 0; i < schedule->batches.count; i++)
    text_printf(&starts, "%d, ", schedule->batches.items[i]);
  comment(code, "Where each batch of launches starts. The CPU has work between them.");
  list_line(code, "static const int gpu_batches[BATCHES + 1] = {%sLAUNCHES};\n",
            text_string(&starts));
}

static void print_opencl(Code *source, const Gpu *gpu, const DeviceCode *devices) {
  Context *ctx = source->ctx;
  comment(source, "The GPU's kernels, in OpenCL C. Opening the model builds them.");
  line(source, "static const char *const gpu_source[] = {");
  for (const char *at = kernels_text(gpu); *at;) {
    const int length = (int)strcspn(at, "\n");
    line(source, "  %s,", string_literal(ctx, format(ctx, "%.*s\n", length, at)));
    at += length + 1;
  }
  line(source, "};\n\n%s#define DEVICE_FUNCTION static inline", places_type(gpu));
  print_tables(source, gpu, devices);
  line(source, "%s", runtime_file("opencl_host.h"));
}

// nvcc builds a source of its own. The symbols that join the two start with the unit's name.
static void print_cuda(Code *source, const Gpu *gpu, const char *preamble, DeviceCode *devices) {
  static const char *const FUNCTIONS[][3] = {
      {"int", "start_gpu", ", const unsigned char *, int"},
      {"void", "stop_gpu", ""},
      {"int", "launch_batch", ", int"},
      {"int", "upload_tensor", ", size_t, const void *, size_t, int"},
      {"int", "download_tensor", ", void *, size_t, size_t, int"},
      {"int", "await_gpu", ", int"},
  };
  Code cuda = code_new(source->ctx, NULL);
  line(&cuda, "%s%s", kernels_text(gpu), preamble);
  for (int i = 0; i < COUNT_OF(FUNCTIONS); i++) {
    const char *const *f = FUNCTIONS[i];
    line(&cuda, "#define %s %s_%s", f[1], gpu->unit->name, f[1]);
    line(source, "#define %s %s_%s", f[1], gpu->unit->name, f[1]);
    line(source, "%s %s(device_handle *%s);", f[0], f[1], f[2]);
  }
  blank_line(source);
  line(&cuda, "#define DEVICE_FUNCTION extern \"C\"");
  print_tables(&cuda, gpu, devices);
  line(&cuda, "%s", runtime_file("cuda_host.h"));
  devices->cuda_source = text_string(&cuda.text);
}

int print_gpu_program(Code *source, const Unit *unit, const char *preamble, DeviceCode *devices) {
  Context *ctx = unit->ctx;
  const Plan *plan = unit->entries.items[0].plans.items[0];
  Gpu gpu = {unit, unit->offload->dialect, plan->schedule, .kernels = {.code = code_new(ctx, NULL)},
             .launches = code_new(ctx, NULL)};
  gpu.launches.depth = 1;
  lay_out_uploads(&gpu);
  devices->arena_bytes = round_up(plan->gpu_arena_bytes, ARENA_ALIGN);
  devices->weight_bytes = gpu.uploads.count ? LAST(gpu.uploads).to + LAST(gpu.uploads).bytes : 0;
  const int64_t largest = max64(devices->arena_bytes, devices->weight_bytes);
  if (largest > INT32_MAX)
    fail_as(ctx, FAILURE_UNSUPPORTED,
            "%s would need a buffer of %s, and its kernels can address 2 GiB", gpu.dialect->device,
            bytes_string(ctx, (double)largest));
  for (int i = 0; i < gpu.schedule->launches.count; i++)
    add_launch(&gpu, gpu.schedule->launches.items[i]);
  if (gpu.dialect->is_cuda)
    print_cuda(source, &gpu, preamble, devices);
  else
    print_opencl(source, &gpu, devices);
  return FIXED_OBJECTS +
         (gpu.dialect->is_cuda ? gpu.schedule->batches.count : gpu.schedule->launches.count);
}
