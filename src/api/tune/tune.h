// --tune measures the planner's choices, and --tuning keeps and reads what it found.
#ifndef INGOT_API_TUNE_TUNE_H
#define INGOT_API_TUNE_TUNE_H

#include "api/job.h"
#include "plan/tuning.h"

// The tuning of an optimised module, read or measured; null if the job asks for neither. What is
// measured goes to the job's file, or else to `usual_path` unless that is null.
Tuning *job_tune(const ingot_job *job, const Module *module, const char *usual_path);
// Once the module is planned: warns if the job's file made no difference to it.
void job_check_tuning(const ingot_job *job, const Tuning *tuning);

// file.c
void tuning_read(Tuning *tuning, const char *path);
const char *tuning_text(const Tuning *tuning);

// search.c: sets the choices that this machine shows to be faster than the cost model's.
void tuning_search(const ingot_job *job, const Module *module, const BuildOptions *options);

#endif
