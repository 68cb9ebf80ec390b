/* The library's threads inside Python: getting in, and being out before the interpreter ends. */
#include "extension.h"

#include <pthread.h>
#include <stdatomic.h>

/* Threads that run Python code for the library, or wait for the GIL to do so. A thread counts
 * itself before it looks at `sealed`, and seal() looks at the count after setting that, so one of
 * the two always sees the other. */
static atomic_int inside;
static atomic_bool sealed;
static _Thread_local int own_entries;

/* Holds a library thread's Python state, which lasts from its first callback until it ends. */
static pthread_key_t kept_state;

static void count(int change)
{
    own_entries += change;
    inside += change;
}

static bool admit(void)
{
    count(1);
    if (!sealed)
        return true;
    count(-1);
    return false;
}

int python_enter(PyGILState_STATE *gil)
{
    if (!admit()) {
        feed_error_set(FEED_ERR_CANCELLED, "the Python interpreter is exiting", 0);
        return FEED_ERR_CANCELLED;
    }
    bool first = !PyGILState_GetThisThreadState();
    *gil = PyGILState_Ensure();
    if (first && !pthread_setspecific(kept_state, PyThreadState_Get()))
        PyGILState_Ensure();
    return FEED_OK;
}

void python_leave(PyGILState_STATE gil)
{
    PyGILState_Release(gil);
    count(-1);
}

bool handle_signals(const char *task, int64_t done, int64_t total, void *user)
{
    PyGILState_STATE gil;
    if (python_enter(&gil))
        return false;
    bool quiet = !PyErr_CheckSignals();
    python_leave(gil);
    return quiet;
}

/* Python finds a thread's state under a key of its own, which the C library may have cleared by
 * now. Then Python makes a new state, and the kept one is deleted by hand. */
static void drop_state(void *kept)
{
    if (!admit())
        return;
    PyGILState_STATE gil = PyGILState_Ensure();
    bool forgotten = PyThreadState_Get() != kept;
    if (forgotten)
        PyThreadState_Clear(kept);
    else
        PyGILState_Release(PyGILState_LOCKED);
    PyGILState_Release(gil);
    if (forgotten)
        PyThreadState_Delete(kept);
    count(-1);
}

typedef struct {
    void (*destroy)(void *);
    void *object;
    PyObject *owner;
} remains;

static void *destroy_later(void *argument)
{
    remains *left = argument;
    left->destroy(left->object);
    PyGILState_STATE gil;
    if (!python_enter(&gil)) {
        Py_DECREF(left->owner);
        python_leave(gil);
    }
    free(left);
    inside--;
    return NULL;
}

/* A last reference can go anywhere: in the object's own callback, which cannot join itself, or
 * under a lock that a running callback waits for. So while any callback runs, another thread does
 * the waiting. If there can be none, the object is left as it is, cancelled. */
void destroy_safely(void (*destroy)(void *), void *object, PyObject *owner)
{
    if (!inside && !sealed) {
        WITHOUT_GIL(destroy(object));
        return;
    }
    Py_INCREF(owner);
    remains *left = sealed ? NULL : malloc(sizeof *left);
    if (!left)
        return;
    *left = (remains){destroy, object, owner};
    inside++;
    pthread_t thread;
    if (pthread_create(&thread, NULL, destroy_later, left)) {
        inside--;
        free(left);
        return;
    }
    pthread_detach(thread);
}

static PyObject *threads_inside(PyObject *module, PyObject *args)
{
    return PyLong_FromLong(inside);
}

static PyObject *seal(PyObject *module, PyObject *args)
{
    sealed = true;
    return Py_NewRef(Py_None);
}

static void forget_other_threads(void)
{
    inside = own_entries;
}

int threads_init(void)
{
    errno = pthread_key_create(&kept_state, drop_state);
    if (!errno)
        errno = pthread_atfork(NULL, NULL, forget_other_threads);
    if (!errno)
        return 0;
    PyErr_SetFromErrno(PyExc_OSError);
    return -1;
}

PyMethodDef thread_methods[] = {METHOD(threads_inside), METHOD(seal), {0}};
