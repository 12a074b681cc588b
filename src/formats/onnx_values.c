// The values of ONNX's tensors: raw, listed, in another file, packed or sparse.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/integer.h"
#include "base/system.h"
#include "base/words.h"
#include "formats/foreign.h"
#include "formats/onnx.h"
#include "formats/wire.h"

static Shape shape_listed(Context *ctx, const int64_t *dims, size_t rank) {
  Shape shape = SCALAR_SHAPE;
  for (size_t i = 0; i < rank; i++)
    shape_append(ctx, &shape, dims[i]);
  shape_check(ctx, &shape);
  return shape;
}

Shape onnx_tensor_shape(Context *ctx, const OnnxTensor *tensor) {
  return shape_listed(ctx, tensor->dims, tensor->n_dims);
}

static const char *setting(const OnnxTensor *tensor, const char *key) {
  for (size_t i = 0; i < tensor->n_external; i++)
    if (string_equal(tensor->external[i]->key, key))
      return tensor->external[i]->value;
  return NULL;
}

static int64_t counted_setting(Context *ctx, const OnnxTensor *tensor, const char *key,
                               int64_t otherwise) {
  const char *text = setting(tensor, key);
  if (text && !parse_count(text, &otherwise))
    fail(ctx, "expected the %s of its external data to be a count, found '%s'", key, text);
  return otherwise;
}

static bool lies_in(Context *ctx, const char *path, const char *folder) {
  const char *real_path = system_real_path(ctx, path), *real_folder = system_real_path(ctx, folder);
  return real_path && real_folder && starts_with(real_path, path_join(ctx, real_folder, ""));
}

// Or else a model could have any file that the user can read compiled into it. Where the model is
// itself a link, as in a cache of downloads, its data may be a link into the same folder.
static void check_location(Context *ctx, const OnnxFile *file, const char *name, const char *path) {
  const bool climbs = path_leaves_folder(ctx, name);
  if (!climbs && !is_file(path))
    fail(ctx, "its data is in %s, which is missing\nhint: keep that file beside the model", path);
  const char *model = system_real_path(ctx, file->path);
  if (climbs || !(lies_in(ctx, path, path_folder(ctx, file->path)) ||
                  (model && lies_in(ctx, path, path_folder(ctx, model)))))
    fail(ctx, "its data is in '%s', which lies outside the model's folder", name);
}

static Bytes external_file(Context *ctx, OnnxFile *file, const char *name) {
  Bytes *bytes = map_get(&file->external, name);
  if (bytes)
    return *bytes;
  const char *path = path_join(ctx, path_folder(ctx, file->path), name);
  check_location(ctx, file, name, path);
  Cleanup *release;
  bytes = NEW(ctx, Bytes);
  *bytes = file_read_until(ctx, path, &release);
  cleanup_keep(release);
  subject_push(ctx, path);
  refuse_stand_in(ctx, *bytes);
  subject_pop(ctx);
  map_put(ctx, &file->external, name, bytes);
  return *bytes;
}

static Bytes external_bytes(Context *ctx, OnnxFile *file, const OnnxTensor *tensor, int64_t size) {
  const char *name = setting(tensor, "location");
  if (!name || !*name)
    fail(ctx, "its data is external, but no file is named");
  const int64_t offset = counted_setting(ctx, tensor, "offset", 0);
  const int64_t length = counted_setting(ctx, tensor, "length", size);
  const Bytes whole = external_file(ctx, file, name);
  Bytes part;
  if (!bytes_slice(whole, (uint64_t)offset, (uint64_t)length, &part))
    fail(ctx,
         "expected %" PRId64 " bytes at offset %" PRId64 " of %s, which has only %zu\n"
         "hint: download or copy it again",
         length, offset, name, whole.size);
  return part;
}

// As the raw form would have them. Each listed integer holds one element, or a byte of packed ones.
static Bytes listed_bytes(Context *ctx, const OnnxTensor *tensor, const OnnxElement *element) {
  const DType dtype = onnx_is_narrow(element) ? DT_U8 : element->dtype;
  if (dtype == DT_F32)
    return (Bytes){(const uint8_t *)tensor->floats, tensor->n_floats * sizeof(float)};
  if (dtype == DT_F64)
    return (Bytes){(const uint8_t *)tensor->doubles, tensor->n_doubles * sizeof(double)};
  if (dtype == DT_I64)
    return (Bytes){(const uint8_t *)tensor->int64s, tensor->n_int64s * sizeof(int64_t)};
  const bool is_wide = dtype == DT_U32 || dtype == DT_U64;
  Text text = text_new(ctx);
  for (size_t i = 0; i < (is_wide ? tensor->n_uint64s : tensor->n_int32s); i++)
    append_little(&text, is_wide ? tensor->uint64s[i] : (uint64_t)tensor->int32s[i],
                  dtype_size(dtype));
  return (Bytes){(const uint8_t *)text.data, text.size};
}

