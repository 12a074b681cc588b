// Questions about a finished kernel, for the passes that rearrange a schedule.
#include "plan/kernel.h"

#include <string.h>

#include "base/integer.h"

Tiling tiling_with_remainder(int64_t extent, int64_t size) {
  return (Tiling){ceil_div(extent, size), extent / size, size, extent % size, false};
}

Tiling tiling_balanced(int64_t extent, int64_t most) {
  int64_t count = ceil_div(extent, most), size = ceil_div(extent, count);
  return (Tiling){count, extent - count * (size - 1), size, size - 1, false};
}

int64_t tiling_start(const Tiling *tiling, int64_t tile) {
  if (tiling->is_mixed)
    return tile * tiling->size - tile * (tiling->count - tiling->full) / tiling->count;
  return min64(tile, tiling->full) * tiling->size + max64(tile - tiling->full, 0) * tiling->rest;
}

Buffer *buffer_of(const Operand *operand) {
  Buffer *root = operand->buffer;
  while (root->merged)
    root = root->merged;
  for (Buffer *buffer = operand->buffer, *next; buffer != root; buffer = next) {
    next = buffer->merged;
    buffer->merged = root;
  }
  return root;
}

Buffer *buffer_at(const Kernel *kernel, int operand) {
  return buffer_of(&kernel->operands.items[operand]);
}

int64_t buffer_bytes(const Buffer *buffer) { return buffer->count * dtype_size(buffer->dtype); }

int64_t buffer_stored_bytes(const Buffer *buffer) {
  return buffer->band ? buffer->band * buffer->band_count * dtype_size(buffer->dtype)
                      : buffer_bytes(buffer);
}

Dim kernel_live(const Kernel *kernel, int axis) {
  return kernel->live && kernel->live[axis].extent ? kernel->live[axis]
                                                   : dim_fixed(kernel->extents[axis]);
}

bool kernel_varies(const Kernel *kernel, int from, int to) {
  for (int axis = from; axis < to; axis++)
    if (kernel_live(kernel, axis).extent)
      return true;
  return false;
}

// Only the outermost axis of the run may vary.
Dim kernel_live_rows(Context *ctx, const Kernel *kernel) {
  const Units *units = &kernel->units;
  if (units->run == units->inner)
    return dim_fixed(1);
  return dim_times(ctx, kernel_live(kernel, units->run),
                   kernel_points(kernel, units->run + 1, units->inner));
}

Dim kernel_live_range(Context *ctx, const Kernel *kernel) {
  const Units *units = &kernel->units;
  if (kernel->kind == KERNEL_WINOGRAD_IN || kernel->kind == KERNEL_WINOGRAD_OUT)
    return kernel->as.winograd.count;
  if (kernel->kind == KERNEL_CONTRACT && kernel->as.contraction.by_columns)
    return dim_ceil_over(ctx, kernel_live(kernel, kernel->rank - 1),
                         (int64_t)kernel->as.contraction.vectors * kernel->lanes);
  if (!kernel_varies(kernel, units->outer, units->inner))
    return dim_fixed(kernel->range);
  if (units->outer == units->run)
    return dim_ceil_over(ctx, kernel_live_rows(ctx, kernel), units->tiles.size);
  return dim_times(ctx, kernel_live(kernel, units->outer),
                   kernel->range / kernel->extents[units->outer]);
}

void kernel_takes_size(Context *ctx, Kernel *kernel, Dim dim) {
  for (int i = 0; i < kernel->sizes.count; i++)
    if (dim_equal(kernel->sizes.items[i], dim))
      return;
  if (dim.extent)
    PUSH(ctx, &kernel->sizes, dim);
}

int64_t kernel_points(const Kernel *kernel, int from, int to) {
  int64_t points = 1;
  for (int axis = from; axis < to; axis++)
    points *= kernel->extents[axis];
  return points;
}

int64_t kernel_unit_count(const Kernel *kernel) {
  return kernel_points(kernel, kernel->units.outer, kernel->units.run) * kernel->units.tiles.count;
}

void kernel_set_units(Kernel *kernel, Units units) {
  kernel->units = units;
  kernel->range = kernel_unit_count(kernel);
}

static Layout layout_over(const Kernel *kernel, const Operand *operand, int from, int to) {
  Layout layout = {0};
  for (int axis = from; axis < to; axis++)
    layout_push(&layout, kernel->extents[axis], operand->strides[axis]);
  return layout;
}

bool kernel_is_linear(const Kernel *kernel, const Operand *operand, int from, int to) {
  return layout_over(kernel, operand, from, to).count <= 1;
}

static int64_t offset_at(const Kernel *kernel, const Operand *operand, int from, int to,
                         int64_t point) {
  int64_t offset = 0;
  for (int axis = to - 1; axis >= from; axis--) {
    offset += point % kernel->extents[axis] * operand->strides[axis];
    point /= kernel->extents[axis];
  }
  return offset;
}

