// A plan's GPU kernels as a whole, with the tables and functions through which the CPU runs them.
#ifndef INGOT_GPU_PROGRAM_H
#define INGOT_GPU_PROGRAM_H

#include "gpu/gpu.h"

// Appends what the C source needs, and for CUDA sets DeviceCode.cuda_source. Both must start with
// `preamble`. Returns how many of the driver's objects an open model holds.
int print_gpu_program(Code *source, const Unit *unit, const char *preamble, DeviceCode *devices);

#endif
