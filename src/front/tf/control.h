// Loops and branches, whether TF2's or recovered from TF1's dataflow.
#ifndef INGOT_TF_CONTROL_H
#define INGOT_TF_CONTROL_H

#include "tf/execute.h"

enum { MAX_UNROLLED_TRIPS = 10000 };

// The function that an attribute names.
Routine attribute_routine(const Call *c, const char *name);

// The last values of the loop's variables.
Values run_loop(Frame *f, Routine test, Routine body, Values initial);
// Runs the branch that an int32 scalar names, or else the last. The index may be a problem.
Values run_case(Frame *f, Value index, const Routine *branches, int count, Values arguments);
// Runs the second side if the condition holds.
Values run_if(Frame *f, Value condition, const Routine sides[2], Values arguments);

Values run_recovered_loop(Frame *f, Loop *loop, Values inputs);
Values run_recovered_branch(Frame *f, Branch *branch, Value predicate);

// A bool scalar: whether a scalar is not zero, or any other tensor not empty. A problem stays one.
Value truth_of(Frame *f, Value value);
// For regions that cannot be kept because of a problem.
void doubt_checks_in(Frame *f, const Region *region, const Problem *problem);

#endif