static double small_float(const OnnxElement *element, unsigned code) {
  const int fraction_bits = element->bits - 1 - element->exponent_bits;
  const unsigned sign = 1U << (element->bits - 1), magnitude = code & (sign - 1);
  const unsigned one = 1U << fraction_bits, fraction = magnitude % one, exponent = magnitude / one;
  double value = ldexp(exponent ? one + fraction : 2 * fraction,
                       (int)exponent - element->exponent_bias - fraction_bits);
  if (element->nan == NAN_AS_IEEE && magnitude >= sign - one)
    value = fraction ? NAN : INFINITY;
  if ((element->nan == NAN_IS_HIGHEST && magnitude == sign - 1) ||
      (element->nan == NAN_IS_NEGATIVE_ZERO && code == sign))
    value = NAN;
  return code & sign ? -value : value;
}

// The first element of a byte is in its lowest bits.
static const void *widened(Context *ctx, const OnnxElement *element, Bytes packed, int64_t count) {
  const int bits = element->bits, codes = 1 << bits;
  const size_t size = (size_t)dtype_size(element->dtype);
  uint8_t *table = allocate(ctx, (size_t)codes, size);
  for (int code = 0; code < codes; code++) {
    const bool is_negative = element->dtype == DT_I8 && code >= codes / 2;
    element_set_double(element->dtype, table, code,
                       element->exponent_bits ? small_float(element, (unsigned)code)
                                              : code - is_negative * codes);
  }
  uint8_t *data = blob_allocate(ctx, (size_t)count * size);
  for (int64_t i = 0; i < count; i++) {
    const size_t code = packed.data[i * bits / 8] >> (i * bits % 8) & (codes - 1);
    memcpy(data + (size_t)i * size, table + code * size, size);
  }
  return data;
}

Tensor onnx_tensor_value(Context *ctx, OnnxFile *file, const OnnxTensor *tensor) {
  const OnnxElement *element = onnx_element(tensor->type);
  if (element->dtype == DT_NONE)
    fail_as(ctx, FAILURE_UNSUPPORTED, "the type %s is not supported", element->name);
  Tensor value = {element->dtype, onnx_tensor_shape(ctx, tensor), ""};
  const int64_t count = shape_count(&value.shape), size = ceil_div(count * element->bits, 8);
  if (count == 0)
    return value;
  const Bytes stored = tensor->location  ? external_bytes(ctx, file, tensor, size)
                       : tensor->raw.len ? (Bytes){tensor->raw.data, tensor->raw.len}
                                         : listed_bytes(ctx, tensor, element);
  if (stored.size != (size_t)size)
    fail(ctx, "expected %" PRId64 " bytes for %s[%s], found %zu", size, element->name,
         shape_string(ctx, &value.shape), stored.size);
  const Encoding encoding = {dtype_size(value.dtype), .is_bool = value.dtype == DT_BOOL};
  value.data = onnx_is_narrow(element) ? widened(ctx, element, stored, count)
                                       : native_numbers(ctx, stored, encoding);
  return value;
}

// Indices are row-major, or else rows of coordinates.
static int64_t sparse_place(Context *ctx, const Tensor *indices, const Shape *shape, int64_t i) {
  const Shape flat = SHAPE(shape_count(shape));
  const Shape *space = indices->shape.rank == 1 ? &flat : shape;
  int64_t place = 0;
  for (int axis = 0; axis < space->rank; axis++) {
    const int64_t index = element_as_int(indices->dtype, indices->data, i * space->rank + axis);
    if (index < 0 || index >= space->dims[axis])
      fail(ctx, "an index of the sparse tensor is outside its shape");
    place = place * space->dims[axis] + index;
  }
  return place;
}

Tensor onnx_sparse_value(Context *ctx, OnnxFile *file, const OnnxSparseTensor *sparse) {
  if (!sparse->values || !sparse->indices)
    fail(ctx, "the sparse tensor lacks its values or its indices");
  const Tensor values = onnx_tensor_value(ctx, file, sparse->values);
  const Tensor indices = onnx_tensor_value(ctx, file, sparse->indices);
  const Shape shape = shape_listed(ctx, sparse->dims, sparse->n_dims);
  const int64_t count = shape_count(&values.shape);
  if (!shape_equal(&indices.shape, &SHAPE(count)) &&
      !shape_equal(&indices.shape, &SHAPE(count, shape.rank)))
    fail(ctx, "expected an index for each of %" PRId64 " sparse values, found shape %s", count,
         shape_string(ctx, &indices.shape));
  if (!memory_allow_filler(ctx, tensor_bytes(values.dtype, &shape)))
    fail_as(ctx, FAILURE_UNSUPPORTED, "sparse tensors would fill more than %d MiB",
            MAX_FILLER_MEBIBYTES);
  const size_t size = (size_t)dtype_size(values.dtype);
  char *data = blob_allocate(ctx, tensor_bytes(values.dtype, &shape));
  for (int64_t i = 0; i < count; i++)
    memcpy(data + (size_t)sparse_place(ctx, &indices, &shape, i) * size,
           (const char *)values.data + (size_t)i * size, size);
  return (Tensor){values.dtype, shape, data};
}
