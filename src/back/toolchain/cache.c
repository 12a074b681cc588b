#include "toolchain/cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/crc32c.h"
#include "base/process.h"
#include "base/sha256.h"
#include "base/system.h"
#include "base/words.h"

#define ENTRY_SUFFIX ".v1"
enum { MOST_BYTES = 1 << 30, MOST_ENTRIES = 1000 };

typedef struct {
  const Compiler *compiler;
  Staged staged;
  const char *folder, *entry; // null if there is no cache to use
  const char *library;        // in the staged folder, once there is one
} Lookup;

static const char *private_folder(Context *ctx) {
  const char *parent = system_variable(ctx, "XDG_CACHE_HOME");
  if (!parent || !path_is_absolute(parent))
    parent = system_cache_folder(ctx);
  if (!parent)
    return NULL;
  const char *folder = path_join(ctx, parent, "ingot");
  system_make_folder(parent, true);
  system_make_folder(folder, true);
  const FileStatus status = system_status(folder);
  return status.kind == FILE_FOLDER && status.is_private ? folder : NULL;
}

static const char *key_for(Context *ctx, const Compiler *compiler, Staged staged) {
  Text key = text_new(ctx);
  for (int i = 0; i < compiler->command.count; i++) {
    const char *program = program_find(ctx, compiler->command.items[i]);
    if (!program)
      continue;
    const FileStatus status = system_status(program);
    text_printf(&key, "%s %lld %lld\n", program, (long long)status.bytes,
                (long long)status.changed);
  }
  text_printf(&key, "%s\n%s\n%s",
              join(ctx, compiler_arguments(ctx, compiler, ARTIFACT_LIBRARY), "\n"),
              sha256_hex(ctx, file_read(ctx, staged.source)),
              staged.weights ? sha256_hex(ctx, file_read(ctx, staged.weights)) : "");
  for (int i = 0; i < staged.parts.count; i++)
    text_printf(&key, "\n%s", sha256_hex(ctx, file_read(ctx, staged.parts.items[i])));
  return format(ctx, "%s" ENTRY_SUFFIX,
                sha256_hex(ctx, (Bytes){(const uint8_t *)key.data, key.size}));
}

static void fetch(Context *ctx, void *argument) {
  Lookup *lookup = argument;
  lookup->folder = private_folder(ctx);
  if (!lookup->folder)
    return;
  lookup->entry = path_join(ctx, lookup->folder, key_for(ctx, lookup->compiler, lookup->staged));
  Bytes entry = file_read(ctx, lookup->entry);
  if (entry.size <= sizeof(uint32_t))
    return;
  size_t size = entry.size - sizeof(uint32_t);
  uint32_t sum = crc32c(0, entry.data, size);
  if (memcmp(&sum, entry.data + size, sizeof sum) != 0)
    return;
  const char *copy = format(ctx, "%s/cached%s", lookup->staged.folder, SYSTEM.library_suffix);
  file_write(ctx, copy, entry.data, size);
  system_touch(lookup->entry);
  lookup->library = copy;
}

typedef struct {
  const char *path;
  int64_t bytes, last_use;
} CacheEntry;

static int newest_first(const void *a, const void *b) {
  const CacheEntry *first = a, *second = b;
  return (first->last_use < second->last_use) - (first->last_use > second->last_use);
}

static void evict(Context *ctx, const char *folder) {
  Strings names = folder_list(ctx, folder);
  CacheEntry *entries = NEW_ARRAY(ctx, CacheEntry, names.count);
  int count = 0;
  for (int i = 0; i < names.count; i++) {
    const char *path = path_join(ctx, folder, names.items[i]);
    const FileStatus status = system_status(path);
    if (ends_with(path, ENTRY_SUFFIX) && status.kind == FILE_REGULAR)
      entries[count++] = (CacheEntry){path, status.bytes, status.changed};
  }
  qsort(entries, (size_t)count, sizeof *entries, newest_first);
  int64_t total = 0;
  for (int i = 0; i < count; i++) {
    total += entries[i].bytes;
    if (total > MOST_BYTES || i >= MOST_ENTRIES)
      system_remove(entries[i].path);
  }
}

static void store(Context *ctx, void *argument) {
  const Lookup *lookup = argument;
  Bytes library = file_read(ctx, lookup->library);
  if (library.size > MOST_BYTES / 2)
    return;
  uint32_t sum = crc32c(0, library.data, library.size);
  Output *entry = output_open(ctx, lookup->entry);
  output_write(entry, library.data, library.size);
  output_write(entry, &sum, sizeof sum);
  outputs_commit(&entry, 1);
  evict(ctx, lookup->folder);
}

static void try_to(Context *ctx, void (*work)(Context *ctx, void *argument), Lookup *lookup) {
  if (!attempt(ctx, work, lookup) && failure_kind(ctx) == FAILURE_MEMORY)
    fail_again(ctx);
  fail_if_interrupted(ctx);
}

const char *cached_library(Context *ctx, const Compiler *compiler, Staged staged) {
  Lookup lookup = {.compiler = compiler, .staged = staged};
  try_to(ctx, fetch, &lookup);
  if (lookup.library)
    return lookup.library;
  lookup.library = compiler_run(ctx, compiler, staged, ARTIFACT_LIBRARY);
  if (lookup.entry)
    try_to(ctx, store, &lookup);
  return lookup.library;
}
