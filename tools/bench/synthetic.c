/* Pipelines of made-up rows, for measuring the engine and its tuner. Prints one line of JSON.
 *
 *     synthetic SECONDS FROM CONSUMER_MS STAGE...
 *
 * It runs for SECONDS and gives the rate from second FROM on. The consumer sleeps CONSUMER_MS for
 * each batch of 16. A STAGE is WORKERS:COST, or WORKERS:COST:COST for one whose cost changes at
 * half time. A COST is c and milliseconds of computing, or w and milliseconds of waiting; after
 * x may come a factor for one row in a hundred, as in w2x50. With "gen" for WORKERS it is a
 * generator's cost.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <feedline.h>

enum { MOST_STAGES = 8 };

typedef struct {
    bool waits;
    double milliseconds, factor;
} row_cost;

typedef struct {
    row_cost costs[2];
    double change_at;
} stage;

static double read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void wait_ms(double milliseconds)
{
    long nanoseconds = (long)(milliseconds * 1e6);
    if (nanoseconds)
        nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL);
}

static _Noreturn void die(const char *message)
{
    fprintf(stderr, "synthetic: %s\n", message);
    exit(1);
}

static void check(int status)
{
    if (status < 0)
        die(feed_error_message());
}

static int spend(feed_row *row, void *user)
{
    const stage *own = user;
    const row_cost *cost =
        &own->costs[own->change_at > 0 && read_clock(CLOCK_MONOTONIC) > own->change_at];
    double milliseconds =
        cost->milliseconds * (feed_row_position(row) % 100 == 99 ? cost->factor : 1);
    if (cost->waits)
        wait_ms(milliseconds);
    else
        for (double end = read_clock(CLOCK_THREAD_CPUTIME_ID) + milliseconds / 1e3;
             read_clock(CLOCK_THREAD_CPUTIME_ID) < end;)
            continue;
    return FEED_OK;
}

static int generate(void *pass, feed_row *row, void *user)
{
    spend(row, user);
    return feed_row_set_int(row, "index", feed_row_position(row));
}

static row_cost read_cost(const char *text)
{
    if (!text || !*text)
        die("a stage is WORKERS:COST");
    char *rest;
    double milliseconds = strtod(text + 1, &rest);
    return (row_cost){*text == 'w', milliseconds, *rest == 'x' ? strtod(rest + 1, NULL) : 1};
}

static void add_stage(feed_dataset **data, char *words, stage *own)
{
    const char *workers = strsep(&words, ":");
    own->costs[0] = read_cost(strsep(&words, ":"));
    if (words)
        own->costs[1] = read_cost(words);
    else
        own->change_at = 0;
    if (!strcmp(workers, "gen")) {
        check(feed_dataset_generator((feed_generator){.next = generate, .user = own}, NULL, data));
        return;
    }
    char options[64];
    feed_transform *op;
    snprintf(options, sizeof options, "workers=%s", workers);
    if (!*data)
        check(feed_dataset_source("range", "1e12", data));
    check(feed_transform_callback("spend", (feed_callback){spend, own}, &op));
    check(feed_dataset_map(data, &op, 1, options));
    feed_transform_unref(op);
}

/* Rows that the last stage has finished. Unlike those delivered, they do not come in bursts. */
static double rows_finished(feed_loader *loader)
{
    feed_stats *stats;
    check(feed_loader_stats(loader, FEED_SPAN_RUN, &stats));
    double rows = stats->stages[stats->stage_count - 1]->rows_per_s * stats->seconds;
    feed_stats_free(stats);
    return rows;
}

static void consume(feed_loader *loader, double until, double consumer_ms)
{
    for (int64_t expected = -1; read_clock(CLOCK_MONOTONIC) < until;) {
        feed_row *batch;
        check(feed_loader_next(loader, FEED_FOREVER, &batch));
        if (expected >= 0 && feed_row_position(batch) != expected)
            die("the rows are out of order");
        expected = feed_row_position(batch) + feed_row_batch_size(batch);
        feed_row_free(batch);
        wait_ms(consumer_ms);
    }
}

int main(int count, char **words)
{
    if (count < 5 || count > 4 + MOST_STAGES) {
        fputs("usage: synthetic SECONDS FROM CONSUMER_MS WORKERS:COST[:COST]...\n", stderr);
        return 2;
    }
    double seconds = strtod(words[1], NULL), from = strtod(words[2], NULL);
    double consumer_ms = strtod(words[3], NULL), began = read_clock(CLOCK_MONOTONIC);
    stage stages[MOST_STAGES];
    feed_dataset *data = NULL;
    for (int i = 4; i < count; i++) {
        stages[i - 4].change_at = began + seconds / 2;
        add_stage(&data, words[i], &stages[i - 4]);
    }
    feed_loader *loader;
    check(feed_dataset_apply(&data, "batch", "16"));
    check(feed_loader_open(data, NULL, &loader));

    consume(loader, began + from, consumer_ms);
    double rows = rows_finished(loader), start = read_clock(CLOCK_MONOTONIC);
    double cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    consume(loader, began + seconds, consumer_ms);
    double span = read_clock(CLOCK_MONOTONIC) - start;
    rows = rows_finished(loader) - rows;
    cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID) - cpu;

    feed_stats *stats;
    char *json;
    check(feed_loader_stats(loader, FEED_SPAN_RECENT, &stats));
    check(feed_stats_json(stats, &json));
    printf("{\"rows_per_s\": %.1f, \"cores_used\": %.5f, \"recent\": %s}\n", rows / span,
           cpu / span, json);
    feed_free(json);
    feed_stats_free(stats);
    feed_loader_free(loader);
    feed_dataset_unref(data);
    return 0;
}
