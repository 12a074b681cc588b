#include "formats/tensor_proto.h"

#include <inttypes.h>
#include <string.h>

#include "base/integer.h"
#include "formats/proto_field.h"
#include "formats/wire.h"

enum { REFERENCE_TYPES_FROM = 100 };

typedef struct {
  const char *name;
  DType dtype;
  int size;
  const char *list; // the field of TensorProto that lists its values
} TypeInfo;

static const TypeInfo types[] = {
    [DATA_TYPE__DT_INVALID] = {"invalid", DT_NONE, 0, NULL},
    [DATA_TYPE__DT_FLOAT] = {"float32", DT_F32, 4, "float_val"},
    [DATA_TYPE__DT_DOUBLE] = {"float64", DT_F64, 8, "double_val"},
    [DATA_TYPE__DT_INT32] = {"int32", DT_I32, 4, "int_val"},
    [DATA_TYPE__DT_UINT8] = {"uint8", DT_U8, 1, "int_val"},
    [DATA_TYPE__DT_INT16] = {"int16", DT_I16, 2, "int_val"},
    [DATA_TYPE__DT_INT8] = {"int8", DT_I8, 1, "int_val"},
    [DATA_TYPE__DT_STRING] = {"string", DT_NONE, sizeof(Bytes), "string_val"},
    [DATA_TYPE__DT_COMPLEX64] = {"complex64", DT_C64, 8, "scomplex_val"},
    [DATA_TYPE__DT_INT64] = {"int64", DT_I64, 8, "int64_val"},
    [DATA_TYPE__DT_BOOL] = {"bool", DT_BOOL, 1, "bool_val"},
    [DATA_TYPE__DT_QINT8] = {"qint8", DT_I8, 1, "int_val"},
    [DATA_TYPE__DT_QUINT8] = {"quint8", DT_U8, 1, "int_val"},
    [DATA_TYPE__DT_QINT32] = {"qint32", DT_I32, 4, "int_val"},
    [DATA_TYPE__DT_BFLOAT16] = {"bfloat16", DT_BF16, 2, "half_val"},
    [DATA_TYPE__DT_QINT16] = {"qint16", DT_I16, 2, "int_val"},
    [DATA_TYPE__DT_QUINT16] = {"quint16", DT_U16, 2, "int_val"},
    [DATA_TYPE__DT_UINT16] = {"uint16", DT_U16, 2, "int_val"},
    [DATA_TYPE__DT_COMPLEX128] = {"complex128", DT_NONE, 16, "dcomplex_val"},
    [DATA_TYPE__DT_HALF] = {"float16", DT_F16, 2, "half_val"},
    [DATA_TYPE__DT_RESOURCE] = {"resource", DT_NONE, 0, NULL},
    [DATA_TYPE__DT_VARIANT] = {"variant", DT_NONE, 0, NULL},
    [DATA_TYPE__DT_UINT32] = {"uint32", DT_U32, 4, "uint32_val"},
    [DATA_TYPE__DT_UINT64] = {"uint64", DT_U64, 8, "uint64_val"},
    [DATA_TYPE__DT_FLOAT8_E5M2] = {"float8_e5m2", DT_NONE, 0, NULL},
    [DATA_TYPE__DT_FLOAT8_E4M3FN] = {"float8_e4m3fn", DT_NONE, 0, NULL},
    [DATA_TYPE__DT_FLOAT8_E4M3FNUZ] = {"float8_e4m3fnuz", DT_NONE, 0, NULL},
    [DATA_TYPE__DT_FLOAT8_E4M3B11FNUZ] = {"float8_e4m3b11fnuz", DT_NONE, 0, NULL},
    [DATA_TYPE__DT_FLOAT8_E5M2FNUZ] = {"float8_e5m2fnuz", DT_NONE, 0, NULL},
    [DATA_TYPE__DT_INT4] = {"int4", DT_NONE, 0, NULL},
    [DATA_TYPE__DT_UINT4] = {"uint4", DT_NONE, 0, NULL},
    [DATA_TYPE__DT_INT2] = {"int2", DT_NONE, 0, NULL},
    [DATA_TYPE__DT_UINT2] = {"uint2", DT_NONE, 0, NULL},
    [DATA_TYPE__DT_FLOAT4_E2M1FN] = {"float4_e2m1fn", DT_NONE, 0, NULL},
};

DataType tf_type_base(DataType type) {
  int base = (int)type > REFERENCE_TYPES_FROM ? (int)type - REFERENCE_TYPES_FROM : (int)type;
  return base < COUNT_OF(types) ? (DataType)base : type;
}

