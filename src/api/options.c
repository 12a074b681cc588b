// A job's options. One table has their names, their help and the fields that they set; a command
// takes the options of the groups that it names.
#include <stdlib.h>
#include <string.h>

#include "api/constants.h"
#include "api/custom_ops.h"
#include "api/job.h"
#include "base/integer.h"
#include "base/suggest.h"
#include "base/words.h"
#include "passes/passes.h"

enum { MAX_THREADS = 64, MAX_BATCH = 1 << 24, MAX_BATCH_SIZES = 32, MAX_SECONDS = 86400 };

typedef struct {
  ingot_job *job;
  const char *option, *value;
  void *field;
} Setting;

static _Noreturn void fail_expecting(const Setting *setting, const char *expected) {
  fail_as(setting->job->ctx, FAILURE_USAGE, "--%s: expected %s, found '%s'", setting->option,
          expected, setting->value);
}

static void set_text(const Setting *setting) {
  if (!*setting->value)
    fail_expecting(setting, "a value");
  *(const char **)setting->field = setting->value;
}

static void set_switch(const Setting *setting) {
  if (!string_equal(setting->value, "true") && !string_equal(setting->value, "false"))
    fail_expecting(setting, "true or false");
  *(bool *)setting->field = string_equal(setting->value, "true");
}

// A switch that is neither on nor off until it is set.
static void set_answer(const Setting *setting) {
  set_switch(&(Setting){setting->job, setting->option, setting->value, &(bool){false}});
  set_text(setting);
}

static void set_opposite(const Setting *setting) {
  set_switch(setting);
  *(bool *)setting->field = !*(bool *)setting->field;
}

static void add_text(const Setting *setting) {
  PUSH(setting->job->ctx, (Strings *)setting->field, setting->value);
}

static void add_list(const Setting *setting) {
  Strings items = split_list(setting->job->ctx, setting->value);
  for (int i = 0; i < items.count; i++)
    PUSH(setting->job->ctx, (Strings *)setting->field, items.items[i]);
}

static void add_variables(const Setting *setting) {
  if (string_equal(setting->value, "all"))
    setting->job->request.all_variables = true;
  else
    add_list(setting);
}

static int64_t number_up_to(const Setting *setting, const char *text, int64_t most) {
  int64_t number;
  if (!parse_count(text, &number) || number < 1 || number > most)
    fail_expecting(setting, format(setting->job->ctx, "a number from 1 to %lld", (long long)most));
  return number;
}

static void set_threads(const Setting *setting) {
  *(int *)setting->field = (int)number_up_to(setting, setting->value, MAX_THREADS);
}

static void set_seconds(const Setting *setting) {
  *(int64_t *)setting->field = number_up_to(setting, setting->value, MAX_SECONDS);
}

static void set_arena_limit(const Setting *setting) {
  int64_t *limit = setting->field;
  if (string_equal(setting->value, "least"))
    *limit = LEAST_ARENA;
  else if (!parse_count(setting->value, limit) || *limit < 1)
    fail_expecting(setting, "a number of bytes above 0, or 'least'");
}

static void set_seed(const Setting *setting) {
  int64_t seed;
  if (!parse_count(setting->value, &seed))
    fail_expecting(setting, "a number from 0 to 2^63 - 1");
  *(const uint64_t **)setting->field = duplicate(setting->job->ctx, &seed, sizeof seed);
}

// Of a list, only the largest matters: the batch varies up to that.
static void set_batch(const Setting *setting) {
  ingot_job *job = setting->job;
  Strings items = split_list(job->ctx, setting->value);
  if (items.count == 0 || items.count > MAX_BATCH_SIZES)
    fail_expecting(setting, format(job->ctx, "1 to %d batch sizes", MAX_BATCH_SIZES));
  int64_t least = MAX_BATCH, most = 1;
  for (int i = 0; i < items.count; i++) {
    const int64_t size = number_up_to(setting, items.items[i], MAX_BATCH);
    least = min64(least, size);
    most = max64(most, size);
  }
  job->request.batch = least < most ? 1 : most;
  job->most_rows = least < most ? most : 0;
}

