#include "base/process.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/system.h"
#include "base/words.h"

enum { KEPT_OUTPUT_BYTES = 64 << 10 };

struct Process {
  Context *ctx;
  Child *child; // null if it could not be started
  int start_error;
  Cleanup *ending;
};

static const char *program_at(Context *ctx, const char *path) {
  if (system_status(path).is_program)
    return path;
  path = format(ctx, "%s%s", path, SYSTEM.program_suffix);
  return *SYSTEM.program_suffix && system_status(path).is_program ? path : NULL;
}

const char *program_find(Context *ctx, const char *name) {
  if (path_name(name) != name)
    return program_at(ctx, name);
  const char *variable = system_variable(ctx, "PATH");
  const Strings folders = split(ctx, variable ? variable : "/usr/bin:/bin", SYSTEM.list_separator);
  const char *found = NULL;
  for (int i = 0; i < folders.count && !found; i++)
    found = program_at(ctx, path_join(ctx, folders.items[i], name));
  return found;
}

Process *process_start(Context *ctx, Strings arguments, const char *scratch) {
  Process *process = NEW(ctx, Process);
  process->ctx = ctx;
  const char *name = arguments.items[0], *program = program_find(ctx, name);
  if (!program) {
    process->start_error = path_name(name) != name && is_file(name) ? EACCES : ENOENT;
    return process;
  }
  Strings words = {0}, settings = {0};
  append_strings(ctx, &words, arguments);
  words.items[0] = program;
  // zig would keep a copy of every model, weights and all, in the user's cache.
  const char *const movable[] = {"TMPDIR", SYSTEM.scratch_setting, "ZIG_LOCAL_CACHE_DIR"};
  for (int i = 0; scratch && i < COUNT_OF(movable); i++)
    PUSH(ctx, &settings, format(ctx, "%s=%s", movable[i], scratch));
  process->child = system_spawn(ctx, words, sorted_set(ctx, settings), &process->ending);
  process->start_error = process->child ? 0 : errno;
  return process;
}

static const char *read_to_end(Context *ctx, Child *child) {
  Text printed = text_new(ctx);
  char chunk[4096];
  for (int got = -1; got != 0;) {
    fail_if_interrupted(ctx);
    got = system_read_child(child, chunk, sizeof chunk);
    if (got > 0 && printed.size < KEPT_OUTPUT_BYTES)
      text_append(&printed, chunk, (size_t)got);
  }
  return text_string(&printed);
}

ProcessResult process_wait(Process *process) {
  Context *ctx = process->ctx;
  ProcessResult result = {.start_error = process->start_error, .printed = ""};
  if (process->child) {
    result.printed = read_to_end(ctx, process->child);
    const char *failure = system_await_child(ctx, process->child);
    result.succeeded = !failure;
    result.ending = failure ? failure : "exited with status 0";
  } else {
    result.ending = format(ctx, "could not be started: %s", strerror(result.start_error));
  }
  if (process->ending)
    cleanup_run(process->ending);
  return result;
}

ProcessResult process_run(Context *ctx, Strings arguments, const char *scratch) {
  return process_wait(process_start(ctx, arguments, scratch));
}
