// ingot._native: the public C API as Python objects. ingot/_native.pyi describes them.
//
// It keeps to Python's stable ABI and reads arrays through the buffer protocol, so that one build
// serves every version of Python and of NumPy.
#ifndef INGOT_PYTHON_NATIVE_H
#define INGOT_PYTHON_NATIVE_H

#define Py_LIMITED_API 0x030b0000
#include <Python.h>
#include <stdbool.h>

#include "ingot/ingot.h"

enum { MOST_AXES = 64 }; // NumPy's limit

// A loaded model. Its entries share an arena, so whoever uses any of them holds the lock.
typedef struct {
  PyObject base;
  ingot_module *module;
  PyThread_type_lock lock;
  int generation; // of the process that loaded it
} Module;

extern PyType_Spec job_spec, module_spec, caller_spec;
extern PyTypeObject *module_type;
extern PyObject *numpy_empty, *numpy_array_type;
extern int fork_generation;

bool caller_prepare(void);

PyObject *module_wrap(ingot_module *module); // takes it over, even if it fails
void module_lock(Module *self);
void module_unlock(Module *self);
// Unlocks the module, and raises what the entry's last call failed with.
PyObject *module_fail(Module *self, const ingot_module *entry, ingot_status status,
                      const char *hint);
ingot_module *module_entry(Module *self, int index); // null, with an exception, if there is none

// Sets the exception for the status, and returns null.
PyObject *raise_status(ingot_status status, PyObject *message); // takes the message over
PyObject *text_object(const char *text);                        // None for null
PyObject *shape_object(int rank, const int64_t *dims);
void dims_of_view(const Py_buffer *view, int64_t dims[MOST_AXES]);
void free_object(PyObject *object); // the end of a tp_dealloc

#endif
