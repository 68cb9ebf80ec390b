/* The latest bad rows of a loader. */
#ifndef FEED_PIPELINE_ROW_BAD_ROWS_H
#define FEED_PIPELINE_ROW_BAD_ROWS_H

#include <pthread.h>

#include <feedline/stats.h>

typedef enum { FEED_ON_ERROR_FAIL, FEED_ON_ERROR_SKIP, FEED_ON_ERROR_REPLACE } feed_on_error;

extern const char *const feed_on_error_names[];

enum { FEED_BAD_ROWS_KEPT = 1000 };

typedef struct {
    void (*listener)(const feed_bad_row *row, void *user);
    void *user;
    pthread_mutex_t telling; /* lets one thread at a time call the listener */

    pthread_mutex_t lock; /* guards the rest */
    uint64_t count;       /* ever added; the ring holds the latest */
    feed_bad_row *ring[FEED_BAD_ROWS_KEPT];
} feed_bad_rows;

void feed_bad_rows_init(feed_bad_rows *log);
void feed_bad_rows_destroy(feed_bad_rows *log);
int feed_bad_rows_add(feed_bad_rows *log, const feed_bad_row *row);

/* A copy with its strings in the same allocation, for free(); or NULL. */
feed_bad_row *feed_bad_row_copy(const feed_bad_row *row);

#endif