static void add_emit(const Setting *setting) {
  static const struct {
    const char *name;
    EmitKind kind;
  } kinds[] = {{"c", EMIT_C},       {"object", EMIT_OBJECT},
               {"ir", EMIT_IR},     {"lowered-ir", EMIT_LOWERED_IR},
               {"test", EMIT_TEST}, {"benchmark", EMIT_BENCHMARK},
               {"dot", EMIT_DOT}};
  Strings items = split_list(setting->job->ctx, setting->value);
  unsigned asked = 0;
  int known = 0;
  for (int i = 0; i < items.count; i++)
    for (int k = 0; k < COUNT_OF(kinds); k++)
      if (string_equal(items.items[i], kinds[k].name)) {
        asked |= kinds[k].kind;
        known++;
      }
  if (!known || known < items.count)
    fail_expecting(setting, "a list of c, object, ir, lowered-ir, dot, test and benchmark");
  *(unsigned *)setting->field |= asked;
}

static void add_dump(const Setting *setting) {
  Context *ctx = setting->job->ctx;
  Strings names = pass_names(ctx);
  PUSH(ctx, &names, "plan");
  PUSH(ctx, &names, "all");
  Text list = text_new(ctx);
  for (int i = 0; i < names.count; i++) {
    if (string_equal(names.items[i], setting->value)) {
      add_text(setting);
      return;
    }
    text_printf(&list, "%s%s", i == 0 ? "" : (i < names.count - 1 ? ", " : " or "), names.items[i]);
  }
  fail_expecting(setting, text_string(&list));
}

static void set_policy(const Setting *setting) {
  if (!string_equal(setting->value, "min-cost") && !string_equal(setting->value, "first-supported"))
    fail_expecting(setting, "min-cost or first-supported");
  *(bool *)setting->field = string_equal(setting->value, "first-supported");
}

static void set_quantize_mode(const Setting *setting) {
  Strings names = {0};
  for (const QuantizeMode *mode; (mode = quantize_mode_at(names.count));) {
    if (string_equal(mode->name, setting->value)) {
      *(const QuantizeMode **)setting->field = mode;
      return;
    }
    PUSH(setting->job->ctx, &names, mode->name);
  }
  fail_expecting(setting,
                 format(setting->job->ctx, "one of %s", join(setting->job->ctx, names, ", ")));
}

static void set_byte_type(const Setting *setting) {
  const DType dtype = dtype_named(setting->value);
  if (dtype != DT_I8 && dtype != DT_U8)
    fail_expecting(setting, "int8 or uint8");
  *(DType *)setting->field = dtype;
}

static void add_signature(const Setting *setting) {
  ingot_job *job = setting->job;
  if (!*setting->value)
    fail_expecting(setting, "a value");
  if (job->signatures_are_used)
    job->signatures.count = 0;
  job->signatures_are_used = false;
  if (!has_word(job->signatures, setting->value))
    PUSH(job->ctx, &job->signatures, setting->value);
  job->request.signature = job->signatures.items[0];
}

static void add_fetch(const Setting *setting) {
  if (!*setting->value)
    fail_expecting(setting, "a name");
  PUSH(setting->job->ctx, &setting->job->request.fetches, (Fetch){.name = setting->value});
}

// "1x49x10", "1,49,10", "?x3", "1x{seq}" or "scalar".
static bool parse_shape(Context *ctx, const char *text, Feed *feed) {
  Shape *shape = &feed->shape;
  if (!*text || string_equal(text, "scalar"))
    return true;
  for (const char *at = text;; at++) {
    const char *closing = *at == '{' ? strchr(at, '}') : NULL;
    size_t length = closing ? (size_t)(closing - at) : 0;
    length += strcspn(at + length, "x,");
    const char *word = string_from(ctx, at, length);
    int64_t dim = -1;
    if (shape->rank == MAX_RANK)
      return false;
    if (closing == at + length - 1 && length > 2)
      feed->size_names[shape->rank] = string_from(ctx, at + 1, length - 2);
    else if (!string_equal(word, "?") && !string_equal(word, "-1") && !parse_count(word, &dim))
      return false;
    shape_append(ctx, shape, dim);
    at += length;
    if (!*at)
      return true;
  }
}

