// What the user asks of a model file: the part of it to compile, and at which shapes. Every front
// end takes one of these and gives a Program. Null and zero mean the default throughout.
#ifndef INGOT_IR_REQUEST_H
#define INGOT_IR_REQUEST_H

#include "ir/ir.h"

// A value for an input. One that is only offered is used if it is wanted: see ask_for_constants().
typedef struct {
  Tensor tensor;
  bool is_offered, is_wanted;
} InputValue;

typedef struct {
  const char *name;  // an input, a signature key or any tensor
  const char *alias; // for Port.alias
  DType dtype;       // DT_NONE: the model's
  bool has_shape;
  Shape shape;                      // -1 where it is left open
  const char *size_names[MAX_RANK]; // where it says "{seq}"
  bool dtype_is_hint;               // the type of an array, which yields to the model's own
  InputValue *value;                // null for most
} Feed;

static inline bool feed_is_constant(const Feed *feed) {
  return feed->value && !feed->value->is_offered;
}

typedef struct {
  const char *name, *alias;
} Fetch;

typedef struct {
  const char *path;
  Array(Feed) feeds;
  Array(Fetch) fetches;
  const char *config; // the path of a tf2xla.Config
  const char *signature, *checkpoint;
  Strings tags;
  int64_t batch; // for unknown leading dimensions
  SizeRanges sizes;
  CustomOps custom_ops;
  bool all_variables;
  Strings variables;    // the caller supplies these
  bool zero_state;      // a reset stores zeros, not the checkpoint's values
  const uint64_t *seed; // of unseeded random ops; null to take one from the system
  bool as_xla;          // stateless random ops give XLA's numbers, as they do under tfcompile
  bool weights_file;    // for Program.has_weights_file
  bool exact;           // quantised ops give the very bits of LiteRT's reference kernels

  // When the program is one entry of several: the identities of the variables that any entry
  // writes. Each is state in this one too, if it uses it at all.
  bool has_siblings;
  Strings shared_state;
} Request;

Program *program_for(Context *ctx, const Request *request); // empty, for a front end to fill

#endif