static void widen(Span *span, const Kernel *kernel, const Operand *operand, int from, int to) {
  for (int axis = from; axis < to; axis++) {
    int64_t reach = (kernel->extents[axis] - 1) * operand->strides[axis];
    *(reach < 0 ? &span->low : &span->high) += reach;
  }
}

// The lowest and highest offsets of a tile's points.
static Span tile_span(const Kernel *kernel, const Operand *operand, int64_t tile) {
  const Units *units = &kernel->units;
  int64_t first = tiling_start(&units->tiles, tile), end = tiling_start(&units->tiles, tile + 1);
  int64_t stride = units->inner - units->run == 1 ? end - first - 1 : 1;
  Span span = {INT64_MAX, INT64_MIN};
  for (int64_t point = first; point < end; point += max64(stride, 1)) {
    int64_t offset = offset_at(kernel, operand, units->run, units->inner, point);
    span = (Span){min64(span.low, offset), max64(span.high, offset)};
  }
  return span;
}

static bool is_transformed(const Kernel *kernel, const Operand *operand) {
  ptrdiff_t index = operand - kernel->operands.items;
  return (kernel->kind == KERNEL_WINOGRAD_IN && index == OPERAND_Y) ||
         (kernel->kind == KERNEL_WINOGRAD_OUT && index == OPERAND_X);
}

static Span winograd_footprint(const Kernel *kernel, const Operand *operand, int64_t unit) {
  int64_t row = kernel->as.winograd.row_stride;
  return is_transformed(kernel, operand) ? (Span){unit * row, (unit + 1) * row}
                                         : (Span){0, buffer_of(operand)->count};
}

Span kernel_footprint(const Kernel *kernel, const Operand *operand, int64_t unit) {
  int64_t count = buffer_of(operand)->count;
  if (kernel->range == 1)
    return (Span){0, count};
  if (kernel->kind == KERNEL_WINOGRAD_IN || kernel->kind == KERNEL_WINOGRAD_OUT)
    return winograd_footprint(kernel, operand, unit);
  const Units *units = &kernel->units;
  Span span = tile_span(kernel, operand, unit % units->tiles.count);
  widen(&span, kernel, operand, 0, units->outer);
  widen(&span, kernel, operand, units->inner, kernel->rank);
  int64_t base = operand->offset +
                 offset_at(kernel, operand, units->outer, units->run, unit / units->tiles.count);
  return (Span){clamp64(base + span.low - operand->below, 0, count - 1),
                clamp64(base + span.high + operand->above + 1, 1, count)};
}

// The elements that it moves, if it indexes a tensor; else all of any operand.
static int64_t plain_work(const Node *node) {
  if (node->op == OP_GATHER || node->op == OP_DYNAMIC_SLICE)
    return node_count(node);
  if (node->op == OP_SCATTER || node->op == OP_DYNAMIC_UPDATE)
    return node_count(node->operands[node->op == OP_SCATTER ? 2 : 1]);
  return INT64_MAX;
}

double kernel_operand_bytes(const Kernel *kernel, const Operand *operand) {
  int64_t count = 1;
  for (int axis = 0; axis < kernel->rank; axis++)
    count *= operand->strides[axis] ? kernel->extents[axis] : 1;
  if (kernel->kind == KERNEL_BORDER) {
    count = 0;
    for (int i = 0; operand == kernel->operands.items && i < kernel->as.border.count; i++)
      count += layout_count(&kernel->as.border.items[i]);
  } else if (kernel->kind == KERNEL_REWIND) {
    count = 2 * shape_count(&kernel->as.ring.variable->shape);
  } else if (kernel->kind == KERNEL_PLAIN && buffer_of(operand)->storage == IN_VARIABLE) {
    count = min64(buffer_of(operand)->count, plain_work(kernel->as.plain.node));
  } else if (operand->below || operand->above || is_transformed(kernel, operand) ||
             kernel->kind == KERNEL_PLAIN || kernel->kind == KERNEL_MOVE) {
    count = buffer_of(operand)->count;
  }
  return (double)count * dtype_size(operand->dtype);
}

void operand_reach(Operand *operand, const Layout *around) {
  for (int i = 0; i < around->count; i++) {
    int64_t reach = (around->modes[i].extent - 1) * around->modes[i].stride;
    operand->below -= min64(reach, 0);
    operand->above += max64(reach, 0);
  }
}

Mode contraction_run(const Contraction *contraction) {
  return contraction->depth.modes[contraction->depth.count - 1];
}

