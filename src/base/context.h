// A Context is one job of the library, such as a compilation: its memory, its
// failure and what it must undo.
//
// Small objects come from an arena and die with the context. Tensor data comes
// from blobs, which can be freed earlier. fail() unwinds to the nearest
// attempt(), running the clean-ups registered since, so code in between reads
// straight down and never checks a status. A context belongs to one thread.
#ifndef INGOT_BASE_CONTEXT_H
#define INGOT_BASE_CONTEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// MinGW's gcc takes `printf` to mean Microsoft's, and clang knows no other name.
#ifdef __clang__
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#else
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(gnu_printf, format_at, first_at)))
#endif
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

typedef struct Context Context;

typedef enum {
  FAILURE_NONE,
  FAILURE_INPUT,       // a bad model, array or file
  FAILURE_UNSUPPORTED, // a sound model that we cannot compile
  FAILURE_USAGE,       // the caller's options or calls make no sense
  FAILURE_SYSTEM,      // the disk, or the C compiler
  FAILURE_MEMORY,
} FailureKind;

// The library never prints: it tells its client. Any callback may be null.
typedef struct {
  void (*warning)(void *client, const char *message);
  void (*progress)(void *client, const char *stage);
  void *client;
  bool (*wants_dump)(void *client, const char *stage);
  void (*dump)(void *client, const char *text);
} Listener;

Context *context_create(void); // null when out of memory
void context_destroy(Context *ctx);
void context_listen(Context *ctx, Listener listener);

// Zeroed memory that lives as long as the context.
void *allocate(Context *ctx, size_t count, size_t size) __attribute__((returns_nonnull));
void *duplicate(Context *ctx, const void *bytes, size_t size) __attribute__((returns_nonnull));
#define NEW(ctx, T) ((T *)allocate(ctx, 1, sizeof(T)))
#define NEW_ARRAY(ctx, T, count) ((T *)allocate(ctx, (size_t)(count), sizeof(T)))

// Zeroed memory, aligned for any scalar, that lives until freed or until the context ends.
void *blob_allocate(Context *ctx, size_t size) __attribute__((returns_nonnull));
void blob_free(Context *ctx, void *data);

// A file that is mapped read-only; its size is 0 while it is not. Pages that have been read count
// against the process, so the context gives them back whenever it takes much memory of its own.
typedef struct Mapping Mapping;
struct Mapping {
  void *start;
  size_t size;
  Mapping *older;
};

Mapping *mapping_add(Context *ctx);

// All that has been allocated so far, whether or not it was freed since.
uint64_t memory_taken(const Context *ctx);

// Filler is data that a file implies without holding it, such as the zeros of a sparse constant.
// Its total is limited, or a few bytes could ask for any amount of memory.
enum { MAX_FILLER_MEBIBYTES = 1024 };
bool memory_allow_filler(Context *ctx, uint64_t bytes);

// Rewinding frees all that was allocated since the mark, of either kind. Nothing older may have
// been freed meanwhile, nor have grown: an array, a map, a text, the subjects or the clean-ups.
typedef struct {
  const void *blob;
  char *free_space;
  size_t free_bytes;
} Mark;

Mark memory_mark(const Context *ctx);
void memory_rewind(Context *ctx, Mark mark);

// Runs `work`. If it fails, returns false, and failure_message() says why. Attempts nest.
bool attempt(Context *ctx, void (*work)(Context *ctx, void *argument), void *argument);
_Noreturn void fail(Context *ctx, const char *format, ...) PRINTF_LIKE(2, 3); // FAILURE_INPUT
_Noreturn void fail_as(Context *ctx, FailureKind kind, const char *format, ...) PRINTF_LIKE(3, 4);
_Noreturn void fail_again(Context *ctx); // passes on the failure that attempt() caught
FailureKind failure_kind(const Context *ctx);
const char *failure_message(const Context *ctx); // valid until the context ends

// What is being worked on: a file, a node. Failures start with the open subjects, outermost
// first, each followed by ": ". The text must outlive the matching pop.
void subject_push(Context *ctx, const char *subject);
void subject_pop(Context *ctx);

// A clean-up runs once: when the attempt() that it was registered in fails, when cleanup_run()
// asks, or else when the context ends. Register it before acquiring what it releases, since
// registering can fail.
typedef struct Cleanup Cleanup;
Cleanup *cleanup_add(Context *ctx, void (*action)(void *argument), void *argument);
void cleanup_run(Cleanup *cleanup);
void cleanup_keep(Cleanup *cleanup); // survive failures: run only when the context ends

void warn(Context *ctx, const char *format, ...) PRINTF_LIKE(2, 3);
void progress(Context *ctx, const char *format, ...) PRINTF_LIKE(2, 3);
// The same with a bar, before step `done` of `total`. It is told only when it has moved.
void progress_through(Context *ctx, const char *stage, int64_t done, int64_t total);
// Whether the client asked to see the work as a stage of that name leaves it. If so, dump() it.
bool dump_is_wanted(const Context *ctx, const char *stage);
void dump(const Context *ctx, const char *text);

#endif
