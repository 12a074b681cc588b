// A function of scalars, kept as IR so that it can be examined, and applied to whole tensors.
#ifndef INGOT_LOWER_SCALAR_FUNCTION_H
#define INGOT_LOWER_SCALAR_FUNCTION_H

#include "lower/combine.h"

// It belongs to no node. Its parameters and results are scalars.
typedef const Region ScalarFunction;

// It takes a scalar of the type of each of `models`.
ScalarFunction *function_trace(Builder *b, Callback callback, Nodes models);
ScalarFunction *combiner_trace(Builder *b, Callback callback, Nodes tensors);
ScalarFunction *predicate_trace(Builder *b, Callback callback, Nodes models); // gives one bool

// The arguments broadcast together, and each result has their common shape.
Nodes function_apply(Builder *b, ScalarFunction *f, Nodes arguments);
// The same for a value on the way to its results.
Node *function_part(Builder *b, ScalarFunction *f, Node *part, Nodes arguments);
Nodes combiner_apply(Builder *b, ScalarFunction *f, Nodes accumulated, Nodes elements);

// ADD, MUL, MIN, MAX, AND or OR, if a result is that of its own two arguments; else OP_NONE.
Op combiner_op(ScalarFunction *f, int index);
bool combiner_replaces(ScalarFunction *f, int index);

// Fails unless there are some, of one shape.
Nodes expect_alike(Builder *b, const char *name, Nodes tensors);
// Scalars, one of the type of each tensor.
Nodes expect_initial(Builder *b, Nodes initial, Nodes tensors);
void expect_loop_values(Context *ctx, int count);

#define NODES(...)                                                                                 \
  ((Nodes){(Node *[]){__VA_ARGS__}, (int)(sizeof((Node *[]){__VA_ARGS__}) / sizeof(Node *)), 0})

#endif
