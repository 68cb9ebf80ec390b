#include "sources/parquet/page_cache.h"

#include <inttypes.h>
#include <stdlib.h>

#include "pipeline/base/array.h"

/* A directory of so few pages is quickly found again, and there may be millions of them. */
enum { FEW_LOCATIONS = 8 };

void feed_pq_directory_free(feed_pq_chunk *chunk)
{
    if (!chunk->directory)
        return;
    free(chunk->directory->locations);
    free(chunk->directory->damage);
    free(chunk->directory);
    chunk->directory = NULL;
}

static void leave(feed_pq_chunk *chunk)
{
    if (!--chunk->directory->users && chunk->directory->count <= FEW_LOCATIONS)
        feed_pq_directory_free(chunk);
}

int feed_pq_chunk_use(feed_pq_chunk *chunk)
{
    feed_stores_lock();
    if (!chunk->directory)
        chunk->directory = calloc(1, sizeof *chunk->directory);
    bool made = chunk->directory;
    if (made)
        chunk->directory->users++;
    feed_stores_unlock();
    return made ? FEED_OK : feed_fail_nomem();
}

void feed_pq_chunk_leave(feed_pq_chunk *chunk)
{
    feed_stores_lock();
    leave(chunk);
    feed_stores_unlock();
}

static size_t weight_of(const feed_pq_held_page *held)
{
    return sizeof *held + held->page.memory.bytes;
}

static void wake(feed_pq_cache *cache, feed_pq_held_page *held)
{
    *(held->older ? &held->older->newer : &cache->oldest) = held->newer;
    *(held->newer ? &held->newer->older : &cache->newest) = held->older;
    cache->idle_bytes -= weight_of(held);
}

static void let_go(feed_pq_cache *cache, feed_pq_held_page *held)
{
    if (--held->users)
        return;
    held->older = cache->newest;
    held->newer = NULL;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = held;
    cache->newest = held;
    cache->idle_bytes += weight_of(held);
}

/* Returns the pages that must go, linked by `older`, to be freed without the lock. */
static feed_pq_held_page *evict(feed_pq_cache *cache, size_t capacity)
{
    feed_pq_held_page *gone = NULL;
    while (cache->oldest && cache->idle_bytes > capacity) {
        feed_pq_held_page *held = cache->oldest;
        wake(cache, held);
        if (held->dictionary)
            let_go(cache, held->dictionary);
        held->chunk->directory->locations[held->index].page = NULL;
        leave(held->chunk);
        held->older = gone;
        gone = held;
    }
    return gone;
}

static void free_pages(feed_pq_held_page *gone)
{
    for (feed_pq_held_page *next; gone; gone = next) {
        next = gone->older;
        feed_pq_memory_free(&gone->page.memory);
        free(gone->damage);
        free(gone);
    }
}

void feed_pq_pages_release(feed_pq_cache *cache, feed_pq_pages *pages)
{
    if (!pages->count)
        return;
    feed_stores_lock();
    feed_pq_held_page *gone = evict(cache, cache->capacity);
    for (size_t i = 0; i < pages->count; i++)
        let_go(cache, pages->items[i]);
    feed_stores_unlock();
    pages->count = 0;
    free_pages(gone);
}

void feed_pq_cache_empty(feed_pq_cache *cache)
{
    feed_stores_lock();
    feed_pq_held_page *gone = evict(cache, 0);
    feed_stores_unlock();
    free_pages(gone);
}

static void put_back(feed_pq_cache *cache, feed_pq_held_page *held)
{
    feed_stores_lock();
    let_go(cache, held);
    feed_stores_unlock();
}

static feed_pq_location locate(const feed_pq_chunk *chunk, size_t index)
{
    feed_stores_lock();
    feed_pq_location location = chunk->directory->locations[index];
    feed_stores_unlock();
    return location;
}

static int hold(const feed_pq_access *access, size_t index, uint64_t end, int64_t rows,
                feed_pq_held_page **out);

static int hold_dictionary(const feed_pq_access *access, feed_pq_held_page **out)
{
    uint64_t end = locate(access->chunk, 1).offset;
    if (end == access->chunk->start)
        return feed_fail(FEED_ERR_BAD_ROW, "it needs a dictionary, and there is none");
    int status = hold(access, 0, end, 0, out);
    if (!status && (*out)->damage)
        return feed_fail(FEED_ERR_BAD_ROW, "its dictionary is %s", (*out)->damage);
    return status;
}

