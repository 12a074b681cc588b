#include "place/measured.h"

#include <math.h>

// So that a kernel's time has somewhere to go even if all of its ops were thought free.
static const double LEAST_WEIGHT = 1e-6;

bool origin_is_listed(const SourceModel *model, const Origin *origin) {
  return origin->subgraph >= 0 && origin->subgraph < model->graphs.count && origin->index >= 0 &&
         origin->index < model->graphs.items[origin->subgraph].ops.count;
}

static double weight_of(const Placement *placement, const Origin *origin) {
  if (!origin_is_listed(placement->model, origin))
    return 0;
  const PlacedOp *op = &placement->graphs[origin->subgraph].ops[origin->index];
  return op->is_constant ? 0 : fmax(op->costs[placement->devices.host], LEAST_WEIGHT);
}

// Of one subgraph, in one run of the model.
typedef struct {
  double *microseconds; // for each op; null if no kernel is the subgraph's
  double runs;
} Tally;

static void share_out(Context *ctx, const Placement *placement, const Origins *origins,
                      double microseconds, double runs, Tally *tallies) {
  double total = 0;
  for (int i = 0; i < origins->count; i++)
    total += weight_of(placement, origins->items[i]);
  for (int i = 0; i < origins->count; i++) {
    const Origin *origin = origins->items[i];
    const double weight = weight_of(placement, origin);
    if (weight == 0)
      continue;
    Tally *tally = &tallies[origin->subgraph];
    if (!tally->microseconds)
      tally->microseconds =
          NEW_ARRAY(ctx, double, placement->graphs[origin->subgraph].source->ops.count);
    tally->microseconds[origin->index] += microseconds * weight / total;
    tally->runs = origin->subgraph == 0 ? 1 : fmax(tally->runs, runs);
  }
}

void placement_use_times(Context *ctx, Placement *placement, int device, const Plan *plan,
                         const double *seconds, const double *calls) {
  Tally *tallies = NEW_ARRAY(ctx, Tally, placement->model->graphs.count);
  for (int i = 0; i < plan->kernels.count; i++) {
    const KernelReport *kernel = &plan->kernels.items[i];
    if (kernel->origins && calls[i] > 0)
      share_out(ctx, placement, kernel->origins, seconds[i] * 1e6, calls[i] / kernel->pieces,
                tallies);
  }
  for (int g = 0; g < placement->model->graphs.count; g++) {
    for (int i = 0; tallies[g].microseconds && i < placement->graphs[g].source->ops.count; i++) {
      double *cost = &placement->graphs[g].ops[i].costs[device];
      *cost = *cost < 0 ? *cost : tallies[g].microseconds[i] / tallies[g].runs;
    }
  }
  placement->devices.items[device].is_timed = true;
}
