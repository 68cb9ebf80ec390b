/* The detail of a failure. It lives in the failing thread; feed_failure carries it to another. */
#ifndef FEED_PIPELINE_BASE_ERROR_H
#define FEED_PIPELINE_BASE_ERROR_H

#include <feedline/status.h>

#define FEED_PRINTF(string, first) __attribute__((format(printf, string, first)))

enum { FEED_MESSAGE_MAX = 2048 };

typedef struct {
    int status;
    uint64_t tag;
    char message[FEED_MESSAGE_MAX];
} feed_failure;

void feed_error_format(const char *format, ...) FEED_PRINTF(1, 2);

/* Whose fault the current failure is, which decides what becomes of it. A new message is fatal. */
typedef enum {
    FEED_FAULT_FATAL,     /* the process's or the program's: it ends the run */
    FEED_FAULT_TRANSIENT, /* the storage's: it is tried again, and then ends the run */
    FEED_FAULT_FILE,      /* one file's, as when it is missing: a bad row, if that file is a row */
    FEED_FAULT_COLUMN,    /* the row lacks a column: a bad row, unless all rows do */
} feed_fault;

void feed_error_set_fault(feed_fault fault);
feed_fault feed_error_fault(void);

/* The one mapping of errno: adds its text to the message, sets the fault, and gives the status. */
int feed_error_add_errno(int number);

static inline int feed_error_from_errno(int number)
{
    int status = feed_error_add_errno(number);
    return status < 0 ? status : FEED_ERR_IO; /* which shows the static analyser a failure */
}

/* Puts "place: " in front of the current message, as a failure passes up through its callers. */
void feed_error_place(const char *format, ...) FEED_PRINTF(1, 2);

/* Before a user's callback: forgets the last message. After it: gives a failure without a message
 * one, and turns a result that is no status into a failure. */
void feed_error_clear(void);
int feed_error_from_callback(int status);

/* Each is an expression with the value of the status, so that `return feed_fail(...)` reads well
 * and the static analyser can follow it. feed_fail_errno() adds ": No such file or directory". */
#define feed_fail(status, ...) (feed_error_format(__VA_ARGS__), (status))
#define feed_fail_at(status, ...) (feed_error_place(__VA_ARGS__), (status))
#define feed_fail_nomem() feed_fail(FEED_ERR_NOMEM, "out of memory")
#define feed_fail_cancelled() feed_fail(FEED_ERR_CANCELLED, "the loader was cancelled or closed")
#define feed_fail_errno(number, ...) (feed_error_format(__VA_ARGS__), feed_error_from_errno(number))
#define feed_fail_by(fault, status, ...) \
    (feed_error_format(__VA_ARGS__), feed_error_set_fault(fault), (status))

/* Refuses a NULL argument of a public function. */
#define feed_fail_null() feed_fail(FEED_ERR_INVALID, "%s: an argument is NULL", __func__)

void feed_failure_catch(feed_failure *failure, int status);
int feed_failure_raise(const feed_failure *failure);

#endif