// "[DTYPE:]SHAPE" or "DTYPE".
static bool parse_type(Context *ctx, const char *text, Feed *feed) {
  const char *colon = memchr(text, ':', strcspn(text, "{"));
  feed->dtype = dtype_named(colon ? string_from(ctx, text, (size_t)(colon - text)) : text);
  if (colon && feed->dtype == DT_NONE)
    return false;
  if (!colon && feed->dtype != DT_NONE)
    return true;
  feed->has_shape = true;
  return parse_shape(ctx, colon ? colon + 1 : text, feed);
}

// What a "feed" leaves open is taken from the array.
static Feed merge_feeds(Feed stated, const Feed *array) {
  if (stated.dtype == DT_NONE) {
    stated.dtype = array->dtype;
    stated.dtype_is_hint = true;
  }
  if (!stated.has_shape)
    stated.shape = array->shape;
  stated.has_shape = true;
  if (!feed_is_constant(&stated))
    stated.value = array->value;
  for (int i = 0; i < stated.shape.rank && stated.shape.rank == array->shape.rank; i++)
    if (stated.shape.dims[i] < 0)
      stated.shape.dims[i] = array->shape.dims[i];
  return stated;
}

void job_add_feed(ingot_job *job, Feed feed) {
  const char *key = tensor_name_key(job->ctx, feed.name);
  const int *place = map_get(&job->feed_places, key);
  if (!place) {
    int *added = duplicate(job->ctx, &job->request.feeds.count, sizeof *added);
    PUSH(job->ctx, &job->request.feeds, feed);
    map_put(job->ctx, &job->feed_places, key, added);
    return;
  }
  Feed *earlier = &job->request.feeds.items[*place];
  if (feed_is_constant(&feed) && feed_is_constant(earlier))
    fail_as(job->ctx, FAILURE_USAGE, "--const: '%s' has two values", feed.name);
  if (!feed.dtype_is_hint && !earlier->dtype_is_hint)
    fail_as(job->ctx, FAILURE_USAGE, "--feed: '%s' is fed twice", feed.name);
  *earlier = feed.dtype_is_hint ? merge_feeds(*earlier, &feed) : merge_feeds(feed, earlier);
}

static void add_feed(const Setting *setting) {
  Context *ctx = setting->job->ctx;
  const char *equals = strrchr(setting->value, '=');
  Feed feed = {.name = setting->value};
  if (equals)
    feed.name = string_from(ctx, setting->value, (size_t)(equals - setting->value));
  if (!*feed.name || (equals && !parse_type(ctx, equals + 1, &feed)))
    fail_expecting(setting, "NAME[=[DTYPE:]SHAPE], such as x=float32:1x49x10 or ids=1x{seq}");
  job_add_feed(setting->job, feed);
}

static void add_constant(const Setting *setting) {
  Context *ctx = setting->job->ctx;
  const char *equals = strchr(setting->value, '=');
  if (!equals || equals == setting->value || !equals[1])
    fail_expecting(setting, "NAME=FILE.npy");
  job_add_feed(setting->job,
               constant_feed(ctx,
                             string_from(ctx, setting->value, (size_t)(equals - setting->value)),
                             equals + 1));
}

// "NAME=LOW..HIGH" or "NAME=SIZE".
static void add_size(const Setting *setting) {
  Context *ctx = setting->job->ctx;
  SizeRanges *sizes = &setting->job->request.sizes;
  const char *equals = strrchr(setting->value, '='), *low = equals ? equals + 1 : "";
  const char *dots = strstr(low, ".."), *high = dots ? dots + 2 : low;
  SizeRange range = {
      string_from(ctx, setting->value, equals ? (size_t)(equals - setting->value) : 0), 0, 0,
      false};
  if (!*range.name ||
      !parse_count(dots ? string_from(ctx, low, (size_t)(dots - low)) : low, &range.low) ||
      !parse_count(high, &range.high) || range.low > range.high || range.high > MAX_SIZE)
    fail_expecting(setting, "NAME=SIZE or NAME=LEAST..MOST, below 2^31, such as seq=1..512");
  for (int i = 0; i < sizes->count; i++)
    if (string_equal(sizes->items[i].name, range.name))
      fail_as(ctx, FAILURE_USAGE, "--dim: '%s' is given twice", range.name);
  PUSH(ctx, sizes, range);
}

