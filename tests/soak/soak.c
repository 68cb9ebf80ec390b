/* Runs random pipelines for a long time, and does to them all that a user may: resizes from another
 * thread, bad rows, early exits, saves and restores. Every batch must be that of an undisturbed
 * run, and memory, threads and open files must stay flat.
 *
 *     soak SECONDS [SEED]
 */
#include <dirent.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdatomic.h>
#include <unistd.h>

#include "pipeline/base/random.h"
#include "pipeline/base/system.h"
#include "tests/support/support.h"

enum { ROWS = 300, EPOCHS = 3, MOST_STEPS = EPOCHS * (2 * ROWS + 1), STEPS_A_ROUND = 400 };
enum { HANG_SECONDS = 120, REPORT_SECONDS = 30 };

/* What may be added, over the first round, by the C library's caches for threads that have ended.
 */
#define HEAP_SLACK (INT64_C(1) << 20)
#define RESIDENT_SLACK (INT64_C(96) << 20)

static int64_t seconds;
static uint64_t seed;
static atomic_llong resizes;
static int64_t batches, restores, exits, bad_rows;

static void name_the_round(uint64_t round)
{
    print_error("this round runs first with: tools/soak 1 %" PRIu64 "\n", round);
}

/* Rows of very different sizes and times, of which one in 23 is bad. */
static int roughen(feed_row *row, void *user)
{
    uint64_t index = (uint64_t)feed_value_int(feed_row_find(row, "index"), 0);
    uint64_t draw = feed_row_seed(row);
    if (feed_scramble(index) % 23 == 5)
        return feed_error_set(FEED_ERR_BAD_ROW, "it is torn", 0);
    if (draw % 499 == 0)
        sleep_ms(2);
    uint64_t *data;
    int64_t length = (int64_t)(draw % 97 ? draw % 40 : draw % 20000);
    int status = feed_row_set_tensor(row, "data", FEED_UINT64, 1, &length, (void **)&data);
    for (int64_t i = 0; !status && i < length; i++)
        data[i] = draw + (uint64_t)i;
    return status;
}

static feed_dataset *choose_source(feed_rng *rng)
{
    const char *shuffle = feed_rng_below(rng, 2) ? "true" : "false";
    if (feed_rng_below(rng, 2))
        return source("range", text_of("%d | shuffle=%s", ROWS, shuffle));
    return source("records", text_of("%s | shuffle=%s", scratch_path("rows-*.feed"), shuffle));
}

static feed_dataset *choose_dataset(feed_rng *rng)
{
    feed_dataset *data = choose_source(rng);
    switch (feed_rng_below(rng, 6)) {
    case 0:
        data = combine("mix", data, choose_source(rng), "stop=all");
        break;
    case 1:
        data = combine("concat", data, choose_source(rng), "");
        break;
    case 2:
        data = apply(apply(data, "cache", ""), "repeat", "2");
        break;
    case 3:
        data = apply(data, "filter", "column=index | min=20");
        break;
    default:
        break;
    }
    data = map_call(data, roughen, NULL,
                    feed_rng_below(rng, 2) ? "on_error=skip" : "on_error=replace");
    if (!feed_rng_below(rng, 3))
        data = apply(data, "shuffle", "16");
    int size = 1 + (int)feed_rng_below(rng, 24);
    if (!feed_rng_below(rng, 4))
        return apply(data, "bucket",
                     text_of("column=data | boundaries=20,99 | pad=0 | size=%d", size));
    return apply(data, "batch", text_of("%d | pad=0", size));
}

/* A step is a batch, as its digest, or the end of an epoch, as 0. */
typedef struct {
    uint64_t digests[MOST_STEPS];
    size_t count, epoch_starts[EPOCHS];
} script;

static uint64_t take_step(feed_loader *loader)
{
    feed_row *batch = next_batch(loader);
    uint64_t digest = batch ? row_digest(batch) | 1 : 0;
    batches += batch != NULL;
    feed_row_free(batch);
    return digest;
}

static void write_script(feed_dataset *data, script *plan)
{
    feed_loader *loader = open_loader(feed_dataset_ref(data), "");
    assert_ok(feed_loader_set_workers(loader, NULL, 1));
    plan->count = 0;
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        plan->epoch_starts[epoch] = plan->count;
        while ((plan->digests[plan->count++] = take_step(loader)))
            require(plan->count < MOST_STEPS);
    }
    feed_loader_free(loader);
}

/* A loader, and the thread that keeps resizing it. */
typedef struct {
    feed_loader *loader;
    pthread_t resizer;
    feed_rng rng;
    atomic_bool stop;
    atomic_int status;
} victim;

static void *resize(void *argument)
{
    victim *self = argument;
    while (!self->stop && !self->status) {
        int most = feed_rng_below(&self->rng, 16) ? 5 : 33;
        self->status =
            feed_loader_set_workers(self->loader, NULL, (int)feed_rng_below(&self->rng, most));
        resizes++;
        sleep_ms(feed_rng_uniform(&self->rng, 0, 2));
    }
    return NULL;
}

static void begin(victim *self, feed_dataset *data, feed_rng *rng)
{
    const char *options = text_of("prefetch=%d | memory=%s", 1 + (int)feed_rng_below(rng, 4),
                                  feed_rng_below(rng, 3) ? "1GiB" : "8MiB");
    *self = (victim){open_loader(feed_dataset_ref(data), options), .rng = {feed_rng_next(rng)}};
    assert_ok(feed_thread_start(&self->resizer, "resizer", resize, self));
}

