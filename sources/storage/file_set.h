/* The files of an indexed source: which of them holds a record, and reads at any offset from many
 * threads at once. */
#ifndef FEED_SOURCES_STORAGE_FILE_SET_H
#define FEED_SOURCES_STORAGE_FILE_SET_H

#include "pipeline/io/file.h"
#include "sources/storage/paths.h"

typedef struct {
    const feed_path *path;
    feed_file file;
    uint64_t first; /* its first record, among those of all files */
    char *contents; /* in place of the file's own bytes, or NULL */
    size_t contents_size;
} feed_set_file;

/* It starts as zeros. */
typedef struct {
    feed_set_file *files;
    size_t count;
    uint64_t records;
} feed_file_set;

/* Gives it a member for each path, which it borrows. The caller opens each or gives it `contents`,
 * on any threads, and then counts their records in order. */
int feed_file_set_make(feed_file_set *set, const feed_paths *paths);
int feed_set_file_open(feed_set_file *member);

/* Opens a plain file, and gives a compressed one its `contents`. */
int feed_set_file_open_unpacked(feed_set_file *member);
void feed_set_file_close(feed_set_file *member);

static inline uint64_t feed_set_file_size(const feed_set_file *member)
{
    return member->contents ? member->contents_size : member->file.size;
}

static inline void feed_file_set_count(feed_file_set *set, size_t index, uint64_t records)
{
    set->files[index].first = set->records;
    set->records += records;
}

void feed_file_set_free(feed_file_set *set);

const feed_set_file *feed_file_set_find(const feed_file_set *set, uint64_t record);
int feed_set_file_read(const feed_set_file *member, void *data, size_t size, uint64_t offset);

/* For feed_source_ops.key. */
uint64_t feed_file_set_key(const feed_file_set *set, uint64_t record);

#endif
