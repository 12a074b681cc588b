// The IR: a program over tensors of bounded shape, in SSA form.
//
// A node is an op and also the one value that it gives. A region lists nodes so that each comes
// after its operands, and may use the values of the regions around it directly. State is not
// special: a variable is one more parameter of the program and one more result. Nodes are made
// by the builder (ir/build.h) and never change; a pass builds a new body from the old one.
#ifndef INGOT_IR_IR_H
#define INGOT_IR_IR_H

#include "base/array.h"
#include "base/text.h"
#include "ir/op.h"

// An op of the source model, for errors, comments and profiles.
typedef struct {
  const char *op, *name;
  int subgraph, index; // its place in the front end's list of source ops
} Origin;

// A shared, immutable set, in the order of first appearance. Null is the empty set. A union keeps
// the first MAX_ORIGINS, so that long chains of them take linear time.
enum { MAX_ORIGINS = 256 };
typedef struct {
  int count;
  const Origin *items[];
} Origins;

const Origins *origins_of(Context *ctx, const Origin *origin);
const Origins *origins_union(Context *ctx, const Origins *a, const Origins *b);

typedef struct Node Node;
typedef struct Region Region;
typedef Array(Node *) Nodes;

struct Node {
  Op op;
  DType dtype; // DT_NONE for WHILE, CASE, CHECK and BIND
  int id;      // below Program.id_count, and unique: an index for side tables
  int operand_count, region_count;
  bool is_constant; // depends on constants alone, whether or not it was folded
  // Of a CONST that a weights file can replace: the model's data that it mostly comes from.
  const void *trained_from;
  Node **operands;
  Region **regions;
  Attributes as;
  Region *region; // the one that lists it
  const Origins *origins;
  Shape shape;
};

struct Region {
  Region *parent;
  Nodes params; // not listed in `nodes`
  Nodes nodes;
  Nodes results;
};

// real = scale * (stored - zero_point). A scale of 0 means not quantised.
typedef struct {
  double scale;
  int64_t zero_point;
} Quantization;

// An input or output as the caller sees it. A complex64 port's node is float32, with one more
// axis of 2 for the real and imaginary parts.
typedef struct {
  const char *name;  // what the user calls it: a signature key, or a tensor as typed
  const char *alias; // a config's name for it, or null
  DType dtype;
  Shape shape;
  Quantization quantization;
  bool has_rows; // its first axis follows the rows that a caller may pass any number of
} Port;

// Storage that outlives a run.
typedef struct {
  Port port;
  bool from_caller;    // passed as an argument; otherwise a member of the state struct
  bool written;        // otherwise its result is its parameter
  const void *initial; // what a reset stores; null for zeros
  bool is_seed;        // without `initial`, a reset draws it from the system
  // Entries of a module share the variables whose identities are equal. Null for a private one.
  const char *identity;
  bool is_exported; // another entry may read what this one writes
} Variable;

// The uint64 scalar that keys all of a program's unseeded random ops. `fixed` may be null.
Variable seed_variable(Context *ctx, const uint64_t *fixed);

// What the user says of a size: --dim NAME=LOW..HIGH.
typedef struct {
  const char *name;
  int64_t low, high;
  bool is_used;
} SizeRange;
typedef Array(SizeRange) SizeRanges;

const SizeRange *size_range_named(SizeRanges ranges, const char *name); // marks it used; or null

typedef struct CustomOp CustomOp; // see ir/custom_op.h
typedef Array(CustomOp) CustomOps;

typedef struct {
  Context *ctx;
  // Parameters are the inputs, then the variables; results are the outputs, then the variables.
  Region *body;
  Array(Port) inputs, outputs;
  Array(Variable) variables;
  Strings errors;         // what failed when a CHECK of index i ends the run with code i + 1
  Strings notes;          // what the summary should tell the user, such as an assumed batch size
  Array(Bytes) blobs;     // computed constants, which may be freed once nothing points into them
  SizeRanges size_ranges; // for sizes that depend on data, by the name of their op
  CustomOps custom_ops;   // that front ends call in place of their own
  int id_count, computed_sizes;
  bool has_weights_file; // so no code may depend on a trained value; see ir_trained()
  bool
      rounds_by_range; // activations are quantised as it runs, so a last bit can move one by a step
} Program;

Program *program_new(Context *ctx);
// A run is given the sizes of its inputs, each once, and reports each axis of an output that
// varies.
Dims program_sizes(const Program *program);
Dims program_output_sizes(const Program *program);
bool program_has_sizes(const Program *program); // of either kind
// Whether nodes of `region` may use those of `outer`: it is that region, or lies inside it.
bool region_sees(const Region *region, const Region *outer);

static inline int64_t node_count(const Node *node) { return shape_count(&node->shape); }
static inline Dim node_dim(const Node *node, int axis) { return shape_dim(&node->shape, axis); }
static inline bool node_varies(const Node *node) { return shape_varies(&node->shape); }
bool node_meets_sizes(const Node *node); // its shape varies, or an operand's does
// Whether its shape or value mentions a size that the program computes. It must stay after the
// BIND.
bool node_needs_binding(const Node *node);

// The value of a CONST node.
static inline Tensor node_tensor(const Node *node) {
  return (Tensor){node->dtype, node->shape, node->as.data};
}

static inline const char *node_type_string(Context *ctx, const Node *node) {
  return type_string(ctx, node->dtype, &node->shape);
}

// The one-element CONST that the node is, or is a broadcast of; else null.
const Node *node_splat(const Node *node);
// Whether the node is a CONST, or a broadcast of one, whose every element equals `value` and is
// sure to: never one that a weights file can replace.
bool node_is_all(const Node *node, double value);
// Whether the node is a CHECK or a BIND, or has one in its regions.
bool node_has_effects(const Node *node);

// Fails, as an internal error, unless the rules of this file and of ir/op.h hold.
void program_verify(const Program *program);
void program_print(const Program *program, Text *out);

#endif
