#include "pipeline/io/file.h"
#include "tests/ops/text/texts.h"

static const char *vocabulary_file(const char *name, const char *lines)
{
    return text_of("path=%s", write_text(name, lines));
}

static void class_names_become_labels(void **state)
{
    assert_numbers(map_op(TEXTS("dog", "cat", "sea lion"), "lookup", "cat,dog,sea lion"), "text",
                   "1 | 0 | 2");
    assert_numbers(map_op(apply(TEXTS("b", "a", "b"), "batch", "2"), "lookup", "a,b | output=y"),
                   "y", "1 0 | 1");
}

static void words_become_ids(void **state)
{
    assert_numbers(
        map_op(TEXTS(" a\tb  x\n", " ", "b"), "lookup", "?,a,b | words=true | unknown=?"), "text",
        "1 2 0 | | 2");
}

static void other_text_is_a_bad_row(void **state)
{
    assert_run_fails(map_op(TEXTS("cat", "Cat"), "lookup", "cat,dog"), FEED_ERR_BAD_ROW,
                     "'Cat' is not in the vocabulary");
    assert_run_fails(map_op(source("range", "2"), "lookup", "0,1 | column=index"), FEED_ERR_DATA,
                     "not text");
}

static void a_file_reads_alike_however_it_was_saved(void **state)
{
    const char *forms[] = {"a\nb\nc", "a\nb\nc\n\n", "\xef\xbb\xbf\x61\r\nb\r\nc\r\n", "a\rb\rc\r"};
    for (size_t i = 0; i < FEED_COUNT(forms); i++)
        assert_numbers(map_op(TEXTS("c", "a", "b"), "lookup", vocabulary_file("v", forms[i])),
                       "text", "2 | 0 | 1");
}

static void a_doubtful_vocabulary_is_refused(void **state)
{
    assert_refused("lookup", vocabulary_file("v", "a\n\nb"), FEED_ERR_INVALID, "line 2: it is emp");
    assert_refused("lookup", vocabulary_file("v", "a\nb\na"), FEED_ERR_INVALID, "line 3: 'a' is");
    assert_refused("lookup", vocabulary_file("v", "caf\xe9"), FEED_ERR_INVALID, "not UTF-8");
    assert_refused("lookup", vocabulary_file("v", "\n"), FEED_ERR_INVALID, "is empty");
    assert_refused("lookup", "a,b | unknown=c", FEED_ERR_INVALID, "lacks");
    assert_refused("lookup", NULL, FEED_ERR_INVALID, "either");
}

static void a_state_follows_the_entries_and_not_the_path(void **state)
{
    const char *others[] = {"a\r\nb\r\n", "b\na\n"};
    for (size_t i = 0; i < FEED_COUNT(others); i++)
        assert_int_equal(
            restore_across(map_op(TEXTS("a"), "lookup", vocabulary_file("v", "a\nb\n")),
                           map_op(TEXTS("a"), "lookup", vocabulary_file("w", others[i]))),
            i ? FEED_ERR_MISMATCH : FEED_OK);
}

static int count(feed_dataset *data, const char *options, int64_t *size)
{
    feed_loader *loader = open_loader(data, NULL);
    remove(scratch_path("counted"));
    int status = feed_vocabulary_write(loader, scratch_path("counted"), options, NULL, NULL, size);
    feed_loader_free(loader);
    return status;
}

static void assert_counts(const char *options, int64_t wanted_size, const char *wanted)
{
    int64_t size;
    char *lines;
    size_t bytes;
    assert_ok(count(apply(TEXTS("c b b", "ab a c", "c b b", ""), "batch", "3"), options, &size));
    assert_ok(feed_file_load(scratch_path("counted"), 100, &lines, &bytes));
    assert_string_equal(lines, wanted);
    assert_int_equal(size, wanted_size);
    free(lines);
}

static void counting_puts_the_commonest_first(void **state)
{
    assert_counts(NULL, 3, "c b b\n<empty>\nab a c\n");
    assert_counts("words=true", 4, "b\nc\na\nab\n");
    assert_counts("words=true | min_count=3", 2, "b\nc\n");
    assert_counts("words=true | max_size=3 | reserved=<pad>,a", 3, "<pad>\na\nb\n");
}

static void counting_refuses_what_it_cannot_write(void **state)
{
    assert_int_equal(count(TEXTS("a\nb"), NULL, NULL), FEED_ERR_DATA);
    assert_int_equal(count(TEXTS("a"), "min_count=2", NULL), FEED_ERR_DATA);
    assert_int_equal(count(apply(TEXTS("a"), "repeat", NULL), NULL, NULL), FEED_ERR_INVALID);
}

static int stop(int64_t rows, void *user)
{
    return FEED_ERR_STOPPED;
}

static void a_watcher_stops_the_counting(void **state)
{
    feed_loader *loader = open_loader(TEXTS("a", "b"), NULL);
    const char *path = scratch_path("stopped");
    assert_int_equal(feed_vocabulary_write(loader, path, NULL, stop, NULL, NULL), FEED_ERR_STOPPED);
    assert_null(fopen(path, "r"));
    feed_loader_free(loader);
}

static void columns_are_joined(void **state)
{
    feed_dataset *data = map_op(TEXTS("a"), "join", "text,text | output=twice");
    data = map_op(data, "join", "twice,text,text | separator=\", \"");
    assert_numbers(map_op(data, "lookup", "a,\"a a, a, a\""), "text", "1");
    assert_numbers(map_op(map_op(TEXTS("a"), "join", "text,text | separator=\"\""), "lookup", "aa"),
                   "text", "0");
    data = map_op(TEXTS("a"), "join", "text,text | prefix=b");
    assert_numbers(map_op(data, "lookup", "a,\"ba a\""), "text", "1");
    assert_run_fails(map_op(TEXTS("a"), "join", "text,title"), FEED_ERR_DATA, "no column 'title'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(class_names_become_labels),
        cmocka_unit_test(words_become_ids),
        cmocka_unit_test(other_text_is_a_bad_row),
        cmocka_unit_test(a_file_reads_alike_however_it_was_saved),
        cmocka_unit_test(a_doubtful_vocabulary_is_refused),
        cmocka_unit_test(a_state_follows_the_entries_and_not_the_path),
        cmocka_unit_test(counting_puts_the_commonest_first),
        cmocka_unit_test(counting_refuses_what_it_cannot_write),
        cmocka_unit_test(a_watcher_stops_the_counting),
        cmocka_unit_test(columns_are_joined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
