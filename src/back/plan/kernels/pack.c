// Lays a contraction's right side out in panels, so that a register tile reads it in order.
// Constants are packed here and now; anything else by a copy at run time, where that pays.
#include "plan/planner.h"

#include <string.h>

#include "base/integer.h"

// It has no padding, so that the bytes of equal recipes are equal.
typedef struct {
  int64_t offset, row_stride, column_stride; // of the source
  int64_t rows, columns;
  int64_t run, depth; // rows come in runs, each padded to a multiple of the depth
  int64_t width, last_width, matrix_count;
  int64_t winograd;
  int64_t has_nibbles;                         // eight terms are one word
  int64_t pairs_columns;                       // each byte of nibbles has one term of two columns
  int64_t x_offset;                            // only in the recipe for what cancels it
  const float *row_divisors, *column_divisors; // if not null; 0 goes with zeros
  int64_t batch_axes;
  Mode batch[MAX_MODES]; // last, so that a weight keeps only those in use
} Recipe;

// The elements of each column.
static int64_t packed_rows(const Recipe *recipe) {
  const int64_t steps = recipe->rows / recipe->run * ceil_div(recipe->run, recipe->depth);
  return steps * recipe->depth / (recipe->has_nibbles ? 8 : 1);
}

static Bytes recipe_bytes(const Recipe *recipe) {
  return (Bytes){(const uint8_t *)recipe,
                 offsetof(Recipe, batch) + (size_t)recipe->batch_axes * sizeof(Mode)};
}

static void pack_matrix(const Recipe *recipe, size_t size, const char *from, char *to) {
  for (int64_t first = 0; first < recipe->columns; first += recipe->width) {
    int64_t count = min64(recipe->width, recipe->columns - first);
    int64_t width = count < recipe->width ? recipe->last_width : recipe->width;
    for (int64_t row = 0; row < recipe->rows; row++) {
      int64_t term = row / recipe->run * round_up(recipe->run, recipe->depth) + row % recipe->run;
      int64_t place = first * packed_rows(recipe) + term / recipe->depth * width * recipe->depth +
                      term % recipe->depth;
      char *target = to + place * (int64_t)size;
      const char *source =
          from + (row * recipe->row_stride + first * recipe->column_stride) * (int64_t)size;
      if (recipe->depth == 1 && recipe->column_stride == 1) {
        memcpy(target, source, (size_t)count * size);
        continue;
      }
      for (int64_t column = 0; column < count; column++)
        memcpy(target + column * recipe->depth * (int64_t)size,
               source + column * recipe->column_stride * (int64_t)size, size);
    }
  }
}

// Among the nibbles of a step, as runtime/nibbles.h or helium.h reads them.
static int64_t nibble_place(const Recipe *recipe, int64_t term, int64_t column) {
  return recipe->pairs_columns ? (column / 2 * recipe->depth + term) * 2 + column % 2
                               : column * 8 + term % 4 * 2 + term / 4;
}

static void pack_nibbles(const Recipe *recipe, const uint8_t *from, uint8_t *to) {
  for (int64_t first = 0; first < recipe->columns; first += recipe->width) {
    int64_t count = min64(recipe->width, recipe->columns - first);
    int64_t width = count < recipe->width ? recipe->last_width : recipe->width;
    for (int64_t row = 0; row < recipe->rows; row++) {
      int64_t term = row / recipe->run * round_up(recipe->run, recipe->depth) + row % recipe->run;
      uint8_t *step =
          to + first * packed_rows(recipe) * 4 + (term - term % recipe->depth) / 2 * width;
      const uint8_t *source = from + row * recipe->row_stride + first * recipe->column_stride;
      for (int64_t column = 0; column < count; column++) {
        const int64_t place = nibble_place(recipe, term % recipe->depth, column);
        step[place / 2] |=
            (uint8_t)((source[column * recipe->column_stride] & 15) << place % 2 * 4);
      }
    }
  }
}

