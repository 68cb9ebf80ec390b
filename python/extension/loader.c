/* Loaders. The capsule has no destructor: the Python object around it calls loader_free(). */
#include "extension.h"

#define LOADER "feedline.loader"

static int loader_arg(PyObject *capsule, void *loader)
{
    return unwrap(capsule, LOADER, loader);
}

static PyObject *loader_open(PyObject *module, PyObject *args)
{
    feed_dataset *data;
    const char *options;
    if (!PyArg_ParseTuple(args, "O&y", dataset_arg, &data, &options))
        return NULL;
    feed_loader *loader = NULL;
    int status;
    WITHOUT_GIL(status = feed_loader_open(data, options, &loader));
    PyObject *capsule = status ? raise_status(status) : PyCapsule_New(loader, LOADER, NULL);
    if (!capsule)
        feed_loader_free(loader);
    return capsule;
}

/* The next batch as a dict, and its ticket. At the end of an epoch it gives None, and notes that in
 * the list `ended` before any signal's handler can run. */
static PyObject *loader_peek(PyObject *module, PyObject *args)
{
    feed_loader *loader;
    PyObject *ended;
    if (!PyArg_ParseTuple(args, "O&O", loader_arg, &loader, &ended))
        return NULL;
    feed_row *batch;
    uint64_t ticket;
    int status = FEED_ERR_TIMEOUT;
    while (status == FEED_ERR_TIMEOUT) {
        if (PyErr_CheckSignals())
            return NULL;
        WITHOUT_GIL(status = feed_loader_peek(loader, WAIT_SLICE_MS, &batch, &ticket));
    }
    if (status == FEED_END)
        return PyList_Append(ended, Py_True) ? NULL : Py_NewRef(Py_None);
    if (status)
        return raise_status(status);
    PyObject *dict = row_to_dict(batch, false);
    PyObject *peeked =
        dict ? Py_BuildValue("NNK", dict, row_members(batch), (unsigned long long)ticket) : NULL;
    feed_row_free(batch);
    return peeked;
}

/* Gives what `peek` makes of the next batch, or None. The batch counts as delivered only once no
 * more Python code, and so no signal's handler, can run before the loop has it. */
static PyObject *loader_next(PyObject *module, PyObject *args)
{
    feed_loader *loader;
    PyObject *peek;
    if (!PyArg_ParseTuple(args, "O&O", loader_arg, &loader, &peek))
        return NULL;
    for (;;) {
        PyObject *pair = PyObject_CallNoArgs(peek), *batch;
        unsigned long long ticket;
        if (!pair || pair == Py_None)
            return pair;
        if (!PyArg_ParseTuple(pair, "OK", &batch, &ticket) || PyErr_CheckSignals()) {
            Py_DECREF(pair);
            return NULL;
        }
        int status = feed_loader_accept(loader, ticket);
        batch = status ? NULL : Py_NewRef(batch);
        Py_DECREF(pair);
        if (status != FEED_ERR_TIMEOUT)
            return status ? raise_status(status) : batch;
    }
}

static PyObject *act(PyObject *args, int (*action)(feed_loader *))
{
    feed_loader *loader;
    if (!PyArg_ParseTuple(args, "O&", loader_arg, &loader))
        return NULL;
    int status;
    WITHOUT_GIL(status = action(loader));
    return none_result(status);
}

static int cancel(feed_loader *loader)
{
    feed_loader_cancel(loader);
    return FEED_OK;
}

static PyObject *loader_begin(PyObject *module, PyObject *args)
{
    return act(args, feed_loader_begin);
}

static PyObject *loader_cancel(PyObject *module, PyObject *args)
{
    return act(args, cancel);
}

static PyObject *loader_close(PyObject *module, PyObject *args)
{
    return act(args, feed_loader_close);
}

static void destroy(void *loader)
{
    feed_loader_free(loader);
}

