// Winograd's inner product, for CPUs whose adders stand idle beside their multipliers:
//
//   x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1
//
// The last two products, the excess, are summed once for each row and once for each column. Of
// every three terms two are paired so and one is not, which keeps both kinds of unit busy, and
// takes two thirds of the time.
//
// The sums are accurate only if x and w are of one size. So a kernel first balances each row of x
// into a buffer, by powers of two, and balance.c does the same for the weights. Rows never meet.
// One that a few terms dominate is refused, and summed directly; runtime/pairing.h has that guard.
#include "plan/planner.h"

#include <assert.h>
#include <math.h>

#include "base/integer.h"

enum {
  CACHE_LINE_FLOATS = 16,
  ROW_CYCLES = 40,      // to balance a row, besides its terms
  VECTOR_CYCLES = 6,    // to balance one vector of terms
  RESTORING_CYCLES = 4, // to take the excess and the scales out of one vector of sums
  SURVEY_CYCLES = 100,  // for one vector of a matrix: a long wait, since threads do not share it
};

static int64_t row_count(const Factors *factors) {
  return layout_count(&factors->x.layout) / factors->columns;
}

// A survey covers the whole of a matrix, and what is dead must not count.
static bool is_one_float_matrix(const Factors *factors, Stretches live) {
  const Buffer *buffer = factors->w.buffer;
  const Layout *w = &factors->w.layout;
  return buffer->dtype == DT_F32 && (buffer->data || !live.count) && !factors->winograd &&
         !factors->is_packed && w->count == 1 && w->modes[0].stride == 0;
}

static bool has_runs_of_floats(const Factors *factors) {
  const Layout *depth = &factors->depth;
  return factors->x.buffer->dtype == DT_F32 && !factors->live_depth.extent && depth->count &&
         depth->modes[depth->count - 1].stride == 1;
}

static double balancing_cycles(const Cpu *cpu, const Factors *factors) {
  const int64_t run = factors->depth.modes[factors->depth.count - 1].extent;
  const int64_t vectors = layout_count(&factors->depth) / run * ceil_div(run, cpu->lanes);
  return (double)(row_count(factors) * (ROW_CYCLES + vectors * VECTOR_CYCLES));
}

static double survey_cycles(const Cpu *cpu, const Factors *factors) {
  const int64_t vectors = layout_count(&factors->depth) * ceil_div(factors->columns, cpu->lanes);
  return factors->w.buffer->data ? 0 : (double)vectors * SURVEY_CYCLES;
}

// Over that of the direct sum.
static double paired_time(const Cpu *cpu, const Factors *factors) {
  const int64_t rows = row_count(factors), depth = layout_count(&factors->depth);
  Product product = product_choose(cpu, DT_F32, DT_F32, DT_F32, true);
  const double direct = contraction_cycles(cpu, product, rows, depth, factors->columns);
  product_pair_terms(&product);
  const double paired = contraction_cycles(cpu, product, rows, depth, factors->columns) +
                        balancing_cycles(cpu, factors) + survey_cycles(cpu, factors) +
                        (double)(rows * ceil_div(factors->columns, cpu->lanes) * RESTORING_CYCLES);
  return paired / direct;
}

// The direct sum wins where it is about as fast. Close calls are worth a measurement.
static bool is_chosen(const Draft *contraction, double time, Choice **choice) {
  const PlanOptions *options = &contraction->planner->options;
  const bool pays = time < 0.95;
  const Settings settings = SETTINGS({pays, 0}, {!pays, 0});
  if (options->tuning && fabs(time - 1) < 0.2)
    *choice = offer(options, KNOB_PAIRING, contraction->kernel->description, settings);
  choice_decides(options, *choice, contraction->kernel);
  return chosen(*choice, settings).value;
}

static void make_rows_dense(Planner *planner, Factors *factors) {
  Access matrix = {factors->w.buffer, {.offset = factors->w.layout.offset}};
  layout_push(&matrix.layout, layout_count(&factors->depth), factors->w_row_stride);
  layout_push(&matrix.layout, factors->columns, factors->w_column_stride);
  factors->w.buffer = dense_copy(planner, matrix).buffer;
  factors->w.layout.offset = 0;
  factors->w_row_stride = factors->columns;
  factors->w_column_stride = 1;
}

