#include "pipeline/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <feedline/version.h>

#include "pipeline/base/url.h"
#include "pipeline/base/utf8.h"

static _Thread_local feed_failure current;
static _Thread_local feed_fault current_fault;

#define STATUS_ROW(name, value, summary) {name, #name, summary},
static const struct status_row {
    int status;
    const char *name, *summary;
} statuses[] = {FEED_STATUS_LIST(STATUS_ROW)};

static const struct status_row *find_status(int status)
{
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        if (statuses[i].status == status)
            return &statuses[i];
    return NULL;
}

const char *feed_version(void)
{
    return FEED_VERSION;
}

const char *feed_status_name(int status)
{
    const struct status_row *row = find_status(status);
    return row ? row->name : "unknown";
}

const char *feed_status_summary(int status)
{
    const struct status_row *row = find_status(status);
    return row ? row->summary : "an unknown status";
}

void feed_free(void *memory)
{
    free(memory);
}

const char *feed_error_message(void)
{
    return current.message;
}

uint64_t feed_error_tag(void)
{
    return current.tag;
}

int feed_error_set(int status, const char *message, uint64_t tag)
{
    feed_error_format("%s", message ? message : "");
    current.tag = tag;
    return status;
}

/* The arguments may point into the current message, so it is formatted aside first. */
static void set_message(const char *format, va_list arguments, const char *cause)
{
    int saved_errno = errno;
    char text[FEED_MESSAGE_MAX];
    size_t used = (size_t)vsnprintf(text, sizeof text, format, arguments);
    if (cause && used < sizeof text)
        snprintf(text + used, sizeof text - used, ": %s", cause);
    feed_url_hide_secrets(text);
    feed_utf8_printable(current.message, sizeof current.message, text);
    errno = saved_errno;
}

void feed_error_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(format, arguments, NULL);
    va_end(arguments);
    current.tag = 0;
    current_fault = FEED_FAULT_FATAL;
}

void feed_error_set_fault(feed_fault fault)
{
    current_fault = fault;
}

feed_fault feed_error_fault(void)
{
    return current_fault;
}

void feed_error_place(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(format, arguments, current.message);
    va_end(arguments);
}

int feed_error_add_errno(int number)
{
    char reason[128];
    feed_error_format("%s: %s", current.message, strerror_r(number, reason, sizeof reason));
    switch (number) {
    case ENOMEM:
        return FEED_ERR_NOMEM;
    case EMFILE:
    case ENFILE:
        return FEED_ERR_SYSTEM;
    case ENOENT:
    case ENOTDIR:
        current_fault = FEED_FAULT_FILE;
        return FEED_ERR_NOT_FOUND;
    case EACCES:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENXIO:
    case EPERM:
        current_fault = FEED_FAULT_FILE;
        return FEED_ERR_IO;
    default: /* a mounted bucket or share reports the network's failures as EIO and its likes */
        current_fault = FEED_FAULT_TRANSIENT;
        return FEED_ERR_IO;
    }
}

void feed_error_clear(void)
{
    current.message[0] = '\0';
    current.tag = 0;
    current_fault = FEED_FAULT_FATAL;
}

int feed_error_from_callback(int status)
{
    if (status == FEED_OK)
        return FEED_OK;
    if (status > 0 || !find_status(status))
        return feed_fail(FEED_ERR_STOPPED, "the callback returned %d, which is not valid here",
                         status);
    /* To the consumer a timeout means "call again", and a failure must not look like that. */
    if (!current.message[0])
        feed_error_format("%s", feed_status_summary(status));
    return status == FEED_ERR_TIMEOUT ? FEED_ERR_STOPPED : status;
}

void feed_failure_catch(feed_failure *failure, int status)
{
    failure->status = status;
    failure->tag = current.tag;
    memcpy(failure->message, current.message, strlen(current.message) + 1);
}

int feed_failure_raise(const feed_failure *failure)
{
    if (failure->status < 0)
        feed_error_set(failure->status, failure->message, failure->tag);
    return failure->status;
}