static PyObject *loader_free(PyObject *module, PyObject *args)
{
    feed_loader *loader;
    PyObject *owner;
    if (!PyArg_ParseTuple(args, "O&O", loader_arg, &loader, &owner))
        return NULL;
    WITHOUT_GIL(feed_loader_cancel(loader));
    destroy_safely(destroy, loader, owner);
    return Py_NewRef(Py_None);
}

static PyObject *loader_length(PyObject *module, PyObject *args)
{
    feed_loader *loader;
    if (!PyArg_ParseTuple(args, "O&", loader_arg, &loader))
        return NULL;
    return PyLong_FromLongLong(feed_loader_length(loader));
}

static PyObject *loader_epoch(PyObject *module, PyObject *args)
{
    feed_loader *loader;
    if (!PyArg_ParseTuple(args, "O&", loader_arg, &loader))
        return NULL;
    int64_t epoch;
    WITHOUT_GIL(epoch = feed_loader_epoch(loader));
    return epoch < 0 ? raise_status(FEED_ERR_FORKED) : PyLong_FromLongLong(epoch);
}

static PyObject *loader_set_epoch(PyObject *module, PyObject *args)
{
    feed_loader *loader;
    long long epoch;
    if (!PyArg_ParseTuple(args, "O&L", loader_arg, &loader, &epoch))
        return NULL;
    int status;
    WITHOUT_GIL(status = feed_loader_set_epoch(loader, epoch));
    return none_result(status);
}

static PyObject *loader_save(PyObject *module, PyObject *args)
{
    feed_loader *loader;
    if (!PyArg_ParseTuple(args, "O&", loader_arg, &loader))
        return NULL;
    char *state = NULL;
    int status;
    WITHOUT_GIL(status = feed_loader_save(loader, &state));
    return text_result(status, state);
}

static PyObject *loader_restore(PyObject *module, PyObject *args)
{
    feed_loader *loader;
    const char *state;
    if (!PyArg_ParseTuple(args, "O&s", loader_arg, &loader, &state))
        return NULL;
    int status;
    WITHOUT_GIL(status = feed_loader_restore(loader, state));
    return none_result(status);
}

static PyObject *steer(PyObject *args, int (*change)(feed_loader *, const char *, int))
{
    feed_loader *loader;
    const char *stage;
    int workers, status;
    if (!PyArg_ParseTuple(args, "O&zi", loader_arg, &loader, &stage, &workers))
        return NULL;
    WITHOUT_GIL(status = change(loader, stage, workers));
    return none_result(status);
}

static PyObject *loader_set_workers(PyObject *module, PyObject *args)
{
    return steer(args, feed_loader_set_workers);
}

static PyObject *loader_add_workers(PyObject *module, PyObject *args)
{
    return steer(args, feed_loader_add_workers);
}

static PyObject *loader_workers(PyObject *module, PyObject *args)
{
    feed_loader *loader;
    const char *stage;
    int workers, status;
    if (!PyArg_ParseTuple(args, "O&z", loader_arg, &loader, &stage))
        return NULL;
    WITHOUT_GIL(status = feed_loader_workers(loader, stage, &workers));
    return status ? raise_status(status) : PyLong_FromLong(workers);
}

static PyObject *loader_add_hook(PyObject *module, PyObject *args)
{
    feed_loader *loader;
    const char *stage;
    PyObject *function;
    long long every;
    if (!PyArg_ParseTuple(args, "O&zOL", loader_arg, &loader, &stage, &function, &every))
        return NULL;
    feed_hook hook = {call_hook, function, NULL, every};
    int status;
    WITHOUT_GIL(status = feed_loader_add_hook(loader, stage, hook));
    return none_result(status);
}

static PyObject *loader_set_allocator(PyObject *module, PyObject *args)
{
    feed_loader *loader;
    PyObject *function;
    if (!PyArg_ParseTuple(args, "O&O", loader_arg, &loader, &function))
        return NULL;
    return none_result(feed_loader_set_allocator(loader, allocator_of(function)));
}

