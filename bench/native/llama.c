// What decode.c does, with llama.cpp and the file GGUF.
#include "engine.h"

#include <llama.h>
#include <stdlib.h>

static struct llama_context *context;
static llama_token tokens[TOKENS];

__attribute__((constructor)) static void start(void) {
  llama_backend_init();
  struct llama_model_params on_the_cpu = llama_model_default_params();
  on_the_cpu.n_gpu_layers = 0;
  struct llama_model *model = llama_model_load_from_file(GGUF, on_the_cpu);
  struct llama_context_params one_thread = llama_context_default_params();
  one_thread.n_threads = one_thread.n_threads_batch = 1;
  context = model ? llama_init_from_model(model, one_thread) : NULL;
  if (!context)
    exit(EXIT_FAILURE);
}

void *bench_input(const char *name) {
  (void)name;
  return tokens;
}

const void *bench_output(void) { return llama_get_logits_ith(context, -1); }

int bench_run(void) {
  int status = 0;
  llama_memory_clear(llama_get_memory(context), false);
  for (int i = 0; i < TOKENS && !status; i++)
    status = llama_decode(context, llama_batch_get_one(&tokens[i], 1));
  return status;
}
