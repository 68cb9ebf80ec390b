#include "sources/records/index.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"

static int read_header(const feed_file *file, uint32_t *version)
{
    const char *path = file->path;
    feed_records_header header = {FEED_RECORDS_MAGIC, FEED_RECORDS_VERSION};
    int status = feed_file_read(file, &header, FEED_MIN(file->size, sizeof header), 0);
    if (status)
        return status;
    if (memcmp(header.magic, FEED_RECORDS_MAGIC, sizeof header.magic) != 0)
        return feed_fail(FEED_ERR_DATA,
                         "%s is not a .feed file, as feedline pack writes them; if it was "
                         "compressed since, unpack it",
                         path);
    if (!header.version || header.version > FEED_RECORDS_VERSION || header.reserved)
        return feed_fail(FEED_ERR_UNSUPPORTED,
                         "%s needs a newer feedline, or its header is damaged: it says version "
                         "%" PRIu32 ", and this release reads up to %d",
                         path, header.version, FEED_RECORDS_VERSION);
    *version = header.version;
    return FEED_OK;
}

static int fail_damaged(const char *path)
{
    return feed_fail(FEED_ERR_DATA,
                     "the index of %s is damaged, or the file is several joined into one; copy or "
                     "pack it again",
                     path);
}

static int read_trailer(feed_records_trailer *trailer, const feed_file *file, uint64_t most_notes)
{
    const char *path = file->path;
    uint64_t file_size = file->size;
    uint64_t end = file_size - sizeof *trailer;
    bool has_room = file_size >= sizeof(feed_records_header) + sizeof *trailer;
    int status = has_room ? feed_file_read(file, trailer, sizeof *trailer, end) : FEED_OK;
    if (status)
        return status;
    if (!has_room || memcmp(trailer->magic, FEED_RECORDS_MAGIC, sizeof trailer->magic) != 0)
        return feed_fail(FEED_ERR_DATA,
                         "%s is cut short, or its end is damaged: it has %" PRIu64
                         " bytes, and no index; copy or pack it again",
                         path, file_size);
    uint64_t size = end - trailer->index_offset;
    if (trailer->index_offset > end || trailer->blocks > size / sizeof(feed_records_entry) ||
        size - trailer->blocks * sizeof(feed_records_entry) > most_notes)
        return fail_damaged(path);
    return FEED_OK;
}

static bool is_sound(const feed_records_index *index)
{
    const feed_records_entry *entry = index->entries;
    for (uint64_t i = 0; i < index->trailer.blocks; i++, entry++)
        if (entry[1].end <= entry->end ||
            entry[1].end - entry->end > FEED_RECORDS_MAX_PAYLOAD + 1 ||
            entry[1].end_row <= entry->end_row ||
            entry[1].end_row - entry->end_row > FEED_RECORDS_MAX_PAYLOAD / sizeof(uint32_t))
            return false;
    return entry->end == index->trailer.index_offset;
}

int feed_records_index_read(feed_records_index *index, const feed_file *file)
{
    feed_records_trailer *trailer = &index->trailer;
    int status = read_header(file, &index->version);
    if (!status)
        status = read_trailer(trailer, file, index->version == 1 ? 0 : FEED_RECORDS_MAX_NOTES);
    if (status)
        return status;
    size_t size = file->size - sizeof *trailer - trailer->index_offset;
    feed_records_entry *entries = index->entries = calloc(1, sizeof *entries + size + 1);
    if (!entries)
        return feed_fail_nomem();
    entries[0].end = sizeof(feed_records_header);
    if ((status = feed_file_read(file, entries + 1, size, trailer->index_offset)))
        return status;
    if (feed_records_checksum(entries + 1, size, trailer) != trailer->checksum || !is_sound(index))
        return fail_damaged(file->path);
    return feed_records_notes_read(&index->notes, (char *)(entries + 1 + trailer->blocks),
                                   size - trailer->blocks * sizeof *entries);
}

void feed_records_index_free(feed_records_index *index)
{
    free(index->entries);
    free(index->notes.classes.names.items);
}

uint64_t feed_records_index_find(const feed_records_index *index, uint64_t row)
{
    /* Written to compile without a branch, which shuffled rows would mispredict half the time. */
    uint64_t block = 0;
    for (uint64_t span = index->trailer.blocks; span > 1; span -= span / 2)
        block += index->entries[block + span / 2].end_row <= row ? span / 2 : 0;
    return block;
}
