#include "toolchain/load.h"

#include <string.h>

#include "base/clock.h"
#include "base/system.h"
#include "ir/custom_op.h"
#include "toolchain/build.h"
#include "toolchain/cache.h"
#include "toolchain/cuda.h"

static int first_runnable_cpu(Context *ctx, const Target *target) {
  if (!target->is_host)
    fail_as(ctx, FAILURE_USAGE, "code for %s cannot run on this machine", target->triple);
  for (int i = 0; i < target->cpus.count; i++)
    if (cpu_runs_here(target->cpus.items[i]))
      return i;
  fail_as(ctx, FAILURE_UNSUPPORTED,
          "this machine cannot run code for the CPU '%s'\nhint: leave out --cpu",
          LAST(target->cpus)->name);
}

Library library_build(Context *ctx, const Module *module, const BuildOptions *options) {
  BuildOptions named = *options;
  named.name = "model";
  named.is_loaded = true;
  Target *target =
      duplicate(ctx, target_resolve(ctx, options->triple, options->cpus), sizeof(Target));
  int cpu = first_runnable_cpu(ctx, target);
  if (options->profile) { // the timers are those of one plan
    target->cpus.items += cpu;
    target->cpus.count = 1;
  }
  Compiler compiler = compiler_select(ctx, target, options->compiler);
  const Unit *unit = unit_build(ctx, target, module, &named);
  Library library = {unit, first_runnable_cpu(ctx, unit->target), .folder = temporary_folder(ctx)};
  Staged staged = stage_unit(unit, &compiler, library.folder.path, NULL);
  if (unit_has_cuda(unit))
    library.path =
        link_with_cuda(unit, &compiler, options->nvcc,
                       compiler_run(ctx, &compiler, staged, ARTIFACT_OBJECT), ARTIFACT_LIBRARY);
  else
    library.path = options->uses_cache ? cached_library(ctx, &compiler, staged)
                                       : compiler_run(ctx, &compiler, staged, ARTIFACT_LIBRARY);
  if (unit->has_weights_file) {
    library.weights_path = path_join(ctx, library.folder.path, "model" WEIGHTS_SUFFIX);
    Output *weights = output_open(ctx, library.weights_path);
    write_weights_file(unit, weights);
    outputs_commit(&weights, 1);
  }
  return library;
}

const Plan *library_plan(const Library *library, int entry) {
  return library->unit->entries.items[entry].plans.items[library->cpu];
}

// A weights file in memory.
typedef struct {
  Bytes bytes;
  Cleanup *unmapping;
  void *copy; // if it had to be aligned
} HeldFile;

typedef struct {
  Executable executable; // first, so that it leads back here
  void *handle;
  void (*stop_pool)(void *pool);
  int (*open_weights)(void *handle, const void *file, size_t size);
  void *open_device; // whose parameters depend on whether there is a weights file
  void (*close_device)(void *handle);
  HeldFile weights;
  int64_t quantization_offset;
} Loaded;

static void unload(void *argument) {
  const Loaded *loaded = argument;
  if (loaded->executable.pool)
    loaded->stop_pool(loaded->executable.pool);
  if (loaded->executable.device)
    loaded->close_device(loaded->executable.device);
  system_free_aligned(loaded->executable.arena);
  system_free_aligned(loaded->executable.state);
  if (loaded->handle)
    system_library_close(loaded->handle);
}

static void *find_symbol(Context *ctx, const Loaded *loaded, const char *name) {
  void *symbol = system_library_symbol(loaded->handle, name);
  if (!symbol)
    fail_as(ctx, FAILURE_SYSTEM, "the C compiler's library does not export %s", name);
  return symbol;
}

static void *allocate_aligned(Context *ctx, size_t size) {
  void *memory = system_allocate_aligned(ARENA_ALIGN, size ? size : 1);
  if (!memory)
    fail_as(ctx, FAILURE_MEMORY, "out of memory");
  return memory;
}

static void start_pool(Context *ctx, Loaded *loaded, int threads) {
  ingot_parallel_for *(*start)(void *pool, int threads) =
      find_symbol(ctx, loaded, "model_pool_start");
  loaded->stop_pool = find_symbol(ctx, loaded, "model_pool_stop");
  loaded->executable.pool = start(allocate(ctx, 1, POOL_BYTES), threads);
  if (!loaded->executable.pool)
    fail_as(ctx, FAILURE_SYSTEM, "cannot start %d threads", threads);
}

static HeldFile hold_file(Context *ctx, const char *path) {
  HeldFile file = {0};
  file.bytes = file_read_until(ctx, path, &file.unmapping);
  if ((uintptr_t)file.bytes.data % ARENA_ALIGN) {
    uint8_t *room = file.copy = blob_allocate(ctx, file.bytes.size + ARENA_ALIGN);
    file.bytes.data =
        memcpy(room + -(uintptr_t)room % ARENA_ALIGN, file.bytes.data, file.bytes.size);
  }
  return file;
}

