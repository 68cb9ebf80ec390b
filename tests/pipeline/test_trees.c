/* Random trees with random bad rows, ranks, worker counts, resizes, interrupts, save points and
 * edits of files, each batch of which must equal the reference model's. FEED_TEST_TREES sets how
 * many, and FEED_TEST_SEED the first. */
#include <inttypes.h>
#include <unistd.h>

#include "pipeline/base/random.h"
#include "pipeline/base/text.h"
#include "tests/pipeline/model.h"
#include "tests/support/support.h"

enum { MOST_NODES = 64, EPOCHS = 3, BUCKETS = 3 };

/* None changes a row. The last two may be refused, and the very last must be. */
typedef enum { AS_WRITTEN, MOVED, SHIFTED, RENAMED, EDITS } file_edit;

typedef struct {
    uint64_t number;
    feed_rng rng;
    node nodes[MOST_NODES], *root;
    size_t node_count, leaves;
    uint64_t batch, epoch_batches; /* 0 for none */
    bool bucketed, drop_last;

    /* For now, what should skip is under on_error: error. That gives the same batches until it
     * fails, on one rank and with no `skip`, which would jump over bad rows, or `replace`. */
    bool strict;
    file_edit edit;
    size_t files; /* among the leaves */
    char *state;  /* the latest that was saved */
    model run;
    char *printed;
    list expected;                /* the rows of all batches */
    size_t sizes[1 << 16], count; /* of the batches; 0 ends an epoch */
} trial;

static uint64_t below(trial *test, uint64_t bound)
{
    return feed_rng_below(&test->rng, bound);
}

/* Whether some node of the tree gives another order in each epoch. */
static bool shuffles(const node *at)
{
    return at && (at->kind == SHUFFLE || at->kind == MIX || (at->kind == SEQUENCE && at->flag) ||
                  shuffles(at->a) || shuffles(at->b));
}

static node_kind choose_kind(trial *test, int depth, bool lent)
{
    node_kind kind = !depth           ? (below(test, 4) ? SEQUENCE : GENERATOR)
                     : below(test, 4) ? (node_kind)(MAP + below(test, NODE_KINDS - MAP))
                                      : MAP;
    unsigned streams =
        1 << GENERATOR | 1 << FILTER | 1 << FLAT_MAP | 1 << SHUFFLE | 1 << CACHE | 1 << MIX;
    return lent && streams >> kind & 1 ? choose_kind(test, depth, lent) : kind;
}

/* `mix` is the topmost indexed mix above, or NULL. */
static node *grow(trial *test, int depth, bool may_draw, const node *mix)
{
    node *at = &test->nodes[test->node_count++];
    at->kind = choose_kind(test, depth, mix);
    at->lent = mix;
    at->salt = feed_rng_next(&test->rng);
    at->flag = below(test, 2) && (may_draw || at->kind != MAP);
    at->count = at->kind == REPEAT || at->kind == REPEAT_EACH ? 1 + below(test, 3)
                : !depth ? below(test, below(test, 8) ? 40 : 400)
                         : 1 + below(test, 20);
    if (at->kind == MAP || at->kind == INDEXED_MIX || (at->kind == SEQUENCE && !below(test, 3)))
        at->mode = mix            ? mix->mode
                   : test->strict ? FEED_ON_ERROR_SKIP
                                  : (feed_on_error)below(test, 3);
    mix = !mix && at->kind == INDEXED_MIX ? at : mix;
    bool would_be_refused = at->kind == CACHE || (at->kind == REPEAT_EACH && at->lent);
    if (!depth)
        at->leaf = test->leaves++;
    else
        at->a = grow(test, depth - 1, may_draw && !would_be_refused, mix);
    if (at->kind >= CONCAT)
        at->b = grow(test, (int)below(test, (uint64_t)FEED_MIN(depth, 3)), may_draw, mix);
    if (at->kind == SKIP && (test->strict || shuffles(at->a))) /* it would be refused */
        at->kind = TAKE;
    return at;
}

static uint64_t number_in(const feed_row *row, const char *name)
{
    return (uint64_t)feed_value_int(feed_row_find(row, name), 0);
}

