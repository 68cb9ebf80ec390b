/* A store: how one source or transform reaches its files. It has their options and figures, and
 * what the storages have learnt for it, such as the version of each object that it has met. */
#ifndef FEED_PIPELINE_IO_STORE_H
#define FEED_PIPELINE_IO_STORE_H

#include <stdatomic.h>

#include "pipeline/io/disk_cache.h"

typedef struct {
    const char *cache_dir;
    int64_t cache_size, retries, connections;
    double timeout;
} feed_store_opts;

#define FEED_STORE_CACHE_GIB 20
#define FEED_STORE_RETRIES 10
#define FEED_STORE_TIMEOUT 30
#define FEED_STORE_CONNECTIONS 128
#define FEED_STORE_MOST_HELD ((size_t)256 << 20)

typedef struct {
    int64_t bytes, requests, retries, cache_hits;
    int64_t waited; /* nanoseconds that readers spent on remote files */
} feed_traffic;

/* What one storage keeps in a store. It starts as zeros, and the stores' lock guards it. */
typedef struct {
    size_t size;
    void (*destroy)(void *state);
} feed_store_part;

enum { FEED_STORE_PARTS = 8 };

typedef struct feed_store {
    feed_store_opts opts;   /* without `cache_dir` */
    feed_disk_cache *cache; /* or NULL */
    atomic_bool is_remote;  /* once it has reached beyond this machine */
    atomic_llong bytes, requests, retries, cache_hits, waited;
    atomic_size_t held, most_held; /* bytes that were read ahead */
    struct {
        const feed_store_part *part;
        void *state;
    } parts[FEED_STORE_PARTS];
} feed_store;

/* NULL for `opts` gives the defaults. Freeing allows NULL. */
int feed_store_create(const feed_store_opts *opts, feed_store **out);
void feed_store_free(feed_store *store);

feed_traffic feed_store_traffic(const feed_store *store);
void feed_traffic_add(feed_traffic *sum, feed_traffic more, int factor);

/* Threads for reading on so many cores; more for a remote store, where they mostly wait. */
int feed_store_threads(const feed_store *store, int cores);

/* A part's state, which is made on first use; NULL with the message set. Without the lock. */
void *feed_store_state(feed_store *store, const feed_store_part *part);

/* One lock serves all stores, so that a fork can wait for it. It is held for moments. */
void feed_stores_lock(void);
void feed_stores_unlock(void);

/* With the lock: waits a little, or until feed_stores_wake(). Fails once feed_cancelled(). */
int feed_stores_wait(void);
void feed_stores_wake(void);

/* Without the lock: lets one thread at a time do something slow. A gate starts as 0, and is open in
 * the child of a fork. */
typedef unsigned feed_gate;

int feed_gate_enter(feed_gate *gate);
void feed_gate_leave(feed_gate *gate);

#endif
