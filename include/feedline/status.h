/* Status codes, error detail, and what every other header needs. */
#ifndef FEEDLINE_STATUS_H
#define FEEDLINE_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define FEED_API extern "C" __attribute__((visibility("default")))
#else
#define FEED_API __attribute__((visibility("default")))
#endif

/* Failures are negative. A value is never reused. */
#define FEED_STATUS_LIST(X)                                               \
    X(FEED_OK, 0, "success")                                              \
    X(FEED_END, 1, "the end of the data")                                 \
    X(FEED_DROP, 2, "a filter turned the row down")                       \
    X(FEED_ERR_INVALID, -1, "a wrong call, option or spec")               \
    X(FEED_ERR_NOMEM, -2, "out of memory")                                \
    X(FEED_ERR_IO, -3, "a file could not be read or written")             \
    X(FEED_ERR_NOT_FOUND, -4, "a path names nothing")                     \
    X(FEED_ERR_BAD_ROW, -5, "a bad row")                                  \
    X(FEED_ERR_DATA, -6, "the data does not fit the pipeline")            \
    X(FEED_ERR_STATE, -7, "the call is not valid in the object's state")  \
    X(FEED_ERR_MISMATCH, -8, "a saved state does not fit")                \
    X(FEED_ERR_TIMEOUT, -9, "the wait timed out")                         \
    X(FEED_ERR_CANCELLED, -10, "cancelled")                               \
    X(FEED_ERR_STOPPED, -11, "a callback stopped the run")                \
    X(FEED_ERR_BUSY, -12, "the object is in use")                         \
    X(FEED_ERR_UNSUPPORTED, -13, "not supported")                         \
    X(FEED_ERR_FORKED, -14, "the object belongs to the parent of a fork") \
    X(FEED_ERR_SYSTEM, -15, "the system refused a thread or other resource")

#define FEED_STATUS_ENUMERATOR(name, value, summary) name = (value),
typedef enum feed_status { FEED_STATUS_LIST(FEED_STATUS_ENUMERATOR) } feed_status;
#undef FEED_STATUS_ENUMERATOR

/* A timeout, in milliseconds, that never runs out. */
#define FEED_FOREVER (-1)

/* The library's version, as "major.minor.patch". */
FEED_API const char *feed_version(void);

/* A status's name ("FEED_ERR_IO") and its one-line meaning. Both are static. */
FEED_API const char *feed_status_name(int status);
FEED_API const char *feed_status_summary(int status);

/* What, where and what to do, for the last failure returned to this thread. It is one line of valid
 * UTF-8 with no control characters, and lasts until the thread's next call into the library. */
FEED_API const char *feed_error_message(void);

/* For a callback that fails: sets the detail and returns `status`. The `tag` is any number of the
 * caller's; it travels with the failure, and feed_error_tag() gives it back on the thread that
 * receives it. The library's own failures have tag 0. */
FEED_API int feed_error_set(int status, const char *message, uint64_t tag);
FEED_API uint64_t feed_error_tag(void);

/* Frees a string or an array that the library handed out. NULL is allowed. */
FEED_API void feed_free(void *memory);

/* Releases a callback's user data. It runs exactly once, on the thread that drops the last
 * reference to the callback's owner, or before the registering call returns if that call fails. */
typedef void (*feed_destructor)(void *user);

#endif
