// Finds the command that the words name, or that the program's own name does, and runs it.
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/system.h"
#include "base/words.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "command/arguments.h"

static const Command *const COMMAND_TABLE[] = {
#define X(name) &name##_command,
    COMMANDS(X)
#undef X
};

static bool is_tool(const char *word) {
  const char *name;
  for (int i = 0; (name = ingot_tool_name(i)); i++)
    if (strlen(word) == strcspn(name, " ") && starts_with(name, word))
      return true;
  return false;
}

static const char *overview(Context *ctx) {
  Text text = text_new(ctx);
  text_puts(&text,
            "usage: ingot COMMAND [ARGUMENTS]\n\n"
            "Compiles TensorFlow, TFLite and ONNX models into C that needs no runtime. A MODEL is\n"
            "a GraphDef, a SavedModel, a .meta beside its checkpoint, a .tflite or an .onnx file,\n"
            "or StableHLO as JAX exports it.\n\n");
  for (int i = 0; i < COUNT_OF(COMMAND_TABLE); i++)
    text_printf(&text, "  %-12s %s\n", COMMAND_TABLE[i]->name, COMMAND_TABLE[i]->summary);
  text_puts(&text, "\nIn the command that pip installs, a MODEL may also be a .keras or .h5 file:\n"
                   "  verify       Compare a compiled model with its own framework\n");
  text_puts(&text, "\nIn place of TensorFlow's tools, with their flags:\n");
  for (int i = 0; ingot_tool_name(i); i++)
    text_printf(&text, "  %s\n", ingot_tool_name(i));
  text_puts(&text, "\nExamples:\n"
                   "  ingot compile saved_model/ -o out/kws\n"
                   "  ingot run model.tflite --inputs in.npz --outputs out.npz\n"
                   "  ingot COMMAND --help\n");
  return text_string(&text);
}

static void run_tool(Cli *cli, const char *name, Words arguments) {
  Strings words = {0};
  PUSH(cli->ctx, &words, name);
  for (int i = 0; i < arguments.count; i++)
    PUSH(cli->ctx, &words, arguments.items[i]);
  cli->status = ingot_tool_run(words.count, words.items, cli->listener, cli->client);
}

static void run_named(Cli *cli, const char *name, Words arguments) {
  Strings names = {0};
  for (int i = 0; i < COUNT_OF(COMMAND_TABLE); i++) {
    if (string_equal(COMMAND_TABLE[i]->name, name)) {
      cli_run(cli, COMMAND_TABLE[i], arguments);
      return;
    }
    PUSH(cli->ctx, &names, COMMAND_TABLE[i]->name);
  }
  for (int i = 0; ingot_tool_name(i); i++)
    PUSH(cli->ctx, &names, ingot_tool_name(i));
  if (string_equal(name, "verify"))
    fail_as(cli->ctx, FAILURE_USAGE,
            "verify runs a model's own framework, so it is in Ingot's Python package\n"
            "hint: pip install that, and use its `ingot`");
  if (!is_tool(name) && !has_word(names, name))
    cli_fail_unknown(cli, name, names);
  run_tool(cli, name, arguments);
}

static const char *program_name(Context *ctx, const char *path) {
  const char *name = path_name(path), *suffix = SYSTEM.program_suffix;
  return ends_with(name, suffix) ? string_from(ctx, name, strlen(name) - strlen(suffix)) : name;
}

// The program's name is the first word.
static void dispatch(Cli *cli, Words words) {
  if (words.count > 0 && is_tool(program_name(cli->ctx, words.items[0]))) {
    run_tool(cli, program_name(cli->ctx, words.items[0]), words_after(words, 1));
  } else if (words.count < 2) {
    cli_write(cli, INGOT_STANDARD_ERROR, overview(cli->ctx));
    cli->status = EXIT_BAD_USAGE;
  } else if (is_help_flag(words.items[1]) || string_equal(words.items[1], "help")) {
    if (words.count > 2)
      run_named(cli, words.items[2], (Words){(const char *[]){"--help"}, 1});
    else
      cli_write(cli, INGOT_STANDARD_OUTPUT, overview(cli->ctx));
  } else if (string_equal(words.items[1], "--version")) {
    cli_print(cli, "ingot %s\n", ingot_version());
  } else {
    run_named(cli, words.items[1], words_after(words, 2));
  }
  if (fflush(stdout) != 0 || ferror(stdout))
    fail_as(cli->ctx, FAILURE_SYSTEM, "cannot write the standard output: %s", strerror(errno));
}

int main(int count, char **words) {
  const char *const *arguments = system_start_program(&count, words);
  Terminal terminal = terminal_new();
  int status = cli_main(dispatch, (Words){arguments, count}, terminal_show, &terminal);
  terminal_clear_progress(&terminal);
  return status;
}
