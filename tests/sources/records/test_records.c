/* Record files: writing them, reading them back, and what damage does. */
#include <dirent.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pipeline/base/random.h"
#include "pipeline/io/file.h"
#include "tests/support/support.h"

enum { NOISE_SIZE = 700 };

/* Every type, several ranks, empty values, and a column that only some rows have. */
static int get_varied(int64_t index, feed_row *row, void *user)
{
    assert_ok(feed_row_set_int(row, "label", index % 10 == 0));
    for (feed_type type = FEED_BOOL; type < FEED_BYTES; type++) {
        uint8_t *data;
        int64_t shape[] = {index % 3, 2};
        assert_ok(feed_row_set_tensor(row, feed_type_name(type), type, 2, shape, (void **)&data));
        for (size_t i = 0; i < (size_t)shape[0] * 2 * feed_type_size(type); i++)
            data[i] = (uint8_t)(((size_t)index + i) % (type == FEED_BOOL ? 2 : 7));
    }
    const char *words[] = {"naïve", "", "a\0b"};
    size_t sizes[] = {6, 0, 3};
    assert_ok(feed_row_set_strings(row, "words", FEED_TEXT, words, sizes, (size_t)index % 4));
    feed_value text = {FEED_TEXT, 0, (void *)words[index % 3], sizes[index % 3]};
    return index % 5 ? feed_row_set(row, "größe", &text) : FEED_OK;
}

/* As good as compressed already. */
static int get_noise(int64_t index, feed_row *row, void *user)
{
    uint8_t noise[NOISE_SIZE];
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)feed_mix((uint64_t)index, i);
    assert_ok(feed_row_set_int(row, "index", index));
    return feed_row_set(row, "data", &(feed_value){FEED_BYTES, 0, noise, sizeof noise});
}

/* One long string, which compresses well in every second row. */
static int get_long(int64_t index, feed_row *row, void *user)
{
    uint8_t data[20000];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)feed_mix((uint64_t)index, index % 2 ? i : 0);
    return feed_row_set(row, "data", &(feed_value){FEED_BYTES, 0, data, sizeof data});
}

static int get_mixed(int64_t index, feed_row *row, void *user)
{
    return (index == 3 ? get_noise : get_varied)(index, row, user);
}

static feed_dataset *rows_of(int (*get)(int64_t, feed_row *, void *), int64_t count,
                             const char *options)
{
    feed_dataset *data;
    assert_ok(feed_dataset_sequence((feed_sequence){count, get}, options, &data));
    return data;
}

static int try_pack(feed_dataset *data, const char *name, const char *options)
{
    feed_loader *loader = open_loader(data, "");
    int status = feed_records_write(loader, scratch_path(name), options, NULL, NULL);
    feed_loader_free(loader);
    return status;
}

static feed_dataset *records(const char *name, const char *options)
{
    return source("records", text_of("%s | %s", scratch_path(name), options));
}

static uint64_t digest_of(feed_dataset *data)
{
    feed_loader *loader = open_loader(data, "");
    uint64_t digest = epoch_digest(loader);
    feed_loader_free(loader);
    return digest;
}

static char *load(const char *name, size_t *size)
{
    char *bytes;
    assert_ok(feed_file_load(scratch_path(name), 1 << 30, &bytes, size));
    return bytes;
}

