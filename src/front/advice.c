#include "advice.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/words.h"

enum { MOST_FLAGS = 32, WIDEST_HINT = 100 };

// Small letters and digits. Between words, an underscore if that is asked for.
static const char *plain_name(char *name, size_t room, const char *op, bool parts_words) {
  size_t length = 0;
  for (const unsigned char *at = (const unsigned char *)op; *at && length + 2 < room; at++) {
    if (*at > 127 || !isalnum(*at))
      continue;
    if (parts_words && length && (!isalnum(at[-1]) || (isupper(*at) && islower(at[-1]))))
      name[length++] = '_';
    name[length++] = (char)tolower(*at);
  }
  name[length] = '\0';
  return name;
}

// The formats name their ops much alike.
Worth worth_with(Worth so_far, const char *op) {
  static const char *const layers[] = {
      "conv1",         "conv2",  "conv3",     "qlinearconv",    "convtranspose", "convinteger",
      "transposeconv", "matmul", "gemm",      "fullyconnected", "einsum",        "lstm",
      "gru",           "rnn",    "attention", "xladot",         "xlaconv",       "callmodule"};
  static const char movers[] = " identity identityn const constant placeholder reshape squeeze "
                               "unsqueeze expanddims flatten cast quantize dequantize shape noop "
                               "readvariableop varhandleop stopgradient ";
  char name[64], spaced[sizeof name + 2];
  plain_name(name, sizeof name, op, false);
  snprintf(spaced, sizeof spaced, " %s ", name);
  Worth worth = strstr(movers, spaced) ? WORTH_NOTHING : WORTH_ARITHMETIC;
  for (int i = 0; i < COUNT_OF(layers); i++)
    if (strstr(name, layers[i]) || string_equal(name, "conv"))
      worth = WORTH_A_LAYER;
  return worth > so_far ? worth : so_far;
}

static const char *shell_word(Context *ctx, const char *word) {
  Text quoted = text_new(ctx);
  for (const char *at = word; *at; at++)
    text_printf(&quoted, *at == '\'' ? "%c\\''" : "%c", *at);
  return strpbrk(word, " !\"#$&'()*;<>?[\\]`{|}~") ? format(ctx, "'%s'", text_string(&quoted))
                                                   : word;
}

void flags_add(Flags *flags, const char *words) {
  if (!map_get(&flags->seen, words))
    PUSH(flags->ctx, &flags->items, words);
  map_put(flags->ctx, &flags->seen, words, words);
}

static bool is_known_from(const PartialShape *shape, int first) {
  bool is_known = shape->has_rank;
  for (int axis = first; is_known && axis < shape->shape.rank; axis++)
    is_known = shape->shape.dims[axis] >= 0;
  return is_known;
}

static const char *declared_string(Context *ctx, const Declared *declared, int first_known) {
  return format(ctx, "%s:%s", declared->dtype == DT_NONE ? "DTYPE" : dtype_name(declared->dtype),
                is_known_from(&declared->shape, first_known)
                    ? shape_string(ctx, &declared->shape.shape)
                    : "SHAPE");
}

// The size of a batch may be left open.
void flags_add_feed(Flags *flags, const char *tensor, const Declared *declared) {
  Context *ctx = flags->ctx;
  const char *value = format(ctx, "%s=%s", tensor, declared_string(ctx, declared, 1));
  flags_add(flags, format(ctx, "--feed %s", shell_word(ctx, value)));
}

void flags_add_fetch(Flags *flags, const char *tensor) {
  flags_add(flags, format(flags->ctx, "--fetch %s", shell_word(flags->ctx, tensor)));
}

void flags_add_custom_op(Flags *flags, const CustomUse *use) {
  Context *ctx = flags->ctx;
  if (map_get(&flags->seen, use->op))
    return;
  map_put(ctx, &flags->seen, use->op, flags);
  const char *last_dot = strrchr(use->op, '.');
  char name[64];
  Text value = text_new(ctx);
  text_printf(&value, "%s=my_%s", use->op,
              plain_name(name, sizeof name, last_dot ? last_dot + 1 : use->op, true));
  bool are_known = true;
  for (const Declared *result = use->results.items; result && result <= &LAST(use->results);
       result++)
    are_known &= result->dtype != DT_NONE && is_known_from(&result->shape, 0);
  for (int i = 0; !are_known && i < use->results.count; i++)
    text_printf(&value, ",%s", declared_string(ctx, &use->results.items[i], 0));
  flags_add(flags, format(ctx, "--custom-op %s", shell_word(ctx, text_string(&value))));
}

// Flags that would make a long line get one each, in a form that can still be pasted.
void print_hint(Text *out, const char *lead, const Flags *flags) {
  if (flags->items.count == 0 || flags->items.count > MOST_FLAGS)
    return;
  const char *line = format(out->ctx, "hint: %s: %s", lead, join(out->ctx, flags->items, " "));
  if (flags->items.count == 1 || strlen(line) <= WIDEST_HINT)
    text_printf(out, "\n%s", line);
  else
    text_printf(out, "\nhint: %s:\n  %s", lead, join(out->ctx, flags->items, " \\\n  "));
}

