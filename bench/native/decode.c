// Adapts the model of examples/generate to the benchmark. A run decodes TOKENS tokens, one by one.
#include "engine.h"
#include "model.h"

#include <stdalign.h>

static alignas(MODEL_ARENA_ALIGN) char arena[MODEL_ARENA_BYTES];
static alignas(MODEL_ARENA_ALIGN) model_state state;
static int32_t tokens[TOKENS];
static float logits[WORDS];

__attribute__((constructor)) static void start(void) { model_reset(&state); }

void *bench_input(const char *name) {
  (void)name;
  return tokens;
}

const void *bench_output(void) { return logits; }

int bench_run(void) {
  int status = 0;
  state.length[0] = 0;
  for (int i = 0; i < TOKENS && !status; i++)
    status = model_decode_run(arena, &state, &tokens[i], logits);
  return status;
}
