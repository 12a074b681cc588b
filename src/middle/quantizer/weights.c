// Integer weights are symmetric, with a scale for each output of a product or row of a table. With
// four bits, the weights of a matrix have one for each block of those, and scales are searched for.
#include "quantizer/weights.h"

#include <float.h>

#include "ir/formula.h"

enum {
  INT4_LOWEST = -8,
  INT4_HIGHEST = 7,
  SHORTEST_ROW = 16,     // of a table; a shorter one is outweighed by its scale
  LEAST_INT4_DEPTH = 64, // without blocks; shallower layers are small, and lose the most
  LONGEST_BLOCK = 64,
};

double loss_ratio(Loss loss) { return loss.noise > 0 ? sqrt(loss.noise / loss.signal) : 0; }

const Node *weights_of(const Node *node) {
  if ((node->op != OP_DOT && node->op != OP_CONV && node->op != OP_GATHER) || node->is_constant)
    return NULL;
  const Node *operand = node->operands[weights_place(node)], *weights = operand;
  if (node->op == OP_DOT && weights->op == OP_BROADCAST)
    weights = weights->operands[0];
  if (weights->op == OP_CONVERT)
    weights = weights->operands[0];
  if (weights->op != OP_CONST || !dtype_is_float(weights->dtype) || node->dtype == DT_F64 ||
      !dtype_is_float(node->dtype) ||
      !dim_is(node_dim(operand, last_axis(operand)), channel_count(weights)) ||
      !dim_is(node_dim(operand, last_axis(operand) - 1), dimension(weights, -2)))
    return NULL;
  const bool has_rows = channel_count(weights) >= SHORTEST_ROW;
  return node->op != OP_GATHER || has_rows ? weights : NULL;
}

bool is_depthwise(const Node *layer) {
  return layer->op == OP_CONV && layer->as.window->groups > 1 &&
         dimension(layer->operands[1], -2) == 1;
}

// The weights as [outer, length, inner]. Those along the middle axis share a scale.
typedef struct {
  int bits;
  int64_t length, inner;
  int64_t taps; // of a convolution, which are the outer part of the middle axis; else 0
  Shape scales;
  bool has_small_pairs; // see cpu_has_small_quads()
} Grouping;

static int64_t block_length(int64_t depth) {
  static const int lengths[] = {32, 24, 40, 16, 48, 56, LONGEST_BLOCK};
  for (int i = 0; i < COUNT_OF(lengths); i++)
    if (depth % lengths[i] == 0)
      return lengths[i];
  return 0;
}

static Grouping grouping_of(const Node *layer, const Node *weights, int bits) {
  const bool is_table = layer->op == OP_GATHER;
  const int64_t columns = channel_count(weights);
  const int64_t depth = is_table ? columns : node_count(weights) / columns;
  const bool is_matrix = layer->op == OP_DOT && depth == dimension(weights, -2) && columns > 1;
  const int64_t block = bits == 4 && (is_table || is_matrix) ? block_length(depth) : 0;
  if (!block && (depth < LEAST_INT4_DEPTH || is_depthwise(layer)))
    bits = 8;
  Grouping grouping = {bits, block ? block : depth, is_table ? 1 : columns,
                       .scales = weights->shape};
  grouping.taps = layer->op == OP_CONV ? depth / dimension(weights, -2) : 0;
  const int last = last_axis(weights);
  for (int axis = 0; axis < last && !is_table; axis++)
    grouping.scales.dims[axis] = 1;
  grouping.scales.dims[is_table ? last : last - 1] = depth / grouping.length;
  return grouping;
}

static int nearest(float x, int lowest, int highest) {
  const int whole = (int)(x + (x < 0 ? -0.5F : 0.5F));
  return whole < lowest ? lowest : (whole > highest ? highest : whole);
}

static float peak_of(const float *values, int64_t count) {
  float peak = 0;
  for (int64_t i = 0; i < count; i++)
    if (fabsf(values[i]) > fabsf(peak))
      peak = values[i];
  return peak;
}

