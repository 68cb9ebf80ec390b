#include "pipeline/row/bad_rows.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/error.h"

const char *const feed_on_error_names[] = {"error", "skip", "replace", NULL};

void feed_bad_rows_init(feed_bad_rows *log)
{
    memset(log, 0, sizeof *log);
    pthread_mutex_init(&log->telling, NULL);
    pthread_mutex_init(&log->lock, NULL);
}

void feed_bad_rows_destroy(feed_bad_rows *log)
{
    for (size_t i = 0; i < FEED_BAD_ROWS_KEPT; i++)
        free(log->ring[i]);
    pthread_mutex_destroy(&log->telling);
    pthread_mutex_destroy(&log->lock);
}

feed_bad_row *feed_bad_row_copy(const feed_bad_row *row)
{
    size_t strings = strlen(row->stage) + strlen(row->origin) + strlen(row->message) + 3;
    feed_bad_row *copy = malloc(sizeof *copy + strings);
    if (!copy)
        return NULL;
    char *stage = (char *)(copy + 1);
    char *origin = stpcpy(stage, row->stage) + 1;
    char *message = stpcpy(origin, row->origin) + 1;
    stpcpy(message, row->message);
    *copy = (feed_bad_row){stage, origin, message, row->epoch};
    return copy;
}

int feed_bad_rows_add(feed_bad_rows *log, const feed_bad_row *row)
{
    feed_bad_row *copy = feed_bad_row_copy(row);
    if (!copy)
        return feed_fail_nomem();
    pthread_mutex_lock(&log->lock);
    feed_bad_row **slot = &log->ring[log->count++ % FEED_BAD_ROWS_KEPT];
    free(*slot);
    *slot = copy;
    pthread_mutex_unlock(&log->lock);

    if (log->listener) {
        pthread_mutex_lock(&log->telling);
        log->listener(row, log->user);
        pthread_mutex_unlock(&log->telling);
    }
    return FEED_OK;
}
