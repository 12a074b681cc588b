// Compares generated code with the reference evaluator on random programs, and prints each failure
// cut down to the few nodes that cause it.
//
// Every trial runs in a process of its own, so that a crash is one more failure to cut down.
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "execute.h"
#include "gpu/gpu.h"

static const char USAGE[] =
    "usage: random_graphs [--first SEED] [--count N] [--cpu CPU] [--threads N] [--cc COMMAND]\n"
    "                     [--target TRIPLE] [--link COMMAND [--emulator COMMAND]] [--build-only]\n"
    "                     [--passes-only] [--sizes] [--tuned] [--least-arena] [--no-shrink]\n"
    "                     [--write PREFIX] [--device GPU|CUDA [--nvcc COMMAND]] [--together N]\n"
    "  --device       cuts each program at random between the CPU and that device\n"
    "  --together     first tries so many in one process, which starts a GPU's driver only once\n"
    "  --cpu          small caches and tasks, as in native:l1=1:l2=2:task=20, make small programs\n"
    "                 use row chains, cache blocks and threads\n"
    "  --link         builds an object as `ingot compile` does, and a program of it with this "
    "command\n"
    "  --build-only   builds that object, and runs nothing\n"
    "  --passes-only  evaluates the optimised program instead of compiling it\n"
    "  --sizes        makes programs whose sizes vary, and runs each at several\n"
    "  --tuned        overrules the cost models at random, as a tuning file may\n"
    "  --write        also writes the C of the last failure, cut down, to PREFIX.h and PREFIX.c\n"
    "In a build with sanitizers, the generated code has them too.\n";

enum { TRIAL_SECONDS = 120 };

typedef struct {
  long first, count, together;
  BuildOptions build;
  bool passes_only, builds_only, keeps_whole, has_sizes, is_tuned;
  const char *prefix, *linker, *emulator;
  const Dialect *dialect;
} Options;

// A sample, or with an output, a part of it.
typedef struct {
  const Options *options;
  long seed;
  Sample sample;
  Node *output;
  Nodes cuts;
  bool shows_program;
} Trial;

static void print_program(const char *title, const Program *program) {
  Text text = text_new(program->ctx);
  program_print(program, &text);
  printf("%s:\n%s", title, text_string(&text));
  fflush(stdout);
}

static const char *sizes_string(Context *ctx, SizeValues sizes) {
  Text text = text_new(ctx);
  for (int i = 0; i < sizes.count; i++)
    text_printf(&text, " %s=%lld (%lld..%lld)", sizes.items[i].size->name,
                (long long)sizes.items[i].value, (long long)sizes.items[i].size->low,
                (long long)sizes.items[i].size->high);
  return text_string(&text);
}

// A program gives the GPU between a half and all of its nodes, in runs of 1 to 8.
static Wish random_wish(const void *client, const Node *node) {
  const long seed = *(const long *)client;
  const long run = node->id >> seed % 4;
  return hash_bytes(&run, sizeof run, (uint64_t)seed) % 6 < (uint64_t)seed / 4 % 4 ? WISH_CPU
                                                                                   : WISH_GPU;
}

static void compare_runs(Trial *trial, const Outcome *expected) {
  const Options *options = trial->options;
  Sample *sample = &trial->sample;
  Context *ctx = sample->program->ctx;
  const Executable *executable =
      options->passes_only || options->linker ? NULL : sample_load(sample, &options->build);
  const char *runner =
      options->linker ? sample_link(sample, &options->build, options->linker) : NULL;
  const Outcome *evaluated = options->passes_only ? sample_evaluate_runs(sample) : NULL;
  for (int run = 0; run < sample->runs.count; run++) {
    const SizeValues sizes = sample->runs.items[run];
    if (trial->shows_program && sizes.count) { // first, in case it crashes
      printf("at%s\n", sizes_string(ctx, sizes));
      fflush(stdout);
    }
    const Outcome found = executable ? sample_execute(sample, executable, sizes, &expected[run])
                          : evaluated
                              ? evaluated[run]
                              : sample_execute_apart(sample, runner, options->emulator, sizes);
    const char *difference = outcome_difference(ctx, &expected[run], &found);
    if (difference)
      fail(ctx, "%s", difference);
  }
}