// The least at which no pair of neighbours rounds to a sum past 128.
static float pair_scale(const float *values, int64_t count) {
  float largest = 0;
  for (int64_t i = 1; i < count; i += 2)
    largest = fmaxf(largest, fabsf(values[i - 1] / INT8_MAX + values[i] / INT8_MAX));
  return largest;
}

// Each of these gives the group's scale.
static float round_to_int8(const float *group, int64_t length, float least_scale, int8_t *steps) {
  const float scale = fmaxf(fabsf(peak_of(group, length)) / INT8_MAX, least_scale);
  for (int64_t i = 0; i < length; i++)
    steps[i] = (int8_t)nearest(group[i] / scale, -INT8_MAX, INT8_MAX);
  return scale;
}

// The peak goes to the negative side, which has one more step; the longer a group, the more it
// gains by cutting the peak off. Of the candidates, the one whose direction is nearest wins. Its
// scale keeps the layer's gain, which the one of least squares would shrink, layer after layer.
static float round_to_int4(const float *group, int64_t length, float least_scale, int8_t *steps) {
  static const float reaches[] = {8, 7, 7.5F, 8.5F, 9, 10, 11.5F, 13, 15, 18};
  const float peak = peak_of(group, length);
  const bool is_empty = fabsf(peak) < least_scale * INT8_MAX;
  const int tries = is_empty ? 0 : (length > LONGEST_BLOCK ? COUNT_OF(reaches) : 5);
  double energy = 0, best_fit = 0;
  for (int64_t i = 0; i < length; i++)
    energy += (double)group[i] * group[i];
  float best = 0, scale = least_scale;
  for (int k = 0; k < tries; k++) {
    const float factor = -reaches[k] / peak;
    double agreement = 0;
    int64_t squares = 0;
    for (int64_t i = 0; i < length; i++) {
      const int64_t step = nearest(group[i] * factor, INT4_LOWEST, INT4_HIGHEST);
      agreement += (double)group[i] * (double)step;
      squares += step * step;
    }
    const double fit = agreement * agreement / (double)squares;
    if (fit > best_fit) {
      best_fit = fit;
      best = factor;
      scale = (float)(energy / agreement);
    }
  }
  for (int64_t i = 0; i < length; i++)
    steps[i] = (int8_t)nearest(group[i] * best, INT4_LOWEST, INT4_HIGHEST);
  return scale;
}

// Moves the steps that were nearest to a tie, until the errors of these weights sum to nearly zero.
static void balance(const float *group, int8_t *steps, float scale, int bits, int64_t count,
                    int64_t stride) {
  const int lowest = bits == 4 ? INT4_LOWEST : -INT8_MAX,
            highest = bits == 4 ? INT4_HIGHEST : INT8_MAX;
  float excess = 0;
  for (int64_t i = 0; i < count * stride; i += stride)
    excess += (float)steps[i] - group[i] / scale;
  const int move = excess > 0 ? -1 : 1;
  for (int moves = (int)(fabsf(excess) + 0.5F); moves > 0; moves--) {
    int64_t best = -1;
    float most = 0;
    for (int64_t i = 0; i < count * stride; i += stride) {
      const float pull = (group[i] / scale - (float)steps[i]) * (float)move;
      if (pull > most && steps[i] + move >= lowest && steps[i] + move <= highest) {
        most = pull;
        best = i;
      }
    }
    if (best < 0)
      return;
    steps[best] = (int8_t)(steps[best] + move);
  }
}

// Neighbouring pixels are alike, and channels are mostly positive, so a filter's errors cancel if
// they do among the taps of each channel, and then among all.
static void balance_filter(const float *group, int8_t *steps, float scale, Grouping by) {
  const int64_t channels = by.length / by.taps;
  for (int64_t channel = 0; channel < channels && by.taps > 1; channel++)
    balance(group + channel, steps + channel, scale, by.bits, by.taps, channels);
  balance(group, steps, scale, by.bits, by.length, 1);
}