static void add_custom_op(const Setting *setting) {
  if (!job_add_custom_op(setting->job, setting->value))
    fail_expecting(
        setting, "OP=FUNCTION[,[DTYPE:]SHAPE]..., such as Blur=blur,in0 or Top=top,int32:in0.0x5");
}

#define FIELD(member) offsetof(ingot_job, member)

static const struct {
  ingot_option option;
  void (*set)(const Setting *setting);
  size_t field;
} OPTIONS[] = {
    {{"model", "job", "PATH", .help = "the model's file or folder"}, set_text, FIELD(request.path)},
    {{"feed", "model", "NAME[=[DTYPE:]SHAPE]",
      "feed any tensor, or fix the shape of an input, as in x=1x49x10; {NAME} names a dimension; "
      "repeatable",
      .repeats = true},
     add_feed,
     0},
    {{"const", "model", "NAME=FILE.npy", "makes an input a constant; repeatable", .repeats = true},
     add_constant,
     0},
    {{"dim", "model", "NAME=LEAST..MOST",
      "a named dimension varies at run time within these bounds; NAME=SIZE fixes it; repeatable",
      .repeats = true},
     add_size,
     0},
    {{"fetch", "model", "NAME",
      "a tensor or output to compute; repeatable (default: the model's outputs)", .repeats = true},
     add_fetch,
     0},
    {{"config", "model", "FILE", .help = "feeds, fetches and variables as a tf2xla.Config"},
     set_text,
     FIELD(request.config)},
    {{"signature", "model", "KEY",
      "default: serving_default, or the only one. Repeated, or all, it gives an entry for each",
      .repeats = true},
     add_signature,
     0},
    {{"tags", "model", "A,B", "a SavedModel's tags (default: serve)", .repeats = true},
     add_list,
     FIELD(request.tags)},
    {{"checkpoint", "model", "PREFIX",
      .help = "where the variables' values are (default: the model's own)"},
     set_text,
     FIELD(request.checkpoint)},
    {{"batch", "model", "N", .help = "fills unknown leading dimensions (default: 1)"},
     set_batch,
     0},
    {{"variables", "model", "all|A,B", "variables that the caller supplies", .repeats = true},
     add_variables,
     FIELD(request.variables)},
    {{"exact", "model", .help = "quantised ops give the very bits of LiteRT's reference kernels"},
     set_switch,
     FIELD(request.exact)},
    {{"zero-state", "model", .help = "state starts as zeros, not as the checkpoint's values"},
     set_switch,
     FIELD(request.zero_state)},
    {{"seed", "model", "N",
      .help = "fixes unseeded random ops (default: each reset takes a seed from the system)"},
     set_seed,
     FIELD(request.seed)},
    {{"custom-op", "model", "OP=FUNCTION[,RESULT]",
      "your C function computes ops of this type or name. Each result that the model does not "
      "declare is [DTYPE:]SHAPE, or in0 if it is like that input; repeatable",
      .repeats = true},
     add_custom_op,
     0},
    {{"link", "model", "FILE",
      "a C file, object or shared library with those functions, for whatever runs the model here; "
      "repeatable",
      .repeats = true},
     add_text,
     FIELD(links)},

    {{"cpu", "code", "NAME[,NAME]",
      .help = "native (default), portable for plain C99, or a CPU's name; with several, the code "
              "picks one at run time"},
     set_text,
     FIELD(build.cpus)},
    {{"cc", "code", "COMMAND", .help = "the C compiler, with any flags (default: $CC, or cc)"},
     set_text,
     FIELD(build.compiler)},
    {{"threads", "code", "N", .help = "split large kernels between N threads"},
     set_threads,
     FIELD(build.threads)},
    {{"winograd", "code", .help = "compute every convolution and matmul directly",
      .is_on_by_default = true},
     set_opposite,
     FIELD(build.no_winograd)},
    {{"tune", "code",
      .help = "measure the best few plans of each kernel on this machine, and keep the fastest"},
     set_switch,
     FIELD(tune.measures)},
    {{"tune-seconds", "code", "N", .help = "the time that --tune may take (default: 60)"},
     set_seconds,
     FIELD(tune.seconds)},
    {{"tuning", "code", "FILE",
      .help = "follow what --tune found; with --tune, keep it there (default: PREFIX.tuning)"},
     set_text,
     FIELD(tune.path)},
    {{"arena-limit", "code", "BYTES|least", .help = "trade time for memory until the arena fits"},
     set_arena_limit,
     FIELD(build.arena_limit)},
    {{"io-in-arena", "code", .help = "give the inputs and outputs places in the arena"},
     set_switch,
     FIELD(build.ports_in_arena)},
    {{"dump", "code", "PASS|plan|all",
      "print the program after a pass, or its plan, to standard error; repeatable",
      .repeats = true},
     add_dump,
     FIELD(dumps)},
    {{"weights-file", "code",
      .help = "keep the weights in PREFIX.weights, which retraining can replace"},
     set_switch,
     FIELD(build.weights_file)},
    {{"quantize", "code", "MODE",
      .help = "round a float model: float16, bfloat16, int8-weights, int4-weights, int8-dynamic, "
              "int4-dynamic, or int8, which needs --calibration"},
     set_quantize_mode,
     FIELD(quantize.mode)},
    {{"calibration", "code", "FILE.npz",
      "samples of the inputs, along a new first axis: for the ranges of int8, and the error of any "
      "mode; repeatable",
      .repeats = true},
     add_text,
     FIELD(quantize.calibration)},
    {{"keep-float", "code", "PATTERN",
      "do not quantise layers whose name or type matches a regular expression; repeatable",
      .repeats = true},
     add_text,
     FIELD(quantize.kept)},
    {{"quantize-io", "code", "int8|uint8",
      .help = "with --quantize int8, float inputs and outputs become bytes too"},
     set_byte_type,
     FIELD(quantize.port_type)},

    {{"name", "compile", "NAME",
      .help = "the prefix of the C names (default: the last part of PREFIX)"},
     set_text,
     FIELD(build.name)},
    {{"emit", "compile", "KIND[,KIND]",
      "c (the header and source; needs no C compiler), object, test and benchmark (programs in C), "
      "ir, lowered-ir, dot (default: c,object). Without -o, the last three are printed",
      .repeats = true},
     add_emit,
     FIELD(build.emit)},
    {{"cpp-class", "compile", "NS::NAME", .help = "add tfcompile's C++ class to the header"},
     set_text,
     FIELD(build.cpp_class.name)},
    {{"target", "compile", "TRIPLE", .help = "an LLVM triple (default: this machine's)"},
     set_text,
     FIELD(build.triple)},
    {{"weights-section", "compile", "NAME", .help = "put the weights in this section"},
     set_text,
     FIELD(build.weights_section)},
    {{"pool", "compile", .help = "with --threads, leave out the pool of POSIX threads",
      .is_on_by_default = true},
     set_opposite,
     FIELD(build.no_pool)},

    {{"reference", "load",
      .help = "interpret the unoptimised model: slow, but needs no C compiler"},
     set_switch,
     FIELD(reference)},
    {{"profile", "load", .help = "time each kernel"}, set_switch, FIELD(build.profile)},
    {{"cache", "load", .help = "neither use nor add to the user's cache of compiled code",
      .is_on_by_default = true},
     set_switch,
     FIELD(build.uses_cache)},

    {{"saver", "freeze", "FILE", .help = "the SaverDef that restores a bare graph"},
     set_text,
     FIELD(rewrite.saver)},
    {{"only", "freeze", "A,B", "freeze no other variables; --variables lists those not to freeze",
      .repeats = true},
     add_list,
     FIELD(rewrite.frozen_only)},
    {{"initializers", "freeze", "A,B", "nodes that assign variables after the checkpoint has",
      .repeats = true},
     add_list,
     FIELD(rewrite.initializers)},
    {{"constant", "optimize", "NAME=false",
      "fix each bool placeholder with NAME in its name; repeatable", .repeats = true},
     add_list,
     FIELD(rewrite.flags)},
    {{"clear-devices", "rewrite", .help = "forget which device each node was on"},
     set_switch,
     FIELD(rewrite.clear_devices)},
    {{"text", "format", .help = "write a graph as text (default: if the name ends in .pbtxt)"},
     set_answer,
     FIELD(text_format)},
    {{"json", "format", .help = "make the job's text JSON"}, set_switch, FIELD(json)},

    {{"tensor", "checkpoint", "NAME", "print or export this one; repeatable", .repeats = true},
     add_text,
     FIELD(tensors.named)},
    {{"print", "checkpoint", .help = "print the values of all"},
     set_switch,
     FIELD(tensors.are_printed)},
    {{"exclude", "checkpoint", "REGEX", .help = "leave out those whose names match"},
     set_text,
     FIELD(tensors.excluded)},

    {{"devices", "place", "A,B",
      "GPU (OpenCL), CUDA, NNAPI, CPU or your own, the preferred first; the CPU is always among "
      "them",
      .repeats = true},
     add_list,
     FIELD(place.devices)},
    {{"nvcc", "place", "COMMAND",
      .help = "CUDA's compiler, with any flags (default: $NVCC, or nvcc)"},
     set_text,
     FIELD(build.nvcc)},
    {{"hardware", "place", "FILE",
      "descriptions of more devices, or better ones of these; repeatable", .repeats = true},
     add_text,
     FIELD(place.hardware)},
    {{"policy", "place", "NAME",
      .help = "min-cost (default), of compute plus transfer, or first-supported"},
     set_policy,
     FIELD(place.first_supported)},
    {{"pin", "place", "PATTERN=DEVICE",
      "for ops whose name or type matches a regular expression; repeatable", .repeats = true},
     add_text,
     FIELD(place.pins)},
    {{"pin-subgraph", "place", "PATTERN=DEVICE", "the same for whole subgraphs, by name",
      .repeats = true},
     add_text,
     FIELD(place.subgraph_pins)},
    {{"measure", "place",
      .help = "time the generated code on this machine, for the costs of the CPU and a GPU"},
     set_switch,
     FIELD(measures)},
};

