// A TensorFlow graph with its edges resolved and its calls written out in place.
//
// Each call gets its own copy of the function's nodes, joined to the caller by steps that forward
// arguments and results. Feeding and pruning therefore work the same at any depth. Nothing is
// resolved until a walk gets there, and what cannot be resolved becomes a step with a flaw, which
// matters only if a result turns out to depend on it.
#ifndef INGOT_TF_GRAPH_H
#define INGOT_TF_GRAPH_H

#include "tf/model.h"
#include "tf/node_def.h"
#include "tf/ops/table.h"

enum { MAX_GRAPH_STEPS = 1000000, MAX_GRAPH_EDGES = 10000000, MAX_CALL_DEPTH = 200 };

typedef struct Step Step;
typedef struct Scope Scope;
typedef Array(Step *) Steps;

// One output of a step.
typedef struct {
  Step *step;
  int index;
} Edge;
typedef Array(Edge) Edges;

typedef enum {
  STEP_OP,      // lowered by its row of the op table
  STEP_FORWARD, // gives its inputs: an identity, or an argument or result of a call
  STEP_GATE,    // gives nothing, and only orders others: a call, or the start of one
  STEP_BOUND,   // given its value from outside: a feed, or a parameter of a loop or branch
  STEP_LOOP,    // a TF1 while loop; see tf/schedule.h
  STEP_BRANCH,  // a TF1 cond
} StepKind;

struct Step {
  StepKind kind;
  const NodeDef *def; // for a step of our own making, the node that it serves
  const TfOp *op;     // null if the op has no row
  const char *path;   // the node's name, after those of the calls that lead to it
  Scope *scope;
  const char *flaw; // why it cannot run, if that is plain from the graph
  Edges inputs;
  Steps controls;
  Edges feeds;           // each the step that replaces the output of that index
  uint64_t used_outputs; // a bit for each of the first 64 that a walk has passed through
  bool is_awaited;       // a walk has reached it by a control edge
  int64_t mark;          // left by the last walk that met it
  union {
    struct Loop *loop;
    struct Branch *branch;
  };

  // Private to graph.c.
  bool linked, is_call;
  const char *source;      // of a function's result: the tensor, as the function names it
  int argument;            // of a function's argument: its place, from 1
  const char *output_name; // of an unknown op: the first that a function has asked for
  Edges readers;           // of an unknown op or a feed: each a step, and a place among its inputs
  Scope *callee;

  // What it gave when it last ran.
  Values values;
  Value uniform; // if set, what every output is: dead, a problem, or the value bound to it
  int listed_as; // its place among the source ops, from 1
  void *guest;   // of an XlaCallModule whose own ops are listed in its place
};

// The graph itself, or one use of a function.
struct Scope {
  const FunctionDef *function; // null for the graph
  Step *owner;                 // the call, loop or branch
  int depth;
  bool has_switches;
  bool is_jit_compiled; // TensorFlow would run it with XLA
  Steps steps;          // arguments first
  Map by_name;
  Steps arguments, results;
  Step *start, *end; // gates: before all of a call's nodes, and after a function's effects
  Edges passed;      // what a call gives as arguments
};

typedef struct {
  Context *ctx;
  const TfModel *model;
  OpTable *ops;
  Scope *top;
  Map signatures; // the OpDefs that the model carries, by name
  int step_count;
  size_t edge_count, path_bytes;
  int64_t last_mark;
} Graph;

Graph *graph_new(Context *ctx, const TfModel *model, OpTable *ops);

bool step_is(const Step *step, const char *op); // also true of the op's Ref form
bool step_is_placeholder(const Step *step);     // with or without a default
bool step_is_variable(const Step *step);
// A step of our own making, in the service of another.
Step *step_new(Graph *graph, StepKind kind, const Step *served);
// The type that the graph declares for an output, or else that its readers expect; DT_INVALID if
// neither tells.
DataType edge_type(const Graph *graph, Edge edge);
const char *edge_name(Context *ctx, Edge edge);              // as --feed takes it
int step_output_count(const Graph *graph, const Step *step); // -1 without a signature

// A node of the graph itself, or null.
Step *graph_step(const Graph *graph, const char *name);
Edge graph_output(Graph *graph, Step *step, int index); // of a call, the function's result
// The same, by the end of a name such as "node:1" or "node:output:0".
Edge graph_named_output(Graph *graph, Step *step, const TensorName *name);
// A call's own copy of its function; null if the step is no call, or has a flaw.
Scope *graph_callee(Graph *graph, Step *call);

// From now on, walks take a new bound step, which this returns, in place of the tensor.
Step *graph_feed(Graph *graph, Edge edge);
Edge graph_fed(Edge edge); // the edge, or the feed that replaces it

// One that no step has yet.
static inline int64_t graph_new_mark(Graph *graph) { return ++graph->last_mark; }

// All that the roots depend on, themselves included, with `inputs` and `controls` filled in.
Steps graph_reach(Graph *graph, Steps roots, bool follow_controls);

// A copy of a function for a loop or branch to run. Its arguments are bound steps.
Scope *graph_instantiate(Graph *graph, Step *owner, const char *function);

#endif
