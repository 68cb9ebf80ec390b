#include "sources/remote/segments.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"
#include "pipeline/base/system.h"

enum {
    SMALLEST = 128 << 10,
    LARGEST = 4 << 20,
    GROWTH = 4,
    MOST_AHEAD = 6,         /* segments of a file that is read in order, each with a thread */
    NEAR = 64 << 10,        /* bytes between two reads that are neighbours */
    RECENT = 16,            /* reads that are remembered */
    MOST_MERGED = 32 << 20, /* bytes in the segments of other files */
};

typedef enum { QUEUED, LOADING, READY, DROPPED } segment_state;

typedef struct segment {
    struct segment *next;
    const feed_remote_file *file;
    uint64_t offset;
    size_t size, unread;
    segment_state state;
    int users;
    char data[];
} segment;

/* The stores' lock guards it, and all in the files that changes. */
typedef struct {
    segment *list; /* the latest to be used first */
    unsigned generation;
    bool streams; /* a file was read far enough to need all its segments ahead, so the next will */
    size_t reads;
    struct {
        const feed_remote_file *file;
        uint64_t offset, end;
    } recent[RECENT];
} segment_store;

struct feed_remote_file {
    feed_call call;
    feed_object object;
    segment_store *shared;

    bool in_order;
    atomic_bool closing;
    size_t stride, depth; /* the size of its next segment, and how many to have ahead */
    int thread_count;
    pthread_t threads[MOST_AHEAD];
    feed_failure *failure; /* of one of those */
};

/* Each file takes its segments along when it is closed. */
static void destroy(void *state)
{
}

static const feed_store_part segments_part = {sizeof(segment_store), destroy};

static void unlink_segment(segment_store *shared, const segment *own)
{
    segment **link = &shared->list;
    while (*link != own)
        link = &(*link)->next;
    *link = own->next;
}

static void drop(segment_store *shared, segment *own)
{
    unlink_segment(shared, own);
    own->file->call.store->held -= own->size;
    free(own);
}

/* The threads that were loading or using these stayed in the parent. */
static void forget_parents(segment_store *shared)
{
    while (shared->generation != feed_fork_generation() && shared->list)
        drop(shared, shared->list);
    shared->generation = feed_fork_generation();
}

static segment *find(const feed_remote_file *file, uint64_t offset)
{
    segment *own = file->shared->list;
    while (own && (own->file != file || offset - own->offset >= own->size || own->state == DROPPED))
        own = own->next;
    return own;
}

/* As much of `size` as lies before the next segment, and the file's end. */
static size_t gap_at(const feed_remote_file *file, uint64_t offset, size_t size)
{
    for (const segment *own = file->shared->list; own; own = own->next)
        if (own->file == file && own->offset > offset)
            size = FEED_MIN(size, own->offset - offset);
    return FEED_MIN(size, file->object.size - offset);
}

static bool make_room(const feed_remote_file *file, size_t size)
{
    const feed_store *store = file->call.store;
    size_t most = store->most_held;
    while (store->held + size > (file->in_order ? most : FEED_MIN(most, MOST_MERGED))) {
        segment *oldest = NULL;
        for (segment *own = file->shared->list; own; own = own->next)
            oldest = !own->users && !own->file->in_order ? own : oldest;
        if (!oldest)
            return false;
        drop(file->shared, oldest);
    }
    return true;
}

/* NULL when out of memory, and the read then does without. */
static segment *add(const feed_remote_file *file, uint64_t offset, size_t size)
{
    segment *own = malloc(sizeof *own + size);
    if (!own)
        return NULL;
    *own = (segment){file->shared->list, file, offset, size, size, QUEUED};
    file->call.store->held += size;
    return file->shared->list = own;
}

/* How much to fetch for a read that no segment has. */
static size_t widen(feed_remote_file *file, uint64_t offset, size_t size)
{
    segment_store *shared = file->shared;
    size_t wanted = file->in_order ? file->stride : 0;
    for (size_t i = 0; !file->in_order && i < RECENT; i++)
        if (shared->recent[i].file == file && offset >= shared->recent[i].offset &&
            offset < shared->recent[i].end + NEAR)
            wanted = FEED_CLAMP(2 * (shared->recent[i].end - shared->recent[i].offset),
                                FEED_MAX(wanted, SMALLEST), LARGEST);
    wanted = gap_at(file, offset, FEED_MAX(size, wanted));
    if (wanted > size && !make_room(file, wanted))
        wanted = file->in_order ? FEED_CLAMP(SMALLEST, size, wanted) : size;
    size_t latest = shared->reads++ % RECENT;
    shared->recent[latest].file = file;
    shared->recent[latest].offset = offset;
    shared->recent[latest].end = offset + wanted;
    return wanted;
}

/* Lets go of the lock meanwhile. The caller is one of its users. */
static int load(segment *own)
{
    own->state = LOADING;
    feed_stores_unlock();
    int status =
        feed_range_read(&own->file->call, &own->file->object, own->data, own->size, own->offset);
    feed_stores_lock();
    own->state = status ? DROPPED : READY;
    feed_stores_wake();
    return status;
}

static void let_go(segment_store *shared, segment *own)
{
    if (!--own->users && (own->state == DROPPED || !own->unread))
        drop(shared, own);
}

