// Attention, whose scores never exist whole. A group takes a block of queries through the keys, a
// block at a time. Each item scores one pair, and then sums its share of the values' features for
// its query, scaling what it has whenever a greater score turns up.
#include "gpu/printer.h"

#include "base/integer.h"

typedef struct {
  Printer *p;
  const Attending *plan;
  const Launch *launch;
  const Cursor *matrices;
  Index item, query,
      lane; // this item's query within the block, and its place among that one's items
  Index first_query, first_key;
  Cursor queries, keys, scores, powers; // in local memory
} Group;

static const char *entry(const Group *g, Matrix matrix, Index row, Index column) {
  const Cursor start = cursor_move(g->p, g->matrices[matrix.operand], row, matrix.row_stride);
  return element(g->p, cursor_move(g->p, start, column, matrix.column_stride));
}

static const char *setting(const Group *g, int index) {
  return element(g->p, cursor_plus(g->matrices[g->plan->settings], index));
}

// Rows are an odd number of elements apart, and so in different banks.
static int64_t pitch(const Attending *plan) { return plan->depth | 1; }

static const char *in_rows(const Group *g, Cursor rows, Index row, Index feature) {
  return element(g->p, cursor_move(g->p, cursor_move(g->p, rows, row, pitch(g->plan)), feature, 1));
}

static const char *of_query(const Group *g, Cursor pairs, Index key) {
  const Index pair = index_move(g->p->ctx, key, g->query, g->launch->as.block.keys);
  return element(g->p, cursor_move(g->p, pairs, pair, 1));
}

static void stage_rows(const Group *g, Cursor to, Matrix from, Index first, int rows,
                       int64_t count) {
  Printer *p = g->p;
  const int64_t depth = g->plan->depth;
  const Index place = open_loop_over(p, "place", (Interval){g->item, index_constant(rows * depth)},
                                     g->launch->items, MAY_UNROLL);
  const Index row = index_quotient(p->ctx, place, depth),
              feature = index_remainder(p->ctx, place, depth);
  Guard guard = {0};
  guard_within(p, &guard, index_add(p->ctx, first, row), count);
  line(p->code, "%s = %s;", in_rows(g, to, row, feature),
       guarded(p, guard, entry(g, from, index_add(p->ctx, first, row), feature), "0.0f"));
  close_loops(p, 1);
}

static void print_score(const Group *g) {
  Printer *p = g->p;
  const Attending *a = g->plan;
  const Index query = index_add(p->ctx, g->first_query, g->query);
  const Index key = index_add(p->ctx, g->first_key, g->lane);
  line(p->code, "float score = -vf_infinity();");
  Guard guard = {0};
  guard_within(p, &guard, query, a->queries.bound);
  guard_within(p, &guard, key, a->keys.bound);
  const int blocks = open_guard(p, guard);
  line(p->code, "float product = 0;");
  const Index k = open_loop(p, "k", index_constant(a->depth));
  line(p->code, "product = f32_accumulate(product, %s, %s);", in_rows(g, g->queries, g->query, k),
       in_rows(g, g->keys, g->lane, k));
  close_loops(p, 1);
  line(p->code, "score = f32_mul(product, %s);", setting(g, SETTING_SCALE));
  if (a->visible.operand)
    line(p->code, "score = %s ? score : %s;", entry(g, a->visible, key, query),
         setting(g, SETTING_HIDDEN));
  if (a->bias.operand)
    line(p->code, "score += %s;", entry(g, a->bias, key, query));
  close_loops(p, blocks);
  line(p->code, "%s = score;", of_query(g, g->scores, g->lane));
}

static void print_power(const Group *g) {
  Printer *p = g->p;
  line(p->code, "const float before = greatest;");
  const Index k = open_unrolled_loop(p, "k", g->launch->as.block.keys);
  line(p->code, "greatest = vf_max_number(greatest, %s);", of_query(g, g->scores, k));
  close_loops(p, 1);
  line(p->code, "const float base = greatest == -vf_infinity() ? 0.0f : greatest;");
  line(p->code, "const float fading = vf_exp(before - base);");
  line(p->code, "%s = vf_exp(score - base);", of_query(g, g->powers, g->lane));
}

