/* Jinja as the engine of `chat`. See _chat.py for its two functions. */
#include "extension.h"

enum { LEARN, RENDER };

static int call_learn(const char *source, char **learnt, void *functions)
{
    PyGILState_STATE gil;
    int status = python_enter(&gil);
    if (status)
        return status;
    PyObject *answer = PyObject_CallFunction(PyTuple_GetItem(functions, LEARN), "y", source);
    const char *text = answer ? PyUnicode_AsUTF8AndSize(answer, NULL) : NULL;
    if (text && !(*learnt = strdup(text)))
        PyErr_NoMemory();
    if (PyErr_Occurred())
        status = fail_from_exception(FEED_ERR_DATA);
    Py_XDECREF(answer);
    python_leave(gil);
    return status;
}

static int visit_pieces(PyObject *pieces, feed_chat_visitor visit, void *rendering)
{
    int status = FEED_OK;
    for (Py_ssize_t i = 0; !status && i < PyList_Size(pieces); i++) {
        const char *text;
        Py_ssize_t size;
        int quoted;
        long long message;
        status =
            PyArg_ParseTuple(PyList_GetItem(pieces, i), "s#pL", &text, &size, &quoted, &message)
                ? visit(&(feed_chat_piece){text, (size_t)size, quoted, message}, rendering)
                : FEED_ERR_BAD_ROW;
    }
    return status;
}

static int call_render(const char *source, const char *chat, feed_chat_visitor visit,
                       void *rendering, void *functions)
{
    PyGILState_STATE gil;
    int status = python_enter(&gil);
    if (status)
        return status;
    PyObject *answer =
        PyObject_CallFunction(PyTuple_GetItem(functions, RENDER), "yy", source, chat);
    const char *refusal = NULL;
    if (answer && PyList_Check(answer))
        status = visit_pieces(answer, visit, rendering);
    else if (answer && (refusal = PyUnicode_AsUTF8AndSize(answer, NULL)))
        status = feed_error_set(FEED_ERR_BAD_ROW, refusal, 0);
    if (PyErr_Occurred())
        status = fail_from_exception(FEED_ERR_BAD_ROW);
    Py_XDECREF(answer);
    python_leave(gil);
    return status;
}

static PyObject *chat_set_engine(PyObject *module, PyObject *args)
{
    static feed_chat_engine engine = {call_learn, call_render};
    PyObject *functions;
    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &functions))
        return NULL;
    engine.user = Py_NewRef(functions); /* for good */
    feed_chat_set_engine(&engine);
    Py_RETURN_NONE;
}

static PyObject *chat_learn(PyObject *module, PyObject *args)
{
    const char *options;
    if (!PyArg_ParseTuple(args, "y", &options))
        return NULL;
    char *learnt = NULL;
    int status;
    BUILDING(status = feed_chat_learn(options, &learnt));
    return text_result(status, learnt);
}

PyMethodDef chat_methods[] = {METHOD(chat_set_engine), METHOD(chat_learn), {0}};
