#include "api/devices.h"

#include "gpu/gpu.h"
#include "ir/usage.h"
#include "place/measured.h"

// Of the devices that Ingot has code for, the one that is listed; or NO_DEVICE.
static int gpu_of(const Placement *placement, int after) {
  for (int i = after + 1; i < placement->devices.count; i++)
    if (dialect_for(placement->devices.items[i].name))
      return i;
  return NO_DEVICE;
}

bool has_gpu(const Placement *placement) { return gpu_of(placement, NO_DEVICE) != NO_DEVICE; }

bool has_callbacks(const Placement *placement, int device) {
  return device != NO_DEVICE && device != placement->devices.host &&
         !dialect_for(placement->devices.items[device].name);
}

// The op that a node mostly computes; null if that is none of the model's.
static const Origin *main_origin(const Placement *placement, const Node *node) {
  for (int i = 0; node->origins && i < node->origins->count; i++) {
    const Origin *origin = node->origins->items[i];
    if (origin_is_listed(placement->model, origin) &&
        !placement->graphs[origin->subgraph].ops[origin->index].is_constant)
      return origin;
  }
  return NULL;
}

static bool computes(const Node *node) {
  return !node->is_constant && !op_is_view(node->op) &&
         (op_info(node->op)->op_class != CLASS_CONTROL || node->op == OP_CALL);
}

// What the nodes of a source op need. One whose product has a kernel is worth the GPU, even if a
// part of it must stay behind.
typedef struct {
  bool lacks_kernel, has_product;
} Needs;

static Needs **find_needs(const Placement *placement, const Program *program) {
  Context *ctx = program->ctx;
  Needs **needs = NEW_ARRAY(ctx, Needs *, placement->model->graphs.count);
  Usage usage = usage_find(program);
  for (int i = 0; i < usage.nodes.count; i++) {
    const Node *node = usage.nodes.items[i];
    const Origin *origin = main_origin(placement, node);
    if (!origin)
      continue;
    if (!needs[origin->subgraph])
      needs[origin->subgraph] =
          NEW_ARRAY(ctx, Needs, placement->graphs[origin->subgraph].source->ops.count);
    Needs *of_op = &needs[origin->subgraph][origin->index];
    const bool lacks = computes(node) && gpu_lacks(ctx, node);
    of_op->lacks_kernel |= lacks;
    of_op->has_product |= !lacks && node_is_product(node);
  }
  usage_free(ctx, &usage);
  return needs;
}

void fit_to_kernels(const ingot_job *job, Placement *placement, const Module *module) {
  Context *ctx = module->ctx;
  Needs **needs = find_needs(placement, only_program(module));
  for (int gpu = NO_DEVICE; (gpu = gpu_of(placement, gpu)) != NO_DEVICE;) {
    const Device *device = &placement->devices.items[gpu];
    for (int g = 0; g < placement->model->graphs.count; g++) {
      const PlacedGraph *graph = &placement->graphs[g];
      for (int i = 0; needs[g] && i < graph->source->ops.count; i++) {
        PlacedOp *op = &graph->ops[i];
        if (needs[g][i].lacks_kernel && !needs[g][i].has_product)
          op->costs[gpu] = UNSUPPORTED;
        else if (!op->is_constant && device->spec->ingot_kernels)
          op->costs[gpu] = op_cost(ctx, device, &graph->source->ops.items[i], &op->work, true);
      }
    }
    if (job->measures)
      measure_gpu(job, placement, gpu, module);
  }
}

static Wish as_placed(const void *client, const Node *node) {
  const Placement *placement = client;
  const Origin *origin = main_origin(placement, node);
  const int device =
      origin ? placement->graphs[origin->subgraph].ops[origin->index].device : NO_DEVICE;
  return device == NO_DEVICE                      ? WISH_NONE
         : device == gpu_of(placement, NO_DEVICE) ? WISH_GPU
                                                  : WISH_CPU;
}

