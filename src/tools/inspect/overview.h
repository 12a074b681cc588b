// What is in a model, in terms that suit every format: what `ingot show` and `ingot ops` print.
#ifndef INGOT_INSPECT_OVERVIEW_H
#define INGOT_INSPECT_OVERVIEW_H

#include "formats/sniff.h"
#include "ir/request.h"

typedef struct {
  const char *name;   // as --feed and --fetch take it
  const char *tensor; // that a signature's key stands for; or null
  const char *type;   // null if not known
  bool has_shape;
  Shape shape; // an unknown dimension is -1
  Quantization quantization;
  const char *size_names[MAX_RANK]; // where the file has them
} PortOverview;

typedef Array(PortOverview) PortOverviews;

typedef struct {
  const char *key; // null for the inputs and outputs of a model without signatures
  PortOverviews inputs, outputs;
  bool is_declared; // without a key, they are still no guess
} SignatureOverview;

typedef struct {
  const char *op;
  int64_t count;
} OpCount;

typedef struct {
  Strings tags;
  Array(SignatureOverview) signatures;
  Array(OpCount) ops; // by name
  // The elements of those that the outputs depend on. Single numbers and indices are no weights.
  int64_t variable_parameters, constant_parameters;
} GraphOverview;

typedef struct {
  const char *path, *format;
  const char *producer; // null if the file does not say
  Array(GraphOverview) graphs;
  const Program *program; // null if the model does not compile
  const char *refusal;    // why not
} Overview;

void overview_tf(Context *ctx, const ModelFile *file, const Request *request, Overview *overview);
void overview_tflite(Context *ctx, const ModelFile *file, const Request *request,
                     Overview *overview);
void overview_onnx(Context *ctx, const ModelFile *file, const Request *request, Overview *overview);
void overview_stablehlo(Context *ctx, const ModelFile *file, const Request *request,
                        Overview *overview);
void overview_count_ops(Context *ctx, Strings ops, GraphOverview *graph); // one for each node

void overview_print(Text *text, const Overview *overview);
void overview_print_json(Text *text, const Overview *overview);

#endif
