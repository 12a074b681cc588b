// Factorising and solving, as StableHLO's own ops and as the LAPACK calls that JAX makes on a CPU.
#include "ir/loop.h"
#include "stablehlo/ops/site.h"

static Node *matrices_at(const HloSite *s, int place) {
  Node *x = expect_floats(s->b, "a", hlo_input(s, place));
  return ir_widen(s->b, expect_rank_at_least(s->b, "a", x, 2));
}

static Node *transposed_if(Builder *b, bool condition, Node *x) {
  return condition ? matrix_transpose(b, x) : x;
}

static Node *cholesky(Builder *b, Node *x, bool is_lower) {
  return transposed_if(b, !is_lower, ir_cholesky(b, transposed_if(b, !is_lower, x)));
}

static void lower_cholesky(HloSite *s) {
  hlo_give(s, cholesky(s->b, matrices_at(s, 0), hlo_int(s, "lower")));
}

// Its second result is not zero for a matrix that has no factor.
static void lower_potrf(HloSite *s) {
  Builder *b = s->b;
  Node *factor = cholesky(b, matrices_at(s, 0), hlo_int(s, "uplo") == 'L');
  const Axes matrix = AXIS(last_axis(factor)) | AXIS(last_axis(factor) - 1);
  hlo_give(s, factor);
  hlo_give(s, ir_convert(b, ir_drop_axes(b, ir_reduce(b, OP_OR, is_nan(b, factor), matrix), matrix),
                         DT_I32));
}

typedef struct {
  bool is_left, is_lower, is_transposed, has_unit_diagonal;
} System;

// X A = B is the transpose of A' X' = B'.
static Node *solve(const HloSite *s, System system) {
  Builder *b = s->b;
  Node *triangle = matrices_at(s, 0);
  const int last = last_axis(triangle);
  if (system.has_unit_diagonal)
    triangle = where(b, equal(b, position(b, triangle, last), position(b, triangle, last - 1)), 1,
                     triangle);
  const bool turns = system.is_transposed == system.is_left;
  Node *x = ir_triangular_solve(b, transposed_if(b, turns, triangle),
                                transposed_if(b, !system.is_left, matrices_at(s, 1)),
                                system.is_lower != turns);
  return transposed_if(b, !system.is_left, x);
}

static void lower_triangular_solve(HloSite *s) {
  enum { NO_TRANSPOSE = 1 };
  hlo_give(s, solve(s, (System){hlo_int(s, "left_side"), hlo_int(s, "lower"),
                                hlo_int(s, "transpose_a") != NO_TRANSPOSE,
                                hlo_int(s, "unit_diagonal")}));
}

// Earlier versions take a factor as a third input.
static void lower_trsm(HloSite *s) {
  Node *x = solve(s, (System){hlo_int(s, "side") == 'L', hlo_int(s, "uplo") == 'L',
                              hlo_int(s, "trans_x") != 'N', hlo_int(s, "diag") == 'U'});
  hlo_give(s, s->inputs.count > 2 ? ir_mul(s->b, x, hlo_input(s, 2)) : x);
}

// Gives both triangles as one matrix, the row from 1 that each was swapped with, and a status that
// JAX reads only for its sign.
static void lower_getrf(HloSite *s) {
  Builder *b = s->b;
  Node *x = matrices_at(s, 0);
  const int columns = last_axis(x), rows = columns - 1;
  const Dim steps = dim_min(s->ctx, node_dim(x, rows), node_dim(x, columns));
  const Shape listed = with_last_dims(s->ctx, &x->shape, 2, DIMS(s->ctx, steps));
  Loop loop =
      loop_begin(b, ir_dim(b, DT_I32, steps), (Node *[]){x, ir_zeros(b, DT_I32, listed)}, 2);
  Node *step = loop.step, *row = position(b, x, rows), *column = position(b, x, columns);
  Node *sizes = absolute(b, slice_at(b, loop.values[0], columns, step));
  Node *best = ir_arg_reduce(b, OP_MAX, where(b, less(b, row, step), -1, sizes), rows);
  Node *order =
      ir_select(b, equal(b, row, step), best, ir_select(b, equal(b, row, best), step, row));
  x = ir_gather(b, loop.values[0], ir_drop_axes(b, order, AXIS(columns)), rows, rows);
  Node *leading = slice_at(b, x, columns, step), *pivot = slice_at(b, leading, rows, step);
  Node *factors = ir_div(b, leading, where(b, is(b, pivot, 0), 1, pivot));
  Node *reduced = ir_sub(b, x, ir_mul(b, factors, slice_at(b, x, rows, step)));
  reduced = ir_select(b, equal(b, column, step), factors, reduced);
  loop.values[0] = ir_select(b, both(b, less(b, step, row), no_more(b, step, column)), reduced, x);
  loop.values[1] =
      update_at(b, loop.values[1], rows, step, ir_drop_axes(b, plus(b, best, 1), AXIS(columns)));
  loop_end(b, &loop);
  hlo_give(s, loop.values[0]);
  hlo_give(s, loop.values[1]);
  hlo_give(s, ir_zeros(b, DT_I32, with_last_dims(s->ctx, &listed, 1, SCALAR_SHAPE)));
}

HloFamily hlo_matrices = {
    {"cholesky", .lower = lower_cholesky},
    {"triangular_solve", .lower = lower_triangular_solve},
    {"@lapack_spotrf_ffi", .lower = lower_potrf},
    {"@lapack_dpotrf_ffi", .lower = lower_potrf},
    {"@lapack_strsm_ffi", .lower = lower_trsm},
    {"@lapack_dtrsm_ffi", .lower = lower_trsm},
    {"@lapack_sgetrf_ffi", .lower = lower_getrf},
    {"@lapack_dgetrf_ffi", .lower = lower_getrf},
    {0},
};
