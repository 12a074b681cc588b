// saved_model_cli's aot_compile_cpu, which is tfcompile for a SavedModel's signature, and its
// freeze_model, which writes the graph and config that tfcompile would take.
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/system.h"
#include "drop_ins/aot.h"
#include "drop_ins/drop_ins.h"

static const Option SIGNATURE_OPTIONS[] = {
    {"dir", "FOLDER", "a SavedModel", .job = "model", .required = true},
    {"tag_set", "A,B", "its tags", .job = "tags", .required = true},
    {"output_prefix", "PREFIX", "where the files go", .required = true},
    {"signature_def_key", "KEY", "default: serving_default", .job = "signature"},
    {"checkpoint_path", "PREFIX", "default: the model's own variables", .job = "checkpoint"},
    {"variables_to_feed", "all|A,B", .help = "variables that the caller supplies"},
    {0},
};

static const Option COMPILE_OPTIONS[] = {
    {"multithreading", "BOOL", .help = "make use of set_thread_pool() (default: false)"},
    {0},
};

// Each run of other characters becomes one underscore.
static const char *entry_point(Context *ctx, const char *prefix, const char *class_name) {
  static const char kept[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  Text name = text_new(ctx);
  for (const char *at = format(ctx, "_xla_%s_%s", prefix, class_name); *at; at++)
    if (strchr(kept, *at))
      text_append(&name, at, 1);
    else if (!name.size || name.data[name.size - 1] != '_')
      text_puts(&name, "_");
  return text_string(&name);
}

// It is above the command in an installation, and beside it in a build tree.
static const char *include_folder(Context *ctx) {
  static const char within[] = "share/ingot/tensorflow/include";
  const char *command = system_program_path(ctx);
  if (!command)
    return within;
  const char *folder = path_folder(ctx, command);
  const char *beside = path_join(ctx, folder, within);
  return is_folder(beside) ? beside : path_join(ctx, path_folder(ctx, folder), within);
}

// As one word for a shell that make starts. A makefile's line cannot hold a line break.
static const char *make_quoted(Context *ctx, const char *path) {
  Text word = text_new(ctx);
  for (const char *at = path; *at; at++) {
    if (strchr(" \t!\"#$&'()*;<>?[\\]`{|}~", *at))
      text_puts(&word, *at == '$' ? "\\$" : "\\");
    text_append(&word, *at == '\n' || *at == '\r' ? "?" : at, 1);
  }
  return text_string(&word);
}

static bool is_multithreaded(const Cli *cli) {
  const char *value = cli_value_or(cli, "multithreading", "false");
  return strcasecmp(value, "false") != 0 && strcasecmp(value, "f") != 0 &&
         !string_equal(value, "0");
}

static void set_variables(Cli *cli) {
  const char *names = cli_value_or(cli, "variables_to_feed", "");
  cli_set(cli, "variables", strcasecmp(names, "all") == 0 ? "all" : names);
}

static void compile(Cli *cli) {
  Context *ctx = cli->ctx;
  set_variables(cli);
  const char *prefix = cli_value(cli, "output_prefix");
  cli_set(cli, "name", entry_point(ctx, prefix, cli_value_or(cli, "cpp_class", "")));
  cli->job->build.cpp_class.names = NAMES_OF_SIGNATURE;
  cli->job->build.cpp_class.no_program_shape = true;
  cli->job->drops_unused_inputs = true;
  aot_add_empty_object(cli, format(ctx, "%s_metadata.o", prefix));
  aot_add_empty_object(cli, format(ctx, "%s_constants.o", prefix));
  const char *makefile =
      format(ctx, "\nINC = -I%s\nLIB = -L%s\nCXXFLAGS = -D_GLIBCXX_USE_CXX11_ABI=1\n",
             make_quoted(ctx, include_folder(ctx)), make_quoted(ctx, path_folder(ctx, prefix)));
  cli->job->side_path = format(ctx, "%s_makefile.inc", prefix);
  cli->job->side_text = makefile;
  aot_compile(cli, format(ctx, "%s.h", prefix), format(ctx, "%s.o", prefix), is_multithreaded(cli));
}

const Command aot_compile_cpu_command = {
    .name = "saved_model_cli aot_compile_cpu",
    .usage = "--dir FOLDER --tag_set serve --output_prefix PREFIX --cpp_class NAME [FLAGS]",
    .summary = "Compile a signature to a C++ class, in PREFIX.h and PREFIX.o",
    .options = {SIGNATURE_OPTIONS, AOT_OPTIONS, COMPILE_OPTIONS},
    .is_drop_in = true,
    .run = compile,
};

static void freeze(Cli *cli) {
  Context *ctx = cli->ctx;
  set_variables(cli);
  const char *folder = cli_value(cli, "output_prefix");
  cli->job->drops_unused_inputs = true;
  cli_check(cli, ingot_signature_config(cli->job));
  cli->job->side_text = format(ctx, "%s", ingot_job_text(cli->job));
  cli->job->side_path = path_join(ctx, folder, "config.pbtxt");
  cli_check(cli, ingot_freeze(cli->job, path_join(ctx, folder, "frozen_graph.pb")));
}

const Command freeze_model_command = {
    .name = "saved_model_cli freeze_model",
    .usage = "--dir FOLDER --tag_set serve --output_prefix FOLDER [FLAGS]",
    .summary = "Write a signature's frozen_graph.pb and config.pbtxt",
    .options = {SIGNATURE_OPTIONS},
    .is_drop_in = true,
    .run = freeze,
};
