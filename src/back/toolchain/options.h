// How to build a program, as a Request is what to build. Null and zero mean the default.
#ifndef INGOT_TOOLCHAIN_OPTIONS_H
#define INGOT_TOOLCHAIN_OPTIONS_H

#include "emit/class.h"

typedef enum {
  EMIT_C = 1 << 0, // the header and the source
  EMIT_OBJECT = 1 << 1,
  EMIT_IR = 1 << 2,
  EMIT_LOWERED_IR = 1 << 3, // before any pass
  EMIT_TEST = 1 << 4,
  EMIT_BENCHMARK = 1 << 5,
  EMIT_DOT = 1 << 6,
} EmitKind;

enum { LEAST_ARENA = -1 };

typedef struct {
  const char *name; // the prefix of every C name
  ClassOptions cpp_class;
  const char *triple, *cpus;
  const char *compiler; // a command, with any arguments
  const char *weights_section;
  unsigned emit; // EmitKinds
  int threads;
  bool no_winograd;
  Tuning *tuning;
  const Offload *offload;
  const char *nvcc;    // a command, with any arguments
  int64_t arena_limit; // in bytes, or LEAST_ARENA
  bool ports_in_arena;
  bool weights_file;
  bool no_pool;                        // with threads, the caller always brings its own
  bool is_loaded, profile, uses_cache; // for loading
} BuildOptions;

// Null for those that are not wanted.
typedef struct {
  const char *header, *source, *object;
  const char *weights;   // needed if the unit has a weights file
  Strings empty_objects; // for builds that expect more objects than we need
} UnitPaths;

#endif
