// ingot_place() and ingot_report().
#include "ingot/place.h"

#include <string.h>

#include "api/devices.h"
#include "api/quantize.h"
#include "api/tune/tune.h"
#include "base/words.h"

#include "toolchain/build.h"

typedef struct {
  const ingot_job *job;
  Placement *placement;
  bool wants_kernels;
  Report report;
} Study;

static void compile(Context *ctx, void *argument) {
  Study *study = argument;
  BuildOptions options = study->job->build;
  options.name = "model";
  options.profile = study->job->measures;
  options.uses_cache = false;
  Module *module = job_lower(ctx, study->job);
  const Quantizing *quantizing = job_quantize(study->job, module, MEASURE_LAYERS);
  if (quantizing)
    study->report.losses = layer_losses(quantizing);
  job_optimize(study->job, module);
  module = module_of(only_program(module));
  if (!study->wants_kernels && !study->job->measures) {
    fit_to_kernels(study->job, study->placement, module);
    return;
  }
  options.tuning = job_tune(study->job, module, NULL);

  const Unit *unit;
  if (study->job->measures) {
    const Library library = library_build(ctx, module, &options);
    study->report.profile = measure_cpu(study->placement, &library);
    study->report.plan = library_plan(&library, 0);
    unit = library.unit;
  } else {
    unit = unit_build(ctx, target_resolve(ctx, options.triple, options.cpus), module, &options);
    study->report.plan = unit->entries.items[0].plans.items[0];
  }
  job_check_tuning(study->job, options.tuning);
  study->report.weight_bytes = unit->weight_bytes;
  fit_to_kernels(study->job, study->placement, module);
}

// The last two parts of the path: enough to tell the model, and little about its owner's machine.
static const char *title_of(Context *ctx, const char *path) {
  Strings parts = split(ctx, path, "/");
  if (parts.count > 2)
    parts = (Strings){parts.items + parts.count - 2, 2, 2};
  return join(ctx, parts, "/");
}

// A model that cannot be compiled can still be placed, by its ops' types, and drawn, but not
// measured.
static Report study_model(Context *ctx, const ingot_job *job, bool wants_kernels) {
  job_refuse_batch_sizes(ctx, job);
  Placement *placement = placement_estimate(ctx, job_list_ops(ctx, job), &job->place);
  Study study = {job,
                 placement,
                 wants_kernels,
                 {.title = title_of(ctx, job->request.path), .placement = placement}};
  if (job->measures) {
    compile(ctx, &study);
  } else if (wants_kernels && !attempt(ctx, compile, &study)) {
    if (failure_kind(ctx) != FAILURE_UNSUPPORTED)
      fail_again(ctx);
    study.report.problem = failure_message(ctx);
    warn(ctx, "there are no kernels to show: %s", study.report.problem);
  } else if (!wants_kernels && has_gpu(placement) && !attempt(ctx, compile, &study)) {
    if (failure_kind(ctx) != FAILURE_UNSUPPORTED && failure_kind(ctx) != FAILURE_INPUT)
      fail_again(ctx);
  }

  placement_decide(ctx, placement, &job->place);
  return study.report;
}

static void write_whole(Context *ctx, const char *path, Bytes bytes) {
  Delivery delivery = {.ctx = ctx};
  output_write(delivery_open(&delivery, path), bytes.data, bytes.size);
  delivery_commit(&delivery);
}

static void place(Action *action, void *path) {
  Context *ctx = action->ctx;
  const Placement *placement = study_model(ctx, action->job, false).placement;
  (action->job->json ? placement_print_json : placement_print)(&action->text, placement);
  if (path)
    write_whole(ctx, path, placement_metadata(ctx, placement));
  if (path && !action->job->json)
    text_printf(&action->text, "wrote %s\n", (const char *)path);
}

ingot_status ingot_place(ingot_job *job, const char *metadata_path) {
  return job_perform(job, place, (void *)metadata_path);
}

const char *job_dot(Context *ctx, const ingot_job *job) {
  const Report report = study_model(ctx, job, true);
  return report_dot(ctx, &report);
}

static const char *job_html(Context *ctx, const ingot_job *job) {
  const Report report = study_model(ctx, job, true);
  return report_html(ctx, &report);
}

static void draw(Action *action, void *path) {
  Context *ctx = action->ctx;
  const bool is_dot = action->job->build.emit & EMIT_DOT;
  const char *picture = (is_dot ? job_dot : job_html)(ctx, action->job);
  if (path)
    write_whole(ctx, path, (Bytes){(const uint8_t *)picture, strlen(picture)});
  text_puts(&action->text, path ? format(ctx, "wrote %s\n", (const char *)path) : picture);
}

ingot_status ingot_report(ingot_job *job, const char *path) {
  return job_perform(job, draw, (void *)path);
}