static int64_t share_of_features(const Group *g) {
  return ceil_div(g->plan->width, g->launch->as.block.keys);
}

// Opens a loop over `i`, for the features that are this item's. Returns the blocks opened.
static int open_features(const Group *g, Index *feature) {
  *feature = index_move(g->p->ctx, g->lane, open_unrolled_loop(g->p, "i", share_of_features(g)),
                        g->launch->as.block.keys);
  return 1 + open_if_within(g->p, *feature, g->plan->width);
}

static void print_weighing(const Group *g) {
  Printer *p = g->p;
  line(p->code, "total *= fading;");
  open_unrolled_loop(p, "i", share_of_features(g));
  line(p->code, "sums[i] *= fading;");
  close_loops(p, 1);
  const Index k = open_loop(p, "k", index_constant(g->launch->as.block.keys));
  const Index key = index_add(p->ctx, g->first_key, k);
  int blocks = 1 + open_if_within(p, key, g->plan->keys.bound);
  line(p->code, "const float power = %s;", of_query(g, g->powers, k));
  line(p->code, "total += power;");
  Index feature;
  blocks += open_features(g, &feature);
  line(p->code, "sums[i] = f32_accumulate(sums[i], power, %s);",
       entry(g, g->plan->value, key, feature));
  close_loops(p, blocks);
}

// The total is NaN, or 0, where the softmax has no value.
static void print_results(const Group *g) {
  Printer *p = g->p;
  const Index query = index_add(p->ctx, g->first_query, g->query);
  Index feature;
  int blocks = open_if_within(p, query, g->plan->queries.bound);
  blocks += open_features(g, &feature);
  line(p->code, "%s = total > 0 ? sums[i] / total : %s;",
       entry(g, (Matrix){OPERAND_Y, g->plan->width, 1}, query, feature),
       setting(g, SETTING_UNDEFINED));
  close_loops(p, blocks);
}

void print_gpu_attend(Printer *p, const Launch *launch) {
  Context *ctx = p->ctx;
  const Attending *a = &p->kernel->as.attending;
  const GroupBlock *block = &launch->as.block;
  const int64_t blocks = ceil_div(a->queries.bound, block->queries);
  Group g = {.p = p, .plan = a, .launch = launch};
  g.queries = define_local(p, DT_F32, "queries", block->queries * pitch(a));
  g.keys = define_local(p, DT_F32, "keys", block->keys * pitch(a));
  g.scores = define_local(p, DT_F32, "scores", launch->items);
  g.powers = define_local(p, DT_F32, "powers", launch->items);
  const Index group = define_group(p, launch);
  g.item = define_item(p, launch);
  g.query = define_index(p, "own", index_quotient(ctx, g.item, block->keys));
  g.lane = define_index(p, "lane", index_remainder(ctx, g.item, block->keys));
  g.first_query = index_times(ctx, index_remainder(ctx, group, blocks), block->queries);
  g.matrices = point_at(p, p->start, index_quotient(ctx, group, blocks), 0, p->kernel->rank - 1);

  line(p->code, "float greatest = -vf_infinity(), total = 0, sums[" I64 "] = {0};",
       share_of_features(&g));
  stage_rows(&g, g.queries, a->query, g.first_query, block->queries, a->queries.bound);
  g.first_key = open_loop_over(p, "first", (Interval){.end = index_constant(a->keys.bound)},
                               block->keys, STAY_ROLLED);
  stage_rows(&g, g.keys, a->key, g.first_key, block->keys, a->keys.bound);
  line(p->code, "BARRIER();");
  print_score(&g);
  line(p->code, "BARRIER();");
  print_power(&g);
  line(p->code, "BARRIER();");
  print_weighing(&g);
  close_loops(p, 1);
  print_results(&g);
}