// Says what the GPU got, and what it could not take.
static void explain(const Placement *placement, Program *program, const char *gpu,
                    const Offload *offload) {
  Context *ctx = program->ctx;
  Usage usage = usage_find(program);
  Map told = {0};
  int products = 0, products_taken = 0;
  for (int i = 0; i < usage.nodes.count; i++) {
    const Node *node = usage.nodes.items[i];
    const char *lack = computes(node) ? gpu_lacks(ctx, node) : NULL;
    const Origin *origin = main_origin(placement, node);
    if (lack && origin && !map_get(&told, lack)) {
      map_put(ctx, &told, lack, lack);
      PUSH(ctx, &program->notes,
           format(ctx, "%s has %s, so the CPU keeps such ops as %s at '%s'", gpu, lack, origin->op,
                  origin->name));
    }
    products += node_is_product(node);
    products_taken += node_is_product(node) && offload && offload->is_on_gpu[node->id];
  }
  usage_free(ctx, &usage);
  if (!offload)
    warn(ctx, "nothing is placed on %s%s", gpu,
         placement->first_supported
             ? ""
             : "\nhint: --policy first-supported gives it every op that it can run");
  else if (products)
    PUSH(
        ctx, &program->notes,
        format(ctx, "%s has %d of the %d convolutions and matmuls", gpu, products_taken, products));
}

static void refuse_with_devices(Context *ctx, const ingot_job *job, const Module *module) {
  const Target *target = target_resolve(ctx, job->build.triple, job->build.cpus);
  const char *what = module->entries.count > 1              ? "several signatures"
                     : job->most_rows                       ? "several --batch sizes"
                     : target->cpus.count > 1               ? "several CPUs in --cpu"
                     : job->build.ports_in_arena            ? "--io-in-arena"
                     : job->build.cpp_class.name            ? "--cpp-class"
                     : job->tune.measures || job->tune.path ? "--tune or --tuning"
                                                            : NULL;
  if (what)
    fail_as(ctx, FAILURE_UNSUPPORTED, "--devices: code for a device cannot have %s", what);
}

static bool is_any_placed(const Placement *placement, bool (*is_of_kind)(const Placement *, int)) {
  for (int g = 0; g < placement->model->graphs.count; g++)
    for (int i = 0; i < placement->graphs[g].partitions.count; i++)
      if (is_of_kind(placement, placement->graphs[g].partitions.items[i].device))
        return true;
  return false;
}

static Placement *place_module(const ingot_job *job, Placement *placement, const Module *module) {
  Context *ctx = module->ctx;
  if (has_gpu(placement) && gpu_of(placement, gpu_of(placement, NO_DEVICE)) != NO_DEVICE)
    fail_as(ctx, FAILURE_USAGE, "--devices: code is for GPU or for CUDA, not both");
  if (job->measures) {
    BuildOptions options = job->build;
    options.profile = true;
    const Library library = library_build(ctx, module, &options);
    measure_cpu(placement, &library);
  }
  fit_to_kernels(job, placement, module);
  placement_decide(ctx, placement, &job->place);
  return placement;
}

const Offload *job_offload(const ingot_job *job, Module **module, const char *name) {
  Context *ctx = (*module)->ctx;
  const PlaceOptions *options = &job->place;
  if (!options->devices.count && (options->pins.count || options->subgraph_pins.count ||
                                  options->hardware.count || job->measures))
    fail_as(ctx, FAILURE_USAGE, "say which devices there are, as in --devices GPU,CPU");
  if (!options->devices.count ||
      devices_select(ctx, options->devices, options->hardware).count == 1)
    return NULL;
  refuse_with_devices(ctx, job, *module);
  const Placement *placement =
      place_module(job, placement_estimate(ctx, job_list_ops(ctx, job), options), *module);

  if (is_any_placed(placement, has_callbacks))
    *module = lower_with_callbacks(job, placement, only_program(*module), name);
  else if (!has_gpu(placement))
    warn(ctx, "nothing is placed on another device, so the CPU runs it all");
  if (!has_gpu(placement))
    return NULL;
  Program *program = only_program(*module);
  const char *gpu = placement->devices.items[gpu_of(placement, NO_DEVICE)].name;
  const Offload *offload = gpu_offload(program, dialect_for(gpu), as_placed, placement);
  explain(placement, program, gpu, offload);
  return offload;
}
