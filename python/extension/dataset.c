/* Datasets and transforms. */
#include "extension.h"

#define DATASET "feedline.dataset"
#define TRANSFORM "feedline.transform"

static void drop_dataset(PyObject *capsule)
{
    feed_dataset_unref(PyCapsule_GetPointer(capsule, DATASET));
}

static void drop_transform(PyObject *capsule)
{
    feed_transform_unref(PyCapsule_GetPointer(capsule, TRANSFORM));
}

int dataset_arg(PyObject *capsule, void *dataset)
{
    return unwrap(capsule, DATASET, dataset);
}

PyObject *dataset_result(int status, feed_dataset *dataset)
{
    PyObject *capsule =
        status ? raise_status(status) : PyCapsule_New(dataset, DATASET, drop_dataset);
    if (!capsule)
        feed_dataset_unref(dataset);
    return capsule;
}

static PyObject *transform_result(int status, feed_transform *transform)
{
    PyObject *capsule =
        status ? raise_status(status) : PyCapsule_New(transform, TRANSFORM, drop_transform);
    if (!capsule)
        feed_transform_unref(transform);
    return capsule;
}

/* The pointers in a list of capsules, for free(); NULL with an exception set on failure. */
static void *unwrap_all(PyObject *list, const char *name, size_t *count)
{
    *count = (size_t)PyList_Size(list);
    void **pointers = (void **)calloc(*count + 1, sizeof *pointers);
    if (!pointers)
        return PyErr_NoMemory();
    for (size_t i = 0; i < *count; i++) {
        if (!unwrap(PyList_GetItem(list, (Py_ssize_t)i), name, (void *)&pointers[i])) {
            free((void *)pointers);
            return NULL;
        }
    }
    return (void *)pointers;
}

static PyObject *transform_wrap(PyObject *module, PyObject *args)
{
    const char *name, *options;
    PyObject *list;
    size_t count;
    if (!PyArg_ParseTuple(args, "sO!y", &name, &PyList_Type, &list, &options))
        return NULL;
    feed_transform *made = NULL, **ops = (feed_transform **)unwrap_all(list, TRANSFORM, &count);
    if (!ops)
        return NULL;
    int status;
    BUILDING(status = feed_transform_wrap(name, ops, count, options, &made));
    free((void *)ops);
    return transform_result(status, made);
}

static PyObject *transform_callback(PyObject *module, PyObject *args)
{
    const char *name;
    PyObject *function;
    int random;
    if (!PyArg_ParseTuple(args, "sOp", &name, &function, &random))
        return NULL;
    feed_transform *made = NULL;
    int status =
        feed_transform_callback(name, (feed_callback){call_map, function, NULL, random}, &made);
    return transform_result(status, made);
}

static PyObject *dataset_source(PyObject *module, PyObject *args)
{
    const char *name, *options;
    if (!PyArg_ParseTuple(args, "sy", &name, &options))
        return NULL;
    feed_dataset *made = NULL;
    int status;
    BUILDING(status = feed_dataset_source(name, options, &made));
    return dataset_result(status, made);
}

void table_free(void *table)
{
    const array_table *all = table;
    for (size_t i = 0; i < all->count; i++)
        free((void *)all->columns[i].strings);
    free(table);
}

static bool read_column(PyObject *pair, feed_array *column)
{
    PyObject *data;
    if (!PyArg_ParseTuple(pair, "sO", &column->name, &data))
        return false;
    if (!PyList_Check(data))
        return value_from_array(data, &column->value);
    string_list all;
    if (!strings_from_list(data, &all))
        return false;
    column->value = (feed_value){.type = all.type, .rank = 1, .shape = {(int64_t)all.count}};
    column->strings = all.strings;
    column->sizes = all.sizes;
    return true;
}

array_table *table_from_pairs(PyObject *pairs)
{
    size_t count = (size_t)PyList_Size(pairs);
    array_table *table = calloc(1, sizeof *table + count * sizeof(feed_array));
    if (!table) {
        PyErr_NoMemory();
        return NULL;
    }
    table->count = count;
    for (size_t i = 0; i < count; i++) {
        if (!read_column(PyList_GetItem(pairs, (Py_ssize_t)i), &table->columns[i])) {
            table_free(table);
            return NULL;
        }
    }
    return table;
}

static PyObject *dataset_arrays(PyObject *module, PyObject *args)
{
    const char *options;
    PyObject *pairs;
    if (!PyArg_ParseTuple(args, "O!y", &PyList_Type, &pairs, &options))
        return NULL;
    array_table *table = table_from_pairs(pairs);
    if (!table)
        return NULL;
    feed_dataset *made = NULL;
    int status =
        feed_dataset_arrays(table->columns, table->count, table, table_free, options, &made);
    return dataset_result(status, made);
}

/* The stream's producer may need the GIL on threads of its own. */
static PyObject *dataset_arrow(PyObject *module, PyObject *args)
{
    const char *options;
    PyObject *capsule;
    if (!PyArg_ParseTuple(args, "Oy", &capsule, &options))
        return NULL;
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, "arrow_array_stream");
    if (!stream)
        return NULL;
    feed_dataset *made = NULL;
    int status;
    WITHOUT_GIL(status = feed_arrow_dataset(stream, options, &made));
    return dataset_result(status, made);
}

static PyObject *dataset_sequence(PyObject *module, PyObject *args)
{
    const char *options;
    PyObject *function;
    long long length;
    if (!PyArg_ParseTuple(args, "OLy", &function, &length, &options))
        return NULL;
    feed_dataset *made = NULL;
    int status =
        feed_dataset_sequence((feed_sequence){length, call_sequence, function}, options, &made);
    return dataset_result(status, made);
}

