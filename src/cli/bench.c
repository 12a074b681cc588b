// ingot bench: how long a model takes on this machine, and with --profile, where.
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/words.h"
#include "cli/commands.h"
#include "command/runner.h"

static const Option OPTIONS[] = {
    {"seconds", "S", .help = "how long to measure (default: 1)"},
    {"profile", NULL, "time each kernel, and compare it with this machine's peak",
     .job = "profile"},
    {"json", NULL, .help = "print the figures as JSON"},
    {"cache", NULL, .help = "keep the compiled code in the user's cache folder, and reuse it"},
    {0},
};

enum { JSON_VERSION = 1, FEWEST_SAMPLES = 3, MOST_SAMPLES = 1 << 20, SOURCES_SHOWN = 2 };
static const double SHORTEST_SAMPLE = 20e-6; // seconds; the clock's own cost vanishes in it

typedef struct {
  int64_t runs;
  double best, median, mean, p90; // seconds a run
  double peak;                    // FLOP/s of all the threads; 0 without a profile
  bool knows_work;                // which is counted at the largest sizes
} Timing;

static double time_runs(const Runner *runner, int64_t runs) {
  int64_t start = clock_nanoseconds();
  for (int64_t i = 0; i < runs; i++)
    runner_run(runner);
  return seconds_since(start);
}

// Warms the caches, and returns how many runs a sample needs.
static int64_t warm_up(const Runner *runner, double seconds) {
  int64_t start = clock_nanoseconds(), runs = 1;
  time_runs(runner, 1);
  while (seconds_since(start) < seconds)
    if (time_runs(runner, runs) < SHORTEST_SAMPLE)
      runs *= 2;
  return runs;
}

