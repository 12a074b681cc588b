// The inside of an ingot_job, for the files that implement the API.
//
// Each call that does real work is an action: it gets a context of its own, so that a job which
// lives long holds on to no model, mapping or temporary file.
#ifndef INGOT_API_JOB_H
#define INGOT_API_JOB_H

#include "base/map.h"
#include "ingot/job.h"
#include "ir/module.h"
#include "ir/request.h"
#include "place/place.h"
#include "quantizer/options.h"
#include "tf/rewrite/rewrite.h"
#include "toolchain/build.h"

// A model that is not a file, such as a traced function.
typedef struct {
  Program *(*lower)(Context *ctx, const Request *request, const void *data);
  const void *data;
} ModelSource;

struct ingot_job {
  Context *ctx; // holds the options
  Request request;
  Map feed_places;          // among the request's feeds, by tensor_name_key()
  Strings signatures;       // the request has the first
  bool signatures_are_used; // by an action, so the next one that is set starts a new list
  ModelSource source;       // used when the request has no path
  int64_t most_rows;        // the largest of several batch sizes; else 0
  Strings links;            // files with the code of custom ops
  Map functions;            // those whose code was given instead, by name
  QuantizeOptions quantize;
  BuildOptions build;
  struct {
    bool measures;
    int64_t seconds;
    const char *path;
  } tune;
  UnitPaths paths;                                  // these replace the ones that a prefix gives
  const char *ir_path, *test_path, *benchmark_path; // each also asks for its file
  const char *side_path, *side_text;                // a file that is committed with the others
  bool drops_unused_inputs;
  bool reference;
  Strings dumps; // names of passes, "plan" or "all"
  RewriteOptions rewrite;
  const char *text_format; // "true", "false", or null to go by the file's name
  bool json;
  PlaceOptions place;
  bool measures;
  struct {
    Strings named;
    const char *excluded; // a regular expression
    bool are_printed;
  } tensors; // of a checkpoint
  ingot_listener *listener;
  void *client;
  ingot_status status;
  char *message, *text; // from malloc(), or null
};

typedef struct {
  Context *ctx;
  const ingot_job *job;
  Text text;          // becomes ingot_job_text()
  bool keeps_context; // on success, something that the work made now owns the context
} Action;

ingot_status job_perform(ingot_job *job, void (*work)(Action *action, void *argument),
                         void *argument);
// Runs `work` in the job's own context.
ingot_status job_change(ingot_job *job, void (*work)(Context *ctx, void *argument), void *argument);

void job_add_feed(ingot_job *job, Feed feed); // an array's is merged with what was stated

// The job's request, which must name a file and at most one signature.
const Request *job_file_request(Context *ctx, const ingot_job *job);
void job_refuse_batch_sizes(Context *ctx, const ingot_job *job); // for what takes only one

// The job's model, not yet optimised.
Module *job_lower(Context *ctx, const ingot_job *job);
Module *job_lower_as(Context *ctx, const ingot_job *job, Request given); // in place of its own
void job_optimize(const ingot_job *job, Module *module);
// So that the reference evaluator gives what the optimised module will.
void job_prepare_to_evaluate(const ingot_job *job, Module *module);
Program *only_program(const Module *module); // for what takes only one signature
// Its ops as the file has them, and their graph for Graphviz.
const SourceModel *job_list_ops(Context *ctx, const ingot_job *job);
const char *job_dot(Context *ctx, const ingot_job *job);

// Adds the job's side file, if it has one, and commits the delivery.
void job_commit(const ingot_job *job, Delivery *delivery);

// Passes the context's warnings, progress and dumps to the job's listener.
void job_listen_to(const ingot_job *job, Context *ctx);

ingot_status status_of(FailureKind kind);
ingot_type public_type(DType dtype);
DType internal_type(ingot_type type); // DT_NONE if it is no type

#endif
