#include "sources/remote/objects.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include <feedline/dataset.h>

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"
#include "pipeline/base/system.h"

/* A server that has never answered is more likely mistyped than restarting. */
enum { RETRIES_FOR_A_STRANGER = 4 };

typedef struct {
    XXH128_hash_t key; /* of its path */
    feed_object object;
} known_object;

typedef struct {
    known_object *table; /* open addressing; a kind of 0 is a free place */
    size_t count, capacity;
    int64_t running, waiting; /* calls, in the process of this `generation` */
    unsigned generation;
    bool answered;
} object_store;

static void destroy(void *state)
{
    free(((object_store *)state)->table);
}

static const feed_store_part objects_part = {sizeof(object_store), destroy};

int feed_page_add(feed_page *page, const char *name, size_t size, feed_object object)
{
    if (memchr(name, 0, size) || memchr(name, '/', size))
        return feed_fail(FEED_ERR_DATA, "the listing has a name that cannot be one: %.*s",
                         (int)size, name);
    feed_text_append(&page->names, name, size);
    feed_text_append(&page->names, "", 1);
    if (page->names.failed || FEED_RESERVE(page->objects, page->capacity, page->count + 1))
        return feed_fail_nomem();
    page->objects[page->count++] = object;
    return FEED_OK;
}

void feed_page_turn(feed_page *page, char *next)
{
    free(page->next);
    page->next = next;
}

void feed_page_free(feed_page *page)
{
    free(page->next);
    feed_text_free(&page->names);
    free(page->objects);
}

int feed_call_make(feed_store *store, const char *path, feed_call *call)
{
    *call = (feed_call){.store = store, .path = path, .retry = {store->opts.retries}};
    store->is_remote = true;
    int status = store->cache ? feed_disk_cache_check(store->cache) : FEED_OK;
    return status ? status : feed_backend_find(path, &call->backend);
}

static int take_connection(const feed_store *store, object_store *own)
{
    int status = feed_cancelled() ? feed_fail_cancelled() : FEED_OK;
    feed_stores_lock();
    if (own->generation != feed_fork_generation())
        own->running = own->waiting = 0;
    own->generation = feed_fork_generation();
    own->waiting++;
    while (!status && own->running >= store->opts.connections)
        status = feed_stores_wait();
    own->waiting--;
    own->running += !status;
    feed_stores_unlock();
    return status;
}

static void give_connection_back(object_store *own, feed_call *call)
{
    feed_stores_lock();
    own->running--;
    own->answered |= !call->unreachable;
    if (!own->answered)
        call->retry.most = FEED_MIN(call->retry.most, RETRIES_FOR_A_STRANGER);
    if (own->waiting)
        feed_stores_wake();
    feed_stores_unlock();
}

int feed_call_persist(feed_call *call, int (*attempt)(feed_call *call, void *user), void *user)
{
    feed_store *store = call->store;
    object_store *own = feed_store_state(store, &objects_part);
    int status = own ? FEED_OK : FEED_ERR_NOMEM;
    call->retry.made = 0;
    while (!status && !(status = take_connection(store, own))) {
        call->unreachable = false;
        store->requests++;
        status = attempt(call, user);
        give_connection_back(own, call);
        if (!feed_retry_again(&call->retry, &status))
            break;
        store->retries++;
    }
    if (status >= 0 || feed_error_fault() != FEED_FAULT_TRANSIENT)
        return status;
    return feed_fail(status, "%s; gave up after %" PRId64 " attempts (see `retries`)",
                     feed_error_message(), call->retry.made + 1);
}

/* A folder is the same with and without its last slash. */
static XXH128_hash_t key_of(const char *path, feed_path_kind kind)
{
    size_t size = strlen(path);
    return XXH3_128bits_withSeed(path, size - (kind == FEED_PATH_FOLDER && path[size - 1] == '/'),
                                 kind);
}

static known_object *place_of(const object_store *own, XXH128_hash_t key)
{
    size_t at = key.low64 & (own->capacity - 1);
    while (own->table[at].object.kind && !XXH128_isEqual(own->table[at].key, key))
        at = (at + 1) & (own->capacity - 1);
    return &own->table[at];
}

