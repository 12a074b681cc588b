#include "place/work.h"

#include <ctype.h>
#include <math.h>

#include "base/text.h"

typedef enum {
  KIND_OF_ELEMENTS, // one operation for each element of its largest tensor
  KIND_OF_NAME,     // only gives its input another shape or name
  KIND_OF_LOOKUP,   // reads no more than it writes
  KIND_OF_CONV,
  KIND_OF_ONNX_CONV,            // its filter is [out, in, K...]
  KIND_OF_ONNX_TRANSPOSED_CONV, // and this one's [in, out, K...]
  KIND_OF_DEPTHWISE,
  KIND_OF_TRANSPOSED_CONV,
  KIND_OF_MATMUL,
  KIND_OF_EINSUM,
  KIND_OF_WEIGHTS, // each row of its first input meets each of its matrices
} OpKind;

static const struct {
  const char *key;
  OpKind kind;
} KINDS[] = {
    {"RESHAPE", KIND_OF_NAME},
    {"DYNAMICRESHAPE", KIND_OF_NAME},
    {"BROADCASTINDIM", KIND_OF_NAME},
    {"DYNAMICBROADCASTINDIM", KIND_OF_NAME},
    {"SQUEEZE", KIND_OF_NAME},
    {"EXPANDDIMS", KIND_OF_NAME},
    {"UNSQUEEZE", KIND_OF_NAME},
    {"FLATTEN", KIND_OF_NAME},
    {"IDENTITY", KIND_OF_NAME},
    {"IDENTITYN", KIND_OF_NAME},
    {"STOPGRADIENT", KIND_OF_NAME},
    {"GATHER", KIND_OF_LOOKUP},
    {"DYNAMICGATHER", KIND_OF_LOOKUP},
    {"DYNAMICSLICE", KIND_OF_LOOKUP},
    {"GATHERV2", KIND_OF_LOOKUP},
    {"GATHERND", KIND_OF_LOOKUP},
    {"RESOURCEGATHER", KIND_OF_LOOKUP},
    {"EMBEDDINGLOOKUP", KIND_OF_LOOKUP},
    {"SLICE", KIND_OF_LOOKUP},
    {"STRIDEDSLICE", KIND_OF_LOOKUP},
    {"CONV2D", KIND_OF_CONV},
    {"CONV3D", KIND_OF_CONV},
    {"FUSEDCONV2D", KIND_OF_CONV},
    {"CONV", KIND_OF_ONNX_CONV},
    {"CONVINTEGER", KIND_OF_ONNX_CONV},
    {"QLINEARCONV", KIND_OF_ONNX_CONV},
    {"CONVTRANSPOSE", KIND_OF_ONNX_TRANSPOSED_CONV},
    {"DEPTHWISECONV2D", KIND_OF_DEPTHWISE},
    {"DEPTHWISECONV2DNATIVE", KIND_OF_DEPTHWISE},
    {"TRANSPOSECONV", KIND_OF_TRANSPOSED_CONV},
    {"CONV3DTRANSPOSE", KIND_OF_TRANSPOSED_CONV},
    {"CONV2DBACKPROPINPUT", KIND_OF_TRANSPOSED_CONV},
    {"CONV3DBACKPROPINPUTV2", KIND_OF_TRANSPOSED_CONV},
    {"MATMUL", KIND_OF_MATMUL},
    {"FUSEDMATMUL", KIND_OF_MATMUL},
    {"FULLYCONNECTED", KIND_OF_MATMUL},
    {"BATCHMATMUL", KIND_OF_MATMUL},
    {"BATCHMATMULV2", KIND_OF_MATMUL},
    {"BATCHMATMULV3", KIND_OF_MATMUL},
    {"GEMM", KIND_OF_MATMUL},
    {"MATMULINTEGER", KIND_OF_MATMUL},
    {"QLINEARMATMUL", KIND_OF_MATMUL},
    {"EINSUM", KIND_OF_EINSUM},
    {"LSTM", KIND_OF_WEIGHTS},
    {"GRU", KIND_OF_WEIGHTS},
    {"RNN", KIND_OF_WEIGHTS},
    {"SVDF", KIND_OF_WEIGHTS},
    {"UNIDIRECTIONALSEQUENCELSTM", KIND_OF_WEIGHTS},
    {"UNIDIRECTIONALSEQUENCERNN", KIND_OF_WEIGHTS},
    {"BIDIRECTIONALSEQUENCELSTM", KIND_OF_WEIGHTS},
    {"BIDIRECTIONALSEQUENCERNN", KIND_OF_WEIGHTS},
};

const char *op_type_key(Context *ctx, const char *type) {
  Text key = text_new(ctx);
  for (; *type; type++)
    if (*type != '_')
      text_append(&key, &(char){(char)toupper((unsigned char)*type)}, 1);
  return text_string(&key);
}

static OpKind kind_of(Context *ctx, const SourceOp *op) {
  const char *key = op_type_key(ctx, op->type);
  for (int i = 0; i < COUNT_OF(KINDS); i++)
    if (string_equal(key, KINDS[i].key))
      return KINDS[i].kind;
  return KIND_OF_ELEMENTS;
}

// Negative axes count from the end.
static double dim(const SourceTensor *tensor, int axis) {
  axis += axis < 0 ? tensor->shape.rank : 0;
  return axis >= 0 && axis < tensor->shape.rank ? fmax(1, (double)tensor->shape.dims[axis]) : 1;
}

double source_elements(const SourceTensor *tensor) {
  double count = 1;
  for (int axis = 0; axis < tensor->shape.rank; axis++)
    count *= tensor->shape.dims[axis] == 0 ? 0 : dim(tensor, axis);
  return fmin(count, (double)INT64_MAX);
}