const ingot_option *ingot_option_at(int index) {
  return index >= 0 && index < COUNT_OF(OPTIONS) ? &OPTIONS[index].option : NULL;
}

static void set_option(Context *ctx, void *argument) {
  Setting *setting = argument;
  if (!setting->option || !setting->value)
    fail_as(ctx, FAILURE_USAGE, "an option's name and value cannot be null");
  setting->value = format(ctx, "%s", setting->value);
  const char *names[COUNT_OF(OPTIONS)];
  for (int i = 0; i < COUNT_OF(OPTIONS); i++) {
    names[i] = OPTIONS[i].option.name;
    if (string_equal(names[i], setting->option)) {
      setting->field = (char *)setting->job + OPTIONS[i].field;
      OPTIONS[i].set(setting);
      return;
    }
  }
  fail_as(ctx, FAILURE_USAGE, "there is no option '%s'%s", setting->option,
          suggest(ctx, setting->option, names, COUNT_OF(names)));
}

ingot_status ingot_job_set(ingot_job *job, const char *option, const char *value) {
  return job_change(job, set_option, &(Setting){.job = job, .option = option, .value = value});
}

typedef struct {
  ingot_job *job;
  const char *name;
  DType dtype;
  int rank;
  const int64_t *dims;
} ExpectedArray;

static void expect_array(Context *ctx, void *argument) {
  const ExpectedArray *array = argument;
  if (!array->name || array->dtype == DT_NONE || array->rank < 0 || (array->rank && !array->dims))
    fail_as(ctx, FAILURE_USAGE, "an array needs a name, a type and a shape");
  Feed feed = {.name = format(ctx, "%s", array->name),
               .dtype = array->dtype,
               .has_shape = true,
               .dtype_is_hint = true};
  for (int i = 0; i < array->rank; i++)
    shape_append(ctx, &feed.shape, array->dims[i]);
  shape_check(ctx, &feed.shape);
  job_add_feed(array->job, feed);
}

ingot_status ingot_job_expect_array(ingot_job *job, const char *name, ingot_type type, int rank,
                                    const int64_t *dims) {
  return job_change(job, expect_array,
                    &(ExpectedArray){job, name, internal_type(type), rank, dims});
}
