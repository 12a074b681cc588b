// The public functions that run an entry: their names, prototypes and calls.
#ifndef INGOT_EMIT_FUNCTIONS_H
#define INGOT_EMIT_FUNCTIONS_H

#include "emit/unit.h"

typedef struct {
  const EntryPoint *entry;
  bool is_batched, is_parallel;
} RunFunction;

typedef Array(RunFunction) RunFunctions;

// The values in a call. Those that the function does not take are ignored.
typedef struct {
  const char *weights, *parallel, *arena, *state, *sizes, *device;
  Strings buffers; // one for each port
} RunValues;

RunFunctions run_functions(const Unit *unit, const EntryPoint *entry);
const char *run_prototype(const Unit *unit, RunFunction function, bool for_header);
const char *run_call(const Unit *unit, RunFunction function, RunValues values);

// The parts of those two: the parameters, but for the buffers, and any values in their order.
RunValues run_parameters(const Unit *unit, const EntryPoint *entry);
Strings run_values(const Unit *unit, RunFunction function, RunValues values, const char *rows);

const char *reset_prototype(const Unit *unit);
const char *reset_call(const Unit *unit, RunValues values);

const char *wrapped_call(Context *ctx, const char *function, Strings items); // "f(a, b)"

#endif
