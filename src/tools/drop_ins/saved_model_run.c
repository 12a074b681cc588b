// saved_model_cli run: compiles a signature and runs it on arrays and Python literals.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "api/array.h"
#include "base/words.h"
#include "command/runner.h"
#include "drop_ins/drop_ins.h"
#include "formats/scanner.h"
#include "inspect/numpy_print.h"

// A nest of lists or tuples, being read.
typedef struct {
  Scanner scanner;
  Shape shape; // a dimension is -1 until the first list at its depth ends
  bool has_rank, is_real;
  Array(int64_t) integers;
  Array(double) reals;
} Literal;

static void read_number(Literal *literal) {
  Scanner *scanner = &literal->scanner;
  bool is_negative = scan_accept(scanner, '-');
  scan_accept(scanner, '+');
  Word word = scan_word(scanner);
  const char *digits = string_equal(word.text, "True")    ? "1"
                       : string_equal(word.text, "False") ? "0"
                                                          : word.text;
  const char *number = format(scanner->ctx, "%s%s", is_negative ? "-" : "", digits);
  char *end;
  errno = 0;
  PUSH(scanner->ctx, &literal->integers, strtoll(number, &end, 10));
  literal->is_real |= *end || errno;
  PUSH(scanner->ctx, &literal->reals, strtod(number, &end));
  if (end == number || *end)
    scan_fail_expecting(scanner, "a number or a list (no expression is evaluated)");
}

static void read_item(Literal *literal, int depth) {
  Scanner *scanner = &literal->scanner;
  char closer = scan_accept(scanner, '[') ? ']' : scan_accept(scanner, '(') ? ')' : 0;
  if (closer && depth == literal->shape.rank && !literal->has_rank)
    shape_append(scanner->ctx, &literal->shape, -1);
  if ((closer != 0) != (depth < literal->shape.rank))
    scan_fail(scanner, "the lists are not all nested equally deep");
  if (!closer) {
    literal->has_rank = true;
    read_number(literal);
    return;
  }
  int64_t count = 0;
  for (bool more = true; more && scan_peek(scanner) != closer; count++) {
    read_item(literal, depth + 1);
    more = scan_accept(scanner, ',');
  }
  scan_expect(scanner, closer);
  if (literal->shape.dims[depth] >= 0 && literal->shape.dims[depth] != count)
    scan_fail(scanner, "the lists are not all of one length");
  literal->shape.dims[depth] = count;
  literal->has_rank = true;
}

static Tensor read_literal(Context *ctx, const char *text) {
  Literal literal = {.scanner = scanner_new(ctx, (Bytes){(const uint8_t *)text, strlen(text)})};
  read_item(&literal, 0);
  if (scan_peek(&literal.scanner) != SCAN_END)
    scan_fail_expecting(&literal.scanner, "the end (no expression is evaluated)");
  return literal.is_real ? (Tensor){DT_F64, literal.shape, literal.reals.items}
                         : (Tensor){DT_I64, literal.shape, literal.integers.items};
}

// FILE or FILE[NAME].
static Tensor read_file_input(Context *ctx, const char *text) {
  const char *bracket = ends_with(text, "]") ? strrchr(text, '[') : NULL;
  const char *path = bracket ? string_from(ctx, text, (size_t)(bracket - text)) : text;
  const char *name = bracket ? string_from(ctx, bracket + 1, strlen(bracket) - 2) : NULL;
  NumpyFile file = numpy_open(ctx, path, file_read(ctx, path));
  if (file.names.count == 1 && (!name || !file.archive))
    return numpy_array(ctx, &file, 0);
  for (int i = 0; name && i < file.names.count; i++)
    if (string_equal(file.names.items[i], name))
      return numpy_array(ctx, &file, i);
  fail(ctx, "%s holds the arrays '%s'\nhint: name one of them, as in %s[NAME]", path,
       join(ctx, file.names, "', '"), path);
}

// KEY=VALUE;KEY=VALUE. A later value for a key replaces an earlier one.
static void add_inputs(Cli *cli, const char *flag, Tensor (*read)(Context *, const char *),
                       Arrays *inputs) {
  Context *ctx = cli->ctx;
  Strings pairs = split(ctx, cli_value_or(cli, flag, ""), ";");
  for (int i = 0; i < pairs.count; i++) {
    const char *equals = strchr(pairs.items[i], '=');
    if (!equals)
      fail_as(ctx, FAILURE_USAGE, "--%s: expected KEY=VALUE, found '%s'", flag, pairs.items[i]);
    const char *key = string_from(ctx, pairs.items[i], (size_t)(equals - pairs.items[i]));
    subject_push(ctx, format(ctx, "--%s, for '%s'", flag, key));
    PUSH(ctx, inputs, public_array(ctx, &(NamedTensor){key, read(ctx, equals + 1)}));
    subject_pop(ctx);
  }
}

