#include "sources/web/download.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/random.h"

enum { REDIRECTS_KEPT = 256, RANGE_NOT_SATISFIABLE = 416, PARTIAL_CONTENT = 206 };

/* Where paths were last redirected to, so that each range does not ask the way again. */
typedef struct {
    struct {
        uint64_t path;
        char *location;
    } items[REDIRECTS_KEPT];
} redirects;

static void destroy(void *state)
{
    for (size_t i = 0; i < REDIRECTS_KEPT; i++)
        free(((redirects *)state)->items[i].location);
}

static const feed_store_part redirects_part = {sizeof(redirects), destroy};

/* A location may be signed for a short time, so after any refusal the URL itself is asked. */
static int send_by_shortcut(feed_request *request, feed_sender *send)
{
    redirects *known = feed_store_state(request->call->store, &redirects_part);
    if (!known)
        return FEED_ERR_NOMEM;
    uint64_t path = feed_hash_string(0, request->call->path);
    size_t i = path % REDIRECTS_KEPT;
    feed_stores_lock();
    if (known->items[i].path == path && known->items[i].location)
        feed_text_add(&request->location, "%s", known->items[i].location);
    feed_stores_unlock();
    bool shortcut = request->location.size;
    int status = send(request);
    if (status && shortcut && request->code / 100 == 4) {
        feed_text_cut(&request->location, 0);
        status = send(request);
    }
    if (shortcut || request->location.size) {
        feed_stores_lock();
        free(known->items[i].location);
        known->items[i].path = path;
        known->items[i].location =
            status || !request->location.size ? NULL : strdup(request->location.data);
        feed_stores_unlock();
    }
    return status;
}

uint64_t feed_etag_version(const char *etag)
{
    etag += strncmp(etag, "W/", 2) ? 0 : 2;
    etag += *etag == '"';
    return *etag ? feed_hash(0, etag, strcspn(etag, "\"")) | 1 : 0;
}

static uint64_t number_or_unknown(const char *text)
{
    return text && *text >= '0' && *text <= '9' ? strtoull(text, NULL, 10) : FEED_SIZE_UNKNOWN;
}

/* The object that a success is of, and in *start where in it the body begins. */
static feed_object object_of(const feed_request *request, uint64_t fixed_version, uint64_t *start)
{
    const feed_text *headers = request->headers;
    const char *range = feed_text_get(&headers[FEED_HEADER_CONTENT_RANGE]);
    const char *space = strchr(range, ' '), *slash = strchr(range, '/');
    bool partial = request->code == PARTIAL_CONTENT;
    *start = partial ? number_or_unknown(space ? space + 1 : NULL) : 0;
    feed_object object = {FEED_PATH_FILE, .version = fixed_version};
    object.size = number_or_unknown(!partial ? headers[FEED_HEADER_CONTENT_LENGTH].data
                                    : slash  ? slash + 1
                                             : NULL);
    object.whole_only = !partial || object.size == FEED_SIZE_UNKNOWN;
    for (int i = FEED_HEADER_ETAG; !object.version && i <= FEED_HEADER_LAST_MODIFIED; i++)
        object.version = feed_etag_version(feed_text_get(&headers[i]));
    return object;
}

static int take_nothing(feed_request *request, const char *data, size_t size)
{
    return request->code == PARTIAL_CONTENT ? FEED_OK : FEED_END;
}

/* One byte shows more than HEAD would: that ranges work. And a signed URL allows no other method.
 */
int feed_download_stat(feed_call *call, feed_sender *send, uint64_t fixed_version,
                       feed_object *object)
{
    feed_request request = {call, .range = "0-0", .take = take_nothing};
    int status = send_by_shortcut(&request, send);
    if (!status)
        *object = object_of(&request, fixed_version, &(uint64_t){0});
    else if (request.code == RANGE_NOT_SATISFIABLE)
        *object = (feed_object){FEED_PATH_FILE};
    feed_request_free(&request);
    return object->kind || (status == FEED_ERR_NOT_FOUND && feed_error_fault() == FEED_FAULT_FILE)
               ? FEED_OK
               : status;
}

typedef struct {
    feed_fetch *fetch;
    uint64_t fixed_version;
    uint64_t position; /* in the object, of the body's next byte */
    bool begun;
} download;

static int check_head(const feed_request *request, download *own)
{
    const feed_fetch *fetch = own->fetch;
    feed_object now = object_of(request, own->fixed_version, &own->position);
    own->begun = true;
    bool sized = now.size != FEED_SIZE_UNKNOWN && fetch->object.size != FEED_SIZE_UNKNOWN;
    if ((fetch->object.version && now.version != fetch->object.version) ||
        (sized && now.size != fetch->object.size))
        return feed_fail_changed(request->call);
    if (own->position > fetch->offset + fetch->done)
        return feed_fail_by(FEED_FAULT_TRANSIENT, FEED_ERR_IO,
                            "%s: the server sent another range than was asked for",
                            request->call->path);
    return FEED_OK;
}

static int take_bytes(feed_request *request, const char *data, size_t size)
{
    download *own = request->user;
    feed_fetch *fetch = own->fetch;
    if (!own->begun)
        return check_head(request, own);
    size_t early = FEED_MIN(size, fetch->offset + fetch->done - own->position);
    size_t count = FEED_MIN(size - early, fetch->size - fetch->done);
    own->position += size;
    int status = fetch->spill ? feed_spill_add(fetch->spill, data + early, count) : FEED_OK;
    if (!fetch->spill)
        memcpy(fetch->data + fetch->done, data + early, count);
    fetch->done += status ? 0 : count;
    if (!status && early + count < size)
        return fetch->spill ? feed_fail_changed(request->call) : FEED_END;
    return status;
}

int feed_download_fetch(feed_call *call, feed_sender *send, uint64_t fixed_version,
                        feed_fetch *fetch)
{
    download own = {fetch, fixed_version};
    feed_request request = {call, .take = take_bytes, .user = &own};
    if (fetch->done == fetch->size) /* the last attempt failed after its last byte */
        return FEED_OK;
    if (!fetch->object.whole_only)
        snprintf(request.range, sizeof request.range, "%" PRIu64 "-%" PRIu64,
                 fetch->offset + fetch->done, fetch->offset + fetch->size - 1);
    int status = send_by_shortcut(&request, send);
    fetch->unsure = !request.is_framed;
    if (request.code == RANGE_NOT_SATISFIABLE)
        status = feed_fail_changed(call);
    else if (!status && own.position < fetch->offset + fetch->done)
        status = feed_fail_by(FEED_FAULT_TRANSIENT, FEED_ERR_IO, "%s: the answer ends early",
                              call->path);
    feed_request_free(&request);
    return status;
}
