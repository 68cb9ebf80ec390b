/* Specs, read and written. */
#include "pipeline/base/text.h"
#include "tests/support/rows.h"

static int load(const char *yaml)
{
    feed_spec *spec = NULL;
    feed_loader *loader = NULL;
    int status = feed_spec_parse(yaml, NULL, &spec);
    if (!status)
        status = feed_spec_loader(spec, NULL, NULL, &loader);
    feed_loader_free(loader);
    feed_spec_free(spec);
    return status;
}

static void mistakes_come_with_their_line(void **state)
{
    static const char *const cases[][2] = {
        {"pipeline:\n  - range: 3\n  - bach: 2\n",
         "line 3: there is no source or operator 'bach'; the nearest is 'batch'"},
        {"pipeline:\n  - range:\n      count: 3\n      shufle: true\n",
         "line 4: range has no option 'shufle'"},
        {"pipeline:\n  - range:\n      shuffle: true\n      count: many\n",
         "line 4: range: count: expected a whole number"},
        {"pipeline:\n  - range:\n    count: 3\n",
         "line 3: 'count' stands beside 'range'; indent it"},
        {"pipeline:\n  - range\n", "line 2: range needs the option 'count'"},
        {"pipeline:\n  - batch: 2\n", "line 2: the first step must be a source"},
        {"pipeline: [range: 1, range: 2]", "only the first step"},
        {"pipeline: [range: 1, cast: int8]", "put it in the ops of a map"},
        {"pipeline: [range: 1, map: {workers: 2}]", "map needs a list under 'ops'"},
        {"pipeline: [generator]", "only C and Python"},
        {"pipeline: []", "empty"},
        {"sede: 1\npipeline: [range: 1]",
         "line 1: a spec has no key 'sede'; the nearest is 'seed'"},
        {"seed: 1\nseed: 2\npipeline: [range: 1]", "line 2: 'seed' is given twice"},
        {"pipeline: [range: 1]\nmemory: lots", "line 2: loader: memory: expected a size"},
        {"pipeline:\n\t- range: 1", "line 2"},
        {"pipeline:\n  - idx: {images: shard-{000..127}.tar}", "needs quotes"},
        {"```yaml\npipeline: [range: 1]\n```", "remove the ``` lines"},
        {"seed:\xc2\xa0"
         "7\npipeline: [range: 1]",
         "no-break spaces"},
        {"pipeline:\n  - idx: *.gz", "needs quotes"},
        {"pipeline: [range: 1]\n---\nseed: 2", "one YAML document"},
        {"- range: 1", "under 'pipeline:'"},
        {"", "under 'pipeline:'"},
        {"seed: 1", "no 'pipeline'"},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++)
        assert_fails(load(cases[i][0]), FEED_ERR_INVALID, cases[i][1]);
}

static void a_spec_reads_the_same_however_it_was_saved(void **state)
{
    static const char *const forms[] = {
        "\xef\xbb\xbfpipeline:\r\n  - range: 3\r\n\r\n  - batch: 2\r\n",
        "# a title\n---\npipeline:\n- range: {count: '3', shuffle: No, indices: ~}\n- batch: "
        "{size: 2}\n...\n",
        "{\"pipeline\": [{\"range\": 3}, {\"batch\": 2}]}",
        "valid: &rows [range: 3]\ntrain: [*rows, batch: 2]",
    };
    for (size_t i = 0; i < FEED_COUNT(forms); i++)
        expect_epoch(from_spec(forms[i]), NULL, "0 1 | 2");
}

static void nesting_and_aliases_have_limits(void **state)
{
    feed_text deep = {0}, laughs = {0};
    feed_text_add(&deep, "pipeline: ");
    for (int i = 0; i < 100000; i++)
        feed_text_add(&deep, "[");
    assert_fails(load(deep.data), FEED_ERR_INVALID, "nests 64 deep");
    feed_text_add(&laughs, "pipeline: [&a0 [take: 1]");
    for (int i = 0; i < 40; i++)
        feed_text_add(&laughs, ", &a%d [*a%d, *a%d]", i + 1, i, i);
    feed_text_add(&laughs, "]");
    assert_fails(load(laughs.data), FEED_ERR_INVALID, "aliases");
    assert_fails(load("pipeline: &loop [*loop]"), FEED_ERR_INVALID, "aliases");
    feed_text_free(&deep);
    feed_text_free(&laughs);
}

static void a_written_spec_loads_as_the_same_dataset(void **state)
{
    feed_dataset *data =
        from_spec("pipeline:\n"
                  "  - range: {count: 50, shuffle: true, split: [0.1, 0.7], name: 'a | \"b\", c', "
                  "workers: auto}\n"
                  "  - mix: {weights: [1, 0.3, 2], stop: all, inputs: [[range: {count: 9, indices: "
                  "[]}], [range: 4, repeat: 2]]}\n"
                  "  - filter: {column: index, not_equals: [2], max_errors: 1.5%}\n"
                  "  - map: [random_apply: {ops: [scale: {column: index, factor: 2}]}, cast: "
                  "{column: index, dtype: int32}]\n"
                  "  - rename: {index: 'null'}\n"
                  "  - rename: {'null': 'x: y'}\n"
                  "  - batch: {size: 3, pad: [0, {'x: y': 1}]}\n");
    char *yaml, *again;
    assert_ok(feed_dataset_to_spec(data, &yaml));
    feed_dataset *copy = from_spec(yaml);
    assert_ok(feed_dataset_to_spec(copy, &again));
    assert_string_equal(again, yaml);

    feed_loader *first = open_loader(data, NULL), *second = open_loader(copy, NULL);
    char *saved = save_after(first, 0);
    assert_ok(feed_loader_restore(second, saved));
    assert_true(epoch_digest(first) == epoch_digest(second));
    feed_loader_free(first);
    feed_loader_free(second);
    feed_free(saved);
    feed_free(yaml);
    feed_free(again);
}

static void a_callback_cannot_be_written(void **state)
{
    char *yaml;
    feed_dataset *data = map_call(source("range", "3"), add_draw, NULL, NULL);
    assert_fails(feed_dataset_to_spec(data, &yaml), FEED_ERR_UNSUPPORTED,
                 "its callback holds a program's own functions");
    feed_dataset_unref(data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistakes_come_with_their_line),
        cmocka_unit_test(a_spec_reads_the_same_however_it_was_saved),
        cmocka_unit_test(nesting_and_aliases_have_limits),
        cmocka_unit_test(a_written_spec_loads_as_the_same_dataset),
        cmocka_unit_test(a_callback_cannot_be_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
