/* The directory of a zip archive, which libzip reads. Members are read without it, since its
 * archives serve one thread at a time. */
#ifndef FEED_SOURCES_STORAGE_ZIP_ARCHIVE_H
#define FEED_SOURCES_STORAGE_ZIP_ARCHIVE_H

#include "pipeline/base/text.h"
#include "pipeline/io/file.h"

typedef enum {
    FEED_ZIP_STORED,
    FEED_ZIP_DEFLATED,
    FEED_ZIP_OTHER_METHOD,
    FEED_ZIP_ENCRYPTED,
    FEED_ZIP_LINK
} feed_zip_kind;

typedef struct {
    const char *name; /* with / between folders, and at the end of one */
    uint64_t header, size, packed_size;
    uint32_t crc;
    feed_zip_kind kind;
} feed_zip_entry;

/* It starts as zeros, and needs closing after a failure too. */
typedef struct {
    feed_file file;
    feed_zip_entry *entries; /* sorted by name; of two with one name, only the later */
    size_t count;
    feed_text names;
} feed_zip_archive;

/* It borrows `path`. */
int feed_zip_archive_open(feed_zip_archive *archive, feed_store *store, const char *path);
void feed_zip_archive_close(feed_zip_archive *archive);

/* The first entry whose name is not before `name`, or the end. */
const feed_zip_entry *feed_zip_seek(const feed_zip_archive *archive, const char *name);

#endif
