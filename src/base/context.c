#include "base/context.h"

#include <assert.h>
#include <setjmp.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/system.h"
#include "base/text.h"

// Under AddressSanitizer each object gets a block of its own, so that overruns are seen.
#if defined(__SANITIZE_ADDRESS__) || defined(INGOT_SANITIZE)
enum { ARENA_BLOCK_BYTES = 0 };
#else
enum { ARENA_BLOCK_BYTES = 256 * 1024 };
#endif

typedef struct Blob {
  alignas(max_align_t) struct Blob *previous;
  struct Blob *next;
} Blob;

struct Cleanup {
  void (*action)(void *argument);
  void *argument;
  bool kept;
  Cleanup *older;
};

struct Context {
  Blob *blobs; // arena blocks are blobs too
  char *free_space;
  size_t free_bytes;
  uint64_t taken_bytes, filler_bytes;
  jmp_buf *handler;
  FailureKind failure;
  const char *message;
  Array(const char *) subjects;
  Cleanup *cleanups;
  Mapping *mappings;
  uint64_t taken_at_release; // of the mappings' pages
  Listener listener;
};

Context *context_create(void) { return calloc(1, sizeof(Context)); }

void context_destroy(Context *ctx) {
  if (!ctx)
    return;
  for (Cleanup *cleanup = ctx->cleanups; cleanup; cleanup = cleanup->older)
    cleanup_run(cleanup);
  for (Blob *blob = ctx->blobs, *next; blob; blob = next) {
    next = blob->next;
    free(blob);
  }
  free(ctx);
}

void context_listen(Context *ctx, Listener listener) { ctx->listener = listener; }

static _Noreturn void fail_for_memory(Context *ctx) {
  ctx->failure = FAILURE_MEMORY;
  ctx->message = "out of memory";
  fail_again(ctx);
}

Mapping *mapping_add(Context *ctx) {
  Mapping *mapping = NEW(ctx, Mapping);
  mapping->older = ctx->mappings;
  return ctx->mappings = mapping;
}

static void release_mapped_pages(Context *ctx) {
  enum { INTERVAL_BYTES = 64 << 20 };
  if (ctx->taken_bytes - ctx->taken_at_release < INTERVAL_BYTES)
    return;
  ctx->taken_at_release = ctx->taken_bytes;
  for (const Mapping *mapping = ctx->mappings; mapping; mapping = mapping->older)
    if (mapping->size)
      system_drop_pages(mapping->start, mapping->size);
}

void *blob_allocate(Context *ctx, size_t size) {
  Blob *blob = size < PTRDIFF_MAX - sizeof(Blob) ? calloc(1, sizeof(Blob) + size) : NULL;
  if (!blob)
    fail_for_memory(ctx);
  blob->next = ctx->blobs;
  if (blob->next)
    blob->next->previous = blob;
  ctx->blobs = blob;
  ctx->taken_bytes += sizeof(Blob) + size;
  release_mapped_pages(ctx);
  return blob + 1;
}

void blob_free(Context *ctx, void *data) {
  if (!data)
    return;
  Blob *blob = (Blob *)data - 1;
  *(blob->previous ? &blob->previous->next : &ctx->blobs) = blob->next;
  if (blob->next)
    blob->next->previous = blob->previous;
  free(blob);
}

void *allocate(Context *ctx, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes))
    fail_for_memory(ctx);
  if (bytes + 1 > ARENA_BLOCK_BYTES / 8 || bytes == SIZE_MAX)
    return blob_allocate(ctx, bytes);
  bytes = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
  if (bytes >= ctx->free_bytes) {
    ctx->free_space = blob_allocate(ctx, ARENA_BLOCK_BYTES);
    ctx->free_bytes = ARENA_BLOCK_BYTES;
  }
  void *object = ctx->free_space;
  ctx->free_space += bytes;
  ctx->free_bytes -= bytes;
  return object;
}

uint64_t memory_taken(const Context *ctx) { return ctx->taken_bytes; }

bool memory_allow_filler(Context *ctx, uint64_t bytes) {
  if (bytes > ((uint64_t)MAX_FILLER_MEBIBYTES << 20) - ctx->filler_bytes)
    return false;
  ctx->filler_bytes += bytes;
  return true;
}

Mark memory_mark(const Context *ctx) {
  return (Mark){ctx->blobs, ctx->free_space, ctx->free_bytes};
}

