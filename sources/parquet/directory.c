#include "sources/parquet/directory.h"

#include <stdlib.h>

#include "pipeline/base/array.h"
#include "sources/parquet/thrift.h"

/* What follows is done inside the directory's gate, so it reads the places without the lock. */

static uint64_t end_of(const feed_pq_chunk *chunk)
{
    return chunk->start + chunk->size;
}

static int add_location(const feed_pq_access *access, uint64_t offset, uint64_t first_row,
                        char *damage)
{
    feed_pq_directory *directory = access->chunk->directory;
    feed_stores_lock();
    int status = FEED_RESERVE(directory->locations, directory->capacity, directory->count + 1);
    if (!status) {
        directory->locations[directory->count++] = (feed_pq_location){offset, first_row};
        directory->complete = first_row == access->rows &&
                              (!access->leaf->repeated || offset == end_of(access->chunk));
        directory->damage = damage;
    }
    feed_stores_unlock();
    return status;
}

/* The last page that was found stands for all rows from its first on. */
static int give_up(const feed_pq_access *access)
{
    char *damage = strdup(feed_error_message());
    int status = damage ? add_location(access, end_of(access->chunk), access->rows, damage)
                        : feed_fail_nomem();
    if (status)
        free(damage);
    return status;
}

static feed_pq_location read_location(feed_thrift *in)
{
    feed_pq_location location = {0};
    for (feed_thrift_field field = {0}; feed_thrift_next(in, &field);) {
        if (field.id == 1)
            location.offset = feed_thrift_size(in, &field);
        else if (field.id == 3)
            location.first_row = feed_thrift_size(in, &field);
    }
    return location;
}

static bool is_sound(const feed_pq_access *access, feed_thrift in, size_t count)
{
    feed_pq_location before = {access->chunk->start - 1};
    for (size_t i = 0; i < count; i++) {
        feed_pq_location own = read_location(&in);
        if (in.failed || own.offset <= before.offset || own.offset >= end_of(access->chunk) ||
            own.first_row < before.first_row || own.first_row >= (i ? access->rows : 1))
            return false;
        before = own;
    }
    return count;
}

/* An index that makes no sense is left aside, since the headers say the same. */
static int read_index(const feed_pq_access *access)
{
    const feed_pq_chunk *chunk = access->chunk;
    feed_thrift in = {0};
    feed_thrift_field field = {0};
    int status = feed_pq_fetch(access->fetcher, chunk->index_start, chunk->index_size, &in.rest);
    size_t count = !status && feed_thrift_next(&in, &field) ? feed_thrift_structs(&in, &field) : 0;
    if (status || !is_sound(access, in, count))
        return status;
    while (!status && count--) {
        feed_pq_location location = read_location(&in);
        status = add_location(access, location.offset, location.first_row, NULL);
    }
    return status ? status : add_location(access, end_of(chunk), access->rows, NULL);
}

/* Finds the end of the last page. One that it decodes stays in `decoded`. */
static int find_next(const feed_pq_access *access, feed_pq_pages *decoded)
{
    size_t index = access->chunk->directory->count - 1;
    const feed_pq_location *last = &access->chunk->directory->locations[index];
    uint64_t offset = last->offset, first_row = last->first_row;
    feed_pq_page_header header;
    int status =
        feed_pq_fetch_header(access->fetcher, access->leaf, offset, end_of(access->chunk), &header);
    if (status && status != FEED_ERR_BAD_ROW)
        return status;
    if (!index && (status || header.type != FEED_PQ_DICTIONARY_PAGE))
        return add_location(access, offset, 0, NULL);
    if (status)
        return give_up(access);

    uint64_t end = offset + header.own_size + header.size, rows = (uint64_t)header.rows;
    if (header.rows == FEED_UNSET) {
        if ((status = feed_pq_page_hold(access, index, end, FEED_UNSET, decoded)))
            return status;
        const feed_pq_held_page *held = decoded->items[decoded->count - 1];
        if (held->damage)
            return add_location(access, end_of(access->chunk), access->rows, NULL);
        rows = held->page.rows;
    }
    if (rows <= access->rows - first_row)
        return add_location(access, end, first_row + rows, NULL);
    feed_error_format("it has more rows than its group");
    return give_up(access);
}

