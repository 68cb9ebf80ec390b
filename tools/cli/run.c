/* feedline run: drains a pipeline and says how it went. */
#include <inttypes.h>
#include <string.h>

#include <jansson.h>
#include <xxhash.h>

#include "live.h"
#include "trace.h"

static const cli_flag run_flags[] = {
    {"epochs", "N", "epochs to run (default 1)"},
    {"seed", "N", "the seed, in place of the spec's"},
    {"workers", "[STAGE=]N", "workers for one stage or for all: a number, or auto"},
    {"digest", NULL, "print a hash of all that was delivered"},
    {"trace", "FILE", "write a timeline of every thread, which Perfetto opens"},
    {"each-worker", NULL, "add each worker's rows and queues to the figures"},
    {"json", NULL, "print the figures as one JSON object"},
    {0},
};

enum { BAD_ROWS_SHOWN = 20, POLL_MS = 40 };

static void digest_batch(XXH3_state_t *digest, const feed_row *batch)
{
    for (size_t i = 0; i < feed_row_columns(batch); i++) {
        const char *name = feed_row_name(batch, i);
        const feed_value *value = feed_row_value(batch, i);
        int64_t head[] = {value->type, value->rank, (int64_t)value->size};
        XXH3_128bits_update(digest, name, strlen(name) + 1);
        XXH3_128bits_update(digest, head, sizeof head);
        XXH3_128bits_update(digest, value->shape, (size_t)value->rank * sizeof *value->shape);
        XXH3_128bits_update(digest, value->data, value->size);
    }
}

static int drain_epoch(feed_loader *loader, live_view *view, run_progress *run, trace_file *trace,
                       XXH3_state_t *digest)
{
    int status = FEED_OK;
    for (run->step = 0; status == FEED_OK || status == FEED_ERR_TIMEOUT; run->step += !status) {
        if (cli_interrupted() || !live_view_update(view, run))
            return FEED_ERR_CANCELLED;
        feed_row *batch;
        double began = trace ? cli_seconds() : 0;
        status = feed_loader_next(loader, POLL_MS, &batch);
        if (trace)
            trace_consumer_wait(trace, began, batch);
        if (digest && batch)
            digest_batch(digest, batch);
        feed_row_free(batch);
        run->steps_made += !status;
    }
    if (run->steps == FEED_LENGTH_UNKNOWN) /* the next epochs will be about as long */
        run->steps = run->step;
    return status;
}

static int drain(feed_loader *loader, int64_t epochs, trace_file *trace, XXH3_state_t *digest)
{
    live_view view;
    live_view_open(&view, FEED_THIS_PROCESS);
    run_progress run = {
        .epochs = epochs, .steps = feed_loader_length(loader), .began = cli_seconds()};
    int status = FEED_END;
    for (; status == FEED_END && run.epoch < epochs; run.epoch++)
        status = drain_epoch(loader, &view, &run, trace, digest);
    live_view_close(&view);
    return status;
}

static int print_json(const feed_stats *stats, const char *digest)
{
    char *text;
    int status = feed_stats_json(stats, &text);
    if (status)
        return cli_report(status);
    json_t *object = json_loads(text, 0, NULL);
    feed_free(text);
    bool failed =
        json_object_set_new(object, "digest", digest ? json_string(digest) : json_null()) ||
        json_dumpf(object, stdout, JSON_REAL_PRECISION(6));
    json_decref(object);
    putchar('\n');
    return failed ? cli_complain(EXIT_FAILED, "cannot write the figures") : EXIT_DONE;
}

static void print_bad_rows(FILE *to, const feed_stats *stats)
{
    int64_t count = stats->skipped + stats->replaced;
    if (!count)
        return;
    fprintf(to, "\nBad rows: %" PRId64 " skipped, %" PRId64 " replaced\n", stats->skipped,
            stats->replaced);
    size_t shown = stats->bad_row_count < BAD_ROWS_SHOWN ? stats->bad_row_count : BAD_ROWS_SHOWN;
    for (size_t i = stats->bad_row_count - shown; i < stats->bad_row_count; i++)
        fprintf(to, "  %s: %s: %s\n", stats->bad_rows[i]->stage, stats->bad_rows[i]->origin,
                stats->bad_rows[i]->message);
    if (count > (int64_t)shown)
        fprintf(to, "  These are the latest %zu; feedline check lists them all.\n", shown);
}

static int print_table(const feed_stats *stats, const char *digest)
{
    char *table;
    int status = feed_stats_table(stats, &table);
    if (status)
        return cli_report(status);
    puts(table);
    feed_free(table);
    print_bad_rows(stdout, stats);
    if (digest)
        printf("\ndigest %s\n", digest);
    return EXIT_DONE;
}

static int print_figures(const cli_arguments *arguments, feed_loader *loader,
                         const XXH3_state_t *digest)
{
    char hex[33] = "";
    if (digest) {
        XXH128_hash_t hash = XXH3_128bits_digest(digest);
        snprintf(hex, sizeof hex, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    }
    feed_stats *stats;
    feed_span span = cli_value(arguments, "each-worker") ? FEED_SPAN_EACH_WORKER : FEED_SPAN_RUN;
    int status = feed_loader_stats(loader, span, &stats);
    if (status)
        return cli_report(status);
    int result =
        (cli_value(arguments, "json") ? print_json : print_table)(stats, digest ? hex : NULL);
    feed_stats_free(stats);
    return result;
}

/* A run that lost too many rows fails with only the last of them in its message. */
static void print_losses(feed_loader *loader)
{
    feed_stats *stats;
    if (feed_loader_stats(loader, FEED_SPAN_RUN, &stats))
        return;
    print_bad_rows(stderr, stats);
    feed_stats_free(stats);
}

static int run(const cli_arguments *arguments)
{
    int64_t epochs = 1;
    feed_loader *loader = NULL;
    XXH3_state_t *digest = NULL;
    trace_file *trace = NULL;
    int result = cli_number(arguments, "epochs", 1, &epochs);
    if (!result && cli_value(arguments, "digest") &&
        (!(digest = XXH3_createState()) || XXH3_128bits_reset(digest)))
        result = cli_complain(EXIT_FAILED, "out of memory");
    if (!result)
        result = cli_open_loader(arguments, NULL, &loader);
    if (!result && cli_value(arguments, "trace"))
        result = trace_open(cli_value(arguments, "trace"), loader, &trace);
    if (!result) {
        int status = drain(loader, epochs, trace, digest);
        /* Stopping is the only way that an endless run ends, so it gets its figures too. */
        bool stopped = status == FEED_ERR_CANCELLED;
        result = stopped ? EXIT_DONE : cli_report(status);
        feed_loader_close(loader);
        if (!result)
            result = print_figures(arguments, loader, stopped ? NULL : digest);
        else
            print_losses(loader);
        if (stopped)
            result = cli_complain(EXIT_INTERRUPTED, "interrupted");
    }
    feed_loader_free(loader);
    int traced = trace_close(trace);
    result = result ? result : traced;
    XXH3_freeState(digest);
    return result;
}

const cli_command cli_command_run = {
    "run",
    "SPEC|DATA",
    "Drains the pipeline, and shows each stage's figures and the bottleneck.",
    run_flags,
    run,
    .decodes_images = true};
