// The life of a job, and the boundary at which failures become status codes.
#include "api/job.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"

static const ingot_type PUBLIC_TYPES[DT_COUNT] = {
    [DT_BOOL] = INGOT_BOOL,   [DT_I8] = INGOT_INT8,       [DT_I16] = INGOT_INT16,
    [DT_I32] = INGOT_INT32,   [DT_I64] = INGOT_INT64,     [DT_U8] = INGOT_UINT8,
    [DT_U16] = INGOT_UINT16,  [DT_U32] = INGOT_UINT32,    [DT_U64] = INGOT_UINT64,
    [DT_F16] = INGOT_FLOAT16, [DT_BF16] = INGOT_BFLOAT16, [DT_F32] = INGOT_FLOAT32,
    [DT_F64] = INGOT_FLOAT64, [DT_C64] = INGOT_COMPLEX64,
};

ingot_type public_type(DType dtype) { return PUBLIC_TYPES[dtype]; }

DType internal_type(ingot_type type) {
  for (int dtype = 0; dtype < DT_COUNT; dtype++)
    if (PUBLIC_TYPES[dtype] == type)
      return (DType)dtype;
  return DT_NONE;
}

const char *ingot_type_name(ingot_type type) {
  return internal_type(type) == DT_NONE ? NULL : dtype_name(internal_type(type));
}

const char *ingot_version(void) { return INGOT_VERSION; }

ingot_status status_of(FailureKind kind) {
  static const ingot_status statuses[] = {
      [FAILURE_NONE] = INGOT_OK,
      [FAILURE_INPUT] = INGOT_BAD_INPUT,
      [FAILURE_UNSUPPORTED] = INGOT_UNSUPPORTED,
      [FAILURE_USAGE] = INGOT_BAD_USAGE,
      [FAILURE_SYSTEM] = INGOT_SYSTEM_ERROR,
      [FAILURE_MEMORY] = INGOT_OUT_OF_MEMORY,
  };
  return statuses[kind];
}

ingot_job *ingot_job_new(void) {
  ingot_job *job = calloc(1, sizeof *job);
  if (job && (job->ctx = context_create())) {
    job->build.uses_cache = true;
    return job;
  }
  free(job);
  return NULL;
}

void ingot_job_free(ingot_job *job) {
  if (!job)
    return;
  context_destroy(job->ctx);
  free(job->message);
  free(job->text);
  free(job);
}

void ingot_job_listen(ingot_job *job, ingot_listener *listener, void *client) {
  if (job) {
    job->listener = listener;
    job->client = client;
  }
}

const char *ingot_job_message(const ingot_job *job) {
  if (!job || job->status == INGOT_OUT_OF_MEMORY)
    return "out of memory";
  return job->message ? job->message : "";
}

const char *ingot_job_text(const ingot_job *job) { return job && job->text ? job->text : ""; }

// `said` is the message of a failure, or the text of a success.
static ingot_status conclude(ingot_job *job, ingot_status status, const char *said) {
  char *copy = *said ? strdup(said) : NULL;
  free(job->message);
  free(job->text);
  job->message = status == INGOT_OK ? NULL : copy;
  job->text = status == INGOT_OK ? copy : NULL;
  job->status = *said && !copy ? INGOT_OUT_OF_MEMORY : status;
  return job->status;
}

static ingot_status conclude_failure(ingot_job *job, const Context *ctx) {
  return conclude(job, status_of(failure_kind(ctx)), failure_message(ctx));
}

ingot_status job_change(ingot_job *job, void (*work)(Context *ctx, void *argument),
                        void *argument) {
  if (!job)
    return INGOT_OUT_OF_MEMORY;
  return attempt(job->ctx, work, argument) ? conclude(job, INGOT_OK, "")
                                           : conclude_failure(job, job->ctx);
}

static void tell_warning(void *argument, const char *message) {
  const ingot_job *job = argument;
  job->listener(job->client, INGOT_WARNING, message);
}

static void tell_progress(void *argument, const char *stage) {
  const ingot_job *job = argument;
  job->listener(job->client, INGOT_PROGRESS, stage);
}

static bool wants_dump(void *argument, const char *stage) {
  const Strings *stages = &((const ingot_job *)argument)->dumps;
  for (int i = 0; i < stages->count; i++)
    if (string_equal(stages->items[i], stage) || string_equal(stages->items[i], "all"))
      return true;
  return false;
}

static void tell_dump(void *argument, const char *text) {
  const ingot_job *job = argument;
  job->listener(job->client, INGOT_DUMP, text);
}

void job_listen_to(const ingot_job *job, Context *ctx) {
  if (job->listener)
    context_listen(ctx,
                   (Listener){tell_warning, tell_progress, (void *)job, wants_dump, tell_dump});
}

typedef struct {
  Action action;
  void (*work)(Action *action, void *argument);
  void *argument;
} Performance;

static void perform(Context *ctx, void *argument) {
  Performance *performance = argument;
  Cleanup *restoring = use_c_locale(ctx);
  performance->work(&performance->action, performance->argument);
  cleanup_run(restoring);
}

ingot_status job_perform(ingot_job *job, void (*work)(Action *action, void *argument),
                         void *argument) {
  if (!job)
    return INGOT_OUT_OF_MEMORY;
  Context *ctx = context_create();
  if (!ctx)
    return conclude(job, INGOT_OUT_OF_MEMORY, "");
  job_listen_to(job, ctx);
  job->signatures_are_used = true;
  Performance performance = {{.ctx = ctx, .job = job, .text = text_new(ctx)}, work, argument};
  ingot_status status = attempt(ctx, perform, &performance)
                            ? conclude(job, INGOT_OK, text_string(&performance.action.text))
                            : conclude_failure(job, ctx);
  if (status == INGOT_OK && performance.action.keeps_context)
    context_listen(ctx, (Listener){0});
  else
    context_destroy(ctx);
  return status;
}

void job_commit(const ingot_job *job, Delivery *delivery) {
  if (job->side_path && job->side_text)
    delivery_add(delivery, job->side_path, job->side_text);
  delivery_commit(delivery);
}
