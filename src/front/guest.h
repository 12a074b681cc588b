// The ops of one format inside a model of another, as a .tflite holds TensorFlow's. No front end
// includes another: they meet here.
#ifndef INGOT_GUEST_H
#define INGOT_GUEST_H

#include "formats/sniff.h"
#include "formats/stablehlo.h"
#include "lower/list.h"

// The host carries lists through its loops and branches. Any other opaque value it only hands back.
typedef struct {
  Value value;
  const List *list; // if set, the value means nothing
} GuestValue;

typedef Array(GuestValue) GuestValues;

// A StableHLO op that the host has decoded from a form of its own. Its regions are the host's to
// run.
typedef struct {
  HloOp op; // its values and regions are left empty
  const HloType *result_types;
  int result_count, region_count;
  Values (*run_region)(void *host, int region, Values arguments);
  void *host;
} DecodedOp;

typedef struct {
  void *(*open)(Context *ctx);
  const char *(*refusal)(void *guest, const char *op); // null if it can be lowered
  // `definition` is one op, as the guest's own format serialises it. For StableHLO it is a module,
  // whose main function is called.
  GuestValues (*lower)(void *guest, Builder *b, Bytes definition, GuestValues inputs);
  Values (*lower_decoded)(void *guest, Builder *b, const DecodedOp *op, Values inputs); // or null
  // May be null. Appends the ops within `definition` to a host's list, and gives the tensors of its
  // results. It adds tensors for as many of the first inputs as are left out. From then on this
  // guest serves that definition alone: lower() numbers the ops' origins on from the builder's, and
  // what it learns of their shapes goes into the next list.
  Indices (*list)(void *guest, Bytes definition, SourceGraph *graph, Indices inputs);
} GuestOps;

// From the table of front ends. Null for a format that is never a guest.
const GuestOps *guest_ops(ModelKind kind);

#endif
