// Why a value could not be lowered.
//
// A step that cannot be lowered does not end the job: it gives a problem for a value, as does each
// step that reads one. Only the problems that reach a result are reported, all in one message. So
// an unknown op is harmless in a branch that is not taken, or in a loop variable that nobody uses.
#ifndef INGOT_TF_PROBLEM_H
#define INGOT_TF_PROBLEM_H

#include "tf/graph.h"
#include "tf/opaque.h"

struct Problem {
  const char *reason; // null if this only joins its causes
  const char *hint;   // replaces the advice to feed or fetch around it
  FailureKind kind;
  const Step *step;
  const Step *outside; // the step, or the loop or branch that hides it from feeds and fetches
  bool is_cut_off;     // it comes from an input that the user's feeds have made needless
  const Problem *causes[2];
};

typedef Array(const Problem *) Problems;

Value problem_value(Context *ctx, Problem problem);
// Either may be null, and the result is if both are.
const Problem *problem_join(Context *ctx, const Problem *a, const Problem *b);
Value problem_as_value(Context *ctx, const Problem *problem);

// Whether the trouble is only that something is not a constant.
bool problem_is_of_data(const Problem *problem);

// `sound_outputs` are the names of those that could be fetched alone.
_Noreturn void problem_report(const Graph *graph, const Problem *problem, Edges results,
                              Strings sound_outputs);

// hints.c. The `last` problems are those from which a way to a result passes no other.
void print_hints(Text *out, const Graph *graph, Problems all, Problems last, Edges results,
                 Strings sound_outputs);

#endif
