// A unit is one generated header and source file: a module's plans, their weights, and the C
// interface in front of them. unit.c derives the interface; header.c and source.c print it.
#ifndef INGOT_EMIT_UNIT_H
#define INGOT_EMIT_UNIT_H

#include "base/file.h"
#include "emit/code.h"
#include "emit/devices.h"
#include "ir/module.h"
#include "plan/plan.h"

enum { POOL_BYTES = 1024 }; // room for the pool_storage of runtime/threads.h

typedef enum { ROLE_INPUT, ROLE_OUTPUT, ROLE_VARIABLE, ROLE_STATE } Role;

// A port or variable as C sees it: a parameter of the run functions, or a member of the state.
typedef struct {
  Role role;
  const Port *port;
  const char *name;  // in the header
  const char *local; // in the source, where it is a word that cannot clash
  bool is_const;
  int64_t row_count;        // elements a row, if it has rows; else 0
  const Variable *variable; // of a member of the state, as it is stored
  const char *form;         // how the member holds its value, unless that is row-major
  const Weight *initial;    // what a reset stores in the member; null for zeros and for the seed
} Argument;

typedef Array(const Argument *) Arguments;

// A member of an entry's struct of sizes. Those that the caller gives come first.
typedef struct {
  const char *name, *meaning;
  Dim dim;
  bool is_given;
} SizeMember;

// An entry of the module as C sees it.
typedef struct {
  const Entry *source;
  Array(Plan *) plans; // one for each of the target's CPUs

  // unit_describe() fills these in.
  const char *prefix;  // of its own names: "decode_", or "" if it is the only entry
  const char *name;    // the unit's, followed by the entry's own
  Arguments arguments; // in the order of a body's parameters
  int counts[ROLE_STATE + 1];
  Array(SizeMember) sizes;
  int64_t most_rows;      // that its body takes at once, if callers may pass any number; else 0
  const int *error_codes; // the unit's code for each of the program's errors
} EntryPoint;

// Where each weight lies behind the base pointer.
typedef struct {
  const int64_t *offsets; // by the weight's index
  int64_t bytes;
  // Tables that only a weights file has; see weights_file.c.
  const Weight *stored_members, *quantization;
} WeightLayout;

typedef struct {
  Context *ctx;
  const char *name;
  const Target *target;
  const Module *module;
  const VariableLayout *variables; // of each of the module's
  int threads;                     // 1: none
  bool has_pool, is_profiled;
  bool is_loaded;        // into this process, and so never linked
  bool has_weights_file; // the caller hands the weights over at run time
  const char *weights_section;
  const Offload *offload; // null without devices
  Array(EntryPoint) entries;
  WeightPool pool;

  // unit_describe() fills these in.
  const char *macro; // the name in capitals
  Arguments members; // of the state
  Strings errors;    // for codes from 1
  int cpu_error;     // the code for a machine that can run no variant, or 0
  int size_error;    // the code for a size out of range, if there are any
  int device_error;  // the first of the three codes of devices, if there are any
  bool has_floats;   // if not, a run leaves the float unit alone, which may be switched off
  int64_t arena_bytes, state_bytes, weight_bytes;
  WeightLayout layout;

  const DeviceCode *devices; // gpu/ adds it next, if there is an offload

  // unit_generate() fills these in.
  const char *code; // the source, between its header and its weights
  const char *entry_code;
  Strings bodies; // for each CPU; with the entry code, all of that but what it takes from runtime/
  const char *digest; // of all that a weights file must fit
  bool needs_libm;
} Unit;

void unit_describe(Unit *unit);
void unit_generate(Unit *unit);
// The code, cut up for several sources, of which the first takes the weights. None if it is short.
Strings unit_code_in_parts(const Unit *unit);

const char *unit_target_string(const Unit *unit); // its triple and CPUs
Arguments entry_ports(const Unit *unit,
                      const EntryPoint *entry); // its arguments, without the state
const char *role_name(Role role);
const char *argument_type(const Unit *unit, const Argument *argument);    // "const float *"
DType argument_dtype(const Argument *argument);                           // never complex
int64_t argument_count(const Argument *argument);                         // of that type
const char *argument_summary(const Unit *unit, const Argument *argument); // type, shape, scale

// `more` goes at the end, inside the include guard.
const char *emit_header(const Unit *unit, const char *more);

// The source needs its header: this is an #include line, or the header's text. Weights that are
// neither inline nor in a weights file must be written to the source's path followed by
// WEIGHTS_SUFFIX.
#define WEIGHTS_SUFFIX ".weights"
void write_source(const Unit *unit, Output *output, const char *path, const char *header,
                  bool inlines_weights);

#endif