static void compare(Context *ctx, void *argument) {
  Trial *trial = argument;
  Options *options = duplicate(ctx, trial->options, sizeof *options);
  trial->options = options;
  Sample *sample = &trial->sample;
  if (trial->output)
    sample_narrow(sample, trial->output, trial->cuts);
  if (trial->shows_program && options->passes_only)
    print_program("before the passes", sample->program);
  Outcome *expected = sample_evaluate_runs(sample);
  sample_optimize(sample, target_resolve(ctx, options->build.triple, options->build.cpus), expected,
                  sample->runs.count);
  if (options->dialect)
    options->build.offload =
        gpu_offload(sample->program, options->dialect, random_wish, &trial->seed);
  if (trial->shows_program)
    print_program("after the passes", sample->program);
  if (options->is_tuned)
    options->build.tuning = sample_tune_at_random(sample, options->build);
  if (trial->shows_program && options->prefix)
    sample_write(sample, &options->build, options->prefix);

  if (options->builds_only)
    sample_build(sample, &options->build);
  else
    compare_runs(trial, expected);
}

// Only a trial that shows its program prints anything.
static bool fails(Trial trial) {
  fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    Context *ctx = trial.sample.program->ctx;
    if (!trial.shows_program && !freopen("/dev/null", "w", stderr))
      _exit(1);
    alarm(TRIAL_SECONDS);
    const bool passed = attempt(ctx, compare, &trial);
    if (!passed && trial.shows_program)
      printf("%s\n", failure_message(ctx));
    fflush(stdout);
    context_destroy(ctx);
    _exit(!passed);
  }
  int status = 1;
  if (child < 0 || waitpid(child, &status, 0) < 0)
    perror("random_graphs");
  if (WIFSIGNALED(status) && trial.shows_program)
    printf("killed by signal %d\n", WTERMSIG(status));
  return status != 0;
}

static bool is_computed(const Node *node) { return node->op != OP_PARAM && !node->is_constant; }

// The computed values that a node of the body reads; for a result, what its loop or case does.
static Nodes sources_of(Context *ctx, const Node *node) {
  const Node *reader = node->op == OP_RESULT ? node->operands[0] : node;
  Nodes sources = {0};
  for (int i = 0; i < reader->operand_count; i++)
    if (is_computed(reader->operands[i]))
      PUSH(ctx, &sources, reader->operands[i]);
  return sources;
}

static bool can_be_input(const Node *node) {
  for (int axis = 0; axis < node->shape.rank; axis++)
    if (!is_given(node_dim(node, axis)))
      return false;
  return node->op != OP_SIZES;
}

// Makes the first candidate that fails alone the output, if any does.
static bool narrow_to_one_of(Trial *trial, Nodes candidates) {
  for (int i = 0; i < candidates.count; i++) {
    Trial narrower = *trial;
    narrower.output = candidates.items[i];
    if (fails(narrower)) {
      *trial = narrower;
      return true;
    }
  }
  return false;
}

// Finds the earliest node that fails, then replaces what it can of that node's sources by inputs.
static void shrink(Trial *trial) {
  const Program *program = trial->sample.program;
  Context *ctx = program->ctx;
  if (!narrow_to_one_of(trial, program->body->results))
    return;
  while (narrow_to_one_of(trial, sources_of(ctx, trial->output))) {
  }

  Nodes pending = sources_of(ctx, trial->output);
  bool *is_tried = NEW_ARRAY(ctx, bool, program->id_count);
  for (int i = 0; i < pending.count; i++) {
    Node *node = pending.items[i];
    if (is_tried[node->id])
      continue;
    is_tried[node->id] = true;
    PUSH(ctx, &trial->cuts, node);
    if (can_be_input(node) && fails(*trial))
      continue;
    trial->cuts.count--;
    const Nodes sources = sources_of(ctx, node);
    for (int j = 0; j < sources.count; j++)
      PUSH(ctx, &pending, sources.items[j]);
  }
}

typedef struct {
  const Options *options;
  long seed;
} Job;

static Trial trial_of(Context *ctx, const Options *options, long seed) {
  Trial trial = {.options = options,
                 .seed = seed,
                 .sample = sample_generate(ctx, (uint64_t)seed, options->has_sizes)};
  trial.sample.carries_state = options->has_sizes && !options->linker;
  return trial;
}

