#include "sources/records/block.h"

#include <stdlib.h>
#include <string.h>

#ifdef FEED_WITH_XXH_DISPATCH
#include <xxh_x86dispatch.h> /* the same hashes, with the widest vectors that the processor has */
#endif

#include "pipeline/base/array.h"

/* Compression that saves less than this part of a block is not worth undoing at every read. */
enum { LEAST_SAVING = 8 };

/* Below this size, a record with a block of its own would spend a tenth of it on the index. */
enum { LEAST_LONE_RECORD = 256 };

/* zstd needs 4 bytes for a run of 128 KiB, so a frame that claims more than this is lying. */
enum { BEST_RATIO = 32 << 10 };

static size_t bytes_of(feed_record_list records)
{
    return records.offsets[records.count] - records.offsets[0];
}

static feed_record_list part_of(feed_record_list records, size_t first, size_t count)
{
    return (feed_record_list){records.data, records.offsets + first, count};
}

static void write_payload(feed_record_list records, feed_text *out)
{
    feed_text_append(out, records.data + records.offsets[0], bytes_of(records));
    for (size_t i = 1; i <= records.count; i++) {
        uint32_t end = (uint32_t)(records.offsets[i] - records.offsets[0]);
        feed_text_append(out, (const char *)&end, sizeof end);
    }
}

/* Adds a block with the maker's `compressed` bytes, or a stored one if there are none. */
static int add_block(feed_block_maker *maker, feed_record_list records, size_t compressed)
{
    feed_text *out = &maker->blocks;
    size_t start = out->size;
    feed_text_append(out, &(char){compressed ? FEED_BLOCK_ZSTD : FEED_BLOCK_STORED}, 1);
    if (compressed)
        feed_text_append(out, maker->compressed, compressed);
    else
        write_payload(records, out);
    if (out->failed || FEED_RESERVE(maker->facts, maker->capacity, maker->count + 1))
        return feed_fail_nomem();
    size_t size = out->size - start;
    maker->facts[maker->count++] = (feed_block_facts){size, records.count, bytes_of(records),
                                                      XXH3_64bits(out->data + start, size)};
    return FEED_OK;
}

/* *size stays 0 if it does not pay. */
static int compress(feed_block_maker *maker, feed_record_list records, int level, size_t *size)
{
    feed_text *payload = &maker->payload;
    payload->size = 0;
    write_payload(records, payload);
    if (payload->failed || (!maker->zstd && !(maker->zstd = ZSTD_createCCtx())) ||
        FEED_RESERVE(maker->compressed, maker->compressed_capacity,
                     ZSTD_compressBound(payload->size)))
        return feed_fail_nomem();
    size_t made = ZSTD_compressCCtx(maker->zstd, maker->compressed, maker->compressed_capacity,
                                    payload->data, payload->size, level);
    if (ZSTD_isError(made)) /* with room for the worst case, nothing else can go wrong */
        return feed_fail_nomem();
    if (made < payload->size - payload->size / LEAST_SAVING)
        *size = made;
    return FEED_OK;
}

static int add_group(feed_block_maker *maker, feed_record_list group, int level)
{
    size_t compressed = 0;
    int status = level ? compress(maker, group, level, &compressed) : FEED_OK;
    if (!status && (compressed || bytes_of(group) < group.count * LEAST_LONE_RECORD))
        return add_block(maker, group, compressed);
    /* These gain nothing from each other, so each can be read, or lost, alone. */
    for (size_t i = 0; !status && i < group.count; i++)
        status = add_block(maker, part_of(group, i, 1), 0);
    return status;
}

int feed_blocks_make(feed_block_maker *maker, feed_record_list records, size_t block_size,
                     int level)
{
    maker->blocks.size = maker->count = 0;
    int status = FEED_OK;
    for (size_t first = 0, count; !status && first < records.count; first += count) {
        count = 1;
        while (first + count < records.count &&
               bytes_of(part_of(records, first, count + 1)) <= block_size)
            count++;
        status = add_group(maker, part_of(records, first, count), level);
    }
    return status;
}

void feed_block_maker_destroy(void *pointer)
{
    feed_block_maker *maker = pointer;
    feed_text_free(&maker->blocks);
    feed_text_free(&maker->payload);
    free(maker->facts);
    free(maker->compressed);
    ZSTD_freeCCtx(maker->zstd);
}

#define fail_malformed() feed_fail(FEED_ERR_BAD_ROW, "it does not follow the .feed format")

int feed_block_open(feed_block_opener *opener, feed_slice block, uint64_t checksum,
                    feed_slice *payload)
{
    if (XXH3_64bits(block.at, feed_slice_size(block)) != checksum)
        return feed_fail(FEED_ERR_BAD_ROW, "its checksum is wrong, so the file is damaged there "
                                           "or has changed since it was opened");
    *payload = feed_slice_of(block.at + 1, feed_slice_size(block) - 1);
    if (block.at[0] == FEED_BLOCK_STORED)
        return FEED_OK;
    unsigned long long size = ZSTD_getFrameContentSize(payload->at, feed_slice_size(*payload));
    if (block.at[0] != FEED_BLOCK_ZSTD || size > FEED_RECORDS_MAX_PAYLOAD ||
        size > feed_slice_size(*payload) * BEST_RATIO)
        return fail_malformed();
    if ((!opener->zstd && !(opener->zstd = ZSTD_createDCtx())) ||
        FEED_RESERVE(opener->plain, opener->capacity, size))
        return feed_fail_nomem();
    if (ZSTD_decompressDCtx(opener->zstd, opener->plain, size, payload->at,
                            feed_slice_size(*payload)) != size)
        return fail_malformed();
    *payload = feed_slice_of(opener->plain, size);
    return FEED_OK;
}

void feed_block_opener_destroy(feed_block_opener *opener)
{
    ZSTD_freeDCtx(opener->zstd);
    free(opener->plain);
}

int feed_block_record(feed_slice payload, uint64_t count, uint64_t index, feed_slice *record)
{
    uint32_t start = 0, end;
    if (count > feed_slice_size(payload) / sizeof end)
        return fail_malformed();
    size_t table = feed_slice_size(payload) - count * sizeof end;
    end = (uint32_t)feed_little_endian(payload.at + table + index * sizeof end, sizeof end);
    if (index)
        start =
            (uint32_t)feed_little_endian(payload.at + table + (index - 1) * sizeof end, sizeof end);
    if (start > end || end > table)
        return fail_malformed();
    *record = feed_slice_of(payload.at + start, end - start);
    return FEED_OK;
}