/* Under a small budget, a row with ballast has its chunk cut. */
static int fill_row(feed_row *row, uint64_t tag, uint64_t value)
{
    static const char zeros[9000];
    feed_value ballast = {FEED_TEXT, .data = (void *)zeros, .size = tag % 11 ? 0 : sizeof zeros};
    int status = feed_row_set(row, "ballast", &ballast);
    if (!status)
        status = feed_row_set_int(row, "tag", (int64_t)tag);
    return status ? status : feed_row_set_int(row, "value", (int64_t)value);
}

static int get_record(int64_t index, feed_row *row, void *user)
{
    const node *at = user;
    uint64_t tag = at->salt + (uint64_t)index;
    return is_bad(at, tag) ? FEED_ERR_BAD_ROW : fill_row(row, tag, tag);
}

static int next_record(void *pass, feed_row *row, void *user)
{
    int64_t index = feed_row_position(row);
    return (uint64_t)index < ((const node *)user)->count ? get_record(index, row, user) : FEED_END;
}

static int on_row(feed_row *row, void *user)
{
    const node *at = user;
    uint64_t tag = number_in(row, "tag"), value = number_in(row, "value");
    int status = FEED_OK;
    if (at->kind == FILTER)
        return is_kept(at, tag) ? FEED_OK : FEED_DROP;
    if (at->kind == FLAT_MAP) {
        feed_row *copy;
        for (uint64_t k = 1; !status && k <= copies_of(at, tag); k++)
            if (!(status = feed_row_emit(row, &copy)))
                status = fill_row(copy, feed_mix(tag, k), value);
        return status;
    }
    uint64_t salt = at->kind == ZIP ? number_in(row, "other")
                    : at->flag      ? feed_row_seed(row)
                                    : at->salt;
    feed_row_remove(row, "other");
    return is_bad(at, tag) ? FEED_ERR_BAD_ROW : fill_row(row, tag, feed_mix(value, salt));
}

/* Gives `bucket` a length to sort by. */
static int add_filler(feed_row *row, void *user)
{
    static const uint8_t zeros[BUCKETS];
    return feed_row_set(row, "filler",
                        &(feed_value){.type = FEED_BYTES,
                                      .data = (void *)zeros,
                                      .size = number_in(row, "tag") % BUCKETS});
}

static const char *stage_options(trial *test, const node *at)
{
    if (at->lent)
        return below(test, 2) ? "queue_size=auto" : "workers=2";
    return text_of("on_error=%s%s%s",
                   feed_on_error_names[test->strict ? FEED_ON_ERROR_FAIL : at->mode],
                   below(test, 2) ? "" : text_of(" | workers=%d", 1 + (int)below(test, 4)),
                   below(test, 4) ? "" : text_of(" | queue_size=%d", 1 + (int)below(test, 5)));
}

static bool is_file(const node *at)
{
    return at->kind == GENERATOR && at->flag && at->count;
}

static feed_dataset *build_file(const trial *test, const node *at)
{
    feed_text lines = {0};
    for (uint64_t tag = at->salt; tag != at->salt + at->count; tag++)
        feed_text_add(&lines,
                      "%*s{\"ballast\": \"\", \"tag\": %" PRId64 ", \"value\": %" PRId64 "}\n",
                      test->edit == SHIFTED && tag == at->salt ? (int)(1 + tag % 150) : 0, "",
                      (int64_t)tag, (int64_t)tag);
    const char *name = text_of("%s/%s%" PRIu64 ".jsonl", test->edit == MOVED ? "there" : "here",
                               test->edit == RENAMED ? "other" : "leaf", at->leaf);
    unlink(scratch_path(name));
    feed_dataset *data = source("jsonl", write_scratch(name, lines.data, lines.size));
    feed_text_free(&lines);
    return data;
}

