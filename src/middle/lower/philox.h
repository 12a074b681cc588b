// The random number generator Philox 4x32-10, composed of integer primitives.
// See Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
#ifndef INGOT_LOWER_PHILOX_H
#define INGOT_LOWER_PHILOX_H

#include "ir/build.h"

// Uint64 scalars. The counter's low half is first.
typedef struct {
  Node *key, *counter[2];
} Philox;

// The generator that a pair of seeds stands for in TensorFlow's stateless ops.
Philox philox_from_seeds(Builder *b, Node *seeds);
// Its four uint32 words, along a new last axis, at each of these uint64 distances from its counter.
Node *philox_words(Builder *b, Philox generator, Node *distances);

typedef struct {
  Node *state, *bits;
} Draw;

// As XLA does on a CPU. The state is a key and a counter of 128 bits, whose high half is the key
// again unless there is a third word.
Draw philox_draw(Builder *b, Node *state, DType dtype, Shape shape);

#endif
