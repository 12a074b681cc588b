#include "toolchain/build.h"

#include <string.h>

#include "emit/names.h"
#include "emit/weights.h"
#include "emit/weights_file.h"
#include "gpu/gpu.h"
#include "plan/product.h"
#include "toolchain/compiler.h"
#include "toolchain/cuda.h"

enum { MOST_INLINE_BYTES = 4 << 20 };

static void check_options(Context *ctx, const BuildOptions *options) {
  if (!is_identifier(options->name))
    fail_as(ctx, FAILURE_USAGE, "--name: expected a C identifier, found '%s'", options->name);
  for (const char *at = options->weights_section; at && *at; at++)
    if (!strchr(".,$", *at) && !is_word_character(*at))
      fail_as(ctx, FAILURE_USAGE,
              "--weights-section: expected letters, digits and _.,$, found '%s'",
              options->weights_section);
}

static EntryPoint plan_entry(Unit *unit, const Entry *source, const BuildOptions *options) {
  EntryPoint entry = {.source = source};
  const bool shares = unit->target->cpus.count > 1 || unit->module->entries.count > 1;
  for (int i = 0; i < unit->target->cpus.count; i++) {
    PlanOptions choices = {.cpu = unit->target->cpus.items[i],
                           .shared_with = shares ? unit->target->cpus.items[0] : NULL,
                           .packs_quads = target_multiplies_quads(unit->target),
                           .threads = unit->threads,
                           .variables = entry_layouts(source, unit->variables),
                           .arena_limit = options->arena_limit,
                           .ports_in_arena = options->ports_in_arena,
                           .tuning = options->tuning,
                           .offload = options->offload,
                           .times_launches = options->profile,
                           .no_winograd = options->no_winograd};
    progress(unit->ctx, "planning for %s", choices.cpu->name);
    Plan *plan = plan_program(source->program, choices, &unit->pool);
    PUSH(unit->ctx, &entry.plans, plan);
  }
  return entry;
}

static bool has_byte_products(const Module *module) {
  for (int i = 0; i < module->entries.count; i++)
    if (multiplies_bytes(module->entries.items[i].program->body))
      return true;
  return false;
}

static void check_arena(const Unit *unit, const BuildOptions *options) {
  if (options->arena_limit > 0 && unit->arena_bytes > options->arena_limit)
    fail_as(unit->ctx, FAILURE_UNSUPPORTED,
            "--arena-limit: the model does not fit in %lld bytes\nhint: the least arena that Ingot "
            "finds for it has %lld",
            (long long)options->arena_limit, (long long)unit->arena_bytes);
  if (options->ports_in_arena && unit->target->cpus.count > 1)
    fail_as(unit->ctx, FAILURE_USAGE,
            "--io-in-arena: each CPU would have its own places\nhint: name one with --cpu");
  for (int i = 0; options->ports_in_arena && i < unit->entries.count; i++)
    if (unit->entries.items[i].most_rows)
      fail_as(
          unit->ctx, FAILURE_USAGE,
          "--io-in-arena: the arena cannot hold any count of rows\nhint: give --batch one size");
}

Unit *unit_build(Context *ctx, const Target *target, const Module *module,
                 const BuildOptions *options) {
  check_options(ctx, options);
  if (!has_byte_products(module))
    target = target_without_byte_products(ctx, target);
  Unit *unit = NEW(ctx, Unit);
  *unit =
      (Unit){.ctx = ctx,
             .name = options->name,
             .target = target,
             .module = module,
             .has_weights_file = options->weights_file,
             .threads = options->threads > 1 ? options->threads : 1,
             .has_pool = options->threads > 1 && !options->no_pool && target->system != SYSTEM_NONE,
             .is_profiled = options->profile,
             .offload = options->offload,
             .is_loaded = options->is_loaded,
             .weights_section = options->weights_section};
  if (unit->has_weights_file && unit->weights_section)
    fail_as(ctx, FAILURE_USAGE,
            "--weights-section: with --weights-file, the object has no weights");
  unit->variables = choose_layouts(module, unit->offload ? NULL : target->cpus.items[0]);
  for (int i = 0; i < module->entries.count; i++)
    PUSH(ctx, &unit->entries, plan_entry(unit, &module->entries.items[i], options));
  share_tables(ctx, &unit->pool);
  progress(ctx, "writing C");
  unit_describe(unit);
  check_arena(unit, options);
  if (unit->offload)
    generate_device_code(unit);
  unit_generate(unit);
  return unit;
}

