/* A record file's index and notes, read whole and checked. */
#ifndef FEED_SOURCES_RECORDS_INDEX_H
#define FEED_SOURCES_RECORDS_INDEX_H

#include "pipeline/io/file.h"
#include "sources/records/format.h"
#include "sources/records/notes.h"

typedef struct {
    uint32_t version;
    feed_records_trailer trailer;
    feed_records_notes notes;

    /* Block b lies between entries b and b + 1: the first is made up, and ends with the header. */
    feed_records_entry *entries;
} feed_records_index;

/* `index` starts as zeros, and needs freeing after a failure too. A file that is not whole is
 * FEED_ERR_DATA. */
int feed_records_index_read(feed_records_index *index, const feed_file *file);
void feed_records_index_free(feed_records_index *index);

static inline uint64_t feed_records_index_rows(const feed_records_index *index)
{
    return index->entries[index->trailer.blocks].end_row;
}

/* The block that holds a row of the file. */
uint64_t feed_records_index_find(const feed_records_index *index, uint64_t row);

#endif
