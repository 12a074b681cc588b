// What to tell a user whose model has ops that we cannot lower. A hint is flags that get round all
// of them, once any DTYPE and SHAPE are filled in, and that leave a model worth having.
#ifndef INGOT_ADVICE_H
#define INGOT_ADVICE_H

#include "ir/source.h"
#include "lower/custom.h"

// A cut must keep some op that is worth as much as any in the model, and more than nothing.
typedef enum { WORTH_NOTHING, WORTH_ARITHMETIC, WORTH_A_LAYER } Worth;
Worth worth_with(Worth so_far, const char *op); // of some ops, and one more of that type

static inline bool is_worth_keeping(Worth kept, Worth whole) {
  return kept > WORTH_NOTHING && kept >= whole;
}

// Flags, each once, in the order of their adding.
typedef struct {
  Context *ctx;
  Strings items;
  Map seen;
} Flags;

void flags_add(Flags *flags, const char *words);
void flags_add_feed(Flags *flags, const char *tensor, const Declared *declared);
void flags_add_fetch(Flags *flags, const char *tensor);
// Ops of one type share a flag, which gives their results unless the first declares them all.
void flags_add_custom_op(Flags *flags, const CustomUse *use);
void print_hint(Text *out, const char *lead, const Flags *flags); // if there are any
void print_custom_op_hint(Text *out, const Flags *flags);

// The part of a graph that some outputs need, with each op after those that it reads.
typedef struct {
  const char *name;
  Declared declared;
  bool has_numbers, is_input;
} OutlineTensor;

typedef struct {
  const char *type;
  Indices inputs, outputs; // an output that is fed is left out
  bool is_blocked;         // it is refused, or runs an op that is
} OutlineOp;

typedef struct {
  Array(OutlineTensor) tensors;
  Array(OutlineOp) ops;
  Indices outputs;
} GraphOutline;

// Where to cut the graph so that the blocked ops fall outside it.
void print_cutting_hints(Text *out, const GraphOutline *graph);

#endif