Output *delivery_open(Delivery *delivery, const char *path) {
  folder_create(delivery->ctx, path_folder(delivery->ctx, path));
  Output *output = output_open(delivery->ctx, path);
  PUSH(delivery->ctx, &delivery->outputs, output);
  PUSH(delivery->ctx, &delivery->paths, path);
  return output;
}

void delivery_add(Delivery *delivery, const char *path, const char *text) {
  output_write(delivery_open(delivery, path), text, strlen(text));
}

void delivery_commit(Delivery *delivery) {
  outputs_commit(delivery->outputs.items, delivery->outputs.count);
}

const char *header_inclusion(Context *ctx, const char *path, const char *header) {
  const char *quoted = format(ctx, "\"%s\"", path_name(path));
  bool is_plain = string_equal(quoted, string_literal(ctx, path_name(path)));
  return is_plain ? format(ctx, "#include %s\n", quoted) : header;
}

// Plain C has no way to include a file of weights.
static bool inlines_weights(const Unit *unit) {
  return unit->weight_bytes <= MOST_INLINE_BYTES || unit->target->cpus.items[0]->lanes == 1;
}

// Returns the temporary path of the weights, if they get a file.
static const char *deliver_source(Delivery *delivery, const Unit *unit, const char *path,
                                  const char *header) {
  write_source(unit, delivery_open(delivery, path), path, header, inlines_weights(unit));
  if (inlines_weights(unit) || unit->has_weights_file)
    return NULL;
  Output *weights = delivery_open(delivery, format(unit->ctx, "%s" WEIGHTS_SUFFIX, path));
  write_packed_weights(unit, weights);
  return output_close(weights);
}

static const char *compile_empty_object(Context *ctx, const Compiler *compiler,
                                        const char *folder) {
  static const char source[] = "typedef int nothing;\n";
  Staged staged = {folder, path_join(ctx, folder, "empty.c"), .weights = NULL};
  file_write(ctx, staged.source, source, strlen(source));
  return compiler_run(ctx, compiler, staged, ARTIFACT_OBJECT);
}

static void deliver_objects(Delivery *delivery, const Unit *unit, UnitPaths paths,
                            const Compiler *compiler, const char *nvcc, const char *weights_file) {
  Context *ctx = unit->ctx;
  Output *object = delivery_open(delivery, paths.object);
  TemporaryFolder folder = temporary_folder(ctx);
  Staged staged = stage_unit(unit, compiler, folder.path, weights_file);
  const char *built = compiler_run(ctx, compiler, staged, ARTIFACT_OBJECT);
  output_copy(object, unit_has_cuda(unit)
                          ? link_with_cuda(unit, compiler, nvcc, built, ARTIFACT_OBJECT)
                          : built);
  const char *empty =
      paths.empty_objects.count ? compile_empty_object(ctx, compiler, folder.path) : NULL;
  for (int i = 0; i < paths.empty_objects.count; i++)
    output_copy(delivery_open(delivery, paths.empty_objects.items[i]), empty);
  cleanup_run(folder.removal);
}

void deliver_unit(Delivery *delivery, const Unit *unit, const char *header, UnitPaths paths,
                  const BuildOptions *options) {
  Context *ctx = unit->ctx;
  Compiler compiler =
      paths.object ? compiler_select(ctx, unit->target, options->compiler) : (Compiler){0};
  const char *weights_file = NULL;
  if (paths.header)
    delivery_add(delivery, paths.header, header);
  const char *inclusion = paths.header ? header_inclusion(ctx, paths.header, header) : header;
  if (paths.source)
    weights_file = deliver_source(delivery, unit, paths.source, inclusion);
  if (paths.source && unit_has_cuda(unit))
    delivery_add(delivery, format(ctx, "%su", paths.source), cuda_source(unit, inclusion));
  if (paths.object)
    deliver_objects(delivery, unit, paths, &compiler, options->nvcc, weights_file);
  if (unit->has_weights_file)
    write_weights_file(unit, delivery_open(delivery, paths.weights));
}
