// The inside of a plan: a tree of steps whose leaves call kernels. emit/body.c prints it.
#ifndef INGOT_PLAN_SCHEDULE_H
#define INGOT_PLAN_SCHEDULE_H

#include "plan/kernel.h"

typedef struct Step Step;
typedef Array(Step *) Block;

// What one kernel of a chain does in one round. Its output buffer then holds the elements from
// `origin` on, the first `kept` of which were there already, further in.
typedef struct {
  int64_t begin, end, origin, kept;
} Band;

typedef enum {
  STEP_CALL,
  STEP_CUSTOM, // its kernel stands for a function of the user's
  STEP_CHAIN,  // kernels take turns, so that what passes between them stays in cache
  STEP_LOOP,   // runs blocks[0], then, unless the selector is false, blocks[1] and so on again
  STEP_BRANCH, // runs the block that the selector names, or the last
  STEP_CHECK,  // unless the selector is true, returns `code`
  STEP_BIND,   // `size` takes the selector's value
  STEP_RING,   // moves a variable's window, after its kernel has rewound it if there is no room
  STEP_DEVICE, // a launch on the GPU, or a copy to or from it
} StepKind;

struct Step {
  StepKind kind;
  Array(Kernel *) kernels;
  int tasks;             // that share a call or a chain; 1 without threads
  Span *ranges;          // of each task of a call
  int rounds;            // of each task of a chain
  Band *bands;           // by task, round and kernel
  double overhead;       // of a chain: the cycles that it adds to those of its kernels
  const uint8_t **fills; // if not null, by kernel: the byte that pads its band, if one does
  bool alternates;       // a call goes through its range backwards on every other turn of its loop
  Operand selector;
  Array(Block) blocks;
  int code;
  int batch; // of a launch: the one that it starts, or -1
  const Extent *size;
  int64_t repeats;   // of a loop, where known; else 1
  int position, end; // in the order of the text; the steps inside it lie between these
};

struct Schedule {
  Block body;
  Array(Buffer *) buffers;
  Array(const Kernel *) launches; // on the GPU, in the order of the text
  Array(int) batches;             // the first launch of each
};

// The passes over a schedule, in their order. plan/plan.c runs them.
Schedule *schedule_program(const Program *program, PlanOptions options, WeightPool *pool);
void coalesce_copies(Context *ctx, Schedule *schedule);
void add_transfers(Context *ctx, Schedule *schedule, PlanOptions options);
void order_for_chains(Schedule *schedule);
// Unless `room` is 0, chains also try to keep the bytes that are alive at once within it.
void form_chains(Context *ctx, Schedule *schedule, PlanOptions options, int64_t room);
void split_among_threads(Context *ctx, Schedule *schedule, PlanOptions options);
void alternate_in_loops(Schedule *schedule, const Cpu *cpu);
int64_t allocate_gpu_arena(Context *ctx, Schedule *schedule, PlanOptions options); // after the next
int64_t allocate_arena(Context *ctx, Schedule *schedule, PlanOptions options); // returns its size
// Finds places for the ports in an arena of that size, or past its end. Returns the size with them.
int64_t add_ports(Context *ctx, Schedule *schedule, PlanOptions options, int64_t size);

void plan_print(const Plan *plan, Text *out);

// Numbers the steps, and lists each buffer's uses in that order. A buffer that a loop uses, and
// that was written before it, is also used at the loop's end.
void record_uses(Context *ctx, Schedule *schedule);
// Of the arena, at any of the positions from `first` to `last`.
int64_t bytes_alive_within(const Schedule *schedule, PlanOptions options, int first, int last);
// Whether a chain from that kernel to that output might store it where the model's input is.
bool may_overwrite_input(const Kernel *first, const Buffer *output);
// `lifted` has each border's step, by its buffer.
void lift_borders(Context *ctx, Block *block, Map *lifted);
void restore_borders(Context *ctx, Block *block, const Map *lifted);
// Sends the uses of `from` to `into`.
void merge_buffers(Context *ctx, Buffer *from, Buffer *into);
// How many tasks should share so many cycles of work, in so many pieces.
int tasks_for(PlanOptions options, double cycles, int64_t pieces);

#endif
