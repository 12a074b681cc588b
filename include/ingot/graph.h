/* Looking into a model, and rewriting a TensorFlow graph. These take models whose ops cannot be
 * compiled, too. Each leaves what it has to say as the job's text. */
#ifndef INGOT_GRAPH_H
#define INGOT_GRAPH_H

#include "ingot/job.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Signatures, ops, parameter counts, and whether the model compiles with the job's options. With
 * the "json" option the text is JSON. */
INGOT_API ingot_status ingot_show(ingot_job *job);

/* Lists the tensors of a checkpoint that the options "tensor" and "exclude" choose, with the values
 * of those named by "tensor", or with "print" of all. It needs no model. */
INGOT_API ingot_status ingot_show_checkpoint(ingot_job *job, const char *path);

/* The model's ops, inside functions too, one a line and sorted. */
INGOT_API ingot_status ingot_list_model_ops(ingot_job *job);

/* JSON, with "version" 1. "signatures" lists the keys that the option "signature" takes. "tensors"
 * lists those of the main graph in the order of computing, each with its "name" as "fetch" takes
 * it, its "dtype" (null unless it is an array), whether it is "constant", and the "op" that makes
 * it. */
INGOT_API ingot_status ingot_list_signatures(ingot_job *job);
INGOT_API ingot_status ingot_list_tensors(ingot_job *job);

/* Looks for the ops of a comma-separated list, or with null for WriteFile, ReadFile and PrintV2.
 * Stores how many of them the model has. */
INGOT_API ingot_status ingot_scan(ingot_job *job, const char *denylist, int *found);

/* Adds an event file with the model's graph to the folder, which is made if need be. */
INGOT_API ingot_status ingot_tensorboard(ingot_job *job, const char *folder);

/* These write a GraphDef: as text with the "text" option, or if the path ends in .pbtxt and that
 * option is not set. Stripping makes placeholders of the feeds and keeps what the fetches need.
 * Freezing also makes constants of variables. Optimizing also drops what only training needs, and
 * folds constants and batch norms. */
INGOT_API ingot_status ingot_strip(ingot_job *job, const char *path);
INGOT_API ingot_status ingot_freeze(ingot_job *job, const char *path);
INGOT_API ingot_status ingot_optimize(ingot_job *job, const char *path);

/* Writes the model's GraphDef, MetaGraphDef or SavedModel file unchanged, in binary or as text. */
INGOT_API ingot_status ingot_convert(ingot_job *job, const char *path);

#ifdef __cplusplus
}
#endif

#endif
