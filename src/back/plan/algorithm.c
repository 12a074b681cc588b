// Chooses which convolutions use Winograd's algorithm, and with what size of tile. That comes
// before fusion, since it changes the padding that a convolution wants around its input.
//
// A filter's points are up to four times its size. Stored, they come out of one budget for the
// whole pool of weights, and go to the layers that save the most for each added byte. Any other
// float layer transforms its filter at run time, if that still beats the direct sum.
#include "plan/planner.h"

#include <float.h>
#include <stdlib.h>

#include "base/integer.h"
#include "ir/quantize.h"
#include "plan/cost.h"

enum {
  // Weights grow by a quarter at most, or by 4 MiB. A quantised model stays smaller than in float.
  BUDGET_DIVISOR = 4,
  LEAST_BUDGET = 4 << 20,
  MOST_INTEGER_GROWTH = 2,
  // So that a sum stays in int32 while it is still too large by the shift.
  MOST_INTEGER_CHANNELS = (INT32_MAX >> WINOGRAD_SHIFT) / (9 * UINT8_MAX * -INT8_MIN),
};

// The rest of the budget is for what padding and the guard's discounts add.
static const double SHARE_FOR_POINTS = 0.9;

typedef struct {
  int size; // 0 for the direct sum
  double cycles;
} Algorithm;

typedef struct {
  const Node *conv;
  Algorithm stored, free; // the best with stored points, and the best that adds no bytes
  double added_bytes;
} Layer;

typedef Array(Layer) Layers;

// Plans that share weights must agree, so they all choose for one CPU.
static const Cpu *deciding_cpu(const Planner *planner) {
  return planner->options.shared_with ? planner->options.shared_with : planner->cpu;
}

static bool has_suitable_window(const Node *conv) {
  const Window *window = conv->as.window;
  if (conv->shape.rank != 4 || window->groups != 1)
    return false;
  for (int axis = 0; axis < 2; axis++)
    if (window->size[axis] != 3 || window->stride[axis] != 1 || window->dilation[axis] != 1)
      return false;
  return true;
}

// A narrow filter is widened into the arena on each run, and its points are never stored. One of
// int4 is left to the direct sum, which keeps it in half the room.
static bool can_be_float32(const Cpu *cpu, const Node *filter) {
  const int64_t count = node_count(filter);
  return filter->dtype == DT_F32 ||
         (count * dtype_size(DT_F32) <= cpu->l2_bytes &&
          (filter->dtype != DT_I8 || filter->trained_from || !are_int4(filter->as.data, count)));
}

// Integers gain only where bytes are multiplied as int16 anyway. The points of a few outputs would
// be mostly padding.
static int largest_size(const Planner *planner, const Node *conv) {
  const Cpu *cpu = deciding_cpu(planner);
  const Node *x = conv->operands[0], *filter = stored_weights(conv);
  if (!has_suitable_window(conv) || filter->op != OP_CONST)
    return 0;
  if (conv->dtype == DT_F32)
    return x->dtype == DT_F32 && can_be_float32(cpu, filter) &&
                   winograd_can_guard(planner->ctx, filter)
               ? 4
               : 0;
  bool suits = conv->dtype == DT_I32 && dtype_size(x->dtype) == 1 && filter->dtype == DT_I8 &&
               x->shape.dims[3] <= MOST_INTEGER_CHANNELS && conv->shape.dims[3] >= cpu->lanes &&
               product_choose(cpu, x->dtype, DT_I8, DT_I32, true).form == PRODUCT_PAIRS;
  return suits ? 2 : 0;
}

static double with_weights(const Planner *planner, double cycles, double bytes) {
  double fetching = planner->weight_bytes > OUTER_CACHE_BYTES ? bytes / MEMORY_BYTES_PER_CYCLE
                    : planner->weight_bytes > deciding_cpu(planner)->l2_bytes / 4
                        ? bytes / OUTER_CACHE_BYTES_PER_CYCLE
                        : 0;
  return overlapped(cycles, fetching);
}

// Among the sizes from `least` to `largest`. The direct sum wins where it is about as fast.
static Layer best_algorithms(const Planner *planner, const Node *conv, int least, int largest) {
  const Cpu *cpu = deciding_cpu(planner);
  const Node *filter = stored_weights(conv);
  const bool is_float = conv->dtype == DT_F32;
  const DType point_dtype = winograd_point_dtype(conv->dtype);
  const Product product = product_choose(cpu, point_dtype, point_dtype, conv->dtype, true);
  const int64_t *dims = conv->shape.dims, channels = filter->shape.dims[2], outputs = dims[3];
  const double filter_bytes = (double)tensor_bytes(filter->dtype, &filter->shape);
  // The guard reads the plain filter, and so may another plan.
  const double spared_bytes = is_float || planner->options.shared_with ? 0 : filter_bytes;
  double direct =
      contraction_cycles(cpu, product, dims[0] * dims[1] * dims[2], 9 * channels, outputs);
  // The direct sum of bytes also widens both sides, again and again.
  direct = least ? FLT_MAX : (is_float ? 0.9 : 1.2) * with_weights(planner, direct, filter_bytes);
  Layer best = {conv, {0, direct}, {0, direct}, 0};
  for (int size = least ? least : 2; size <= largest; size += 2) {
    int64_t tiles = dims[0] * ceil_div(dims[1], size) * ceil_div(dims[2], size);
    double points = (size + 2) * (size + 2);
    double bytes = points * (double)(channels * outputs) * dtype_size(point_dtype);
    double products = points * contraction_cycles(cpu, product, tiles, channels, outputs);
    double transforms = (double)tiles * (winograd_transform_cycles(cpu, size, channels) +
                                         winograd_transform_cycles(cpu, size, outputs));
    double stored = transforms + with_weights(planner, products, bytes);
    if (stored < best.stored.cycles && (!is_float || filter->dtype == DT_F32)) {
      best.stored = (Algorithm){size, stored};
      best.added_bytes =
          bytes / (double)outputs * (double)round_up(outputs, SHARED_PANEL_WIDTH) - spared_bytes;
    }
    double making = winograd_filter_cycles(cpu, size, channels, outputs);
    double made = transforms + with_weights(planner, products + making, filter_bytes);
    if (is_float && made < best.free.cycles)
      best.free = (Algorithm){size, made};
  }
  return best;
}

