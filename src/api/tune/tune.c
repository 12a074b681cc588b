#include "api/tune/tune.h"

#include <string.h>

#include "toolchain/build.h"

static void check_measurable(Context *ctx, const ingot_job *job) {
  const Target *target = target_resolve(ctx, job->build.triple, job->build.cpus);
  if (!target->is_host)
    fail_as(
        ctx, FAILURE_USAGE,
        "--tune: code for %s cannot run on this machine\nhint: tune on such a machine, and give "
        "its file to --tuning here",
        target->triple);
  if (target->cpus.count > 1)
    fail_as(ctx, FAILURE_USAGE,
            "--tune measures one CPU\nhint: name it with --cpu; --tuning then reads the file for a "
            "build of several");
}

Tuning *job_tune(const ingot_job *job, const Module *module, const char *usual_path) {
  Context *ctx = module->ctx;
  BuildOptions options = job->build;
  if (job->tune.seconds && !job->tune.measures)
    fail_as(ctx, FAILURE_USAGE, "--tune-seconds needs --tune");
  if (!job->tune.measures && !job->tune.path)
    return NULL;
  options.tuning = NEW(ctx, Tuning);
  options.tuning->ctx = ctx;
  const char *path = job->tune.path ? job->tune.path : usual_path;
  if (!job->tune.measures || (path && is_file(path)))
    tuning_read(options.tuning, path);
  if (!job->tune.measures)
    return options.tuning;

  check_measurable(ctx, job);
  Delivery delivery = {.ctx = ctx};
  Output *file = path ? delivery_open(&delivery, path) : NULL; // fails before the time is spent
  tuning_search(job, module, &options);
  if (file) {
    const char *text = tuning_text(options.tuning);
    output_write(file, text, strlen(text));
    delivery_commit(&delivery);
  }
  return options.tuning;
}

void job_check_tuning(const ingot_job *job, const Tuning *tuning) {
  int set = 0, followed = 0;
  for (int i = 0; tuning && i < tuning->choices.count; i++) {
    set += tuning->choices.items[i]->is_set;
    followed += tuning->choices.items[i]->is_followed;
  }
  if (set && !followed && !job->tune.measures)
    warn(tuning->ctx, "%s: none of its choices is for this model, CPU and number of threads",
         job->tune.path);
}
