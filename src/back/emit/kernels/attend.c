// Attention, with an online softmax. A block of queries, turned into lanes, meets the keys a block
// at a time. It keeps its greatest score so far, and the sums of weights and of weighted values
// that go with that; a greater score scales those down. runtime/attention.h has the helpers.
#include "emit/printer.h"

#include "base/integer.h"

// The queries in hand.
typedef struct {
  const Attending *plan;
  const Cursor *point;
  int vectors, rows;
  Index first; // that is stored
  Index start; // of the lanes: earlier than that, where they would pass the end of a mask
  Index live;  // lanes, or more
} Queries;

static Cursor at(Printer *p, const Queries *q, Matrix matrix, Index row, Index column) {
  const Cursor cursor = cursor_move(p, q->point[matrix.operand], row, matrix.row_stride);
  return cursor_move(p, cursor, column, matrix.column_stride);
}

static const char *setting(Printer *p, const Queries *q, int which) {
  return load(p, DT_F32, cursor_plus(q->point[q->plan->settings], which), 0, p->lanes);
}

static const char *live_in(Printer *p, const Queries *q, Index vector) {
  return index_expression(p->ctx, index_move(p->ctx, q->live, vector, -p->lanes));
}

static Index query_at(Printer *p, const Queries *q, Index vector) {
  return index_move(p->ctx, q->start, vector, p->lanes);
}

static Index open_vectors(Printer *p, const Queries *q) {
  return open_rolled_loop(p, "v", index_constant(q->vectors));
}

static void print_start(Printer *p, const Queries *q) {
  const Attending *a = q->plan;
  const int64_t width = round_up(a->width, max64(p->lanes, q->rows));
  line(p->code, "vf queries[" I64 "][%d], weights[" I64 "][%d], sums[" I64 "][%d];",
       round_up(a->depth, p->lanes), q->vectors, a->key_block, q->vectors, width, q->vectors);
  line(p->code, "vf greatest[%d], total[%d], decay[%d];", q->vectors, q->vectors, q->vectors);
  if (a->bias.operand)
    line(p->code, "vf reach[%d] = {0}; /* of a score, for keys within 1 */", q->vectors);
  const Index v = open_vectors(p, q);
  list_line(p->code, "rows_to_lanes(queries[0] + v, %d, %s, " I64 ", %s, " I64 ");", q->vectors,
            address(p, at(p, q, a->query, query_at(p, q, v), index_constant(0))),
            a->query.row_stride, live_in(p, q, v), a->depth);
  open_rolled_loop(p, "k", index_constant(a->depth));
  line(p->code, "queries[k][v] *= %s;", setting(p, q, SETTING_SCALE));
  if (a->bias.operand)
    line(p->code, "reach[v] += vf_abs(queries[k][v]);");
  close_block(p->code);
  line(p->code, "greatest[v] = vf_splat(-3.40282347e+38f);");
  line(p->code, "total[v] = vf_splat(0.0f);");
  open_rolled_loop(p, "k", index_constant(width));
  line(p->code, "sums[k][v] = vf_splat(0.0f);");
  close_loops(p, 2);
}

static const char *with_masks(Printer *p, const Queries *q, const char *score, Index key, int v) {
  const Attending *a = q->plan;
  const Index query = query_at(p, q, index_constant(v));
  if (a->visible.operand)
    score = format(
        p->ctx, "vf_select(%s, %s, %s)",
        load(p, DT_BOOL, at(p, q, a->visible, key, query), a->visible.column_stride, p->lanes),
        score, setting(p, q, SETTING_HIDDEN));
  if (a->bias.operand)
    score = format(p->ctx, "%s + %s", score,
                   load(p, DT_F32, at(p, q, a->bias, key, query), a->bias.column_stride, p->lanes));
  return score;
}

