/* Values between the library and Python.
 *
 * Arrays cross through NumPy's __array_struct__ protocol, which needs neither NumPy's headers nor
 * the buffer protocol, which the stable ABI has only from Python 3.11.
 */
#include "extension.h"

typedef struct {
    int two, rank;
    char kind;
    int item_size, flags;
    Py_intptr_t *shape, *strides;
    void *data;
    PyObject *descr;
} array_struct;

enum { CONTIGUOUS = 0x1, ALIGNED = 0x100, NOT_SWAPPED = 0x200, WRITABLE = 0x400 };

/* NumPy has no bfloat16, so that is two raw bytes, which nothing takes for another number. */
static const char kinds[] = {
    [FEED_BOOL] = 'b',    [FEED_UINT8] = 'u',   [FEED_INT8] = 'i',     [FEED_UINT16] = 'u',
    [FEED_INT16] = 'i',   [FEED_UINT32] = 'u',  [FEED_INT32] = 'i',    [FEED_UINT64] = 'u',
    [FEED_INT64] = 'i',   [FEED_FLOAT16] = 'f', [FEED_BFLOAT16] = 'V', [FEED_FLOAT32] = 'f',
    [FEED_FLOAT64] = 'f',
};

/* The base of an array. Its data is in a buffer of the library's, or else is its own. */
typedef struct {
    PyObject base;
    feed_buffer *buffer;
    array_struct array;
    Py_intptr_t shape[FEED_MAX_RANK];
} memory;

static PyTypeObject *memory_type;
static PyObject *empty_tuple;

static void memory_dealloc(PyObject *object)
{
    memory *self = (memory *)object;
    if (self->buffer)
        feed_buffer_unref(self->buffer);
    else
        free(self->array.data);
    PyObject_Free(self);
    Py_DECREF(memory_type);
}

static PyObject *memory_describe(PyObject *self, void *unused)
{
    return PyCapsule_New(&((memory *)self)->array, NULL, NULL);
}

int values_init(void)
{
    static PyGetSetDef attributes[] = {{"__array_struct__", memory_describe}, {0}};
    PyType_Slot slots[] = {{Py_tp_dealloc, memory_dealloc}, {Py_tp_getset, attributes}, {0}};
    PyType_Spec spec = {"feedline._core.Memory", sizeof(memory), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    memory_type = (PyTypeObject *)PyType_FromSpec(&spec);
    empty_tuple = PyTuple_New(0);
    return memory_type && empty_tuple ? 0 : -1;
}

static PyObject *tensor_to_array(const feed_value *value, bool copy)
{
    memory *self = PyObject_New(memory, memory_type);
    if (!self)
        return NULL;
    self->buffer = copy ? NULL : feed_buffer_ref(value->buffer);
    self->array = (array_struct){
        .two = 2,
        .rank = value->rank,
        .kind = kinds[value->type],
        .item_size = (int)feed_type_size(value->type),
        .flags = CONTIGUOUS | ALIGNED | NOT_SWAPPED | WRITABLE,
        .shape = self->shape,
        .data = self->buffer ? value->data : malloc(value->size + 1),
    };
    for (int i = 0; i < value->rank; i++)
        self->shape[i] = (Py_intptr_t)value->shape[i];
    if (!self->buffer && self->array.data && value->size)
        memcpy(self->array.data, value->data, value->size);
    PyObject *array = self->array.data ? PyObject_CallFunctionObjArgs(package.as_array, self, NULL)
                                       : PyErr_NoMemory();
    Py_DECREF(self);
    return array;
}

static PyObject *string_to_python(const feed_value *value, size_t index, feed_form form)
{
    size_t size;
    const char *string = feed_value_string(value, index, &size);
    string = size ? string : "";
    if (value->type == FEED_BYTES)
        return PyBytes_FromStringAndSize(string, (Py_ssize_t)size);
    return form == FEED_FORM_OBJECT
               ? PyObject_CallFunction(package.from_json, "s#", string, (Py_ssize_t)size)
               : PyUnicode_FromStringAndSize(string, (Py_ssize_t)size);
}

static PyObject *value_to_python(const feed_value *value, feed_form form, bool copy);

/* The strings from *next on, as lists that nest from `axis` down. */
static PyObject *strings_to_python(const feed_value *value, feed_form form, bool copy, int axis,
                                   size_t *next)
{
    if (axis == value->rank && form == FEED_FORM_RAGGED) {
        feed_value entry = feed_value_entry(value, (*next)++);
        return value_to_python(&entry, FEED_FORM_PLAIN, copy);
    }
    if (axis == value->rank)
        return string_to_python(value, (*next)++, form);
    PyObject *list = PyList_New((Py_ssize_t)value->shape[axis]);
    for (Py_ssize_t i = 0; list && i < value->shape[axis]; i++) {
        PyObject *item = strings_to_python(value, form, copy, axis + 1, next);
        if (!item || PyList_SetItem(list, i, item))
            Py_CLEAR(list);
    }
    return list;
}

static bool is_string(feed_type type)
{
    return type == FEED_BYTES || type == FEED_TEXT;
}

/* One number is Python's own where that keeps its type on the way back, and else NumPy's. */
static PyObject *value_to_python(const feed_value *value, feed_form form, bool copy)
{
    if (is_string(value->type))
        return strings_to_python(value, form, copy, 0, &(size_t){0});
    if (value->rank)
        return tensor_to_array(value, copy);
    if (value->type == FEED_INT64)
        return PyLong_FromLongLong(feed_value_int(value, 0));
    if (value->type == FEED_FLOAT64)
        return PyFloat_FromDouble(feed_value_real(value, 0));
    if (value->type == FEED_BOOL)
        return PyBool_FromLong(feed_value_int(value, 0));
    PyObject *array = tensor_to_array(value, copy);
    PyObject *scalar = array ? PyObject_GetItem(array, empty_tuple) : NULL;
    Py_XDECREF(array);
    return scalar;
}

PyObject *row_to_dict(const feed_row *row, bool copy)
{
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && i < feed_row_columns(row); i++) {
        PyObject *value = value_to_python(feed_row_value(row, i), feed_row_form(row, i), copy);
        if (!value || PyDict_SetItemString(dict, feed_row_name(row, i), value))
            Py_CLEAR(dict);
        Py_XDECREF(value);
    }
    return dict;
}

