// What of a program runs on a GPU. The CPU's code still drives the whole run.
#ifndef INGOT_PLAN_OFFLOAD_H
#define INGOT_PLAN_OFFLOAD_H

#include "ir/ir.h"
#include "target/target.h"

typedef struct Dialect Dialect; // see gpu/gpu.h

typedef struct Offload {
  const Dialect *dialect;
  const Cpu *work_item;  // what a GPU's kernels are drafted for: a CPU with one lane
  const bool *is_on_gpu; // by node id

} Offload;

#endif
