// Finds a program's layers, and decides the form of each.
#include "quantizer/scheme.h"

#include <regex.h>
#include <stdlib.h>

#include "ir/formula.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

enum { FEW_WEIGHTS = 1024 }; // not worth rounding, but to keep the tensors round them in bytes

static const QuantizeMode MODES[] = {
    {"float16", DT_F16, 16, INPUT_FLOAT},      {"bfloat16", DT_BF16, 16, INPUT_BFLOAT16},
    {"int8-weights", DT_I8, 8, INPUT_FLOAT},   {"int4-weights", DT_I8, 4, INPUT_FLOAT},
    {"int8-dynamic", DT_I8, 8, INPUT_DYNAMIC}, {"int4-dynamic", DT_I8, 4, INPUT_DYNAMIC},
    {"int8", DT_I8, 8, INPUT_CALIBRATED},
};

const QuantizeMode *quantize_mode_at(int index) {
  return index < COUNT_OF(MODES) ? &MODES[index] : NULL;
}

static void refuse_quantized(const Program *program) {
  Usage usage = usage_find(program);
  for (int i = 0; i < usage.nodes.count; i++)
    if (usage.nodes.items[i]->op == OP_DEQUANTIZE && usage.nodes.items[i]->is_constant)
      fail_as(program->ctx, FAILURE_UNSUPPORTED,
              "--quantize: the model is quantised already\n"
              "hint: leave out --quantize, or start from the float model");
  usage_free(program->ctx, &usage);
}

static bool has_weights_on_left(const Usage *usage, const Node *node) {
  (void)usage;
  return node->op == OP_DOT && dtype_is_float(node->dtype) && node->operands[0]->is_constant &&
         !node->is_constant &&
         dimension(node->operands[0], -1) * dimension(node->operands[0], -2) > FEW_WEIGHTS;
}

// Kernels take narrow weights only on the right.
static Node *turn_dot(Rewriter *r, const Node *dot) {
  if (!has_weights_on_left(&r->usage, dot))
    return NULL;
  Node *x = matrix_transpose(r->b, new_operand(r, dot, 1));
  Node *weights = matrix_transpose(r->b, new_operand(r, dot, 0));
  return matrix_transpose(r->b, ir_dot(r->b, x, weights, dot->dtype));
}

const Origin *layer_origin(const Layer *layer) {
  return layer->node->origins ? layer->node->origins->items[0] : NULL;
}

// Whether it matches the name or type of each layer's source ops.
static bool *find_matches(const Scheme *scheme, const char *pattern) {
  Context *ctx = scheme->program->ctx;
  bool *matches = NEW_ARRAY(ctx, bool, scheme->layers.count);
  regex_t regex;
  if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)
    fail_as(ctx, FAILURE_USAGE, "--keep-float: '%s' is not a regular expression", pattern);
  for (int i = 0; i < scheme->layers.count; i++) {
    const Origins *origins = scheme->layers.items[i]->node->origins;
    for (int k = 0; origins && k < origins->count; k++)
      matches[i] |= regexec(&regex, origins->items[k]->name, 0, NULL, 0) == 0 ||
                    regexec(&regex, origins->items[k]->op, 0, NULL, 0) == 0;
  }
  regfree(&regex);
  return matches;
}

void check_patterns_were_used(Scheme *const *schemes, int count) {
  const Strings patterns = schemes[0]->options->kept;
  for (int p = 0; p < patterns.count; p++) {
    bool is_used = false;
    for (int i = 0; i < count; i++) {
      const bool *matches = find_matches(schemes[i], patterns.items[p]);
      for (int k = 0; k < schemes[i]->layers.count; k++)
        is_used |= matches[k];
    }
    if (!is_used)
      fail_as(schemes[0]->program->ctx, FAILURE_USAGE,
              "--keep-float: '%s' matches no layer that would be quantised\n"
              "hint: `ingot report` with --quantize lists the layers",
              patterns.items[p]);
  }
}

