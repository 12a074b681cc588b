#include "formats/table.h"

#include <snappy-c.h>
#include <string.h>

#include "base/crc32c.h"
#include "formats/wire.h"

enum { FOOTER_BYTES = 48, TRAILER_BYTES = 5 };
enum { BLOCK_RAW, BLOCK_SNAPPY };
// Snappy cannot expand more than 22 times, nor can keys, which restart every 16 entries.
enum { MAX_EXPANSION = 64 };

typedef struct {
  uint64_t offset, size;
} Handle;

static _Noreturn void fail_damaged(Context *ctx, const char *what) {
  fail(ctx, "the checkpoint is damaged: %s", what);
}

bool is_table(Bytes file) {
  return file.size >= FOOTER_BYTES &&
         load_little(file.data + file.size - 8, 8) == 0xdb4775248b80fb57;
}

static Handle take_handle(Context *ctx, Bytes *rest) {
  Handle handle;
  if (!take_varint(rest, &handle.offset) || !take_varint(rest, &handle.size))
    fail_damaged(ctx, "a block's position cannot be read");
  return handle;
}

static Bytes uncompress_block(Context *ctx, Bytes stored) {
  size_t size;
  if (snappy_uncompressed_length((const char *)stored.data, stored.size, &size) != SNAPPY_OK ||
      size / MAX_EXPANSION > stored.size)
    fail_damaged(ctx, "a compressed block has an impossible size");
  char *data = allocate(ctx, 1, size);
  if (snappy_uncompress((const char *)stored.data, stored.size, data, &size) != SNAPPY_OK)
    fail_damaged(ctx, "a block cannot be decompressed");
  return (Bytes){(const uint8_t *)data, size};
}

static Bytes read_block(Context *ctx, Bytes file, Handle handle) {
  Bytes stored, trailer;
  if (!bytes_slice(file, handle.offset, handle.size, &stored) ||
      !bytes_slice(file, handle.offset + handle.size, TRAILER_BYTES, &trailer))
    fail_damaged(ctx, "a block lies outside the file");
  uint32_t crc = crc32c(0, stored.data, stored.size + 1);
  if (!crc32c_matches(crc, (uint32_t)load_little(trailer.data + 1, 4)))
    fail_damaged(ctx, "a block's CRC checksum does not match");
  if (trailer.data[0] == BLOCK_SNAPPY)
    return uncompress_block(ctx, stored);
  if (trailer.data[0] != BLOCK_RAW)
    fail_damaged(ctx, "a block is compressed in an unknown way");
  return stored;
}

// A block ends with positions that speed up a search, which a full read has no use for.
static Bytes without_restarts(Context *ctx, Bytes block) {
  uint64_t size = block.size < 4 ? 4 : 4 + 4 * load_little(block.data + block.size - 4, 4);
  if (size > block.size)
    fail_damaged(ctx, "a block is too short");
  return (Bytes){block.data, block.size - size};
}

// Each key is stored as the size of what it shares with the one before, and the remainder.
static void read_rows(Context *ctx, Bytes block, TableRows *rows) {
  Bytes rest = without_restarts(ctx, block), previous = {block.data, 0};
  for (size_t key_bytes = 0; rest.size;) {
    uint64_t shared, suffix_size, value_size;
    Bytes suffix, value;
    if (!take_varint(&rest, &shared) || !take_varint(&rest, &suffix_size) ||
        !take_varint(&rest, &value_size) || !take_bytes(&rest, suffix_size, &suffix) ||
        !take_bytes(&rest, value_size, &value) || shared > previous.size ||
        (key_bytes += shared) / MAX_EXPANSION > block.size)
      fail_damaged(ctx, "an entry cannot be read");
    uint8_t *key = allocate(ctx, 1, shared + suffix.size + 1);
    memcpy(key, previous.data, shared);
    memcpy(key + shared, suffix.data, suffix.size);
    previous = (Bytes){key, shared + suffix.size};
    PUSH(ctx, rows, (TableRow){previous, value});
  }
}

TableRows table_read(Context *ctx, Bytes file) {
  if (!is_table(file))
    fail(ctx, "this is not a checkpoint's index, or it is cut short: its footer is missing");
  Bytes footer = {file.data + file.size - FOOTER_BYTES, FOOTER_BYTES};
  take_handle(ctx, &footer); // of an empty block
  TableRows index = {0}, rows = {0};
  read_rows(ctx, read_block(ctx, file, take_handle(ctx, &footer)), &index);
  uint64_t end = 0;
  for (int i = 0; i < index.count; i++) {
    Handle handle = take_handle(ctx, &index.items[i].value);
    if (handle.offset < end)
      fail_damaged(ctx, "blocks overlap");
    read_rows(ctx, read_block(ctx, file, handle), &rows);
    end = handle.offset + handle.size;
  }
  return rows;
}
