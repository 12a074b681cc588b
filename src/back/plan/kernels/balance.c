// The weights' side of Winograd's inner product: powers of two that make all channels and all
// columns alike in size, and whether the matrix then suits the algorithm. runtime/survey.h does the
// same for a matrix that is not constant.
#include "plan/planner.h"

#include <float.h>
#include <math.h>
#include <string.h>

// A sum's rounding error follows the norms of its row and its column. That says nothing of an
// output that ignores the large terms. The guard wants four of those, so no output may ignore as
// many.
enum { MOST_IGNORED = 3, PARTS_FOR_ONE_SLIGHT = 4 };
static const double IGNORED = 0x1p-17, SLIGHT = 0x1p-7; // beside a typical weight
static const double WIDEST_SPREAD = 16;                 // of the columns' norms
static const double LARGEST_NORM = 0x1p30; // or its inverse; with the guard's, sums stay finite

typedef struct {
  const float *data;
  int64_t rows, columns, row_stride, column_stride;
  bool may_scale;
} Source;

// What is known of one column, with the channels' factors taken out.
typedef struct {
  double norm, excess;
  int64_t ignored, slight;
} Column;

static double weight_at(const Source *w, int64_t row, int64_t column) {
  return w->data[row * w->row_stride + column * w->column_stride];
}

static float power_of_two_near(double exponent) {
  return ldexpf(1, (int)lround(fmax(exponent, FLT_MIN_EXP)));
}

// A mean of exponents, which the columns' own sizes do not sway. -INFINITY for a row of zeros.
static double typical_exponent(const Source *w, int64_t row) {
  int64_t sum = 0, count = 0;
  for (int64_t column = 0; column < w->columns; column++) {
    const union {
      float value;
      uint32_t bits;
    } size = {fabsf((float)weight_at(w, row, column))};
    sum += size.bits;
    count += size.bits != 0;
  }
  return count ? ldexp((double)sum / (double)count, 1 - FLT_MANT_DIG) : -INFINITY;
}

// None is above 1, so no term overflows. Their signs are mixed, so that the excess of a row that is
// all positive stays small.
static void find_channel_factors(Context *ctx, const Source *w, float *factors) {
  double *exponents = blob_allocate(ctx, (size_t)w->rows * sizeof(double)), top = 0;
  for (int64_t row = 0; row < w->rows; row++) {
    exponents[row] = typical_exponent(w, row);
    top = fmax(top, exponents[row]);
  }
  for (int64_t row = 0; row < w->rows; row++) {
    const float sign = hash_bytes(&row, sizeof row, 0) >> 63 ? -1 : 1;
    factors[row] = isinf(exponents[row]) ? 0
                   : w->may_scale        ? sign * power_of_two_near(exponents[row] - top)
                                         : 1;
  }
  blob_free(ctx, exponents);
}

static double inverse(float factor) { return factor == 0 ? 0 : 1.0 / factor; }

// Returns whether any weight has a fraction. Sums of whole numbers are often meant to be exact.
static bool measure_columns(const Source *w, const float *factors, Column *columns) {
  bool has_fractions = false;
  for (int64_t row = 0; row < w->rows; row++) {
    const double up = inverse(factors[row]);
    for (int64_t j = 0; j < w->columns; j++) {
      const double weight = weight_at(w, row, j);
      columns[j].norm += weight * up * (weight * up);
      has_fractions = has_fractions || weight != floor(weight);
    }
  }
  for (int64_t j = 0; j < w->columns; j++)
    columns[j].norm = sqrt(columns[j].norm);
  return has_fractions;
}

// Returns the norm that the columns then have, roughly; or 0 if they are too far apart.
static double find_column_scales(const Source *w, const Column *columns, float *scales) {
  double top = 0, least = INFINITY;
  for (int64_t j = 0; j < w->columns; j++) {
    if (!(columns[j].norm < LARGEST_NORM))
      return 0;
    top = fmax(top, columns[j].norm);
  }
  for (int64_t j = 0; j < w->columns; j++) {
    if (columns[j].norm == 0)
      continue;
    scales[j] = w->may_scale ? power_of_two_near(log2(columns[j].norm / top)) : 1;
    // A column of subnormal numbers stays small, and so do its errors.
    if (scales[j] > 2 * FLT_MIN)
      least = fmin(least, columns[j].norm / scales[j]);
  }
  return top > 1 / LARGEST_NORM && top <= WIDEST_SPREAD * least ? sqrt(top * least) : 0;
}