static void divide_packed(const Recipe *recipe, float *packed) {
  for (int64_t first = 0; first < recipe->columns; first += recipe->width) {
    int64_t count = min64(recipe->width, recipe->columns - first);
    int64_t width = count < recipe->width ? recipe->last_width : recipe->width;
    for (int64_t row = 0; row < recipe->rows; row++) {
      float *weights = packed + first * recipe->rows + row * width;
      for (int64_t column = 0; column < count; column++)
        if (weights[column] != 0)
          weights[column] =
              weights[column] / recipe->row_divisors[row] / recipe->column_divisors[first + column];
    }
  }
}

static int64_t matrix_offset(const Recipe *recipe, int64_t matrix) {
  int64_t offset = recipe->offset;
  for (int64_t axis = recipe->batch_axes - 1, rest = matrix; axis >= 0; axis--) {
    offset += rest % recipe->batch[axis].extent * recipe->batch[axis].stride;
    rest /= recipe->batch[axis].extent;
  }
  return offset;
}

static void fill_packed(Context *ctx, const Weight *weight, void *zeroed) {
  const Derivation *derivation = weight->recipe;
  const Recipe *recipe = derivation->recipe;
  int64_t size = dtype_size(weight->dtype);
  void *transformed = NULL;
  if (recipe->winograd)
    transformed = winograd_filter(ctx, weight->dtype, derivation->data, (int)recipe->winograd,
                                  recipe->rows * recipe->columns);
  const char *source = transformed ? transformed : derivation->data;
  for (int64_t matrix = 0; matrix < weight->count / recipe->matrix_count; matrix++) {
    void *to = (char *)zeroed + matrix * recipe->matrix_count * size;
    if (recipe->has_nibbles)
      pack_nibbles(recipe, (const uint8_t *)source + matrix_offset(recipe, matrix), to);
    else
      pack_matrix(recipe, (size_t)size, source + matrix_offset(recipe, matrix) * size, to);
    if (recipe->row_divisors)
      divide_packed(recipe, to);
  }
  blob_free(ctx, transformed);
}

// Whole panels of one matrix.
static Weight packed_part(Context *ctx, const Weight *weight, int64_t first, int64_t wanted) {
  Derivation *derivation = duplicate(ctx, weight->recipe, sizeof(Derivation));
  Recipe *recipe = NEW(ctx, Recipe);
  memcpy(recipe, derivation->recipe, offsetof(Recipe, batch));
  derivation->recipe = recipe;
  const int64_t rows = packed_rows(recipe);
  const int64_t columns = round_up(ceil_div(wanted, rows), recipe->width);
  recipe->offset += first / rows * recipe->column_stride;
  if (recipe->column_divisors)
    recipe->column_divisors += first / rows;
  recipe->columns = min64(columns, recipe->columns - first / rows);
  recipe->matrix_count = min64(columns * rows, weight->count - first);
  return (Weight){.dtype = weight->dtype,
                  .count = recipe->matrix_count,
                  .fill = fill_packed,
                  .recipe = derivation};
}

static const Packing *packing_of(Context *ctx, const Recipe *r) {
  const Packing packing = {r->offset,  r->row_stride, r->column_stride, r->rows,
                           r->columns, r->depth,      r->width,         r->last_width};
  return duplicate(ctx, &packing, sizeof packing);
}

static Buffer *pack_constant(Planner *planner, const Buffer *constant, const Recipe *recipe,
                             int64_t count) {
  DType dtype = recipe->winograd      ? winograd_point_dtype(constant->dtype)
                : recipe->has_nibbles ? DT_I32
                                      : constant->dtype;
  Buffer *packed = constant_access(planner, dtype, count, NULL).buffer;
  const char *form =
      format(planner->ctx, "%s%s in panels of %d columns",
             recipe->winograd      ? "Winograd's transform, "
             : recipe->has_nibbles ? "int4, eight to a word, "
                                   : "",
             shape_string(planner->ctx, &SHAPE(recipe->rows, recipe->columns)), (int)recipe->width);
  Weight weight = {.dtype = dtype, .count = count, .description = form, .fill = fill_packed};
  if (!recipe->winograd && !recipe->batch_axes) {
    weight.part = packed_part;
    weight.packing = recipe->run == recipe->rows && !recipe->has_nibbles && !recipe->row_divisors
                         ? packing_of(planner->ctx, recipe)
                         : NULL;
  }
  packed->weight = derived_weight(planner, weight, constant, recipe_bytes(recipe));
  return packed;
}

