// Reads FlatBuffers, checking every offset against the file as it is followed. Fields go by their
// number in the schema. A field, table or vector that is absent reads as its default, or as empty.
#ifndef INGOT_FORMATS_FLATBUFFER_H
#define INGOT_FORMATS_FLATBUFFER_H

#include "base/text.h"

typedef struct FlatFile FlatFile;

typedef struct {
  FlatFile *file; // null if absent
  size_t at, vtable;
  int field_count;
} FlatTable;

typedef struct {
  FlatFile *file;
  size_t at;
  int count, item_size;
} FlatVector;

FlatTable flat_root(Context *ctx, Bytes bytes);

// Integers are signed, of `size` bytes.
int64_t flat_int(FlatTable table, int field, int size, int64_t fallback);
float flat_float(FlatTable table, int field);
FlatTable flat_table(FlatTable table, int field);
const char *flat_string(Context *ctx, FlatTable table, int field);
Bytes flat_bytes(FlatTable table, int field);

// Many tables may point at one vector, so the file's vectors can be read only a few times over in
// all: that keeps what is built from them in proportion to the file.
enum { FLAT_OFFSET_SIZE = 4 }; // the item size of a vector of tables
FlatVector flat_vector(FlatTable table, int field, int item_size);
int64_t flat_int_at(FlatVector vector, int index);
float flat_float_at(FlatVector vector, int index);
FlatTable flat_table_at(FlatVector vector, int index);
const char *flat_string_at(Context *ctx, FlatVector vector, int index);

#endif
