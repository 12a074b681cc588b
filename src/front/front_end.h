// What a front end gives the rest of the compiler. api/front_ends.c lists them.
#ifndef INGOT_FRONT_END_H
#define INGOT_FRONT_END_H

#include "formats/sniff.h"
#include "ir/request.h"
#include "ir/source.h"

// One of the functions that a model offers, with the names of its ports.
typedef struct {
  const char *key;
  Strings inputs, outputs;
} Signature;

typedef Array(Signature) Signatures;

// The failures of each function name the file.
typedef struct {
  // Reads the model once for all the lowerings that follow, which thereby share its weights.
  void *(*open)(Context *ctx, const ModelFile *file, const Request *request);
  Signatures (*signatures)(Context *ctx, void *model); // null if the format has none
  // The part of the model that is asked for, not yet optimised. A signature may be lowered more
  // than once, so warnings are only listed.
  Program *(*lower)(Context *ctx, void *model, const Request *request, Strings *warnings);
  // The model's own ops, whether or not they can be lowered.
  const SourceModel *(*list_ops)(Context *ctx, const Request *request);
} FrontEnd;

// `kind` is the format, as in "an ONNX model".
void refuse_option(Context *ctx, bool is_set, const char *option, const char *kind);
void refuse_tensorflow_options(Context *ctx, const Request *request, const char *kind);

#endif
