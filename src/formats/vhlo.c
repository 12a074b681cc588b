// How VHLO, the versioned form of StableHLO, encodes its types, attributes and ops, and the little
// that it borrows from MLIR's builtin dialect.
#include <string.h>

#include "base/words.h"
#include "formats/mlir.h"
#include "formats/wire.h"

static int64_t read_signed(Context *ctx, Bytes *rest) {
  const uint64_t zigzag = mlir_number(ctx, rest);
  return (int64_t)(zigzag >> 1 ^ (0 - (zigzag & 1)));
}

// Types

enum { COMPLEX = 1, RANKED = 20, RANKED_WITH_BOUNDS, UNRANKED = 25 };

static const struct {
  const char *name; // null for the dtype's
  DType dtype;
  int bits;
} ELEMENTS[] = {
    [0] = {NULL, DT_BOOL, 1},     [2] = {NULL, DT_BF16, 16},  [3] = {NULL, DT_F16, 16},
    [4] = {NULL, DT_F32, 32},     [5] = {NULL, DT_F64, 64},   [6] = {.name = "float8"},
    [7] = {.name = "float8"},     [9] = {NULL, DT_I64, 64},   [10] = {"int4", DT_I8, 4},
    [11] = {NULL, DT_I8, 8},      [12] = {NULL, DT_I16, 16},  [13] = {NULL, DT_I32, 32},
    [14] = {NULL, DT_I64, 64},    [15] = {"uint4", DT_U8, 4}, [16] = {NULL, DT_U8, 8},
    [17] = {NULL, DT_U16, 16},    [18] = {NULL, DT_U32, 32},  [19] = {NULL, DT_U64, 64},
    [22] = {.name = "token"},     [23] = {.name = "tuple"},   [24] = {.name = "quantized"},
    [27] = {.name = "float8"},    [28] = {.name = "float8"},  [29] = {.name = "float8"},
    [30] = {.name = "quantized"}, [31] = {"int2", DT_I8, 2},  [32] = {"uint2", DT_U8, 2},
};

static const HloType *read_type(MlirTables *t, Bytes *rest) {
  return mlir_type_at(t, mlir_number(t->ctx, rest));
}

static HloType read_tensor_type(MlirTables *t, Bytes *rest) {
  Shape shape = {0};
  for (int i = mlir_count(t->ctx, rest); i > 0; i--) {
    const int64_t size = read_signed(t->ctx, rest);
    shape_append(t->ctx, &shape, size < 0 ? -1 : size);
  }
  HloType type = *read_type(t, rest);
  type.shape = shape;
  return type;
}

static HloType decode_type(MlirTables *t, Bytes rest) {
  const uint64_t code = mlir_number(t->ctx, &rest);
  if (code == RANKED_WITH_BOUNDS)
    mlir_number(t->ctx, &rest);
  if (code == RANKED || code == RANKED_WITH_BOUNDS)
    return read_tensor_type(t, &rest);
  if (code == UNRANKED) {
    HloType type = *read_type(t, &rest);
    type.is_unranked = true;
    return type;
  }
  if (code == COMPLEX)
    return read_type(t, &rest)->dtype == DT_F32 ? (HloType){"complex64", DT_C64, .bits = 64}
                                                : (HloType){.name = "complex128"};
  if (code >= COUNT_OF(ELEMENTS) || (!ELEMENTS[code].name && !ELEMENTS[code].bits))
    return (HloType){.name = format(t->ctx, "number %llu of VHLO", (unsigned long long)code)};
  return (HloType){ELEMENTS[code].name ? ELEMENTS[code].name : dtype_name(ELEMENTS[code].dtype),
                   ELEMENTS[code].dtype, .bits = ELEMENTS[code].bits};
}

const HloType *mlir_type_at(MlirTables *t, uint64_t index) {
  static const HloType FOREIGN = {"of another dialect", .is_unranked = true};
  MlirEntry *entry = &t->types.items[mlir_checked_index(t->ctx, index, t->types.count)];
  if (entry->dialect != DIALECT_VHLO)
    return &FOREIGN;
  if (!entry->decoded) {
    mlir_descend(t);
    const HloType type = decode_type(t, entry->bytes);
    t->depth--;
    entry->decoded = duplicate(t->ctx, &type, sizeof type);
  }
  return entry->decoded;
}

