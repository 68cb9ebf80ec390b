/* Worker processes: the launcher, whose jobs are those of _launcher.py, and a process's loop. */
#include "extension.h"

static int open_job(const void *loader, void **job, void *make)
{
    PyGILState_STATE gil;
    int status = python_enter(&gil);
    if (status)
        return status;
    *job = PyObject_CallFunction(make, "N", PyLong_FromVoidPtr((void *)loader));
    status = *job ? FEED_OK : fail_from_exception(FEED_ERR_STOPPED);
    python_leave(gil);
    return status;
}

/* Calls a method of a job, and stores the number that it gives. */
static int call_job(void *job, uint64_t *number, const char *method, const char *format, ...)
{
    PyGILState_STATE gil;
    int status = python_enter(&gil);
    if (status)
        return status;
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *result = arguments ? PyObject_CallMethod(job, method, "O", arguments) : NULL;
    if (result && number)
        *number = PyLong_AsUnsignedLongLong(result);
    status = result ? FEED_OK : fail_from_exception(FEED_ERR_STOPPED);
    Py_XDECREF(result);
    Py_XDECREF(arguments);
    python_leave(gil);
    return status;
}

static void close_job(void *job)
{
    call_job(job, NULL, "close", "()");
    PyGILState_STATE gil;
    if (python_enter(&gil))
        return;
    Py_DECREF((PyObject *)job);
    python_leave(gil);
}

static int prepare_job(void *job, uint64_t round, uint64_t *version)
{
    return call_job(job, version, "prepare", "(K)", (unsigned long long)round);
}

static int start_process(void *job, feed_process_files files)
{
    return call_job(job, NULL, "start", "(iii)", files.socket, files.questions, files.answers);
}

static uint64_t adopt_cause(void *job, const void *data, size_t size)
{
    uint64_t tag = 0;
    call_job(job, &tag, "adopt_cause", "(y#)", data, (Py_ssize_t)size);
    return tag;
}

static PyObject *dataset_set_launcher(PyObject *module, PyObject *args)
{
    feed_dataset *data;
    PyObject *make;
    if (!PyArg_ParseTuple(args, "O&O", dataset_arg, &data, &make))
        return NULL;
    return none_result(feed_dataset_set_launcher(
        data, (feed_launcher){open_job, close_job, prepare_job, start_process, adopt_cause, make}));
}

typedef struct {
    const char *kind;
    PyObject *find; /* (the function's address in the program, the row's seed) -> the function */
    PyObject *pickle_cause, *cause;
    long long position; /* of the latest row */
} server;

static int call_function(const char *kind, PyObject *function, int64_t index, feed_row *row)
{
    if (!strcmp(kind, "sequence"))
        return call_sequence(index, row, function);
    if (!strcmp(kind, "filter"))
        return call_filter(row, function);
    return strcmp(kind, "flat_map") ? call_map(row, function) : call_flat_map(row, function);
}

static int serve_row(uintptr_t callback, int64_t index, feed_row *row, void *user)
{
    server *self = user;
    self->position = feed_row_position(row);
    PyGILState_STATE gil;
    int status = python_enter(&gil);
    if (status)
        return status;
    PyObject *function = PyObject_CallFunction(self->find, "KK", (unsigned long long)callback,
                                               (unsigned long long)feed_row_seed(row));
    status = function ? call_function(self->kind, function, index, row)
                      : fail_from_exception(FEED_ERR_STOPPED);
    Py_XDECREF(function);
    python_leave(gil);
    return status;
}

static const void *serve_cause(uint64_t tag, size_t *size, void *user)
{
    server *self = user;
    PyGILState_STATE gil;
    if (python_enter(&gil))
        return NULL;
    Py_XDECREF(self->cause);
    self->cause =
        PyObject_CallFunction(self->pickle_cause, "KL", (unsigned long long)tag, self->position);
    char *data = NULL;
    Py_ssize_t length = 0;
    if (!self->cause || PyBytes_AsStringAndSize(self->cause, &data, &length))
        PyErr_Clear(); /* the message still tells of it */
    *size = (size_t)length;
    python_leave(gil);
    return data;
}

static PyObject *serve(PyObject *module, PyObject *args)
{
    feed_process_files files;
    server self = {0};
    if (!PyArg_ParseTuple(args, "iiisOO", &files.socket, &files.questions, &files.answers,
                          &self.kind, &self.find, &self.pickle_cause))
        return NULL;
    int status;
    WITHOUT_GIL(status = feed_process_serve(files, (feed_server){serve_row, serve_cause, &self}));
    Py_XDECREF(self.cause);
    return none_result(status);
}

PyMethodDef process_methods[] = {METHOD(dataset_set_launcher), METHOD(serve), {0}};
