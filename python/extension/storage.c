/* Storages that Python objects stand behind. See _storage.py for their three functions. */
#include "extension.h"

enum { STAT, READ, LIST };

typedef int (*answer_taker)(PyObject *answer, void *user);

static int ask(PyObject *functions, int which, const char *path, uint64_t offset, size_t size,
               answer_taker take, void *user)
{
    PyGILState_STATE gil;
    int status = python_enter(&gil);
    if (status)
        return status;
    PyObject *function = PyTuple_GetItem(functions, which), *name = PyUnicode_DecodeFSDefault(path);
    PyObject *answer = which == READ
                           ? PyObject_CallFunction(function, "NKn", name,
                                                   (unsigned long long)offset, (Py_ssize_t)size)
                           : PyObject_CallFunction(function, "N", name);
    int code;
    const char *message;
    if (answer && PyTuple_Check(answer) && PyArg_ParseTuple(answer, "is", &code, &message))
        status = feed_error_set(code, message, 0);
    else if (answer && !PyErr_Occurred())
        status = take(answer, user);
    if (PyErr_Occurred())
        status = fail_from_exception(FEED_ERR_STOPPED);
    Py_XDECREF(answer);
    python_leave(gil);
    return status;
}

typedef struct {
    feed_storage_visitor visit;
    void *listing;
} visiting;

static int take_entries(PyObject *entries, void *user)
{
    const visiting *to = user;
    int status = FEED_OK;
    for (Py_ssize_t i = 0; !status && i < PyList_Size(entries); i++) {
        const char *name;
        int is_folder;
        unsigned long long size, version;
        status =
            PyArg_ParseTuple(PyList_GetItem(entries, i), "ypKK", &name, &is_folder, &size, &version)
                ? to->visit(name, &(feed_storage_entry){is_folder, size, version}, to->listing)
                : FEED_ERR_STOPPED;
    }
    return status;
}

static int keep_entry(const char *name, const feed_storage_entry *entry, void *kept)
{
    *(feed_storage_entry *)kept = *entry;
    return FEED_OK;
}

static int call_stat(const char *path, feed_storage_entry *entry, void *functions)
{
    return ask(functions, STAT, path, 0, 0, take_entries, &(visiting){keep_entry, entry});
}

static int call_list(const char *folder, feed_storage_visitor visit, void *listing, void *functions)
{
    return ask(functions, LIST, folder, 0, 0, take_entries, &(visiting){visit, listing});
}

typedef struct {
    void *data;
    size_t size;
} room;

static int take_bytes(PyObject *bytes, void *user)
{
    const room *to = user;
    if (PyBytes_Size(bytes) != (Py_ssize_t)to->size)
        return feed_error_set(FEED_ERR_IO,
                              "the file system gave more or fewer bytes than were asked for", 0);
    memcpy(to->data, PyBytes_AsString(bytes), to->size);
    return FEED_OK;
}

static int call_read(const char *path, void *data, size_t size, uint64_t offset, void *functions)
{
    return ask(functions, READ, path, offset, size, take_bytes, &(room){data, size});
}

static PyObject *storage_register(PyObject *module, PyObject *args)
{
    const char *scheme;
    PyObject *functions;
    if (!PyArg_ParseTuple(args, "sO!", &scheme, &PyTuple_Type, &functions))
        return NULL;
    int status = feed_storage_register(
        scheme, (feed_storage_driver){call_stat, call_read, call_list, functions});
    if (!status)
        Py_INCREF(functions); /* for good */
    return none_result(status);
}

PyMethodDef storage_methods[] = {METHOD(storage_register), {0}};