static InputForm form_for(const Node *layer, InputForm wanted) {
  // Samples show only the tensors that are outside loops and branches.
  if (wanted == INPUT_CALIBRATED && (layer->region->parent || layer->operands[0]->dtype != DT_F32))
    wanted = INPUT_DYNAMIC;
  // A depthwise layer does too little with each element to repay its rounding.
  const bool is_light = is_depthwise(layer) && wanted != INPUT_CALIBRATED;
  return layer->op == OP_GATHER || is_light ? INPUT_FLOAT : wanted;
}

static void find_layers(Scheme *scheme, const Usage *usage) {
  Context *ctx = scheme->program->ctx;
  for (int i = 0; i < usage->nodes.count; i++) {
    const Node *node = usage->nodes.items[i], *weights = weights_of(node);
    if (!weights)
      continue;
    const Layer layer = {node, .form = form_for(node, scheme->options->mode->input)};
    if (layer.form == INPUT_CALIBRATED || node_count(weights) > FEW_WEIGHTS) {
      PUSH(ctx, &scheme->layers, duplicate(ctx, &layer, sizeof layer));
      map_put_pointer(ctx, &scheme->layer_of, node, LAST(scheme->layers));
    }
  }
  for (int p = 0; p < scheme->options->kept.count; p++) {
    const bool *matches = find_matches(scheme, scheme->options->kept.items[p]);
    for (int i = 0; i < scheme->layers.count; i++)
      scheme->layers.items[i]->is_kept |= matches[i];
  }
}

static int compare_counts(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

// Small convolutions lose the most by four bits, and gain the least. Those of fewer weights than
// this keep eight, and together hold a small share of the model's.
static int64_t fewest_int4_weights(const Scheme *scheme) {
  enum { SHARE_DIVISOR = 16 };
  int64_t *counts = NEW_ARRAY(scheme->program->ctx, int64_t, scheme->layers.count), total = 0;
  int convs = 0;
  for (int i = 0; i < scheme->layers.count; i++) {
    const Layer *layer = scheme->layers.items[i];
    const int64_t count = node_count(weights_of(layer->node));
    total += count;
    if (layer->node->op == OP_CONV && !layer->is_kept)
      counts[convs++] = count;
  }
  if (convs)
    qsort(counts, (size_t)convs, sizeof *counts, compare_counts);
  int64_t room = total / SHARE_DIVISOR;
  for (int i = 0; i < convs; i++) {
    room -= counts[i];
    if (room < 0)
      return counts[i];
  }
  return INT64_MAX;
}

static void round_layers(Scheme *scheme, const Cpu *cpu) {
  Context *ctx = scheme->program->ctx;
  const QuantizeMode *mode = scheme->options->mode;
  const int64_t fewest = mode->bits == 4 ? fewest_int4_weights(scheme) : 0;
  for (int i = 0; i < scheme->layers.count; i++) {
    Layer *layer = scheme->layers.items[i];
    progress_through(ctx, "rounding weights", i, scheme->layers.count);
    const bool is_small =
        layer->node->op == OP_CONV && node_count(weights_of(layer->node)) < fewest;
    if (layer->is_kept ||
        round_weights(ctx, layer->node, mode, is_small ? 8 : mode->bits, cpu, &layer->weights))
      continue;
    layer->is_kept = true;
    warn(ctx, "'%s' stays float: %s cannot hold its weights",
         layer_origin(layer) ? layer_origin(layer)->name : "a layer", dtype_name(mode->dtype));
  }
}

Scheme *scheme_new(Program *program, const QuantizeOptions *options, const Target *target) {
  Context *ctx = program->ctx;
  refuse_quantized(program);
  rewrite(program, &(Rewrite){.is_wanted = has_weights_on_left, .rule = turn_dot});
  form_layers(program, target);

  Scheme *scheme = NEW(ctx, Scheme);
  *scheme = (Scheme){.program = program, .options = options};
  Usage usage = usage_find(program);
  find_layers(scheme, &usage);
  round_layers(scheme, target->cpus.items[0]);
  if (options->mode->input == INPUT_CALIBRATED)
    choose_activations(scheme, &usage, target->cpus.items[0]->is_microcontroller);
  usage_free(ctx, &usage);
  return scheme;
}
