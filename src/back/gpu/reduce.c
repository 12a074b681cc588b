// Reductions. Each lane of a result folds every so manyth term, and a tree joins the lanes.
#include "gpu/printer.h"

#include "base/integer.h"

static void fold_into(Printer *p, const char *sum, const char *term) {
  line(p->code, "%s = %s;", sum,
       operate(p, p->kernel->as.reduction.combine, p->kernel->fold_dtype, sum, term));
}

static void start_fold(Printer *p, const char *sum) {
  const DType dtype = p->kernel->fold_dtype;
  line(p->code, "%s %s = %s;", dtype_c_name(dtype), sum,
       fold_identity(p, p->kernel->as.reduction.combine, dtype));
}

static void fold_terms(Printer *p, const GroupFold *fold, const Cursor *point, Index lane) {
  const Kernel *kernel = p->kernel;
  const Reduction *reduction = &kernel->as.reduction;
  const int64_t terms = kernel_points(kernel, reduction->kept, kernel->rank);
  const int64_t runs = ceil_div(terms, fold->run * fold->lanes);
  Index first = lane;
  if (runs > 1) {
    first = index_move(p->ctx, lane, open_loop(p, "run", index_constant(runs)),
                       fold->run * fold->lanes);
    start_fold(p, "part");
  }
  Nest nest = {0};
  const Index turn = nest_loop(p, &nest, "turn", index_constant(fold->run));
  const Index term = define_index(p, "term", index_move(p->ctx, first, turn, fold->lanes));
  nest.depth += open_if_within(p, term, terms);
  const Site site = {point_at(p, point, term, reduction->kept, kernel->rank), .count = 1};
  fold_into(p, runs > 1 ? "part" : "sum", print_term(p, reduction->element, site));
  close_nest(p, &nest);
  if (runs > 1) {
    fold_into(p, "sum", "part");
    close_loops(p, 1);
  }
}

// `apart` is how many items lie from one lane to the next.
static void join_lanes(Printer *p, const Launch *launch, Index lane, int apart) {
  define_local(p, p->kernel->fold_dtype, "sums", launch->items);
  line(p->code, "sums[item] = sum;");
  open_block(p->code, "for (int reach = %d; reach > 0; reach /= 2)", launch->as.fold.lanes / 2);
  line(p->code, "BARRIER();");
  open_block(p->code, "if (%s < reach)", index_text(p->ctx, lane));
  fold_into(p, "sums[item]",
            apart > 1 ? format(p->ctx, "sums[item + reach * %d]", apart) : "sums[item + reach]");
  close_loops(p, 2);
  line(p->code, "sum = sums[item];");
}

void print_gpu_reduce(Printer *p, const Launch *launch) {
  Context *ctx = p->ctx;
  const GroupFold *fold = &launch->as.fold;
  const int kept = p->kernel->as.reduction.kept, side_by_side = launch->items / fold->lanes;
  const int apart = fold->lanes_are_adjacent ? 1 : side_by_side;
  const Index group = define_group(p, launch), item = define_item(p, launch);
  const Index lane =
      define_index(p, "lane", index_remainder(ctx, index_quotient(ctx, item, apart), fold->lanes));
  const Index own = fold->lanes_are_adjacent ? index_quotient(ctx, item, fold->lanes)
                                             : index_remainder(ctx, item, side_by_side);
  const Index result = define_index(p, "result", index_move(ctx, own, group, side_by_side));
  const Cursor *point = point_at(p, p->start, result, 0, kept);
  Guard guard = {0};
  guard_within(p, &guard, result, kernel_points(p->kernel, 0, kept));

  start_fold(p, "sum");
  int blocks = open_guard(p, guard);
  fold_terms(p, fold, point, lane);
  close_loops(p, blocks);
  if (fold->lanes > 1)
    join_lanes(p, launch, lane, apart);
  guard_within(p, &guard, lane, 1);
  blocks = open_guard(p, guard);
  print_store(p, (Site){point, .count = 1, .folded = "sum"});
  close_loops(p, blocks);
}
