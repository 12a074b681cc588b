// Steps that a function of the user's computes.
#ifndef INGOT_TF_CUSTOM_H
#define INGOT_TF_CUSTOM_H

#include "lower/custom.h"
#include "tf/execute.h"

const CustomOp *step_custom_op(const Frame *f, const Step *step); // or null
// With the step's results, as the graph declares them.
CustomUse step_custom_use(const Graph *graph, const Step *step);
// What is known of an output, be it of any step.
Declared edge_declared(const Graph *graph, Edge edge);
bool edge_may_have_numbers(const Graph *graph, Edge edge);
Values run_custom_op(Frame *f, const Step *step, Values inputs);

#endif
