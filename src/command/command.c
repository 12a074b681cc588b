// A command's life, and the way from the library's status codes to failures and exit statuses.
#include "command/command.h"

#include "base/suggest.h"
#include "base/system.h"
#include "command/arguments.h"
#include "command/help.h"

void cli_write(Cli *cli, ingot_event stream, const char *text) {
  if (cli->listener)
    cli->listener(cli->client, stream, text);
}

void cli_print(Cli *cli, const char *format, ...) {
  Text text = text_new(cli->ctx);
  va_list arguments;
  va_start(arguments, format);
  text_vprintf(&text, format, arguments);
  va_end(arguments);
  cli_write(cli, INGOT_STANDARD_OUTPUT, text_string(&text));
}

void cli_fail_with(Cli *cli, ingot_status status, const char *message) {
  bool is_ours = status == INGOT_SYSTEM_ERROR || status == INGOT_OUT_OF_MEMORY;
  FailureKind kind = status == INGOT_BAD_USAGE ? FAILURE_USAGE
                     : is_ours                 ? FAILURE_SYSTEM
                                               : FAILURE_INPUT;
  fail_as(cli->ctx, kind, "%s", message);
}

void cli_check(Cli *cli, ingot_status status) {
  if (status != INGOT_OK)
    cli_fail_with(cli, status, ingot_job_message(cli->job));
}

void cli_finish(Cli *cli, ingot_status status) {
  cli_check(cli, status);
  cli_write(cli, INGOT_STANDARD_OUTPUT, ingot_job_text(cli->job));
}

void cli_set(Cli *cli, const char *option, const char *value) {
  if (value)
    cli_check(cli, ingot_job_set(cli->job, option, value));
}

void cli_fail_unknown(Cli *cli, const char *name, Strings commands) {
  fail_as(cli->ctx, FAILURE_USAGE, "there is no command '%s'%s", name,
          suggest(cli->ctx, name, commands.items, commands.count));
}

Words words_after(Words words, int skipped) {
  return (Words){words.items + skipped, words.count - skipped};
}

void cli_run(Cli *cli, const Command *command, Words words) {
  cli->command = command;
  if (parse_arguments(cli, words))
    command->run(cli);
  else
    cli_write(cli, command->is_drop_in ? INGOT_STANDARD_ERROR : INGOT_STANDARD_OUTPUT,
              command_help(cli->ctx, command));
}

// It allocates nothing, since memory may be what failed.
static int report_failure(Cli *cli) {
  const Command *command = cli->command;
  FailureKind kind = failure_kind(cli->ctx);
  const char *prefix = command && kind != FAILURE_SYSTEM ? command->refusal_prefix : NULL;
  cli_write(cli, INGOT_STANDARD_ERROR, prefix ? prefix : "ingot: ");
  cli_write(cli, INGOT_STANDARD_ERROR, failure_message(cli->ctx));
  cli_write(cli, INGOT_STANDARD_ERROR, "\n");
  if (kind != FAILURE_USAGE || prefix)
    return EXIT_BAD_INPUT;
  if (command) {
    const char *parts[] = {"usage: ingot ", command->name, " ",          command->usage,
                           "\nSee 'ingot ", command->name, " --help'.\n"};
    for (int i = 0; i < COUNT_OF(parts); i++)
      cli_write(cli, INGOT_STANDARD_ERROR, parts[i]);
  }
  return EXIT_BAD_USAGE;
}

static void tell_warning(void *cli, const char *text) { cli_write(cli, INGOT_WARNING, text); }
static void tell_progress(void *cli, const char *text) { cli_write(cli, INGOT_PROGRESS, text); }

typedef struct {
  Cli *cli;
  void (*dispatch)(Cli *cli, Words words);
  Words words;
} Invocation;

static void invoke(Context *ctx, void *argument) {
  const Invocation *invocation = argument;
  Cleanup *restoring = use_c_locale(ctx);
  invocation->dispatch(invocation->cli, invocation->words);
  cleanup_run(restoring);
}

int cli_main(void (*dispatch)(Cli *cli, Words words), Words words, ingot_listener *listener,
             void *client) {
  Cli cli = {
      .ctx = context_create(), .job = ingot_job_new(), .listener = listener, .client = client};
  int status = EXIT_BAD_INPUT;
  if (cli.ctx && cli.job) {
    ingot_job_listen(cli.job, listener, client);
    context_listen(cli.ctx, (Listener){tell_warning, tell_progress, .client = &cli});
    bool succeeded = attempt(cli.ctx, invoke, &(Invocation){&cli, dispatch, words});
    status = succeeded ? cli.status : report_failure(&cli);
  } else {
    cli_write(&cli, INGOT_STANDARD_ERROR, "ingot: out of memory\n");
  }
  ingot_job_free(cli.job);
  context_destroy(cli.ctx);
  return status;
}