void memory_rewind(Context *ctx, Mark mark) {
  bool in_same_block =
      (uintptr_t)ctx->free_space + ctx->free_bytes == (uintptr_t)mark.free_space + mark.free_bytes;
  if (mark.free_space)
    memset(mark.free_space, 0, mark.free_bytes - (in_same_block ? ctx->free_bytes : 0));
  for (Blob *blob = ctx->blobs; blob != mark.blob; blob = ctx->blobs) {
    ctx->blobs = blob->next;
    free(blob);
  }
  if (ctx->blobs)
    ctx->blobs->previous = NULL;
  ctx->free_space = mark.free_space;
  ctx->free_bytes = mark.free_bytes;
}

void *duplicate(Context *ctx, const void *bytes, size_t size) {
  void *copy = allocate(ctx, 1, size);
  if (size)
    memcpy(copy, bytes, size);
  return copy;
}

bool attempt(Context *ctx, void (*work)(Context *ctx, void *argument), void *argument) {
  jmp_buf handler;
  jmp_buf *const outer = ctx->handler;
  Cleanup *const earlier = ctx->cleanups;
  const int subjects = ctx->subjects.count;
  ctx->handler = &handler;
  if (setjmp(handler) == 0) {
    work(ctx, argument);
    ctx->handler = outer;
    return true;
  }
  ctx->handler = outer;
  ctx->subjects.count = subjects;
  for (Cleanup *cleanup = ctx->cleanups; cleanup != earlier; cleanup = cleanup->older)
    if (!cleanup->kept)
      cleanup_run(cleanup);
  return false;
}

static void record_failure(Context *ctx, FailureKind kind, const char *format, va_list arguments) {
  Text message = text_new(ctx);
  for (int i = 0; i < ctx->subjects.count; i++)
    text_printf(&message, "%s: ", ctx->subjects.items[i]);
  text_vprintf(&message, format, arguments);
  ctx->failure = kind;
  ctx->message = text_string(&message);
}

void fail(Context *ctx, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  record_failure(ctx, FAILURE_INPUT, format, arguments);
  va_end(arguments);
  fail_again(ctx);
}

void fail_as(Context *ctx, FailureKind kind, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  record_failure(ctx, kind, format, arguments);
  va_end(arguments);
  fail_again(ctx);
}

void fail_again(Context *ctx) {
  assert(ctx->handler && "failure outside attempt()");
  longjmp(*ctx->handler, 1);
}

FailureKind failure_kind(const Context *ctx) { return ctx->failure; }

const char *failure_message(const Context *ctx) { return ctx->message ? ctx->message : ""; }

void subject_push(Context *ctx, const char *subject) { PUSH(ctx, &ctx->subjects, subject); }

void subject_pop(Context *ctx) {
  assert(ctx->subjects.count > 0);
  ctx->subjects.count--;
}

Cleanup *cleanup_add(Context *ctx, void (*action)(void *argument), void *argument) {
  Cleanup *cleanup = NEW(ctx, Cleanup);
  *cleanup = (Cleanup){.action = action, .argument = argument, .older = ctx->cleanups};
  ctx->cleanups = cleanup;
  return cleanup;
}

void cleanup_run(Cleanup *cleanup) {
  void (*action)(void *) = cleanup->action;
  cleanup->action = NULL;
  if (action)
    action(cleanup->argument);
}

void cleanup_keep(Cleanup *cleanup) { cleanup->kept = true; }

static void tell(Context *ctx, void (*callback)(void *, const char *), const char *format,
                 va_list arguments) {
  if (!callback)
    return;
  Text message = text_new(ctx);
  text_vprintf(&message, format, arguments);
  callback(ctx->listener.client, text_string(&message));
}

void warn(Context *ctx, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  tell(ctx, ctx->listener.warning, format, arguments);
  va_end(arguments);
}

void progress(Context *ctx, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  tell(ctx, ctx->listener.progress, format, arguments);
  va_end(arguments);
}

void progress_through(Context *ctx, const char *stage, int64_t done, int64_t total) {
  static const char bar[] = "########################";
  const int width = (int)sizeof bar - 1;
  if (done == 0 || 100 * done / total != 100 * (done - 1) / total)
    progress(ctx, "%s [%-*.*s] %lld of %lld", stage, width, (int)(width * (done + 1) / total), bar,
             (long long)done + 1, (long long)total);
}

bool dump_is_wanted(const Context *ctx, const char *stage) {
  return ctx->listener.wants_dump && ctx->listener.wants_dump(ctx->listener.client, stage);
}

void dump(const Context *ctx, const char *text) { ctx->listener.dump(ctx->listener.client, text); }
