// A plan is every decision about how a program runs on one CPU: its kernels, their order, the
// packing of its weights and the place of each buffer. This file is the plan from outside;
// plan/schedule.h is its inside.
#ifndef INGOT_PLAN_PLAN_H
#define INGOT_PLAN_PLAN_H

#include "base/map.h"
#include "ir/ir.h"
#include "plan/variables.h"
#include "target/target.h"

enum { ARENA_ALIGN = 64 };

// One matrix in panels of columns. With `n` for column % width, and `w` for its panel's width,
// element (row, column) is at
//   (column - n) * round_up(rows, depth) + (row / depth * w + n) * depth + row % depth.
typedef struct {
  int64_t offset, row_stride, column_stride; // of the constant that it is made from
  int64_t rows, columns, depth;
  int64_t width, last_width; // the latter of a last panel that is not full
} Packing;

// A constant array of the generated code, aligned to ARENA_ALIGN if it is that large. Its values
// are made only when they are written out, so that packed weights are never all in memory.
typedef struct Weight Weight;
struct Weight {
  int index; // in its pool
  DType dtype;
  int64_t count;
  const char *description;
  void (*fill)(Context *ctx, const Weight *weight, void *zeroed);
  const void *recipe; // for fill()
  // If not null, gives about `wanted` elements as a weight of their own, so that a large one need
  // not be whole in memory. `first` is 0, or where the previous part ended.
  Weight (*part)(Context *ctx, const Weight *weight, int64_t first, int64_t wanted);
  const Packing *packing; // if it is such a matrix
};

typedef struct Schedule Schedule;
typedef struct Tuning Tuning;
typedef struct Offload Offload;

// The weights of all the plans that go into one file. Equal ones are stored once.
typedef struct {
  Array(Weight *) weights;
  Map by_content;
  Array(const Schedule *) schedules; // that read them
  Map transformed_filters;           // those that are stored as Winograd's points; see algorithm.c
  double grown_bytes;                // by them
} WeightPool;

typedef struct {
  const Cpu *cpu;
  // Set when several plans share the pool: layouts and algorithms are then chosen for this CPU,
  // and in a way that suits any other.
  const Cpu *shared_with;
  bool packs_quads; // one of those plans multiplies bytes four at a time
  int threads;      // 0 or 1: none
  bool no_winograd;
  Tuning *tuning;      // null if the cost models decide alone
  int64_t arena_limit; // if not 0, time is traded for room until the arena is within it, or least
  bool ports_in_arena; // inputs and outputs have places there too
  const VariableLayout *variables; // of each of the program's; null if all are row-major
  const Offload *offload;          // null if the CPU does it all
  bool times_launches;             // so each is a batch of its own
} PlanOptions;

// One kernel call of the plan, for summaries and profiles.
typedef struct {
  const char *description; // such as "conv 3x3: 56x56x64 to 56x56x64"
  const Origins *origins;
  double flops, bytes; // of one call, as the source model would count them
  double calls;        // in a run, a loop whose count depends on data counting once
  double pieces;       // calls that compute its result once
  bool is_on_gpu, is_transfer;
} KernelReport;

// One buffer of the arena, alive from one entry of Plan.kernels to another.
typedef struct {
  int64_t offset, bytes;
  int first, last;
} BufferReport;

typedef struct {
  const Program *program;
  PlanOptions options;
  int64_t arena_bytes, gpu_arena_bytes;
  // Where the inputs, then the outputs, may lie in an arena of that many bytes; or null.
  int64_t *port_offsets, bytes_with_ports;
  double flops; // of a run; a loop whose count depends on data counts once
  Array(KernelReport) kernels;
  Array(BufferReport) buffers;
  Schedule *schedule;
} Plan;

// The program must have been through optimize().
Plan *plan_program(const Program *program, PlanOptions options, WeightPool *pool);
// Once the pool has its last plan: drops each table whose look-ups can read a packed copy of it.
void share_tables(Context *ctx, WeightPool *pool);

#endif
