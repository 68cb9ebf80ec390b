/* Which backend a URL has, and the backend around a program's own driver. */
#include <feedline/storage.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "pipeline/base/array.h"
#include "pipeline/base/url.h"
#include "sources/remote/backend.h"

typedef struct registered {
    feed_backend backend;
    feed_storage_driver driver;
    char prefix[64];
    struct registered *next;
} registered;

static _Atomic(registered *) latest; /* none is ever freed, since open files point to them */

static const feed_storage_driver *driver_of(const feed_call *call)
{
    feed_error_clear();
    return &((const registered *)call->backend)->driver;
}

static int judge(const feed_call *call, int status)
{
    if (!(status = feed_error_from_callback(status)))
        return FEED_OK;
    feed_error_place("%s", call->path);
    feed_error_set_fault(status == FEED_ERR_NOT_FOUND ? FEED_FAULT_FILE
                         : status == FEED_ERR_IO      ? FEED_FAULT_TRANSIENT
                                                      : FEED_FAULT_FATAL);
    return status == FEED_ERR_BAD_ROW ? FEED_ERR_IO : status;
}

static feed_object object_of(const feed_storage_entry *entry)
{
    return (feed_object){entry->is_folder ? FEED_PATH_FOLDER : FEED_PATH_FILE, false, entry->size,
                         entry->version};
}

static int driver_stat(feed_call *call, feed_object *object)
{
    const feed_storage_driver *driver = driver_of(call);
    feed_storage_entry entry = {0};
    int status = judge(call, driver->stat(call->path, &entry, driver->user));
    *object = status ? (feed_object){0} : object_of(&entry);
    return status == FEED_ERR_NOT_FOUND ? FEED_OK : status;
}

/* A driver's read does not say which version it gave, so that is asked afterwards. */
static int driver_fetch(feed_call *call, feed_fetch *fetch)
{
    const feed_storage_driver *driver = driver_of(call);
    feed_object now;
    int status = judge(
        call, driver->read(call->path, fetch->data, fetch->size, fetch->offset, driver->user));
    if (status || (status = driver_stat(call, &now)))
        return status;
    if (now.size != fetch->object.size || now.version != fetch->object.version)
        return feed_fail_changed(call);
    fetch->done = fetch->size;
    return FEED_OK;
}

static int add_entry(const char *name, const feed_storage_entry *entry, void *page)
{
    return name && entry ? feed_page_add(page, name, strlen(name), object_of(entry))
                         : feed_fail_null();
}

static int driver_list(feed_call *call, feed_page *page)
{
    const feed_storage_driver *driver = driver_of(call);
    return judge(call, driver->list(call->path, add_entry, page, driver->user));
}

int feed_storage_register(const char *scheme, feed_storage_driver driver)
{
    if (!scheme || !driver.stat || !driver.read)
        return feed_fail_null();
    registered *own = malloc(sizeof *own);
    if (!own)
        return feed_fail_nomem();
    *own = (registered){
        {driver_stat, driver_fetch, driver.list ? driver_list : NULL}, driver, .next = latest};
    snprintf(own->prefix, sizeof own->prefix, "%s://", scheme);
    if (feed_url_scheme_size(own->prefix) != strlen(scheme) + 3) {
        free(own);
        return feed_fail(FEED_ERR_INVALID, "a scheme is a short word such as abfs, not '%s'",
                         scheme);
    }
    while (!atomic_compare_exchange_weak(&latest, &own->next, own))
        continue;
    return FEED_OK;
}

#ifdef FEED_WITH_NETWORK
#define BUILT_IN(backend) &(backend)
#else
#define BUILT_IN(backend) NULL
#endif

int feed_backend_find(const char *path, const feed_backend **backend)
{
    static const struct {
        const char *prefix;
        const feed_backend *backend;
    } built_in[] = {
        {"http://", BUILT_IN(feed_http_backend)},
        {"https://", BUILT_IN(feed_http_backend)},
        {"s3://", BUILT_IN(feed_s3_backend)},
        {"hf://", BUILT_IN(feed_hub_backend)},
    };
    int size = (int)feed_url_scheme_size(path);
    for (const registered *own = latest; own; own = own->next) {
        *backend = &own->backend;
        if (!strncasecmp(path, own->prefix, (size_t)size))
            return FEED_OK;
    }
    for (size_t i = 0; i < FEED_COUNT(built_in); i++) {
        if (strncasecmp(path, built_in[i].prefix, (size_t)size) != 0)
            continue;
        return (*backend = built_in[i].backend)
                   ? FEED_OK
                   : feed_fail(FEED_ERR_UNSUPPORTED,
                               "this build cannot read %.*s; build it with -Dnetwork=enabled", size,
                               path);
    }
    return feed_fail(
        FEED_ERR_UNSUPPORTED,
        "nothing reads %.*s; built in are http, https, s3 and hf, and others are added "
        "with register_storage in Python or feed_storage_register()",
        size, path);
}
