/* Models and their parts, whose handles are numbers, and executors. */
#include "extension.h"

#define EXECUTOR "feedline.executor"

static int handle_arg(PyObject *number, void *handle)
{
    *(feed_handle *)handle = PyLong_AsUnsignedLongLong(number);
    return !PyErr_Occurred();
}

static PyObject *handle_result(int status, feed_handle handle)
{
    return status ? raise_status(status) : PyLong_FromUnsignedLongLong(handle);
}

/* For a call with a timeout: whether it finished. */
static PyObject *wait_result(int status)
{
    return status && status != FEED_ERR_TIMEOUT ? raise_status(status) : PyBool_FromLong(!status);
}

static int optional_dataset_arg(PyObject *capsule, void *dataset)
{
    *(feed_dataset **)dataset = NULL;
    return capsule == Py_None || dataset_arg(capsule, dataset);
}

static int executor_arg(PyObject *capsule, void *executor)
{
    *(feed_executor **)executor = NULL;
    return capsule == Py_None || unwrap(capsule, EXECUTOR, executor);
}

/* Tells a callable how something ended, with None or the exception, and releases it. */
static void report_end(int status, void *function)
{
    PyGILState_STATE gil;
    if (python_enter(&gil))
        return;
    PyObject *error = status ? exception_of(status) : Py_NewRef(Py_None);
    PyObject *result = error ? PyObject_CallFunctionObjArgs(function, error, NULL) : NULL;
    if (!result)
        PyErr_WriteUnraisable(function);
    Py_XDECREF(result);
    Py_XDECREF(error);
    Py_DECREF((PyObject *)function);
    python_leave(gil);
}

static PyObject *create(PyObject *args, int (*make)(const char *, const char *, feed_handle *))
{
    const char *name, *options;
    if (!PyArg_ParseTuple(args, "sy", &name, &options))
        return NULL;
    feed_handle handle = 0;
    int status = make(name, options, &handle);
    return handle_result(status, handle);
}

static int create_model(const char *name, const char *options, feed_handle *model)
{
    return feed_model_create(options, model);
}

static PyObject *model_create(PyObject *module, PyObject *args)
{
    return create(args, create_model);
}

static PyObject *layer_create(PyObject *module, PyObject *args)
{
    return create(args, feed_layer_create);
}

static PyObject *optimizer_create(PyObject *module, PyObject *args)
{
    return create(args, feed_optimizer_create);
}

static PyObject *schedule_create(PyObject *module, PyObject *args)
{
    return create(args, feed_schedule_create);
}

