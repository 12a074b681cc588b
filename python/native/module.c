// ingot_module, but for running it, which is in caller.c.
#include "native.h"

PyObject *module_wrap(ingot_module *module) {
  Module *self = (Module *)PyType_GenericAlloc(module_type, 0);
  if (!self) {
    ingot_module_free(module);
    return NULL;
  }
  self->module = module;
  self->generation = fork_generation;
  self->lock = PyThread_allocate_lock();
  if (self->lock)
    return (PyObject *)self;
  Py_DECREF(self);
  return PyErr_NoMemory();
}

// A forked process has none of the module's threads, and would wait for them for ever.
static void module_free(PyObject *object) {
  Module *self = (Module *)object;
  if (self->generation == fork_generation)
    ingot_module_free(self->module);
  if (self->lock)
    PyThread_free_lock(self->lock);
  free_object(object);
}

// The holder may be waiting for the GIL.
void module_lock(Module *self) {
  if (PyThread_acquire_lock(self->lock, NOWAIT_LOCK))
    return;
  PyThreadState *thread = PyEval_SaveThread();
  PyThread_acquire_lock(self->lock, WAIT_LOCK);
  PyEval_RestoreThread(thread);
}

void module_unlock(Module *self) { PyThread_release_lock(self->lock); }

PyObject *module_fail(Module *self, const ingot_module *entry, ingot_status status,
                      const char *hint) {
  PyObject *message = PyUnicode_FromFormat("%s%s", ingot_module_message(entry), hint);
  module_unlock(self);
  return raise_status(status, message);
}

ingot_module *module_entry(Module *self, int index) {
  ingot_module *entry = ingot_module_entry(self->module, index);
  if (!entry)
    PyErr_SetString(PyExc_IndexError, "there is no such entry");
  return entry;
}

// A list of what `item` makes of each index.
static PyObject *listed(int count, PyObject *(*item)(ingot_module *, int kind, int index),
                        ingot_module *entry, int kind) {
  PyObject *list = PyList_New(count);
  for (int i = 0; list && i < count; i++) {
    PyObject *made = item(entry, kind, i);
    if (!made || PyList_SetItem(list, i, made) < 0)
      Py_CLEAR(list);
  }
  return list;
}

static PyObject *size_name(ingot_module *entry, int input, int axis) {
  return text_object(ingot_module_size_name(entry, input, axis));
}

static PyObject *port_fields(ingot_module *entry, int role, int index) {
  const ingot_port *port = ingot_module_port(entry, (ingot_role)role, index);
  void *storage = role == INGOT_VARIABLE ? ingot_module_variable(entry, index) : NULL;
  return Py_BuildValue("NNiNNdLN", text_object(port->name), text_object(port->alias),
                       (int)port->type, shape_object(port->rank, port->dims),
                       listed(port->rank, size_name, entry, role == INGOT_INPUT ? index : -1),
                       port->scale, (long long)port->zero_point, PyLong_FromVoidPtr(storage));
}

static PyObject *ports(PyObject *self, PyObject *arguments) {
  int index, role;
  ingot_module *entry =
      PyArg_ParseTuple(arguments, "ii", &index, &role) ? module_entry((Module *)self, index) : NULL;
  return entry ? listed(ingot_module_port_count(entry, (ingot_role)role), port_fields, entry, role)
               : NULL;
}

static PyObject *entry_key(ingot_module *module, int Py_UNUSED(kind), int index) {
  return text_object(ingot_module_key(ingot_module_entry(module, index)));
}

static PyObject *keys(PyObject *self, PyObject *Py_UNUSED(arguments)) {
  ingot_module *module = ((Module *)self)->module;
  return listed(ingot_module_entry_count(module), entry_key, module, 0);
}

static ingot_module *entry_argument(PyObject *self, PyObject *arguments) {
  int index;
  return PyArg_ParseTuple(arguments, "i", &index) ? module_entry((Module *)self, index) : NULL;
}

static PyObject *facts(PyObject *self, PyObject *arguments) {
  const ingot_facts *all = ingot_module_facts(entry_argument(self, arguments));
  return all ? Py_BuildValue("sinnndN", all->cpu, all->threads, (Py_ssize_t)all->arena_bytes,
                             (Py_ssize_t)all->state_bytes, (Py_ssize_t)all->weight_bytes,
                             all->flops, text_object(all->gpu))
             : NULL;
}

static PyObject *source_name(ingot_module *entry, int kernel, int index) {
  return text_object(ingot_module_kernel(entry, kernel)->source_names[index]);
}

static PyObject *kernel_fields(ingot_module *entry, int Py_UNUSED(kind), int index) {
  const ingot_kernel *kernel = ingot_module_kernel(entry, index);
  return Py_BuildValue("NNddLd", text_object(kernel->description),
                       listed(kernel->source_count, source_name, entry, index), kernel->flops,
                       kernel->bytes, (long long)kernel->calls, kernel->seconds);
}

static PyObject *kernels(PyObject *self, PyObject *arguments) {
  ingot_module *entry = entry_argument(self, arguments);
  if (!entry)
    return NULL;
  module_lock((Module *)self);
  PyObject *list = listed(ingot_module_kernel_count(entry), kernel_fields, entry, 0);
  module_unlock((Module *)self);
  return list;
}

static PyObject *reset(PyObject *object, PyObject *Py_UNUSED(arguments)) {
  Module *self = (Module *)object;
  module_lock(self);
  PyThreadState *thread = PyEval_SaveThread();
  ingot_module_reset(self->module);
  module_unlock(self);
  PyEval_RestoreThread(thread);
  return Py_NewRef(Py_None);
}

static PyObject *use_weights(PyObject *object, PyObject *arguments) {
  Module *self = (Module *)object;
  const char *path;
  if (!PyArg_ParseTuple(arguments, "y", &path))
    return NULL;
  module_lock(self);
  PyThreadState *thread = PyEval_SaveThread();
  const ingot_status status = ingot_module_use_weights(self->module, path);
  PyEval_RestoreThread(thread);
  if (status != INGOT_OK)
    return module_fail(self, self->module, status, "");
  module_unlock(self);
  return Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {{"keys", keys, METH_NOARGS, NULL},
                                {"ports", ports, METH_VARARGS, NULL},
                                {"facts", facts, METH_VARARGS, NULL},
                                {"kernels", kernels, METH_VARARGS, NULL},
                                {"reset", reset, METH_NOARGS, NULL},
                                {"use_weights", use_weights, METH_VARARGS, NULL},
                                {0}};

static PyType_Slot slots[] = {{Py_tp_dealloc, module_free}, {Py_tp_methods, methods}, {0}};

PyType_Spec module_spec = {"ingot._native.Module", sizeof(Module), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
