// The inside of an ingot_module. It runs either generated code or the reference evaluator.
#ifndef INGOT_API_MODULE_H
#define INGOT_API_MODULE_H

#include "api/job.h"
#include "ingot/module.h"
#include "toolchain/load.h"

typedef struct {
  // Buffers are the inputs, the outputs, the caller's variables, then the sizes.
  // Gives null, or what failed.
  const char *(*run)(void *engine, int entry, void *const *buffers);
  void (*reset)(void *engine);
} EngineMethods;

// What the entries of a loaded model share.
typedef struct {
  Context *ctx;
  const EngineMethods *methods;
  void *engine;
  Executable *executable; // null for the reference evaluator
  Array(ingot_module) entries;
  void **variables;                 // by the module's; storage for those that are the caller's
  double spin_flops, timer_seconds; // for a profile
} Instance;

// An input or output at the sizes of a run.
typedef struct {
  ingot_port port;
  int64_t dims[MAX_RANK];
  int size_of[MAX_RANK];  // each axis's place among the entry's sizes; -1 if it is fixed
  Dim foreseen[MAX_RANK]; // an output's, as far as they follow from the inputs' shapes
  size_t element_bytes;
  bool is_given; // the caller has set its dimensions
} LivePort;

// The API's handle is one entry.
struct ingot_module {
  Instance *instance;
  int index;
  const char *key;
  ingot_facts facts;
  Array(ingot_port) ports[INGOT_VARIABLE + 1];
  LivePort *live[INGOT_OUTPUT + 1];
  SizeRanges ranges; // of the sizes that a run is given
  int64_t *sizes;    // those, then the ones that it reports
  SizeValues values; // the given ones, for working out an output's room
  void **buffers;
  const char *message;
  char complaint[512];         // of a shape; a server may be sent any number of bad ones
  Array(ingot_kernel) kernels; // if it is profiled
  ProfileCount *counts;        // one for each of them
};

// Copies what it needs of the module's ports and variables.
Instance *instance_new(Context *ctx, const Module *module);
void variable_initialize(const Variable *variable, void *storage);
// Runs `work`, which refuses what it is given by setting the module's message.
ingot_status module_perform(ingot_module *module, void (*work)(Context *, void *), void *argument);

// shapes.c
void describe_sizes(ingot_module *module, const Program *program);
const char *sizes_disagreement(ingot_module *module); // among the inputs' shapes; or null

Instance *instance_of_reference(Context *ctx, const ingot_job *job);
Instance *instance_of_module(Context *ctx, const Module *module); // for the reference evaluator
Instance *instance_of_generated_code(Context *ctx, const ingot_job *job);
Instance *instance_of_library(Context *ctx, const Library *library);

#endif
