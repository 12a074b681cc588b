/* Calling a model in this process. A module is the compiled code, loaded, with an arena, the
 * model's state and storage for its variables. With several "signature" options it has an entry for
 * each, and the module itself stands for the first. */
#ifndef INGOT_MODULE_H
#define INGOT_MODULE_H

#include "ingot/job.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ingot_module ingot_module;

typedef enum {
  INGOT_INPUT = 0,
  INGOT_OUTPUT = 1,
  INGOT_VARIABLE = 2 /* one that the "variables" option, or a config, hands to the caller */
} ingot_role;

typedef struct {
  const char *name;
  const char *alias; /* a config's name for it, or null */
  ingot_type type;
  int rank;
  const int64_t *dims; /* where one varies, the most that it can be */
  size_t bytes;
  double scale; /* real = scale * (stored - zero_point); 0 if not quantised */
  int64_t zero_point;
} ingot_port;

typedef struct {
  const char *cpu; /* the variant that runs here, or "reference" */
  int threads;
  size_t arena_bytes, state_bytes, weight_bytes;
  double flops;    /* of one run, at the largest sizes */
  const char *gpu; /* the name of the one that runs a part of it, or null */
} ingot_facts;

typedef struct {
  const char *description;
  int source_count;
  const char *const *source_names, *const *source_ops; /* the model's nodes that it computes */
  double flops, bytes;                                 /* of one call */
  int64_t calls;                                       /* since the profile was last cleared */
  double seconds;                                      /* of those calls together */
} ingot_kernel;

/* Compiles and loads the job's model. The module is the caller's, and does not need the job. On
 * failure it is null. With the "reference" option it interprets the model and needs no compiler. */
INGOT_API ingot_status ingot_load(ingot_job *job, ingot_module **module);
INGOT_API void ingot_module_free(ingot_module *module);

/* An entry is used like a module, but is never freed. Entries share the arena, state, variables and
 * weights, so only one may run at a time. An index out of range gives null. */
INGOT_API int ingot_module_entry_count(const ingot_module *module);
INGOT_API ingot_module *ingot_module_entry(ingot_module *module, int index);
/* The key of the entry's signature; null if the module has no other entry. */
INGOT_API const char *ingot_module_key(const ingot_module *entry);

/* With the "weights-file" option: replaces the weights by those of a file that ingot_compile()
 * wrote with the same options. The state stays until a reset. If it fails, the old weights stay,
 * and the module's message says why. The file is mapped, so replace it only by renaming another
 * over it. */
INGOT_API ingot_status ingot_module_use_weights(ingot_module *module, const char *path);

/* What these return lasts as long as the module. An index out of range gives null. */
INGOT_API const ingot_facts *ingot_module_facts(const ingot_module *module);
INGOT_API int ingot_module_port_count(const ingot_module *module, ingot_role role);
INGOT_API const ingot_port *ingot_module_port(const ingot_module *module, ingot_role role,
                                              int index);
/* The variable's values, which the caller may read and write between runs. */
INGOT_API void *ingot_module_variable(ingot_module *module, int index);

/* With the "dim" option, dimensions vary from run to run. Each starts at its bound. Setting an
 * input's shape sets the sizes that it names, until it is set again. A shape that the input cannot
 * have gives INGOT_BAD_INPUT here; shapes that disagree give it when the module is run. */
INGOT_API ingot_status ingot_module_set_shape(ingot_module *module, int input, int rank,
                                              const int64_t *dims);
/* The name of the size that a dimension of an input has; null if it is fixed. */
INGOT_API const char *ingot_module_size_name(const ingot_module *module, int input, int axis);
/* An input as the next run will take it, or an output as the last run gave it. The result changes
 * with the next call for that port. */
INGOT_API const ingot_port *ingot_module_live_port(ingot_module *module, ingot_role role,
                                                   int index);
/* The room that an output needs in the next run: its shape for the inputs' shapes as they are set,
 * with a dimension that depends on data at its bound. The result changes as the last one's does. */
INGOT_API const ingot_port *ingot_module_output_room(ingot_module *module, int index);

/* Takes one row-major buffer for each input and output, aligned for its type. They are
 * dense at their live sizes, and an output needs the room that is given above. No output may
 * overlap another buffer. If the model rejects its input, the result is INGOT_BAD_INPUT. */
INGOT_API ingot_status ingot_module_run(ingot_module *module, const void *const *inputs,
                                        void *const *outputs);
/* Why the last run, or change of weights, failed. */
INGOT_API const char *ingot_module_message(const ingot_module *module);
/* Gives the state the values that it had when the module was loaded. Variables keep theirs. */
INGOT_API void ingot_module_reset(ingot_module *module);

/* With the "profile" option, a module times each of its kernels. Otherwise it lists none. */
INGOT_API int ingot_module_kernel_count(const ingot_module *module);
INGOT_API const ingot_kernel *ingot_module_kernel(ingot_module *module, int index);
INGOT_API void ingot_module_clear_profile(ingot_module *module);
/* Measures the float32 FLOP/s that one core reaches on nothing but multiply-adds, with the
 * module's vectors. It takes about 0.1 s, and gives 0 without the "profile" option. */
INGOT_API double ingot_module_measure_peak(const ingot_module *module);

#ifdef __cplusplus
}
#endif

#endif