static const TypeInfo *type_info(DataType type) {
  uint32_t base = tf_type_base(type);
  return &types[base < (uint32_t)COUNT_OF(types) ? base : DATA_TYPE__DT_INVALID];
}

DType dtype_from_tf(DataType type) { return type_info(type)->dtype; }
const char *tf_type_name(DataType type) { return type_info(type)->name; }
int tf_type_size(DataType type) { return type_info(type)->size; }

const char *tf_type_enum_name(DataType type) {
  const ProtobufCEnumValue *value =
      protobuf_c_enum_descriptor_get_value(&data_type__descriptor, (int)type);
  return value ? value->name : "DT_INVALID";
}

DataType dtype_to_tf(DType dtype) {
  for (int type = 0; type < COUNT_OF(types); type++)
    if (types[type].dtype == dtype && types[type].name[0] != 'q')
      return (DataType)type;
  return DATA_TYPE__DT_INVALID;
}

bool shape_from_proto(Context *ctx, const TensorShapeProto *proto, Shape *shape) {
  *shape = SCALAR_SHAPE;
  if (proto && proto->unknown_rank)
    return false;
  for (size_t i = 0; proto && i < proto->n_dim; i++)
    shape_append(ctx, shape, max64(proto->dim[i]->size, -1));
  return true;
}

Shape known_shape_from_proto(Context *ctx, const TensorShapeProto *proto) {
  Shape shape;
  if (!shape_from_proto(ctx, proto, &shape))
    fail(ctx, "expected a known shape, found one of unknown rank");
  for (int i = 0; i < shape.rank; i++)
    if (shape.dims[i] < 0)
      fail(ctx, "expected a known shape, found %s", shape_string(ctx, &shape));
  shape_check(ctx, &shape);
  return shape;
}

TensorShapeProto *shape_to_proto(Context *ctx, const Shape *shape) {
  TensorShapeProto *proto = proto_new(ctx, &tensor_shape_proto__descriptor);
  proto->n_dim = (size_t)shape->rank;
  proto->dim = NEW_ARRAY(ctx, TensorShapeProto__Dim *, shape->rank);
  for (int i = 0; i < shape->rank; i++) {
    proto->dim[i] = proto_new(ctx, &tensor_shape_proto__dim__descriptor);
    proto->dim[i]->size = shape->dims[i];
  }
  return proto;
}

// How many numbers make one element.
static int parts_of(DataType type) {
  return type == DATA_TYPE__DT_COMPLEX64 || type == DATA_TYPE__DT_COMPLEX128 ? 2 : 1;
}

int64_t tf_tensor_bytes(Context *ctx, DataType type, const Shape *shape) {
  if (!tf_type_size(type))
    fail_as(ctx, FAILURE_UNSUPPORTED, "cannot read a tensor of type %s", tf_type_name(type));
  return checked_mul(ctx, shape_count(shape), tf_type_size(type));
}

TfTensor tf_tensor_from_bytes(Context *ctx, DataType type, const Shape *shape, Bytes stored,
                              bool big_endian) {
  int64_t size = tf_tensor_bytes(ctx, type, shape);
  if (stored.size != (uint64_t)size)
    fail(ctx, "expected %" PRId64 " bytes for %s[%s], found %zu", size, tf_type_name(type),
         shape_string(ctx, shape), stored.size);
  Encoding encoding = {tf_type_size(type) / parts_of(type), type == DATA_TYPE__DT_BOOL, big_endian};
  return (TfTensor){type, *shape, native_numbers(ctx, stored, encoding)};
}

const Bytes *take_strings(Context *ctx, Bytes *rest, int64_t count) {
  if ((uint64_t)count > rest->size)
    fail(ctx, "%zu bytes cannot hold %" PRId64 " strings", rest->size, count);
  Bytes *strings = NEW_ARRAY(ctx, Bytes, count);
  uint64_t total = 0;
  for (int64_t i = 0; i < count; i++) {
    uint64_t size;
    if (!take_varint(rest, &size) || size > rest->size || (total += size) > rest->size)
      fail(ctx, "the strings are longer than the bytes that hold them");
    strings[i].size = size;
  }
  const uint8_t *at = rest->data + (rest->size - total);
  for (int64_t i = 0; i < count; at += strings[i++].size)
    strings[i].data = at;
  rest->size -= total;
  return strings;
}

static TfTensor from_content(Context *ctx, DataType type, const Shape *shape, Bytes content) {
  if (type != DATA_TYPE__DT_STRING)
    return tf_tensor_from_bytes(ctx, type, shape, content, false);
  const Bytes *strings = take_strings(ctx, &content, shape_count(shape));
  if (content.size)
    fail(ctx, "the strings are shorter than the bytes that hold them");
  return (TfTensor){type, *shape, strings};
}