// Defines `bound`, which is twice the size of any element of the keys, to cover all rounding.
static void print_key_bound(Printer *p, const Queries *q, Interval keys) {
  const Attending *a = q->plan;
  line(p->code, "vi largest = vi_splat(0);");
  const Index j = open_loop_over(p, "j", keys, 1, STAY_ROLLED);
  for (Pieces piece = pieces_of_run("k", a->depth, p->lanes); next_piece(p, &piece);)
    line(p->code, "largest = vf_largest(largest, %s);",
         load(p, DT_F32, at(p, q, a->key, j, piece.index), a->key.column_stride, piece.count));
  close_block(p->code);
  line(p->code, "const float bound = 2 * f32_from_bits((uint32_t)vi_fold_max(largest));");
}

// Passes over keys whose masks leave them no weight, whatever their scores. Only the masks' values
// decide, so causal, padding and window masks are all the same here.
static void print_skip(Printer *p, const Queries *q, Interval keys) {
  const bool has_bias = q->plan->bias.operand;
  if (has_bias)
    print_key_bound(p, q, keys);
  line(p->code, "vi weighs = vi_splat(0);");
  const Index j = open_loop_over(p, "j", keys, 1, STAY_ROLLED);
  for (int v = 0; v < q->vectors; v++) {
    const char *most = has_bias ? format(p->ctx, "reach[%d] * bound", v) : "vf_infinity()";
    list_line(p->code, "weighs |= vf_may_weigh(%s, greatest[%d], %s);",
              with_masks(p, q, most, j, v), v, live_in(p, q, index_constant(v)));
  }
  line(p->code, "if (j %% 16 == 0 && vi_fold_or(weighs))");
  line(p->code, "  break;");
  close_block(p->code);
  line(p->code, "if (!vi_fold_or(weighs))");
  line(p->code, "  continue;");
}

// Of a block of the keys or the values, which is the factor's rows or else its terms.
static const char *factor(Printer *p, const Queries *q, Matrix matrix, Interval keys,
                          int64_t features, bool is_by_key) {
  const char *by_key = format(
      p->ctx, "%s, " I64, index_expression(p->ctx, index_subtract(p->ctx, keys.end, keys.first)),
      matrix.row_stride);
  const char *by_feature = format(p->ctx, I64 ", " I64, features, matrix.column_stride);
  return format(p->ctx, "(lanes_factor){%s, %s, %s}",
                address(p, at(p, q, matrix, keys.first, index_constant(0))),
                is_by_key ? by_key : by_feature, is_by_key ? by_feature : by_key);
}

static void print_scores(Printer *p, const Queries *q, Interval keys) {
  list_line(p->code, "multiply_lanes_%dx%d(weights[0], 0, %s, queries[0]);", q->rows, q->vectors,
            factor(p, q, q->plan->key, keys, q->plan->depth, true));
}

static void print_softmax(Printer *p, const Queries *q, Interval keys) {
  for (int v = 0; v < q->vectors; v++)
    line(p->code, "vf top%d = greatest[%d], added%d = vf_splat(0.0f);", v, v, v);
  const Index j = open_loop_over(p, "j", keys, 1, STAY_ROLLED);
  const char *row = index_expression(p->ctx, index_subtract(p->ctx, j, keys.first));
  for (int v = 0; v < q->vectors; v++) {
    const char *score = format(p->ctx, "weights[%s][%d]", row, v);
    if (q->plan->visible.operand || q->plan->bias.operand)
      list_line(p->code, "%s = %s;", score, with_masks(p, q, score, j, v));
    line(p->code, "top%d = vf_max_number(top%d, %s);", v, v, score);
  }
  close_block(p->code);
  open_loop_over(p, "j", keys, 1, STAY_ROLLED);
  for (int v = 0; v < q->vectors; v++)
    line(p->code, "added%d += weights[%s][%d] = vf_weight(weights[%s][%d] - top%d);", v, row, v,
         row, v, v);
  close_block(p->code);
  for (int v = 0; v < q->vectors; v++) {
    line(p->code, "decay[%d] = vf_weight(greatest[%d] - top%d);", v, v, v);
    line(p->code, "total[%d] = vf_fma(total[%d], decay[%d], added%d);", v, v, v, v);
    line(p->code, "greatest[%d] = top%d;", v, v);
  }
}

