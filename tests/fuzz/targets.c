// One target for each parser, for the way from a model to C, for the other tools, and for options.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "formats/checkpoint.h"
#include "formats/npy.h"
#include "formats/onnx.h"
#include "formats/sniff.h"
#include "formats/wire.h"
#include "fuzz.h"
#include "ingot/ingot.h"

Bundle bundle_of(Bytes input) {
  Bundle bundle = {.model = input};
  Bytes head;
  if (!bytes_start_with(input, "CKPT") || !take_bytes(&bundle.model, 12, &head) ||
      !take_bytes(&bundle.model, load_little(head.data + 4, 4), &bundle.index) ||
      !take_bytes(&bundle.model, load_little(head.data + 8, 4), &bundle.shard))
    return (Bundle){.model = input};
  return bundle;
}

static void require(bool holds, const char *property) {
  if (!holds) {
    fprintf(stderr, "this does not hold: %s\n", property);
    abort();
  }
}

typedef struct {
  const MessageType *type;
  Bytes text;
} Printed;

static void read_back(Context *ctx, void *argument) {
  const Printed *printed = argument;
  Bytes again = proto_to_text(ctx, proto_parse_text(ctx, printed->type, printed->text));
  require(again.size == printed->text.size && !memcmp(again.data, printed->text.data, again.size),
          "text reads back as it was written");
}

static void check_message(Context *ctx, const ProtobufCMessage *message) {
  proto_to_binary(ctx, message);
  Printed printed = {message->descriptor, proto_to_text(ctx, message)};
  require(attempt(ctx, read_back, &printed), "the text that we write can be read");
}

const MessageType *model_type(Context *ctx, Bytes input) {
  ModelKind kind = model_kind(ctx, input);
  return kind == MODEL_ONNX          ? &onnx_model__descriptor
         : kind == MODEL_SAVED_MODEL ? &saved_model_proto__descriptor
         : kind == MODEL_META_GRAPH  ? &meta_graph_def__descriptor
                                     : &graph_def__descriptor;
}

static void run_binary(Context *ctx, Bytes input) {
  check_message(ctx, proto_parse_binary(ctx, model_type(ctx, input), input));
}

static void run_text(Context *ctx, Bytes input) {
  bool is_config = starts_with(proto_first_field(ctx, input), "fe");
  check_message(ctx, proto_parse_text(
                         ctx, is_config ? &aot_config__descriptor : model_type(ctx, input), input));
}

// Reads every byte, for the sanitizer to check.
static void touch(Context *ctx, const void *data, size_t size) { duplicate(ctx, data, size); }

static void run_numpy(Context *ctx, Bytes input) {
  NumpyFile file = numpy_open(ctx, "input", input);
  NamedTensors arrays = numpy_arrays(ctx, &file);
  npz_write(ctx, output_open(ctx, "/dev/null"), arrays.items, arrays.count);
}

static const char *put_file(Context *ctx, const char *folder, const char *name, Bytes content) {
  const char *path = path_join(ctx, folder, name);
  FILE *file = fopen(path, "wb");
  require(file && (!content.size || fwrite(content.data, content.size, 1, file)) && !fclose(file),
          "the temporary folder can be written");
  return path;
}

// Without an index, what is there is taken as a V1 checkpoint.
static const char *put_checkpoint(Context *ctx, const char *folder, const Bundle *bundle) {
  if (!bundle->index.size)
    return put_file(ctx, folder, "v1", bundle->model);
  put_file(ctx, folder, "v2.data-00000-of-00001", bundle->shard);
  return put_file(ctx, folder, "v2.index", bundle->index);
}

typedef struct {
  Checkpoint *checkpoint;
  const char *key, *slice_spec;
} Reading;

static void read_tensor(Context *ctx, void *argument) {
  const Reading *reading = argument;
  TfTensor tensor = checkpoint_read(reading->checkpoint, reading->key, reading->slice_spec);
  touch(ctx, tensor.data, (size_t)tf_tensor_bytes(ctx, tensor.type, &tensor.shape));
  proto_to_binary(ctx, tf_tensor_to_proto(ctx, &tensor));
}