PyObject *row_members(const feed_row *row)
{
    PyObject *names = PyList_New(0);
    for (size_t i = 0; names && i < feed_row_columns(row); i++)
        if (feed_row_is_member(row, i))
            append(&names, PyUnicode_FromString(feed_row_name(row, i)));
    return names;
}

PyObject *row_to_nested_dict(const feed_row *row)
{
    for (size_t i = 0; i < feed_row_columns(row); i++) {
        if (!feed_row_is_member(row, i))
            continue;
        PyObject *dict = row_to_dict(row, true);
        return dict ? PyObject_CallFunction(package.nest, "NN", dict, row_members(row)) : NULL;
    }
    return row_to_dict(row, true);
}

static bool value_from_struct(const array_struct *array, feed_value *value)
{
    size_t type = 0;
    while (type < sizeof kinds && (kinds[type] != array->kind ||
                                   feed_type_size((feed_type)type) != (size_t)array->item_size))
        type++;
    int needed = CONTIGUOUS | ALIGNED | NOT_SWAPPED;
    if (type == sizeof kinds || array->rank > FEED_MAX_RANK || (array->flags & needed) != needed) {
        PyErr_Format(PyExc_TypeError,
                     "a column cannot hold an array of type '%c%d' with %d axes; it takes bool, "
                     "integers and floats of up to 64 bits, with up to %d axes",
                     array->kind, array->item_size, array->rank, FEED_MAX_RANK);
        return false;
    }
    *value = (feed_value){.type = (feed_type)type, .rank = array->rank, .data = array->data};
    for (int i = 0; i < array->rank; i++)
        value->shape[i] = array->shape[i];
    value->size = feed_value_count(value) * (size_t)array->item_size;
    return true;
}

bool value_from_array(PyObject *array, feed_value *value)
{
    PyObject *capsule = PyObject_GetAttrString(array, "__array_struct__");
    const array_struct *described = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    bool done = described && value_from_struct(described, value);
    Py_XDECREF(capsule);
    return done;
}

static const char *string_of(PyObject *object, feed_type type, size_t *size)
{
    Py_ssize_t length = 0;
    char *bytes = NULL;
    const char *string = NULL;
    if (type == FEED_TEXT)
        string = PyUnicode_AsUTF8AndSize(object, &length);
    else if (!PyBytes_AsStringAndSize(object, &bytes, &length))
        string = bytes;
    *size = (size_t)length;
    return string;
}

