// What the parts of the ONNX front end share while they lower one model.
//
// import.c settles the inputs and outputs, survey.c finds the nodes that they need, and execute.c
// runs those in the file's order, on IR nodes instead of numbers.
#ifndef INGOT_ONNX_IMPORTER_H
#define INGOT_ONNX_IMPORTER_H

#include "formats/onnx.h"
#include "ir/request.h"
#include "ir/sizes.h"
#include "ir/source.h"

enum { OLDEST_OPSET = 7, NEWEST_OPSET = 27 };

// Its tensors one by one, or where their number depends on data or sizes, as the rows of one.
typedef struct {
  Nodes items;
  Node *rows;
} Sequence;

// What a name stands for. With neither a node nor a sequence, it is an optional that is empty.
typedef struct {
  Node *node;
  const Sequence *sequence;
  const OnnxElement *narrow; // the tensor's type in the file, if that is narrower than the node's
  Node *as_float; // of integer sums: the same in float32, in the form that has quantised kernels
} Datum;

typedef Array(Datum) Data;

static inline Datum tensor_datum(Node *node) { return (Datum){.node = node}; }

// The nodes of a graph or a function, and which of them its outputs need.
typedef struct {
  OnnxNode *const *nodes;
  int count;
  Strings inputs, outputs;
  Map initializers, sparse_initializers;
  bool *is_live;
  bool *is_blocked; // by node: it is refused, or runs one that is
  bool has_blocked;
  Map needed;       // the names that live nodes and the outputs read
  Strings captures; // those of them that must come from the graphs around it
  bool is_examined;
} Body;

// One run of a body.
typedef struct Scope Scope;
struct Scope {
  const Body *body;
  Scope *parent; // whose names it sees; null for the model's graph and for functions
  Map values;
  int opset;      // of the default domain
  Map *arguments; // in a function: its attributes, by name
  int depth;
};

typedef struct {
  Context *ctx;
  Builder *b;
  const Request *request;
  OnnxFile *file;
  Map rows, functions; // by qualified name
  Map bodies;          // by graph or function
  Map constants;       // by the file's tensor
  Map types;           // of the tensors of the main graph that have one, by name
  int node_index; // in the main graph, of the node that is being lowered or holds the one that is
  int64_t work;
  bool is_reading; // a tensor of the file, so that a failure means damage
  Strings warnings;
  Nodes steps; // of the loops around the node in hand

  // For random ops: variables, null until needed, their next values, and the ops so far.
  Node *runs, *seed;
  Nodes next_state;
  int64_t draws;
} Importer;

// survey.c

// Finds what the outputs need, short of the names in `fed`. Fails, naming them all, if that
// includes ops that we cannot lower.
Body *onnx_survey(Importer *im, Strings outputs, const Map *fed);
const Body *onnx_body(const Importer *im, const void *graph_or_function);  // of a live node
const OnnxFunction *onnx_callee(const Importer *im, const OnnxNode *node); // or null
int onnx_opset(Context *ctx, OnnxOpset *const *opsets, size_t count, int otherwise);

// hints.c

typedef Array(const OnnxNode *) OnnxNodes;
// Lines with the flags that get round the refused nodes, which are listed last first.
const char *onnx_refusal_hints(const Importer *im, const Body *body, const Map *fed,
                               OnnxNodes refused);

// list.c

const SourceModel *onnx_list(const Importer *im, const Scope *scope);

// execute.c

void onnx_spend(Importer *im, size_t work); // fails once the model has taken too much
void scope_define(Importer *im, Scope *scope, const char *name, Datum datum);
Datum scope_find(Importer *im, Scope *scope, const char *name);
void scope_execute(Importer *im, Scope *scope);
// Runs a graph that is an attribute of a node in `outer`.
Data scope_call(Importer *im, Scope *outer, const OnnxGraph *graph, Data inputs);
Datum onnx_constant(Importer *im, const OnnxTensor *tensor);
Datum onnx_sparse_constant(Importer *im, const OnnxSparseTensor *sparse);
Node *datum_tensor(Context *ctx, Datum datum); // fails if it is none

// ops/sequences.c

Datum sequence_datum(Context *ctx, Sequence sequence);
Node *sequence_rows(Builder *b, const Sequence *sequence); // its tensors must have one shape

#endif