// Attributes

static HloAttribute read_text(MlirTables *t, Bytes *rest) {
  const int index = mlir_index(t->ctx, rest, t->strings.count);
  const char *text = t->strings.items[index];
  return (HloAttribute){HLO_TEXT, .text = text,
                        .stored = {(const uint8_t *)text, t->lengths[index]}};
}

static HloAttribute read_fields(MlirTables *t, Bytes *rest, HloKind kind) {
  HloAttribute attribute = {.kind = kind};
  for (int i = mlir_count(t->ctx, rest); i > 0; i--) {
    const char *name = kind == HLO_LIST ? "" : hlo_text(mlir_attribute(t, rest));
    if (!name)
      mlir_damaged(t->ctx, "an attribute has no name");
    PUSH(t->ctx, &attribute.fields, (HloField){name, mlir_attribute(t, rest)});
  }
  return attribute;
}

static HloAttribute read_scalar(MlirTables *t, Bytes *rest) {
  const HloType *type = read_type(t, rest);
  if (type->dtype == DT_NONE || type->dtype == DT_C64)
    return (HloAttribute){0};
  const int64_t bits =
      type->bits <= 8 ? mlir_bytes(t->ctx, rest, 1).data[0] : read_signed(t->ctx, rest);
  uint64_t element;
  element_set_int(dtype_size(type->dtype) == 8   ? DT_I64
                  : dtype_size(type->dtype) == 4 ? DT_I32
                  : dtype_size(type->dtype) == 2 ? DT_I16
                                                 : DT_I8,
                  &element, 0, bits);
  if (dtype_is_float(type->dtype))
    return (HloAttribute){HLO_FLOAT, .real = element_as_double(type->dtype, &element, 0)};
  return (HloAttribute){HLO_INTEGER, .integer = element_as_int(type->dtype, &element, 0)};
}

static HloAttribute decode_vhlo(MlirTables *t, Bytes rest) {
  enum { LIST = 1, DICTIONARY = 6, FLOAT = 8, INTEGER, ALIAS, TEXT = 14, TENSOR, TYPE = 17 };
  const uint64_t code = mlir_number(t->ctx, &rest);
  switch (code) {
  case LIST:
    return read_fields(t, &rest, HLO_LIST);
  case DICTIONARY:
    return read_fields(t, &rest, HLO_DICTIONARY);
  case FLOAT:
  case INTEGER:
    return read_scalar(t, &rest);
  case TEXT:
    return read_text(t, &rest);
  case TENSOR: {
    const HloType *type = read_type(t, &rest);
    return (HloAttribute){HLO_TENSOR, .type = type,
                          .stored = mlir_bytes(t->ctx, &rest, mlir_number(t->ctx, &rest))};
  }
  default: // the rest of the first codes are bools and enumerations
    if (code == 0 || code == ALIAS || code >= TYPE)
      return (HloAttribute){0};
    return (HloAttribute){HLO_INTEGER, .integer = (int64_t)mlir_number(t->ctx, &rest)};
  }
}

// JAX may wrap a name in another, which is only the op's type and a colon.
static HloAttribute read_named_location(MlirTables *t, Bytes *rest) {
  const char *name = hlo_text(mlir_attribute(t, rest));
  if (name && ends_with(name, ":"))
    name = mlir_attribute(t, rest)->text;
  return (HloAttribute){HLO_LOCATION, .text = name};
}

static HloAttribute decode_builtin(MlirTables *t, Bytes rest) {
  enum { DICTIONARY = 1, TEXT, NAMED_LOCATION = 14 };
  switch (mlir_number(t->ctx, &rest)) {
  case DICTIONARY:
    return read_fields(t, &rest, HLO_DICTIONARY);
  case TEXT:
    return read_text(t, &rest);
  case NAMED_LOCATION:
    return read_named_location(t, &rest);
  default:
    return (HloAttribute){0};
  }
}

HloAttribute *mlir_attribute(MlirTables *t, Bytes *rest) {
  MlirEntry *entry = &t->attributes.items[mlir_index(t->ctx, rest, t->attributes.count)];
  if (!entry->decoded) {
    mlir_descend(t);
    const HloAttribute attribute = entry->dialect == DIALECT_VHLO ? decode_vhlo(t, entry->bytes)
                                   : entry->dialect == DIALECT_BUILTIN
                                       ? decode_builtin(t, entry->bytes)
                                       : (HloAttribute){0};
    t->depth--;
    entry->decoded = duplicate(t->ctx, &attribute, sizeof attribute);
  }
  return entry->decoded;
}