static void refuse_flags(Cli *cli) {
  static const char *const refusals[][2] = {
      {"input_examples", "a tf.Example is a string, and compiled models take numbers: feed the "
                         "tensors that are parsed from it, with `ingot run --input`"},
      {"worker", "the model runs in this process, not on a TensorFlow server"},
      {"init_tpu", "the model runs on the CPU, not on a TPU"},
      {"tf_debug", "there is no TensorFlow session to debug: `ingot run --fetch` shows any tensor"},
      {"use_tfrt", "the model is compiled, and runs on no TensorFlow runtime"}};
  for (int i = 0; i < COUNT_OF(refusals); i++)
    if (!string_equal(cli_value_or(cli, refusals[i][0], "false"), "false"))
      fail(cli->ctx, "--%s is not supported: %s", refusals[i][0], refusals[i][1]);
}

// A key may hold anything, but its file must lie in the folder.
static const char *output_path(Cli *cli, const char *folder, const char *key) {
  char *name = (char *)format(cli->ctx, "%s.npy", key);
  for (char *slash = name; (slash = strchr(slash, '/'));)
    *slash = '_';
  const char *path = path_join(cli->ctx, folder, name);
  if (is_file(path) && !cli_switch(cli, "overwrite"))
    fail(cli->ctx,
         "Output file %s already exists. Add \"--overwrite\" to overwrite the existing output "
         "files.",
         path);
  return path;
}

static Strings save_outputs(Cli *cli, const char *folder, NamedTensors outputs) {
  Context *ctx = cli->ctx;
  Strings paths = {0};
  Output **files = NEW_ARRAY(ctx, Output *, outputs.count);
  folder_create(ctx, folder);
  for (int i = 0; i < outputs.count; i++) {
    const char *key = outputs.items[i].name, *path = output_path(cli, folder, key);
    for (int number = 2; has_word(paths, path); number++)
      path = output_path(cli, folder, format(ctx, "%s_%d", key, number));
    PUSH(ctx, &paths, path);
    files[i] = output_open(ctx, path);
    npy_write(ctx, files[i], &outputs.items[i].tensor);
  }
  outputs_commit(files, outputs.count);
  return paths;
}

static int compare_names(const void *a, const void *b) {
  return strcmp(((const NamedTensor *)a)->name, ((const NamedTensor *)b)->name);
}

static void run(Cli *cli) {
  refuse_flags(cli);
  Arrays inputs = {0};
  add_inputs(cli, "inputs", read_file_input, &inputs);
  add_inputs(cli, "input_exprs", read_literal, &inputs);
  Runner runner = runner_load(cli, inputs, false);
  runner_run(&runner);
  Arrays results = runner_outputs(&runner);
  NamedTensors outputs = {0};
  for (int i = 0; i < results.count; i++)
    PUSH(cli->ctx, &outputs, internal_array(cli->ctx, &results.items[i]));
  if (outputs.count)
    qsort(outputs.items, (size_t)outputs.count, sizeof *outputs.items, compare_names);
  const char *folder = cli_value_or(cli, "outdir", NULL);
  Strings paths = folder ? save_outputs(cli, folder, outputs) : (Strings){0};
  for (int i = 0; i < outputs.count; i++) {
    TfTensor tensor = tensor_to_tf(&outputs.items[i].tensor);
    cli_print(cli, "Result for output key %s:\n%s\n", outputs.items[i].name,
              numpy_string(cli->ctx, &tensor, &NUMPY_DEFAULTS));
    if (i < paths.count)
      cli_print(cli, "Output %s is saved to %s\n", outputs.items[i].name, paths.items[i]);
  }
}

static const Option RUN_FLAGS[] = {
    {"dir", "FOLDER", "the SavedModel", .job = "model", .required = true},
    {"tag_set", "A,B", "one of its graphs", .job = "tags", .required = true},
    {"signature_def", "KEY", "the signature to run", .job = "signature", .required = true},
    {"inputs", "KEY=FILE[NAME];...", .help = ".npy files, or arrays of .npz files"},
    {"input_exprs", "KEY=LITERAL;...", .help = "numbers or nested lists, as in x=[[1,2.5]]"},
    {"outdir", "FOLDER", .help = "save each output as KEY.npy"},
    {"overwrite", NULL, .help = "replace files that are already there"},
    {"input_examples", .argument = "EXAMPLES"},
    {"worker", .argument = "ADDRESS"},
    {.name = "init_tpu"},
    {.name = "tf_debug"},
    {.name = "use_tfrt"},
    {0},
};

const Command saved_model_cli_run_command = {
    .name = "saved_model_cli run",
    .usage = "--dir FOLDER --tag_set A,B --signature_def KEY --inputs KEY=FILE [FLAGS]",
    .summary = "Compile a signature and run it",
    .options = {RUN_FLAGS},
    .is_drop_in = true,
    .run = run,
};
