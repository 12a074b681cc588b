#define _DEFAULT_SOURCE // for MAP_ANONYMOUS
#include "execute.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/integer.h"
#include "base/process.h"
#include "base/words.h"
#include "plan/tuning.h"
#include "toolchain/build.h"

// Memory that touches a forbidden page at one end, so that going past that end faults. It holds
// `data`, or else bytes that are NaN as floats.
static void *guarded(Context *ctx, const void *data, size_t size, bool at_start, bool is_const) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  const size_t span = (size_t)round_up((int64_t)size + 1, (int64_t)page);
  char *pages = mmap(NULL, span + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages + page, span, PROT_READ | PROT_WRITE) != 0)
    fail(ctx, "cannot map %zu bytes", size);
  char *buffer = pages + page + (at_start ? 0 : span - size);
  memset(pages + page, 0xff, span);
  if (data)
    memcpy(buffer, data, size);
  if (is_const)
    mprotect(pages + page, span, PROT_READ);
  return buffer;
}

static size_t bytes_of(const Tensor *tensor) { return tensor_bytes(tensor->dtype, &tensor->shape); }

// What a program with sizes takes last: those of the inputs, with room for those of the outputs.
static size_t size_buffer_bytes(const Program *program) {
  return (size_t)(program_sizes(program).count + program_output_sizes(program).count) *
         sizeof(int64_t);
}

static int64_t *size_buffer(const Program *program, SizeValues sizes, bool at_start) {
  const Dims given = program_sizes(program);
  int64_t *buffer = guarded(program->ctx, NULL, size_buffer_bytes(program), at_start, false);
  for (int i = 0; i < given.count; i++)
    buffer[i] = dim_value(given.items[i], &sizes);
  return buffer;
}

static void take_output_sizes(const Program *program, const int64_t *buffer, Outcome *outcome) {
  buffer += program_sizes(program).count;
  for (int i = 0; i < program->outputs.count; i++) {
    const Shape *shape = &program->outputs.items[i].shape;
    for (int axis = 0; axis < shape->rank; axis++)
      if (shape_dim(shape, axis).extent)
        outcome->results.items[i].shape.dims[axis] = *buffer++;
  }
}

static Outcome run(const Sample *sample, Executable executable, SizeValues sizes,
                   const Outcome *expected, bool at_start) {
  const Program *program = sample->program;
  Context *ctx = program->ctx;
  const int inputs = program->inputs.count, outputs = program->outputs.count;
  void **buffers = NEW_ARRAY(ctx, void *, inputs + expected->results.count + 1);
  int count = inputs;
  for (int i = 0; i < inputs; i++) {
    Tensor input = sample->params.items[i];
    input.shape = shape_when(&program->inputs.items[i].shape, &sizes);
    buffers[i] = guarded(ctx, input.data, bytes_of(&input), at_start, true);
  }
  Outcome outcome = {0};
  for (int i = 0; i < expected->results.count; i++) {
    Tensor result = expected->results.items[i];
    const void *initial = i < outputs ? NULL : sample->params.items[inputs + i - outputs].data;
    // Only the outputs of later runs show what is in the state.
    if (i < outputs || program->variables.items[i - outputs].from_caller)
      result.data = buffers[count++] = guarded(ctx, initial, bytes_of(&result), at_start, false);
    PUSH(ctx, &outcome.results, result);
  }
  buffers[count] = size_buffer(program, sizes, at_start);
  const int64_t arena_bytes = round_up((int64_t)executable.infos[0]->arena_bytes, ARENA_ALIGN);
  executable.arena = guarded(ctx, NULL, (size_t)arena_bytes, at_start, false);
  outcome.status = executable_run(&executable, 0, buffers);
  take_output_sizes(program, buffers[count], &outcome);
  return outcome;
}

// The caller's variables can be looked at.
static void expose_state(Sample *sample) {
  Program *program = sample->program;
  for (int i = 0; i < program->variables.count; i++)
    program->variables.items[i].from_caller = !is_carried(sample, &program->variables.items[i]);
}

Tuning *sample_tune_at_random(Sample *sample, BuildOptions options) {
  Context *ctx = sample->program->ctx;
  expose_state(sample);
  Tuning *tuning = options.tuning = NEW(ctx, Tuning);
  tuning->ctx = ctx;
  for (Knob knob = 0; knob < KNOB_COUNT; knob++) {
    tuning_forget_plans(tuning);
    unit_build(ctx, target_resolve(ctx, options.triple, options.cpus), module_of(sample->program),
               &options);
    for (int i = 0; i < tuning->choices.count; i++) {
      Choice *choice = tuning->choices.items[i];
      const uint64_t hash = hash_bytes(choice->subject, strlen(choice->subject), knob);
      if (choice->knob == knob && choice->offered.count) {
        choice->is_set = true;
        choice->setting = choice->offered.items[hash % (uint64_t)choice->offered.count];
      }
    }
  }
  return tuning;
}