double contraction_share(const Contraction *contraction, int run) {
  const ZeroRows *rows = &contraction->zero_rows;
  if (!rows->height || rows->axis >= run)
    return 1;
  const int64_t taps = contraction->depth.modes[0].extent;
  int64_t visited = 0;
  for (int64_t tap = 0; tap < taps; tap++) {
    const int64_t lead = rows->before - tap * rows->dilation;
    const int64_t end = min64(ceil_div(max64(lead + rows->height, 0), rows->stride), rows->outputs);
    visited += max64(end - ceil_div(max64(lead, 0), rows->stride), 0);
  }
  return (double)visited / (double)(taps * rows->outputs);
}

int64_t contraction_steps(const Contraction *contraction) {
  int64_t run = contraction_run(contraction).extent;
  return layout_count(&contraction->depth) / run * ceil_div(run, contraction->product.depth);
}

int contraction_ways(const Kernel *kernel, int64_t rows) {
  const Contraction *contraction = &kernel->as.contraction;
  const Product *product = &contraction->product;
  const int64_t wanted =
      (int64_t)(product->latency / product->cycles) / (rows * contraction->vectors);
  const int64_t room = kernel->units.tiles.size * contraction->ways / rows;
  int ways = kernel->lanes > 1 && !product->pairs_terms
                 ? (int)clamp64(min64(wanted, room), 1, contraction->unroll)
                 : 1;
  while (contraction->unroll % ways)
    ways--;
  return ways;
}

int64_t kernel_column_tiles(const Kernel *kernel) {
  return ceil_div(kernel->extents[kernel->rank - 1],
                  (int64_t)kernel->as.contraction.vectors * kernel->lanes);
}

void kernel_range_over_columns(Kernel *kernel) {
  kernel->as.contraction.by_columns = true;
  kernel->range = kernel_column_tiles(kernel);
}

void kernel_take_range(Kernel *kernel, int64_t most) {
  kernel->ranged = true;
  Contraction *contraction = &kernel->as.contraction;
  if (kernel->kind == KERNEL_CONTRACT && !contraction->by_columns)
    contraction->unit_block = tiling_balanced(most, contraction->unit_block).size;
}

bool kernel_is_copy(const Kernel *kernel) {
  return kernel->kind == KERNEL_MAP && kernel->value->kind == TERM_LOAD && !kernel->value->rows;
}

bool kernel_covers(const Kernel *kernel, const Operand *operand) {
  Layout layout = layout_over(kernel, operand, 0, kernel->rank);
  Layout whole = layout_dense(buffer_of(operand)->count);
  return operand->offset == 0 && !is_shifted(operand) && layout_equal(&layout, &whole);
}

static bool same_elements(const Kernel *kernel, const Operand *a, const Operand *b) {
  for (int axis = 0; axis < kernel->rank; axis++)
    if (kernel->extents[axis] > 1 && a->strides[axis] != b->strides[axis])
      return false;
  return a->offset == b->offset && !is_shifted(a) && !is_shifted(b) &&
         dtype_size(a->dtype) == dtype_size(b->dtype);
}

int kernel_first_pointwise(const Kernel *kernel) {
  switch (kernel->kind) {
  case KERNEL_MAP:
    return OPERAND_X;
  case KERNEL_CONTRACT:
    return kernel->as.contraction.depth_block ? kernel->operands.count : OPERAND_W + 1;
  case KERNEL_TILED:
    return OPERAND_W + 1;
  case KERNEL_SLIDE:
    return (kernel->as.sliding.weighted ? OPERAND_W : OPERAND_X) + 1;
  case KERNEL_WINOGRAD_OUT:
    return (kernel->fold_dtype == DT_F32 ? OPERAND_IMAGE : OPERAND_X) + 1;
  default:
    return kernel->operands.count;
  }
}

bool kernel_can_overwrite(const Kernel *kernel, const Buffer *buffer) {
  const Operand *operands = kernel->operands.items;
  for (int i = OPERAND_X; i < kernel->operands.count; i++)
    if (buffer_of(&operands[i]) == buffer &&
        (i < kernel_first_pointwise(kernel) ||
         !same_elements(kernel, &operands[i], &operands[OPERAND_Y])))
      return false;
  return true;
}

// An op that a converter has fused bears the names of all its parts, between semicolons.
static int first_name_length(const char *name) { return (int)strcspn(name, ";"); }

const char *kernel_sources(Context *ctx, const Kernel *kernel) {
  enum { MOST_NAMED = 4 };
  const Origins *origins = kernel->origins;
  Text text = text_new(ctx);
  for (int i = 0; origins && i < origins->count; i++)
    if (i < MOST_NAMED - 1 || i == origins->count - 1)
      text_printf(&text, "%s%.*s", i ? ", " : "", first_name_length(origins->items[i]->name),
                  origins->items[i]->name);
    else if (i == MOST_NAMED - 1)
      text_printf(&text, ", %d more", origins->count - MOST_NAMED);
  return text_string(&text);
}
