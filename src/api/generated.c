// A module that runs generated code, and its profile.
//
// The compilation has a context of its own, which ends as soon as the code is loaded: a module
// holds neither the model's graph nor a second copy of its weights.
#include <math.h>
#include <string.h>

#include "api/custom_ops.h"
#include "api/devices.h"
#include "api/module.h"
#include "api/quantize.h"
#include "api/tune/tune.h"
#include "base/clock.h"

typedef struct {
  Context *ctx;
  const ingot_job *job;
  Library library;
} Compilation;

static const char *run(void *engine, int entry, void *const *buffers) {
  const Executable *executable = engine;
  if (executable->device)
    executable->device->message[0] = '\0';
  const int code = executable_run(executable, entry, buffers);
  if (code && executable->device && executable->device->message[0])
    return executable->device->message;
  return code ? executable->infos[entry]->error(code) : NULL;
}

static void reset(void *engine) {
  const Executable *executable = engine;
  executable->infos[0]->reset(executable->state);
}

static void compile(Context *ctx, void *argument) {
  Compilation *compilation = argument;
  Module *module = job_lower(ctx, compilation->job);
  job_quantize(compilation->job, module, MEASURE_NOTHING);
  job_optimize(compilation->job, module);
  BuildOptions options = compilation->job->build;
  options.offload = job_offload(compilation->job, &module, "model");
  options.tuning = job_tune(compilation->job, module, NULL);
  compilation->library = library_build(ctx, module, &options);
  job_check_tuning(compilation->job, options.tuning);
}

static void end_compilation(void *argument) { context_destroy(((Compilation *)argument)->ctx); }

static void add_kernel(ingot_module *module, const KernelReport *report) {
  Context *ctx = module->instance->ctx;
  int count = report->origins ? report->origins->count : 0;
  const char **names = NEW_ARRAY(ctx, const char *, count),
             **ops = NEW_ARRAY(ctx, const char *, count);
  for (int i = 0; i < count; i++) {
    names[i] = format(ctx, "%s", report->origins->items[i]->name);
    ops[i] = format(ctx, "%s", report->origins->items[i]->op);
  }
  ingot_kernel kernel = {format(ctx, "%s%s", report->is_on_gpu ? "GPU: " : "", report->description),
                         count,
                         names,
                         ops,
                         .flops = report->flops,
                         .bytes = report->bytes};
  PUSH(ctx, &module->kernels, kernel);
}

// What a kernel that does nothing would seem to take.
static double timer_seconds(void) {
  enum { TRIES = 32, READINGS = 32 };
  double least = INFINITY;
  for (int i = 0; i < TRIES; i++) {
    int64_t start = clock_nanoseconds();
    for (int k = 1; k < READINGS; k++)
      clock_nanoseconds();
    least = fmin(least, seconds_since(start) / READINGS);
  }
  return least;
}

Instance *instance_of_library(Context *ctx, const Library *library) {
  static const EngineMethods methods = {run, reset};
  const Unit *unit = library->unit;
  Instance *instance = instance_new(ctx, unit->module);
  Executable *executable = executable_load(ctx, library);
  instance->methods = &methods;
  instance->engine = instance->executable = executable;
  if (executable->device && executable->device->is_a_cpu)
    warn(ctx, "OpenCL has no GPU here, so its kernels run on '%s', which is a CPU",
         executable->device->name);
  for (int i = 0; i < instance->entries.count; i++) {
    ingot_module *module = &instance->entries.items[i];
    const Plan *plan = library_plan(library, i);
    module->facts = (ingot_facts){.cpu = format(ctx, "%s", plan->options.cpu->name),
                                  .threads = unit->threads,
                                  .arena_bytes = executable->infos[i]->arena_bytes,
                                  .state_bytes = executable->infos[i]->state_bytes,
                                  .weight_bytes = (size_t)unit->weight_bytes,
                                  .flops = plan->flops,
                                  .gpu = executable->device ? executable->device->name : NULL};
    for (int k = 0; unit->is_profiled && k < plan->kernels.count; k++)
      add_kernel(module, &plan->kernels.items[k]);
    module->counts = unit->is_profiled ? executable->counts + first_profile_count(unit, i) : NULL;
  }
  if (unit->is_profiled) {
    instance->spin_flops = spin_flops(library_plan(library, 0)->options.cpu);
    instance->timer_seconds = timer_seconds();
  }
  return instance;
}

Instance *instance_of_generated_code(Context *ctx, const ingot_job *job) {
  Compilation *compilation = NEW(ctx, Compilation);
  Cleanup *ending = cleanup_add(ctx, end_compilation, compilation);
  ingot_job linked = *job; // the user's code must outlive the compilation
  linked.request.custom_ops = job_link(ctx, job);
  linked.links = (Strings){0};
  *compilation = (Compilation){.ctx = context_create(), .job = &linked};
  if (!compilation->ctx)
    fail_as(ctx, FAILURE_MEMORY, "out of memory");
  job_listen_to(job, compilation->ctx);
  if (!attempt(compilation->ctx, compile, compilation))
    fail_as(ctx, failure_kind(compilation->ctx), "%s", failure_message(compilation->ctx));
  Instance *instance = instance_of_library(ctx, &compilation->library);
  cleanup_run(ending);
  return instance;
}

int ingot_module_kernel_count(const ingot_module *module) {
  return module ? module->kernels.count : 0;
}

const ingot_kernel *ingot_module_kernel(ingot_module *module, int index) {
  if (index < 0 || index >= ingot_module_kernel_count(module))
    return NULL;
  ingot_kernel *kernel = &module->kernels.items[index];
  const ProfileCount *count = &module->counts[index];
  kernel->calls = count->calls;
  kernel->seconds = fmax(0, 1e-9 * (double)count->nanoseconds -
                                (double)count->calls * module->instance->timer_seconds);
  return kernel;
}

void ingot_module_clear_profile(ingot_module *module) {
  for (int i = 0; i < ingot_module_kernel_count(module); i++)
    module->counts[i] = (ProfileCount){0};
}

double ingot_module_measure_peak(const ingot_module *module) {
  enum { ROUNDS = 100000 };
  const Executable *executable = module ? module->instance->executable : NULL;
  if (!executable || !executable->spin)
    return 0;
  double least = INFINITY;
  for (int64_t first = clock_nanoseconds(); seconds_since(first) < 0.1;) {
    int64_t start = clock_nanoseconds();
    executable->spin(ROUNDS, 0.5F);
    least = fmin(least, seconds_since(start));
  }
  return ROUNDS * module->instance->spin_flops / least;
}