void print_custom_op_hint(Text *out, const Flags *flags) {
  print_hint(out, flags->items.count == 1 ? "write the op in C" : "write the ops in C", flags);
}

typedef struct {
  const OutlineOp *source; // null for an input or a constant
  bool follows_input, follows_blocked;
  bool is_kept;
} Lineage;

static Lineage *lineages_of(Context *ctx, const GraphOutline *graph) {
  Lineage *of = NEW_ARRAY(ctx, Lineage, graph->tensors.count);
  for (int t = 0; t < graph->tensors.count; t++)
    of[t].follows_input = graph->tensors.items[t].is_input;
  for (int i = 0; i < graph->ops.count; i++) {
    const OutlineOp *op = &graph->ops.items[i];
    Lineage lineage = {op, .follows_blocked = op->is_blocked};
    for (int k = 0; k < op->inputs.count; k++) {
      lineage.follows_input |= of[op->inputs.items[k]].follows_input;
      lineage.follows_blocked |= of[op->inputs.items[k]].follows_blocked;
    }
    for (int k = 0; k < op->outputs.count; k++)
      of[op->outputs.items[k]] = lineage;
  }
  return of;
}

// Marks what the tensors need, short of the blocked ops, and tells what that is worth.
static Worth keep(const GraphOutline *graph, Lineage *of, Indices wanted) {
  for (int t = 0; t < graph->tensors.count; t++)
    of[t].is_kept = false;
  for (int i = 0; i < wanted.count; i++)
    of[wanted.items[i]].is_kept = true;
  Worth worth = WORTH_NOTHING;
  for (int i = graph->ops.count - 1; i >= 0; i--) {
    const OutlineOp *op = &graph->ops.items[i];
    bool is_kept = false;
    for (int k = 0; k < op->outputs.count && !op->is_blocked; k++)
      is_kept |= of[op->outputs.items[k]].is_kept;
    for (int k = 0; k < op->inputs.count && is_kept; k++)
      of[op->inputs.items[k]].is_kept = true;
    worth = is_kept ? worth_with(worth, op->type) : worth;
  }
  return worth;
}

static bool is_lost(const Lineage *lineage) {
  return lineage->source && lineage->source->is_blocked;
}

static void print_feeds(Text *out, const GraphOutline *graph, Lineage *of, Worth whole) {
  Flags feeds = {.ctx = out->ctx};
  bool suffice = is_worth_keeping(keep(graph, of, graph->outputs), whole);
  for (int i = 0; i < graph->outputs.count; i++)
    suffice &= !is_lost(&of[graph->outputs.items[i]]);
  for (int i = 0; i < graph->ops.count; i++)
    suffice &= !graph->ops.items[i].is_blocked || graph->ops.items[i].outputs.count > 0;
  for (int t = 0; t < graph->tensors.count; t++)
    if (of[t].is_kept && is_lost(&of[t])) {
      const OutlineTensor *tensor = &graph->tensors.items[t];
      suffice &= tensor->has_numbers;
      flags_add_feed(&feeds, tensor->name, &tensor->declared);
    }
  if (suffice)
    print_hint(out, "feed the model after what is refused", &feeds);
}

static bool can_be_fetched(const GraphOutline *graph, const Lineage *of, int tensor) {
  return of[tensor].source && of[tensor].follows_input && !of[tensor].follows_blocked &&
         graph->tensors.items[tensor].has_numbers;
}

// The model's own outputs that compile are among them.
static void print_fetches(Text *out, const GraphOutline *graph, Lineage *of, Worth whole) {
  Indices wanted = {0};
  for (int i = 0; i <= graph->ops.count; i++) {
    const bool is_op = i < graph->ops.count;
    const Indices read = is_op ? graph->ops.items[i].inputs : graph->outputs;
    for (int k = 0; k < read.count && (!is_op || graph->ops.items[i].is_blocked); k++)
      if (can_be_fetched(graph, of, read.items[k]))
        PUSH(out->ctx, &wanted, read.items[k]);
  }
  Flags fetches = {.ctx = out->ctx};
  for (int i = 0; i < wanted.count; i++)
    flags_add_fetch(&fetches, graph->tensors.items[wanted.items[i]].name);
  if (is_worth_keeping(keep(graph, of, wanted), whole))
    print_hint(out, "stop the model before what is refused", &fetches);
}

void print_cutting_hints(Text *out, const GraphOutline *graph) {
  Lineage *of = lineages_of(out->ctx, graph);
  Worth whole = WORTH_NOTHING;
  for (int i = 0; i < graph->ops.count; i++)
    if (!graph->ops.items[i].is_blocked)
      whole = worth_with(whole, graph->ops.items[i].type);
  print_feeds(out, graph, of, whole);
  print_fetches(out, graph, of, whole);
}
