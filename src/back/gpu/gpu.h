// The GPU back end, from outside. The planner fuses and lays out a GPU's kernels as it does a
// CPU's, and moves tensors between the two (plan/offload.h). This folder says which nodes a GPU can
// take, shares each kernel among work-items, and prints it in OpenCL C or CUDA with the code that
// launches it.
#ifndef INGOT_GPU_GPU_H
#define INGOT_GPU_GPU_H

#include "emit/unit.h"
#include "plan/offload.h"

// A language, and the GPU that kernels in it are shaped for.
struct Dialect {
  const char *device; // as --devices takes it
  const char *language;
  const char *libraries; // to link
  bool is_cuda;
  int units;     // that run work-groups side by side
  int items;     // in a work-group
  int most_sums; // that a work-item keeps in registers
};

const Dialect *dialect_for(const char *device); // null for one that Ingot has no code for

// Why no GPU can compute the node, as in "no kernel for fft"; null if one can.
const char *gpu_lacks(Context *ctx, const Node *node);
bool node_is_product(const Node *node); // a dot, a convolution or attention

typedef enum { WISH_NONE, WISH_CPU, WISH_GPU } Wish;

// Grants the wish for each node of an optimised program, where it can be. A node without one goes
// where its operands are. Null if the GPU gets nothing.
Offload *gpu_offload(const Program *program, const Dialect *dialect,
                     Wish (*wish)(const void *client, const Node *node), const void *client);

// Fills in Unit.devices, once the unit has been described.
void generate_device_code(Unit *unit);

#endif
