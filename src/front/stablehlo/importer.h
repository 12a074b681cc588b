// What the parts of the StableHLO front end share while they lower one module.
//
// import.c settles a file's inputs and outputs, and guest_ops.c takes them from a host. execute.c
// runs the ops in order, on IR nodes instead of numbers, with calls written out in place.
#ifndef INGOT_STABLEHLO_IMPORTER_H
#define INGOT_STABLEHLO_IMPORTER_H

#include "formats/jax_export.h"
#include "guest.h"
#include "ir/request.h"
#include "ir/sizes.h"

// The part of a module that a request asks for, in the terms of its list of ops.
typedef struct {
  const SourceGraph *graph;
  bool *is_live;   // by op
  bool *is_needed; // by tensor
  Value *values;   // by tensor: those that are fed, and then those that have been computed
} HloCut;

typedef struct {
  Context *ctx;
  Builder *b;
  const HloModule *module;
  Map rows;    // by name
  Map entered; // the regions that have run
  int64_t work;
  int depth;
  const Origin *host; // the op that holds the module, if any
  // What each of the outermost ops gave: those of main and of the functions that it calls.
  Array(Values) results;
  bool is_nested; // within one of those
  HloCut *cut;    // null for the whole module
} HloImporter;

// One run of a function.
typedef struct {
  const HloFunction *function;
  Value *values;
} HloFrame;

// execute.c

HloImporter *hlo_importer_new(Context *ctx);
void hlo_spend(HloImporter *im, int64_t work); // fails once the module has taken too much
void hlo_descend(HloImporter *im); // whoever calls this takes one from `depth` afterwards
const HloFunction *hlo_function(const HloImporter *im, const HloAttribute *name);
Values hlo_call(HloImporter *im, const HloFunction *function, Values arguments);
Values hlo_run(HloImporter *im, HloFrame *frame, const HloRegion *region, Values arguments);
Values hlo_lower_decoded(HloImporter *im, const DecodedOp *op, Values inputs);

// survey.c

// Fails, naming all of the module's ops that we cannot lower. This one is among them.
_Noreturn void hlo_refuse_missing(HloImporter *im, const HloOp *op);

// list.c

// As GuestOps.list.
Indices hlo_list_within(HloImporter *im, SourceGraph *graph, Indices inputs);
const SourceGraph *hlo_list(HloImporter *im, const HloFile *file, Values inputs);

// cut.c

// Null unless the request fetches something, or feeds more than inputs.
HloCut *hlo_cut(HloImporter *im, const HloFile *file, const Request *request);
int hlo_tensor_named(Context *ctx, const HloCut *cut, const HloFile *file, const char *name,
                     bool is_fetch);

// sizes.c

// The shape of each input: what the file says, the request, and the one of the other.
Shape *hlo_input_shapes(Builder *b, HloPorts ports, const Request *request);
const Feed *hlo_feed(const Request *request, const HloPort *port); // or null

// idioms.c. JAX writes out some functions that are better kept whole. Each of these gives the node
// that it is handed, or a better one that means the same.

Node *hlo_better_quotient(Builder *b, Node *quotient);
Node *hlo_better_choice(Builder *b, Node *choice);
Node *hlo_better_call(Builder *b, Node *x, Node *y, Node *result);

#endif
