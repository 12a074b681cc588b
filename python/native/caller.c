// Calling an entry of a module: the one path whose speed matters.
//
// It takes arrays that the model can read where they lie, and has the model write into new ones.
// Any other call goes to the subclass's _conform(), which converts the arrays or says what is
// wrong.
#include <string.h>

#include "native.h"

typedef struct {
  PyObject *name, *dtype;
  PyObject *shape;  // of an output, as it last was
  int64_t *dims;    // the same
  size_t alignment; // of an input
  int port;
} Slot;

typedef struct {
  PyObject base;
  Module *module;
  ingot_module *entry;
  int input_count, output_count;
  Slot *slots; // the inputs, in the order of arguments, then the outputs
  bool is_finished_in_python;
} Caller;

// What one call holds. Arrays and views go by slot, and buffers by port.
typedef struct {
  Py_buffer *views;
  PyObject **arrays;
  void **buffers;
  int held;
} Call;

static struct { PyObject *dtype, *conform, *finish, *resize; } attributes;

bool caller_prepare(void) {
  attributes.dtype = PyUnicode_InternFromString("dtype");
  attributes.conform = PyUnicode_InternFromString("_conform");
  attributes.finish = PyUnicode_InternFromString("_finish");
  attributes.resize = PyUnicode_InternFromString("resize");
  return attributes.dtype && attributes.conform && attributes.finish && attributes.resize;
}

static void let_go(Call *call) {
  while (call->held > 0) {
    PyBuffer_Release(&call->views[--call->held]);
    Py_DECREF(call->arrays[call->held]);
  }
}

static bool hold(Call *call, PyObject *array, int flags) {
  if (PyObject_GetBuffer(array, &call->views[call->held], flags) < 0)
    return false;
  call->arrays[call->held++] = Py_NewRef(array);
  return true;
}

static bool hold_input(Call *call, const Slot *slot, PyObject *array) {
  if (!array || (PyObject *)Py_TYPE(array) != numpy_array_type)
    return false;
  PyObject *dtype = PyObject_GetAttr(array, attributes.dtype);
  const bool has_type = dtype && PyObject_RichCompareBool(dtype, slot->dtype, Py_EQ) == 1;
  Py_XDECREF(dtype);
  if (!has_type || !hold(call, array, PyBUF_ND))
    return false;
  call->buffers[slot->port] = call->views[call->held - 1].buf;
  return (uintptr_t)call->buffers[slot->port] % slot->alignment == 0;
}

// Leaves no exception, and on failure holds nothing.
static bool hold_inputs(const Caller *self, Call *call, PyObject *arguments, PyObject *keywords) {
  const Py_ssize_t placed = PyTuple_Size(arguments);
  bool fits = placed + (keywords ? PyDict_Size(keywords) : 0) == self->input_count;
  for (int i = 0; fits && i < self->input_count; i++)
    fits = hold_input(call, &self->slots[i],
                      i < placed ? PyTuple_GetItem(arguments, i)
                                 : PyDict_GetItemWithError(keywords, self->slots[i].name));
  if (!fits) {
    PyErr_Clear();
    let_go(call);
  }
  return fits;
}

static bool hold_conformed(Caller *self, Call *call, PyObject *arguments, PyObject *keywords) {
  PyObject *arrays = PyObject_CallMethodObjArgs((PyObject *)self, attributes.conform, arguments,
                                                keywords ? keywords : Py_None, NULL);
  const bool fits = arrays && PyTuple_Check(arrays) && hold_inputs(self, call, arrays, NULL);
  if (arrays && !fits)
    PyErr_SetString(PyExc_SystemError, "the converted arrays do not fit the model");
  Py_XDECREF(arrays);
  return fits;
}

static ingot_status set_shapes(const Caller *self, const Call *call) {
  ingot_status status = INGOT_OK;
  for (int i = 0; status == INGOT_OK && i < self->input_count; i++) {
    int64_t dims[MOST_AXES];
    dims_of_view(&call->views[i], dims);
    status = ingot_module_set_shape(self->entry, self->slots[i].port, call->views[i].ndim, dims);
  }
  return status;
}

// Returns whether the slot had another shape. The new one is null if memory ran out.
static bool update_shape(Slot *slot, const ingot_port *port) {
  const size_t bytes = (size_t)port->rank * sizeof *port->dims;
  if (slot->shape && memcmp(slot->dims, port->dims, bytes) == 0)
    return false;
  memcpy(slot->dims, port->dims, bytes);
  Py_XDECREF(slot->shape);
  slot->shape = shape_object(port->rank, port->dims);
  return true;
}

static bool hold_outputs(const Caller *self, Call *call) {
  for (int i = self->input_count; i < self->input_count + self->output_count; i++) {
    Slot *slot = &self->slots[i];
    update_shape(slot, ingot_module_output_room(self->entry, slot->port));
    PyObject *array =
        slot->shape ? PyObject_CallFunctionObjArgs(numpy_empty, slot->shape, slot->dtype, NULL)
                    : NULL;
    const bool is_held = array && hold(call, array, PyBUF_WRITABLE);
    Py_XDECREF(array);
    if (!is_held)
      return false;
    call->buffers[self->input_count + slot->port] = call->views[i].buf;
  }
  return true;
}

