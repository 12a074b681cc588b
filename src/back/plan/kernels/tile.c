// The cost model of contractions: which register tile, and how to block for the caches.
#include "plan/planner.h"

#include <math.h>
#include <stdlib.h>

#include "base/integer.h"
#include "plan/cost.h"

enum {
  MOST_ROWS = 14,
  MOST_VARYING_ROWS = 8, // each further bit of the count that is left takes a tile of its own
  MOST_ROW_POINTERS = 8, // rows whose addresses share no stride each take a general register
  CACHE_WAYS = 8,
  CACHE_WAY_BYTES = 4096,
  MOST_VECTORS = 12,
  MOST_STREAMS = 4,
  CACHE_LINE_FLOATS = 16,
  TILE_CYCLES = 12,       // to enter and leave a tile's loops
  ROW_POINTER_CYCLES = 2, // to find one row of one operand by division
  LONGEST_PLAIN_SUM = 8192,
};

// What decides the speed of a tile.
typedef struct {
  const Cpu *cpu;
  Product product;
  int64_t rows, steps, columns;
  int scattered;     // operands whose rows share no stride
  bool shared;       // the panels have the width that every CPU can read
  bool alternates;   // see alternate.c
  bool rows_collide; // in one set of the first cache
  bool rows_vary, columns_vary;
} Problem;

typedef struct {
  int rows, vectors;
  double cycles;
} Tile;

typedef Array(Tile) Tiles;

// A tile with too few sums to hide the latency keeps several sets of them.
static int ways_for(const Cpu *cpu, const Product *product, int64_t steps, int64_t sums) {
  enum { MOST_WAYS = 4, STEPS_TO_REPAY_A_WAY = 4 };
  if (!can_split_sums(product->lanes, product->sum_dtype) || product->pairs_terms)
    return 1;
  int64_t room = (cpu->registers - product->spare_registers) * 3 / 4;
  int64_t wanted = min64((int64_t)(product->latency / product->cycles), room) / sums;
  return (int)clamp64(min64(wanted, steps / STEPS_TO_REPAY_A_WAY), 1, MOST_WAYS);
}

static double tile_cycles(const Problem *problem, int64_t rows, int64_t vectors) {
  if (rows == 0 || vectors == 0)
    return 0;
  const Product *product = &problem->product;
  const int together = product_rows(product);
  rows = round_up(rows, together);
  double arithmetic = (double)vectors * ((double)rows * product->cycles + product->decoding);
  const double x_loads = product_reads_x_in_place(product, rows, vectors)
                             ? (double)(rows * vectors) / 2
                             : (double)rows;
  double loads =
      (x_loads + (double)(vectors * together)) * product->parts / problem->cpu->loads_per_cycle;
  // Paired tiles are tall, and each row of x is a stream of its own, which is twice as slow.
  const int64_t x_bytes = product->pairs_terms ? 2 * rows * dtype_size(DT_F32) : 0;
  double streaming = (double)(vectors * product_step_bytes(product) + x_bytes) / L2_BYTES_PER_CYCLE;
  // A tile at the very edge of a limit does not reach it, so each limit weighs a little.
  double step =
      pow(pow(arithmetic, 8) + pow(loads, 8) + pow(streaming, 8) + pow(0.85 * product->latency, 8),
          1.0 / 8);
  return (double)problem->steps * step + TILE_CYCLES +
         (double)(rows * problem->scattered * ROW_POINTER_CYCLES);
}

// Where rows vary, all tiles are full but the last that is live.
static Tiling tiling_of_rows(const Problem *problem, int rows) {
  return (problem->rows_vary ? tiling_with_remainder : tiling_balanced)(problem->rows, rows);
}

static double problem_cycles(const Problem *problem, int rows, int vectors) {
  Tiling down = tiling_of_rows(problem, rows);
  Tiling across =
      tiling_with_remainder(ceil_div(problem->columns, problem->product.lanes), vectors);
  const int64_t heights[] = {down.size, down.rest}, counts[] = {down.full, down.count - down.full};
  double cycles = 0;
  for (int i = 0; i < 2; i++)
    cycles += (double)counts[i] * ((double)across.full * tile_cycles(problem, heights[i], vectors) +
                                   tile_cycles(problem, heights[i], across.rest));
  // Bounds are often round numbers, but in most runs half of a last tile or panel is wasted.
  if (problem->rows_vary)
    cycles +=
        (double)across.count * tile_cycles(problem, 1, vectors) * __builtin_popcount(rows - 1) / 2;
  if (problem->rows_vary && across.rest) // a last, narrower panel doubles the code
    cycles *= 1.03;
  if (problem->columns_vary)
    cycles += (double)down.count * tile_cycles(problem, rows, vectors) * 2;
  return cycles;
}

