// Tells what a file is from its content, whatever its name.
#ifndef INGOT_FORMATS_SNIFF_H
#define INGOT_FORMATS_SNIFF_H

#include "base/text.h"

typedef enum {
  MODEL_GRAPH,
  MODEL_META_GRAPH,
  MODEL_SAVED_MODEL,
  MODEL_TFLITE,
  MODEL_ONNX,
  MODEL_STABLEHLO
} ModelKind;

typedef struct {
  ModelKind kind;
  const char *path; // for a SavedModel, the file in its folder
  Bytes bytes;
  Cleanup *release; // of the bytes
} ModelFile;

// Finds the model that a user means by `path`: a file, a SavedModel's folder or any of its files,
// the folder above its numbered versions, or a checkpoint that has a .meta beside it. Anything else
// fails, and for .keras, .h5, PyTorch, Git LFS pointers and archives the message says what to do.
ModelFile model_file_open(Context *ctx, const char *path);
// What model_file_open() decides for a file with these bytes.
ModelKind model_kind(Context *ctx, Bytes bytes);

#endif