static feed_dataset *build(trial *test, node *at)
{
    static const char *const names[] = {
        [TAKE] = "take", "skip", "repeat", "repeat_each", "shuffle"};
    feed_dataset *data = at->a ? build(test, at->a) : NULL,
                 *other = at->b ? build(test, at->b) : NULL;
    feed_callback callback = {on_row, at};
    switch (at->kind) {
    case SEQUENCE:
        assert_ok(feed_dataset_sequence(
            (feed_sequence){(int64_t)at->count, get_record, at},
            text_of("shuffle=%d | %s", at->flag, stage_options(test, at)), &data));
        return data;
    case GENERATOR:
        if (is_file(at))
            return build_file(test, at);
        assert_ok(feed_dataset_generator((feed_generator){.next = next_record, .user = at},
                                         text_of("%d", 1 + (int)below(test, 30)), &data));
        return data;
    case MAP:
        return map_call(data, on_row, at, stage_options(test, at));
    case FILTER:
    case FLAT_MAP:
        assert_ok((at->kind == FILTER ? feed_dataset_filter : feed_dataset_flat_map)(
            &data, callback, stage_options(test, at)));
        return data;
    case CACHE:
        return apply(data, "cache", below(test, 3) ? NULL : "limit=37KB");
    case SELECT:
        return apply(data, "select", "value,ballast,tag");
    case CONCAT:
        return combine("concat", data, other, NULL);
    case ZIP:
        other = apply(apply(other, "select", "value"), "rename", "value:other");
        return map_call(combine("zip", data, other, "aligned=false"), on_row, at, NULL);
    case MIX:
        return combine("mix", data, other, at->flag ? "1,2 | stop=all" : "1,2");
    case INDEXED_MIX:
        return combine("mix", data, other,
                       text_of("1,2 | indexed=true | stop=%s | %s", at->flag ? "all" : "first",
                               stage_options(test, at)));
    default:
        return apply(data, names[at->kind], text_of("%" PRIu64, at->count));
    }
}

/* Each time with other worker counts and queue sizes. */
static int open_trial(trial *test, feed_loader **loader)
{
    static const char *const remainders[] = {"pad", "drop", "keep"};
    feed_dataset *data = build(test, test->root);
    const char *batching = text_of("size=%" PRIu64 " | drop_last=%d", test->batch, test->drop_last);
    if (test->bucketed)
        data = apply(map_call(data, add_filler, NULL, NULL), "bucket",
                     text_of("1,2 | column=filler | %s", batching));
    else if (test->batch)
        data = apply(data, "batch", batching);
    const model *run = &test->run;
    feed_free(test->printed);
    assert_ok(feed_dataset_print(data, &test->printed));
    int status = feed_loader_open(
        data,
        text_of("seed=%" PRIu64 " | rank=%" PRId64 " | world_size=%" PRId64
                " | remainder=%s | prefetch=%d | memory=%s%s",
                run->seed, run->ranks.rank, run->ranks.world, remainders[run->remainder_asked],
                1 + (int)below(test, 4), below(test, 2) ? "64KiB" : "1GiB",
                test->epoch_batches ? text_of(" | epoch_batches=%" PRIu64, test->epoch_batches)
                                    : ""),
        loader);
    feed_dataset_unref(data);
    return status;
}

static void expect_batch(trial *test, const item *rows, size_t count)
{
    list *all = &test->expected;
    assert_ok(FEED_RESERVE(all->items, all->capacity, all->count + count + 1));
    require(test->count < FEED_COUNT(test->sizes));
    for (size_t i = 0; i < count; i++)
        all->items[all->count++] = rows[i];
    test->sizes[test->count++] = count;
}

static void expect_pass(trial *test, uint64_t pass)
{
    list rows = model_epoch(&test->run, test->root, pass);
    item waiting[BUCKETS][8];
    size_t counts[BUCKETS] = {0}, size = FEED_MAX(test->batch, 1);
    for (size_t i = 0; i < rows.count; i++) {
        size_t bucket = test->bucketed ? rows.items[i].tag % BUCKETS : 0;
        waiting[bucket][counts[bucket]++] = rows.items[i];
        if (counts[bucket] == size)
            expect_batch(test, waiting[bucket], size);
        counts[bucket] %= size;
    }
    for (size_t bucket = 0; bucket < BUCKETS; bucket++)
        if (counts[bucket] && !test->drop_last)
            expect_batch(test, waiting[bucket], counts[bucket]);
    free(rows.items);
}