bool strings_from_list(PyObject *list, string_list *out)
{
    size_t count = (size_t)PyList_Size(list);
    bool text = !count || PyUnicode_Check(PyList_GetItem(list, 0));
    const char **strings = (const char **)malloc(count * (sizeof(char *) + sizeof(size_t)) + 1);
    if (!strings) {
        PyErr_NoMemory();
        return false;
    }
    *out =
        (string_list){text ? FEED_TEXT : FEED_BYTES, count, strings, (size_t *)(strings + count)};
    for (size_t i = 0; i < count; i++) {
        strings[i] = string_of(PyList_GetItem(list, (Py_ssize_t)i), out->type, &out->sizes[i]);
        if (!strings[i]) {
            free((void *)strings);
            out->strings = NULL;
            return false;
        }
    }
    return true;
}

static int set_strings(feed_row *row, const char *name, PyObject *list)
{
    string_list all;
    if (!strings_from_list(list, &all))
        return fail_from_exception(FEED_ERR_BAD_ROW);
    /* An empty list does not say what it is a list of: what the column held, or else integers. */
    const feed_value *old = feed_row_find(row, name);
    feed_value empty = {.type = old ? old->type : FEED_INT64, .rank = 1};
    feed_type type = all.count ? all.type : empty.type;
    int status = is_string(type)
                     ? feed_row_set_strings(row, name, type, all.strings, all.sizes, all.count)
                     : feed_row_set(row, name, &empty);
    free((void *)all.strings);
    return status;
}

/* Sets a column to what `to_parts` gave: a string, a list of strings or an array. */
static int set_converted(feed_row *row, const char *name, PyObject *object)
{
    if (PyList_Check(object))
        return set_strings(row, name, object);
    feed_value value = {.type = PyUnicode_Check(object) ? FEED_TEXT : FEED_BYTES};
    bool read;
    if (PyUnicode_Check(object) || PyBytes_Check(object)) {
        value.data = (void *)string_of(object, value.type, &value.size);
        read = value.data;
    } else {
        read = value_from_array(object, &value);
    }
    return read ? feed_row_set(row, name, &value) : fail_from_exception(FEED_ERR_BAD_ROW);
}

/* JSON text, and a table of strings, would be other columns if they were set anew. */
static bool is_handed_on(const feed_row *row, const char *name, PyObject *object)
{
    for (size_t i = 0; i < feed_row_columns(row); i++) {
        const feed_value *old = feed_row_value(row, i);
        feed_form form = feed_row_form(row, i);
        bool is_table = !form && is_string(old->type) && old->rank > 1;
        if ((!is_table && form != FEED_FORM_JSON) || strcmp(feed_row_name(row, i), name) != 0)
            continue;
        PyObject *given = value_to_python(old, form, true);
        bool same = given && Py_TYPE(given) == Py_TYPE(object) &&
                    PyObject_RichCompareBool(given, object, Py_EQ) > 0;
        Py_XDECREF(given);
        PyErr_Clear();
        return same;
    }
    return false;
}

/* `arrays` has one for each row of the batch. */
static int set_entries(feed_row *row, const char *name, PyObject *arrays)
{
    feed_value *entries = calloc((size_t)PyList_Size(arrays), sizeof *entries);
    if (!entries)
        PyErr_NoMemory();
    bool read = entries;
    for (Py_ssize_t i = 0; read && i < PyList_Size(arrays); i++)
        read = value_from_array(PyList_GetItem(arrays, i), &entries[i]);
    int status =
        read ? feed_row_set_entries(row, name, entries) : fail_from_exception(FEED_ERR_BAD_ROW);
    free(entries);
    return status;
}

static int set_part(feed_row *row, const char *name, PyObject *part)
{
    feed_form form = (feed_form)PyLong_AsLong(PyTuple_GetItem(part, 2));
    if (form == FEED_FORM_RAGGED)
        return set_entries(row, name, PyTuple_GetItem(part, 1));
    int status = set_converted(row, name, PyTuple_GetItem(part, 1));
    return status || !form ? status : feed_row_set_form(row, name, form);
}

static int set_member(feed_row *row, const char *outer, PyObject *part, PyObject *columns)
{
    size_t size = 0;
    PyObject *key = PyUnicode_FromFormat("%s%U", outer, PyTuple_GetItem(part, 0));
    const char *name = key ? string_of(key, FEED_TEXT, &size) : NULL;
    if (name && (strchr(outer, '.') || strlen(name) != size))
        PyErr_Format(PyExc_TypeError, "its member %R needs names with no dot or zero in them", key);
    else if (name && PyDict_GetItem(columns, key))
        PyErr_Format(PyExc_TypeError, "its member %R has the name of another column", key);
    int status = !name || PyErr_Occurred() ? fail_from_exception(FEED_ERR_BAD_ROW)
                                           : set_part(row, name, part);
    if (!status)
        status = feed_row_set_member(row, name, true);
    Py_XDECREF(key);
    return status;
}

