/* A snapshot of the figures as a table for people. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include <feedline/stats.h>

#include "pipeline/base/array.h"
#include "pipeline/base/text.h"

typedef struct {
    char text[32];
} figure;

static figure duration(double seconds)
{
    static const char *const units[] = {"s", "ms", "us", "ns"};
    size_t unit = 0;
    for (; seconds < 0.9995 && unit + 1 < FEED_COUNT(units); unit++)
        seconds *= 1000;
    figure out;
    snprintf(out.text, sizeof out.text, "%.*f %s", seconds < 9.95, seconds, units[unit]);
    return out;
}

static figure grouped(double number)
{
    char digits[24];
    figure out;
    char *to = out.text;
    int count = snprintf(digits, sizeof digits, "%" PRId64, (int64_t)llround(number));
    for (int i = 0; i < count; i++) {
        if (i && (count - i) % 3 == 0)
            *to++ = ',';
        *to++ = digits[i];
    }
    *to = '\0';
    return out;
}

static void add_stage(const feed_stage_stats *stage, int width, feed_text *out)
{
    char workers[24];
    snprintf(workers, sizeof workers, "%d%s", stage->workers, stage->automatic ? " auto" : "");
    feed_text_add(
        out, "%-*s %9s %10s %7s %7s %6.0f%% %6.0f%% %6.0f%% %3.0f%% %4.0f%% %4" PRId64 "\n", width,
        stage->name, workers, grouped(stage->rows_per_s).text,
        duration(stage->row_seconds_median).text, duration(stage->row_seconds_p99).text,
        100 * stage->computing, 100 * stage->blocked, 100 * stage->starved, 100 * stage->held_back,
        100 * stage->queue_fill, stage->skipped + stage->replaced);
    for (size_t i = 0; stage->transform_count > 1 && i < stage->transform_count; i++)
        feed_text_add(out, "  %7s  %s\n", duration(stage->transforms[i]->seconds_per_row).text,
                      stage->transforms[i]->name);
    for (size_t i = 0; i < stage->each_worker_count; i++) {
        const feed_worker_stats *worker = stage->each_worker[i];
        feed_text_add(out, "  worker %-4zu %13s rows, %d in, %d out%s\n", i + 1,
                      grouped((double)worker->rows).text, worker->in_queue, worker->out_queue,
                      worker->running ? "" : ", ended");
    }
}

int feed_stats_table(const feed_stats *stats, char **table)
{
    if (!stats || !table)
        return feed_fail_null();
    size_t width = strlen("stage");
    for (size_t i = 0; i < stats->stage_count; i++)
        width = FEED_MAX(width, strlen(stats->stages[i]->name));

    feed_text out = {0};
    feed_text_add(&out, "%-*s %9s %10s %7s %7s %7s %7s %7s %4s %5s %4s\n", (int)width, "stage",
                  "workers", "rows/s", "median", "p99", "compute", "blocked", "starved", "held",
                  "queue", "bad");
    for (size_t i = 0; i < stats->stage_count; i++)
        add_stage(stats->stages[i], (int)width, &out);
    feed_text_add(&out, "\n%s rows in %s batches, %s rows/s; the consumer waited %s of %s\n",
                  grouped((double)stats->rows).text, grouped((double)stats->batches).text,
                  grouped(stats->rows_per_s).text, duration(stats->consumer_wait_seconds).text,
                  duration(stats->seconds).text);
    if (stats->requests || stats->cache_hits)
        feed_text_add(&out, "%.1f MB fetched in %s requests, with %s retries and %s cache hits\n",
                      (double)stats->fetched_bytes / 1e6, grouped((double)stats->requests).text,
                      grouped((double)stats->retries).text,
                      grouped((double)stats->cache_hits).text);
    feed_text_add(&out, "%s", stats->verdict);
    return feed_text_finish(&out, table);
}
