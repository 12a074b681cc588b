// ingot_compile(): the whole way from a model to files.
#include "ingot/compile.h"

#include "api/devices.h"
#include "api/quantize.h"
#include "api/rows.h"
#include "api/summary.h"
#include "api/tune/tune.h"
#include "base/words.h"
#include "emit/class.h"
#include "emit/names.h"
#include "emit/programs.h"
#include "passes/passes.h"
#include "toolchain/build.h"

enum { EMIT_PRINTABLE = EMIT_IR | EMIT_LOWERED_IR | EMIT_DOT };

typedef struct {
  Context *ctx;
  const ingot_job *job;
  const char *prefix;
  unsigned emit;
  const char *lowered_ir, *ir;
  const TestCase *test_case;
  const Quantizing *quantizing;
} Compilation;

// The programs need the model beside them, and an object needs its header.
static unsigned kinds_to_emit(const ingot_job *job) {
  unsigned asked = job->build.emit;
  bool needs_model = !asked || (asked & (EMIT_TEST | EMIT_BENCHMARK));
  if (needs_model && !(asked & (EMIT_C | EMIT_OBJECT)))
    asked |= EMIT_C | EMIT_OBJECT;
  return asked | (job->ir_path ? EMIT_IR : 0) | (job->test_path ? EMIT_TEST : 0) |
         (job->benchmark_path ? EMIT_BENCHMARK : 0);
}

static const char *module_text(const Module *module) {
  Text text = text_new(module->ctx);
  module_print(module, &text);
  return text_string(&text);
}

// With any count of rows, the test is of one.
static Module *prepare_module(Compilation *compilation) {
  const ingot_job *job = compilation->job;
  const unsigned emit = compilation->emit;
  Module *module = job_lower(compilation->ctx, job);
  const bool is_summarized = emit & (EMIT_C | EMIT_OBJECT);
  compilation->quantizing =
      job_quantize(job, module, is_summarized ? MEASURE_OUTPUTS : MEASURE_NOTHING);
  if (emit & EMIT_LOWERED_IR)
    compilation->lowered_ir = module_text(module);
  if (emit & EMIT_TEST) {
    job_prepare_to_evaluate(job, module);
    compilation->test_case = test_case_for(module);
  }
  if (job->most_rows)
    module = lower_for_rows(job, module);
  job_optimize(job, module);
  if (job->drops_unused_inputs && !job->most_rows)
    drop_unused_inputs(only_program(module));
  if (emit & EMIT_IR)
    compilation->ir = module_text(module);
  return module;
}

static const char *path_for(const Compilation *compilation, const char *given, const char *ending) {
  return given ? given : format(compilation->ctx, "%s%s", compilation->prefix, ending);
}

static void deliver_code(const Compilation *compilation, Delivery *delivery, const Unit *unit) {
  const ingot_job *job = compilation->job;
  UnitPaths paths = job->paths;
  paths.header = path_for(compilation, paths.header, ".h");
  paths.source = compilation->emit & EMIT_C ? path_for(compilation, NULL, ".c") : NULL;
  paths.object = compilation->emit & EMIT_OBJECT ? path_for(compilation, paths.object, ".o") : NULL;
  paths.weights = path_for(compilation, NULL, WEIGHTS_SUFFIX);
  const char *header =
      emit_header(unit, job->build.cpp_class.name ? emit_class(unit, &job->build.cpp_class) : "");
  deliver_unit(delivery, unit, header, paths, &job->build);
  // A program with a path of its own may not be beside the header.
  const char *inclusion = job->test_path || job->benchmark_path
                              ? emit_header(unit, "")
                              : header_inclusion(unit->ctx, paths.header, header);
  const ModelPlace place = {inclusion, paths.weights};
  if (compilation->emit & EMIT_TEST)
    write_test(unit, delivery_open(delivery, path_for(compilation, job->test_path, "_test.c")),
               place, compilation->test_case);
  if (compilation->emit & EMIT_BENCHMARK)
    write_benchmark(
        unit, delivery_open(delivery, path_for(compilation, job->benchmark_path, "_benchmark.c")),
        place);
}

static void print_ir(Action *action, Compilation *compilation) {
  if (compilation->emit & ~(unsigned)EMIT_PRINTABLE)
    fail_as(action->ctx, FAILURE_USAGE, "say where the files go: -o PREFIX");
  prepare_module(compilation);
  text_puts(&action->text, compilation->lowered_ir ? compilation->lowered_ir : "");
  text_puts(&action->text, compilation->ir ? compilation->ir : "");
  if (compilation->emit & EMIT_DOT)
    text_puts(&action->text, job_dot(action->ctx, action->job));
}

static void write_files(Action *action, Compilation *compilation) {
  Context *ctx = action->ctx;
  BuildOptions options = action->job->build;
  const char *last_part = path_name(compilation->prefix);
  if (!*last_part || string_equal(last_part, ".") || string_equal(last_part, ".."))
    fail_as(ctx, FAILURE_USAGE,
            "-o: expected a prefix for the files' names, such as '%s', found '%s'",
            path_join(ctx, compilation->prefix, "model"), compilation->prefix);
  if (!options.name)
    options.name = is_identifier(last_part) ? last_part : identifier_from(ctx, last_part, "model");
  options.profile = false;
  const Target *target = target_resolve(ctx, options.triple, options.cpus);
  Module *module = prepare_module(compilation);
  Delivery delivery = {.ctx = ctx};
  if (compilation->emit & (EMIT_C | EMIT_OBJECT)) {
    options.offload = job_offload(action->job, &module, options.name);
    options.tuning = job_tune(action->job, module, path_for(compilation, NULL, ".tuning"));
    const Unit *unit = unit_build(ctx, target, module, &options);
    job_check_tuning(action->job, options.tuning);
    deliver_code(compilation, &delivery, unit);
    print_summary(&action->text, unit, compilation->quantizing);
  }
  if (compilation->lowered_ir)
    delivery_add(&delivery, path_for(compilation, NULL, ".lowered.ir"), compilation->lowered_ir);
  if (compilation->ir)
    delivery_add(&delivery, path_for(compilation, action->job->ir_path, ".ir"), compilation->ir);
  if (compilation->emit & EMIT_DOT)
    delivery_add(&delivery, path_for(compilation, NULL, ".dot"), job_dot(ctx, action->job));
  text_printf(&action->text, "wrote %s\n", join(ctx, delivery.paths, ", "));
  job_commit(action->job, &delivery);
}

static void compile(Action *action, void *prefix) {
  Compilation compilation = {action->ctx, action->job, prefix, .emit = kinds_to_emit(action->job)};
  if (prefix)
    write_files(action, &compilation);
  else
    print_ir(action, &compilation);
}

ingot_status ingot_compile(ingot_job *job, const char *prefix) {
  return job_perform(job, compile, (void *)prefix);
}
