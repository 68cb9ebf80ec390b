/* The library's callbacks, each of which runs a Python callable from _functions.py. */
#include "extension.h"

/* Stores a callable's result in the row, and returns the callback's status. */
typedef int (*result_taker)(feed_row *row, PyObject *result);

/* The wait for the GIL may be long, so the row is looked at again after it. */
static int enter_for(const feed_row *row, PyGILState_STATE *gil)
{
    int status = python_enter(gil);
    if (status || !feed_row_cancelled(row))
        return status;
    python_leave(*gil);
    return feed_error_set(FEED_ERR_CANCELLED, "cancelled", 0);
}

static int finish(feed_row *row, PyObject *result, result_taker take, PyGILState_STATE gil)
{
    int status = result ? take(row, result) : fail_row_from_exception(row);
    Py_XDECREF(result);
    python_leave(gil);
    return status;
}

/* The function gets copies, since it may write to its arrays and keep them. */
static int call_on_row(feed_row *row, PyObject *function, result_taker take)
{
    PyGILState_STATE gil;
    int status = enter_for(row, &gil);
    if (status)
        return status;
    PyObject *result = PyObject_CallFunction(function, "NK", row_to_nested_dict(row),
                                             (unsigned long long)feed_row_seed(row));
    return finish(row, result, take, gil);
}

static int take_verdict(feed_row *row, PyObject *keep)
{
    return keep == Py_True ? FEED_OK : FEED_DROP;
}

static int take_rows(feed_row *row, PyObject *rows)
{
    int status = FEED_OK;
    for (PyObject *columns; !status && (columns = PyIter_Next(rows)); Py_DECREF(columns)) {
        feed_row *emitted = NULL;
        if (feed_row_emit_may_wait(row))
            WITHOUT_GIL(status = feed_row_emit(row, &emitted));
        else
            status = feed_row_emit(row, &emitted);
        if (!status)
            status = row_fill(emitted, columns);
    }
    return !status && PyErr_Occurred() ? fail_row_from_exception(row) : status;
}

static int take_row_or_end(feed_row *row, PyObject *columns)
{
    return columns == Py_None ? FEED_END : row_fill(row, columns);
}

int call_map(feed_row *row, void *function)
{
    return call_on_row(row, function, row_fill);
}

int call_filter(feed_row *row, void *function)
{
    return call_on_row(row, function, take_verdict);
}

int call_flat_map(feed_row *row, void *function)
{
    return call_on_row(row, function, take_rows);
}

int call_sequence(int64_t index, feed_row *row, void *function)
{
    PyGILState_STATE gil;
    int status = enter_for(row, &gil);
    if (status)
        return status;
    return finish(row, PyObject_CallFunction(function, "L", (long long)index), row_fill, gil);
}

/* A pass is a Python generator of dicts, which has run none of the user's code yet. */
static int open_pass(int64_t epoch, void **pass, void *function)
{
    PyGILState_STATE gil;
    int status = python_enter(&gil);
    if (status)
        return status;
    *pass = PyObject_CallFunction(function, "L", (long long)epoch);
    status = *pass ? FEED_OK : fail_from_exception(FEED_ERR_STOPPED);
    python_leave(gil);
    return status;
}

static int next_in_pass(void *pass, feed_row *row, void *function)
{
    PyGILState_STATE gil;
    int status = enter_for(row, &gil);
    if (status)
        return status;
    PyObject *result = PyIter_Next(pass);
    if (!result && !PyErr_Occurred())
        result = Py_NewRef(Py_None);
    return finish(row, result, take_row_or_end, gil);
}

static void close_pass(void *pass, void *function)
{
    PyGILState_STATE gil;
    if (python_enter(&gil))
        return;
    Py_DECREF((PyObject *)pass);
    python_leave(gil);
}

feed_generator generator_of(PyObject *function)
{
    return (feed_generator){open_pass, next_in_pass, close_pass, function};
}

int call_hook(const feed_event *event, void *function)
{
    PyGILState_STATE gil;
    int status = python_enter(&gil);
    if (status)
        return status;
    PyObject *result = PyObject_CallFunction(function, "iLLL", event->kind, (long long)event->epoch,
                                             (long long)event->step, (long long)event->total_step);
    status = result ? FEED_OK : fail_from_exception(FEED_ERR_STOPPED);
    Py_XDECREF(result);
    python_leave(gil);
    return status;
}
