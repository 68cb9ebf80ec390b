/* The images under a folder. A file costs its name and 16 bytes. */
#ifndef FEED_SOURCES_FOLDERS_LISTING_H
#define FEED_SOURCES_FOLDERS_LISTING_H

#include "pipeline/io/store.h"
#include "pipeline/options/options.h"

typedef struct {
    size_t path; /* in `strings`: from the root, and empty or with a slash at its end */
    int64_t label;
} feed_listed_folder;

typedef struct {
    size_t name; /* in `strings` */
    size_t folder;
} feed_listed_file;

/* Starts as zeros, and needs feed_listing_free() after a failure too. */
typedef struct {
    feed_text strings; /* each with its terminator */
    feed_listed_folder *folders;
    feed_listed_file *files;
    size_t folder_count, folder_capacity, file_count, file_capacity;
    size_t others; /* as in feed_folder_entries */
} feed_listing;

/* What one folder holds, apart from hidden things, sorted by bytes. It starts as zeros. */
typedef struct {
    feed_texts folders, images;
    feed_text folder_names, image_names;
    size_t others; /* files with another extension */
} feed_folder_entries;

int feed_folder_read(feed_store *store, const char *path, const feed_texts *extensions,
                     feed_folder_entries *entries);
void feed_folder_entries_free(feed_folder_entries *entries);

/* Adds images that lie in one folder. */
int feed_listing_add(feed_listing *listing, const char *folder, const feed_texts *images,
                     int64_t label);

/* Adds the images of the folder `name` in `root`, then those of the folders below it. `root` ends
 * with a slash. Links are followed, except back to a folder above. */
int feed_listing_add_tree(feed_listing *listing, feed_store *store, const char *root,
                          const char *name, const feed_texts *extensions, int64_t label);

/* Adds all of `more` at the end. */
int feed_listing_append(feed_listing *listing, const feed_listing *more);

void feed_listing_free(feed_listing *listing);

#endif
