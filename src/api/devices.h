// --devices: from a job's placement to what the back end builds.
#ifndef INGOT_API_DEVICES_H
#define INGOT_API_DEVICES_H

#include "api/job.h"
#include "report/report.h"
#include "toolchain/load.h"

// Corrects the estimates of what a GPU supports by the kernels that the optimised program has, and
// with --measure, takes its costs from this machine.
void fit_to_kernels(const ingot_job *job, Placement *placement, const Module *module);
bool has_gpu(const Placement *placement);

// Places an optimised module. Gives null unless a GPU gets a part of it. For a device that Ingot
// has no code for, the module is made again with callbacks, whose names start with `name`.
const Offload *job_offload(const ingot_job *job, Module **module, const char *name);

// callbacks.c
Module *lower_with_callbacks(const ingot_job *job, const Placement *placement, const Program *whole,
                             const char *name);
bool has_callbacks(const Placement *placement, int device);

// measure_devices.c. Each replaces a device's costs.
const Profile *measure_cpu(Placement *placement, const Library *library);
void measure_gpu(const ingot_job *job, Placement *placement, int device, const Module *module);

#endif