static void check_seed(Context *ctx, void *argument) {
  const Job *job = argument;
  Trial trial = trial_of(ctx, job->options, job->seed);
  if (!fails(trial))
    return;
  printf("== seed %ld\n", job->seed);
  if (!job->options->keeps_whole)
    shrink(&trial);
  trial.shows_program = true;
  fails(trial);
  fail(ctx, "failed");
}

// The first program stays loaded, and with it the driver.
static bool pass_together(const Options *options, long first, long end) {
  fflush(stdout);
  const pid_t child = fork();
  for (long seed = first; child == 0 && seed < end; seed++) {
    Context *ctx = context_create();
    Trial trial = trial_of(ctx, options, seed);
    alarm(TRIAL_SECONDS);
    if (!attempt(ctx, compare, &trial))
      _exit(1);
    if (seed > first)
      context_destroy(ctx);
  }
  if (child == 0)
    _exit(0);
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) > 0 && status == 0;
}

static bool parse(int argc, char **argv, Options *options) {
  static const struct option FLAGS[] = {{"first", 1, 0, 'f'},
                                        {"count", 1, 0, 'n'},
                                        {"cpu", 1, 0, 'c'},
                                        {"threads", 1, 0, 't'},
                                        {"cc", 1, 0, 'C'},
                                        {"passes-only", 0, 0, 'p'},
                                        {"no-shrink", 0, 0, 'k'},
                                        {"write", 1, 0, 'w'},
                                        {"target", 1, 0, 'T'},
                                        {"link", 1, 0, 'l'},
                                        {"emulator", 1, 0, 'e'},
                                        {"build-only", 0, 0, 'b'},
                                        {"sizes", 0, 0, 's'},
                                        {"least-arena", 0, 0, 'a'},
                                        {"device", 1, 0, 'd'},
                                        {"nvcc", 1, 0, 'N'},
                                        {"together", 1, 0, 'g'},
                                        {"tuned", 0, 0, 'u'},
                                        {0}};
  for (int flag; (flag = getopt_long(argc, argv, "", FLAGS, NULL)) != -1;) {
    if (flag == 'f' || flag == 'n')
      *(flag == 'f' ? &options->first : &options->count) = strtol(optarg, NULL, 10);
    else if (flag == 't')
      options->build.threads = (int)strtol(optarg, NULL, 10);
    else if (flag == 'c' || flag == 'C')
      *(flag == 'c' ? &options->build.cpus : &options->build.compiler) = optarg;
    else if (flag == 'l' || flag == 'e')
      *(flag == 'l' ? &options->linker : &options->emulator) = optarg;
    else if (flag == 'T')
      options->build.triple = optarg;
    else if (flag == 'w')
      options->prefix = optarg;
    else if (flag == 'a')
      options->build.arena_limit = LEAST_ARENA;
    else if (flag == 'g')
      options->together = strtol(optarg, NULL, 10);
    else if (flag == 'N')
      options->build.nvcc = optarg;
    else if (flag == '?' || (flag == 'd' && !(options->dialect = dialect_for(optarg))))
      return false;
    options->passes_only |= flag == 'p';
    options->builds_only |= flag == 'b';
    options->keeps_whole |= flag == 'k';
    options->has_sizes |= flag == 's';
    options->is_tuned |= flag == 'u';
  }
  return optind == argc && options->count > 0;
}

int main(int argc, char **argv) {
  Options options = {.count = 100, .build = {.name = "model"}, .emulator = ""};
  if (!parse(argc, argv, &options)) {
    fputs(USAGE, stderr);
    return 2;
  }

  long failures = 0;
  const long end = options.first + options.count;
  for (Job job = {&options, options.first}; job.seed < end; job.seed++) {
    const long next = job.seed + options.together < end ? job.seed + options.together : end;
    if (options.together > 1 && (job.seed - options.first) % options.together == 0 &&
        pass_together(&options, job.seed, next)) {
      job.seed = next - 1;
      continue;
    }
    Context *ctx = context_create();
    if (!attempt(ctx, check_seed, &job)) {
      printf("seed %ld: %s\n\n", job.seed, failure_message(ctx));
      failures++;
    }
    context_destroy(ctx);
  }
  printf("%ld of %ld graphs failed\n", failures, options.count);
  return failures != 0;
}