static const Balance *plan_survey(Planner *planner, Factors *factors, Choice *choice) {
  enum { SCRATCH_ARRAYS = 4 };
  if (factors->w_column_stride != 1)
    make_rows_dense(planner, factors);
  const int64_t width = round_up(factors->columns, CACHE_LINE_FLOATS);
  Survey survey = {.rows = layout_count(&factors->depth),
                   .columns = factors->columns,
                   .row_stride = factors->w_row_stride};
  survey.scales = round_up(survey.rows + 1, CACHE_LINE_FLOATS);
  survey.scratch = survey.scales + 2 * width + CACHE_LINE_FLOATS;
  Buffer *y = new_tensor(planner, DT_F32, survey.scratch + SCRATCH_ARRAYS * width).buffer;

  Draft draft = draft_new(planner, KERNEL_SURVEY, "survey", cuts_new(1, 1));
  Kernel *kernel = draft.kernel;
  draft_output(&draft, (Access){.buffer = y});
  draft_operand(&draft, "input", (Access){factors->w.buffer, {.offset = factors->w.layout.offset}});
  for (int i = 0; i < kernel->operands.count; i++)
    kernel->operands.items[i].above = buffer_at(kernel, i)->count;
  kernel->as.survey = survey;
  kernel->cycles = survey_cycles(planner->cpu, factors);
  kernel->description = format(planner->ctx, "survey %s for Winograd's inner product",
                               shape_string(planner->ctx, &SHAPE(survey.rows, survey.columns)));
  choice_decides(&planner->options, choice, kernel);
  draft_finish(&draft);
  const Balance balance = {{.buffer = y}, {y, {.offset = survey.scales}}, .may_not_suit = true};
  return duplicate(planner->ctx, &balance, sizeof balance);
}

// Returns the balanced rows, which lie an odd number of lines apart so as not to meet in the cache.
static Access plan_balancing(Planner *planner, const Factors *factors, Stretches live,
                             Choice *choice) {
  const int64_t rows = row_count(factors), depth = layout_count(&factors->depth);
  const int64_t stride = ((ceil_div(depth, CACHE_LINE_FLOATS) + 1) | 1) * CACHE_LINE_FLOATS;
  Access y = new_tensor(planner, DT_F32, checked_mul(planner->ctx, rows, stride));
  y.layout = (Layout){0};
  layout_push(&y.layout, rows, stride);
  layout_push(&y.layout, factors->columns, 0);

  Draft draft = draft_new(planner, KERNEL_BALANCE, "balance",
                          cuts_new(rows * factors->columns, factors->columns));
  Kernel *kernel = draft.kernel;
  const bool admitted = cuts_admit(&draft.cuts, &factors->x.layout);
  assert(admitted);
  (void)admitted;
  draft_output(&draft, y);
  draft_live(&draft, live);
  draft_operand(&draft, "input", factors->x);
  draft_operand(&draft, "factors", factors->balance->channels);
  draft_loops(&draft);
  kernel->rank--; // nothing moves along the columns
  kernel_set_units(kernel, (Units){0, kernel->rank, kernel->rank, tiling_with_remainder(1, 1)});
  kernel->as.terms = factors->depth;
  kernel->operands.items[OPERAND_Y].above = stride - 1;
  operand_reach(&kernel->operands.items[OPERAND_X], &factors->depth);
  kernel->operands.items[OPERAND_W].above = depth;
  kernel->cycles = balancing_cycles(planner->cpu, factors);
  kernel->description = format(planner->ctx, "balance %s for Winograd's inner product",
                               shape_string(planner->ctx, &SHAPE(rows, depth)));
  choice_decides(&planner->options, choice, kernel);
  draft_finish(&draft);
  return y;
}

Factors pair_terms(const Draft *contraction, const Factors *factors, Stretches live) {
  Planner *planner = contraction->planner;
  Choice *choice = NULL;
  const PlanOptions *options = &planner->options;
  Factors paired = *factors;
  if (!planner->cpu->has_spare_adders || options->no_winograd || options->arena_limit ||
      !is_one_float_matrix(factors, live) || !has_runs_of_floats(factors) ||
      !is_chosen(contraction, paired_time(planner->cpu, factors), &choice))
    return paired;
  paired.balance = factors->w.buffer->data ? balance_weights(planner, factors)
                                           : plan_survey(planner, &paired, choice);
  if (paired.balance) {
    paired.x = plan_balancing(planner, &paired, live, choice);
    paired.depth = layout_dense(layout_count(&factors->depth));
  }
  return paired;
}
