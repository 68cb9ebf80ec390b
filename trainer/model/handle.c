/* The table of handles. A handle is a slot's number under a serial number that is never used
 * again, so a stale one matches nothing. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/system.h"
#include "trainer/model/model.h"

enum { SLOT_BITS = 20, MOST_OBJECTS = 1 << SLOT_BITS };

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* access was taken or given back, or a run or a model ended */
    feed_object **slots;
    size_t capacity, live, lowest_free;
    uint64_t serial;
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER};

void feed_registry_lock(void)
{
    pthread_mutex_lock(&registry.lock);
}

int feed_registry_unlock(int status)
{
    pthread_mutex_unlock(&registry.lock);
    return status;
}

bool feed_registry_wait(int64_t deadline)
{
    return feed_cond_wait_until(&registry.changed, &registry.lock, deadline);
}

void feed_registry_wake(void)
{
    pthread_cond_broadcast(&registry.changed);
}

static void after_fork(void)
{
    feed_registry_unlock(FEED_OK);
}

/* The condition's waiters stayed in the parent. */
static void after_fork_in_child(void)
{
    feed_cond_init(&registry.changed);
    after_fork();
}

__attribute__((constructor)) static void open_registry(void)
{
    feed_cond_init(&registry.changed);
    pthread_atfork(feed_registry_lock, after_fork, after_fork_in_child);
}

static const char *kind_of(const feed_object *object)
{
    return feed_kind_name(object->config.entry->kind);
}

int feed_object_find(feed_handle handle, feed_kind kind, feed_object **object)
{
    size_t slot = handle % MOST_OBJECTS;
    feed_object *found = slot < registry.capacity ? registry.slots[slot] : NULL;
    if (!found || found->handle != handle)
        return feed_fail(FEED_ERR_INVALID, "the %s %s",
                         kind == FEED_ANY_KIND ? "handle" : feed_kind_name(kind),
                         handle ? "was destroyed, or never made" : "is null");
    if (kind != FEED_ANY_KIND && found->config.entry->kind != kind)
        return feed_fail(FEED_ERR_INVALID,
                         "a handle of the kind %s is needed, and this is of the "
                         "kind %s",
                         feed_kind_name(kind), kind_of(found));
    if (found->generation != feed_fork_generation())
        return feed_fail(FEED_ERR_FORKED, "this %s was made before a fork; make a new one",
                         kind_of(found));
    *object = found;
    return FEED_OK;
}

static int need_no_owner(const feed_object *object)
{
    if (!object->owner)
        return FEED_OK;
    return feed_fail(FEED_ERR_STATE, "this %s belongs to its %s, and is destroyed with that",
                     kind_of(object), kind_of(object->owner));
}

int feed_object_find_free(feed_handle handle, feed_kind kind, feed_object **object)
{
    int status = feed_object_find(handle, kind, object);
    return status ? status : need_no_owner(*object);
}

static int enlist(feed_object *object)
{
    size_t slot = registry.lowest_free;
    while (slot < registry.capacity && registry.slots[slot])
        slot++;
    if (slot >= MOST_OBJECTS)
        return feed_fail(FEED_ERR_SYSTEM, "there are %d handles already", MOST_OBJECTS);
    int status = FEED_RESERVE(registry.slots, registry.capacity, slot + 1);
    if (status)
        return status;
    object->handle = ++registry.serial << SLOT_BITS | slot;
    registry.slots[slot] = object;
    registry.lowest_free = slot + 1;
    registry.live++;
    return FEED_OK;
}

/* Takes an object and all that it owns out of the table. */
static void delist(const feed_object *object)
{
    if (!object)
        return;
    for (size_t i = 0; object->model && i < object->model->layer_count; i++)
        delist(object->model->layers[i]);
    delist(object->part);
    size_t slot = object->handle % MOST_OBJECTS;
    registry.slots[slot] = NULL;
    registry.lowest_free = FEED_MIN(registry.lowest_free, slot);
    registry.live--;
}

/* A program that has destroyed all its handles holds no memory of the trainer's. */
static void free_if_empty(void)
{
    if (registry.live)
        return;
    free(registry.slots);
    registry.slots = NULL;
    registry.capacity = 0;
}