static int files_in(const char *name)
{
    DIR *folder = opendir(scratch_path(name));
    require(folder);
    int count = -2;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void any_columns_come_back_in_any_order(void **state)
{
    const char *settings[] = {"", "level=0", "block_size=1", "block_size=1MiB | level=9"};
    uint64_t in_order = digest_of(rows_of(get_varied, 1500, ""));
    uint64_t shuffled = digest_of(rows_of(get_varied, 1500, "shuffle=true"));
    for (size_t i = 0; i < FEED_COUNT(settings); i++) {
        assert_ok(try_pack(rows_of(get_varied, 1500, ""), "varied.feed", settings[i]));
        assert_int_equal(digest_of(records("varied.feed", "")), in_order);
        assert_int_equal(digest_of(records("varied.feed", "shuffle=true | workers=3")), shuffled);
        assert_int_equal(digest_of(records("varied.feed", "shuffle=true | block_cache=20KiB")),
                         shuffled);
    }
}

static void a_row_alone_in_its_block_outlasts_the_next_read(void **state)
{
    assert_ok(try_pack(rows_of(get_long, 64, ""), "long.feed", "block_size=1"));
    assert_int_equal(digest_of(apply(records("long.feed", ""), "batch", "16")),
                     digest_of(apply(rows_of(get_long, 64, ""), "batch", "16")));
}

static void the_sample_of_version_1_still_reads(void **state)
{
    assert_int_equal(
        digest_of(source("records", project_path("tests/sources/records/records-v1.feed"))),
        digest_of(rows_of(get_mixed, 8, "")));
}

static int get_nested(int64_t index, feed_row *row, void *user)
{
    assert_fails(feed_row_set_form(row, "a.b", FEED_FORM_JSON), FEED_ERR_BAD_ROW, "no column");
    assert_ok(feed_row_set_int(row, "a.b", 1));
    assert_ok(feed_row_set_member(row, "a.b", true));
    assert_fails(feed_row_set_form(row, "a.b", FEED_FORM_JSON), FEED_ERR_BAD_ROW, "only text");
    assert_ok(feed_row_set(row, "a.b", &(feed_value){FEED_TEXT, 0, "[1]]", 4}));
    assert_fails(feed_row_set_form(row, "a.b", FEED_FORM_JSON), FEED_ERR_BAD_ROW, "not JSON");
    assert_ok(feed_row_set(row, "a.b", &(feed_value){FEED_TEXT, 0, "[1]", 3}));
    assert_ok(feed_row_set_form(row, "a.b", FEED_FORM_JSON));
    assert_ok(feed_row_set(row, "c", &(feed_value){FEED_TEXT, 0, "{}", 2}));
    return feed_row_set_form(row, "c", FEED_FORM_OBJECT);
}

static void forms_and_members_are_kept(void **state)
{
    assert_ok(try_pack(rows_of(get_nested, 2, ""), "nested.feed", ""));
    feed_loader *loader = open_loader(apply(records("nested.feed", ""), "batch", "2"), NULL);
    feed_row *batch = next_batch(loader);
    assert_int_equal(feed_row_form(batch, 0), FEED_FORM_JSON);
    assert_int_equal(feed_row_form(batch, 1), FEED_FORM_OBJECT);
    assert_true(feed_row_is_member(batch, 0) && !feed_row_is_member(batch, 1));
    feed_row_free(batch);
    feed_loader_free(loader);
}

static void batches_are_stored_as_their_rows(void **state)
{
    assert_ok(try_pack(apply(rows_of(get_noise, 1000, ""), "batch", "64"), "rows.feed", ""));
    assert_int_equal(digest_of(records("rows.feed", "")), digest_of(rows_of(get_noise, 1000, "")));
}

static void a_file_may_have_no_rows(void **state)
{
    assert_ok(try_pack(apply(source("range", "5"), "skip", "5"), "none.feed", ""));
    assert_ok(try_pack(source("range", "3"), "three.feed", ""));
    feed_loader *loader = open_loader(records("{none,three,none,three,none}.feed", ""), "");
    assert_string_equal(epoch_text(loader, "index"), "0 1 2 0 1 2");
    feed_loader_free(loader);
}

static void the_bytes_do_not_depend_on_workers(void **state)
{
    assert_ok(try_pack(rows_of(get_varied, 4000, "workers=1"), "one.feed", "threads=1"));
    assert_ok(try_pack(rows_of(get_varied, 4000, "workers=4"), "many.feed", "threads=5"));
    size_t size, other_size;
    char *one = load("one.feed", &size), *many = load("many.feed", &other_size);
    assert_int_equal(size, other_size);
    assert_memory_equal(one, many, size);
    free(one);
    free(many);
}

static void shards_hold_the_rows_in_order(void **state)
{
    uint64_t all = digest_of(rows_of(get_noise, 100, ""));
    write_scratch("shards/other.txt", "", 0);
    assert_ok(try_pack(rows_of(get_noise, 100, ""), "shards/a.feed", "shard_rows=2"));
    assert_int_equal(files_in("shards"), 51);
    assert_int_equal(digest_of(records("shards/a-*.feed", "")), all);
    assert_int_equal(digest_of(records("shards/a-00049.feed", "")),
                     digest_of(rows_of(get_noise, 100, "indices=98,99")));

    /* The shards of the first writing are all gone. */
    assert_ok(try_pack(rows_of(get_noise, 100, ""), "shards/a.feed", "shard_size=20000"));
    assert_int_equal(files_in("shards"), 5);
    assert_int_equal(digest_of(records("shards/a-{00000..00003}.feed", "")), all);
    size_t size;
    free(load("shards/a-00000.feed", &size));
    assert_in_range(size, 20000 - 2 * NOISE_SIZE, 20000);
}

static void shards_of_two_writings_are_refused(void **state)
{
    assert_ok(try_pack(source("range", "10"), "old.feed", "shard_rows=5"));
    assert_ok(try_pack(source("range", "10 | shuffle=true"), "new.feed", "shard_rows=5"));
    feed_dataset_unref(records("{new-00000,old-00001}.feed", ""));
    require(rename(scratch_path("new-00000.feed"), scratch_path("old-00000.feed")) == 0);
    feed_dataset *data;
    assert_fails(feed_dataset_source("records", scratch_path("old-*.feed"), &data), FEED_ERR_DATA,
                 "were not written together");
}

static void labels_can_be_balanced(void **state)
{
    static int64_t labels[2000];
    assert_ok(try_pack(rows_of(get_varied, 2000, ""), "labels.feed", ""));
    feed_loader *loader = open_loader(records("labels.feed", "weights=balanced"), "");
    size_t count, rare = 0;
    assert_int_equal(drain_ints(loader, "label", labels, 2000, &count), FEED_END);
    for (size_t i = 0; i < count; i++)
        rare += (size_t)labels[i];
    assert_in_range(rare, 900, 1100);
    feed_loader_free(loader);
}

/* Reads a copy of the sample. Each row that comes must be right; returns how many came. */
static int good_rows(const char *bytes, size_t size, const uint64_t *digests)
{
    feed_dataset *data;
    int count = 0;
    unlink(scratch_path("hurt.feed")); /* some file systems flush a file that is overwritten */
    if (feed_dataset_source("records", write_scratch("hurt.feed", bytes, size), &data)) {
        assert_contains(feed_error_message(), "hurt.feed");
        return 0;
    }
    feed_loader *loader = open_loader(data, "on_error=skip");
    for (feed_row *row; (row = next_batch(loader)); feed_row_free(row), count++)
        assert_int_equal(row_digest(row), digests[feed_row_position(row)]);
    feed_loader_free(loader);
    return count;
}

static void no_cut_or_changed_byte_gives_a_wrong_row(void **state)
{
    uint64_t digests[8];
    feed_loader *loader = open_loader(rows_of(get_mixed, 8, ""), "");
    for (feed_row *row; (row = next_batch(loader)); feed_row_free(row))
        digests[feed_row_position(row)] = row_digest(row);
    feed_loader_free(loader);

    size_t size, survived = 0;
    char *bytes;
    assert_ok(
        feed_file_load(project_path("tests/sources/records/records-v1.feed"), 4096, &bytes, &size));
    assert_int_equal(good_rows(bytes, size, digests), 8);
    for (size_t i = 0; i < size; i++) {
        assert_int_equal(good_rows(bytes, i, digests), 0);
        char change = (char)(1 + feed_mix(0, i) % 255);
        bytes[i] ^= change;
        int count = good_rows(bytes, size, digests);
        require(count == 0 || (count >= 5 && count < 8)); /* the index, or one block */
        survived += count > 0;
        bytes[i] ^= change;
    }
    require(survived > size * 3 / 4);
    free(bytes);
}

static void damage_to_compressed_data_costs_one_row(void **state)
{
    assert_ok(try_pack(rows_of(get_noise, 5, ""), "noise.feed", ""));
    size_t size;
    char *bytes = load("noise.feed", &size);
    bytes[size / 2] ^= 1;
    write_scratch("noise.feed", bytes, size);
    free(bytes);

    feed_loader *loader = open_loader(records("noise.feed", "on_error=skip"), "");
    assert_string_equal(epoch_text(loader, "index"), "0 1 3 4");
    feed_loader_free(loader);
    loader = open_loader(records("noise.feed", ""), "");
    int64_t numbers[5];
    assert_fails(drain_ints(loader, "index", numbers, 5, &size), FEED_ERR_BAD_ROW,
                 "noise.feed, row 2");
    assert_contains(feed_error_message(), "checksum");
    feed_loader_free(loader);
}

static int fail_late(feed_row *row, void *user)
{
    return feed_row_position(row) < 900 ? FEED_OK : feed_error_set(FEED_ERR_BAD_ROW, "torn", 7);
}

static int wait_for_cancel(feed_row *row, void *user)
{
    while (!feed_row_cancelled(row))
        sleep_ms(1);
    return FEED_OK;
}

static int stop(const feed_records_progress *progress, void *loader)
{
    feed_loader_cancel(loader);
    return loader ? FEED_OK : feed_error_set(FEED_ERR_STOPPED, "enough", 0);
}

static void a_failed_writing_leaves_the_old_file(void **state)
{
    write_scratch("keep/a.feed", "\211FEED\r\n\032old", 11);
    assert_fails(try_pack(map_call(rows_of(get_noise, 1000, ""), fail_late, NULL, ""),
                          "keep/a.feed", "shard_rows=100"),
                 FEED_ERR_BAD_ROW, "torn");
    assert_int_equal(feed_error_tag(), 7);
    require(!strncmp(feed_error_message(), "map: row 900", 12));

    feed_loader *loader =
        open_loader(map_call(source("range", "9"), wait_for_cancel, NULL, ""), "");
    assert_fails(feed_records_write(loader, scratch_path("keep/a.feed"), "", stop, NULL),
                 FEED_ERR_STOPPED, "enough");
    assert_fails(feed_records_write(loader, scratch_path("keep/a.feed"), "", stop, loader),
                 FEED_ERR_CANCELLED, "cancelled");
    feed_loader_free(loader);

    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, usual.rlim_max});
    int status = try_pack(rows_of(get_noise, 1000, ""), "keep/a.feed", "");
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_fails(status, FEED_ERR_IO, "keep/a.feed");

    size_t size;
    char *bytes = load("keep/a.feed", &size);
    assert_contains(bytes, "old");
    assert_int_equal(files_in("keep"), 1);
    free(bytes);
}