static int compare_doubles(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static Timing measure(const Runner *runner, double seconds) {
  Context *ctx = runner->cli->ctx;
  progress(ctx, "measuring");
  double peak =
      ingot_module_measure_peak(runner->module) * ingot_module_facts(runner->module)->threads;
  int64_t runs = warm_up(runner, seconds / 10);
  ingot_module_clear_profile(runner->module);
  Array(double) samples = {0};
  double total = 0;
  while (samples.count < FEWEST_SAMPLES || (total < seconds && samples.count < MOST_SAMPLES)) {
    double taken = time_runs(runner, runs);
    total += taken;
    PUSH(ctx, &samples, taken / (double)runs);
  }
  qsort(samples.items, (size_t)samples.count, sizeof(double), compare_doubles);
  return (Timing){.runs = runs * samples.count,
                  .best = samples.items[0],
                  .median = samples.items[samples.count / 2],
                  .mean = total / (double)(runs * samples.count),
                  .p90 = samples.items[samples.count * 9 / 10],
                  .peak = peak,
                  .knows_work = !runner->is_below_bounds};
}

// A kernel's part in one run.
typedef struct {
  const ingot_kernel *kernel;
  double calls, seconds, flops, bytes, rate;
} Share;

static Share share_of(ingot_module *module, int index, const Timing *timing) {
  const ingot_kernel *kernel = ingot_module_kernel(module, index);
  double calls = (double)kernel->calls / (double)timing->runs;
  Share share = {kernel,
                 calls,
                 kernel->seconds / (double)timing->runs,
                 timing->knows_work ? calls * kernel->flops : 0,
                 timing->knows_work ? calls * kernel->bytes : 0,
                 0};
  share.rate = share.seconds > 0 ? share.flops / share.seconds : 0;
  return share;
}

static const char *sources_string(Context *ctx, const ingot_kernel *kernel) {
  Text text = text_new(ctx);
  for (int i = 0; i < kernel->source_count && i < SOURCES_SHOWN; i++)
    text_printf(&text, "%s%s", i ? ", " : "  <- ", kernel->source_names[i]);
  if (kernel->source_count > SOURCES_SHOWN)
    text_printf(&text, " and %d more", kernel->source_count - SOURCES_SHOWN);
  return text_string(&text);
}

static void print_profile(Cli *cli, ingot_module *module, const Timing *timing) {
  Context *ctx = cli->ctx;
  int count = ingot_module_kernel_count(module);
  double total = 0;
  for (int i = 0; i < count; i++)
    total += share_of(module, i, timing).seconds;
  cli_print(cli, "%4s %9s %6s %6s %8s %5s %10s  %s\n", "#", "time", "share", "calls", "GFLOP/s",
            "peak", "bytes", "kernel <- source nodes");
  for (int i = 0; i < count; i++) {
    Share share = share_of(module, i, timing);
    cli_print(cli, "%4d %9s %5.1f%% %6.*g %8.1f %4.0f%% %10s  %s%s\n", i,
              seconds_string(ctx, share.seconds), total > 0 ? 100 * share.seconds / total : 0,
              share.calls < 1 ? 2 : 5, share.calls, share.rate / 1e9,
              100 * share.rate / timing->peak, bytes_string(ctx, share.bytes),
              share.kernel->description, sources_string(ctx, share.kernel));
  }
  cli_print(cli, "\npeak     %.1f GFLOP/s of float32 multiply-adds, measured now\n",
            timing->peak / 1e9);
}

static void print_text(Cli *cli, ingot_module *module, const Timing *timing) {
  Context *ctx = cli->ctx;
  const ingot_facts *facts = ingot_module_facts(module);
  if (timing->peak > 0)
    print_profile(cli, module, timing);
  cli_print(cli, "latency  %s median; best %s, mean %s, 90%% under %s\n",
            seconds_string(ctx, timing->median), seconds_string(ctx, timing->best),
            seconds_string(ctx, timing->mean), seconds_string(ctx, timing->p90));
  cli_print(cli, "speed    %s, over %lld runs on %s with %d thread%s\n",
            timing->knows_work ? format(ctx, "%.1f GFLOP/s", facts->flops / timing->median / 1e9)
                               : "work is counted only at the largest sizes",
            (long long)timing->runs, facts->cpu, facts->threads, facts->threads == 1 ? "" : "s");
  if (facts->gpu)
    cli_print(cli, "gpu      %s\n", facts->gpu);
  cli_print(cli, "memory   arena %s, weights %s\n", bytes_string(ctx, (double)facts->arena_bytes),
            bytes_string(ctx, (double)facts->weight_bytes));
}

static void print_json_kernel(Cli *cli, Share share, double peak) {
  Context *ctx = cli->ctx;
  cli_print(cli,
            "    {\"description\": %s, \"calls\": %.6g, \"time_us\": %.6g, \"flops\": %.0f, "
            "\"bytes\": %.0f, \"gflops\": %.6g, \"peak_share\": %.4f, \"sources\": [",
            json_quoted(ctx, share.kernel->description), share.calls, share.seconds * 1e6,
            share.flops, share.bytes, share.rate / 1e9, share.rate / peak);
  for (int i = 0; i < share.kernel->source_count; i++)
    cli_print(cli, "%s{\"name\": %s, \"op\": %s}", i ? ", " : "",
              json_quoted(ctx, share.kernel->source_names[i]),
              json_quoted(ctx, share.kernel->source_ops[i]));
  cli_print(cli, "]}");
}

static void print_json(Cli *cli, ingot_module *module, const Timing *timing) {
  const ingot_facts *facts = ingot_module_facts(module);
  const double flops = timing->knows_work ? facts->flops : 0;
  cli_print(cli, "{\n  \"version\": %d,\n  \"model\": %s,\n  \"cpu\": %s,\n  \"threads\": %d,\n",
            JSON_VERSION, json_quoted(cli->ctx, cli->model), json_quoted(cli->ctx, facts->cpu),
            facts->threads);
  if (facts->gpu)
    cli_print(cli, "  \"gpu\": %s,\n", json_quoted(cli->ctx, facts->gpu));
  if (ingot_module_key(module))
    cli_print(cli, "  \"signature\": %s,\n", json_quoted(cli->ctx, ingot_module_key(module)));
  cli_print(cli, "  \"arena_bytes\": %zu,\n  \"weight_bytes\": %zu,\n  \"flops\": %.0f,\n",
            facts->arena_bytes, facts->weight_bytes, flops);
  cli_print(
      cli,
      "  \"runs\": %lld,\n  \"median_us\": %.6g,\n  \"best_us\": %.6g,\n  \"mean_us\": %.6g,\n"
      "  \"p90_us\": %.6g,\n  \"gflops\": %.6g",
      (long long)timing->runs, timing->median * 1e6, timing->best * 1e6, timing->mean * 1e6,
      timing->p90 * 1e6, flops / timing->median / 1e9);
  if (timing->peak > 0) {
    cli_print(cli, ",\n  \"peak_gflops\": %.6g,\n  \"kernels\": [", timing->peak / 1e9);
    for (int i = 0; i < ingot_module_kernel_count(module); i++) {
      cli_print(cli, "%s\n", i ? "," : "");
      print_json_kernel(cli, share_of(module, i, timing), timing->peak);
    }
    cli_print(cli, "\n  ]");
  }
  cli_print(cli, "\n}\n");
}

static double seconds_option(const Cli *cli) {
  const char *text = cli_value_or(cli, "seconds", "1");
  char *end;
  double seconds = strtod(text, &end);
  if (*end || !isfinite(seconds) || seconds <= 0)
    fail_as(cli->ctx, FAILURE_USAGE, "--seconds: expected a positive number, found '%s'", text);
  return seconds;
}

static void run(Cli *cli) {
  double seconds = seconds_option(cli);
  const Runner first = runner_load(cli, read_arrays(cli), true);
  const bool is_json = cli_switch(cli, "json"), is_list = is_json && first.next;
  for (const Runner *runner = &first; runner; runner = runner->next) {
    const Timing timing = measure(runner, seconds);
    if (is_list)
      cli_print(cli, "%s\n", runner == &first ? "[" : ",");
    else if (runner->key)
      cli_print(cli, "%ssignature %s\n", runner == &first ? "" : "\n", runner->key);
    (is_json ? print_json : print_text)(cli, runner->module, &timing);
  }
  if (is_list)
    cli_print(cli, "]\n");
}

const Command bench_command = {
    .name = "bench",
    .usage = "MODEL [--profile] [--json] [OPTIONS]",
    .summary = "Measure a model's latency on this machine",
    .examples = "ingot bench saved_model/\n"
                "ingot bench model.tflite --profile\n"
                "ingot bench frozen.pb --inputs in.npz --threads 2 --json\n",
    .options = {OPTIONS, ARRAY_OPTIONS},
    .groups = "model code place",
    .takes_model = true,
    .run = run,
};
