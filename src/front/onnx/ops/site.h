// Lowering one node of an ONNX model, and the table of the ops that we can.
//
// A row reads its node's inputs and attributes, and calls lower/ for what they mean. Nothing here
// trusts the model: each reader fails with what was expected and what was found.
#ifndef INGOT_ONNX_OPS_SITE_H
#define INGOT_ONNX_OPS_SITE_H

#include "ir/formula.h"
#include "lower/arrange.h"
#include "lower/custom.h"
#include "lower/math.h"
#include "onnx/importer.h"

typedef struct OnnxRow OnnxRow;

typedef struct {
  Importer *im;
  Context *ctx;
  Builder *b;
  Scope *scope;
  const OnnxNode *node;
  const OnnxRow *row;
  int opset; // of the default domain
  Data inputs, outputs;
} Site;

struct OnnxRow {
  const char *name;
  // Names between spaces, of all versions together. A last input that ends in * may repeat. A node
  // with more inputs or other attributes is refused.
  const char *inputs, *attributes;
  void (*lower)(Site *s);
  int variant; // for a lowering that several rows share
};

// Each file of rows has one such list, which ends with an empty row; table.c names them all.
typedef const OnnxRow OnnxFamily[];

Map onnx_rows(Context *ctx);
const OnnxRow *onnx_row(const Importer *im, const OnnxNode *node); // or null
void site_lower(Site *s);

const CustomOp *onnx_custom_op(const Importer *im, const OnnxNode *node); // or null
Declared onnx_declared(const Importer *im, const char *name); // of a tensor of the model's graph
void site_call_custom(Site *s, const CustomOp *custom);

_Noreturn void site_refuse(const Site *s, const char *format, ...) PRINTF_LIKE(2, 3);

// Inputs.
bool site_has(const Site *s, int place);
const char *site_name(const Site *s, int place); // the row's name for it
Node *site_input(const Site *s, int place);
Node *site_optional(const Site *s, int place); // null if absent
Node *site_ranked(const Site *s, int place, int rank);
Node *site_scalar(const Site *s, int place);
Node *site_real(const Site *s, int place); // floats, with halves widened
Node **site_all_inputs(const Site *s);
Ints site_known_ints(const Site *s, int place);
int64_t site_known_int(const Site *s, int place);
Dims site_dims(const Site *s, int place);
// From the input, or else from the attribute of its name, which older opsets have. May be empty.
Ints site_ints_from_either(const Site *s, int place);

// Attributes. A list that is absent is empty.
const OnnxAttribute *site_resolve(const Site *s, const OnnxAttribute *attribute); // or null
const OnnxAttribute *site_attribute(const Site *s, const char *name, OnnxAttributeKind kind);
int64_t site_int(const Site *s, const char *name, int64_t otherwise);
int64_t site_required_int(const Site *s, const char *name);
double site_float(const Site *s, const char *name, double otherwise);
Ints site_ints(const Site *s, const char *name);
const char *site_text(const Site *s, const char *name, const char *otherwise);
// The place of its value among words between spaces. The first is the default.
int site_choice(const Site *s, const char *name, const char *choices);
int site_axis(const Site *s, int64_t otherwise, int rank); // the attribute "axis", from the start
DType site_dtype(const Site *s, const char *name, DType otherwise);
const OnnxGraph *site_graph(const Site *s, const char *name);

// Runs a graph that is an attribute, and checks that it gives so many outputs.
Data site_call(const Site *s, const char *name, Data inputs, int output_count);
// As attempt(), for lowering that may be given up. Damage to the file is passed on.
bool site_attempt(const Site *s, void (*work)(Context *ctx, void *argument), void *argument);

// Outputs, in order. Those at the end that are not wanted need not be given.
bool site_wants(const Site *s, int index);
void site_give(Site *s, Node *node);
void site_give_like(Site *s, Node *node, int place); // converted to the type of that input
void site_give_datum(Site *s, Datum datum);

#endif
