/* The module, the catalog, and errors in both directions. */
#include "extension.h"

struct package package;

PyObject *exception_of(int status)
{
    return PyObject_CallFunction(package.error, "ssK", feed_status_name(status),
                                 feed_error_message(), (unsigned long long)feed_error_tag());
}

PyObject *raise_status(int status)
{
    PyObject *error = PyErr_Occurred() ? NULL : exception_of(status);
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

static int fail_at(int usual, int64_t position)
{
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback)
        PyException_SetTraceback(exception, traceback);
    PyObject *failure =
        PyObject_CallFunction(package.failure, "OiL", exception, usual, (long long)position);
    Py_XDECREF(type);
    Py_XDECREF(exception);
    Py_XDECREF(traceback);

    int status = FEED_ERR_STOPPED;
    const char *message = "a Python function raised an exception that could not be described";
    unsigned long long tag = 0;
    if (!failure || !PyArg_ParseTuple(failure, "iyK", &status, &message, &tag))
        PyErr_Clear();
    feed_error_set(status, message, tag);
    Py_XDECREF(failure);
    return status;
}

int fail_from_exception(int usual)
{
    return fail_at(usual, INT64_MAX);
}

int fail_row_from_exception(const feed_row *row)
{
    return fail_at(FEED_ERR_BAD_ROW, feed_row_position(row));
}

PyObject *none_result(int status)
{
    return status ? raise_status(status) : Py_NewRef(Py_None);
}

PyObject *text_result(int status, char *text)
{
    if (status)
        return raise_status(status);
    PyObject *result = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape");
    feed_free(text);
    return result;
}

int unwrap(PyObject *capsule, const char *name, void *out)
{
    void *pointer = PyCapsule_GetPointer(capsule, name);
    memcpy(out, (const void *)&pointer, sizeof pointer);
    return pointer != NULL;
}

void append(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item))
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *describe_option(const feed_option *option)
{
    PyObject *choices = PyList_New(0);
    for (size_t i = 0; choices && option->choices && option->choices[i]; i++)
        append(&choices, PyUnicode_FromString(option->choices[i]));
    return Py_BuildValue("ssiziiNz", option->name, option->help, option->type, option->def,
                         option->required, option->min_items, choices, option->keyword);
}

static PyObject *describe_entry(const feed_entry *entry)
{
    PyObject *options = PyList_New(0);
    for (size_t i = 0; options && feed_entry_option(entry, i); i++)
        append(&options, describe_option(feed_entry_option(entry, i)));
    return Py_BuildValue("sssiN", feed_kind_name(entry->kind), entry->name, entry->summary,
                         entry->takes, options);
}

static PyObject *catalog(PyObject *module, PyObject *args)
{
    PyObject *entries = PyList_New(0);
    for (size_t i = 0; entries && feed_catalog_entry(i); i++)
        append(&entries, describe_entry(feed_catalog_entry(i)));
    return entries;
}

static PyObject *resolve(PyObject *module, PyObject *args)
{
    const char *folder, *path;
    char *resolved;
    if (!PyArg_ParseTuple(args, "yy", &folder, &path))
        return NULL;
    int status = feed_option_path(*folder ? folder : NULL, path, &resolved);
    if (status)
        return raise_status(status);
    PyObject *result = PyBytes_FromString(resolved);
    feed_free(resolved);
    return result;
}

static PyObject *quote(PyObject *module, PyObject *args)
{
    const char *text;
    char *quoted = NULL;
    if (!PyArg_ParseTuple(args, "y", &text))
        return NULL;
    int status = feed_option_quote(text, &quoted);
    return text_result(status, quoted);
}

static PyObject *connect(PyObject *module, PyObject *args)
{
    if (!PyArg_ParseTuple(args, "OOOOOOO", &package.array_type, &package.as_array,
                          &package.to_parts, &package.from_json, &package.nest, &package.error,
                          &package.failure))
        return NULL;
    Py_INCREF(args); /* for good, and with it the functions */
    return Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
    METHOD(catalog), METHOD(quote), METHOD(resolve), METHOD(connect), {0}};

#define ADD_STATUS(name, value, summary) || PyModule_AddIntConstant(module, #name, value)

PyMODINIT_FUNC PyInit__core(void);
PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "feedline._core", NULL, -1, methods};
    PyObject *module = PyModule_Create(&definition);
    if (!module)
        return NULL;
    if (threads_init() || values_init() || PyModule_AddFunctions(module, thread_methods) ||
        PyModule_AddFunctions(module, allocator_methods) ||
        PyModule_AddFunctions(module, storage_methods) ||
        PyModule_AddFunctions(module, chat_methods) ||
        PyModule_AddFunctions(module, dataset_methods) ||
        PyModule_AddFunctions(module, loader_methods) ||
        PyModule_AddFunctions(module, process_methods) ||
#ifdef Py_GIL_DISABLED
        PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED) ||
#endif
#ifdef FEED_WITH_TRAINER
        PyModule_AddFunctions(module, trainer_methods) ||
#endif
        PyModule_AddIntMacro(module, WAIT_SLICE_MS) ||
        PyModule_AddStringConstant(module, "version", feed_version()) FEED_STATUS_LIST(ADD_STATUS))
        Py_CLEAR(module);
    return module;
}
