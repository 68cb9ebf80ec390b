/* feedline._core: the library's calls, one for one, on Python's stable ABI.
 *
 * Everything that can be written in Python is, in ../feedline. Handles are capsules, and they only
 * borrow the Python functions and arrays that they were made from: the Python object around a
 * handle owns those, and whatever is built on it owns that object. So the garbage collector sees
 * every reference, and the library never needs the GIL to free something.
 */
#ifndef FEED_PYTHON_EXTENSION_H
#define FEED_PYTHON_EXTENSION_H

#include <pyconfig.h>

#define PY_SSIZE_T_CLEAN
#ifndef Py_GIL_DISABLED /* free-threaded Python has no stable ABI, and gets a build of its own */
#define Py_LIMITED_API 0x030A0000
#endif
#include <Python.h>

#include <feedline.h>

/* A wait is cut into slices of this many milliseconds, between which signals are handled. */
#define WAIT_SLICE_MS 20

/* For every call that may wait, read files, or take a lock that a callback's thread can hold. */
#define WITHOUT_GIL(statement)                       \
    do {                                             \
        PyThreadState *paused = PyEval_SaveThread(); \
        statement;                                   \
        PyEval_RestoreThread(paused);                \
    } while (0)

/* The same for building a source, which a signal's handler can end by raising. */
#define BUILDING(statement)                                                                       \
    do {                                                                                          \
        feed_build_watcher before = feed_build_set_watcher((feed_build_watcher){handle_signals}); \
        WITHOUT_GIL(statement);                                                                   \
        feed_build_set_watcher(before);                                                           \
    } while (0)

#define METHOD(name)                    \
    {                                   \
#name, name, METH_VARARGS, NULL \
    }

/* module.c */

/* The package's functions that the extension calls, set by connect(). */
extern struct package {
    PyObject *array_type; /* numpy.ndarray */
    PyObject *as_array;   /* numpy.asarray */
    PyObject *to_parts;   /* see _nested.py: any value -> the columns that row_fill() stores */
    PyObject *from_json;  /* text -> its value */
    PyObject *nest;       /* (dict, names of members) -> the dict with those in their places */
    PyObject *error;      /* (status name, message, tag) -> the exception to raise */
    PyObject *failure;    /* (exception, status) -> (status, message, tag) */
} package;

/* The library's failure as an exception. raise_status() raises it, unless another is
 * pending, and returns NULL. */
PyObject *exception_of(int status);
PyObject *raise_status(int status);

/* The opposite: takes the pending exception, and gives the status for a callback to return, which
 * is `usual` unless the exception asks for another. */
int fail_from_exception(int usual);
/* The same for a user's function that has raised over this row. */
int fail_row_from_exception(const feed_row *row);

/* A call's result, or its failure raised. text_result() frees the text. */
PyObject *none_result(int status);
PyObject *text_result(int status, char *text);

/* Takes over `item`. If it is NULL or cannot be added, the list is released and becomes NULL. */
void append(PyObject **list, PyObject *item);

/* Stores what a capsule holds; returns as a converter of PyArg_ParseTuple() does. */
int unwrap(PyObject *capsule, const char *name, void *out);

/* threads.c */

/* Takes the GIL on any thread. It fails only once the interpreter is going down. */
int python_enter(PyGILState_STATE *gil);
void python_leave(PyGILState_STATE gil);

/* A build watcher. It gives false, with the exception set, if a handler raises. */
bool handle_signals(const char *task, int64_t done, int64_t total, void *user);

/* Runs `destroy`, which joins the threads of a cancelled object, where that cannot deadlock.
 * `owner` is kept alive until it is done. */
void destroy_safely(void (*destroy)(void *), void *object, PyObject *owner);

int threads_init(void);
extern PyMethodDef thread_methods[];

/* values.c */

/* A row as a dict. Its arrays are views that keep the row's buffers, or else copies. */
PyObject *row_to_dict(const feed_row *row, bool copy);

/* The names of its members; and a dict of copies in which those are in their places. */
PyObject *row_members(const feed_row *row);
PyObject *row_to_nested_dict(const feed_row *row);

/* Makes a callback's row hold exactly the columns of a dict. Returns a status. */
int row_fill(feed_row *row, PyObject *columns);

/* Describes a contiguous NumPy array, or returns false with an exception set. */
bool value_from_array(PyObject *array, feed_value *value);

/* The strings of a list of str or of bytes, which must outlive them. Free `strings` alone. */
typedef struct {
    feed_type type;
    size_t count;
    const char **strings;
    size_t *sizes;
} string_list;

bool strings_from_list(PyObject *list, string_list *out);

int values_init(void);

/* callbacks.c: the library's callbacks, each with a Python callable as its `user`. */

int call_map(feed_row *row, void *function);
int call_filter(feed_row *row, void *function);
int call_flat_map(feed_row *row, void *function);
int call_sequence(int64_t index, feed_row *row, void *function);
int call_hook(const feed_event *event, void *function);
feed_generator generator_of(PyObject *function);

/* allocator.c */

/* `function` takes a size, and gives an address. */
feed_allocator allocator_of(PyObject *function);
extern PyMethodDef allocator_methods[];

/* chat.c, dataset.c, loader.c, processes.c, storage.c and trainer.c */

int dataset_arg(PyObject *capsule, void *dataset);
PyObject *dataset_result(int status, feed_dataset *dataset);

/* Columns in memory, which borrow from a list of (name, array or list of strings). */
typedef struct {
    size_t count;
    feed_array columns[];
} array_table;

array_table *table_from_pairs(PyObject *pairs);
void table_free(void *table);

/* A snapshot of figures as a table or as JSON. It frees the snapshot. */
PyObject *stats_result(int status, feed_stats *stats, bool table);

extern PyMethodDef chat_methods[], dataset_methods[], loader_methods[], process_methods[],
    storage_methods[], trainer_methods[];

#endif