static void end(victim *self)
{
    self->stop = true;
    pthread_join(self->resizer, NULL);
    assert_ok(self->status);
    feed_stats *stats;
    assert_ok(feed_loader_stats(self->loader, FEED_SPAN_RUN, &stats));
    bad_rows += stats->skipped + stats->replaced;
    feed_stats_free(stats);
    feed_loader_free(self->loader);
}

static void play_round(uint64_t round)
{
    static script plan;
    static victim run;
    feed_rng rng = {feed_scramble(round)};
    feed_dataset *data = choose_dataset(&rng);
    write_script(data, &plan);

    char *state;
    size_t at = 0, saved_at = 0;
    begin(&run, data, &rng);
    assert_ok(feed_loader_save(run.loader, &state));
    for (int step = 0; step < STEPS_A_ROUND; step++) {
        uint64_t choice = at == plan.count ? 0 : feed_rng_below(&rng, 64);
        if (choice == 0) { /* leaves the epoch early, for any other */
            int64_t epoch = (int64_t)feed_rng_below(&rng, EPOCHS);
            assert_ok(feed_loader_set_epoch(run.loader, EPOCHS + 1));
            assert_ok(feed_loader_set_epoch(run.loader, epoch));
            at = plan.epoch_starts[epoch];
            exits++;
        } else if (choice <= 2) { /* goes back, in this loader or in a new one */
            if (choice == 2) {
                end(&run);
                begin(&run, data, &rng);
            }
            assert_ok(feed_loader_restore(run.loader, state));
            at = saved_at;
            restores++;
        } else if (choice <= 6) {
            feed_free(state);
            assert_ok(feed_loader_save(run.loader, &state));
            saved_at = at;
        } else if (take_step(run.loader) != plan.digests[at++]) {
            fail_at(__FILE__, __LINE__, "step %zu is not that of the undisturbed run", at - 1);
        }
    }
    feed_free(state);
    end(&run);
    feed_dataset_unref(data);
}

typedef struct {
    int64_t heap, resident, threads, files;
} footprint;

static int64_t entries_in(const char *path)
{
    DIR *folder = opendir(path);
    require(folder);
    int64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static footprint measure(void)
{
    footprint now = {.threads = entries_in("/proc/self/task"),
                     .files = entries_in("/proc/self/fd")};
    /* A sanitizer has a heap of its own, and holds freed memory back. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    struct mallinfo2 heap = mallinfo2();
    now.heap = (int64_t)(heap.uordblks + heap.hblkhd);
    FILE *pages = fopen("/proc/self/statm", "r");
    require(pages && fscanf(pages, "%*d %" SCNd64, &now.resident) == 1);
    fclose(pages);
    now.resident *= sysconf(_SC_PAGESIZE);
#endif
    return now;
}

static footprint check_flat(const footprint *first)
{
    footprint now = measure();
    /* A thread that has been joined stays in the list for a moment. */
    for (int wait = 0; wait < 2000 && now.threads > first->threads; wait++, now = measure())
        sleep_ms(1);
    require(now.threads <= first->threads);
    require(now.files == first->files);
    require(now.heap <= first->heap + HEAP_SLACK);
    /* Under an emulator, the resident pages are mostly its own. */
    require(now.resident <= first->resident + RESIDENT_SLACK || getenv("FEED_TEST_EMULATED"));
    return now;
}

static uint64_t round_now;

static void soak(void **state)
{
    feed_loader *rows = open_loader(source("range", text_of("%d", ROWS)), "");
    assert_ok(feed_records_write(rows, scratch_path("rows.feed"), "shard_rows=8", NULL, NULL));
    feed_loader_free(rows);

    int64_t began = feed_now(), reported = 0;
    footprint first = {0};
    round_now = seed;
    for (int64_t elapsed = 0; elapsed < seconds; round_now++) {
        alarm(HANG_SECONDS);
        play_round(round_now);
        if (round_now == seed)
            first = measure();
        footprint now = check_flat(&first);
        elapsed = (feed_now() - began) / FEED_SECOND;
        if (elapsed < reported + REPORT_SECONDS && elapsed < seconds)
            continue;
        reported = elapsed;
        print_message("%5" PRId64 " s: %" PRId64 " batches, %" PRId64 " bad rows, %lld resizes, "
                      "%" PRId64 " early exits, %" PRId64 " restores; heap %" PRId64 " KiB, "
                      "resident %" PRId64 " KiB, %" PRId64 " threads, %" PRId64 " files\n",
                      elapsed, batches, bad_rows, (long long)resizes, exits, restores,
                      now.heap >> 10, now.resident >> 10, now.threads, now.files);
    }
}

int main(int count, char **words)
{
    char *rest = "";
    seconds = count > 1 ? strtoll(words[1], &rest, 10) : 0;
    if (seconds < 1 || *rest || count > 3) {
        fputs("Usage: tools/soak [SECONDS [SEED]]\n", stderr);
        return 2;
    }
    seed = count > 2 ? strtoull(words[2], NULL, 10) : (uint64_t)feed_now();
    const struct CMUnitTest tests[] = {cmocka_unit_test(soak)};
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    if (failed)
        name_the_round(round_now);
    return failed;
}