// What follows a V2 checkpoint is a slice spec.
static void run_checkpoint(Context *ctx, Bytes input) {
  Bundle bundle = bundle_of(input);
  Checkpoint *checkpoint =
      checkpoint_open(ctx, put_checkpoint(ctx, temporary_folder(ctx).path, &bundle));
  const char *spec = string_from(ctx, bundle.model.data, bundle.index.size ? bundle.model.size : 0);
  for (int i = 0; i < checkpoint_count(checkpoint); i++) {
    const char *key = checkpoint_entry(checkpoint, i)->key;
    attempt(ctx, read_tensor, &(Reading){checkpoint, key, NULL});
    attempt(ctx, read_tensor, &(Reading){checkpoint, key, spec});
  }
}

static void free_job(void *job) { ingot_job_free(job); }

static ingot_job *job_for(Context *ctx, const char *folder, Bytes input) {
  Bundle bundle = bundle_of(input);
  ingot_job *job = ingot_job_new();
  cleanup_add(ctx, free_job, job);
  ingot_job_set(job, "model", put_file(ctx, folder, "model", bundle.model));
  if (bundle.index.size)
    ingot_job_set(job, "checkpoint", put_checkpoint(ctx, folder, &bundle));
  return job;
}

static bool succeeded(ingot_job *job, ingot_status status) {
  require(!strstr(ingot_job_message(job), "internal error"), ingot_job_message(job));
  return status == INGOT_OK;
}

static void pass_on(Context *ctx, ingot_job *job, ingot_status status) {
  if (!succeeded(job, status))
    fail(ctx, "%s", ingot_job_message(job));
}

// The input's size picks the options, so that mutations try them all. Tiny caches and tasks bring
// out, on tiny models, what the planner does for large ones.
static ingot_job *compile_job(Context *ctx, const char *folder, Bytes input) {
  static const char *const targets[][2] = {{"x86_64-linux-gnu", "haswell"},
                                           {"x86_64-linux-gnu", "portable"},
                                           {"aarch64-linux-gnu", NULL},
                                           {"x86_64-linux-gnu", "haswell:l1=1:l2=1:task=40"},
                                           {"thumbv7em-none-eabihf", NULL}};
  const char *const *target = targets[input.size % COUNT_OF(targets)];
  ingot_job *job = job_for(ctx, folder, input);
  ingot_job_set(job, "emit", "c");
  ingot_job_set(job, "target", target[0]);
  if (target[1])
    ingot_job_set(job, "cpu", target[1]);
  if (input.size % 4 == 0)
    ingot_job_set(job, "threads", "2");
  if (input.size % 3 == 0)
    ingot_job_set(job, "exact", "true");
  return job;
}

static void run_compile(Context *ctx, Bytes input) {
  const char *folder = temporary_folder(ctx).path;
  ingot_job *job = compile_job(ctx, folder, input);
  pass_on(ctx, job, ingot_compile(job, path_join(ctx, folder, "out")));
}

static void run_tools(Context *ctx, Bytes input) {
  const char *folder = temporary_folder(ctx).path, *result = path_join(ctx, folder, "out");
  ingot_job *job = job_for(ctx, folder, input);
  if (input.size % 2)
    ingot_job_set(job, "json", "true");
  ingot_job_set(job, "devices", "GPU,NNAPI");
  int found;
  succeeded(job, ingot_list_model_ops(job));
  succeeded(job, ingot_scan(job, NULL, &found));
  succeeded(job, ingot_place(job, result));
  succeeded(job, ingot_report(job, result));
  succeeded(job, ingot_strip(job, result));
  succeeded(job, ingot_optimize(job, result));
  pass_on(ctx, job, ingot_show(job));
}