/* False for a tree whose run is meant to fail. */
static bool plan(trial *test)
{
    test->strict = !below(test, 3);
    test->root = grow(test, (int)below(test, 6), true, NULL);
    bool cached = false;
    for (size_t i = 0; i < test->node_count; i++)
        cached |= test->nodes[i].kind == CACHE && !is_indexed(&test->nodes[i]);
    if (cached && shuffles(test->root)) { /* a cache may not freeze the order */
        test->nodes[test->node_count] = (node){SHUFFLE, test->root, .count = 1 + below(test, 5)};
        test->root = &test->nodes[test->node_count++];
    }
    test->batch = below(test, test->strict ? 3 : 8);
    test->bucketed = test->batch && !below(test, 6);
    test->drop_last = !below(test, 4);
    test->epoch_batches = test->strict || below(test, 4) ? 0 : 1 + below(test, 30);
    int64_t world = test->strict || below(test, 2) ? 1 : 2 + (int64_t)below(test, 4);
    bool even = is_sized(test->root) && !test->bucketed;
    feed_remainder asked =
        even || test->epoch_batches ? (feed_remainder)below(test, 3) : FEED_REMAINDER_KEEP;
    test->run =
        (model){below(test, 100),
                {(int64_t)below(test, (uint64_t)world), world, even ? asked : FEED_REMAINDER_KEEP},
                asked};
    for (size_t i = 0; i < test->node_count; i++)
        test->files += is_file(&test->nodes[i]);
    for (uint64_t pass = 0;
         test->epoch_batches ? test->count < EPOCHS * test->epoch_batches : pass < EPOCHS; pass++) {
        size_t before = test->count;
        expect_pass(test, pass);
        if (!test->epoch_batches)
            expect_batch(test, NULL, 0);
        else if (test->count == before)
            return false;
    }
    return !test->run.all_bad;
}

static void compare(const trial *test, int status, feed_row *batch, const item *rows, size_t size,
                    size_t step)
{
    const feed_value *values = feed_row_find(batch, "value");
    bool same = size ? values && feed_value_count(values) == size : status == FEED_END;
    for (size_t i = 0; same && i < size; i++)
        same = (uint64_t)feed_value_int(values, i) == rows[i].value;
    feed_row_free(batch);
    if (!same)
        fail_at(__FILE__, __LINE__,
                "tree %" PRIu64 " on rank %" PRId64 " of %" PRId64
                " differs at step %zu: %s %s\n%s",
                test->number, test->run.ranks.rank, test->run.ranks.world, step,
                feed_status_name(status), status < 0 ? feed_error_message() : "", test->printed);
}

/* Each bad row is counted once, however often it was read to find a position. */
static void close_trial(feed_loader *loader)
{
    feed_stats *stats;
    assert_ok(feed_loader_close(loader));
    assert_ok(feed_loader_stats(loader, FEED_SPAN_RUN, &stats));
    require(stats->bad_row_count == FEED_BAD_ROWS_KEPT ||
            stats->skipped + stats->replaced <= (int64_t)stats->bad_row_count);
    feed_stats_free(stats);
    feed_loader_free(loader);
}

static int reopen(trial *test, feed_loader **loader, file_edit edit)
{
    close_trial(*loader);
    test->edit = edit;
    assert_ok(open_trial(test, loader));
    return feed_loader_restore(*loader, test->state);
}

static void save(trial *test, feed_loader *loader)
{
    feed_free(test->state);
    assert_ok(feed_loader_save(loader, &test->state));
}

/* A consumer that gives up: before the batch has come, or while it has it in hand. */
static void interrupt(trial *test, feed_loader *loader)
{
    feed_row *batch = NULL;
    uint64_t ticket;
    feed_loader_peek(loader, below(test, 2) ? 0 : 60000, &batch, &ticket);
    feed_row_free(batch);
}

