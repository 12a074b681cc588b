// What joins a source model's ops to the kernels that Ingot generates for them.
#ifndef INGOT_PLACE_MEASURED_H
#define INGOT_PLACE_MEASURED_H

#include "place/place.h"
#include "plan/plan.h"

// Whether the origin is an op of the model.
bool origin_is_listed(const SourceModel *model, const Origin *origin);

// Replaces a device's costs, given the time and the calls of each of the plan's kernels in one run.
// A kernel's ops share its time in proportion to their estimates, and a loop's body is charged for
// one round, as on other devices. An op with no kernel is free, unless its subgraph never ran.
void placement_use_times(Context *ctx, Placement *placement, int device, const Plan *plan,
                         const double *seconds, const double *calls);

#endif
