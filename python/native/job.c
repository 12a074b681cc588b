// ingot_job. Each belongs to one call of the package, so no two threads use one at once.
#include <string.h>

#include "native.h"

typedef struct {
  PyObject base;
  ingot_job *job;
  PyObject *listener;
} Job;

static void tell_listener(void *listener, ingot_event event, const char *text) {
  const PyGILState_STATE state = PyGILState_Ensure();
  PyObject *result = PyObject_CallFunction(listener, "iN", (int)event, text_object(text));
  if (!result)
    PyErr_WriteUnraisable(listener);
  Py_XDECREF(result);
  PyGILState_Release(state);
}

static PyObject *job_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
  PyObject *listener = NULL;
  Job *self =
      PyArg_ParseTuple(arguments, "|O", &listener) ? (Job *)PyType_GenericAlloc(type, 0) : NULL;
  if (!self)
    return NULL;
  self->job = ingot_job_new();
  self->listener = Py_XNewRef(listener);
  if (listener)
    ingot_job_listen(self->job, tell_listener, listener);
  return (PyObject *)self;
}

static void job_free(PyObject *object) {
  Job *self = (Job *)object;
  ingot_job_free(self->job);
  Py_XDECREF(self->listener);
  free_object(object);
}

static PyObject *outcome(PyObject *self, ingot_status status) {
  const ingot_job *job = ((Job *)self)->job;
  return status == INGOT_OK ? text_object(ingot_job_text(job))
                            : raise_status(status, text_object(ingot_job_message(job)));
}

static PyObject *job_set(PyObject *self, PyObject *arguments) {
  const char *option, *value;
  if (!PyArg_ParseTuple(arguments, "sy", &option, &value))
    return NULL;
  return outcome(self, ingot_job_set(((Job *)self)->job, option, value));
}

// An array with its name and type, as the library takes one.
typedef struct {
  Py_buffer view;
  int64_t dims[MOST_AXES];
  ingot_array array;
} Viewed;

static bool view_array(Viewed *viewed, PyObject *object, const char *name, int type, int flags) {
  if (PyObject_GetBuffer(object, &viewed->view, PyBUF_ND | flags) < 0)
    return false;
  dims_of_view(&viewed->view, viewed->dims);
  viewed->array =
      (ingot_array){name, (ingot_type)type, viewed->view.ndim, viewed->dims, viewed->view.buf};
  return true;
}

static PyObject *job_offer(PyObject *self, PyObject *arguments) {
  const char *name;
  int type;
  PyObject *array;
  Viewed given;
  if (!PyArg_ParseTuple(arguments, "siO", &name, &type, &array) ||
      !view_array(&given, array, name, type, 0))
    return NULL;
  const ingot_status status = ingot_job_offer_array(((Job *)self)->job, &given.array);
  PyBuffer_Release(&given.view);
  return outcome(self, status);
}

static PyObject *job_fill(PyObject *self, PyObject *arguments) {
  ingot_port port = {0};
  int port_type, source_type = INGOT_NO_TYPE;
  long long zero_point;
  unsigned seed;
  PyObject *target, *source = NULL;
  Viewed to, from;
  if (!PyArg_ParseTuple(arguments, "O(sidL)I|iO", &target, &port.name, &port_type, &port.scale,
                        &zero_point, &seed, &source_type, &source) ||
      !view_array(&to, target, port.name, port_type, PyBUF_WRITABLE))
    return NULL;
  port.type = to.array.type;
  port.rank = to.array.rank;
  port.dims = to.dims;
  port.bytes = (size_t)to.view.len;
  port.zero_point = zero_point;
  ingot_job *job = ((Job *)self)->job;
  PyObject *result = NULL;
  if (!source) {
    result = outcome(self, ingot_port_make_up(job, &port, seed, to.view.buf));
  } else if (view_array(&from, source, port.name, source_type, 0)) {
    result = outcome(self, ingot_port_fill(job, &port, &from.array, to.view.buf));
    PyBuffer_Release(&from.view);
  }
  PyBuffer_Release(&to.view);
  return result;
}

static const struct {
  const char *name;
  ingot_status (*with_path)(ingot_job *job, const char *path);
  ingot_status (*alone)(ingot_job *job);
} ACTIONS[] = {
    {"compile", .with_path = ingot_compile},
    {"report", .with_path = ingot_report},
    {"show", .alone = ingot_show},
    {"signatures", .alone = ingot_list_signatures},
    {"tensors", .alone = ingot_list_tensors},
};

static PyObject *job_act(PyObject *self, PyObject *arguments) {
  const char *name, *path = NULL;
  if (!PyArg_ParseTuple(arguments, "s|y", &name, &path))
    return NULL;
  for (size_t i = 0; i < sizeof ACTIONS / sizeof *ACTIONS; i++) {
    if (strcmp(ACTIONS[i].name, name) != 0)
      continue;
    ingot_job *job = ((Job *)self)->job;
    PyThreadState *thread = PyEval_SaveThread();
    const ingot_status status =
        ACTIONS[i].alone ? ACTIONS[i].alone(job) : ACTIONS[i].with_path(job, path);
    PyEval_RestoreThread(thread);
    return outcome(self, status);
  }
  return PyErr_Format(PyExc_ValueError, "there is no action '%s'", name);
}

static PyObject *job_load(PyObject *self, PyObject *Py_UNUSED(arguments)) {
  ingot_module *module;
  PyThreadState *thread = PyEval_SaveThread();
  const ingot_status status = ingot_load(((Job *)self)->job, &module);
  PyEval_RestoreThread(thread);
  return status == INGOT_OK ? module_wrap(module) : outcome(self, status);
}

static PyMethodDef methods[] = {
    {"set", job_set, METH_VARARGS, NULL},   {"offer", job_offer, METH_VARARGS, NULL},
    {"fill", job_fill, METH_VARARGS, NULL}, {"act", job_act, METH_VARARGS, NULL},
    {"load", job_load, METH_NOARGS, NULL},  {0}};

static PyType_Slot slots[] = {
    {Py_tp_new, job_new}, {Py_tp_dealloc, job_free}, {Py_tp_methods, methods}, {0}};

PyType_Spec job_spec = {"ingot._native.Job", sizeof(Job), 0, Py_TPFLAGS_DEFAULT, slots};