static void wrong_calls_are_refused(void **state)
{
    assert_fails(try_pack(apply(source("range", "3"), "repeat", ""), "a.feed", ""),
                 FEED_ERR_INVALID, "never ends");
    assert_fails(try_pack(source("range", "3"), "a.feed", "shard_rows=1 | shard_size=1"),
                 FEED_ERR_INVALID, "not both");
    assert_fails(try_pack(source("range", "3"), "nowhere/a.feed", ""), FEED_ERR_NOT_FOUND,
                 "nowhere/a.feed");
    feed_dataset *data;
    assert_fails(feed_dataset_source("records", write_scratch("a.csv", "a,b\n", 4), &data),
                 FEED_ERR_DATA, "is not a .feed file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_columns_come_back_in_any_order),
        cmocka_unit_test(a_row_alone_in_its_block_outlasts_the_next_read),
        cmocka_unit_test(the_sample_of_version_1_still_reads),
        cmocka_unit_test(batches_are_stored_as_their_rows),
        cmocka_unit_test(forms_and_members_are_kept),
        cmocka_unit_test(a_file_may_have_no_rows),
        cmocka_unit_test(the_bytes_do_not_depend_on_workers),
        cmocka_unit_test(shards_hold_the_rows_in_order),
        cmocka_unit_test(shards_of_two_writings_are_refused),
        cmocka_unit_test(labels_can_be_balanced),
        cmocka_unit_test(no_cut_or_changed_byte_gives_a_wrong_row),
        cmocka_unit_test(damage_to_compressed_data_costs_one_row),
        cmocka_unit_test(a_failed_writing_leaves_the_old_file),
        cmocka_unit_test(wrong_calls_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
