// Reading files, and writing them so that a failure leaves earlier ones whole.
#ifndef INGOT_BASE_FILE_H
#define INGOT_BASE_FILE_H

#include "base/array.h"
#include "base/text.h"

bool is_file(const char *path);
bool is_folder(const char *path);
const char *path_join(Context *ctx, const char *folder, const char *name);
const char *path_folder(Context *ctx, const char *path); // "." for a bare name
const char *path_name(const char *path);                 // the last part
const char *path_absolute(Context *ctx, const char *path);
bool path_is_absolute(const char *path);
// Whether, by its spelling, it could name something outside the folder that it is joined to.
bool path_leaves_folder(Context *ctx, const char *path);

// The names in a folder, sorted; none if it cannot be read.
Strings folder_list(Context *ctx, const char *path);
// Makes the folder, and those above it, where they are missing.
void folder_create(Context *ctx, const char *path);

// The whole file, mapped read-only until the context ends.
Bytes file_read(Context *ctx, const char *path);
// The same, but running `release` gives the memory back sooner.
Bytes file_read_until(Context *ctx, const char *path, Cleanup **release);

// An output is written under a temporary name beside its path, and takes that path only when
// committed. One that is never committed is removed. A device or a pipe is written directly.
typedef struct Output Output;
Output *output_open(Context *ctx, const char *path);
void output_write(Output *output, const void *bytes, size_t size);
void output_copy(Output *output, const char *from_path);
// Finishes writing and returns the temporary path, for a child process to read or replace.
const char *output_close(Output *output);
// For a library that wants a path to write the whole file at. A device gets a copy of that file.
void output_fill(Output *output, void (*fill)(Context *ctx, const char *path, void *argument),
                 void *argument);
// Commits all of the outputs, after checking that each is whole and can take its path.
void outputs_commit(Output *const *outputs, int count);
// One output, opened, written and committed.
void file_write(Context *ctx, const char *path, const void *bytes, size_t size);

// A private folder. It goes, with the files in it, when `removal` runs.
typedef struct {
  const char *path;
  Cleanup *removal;
} TemporaryFolder;

TemporaryFolder temporary_folder(Context *ctx);

#endif
