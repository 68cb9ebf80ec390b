/* Fault sweeps over the engine: operators, bad rows, callbacks, figures and specs. */
#include "pipeline/base/random.h"
#include "tests/faults/sweep.h"

static void operators_on_indexed_rows(void **state)
{
    sweep_spec("pipeline: [range: {count: 30, shuffle: true, split: [0, 0.9]}, repeat: 2, skip: 1, "
               "take: 40, map: {ops: [one_hot: {column: index, num_classes: 30, output: hot}]}, "
               "rename: {index: i}, select: [i, hot], batch: 8]");
    sweep_spec(
        "pipeline: [zip: {aligned: false, inputs: [[range: {count: 4, weights: [1, 2, 3, 4]}], "
        "[concat: {inputs: [[range: 2], [range: {count: 5, indices: [4, 1]}]]}, "
        "rename: {index: other}]]}, batch: 3]");
    sweep_spec("pipeline: [mix: {indexed: true, stop: all, weights: [1, 3], inputs: [[range: 5], "
               "[range: 4, map: {ops: [cast: {column: index, dtype: int64}]}]]}, batch: 4]");
}

static void operators_on_streams(void **state)
{
    sweep_spec("pipeline: [mix: {stop: all, inputs: [[range: 9, filter: {column: index, min: 2}, "
               "cache], [range: 6, shuffle: 3, cache, repeat: 2]]}, shuffle: 5, batch: 4]");
}

static void buffers_that_are_mapped(void **state)
{
    sweep_spec("pipeline: [range: 5, map: {ops: [one_hot: {column: index, num_classes: 40000}]}, "
               "batch: 2]");
}

/* Every fifth row is bad, and the others get columns of many lengths. */
static int widen(feed_row *row, void *user)
{
    int64_t index = feed_value_int(feed_row_find(row, "index"), 0);
    if (index % 5 == 1)
        return feed_error_set(FEED_ERR_BAD_ROW, "it is torn", 0);
    int32_t ids[] = {1, 2, 3, 4, 5, 6};
    int status =
        feed_row_set(row, "input_ids", &(feed_value){FEED_INT32, 1, ids, .shape = {index % 6 + 1}});
    return status ? status : feed_row_set(row, "text", &(feed_value){FEED_TEXT, 0, "word", 4});
}

static int split_in_two(feed_row *row, void *user)
{
    int status = FEED_OK;
    for (int64_t i = 0; !status && i < 2; i++) {
        feed_row *half;
        status = feed_row_emit(row, &half);
        if (!status)
            status = feed_row_set_int(half, "index", 2 * feed_row_position(row) + i);
    }
    return status;
}

static int open_count(int64_t epoch, void **pass, void *user)
{
    *pass = calloc(1, sizeof(int64_t));
    return *pass ? FEED_OK : feed_error_set(FEED_ERR_NOMEM, "out of memory", 0);
}

static int next_count(void *pass, feed_row *row, void *user)
{
    int64_t *count = pass;
    return *count < 12 ? feed_row_set_int(row, "index", (*count)++) : FEED_END;
}

static void close_count(void *pass, void *user)
{
    free(pass);
}

static int get_index(int64_t index, feed_row *row, void *user)
{
    return feed_row_set_int(row, "index", index);
}

typedef struct {
    enum { ARRAYS, SEQUENCE, GENERATOR } source;
    const char *on_error, *batcher, *batching;
} program;

static int make_source(const program *plan, feed_dataset **data)
{
    static int64_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    feed_array array = {"index", {FEED_INT64, 1, numbers, .shape = {FEED_COUNT(numbers)}}};
    if (plan->source == ARRAYS)
        return feed_dataset_arrays(&array, 1, NULL, NULL, "shuffle=true", data);
    if (plan->source == GENERATOR)
        return feed_dataset_generator((feed_generator){open_count, next_count, close_count}, "",
                                      data);
    int status = feed_dataset_sequence((feed_sequence){6, get_index}, "", data);
    return status ? status : feed_dataset_flat_map(data, (feed_callback){split_in_two}, "");
}

static int hear(const feed_event *event, void *user)
{
    return FEED_OK;
}