static bool tile_fits(const Problem *problem, int rows, int vectors) {
  // The shorter side stays in registers while the longer one passes through one.
  const int together = product_rows(&problem->product), xs = (int)ceil_div(rows, together);
  const int ws = vectors * together;
  const int operands = problem->product.pairs_terms ? 2 * ws : (int)min64(xs, ws) + 1;
  int registers = xs * ws + operands + problem->product.spare_registers;
  if (problem->product.has_nibbles) // the words stay for all parts of a step
    registers += vectors;
  int width = vectors * problem->product.lanes;
  return (registers <= problem->cpu->registers || rows * vectors == 1) &&
         (!problem->shared || width % SHARED_PANEL_WIDTH == 0 || SHARED_PANEL_WIDTH % width == 0);
}

static Tile tile_of_assembly(const Problem *problem) {
  const int side = problem->product.tile_side, rows = (int)min64(problem->rows, side);
  const int vectors = (int)min64(ceil_div(problem->columns, problem->product.lanes), side);
  return (Tile){rows, vectors, problem_cycles(problem, rows, vectors)};
}

// Given a context, it also lists all that fit.
static Tile best_tile(const Problem *problem, Context *ctx, Tiles *all) {
  if (problem->product.tile_side)
    return tile_of_assembly(problem);
  int64_t most_rows = min64(problem->rows, problem->scattered ? MOST_ROW_POINTERS : MOST_ROWS);
  if (problem->rows_collide)
    most_rows = min64(most_rows, CACHE_WAYS);
  if (problem->rows_vary)
    most_rows = min64(most_rows, MOST_VARYING_ROWS);
  int64_t most_vectors = min64(ceil_div(problem->columns, problem->product.lanes), MOST_VECTORS);
  // One row waits for memory, and each panel is a stream for the CPU to foresee.
  if (problem->shared && problem->rows == 1)
    most_vectors = min64(most_vectors, MOST_STREAMS * SHARED_PANEL_WIDTH / problem->product.lanes);
  // The first cache should be left holding whole panels. Two sets of four sums hide the latency.
  int64_t vector_bytes = problem->steps * product_step_bytes(&problem->product);
  if (problem->alternates && problem->cpu->l1_bytes >= 8 * vector_bytes)
    most_vectors = min64(most_vectors, max64(problem->cpu->l1_bytes / 2 / vector_bytes - 1, 4));
  Tile best = {1, 1, INFINITY};
  for (int rows = 1; rows <= most_rows; rows++)
    for (int vectors = 1; vectors <= most_vectors && rows * vectors <= problem->cpu->registers;
         vectors++) {
      double cycles =
          tile_fits(problem, rows, vectors) ? problem_cycles(problem, rows, vectors) : INFINITY;
      if (ctx && cycles < INFINITY)
        PUSH(ctx, all, (Tile){rows, vectors, cycles});
      if (cycles < best.cycles)
        best = (Tile){rows, vectors, cycles};
    }
  return best;
}

static int compare_tiles(const void *left, const void *right) {
  const Tile *a = left, *b = right;
  if (a->cycles != b->cycles)
    return a->cycles < b->cycles ? -1 : 1;
  return a->rows != b->rows ? a->rows - b->rows : a->vectors - b->vectors;
}

// The best tile of each width comes before the second best of any: those tell more.
static Setting tuned_tile(const Draft *draft, const Problem *problem) {
  Context *ctx = draft->planner->ctx;
  Tiles all = {0};
  const Tile best = best_tile(problem, draft->planner->options.tuning ? ctx : NULL, &all);
  if (!all.count)
    return (Setting){best.rows, best.vectors};
  qsort(all.items, (size_t)all.count, sizeof(Tile), compare_tiles);
  Settings settings = {0};
  bool has_width[MOST_VECTORS + 1] = {0};
  for (int pass = 0; pass < 2; pass++)
    for (const Tile *tile = all.items; tile <= &LAST(all); tile++) {
      const bool is_new = !has_width[tile->vectors] && tile->cycles < 1.25 * best.cycles;
      if (pass || is_new)
        PUSH(ctx, &settings, (Setting){tiling_of_rows(problem, tile->rows).size, tile->vectors});
      has_width[tile->vectors] = true;
    }
  return tuned(&draft->planner->options, KNOB_TILE, draft->kernel, settings);
}