/* The next few batches are right, unless the loader says that the file has changed. */
static void try_shifted(trial *test, feed_loader **loader, const item *rows, size_t step)
{
    int status = reopen(test, loader, SHIFTED);
    for (size_t end = step + 4; !status && rows && step < end && test->sizes[step]; step++) {
        feed_row *batch;
        if ((status = feed_loader_next(*loader, 60000, &batch)) == FEED_END && test->epoch_batches)
            return;
        if (status >= 0)
            compare(test, status, batch, rows, test->sizes[step], step);
        rows += test->sizes[step];
    }
    if (status)
        assert_fails(status, FEED_ERR_MISMATCH, "has changed");
}

/* `rows` are those of the step, or NULL where an epoch ends before it. */
static void disturb(trial *test, feed_loader **loader, const item *rows, size_t step)
{
    uint64_t choice = below(test, test->count > 200 ? 200 : 24);
    if (choice > 2 && choice <= 5)
        assert_ok(feed_loader_set_workers(*loader, NULL, (int)below(test, 5)));
    if (choice >= 5 && choice <= 8 && rows && test->sizes[step])
        interrupt(test, *loader);
    if (choice > 2)
        return;
    save(test, *loader);
    if (!choice) {
        assert_ok(feed_loader_restore(*loader, test->state));
        return;
    }
    test->strict &= below(test, 2);
    file_edit edit = test->files ? (file_edit)below(test, EDITS) : AS_WRITTEN;
    if (edit == RENAMED)
        assert_fails(reopen(test, loader, RENAMED), FEED_ERR_MISMATCH, "file names");
    if (edit == SHIFTED && !test->strict)
        try_shifted(test, loader, rows, step);
    assert_ok(reopen(test, loader, edit == MOVED ? MOVED : AS_WRITTEN));
}

/* After a bad row under `error`, it goes on under `skip`. */
static int next_or_mend(trial *test, feed_loader **loader, feed_row **batch)
{
    int status = feed_loader_next(*loader, 60000, batch);
    if (status >= 0 || !test->strict)
        return status;
    test->strict = false;
    save(test, *loader);
    assert_ok(reopen(test, loader, test->edit));
    return feed_loader_next(*loader, 60000, batch);
}

static void check_step(trial *test, feed_loader **loader, const item *rows, size_t step)
{
    feed_row *batch;
    disturb(test, loader, rows, step);
    int status = next_or_mend(test, loader, &batch);
    compare(test, status, batch, rows, rows ? test->sizes[step] : 0, step);
}

static bool run_trial(trial *test)
{
    feed_loader *loader;
    if (!plan(test))
        return false;
    int status = open_trial(test, &loader);
    if (status) {
        assert_fails(status, FEED_ERR_INVALID, "cache: a stage before it replaces");
        return false;
    }
    const item *rows = test->expected.items;
    size_t steps = test->epoch_batches ? EPOCHS * test->epoch_batches : test->count;
    if (feed_loader_length(loader) != FEED_LENGTH_UNKNOWN && !test->epoch_batches && !test->strict)
        assert_int_equal(feed_loader_length(loader), steps / EPOCHS - 1);
    for (size_t step = 0; step < steps; rows += test->sizes[step++]) {
        check_step(test, &loader, rows, step);
        if (test->epoch_batches && (step + 1) % test->epoch_batches == 0)
            check_step(test, &loader, NULL, step);
    }
    assert_int_equal(feed_loader_epoch(loader), EPOCHS);
    close_trial(loader);
    return true;
}

static uint64_t setting(const char *name, uint64_t usual)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : usual;
}

static void every_batch_equals_the_model(void **state)
{
    static trial test;
    uint64_t first = setting("FEED_TEST_SEED", 0), count = setting("FEED_TEST_TREES", 1200),
             ran = 0;
    for (uint64_t number = first; number < first + count; number++) {
        test = (trial){.number = number, .rng = {feed_scramble(number)}};
        ran += run_trial(&test);
        free(test.expected.items);
        feed_free(test.printed);
        feed_free(test.state);
    }
    assert_true(ran >= count * 3 / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_batch_equals_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