static const FieldType *value_list(DataType type) {
  return protobuf_c_message_descriptor_get_field_by_name(&tensor_proto__descriptor,
                                                         type_info(type)->list);
}

static int64_t listed_count(const TensorProto *proto) {
  DataType type = tf_type_base(proto->dtype);
  return (int64_t)field_count(&proto->base, value_list(type)) / parts_of(type);
}

// A narrow number is listed as an int32, whose first bytes it is.
static void copy_listed(const TensorProto *proto, int64_t index, void *element) {
  DataType type = tf_type_base(proto->dtype);
  if (type == DATA_TYPE__DT_STRING)
    *(Bytes *)element = (Bytes){proto->string_val[index].data, proto->string_val[index].len};
  else if (type == DATA_TYPE__DT_BOOL)
    *(uint8_t *)element = proto->bool_val[index] != 0;
  else
    memcpy(element, field_value(&proto->base, value_list(type), (size_t)(index * parts_of(type))),
           (size_t)tf_type_size(type));
}

static TfTensor from_list(Context *ctx, const TensorProto *proto, const Shape *shape) {
  DataType type = tf_type_base(proto->dtype);
  int64_t bytes = tf_tensor_bytes(ctx, type, shape);
  int64_t count = shape_count(shape), listed = listed_count(proto), size = tf_type_size(type);
  if (listed < count && !memory_allow_filler(ctx, (uint64_t)(bytes - listed * size)))
    fail(ctx,
         "%" PRId64
         " values stand for all of %s[%s], and a model's constants may leave out at most %d MiB",
         listed, tf_type_name(type), shape_string(ctx, shape), MAX_FILLER_MEBIBYTES);
  char *data = allocate(ctx, 1, (size_t)bytes);
  for (int64_t i = 0; listed && i < count; i++)
    if (i < listed)
      copy_listed(proto, i, data + i * size);
    else
      memcpy(data + i * size, data + (i - 1) * size, (size_t)size);
  return (TfTensor){type, *shape, data};
}

TfTensor tf_tensor_from_proto(Context *ctx, const TensorProto *proto) {
  Shape shape = known_shape_from_proto(ctx, proto->tensor_shape);
  Bytes content = {proto->tensor_content.data, proto->tensor_content.len};
  return content.size ? from_content(ctx, tf_type_base(proto->dtype), &shape, content)
                      : from_list(ctx, proto, &shape);
}

bool tf_splat_from_proto(Context *ctx, const TensorProto *proto, TfTensor *scalar) {
  if (proto->tensor_content.len || !tf_type_size(proto->dtype) || listed_count(proto) > 1)
    return false;
  *scalar = from_list(ctx, proto, &SCALAR_SHAPE);
  return true;
}

TensorProto *tf_tensor_to_proto(Context *ctx, const TfTensor *tensor) {
  TensorProto *proto = proto_new(ctx, &tensor_proto__descriptor);
  proto->dtype = tensor->type;
  proto->tensor_shape = shape_to_proto(ctx, &tensor->shape);
  if (tensor->type != DATA_TYPE__DT_STRING) {
    size_t size = (size_t)tf_tensor_bytes(ctx, tensor->type, &tensor->shape);
    proto->tensor_content = (ProtobufCBinaryData){size, (uint8_t *)tensor->data};
    return proto;
  }
  const Bytes *strings = tensor->data;
  proto->n_string_val = (size_t)shape_count(&tensor->shape);
  proto->string_val = NEW_ARRAY(ctx, ProtobufCBinaryData, proto->n_string_val);
  for (size_t i = 0; i < proto->n_string_val; i++)
    proto->string_val[i] = (ProtobufCBinaryData){strings[i].size, (uint8_t *)strings[i].data};
  return proto;
}

Tensor tensor_from_tf(Context *ctx, const TfTensor *tensor) {
  DType dtype = dtype_from_tf(tensor->type);
  if (dtype == DT_NONE)
    fail_as(ctx, FAILURE_UNSUPPORTED, "the type %s is not supported", tf_type_name(tensor->type));
  return (Tensor){dtype, tensor->shape, tensor->data};
}

TfTensor tensor_to_tf(const Tensor *tensor) {
  return (TfTensor){dtype_to_tf(tensor->dtype), tensor->shape, tensor->data};
}

Tensor tensor_from_proto(Context *ctx, const TensorProto *proto) {
  TfTensor tensor = tf_tensor_from_proto(ctx, proto);
  return tensor_from_tf(ctx, &tensor);
}
