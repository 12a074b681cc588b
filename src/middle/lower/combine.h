// XLA's ops that take a function of scalars. The usual functions become the IR's own reductions,
// scans, pools, scatters and sorts, and any other a loop.
//
// Each takes one or more tensors of one shape, and gives as many. A combiner maps an accumulated
// scalar for each tensor, and then an element of each, to the next accumulated ones. Sizes may
// vary.
#ifndef INGOT_LOWER_COMBINE_H
#define INGOT_LOWER_COMBINE_H

#include "lower/operand.h"

// Builds the function's results from its arguments. It is called once, on scalars, in a region that
// is then dropped. It may use values from outside.
typedef struct {
  Nodes (*build)(Builder *b, void *data, Nodes arguments);
  void *data;
} Callback;

// The function takes one element of each tensor.
Nodes ir_map_general(Builder *b, Nodes tensors, Callback function);

// The axes go. `initial` has a scalar for each tensor.
Nodes ir_reduce_general(Builder *b, Nodes tensors, Nodes initial, Ints axes, Callback combiner);

// One entry for each axis of the tensors, but for padding, which comes in pairs and crops if it is
// negative. Any but `sizes` may be empty, for steps of 1 and no padding. Sizes may vary only where
// the window is cumulative: as long as its axis, and padded by one less on one side.
typedef struct {
  Dims sizes, padding;
  Ints strides, input_dilations, window_dilations;
} GeneralWindow;

Nodes ir_reduce_window(Builder *b, Nodes tensors, Nodes initial, const GeneralWindow *window,
                       Callback combiner);
// Each window of x picks an element, going on to the next unless `keeps` (picked, next) holds. Its
// element of `source` is combined into that place of a tensor like x, filled with `initial`.
Node *ir_select_and_scatter(Builder *b, Node *x, Node *source, Node *initial,
                            const GeneralWindow *window, Callback keeps, Callback combiner);

typedef struct {
  int64_t coordinates;     // index_vector_dim
  Ints indexed;            // scatter_dims_to_operand_dims
  Ints offsets;            // update_window_dims
  Ints inserted;           // inserted_window_dims
  Ints batch, index_batch; // input_batching_dims, scatter_indices_batching_dims
} GeneralScatter;

// Blocks are combined in order. One that does not fit is dropped whole.
Nodes ir_scatter_general(Builder *b, Nodes tensors, Node *indices, Nodes updates,
                         const GeneralScatter *scatter, Callback combiner);

// Stable. `precedes` takes two elements of the first tensor, then two of the second, and so on.
Nodes ir_sort_general(Builder *b, Nodes tensors, int64_t axis, Callback precedes);
// Signed integers that compare as floats do in IEEE 754's total order. Other types stay as they
// are.
Node *ir_total_order_key(Builder *b, Node *x);

#endif
