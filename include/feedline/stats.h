/* A loader's figures and bad rows. */
#ifndef FEEDLINE_STATS_H
#define FEEDLINE_STATS_H

#include <feedline/loader.h>

/* Only the library makes these structs, so each may gain fields at the end. */

typedef struct feed_transform_stats {
    const char *name; /* transforms that run fused are one entry, joined by "+" */
    double seconds_per_row;
} feed_transform_stats;

typedef struct feed_worker_stats {
    int64_t rows;            /* finished, since the loader opened */
    int in_queue, out_queue; /* chunks of rows that wait for it, and that wait for their turn */
    bool running;            /* false once it was removed, until another takes its place */
} feed_worker_stats;

typedef struct feed_stage_stats {
    const char *name;
    int depth; /* stages between this one and the consumer */
    int workers;
    bool automatic; /* the tuner sets `workers` */
    int64_t rows;   /* handed on, since the loader opened */
    int64_t skipped, replaced;

    /* The rest covers the span of the snapshot. The four shares divide the workers' time. */
    double rows_per_s;
    double row_seconds_median, row_seconds_p99;
    double computing; /* in a row, on a core or waiting for one */
    double blocked;   /* in a row, asleep: I/O, or a lock */
    double starved;   /* waiting for input */
    double held_back; /* waiting for room, since the output is not taken */
    double queue_fill;
    int64_t bytes_held;
    size_t transform_count;
    const feed_transform_stats *const *transforms;

    size_t each_worker_count; /* 0 without FEED_SPAN_EACH_WORKER */
    const feed_worker_stats *const *each_worker;
    bool bottleneck;

    int processes;         /* that are running now, of a stage with a launcher */
    int64_t process_bytes; /* their memory, without what they share with others */
} feed_stage_stats;

typedef struct feed_bad_row {
    const char *stage, *origin, *message;
    int64_t epoch;
} feed_bad_row;

typedef struct feed_decision {
    double seconds; /* since the loader started */
    const char *stage;
    int from, to; /* workers */
    const char *reason;
} feed_decision;

typedef struct feed_stats {
    int64_t rows, batches; /* delivered, since the loader opened */
    int64_t skipped, replaced;
    double seconds; /* the span */
    double rows_per_s;
    double consumer_wait_seconds; /* of the span, spent inside feed_loader_next() */
    int64_t memory_used, memory_budget;
    const char
        *bottleneck;     /* a stage's name, "consumer", or "loader" for what follows the stages */
    const char *verdict; /* one sentence: what limits the rate, and what to do */
    size_t stage_count;  /* from the sources to the consumer */
    const feed_stage_stats *const *stages;
    size_t bad_row_count; /* the latest thousand, oldest first */
    const feed_bad_row *const *bad_rows;
    size_t decision_count; /* the tuner's latest thousand, oldest first */
    const feed_decision *const *decisions;

    const char *name; /* "train", "valid" or "test" for a model's; else its number in the process */
    int rank, world_size;
    int64_t epoch, step;     /* of the next batch, from 0 */
    int64_t steps;           /* as feed_loader_length() */
    double consumer_waiting; /* as a share of the span */

    /* Of remote files, since the loader opened. They count the other loaders of its dataset too. */
    int64_t fetched_bytes, requests, retries, cache_hits;
} feed_stats;

typedef enum feed_span {
    FEED_SPAN_RUN = 0,         /* since the loader started */
    FEED_SPAN_RECENT = 1,      /* about the last second */
    FEED_SPAN_EACH_WORKER = 2, /* may be added to either: the figures of each worker too */
} feed_span;

/* Takes a snapshot, which owns all that it points to. */
FEED_API int feed_loader_stats(feed_loader *loader, feed_span span, feed_stats **out);
FEED_API void feed_stats_free(feed_stats *stats);

/* The snapshot as JSON, or as a table with the verdict, in a new string for feed_free(). */
FEED_API int feed_stats_json(const feed_stats *stats, char **json);
FEED_API int feed_stats_table(const feed_stats *stats, char **table);

/* Has `call` told of every bad row as it is counted, one at a time, on threads of the pipeline.
 * It is set before the first feed_loader_next(), and `user` must outlive feed_loader_close(). */
FEED_API int feed_loader_on_bad_row(feed_loader *loader,
                                    void (*call)(const feed_bad_row *row, void *user), void *user);

/* A stretch of one thread's time. */
typedef struct feed_trace_span {
    const char *stage; /* or "loader" */
    const char *task;  /* "pull": getting rows from upstream, waits included; "work": on the rows;
                          "read": ahead in a file */
    int64_t thread;
    int64_t begin, end; /* nanoseconds on CLOCK_MONOTONIC */
    int64_t rows;
    int64_t cpu; /* nanoseconds of the thread's, without those for going to sleep and waking */
} feed_trace_span;

/* Has `call` told of every span as it ends, on many threads at once. It is set as above. */
FEED_API int feed_loader_trace(feed_loader *loader,
                               void (*call)(const feed_trace_span *span, void *user), void *user);

#endif
