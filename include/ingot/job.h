/* A job is a model, the options to apply to it, and the outcome of the last call that used them:
 *
 *   ingot_job *job = ingot_job_new();
 *   if (ingot_job_set(job, "model", "kws.pb") || ingot_compile(job, "out/kws"))
 *     fprintf(stderr, "%s\n", ingot_job_message(job));
 *   ingot_job_free(job);
 */
#ifndef INGOT_JOB_H
#define INGOT_JOB_H

#include <stddef.h>
#include <stdint.h>

#include "ingot/custom_op.h"

#ifdef __GNUC__
#define INGOT_API __attribute__((visibility("default")))
#else
#define INGOT_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  INGOT_OK = 0,
  INGOT_BAD_INPUT = 1,    /* a bad model, array or file */
  INGOT_UNSUPPORTED = 2,  /* a sound model that cannot be compiled */
  INGOT_BAD_USAGE = 3,    /* options or calls that make no sense */
  INGOT_SYSTEM_ERROR = 4, /* the disk, the C compiler, or an interrupt */
  INGOT_OUT_OF_MEMORY = 5
} ingot_status;

/* The numbers are those of TensorFlow's DataType. A bool is one byte, 0 or 1. */
typedef enum {
  INGOT_NO_TYPE = 0,
  INGOT_FLOAT32 = 1,
  INGOT_FLOAT64 = 2,
  INGOT_INT32 = 3,
  INGOT_UINT8 = 4,
  INGOT_INT16 = 5,
  INGOT_INT8 = 6,
  INGOT_COMPLEX64 = 8,
  INGOT_INT64 = 9,
  INGOT_BOOL = 10,
  INGOT_BFLOAT16 = 14,
  INGOT_UINT16 = 17,
  INGOT_FLOAT16 = 19,
  INGOT_RESOURCE = 20, /* a variable's handle, and a list: only inside a traced function */
  INGOT_VARIANT = 21,
  INGOT_UINT32 = 22,
  INGOT_UINT64 = 23
} ingot_type;

typedef enum {
  INGOT_WARNING = 0,
  INGOT_PROGRESS = 1,        /* a stage of the work begins */
  INGOT_STANDARD_OUTPUT = 2, /* a piece of what ingot_tool_run() prints */
  INGOT_STANDARD_ERROR = 3,
  INGOT_DUMP = 4 /* whole lines, that the option "dump" asked for */
} ingot_event;

/* The text lasts until the listener returns. Ignore events that you do not know. */
typedef void ingot_listener(void *client, ingot_event event, const char *text);

typedef struct ingot_job ingot_job;

typedef struct {
  const char *name;
  const char *group;    /* what it bears on, such as "model", "code" or "compile" */
  const char *argument; /* what help calls its value; null for a switch */
  const char *help;     /* for a switch that is on by default, what turning it off does */
  int repeats;          /* its values accumulate */
  int is_on_by_default;
} ingot_option;

INGOT_API const char *ingot_version(void);
INGOT_API const char *ingot_type_name(ingot_type type); /* NumPy's name; null if it is no type */
/* Every option of a job, in the order of the command's help; null past the last. */
INGOT_API const ingot_option *ingot_option_at(int index);

/* Null when out of memory. Every function takes a null job, and then reports that. */
INGOT_API ingot_job *ingot_job_new(void);
INGOT_API void ingot_job_free(ingot_job *job);

/* Sets an option by its name on the command line, without the dashes: "feed", "cpu". The model's
 * path is "model". A switch takes "true" or "false". Options that may be repeated accumulate;
 * for any other, the new value replaces the old. */
INGOT_API ingot_status ingot_job_set(ingot_job *job, const char *option, const char *value);

/* Says that an array like this will be passed as `name`. It is a "feed" whose type yields to the
 * model's own, and which gives way to whatever a "feed" of that name says. */
INGOT_API ingot_status ingot_job_expect_array(ingot_job *job, const char *name, ingot_type type,
                                              int rank, const int64_t *dims);

/* Gives the code of a function that a "custom-op" names, in place of a "link". The job, and each
 * module that it loads, keep the pointer. */
INGOT_API ingot_status ingot_job_define(ingot_job *job, const char *name,
                                        ingot_custom_op_v1 *function);

/* The job keeps both pointers. A null listener hears nothing. */
INGOT_API void ingot_job_listen(ingot_job *job, ingot_listener *listener, void *client);

/* Why the last call failed, and what it had to say if it succeeded, such as the summary of a
 * compilation. Neither is null, and both last until the next call that takes the job. */
INGOT_API const char *ingot_job_message(const ingot_job *job);
INGOT_API const char *ingot_job_text(const ingot_job *job);

#ifdef __cplusplus
}
#endif

#endif
