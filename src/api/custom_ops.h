// The options "custom-op" and "link".
#ifndef INGOT_API_CUSTOM_OPS_H
#define INGOT_API_CUSTOM_OPS_H

#include "api/job.h"

// From "OP=FUNCTION[,RESULT]...". False if the text has another form.
bool job_add_custom_op(ingot_job *job, const char *text);

// The job's custom ops, each with its code if the job has that. It lasts as the context does.
CustomOps job_link(Context *ctx, const ingot_job *job);
// One that names a device, or a partition of it, is for api/callbacks.c.
void warn_of_unused_custom_ops(const ingot_job *job, const Module *module);

#endif
