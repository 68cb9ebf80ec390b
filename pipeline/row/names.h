/* Column names that come from data or from callbacks, kept for as long as the loader. */
#ifndef FEED_PIPELINE_ROW_NAMES_H
#define FEED_PIPELINE_ROW_NAMES_H

#include <pthread.h>
#include <stdint.h>

enum { FEED_MAX_NAME_BYTES = 1024, FEED_MAX_NAMES = 1 << 16, FEED_NAME_BUCKETS = 1024 };

typedef struct feed_name {
    struct feed_name *next;
    size_t size;
    char text[];
} feed_name;

typedef struct {
    pthread_mutex_t lock; /* guards the rest */
    size_t count;
    feed_name *buckets[FEED_NAME_BUCKETS];
} feed_names;

void feed_names_init(feed_names *names);
void feed_names_destroy(feed_names *names);

/* Finds or adds a name. One that is not text, or past a limit, is FEED_ERR_BAD_ROW. */
int feed_names_keep(feed_names *names, const char *text, size_t size, uint64_t hash,
                    const feed_name **name);

#endif