static PyObject *dataset_generator(PyObject *module, PyObject *args)
{
    const char *options;
    PyObject *function;
    if (!PyArg_ParseTuple(args, "Oy", &function, &options))
        return NULL;
    feed_dataset *made = NULL;
    int status = feed_dataset_generator(generator_of(function), options, &made);
    return dataset_result(status, made);
}

static PyObject *dataset_apply(PyObject *module, PyObject *args)
{
    const char *name, *options;
    feed_dataset *data;
    if (!PyArg_ParseTuple(args, "O&sy", dataset_arg, &data, &name, &options))
        return NULL;
    feed_dataset_ref(data);
    int status = feed_dataset_apply(&data, name, options);
    return dataset_result(status, data);
}

static PyObject *dataset_map(PyObject *module, PyObject *args)
{
    const char *options;
    feed_dataset *data;
    PyObject *list;
    size_t count;
    if (!PyArg_ParseTuple(args, "O&O!y", dataset_arg, &data, &PyList_Type, &list, &options))
        return NULL;
    feed_transform **ops = (feed_transform **)unwrap_all(list, TRANSFORM, &count);
    if (!ops)
        return NULL;
    feed_dataset_ref(data);
    int status = feed_dataset_map(&data, ops, count, options);
    free((void *)ops);
    return dataset_result(status, data);
}

static PyObject *stack_callback(PyObject *args,
                                int (*stack)(feed_dataset **, feed_callback, const char *),
                                int (*call)(feed_row *, void *))
{
    const char *options;
    feed_dataset *data;
    PyObject *function;
    int random;
    if (!PyArg_ParseTuple(args, "O&Opy", dataset_arg, &data, &function, &random, &options))
        return NULL;
    feed_dataset_ref(data);
    int status = stack(&data, (feed_callback){call, function, NULL, random}, options);
    return dataset_result(status, data);
}

static PyObject *dataset_filter(PyObject *module, PyObject *args)
{
    return stack_callback(args, feed_dataset_filter, call_filter);
}

static PyObject *dataset_flat_map(PyObject *module, PyObject *args)
{
    return stack_callback(args, feed_dataset_flat_map, call_flat_map);
}

static PyObject *dataset_combine(PyObject *module, PyObject *args)
{
    const char *name, *options;
    PyObject *list;
    size_t count;
    if (!PyArg_ParseTuple(args, "sO!y", &name, &PyList_Type, &list, &options))
        return NULL;
    feed_dataset *made = NULL, **inputs = (feed_dataset **)unwrap_all(list, DATASET, &count);
    if (!inputs)
        return NULL;
    int status = feed_dataset_combine(name, inputs, count, options, &made);
    free((void *)inputs);
    return dataset_result(status, made);
}

static PyObject *dataset_length(PyObject *module, PyObject *args)
{
    feed_dataset *data;
    if (!PyArg_ParseTuple(args, "O&", dataset_arg, &data))
        return NULL;
    return PyLong_FromLongLong(feed_dataset_length(data));
}

static PyObject *dataset_classes(PyObject *module, PyObject *args)
{
    feed_dataset *data;
    if (!PyArg_ParseTuple(args, "O&", dataset_arg, &data))
        return NULL;
    PyObject *names = PyList_New(0);
    for (size_t label = 0; names && feed_dataset_class_name(data, label); label++)
        append(&names, PyUnicode_DecodeFSDefault(feed_dataset_class_name(data, label)));
    return names;
}

static PyObject *describe(PyObject *args, int (*write)(const feed_dataset *, char **))
{
    feed_dataset *data;
    char *text = NULL;
    if (!PyArg_ParseTuple(args, "O&", dataset_arg, &data))
        return NULL;
    int status = write(data, &text);
    return text_result(status, text);
}

static PyObject *dataset_print(PyObject *module, PyObject *args)
{
    return describe(args, feed_dataset_print);
}

static PyObject *dataset_to_spec(PyObject *module, PyObject *args)
{
    return describe(args, feed_dataset_to_spec);
}

/* Gives a spec's dataset and its loader options. */
static PyObject *spec_dataset(PyObject *module, PyObject *args)
{
    const char *path, *key;
    if (!PyArg_ParseTuple(args, "yz", &path, &key))
        return NULL;
    feed_spec *spec = NULL;
    feed_dataset *data = NULL;
    int status;
    WITHOUT_GIL(status = feed_spec_read(path, &spec));
    if (!status)
        BUILDING(status = feed_spec_dataset(spec, key, &data));
    PyObject *capsule = dataset_result(status, data);
    PyObject *result =
        capsule ? Py_BuildValue("Ny", capsule, feed_spec_loader_options(spec)) : NULL;
    feed_spec_free(spec);
    return result;
}

PyMethodDef dataset_methods[] = {
    METHOD(transform_wrap),    METHOD(transform_callback), METHOD(dataset_source),
    METHOD(dataset_arrays),    METHOD(dataset_arrow),      METHOD(dataset_sequence),
    METHOD(dataset_generator), METHOD(dataset_apply),      METHOD(dataset_map),
    METHOD(dataset_filter),    METHOD(dataset_flat_map),   METHOD(dataset_combine),
    METHOD(dataset_length),    METHOD(dataset_print),      METHOD(dataset_to_spec),
    METHOD(spec_dataset),      METHOD(dataset_classes),    {0},
};
