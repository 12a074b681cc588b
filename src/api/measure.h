// Times each kernel of a job's generated code, and this machine's limits.
#ifndef INGOT_API_MEASURE_H
#define INGOT_API_MEASURE_H

#include "api/module.h"
#include "report/report.h"

void make_up_buffers(ingot_module *module, const Program *program);
// One run on those buffers, from a reset, with a profile of its own. A failure names the option.
void run_profiled(Context *ctx, ingot_module *module, const char *option);

// The library must have been built with a profile. Its inputs are made up.
const Profile *measure_library(Context *ctx, const Library *library);
Profile *measure_kernels(Context *ctx, const Library *library); // without the machine's limits

#endif