double contraction_cycles(const Cpu *cpu, Product product, int64_t rows, int64_t depth,
                          int64_t columns) {
  Problem problem = {.cpu = cpu,
                     .product = product,
                     .rows = rows,
                     .steps = ceil_div(depth, product.depth),
                     .columns = columns};
  return best_tile(&problem, NULL, NULL).cycles;
}

static int64_t run_steps(const Contraction *contraction) {
  return ceil_div(contraction_run(contraction).extent, contraction->product.depth);
}

// A short run is best left with no remainder.
static int choose_unroll(const Kernel *kernel) {
  enum { LONG_RUN = 128 };
  const Contraction *contraction = &kernel->as.contraction;
  int64_t run = run_steps(contraction);
  if (contraction->product.pairs_terms)
    return PAIRING_PERIOD;
  if (kernel->units.tiles.size == 1 || contraction->ways > 1)
    return contraction->ways;
  // Steps of several terms are long enough as they are.
  if (contraction->product.depth > 1 &&
      (run > 4 || kernel->lanes == 1 || contraction->product.has_nibbles))
    return 1;
  if (run <= 4 || run >= LONG_RUN)
    return (int)min64(run, 4);
  return run % 2 && run % 3 == 0 ? 3 : 2;
}

// So few that the CPU stages the next ones while it multiplies these.
static int64_t choose_staged_terms(const Contraction *contraction) {
  const Product *product = &contraction->product;
  int64_t terms = max64(16, 4 * product->lanes / dtype_size(product->staged_dtype));
  int64_t run = contraction_run(contraction).extent;
  return run % (2 * terms) ? terms : 2 * terms;
}

// If a tile's rows come from the axes from `run` on.
static Problem problem_of(const Draft *draft, int run) {
  const Kernel *kernel = draft->kernel;
  const Contraction *contraction = &kernel->as.contraction;
  const int last = kernel->rank - 1;
  const Operand *x = &kernel->operands.items[OPERAND_X];
  const int64_t row_bytes = x->strides[last - 1] * dtype_size(x->dtype);
  Problem problem = {.cpu = draft->planner->cpu,
                     .product = contraction->product,
                     .rows = kernel_points(kernel, run, last),
                     .steps = contraction_steps(contraction),
                     .columns = kernel->extents[last],
                     .rows_collide = row_bytes && row_bytes % CACHE_WAY_BYTES == 0,
                     .rows_vary = kernel_varies(kernel, run, last),
                     .columns_vary = kernel_varies(kernel, last, last + 1),
                     .shared = draft->planner->options.shared_with != NULL,
                     .alternates =
                         draft->planner->loop_depth > 0 && kernel_points(kernel, 0, last) == 1};
  for (int i = 0; i < kernel->operands.count; i++)
    problem.scattered += !kernel_is_linear(kernel, &kernel->operands.items[i], run, last);
  return problem;
}

// Quads are summed so quickly that a small tile's pass through the stack would show.
static bool has_heavy_epilogue(const Draft *draft) {
  enum { FEW_SUMS = 16 };
  const Kernel *kernel = draft->kernel;
  const Contraction *contraction = &kernel->as.contraction;
  const int64_t rows = kernel->units.tiles.size;
  const bool is_quick = contraction->product.form == PRODUCT_MIXED_QUADS && kernel->lanes > 1 &&
                        rows * contraction->vectors <= FEW_SUMS;
  return rows > 1 && expression_cycles(draft) >= HEAVY_EPILOGUE_CYCLES * (is_quick ? 2 : 1);
}

