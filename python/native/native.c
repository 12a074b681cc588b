// The extension module itself, and what its types share.
#include "native.h"

#include <string.h>

PyTypeObject *module_type;
PyObject *numpy_empty, *numpy_array_type;
int fork_generation;
static PyObject *error_for;

PyObject *text_object(const char *text) {
  return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace")
              : Py_NewRef(Py_None);
}

PyObject *raise_status(ingot_status status, PyObject *message) {
  PyObject *error = PyObject_CallFunction(error_for, "iN", (int)status, message);
  if (error)
    PyErr_SetObject((PyObject *)Py_TYPE(error), error);
  Py_XDECREF(error);
  return NULL;
}

PyObject *shape_object(int rank, const int64_t *dims) {
  PyObject *shape = PyTuple_New(rank);
  for (int axis = 0; shape && axis < rank; axis++) {
    PyObject *dim = PyLong_FromLongLong(dims[axis]);
    if (!dim || PyTuple_SetItem(shape, axis, dim) < 0)
      Py_CLEAR(shape);
  }
  return shape;
}

void dims_of_view(const Py_buffer *view, int64_t dims[MOST_AXES]) {
  for (int axis = 0; axis < view->ndim; axis++)
    dims[axis] = view->shape[axis];
}

void free_object(PyObject *object) {
  PyTypeObject *type = Py_TYPE(object);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
  Py_DECREF(type);
}

static PyObject *option_at(PyObject *Py_UNUSED(self), PyObject *arguments) {
  int index;
  if (!PyArg_ParseTuple(arguments, "i", &index))
    return NULL;
  const ingot_option *row = ingot_option_at(index);
  return row ? Py_BuildValue("sszsNN", row->name, row->group, row->argument, row->help,
                             PyBool_FromLong(row->repeats), PyBool_FromLong(row->is_on_by_default))
             : Py_NewRef(Py_None);
}

static PyObject *type_name(PyObject *Py_UNUSED(self), PyObject *arguments) {
  int type;
  return PyArg_ParseTuple(arguments, "i", &type) ? text_object(ingot_type_name((ingot_type)type))
                                                 : NULL;
}

static PyObject *note_fork(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(arguments)) {
  fork_generation++;
  return Py_NewRef(Py_None);
}

static PyObject *imported(const char *module_name, const char *name) {
  PyObject *module = PyImport_ImportModule(module_name);
  PyObject *found = module ? PyObject_GetAttrString(module, name) : NULL;
  Py_XDECREF(module);
  return found;
}

// The type lasts as long as the process.
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
  PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
  return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

static bool fill_module(PyObject *module) {
  error_for = imported("ingot._errors", "error_for");
  numpy_empty = error_for ? imported("numpy", "empty") : NULL;
  numpy_array_type = numpy_empty ? imported("numpy", "ndarray") : NULL;
  module_type = numpy_array_type ? add_type(module, &module_spec) : NULL;
  return module_type && caller_prepare() && add_type(module, &job_spec) &&
         add_type(module, &caller_spec) &&
         PyModule_AddStringConstant(module, "version", ingot_version()) == 0;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
  static PyMethodDef functions[] = {{"option_at", option_at, METH_VARARGS, NULL},
                                    {"type_name", type_name, METH_VARARGS, NULL},
                                    {"note_fork", note_fork, METH_NOARGS, NULL},
                                    {0}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "ingot._native", .m_size = -1,
                                   .m_methods = functions};
  PyObject *module = PyModule_Create(&definition);
  if (module && !fill_module(module))
    Py_CLEAR(module);
  return module;
}