/* `parts` is from `to_parts`, and `columns` is the dict that holds the value. */
static int set_parts(feed_row *row, const char *name, PyObject *parts, PyObject *columns)
{
    PyObject *first = PyList_GetItem(parts, 0);
    if (!PyUnicode_GetLength(PyTuple_GetItem(first, 0)))
        return set_part(row, name, first);
    feed_row_remove(row, name);
    int status = FEED_OK;
    for (Py_ssize_t i = 0; !status && i < PyList_Size(parts); i++)
        status = set_member(row, name, PyList_GetItem(parts, i), columns);
    return status;
}

/* True for an array that needs no converting. Two raw bytes could also be a record of two fields.
 */
static bool is_plain_array(PyObject *object, feed_value *value)
{
    if ((PyObject *)Py_TYPE(object) != package.array_type)
        return false;
    bool plain = value_from_array(object, value) && value->type != FEED_BFLOAT16;
    PyErr_Clear();
    return plain;
}

/* `ragged` has the names of the columns that were ragged when the function got them. */
static int set_value(feed_row *row, const char *name, PyObject *object, PyObject *columns,
                     PyObject *ragged)
{
    if (object == Py_None) {
        feed_row_remove(row, name);
        return FEED_OK;
    }
    if (PyLong_CheckExact(object)) {
        int64_t number = PyLong_AsLongLong(object);
        return number == -1 && PyErr_Occurred() ? fail_from_exception(FEED_ERR_BAD_ROW)
                                                : feed_row_set_int(row, name, number);
    }
    feed_value array;
    if (is_plain_array(object, &array))
        return feed_row_set(row, name, &array);
    bool is_text = PyUnicode_CheckExact(object);
    if ((is_text || PyList_Check(object)) && is_handed_on(row, name, object))
        return FEED_OK;
    if (is_text || PyBytes_CheckExact(object))
        return set_converted(row, name, object);
    PyObject *parts = PyObject_CallFunction(package.to_parts, "OLsO", object,
                                            (long long)feed_row_batch_size(row), name, ragged);
    int status =
        parts ? set_parts(row, name, parts, columns) : fail_from_exception(FEED_ERR_BAD_ROW);
    Py_XDECREF(parts);
    return status;
}

static int set_column(feed_row *row, PyObject *key, PyObject *object, PyObject *columns,
                      PyObject *ragged)
{
    size_t size = 0;
    const char *name = PyUnicode_Check(key) ? string_of(key, FEED_TEXT, &size) : NULL;
    if (!name || strlen(name) != size) {
        PyErr_Clear();
        PyErr_Format(PyExc_TypeError, "%R cannot be the name of a column", key);
        return fail_from_exception(FEED_ERR_BAD_ROW);
    }
    int status = set_value(row, name, object, columns, ragged);
    if (!status)
        return FEED_OK;
    char message[512];
    snprintf(message, sizeof message, "column '%s': %s", name, feed_error_message());
    return feed_error_set(status, message, feed_error_tag());
}

static PyObject *ragged_names(const feed_row *row)
{
    PyObject *names = PyList_New(0);
    for (size_t i = 0; names && i < feed_row_columns(row); i++)
        if (feed_row_form(row, i) == FEED_FORM_RAGGED)
            append(&names, PyUnicode_FromString(feed_row_name(row, i)));
    return names;
}

int row_fill(feed_row *row, PyObject *columns)
{
    /* A snapshot, since converting a value runs code that could change the dict. */
    PyObject *items = PyDict_Items(columns);
    PyObject *ragged = items ? ragged_names(row) : NULL;
    if (!ragged) {
        Py_XDECREF(items);
        return fail_from_exception(FEED_ERR_DATA);
    }
    for (size_t i = feed_row_columns(row); i-- > 0;)
        if (feed_row_is_member(row, i) || !PyDict_GetItemString(columns, feed_row_name(row, i)))
            feed_row_remove(row, feed_row_name(row, i));
    int status = FEED_OK;
    for (Py_ssize_t i = 0; !status && i < PyList_Size(items); i++) {
        PyObject *item = PyList_GetItem(items, i);
        status =
            set_column(row, PyTuple_GetItem(item, 0), PyTuple_GetItem(item, 1), columns, ragged);
    }
    Py_DECREF(ragged);
    Py_DECREF(items);
    return status;
}
