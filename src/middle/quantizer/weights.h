// Rounding a layer's weights to fewer bits.
#ifndef INGOT_QUANTIZER_WEIGHTS_H
#define INGOT_QUANTIZER_WEIGHTS_H

#include "ir/ir.h"
#include "quantizer/options.h"
#include "target/target.h"

// Sums of squares: of the differences from some values, and of those values.
typedef struct {
  double noise, signal;
} Loss;

double loss_ratio(Loss loss); // of the root mean squares

typedef struct {
  int bits;
  Tensor values, scales; // floats have no scales
  Loss loss;
} RoundedWeights;

static inline int weights_place(const Node *layer) { return layer->op != OP_GATHER; }
// The CONST of floats that a DOT or CONV multiplies by, or a GATHER takes rows of; else null.
const Node *weights_of(const Node *node);
bool is_depthwise(const Node *layer);

// False if the weights are not finite, or would not stay so.
bool round_weights(Context *ctx, const Node *layer, const QuantizeMode *mode, int bits,
                   const Cpu *cpu, RoundedWeights *rounded);

#endif
