// Which device each op of a source model should run on, and the partitions that result.
#ifndef INGOT_PLACE_PLACE_H
#define INGOT_PLACE_PLACE_H

#include "base/text.h"
#include "place/device.h"

typedef struct {
  Strings devices;             // names, the preferred first
  Strings hardware;            // files
  Strings pins, subgraph_pins; // each PATTERN=DEVICE
  bool first_supported;        // the policy; otherwise the least cost
  int64_t fewest_ops;          // in a partition of any device but the CPU
} PlaceOptions;

enum { NO_DEVICE = -1 };

typedef struct {
  Work work;
  bool is_constant; // it then costs nothing, joins no partition, and goes with a reader
  double *costs;    // for each device
  int device;       // or NO_DEVICE if none takes it
} PlacedOp;

// Ops of one device that can run in one go, once the partitions before have.
typedef struct {
  int device;
  Indices ops;
  Indices feeds, fetches; // tensors
  double cost;            // of its ops
} Partition;

typedef struct {
  const SourceGraph *source;
  PlacedOp *ops;
  Array(Partition) partitions;
} PlacedGraph;

// Costs are in microseconds, and count each subgraph once.
typedef struct {
  const SourceModel *model;
  Devices devices;
  bool first_supported;
  PlacedGraph *graphs;
  double compute, transfer;
  double host_cost; // with every op on the CPU that can be
} Placement;

// Gives each op its cost on each device.
Placement *placement_estimate(Context *ctx, const SourceModel *model, const PlaceOptions *options);
// Then chooses devices, by whatever the costs are by now, and finds the partitions.
void placement_decide(Context *ctx, Placement *placement, const PlaceOptions *options);

const char *placement_device_name(const Placement *placement, int device); // "none" for NO_DEVICE
bool placement_is_estimate(const Placement *placement, int device);

void placement_print(Text *out, const Placement *placement);
void placement_print_json(Text *out, const Placement *placement);
// TFLite's RuntimeMetadata FlatBuffer.
Bytes placement_metadata(Context *ctx, const Placement *placement);

#endif
