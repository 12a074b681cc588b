// The values of a .tflite constant, which may be packed several to a byte, or sparse.
#include <string.h>

#include "formats/tflite.h"
#include "formats/wire.h"

// One level of a sparse tensor's tree. It runs along an axis, or across the inside of a block.
typedef struct {
  bool is_compressed;
  int64_t size, stride;         // in the dense tensor
  FlatVector segments, indices; // children of parent p: indices[segments[p]..segments[p + 1])
} Level;

typedef struct {
  Context *ctx;
  Level levels[2 * MAX_RANK];
  int level_count;
  size_t element_size;
  Bytes stored; // those not yet placed
  uint8_t *dense;
  int64_t visits_left;
} Sparse;

static void require(Context *ctx, bool holds) {
  if (!holds)
    fail(ctx, "its sparse encoding is damaged");
}

static FlatVector read_index_vector(Context *ctx, FlatTable level, int type_field) {
  const int64_t type = flat_int(level, type_field, 1, 0); // 1 to 3: int32, uint16, uint8
  require(ctx, type >= 1 && type <= 3);
  return flat_vector(flat_table(level, type_field + 1), 0, 8 >> type);
}

static int64_t unsigned_at(Context *ctx, FlatVector vector, int64_t index) {
  require(ctx, index < vector.count);
  return flat_int_at(vector, (int)index) & (((int64_t)1 << 8 * vector.item_size) - 1);
}

static void read_levels(Sparse *s, const LiteTensor *tensor) {
  enum { ORDER, BLOCKED_AXES, LEVELS };
  enum { FORMAT, DENSE_SIZE, SEGMENTS_TYPE, INDICES_TYPE = 4 };
  const FlatVector order = flat_vector(tensor->sparsity, ORDER, 4);
  const FlatVector blocked = flat_vector(tensor->sparsity, BLOCKED_AXES, 4);
  const FlatVector tables = flat_vector(tensor->sparsity, LEVELS, FLAT_OFFSET_SIZE);
  const int rank = tensor->shape.rank;
  require(s->ctx, blocked.count <= rank && order.count == rank + blocked.count &&
                      tables.count == order.count);
  Shape left = tensor->shape;
  int64_t strides[MAX_RANK];
  shape_strides(&left, strides);
  s->level_count = order.count;
  for (int i = order.count - 1; i >= 0; i--) { // blocks come last, and divide their axes
    const FlatTable table = flat_table_at(tables, i);
    int64_t axis = unsigned_at(s->ctx, order, i);
    if (axis >= rank)
      axis = unsigned_at(s->ctx, blocked, axis - rank);
    require(s->ctx, axis < rank);
    Level *level = &s->levels[i];
    level->size = i < rank ? left.dims[axis] : flat_int(table, DENSE_SIZE, 4, 0);
    require(s->ctx, level->size > 0 && left.dims[axis] % level->size == 0);
    level->stride = strides[axis];
    left.dims[axis] /= level->size;
    strides[axis] *= level->size;
    level->is_compressed = flat_int(table, FORMAT, 1, 0);
    if (level->is_compressed) {
      level->segments = read_index_vector(s->ctx, table, SEGMENTS_TYPE);
      level->indices = read_index_vector(s->ctx, table, INDICES_TYPE);
    }
  }
}

static void place(Sparse *s, int depth, int64_t parent, int64_t offset) {
  require(s->ctx, s->visits_left-- > 0);
  if (depth == s->level_count) {
    require(s->ctx, s->stored.size >= s->element_size);
    memcpy(s->dense + (size_t)offset * s->element_size, s->stored.data, s->element_size);
    s->stored = (Bytes){s->stored.data + s->element_size, s->stored.size - s->element_size};
    return;
  }
  const Level *level = &s->levels[depth];
  int64_t first = parent * level->size, end = first + level->size;
  if (level->is_compressed) {
    first = unsigned_at(s->ctx, level->segments, parent);
    end = unsigned_at(s->ctx, level->segments, parent + 1);
  }
  for (int64_t child = first; child < end; child++) {
    const int64_t index =
        level->is_compressed ? unsigned_at(s->ctx, level->indices, child) : child - first;
    require(s->ctx, index < level->size);
    place(s, depth + 1, child, offset + index * level->stride);
  }
}

static const void *densify(Context *ctx, const LiteTensor *tensor, Bytes stored) {
  const size_t size = tensor_bytes(tensor->dtype, &tensor->shape);
  if (size > stored.size && !memory_allow_filler(ctx, size - stored.size))
    fail_as(ctx, FAILURE_UNSUPPORTED,
            "it is sparse, and a model's constants may leave out at most %d MiB",
            MAX_FILLER_MEBIBYTES);
  Sparse sparse = {ctx, .element_size = (size_t)dtype_size(tensor->dtype), .stored = stored};
  read_levels(&sparse, tensor);
  sparse.dense = blob_allocate(ctx, size);
  sparse.visits_left = shape_count(&tensor->shape) * (sparse.level_count + 1);
  place(&sparse, 0, 0, 0);
  return sparse.dense;
}

// The first element of a byte is in its lowest bits.
static Bytes unpack(Context *ctx, const LiteTensor *tensor) {
  const unsigned bits = (unsigned)tensor->packed_bits, per_byte = 8 / bits;
  const unsigned sign = tensor->dtype == DT_I8 ? 1U << (bits - 1) : 0;
  const size_t count = tensor->data.size * per_byte;
  uint8_t *values = blob_allocate(ctx, count);
  for (size_t i = 0; i < count; i++) {
    const unsigned field =
        tensor->data.data[i / per_byte] >> i % per_byte * bits & ((1U << bits) - 1);
    values[i] = (uint8_t)((field ^ sign) - sign);
  }
  return (Bytes){values, count};
}

Tensor lite_tensor_value(Context *ctx, const LiteTensor *tensor) {
  shape_check(ctx, &tensor->shape);
  const size_t size = tensor_bytes(tensor->dtype, &tensor->shape);
  const Bytes stored = tensor->packed_bits ? unpack(ctx, tensor) : tensor->data;
  const void *data = stored.data;
  if (tensor->sparsity.file && size)
    data = densify(ctx, tensor, stored);
  else if (stored.size < size)
    fail(ctx, "expected %zu bytes for %s, found %zu", size,
         type_string(ctx, tensor->dtype, &tensor->shape), stored.size);
  // Early converters aligned buffers to 4 bytes only.
  const Encoding encoding = {dtype_size(tensor->dtype), .is_bool = tensor->dtype == DT_BOOL};
  return (Tensor){tensor->dtype, tensor->shape, native_numbers(ctx, (Bytes){data, size}, encoding)};
}
