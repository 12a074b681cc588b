// What a user can do about the problems of a graph.
#include "advice.h"
#include "tf/custom.h"
#include "tf/library.h"
#include "tf/problem.h"

enum { MOST_OWN_HINTS = 8 };

static Worth worth_with_step(const Graph *graph, Worth so_far, const Step *step) {
  if (step->kind == STEP_LOOP || step->kind == STEP_BRANCH)
    return worth_with(so_far, "While");
  if (step->kind != STEP_OP || !step->op)
    return so_far;
  const FunctionDefs functions = tf_functions_run_by(graph->ctx, graph->model, step->def);
  for (int i = 0; i < functions.count; i++)
    for (size_t k = 0; k < functions.items[i]->n_node_def; k++)
      so_far = worth_with(so_far, functions.items[i]->node_def[k]->op);
  return worth_with(so_far, step->def->op);
}

// Of the steps that compute the edges, short of those of some problems.
static Worth worth_of(const Graph *graph, Edges wanted, Problems cut) {
  Context *ctx = graph->ctx;
  Map seen = {0};
  for (int i = 0; i < cut.count; i++)
    map_put_pointer(ctx, &seen, cut.items[i]->outside, cut.items[i]);
  Edges pending = {0};
  for (int i = 0; i < wanted.count; i++)
    PUSH(ctx, &pending, wanted.items[i]);
  Worth worth = WORTH_NOTHING;
  while (pending.count) {
    const Step *step = pending.items[--pending.count].step;
    if (map_get_pointer(&seen, step))
      continue;
    map_put_pointer(ctx, &seen, step, step);
    worth = worth_with_step(graph, worth, step);
    for (int i = 0; i < step->inputs.count; i++)
      PUSH(ctx, &pending, step->inputs.items[i]);
  }
  return worth;
}

static bool is_alias(const Step *step) {
  return step->kind == STEP_FORWARD || (step->kind == STEP_OP && step_is(step, "IdentityN"));
}

// Whether a result is one of the step's own, under whatever name.
static bool gives_result(const Step *step, Edges results) {
  for (int i = 0; i < results.count; i++) {
    Edge edge = results.items[i];
    while (is_alias(edge.step) && edge.index >= 0 && edge.index < edge.step->inputs.count)
      edge = edge.step->inputs.items[edge.index];
    if (edge.step == step)
      return true;
  }
  return false;
}

// Returns whether feeds can stand in for the step.
static bool add_feeds(Flags *flags, const Graph *graph, const Step *step, Edges results) {
  if (step->kind != STEP_OP || !step->used_outputs || gives_result(step, results))
    return false;
  for (int i = 0; i < 64; i++) {
    const Edge edge = {(Step *)step, i};
    if (!(step->used_outputs >> i & 1))
      continue;
    if (!edge_may_have_numbers(graph, edge))
      return false;
    const Declared declared = edge_declared(graph, edge);
    flags_add_feed(flags, edge_name(graph->ctx, edge), &declared);
  }
  return true;
}

static void print_feeds(Text *out, const Graph *graph, Problems last, Edges results, Worth whole) {
  Flags feeds = {.ctx = graph->ctx};
  bool suffice = is_worth_keeping(worth_of(graph, results, last), whole);
  for (int i = 0; i < last.count; i++)
    if (!last.items[i]->hint)
      suffice &= last.items[i]->kind == FAILURE_UNSUPPORTED &&
                 add_feeds(&feeds, graph, last.items[i]->outside, results);
  if (suffice)
    print_hint(out, "feed the model after what is refused", &feeds);
}

// Those inputs of the first problems' steps that took some computing.
static void print_fetches(Text *out, const Graph *graph, Problems all, Worth whole) {
  Flags fetches = {.ctx = graph->ctx};
  Edges wanted = {0};
  for (int i = 0; i < all.count; i++) {
    const Problem *problem = all.items[i];
    const bool is_first = problem->kind == FAILURE_UNSUPPORTED && !problem->causes[0];
    for (int k = 0; is_first && k < problem->outside->inputs.count; k++) {
      const Edge edge = problem->outside->inputs.items[k];
      if (edge.index < 0 || edge.index >= edge.step->values.count)
        continue;
      const Node *node = edge.step->values.items[edge.index].node;
      if (node && !node->is_constant && node->op != OP_PARAM) {
        PUSH(graph->ctx, &wanted, edge);
        flags_add_fetch(&fetches, edge_name(graph->ctx, edge));
      }
    }
  }
  if (is_worth_keeping(worth_of(graph, wanted, (Problems){0}), whole))
    print_hint(out, "stop the model before what is refused", &fetches);
}

// Returns whether a function can stand in for the step.
static bool add_custom_op(Flags *flags, const Graph *graph, const Problem *problem) {
  const Step *step = problem->step;
  if (step->kind != STEP_OP || step->op || problem->kind != FAILURE_UNSUPPORTED ||
      node_def_names_function(step->def) ||
      !starts_with(problem->reason, op_refusal(step->def->op)))
    return false;
  const CustomUse use = step_custom_use(graph, step);
  bool can = true;
  for (int i = 0; i < step->inputs.count; i++)
    can &= edge_may_have_numbers(graph, step->inputs.items[i]);
  for (int i = 0; i < use.results.count; i++)
    can &= edge_may_have_numbers(graph, (Edge){(Step *)step, i});
  flags_add_custom_op(flags, &use);
  return can;
}

void print_hints(Text *out, const Graph *graph, Problems all, Problems last, Edges results,
                 Strings sound_outputs) {
  Flags own = {.ctx = graph->ctx}, others = own, custom = own;
  for (int i = 0; i < last.count; i++)
    if (last.items[i]->hint)
      flags_add(&own, last.items[i]->hint);
  for (int i = 0; i < own.items.count && i < MOST_OWN_HINTS; i++)
    text_printf(out, "\nhint: %s", own.items.items[i]);

  const Worth whole = worth_of(graph, results, (Problems){0});
  print_feeds(out, graph, last, results, whole);
  print_fetches(out, graph, all, whole);
  for (int i = 0; i < sound_outputs.count; i++)
    flags_add_fetch(&others, sound_outputs.items[i]);
  print_hint(out, "the other outputs compile", &others);

  bool suffice = true;
  for (int i = 0; suffice && i < all.count; i++)
    suffice = add_custom_op(&custom, graph, all.items[i]);
  if (suffice)
    print_custom_op_hint(out, &custom);
}
