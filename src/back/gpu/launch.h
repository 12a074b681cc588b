// How a kernel's space is shared among work-groups and their items. launch.c decides it.
#ifndef INGOT_GPU_LAUNCH_H
#define INGOT_GPU_LAUNCH_H

#include "gpu/gpu.h"
#include "plan/kernel.h"

// A group computes a tile of a product. It takes `depth` terms of both factors at a time through
// local memory, and each item sums a small tile of its own in registers. Where tiles are too few to
// fill the GPU, the group has several slices of items, which share out the terms.
typedef struct {
  int rows, columns, depth;
  int item_rows, item_columns;
  int slices;
  int rows_at_once; // of each item, that pass through local memory on their way out
} GroupTile;

// A group folds several results, each on so many of its items.
typedef struct {
  int lanes;
  bool lanes_are_adjacent; // as the terms are in memory; otherwise the results are
  int64_t run;             // terms that an item sums before it sets them aside, for accuracy
} GroupFold;

// A group has an item for each pair of some queries and some keys.
typedef struct {
  int queries, keys;
} GroupBlock;

typedef struct {
  int64_t groups;
  int items;
  union {
    int64_t points; // where items work alone, one at each
    GroupTile tile;
    GroupFold fold;
    GroupBlock block;
  } as;
} Launch;

Launch launch_for(const Dialect *dialect, const Kernel *kernel);

enum { LOCAL_VECTOR = 4 }; // elements that a GPU reads from local memory at once

// From one row of local memory to the next, so that a column lies in many banks.
static inline int local_pitch(int width) {
  return width + (width >= LOCAL_VECTOR ? LOCAL_VECTOR : 0);
}
int tile_local_elements(const GroupTile *tile);

#endif