static int make_room(object_store *own)
{
    if (4 * own->count < 3 * own->capacity)
        return FEED_OK;
    object_store old = *own;
    size_t capacity = FEED_MAX(2 * old.capacity, 64);
    known_object *table = calloc(capacity, sizeof *table);
    if (!table)
        return feed_fail_nomem();
    own->table = table;
    own->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++)
        if (old.table[i].object.kind)
            *place_of(own, old.table[i].key) = old.table[i];
    free(old.table);
    return FEED_OK;
}

int feed_object_pin(feed_store *store, const char *path, feed_object *object)
{
    object_store *own = feed_store_state(store, &objects_part);
    if (!own)
        return FEED_ERR_NOMEM;
    XXH128_hash_t key = key_of(path, object->kind);
    feed_stores_lock();
    int status = make_room(own);
    if (!status) {
        known_object *known = place_of(own, key);
        own->count += !known->object.kind;
        if (!known->object.kind || known->object.size == FEED_SIZE_UNKNOWN)
            *known = (known_object){key, *object};
        *object = known->object;
    }
    feed_stores_unlock();
    return status;
}

static int try_stat(feed_call *call, void *object)
{
    *(feed_object *)object = (feed_object){0};
    return call->backend->stat(call, object);
}

int feed_object_look(feed_call *call, feed_object *object)
{
    object_store *own = feed_store_state(call->store, &objects_part);
    if (!own)
        return FEED_ERR_NOMEM;
    *object = (feed_object){0};
    feed_stores_lock();
    for (int kind = FEED_PATH_FILE; own->count && !object->kind && kind <= FEED_PATH_FOLDER; kind++)
        *object = place_of(own, key_of(call->path, kind))->object;
    feed_stores_unlock();
    if (object->kind)
        return FEED_OK;
    int status = feed_call_persist(call, try_stat, object);
    return status || !object->kind ? status : feed_object_pin(call->store, call->path, object);
}

static int try_fetch(feed_call *call, void *user)
{
    feed_fetch *fetch = user;
    uint64_t before = fetch->done;
    int status = call->backend->fetch(call, fetch);
    call->store->bytes += (int64_t)(fetch->done - before);
    if (fetch->done > before)
        call->retry.made = 0;
    if (status || fetch->done == fetch->size)
        return status;
    /* An end that cannot be told from a cut counts once a second download has it too. */
    if (fetch->size == FEED_SIZE_UNKNOWN && (!fetch->unsure || fetch->done == before))
        return FEED_OK;
    call->retry.most = FEED_MAX(call->retry.most, fetch->done > before);
    return feed_fail_by(FEED_FAULT_TRANSIENT, FEED_ERR_IO, "%s: the answer ends early", call->path);
}

int feed_object_fetch(feed_call *call, feed_fetch *fetch)
{
    return feed_call_persist(call, try_fetch, fetch);
}

static int try_list(feed_call *call, void *user)
{
    feed_page *page = user;
    page->count = page->names.size = 0;
    return call->backend->list(call, page);
}

static int visit_page(feed_store *store, const feed_page *page, feed_text *path,
                      feed_entry_visitor *visit, void *user)
{
    size_t folder_size = path->size;
    const char *name = page->names.data;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < page->count; i++, name += strlen(name) + 1) {
        if (!strcmp(name, ".") || !strcmp(name, ".."))
            continue;
        feed_text_add(path, "%s", name);
        status = path->failed ? feed_fail_nomem()
                              : feed_object_pin(store, path->data, &page->objects[i]);
        feed_text_cut(path, folder_size);
        if (!status)
            status = visit(name, &(feed_path_info){page->objects[i].kind}, user);
    }
    return status;
}

int feed_objects_list(feed_store *store, const char *folder, feed_entry_visitor *visit, void *user)
{
    feed_text path = {0};
    feed_text_add(&path, "%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/");
    feed_call call;
    feed_page page = {0};
    int status = path.failed ? feed_fail_nomem() : feed_call_make(store, folder, &call);
    if (!status && !call.backend->list)
        status = feed_fail(FEED_ERR_UNSUPPORTED,
                           "%s cannot be listed; name its files in a list, or with braces such as "
                           "part-{00..99}",
                           folder);
    for (int64_t entries = 0; !status && (!entries || page.next);
         entries += FEED_MAX(page.count, 1)) {
        feed_note_progress("listing files", entries, FEED_LENGTH_UNKNOWN);
        call.path = path.data;
        if (!(status = feed_call_persist(&call, try_list, &page)))
            status = visit_page(store, &page, &path, visit, user);
    }
    feed_page_free(&page);
    feed_text_free(&path);
    return status;
}