static HloAttribute *field_among(HloFields fields, const char *name) {
  for (int i = 0; i < fields.count; i++)
    if (string_equal(fields.items[i].name, name))
      return fields.items[i].value;
  return NULL;
}

HloAttribute *hlo_field(const HloAttribute *dictionary, const char *name) {
  return dictionary ? field_among(dictionary->fields, name) : NULL;
}

HloAttribute *hlo_attribute(const HloOp *op, const char *name) {
  HloAttribute *own = field_among(op->own, name);
  return own ? own : field_among(op->others, name);
}

const char *hlo_text(const HloAttribute *attribute) {
  return attribute && attribute->kind == HLO_TEXT ? attribute->text : NULL;
}

const char *hlo_op_label(const HloOp *op) {
  const char *own = string_equal(op->type, "custom_call")
                        ? hlo_text(hlo_attribute(op, "call_target_name"))
                    : string_equal(op->type, "composite") ? hlo_text(hlo_attribute(op, "name"))
                                                          : NULL;
  return own ? own : op->type;
}

// Tensors

static const void *unpacked_bools(Context *ctx, Bytes stored, int64_t count) {
  uint8_t *values = blob_allocate(ctx, (size_t)count);
  for (int64_t i = 0; i < count; i++)
    values[i] = stored.data[i / 8] >> (i % 8) & 1;
  return values;
}

// Each has a byte of its own, whose high bits mean nothing.
static const void *extended(Context *ctx, Bytes stored, const HloType *type) {
  const unsigned mask = (1U << type->bits) - 1, sign = type->dtype == DT_I8 ? mask / 2 + 1 : 0;
  uint8_t *values = blob_allocate(ctx, stored.size);
  for (size_t i = 0; i < stored.size; i++)
    values[i] = (uint8_t)(((stored.data[i] & mask) ^ sign) - sign);
  return values;
}

static Tensor decode_tensor(Context *ctx, const HloType *type, Bytes stored) {
  const DType dtype = type->dtype;
  if (dtype == DT_NONE)
    fail_as(ctx, FAILURE_UNSUPPORTED, "the type %s is not supported", type->name);
  shape_check(ctx, &type->shape);
  const int64_t count = shape_count(&type->shape);
  const size_t size = (size_t)dtype_size(dtype);
  if (dtype == DT_BOOL && stored.size == (size_t)(count + 7) / 8)
    return (Tensor){dtype, type->shape, unpacked_bools(ctx, stored, count)};
  const bool is_splat = stored.size != (size_t)count * size;
  if (is_splat && stored.size != size)
    mlir_damaged(ctx, "a constant's size does not match its shape");
  const Encoding encoding = {dtype == DT_C64 ? 4 : (int)size, .is_bool = dtype == DT_BOOL};
  return (Tensor){dtype, is_splat ? SCALAR_SHAPE : type->shape,
                  hlo_is_narrow(type) ? extended(ctx, stored, type)
                                      : native_numbers(ctx, stored, encoding)};
}

Tensor hlo_tensor(Context *ctx, HloAttribute *attribute) {
  if (attribute->tensor.dtype == DT_NONE)
    attribute->tensor = decode_tensor(ctx, attribute->type, attribute->stored);
  return attribute->tensor;
}

// Ops

#define CONVOLUTION(padding)                                                                       \
  "batch_group_count feature_group_count input_batch_dimension input_feature_dimension "           \
  "input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension "       \
  "kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension "        \
  "output_spatial_dimensions " padding " precision_config rhs_dilation window_reversal "           \
  "window_strides"
#define GATHER "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims "

