// Plays a chain through, round by round. chain.c chooses the chains.
#ifndef INGOT_PLAN_ROUNDS_H
#define INGOT_PLAN_ROUNDS_H

#include "plan/schedule.h"

enum { MOST_STAGES = 12, MOST_ROUNDS = 512, CACHE_BYTES_PER_CYCLE = 32 };

typedef struct {
  Kernel *kernel;
  Buffer *output;
  int position;
  bool analysed;
  bool produces_in_order;
  bool *reads_in_order; // by operand
} Stage;

// In each round the last stage does its share, and the others whatever that needs. Bands then grow
// with each stride between them and the end. With a pace, no stage goes through more than so many
// bytes in a round, and one whose input is not yet there waits; that takes as many rounds as it
// does.
typedef struct {
  int first, count, tasks, rounds;
  int64_t pace;
  double cycles;
  int64_t capacity[MOST_STAGES]; // the most elements that each stage's band holds
} Chain;

// Of the largest tensor of the chain that a stage goes through.
int64_t stage_bytes(const Stage *stages, int stage, int count);

// Fills in the chain's capacities, its rounds if it has a pace, and if asked, its table. Returns
// the cycles spent on calls, on tending bands and on rows that two tasks both compute; or infinity
// if the pace takes too many rounds.
double play_chain(const Cpu *cpu, const Stage *stages, Chain *chain, Band *table);

#endif
