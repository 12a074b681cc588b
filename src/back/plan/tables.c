// Stores a table once where it is both looked up and multiplied, as a tied embedding is. The
// product keeps its panels, since it reads all of them on each run; the look-ups, which read a few
// rows, are turned to those panels.
#include "plan/planner.h"

#include <string.h>

#include "base/integer.h"

typedef struct {
  Array(Kernel *) lookups; // that read it as their table
  bool has_other_readers;
} Readers;

static void find_readers(Context *ctx, const Block *block, Readers *of) {
  for (int s = 0; s < block->count; s++) {
    const Step *step = block->items[s];
    if (step->selector.buffer && step->selector.buffer->weight)
      of[step->selector.buffer->weight->index].has_other_readers = true;
    for (int b = 0; b < step->blocks.count; b++)
      find_readers(ctx, &step->blocks.items[b], of);
    for (int k = 0; k < step->kernels.count; k++) {
      Kernel *kernel = step->kernels.items[k];
      const Op op = kernel->kind == KERNEL_PLAIN ? kernel->as.plain.node->op : OP_NONE;
      const bool looks_up = (op == OP_GATHER || op == OP_DYNAMIC_SLICE) && !kernel->is_on_gpu;
      for (int i = 0; i < kernel->operands.count; i++) {
        const Weight *weight = buffer_at(kernel, i)->weight;
        if (weight && looks_up && i == OPERAND_X && kernel->operands.items[i].offset == 0)
          PUSH(ctx, &of[weight->index].lookups, kernel);
        else if (weight)
          of[weight->index].has_other_readers = true;
      }
    }
  }
}

// Whether the table is the packed matrix, or its transpose. Blocks keep both sides in cache.
static bool holds_matrix(const Weight *table, const Weight *packed, bool is_transposed) {
  enum { BLOCK = 32 };
  const Packing *p = packed->packing;
  const int64_t size = dtype_size(table->dtype);
  const int64_t row_stride = is_transposed ? 1 : p->columns,
                column_stride = is_transposed ? p->rows : 1;
  const char *own = ((const Derivation *)table->recipe)->data;
  const char *other = (const char *)((const Derivation *)packed->recipe)->data + p->offset * size;
  for (int64_t first = 0; first < p->columns; first += BLOCK)
    for (int64_t row = 0; row < p->rows; row++)
      for (int64_t column = first; column < min64(first + BLOCK, p->columns); column++)
        if (memcmp(own + (row * row_stride + column * column_stride) * size,
                   other + (row * p->row_stride + column * p->column_stride) * size,
                   (size_t)size) != 0)
          return false;
  return true;
}

static bool may_hold(const Weight *table, const Weight *packed) {
  return packed->packing && packed->dtype == table->dtype &&
         packed->packing->rows * packed->packing->columns == table->count &&
         ((const Derivation *)packed->recipe)->trained_from ==
             ((const Derivation *)table->recipe)->trained_from;
}

static void read_from_panels(Context *ctx, Kernel *lookup, Weight *packed, bool is_transposed) {
  Buffer *buffer = NEW(ctx, Buffer);
  *buffer = (Buffer){IN_WEIGHTS, packed->dtype, packed->count, .weight = packed};
  lookup->operands.items[OPERAND_X].buffer = buffer;
  lookup->as.plain.packing = packed->packing;
  lookup->as.plain.is_transposed = is_transposed;
  lookup->description = format(ctx, "%s, from a product's panels", lookup->description);
}

// Returns whether the table is no longer needed.
static bool share_table(Context *ctx, const WeightPool *pool, const Weight *table,
                        const Readers *readers) {
  if (!readers->lookups.count || readers->has_other_readers || !weight_is_plain(table))
    return false;
  for (int i = 0; i < pool->weights.count; i++) {
    Weight *packed = pool->weights.items[i];
    for (int is_transposed = 1; is_transposed >= 0 && may_hold(table, packed); is_transposed--) {
      if (!holds_matrix(table, packed, is_transposed))
        continue;
      for (int k = 0; k < readers->lookups.count; k++)
        read_from_panels(ctx, readers->lookups.items[k], packed, is_transposed);
      return true;
    }
  }
  return false;
}

void share_tables(Context *ctx, WeightPool *pool) {
  const int count = pool->weights.count;
  Readers *readers = NEW_ARRAY(ctx, Readers, count);
  bool *is_dropped = NEW_ARRAY(ctx, bool, count);
  for (int i = 0; i < pool->schedules.count; i++)
    find_readers(ctx, &pool->schedules.items[i]->body, readers);
  for (int i = 0; i < count; i++)
    is_dropped[i] = share_table(ctx, pool, pool->weights.items[i], &readers[i]);
  pool->weights.count = 0;
  for (int i = 0; i < count; i++) {
    if (!is_dropped[i]) {
      pool->weights.items[i]->index = pool->weights.count;
      pool->weights.items[pool->weights.count++] = pool->weights.items[i];
    }
  }
}