/* Defines the Python function of feed_NAME(), which gives only a status. */
#define CALL_ON_HANDLE(name)                                    \
    static PyObject *name(PyObject *module, PyObject *args)     \
    {                                                           \
        feed_handle handle;                                     \
        if (!PyArg_ParseTuple(args, "O&", handle_arg, &handle)) \
            return NULL;                                        \
        int status;                                             \
        WITHOUT_GIL(status = feed_##name(handle));              \
        return none_result(status);                             \
    }

#define CALL_WITH(name, type, format)                                             \
    static PyObject *name(PyObject *module, PyObject *args)                       \
    {                                                                             \
        feed_handle handle;                                                       \
        type argument;                                                            \
        if (!PyArg_ParseTuple(args, "O&" format, handle_arg, &handle, &argument)) \
            return NULL;                                                          \
        int status;                                                               \
        WITHOUT_GIL(status = feed_##name(handle, argument));                      \
        return none_result(status);                                               \
    }

CALL_ON_HANDLE(model_compile)
CALL_ON_HANDLE(model_stop)
CALL_WITH(handle_set, const char *, "y")
CALL_WITH(model_run, const char *, "y")
CALL_WITH(model_save, const char *, "y")
CALL_WITH(model_set_learning_rate, double, "d")
CALL_WITH(model_append, unsigned long long, "K")
CALL_WITH(model_set_optimizer, unsigned long long, "K")
CALL_WITH(optimizer_set_schedule, unsigned long long, "K")

static PyObject *handle_get(PyObject *module, PyObject *args)
{
    feed_handle handle;
    const char *option;
    if (!PyArg_ParseTuple(args, "O&s", handle_arg, &handle, &option))
        return NULL;
    char *value = NULL;
    int status;
    WITHOUT_GIL(status = feed_handle_get(handle, option, &value));
    return text_result(status, value);
}

static PyObject *handle_entry(PyObject *module, PyObject *args)
{
    feed_handle handle;
    if (!PyArg_ParseTuple(args, "O&", handle_arg, &handle))
        return NULL;
    const feed_entry *entry;
    int status = feed_handle_entry(handle, &entry);
    return status ? raise_status(status)
                  : Py_BuildValue("ss", feed_kind_name(entry->kind), entry->name);
}

/* A part that belongs to another refuses, and goes with its owner. */
static void destroy_handle(void *handle)
{
    feed_handle_destroy(*(feed_handle *)handle);
    free(handle);
}

static PyObject *handle_free(PyObject *module, PyObject *args)
{
    feed_handle handle;
    PyObject *owner;
    if (!PyArg_ParseTuple(args, "O&O", handle_arg, &handle, &owner))
        return NULL;
    feed_handle *boxed = malloc(sizeof *boxed);
    if (!boxed)
        return PyErr_NoMemory();
    *boxed = handle;
    destroy_safely(destroy_handle, boxed, owner);
    return Py_NewRef(Py_None);
}

static PyObject *model_insert(PyObject *module, PyObject *args)
{
    feed_handle model, layer;
    const char *inputs, *outputs;
    if (!PyArg_ParseTuple(args, "O&O&ss", handle_arg, &model, handle_arg, &layer, &inputs,
                          &outputs))
        return NULL;
    int status;
    WITHOUT_GIL(status = feed_model_insert(model, layer, inputs, outputs));
    return none_result(status);
}

static PyObject *model_layers(PyObject *module, PyObject *args)
{
    feed_handle model, layer;
    if (!PyArg_ParseTuple(args, "O&", handle_arg, &model))
        return NULL;
    PyObject *layers = PyList_New(0);
    for (size_t i = 0; layers; i++) {
        int status = feed_model_layer(model, i, &layer);
        if (status == FEED_END)
            break;
        append(&layers, handle_result(status, layer));
    }
    return layers;
}

static PyObject *model_find_layer(PyObject *module, PyObject *args)
{
    feed_handle model, layer = 0;
    const char *name;
    if (!PyArg_ParseTuple(args, "O&s", handle_arg, &model, &name))
        return NULL;
    int status = feed_model_find_layer(model, name, &layer);
    return handle_result(status, layer);
}

static PyObject *model_set_dataset(PyObject *module, PyObject *args)
{
    feed_handle model;
    feed_dataset *data;
    const char *options;
    int role, status;
    if (!PyArg_ParseTuple(args, "O&iO&y", handle_arg, &model, &role, optional_dataset_arg, &data,
                          &options))
        return NULL;
    WITHOUT_GIL(status = feed_model_set_dataset(model, (feed_role)role, data, options));
    return none_result(status);
}

static PyObject *model_summary(PyObject *module, PyObject *args)
{
    feed_handle model;
    int detailed, status;
    if (!PyArg_ParseTuple(args, "O&p", handle_arg, &model, &detailed))
        return NULL;
    char *text = NULL;
    WITHOUT_GIL(status = feed_model_summary(model, detailed, &text));
    return text_result(status, text);
}

static PyObject *score_to_python(const feed_score *score)
{
    return Py_BuildValue("ddLL", score->loss, score->accuracy, (long long)score->rows,
                         (long long)score->bad_rows);
}

/* The function gives whether to go on. */
static int call_monitor(feed_handle model, const feed_progress *at, void *function)
{
    PyGILState_STATE gil;
    int status = python_enter(&gil);
    if (status)
        return status;
    PyObject *go_on = PyObject_CallFunction(
        function, "iLLLLddNNN", at->kind, (long long)at->epoch, (long long)at->epochs,
        (long long)at->step, (long long)at->steps, at->seconds, at->learning_rate,
        score_to_python(&at->train), score_to_python(&at->valid), PyBool_FromLong(at->best));
    if (go_on != Py_True)
        status = go_on ? FEED_END : fail_from_exception(FEED_ERR_STOPPED);
    Py_XDECREF(go_on);
    python_leave(gil);
    return status;
}

static PyObject *model_set_monitor(PyObject *module, PyObject *args)
{
    feed_handle model;
    PyObject *function;
    long long every;
    if (!PyArg_ParseTuple(args, "O&OL", handle_arg, &model, &function, &every))
        return NULL;
    feed_monitor monitor = {call_monitor, function, NULL, every};
    int status;
    WITHOUT_GIL(status = feed_model_set_monitor(model, monitor));
    return none_result(status);
}

static void run_done(feed_handle model, int status, void *function)
{
    report_end(status, function);
}

static PyObject *model_start(PyObject *module, PyObject *args)
{
    feed_handle model;
    const char *options;
    feed_executor *executor;
    PyObject *done;
    if (!PyArg_ParseTuple(args, "O&yO&O", handle_arg, &model, &options, executor_arg, &executor,
                          &done))
        return NULL;
    Py_INCREF(done);
    int status;
    WITHOUT_GIL(status = feed_model_start(model, options, executor, run_done, done));
    return none_result(status);
}

static PyObject *model_wait(PyObject *module, PyObject *args)
{
    feed_handle model;
    int timeout, status;
    if (!PyArg_ParseTuple(args, "O&i", handle_arg, &model, &timeout))
        return NULL;
    WITHOUT_GIL(status = feed_model_wait(model, timeout));
    return wait_result(status);
}

static PyObject *model_stats(PyObject *module, PyObject *args)
{
    feed_handle model;
    int table, status;
    if (!PyArg_ParseTuple(args, "O&p", handle_arg, &model, &table))
        return NULL;
    feed_stats *stats = NULL;
    WITHOUT_GIL(status = feed_model_stats(model, &stats));
    return stats_result(status, stats, table);
}

static PyObject *model_set_workers(PyObject *module, PyObject *args)
{
    feed_handle model;
    const char *stage;
    int workers, status;
    if (!PyArg_ParseTuple(args, "O&zi", handle_arg, &model, &stage, &workers))
        return NULL;
    WITHOUT_GIL(status = feed_model_set_workers(model, stage, workers));
    return none_result(status);
}

static PyObject *model_evaluate(PyObject *module, PyObject *args)
{
    feed_handle model;
    feed_dataset *data;
    const char *options;
    if (!PyArg_ParseTuple(args, "O&O&y", handle_arg, &model, optional_dataset_arg, &data, &options))
        return NULL;
    feed_score score;
    int status;
    WITHOUT_GIL(status = feed_model_evaluate(model, data, options, &score));
    return status ? raise_status(status) : score_to_python(&score);
}

static PyObject *outputs_result(int status, feed_row *outputs)
{
    PyObject *result = status ? raise_status(status) : row_to_dict(outputs, false);
    feed_row_free(outputs);
    return result;
}

static PyObject *model_predict(PyObject *module, PyObject *args)
{
    feed_handle model;
    PyObject *pairs;
    if (!PyArg_ParseTuple(args, "O&O!", handle_arg, &model, &PyList_Type, &pairs))
        return NULL;
    array_table *table = table_from_pairs(pairs);
    if (!table)
        return NULL;
    feed_row *outputs = NULL;
    int status;
    WITHOUT_GIL(status = feed_model_predict(model, table->columns, table->count, &outputs));
    table_free(table);
    return outputs_result(status, outputs);
}

static PyObject *model_predict_file(PyObject *module, PyObject *args)
{
    feed_handle model;
    const char *path;
    if (!PyArg_ParseTuple(args, "O&y", handle_arg, &model, &path))
        return NULL;
    feed_row *outputs = NULL;
    int status;
    WITHOUT_GIL(status = feed_model_predict_file(model, path, &outputs));
    return outputs_result(status, outputs);
}

static PyObject *model_prepare(PyObject *module, PyObject *args)
{
    feed_handle model;
    feed_dataset *data;
    const char *options;
    if (!PyArg_ParseTuple(args, "O&O&y", handle_arg, &model, dataset_arg, &data, &options))
        return NULL;
    feed_dataset_ref(data);
    int status;
    WITHOUT_GIL(status = feed_model_prepare(model, &data, options));
    return dataset_result(status, data);
}

static PyObject *model_classes(PyObject *module, PyObject *args)
{
    feed_handle model;
    if (!PyArg_ParseTuple(args, "O&", handle_arg, &model))
        return NULL;
    PyObject *names = PyList_New(0);
    for (size_t label = 0; names; label++) {
        char *name = NULL;
        int status;
        WITHOUT_GIL(status = feed_model_class_name(model, label, &name));
        if (status == FEED_END)
            break;
        append(&names, status ? raise_status(status) : PyUnicode_DecodeFSDefault(name));
        feed_free(name);
    }
    return names;
}

static PyObject *model_load(PyObject *module, PyObject *args)
{
    feed_handle model;
    const char *path, *except;
    if (!PyArg_ParseTuple(args, "O&ys", handle_arg, &model, &path, &except))
        return NULL;
    char *report = NULL;
    int status;
    WITHOUT_GIL(status = feed_model_load_except(model, path, except, &report));
    return text_result(status, report);
}

static PyObject *model_open(PyObject *module, PyObject *args)
{
    const char *path, *options;
    int whole, status;
    if (!PyArg_ParseTuple(args, "yyp", &path, &options, &whole))
        return NULL;
    feed_handle model = 0;
    WITHOUT_GIL(status = (whole ? feed_model_open : feed_model_open_layers)(path, options, &model));
    return handle_result(status, model);
}

static PyObject *spec_model(PyObject *module, PyObject *args)
{
    const char *path, *options;
    unsigned roles;
    if (!PyArg_ParseTuple(args, "yyI", &path, &options, &roles))
        return NULL;
    feed_spec *spec = NULL;
    feed_handle model = 0;
    int status;
    WITHOUT_GIL(status = feed_spec_read(path, &spec));
    if (!status)
        BUILDING(status = feed_spec_model(spec, options, roles, &model));
    PyObject *result = handle_result(status, model);
    feed_spec_free(spec);
    return result;
}

static PyObject *executor_create(PyObject *module, PyObject *args)
{
    int threaded;
    Py_ssize_t capacity;
    if (!PyArg_ParseTuple(args, "pn", &threaded, &capacity))
        return NULL;
    feed_executor *executor = NULL;
    int status = feed_executor_create(threaded ? FEED_EXECUTOR_THREADED : FEED_EXECUTOR_INLINE,
                                      (size_t)capacity, &executor);
    PyObject *capsule = status ? raise_status(status) : PyCapsule_New(executor, EXECUTOR, NULL);
    if (!capsule)
        feed_executor_free(executor);
    return capsule;
}

/* A job owns one callable, which is given None to run, or else why it will not. */
static int run_job(void *function)
{
    PyGILState_STATE gil;
    int status = python_enter(&gil);
    if (status)
        return status;
    PyObject *result = PyObject_CallFunctionObjArgs(function, Py_None, NULL);
    status = result ? FEED_OK : fail_from_exception(FEED_ERR_STOPPED);
    Py_XDECREF(result);
    Py_DECREF((PyObject *)function);
    python_leave(gil);
    return status;
}

static PyObject *executor_submit(PyObject *module, PyObject *args)
{
    feed_executor *executor;
    PyObject *function;
    int timeout, status;
    if (!PyArg_ParseTuple(args, "O&Oi", executor_arg, &executor, &function, &timeout))
        return NULL;
    feed_job job = {run_job, report_end, Py_NewRef(function)};
    WITHOUT_GIL(status = feed_executor_submit(executor, job, timeout));
    return wait_result(status);
}

static PyObject *executor_wait(PyObject *module, PyObject *args)
{
    feed_executor *executor;
    int timeout, status;
    if (!PyArg_ParseTuple(args, "O&i", executor_arg, &executor, &timeout))
        return NULL;
    WITHOUT_GIL(status = feed_executor_wait(executor, timeout));
    return wait_result(status);
}

static PyObject *act(PyObject *args, int (*action)(feed_executor *))
{
    feed_executor *executor;
    if (!PyArg_ParseTuple(args, "O&", executor_arg, &executor))
        return NULL;
    int status;
    WITHOUT_GIL(status = action(executor));
    return none_result(status);
}

static PyObject *executor_status(PyObject *module, PyObject *args)
{
    return act(args, feed_executor_status);
}

static PyObject *executor_clear(PyObject *module, PyObject *args)
{
    return act(args, feed_executor_clear);
}

static PyObject *executor_shutdown(PyObject *module, PyObject *args)
{
    return act(args, feed_executor_shutdown);
}

static void destroy_executor(void *executor)
{
    feed_executor_free(executor);
}

static PyObject *executor_free(PyObject *module, PyObject *args)
{
    feed_executor *executor;
    if (!PyArg_ParseTuple(args, "O&", executor_arg, &executor))
        return NULL;
    destroy_safely(destroy_executor, executor, Py_None);
    return Py_NewRef(Py_None);
}

PyMethodDef trainer_methods[] = {
    METHOD(model_create),
    METHOD(layer_create),
    METHOD(optimizer_create),
    METHOD(schedule_create),
    METHOD(handle_set),
    METHOD(handle_get),
    METHOD(handle_entry),
    METHOD(handle_free),
    METHOD(model_append),
    METHOD(model_insert),
    METHOD(model_layers),
    METHOD(model_find_layer),
    METHOD(model_set_optimizer),
    METHOD(optimizer_set_schedule),
    METHOD(model_set_dataset),
    METHOD(model_set_monitor),
    METHOD(model_compile),
    METHOD(model_summary),
    METHOD(model_run),
    METHOD(model_start),
    METHOD(model_wait),
    METHOD(model_stop),
    METHOD(model_stats),
    METHOD(model_set_workers),
    METHOD(model_evaluate),
    METHOD(model_predict),
    METHOD(model_save),
    METHOD(model_load),
    METHOD(model_open),
    METHOD(model_prepare),
    METHOD(model_predict_file),
    METHOD(model_classes),
    METHOD(model_set_learning_rate),
    METHOD(spec_model),
    METHOD(executor_create),
    METHOD(executor_submit),
    METHOD(executor_wait),
    METHOD(executor_status),
    METHOD(executor_clear),
    METHOD(executor_shutdown),
    METHOD(executor_free),
    {0},
};
