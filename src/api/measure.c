// Each figure is the best of several rounds, since other work on the machine only ever adds time.
#include "api/measure.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "ir/sample.h"

enum {
  FEWEST_ROUNDS = 3,
  CACHED_BYTES = 1 << 17,
  UNCACHED_BYTES = 1 << 26,
};
static const double MODEL_SECONDS = 0.5, READ_SECONDS = 0.05;

void make_up_buffers(ingot_module *module, const Program *program) {
  const int inputs = program->inputs.count;
  for (int i = 0; i < inputs + program->outputs.count; i++) {
    const Port *port = i < inputs ? &program->inputs.items[i] : &program->outputs.items[i - inputs];
    module->buffers[i] =
        blob_allocate(module->instance->ctx, tensor_bytes(port->dtype, &port->shape));
    if (i < inputs)
      sample_values(port->dtype, &port->shape, port->quantization.scale != 0, (uint32_t)i,
                    module->buffers[i]);
  }
}

void run_profiled(Context *ctx, ingot_module *module, const char *option) {
  const Instance *instance = module->instance;
  ingot_module_reset(module);
  ingot_module_clear_profile(module);
  const char *error = instance->methods->run(instance->engine, module->index, module->buffers);
  if (error)
    fail(ctx, "%s: the model fails on made-up inputs: %s", option, error);
}

static void time_kernels(ingot_module *module, Profile *profile) {
  const int64_t start = clock_nanoseconds();
  for (int round = 0; round < FEWEST_ROUNDS || seconds_since(start) < MODEL_SECONDS; round++) {
    run_profiled(module->instance->ctx, module, "--measure");
    for (int i = 0; i < ingot_module_kernel_count(module); i++) {
      const ingot_kernel *kernel = ingot_module_kernel(module, i);
      profile->calls[i] = (double)kernel->calls;
      profile->seconds[i] = round ? fmin(profile->seconds[i], kernel->seconds) : kernel->seconds;
    }
  }
}

// Bytes a second. The C library's search is as fast a reader as the machine has.
static double read_rate(Context *ctx, size_t size) {
  void *(*volatile search)(const void *, int, size_t) = memchr; // so that no call is left out
  char *buffer = blob_allocate(ctx, size);
  memset(buffer, 1, size);
  double least = INFINITY;
  const int64_t first = clock_nanoseconds();
  for (int round = 0; round < FEWEST_ROUNDS || seconds_since(first) < READ_SECONDS; round++) {
    const int64_t start = clock_nanoseconds();
    search(buffer, 0, size);
    least = fmin(least, fmax(seconds_since(start), 1e-9));
  }
  blob_free(ctx, buffer);
  return (double)size / least;
}

static Profile *profile_of(Context *ctx, ingot_module *module, const Plan *plan) {
  make_up_buffers(module, plan->program);
  progress(ctx, "measuring");

  Profile *profile = NEW(ctx, Profile);
  profile->seconds = NEW_ARRAY(ctx, double, plan->kernels.count);
  profile->calls = NEW_ARRAY(ctx, double, plan->kernels.count);
  time_kernels(module, profile);
  return profile;
}

Profile *measure_kernels(Context *ctx, const Library *library) {
  const Instance *instance = instance_of_library(ctx, library);
  Profile *profile = profile_of(ctx, &instance->entries.items[0], library_plan(library, 0));
  cleanup_run(instance->executable->unloading);
  return profile;
}

const Profile *measure_library(Context *ctx, const Library *library) {
  ingot_module *module = &instance_of_library(ctx, library)->entries.items[0];
  Profile *profile = profile_of(ctx, module, library_plan(library, 0));
  profile->peak_flops = ingot_module_measure_peak(module) * module->facts.threads;
  profile->cache_rate = read_rate(ctx, CACHED_BYTES);
  profile->memory_rate = read_rate(ctx, UNCACHED_BYTES);
  return profile;
}