// A tile's rows may come from several axes, taken as one: that fills tiles where the last axis is
// short, but costs divisions where an operand has gaps between them.
void choose_tiles(const Draft *draft, int batch_axes) {
  Kernel *kernel = draft->kernel;
  Contraction *contraction = &kernel->as.contraction;
  const int last = kernel->rank - 1;
  int best_run = last - 1;
  kernel->cycles = INFINITY;
  for (int run = last - 1; run >= batch_axes && !kernel_varies(kernel, run + 1, last); run--) {
    const Problem problem = problem_of(draft, run);
    double cycles = best_tile(&problem, NULL, NULL).cycles * (double)kernel_points(kernel, 0, run) *
                    contraction_share(contraction, run);
    if (cycles < kernel->cycles) {
      kernel->cycles = cycles;
      best_run = run;
    }
  }
  const Problem problem = problem_of(draft, best_run);
  const Setting tile = tuned_tile(draft, &problem);
  contraction->vectors = (int)tile.across;
  kernel_set_units(kernel, (Units){kernel->units.outer, best_run, last,
                                   tiling_of_rows(&problem, (int)tile.value)});
  contraction->rolled = contraction->balance || has_heavy_epilogue(draft);
  contraction->uses_halves = draft->planner->cpu->has_half_units && kernel->lanes > 1 &&
                             contraction->product.form == PRODUCT_PLAIN &&
                             contraction->product.sum_dtype == DT_F32;
  if (product_is_staged(&contraction->product))
    contraction->staged_terms = choose_staged_terms(contraction);
  contraction->ways = ways_for(draft->planner->cpu, &contraction->product, run_steps(contraction),
                               kernel->units.tiles.size * contraction->vectors);
  if (contraction->scales) // the sums of one run do not wait for those of the last
    contraction->ways = 1;
  contraction->unroll = choose_unroll(kernel);
  if (contraction->ways == 1 && contraction->product.form == PRODUCT_PLAIN &&
      !contraction->balance && run_steps(contraction) >= 4)
    contraction->unroll = (int)tuned(&draft->planner->options, KNOB_UNROLL, kernel,
                                     SETTINGS({contraction->unroll, 0}, {1, 0}, {2, 0}, {4, 0}))
                              .value;
}

// Partial sums wait in y, which must be able to hold them.
static bool can_block_depth(const Kernel *kernel) {
  const Operand *y = &kernel->operands.items[OPERAND_Y];
  return kernel->as.contraction.product.depth == 1 && !kernel->as.contraction.scales &&
         !kernel->as.contraction.product.tile_side && y->dtype == kernel->fold_dtype;
}

// For the rows that share a pass over the weights.
static double room_for_rows(const Cpu *cpu) { return (double)cpu->l2_bytes * 3 / 8; }

// Weights that come from memory on each pass should serve many rows, which shorter terms let fit.
static int64_t blocks_for_many_rows(const Cpu *cpu, const Kernel *kernel, int64_t sharing) {
  enum { MANY_ROWS = 192 };
  const Contraction *contraction = &kernel->as.contraction;
  const int64_t depth = layout_count(&contraction->depth),
                rows = sharing * kernel->units.tiles.size;
  const double bytes = (double)depth * dtype_size(contraction->product.w_dtype) *
                       (double)kernel->extents[kernel->rank - 1];
  if (!cpu->streams_panels || bytes <= 4.0 * OUTER_CACHE_BYTES || rows < MANY_ROWS)
    return 1;
  return (int64_t)ceil((double)(MANY_ROWS * depth * dtype_size(contraction->product.x_dtype)) /
                       room_for_rows(cpu));
}

// Cuts the depth so that a panel stays in a near cache while the rows pass by it. Returns the
// share of the depth that a block has.
static double block_depth(const Draft *draft, int64_t panel_bytes, int64_t sharing) {
  const Cpu *cpu = draft->planner->cpu;
  Kernel *kernel = draft->kernel;
  Contraction *contraction = &kernel->as.contraction;
  const int64_t fewest = ceil_div(layout_count(&contraction->depth), LONGEST_PLAIN_SUM);
  int64_t blocks = max64(fewest, blocks_for_many_rows(cpu, kernel, sharing));
  const int64_t room = cpu->streams_panels ? cpu->l2_bytes / 4 : cpu->l1_bytes;
  if (sharing > 2 && panel_bytes > room)
    blocks = max64(blocks, ceil_div(panel_bytes, room));
  if (sharing > 2 && panel_bytes > cpu->l1_bytes / 2 && can_block_depth(kernel))
    blocks = tuned(&draft->planner->options, KNOB_DEPTH_BLOCKS, kernel,
                   SETTINGS({blocks, 0}, {fewest, 0},
                            {max64(fewest, ceil_div(2 * panel_bytes, cpu->l1_bytes)), 0},
                            {max64(fewest, ceil_div(panel_bytes, cpu->l1_bytes)), 0}))
                 .value;
  int64_t extent = contraction->depth.modes[0].extent, block = ceil_div(extent, blocks);
  if (contraction->depth.count == 1)
    block = round_up(block, (int64_t)contraction->unroll * CACHE_LINE_FLOATS);
  if (block >= extent || !can_block_depth(kernel))
    return 1;
  contraction->depth_block = block;
  const Units *units = &kernel->units;
  if (layout_count(&contraction->depth) <= LONGEST_PLAIN_SUM &&
      kernel_varies(kernel, units->run, units->inner) && sharing == units->tiles.count)
    contraction->rows_worth_blocks = 2 * units->tiles.size + 1;
  return (double)block / (double)extent;
}

