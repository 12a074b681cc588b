#include "tf/problem.h"

#include <string.h>

#include "base/words.h"

enum { MOST_OF_A_KIND = 3 };

Value problem_as_value(Context *ctx, const Problem *problem) {
  return value_new(ctx, (Opaque){OPAQUE_PROBLEM, .problem = problem});
}

Value problem_value(Context *ctx, Problem problem) {
  problem.is_cut_off |= problem.causes[0] && problem.causes[0]->is_cut_off;
  return problem_as_value(ctx, duplicate(ctx, &problem, sizeof problem));
}

const Problem *problem_join(Context *ctx, const Problem *a, const Problem *b) {
  if (!a || !b || a == b)
    return a ? a : b;
  const Problem both = {.is_cut_off = a->is_cut_off || b->is_cut_off, .causes = {a, b}};
  return duplicate(ctx, &both, sizeof both);
}

bool problem_is_of_data(const Problem *problem) {
  return problem->kind == FAILURE_UNSUPPORTED && (strstr(problem->reason, "depends on data") ||
                                                  strstr(problem->reason, "a size that varies"));
}

// The problems that have a reason, one for each step, causes first. Unless `all`, only the last:
// those from which a way to the result passes no other.
static Problems reasons_of(Context *ctx, const Problem *root, bool all) {
  Problems stack = {0}, found = {0};
  Map entered = {0}, listed = {0};
  PUSH(ctx, &stack, root);
  while (stack.count) {
    const Problem *problem = LAST(stack);
    if (!map_get_pointer(&entered, problem)) {
      map_put_pointer(ctx, &entered, problem, problem);
      for (int i = 1; i >= 0 && (all || !problem->reason); i--)
        if (problem->causes[i] && !map_get_pointer(&entered, problem->causes[i]))
          PUSH(ctx, &stack, problem->causes[i]);
      continue;
    }
    stack.count--;
    if (problem->reason && !map_get_pointer(&listed, problem->step)) {
      map_put_pointer(ctx, &listed, problem->step, problem);
      PUSH(ctx, &found, problem);
    }
  }
  return found;
}

static const char *kind_of(Context *ctx, const Problem *problem) {
  return format(ctx, "%s\n%s", problem->step->def->op, problem->reason);
}

// One line for each, but only a few for one op with one reason.
static void list_problems(Text *out, Problems problems) {
  Context *ctx = out->ctx;
  typedef struct {
    int total, seen;
  } Tally;
  Map tallies = {0};
  for (int i = 0; i < problems.count; i++) {
    const char *kind = kind_of(ctx, problems.items[i]);
    if (!map_get(&tallies, kind))
      map_put(ctx, &tallies, kind, NEW(ctx, Tally));
    ((Tally *)map_get(&tallies, kind))->total++;
  }
  for (int i = 0; i < problems.count; i++) {
    const Problem *problem = problems.items[i];
    Tally *tally = map_get(&tallies, kind_of(ctx, problem));
    if (++tally->seen > MOST_OF_A_KIND)
      continue;
    text_printf(out, "\n  %s at '%s'", problem->step->def->op, problem->step->path);
    if (tally->seen == MOST_OF_A_KIND && tally->total > MOST_OF_A_KIND)
      text_printf(out, " and %d more", tally->total - MOST_OF_A_KIND);
    text_printf(out, ": %s", problem->reason);
  }
}

void problem_report(const Graph *graph, const Problem *problem, Edges results,
                    Strings sound_outputs) {
  Context *ctx = graph->ctx;
  const Problems all = reasons_of(ctx, problem, true);
  Text message = text_new(ctx);
  text_printf(&message, "cannot compile %d op%s", all.count, all.count == 1 ? "" : "s");
  list_problems(&message, all);
  print_hints(&message, graph, all, reasons_of(ctx, problem, false), results, sound_outputs);
  FailureKind kind = FAILURE_UNSUPPORTED;
  for (int i = 0; i < all.count; i++)
    if (all.items[i]->kind != FAILURE_UNSUPPORTED)
      kind = FAILURE_INPUT;
  fail_as(ctx, kind, "%s", text_string(&message));
}
