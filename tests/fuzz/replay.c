// fuzz_replay TARGET COUNT FILE...
//
// Runs a target on each file, and on COUNT mutations of it that are the same on every run. It needs
// no libFuzzer, so any build can do it. A file's line ends once all of those have passed.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "fuzz.h"

enum { ROOM_TO_GROW = 4096 };

static size_t mutate_bytes(uint8_t *data, size_t size, uint64_t random) {
  static const uint8_t edges[] = {0, 1, 0x7f, 0x80, 0xff, '-', '9', '"', '{'};
  for (uint32_t changes = 1 + next_random(&random, 3); size && changes--;) {
    uint8_t *byte = &data[next_random(&random, size)];
    *byte = next_random(&random, 2) ? edges[next_random(&random, sizeof edges)]
                                    : (uint8_t)(*byte + next_random(&random, 5) - 2);
  }
  return size && !next_random(&random, 16) ? next_random(&random, size) : size;
}

static void replay_file(Context *ctx, const FuzzTarget *target, long count, const char *path) {
  Bytes original = file_read(ctx, path);
  printf("%s: ", path_name(path));
  fflush(stdout);
  bool is_accepted = fuzz_run(target, original);
  uint8_t *data = allocate(ctx, 1, original.size + ROOM_TO_GROW);
  for (uint32_t seed = 1; seed <= count; seed++) {
    memcpy(data, original.data, original.size);
    size_t size = target->takes_graphs
                      ? mutate_model(data, original.size, original.size + ROOM_TO_GROW, seed)
                      : 0;
    if (!size)
      size = mutate_bytes(data, original.size, seed);
    uint8_t *exact = blob_allocate(ctx, size); // so that a read past its end is seen
    fuzz_run(target, (Bytes){memcpy(exact, data, size), size});
    blob_free(ctx, exact);
  }
  puts(is_accepted ? "accepted" : "refused");
}

static void replay(Context *ctx, void *argument) {
  char **words = (char **)argument;
  const FuzzTarget *target = fuzz_target(words[1]);
  for (int i = 3; words[2] && words[i]; i++)
    replay_file(ctx, target, strtol(words[2], NULL, 10), words[i]);
}

int main(int count, char **words) {
  Context *ctx = context_create();
  bool is_done = count > 0 && attempt(ctx, replay, (void *)words);
  fputs(failure_message(ctx), stderr);
  context_destroy(ctx);
  return !is_done;
}