static Buffer *pack_dense(Planner *planner, const Buffer *constant, int64_t columns,
                          int64_t width) {
  const int64_t rows = constant->count / columns;
  const Recipe recipe = {.row_stride = columns,
                         .column_stride = columns > 1,
                         .rows = rows,
                         .columns = columns,
                         .run = rows,
                         .depth = 1,
                         .width = width,
                         .last_width = columns % width ? width : 0,
                         .matrix_count = rows * round_up(columns, width)};
  return pack_constant(planner, constant, &recipe, recipe.matrix_count);
}

Buffer *pack_in_shared_panels(Planner *planner, const Buffer *constant, int64_t columns) {
  return pack_dense(planner, constant, columns, SHARED_PANEL_WIDTH);
}

void pack_scales(Draft *draft) {
  const Kernel *kernel = draft->kernel;
  Operand *scales = &kernel->operands.items[kernel->as.contraction.scales];
  const int64_t columns = kernel->extents[kernel->rank - 1];
  scales->strides[kernel->rank - 1] = scales->buffer->count / columns;
  scales->buffer = pack_dense(draft->planner, scales->buffer, columns, kernel->lanes);
  scales->above = scales->buffer->count;
}

// The same live size, with the given bound; or that bound, if the size would have another.
static Dim within(Context *ctx, Dim live, int64_t bound) {
  live = dim_clamp(ctx, live, dim_fixed(0), dim_fixed(bound));
  return live.bound == bound ? live : dim_fixed(bound);
}

// Of [batch..., panel, row, column].
static Stretches live_in_panels(const Draft *draft, const Recipe *recipe, int64_t first,
                                int64_t panels, int64_t count) {
  Context *ctx = draft->planner->ctx;
  const Kernel *kernel = draft->kernel;
  if (!kernel->sizes.count || recipe->batch_axes + 3 > MAX_RANK)
    return (Stretches){0};
  const Dim columns = dim_plus(ctx, kernel_live(kernel, kernel->rank - 1), -first);
  Shape shape = {0};
  for (int axis = 0; axis < recipe->batch_axes; axis++)
    shape_push(ctx, &shape, within(ctx, kernel_live(kernel, axis), kernel->extents[axis]));
  shape_push(ctx, &shape, within(ctx, dim_ceil_over(ctx, columns, recipe->width), panels));
  shape_push(ctx, &shape, within(ctx, kernel->as.contraction.live_depth, recipe->rows));
  shape_append(ctx, &shape, count);
  return shape_stretches(ctx, &shape);
}

