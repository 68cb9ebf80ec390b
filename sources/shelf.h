/* The files of an indexed source: which of them holds a record, and reads at any offset from many
 * threads at once. */
#ifndef FEED_SOURCES_SHELF_H
#define FEED_SOURCES_SHELF_H

#include "sources/kept_file.h"

typedef struct {
    feed_kept_file file;
    uint64_t first; /* its first record, among those of all files */
    char *contents; /* in place of the file's own bytes, or NULL */
} feed_shelved;

/* It starts as zeros. */
typedef struct {
    feed_shelved *files;
    size_t count, capacity;
    uint64_t records;
} feed_shelf;

/* Adds a file. It borrows `path`, and takes over `contents`, on failure too. */
int feed_shelf_add(feed_shelf *shelf, const feed_path *path, uint64_t records, char *contents);
void feed_shelf_free(feed_shelf *shelf);

const feed_shelved *feed_shelf_find(const feed_shelf *shelf, uint64_t record);
int feed_shelf_read(const feed_shelved *file, void *data, size_t size, uint64_t offset);

/* For feed_source_ops.key. */
uint64_t feed_shelf_key(const feed_shelf *shelf, uint64_t record);

#endif
