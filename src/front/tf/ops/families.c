// The families of ops, and what to say of an op that is in none.
#include <string.h>

#include "tf/ops/table.h"

#define FAMILIES(X)                                                                                \
  X(unary_ops)                                                                                     \
  X(binary_ops)                                                                                    \
  X(special_ops)                                                                                   \
  X(activation_ops)                                                                                \
  X(matmul_ops)                                                                                    \
  X(convolution_ops)                                                                               \
  X(pooling_ops)                                                                                   \
  X(normalization_ops)                                                                             \
  X(recurrent_ops)                                                                                 \
  X(reduction_ops)                                                                                 \
  X(sorting_ops)                                                                                   \
  X(shape_ops)                                                                                     \
  X(slicing_ops)                                                                                   \
  X(arranging_ops)                                                                                 \
  X(indexing_ops)                                                                                  \
  X(segment_ops)                                                                                   \
  X(selection_ops)                                                                                 \
  X(partition_ops)                                                                                 \
  X(sparse_ops)                                                                                    \
  X(diagonal_ops)                                                                                  \
  X(linalg_ops)                                                                                    \
  X(quantization_ops)                                                                              \
  X(random_ops)                                                                                    \
  X(image_ops)                                                                                     \
  X(resize_ops)                                                                                    \
  X(fourier_ops)                                                                                   \
  X(audio_ops)                                                                                     \
  X(complex_ops)                                                                                   \
  X(xla_ops)                                                                                       \
  X(xla_function_ops)                                                                              \
  X(stablehlo_ops)                                                                                 \
  X(plumbing_ops)                                                                                  \
  X(control_flow_ops)                                                                              \
  X(variable_ops)                                                                                  \
  X(list_ops)                                                                                      \
  X(table_ops)                                                                                     \
  X(hashing_ops)

#define X(family) extern const OpFamily family;
FAMILIES(X)
#undef X

#define X(family) &(family),
const OpFamily *const op_families[] = {FAMILIES(X) NULL};
#undef X

// The first entry with a word that the op's name contains applies.
static const struct {
  const char *reason, *words[12];
} refusals[] = {
    {"reads a string", {"Decode", "Parse", "Regex", "StringTo", "ReadFile", "Substr"}},
    {"works on strings", {"String", "Encode", "Unicode", "Join", "WriteFile", "Summary"}},
    {"reads from an input pipeline", {"Iterator", "Queue", "Dataset", "Reader"}},
    {"calls Python", {"PyFunc"}},

};

const char *op_refusal(const char *name) {
  for (int i = 0; i < COUNT_OF(refusals); i++)
    for (const char *const *word = refusals[i].words; *word; word++)
      if (strstr(name, *word))
        return refusals[i].reason;
  return "not supported";
}
