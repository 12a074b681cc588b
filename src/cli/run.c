// ingot run: compiles a model, loads it, and runs it on arrays.
#include "base/map.h"
#include "base/words.h"
#include "cli/commands.h"
#include "command/runner.h"

static const Option OPTIONS[] = {
    {"outputs", "FILE.npz", "where to store the outputs (default: print them)", .letter = 'o'},
    {"steps", "N", .help = "run N times, carrying state, and keep the last outputs"},
    {"calls", "A,B,B", .help = "the signatures that a step calls (default: each once, in order)"},
    {"reference", NULL, "interpret the unoptimised model: slow, but needs no C compiler",
     .job = "reference"},
    {"cache", NULL, .help = "keep the compiled code in the user's cache folder, and reuse it"},
    {0},
};

typedef Array(const Runner *) Calls;

static const Runner *runner_for(const Runner *first, const char *key) {
  for (const Runner *runner = first; runner; runner = runner->next)
    if (runner->key && string_equal(runner->key, key))
      return runner;
  fail_as(first->cli->ctx, FAILURE_USAGE,
          "--calls: '%s' is not one of several signatures that --signature names", key);
}

static Calls calls_of(Cli *cli, const Runner *first) {
  const Strings keys = split(cli->ctx, cli_value_or(cli, "calls", ""), ",");
  Calls calls = {0};
  for (int i = 0; i < keys.count; i++)
    PUSH(cli->ctx, &calls, runner_for(first, keys.items[i]));
  for (const Runner *runner = first; runner && !keys.count; runner = runner->next)
    PUSH(cli->ctx, &calls, runner);
  return calls;
}

// Of each signature that was called, once.
static Arrays outputs_of(Cli *cli, Calls calls) {
  Arrays outputs = {0};
  Map listed = {0};
  for (int i = 0; i < calls.count; i++) {
    if (map_get_pointer(&listed, calls.items[i]))
      continue;
    map_put_pointer(cli->ctx, &listed, calls.items[i], calls.items[i]);
    const Arrays own = runner_outputs(calls.items[i]);
    for (int k = 0; k < own.count; k++)
      PUSH(cli->ctx, &outputs, own.items[k]);
  }
  return outputs;
}

static void run(Cli *cli) {
  int64_t steps = cli_count(cli, "steps", 1);
  const Runner first = runner_load(cli, read_arrays(cli), false);
  const Calls calls = calls_of(cli, &first);
  progress(cli->ctx, "running");
  for (int64_t step = 0; step < steps; step++)
    for (int i = 0; i < calls.count; i++)
      runner_run(calls.items[i]);
  Arrays outputs = outputs_of(cli, calls);
  if (cli_value(cli, "outputs"))
    cli_check(
        cli, ingot_arrays_write(cli->job, cli_value(cli, "outputs"), outputs.count, outputs.items));
  else
    for (int i = 0; i < outputs.count; i++)
      cli_finish(cli, ingot_array_print(cli->job, &outputs.items[i]));
}

const Command run_command = {
    .name = "run",
    .usage = "MODEL [--inputs IN.npz] [--outputs OUT.npz] [OPTIONS]",
    .summary = "Compile a model and run it on NumPy arrays",
    .examples = "ingot run saved_model/ --inputs in.npz --outputs out.npz\n"
                "ingot run frozen.pb --input image=cat.npy --fetch logits\n"
                "ingot run vad.tflite --inputs frame.npz --steps 10\n",
    .options = {ARRAY_OPTIONS, OPTIONS},
    .groups = "model code place",
    .takes_model = true,
    .run = run,
};