// A tile touches a line or two in each of several rows, a pattern that CPUs do not foresee.
static void mark_distant_operands(Kernel *kernel, const Cpu *cpu) {
  int last = kernel->rank - 1;
  for (int i = 0; i < kernel->operands.count; i++) {
    Operand *operand = &kernel->operands.items[i];
    operand->is_distant =
        i != OPERAND_X && i != OPERAND_W && kernel->lanes > 1 && operand->strides[last] == 1 &&
        operand->strides[last - 1] != 0 &&
        kernel->extents[last] > (int64_t)kernel->as.contraction.vectors * kernel->lanes &&
        buffer_bytes(operand->buffer) > cpu->l2_bytes / 2;
  }
}

// The shared panels of narrow weights are streams too short for the CPU to foresee.
static bool waits_for_memory(const Planner *planner, const Contraction *contraction,
                             int64_t tile_bytes) {
  const Product *product = &contraction->product;
  return planner->options.shared_with && product->lanes > 1 && product->w_dtype != DT_F32 &&
         planner->weight_bytes > OUTER_CACHE_BYTES && tile_bytes <= planner->cpu->l2_bytes / 2;
}

static Setting unit_block_of(int64_t sharing, double most) {
  return (Setting){.value = tiling_balanced(sharing, max64((int64_t)most, 1)).size};
}

static int64_t choose_unit_block(const Draft *draft, int64_t sharing, double fitting) {
  return tuned(&draft->planner->options, KNOB_ROW_BLOCK, draft->kernel,
               SETTINGS(unit_block_of(sharing, fitting), unit_block_of(sharing, fitting * 4),
                        unit_block_of(sharing, fitting / 4)))
      .value;
}

void choose_blocks(const Draft *draft, int batch_axes) {
  const Cpu *cpu = draft->planner->cpu;
  Kernel *kernel = draft->kernel;
  Contraction *contraction = &kernel->as.contraction;
  const Product *product = &contraction->product;
  const Units *units = &kernel->units;
  int64_t sharing = kernel_points(kernel, batch_axes, units->run) * units->tiles.count;
  int64_t depth = layout_count(&contraction->depth), columns = kernel->extents[kernel->rank - 1];
  int64_t column_bytes =
      contraction_steps(contraction) * product_step_bytes(product) / product->lanes;
  int64_t width = (int64_t)contraction->vectors * kernel->lanes;
  contraction->unit_block = kernel->range;
  if (cpu->l1_bytes == 0 || cpu->l2_bytes == 0)
    return;

  mark_distant_operands(kernel, cpu);
  double share = block_depth(draft, width * column_bytes, sharing);
  double unit_bytes = share * (double)(units->tiles.size * depth * dtype_size(product->x_dtype));
  // Weights that stay in the second cache are cheap to read again, so rows can stay in the first.
  bool resident = columns * column_bytes <= cpu->l2_bytes / 4 && !contraction->depth_block;
  double room = resident ? (double)cpu->l1_bytes / 3 : room_for_rows(cpu);
  if (resident)
    unit_bytes += (double)(units->tiles.size * width * dtype_size(kernel->fold_dtype));
  if (columns > width || contraction->depth_block)
    contraction->unit_block = choose_unit_block(draft, sharing, room / unit_bytes);
  contraction->prefetch = !resident && sharing > 1 && kernel->lanes > 1;
  if (sharing == 1 && units->outer == 0 &&
      waits_for_memory(draft->planner, contraction, width * column_bytes))
    contraction->prefetch = contraction->prefetch_is_far = true;
  if (units->outer > 0)
    contraction->prefetch =
        kernel_points(kernel, 0, batch_axes) * columns * column_bytes > cpu->l2_bytes / 2 &&
        kernel->lanes > 1;
  if (kernel->lanes > 1 && (sharing > 1 || contraction->prefetch))
    contraction->prefetch = tuned(&draft->planner->options, KNOB_PREFETCH, kernel,
                                  SETTINGS({contraction->prefetch, 0}, {!contraction->prefetch, 0}))
                                .value;
  contraction->prefetch_is_far &= contraction->prefetch;
}