double source_bytes(const SourceTensor *tensor) {
  return tensor->dtype == DT_NONE ? 0 : source_elements(tensor) * dtype_size(tensor->dtype);
}

bool source_is_quantized(const SourceTensor *tensor) {
  return tensor->dtype == DT_I8 || tensor->dtype == DT_U8 || tensor->dtype == DT_I16;
}

const char *source_type_string(Context *ctx, const SourceTensor *tensor) {
  if (tensor->dtype == DT_NONE)
    return "?";
  return tensor->is_unranked ? dtype_name(tensor->dtype)
                             : type_string(ctx, tensor->dtype, &tensor->shape);
}

static const SourceTensor *tensor_at(const SourceGraph *graph, const Indices *tensors, int i) {
  static const SourceTensor ABSENT = {.shape = {.rank = 1}};
  return i < tensors->count && tensors->items[i] >= 0 ? &graph->tensors.items[tensors->items[i]]
                                                      : &ABSENT;
}

bool op_is_constant(const SourceGraph *graph, const SourceOp *op) {
  for (int i = 0; i < op->outputs.count; i++)
    if (!tensor_at(graph, &op->outputs, i)->is_constant)
      return false;
  return op->outputs.count > 0;
}

const char *inference_type_name(InferenceType type) {
  return protobuf_c_enum_descriptor_get_value(&inference_type__descriptor, (int)type)->name;
}

static InferenceType inference_type(const SourceGraph *graph, const SourceOp *op) {
  bool has_float = false, has_int8 = false, has_uint8 = false;
  for (int i = 0; i < op->inputs.count; i++) {
    const DType dtype = tensor_at(graph, &op->inputs, i)->dtype;
    has_float |= dtype != DT_NONE && dtype_is_float(dtype);
    has_int8 |= dtype == DT_I8 || dtype == DT_I16;
    has_uint8 |= dtype == DT_U8;
  }
  if (!has_int8 && !has_uint8)
    return INFERENCE_TYPE__FLOAT;
  if (has_float)
    return INFERENCE_TYPE__HYBRID;
  if (has_int8 && has_uint8)
    return INFERENCE_TYPE__MIXED;
  return has_int8 ? INFERENCE_TYPE__QUANTIZED_INT8 : INFERENCE_TYPE__QUANTIZED_UINT8;
}

// Products of BxMxK and BxKxN take the same work whichever of them is transposed.
static double matmul_products(double left, double right, double result, double batch) {
  return sqrt(left * right * result / batch);
}

static double shared_batch(const SourceTensor *left, const SourceTensor *right) {
  double batch = 1;
  for (int axis = -3; - axis <= left->shape.rank; axis--)
    batch *= fmin(dim(left, axis), dim(right, axis));
  return batch;
}

static double weights_products(const SourceGraph *graph, const SourceOp *op) {
  const SourceTensor *rows = tensor_at(graph, &op->inputs, 0);
  double weights = 0;
  for (int i = 1; i < op->inputs.count; i++) {
    const SourceTensor *input = tensor_at(graph, &op->inputs, i);
    const bool is_matrix = input->shape.rank == 2 || input->shape.rank == 3; // or one each way
    weights += input->is_constant && is_matrix ? source_elements(input) : 0;
  }
  return source_elements(rows) / dim(rows, -1) * weights;
}

// Multiply-adds.
static double products(const SourceGraph *graph, const SourceOp *op, OpKind kind,
                       bool outputs_first) {
  const SourceTensor *x = tensor_at(graph, &op->inputs, 0);
  const SourceTensor *y = tensor_at(graph, &op->inputs, starts_with(op->type, "QLinear") ? 3 : 1);
  const double result = source_elements(tensor_at(graph, &op->outputs, 0));
  switch (kind) {
  case KIND_OF_CONV:
    return result * source_elements(y) / dim(y, outputs_first && y->shape.rank == 4 ? 0 : -1);
  case KIND_OF_ONNX_CONV:
    return result * source_elements(y) / dim(y, 0);
  case KIND_OF_ONNX_TRANSPOSED_CONV:
    return source_elements(x) * source_elements(y) / dim(y, 0);
  case KIND_OF_DEPTHWISE:
    return result * dim(y, outputs_first) * dim(y, outputs_first + 1);
  case KIND_OF_TRANSPOSED_CONV:
    return source_elements(tensor_at(graph, &op->inputs, 2)) * source_elements(y) / dim(y, -1);
  case KIND_OF_MATMUL:
    return matmul_products(source_elements(x), source_elements(y), result, shared_batch(x, y));
  case KIND_OF_EINSUM:
    return matmul_products(source_elements(x), source_elements(y), result,
                           y->is_constant ? 1 : dim(tensor_at(graph, &op->outputs, 0), 0));
  case KIND_OF_WEIGHTS:
    return weights_products(graph, op);
  default:
    return result * op->terms;
  }
}

static void count_tensors(const SourceGraph *graph, const Indices *tensors, Work *work) {
  for (int i = 0; i < tensors->count; i++) {
    work->flops = fmax(work->flops, source_elements(tensor_at(graph, tensors, i)));
    work->bytes += source_bytes(tensor_at(graph, tensors, i));
  }
}

Work op_work(Context *ctx, const SourceModel *model, const SourceGraph *graph, const SourceOp *op) {
  Work work = {.type = inference_type(graph, op)};
  const OpKind kind = kind_of(ctx, op);
  if (kind == KIND_OF_NAME)
    return work;
  count_tensors(graph, &op->outputs, &work);
  count_tensors(graph, kind == KIND_OF_LOOKUP ? &op->outputs : &op->inputs, &work);
  const double multiply_adds = products(graph, op, kind, model->filters_lead_with_outputs);
  if (multiply_adds > 0)
    work.flops = 2 * multiply_adds;
  return work;
}
