/* Files with the same contents, among those that `feedline check` reads. */
#ifndef FEED_TOOLS_CHECK_DUPLICATES_H
#define FEED_TOOLS_CHECK_DUPLICATES_H

#include <pthread.h>

#include <jansson.h>

#include "cli.h"

/* Starts as zeros, but for its lock. */
typedef struct {
    pthread_mutex_t lock; /* guards the rest */
    struct hashed_file *files;
    size_t count, capacity;
} duplicates;

/* A feed_callback for the rows of files, whose `user` is the duplicates. */
int duplicates_note(feed_row *row, void *user);

/* A list with a sorted list of paths for each contents that several files have; NULL when out of
 * memory. */
json_t *duplicates_find(duplicates *self);
void duplicates_print(const json_t *groups);

void duplicates_free(duplicates *self);

#endif