// The attributes of each op are stored without their names, in the order of those. An op whose
// first version has none, or none that we read, is left out.
static const struct {
  const char *ops, *attributes;
} SCHEMAS[] = {
    {"batch_norm_inference_v1 batch_norm_training_v1", "epsilon feature_index"},
    {"broadcast_in_dim_v1", "broadcast_dimensions"},
    {"broadcast_v1", "broadcast_sizes"},
    {"call_v1", "callee"},
    {"cbrt_v2 cosine_v2 exponential_v2 exponential_minus_one_v2 log_v2 log_plus_one_v2 logistic_v2 "
     "rsqrt_v2 sine_v2 sqrt_v2 tan_v2 tanh_v2",
     "result_accuracy"},
    {"cholesky_v1", "lower"},
    {"compare_v1", "compare_type comparison_direction"},
    {"composite_v1 composite_v2", "composite_attributes decomposition name version"},
    {"concatenate_v1 get_dimension_size_v1", "dimension"},
    {"constant_v1", "value"},
    {"convolution_v1 dynamic_conv_v1", CONVOLUTION("padding")},
    {"custom_call_v1", "api_version backend_config call_target_name called_computations "
                       "has_side_effect operand_layouts output_operand_aliases result_layouts"},
    {"dot_general_v1", "lhs_batching_dimensions lhs_contracting_dimensions precision_config "
                       "rhs_batching_dimensions rhs_contracting_dimensions"},
    {"dot_general_v2",
     "accumulation_type allow_imprecise_accumulation lhs_batching_dimensions lhs_component_count "
     "lhs_contracting_dimensions lhs_precision_type num_primitive_operations precision_config "
     "rhs_batching_dimensions rhs_component_count rhs_contracting_dimensions rhs_precision_type"},
    {"dynamic_broadcast_in_dim_v1",
     "broadcast_dimensions known_expanding_dimensions known_nonexpanding_dimensions"},
    {"dynamic_conv_v2", CONVOLUTION("")},
    {"dynamic_gather_v1", GATHER "start_index_map"},
    {"dynamic_gather_v2",
     GATHER "operand_batching_dims start_index_map start_indices_batching_dims"},
    {"dynamic_iota_v1 iota_v1", "iota_dimension"},
    {"dynamic_slice_v1", "slice_sizes"},
    {"fft_v1", "fft_length fft_type"},
    {"func_v1", "arg_attrs function_type res_attrs sym_name sym_visibility"},
    {"gather_v1", GATHER "slice_sizes start_index_map"},
    {"gather_v2",
     GATHER "operand_batching_dims slice_sizes start_index_map start_indices_batching_dims"},
    {"pad_v1", "edge_padding_high edge_padding_low interior_padding"},
    {"reduce_precision_v1", "exponent_bits mantissa_bits"},
    {"reduce_v1 reverse_v1", "dimensions"},
    {"reduce_window_v1",
     "base_dilations padding window_dilations window_dimensions window_strides"},
    {"rng_bit_generator_v1", "rng_algorithm"},
    {"scatter_v1", "index_vector_dim indices_are_sorted inserted_window_dims "
                   "scatter_dims_to_operand_dims unique_indices update_window_dims"},
    {"scatter_v2", "index_vector_dim indices_are_sorted input_batching_dims inserted_window_dims "
                   "scatter_dims_to_operand_dims scatter_indices_batching_dims unique_indices "
                   "update_window_dims"},
    {"select_and_scatter_v1", "padding window_dimensions window_strides"},
    {"slice_v1", "limit_indices start_indices strides"},
    {"sort_v1", "dimension is_stable"},
    {"transpose_v1", "permutation"},
    {"triangular_solve_v1", "left_side lower transpose_a unit_diagonal"},
};

static bool lists(const char *words, const char *word) {
  const size_t size = strlen(word);
  for (const char *at = words; size && (at = strstr(at, word)); at++)
    if ((at == words || at[-1] == ' ') && (!at[size] || at[size] == ' '))
      return true;
  return false;
}

OpSchema mlir_op_schema(Context *ctx, const char *dialect, const char *name) {
  OpSchema schema = {.type = format(ctx, "%s.%s", dialect, name)};
  if (!string_equal(dialect, "vhlo"))
    return schema;
  for (int i = 0; i < COUNT_OF(SCHEMAS); i++)
    if (lists(SCHEMAS[i].ops, name))
      schema.attributes = split(ctx, SCHEMAS[i].attributes, " ");
  if (schema.attributes.count || ends_with(name, "_v1"))
    schema.type = string_from(ctx, name, strlen(name) - strlen("_v1"));
  return schema;
}