// For an output whose size the data decided. Its values come first, and nothing else refers to it.
static bool shrink(PyObject *array, PyObject *shape) {
  PyObject *resize = PyObject_GetAttr(array, attributes.resize);
  PyObject *arguments = resize ? PyTuple_Pack(1, shape) : NULL;
  PyObject *keywords = arguments ? Py_BuildValue("{sO}", "refcheck", Py_False) : NULL;
  PyObject *result = keywords ? PyObject_Call(resize, arguments, keywords) : NULL;
  Py_XDECREF(resize);
  Py_XDECREF(arguments);
  Py_XDECREF(keywords);
  Py_XDECREF(result);
  return result != NULL;
}

static PyObject *collect_outputs(const Caller *self, const Call *call) {
  PyObject *outputs = PyDict_New();
  for (int i = self->input_count; outputs && i < self->input_count + self->output_count; i++) {
    Slot *slot = &self->slots[i];
    const bool is_smaller =
        update_shape(slot, ingot_module_live_port(self->entry, INGOT_OUTPUT, slot->port));
    if ((is_smaller && !(slot->shape && shrink(call->arrays[i], slot->shape))) ||
        PyDict_SetItem(outputs, slot->name, call->arrays[i]) < 0)
      Py_CLEAR(outputs);
  }
  return outputs;
}

static PyObject *run(const Caller *self, Call *call) {
  module_lock(self->module);
  ingot_status status = set_shapes(self, call);
  if (status != INGOT_OK)
    return module_fail(self->module, self->entry, status,
                       "\nhint: shapes are chosen in ingot.load(): by `inputs`, `batch` or `feed`, "
                       "and `dim` lets one vary");
  PyObject *outputs = NULL;
  if (hold_outputs(self, call)) {
    PyThreadState *thread = PyEval_SaveThread();
    status = ingot_module_run(self->entry, (const void *const *)call->buffers,
                              call->buffers + self->input_count);
    PyEval_RestoreThread(thread);
    if (status != INGOT_OK)
      return module_fail(self->module, self->entry, status, "");
    outputs = collect_outputs(self, call);
  }
  module_unlock(self->module);
  return outputs;
}

static PyObject *caller_call(PyObject *object, PyObject *arguments, PyObject *keywords) {
  Caller *self = (Caller *)object;
  if (!self->entry)
    return PyErr_Format(PyExc_TypeError, "a model comes from ingot.load()");
  const size_t count = (size_t)self->input_count + (size_t)self->output_count;
  Call call = {.views = PyMem_Malloc(count * (sizeof(Py_buffer) + 2 * sizeof(void *)))};
  if (!call.views)
    return PyErr_NoMemory();
  call.arrays = (PyObject **)(call.views + count);
  call.buffers = (void **)(call.arrays + count);
  const bool has_inputs = hold_inputs(self, &call, arguments, keywords) ||
                          hold_conformed(self, &call, arguments, keywords);
  PyObject *outputs = has_inputs ? run(self, &call) : NULL;
  let_go(&call);
  PyMem_Free(call.views);
  if (!outputs || !self->is_finished_in_python)
    return outputs;
  PyObject *finished = PyObject_CallMethodObjArgs(object, attributes.finish, outputs, NULL);
  Py_DECREF(outputs);
  return finished;
}

static bool read_slot(Slot *slot, PyObject *fields) {
  PyObject *name, *dtype;
  int alignment;
  if (!PyArg_ParseTuple(fields, "iUOi", &slot->port, &name, &dtype, &alignment))
    return false;
  slot->name = Py_NewRef(name);
  slot->dtype = Py_NewRef(dtype);
  slot->alignment = (size_t)alignment;
  slot->dims = PyMem_New(int64_t, MOST_AXES);
  return slot->dims || PyErr_NoMemory();
}

static int caller_init(PyObject *object, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
  Caller *self = (Caller *)object;
  PyObject *module, *described;
  int index, is_finished_in_python;
  if (!PyArg_ParseTuple(arguments, "O!iOp", module_type, &module, &index, &described,
                        &is_finished_in_python))
    return -1;
  if (self->module) {
    PyErr_SetString(PyExc_TypeError, "a model is set up once");
    return -1;
  }
  self->module = (Module *)Py_NewRef(module);
  self->is_finished_in_python = is_finished_in_python;
  ingot_module *entry = module_entry(self->module, index);
  if (!entry)
    return -1;
  self->input_count = ingot_module_port_count(entry, INGOT_INPUT);
  self->output_count = ingot_module_port_count(entry, INGOT_OUTPUT);
  const int count = self->input_count + self->output_count;
  self->slots = PyMem_Calloc((size_t)count, sizeof(Slot));
  if (!self->slots) {
    PyErr_NoMemory();
    return -1;
  }
  for (int i = 0; i < count; i++) {
    PyObject *fields = PyList_GetItem(described, i);
    if (!fields || !read_slot(&self->slots[i], fields))
      return -1;
  }
  self->entry = entry;
  return 0;
}

static void caller_free(PyObject *object) {
  Caller *self = (Caller *)object;
  for (int i = 0; self->slots && i < self->input_count + self->output_count; i++) {
    Py_XDECREF(self->slots[i].name);
    Py_XDECREF(self->slots[i].dtype);
    Py_XDECREF(self->slots[i].shape);
    PyMem_Free(self->slots[i].dims);
  }
  PyMem_Free(self->slots);
  Py_XDECREF((PyObject *)self->module);
  free_object(object);
}

static PyType_Slot slots[] = {{Py_tp_new, PyType_GenericNew},
                              {Py_tp_init, caller_init},
                              {Py_tp_call, caller_call},
                              {Py_tp_dealloc, caller_free},
                              {0}};

PyType_Spec caller_spec = {"ingot._native.Caller", sizeof(Caller), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