// Copies `panels` panels of `count` columns each, starting at column `first`.
static void copy_panels(const Draft *draft, Buffer *to, const Factors *factors,
                        const Recipe *recipe, int64_t first, int64_t panels, int64_t count) {
  if (panels == 0 || count == 0)
    return;
  Layout source = {.offset = recipe->offset + first * recipe->column_stride};
  Layout target = {.offset = first * recipe->rows};
  for (int axis = 0; axis < recipe->batch_axes; axis++)
    layout_push(&source, recipe->batch[axis].extent, recipe->batch[axis].stride);
  layout_push(&source, panels, recipe->width * recipe->column_stride);
  layout_push(&source, recipe->rows, recipe->row_stride);
  layout_push(&source, count, recipe->column_stride);
  layout_push(&target, to->count / recipe->matrix_count, recipe->matrix_count);
  layout_push(&target, panels, recipe->width * recipe->rows);
  layout_push(&target, recipe->rows, count < recipe->width ? recipe->last_width : recipe->width);
  layout_push(&target, count, 1);
  source.live = live_in_panels(draft, recipe, first, panels, count);
  const Access from = {factors->w.buffer, source};
  if (!factors->balance) {
    plan_copy(draft->planner, (Access){to, target}, from);
    return;
  }
  Access divisors[] = {factors->balance->channels, factors->balance->columns};
  divisors[1].layout.offset += first;
  for (int is_column = 0; is_column < 2; is_column++) {
    layout_push(&divisors[is_column].layout, panels, is_column * recipe->width);
    layout_push(&divisors[is_column].layout, recipe->rows, !is_column);
    layout_push(&divisors[is_column].layout, count, is_column);
  }
  plan_divided_copy(draft->planner, (Access){to, target}, from, divisors);
}

static Buffer *pack_at_run_time(const Draft *draft, const Factors *factors, const Recipe *recipe,
                                int64_t count) {
  Buffer *packed = new_tensor(draft->planner, factors->w.buffer->dtype, count).buffer;
  Tiling panels = tiling_with_remainder(recipe->columns, recipe->width);
  copy_panels(draft, packed, factors, recipe, 0, panels.full, panels.size);
  copy_panels(draft, packed, factors, recipe, panels.full * panels.size, 1, panels.rest);
  return packed;
}

bool is_vast_broadcast(const Buffer *w, int64_t count) {
  enum { MOST_REPEATS = 1 << 24 };
  return w->data && count - w->count > MOST_REPEATS;
}

static bool is_worth_packing(const Draft *draft, const Factors *factors, const Recipe *recipe) {
  enum { FEW_PASSES = 3 };
  const Kernel *kernel = draft->kernel;
  if (factors->is_packed)
    return false;
  if (factors->w.buffer->data || factors->balance ||
      (factors->w_column_stride != 1 && factors->columns > 1))
    return true;
  int64_t passes =
      kernel_points(kernel, (int)recipe->batch_axes, kernel->units.run) * kernel->units.tiles.count;
  int64_t bytes = recipe->rows * factors->w_row_stride * dtype_size(factors->w.buffer->dtype);
  return passes > FEW_PASSES && factors->w_row_stride > recipe->width &&
         bytes > draft->planner->cpu->l1_bytes;
}

static Recipe recipe_for(const Draft *draft, const Factors *factors) {
  const Kernel *kernel = draft->kernel;
  const Contraction *contraction = &kernel->as.contraction;
  const Operand *w = &kernel->operands.items[OPERAND_W];
  // Assembly walks panels that are just as wide as its tile.
  bool shared = draft->planner->options.shared_with && !contraction->product.tile_side;
  Recipe recipe = {
      .offset = w->offset,
      .row_stride = factors->w_row_stride,
      .column_stride = factors->w_column_stride,
      .rows = layout_count(&contraction->depth),
      .columns = factors->columns,
      .run = contraction_run(contraction).extent,
      .depth = contraction->product.depth,
      .width = shared ? SHARED_PANEL_WIDTH : (int64_t)contraction->vectors * kernel->lanes,
      .winograd = factors->winograd,
      .has_nibbles = contraction->product.has_nibbles,
      .pairs_columns =
          contraction->product.has_nibbles && contraction->product.form == PRODUCT_ACROSS,
  };
  if (factors->balance && factors->balance->scales_weights) {
    recipe.row_divisors = factors->balance->channels.buffer->data;
    recipe.column_divisors = factors->balance->columns.buffer->data;
  }
  if (recipe.depth == 1)
    recipe.run = recipe.rows;
  for (int axis = 0; w->strides[axis]; axis++)
    recipe.batch[recipe.batch_axes++] = (Mode){kernel->extents[axis], w->strides[axis]};
  int64_t rest = recipe.columns % recipe.width;
  recipe.last_width = round_up(rest, shared ? SHARED_PANEL_WIDTH : kernel->lanes);
  recipe.matrix_count = packed_rows(&recipe) * (recipe.columns - rest + recipe.last_width);
  return recipe;
}

