// All that Ingot asks of the operating system beyond ISO C, and read(), write() and close().
// system_posix.c and system_windows.c each have the whole of it.
//
// Paths and other texts are UTF-8. What fails returns false, null or -1, and leaves the reason in
// errno. A function without a context allocates nothing from one, so a clean-up may call it.
#ifndef INGOT_BASE_SYSTEM_H
#define INGOT_BASE_SYSTEM_H

#include "base/array.h"
#include "base/text.h"

typedef struct {
  const char *triple;          // its part after the architecture
  const char *separators;      // of a path's parts; '/' is always one
  const char *root_marks;      // characters that only an absolute path has, as in C:
  const char *list_separator;  // in PATH
  const char *program_suffix;  // ".exe", or empty
  const char *library_suffix;  // of a shared library
  const char *library_flags;   // with which gcc or clang makes one that shows all of its symbols
  const char *scratch_setting; // the environment variable that moves temporary files
} SystemFacts;

extern const SystemFacts SYSTEM;

// Files

typedef enum { FILE_MISSING, FILE_REGULAR, FILE_FOLDER, FILE_PIPE, FILE_DEVICE } FileKind;

typedef struct {
  FileKind kind;
  int64_t bytes, changed; // the time is in seconds
  bool is_private;        // no other user can write to it
  bool is_program;
} FileStatus;

typedef enum { OPEN_TO_READ, OPEN_TO_WRITE, OPEN_NEW } OpenMode;

FileStatus system_status(const char *path);
int system_open(const char *path, OpenMode mode); // a descriptor that no child inherits
int64_t system_size(int descriptor);              // -1 unless it is a regular file
bool system_remove(const char *path);
bool system_replace(const char *path, const char *replaced);
bool system_link(const char *existing, const char *path);
void system_touch(const char *path);
const char *system_real_path(Context *ctx, const char *path); // with links followed
const char *system_absolute_path(Context *ctx, const char *path);

// Folders

bool system_make_folder(const char *path, bool is_private);
bool system_make_unique_folder(char *pattern);              // replaces the XXXXXX at its end
void system_remove_folder(const char *path);                // with all that is in it
Strings system_list_folder(Context *ctx, const char *path); // with . and ..
const char *system_temporary_folder(Context *ctx);
const char *system_cache_folder(Context *ctx); // the user's own; null if there is none

// Memory and code

void *system_map(int descriptor, size_t size); // to read; the file may then be replaced or removed
void system_unmap(void *start, size_t size);
void system_drop_pages(void *start, size_t size); // of a mapping, until they are next read
void *system_allocate_aligned(size_t alignment, size_t size);
void system_free_aligned(void *memory);

// A temporary library is in a temporary_folder(), which may be removed once it is open. A failure
// leaves its reason in `problem`.
void *system_library_open(Context *ctx, const char *path, bool is_temporary, const char **problem);
void *system_library_symbol(void *library, const char *name);
void system_library_close(void *library);

// This process

// For main(): readies the standard streams, and returns the arguments.
const char *const *system_start_program(int *count, char **arguments);
const char *system_program_path(Context *ctx);
const char *system_variable(Context *ctx, const char *name); // null if it is unset or empty
int system_process_id(void);
int64_t system_nanoseconds(void);
bool system_random(void *bytes, size_t size);
int64_t system_cache_bytes(int level); // of one core's data cache; 0 if unknown

// Text that starts with a byte order mark, as UTF-8. Fails on what is not UTF-16.
Bytes system_from_utf16(Context *ctx, Bytes text);

// Numbers in models and in C have a decimal point, whatever the host program's locale has. This is
// for the calling thread, until the clean-up runs.
Cleanup *use_c_locale(Context *ctx);

// Ctrl-C without litter. While a temporary file exists, the calling thread holds back the signals
// that end a process, and long work looks for them and fails. Once the clean-ups have run, the
// signal arrives and does what it would have done. Holds nest: the outermost one counts.
Cleanup *interrupts_hold(Context *ctx);
void fail_if_interrupted(Context *ctx);

// Until the clean-up runs, the file or folder goes if this process dies, as by SIGKILL or a crash.
// Windows leaves it.
Cleanup *remove_if_killed(Context *ctx, const char *path);

// Child processes. A child and all that it starts end when `ending` runs, or this process dies.

typedef struct Child Child;

// The first argument is the program's path. Settings, as NAME=VALUE, add to the environment.
Child *system_spawn(Context *ctx, Strings arguments, Strings settings, Cleanup **ending);
// Some of its standard output and error: 0 at their end, and -1 if a short wait brought nothing.
int system_read_child(Child *child, char *bytes, int size);
// After that end. Returns null if it succeeded, or else how it ended.
const char *system_await_child(Context *ctx, Child *child);

#endif
