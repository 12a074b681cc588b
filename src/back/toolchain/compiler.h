// Runs the C compiler on a unit, in a temporary folder.
//
// It is given its own copy of the source, in which weights of any size bypass its parser. A large
// one for the host, whose linker is sure to be there, is cut into parts that compile in parallel.
#ifndef INGOT_TOOLCHAIN_COMPILER_H
#define INGOT_TOOLCHAIN_COMPILER_H

#include "emit/unit.h"
#include "toolchain/select.h"

typedef enum { ARTIFACT_OBJECT, ARTIFACT_LIBRARY } Artifact;

typedef struct {
  const char *folder;
  const char *source;
  const char *weights; // null unless the assembler includes them
  Strings parts;       // more sources, with some of the kernels
  const char *library; // a flag for one more that it needs; or null
} Staged;

// `weights_file` is one that write_packed_weights() has made already, or null.
Staged stage_unit(const Unit *unit, const Compiler *compiler, const char *folder,
                  const char *weights_file);

// All of the command but its files.
Strings compiler_arguments(Context *ctx, const Compiler *compiler, Artifact artifact);
// Returns the path of the artifact, which is in the staged folder.
const char *compiler_run(Context *ctx, const Compiler *compiler, Staged staged, Artifact artifact);
void merge_objects(Context *ctx, const Compiler *compiler, Strings objects, const char *path);

#endif
