// What the fuzzer and its replay share: the targets, and a mutator that knows about graphs.
#ifndef INGOT_TESTS_FUZZ_H
#define INGOT_TESTS_FUZZ_H

#include "formats/protobuf.h"

typedef struct {
  const char *name;
  // May fail() as the library does. Anything else that goes wrong is a find.
  void (*run)(Context *ctx, Bytes input);
  bool takes_graphs;
} FuzzTarget;

const FuzzTarget *fuzz_target(const char *name); // exits if there is none
// Returns whether the target accepted the input.
bool fuzz_run(const FuzzTarget *target, Bytes input);

// An input may bring a V2 checkpoint: "CKPT", the sizes of the index and of the one shard as 32-bit
// numbers, those two files, and then the model.
typedef struct {
  Bytes index, shard, model;
} Bundle;

Bundle bundle_of(Bytes input);

const MessageType *model_type(Context *ctx, Bytes model);

// Changes a few fields of a binary model, so that it stays a well-formed message. Returns the new
// size, or 0 if the input is no such model.
size_t mutate_model(uint8_t *data, size_t size, size_t capacity, uint32_t seed);

uint32_t next_random(uint64_t *state, size_t bound);

#endif
