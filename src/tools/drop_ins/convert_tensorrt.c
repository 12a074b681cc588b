// saved_model_cli's convert tensorrt, which here compiles the model for CUDA.
#include "base/file.h"
#include "base/words.h"
#include "drop_ins/drop_ins.h"

static const Option OPTIONS[] = {
    {"dir", "FOLDER", "a SavedModel", .job = "model", .required = true},
    {"tag_set", "A,B", "its tags", .job = "tags", .required = true},
    {"output_dir", "FOLDER", "where model.h, model.c, model.cu and model.o go", .required = true},
    {"precision_mode", "FP32|FP16|INT8", .help = "how the model is rounded (default: FP32)"},
    {"minimum_segment_size", "N", .help = "fewer ops in a row stay on the CPU (default: 3)"},
    {"max_workspace_size_bytes", "N", .help = "always met: no kernel needs a workspace"},
    {"convert_tf1_model", .help = "makes no difference: both kinds are read"},
    {"signature_def_key", "KEY", "Ingot's own (default: serving_default)", .job = "signature"},
    {"calibration", "FILE.npz", "Ingot's own: samples of the inputs, for INT8",
     .job = "calibration"},
    {"nvcc", "COMMAND", "Ingot's own: CUDA's compiler (default: $NVCC, or nvcc)", .job = "nvcc"},
    {0},
};

static void convert(Cli *cli) {
  Context *ctx = cli->ctx;
  if (!string_equal(cli->operands.items[0], "tensorrt"))
    fail_as(ctx, FAILURE_USAGE, "expected the method tensorrt, found '%s'", cli->operands.items[0]);
  const char *precision = cli_value_or(cli, "precision_mode", "FP32");
  if (string_equal(precision, "FP16") || string_equal(precision, "INT8"))
    cli_set(cli, "quantize", string_equal(precision, "FP16") ? "float16" : "int8");
  else if (!string_equal(precision, "FP32"))
    fail_as(ctx, FAILURE_USAGE, "--precision_mode: expected FP32, FP16 or INT8, found '%s'",
            precision);
  cli_count(cli, "max_workspace_size_bytes", 1);
  cli->job->place.fewest_ops = cli_count(cli, "minimum_segment_size", 3);
  cli_set(cli, "devices", "CUDA,CPU");
  cli_set(cli, "policy", "first-supported");
  cli_finish(cli, ingot_compile(cli->job, path_join(ctx, cli_value(cli, "output_dir"), "model")));
}

const Command saved_model_cli_convert_command = {
    .name = "saved_model_cli convert",
    .usage = "--dir FOLDER --tag_set serve --output_dir FOLDER tensorrt [FLAGS]",
    .summary = "Compile a signature for CUDA, in place of converting it for TensorRT",
    .options = {OPTIONS},
    .min_operands = 1,
    .max_operands = 1,
    .is_drop_in = true,
    .run = convert,
};
