// Devices, read from their descriptions, and what work costs on each. Costs are in microseconds.
#ifndef INGOT_PLACE_DEVICE_H
#define INGOT_PLACE_DEVICE_H

#include "base/map.h"
#include "place/work.h"

enum { INFERENCE_TYPE_COUNT = INFERENCE_TYPE__MIXED + 1 };

typedef struct {
  const char *name; // in capitals
  const DeviceSpec *spec;
  double gflops[INFERENCE_TYPE_COUNT]; // 0 for a type that it lacks
  Map efficiencies;                    // from an op's type key, or "*", to one for each type
  Map measured;                        // from an op's name to its MeasuredOp
  bool is_timed;                       // on this machine
} Device;

typedef struct {
  Device *items;
  int count;
  int host; // the CPU, where a model's inputs and outputs are
} Devices;

// The named devices in their order, then the CPU unless it was named. A description in one of
// `files` replaces any earlier one of its name.
Devices devices_select(Context *ctx, Strings names, Strings files);
int device_named(const Devices *devices, const char *name); // in any case; else -1

#define UNSUPPORTED (-1.0)
// An op that Ingot has a kernel for need not be among those that the device lists.
double op_cost(Context *ctx, const Device *device, const SourceOp *op, const Work *work,
               bool has_kernel);
// Of moving a tensor between the device and the host's memory.
double link_cost(const Device *device, const SourceTensor *tensor);

const char *place_file(const char *name); // the text of a file that cmake/place.cmake embeds

#endif
