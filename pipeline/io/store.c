#include "pipeline/io/store.h"

#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"
#include "pipeline/base/system.h"

#define POLL (20 * FEED_MILLISECOND) /* for a cancel */

enum { MOST_WAITING_THREADS = 32 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;

void feed_stores_lock(void)
{
    pthread_mutex_lock(&lock);
}

void feed_stores_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void begin_child(void)
{
    feed_cond_init(&changed);
    feed_stores_unlock();
}

__attribute__((constructor)) static void watch_forks(void)
{
    feed_cond_init(&changed);
    pthread_atfork(feed_stores_lock, feed_stores_unlock, begin_child);
}

int feed_stores_wait(void)
{
    feed_cond_wait_until(&changed, &lock, feed_now() + POLL);
    feed_stores_unlock(); /* a watcher is the user's code */
    bool cancelled = feed_cancelled();
    feed_stores_lock();
    return cancelled ? feed_fail_cancelled() : FEED_OK;
}

void feed_stores_wake(void)
{
    pthread_cond_broadcast(&changed);
}

int feed_gate_enter(feed_gate *gate)
{
    int status = FEED_OK;
    feed_stores_lock();
    while (!status && *gate == feed_fork_generation() + 1)
        status = feed_stores_wait();
    if (!status)
        *gate = feed_fork_generation() + 1;
    feed_stores_unlock();
    return status;
}

void feed_gate_leave(feed_gate *gate)
{
    feed_stores_lock();
    *gate = 0;
    feed_stores_wake();
    feed_stores_unlock();
}

int feed_store_create(const feed_store_opts *opts, feed_store **out)
{
    static const feed_store_opts usual = {NULL, (int64_t)FEED_STORE_CACHE_GIB << 30,
                                          FEED_STORE_RETRIES, FEED_STORE_CONNECTIONS,
                                          FEED_STORE_TIMEOUT};
    feed_store *store = *out = calloc(1, sizeof *store);
    if (!store)
        return feed_fail_nomem();
    store->most_held = FEED_STORE_MOST_HELD;
    store->opts = opts ? *opts : usual;
    const char *folder =
        store->opts.cache_dir ? store->opts.cache_dir : getenv("FEEDLINE_CACHE_DIR");
    store->opts.cache_dir = NULL;
    return folder && *folder ? feed_disk_cache_open(folder, store->opts.cache_size, &store->cache)
                             : FEED_OK;
}

/* A part may use those that were made after it, as an archive does its file. */
void feed_store_free(feed_store *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < FEED_STORE_PARTS && store->parts[i].part; i++)
        store->parts[i].part->destroy(store->parts[i].state);
    for (size_t i = 0; i < FEED_STORE_PARTS; i++)
        free(store->parts[i].state);
    feed_disk_cache_close(store->cache);
    free(store);
}

feed_traffic feed_store_traffic(const feed_store *store)
{
    return (feed_traffic){store->bytes, store->requests, store->retries, store->cache_hits,
                          store->waited};
}

void feed_traffic_add(feed_traffic *sum, feed_traffic more, int factor)
{
    sum->bytes += factor * more.bytes;
    sum->requests += factor * more.requests;
    sum->retries += factor * more.retries;
    sum->cache_hits += factor * more.cache_hits;
    sum->waited += factor * more.waited;
}

int feed_store_threads(const feed_store *store, int cores)
{
    int waiting =
        store->is_remote ? (int)FEED_MIN(store->opts.connections, MOST_WAITING_THREADS) : 0;
    return FEED_MAX(cores, waiting);
}

void *feed_store_state(feed_store *store, const feed_store_part *part)
{
    feed_stores_lock();
    size_t i = 0;
    while (store->parts[i].part && store->parts[i].part != part)
        i++;
    if (!store->parts[i].part && (store->parts[i].state = calloc(1, part->size)))
        store->parts[i].part = part;
    void *state = store->parts[i].state;
    feed_stores_unlock();
    if (!state)
        feed_error_format("out of memory");
    return state;
}
