/* The ops that can be compiled. */
#ifndef INGOT_OPS_H
#define INGOT_OPS_H

#include "ingot/job.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  INGOT_OPS_NAMES = 0,      /* a line for each op: its name, then its family */
  INGOT_OPS_SIGNATURES = 1, /* the same with tabs, and with the signature and attributes between */
  INGOT_OPS_MARKDOWN = 2,   /* a table, by family */
  INGOT_OPS_TFLITE = 3,     /* the builtin ops of .tflite models instead, a name on each line */
  INGOT_OPS_ONNX = 4,       /* likewise those of ONNX */
  INGOT_OPS_STABLEHLO = 5   /* and of StableHLO, with the custom calls */
} ingot_ops_format;

/* The list becomes the job's text. */
INGOT_API ingot_status ingot_list_ops(ingot_job *job, ingot_ops_format format);

/* The job's text becomes ops_to_register.h, for a selective build of TensorFlow with the ops of a
 * comma-separated list, or with null, all of them. */
INGOT_API ingot_status ingot_registration_header(ingot_job *job, const char *ops);

#ifdef __cplusplus
}
#endif

#endif
