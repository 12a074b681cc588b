#include "api/custom_ops.h"

#include <string.h>

#include "base/words.h"
#include "emit/names.h"
#include "toolchain/link.h"

// "in2" gives 2.
static bool parse_input(const char *text, int *input) {
  int64_t place;
  if (!starts_with(text, "in") || !parse_count(text + 2, &place) || place > UINT16_MAX)
    return false;
  *input = (int)place;
  return true;
}

// "8", "?", or "in0.1" for an axis of an input.
static bool parse_size(Context *ctx, const char *text, int *input, int64_t *number) {
  const char *dot = strchr(text, '.');
  *input = OWN_SIZE;
  *number = -1;
  if (dot)
    return parse_input(string_from(ctx, text, (size_t)(dot - text)), input) &&
           parse_count(dot + 1, number) && *number < MAX_RANK;
  return string_equal(text, "?") || parse_count(text, number);
}

static bool parse_shape(Context *ctx, const char *text, ResultType *result) {
  if (parse_input(text, &result->like))
    return true;
  result->has_shape = true;
  for (const char *at = text; !string_equal(text, "scalar"); at++) {
    const size_t length = strcspn(at, "x");
    const int axis = result->shape.rank++;
    if (axis == MAX_RANK || !parse_size(ctx, string_from(ctx, at, length), &result->inputs[axis],
                                        &result->shape.dims[axis]))
      return false;
    at += length;
    if (!*at)
      break;
  }
  return true;
}

// "[DTYPE:]SHAPE" or "DTYPE".
static bool parse_result(Context *ctx, const char *text, ResultType *result) {
  const char *colon = strchr(text, ':');
  *result = (ResultType){dtype_named(string_from(ctx, text, strcspn(text, ":"))), .like = OWN_SIZE};
  if (colon)
    return result->dtype != DT_NONE && parse_shape(ctx, colon + 1, result);
  return result->dtype != DT_NONE || parse_shape(ctx, text, result);
}

bool job_add_custom_op(ingot_job *job, const char *text) {
  Context *ctx = job->ctx;
  const char *equals = strrchr(text, '=');
  const Strings parts = equals ? split_list(ctx, equals + 1) : (Strings){0};
  if (parts.count == 0 || equals == text || !is_identifier(parts.items[0]))
    return false;
  CustomOp custom = {string_from(ctx, text, (size_t)(equals - text)), .function = parts.items[0]};
  for (int i = 1; i < parts.count; i++) {
    ResultType result;
    if (!parse_result(ctx, parts.items[i], &result))
      return false;
    PUSH(ctx, &custom.results, result);
  }
  if (is_reserved_word(custom.function) || string_equal(custom.function, "f"))
    fail_as(ctx, FAILURE_USAGE, "--custom-op: generated code has another use for the name '%s'",
            custom.function);
  for (int i = 0; i < job->request.custom_ops.count; i++)
    if (string_equal(job->request.custom_ops.items[i].op, custom.op))
      fail_as(ctx, FAILURE_USAGE, "--custom-op: '%s' is given twice", custom.op);
  PUSH(ctx, &job->request.custom_ops, custom);
  return true;
}

typedef struct {
  ingot_job *job;
  const char *name;
  ingot_custom_op_v1 *code;
} Definition;

static void define(Context *ctx, void *argument) {
  const Definition *definition = argument;
  if (!definition->name || !definition->code)
    fail_as(ctx, FAILURE_USAGE, "a function needs a name and an address");
  map_put(ctx, &definition->job->functions, definition->name,
          duplicate(ctx, definition, sizeof *definition));
}

ingot_status ingot_job_define(ingot_job *job, const char *name, ingot_custom_op_v1 *function) {
  return job_change(job, define, &(Definition){job, name, function});
}

CustomOps job_link(Context *ctx, const ingot_job *job) {
  CustomOps ops = {0};
  for (int i = 0; i < job->request.custom_ops.count; i++) {
    CustomOp custom = job->request.custom_ops.items[i];
    const Definition *definition = map_get(&job->functions, custom.function);
    if (definition)
      custom.code = definition->code;
    PUSH(ctx, &ops, custom);
  }
  if (ops.count == 0 && job->links.count)
    fail_as(ctx, FAILURE_USAGE, "--link: no --custom-op says which op its code is for");
  // The compiler for another machine is of no use here.
  const bool is_for_host =
      !job->links.count || target_resolve(ctx, job->build.triple, job->build.cpus)->is_host;
  link_custom_ops(ctx, ops, job->links, is_for_host ? job->build.compiler : NULL);
  return ops;
}

void warn_of_unused_custom_ops(const ingot_job *job, const Module *module) {
  const Request *request = &job->request;
  const CustomOpList called = module_custom_ops(module);
  for (int i = 0; i < request->custom_ops.count; i++) {
    const CustomOp *custom = &request->custom_ops.items[i];
    const char *device = string_from(module->ctx, custom->op, strcspn(custom->op, "."));
    bool is_called = has_word(job->place.devices, device);
    for (int k = 0; k < called.count; k++)
      is_called |= string_equal(called.items[k]->function, custom->function);
    if (!is_called)
      warn(module->ctx, "--custom-op changes nothing: the outputs need no op '%s'", custom->op);
  }
}
