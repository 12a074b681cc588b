// The writing half of base/file.h.
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system.h"

enum { BUFFER_BYTES = 64 << 10, LARGEST_WRITE = 16 << 20, LONGEST_NAME = 255 };

struct Output {
  Context *ctx;
  const char *path;        // as the user gave it
  const char *destination; // with links followed
  const char *temporary;   // null for a device, and once committed
  int descriptor;
  char *buffer;
  size_t buffered;
  Cleanup *hold, *guard; // null for a device
};

static _Noreturn void fail_to_write(const Output *output, int error) {
  fail_as(output->ctx, FAILURE_SYSTEM, "cannot write %s: %s", output->path, strerror(error));
}

static void discard(void *argument) {
  const Output *output = argument;
  if (output->descriptor >= 0)
    close(output->descriptor);
  if (output->temporary)
    system_remove(output->temporary);
}

// Only a new file will do, which settles races; mkstemp() would ignore the umask.
static void open_temporary(Output *output) {
  Context *ctx = output->ctx;
  const char *folder = path_folder(ctx, output->destination);
  for (unsigned serial = 0; output->descriptor < 0; serial++) {
    const char *name = format(ctx, ".ingot-%d-%u.tmp", system_process_id(), serial);
    const char *path = path_join(ctx, folder, name);
    output->descriptor = system_open(path, OPEN_NEW);
    if (output->descriptor >= 0)
      output->temporary = path;
    else if (errno != EEXIST)
      return;
  }
  output->guard = remove_if_killed(ctx, output->temporary);
}

Output *output_open(Context *ctx, const char *path) {
  const FileKind kind = system_status(path).kind;
  const bool is_special = kind != FILE_MISSING && kind != FILE_REGULAR;
  const char *real = system_real_path(ctx, path);
  Output *output = NEW(ctx, Output);
  *output = (Output){.ctx = ctx, .path = format(ctx, "%s", path), .descriptor = -1};
  output->destination = real ? real : output->path;
  output->buffer = blob_allocate(ctx, BUFFER_BYTES);
  output->hold = is_special ? NULL : interrupts_hold(ctx);
  cleanup_add(ctx, discard, output);
  if (kind == FILE_FOLDER)
    fail_to_write(output, EISDIR);
  if (is_special)
    output->descriptor = system_open(path, OPEN_TO_WRITE);
  else
    open_temporary(output);
  if (output->descriptor < 0)
    fail_to_write(output, errno);
  return output;
}

static void write_all(const Output *output, const char *bytes, size_t size) {
  while (size) {
    fail_if_interrupted(output->ctx);
    ssize_t written = write(output->descriptor, bytes, size < LARGEST_WRITE ? size : LARGEST_WRITE);
    if (written < 0 && errno != EINTR)
      fail_to_write(output, errno);
    if (written > 0) {
      bytes += written;
      size -= (size_t)written;
    }
  }
}

static void flush(Output *output) {
  write_all(output, output->buffer, output->buffered);
  output->buffered = 0;
}

void output_write(Output *output, const void *bytes, size_t size) {
  if (size > BUFFER_BYTES - output->buffered)
    flush(output);
  if (size >= BUFFER_BYTES) {
    write_all(output, bytes, size);
  } else if (size) {
    memcpy(output->buffer + output->buffered, bytes, size);
    output->buffered += size;
  }
}

static void close_source(void *descriptor) {
  if (*(int *)descriptor >= 0)
    close(*(int *)descriptor);
}

void output_copy(Output *output, const char *from_path) {
  flush(output);
  int *source = NEW(output->ctx, int);
  *source = -1;
  Cleanup *closing = cleanup_add(output->ctx, close_source, source);
  *source = system_open(from_path, OPEN_TO_READ);
  for (ssize_t got = 1; got != 0;) {
    got = *source < 0 ? -1 : read(*source, output->buffer, BUFFER_BYTES);
    if (got < 0)
      fail_as(output->ctx, FAILURE_SYSTEM, "cannot read %s: %s", from_path, strerror(errno));
    write_all(output, output->buffer, (size_t)got);
  }
  cleanup_run(closing);
}

const char *output_close(Output *output) {
  if (output->descriptor >= 0) {
    flush(output);
    blob_free(output->ctx, output->buffer);
    int descriptor = output->descriptor;
    output->descriptor = -1;
    if (close(descriptor) != 0)
      fail_to_write(output, errno);
  }
  return output->temporary ? output->temporary : output->destination;
}

void output_fill(Output *output, void (*fill)(Context *ctx, const char *path, void *argument),
                 void *argument) {
  Context *ctx = output->ctx;
  TemporaryFolder scratch = output->temporary ? (TemporaryFolder){0} : temporary_folder(ctx);
  const char *path = scratch.path ? path_join(ctx, scratch.path, "output") : output_close(output);
  subject_push(ctx, format(ctx, "cannot write %s", output->path));
  fill(ctx, path, argument);
  subject_pop(ctx);
  if (scratch.path) {
    output_copy(output, path);
    cleanup_run(scratch.removal);
  }
}

void outputs_commit(Output *const *outputs, int count) {
  for (int i = 0; i < count; i++) {
    output_close(outputs[i]);
    fail_if_interrupted(outputs[i]->ctx);
    if (is_folder(outputs[i]->destination))
      fail_to_write(outputs[i], EISDIR);
    if (strlen(path_name(outputs[i]->destination)) > LONGEST_NAME)
      fail_to_write(outputs[i], ENAMETOOLONG);
  }
  for (int i = 0; i < count; i++) {
    if (outputs[i]->temporary && !system_replace(outputs[i]->temporary, outputs[i]->destination))
      fail_to_write(outputs[i], errno);
    outputs[i]->temporary = NULL;
    if (outputs[i]->guard)
      cleanup_run(outputs[i]->guard);
  }
  for (int i = 0; i < count; i++)
    if (outputs[i]->hold)
      cleanup_run(outputs[i]->hold);
}

void file_write(Context *ctx, const char *path, const void *bytes, size_t size) {
  Output *output = output_open(ctx, path);
  output_write(output, bytes, size);
  outputs_commit(&output, 1);
}
