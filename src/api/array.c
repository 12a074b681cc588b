#include "api/array.h"

#include <string.h>

#include "inspect/numpy_print.h"
#include "ir/sample.h"

struct ingot_arrays {
  Context *ctx;
  Array(ingot_array) list;
};

ingot_array public_array(Context *ctx, const NamedTensor *array) {
  const Shape *shape = &array->tensor.shape;
  return (ingot_array){array->name, public_type(array->tensor.dtype), shape->rank,
                       duplicate(ctx, shape->dims, sizeof shape->dims), array->tensor.data};
}

NamedTensor internal_array(Context *ctx, const ingot_array *array) {
  if (!array || internal_type(array->type) == DT_NONE || array->rank < 0 ||
      (array->rank && !array->dims))
    fail_as(ctx, FAILURE_USAGE, "an array needs a type and a shape");
  Tensor tensor = {.dtype = internal_type(array->type), .data = array->data};
  for (int i = 0; i < array->rank; i++)
    shape_append(ctx, &tensor.shape, array->dims[i]);
  shape_check(ctx, &tensor.shape);
  if (!tensor.data && shape_count(&tensor.shape))
    fail_as(ctx, FAILURE_USAGE, "the values of an array are null");
  return (NamedTensor){array->name ? array->name : "", tensor};
}

typedef struct {
  ArrayReader *read;
  const char *path;
  ingot_arrays **result;
} Reading;

static void read_arrays(Action *action, void *argument) {
  const Reading *reading = argument;
  if (!reading->path || !reading->result)
    fail_as(action->ctx, FAILURE_USAGE, "reading arrays needs a path and a place to store them");
  NamedTensors found = reading->read(action, reading->path);
  ingot_arrays *arrays = NEW(action->ctx, ingot_arrays);
  arrays->ctx = action->ctx;
  for (int i = 0; i < found.count; i++)
    PUSH(action->ctx, &arrays->list, public_array(action->ctx, &found.items[i]));
  action->keeps_context = true;
  *reading->result = arrays;
}

ingot_status job_read_arrays(ingot_job *job, ArrayReader *read, const char *path,
                             ingot_arrays **arrays) {
  if (arrays)
    *arrays = NULL;
  return job_perform(job, read_arrays, &(Reading){read, path, arrays});
}

static NamedTensors read_numpy(const Action *action, const char *path) {
  NumpyFile file = numpy_open(action->ctx, path, file_read(action->ctx, path));
  return numpy_arrays(action->ctx, &file);
}

ingot_status ingot_arrays_read(ingot_job *job, const char *path, ingot_arrays **arrays) {
  return job_read_arrays(job, read_numpy, path, arrays);
}

int ingot_arrays_count(const ingot_arrays *arrays) { return arrays ? arrays->list.count : 0; }

const ingot_array *ingot_arrays_items(const ingot_arrays *arrays) {
  return arrays ? arrays->list.items : NULL;
}

void ingot_arrays_free(ingot_arrays *arrays) {
  if (arrays)
    context_destroy(arrays->ctx);
}

typedef struct {
  const char *path;
  int count;
  const ingot_array *arrays;
} Writing;

static void write_arrays(Action *action, void *argument) {
  Context *ctx = action->ctx;
  const Writing *writing = argument;
  if (!writing->path || writing->count < 0 || (writing->count && !writing->arrays))
    fail_as(ctx, FAILURE_USAGE, "writing arrays needs a path and the arrays");
  bool is_npy = ends_with(writing->path, ".npy");
  if (is_npy && writing->count != 1)
    fail(ctx, "%s: a .npy file holds one array, and there are %d\nhint: name a .npz", writing->path,
         writing->count);
  NamedTensor *arrays = NEW_ARRAY(ctx, NamedTensor, writing->count);
  for (int i = 0; i < writing->count; i++)
    arrays[i] = internal_array(ctx, &writing->arrays[i]);
  Output *file = output_open(ctx, writing->path);
  if (is_npy)
    npy_write(ctx, file, &arrays[0].tensor);
  else
    npz_write(ctx, file, arrays, writing->count);
  outputs_commit(&file, 1);
}

