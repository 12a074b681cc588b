// --measure: each device's costs, from a profile of the model with all of its ops on that device.
#include <math.h>

#include "api/devices.h"
#include "api/measure.h"
#include "gpu/gpu.h"
#include "ir/build.h"
#include "place/measured.h"

const Profile *measure_cpu(Placement *placement, const Library *library) {
  Context *ctx = library->unit->ctx;
  const Profile *profile = measure_library(ctx, library);
  placement_use_times(ctx, placement, placement->devices.host, library_plan(library, 0),
                      profile->seconds, profile->calls);
  return profile;
}

static Wish everything(const void *client, const Node *node) {
  (void)client, (void)node;
  return WISH_GPU;
}

static const Offload *all_on(const Device *device, const Module *module) {
  return gpu_offload(only_program(module), dialect_for(device->name), everything, NULL);
}

static const Profile *profile_of(const ingot_job *job, const Module *module, const Offload *offload,
                                 const Plan **plan) {
  BuildOptions options = job->build;
  options.profile = true;
  options.offload = offload;
  const Library library = library_build(module->ctx, module, &options);
  *plan = library_plan(&library, 0);
  return measure_kernels(module->ctx, &library);
}

// The link is the line through the times of a small tensor and a large one, each the mean of both
// ways.
static void measure_link(Context *ctx, const ingot_job *job, Device *device) {
  static const int64_t COUNTS[] = {1, 1 << 20};
  Program *program = program_new(ctx);
  Builder *b = builder_new(program);
  for (int i = 0; i < COUNT_OF(COUNTS); i++) {
    const Port port = {format(ctx, "tensor%d", i), .dtype = DT_F32, .shape = SHAPE(COUNTS[i])};
    Node *result = ir_unary(b, OP_NEG, ir_param(b, port.dtype, port.shape));
    PUSH(ctx, &program->inputs, port);
    PUSH(ctx, &program->outputs, port);
    PUSH(ctx, &program->body->results, result);
  }
  builder_finish(b);
  const Plan *plan;
  const Module *module = module_of(program);
  const Profile *profile = profile_of(job, module, all_on(device, module), &plan);
  double seconds[2] = {0};
  for (int i = 0; i < plan->kernels.count; i++)
    if (plan->kernels.items[i].is_transfer)
      seconds[plan->kernels.items[i].bytes > (double)COUNTS[1]] += profile->seconds[i] / 2;
  DeviceSpec *spec = duplicate(ctx, device->spec, sizeof *spec);
  spec->transfer_overhead_us = seconds[0] * 1e6;
  spec->transfer_gb_per_s =
      (double)COUNTS[1] * sizeof(float) / fmax(seconds[1] - seconds[0], 1e-9) / 1e9;
  spec->conversion_ns = 0;
  device->spec = spec;
}

typedef struct {
  const ingot_job *job;
  Placement *placement;
  int device;
  const Module *module;
} Measuring;

static void measure_both(Context *ctx, void *argument) {
  const Measuring *m = argument;
  Device *device = &m->placement->devices.items[m->device];
  const Offload *offload = all_on(device, m->module);
  if (!offload)
    return;
  const Plan *plan;
  const Profile *profile = profile_of(m->job, m->module, offload, &plan);
  measure_link(ctx, m->job, device);
  placement_use_times(ctx, m->placement, m->device, plan, profile->seconds, profile->calls);
}

// A placement may well be for another machine's GPU.
void measure_gpu(const ingot_job *job, Placement *placement, int device, const Module *module) {
  Context *ctx = module->ctx;
  if (attempt(ctx, measure_both, &(Measuring){job, placement, device, module}))
    return;
  if (failure_kind(ctx) != FAILURE_SYSTEM)
    fail_again(ctx);
  warn(ctx, "--measure: %s keeps its estimates, since it cannot be timed here: %s",
       placement->devices.items[device].name, failure_message(ctx));
}
