// A file that holds a StableHLO module: bare bytecode, or what jax.export's serialize() wraps it
// in.
#ifndef INGOT_FORMATS_JAX_EXPORT_H
#define INGOT_FORMATS_JAX_EXPORT_H

#include "formats/stablehlo.h"

typedef struct {
  const char *name;
  const HloType *type;
  const char *sizes[MAX_RANK]; // where the file has a formula for an open dimension: "2*n + 1"
} HloPort;

typedef Array(HloPort) HloPorts;

typedef struct {
  const HloModule *module;
  bool is_from_jax; // so it is more than bare bytecode
  // A module for several platforms takes an index among them, before its inputs.
  bool takes_platform;
  int platform; // the CPU's, if that is known
  HloPorts inputs, outputs;
} HloFile;

bool is_hlo_file(Context *ctx, Bytes bytes);
const HloFile *hlo_file_read(Context *ctx, Bytes bytes);
bool hlo_takes_platform(const HloModule *module);

#endif
