/* Figures in Prometheus's text format. */
#include <stddef.h>

#include "pipeline/base/array.h"
#include "pipeline/report/report.h"

typedef struct {
    const char *name, *type, *help;
    size_t offset;
    char kind; /* of the field: 'r' for double, 'i' for int, 'w' for int64_t, 'b' for bool */
} metric;

#define FIELD(type, field)                                     \
    offsetof(type, field), _Generic(((type *)0)->field, double \
                                    : 'r', int                 \
                                    : 'i', int64_t             \
                                    : 'w', bool                \
                                    : 'b')
#define LOADER(field) FIELD(feed_stats, field)
#define STAGE(field) FIELD(feed_stage_stats, field)

static const metric loader_metrics[] = {
    {"rows_total", "counter", "Rows delivered.", LOADER(rows)},
    {"batches_total", "counter", "Batches delivered.", LOADER(batches)},
    {"rows_per_second", "gauge", "Rows delivered in about the last second.", LOADER(rows_per_s)},
    {"consumer_wait_ratio", "gauge", "The share of its time that the consumer waits.",
     LOADER(consumer_waiting)},
    {"epoch", "gauge", "The epoch of the next batch, from 0.", LOADER(epoch)},
    {"memory_used_bytes", "gauge", "Memory in queues and prefetched batches.", LOADER(memory_used)},
    {"memory_budget_bytes", "gauge", "The budget for that memory.", LOADER(memory_budget)},
    {"fetched_bytes_total", "counter", "Bytes fetched of remote files.", LOADER(fetched_bytes)},
    {"requests_total", "counter", "Requests for remote files.", LOADER(requests)},
    {"retries_total", "counter", "Requests that were tried again.", LOADER(retries)},
    {"cache_hits_total", "counter", "Blocks that the disk cache had.", LOADER(cache_hits)},
};

static const metric stage_metrics[] = {
    {"stage_rows_total", "counter", "Rows handed on.", STAGE(rows)},
    {"stage_skipped_total", "counter", "Bad rows that were skipped.", STAGE(skipped)},
    {"stage_replaced_total", "counter", "Bad rows that were replaced.", STAGE(replaced)},
    {"stage_workers", "gauge", "The stage's workers.", STAGE(workers)},
    {"stage_automatic", "gauge", "1 if the tuner sets the workers.", STAGE(automatic)},
    {"stage_bottleneck", "gauge", "1 if the stage limits the rate.", STAGE(bottleneck)},
    {"stage_rows_per_second", "gauge", "Rows finished in about the last second.",
     STAGE(rows_per_s)},
    {"stage_row_median_seconds", "gauge", "The time of a usual row.", STAGE(row_seconds_median)},
    {"stage_row_p99_seconds", "gauge", "The time that 99% of rows stay under.",
     STAGE(row_seconds_p99)},
    {"stage_computing_ratio", "gauge", "Workers' time in a row and awake.", STAGE(computing)},
    {"stage_blocked_ratio", "gauge", "Workers' time in a row and asleep.", STAGE(blocked)},
    {"stage_starved_ratio", "gauge", "Workers' time waiting for input.", STAGE(starved)},
    {"stage_held_back_ratio", "gauge", "Workers' time waiting for room.", STAGE(held_back)},
    {"stage_queue_fill_ratio", "gauge", "How full the stage's queue is.", STAGE(queue_fill)},
    {"stage_held_bytes", "gauge", "Memory in the stage's queue.", STAGE(bytes_held)},
    {"stage_process_bytes", "gauge", "Memory of the stage's processes.", STAGE(process_bytes)},
};

static void add_label(feed_text *out, const char *name, const char *value)
{
    feed_text_add(out, ",%s=\"", name);
    for (; *value; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n')
            feed_text_append(out, "\\", 1);
        feed_text_append(out, *value == '\n' ? "n" : value, 1);
    }
    feed_text_append(out, "\"", 1);
}

static void add_sample(feed_text *out, const metric *own, const feed_stats *loader,
                       const feed_stage_stats *stage)
{
    feed_text_add(out, "feedline_%s{rank=\"%d\"", own->name, loader->rank);
    add_label(out, "loader", loader->name);
    if (stage)
        add_label(out, "stage", stage->name);
    feed_text_add(out, "} ");
    const void *field = (stage ? (const char *)stage : (const char *)loader) + own->offset;
    feed_text_add_real(out, own->kind == 'r'   ? *(const double *)field
                            : own->kind == 'w' ? (double)*(const int64_t *)field
                            : own->kind == 'i' ? *(const int *)field
                                               : *(const bool *)field);
    feed_text_add(out, "\n");
}

static void add_heading(feed_text *out, const metric *own)
{
    feed_text_add(out, FEED_METRICS_OPENING "%s %s\n# TYPE feedline_%s %s\n", own->name, own->help,
                  own->name, own->type);
}

void feed_report_metrics(const feed_stats *const *loaders, size_t count, feed_text *out)
{
    for (size_t m = 0; m < FEED_COUNT(loader_metrics); m++) {
        add_heading(out, &loader_metrics[m]);
        for (size_t i = 0; i < count; i++)
            add_sample(out, &loader_metrics[m], loaders[i], NULL);
    }
    for (size_t m = 0; m < FEED_COUNT(stage_metrics); m++) {
        add_heading(out, &stage_metrics[m]);
        for (size_t i = 0; i < count; i++)
            for (size_t k = 0; k < loaders[i]->stage_count; k++)
                add_sample(out, &stage_metrics[m], loaders[i], loaders[i]->stages[k]);
    }
}