static int read_page(const feed_pq_access *access, feed_pq_held_page *held, uint64_t offset,
                     uint64_t end, feed_pq_page *page)
{
    feed_pq_page_header header;
    feed_slice bytes;
    int status = feed_pq_fetch(access->fetcher, offset, end - offset, &bytes);
    if (status ||
        (status = feed_pq_fetch_header(access->fetcher, access->leaf, offset, end, &header)))
        return status;
    if ((header.type == FEED_PQ_DICTIONARY_PAGE) != (held->index == 0) ||
        header.type == FEED_PQ_INDEX_PAGE)
        return feed_fail(FEED_ERR_BAD_ROW, "it is of a kind that cannot stand there");
    feed_pq_stored_page stored = {access->chunk, access->leaf, &header, bytes.at + header.own_size};
    if (held->index && feed_pq_uses_dictionary(header.encoding)) {
        /* Fetching that must leave this page's bytes where they are. */
        feed_pq_fetcher aside = {access->fetcher->file, {access->fetcher->memory.pool}};
        feed_pq_access other = *access;
        other.fetcher = access->fetcher->offset > access->chunk->start ? &aside : access->fetcher;
        status = hold_dictionary(&other, &held->dictionary);
        feed_pq_fetcher_destroy(&aside);
        stored.dictionary = status ? NULL : &held->dictionary->page.values;
    }
    return status ? status : feed_pq_page_decode(&stored, page);
}

static int check_hidden(const feed_pq_chunk *chunk, size_t index)
{
    feed_stores_lock();
    const feed_pq_directory *directory = chunk->directory;
    const char *damage = index + 2 == directory->count ? directory->damage : NULL;
    feed_stores_unlock();
    return damage ? feed_fail(FEED_ERR_BAD_ROW, "%s", damage) : FEED_OK;
}

static int decode(const feed_pq_access *access, feed_pq_held_page *held, uint64_t end, int64_t rows)
{
    feed_pq_page page = {.memory = {access->fetcher->memory.pool}};
    uint64_t offset = locate(access->chunk, held->index).offset;
    int status = check_hidden(access->chunk, held->index);
    if (!status)
        status = read_page(access, held, offset, end, &page);
    if (!status && rows != FEED_UNSET && page.rows != (uint64_t)rows)
        status =
            feed_fail(FEED_ERR_BAD_ROW, "it has %zu rows in place of %" PRId64, page.rows, rows);
    if (held->dictionary && (status || !page.values.strings)) {
        put_back(access->cache, held->dictionary);
        held->dictionary = NULL;
    }
    if (!status) {
        held->page = page;
        return FEED_OK;
    }
    feed_pq_memory_free(&page.memory);
    if (status == FEED_ERR_BAD_ROW || status == FEED_ERR_DATA)
        feed_error_place("the page at byte %" PRIu64, offset);
    if (status != FEED_ERR_BAD_ROW ||
        (status = feed_file_explain(access->fetcher->file, status)) != FEED_ERR_BAD_ROW)
        return status;
    return (held->damage = strdup(feed_error_message())) ? FEED_OK : feed_fail_nomem();
}

static feed_pq_held_page *take(const feed_pq_access *access, size_t index)
{
    feed_stores_lock();
    feed_pq_directory *directory = access->chunk->directory;
    feed_pq_location *location = &directory->locations[index];
    feed_pq_held_page *held = location->page;
    if (held && !held->users++) {
        wake(access->cache, held);
    } else if (!held && (held = location->page = malloc(sizeof *held))) {
        *held = (feed_pq_held_page){
            .first_row = location->first_row, .chunk = access->chunk, .index = index, .users = 1};
        directory->users++;
    }
    feed_stores_unlock();
    return held;
}

static int hold(const feed_pq_access *access, size_t index, uint64_t end, int64_t rows,
                feed_pq_held_page **out)
{
    feed_pq_held_page *held = take(access, index);
    if (!held)
        return feed_fail_nomem();
    int status = FEED_OK;
    if (!held->ready && !(status = feed_gate_enter(&held->gate))) {
        status = held->ready ? FEED_OK : decode(access, held, end, rows);
        held->ready = !status;
        feed_gate_leave(&held->gate);
    }
    if (status)
        put_back(access->cache, held);
    else
        *out = held;
    return status;
}

int feed_pq_page_hold(const feed_pq_access *access, size_t index, uint64_t end, int64_t rows,
                      feed_pq_pages *out)
{
    int status = FEED_RESERVE(out->items, out->capacity, out->count + 1);
    if (!status && !(status = hold(access, index, end, rows, &out->items[out->count])))
        out->count++;
    return status;
}
