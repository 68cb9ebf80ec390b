/* Options strings. */
#include "pipeline/options/options.h"
#include "tests/support/support.h"

typedef struct {
    const char *path;
    int64_t count, size;
    double rate;
    bool flag;
    int mode;
    feed_limit limit;
    feed_reals scale;
    feed_texts files;
    feed_pairs types;
} sample;

static const feed_entry entry = {
    .name = "sample",
    .options_size = sizeof(sample),
    .options = (const feed_option[]){
        {FEED_OPTION(sample, path, PATH, "")},
        {FEED_OPTION(sample, count, INT, ""), .keyword = "auto", .min = 1, .max = 1e12},
        {FEED_OPTION(sample, size, SIZE, "")},
        {FEED_OPTION(sample, rate, REAL, ""), .def = "0.5"},
        {FEED_OPTION(sample, flag, BOOL, "")},
        {FEED_OPTION(sample, mode, CHOICE, ""), .choices = (const char *const[]){"a", "b", NULL}},
        {FEED_OPTION(sample, limit, LIMIT, "")},
        {FEED_OPTION(sample, scale, REALS, ""), .min_items = 2, .max_items = 2},
        {FEED_OPTION(sample, files, PATHS, "")},
        {FEED_OPTION(sample, types, PAIRS, "")},
        {0},
    }};

/* Checks how options are written back, and that those read as the same. */
static void expect_written(const char *options, const char *expected)
{
    for (int round = 0; round < 2; round++) {
        feed_config config;
        feed_text text = {0};
        assert_ok(feed_config_parse(&config, &entry, round ? expected : options));
        feed_config_write(&config, &text);
        assert_string_equal(feed_text_get(&text), expected);
        feed_text_free(&text);
        feed_config_free(&config);
    }
}

static void expect_refused(const char *options, const char *fragment)
{
    feed_config config;
    int status = feed_config_parse(&config, &entry, options);
    feed_config_free(&config);
    assert_fails(status, FEED_ERR_INVALID, fragment);
}

static void every_type_reads_and_writes(void **state)
{
    expect_written(" count = 1e9|size=1.5 KiB | rate=.10|flag=Yes|mode=B| ",
                   "count=1000000000 | size=1536 | rate=0.1 | flag=true | mode=b");
    expect_written("count=auto | limit=1.5 % | scale=0.08, 1",
                   "count=auto | limit=1.5% | scale=0.08,1");
    expect_written("files=a{1,2}.tar, \"b,c\" | types=0, x : int64, \"a:b\":text",
                   "files=\"a{1,2}.tar\",\"b,c\" | types=0,x:int64,\"a:b\":text");
    expect_written("data/year=2020/a\"b", "path=\"data/year=2020/a\\\"b\"");
    expect_written("count=1 | count=2", "count=2");
}

static void any_text_survives_quoting(void **state)
{
    static const char *const texts[] = {"",          " ",    "a | b=c", "\"",    "\\",
                                        "C:\\new\\", "x\ny", "{",       "é,\xff"};
    for (size_t i = 0; i < FEED_COUNT(texts); i++) {
        char *quoted;
        feed_config config;
        assert_ok(feed_option_quote(texts[i], &quoted));
        assert_ok(feed_config_parse(&config, &entry,
                                    text_of("%s | files=%s,%s", quoted, quoted, quoted)));
        const sample *values = config.values;
        assert_string_equal(values->path, texts[i]);
        assert_int_equal(values->files.count, 2);
        assert_string_equal(values->files.items[1], texts[i]);
        feed_config_free(&config);
        feed_free(quoted);
    }
}

static void mistakes_are_named(void **state)
{
    expect_refused("cuont=3", "sample has no option 'cuont'; the nearest is 'count'");
    expect_refused("num_files=3", "the nearest is 'files'");
    expect_refused("count=0", "count: must be from 1 to");
    expect_refused("count=2.5", "expected a whole number or auto, not '2.5'");
    expect_refused("count=99999999999999999999", "below 2^63");
    expect_refused("rate=0,5", "expected a number, not '0,5'");
    expect_refused("rate=nan", "expected a number");
    expect_refused("size=3 pages", "such as 512MiB");
    expect_refused("limit=0.01", "such as 1%");
    expect_refused("mode=c", "one of a, b");
    expect_refused("scale=1", "takes 2");
    expect_refused("a | b", "needs quotes");
    expect_refused("\"open", "the quote that closes it");
    expect_refused("mode=\033[2J", "\\x1b[2J");
}

static void the_catalog_is_sound(void **state)
{
    const feed_entry *listed, *found;
    for (size_t i = 0; (listed = feed_catalog_entry(i)); i++) {
        feed_config config;
        assert_ok(feed_catalog_find(listed->kind, listed->name, &found));
        assert_ptr_equal(found, listed);
        assert_true(strlen(listed->summary) > 0);
        assert_ok(feed_config_init(&config, listed));
        feed_config_free(&config);
        assert_null(feed_entry_option(listed, 64));
        const feed_option *option, *first;
        for (size_t k = 0; (option = feed_entry_option(listed, k)); k++) {
            assert_ok(feed_entry_find_option(listed, option->name, &first));
            assert_ptr_equal(first, option);
            assert_true(strlen(option->help) > 0);
        }
    }
    assert_fails(feed_catalog_find(FEED_KIND_OPERATOR, "bacth", &found), FEED_ERR_INVALID,
                 "the nearest is 'batch'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_reads_and_writes),
        cmocka_unit_test(any_text_survives_quoting),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(the_catalog_is_sound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