/* Without the registry, since it joins threads and calls users' destructors. */
static void release(feed_object *object)
{
    if (!object)
        return;
    for (size_t i = 0; object->model && i < object->model->layer_count; i++)
        release(object->model->layers[i]);
    feed_model_free(object->model);
    release(object->part);
    feed_config_free(&object->config);
    free(object->place);
    free(object);
}

int feed_object_create(const feed_entry *entry, const feed_config *from, const char *options,
                       feed_handle *out)
{
    if (!out)
        return feed_fail(FEED_ERR_INVALID, "the place for the new handle is NULL");
    feed_object *object = calloc(1, sizeof *object);
    if (!object)
        return feed_fail_nomem();
    object->generation = feed_fork_generation();
    int status = feed_config_init(&object->config, entry);
    if (!status && entry->kind == FEED_KIND_MODEL) {
        if ((object->model = calloc(1, sizeof *object->model)))
            object->model->self = object;
        else
            status = feed_fail_nomem();
    }
    feed_registry_lock();
    if (!status)
        status = feed_object_set(object, from, options);
    if (!status)
        status = enlist(object);
    *out = object->handle;
    if (feed_registry_unlock(status))
        release(object);
    return status;
}

int feed_object_set(feed_object *object, const feed_config *from, const char *options)
{
    feed_config changed;
    int status = feed_config_copy(&changed, object->config.entry, &object->config);
    if (!status && from)
        status = feed_config_update(&changed, from);
    if (!status)
        status = feed_config_set(&changed, options);
    if (!status)
        status = feed_object_check(object, &changed);
    feed_config_free(status ? &changed : &object->config);
    if (!status)
        object->config = changed;
    return status;
}

int feed_handle_set(feed_handle handle, const char *options)
{
    feed_object *object;
    feed_registry_lock();
    int status = feed_object_edit(handle, FEED_ANY_KIND, &object);
    return feed_registry_unlock(status ? status : feed_object_set(object, NULL, options));
}

int feed_object_set_place(feed_handle handle, const char *place)
{
    feed_object *object;
    feed_registry_lock();
    int status = feed_object_find(handle, FEED_ANY_KIND, &object);
    if (!status && !(object->place = strdup(place)))
        status = feed_fail_nomem();
    return feed_registry_unlock(status);
}

int feed_handle_get(feed_handle handle, const char *option, char **value)
{
    if (!option || !value)
        return feed_fail_null();
    feed_object *object;
    const feed_option *found;
    feed_text text = {0};
    feed_registry_lock();
    int status = feed_object_find(handle, FEED_ANY_KIND, &object);
    if (!status && !(status = feed_entry_find_option(object->config.entry, option, &found)))
        feed_config_write_value(&object->config, found, &text);
    return feed_registry_unlock(status) ? status : feed_text_finish(&text, value);
}

int feed_handle_entry(feed_handle handle, const feed_entry **entry)
{
    if (!entry)
        return feed_fail_null();
    feed_object *object;
    feed_registry_lock();
    int status = feed_object_find(handle, FEED_ANY_KIND, &object);
    if (!status)
        *entry = object->config.entry;
    return feed_registry_unlock(status);
}

int feed_handle_destroy(feed_handle handle)
{
    feed_object *object = NULL;
    feed_registry_lock();
    int status = feed_object_find_free(handle, FEED_ANY_KIND, &object);
    if (!status)
        status = feed_object_await(handle, &object);
    if (!status) {
        delist(object);
        free_if_empty();
        feed_registry_wake();
    }
    if (!feed_registry_unlock(status))
        release(object);
    return status;
}

void feed_handle_discard(feed_handle handle, int status)
{
    feed_failure failure;
    feed_failure_catch(&failure, status);
    if (handle)
        feed_handle_destroy(handle);
    feed_failure_raise(&failure);
}

int feed_object_attach_part(feed_handle owner, feed_kind owner_kind, feed_handle part,
                            feed_kind part_kind)
{
    feed_object *whole, *new_part, *old_part = NULL;
    feed_registry_lock();
    int status = feed_object_edit(owner, owner_kind, &whole);
    if (!status && !(status = feed_object_find_free(part, part_kind, &new_part))) {
        delist(old_part = whole->part);
        whole->part = new_part;
        new_part->owner = whole;
    }
    feed_registry_unlock(status);
    release(old_part);
    return status;
}