PyObject *stats_result(int status, feed_stats *stats, bool table)
{
    if (status)
        return raise_status(status);
    char *text = NULL;
    status = table ? feed_stats_table(stats, &text) : feed_stats_json(stats, &text);
    feed_stats_free(stats);
    return text_result(status, text);
}

static PyObject *loader_stats(PyObject *module, PyObject *args)
{
    feed_loader *loader;
    int recent, workers, table, status;
    if (!PyArg_ParseTuple(args, "O&ppp", loader_arg, &loader, &recent, &workers, &table))
        return NULL;
    feed_stats *stats = NULL;
    feed_span span =
        (recent ? FEED_SPAN_RECENT : FEED_SPAN_RUN) | (workers ? FEED_SPAN_EACH_WORKER : 0);
    WITHOUT_GIL(status = feed_loader_stats(loader, span, &stats));
    return stats_result(status, stats, table);
}

/* Leaves in *user the list of the files, or NULL with an exception set for the calling thread. */
static int collect_paths(const feed_records_progress *progress, void *user)
{
    PyObject **paths = (PyObject **)user;
    PyGILState_STATE gil;
    if (!progress->done || python_enter(&gil))
        return FEED_OK;
    for (size_t i = 0; *paths && i < progress->file_count; i++)
        append(paths, PyUnicode_DecodeFSDefault(progress->paths[i]));
    python_leave(gil);
    return FEED_OK;
}

typedef int writer(feed_loader *, const char *, const char *, feed_records_watcher, void *);

static PyObject *write_files(PyObject *args, writer *write)
{
    feed_loader *loader;
    const char *path, *options;
    if (!PyArg_ParseTuple(args, "O&yy", loader_arg, &loader, &path, &options))
        return NULL;
    PyObject *paths = PyList_New(0);
    if (!paths)
        return NULL;
    int status;
    WITHOUT_GIL(status = write(loader, path, options, collect_paths, (void *)&paths));
    if (!status)
        return paths;
    Py_XDECREF(paths);
    return raise_status(status);
}

static PyObject *write_records(PyObject *module, PyObject *args)
{
    return write_files(args, feed_records_write);
}

static PyObject *write_export(PyObject *module, PyObject *args)
{
    return write_files(args, feed_export_write);
}

static PyObject *write_vocabulary(PyObject *module, PyObject *args)
{
    feed_loader *loader;
    const char *path, *options;
    if (!PyArg_ParseTuple(args, "O&yy", loader_arg, &loader, &path, &options))
        return NULL;
    int status;
    int64_t size;
    WITHOUT_GIL(status = feed_vocabulary_write(loader, path, options, NULL, NULL, &size));
    return status ? raise_status(status) : PyLong_FromLongLong(size);
}

static PyObject *loader_describe(PyObject *module, PyObject *args)
{
    feed_loader *loader;
    const char *options;
    if (!PyArg_ParseTuple(args, "O&y", loader_arg, &loader, &options))
        return NULL;
    int status;
    char *json = NULL;
    WITHOUT_GIL(status = feed_loader_describe(loader, options, NULL, NULL, &json));
    return text_result(status, json);
}

PyMethodDef loader_methods[] = {
    METHOD(loader_peek),
    METHOD(loader_next),
    METHOD(loader_open),
    METHOD(loader_begin),
    METHOD(loader_cancel),
    METHOD(loader_close),
    METHOD(loader_free),
    METHOD(loader_length),
    METHOD(loader_epoch),
    METHOD(loader_set_epoch),
    METHOD(loader_save),
    METHOD(loader_restore),
    METHOD(loader_set_workers),
    METHOD(loader_add_workers),
    METHOD(loader_workers),
    METHOD(loader_add_hook),
    METHOD(loader_stats),
    METHOD(write_records),
    METHOD(write_vocabulary),
    METHOD(loader_set_allocator),
    METHOD(loader_describe),
    METHOD(write_export),
    {0},
};
