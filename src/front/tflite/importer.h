// What the parts of the .tflite front end share while they lower one model.
//
// import.c settles the inputs and outputs, survey.c finds the ops and the state that they need,
// and execute.c runs those ops in the file's order, on nodes instead of numbers.
#ifndef INGOT_TFLITE_IMPORTER_H
#define INGOT_TFLITE_IMPORTER_H

#include "formats/tflite_options.h"
#include "ir/build.h"
#include "ir/request.h"
#include "lower/list.h"

// A resource variable, or a tensor that a recurrent op keeps its state in.
typedef struct {
  const char *name;
  const LiteTensor *like; // a tensor of its type, or null
  bool is_read, is_written;
  Node *value; // as of the op being lowered; null until it has one
} State;

typedef Array(State *) States;

// A slice whose size depends on data. It need not be made if it only rebuilds the tensor it is
// from.
typedef struct {
  Node *source, *begin, *size;
} OpenSlice;

// What is known of a tensor in one run of its subgraph.
typedef struct {
  Value value;
  State *state; // the one that the tensor is, or is a handle to
  const OpenSlice *slice;
  const List *list; // that a Flex op has made
  // The first op before it that gave another shape than the file has, in words; or null.
  const char *misshapen_by;
} Slot;

typedef enum { UNSEEN, BEING_EXAMINED, EXAMINED } Progress;

typedef struct {
  Progress progress;
  int depth;          // of the subgraphs that it calls, itself included
  bool touches_state; // itself, or in one of those
  bool is_blocked;    // it needs an op that we cannot lower
  State **states;     // by tensor, where the graph itself says which
  bool *is_needed;    // by tensor; null if the graph is never run
  bool *is_live;      // by op
} GraphSurvey;

typedef struct Builtin Builtin;

typedef struct {
  Context *ctx;
  Builder *b;
  const Request *request;
  const LiteModel *model;
  GraphSurvey *surveys;
  Indices initializers; // subgraphs that run once, before all else
  States states;
  States changing; // those that are variables of the program
  Map states_by_name, constants;
  const Builtin *builtins[LITE_UNKNOWN + 1];
  void *guest;     // what lowers Flex ops, once there is one
  bool has_tables; // those of Flex ops have been filled
  void *stablehlo; // what lowers StableHLO's ops
  bool is_resized; // an input differs from the file where that is not dynamic
  int64_t work;    // ops lowered and tensors passed
} Importer;

// Finds what the `wanted` tensors of a subgraph need, and fails, naming them all, if that includes
// ops that we cannot lower.
void survey_model(Importer *im, int graph, const Indices *wanted, const bool *is_fed);
// The subgraphs that an op runs, in the order of its options.
Indices op_callees(const Importer *im, const LiteOp *op);
// Whether it is refused, or runs an op that is.
bool op_is_blocked(Importer *im, const LiteGraph *graph, const LiteOp *op);
// Lines with the flags that get round the blocked ops of a subgraph, if there are such flags.
const char *refusal_hints(Importer *im, int graph, const Indices *wanted, const bool *is_fed);

Slot *slots_new(Importer *im, int graph);
void execute_graph(Importer *im, int graph, Slot *slots); // those that are set are inputs
Slot constant_slot(Importer *im, const LiteTensor *tensor);
Slot slot_of(Importer *im, int graph, Slot *slots, int tensor);
// Runs a subgraph from its own inputs to its own outputs.
Slot *call_graph(Importer *im, int graph, const Slot *inputs, int input_count, int output_count);

Slot slot_made(Importer *im, Slot slot); // with a tensor in place of an open slice
// Ports and regions hold a complex tensor as float32, with a last axis of 2.
Node *slot_pack(Importer *im, Slot slot);
Slot slot_unpack(Importer *im, Node *node, bool is_complex);
Slot list_slot(Importer *im, List list);

#endif
