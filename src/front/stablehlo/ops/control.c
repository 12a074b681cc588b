// Composites, loops, branches, assertions, and ops that mean nothing on one device.
#include <string.h>

#include "lower/regions.h"
#include "stablehlo/ops/site.h"

static void lower_composite(HloSite *s) {
  const HloRow *own = hlo_composite_row(s->im, s->op);
  if (!own || hlo_value(s, 0).kind == VALUE_COMPLEX) {
    s->outputs =
        hlo_call(s->im, hlo_function(s->im, hlo_attribute(s->op, "decomposition")), s->inputs);
    return;
  }
  s->row = own;
  own->lower(s);
}

// Loops

// JAX passes weights and sizes round a loop. They are used directly, so that sizes stay known.
static bool is_kept(const HloSite *s, int place) {
  const HloRegion *body = s->op->regions.count == 2 ? &s->op->regions.items[1] : NULL;
  return body && place < body->arguments.count && place < body->results.count &&
         body->arguments.items[place] == body->results.items[place];
}

static Values those_that_change(const HloSite *s, Values all) {
  Values changing = {0};
  if (all.count != s->inputs.count)
    fail(s->ctx, "expected its body to give %d results, found %d", s->inputs.count, all.count);
  for (int i = 0; i < all.count; i++)
    if (!is_kept(s, i))
      PUSH(s->ctx, &changing, all.items[i]);
  return changing;
}

// All of the loop's variables, from the parts of those that change.
static Values loop_variables(const HloSite *s, Nodes parts) {
  const Values changing = hlo_from_parts(s->ctx, parts, those_that_change(s, s->inputs));
  Values all = {0};
  for (int i = 0, next = 0; i < s->inputs.count; i++)
    PUSH(s->ctx, &all, is_kept(s, i) ? s->inputs.items[i] : changing.items[next++]);
  return all;
}

static Values begin_loop_region(const HloSite *s, int region, Nodes initial) {
  ir_begin(s->b);
  Nodes params = {0};
  for (int i = 0; i < initial.count; i++)
    PUSH(s->ctx, &params, ir_param(s->b, initial.items[i]->dtype, initial.items[i]->shape));
  return hlo_run_region(s, region, loop_variables(s, params));
}

static void lower_while(HloSite *s) {
  Builder *b = s->b;
  const Nodes initial = hlo_parts(s->ctx, those_that_change(s, s->inputs));
  const Nodes verdict = hlo_parts(s->ctx, begin_loop_region(s, 0, initial));
  expect_range(s->ctx, "the number of its condition's results", verdict.count, 1, 1);
  Region *condition = ir_end(b, (Node *[]){expect_scalar(b, "condition", verdict.items[0])}, 1);
  const Nodes next = hlo_parts(s->ctx, those_that_change(s, begin_loop_region(s, 1, initial)));
  expect_range(s->ctx, "the number of its body's results", next.count, initial.count,
               initial.count);
  for (int i = 0; i < next.count; i++)
    next.items[i] = expect_shape(b, "a loop's variable", next.items[i], initial.items[i]->shape);
  Region *body = ir_end(b, next.items, next.count);
  Node *loop = ir_while(b, initial.items, initial.count, condition, body);
  Nodes results = {0};
  for (int i = 0; i < initial.count; i++)
    PUSH(s->ctx, &results, ir_result(b, loop, i));
  s->outputs = loop_variables(s, results);
}

// Branches

// An index that is known picks its branch now, since the others may be for other platforms.
static void branch_on(HloSite *s, Node *index) {
  Builder *b = s->b;
  const int count =
      (int)expect_range(s->ctx, "the number of branches", hlo_region_count(s), 1, INT32_MAX);
  if (index->is_constant) {
    const int64_t known = known_ints(b, "index", index).items[0];
    s->outputs =
        hlo_run_region(s, known >= 0 && known < count ? (int)known : count - 1, (Values){0});
    return;
  }
  Region **regions = NEW_ARRAY(s->ctx, Region *, count);
  Values like = {0};
  for (int i = 0; i < count; i++) {
    ir_begin(b);
    like = hlo_run_region(s, i, (Values){0});
    const Nodes parts = hlo_parts(s->ctx, like);
    regions[i] = ir_end(b, parts.items, parts.count);
  }
  const int width = regions[0]->results.count;
  s->outputs =
      hlo_from_parts(s->ctx, (Nodes){ir_branch(b, index, regions, count), width, width}, like);
}

static Node *selector(const HloSite *s) { return expect_scalar(s->b, "index", hlo_input(s, 0)); }
static void lower_case(HloSite *s) { branch_on(s, ir_convert(s->b, selector(s), DT_I32)); }

static void lower_if(HloSite *s) {
  branch_on(s, ir_convert(s->b, opposite(s->b, selector(s)), DT_I32));
}

// The message has {0}, {1}... for the inputs after the first. JAX's ends in pages of explanation.
static const char *assertion_message(const HloSite *s) {
  const char *pattern = hlo_text(hlo_attribute(s->op, "error_message"));
  const char *end = pattern ? strstr(pattern, " Using the following") : NULL;
  Text text = text_new(s->ctx);
  for (const char *c = pattern ? pattern : "an assertion about shapes fails";
       *c && c != end && text.size < 1000; c++) {
    const int place = *c == '{' && c[1] >= '0' && c[1] <= '9' && c[2] == '}' ? 1 + c[1] - '0' : 0;
    Dims known;
    if (place && place < s->inputs.count && node_count(hlo_input(s, place)) == 1 &&
        ir_known_dims(s->b, hlo_input(s, place), &known)) {
      text_puts(&text, dim_string(s->ctx, known.items[0]));
      c += 2;
    } else {
      text_append(&text, c, 1);
    }
  }
  return text_string(&text);
}

static void lower_assertion(HloSite *s) {
  Node *holds = selector(s);
  if (node_is_all(holds, 0))
    fail(s->ctx, "%s", assertion_message(s));
  if (!node_is_all(holds, 1))
    ir_check(s->b, holds, assertion_message(s));
}

static void lower_alias(HloSite *s) { s->outputs = s->inputs; }

#define ALIAS lower_alias, .is_alias = true

HloFamily hlo_control = {
    {.name = "call"}, // execute.c writes it out in place
    {"composite", lower_composite, .keeps_narrow = true},
    {"while", lower_while, .keeps_narrow = true},
    {"case", lower_case, .keeps_narrow = true},
    {"if", lower_if, .keeps_narrow = true},
    {"optimization_barrier", ALIAS},
    {"builtin.unrealized_conversion_cast", ALIAS},
    {"sdy.sharding_constraint", ALIAS},
    {"sdy.reshard", ALIAS},
    {"@shape_assertion", .lower = lower_assertion},
    {"@Sharding", ALIAS},
    {"@LayoutConstraint", ALIAS},
    {"@annotate_device_placement", ALIAS},
    {"@xla.sdy.FuncResultSharding", ALIAS},
    {0},
};
