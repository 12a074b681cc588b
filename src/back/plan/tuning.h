// Decisions in which a measurement may overrule the cost models.
//
// The planner offers the settings that it knows to be valid, and a tuning can only pick one of
// them. So no file, however stale, can make a plan wrong.
#ifndef INGOT_PLAN_TUNING_H
#define INGOT_PLAN_TUNING_H

#include "plan/kernel.h"

// In the order in which they are tuned: each may change the settings of those after it.
typedef enum {
  KNOB_WINOGRAD,
  KNOB_PAIRING,
  KNOB_TILE,
  KNOB_DEPTH_BLOCKS,
  KNOB_ROW_BLOCK,
  KNOB_UNROLL,
  KNOB_PREFETCH,
  KNOB_ROUNDS,
  KNOB_COUNT,
} Knob;

typedef struct {
  int64_t value, across; // the latter is 0 but for a tile with two sides
} Setting;

typedef Array(Setting) Settings;

// Kernels that are described alike share a choice.
typedef struct {
  const char *cpu, *subject;
  Knob knob;
  bool is_set; // else the cost model decides
  Setting setting;
  // What the plans since tuning_forget_plans() have said.
  Settings offered; // the cost model's own first
  bool is_followed;
  Array(const Kernel *) kernels; // whose time it decides
} Choice;

struct Tuning {
  Context *ctx;
  Array(Choice *) choices;
  Map by_key;
};

const char *knob_name(Knob knob);
Choice *tuning_choice(Tuning *tuning, const char *cpu, const char *subject, Knob knob);
void tuning_forget_plans(Tuning *tuning);

// For the planner. `offer` needs a tuning; the two after it take a null choice for want of one.
Choice *offer(const PlanOptions *options, Knob knob, const char *subject, Settings settings);
Setting chosen(Choice *choice, Settings settings);
void choice_decides(const PlanOptions *options, Choice *choice, const Kernel *kernel);

// All three, for a knob of one kernel.
Setting tuned(const PlanOptions *options, Knob knob, const Kernel *kernel, Settings settings);
#define SETTINGS(...)                                                                              \
  ((Settings){(Setting[]){__VA_ARGS__}, COUNT_OF(((Setting[]){__VA_ARGS__})), 0})

#endif