void pack_weights(Draft *draft, const Factors *factors) {
  Planner *planner = draft->planner;
  Contraction *contraction = &draft->kernel->as.contraction;
  Operand *w = &draft->kernel->operands.items[OPERAND_W];
  Recipe recipe = recipe_for(draft, factors);
  if (!is_worth_packing(draft, factors, &recipe)) {
    contraction->panels = (Panels){.width = recipe.columns,
                                   .row_stride = recipe.row_stride,
                                   .last_row_stride = recipe.row_stride};
    contraction->prefetch = false;
    w->below = factors->is_packed ? 0 : w->buffer->count;
    w->above = factors->is_packed ? recipe.rows * recipe.columns - 1 : w->buffer->count;
    return;
  }
  int64_t count = recipe.matrix_count;
  for (int64_t axis = recipe.batch_axes - 1; axis >= 0; axis--) {
    w->strides[axis] = count;
    count = checked_mul(planner->ctx, count, recipe.batch[axis].extent);
  }
  const int64_t elements = product_elements(&contraction->product);
  contraction->panels = (Panels){.width = recipe.width,
                                 .stride = recipe.width * packed_rows(&recipe),
                                 .row_stride = recipe.width * elements,
                                 .last_row_stride = recipe.last_width * elements,
                                 .padded = w->buffer->data != NULL};
  w->buffer = w->buffer->data ? pack_constant(planner, w->buffer, &recipe, count)
                              : pack_at_run_time(draft, factors, &recipe, count);
  w->dtype = contraction->product.w_dtype;
  if (w->buffer->dtype != w->dtype)
    w->buffer = converted_copy(planner, w->buffer, w->dtype);
  w->offset = 0;
  w->above = recipe.matrix_count - 1;
}

static void fill_excess(Context *ctx, const Weight *weight, void *zeroed) {
  (void)ctx;
  const Derivation *derivation = weight->recipe;
  const Recipe *recipe = derivation->recipe;
  const int8_t *w = derivation->data;
  uint32_t *sums = zeroed;
  for (int64_t i = 0; i < weight->count; i++) {
    int64_t column =
        matrix_offset(recipe, i / recipe->columns) + i % recipe->columns * recipe->column_stride;
    for (int64_t row = 0; row < recipe->rows; row++)
      sums[i] -= (uint32_t)(recipe->x_offset * w[column + row * recipe->row_stride]);
  }
}

void cancel_x_offset(Draft *draft, const Factors *factors) {
  Planner *planner = draft->planner;
  Kernel *kernel = draft->kernel;
  Recipe recipe = recipe_for(draft, factors);
  const Product *product = &kernel->as.contraction.product;
  recipe.x_offset = (int64_t)product->x_offset * (1 << product->sum_shift);
  // The sums do not depend on the panels, so kernels with other tiles share them.
  recipe.run = recipe.depth = recipe.width = recipe.last_width = recipe.matrix_count = 0;
  Operand seed = {.name = "excess", .dtype = DT_I32};
  int64_t count = recipe.columns;
  seed.strides[kernel->rank - 1] = 1;
  for (int64_t axis = recipe.batch_axes - 1; axis >= 0; axis--) {
    seed.strides[axis] = count;
    count *= recipe.batch[axis].extent;
  }
  Weight weight = {.dtype = DT_I32, .count = count, .description = "constant", .fill = fill_excess};
  seed.buffer = constant_access(planner, DT_I32, count, NULL).buffer;
  seed.buffer->weight = derived_weight(planner, weight, factors->w.buffer, recipe_bytes(&recipe));
  kernel->seed = kernel->operands.count;
  PUSH(planner->ctx, &kernel->operands, seed);
}