static bool is_closing(const void *file)
{
    return ((const feed_remote_file *)file)->closing;
}

static void *fetch_ahead(void *argument)
{
    feed_remote_file *file = argument;
    feed_cancel_watch((feed_canceller){is_closing, file});
    feed_stores_lock();
    while (!file->closing && !file->failure) {
        segment *first = NULL;
        for (segment *own = file->shared->list; own; own = own->next)
            if (own->file == file && own->state == QUEUED &&
                (!first || own->offset < first->offset))
                first = own;
        if (!first) {
            feed_stores_wait();
            continue;
        }
        first->users++;
        int status = load(first);
        if (status && !file->failure && (file->failure = malloc(sizeof *file->failure)))
            feed_failure_catch(file->failure, status);
        let_go(file->shared, first);
    }
    feed_stores_unlock();
    return NULL;
}

/* A reader that has come to `offset` has shown that it goes on, so the next steps are longer. */
static void go_ahead(feed_remote_file *file, uint64_t offset)
{
    if (file->shared->streams) {
        file->stride = LARGEST;
        file->depth = MOST_AHEAD;
    }
    size_t depth = file->depth;
    file->shared->streams = depth == MOST_AHEAD;
    file->stride = FEED_MIN(GROWTH * file->stride, LARGEST);
    file->depth = FEED_MIN(depth + (depth ? 2 : 1), MOST_AHEAD);
    for (size_t i = 0; i < depth && offset < file->object.size; i++) {
        const segment *own = find(file, offset);
        size_t size = gap_at(file, offset, file->stride);
        if (!own && (!make_room(file, size) || !(own = add(file, offset, size))))
            break;
        offset = own->offset + own->size;
        if (file->thread_count <= (int)i &&
            !feed_thread_start(&file->threads[file->thread_count], "fetch", fetch_ahead, file))
            file->thread_count++;
    }
    feed_stores_wake();
}

/* With the lock. *got stays 0 where another thread failed to load the segment. */
static int read_segment(feed_remote_file *file, segment *own, char *data, size_t *got, size_t size,
                        uint64_t offset)
{
    own->users++;
    if (file->in_order && offset == own->offset && own->unread == own->size)
        go_ahead(file, own->offset + own->size);
    int status = own->state == QUEUED ? load(own) : FEED_OK;
    while (!status && own->state == LOADING)
        status = feed_stores_wait();
    if (!status && own->state == READY) {
        *got = FEED_MIN(size, own->offset + own->size - offset);
        feed_stores_unlock();
        memcpy(data, own->data + (offset - own->offset), *got);
        feed_stores_lock();
        own->unread = offset ? own->unread : own->size; /* a file's start is read twice */
        own->unread -= FEED_MIN(*got, own->unread);
        unlink_segment(file->shared, own);
        own->next = file->shared->list;
        file->shared->list = own;
    }
    let_go(file->shared, own);
    return status;
}

static int read_some(feed_remote_file *file, char *data, size_t *got, size_t size, uint64_t offset)
{
    feed_stores_lock();
    forget_parents(file->shared);
    segment *own = find(file, offset);
    int status = !own && file->failure ? feed_failure_raise(file->failure) : FEED_OK;
    if (!status && !own) {
        size_t wanted = widen(file, offset, size);
        own = wanted > size || (file->in_order && wanted <= LARGEST && wanted < file->object.size)
                  ? add(file, offset, wanted)
                  : NULL;
        size = FEED_MIN(size, wanted);
    }
    if (own)
        status = read_segment(file, own, data, got, size, offset);
    feed_stores_unlock();
    if (status || own)
        return status;
    *got = size;
    return feed_range_read(&file->call, &file->object, data, size, offset);
}

int feed_segments_read(feed_remote_file *file, char *data, size_t size, uint64_t offset)
{
    int status = FEED_OK;
    for (size_t done = 0, got = 0; !status && done < size; done += got, got = 0)
        status = read_some(file, data + done, &got, size - done, offset + done);
    return status;
}

int feed_segments_read_exactly(feed_remote_file *file, char *data, size_t size, uint64_t offset)
{
    return size ? feed_range_read(&file->call, &file->object, data, size, offset) : FEED_OK;
}

int feed_segments_open(const feed_call *call, const feed_object *object, feed_remote_file **out)
{
    segment_store *shared = feed_store_state(call->store, &segments_part);
    if (!shared || !(*out = malloc(sizeof **out)))
        return feed_fail_nomem();
    **out = (feed_remote_file){*call, *object, shared, .stride = SMALLEST};
    return FEED_OK;
}

void feed_segments_expect_in_order(feed_remote_file *file)
{
    file->in_order = true;
}

void feed_segments_close(feed_remote_file *file)
{
    segment_store *shared = file->shared;
    file->closing = true;
    if (file->thread_count)
        feed_stores_wake();
    for (int i = 0; i < file->thread_count; i++)
        pthread_join(file->threads[i], NULL);
    feed_stores_lock();
    for (segment *own = shared->list, *next; own; own = next) {
        next = own->next;
        if (own->file == file)
            drop(shared, own);
    }
    for (size_t i = 0; i < RECENT; i++)
        shared->recent[i].file = shared->recent[i].file == file ? NULL : shared->recent[i].file;
    feed_stores_unlock();
    free(file->failure);
    free(file);
}