/* A row of a list column may go on in the page after its own. */
static bool reaches(const feed_pq_access *access, uint64_t end)
{
    const feed_pq_directory *directory = access->chunk->directory;
    return directory->complete ||
           (directory->count && directory->locations[directory->count - 1].first_row >=
                                    end + (access->leaf->repeated > 0));
}

static int find_pages(const feed_pq_access *access, uint64_t first, uint64_t end,
                      feed_pq_pages *decoded)
{
    const feed_pq_directory *directory = access->chunk->directory;
    int status = directory->count ? FEED_OK : add_location(access, access->chunk->start, 0, NULL);
    if (!status && directory->count == 1 && access->chunk->index_size && end - first < access->rows)
        status = read_index(access);
    while (!status && !reaches(access, end)) {
        if (directory->locations[directory->count - 1].first_row <= first)
            feed_pq_pages_release(access->cache, decoded);
        status = find_next(access, decoded);
    }
    return status;
}

static int extend(const feed_pq_access *access, uint64_t first, uint64_t end,
                  feed_pq_pages *decoded)
{
    feed_gate *gate = &access->chunk->directory->gate;
    feed_stores_lock();
    bool known = reaches(access, end);
    feed_stores_unlock();
    int status = known ? FEED_OK : feed_gate_enter(gate);
    if (known || status)
        return status;
    status = find_pages(access, first, end, decoded);
    feed_gate_leave(gate);
    return status;
}

/* The page in which a row begins. */
static size_t page_of(const feed_pq_directory *directory, uint64_t row)
{
    size_t index = 1;
    for (size_t span = directory->count - 2; span > 1; span -= span / 2)
        index += directory->locations[index + span / 2].first_row <= row ? span / 2 : 0;
    return index;
}

/* With the lock, of which it lets go meanwhile. */
static int hold_page(const feed_pq_access *access, size_t index, feed_pq_pages *out)
{
    const feed_pq_location *locations = access->chunk->directory->locations;
    feed_pq_location own = locations[index], next = locations[index + 1];
    feed_stores_unlock();
    int status = feed_pq_page_hold(access, index, next.offset,
                                   (int64_t)(next.first_row - own.first_row), out);
    feed_stores_lock();
    return status;
}

static void move_last_page(feed_pq_pages *pages, size_t place)
{
    feed_pq_held_page *last = pages->items[pages->count - 1];
    for (size_t i = pages->count - 1; i > place; i--)
        pages->items[i] = pages->items[i - 1];
    pages->items[place] = last;
}

/* The first page is also the last of the rows before. While their thread decodes it, this one
 * decodes the others, or else large pages would be decoded one at a time. */
static int hold_known(const feed_pq_access *access, uint64_t first, uint64_t end,
                      feed_pq_pages *out)
{
    const feed_pq_directory *directory = access->chunk->directory;
    size_t place = out->count;
    int status = FEED_OK;
    feed_stores_lock();
    size_t index = page_of(directory, first);
    const feed_pq_held_page *shared = directory->locations[index].page;
    bool is_put_off = shared && !shared->ready;
    for (size_t i = index + is_put_off;
         !status && i + 1 < directory->count &&
         directory->locations[i].first_row < end + (access->leaf->repeated > 0);
         i++)
        status = hold_page(access, i, out);
    if (!status && is_put_off && !(status = hold_page(access, index, out)))
        move_last_page(out, place);
    feed_stores_unlock();
    return status;
}

int feed_pq_hold_rows(const feed_pq_access *access, uint64_t first, uint64_t end,
                      feed_pq_pages *out)
{
    int status = feed_pq_chunk_use(access->chunk);
    if (status)
        return status;
    feed_pq_pages decoded = {0};
    status = extend(access, first, end, &decoded);
    if (!status)
        status = hold_known(access, first, end, out);
    feed_pq_pages_release(access->cache, &decoded);
    free((void *)decoded.items);
    feed_pq_chunk_leave(access->chunk);
    return status;
}