static void drop_file(Context *ctx, HeldFile file) {
  if (file.unmapping)
    cleanup_run(file.unmapping);
  blob_free(ctx, file.copy);
}

// Its handle is in the state, behind that of any weights.
static void open_device(Context *ctx, Loaded *loaded) {
  Executable *executable = &loaded->executable;
  int (*with_weights)(void *, const void *, const void *) = loaded->open_device;
  int (*without)(void *, const void *) = loaded->open_device;
  if (executable->device)
    loaded->close_device(executable->device);
  executable->device = (void *)((void **)executable->state + (loaded->open_weights != NULL));
  const int error = loaded->open_weights ? with_weights(executable->device, executable->state, NULL)
                                         : without(executable->device, NULL);
  if (error)
    fail_as(ctx, FAILURE_SYSTEM, "%s: %s", executable->infos[0]->error(error),
            executable->device->message);
}

// The state starts with the handle of the weights.
void executable_use_weights(Context *ctx, Executable *executable, const char *path) {
  Loaded *loaded = (Loaded *)executable;
  if (!loaded->open_weights)
    fail_as(ctx, FAILURE_USAGE,
            "the weights are compiled in\nhint: set the \"weights-file\" option");
  const HeldFile file = hold_file(ctx, path);
  const int error = loaded->open_weights(executable->state, file.bytes.data, file.bytes.size);
  if (error) {
    drop_file(ctx, file);
    loaded->open_weights(executable->state, loaded->weights.bytes.data, loaded->weights.bytes.size);
    fail(ctx, "%s: %s", path, executable->infos[0]->error(error));
  }
  drop_file(ctx, loaded->weights);
  loaded->weights = file;
  executable->quantization = (const void *)(file.bytes.data + loaded->quantization_offset);
  if (executable->device)
    open_device(ctx, loaded);
}

Executable *executable_load(Context *ctx, const Library *library) {
  const Unit *unit = library->unit;
  Loaded *loaded = NEW(ctx, Loaded);
  Executable *executable = &loaded->executable;
  executable->unloading = cleanup_add(ctx, unload, loaded);
  const char *problem = NULL;
  loaded->handle = system_library_open(ctx, library->path, true, &problem);
  if (!loaded->handle)
    fail_as(ctx, FAILURE_SYSTEM,
            "cannot load the compiled model: %s\nhint: %s must be a folder that allows programs",
            problem, SYSTEM.scratch_setting);
  executable->infos = NEW_ARRAY(ctx, const ingot_info_v1 *, unit->entries.count);
  for (int i = 0; i < unit->entries.count; i++)
    executable->infos[i] =
        find_symbol(ctx, loaded, format(ctx, "%s_info", unit->entries.items[i].name));
  const CustomOpList called = module_custom_ops(unit->module);
  for (int i = 0; i < called.count; i++)
    *(ingot_custom_op_v1 **)find_symbol(ctx, loaded, called.items[i]->function) =
        custom_code(ctx, called.items[i]);
  executable->arena = allocate_aligned(ctx, executable->infos[0]->arena_bytes);
  executable->state = allocate_aligned(ctx, executable->infos[0]->state_bytes);
  if (unit->has_weights_file) {
    loaded->open_weights = find_symbol(ctx, loaded, "model_weights_open");
    loaded->quantization_offset = unit->layout.offsets[unit->layout.quantization->index];
    executable_use_weights(ctx, executable, library->weights_path);
  }
  if (unit->devices) {
    // OpenCL's loader leaks its list of drivers if it is unloaded with the model, so it stays.
    if (!unit_has_cuda(unit))
      system_library_open(ctx, "libOpenCL.so.1", false, &problem);
    loaded->open_device = find_symbol(ctx, loaded, unit->devices->opener);
    loaded->close_device = find_symbol(ctx, loaded, "model_close");
    open_device(ctx, loaded);
  }
  cleanup_run(library->folder.removal);
  executable->infos[0]->reset(executable->state);
  if (unit->has_pool)
    start_pool(ctx, loaded, unit->threads);
  if (unit->is_profiled) {
    *(ProfileClock *)find_symbol(ctx, loaded, PROFILE_CLOCK) = clock_nanoseconds;
    executable->counts = find_symbol(ctx, loaded, PROFILE_COUNTS);
    executable->spin = find_symbol(ctx, loaded, PROFILE_SPIN);
  }
  return executable;
}

int executable_run(const Executable *executable, int entry, void *const *buffers) {
  return executable->infos[entry]->run(executable->arena, executable->state, buffers,
                                       executable->pool);
}
