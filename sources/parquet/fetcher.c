#include "sources/parquet/fetcher.h"

#include "pipeline/base/array.h"

enum {
    MOST_AHEAD = 32 << 20,
    USUAL_HEADER = 1 << 10,
    HEADER_GROWTH = 9, /* it may hold the page's least and greatest value, commonly up to 4 KiB */
    LARGEST_HEADER = 16 << 20,
};

static size_t at_hand(const feed_pq_fetcher *fetcher, uint64_t offset)
{
    uint64_t inside = offset - fetcher->offset;
    return inside < fetcher->size ? fetcher->size - inside : 0;
}

static int refill(feed_pq_fetcher *fetcher, uint64_t offset, size_t size)
{
    if (fetcher->wanted_end > offset)
        size = FEED_MAX(size, FEED_MIN(fetcher->wanted_end - offset, MOST_AHEAD));
    fetcher->size = 0;
    fetcher->offset = offset;
    feed_pq_memory_free(&fetcher->memory);
    if (!(fetcher->data = feed_pq_allocate(&fetcher->memory, size, 1)))
        return FEED_ERR_NOMEM;
    int status = feed_file_read(fetcher->file, fetcher->data, size, offset);
    fetcher->size = status ? 0 : size;
    return status;
}

int feed_pq_fetch(feed_pq_fetcher *fetcher, uint64_t offset, size_t size, feed_slice *bytes)
{
    int status = size && at_hand(fetcher, offset) >= size ? FEED_OK : refill(fetcher, offset, size);
    if (!status)
        *bytes = feed_slice_of(fetcher->data + (offset - fetcher->offset), size);
    return status;
}

int feed_pq_fetch_header(feed_pq_fetcher *fetcher, const feed_node *leaf, uint64_t offset,
                         uint64_t end, feed_pq_page_header *header)
{
    size_t most = FEED_MIN(end - offset, LARGEST_HEADER);
    for (size_t size = 0; size < most;) {
        size = FEED_MAX(size * HEADER_GROWTH, FEED_MAX(at_hand(fetcher, offset), USUAL_HEADER));
        size = FEED_MIN(size, most);
        feed_slice bytes;
        int status = feed_pq_fetch(fetcher, offset, size, &bytes);
        if (status)
            return status;
        if (!feed_pq_page_header_read(bytes, leaf, header))
            continue;
        if (header->own_size + header->size <= end - offset)
            return FEED_OK;
        break;
    }
    return feed_fail(FEED_ERR_BAD_ROW, "its header is damaged or cut short");
}

void feed_pq_fetcher_destroy(feed_pq_fetcher *fetcher)
{
    feed_pq_memory_free(&fetcher->memory);
}