ingot_status ingot_arrays_write(ingot_job *job, const char *path, int count,
                                const ingot_array *arrays) {
  return job_perform(job, write_arrays, &(Writing){path, count, arrays});
}

static void print_array(Action *action, void *argument) {
  Context *ctx = action->ctx;
  NamedTensor array = internal_array(ctx, argument);
  TfTensor values = tensor_to_tf(&array.tensor);
  text_printf(&action->text, "%s: %s\n%s\n", array.name,
              type_string(ctx, array.tensor.dtype, &array.tensor.shape),
              numpy_string(ctx, &values, &NUMPY_DEFAULTS));
}

ingot_status ingot_array_print(ingot_job *job, const ingot_array *array) {
  return job_perform(job, print_array, (void *)array);
}

typedef struct {
  const ingot_port *port;
  void *buffer;
  const ingot_array *array;
  uint32_t seed;
} Filling;

static Tensor tensor_to_fill(Context *ctx, const Filling *filling) {
  const ingot_port *port = filling->port;
  if (!port)
    fail_as(ctx, FAILURE_USAGE, "the port is null");
  ingot_array view = {port->name, port->type, port->rank, port->dims, filling->buffer};
  return internal_array(ctx, &view).tensor;
}

// Floats are rounded. Anything else must keep its value.
static bool convert_values(const Tensor *from, DType dtype, void *to) {
  if (from->dtype == DT_C64 || dtype == DT_C64)
    return false;
  if (from->dtype == DT_F64 && dtype == DT_F32) { // what NumPy gives unasked, so worth a loop
    for (int64_t i = 0, count = shape_count(&from->shape); i < count; i++)
      ((float *)to)[i] = (float)((const double *)from->data)[i];
    return true;
  }
  bool is_exact = true;
  for (int64_t i = 0, count = shape_count(&from->shape); i < count; i++) {
    double value = element_as_double(from->dtype, from->data, i);
    if (dtype_is_float(from->dtype) || dtype_is_float(dtype))
      element_set_double(dtype, to, i, value);
    else
      element_set_int(dtype, to, i, element_as_int(from->dtype, from->data, i));
    is_exact &= element_as_double(dtype, to, i) == value;
  }
  return is_exact || dtype_is_float(dtype);
}

static void fill(Action *action, void *argument) {
  Context *ctx = action->ctx;
  const Filling *filling = argument;
  const ingot_port *port = filling->port;
  Tensor wanted = tensor_to_fill(ctx, filling), given = internal_array(ctx, filling->array).tensor;
  const char *mismatch = format(ctx, "'%s': expected %s, found %s", port->name,
                                type_string(ctx, wanted.dtype, &wanted.shape),
                                type_string(ctx, given.dtype, &given.shape));
  if (!shape_equal(&given.shape, &wanted.shape))
    fail(ctx, "%s", mismatch);
  if (port->scale != 0 && dtype_is_float(given.dtype))
    fail(ctx, "%s\nhint: it is quantised: pass round(x / %.9g) + %lld", mismatch, port->scale,
         (long long)port->zero_point);
  if (given.dtype != wanted.dtype && !convert_values(&given, wanted.dtype, filling->buffer))
    fail(ctx, "%s, whose values do not fit", mismatch);
  if (given.dtype == wanted.dtype && port->bytes)
    memcpy(filling->buffer, given.data, port->bytes);
}

ingot_status ingot_port_fill(ingot_job *job, const ingot_port *port, const ingot_array *array,
                             void *buffer) {
  return job_perform(job, fill, &(Filling){port, buffer, .array = array});
}

static void make_up(Action *action, void *argument) {
  const Filling *filling = argument;
  Tensor wanted = tensor_to_fill(action->ctx, filling);
  if (filling->port->bytes)
    memset(filling->buffer, 0, filling->port->bytes);
  sample_values(wanted.dtype, &wanted.shape, filling->port->scale != 0, filling->seed,
                filling->buffer);
}

ingot_status ingot_port_make_up(ingot_job *job, const ingot_port *port, uint32_t seed,
                                void *buffer) {
  return job_perform(job, make_up, &(Filling){port, buffer, .seed = seed});
}
