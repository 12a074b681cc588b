// Paths, folders and reading. base/output.c does the writing.
#include "base/file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "base/words.h"

// AddressSanitizer sees an overrun of a heap block, but not of a mapping.
#ifdef INGOT_SANITIZE
enum { MAP_FROM_BYTES = 64 << 20 };
#else
enum { MAP_FROM_BYTES = 64 << 10 };
#endif

enum { MAX_STREAM_BYTES = 256 << 20 };

bool is_file(const char *path) {
  const FileKind kind = system_status(path).kind;
  return kind != FILE_MISSING && kind != FILE_FOLDER;
}

bool is_folder(const char *path) { return system_status(path).kind == FILE_FOLDER; }

const char *path_join(Context *ctx, const char *folder, const char *name) {
  return format(ctx, "%s%s%s", folder, *path_name(folder) ? "/" : "", name);
}

// A root keeps its separator.
const char *path_folder(Context *ctx, const char *path) {
  const size_t length = (size_t)(path_name(path) - path);
  if (!length)
    return ".";
  const bool is_root = length == 1 || strchr(SYSTEM.root_marks, path[length - 2]);
  return string_from(ctx, path, is_root ? length : length - 1);
}

const char *path_name(const char *path) {
  for (const char *separator; (separator = strpbrk(path, SYSTEM.separators));)
    path = separator + 1;
  return path;
}

bool path_is_absolute(const char *path) {
  return strspn(path, SYSTEM.separators) || strpbrk(path, SYSTEM.root_marks);
}

bool path_leaves_folder(Context *ctx, const char *path) {
  return path_is_absolute(path) || has_word(split(ctx, path, SYSTEM.separators), "..");
}

const char *path_absolute(Context *ctx, const char *path) {
  const char *absolute = system_absolute_path(ctx, path);
  if (!absolute)
    fail_as(ctx, FAILURE_SYSTEM, "cannot find the working folder: %s", strerror(errno));
  return absolute;
}

Strings folder_list(Context *ctx, const char *path) {
  const Strings entries = system_list_folder(ctx, path);
  Strings names = {0};
  for (int i = 0; i < entries.count; i++)
    if (!string_equal(entries.items[i], ".") && !string_equal(entries.items[i], ".."))
      PUSH(ctx, &names, entries.items[i]);
  sort_strings(&names);
  return names;
}

void folder_create(Context *ctx, const char *path) {
  if (!*path || is_folder(path))
    return;
  const bool may_lack_parent = system_status(path).kind == FILE_MISSING && errno != ENAMETOOLONG;
  const char *parent = path_folder(ctx, path);
  if (may_lack_parent && strlen(parent) < strlen(path))
    folder_create(ctx, parent);
  const int error = system_make_folder(path, false) ? 0 : errno;
  if (error && !is_folder(path))
    fail_as(ctx, FAILURE_SYSTEM, "cannot make the folder %s: %s", path, strerror(error));
}

typedef struct {
  Context *ctx;
  const char *path;
  int descriptor;
  Mapping *mapping;
} Reader;

static void close_reader(void *argument) {
  const Reader *reader = argument;
  if (reader->descriptor >= 0)
    close(reader->descriptor);
}

static void unmap_reader(void *argument) {
  const Reader *reader = argument;
  if (reader->mapping->size)
    system_unmap(reader->mapping->start, reader->mapping->size);
  reader->mapping->size = 0;
}

static _Noreturn void fail_to_read(const Reader *reader) {
  fail_as(reader->ctx, errno == ENOMEM ? FAILURE_MEMORY : FAILURE_INPUT, "cannot read %s: %s",
          reader->path, strerror(errno));
}

static Bytes map_whole(Reader *reader, size_t size) {
  void *start = system_map(reader->descriptor, size);
  if (!start)
    fail_to_read(reader);
  reader->mapping->start = start;
  reader->mapping->size = size;
  return (Bytes){start, size};
}

// For small files, and for pipes, whose size is not known.
static Bytes read_whole(const Reader *reader) {
  Text text = text_new(reader->ctx);
  char chunk[16384];
  for (ssize_t got; (got = read(reader->descriptor, chunk, sizeof chunk)) != 0;) {
    if (got < 0 && errno != EINTR)
      fail_to_read(reader);
    if (text.size > MAX_STREAM_BYTES)
      fail(reader->ctx, "cannot read %s: a pipe may hold %d MiB at most; save it to a file first",
           reader->path, MAX_STREAM_BYTES >> 20);
    if (got > 0)
      text_append(&text, chunk, (size_t)got);
  }
  return (Bytes){duplicate(reader->ctx, text_string(&text), text.size), text.size};
}

Bytes file_read_until(Context *ctx, const char *path, Cleanup **release) {
  Reader *reader = NEW(ctx, Reader);
  *reader = (Reader){.ctx = ctx, .path = path, .descriptor = -1, .mapping = mapping_add(ctx)};
  cleanup_keep(*release = cleanup_add(ctx, unmap_reader, reader));
  Cleanup *closing = cleanup_add(ctx, close_reader, reader);
  reader->descriptor = system_open(path, OPEN_TO_READ);
  if (reader->descriptor < 0)
    fail_to_read(reader);
  const int64_t size = system_size(reader->descriptor);
  Bytes bytes = size >= MAP_FROM_BYTES ? map_whole(reader, (size_t)size) : read_whole(reader);
  cleanup_run(closing);
  return bytes;
}

Bytes file_read(Context *ctx, const char *path) {
  Cleanup *release;
  return file_read_until(ctx, path, &release);
}

typedef struct {
  char *path;
  bool exists;
  Cleanup *hold, *guard;
} Scratch;

static void remove_scratch(void *argument) {
  const Scratch *scratch = argument;
  if (scratch->exists)
    system_remove_folder(scratch->path);
  if (scratch->guard)
    cleanup_run(scratch->guard);
  cleanup_run(scratch->hold);
}

TemporaryFolder temporary_folder(Context *ctx) {
  const char *parent = path_absolute(ctx, system_temporary_folder(ctx));
  const char *pattern = path_join(ctx, parent, "ingot-XXXXXX");
  Scratch *scratch = NEW(ctx, Scratch);
  scratch->path = string_from(ctx, pattern, strlen(pattern));
  scratch->hold = interrupts_hold(ctx);
  Cleanup *removal = cleanup_add(ctx, remove_scratch, scratch);
  scratch->exists = system_make_unique_folder(scratch->path);
  if (!scratch->exists)
    fail_as(ctx, FAILURE_SYSTEM,
            "cannot make a temporary folder in %s: %s\nhint: set %s to a writable folder", parent,
            strerror(errno), SYSTEM.scratch_setting);
  scratch->guard = remove_if_killed(ctx, scratch->path);
  return (TemporaryFolder){scratch->path, removal};
}
