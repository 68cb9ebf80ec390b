/* Batches in memory that a Python function gives, such as PyTorch's pinned blocks. */
#include "extension.h"

#include <stdatomic.h>

/* Releasing may not wait for the GIL, so it only lists the address, for released() to report. */
typedef struct release {
    struct release *next;
    void *memory;
} release;

static _Atomic(release *) releases;

static void *allocate(size_t size, void *function)
{
    PyGILState_STATE gil;
    if (python_enter(&gil))
        return NULL;
    PyObject *address = PyObject_CallFunction(function, "n", (Py_ssize_t)size);
    void *memory = address ? PyLong_AsVoidPtr(address) : NULL;
    Py_XDECREF(address);
    if (PyErr_Occurred())
        PyErr_WriteUnraisable(function);
    python_leave(gil);
    return memory;
}

static void note_release(void *memory, void *function)
{
    release *note = malloc(sizeof *note);
    if (!note)
        return; /* the block stays allocated */
    *note = (release){releases, memory};
    while (!atomic_compare_exchange_weak(&releases, &note->next, note))
        continue;
}

feed_allocator allocator_of(PyObject *function)
{
    return (feed_allocator){allocate, note_release, function};
}

static PyObject *released(PyObject *module, PyObject *args)
{
    PyObject *addresses = PyList_New(0);
    for (release *note = atomic_exchange(&releases, NULL), *next; note; note = next) {
        next = note->next;
        if (addresses)
            append(&addresses, PyLong_FromVoidPtr(note->memory));
        free(note);
    }
    return addresses;
}

PyMethodDef allocator_methods[] = {METHOD(released), {0}};
