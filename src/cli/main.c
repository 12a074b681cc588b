// Finds the command that the words name, or that the program's own name does, and runs it.
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/file.h"
#include "base/suggest.h"
#include "base/words.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/terminal.h"

static const Command *const COMMAND_TABLE[] = {
#define X(name) &name##_command,
    COMMANDS(X)
#undef X
};

enum { COMMAND_COUNT = COUNT_OF(COMMAND_TABLE), EXIT_BAD_INPUT = 1, EXIT_BAD_USAGE = 2 };

typedef struct {
  Cli cli;
  char **words; // the program's name first
  int count;
} Invocation;

static bool has_first_word(const Command *command, const char *word) {
  size_t length = strcspn(command->name, " ");
  return strlen(word) == length && strncmp(command->name, word, length) == 0;
}

static bool is_drop_in(const char *word) {
  for (int i = 0; i < COMMAND_COUNT; i++)
    if (COMMAND_TABLE[i]->is_drop_in && has_first_word(COMMAND_TABLE[i], word))
      return true;
  return false;
}

// Its row, or -1.
static int find_command(const char *name) {
  for (int i = 0; i < COMMAND_COUNT; i++)
    if (string_equal(COMMAND_TABLE[i]->name, name))
      return i;
  return -1;
}

static void print_overview(FILE *stream) {
  fputs("usage: ingot COMMAND [ARGUMENTS]\n\n"
        "Compiles TensorFlow and TFLite models into C that needs no runtime. A MODEL is a\n"
        "GraphDef, a SavedModel, a .meta file beside its checkpoint, or a .tflite file.\n\n",
        stream);
  for (int i = 0; i < COMMAND_COUNT; i++)
    if (!COMMAND_TABLE[i]->is_drop_in)
      fprintf(stream, "  %-12s %s\n", COMMAND_TABLE[i]->name, COMMAND_TABLE[i]->summary);
  fputs("\nIn place of TensorFlow's tools, with their flags:\n", stream);
  for (int i = 0; i < COMMAND_COUNT; i++)
    if (COMMAND_TABLE[i]->is_drop_in)
      fprintf(stream, "  %s\n", COMMAND_TABLE[i]->name);
  fputs("\nExamples:\n"
        "  ingot compile saved_model/ -o out/kws\n"
        "  ingot run model.tflite --inputs in.npz --outputs out.npz\n"
        "  ingot COMMAND --help\n",
        stream);
}

static void print_subcommands(const char *tool) {
  fprintf(stderr, "usage: %s COMMAND [FLAGS]\n\n", tool);
  for (int i = 0; i < COMMAND_COUNT; i++)
    if (has_first_word(COMMAND_TABLE[i], tool))
      fprintf(stderr, "  %-16s %s\n", COMMAND_TABLE[i]->name + strlen(tool) + 1,
              COMMAND_TABLE[i]->summary);
}

static _Noreturn void fail_unknown(Context *ctx, const char *name) {
  const char *names[COMMAND_COUNT];
  for (int i = 0; i < COMMAND_COUNT; i++)
    names[i] = COMMAND_TABLE[i]->name;
  fail_as(ctx, FAILURE_USAGE, "there is no command '%s'%s", name,
          suggest(ctx, name, names, COMMAND_COUNT));
}

static void run_command_with(Cli *cli, const char *name, char *const *words, int count) {
  if (is_drop_in(name) && find_command(name) < 0) {
    if (count == 0 || is_help_flag(words[0])) {
      print_subcommands(name);
      cli->status = count ? 0 : EXIT_BAD_USAGE;
      return;
    }
    name = format(cli->ctx, "%s %s", name, *words++);
    count--;
  }
  int row = find_command(name);
  if (row < 0)
    fail_unknown(cli->ctx, name);
  cli->command = COMMAND_TABLE[row];
  if (parse_arguments(cli, words, count))
    cli->command->run(cli);
  else
    print_command_help(cli->ctx, cli->command);
}

static void dispatch(Context *ctx, void *argument) {
  Invocation *invocation = argument;
  Cli *cli = &invocation->cli;
  char **words = invocation->words;
  int count = invocation->count;
  if (count > 0 && is_drop_in(path_name(words[0]))) {
    run_command_with(cli, path_name(words[0]), words + 1, count - 1);
  } else if (count < 2) {
    print_overview(stderr);
    cli->status = EXIT_BAD_USAGE;
  } else if (is_help_flag(words[1]) || string_equal(words[1], "help")) {
    if (count > 2)
      run_command_with(cli, words[2], (char *[]){"--help"}, 1);
    else
      print_overview(stdout);
  } else if (string_equal(words[1], "--version")) {
    printf("ingot %s\n", ingot_version());
  } else {
    run_command_with(cli, words[1], words + 2, count - 2);
  }
  if (fflush(stdout) != 0 || ferror(stdout))
    fail_as(ctx, FAILURE_SYSTEM, "cannot write the standard output: %s", strerror(errno));
}

static int report_failure(Cli *cli) {
  FailureKind kind = failure_kind(cli->ctx);
  const char *prefix = cli->command && kind != FAILURE_SYSTEM ? cli->command->refusal_prefix : NULL;
  terminal_clear_progress(cli);
  fputs(prefix ? prefix : "ingot: ", stderr);
  terminal_write(stderr, failure_message(cli->ctx));
  fputc('\n', stderr);
  if (kind != FAILURE_USAGE || prefix)
    return EXIT_BAD_INPUT;
  if (cli->command)
    fprintf(stderr, "usage: ingot %s %s\nSee 'ingot %s --help'.\n", cli->command->name,
            cli->command->usage, cli->command->name);
  return EXIT_BAD_USAGE;
}

int main(int count, char **words) {
  signal(SIGCHLD, SIG_DFL); // if our parent ignored it, the C compiler's exit status would be lost
  signal(SIGXFSZ, SIG_IGN); // a file past its size limit is then a failed write, and is removed
  Invocation invocation = {{.ctx = context_create(), .job = ingot_job_new()}, words, count};
  Cli *cli = &invocation.cli;
  int status = EXIT_BAD_INPUT;
  if (cli->ctx && cli->job) {
    terminal_listen(cli);
    status = attempt(cli->ctx, dispatch, &invocation) ? cli->status : report_failure(cli);
    terminal_clear_progress(cli);
  } else {
    fputs("ingot: out of memory\n", stderr);
  }
  ingot_job_free(cli->job);
  context_destroy(cli->ctx);
  return status;
}
