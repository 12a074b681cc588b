// The tiles that share a panel of weights each fetch their part of the next one, as they sum.
#include "emit/kernels/tile.h"

#include "base/integer.h"

// A block of the depth is several stretches of memory, if a tile spans several narrow panels.
static int64_t stretches(const Printer *p, const Tile *tile) {
  return tile->plan->depth_block ? ceil_div(tile->vectors * p->lanes, tile->plan->panels.width) : 1;
}

// Sets the tile's pace, and returns the bytes that the rows before it fetch.
static Index share_by_rows(Printer *p, Tile *tile, int64_t steps, int64_t bytes) {
  Context *ctx = p->ctx;
  const Interval rows = tile->sharing_rows;
  const char *all =
      index_text(ctx, define_index(p, "sharing", index_subtract(ctx, rows.end, rows.first)));
  const char *before = index_expression(ctx, index_subtract(ctx, tile->row, rows.first));
  tile->most_pace = bytes;
  tile->pace = define_index_as(p, "pace", format(ctx, I64 " / %s + 1", bytes * tile->rows - 1, all),
                               (Bounds){1, bytes});
  return define_index_as(p, "skipped", format(ctx, I64 " / %s * (%s)", steps * bytes, all, before),
                         (Bounds){0, steps * bytes});
}

void start_prefetch(Printer *p, Tile *tile) {
  Context *ctx = p->ctx;
  const Contraction *plan = tile->plan;
  const int64_t step_bytes = tile->vectors * product_step_bytes(&plan->product);
  const int64_t stretch_bytes = ceil_div(step_bytes, stretches(p, tile));
  int64_t steps = contraction_steps(plan);
  const int64_t next = steps * step_bytes;
  if (plan->depth_block)
    steps = steps * plan->depth_block / plan->depth.modes[0].extent;
  Index skipped;
  if (prefetches_by_rows(tile)) {
    skipped = share_by_rows(p, tile, steps, stretch_bytes);
  } else {
    tile->most_pace =
        ceil_div(stretch_bytes, min64(plan->unit_block, kernel_unit_count(p->kernel)));
    tile->pace = index_constant(tile->most_pace);
    skipped = index_times(ctx, tile->place, steps * tile->most_pace);
  }
  line(p->code, "uintptr_t ahead = (uintptr_t)panel + (uintptr_t)(%s);",
       index_expression(ctx, index_plus(skipped, next)));
}

void print_prefetches(Printer *p, const Tile *tile, int64_t steps) {
  Context *ctx = p->ctx;
  const Contraction *plan = tile->plan;
  const int64_t apart = plan->panels.stride * dtype_size(plan->product.w_dtype);
  const int64_t lines = ceil_div(steps * tile->most_pace, CACHE_LINE);
  for (int64_t i = 0; i < stretches(p, tile); i++)
    for (int64_t k = 0; k < lines; k++) {
      const Index offset = index_plus(
          index_quotient(ctx, index_times(ctx, tile->pace, k * steps), lines), i * apart);
      line(p->code, "prefetch%s(ahead%s);", plan->prefetch_is_far ? "_far" : "",
           index_is(offset, 0) ? "" : format(ctx, " + %s", index_expression(ctx, offset)));
    }
  line(p->code, "ahead += %s;", index_expression(ctx, index_times(ctx, tile->pace, steps)));
}
