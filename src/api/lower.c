// From a job to a module, through the front end that its model needs.
#include "api/custom_ops.h"
#include "api/entries.h"
#include "api/front_ends.h"
#include "api/job.h"
#include "api/sizes.h"
#include "passes/passes.h"
#include "target/target.h"

static void need_file(Context *ctx, const ingot_job *job) {
  if (!job->request.path)
    fail_as(ctx, FAILURE_USAGE, "the job has no model: set its \"model\" option");
}

static void refuse_signatures(Context *ctx, int count) {
  if (count > 1)
    fail_as(ctx, FAILURE_USAGE, "--signature: only compiling and running take several");
}

const Request *job_file_request(Context *ctx, const ingot_job *job) {
  need_file(ctx, job);
  refuse_signatures(ctx, job->signatures.count);
  return &job->request;
}

Program *only_program(const Module *module) {
  refuse_signatures(module->ctx, module->entries.count);
  return module->entries.items[0].program;
}

void job_refuse_batch_sizes(Context *ctx, const ingot_job *job) {
  if (job->most_rows)
    fail_as(ctx, FAILURE_USAGE, "--batch: only compiling to files takes several sizes");
}

static Module *lower(Context *ctx, const ingot_job *job, Request *request) {
  if (!request->path && job->source.lower)
    return module_of(job->source.lower(ctx, request, job->source.data));
  need_file(ctx, job);
  progress(ctx, "reading %s", request->path);
  const ModelFile file = model_file_open(ctx, request->path);
  const FrontEnd *front_end = format_of(&file)->front_end;
  request->path = file.path; // so that the search for it, which may warn, is not repeated
  return lower_entries(ctx, front_end, front_end->open(ctx, &file, request), request,
                       job->signatures);
}

static bool has_batch(const Module *module, int64_t batch) {
  for (int i = 0; i < module->entries.count; i++) {
    const Program *program = module->entries.items[i].program;
    for (int k = 0; k < program->inputs.count; k++)
      if (program->inputs.items[k].shape.dims[0] == batch)
        return true;
  }
  return false;
}

Module *job_lower(Context *ctx, const ingot_job *job) {
  return job_lower_as(ctx, job, job->request);
}

Module *job_lower_as(Context *ctx, const ingot_job *job, Request given) {
  Request *request = duplicate(ctx, &given, sizeof given);
  request->weights_file = job->build.weights_file;
  request->custom_ops = job_link(ctx, job);

  resolve_sizes(ctx, request);
  Module *module = lower(ctx, job, request);
  check_sizes_were_used(request, module);
  warn_of_unused_custom_ops(job, module);

  if (job->request.batch > 1 && !has_batch(module, request->batch))
    warn(ctx, "--batch changes nothing: no input has an unknown leading dimension");
  return module;
}

static void transform(const ingot_job *job, Module *module,
                      void (*pass)(Program *, const Target *)) {
  const Target *target = target_resolve(module->ctx, job->build.triple, job->build.cpus);
  for (int i = 0; i < module->entries.count; i++)
    pass(module->entries.items[i].program, target);
  module_link(module);
}

void job_optimize(const ingot_job *job, Module *module) {
  progress(module->ctx, "optimising");
  transform(job, module, optimize);
}

void job_prepare_to_evaluate(const ingot_job *job, Module *module) {
  transform(job, module, lower_quantization);
}

const SourceModel *job_list_ops(Context *ctx, const ingot_job *job) {
  const Request *request = &job->request;
  if (!request->path)
    fail_as(ctx, FAILURE_USAGE, "only a model in a file can be placed or drawn");
  refuse_signatures(ctx, job->signatures.count);
  progress(ctx, "reading %s", request->path);
  const ModelFile file = model_file_open(ctx, request->path);
  return format_of(&file)->front_end->list_ops(ctx, request);
}
