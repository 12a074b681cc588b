// What the two halves of the reader of MLIR bytecode share. mlir.c reads sections and ops, and
// vhlo.c knows how the dialects encode attributes, types and the attributes of each op.
#ifndef INGOT_FORMATS_MLIR_H
#define INGOT_FORMATS_MLIR_H

#include "formats/stablehlo.h"

typedef enum { DIALECT_OTHER, DIALECT_BUILTIN, DIALECT_VHLO } Dialect;

// An attribute or a type. Each is decoded when it is first asked for.
typedef struct {
  Dialect dialect; // DIALECT_OTHER too for one that is stored as text
  Bytes bytes;
  void *decoded;
} MlirEntry;

typedef Array(MlirEntry) MlirEntries;

typedef struct {
  Context *ctx;
  Strings strings;
  size_t *lengths; // of those, which may hold zeros
  MlirEntries attributes, types;
  int depth; // of what is being read within others
} MlirTables;

_Noreturn void mlir_damaged(Context *ctx, const char *problem);
void mlir_descend(MlirTables *t); // whoever calls this takes one from `depth` afterwards

// Each takes from the front of `rest`.
Bytes mlir_bytes(Context *ctx, Bytes *rest, uint64_t size);
uint64_t mlir_number(Context *ctx, Bytes *rest);
int mlir_count(Context *ctx, Bytes *rest); // of things that follow, a byte or more each
int mlir_index(Context *ctx, Bytes *rest, int count);
int mlir_checked_index(Context *ctx, uint64_t index, int count);
HloAttribute *mlir_attribute(MlirTables *t, Bytes *rest);
const HloType *mlir_type_at(MlirTables *t, uint64_t index);

typedef struct {
  const char *type;   // for HloOp
  Strings attributes; // in the order in which they are stored
} OpSchema;

OpSchema mlir_op_schema(Context *ctx, const char *dialect, const char *name);

#endif
