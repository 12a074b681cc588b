// Lowering one op of a .tflite model, and the table of those that we can.
//
// A row reads its op's inputs and options, and calls lower/ for what they mean. Nothing here trusts
// the model: each reader fails with what was expected and what was found.
#ifndef INGOT_TFLITE_OPS_STEP_H
#define INGOT_TFLITE_OPS_STEP_H

#include "ir/formula.h"
#include "lower/custom.h"
#include "lower/math.h"
#include "tflite/importer.h"

typedef struct {
  Importer *im;
  Context *ctx;
  Builder *b;
  int graph_index;
  const LiteGraph *graph;
  const LiteOp *op;
  const Builtin *builtin;
  Slot *inputs; // one that is absent has no value
  Array(Slot) outputs;
  bool exact; // quantised results must be the reference kernels', bit for bit
} Step;

struct Builtin {
  LiteCode code;
  void (*lower)(Step *s);
  // For a lowering that several rows share.
  Op op;
  ActivationKind activation;
  bool only_moves; // its inputs' elements, which may then be complex
  // It is right for inputs whose sizes vary, or refuses them itself. Else it never sees any.
  bool follows_sizes;
};

// A row. After the lowering come the other members, if any.
#define BUILTIN(name, ...)                                                                         \
  { .code = LITE_##name, .lower = __VA_ARGS__ }
#define MOVES(name, lowering) BUILTIN(name, lowering, .only_moves = true)

typedef struct {
  const Builtin *rows;
  int count;
  bool follows_sizes; // as each of its rows does
} BuiltinFamily;

#define BUILTIN_FAMILY(rows)                                                                       \
  { rows, COUNT_OF(rows), false }
#define SIZED_FAMILY(rows)                                                                         \
  { rows, COUNT_OF(rows), true }

// Sets the entry of each code that has a row.
void builtins_find(Context *ctx, const Builtin *by_code[LITE_UNKNOWN + 1]);
// Why an op cannot be lowered; null if it can.
const char *builtin_refusal(Importer *im, const LiteGraph *graph, const LiteOp *op);

extern const Builtin lite_flex; // the row of every Flex op
const char *flex_refusal(Importer *im, const LiteGraph *graph, const LiteOp *op);

extern const Builtin lite_custom; // the row of every op that the user has a function for
const CustomOp *lite_custom_op(const Importer *im, const LiteGraph *graph, const LiteOp *op);
Declared lite_declared(const Importer *im, const LiteTensor *tensor);

_Noreturn void step_refuse(const Step *s, const char *format, ...) PRINTF_LIKE(2, 3);

bool step_has(const Step *s, int place);
Slot *step_slot(const Step *s, int place);
const LiteTensor *step_tensor(const Step *s, int place);
const LiteTensor *step_output_tensor(const Step *s, int index);
Node *step_input(const Step *s, int place);
Node *step_input_of_rank(const Step *s, int place, int rank);
// One with that many elements, reshaped.
Node *step_input_as(const Step *s, int place, Shape shape);
Node **step_all_inputs(const Step *s);
// Of inputs that must not depend on data.
Ints step_ints(const Step *s, int place);
const int64_t *step_some_ints(const Step *s, int place, int count);
// Of inputs that hold sizes, which may vary.
Dims step_dims(const Step *s, int place);
const Dim *step_some_dims(const Step *s, int place, int count);
Shape step_shape(const Step *s, int place);
DType step_output_type(const Step *s, int index);

static inline int64_t option(const Step *s, LiteOption name) { return lite_int(s->op, name); }
static inline float real_option(const Step *s, LiteOption name) { return lite_float(s->op, name); }
Ints listed_option(const Step *s, LiteOption name);
Activation step_activation(const Step *s); // the one that is fused into the op
Node *activated(const Step *s, Node *x);   // by that, which only a recurrent op may make tanh

void step_give(Step *s, Node *node);
void step_give_value(Step *s, Value value);
void step_give_slot(Step *s, Slot slot);
void step_update(const Step *s, int place, Node *value); // of an input that is the op's state

#endif