// Whether every output makes something of nearly every channel. Pruned ones do not count.
static bool is_dense(const Source *w, const float *factors, Column *columns) {
  int64_t channels = 0;
  for (int64_t row = 0; row < w->rows; row++)
    channels += factors[row] != 0;
  const double typical = 1 / sqrt((double)channels);
  for (int64_t row = 0; row < w->rows; row++) {
    const double up = inverse(factors[row]) / typical;
    int64_t slight = 0;
    for (int64_t j = 0; up != 0 && j < w->columns; j++) {
      const double size = fabs(weight_at(w, row, j) * up);
      if (size >= SLIGHT * columns[j].norm)
        continue;
      columns[j].ignored += size < IGNORED * columns[j].norm;
      if (columns[j].ignored > MOST_IGNORED ||
          ++columns[j].slight > channels / PARTS_FOR_ONE_SLIGHT ||
          ++slight > w->columns / PARTS_FOR_ONE_SLIGHT)
        return false;
    }
  }
  return true;
}

static void sum_excess(const Source *w, const float *factors, Column *columns) {
  for (int64_t row = 0; row + 1 < w->rows; row += PAIRING_PERIOD) {
    const double up = inverse(factors[row]) * inverse(factors[row + 1]);
    for (int64_t j = 0; j < w->columns; j++)
      columns[j].excess += weight_at(w, row, j) * weight_at(w, row + 1, j) * up;
  }
}

// Fills in both arrays as Balance has them. Returns whether the weights suit the algorithm.
static bool analyse(Context *ctx, const Source *w, float *factors, float *scales) {
  Column *columns = blob_allocate(ctx, (size_t)w->columns * sizeof(Column));
  find_channel_factors(ctx, w, factors);
  const double norm =
      measure_columns(w, factors, columns) ? find_column_scales(w, columns, scales) : 0;
  const bool suits = norm > 0 && is_dense(w, factors, columns);
  if (suits) {
    factors[w->rows] = scales[2 * w->columns] = (float)(norm * norm);
    sum_excess(w, factors, columns);
    for (int64_t j = 0; j < w->columns; j++)
      scales[w->columns + j] =
          (float)(-columns[j].excess * inverse(scales[j]) * inverse(scales[j]));
  }
  blob_free(ctx, columns);
  return suits;
}

static void fill_with_ones(float *values, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    values[i] = 1;
}

// A look-up may read its table from the panels of a product that has the same values: see tables.c.
static bool looks_up_table_of(const Region *region, int64_t count) {
  for (int i = 0; i < region->nodes.count; i++) {
    const Node *node = region->nodes.items[i];
    if ((node->op == OP_GATHER || node->op == OP_DYNAMIC_SLICE) &&
        node->operands[0]->op == OP_CONST && node_count(node->operands[0]) == count)
      return true;
    for (int r = 0; r < node->region_count; r++)
      if (looks_up_table_of(node->regions[r], count))
        return true;
  }
  return false;
}

static Balance *new_balance(Planner *planner, const Source *w, bool is_trained) {
  Context *ctx = planner->ctx;
  float *factors = NEW_ARRAY(ctx, float, w->rows + 1);
  float *scales = NEW_ARRAY(ctx, float, 2 * w->columns + 1);
  if (!analyse(ctx, w, factors, scales)) {
    if (!is_trained)
      return NULL;
    fill_with_ones(factors, w->rows);
    fill_with_ones(scales, w->columns);
  }
  Balance *balance = NEW(ctx, Balance);
  *balance = (Balance){constant_access(planner, DT_F32, w->rows + 1, factors),
                       constant_access(planner, DT_F32, 2 * w->columns + 1, scales),
                       .scales_weights = w->may_scale, .may_not_suit = is_trained};
  balance->channels.layout = balance->columns.layout = (Layout){0};
  return balance;
}

// Equal matrices share a Balance, and so a packing.
typedef struct {
  const void *data;
  const Balance *balance;
} Judged;

const Balance *balance_weights(Planner *planner, const Factors *factors) {
  const Buffer *constant = factors->w.buffer;
  const int64_t rows = layout_count(&factors->depth);
  // Weights that others read too must stay as they are, or be stored twice.
  const bool may_scale = !planner->options.shared_with &&
                         !looks_up_table_of(planner->program->body, rows * factors->columns);
  const Source w = {(const float *)constant->data + factors->w.layout.offset,
                    rows,
                    factors->columns,
                    factors->w_row_stride,
                    factors->w_column_stride,
                    may_scale};
  const size_t bytes = (size_t)buffer_bytes(constant);
  const uint64_t key[] = {hash_bytes(constant->data, bytes, 0),
                          bytes,
                          (uintptr_t)constant->trained_from,
                          factors->w.layout.offset,
                          w.rows,
                          w.columns,
                          w.row_stride,
                          w.column_stride};
  const Judged *judged = map_get_bytes(&planner->balances, key, sizeof key);
  if (!judged || memcmp(judged->data, constant->data, bytes) != 0) {
    const Judged new = {constant->data, new_balance(planner, &w, constant->trained_from)};
    judged = duplicate(planner->ctx, &new, sizeof new);
    map_put_bytes(planner->ctx, &planner->balances, key, sizeof key, judged);
  }
  return judged->balance;
}
