// A table starts with the signed distance back to its vtable. A vtable holds its own size, the
// table's, and each field's place in the table, as 16-bit numbers. Other objects are reached by
// 32-bit forward offsets, and a vector or string starts with its length. All is little-endian.
#include "formats/flatbuffer.h"

#include <assert.h>
#include <string.h>

enum { VTABLE_HEAD = 4, VTABLE_ENTRY = 2, MAX_REREADS = 16 };

struct FlatFile {
  Context *ctx;
  Bytes bytes;
  uint64_t unread; // of the allowance for vectors
};

static void check_range(const FlatFile *file, uint64_t at, uint64_t size) {
  if (at > file->bytes.size || size > file->bytes.size - at)
    fail(file->ctx, "the file is cut short or damaged: it points past its end, at %zu bytes",
         file->bytes.size);
}

static uint64_t read_unsigned(const FlatFile *file, uint64_t at, int size) {
  check_range(file, at, (uint64_t)size);
  uint64_t value = 0;
  for (int i = size - 1; i >= 0; i--)
    value = value << 8 | file->bytes.data[at + (uint64_t)i];
  return value;
}

static int64_t read_signed(const FlatFile *file, uint64_t at, int size) {
  const uint64_t sign = (uint64_t)1 << (8 * size - 1);
  return (int64_t)((read_unsigned(file, at, size) ^ sign) - sign);
}

static float float_from_bits(int64_t bits) {
  const uint32_t word = (uint32_t)bits;
  float value;
  memcpy(&value, &word, sizeof value);
  return value;
}

static uint64_t follow(const FlatFile *file, uint64_t at) {
  return at + read_unsigned(file, at, FLAT_OFFSET_SIZE);
}

static FlatTable table_behind(FlatFile *file, uint64_t offset_at) {
  const uint64_t at = follow(file, offset_at), vtable = at - (uint64_t)read_signed(file, at, 4);
  const int vtable_size = (int)read_unsigned(file, vtable, VTABLE_ENTRY);
  return (FlatTable){file, at, vtable, (vtable_size - VTABLE_HEAD) / VTABLE_ENTRY};
}

FlatTable flat_root(Context *ctx, Bytes bytes) {
  FlatFile *file = NEW(ctx, FlatFile);
  *file = (FlatFile){ctx, bytes, MAX_REREADS * (uint64_t)bytes.size};
  return table_behind(file, 0);
}

// 0 if the field is absent.
static uint64_t field_place(FlatTable table, int field) {
  if (field >= table.field_count)
    return 0;
  const uint64_t entry = table.vtable + VTABLE_HEAD + VTABLE_ENTRY * (uint64_t)field;
  const uint64_t offset = read_unsigned(table.file, entry, VTABLE_ENTRY);
  return offset ? table.at + offset : 0;
}

int64_t flat_int(FlatTable table, int field, int size, int64_t fallback) {
  const uint64_t at = field_place(table, field);
  return at ? read_signed(table.file, at, size) : fallback;
}

float flat_float(FlatTable table, int field) {
  return float_from_bits(flat_int(table, field, sizeof(float), 0));
}

FlatTable flat_table(FlatTable table, int field) {
  const uint64_t at = field_place(table, field);
  return at ? table_behind(table.file, at) : (FlatTable){0};
}

static FlatVector vector_behind(FlatFile *file, uint64_t offset_at, int item_size) {
  const uint64_t at = follow(file, offset_at), count = read_unsigned(file, at, 4);
  check_range(file, at + 4, count > INT32_MAX ? UINT64_MAX : count * (uint64_t)item_size);
  return (FlatVector){file, at + 4, (int)count, item_size};
}

static FlatVector find_vector(FlatTable table, int field, int item_size) {
  const uint64_t at = field_place(table, field);
  return at ? vector_behind(table.file, at, item_size) : (FlatVector){0};
}

static Bytes vector_bytes(FlatVector vector) {
  return (Bytes){vector.file ? vector.file->bytes.data + vector.at : NULL,
                 (size_t)vector.count * (size_t)vector.item_size};
}

static FlatVector counted(FlatVector vector) {
  if (vector.file &&
      __builtin_sub_overflow(vector.file->unread, vector_bytes(vector).size, &vector.file->unread))
    fail(vector.file->ctx, "the file is damaged: its parts overlap many times over");
  return vector;
}

FlatVector flat_vector(FlatTable table, int field, int item_size) {
  return counted(find_vector(table, field, item_size));
}

Bytes flat_bytes(FlatTable table, int field) { return vector_bytes(find_vector(table, field, 1)); }

static const char *string_in(Context *ctx, FlatVector vector) {
  const Bytes bytes = vector_bytes(counted(vector));
  return bytes.size ? string_from(ctx, bytes.data, bytes.size) : "";
}

const char *flat_string(Context *ctx, FlatTable table, int field) {
  return string_in(ctx, find_vector(table, field, 1));
}

static uint64_t item_place(FlatVector vector, int index) {
  assert(index >= 0 && index < vector.count);
  return vector.at + (uint64_t)index * (uint64_t)vector.item_size;
}

int64_t flat_int_at(FlatVector vector, int index) {
  return read_signed(vector.file, item_place(vector, index), vector.item_size);
}

float flat_float_at(FlatVector vector, int index) {
  return float_from_bits(flat_int_at(vector, index));
}

FlatTable flat_table_at(FlatVector vector, int index) {
  return table_behind(vector.file, item_place(vector, index));
}

const char *flat_string_at(Context *ctx, FlatVector vector, int index) {
  return string_in(ctx, vector_behind(vector.file, item_place(vector, index), 1));
}