static Layer tuned_algorithms(const Planner *planner, const Node *conv, int largest) {
  Context *ctx = planner->ctx;
  const Layer best = best_algorithms(planner, conv, 0, largest);
  if (!planner->options.tuning)
    return best;
  Settings sizes = {0};
  PUSH(ctx, &sizes, (Setting){.value = best.stored.size});
  for (int size = 0; size <= largest; size += 2)
    PUSH(ctx, &sizes, (Setting){.value = size});
  const Node *x = conv->operands[0];
  Choice *choice = offer(&planner->options, KNOB_WINOGRAD,
                         format(ctx, "conv 3x3: %s to %s, %s", shape_string(ctx, &x->shape),
                                shape_string(ctx, &conv->shape), dtype_name(x->dtype)),
                         sizes);
  fate_of(planner, conv)->algorithm = choice;
  const int size = (int)chosen(choice, sizes).value;
  return size == best.stored.size ? best : best_algorithms(planner, conv, size, size);
}

static void list_layers(const Planner *planner, const Region *region, Layers *layers) {
  for (int i = 0; i < region->nodes.count; i++) {
    const Node *node = region->nodes.items[i];
    for (int r = 0; r < node->region_count; r++)
      list_layers(planner, node->regions[r], layers);
    int largest =
        node->op == OP_CONV && !is_on_gpu(planner, node) ? largest_size(planner, node) : 0;
    if (largest)
      PUSH(planner->ctx, layers, tuned_algorithms(planner, node, largest));
  }
}

static double yield_of(const Layer *layer) {
  double saved = layer->free.cycles - layer->stored.cycles;
  return saved > 0 ? saved / layer->added_bytes : 0;
}

static int compare_yields(const void *left, const void *right) {
  const Layer *a = left, *b = right;
  double a_yield = yield_of(a), b_yield = yield_of(b);
  return a_yield == b_yield ? a->conv->id - b->conv->id : a_yield > b_yield ? -1 : 1;
}

// Whether the pool has the filter's points, or now has paid for them.
static bool afford_points(Planner *planner, const Layer *layer) {
  WeightPool *pool = planner->pool;
  const Node *filter = stored_weights(layer->conv);
  const size_t bytes = (size_t)tensor_bytes(filter->dtype, &filter->shape);
  // Only the plans that share weights pack them alike wherever they are used.
  const uint64_t key[] = {hash_bytes(filter->as.data, bytes, 0), (uint64_t)filter->shape.dims[3],
                          (uint64_t)layer->stored.size, (uintptr_t)filter->trained_from,
                          planner->options.shared_with ? 0 : (uintptr_t)layer->conv};
  if (map_get_bytes(&pool->transformed_filters, key, sizeof key))
    return true;
  const double weights = (double)planner->weight_bytes;
  double budget = SHARE_FOR_POINTS * fmax(weights / BUDGET_DIVISOR, LEAST_BUDGET);
  if (filter->dtype != DT_F32)
    budget = fmin(budget, MOST_INTEGER_GROWTH * weights);
  if (pool->grown_bytes + layer->added_bytes > budget)
    return false;
  pool->grown_bytes += layer->added_bytes;
  map_put_bytes(planner->ctx, &pool->transformed_filters, key, sizeof key, filter);
  return true;
}

void choose_algorithms(Planner *planner) {
  // Plain C is for small machines, which can least afford larger weights.
  if (planner->options.no_winograd || deciding_cpu(planner)->lanes == 1 ||
      planner->cpu->is_microcontroller)
    return;
  Layers layers = {0};
  list_layers(planner, planner->program->body, &layers);
  if (layers.count)
    qsort(layers.items, (size_t)layers.count, sizeof(Layer), compare_yields);
  for (int i = 0; i < layers.count; i++) {
    const Layer *layer = &layers.items[i];
    Fate *fate = fate_of(planner, layer->conv);
    fate->stores_points = yield_of(layer) > 0 && afford_points(planner, layer);
    fate->winograd = fate->stores_points ? layer->stored.size : layer->free.size;
  }
}