// The model has a file of external data beside it, and may need a range for its size "n".
static void run_sized(Context *ctx, Bytes input) {
  enum { DATA_BYTES = 4096 };
  const char *folder = temporary_folder(ctx).path, *result = path_join(ctx, folder, "out");
  put_file(ctx, folder, "data", (Bytes){allocate(ctx, DATA_BYTES, 1), DATA_BYTES});
  ingot_job *job = compile_job(ctx, folder, input);
  if (input.size % 7 == 0) {
    ingot_job_set(job, "devices", "GPU,NNAPI");
    succeeded(job, ingot_show(job));
    succeeded(job, ingot_report(job, result));
  }
  if (!succeeded(job, ingot_compile(job, result))) {
    ingot_job_set(job, "dim", "n=1..9");
    pass_on(ctx, job, ingot_compile(job, result));
  }
}

static bool is_listed(const char *name, const char *const *names, int count) {
  while (count && !string_equal(names[count - 1], name))
    count--;
  return count > 0;
}

// Each line is an option and its value, for a small model. An option that takes a file takes the
// rest of the input. Other paths, and the patterns that the C library parses, are left out.
static void run_options(Context *ctx, Bytes input) {
  static const char model[] =
      "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } }"
      "  attr { key: 'shape' value { shape { dim { size: -1 } dim { size: 4 } } } } }"
      "node { name: 'w' op: 'VariableV2' attr { key: 'dtype' value { type: DT_FLOAT } }"
      "  attr { key: 'shape' value { shape { dim { size: 4 } dim { size: 4 } } } } }"
      "node { name: 'h' op: 'Softmax' input: 'x' }"
      "node { name: 'y' op: 'MatMul' input: ['h', 'w'] }";
  static const char *const words[] = {
      "feed", "fetch",   "batch",           "variables", "name",   "cpp-class", "target",
      "cpu",  "threads", "weights-section", "devices",   "policy", "tags",      "signature"};
  static const char *const files[] = {"config", "hardware"};
  const char *folder = temporary_folder(ctx).path, *result = path_join(ctx, folder, "out");
  ingot_job *job = job_for(ctx, folder, (Bytes){(const uint8_t *)model, sizeof model - 1});
  ingot_job_set(job, "emit", "c");
  for (char *rest = string_from(ctx, input.data, input.size); *rest;) {
    const char *name = rest;
    rest += strcspn(rest, " ");
    if (*rest)
      *rest++ = '\0';
    const char *value = rest;
    if (is_listed(name, files, COUNT_OF(files))) {
      ingot_job_set(job, name,
                    put_file(ctx, folder, name, (Bytes){(const uint8_t *)value, strlen(value)}));
      break;
    }
    rest += strcspn(rest, "\n");
    if (*rest)
      *rest++ = '\0';
    if (is_listed(name, words, COUNT_OF(words)))
      pass_on(ctx, job, ingot_job_set(job, name, value));
  }
  succeeded(job, ingot_place(job, result));
  pass_on(ctx, job, ingot_compile(job, result));
}

static const FuzzTarget targets[] = {
    {"binary", run_binary, false},  {"text", run_text, false},
    {"numpy", run_numpy, false},    {"checkpoint", run_checkpoint, false},
    {"compile", run_compile, true}, {"tflite", run_compile, false},
    {"tools", run_tools, true},     {"options", run_options, false},
    {"onnx", run_sized, true},      {"stablehlo", run_sized, false},
};

const FuzzTarget *fuzz_target(const char *name) {
  for (int i = 0; name && i < COUNT_OF(targets); i++)
    if (string_equal(targets[i].name, name))
      return &targets[i];
  fputs("choose a target:", stderr);
  for (int i = 0; i < COUNT_OF(targets); i++)
    fprintf(stderr, " %s", targets[i].name);
  fputs("\n", stderr);
  exit(2);
}

typedef struct {
  const FuzzTarget *target;
  Bytes input;
} Trial;

static void run_trial(Context *ctx, void *argument) {
  const Trial *trial = argument;
  trial->target->run(ctx, trial->input);
}

bool fuzz_run(const FuzzTarget *target, Bytes input) {
  Context *ctx = context_create();
  bool is_accepted = attempt(ctx, run_trial, &(Trial){target, input});
  context_destroy(ctx);
  return is_accepted;
}
