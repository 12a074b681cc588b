// Lists the ops of a module that we cannot lower, once the first of them has been met.
#include "advice.h"
#include "stablehlo/ops/site.h"

enum { MAX_LISTED = 20 };

typedef struct {
  const HloOp *first;
  int count;
} Missing;

typedef struct {
  const HloFunction *function;
  const HloRegion *region;
} Place;

typedef struct {
  HloImporter *im;
  Array(Missing *) missing;
  Map by_label, seen;
  Array(Place) waiting;
  const HloFunction *function; // of the op in hand
  bool has_hopeless;           // an op that no function of the user's could stand for
} Survey;

static void note_missing(Survey *s, const HloOp *op) {
  Context *ctx = s->im->ctx;
  const char *label = format(ctx, "%.100s", hlo_op_label(op));
  Missing *missing = map_get(&s->by_label, label);
  if (!missing) {
    missing = duplicate(ctx, &(Missing){op, 0}, sizeof(Missing));
    map_put(ctx, &s->by_label, label, missing);
    PUSH(ctx, &s->missing, missing);
  }
  missing->count++;
}

static void reach(Survey *s, const HloFunction *function, const HloRegion *region) {
  if (map_get_pointer(&s->seen, region))
    return;
  map_put_pointer(s->im->ctx, &s->seen, region, region);
  PUSH(s->im->ctx, &s->waiting, (Place){function, region});
}

static void reach_function(Survey *s, const HloAttribute *name) {
  const HloFunction *function =
      hlo_text(name) ? map_get(&s->im->module->functions_by_name, name->text) : NULL;
  if (function)
    reach(s, function, hlo_body(function));
}

static bool are_real(const Survey *s, Indices values) {
  for (int i = 0; i < values.count; i++) {
    const HloType *type = s->function->values.items[values.items[i]].type;
    if (type->dtype == DT_NONE || type->dtype == DT_C64 || hlo_is_narrow(type))
      return false;
  }
  return true;
}

// In a module for several platforms, a branch that has not run may be for another.
static void examine(Survey *s, const HloOp *op, const HloOp *known) {
  HloImporter *im = s->im;
  if (!hlo_row(im, op) && op != known)
    note_missing(s, op);
  if (!hlo_row(im, op))
    s->has_hopeless |= op->regions.count || !are_real(s, op->inputs) || !are_real(s, op->outputs);
  reach_function(s, hlo_attribute(op, "callee"));
  if (!hlo_composite_row(im, op))
    reach_function(s, hlo_attribute(op, "decomposition"));
  const bool may_be_foreign = string_equal(op->type, "case") && hlo_takes_platform(im->module);
  for (int i = 0; i < op->regions.count; i++)
    if (!may_be_foreign || map_get_pointer(&im->entered, &op->regions.items[i]))
      reach(s, s->function, &op->regions.items[i]);
}

// A module declares the results of its ops.
static void print_hints(Text *out, const Survey *s) {
  Flags custom = {.ctx = out->ctx};
  for (int i = 0; !s->has_hopeless && i < s->missing.count; i++)
    flags_add_custom_op(&custom, &(CustomUse){.op = hlo_op_label(s->missing.items[i]->first)});
  print_custom_op_hint(out, &custom);
}

void hlo_refuse_missing(HloImporter *im, const HloOp *op) {
  Survey s = {.im = im};
  note_missing(&s, op);
  reach(&s, im->module->main, hlo_body(im->module->main));
  for (int i = 0; i < s.waiting.count; i++) {
    const HloRegion *region = s.waiting.items[i].region;
    s.function = s.waiting.items[i].function;
    for (int k = 0; k < region->ops.count; k++)
      examine(&s, &region->ops.items[k], op);
  }
  Text text = text_new(im->ctx);
  int total = 0;
  for (int i = 0; i < s.missing.count; i++) {
    const Missing *missing = s.missing.items[i];
    total += missing->count;
    if (i >= MAX_LISTED)
      continue;
    text_printf(&text, "\n  %.100s at '%s'", hlo_op_label(missing->first), missing->first->name);
    if (missing->count > 1)
      text_printf(&text, " and %d more", missing->count - 1);
    text_printf(&text, ": this %s is not supported",
                string_equal(missing->first->type, "custom_call") ? "custom call" : "op");
  }
  text_puts(&text, s.missing.count > MAX_LISTED ? "\n  and more" : "");
  print_hints(&text, &s);
  fail_as(im->ctx, FAILURE_UNSUPPORTED, "cannot compile %d op%s%s", total, total == 1 ? "" : "s",
          text_string(&text));
}
