// A model's own ops and tensors, in terms that suit every format. Front ends list these even for
// a model that they cannot lower; placement and reports read them. Origin.subgraph and
// Origin.index point into such a list.
#ifndef INGOT_IR_SOURCE_H
#define INGOT_IR_SOURCE_H

#include "base/array.h"
#include "ir/type.h"

typedef Array(int) Indices;

typedef struct {
  const char *name; // as --feed and --fetch take it
  DType dtype;      // DT_NONE if not known, or not a type of ours
  Shape shape;      // a dimension that is not known is -1
  bool is_constant; // a weight, or computed from constants and shapes alone
  bool is_unranked; // nothing is known of its shape
} SourceTensor;

typedef struct {
  const char *type; // as the format spells it: "Conv2D", "CONV_2D", or a custom op's code
  const char *name; // the node's; where ops have none, that of the first output
  bool is_flex;     // a TensorFlow op in a .tflite, which no device takes
  // Tensors of the op's graph, in the op's order. An optional one that is absent is -1.
  Indices inputs, outputs;
  double terms; // in each sum of products, where only its attributes tell; else 0
} SourceOp;

// A .tflite subgraph whole, with its own numbering. Of a TensorFlow model, the ops that the
// request keeps, with called functions written out in place; a loop or a branch is one op.
typedef struct {
  const char *name;
  Array(SourceTensor) tensors;
  Array(SourceOp) ops; // each after those that it reads
  Indices inputs, outputs;
} SourceGraph;

typedef struct {
  bool
      filters_lead_with_outputs; // 2-D filters are [out, H, W, in], and depthwise ones [1, H, W, C]
  bool runs_constant_ops;        // the format's own engine does not fold them away
  Array(SourceGraph) graphs;     // the main one first
} SourceModel;

#endif