static void add_loss(Loss *loss, double value, double rounded) {
  loss->noise += (rounded - value) * (rounded - value);
  loss->signal += value * value;
}

static RoundedWeights as_integers(Context *ctx, Tensor real, Grouping by, float least_scale) {
  const int64_t groups = shape_count(&by.scales);
  const float *values = real.data;
  int8_t *integers = blob_allocate(ctx, tensor_bytes(DT_I8, &real.shape));
  float *scales = blob_allocate(ctx, tensor_bytes(DT_F32, &by.scales));
  float *group = blob_allocate(ctx, (size_t)by.length * sizeof(float));
  int8_t *steps = blob_allocate(ctx, (size_t)by.length);
  Loss loss = {0};
  for (int64_t g = 0; g < groups; g++) {
    const int64_t first = g / by.inner * by.length * by.inner + g % by.inner;
    for (int64_t i = 0; i < by.length; i++)
      group[i] = values[first + i * by.inner];
    const float least = fmaxf(least_scale, by.has_small_pairs ? pair_scale(group, by.length) : 0);
    scales[g] = (by.bits == 4 ? round_to_int4 : round_to_int8)(group, by.length, least, steps);
    if (by.taps)
      balance_filter(group, steps, scales[g], by);
    for (int64_t i = 0; i < by.length; i++) {
      integers[first + i * by.inner] = steps[i];
      add_loss(&loss, group[i], (double)scales[g] * steps[i]);
    }
  }
  blob_free(ctx, steps);
  blob_free(ctx, group);
  return (RoundedWeights){
      by.bits, {DT_I8, real.shape, integers}, {DT_F32, by.scales, scales}, loss};
}

static RoundedWeights as_floats(Context *ctx, Tensor real, DType dtype) {
  void *data = blob_allocate(ctx, tensor_bytes(dtype, &real.shape));
  Loss loss = {0};
  for (int64_t i = 0, count = shape_count(&real.shape); i < count; i++) {
    const double value = element_as_double(real.dtype, real.data, i);
    element_set_double(dtype, data, i, value);
    add_loss(&loss, value, element_as_double(dtype, data, i));
  }
  return (RoundedWeights){8 * dtype_size(dtype), {dtype, real.shape, data}, .loss = loss};
}

// Infinite if any value is not finite.
static float largest_magnitude(Tensor real) {
  const float *values = real.data;
  float largest = 0;
  for (int64_t i = 0, count = shape_count(&real.shape); i < count; i++)
    if (!(fabsf(values[i]) <= largest))
      largest = isnan(values[i]) ? INFINITY : fabsf(values[i]);
  return largest;
}

bool round_weights(Context *ctx, const Node *layer, const QuantizeMode *mode, int bits,
                   const Cpu *cpu, RoundedWeights *rounded) {
  const Node *weights = weights_of(layer);
  Tensor real = node_tensor(weights);
  if (dtype_is_float(mode->dtype)) {
    *rounded = as_floats(ctx, real, mode->dtype);
    return isfinite(rounded->loss.noise);
  }
  if (real.dtype != DT_F32)
    real = as_floats(ctx, real, DT_F32).values;
  const float largest = largest_magnitude(real);
  // With calibration a bias counts in the units of its sums, and that of a dead channel must fit.
  const float least_scale = mode->input == INPUT_CALIBRATED ? largest * 0x1p-16F : 0;
  Grouping by = grouping_of(layer, weights, bits);
  by.has_small_pairs =
      bits == 8 && mode->input == INPUT_DYNAMIC && layer->op == OP_DOT && cpu_has_small_quads(cpu);
  if (isfinite(largest))
    *rounded = as_integers(ctx, real, by, fmaxf(least_scale, FLT_MIN));
  if (real.data != weights->as.data)
    blob_free(ctx, (void *)real.data);
  return isfinite(largest);
}
