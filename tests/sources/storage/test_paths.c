#include <unistd.h>

#include "sources/storage/paths.h"
#include "tests/support/support.h"

static int expand(feed_paths *paths, const char *pattern)
{
    *paths = (feed_paths){0};
    static feed_store *store;
    if (!store)
        assert_ok(feed_store_create(NULL, &store));
    return feed_paths_expand(paths, store, &(feed_texts){(char **)&pattern, 1});
}

static void expect(const char *pattern, const char *wanted)
{
    feed_paths paths;
    feed_text got = {0};
    assert_ok(expand(&paths, pattern));
    for (size_t i = 0; i < paths.count; i++)
        feed_text_add(&got, "%s%s", i ? " " : "", paths.items[i].shown);
    assert_string_equal(feed_text_get(&got), wanted);
    feed_text_free(&got);
    feed_paths_free(&paths);
}

static void refuse(const char *pattern, int status, const char *fragment)
{
    feed_paths paths;
    assert_fails(expand(&paths, pattern), status, fragment);
    feed_paths_free(&paths);
}

static int make_files(void **state)
{
    static const char *const names[] = {
        "a/s-08.tar", "a/s-09.tar",    "a/s-10.tar", "a/.s-11.tar", "a/deep/x.txt", "b/s-08.tar",
        "b/s-09.tar", "b/s-10.tar",    "n9",         "n10",         "x[1].csv",     "x1.csv",
        "{a,b}",      "run[2]/y.json", "run2/y.json"};
    for (size_t i = 0; i < FEED_COUNT(names); i++)
        write_scratch(names[i], "", 0);
    return chdir(scratch_path(""));
}

static void globs_are_sorted_and_braces_keep_their_order(void **state)
{
    expect("a/*", "a/s-08.tar a/s-09.tar a/s-10.tar");
    expect("a/s-{08..10}.tar", "a/s-08.tar a/s-09.tar a/s-10.tar");
    expect("n{9..10}", "n9 n10");
    expect("{b,a}/s-{09..08}.tar", "b/s-09.tar b/s-08.tar a/s-09.tar a/s-08.tar");
    expect("a/{*8*,s-0?.tar,*.zip}", "a/s-08.tar a/s-09.tar");
    expect("**/*.txt", "a/deep/x.txt");
    expect("a/**", "a/deep/x.txt a/s-08.tar a/s-09.tar a/s-10.tar");
}

static void a_name_that_exists_is_no_pattern(void **state)
{
    expect("x[1].csv", "x[1].csv");
    expect("x[12].csv", "x1.csv");
    expect("{a,b}", "{a,b}");
    expect("run[2]/*.json", "run[2]/y.json");
}

static void what_is_missing_is_named(void **state)
{
    refuse("a/*.zip", FEED_ERR_NOT_FOUND, "no file matches a/*.zip");
    refuse("c/*", FEED_ERR_NOT_FOUND, "no file matches c/*");
    refuse("a/s-{08..11}.tar", FEED_ERR_NOT_FOUND, "a/s-11.tar");
    refuse("a", FEED_ERR_INVALID, "such as a/*");
}

static void braces_are_held_to_their_limits(void **state)
{
    refuse("n{0..99999999999}", FEED_ERR_INVALID, "files at most");
    refuse("missing{0..9999}{0..9999}", FEED_ERR_INVALID, "files at most");
    refuse("{n9,{n10,x1.csv}}", FEED_ERR_INVALID, "do not nest");
    refuse("{x1.csv,n{9..10}}", FEED_ERR_INVALID, "do not nest");
    refuse("{x}n{9..10}", FEED_ERR_NOT_FOUND, "{x}n9");
    feed_text many = {0};
    for (int i = 0; i < 16; i++)
        feed_text_add(&many, "{0..0}");
    refuse(feed_text_get(&many), FEED_ERR_NOT_FOUND, "cannot open 0000000000000000");
    feed_text_add(&many, "{0..0}");
    refuse(feed_text_get(&many), FEED_ERR_INVALID, "16 pairs");
    feed_text_free(&many);
}

static void identity_and_keys_survive_a_move(void **state)
{
    feed_paths here, moved, fewer;
    assert_ok(expand(&here, "a/*.tar"));
    assert_ok(expand(&moved, scratch_path("b/s-{08..10}.tar")));
    assert_ok(expand(&fewer, "a/s-0?.tar"));
    assert_true(here.identity == moved.identity && here.identity != fewer.identity);
    assert_true(feed_path_key(&here.items[1], 3) == feed_path_key(&moved.items[1], 3));
    assert_true(feed_path_key(&here.items[1], 3) != feed_path_key(&here.items[2], 3));
    assert_int_equal(chdir("/"), 0);
    assert_int_equal(access(here.items[0].full, R_OK), 0);
    feed_paths_free(&here);
    feed_paths_free(&moved);
    feed_paths_free(&fewer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(globs_are_sorted_and_braces_keep_their_order),
        cmocka_unit_test(a_name_that_exists_is_no_pattern),
        cmocka_unit_test(what_is_missing_is_named),
        cmocka_unit_test(braces_are_held_to_their_limits),
        cmocka_unit_test(identity_and_keys_survive_a_move),
    };
    return cmocka_run_group_tests(tests, make_files, NULL);
}