const Executable *sample_load(Sample *sample, const BuildOptions *options) {
  Context *ctx = sample->program->ctx;
  expose_state(sample);
  const Library library = library_build(ctx, module_of(sample->program), options);
  return executable_load(ctx, &library);
}

Outcome sample_execute(const Sample *sample, const Executable *executable, SizeValues sizes,
                       const Outcome *expected) {
  Context *ctx = sample->program->ctx;
  const ingot_info_v1 *info = executable->infos[0];
  Executable twin = *executable;
  twin.state = guarded(ctx, executable->state, info->state_bytes, true, false);
  const Outcome first = run(sample, twin, sizes, expected, true);
  const Outcome second = run(sample, *executable, sizes, expected, false);
  if (second.status)
    info->reset(executable->state);
  const char *difference = outcome_difference(ctx, &first, &second);
  if (difference)
    fail(ctx, "two runs differ: %s", difference);
  return second;
}

static void deliver(Sample *sample, const BuildOptions *options, UnitPaths paths) {
  Context *ctx = sample->program->ctx;
  expose_state(sample);
  const Unit *unit = unit_build(ctx, target_resolve(ctx, options->triple, options->cpus),
                                module_of(sample->program), options);
  Delivery delivery = {.ctx = ctx};
  deliver_unit(&delivery, unit, emit_header(unit, ""), paths, options);
  delivery_commit(&delivery);
}

void sample_write(Sample *sample, const BuildOptions *options, const char *prefix) {
  Context *ctx = sample->program->ctx;
  deliver(
      sample, options,
      (UnitPaths){.header = format(ctx, "%s.h", prefix), .source = format(ctx, "%s.c", prefix)});
}

const char *sample_build(Sample *sample, const BuildOptions *options) {
  Context *ctx = sample->program->ctx;
  const char *folder = temporary_folder(ctx).path;
  deliver(sample, options,
          (UnitPaths){.header = path_join(ctx, folder, "model.h"),
                      .object = path_join(ctx, folder, "model.o")});
  return folder;
}

// `more` ends with a null.
static void run_command(Context *ctx, const char *command, const char *const *more) {
  Strings words = split(ctx, command, " ");
  while (*more)
    PUSH(ctx, &words, *more++);
  const ProcessResult result = process_run(ctx, words, NULL);
  if (!result.succeeded)
    fail(ctx, "%s %s: %s", words.items[0], result.ending, result.printed);
}

const char *sample_link(Sample *sample, const BuildOptions *options, const char *linker) {
  Context *ctx = sample->program->ctx;
  const char *folder = sample_build(sample, options), *runner = path_join(ctx, folder, "runner");
  run_command(ctx, linker,
              (const char *[]){"-I", folder, TARGETS_FOLDER "/runner.c",
                               path_join(ctx, folder, "model.o"), "-o", runner, "-lm",
                               options->threads > 1 ? "-pthread" : NULL, NULL});
  return runner;
}

// The runner's files have every tensor with room for its bounds.
Outcome sample_execute_apart(const Sample *sample, const char *runner, const char *emulator,
                             SizeValues sizes) {
  const Program *program = sample->program;
  Context *ctx = program->ctx;
  const char *in = format(ctx, "%s.in", runner), *out = format(ctx, "%s.out", runner);
  Text params = text_new(ctx);
  for (int i = 0; i < sample->params.count; i++)
    text_append(&params, sample->params.items[i].data, bytes_of(&sample->params.items[i]));
  text_append(&params, size_buffer(program, sizes, true), size_buffer_bytes(program));
  file_write(ctx, in, text_string(&params), params.size);
  run_command(ctx, emulator, (const char *[]){runner, in, out, NULL});

  const uint8_t *next = file_read(ctx, out).data;
  Outcome outcome = outcome_new(program);
  memcpy(&outcome.status, next, sizeof(int32_t));
  next += sizeof(int32_t);
  for (int i = 0; i < outcome.results.count; i++) {
    Tensor *result = &outcome.results.items[i];
    const Shape bounds = result->shape;
    result->shape = (Shape){.rank = bounds.rank};
    memcpy(result->shape.dims, bounds.dims, sizeof bounds.dims);
    result->data = duplicate(ctx, next, bytes_of(result));
    next += bytes_of(result);
  }
  take_output_sizes(program, duplicate(ctx, next, size_buffer_bytes(program)), &outcome);
  return outcome;
}