static int run_program(const void *argument, uint64_t *digest)
{
    const program *plan = argument;
    feed_dataset *data = NULL;
    feed_transform *op = NULL;
    feed_loader *loader = NULL;
    int status = make_source(plan, &data);
    char *owned = status ? NULL : malloc(1); /* it leaks unless its destructor runs on every path */
    if (!status)
        status = feed_transform_callback("widen", (feed_callback){widen, owned, free}, &op);
    if (!status)
        status = feed_dataset_map(&data, &op, 1, plan->on_error);
    if (!status)
        status = feed_dataset_apply(&data, plan->batcher, plan->batching);
    if (!status)
        status = feed_loader_open(data, "seed=3", &loader);
    if (!status)
        status = feed_loader_add_hook(loader, "map", (feed_hook){hear, .every = 1});
    feed_transform_unref(op);
    feed_dataset_unref(data);
    if (!status)
        return sweep_loader(loader, digest);
    feed_loader_free(loader);
    return status;
}

static void bad_rows_in_every_mode(void **state)
{
    sweep("replace, indexed", run_program,
          &(program){ARRAYS, "on_error=replace", "batch", "4 | pad=0"});
    sweep("replace, stream", run_program,
          &(program){GENERATOR, "on_error=replace | max_errors=50%", "batch", "4 | pad=0"});
    sweep("skip", run_program,
          &(program){SEQUENCE, "on_error=skip", "bucket", "boundaries=3 | size=2 | pad=0"});
}

static int take_text(int status, char **text, uint64_t *digest)
{
    if (!status && digest)
        *digest = feed_hash_string(*digest, *text);
    if (!status)
        feed_free(*text);
    return status;
}

static int report(const void *argument, uint64_t *digest)
{
    feed_stats *stats = NULL;
    char *text;
    int status = feed_loader_stats((feed_loader *)argument, FEED_SPAN_RUN, &stats);
    if (!status)
        *digest = feed_hash_string(stats->bad_row_count, stats->bad_rows[0]->origin);
    if (!status)
        status = take_text(feed_stats_json(stats, &text), &text, NULL);
    if (!status)
        status = take_text(feed_stats_table(stats, &text), &text, NULL);
    feed_stats_free(stats);
    return status ? status
                  : take_text(feed_loader_save((feed_loader *)argument, &text), &text, digest);
}

static void figures_and_states(void **state)
{
    feed_loader *loader =
        open_loader(map_call(source("range", "12"), widen, NULL, ""), "on_error=skip");
    epoch_digest(loader);
    assert_ok(feed_loader_close(loader));
    sweep("figures", report, loader);
    feed_loader_free(loader);
}

static int describe(const void *argument, uint64_t *digest)
{
    feed_spec *spec = NULL;
    feed_dataset *data = NULL;
    feed_loader *checker = NULL;
    char *text;
    int status = feed_spec_read(argument, &spec);
    if (!status)
        status = feed_spec_dataset(spec, NULL, &data);
    if (!status)
        status = take_text(feed_dataset_print(data, &text), &text, digest);
    if (!status)
        status = take_text(feed_dataset_to_spec(data, &text), &text, digest);
    if (!status)
        status = take_text(feed_option_quote("a|b", &text), &text, digest);
    if (!status)
        status = feed_spec_checker(spec, NULL, &checker);
    if (!status)
        status = sweep_epoch(checker, digest);
    feed_loader_free(checker);
    feed_dataset_unref(data);
    feed_spec_free(spec);
    return status;
}

static void specs_in_and_out(void **state)
{
    const char *yaml = "seed: 4\npipeline:\n"
                       "  - mix: {weights: [1, 2], inputs: [&rows [range: 3], *rows]}\n"
                       "  - map: {name: m, ops: [random_apply: {ops: [cast: {column: index, "
                       "dtype: int64}]}]}\n"
                       "  - rename: {index: i}\n";
    char *path = strdup(write_scratch("spec.yaml", yaml, strlen(yaml)));
    sweep("specs", describe, path);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_on_indexed_rows), cmocka_unit_test(operators_on_streams),
        cmocka_unit_test(buffers_that_are_mapped),   cmocka_unit_test(bad_rows_in_every_mode),
        cmocka_unit_test(figures_and_states),        cmocka_unit_test(specs_in_and_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
