// From a module to code that can be called in this process:
//
//   Library library = library_build(ctx, module, &(BuildOptions){0});
//   int code = executable_run(executable_load(ctx, &library), 0, buffers);
#ifndef INGOT_TOOLCHAIN_LOAD_H
#define INGOT_TOOLCHAIN_LOAD_H

#include "emit/profile.h"
#include "emit/weights_file.h"
#include "toolchain/options.h"

#include "../../runtime/model_info.h"

// A shared library in a temporary folder.
typedef struct {
  const Unit *unit;
  int cpu; // the one whose plans run on this machine
  const char *path, *weights_path;
  TemporaryFolder folder;
} Library;

// A loaded model, with an arena, its state (which has been reset) and a pool if it has threads.
typedef struct {
  const ingot_info_v1 **infos; // by entry
  void *arena, *state;
  ingot_parallel_for *pool;
  ProfileCount *counts; // these two are null unless it is profiled
  ProfileSpin spin;
  const StoredQuantization *quantization; // of the ports, if there is a weights file
  DeviceStatus *device;                   // its handle, if it has one
  Cleanup *unloading;                     // runs when the context ends, if not before
} Executable;

// The module must have been optimised and linked.
Library library_build(Context *ctx, const Module *module, const BuildOptions *options);
const Plan *library_plan(const Library *library, int entry);
// Removes the library's file. The result may be in another context, and outlive the library's.
Executable *executable_load(Context *ctx, const Library *library);

// Replaces the weights of code that has a weights file. If that fails, the old ones stay.
void executable_use_weights(Context *ctx, Executable *executable, const char *path);

// Buffers are the inputs, the outputs, then the variables that the caller supplies. Returns 0, or
// the code of the check that failed.
int executable_run(const Executable *executable, int entry, void *const *buffers);

#endif
