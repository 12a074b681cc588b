// Runs nvcc on the part of a unit that is CUDA.
#ifndef INGOT_TOOLCHAIN_CUDA_H
#define INGOT_TOOLCHAIN_CUDA_H

#include "toolchain/compiler.h"

static inline bool unit_has_cuda(const Unit *unit) {
  return unit->devices && unit->devices->cuda_source;
}

// `header` is an #include line, or the header's text.
const char *cuda_source(const Unit *unit, const char *header);

// Joins the unit's kernels to the object of its C source. `nvcc` is the user's command, or null.
// Returns the path of the artifact, which is beside that object.
const char *link_with_cuda(const Unit *unit, const Compiler *compiler, const char *nvcc,
                           const char *object, Artifact artifact);

#endif
