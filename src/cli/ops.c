// ingot ops: the ops that some models use, or without a model, those that can be compiled.
#include "base/words.h"
#include "cli/commands.h"
#include "command/used_ops.h"

static const Option OPTIONS[] = {
    {"header", NULL, .help = "print ops_to_register.h, for a selective build of TensorFlow"},
    {"tags", "A,B", "one graph of a SavedModel", .job = "tags", .repeats = true},
    {"signatures", NULL,
     .help = "without a model: add inputs, outputs and attributes, separated by tabs"},
    {"markdown", NULL, .help = "without a model: print the manual's table"},
    {"tflite", NULL, .help = "without a model: list the builtin ops of .tflite models"},
    {"onnx", NULL, .help = "without a model: list the ops of ONNX models"},
    {"stablehlo", NULL, .help = "without a model: list the ops and custom calls of StableHLO"},
    {0},
};

static void list_used(Cli *cli) {
  Context *ctx = cli->ctx;
  bool is_header = cli_switch(cli, "header");
  Strings ops = split(ctx, is_header ? SESSION_OPS : "", ",");
  for (int i = 0; i < cli->operands.count; i++)
    add_ops_of_model(cli, cli->operands.items[i], &ops);
  if (is_header)
    cli_finish(cli, ingot_registration_header(cli->job, join(ctx, ops, ",")));
  else if (ops.count)
    cli_print(cli, "%s\n", join(ctx, sorted_set(ctx, ops), "\n"));
}

static void list_supported(Cli *cli) {
  if (cli_switch(cli, "header"))
    fail_as(cli->ctx, FAILURE_USAGE, "--header needs a model");
  ingot_ops_format format = INGOT_OPS_NAMES;
  if (cli_switch(cli, "signatures"))
    format = INGOT_OPS_SIGNATURES;
  if (cli_switch(cli, "markdown"))
    format = INGOT_OPS_MARKDOWN;
  if (cli_switch(cli, "tflite"))
    format = INGOT_OPS_TFLITE;
  if (cli_switch(cli, "onnx"))
    format = INGOT_OPS_ONNX;
  if (cli_switch(cli, "stablehlo"))
    format = INGOT_OPS_STABLEHLO;
  cli_finish(cli, ingot_list_ops(cli->job, format));
}

static void run(Cli *cli) { (cli->operands.count ? list_used : list_supported)(cli); }

const Command ops_command = {
    .name = "ops",
    .usage = "[MODEL...] [OPTIONS]",
    .summary = "List the ops that models use, or those that can be compiled",
    .examples = "ingot ops saved_model/ frozen.pb\n"
                "ingot ops frozen.pb --header > ops_to_register.h\n"
                "ingot ops --signatures | grep Conv\n",
    .options = {OPTIONS},
    .max_operands = INT32_MAX,
    .run = run,
};