static void print_values(Printer *p, const Queries *q, Interval keys) {
  list_line(p->code, "multiply_lanes_%dx%d(sums[0], decay, %s, weights[0]);", q->rows, q->vectors,
            factor(p, q, q->plan->value, keys, q->plan->width, false));
}

static void print_end(Printer *p, const Queries *q) {
  const Attending *a = q->plan;
  const Index v = open_vectors(p, q), query = query_at(p, q, v);
  const char *undefined = setting(p, q, SETTING_UNDEFINED);
  if (dim_low(a->keys) == 0)
    undefined = format(p->ctx, "%s ? %s : vf_splat(0.0f)",
                       index_text(p->ctx, size_index(p, a->keys)), undefined);
  line(p->code, "const vf share = 1.0f / total[v], undefined = %s;", undefined);
  open_rolled_loop(p, "k", index_constant(a->width));
  line(p->code,
       "sums[k][v] = vf_select(vf_lt(vf_splat(0.0f), total[v]), sums[k][v] * share, undefined);");
  close_block(p->code);
  list_line(p->code, "lanes_to_rows(%s, " I64 ", sums[0] + v, %d, %s, %s, " I64 ");",
            address(p, cursor_move(p, q->point[OPERAND_Y], query, a->width)), a->width, q->vectors,
            index_expression(p->ctx, index_subtract(p->ctx, q->first, query)), live_in(p, q, v),
            a->width);
  close_block(p->code);
}

static void print_queries(Printer *p, Queries q) {
  Context *ctx = p->ctx;
  const Attending *a = q.plan;
  const Index latest = index_constant(a->queries.bound - (int64_t)q.vectors * p->lanes);
  q.start = define_index(p, "start", index_min(ctx, q.first, latest));
  q.live = index_subtract(ctx, size_index(p, a->queries), q.start);
  print_start(p, &q);
  const Index count = size_index(p, a->keys);
  Interval keys = {
      .first = open_loop_over(p, "block", (Interval){.end = count}, a->key_block, STAY_ROLLED)};
  keys.end =
      define_index(p, "block_end", index_min(ctx, index_plus(keys.first, a->key_block), count));
  if (a->visible.operand || a->bias.operand)
    print_skip(p, &q, keys);
  print_scores(p, &q, keys);
  print_softmax(p, &q, keys);
  print_values(p, &q, keys);
  close_block(p->code);
  print_end(p, &q);
}

void print_attend(Printer *p) {
  Context *ctx = p->ctx;
  const Attending *a = &p->kernel->as.attending;
  const int64_t block = (int64_t)a->vectors * p->lanes;
  const Nest nest = open_units(p, p->kernel->rank);
  Queries q = {a, point_fix(p, nest.point, 0, p->kernel->operands.count), a->vectors, a->rows,
               .first = index_times(ctx, nest.index[p->kernel->rank - 1], block)};
  const Index count = size_index(p, a->queries);
  if (a->vectors == 1 ||
      (!a->queries.extent && round_up(a->queries.bound, p->lanes) % block == 0)) {
    print_queries(p, q);
  } else {
    open_block(p->code, "if (%s > " I64 ")",
               index_expression(ctx, index_subtract(ctx, count, q.first)), block - p->lanes);
    print_queries(p, q);
    next_block(p->code, "else");
    q.first = open_loop_over(p, "first", (Interval){q.first, count}, p->lanes, STAY_ROLLED);
    q.vectors = 1;
    q.rows = a->narrow_rows;
    print_queries(p, q);
    close_loops(p, 2);
  }
  close_nest(p, &nest);
}
