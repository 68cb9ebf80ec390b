/* Text files, and through them what all framed sources share: compression, ranks, resume, index. */
#include <sys/resource.h>

#include "tests/sources/formats/reading.h"

static const char *text(const char *contents, const char *options)
{
    return read_text("text", contents, options);
}

static void any_line_ending_ends_a_row(void **state)
{
    assert_string_equal(text("\xef\xbb\xbfnull\r\n\nb\r\r\nc \n\xef\xbb\xbfé", ""),
                        "text='null' | text='' | text='b' | text='c ' | text='é'");
    assert_string_equal(text("a\n \t\n\nb\n", "skip_blank=true"), "text='a' | text='b'");
    assert_string_equal(text("", ""), "");
    assert_string_equal(text("a\r\rb\r", ""), "text='a' | text='' | text='b'");
    assert_string_equal(text("a\r\r", ""), "text='a' | text=''");
}

static void other_encodings_are_named_and_never_guessed(void **state)
{
    assert_contains(text("a\ncaf\xe9\n", ""),
                    "(file, line 2): byte 4 of the line (0xe9) is not UTF-8");
    assert_string_equal(text("caf\xe9 \x80\n", "encoding=cp1252"), "text='café €'");
    assert_contains(text("a\n\x81\n", "encoding=cp1252"), "text='a' ! text: row 1 (file, line 2)");
    assert_string_equal(text("abc", "encoding=cp1258"), "text='abc'");
    assert_string_equal(text("\x82\xa0\\n~", "encoding=Shift_JIS"), "text='あ\\n~'");
    assert_contains(text("a", "encoding=klingon"), "'klingon' is not known");
    write_scratch("wide",
                  "\xff\xfe"
                  "a\0\r\0\n\0\xe9\0",
                  10);
    assert_string_equal(read_source("text", "wide | encoding=utf-16"), "text='a' | text='é'");
    assert_contains(read_source("text", "wide | on_error=skip"), "set `encoding: utf-16`");
    assert_contains(text("PK\3\4...", ""), "is a zip archive");
}

/* The lines `first` to `last`, each its number and up to `padding` spaces. */
static feed_text numbered_lines(int first, int last, int padding)
{
    feed_text lines = {0};
    for (int i = first; i <= last; i++)
        feed_text_add(&lines, "%d%*s\r\n", i, i * 7 % (padding + 1), "");
    return lines;
}

/* The way of packing follows from the name. */
static void write_lines(const char *name, int first, int last, int padding)
{
    feed_text lines = numbered_lines(first, last, padding), file = {0};
    size_t half = lines.size / 2;
    void (*add)(feed_text *, const void *, size_t) = strstr(name, ".gz")    ? add_gzip
                                                     : strstr(name, ".zst") ? add_zstd
                                                                            : NULL;
    if (add) {
        add(&file, lines.data, half);
        add(&file, lines.data + half, lines.size - half);
    }
    write_contents(name, add ? &file : &lines);
    feed_text_free(&lines);
}

static int add_number_and_seed(feed_row *row, void *user)
{
    const feed_value *line = feed_row_find(row, "text");
    char digits[12] = "";
    memcpy(digits, line->data, FEED_MIN(line->size, sizeof digits - 1));
    int status = feed_row_set_int(row, "number", strtol(digits, NULL, 10));
    return status ? status : feed_row_set_int(row, "seed", (int64_t)feed_row_seed(row));
}

static feed_dataset *numbers(const char *options)
{
    return map_call(source("text", options), add_number_and_seed, NULL, "");
}

static const char *epoch_of(const char *options, const char *loader_options)
{
    feed_loader *loader = open_loader(numbers(options), loader_options);
    const char *epoch = epoch_text(loader, "number");
    feed_loader_free(loader);
    return epoch;
}

static void expect_count_up(const char *options, size_t count)
{
    int64_t *got = calloc(count, sizeof *got);
    size_t found = 0;
    feed_loader *loader = open_loader(numbers(options), "");
    require(got && drain_ints(loader, "number", got, count, &found) == FEED_END && found == count);
    for (size_t i = 0; i < count; i++)
        require(got[i] == (int64_t)i);
    feed_loader_free(loader);
    free(got);
}

static void records_cross_blocks_members_and_files(void **state)
{
    write_lines("big/0", 0, 2999, 400);
    write_lines("big/1.gz", 3000, 5999, 400);
    write_lines("big/2.zst", 6000, 8999, 400);
    write_text("big/3", "");
    expect_count_up("big/*", 9000);
    expect_count_up("big/* | encoding=latin1", 9000);
    expect_count_up("big/0 | index=true", 3000);
    assert_contains(read_source("text", "big/* | index=true"), "big/1.gz: `index: true` needs");

    feed_text file = {0};
    feed_text_add(&file, "0%*s\r\n1%*s\r\n2", (256 << 10) - 2, "", 3 << 20, "");
    write_contents("long", &file); /* the first block ends between CR and LF */
    expect_count_up("long", 3);
}

static void a_cut_file_gives_its_whole_rows_and_one_bad_row(void **state)
{
    for (int zstd = 0; zstd < 2; zstd++) {
        feed_text file = {0};
        (zstd ? add_zstd : add_gzip)(&file, "a\nb\nhal", 7);
        size_t first = file.size;
        (zstd ? add_zstd : add_gzip)(&file, "f\n", 2);
        file.size = first + 5;
        write_contents("cut", &file);
        write_text("next", "c");
        assert_contains(read_source("text", "cut, next"), "text='b' ! text: row 2 (cut, line 3)");
        assert_contains(read_source("text", "cut, next"), "cut short");
        assert_string_equal(read_source("text", "cut, next | on_error=skip"),
                            "text='a' | text='b' | text='c'");
        assert_string_equal(read_source("text", "cut, next | on_error=replace"),
                            "text='a' | text='b' | text='c' | text='c'");
    }
}

static void a_file_cut_at_any_length_or_without_its_signature_is_damaged(void **state)
{
    for (int zstd = 0; zstd < 2; zstd++) {
        const char *name = zstd ? "cut.zst" : "cut.GZ";
        feed_text file = {0};
        (zstd ? add_zstd : add_gzip)(&file, "a\nb\n", 4);
        for (size_t size = 0; size < file.size; size++) {
            write_scratch(name, file.data, size);
            assert_contains(read_source("text", name), "cut short");
            assert_contains(read_source("csv", name), "cut short");
        }
        for (size_t i = 0; i < 4; i++) {
            file.data[i] ^= 0x40;
            write_scratch(name, file.data, file.size);
            assert_contains(read_source("text", name), "data is damaged");
            file.data[i] ^= 0x40;
        }
        feed_text_free(&file);
        write_text(name, "a");
        assert_string_equal(read_source("text", name), "text='a'");
    }
}

enum { ROWS_IN_FILE = 7, MOST_FILES = 5 };

static void ranks_get_each_row_once_with_its_own_draws(void **state)
{
    for (int files = 1; files <= MOST_FILES; files++) {
        write_lines(text_of("ranks/%d", files), (files - 1) * ROWS_IN_FILE,
                    files * ROWS_IN_FILE - 1, 0);
        int64_t seeds[MOST_FILES * ROWS_IN_FILE];
        for (int world = 1; world <= 4; world++) {
            int times[MOST_FILES * ROWS_IN_FILE] = {0};
            for (int rank = 0; rank < world; rank++) {
                feed_loader *loader =
                    open_loader(numbers("ranks/* | shuffle=true"),
                                text_of("rank=%d | world_size=%d | remainder=keep", rank, world));
                int count = 0;
                for (feed_row *row; (row = next_batch(loader)); feed_row_free(row), count++) {
                    int64_t number = int_of(row, "number");
                    times[number]++;
                    if (world == 1)
                        seeds[number] = int_of(row, "seed");
                    require(seeds[number] == int_of(row, "seed"));
                }
                require(count > 0);
                feed_loader_free(loader);
            }
            for (int i = 0; i < files * ROWS_IN_FILE; i++)
                require(times[i] == 1);
        }
    }
    assert_string_equal(epoch_of("ranks/{1..3}", "rank=1 | world_size=2 | remainder=keep"),
                        "7 8 9 10 11 12 13 15 17 19");
}

static void zipped_streams_stay_aligned_on_ranks(void **state)
{
    write_lines("left/a", 0, 2, 0);
    write_lines("left/b", 3, 7, 0);
    write_lines("right", 0, 7, 0);
    feed_dataset *right = apply(source("text", "right"), "rename", "text:other");
    feed_loader *loader = open_loader(combine("zip", source("text", "left/*"), right, ""),
                                      "rank=1 | world_size=3 | remainder=keep");
    assert_string_equal(rows_text(loader),
                        "text='1' other='1' | text='4' other='4' | text='7' other='7'");
    feed_loader_free(loader);
}

static void shuffle_orders_the_files_anew_in_each_epoch(void **state)
{
    for (int i = 0; i < 12; i++)
        write_lines(text_of("order/%02d", i), 2 * i, 2 * i + 1, 0);
    feed_loader *loader = open_loader(numbers("order/* | shuffle=true"), "");
    int64_t epochs[2][24];
    for (int epoch = 0; epoch < 2; epoch++) {
        size_t count = 0;
        require(drain_ints(loader, "number", epochs[epoch], 24, &count) == FEED_END && count == 24);
        for (int i = 0; i < 24; i += 2)
            require(epochs[epoch][i] + 1 == epochs[epoch][i + 1]);
    }
    assert_memory_not_equal(epochs[0], epochs[1], sizeof epochs[0]);
    feed_loader_free(loader);
}

static void interleave_reads_files_in_turn(void **state)
{
    write_lines("turns/a.gz", 0, 1, 0);
    write_lines("turns/b", 10, 14, 0);
    write_text("turns/c", "");
    write_lines("turns/d.zst", 30, 32, 0);
    assert_string_equal(epoch_of("turns/* | interleave=9", ""), "0 10 30 1 11 31 12 32 13 14");
    assert_string_equal(
        epoch_of("turns/* | interleave=2", "rank=1 | world_size=2 | remainder=keep"),
        "10 30 11 31 12 32 13 14");
    assert_contains(read_source("text", "turns/b | interleave=2 | index=true"), "for a stream");
}

static void a_lane_whose_file_ends_takes_the_next(void **state)
{
    write_lines("lanes/a", 0, 1, 0);
    write_lines("lanes/b", 10, 14, 0);
    write_lines("lanes/c", 20, 21, 0);
    assert_string_equal(epoch_of("lanes/* | interleave=2", ""), "0 10 1 11 20 12 21 13 14");
}

static void expect_resumes(const char *source_options, const char *options, int rows)
{
    feed_dataset *data = apply(numbers(source_options), "batch", "37");
    feed_loader *unbroken = open_loader(feed_dataset_ref(data), options);
    char *saved = NULL;
    int count = 0;
    for (feed_row *wanted; (wanted = next_batch(unbroken)); count++) {
        feed_loader *loader = open_loader(feed_dataset_ref(data), options);
        if (saved)
            assert_ok(feed_loader_restore(loader, saved));
        feed_free(saved);
        feed_row *got = next_batch(loader);
        require(got && row_digest(got) == row_digest(wanted));
        assert_ok(feed_loader_save(loader, &saved));
        feed_row_free(got);
        feed_row_free(wanted);
        feed_loader_free(loader);
    }
    assert_int_equal(count, (rows + 36) / 37);
    feed_free(saved);
    feed_loader_free(unbroken);
    feed_dataset_unref(data);
}

static void resume_gives_the_rest_wherever_the_save_falls(void **state)
{
    write_lines("resume/a", 0, 699, 900);
    write_lines("resume/b.gz", 700, 1399, 900);
    write_lines("resume/c.zst", 1400, 2099, 900);
    expect_resumes("resume/* | shuffle=true", "rank=1 | world_size=2 | remainder=keep", 1050);
    expect_resumes("resume/* | shuffle=true | interleave=2", "", 2100);
    write_lines("long_lines/a.gz", 0, 1499, 5000);
    expect_resumes("long_lines/a.gz", "", 1500);
}

static bool give_up(const char *task, int64_t done, int64_t total, void *heard)
{
    *(bool *)heard = strstr(task, "index") && done < total;
    return false;
}

static void a_watcher_hears_of_a_long_scan_and_cancels_it(void **state)
{
    write_lines("long", 0, 1 << 20, 0);
    feed_text paths = {0};
    for (int i = 0; i < 2000; i++)
        feed_text_add(&paths, "%slong", i ? "," : "index=true | path=");
    bool heard = false;
    feed_dataset *data;
    feed_build_set_watcher((feed_build_watcher){give_up, &heard});
    int status = feed_dataset_source("text", paths.data, &data);
    feed_build_set_watcher((feed_build_watcher){0});
    feed_text_free(&paths);
    assert_fails(status, FEED_ERR_CANCELLED, "cancelled");
    require(heard);
}

static void an_index_gives_a_length_a_shuffle_and_a_stable_split(void **state)
{
    write_lines("split/b", 0, 49, 0);
    char before[400];
    snprintf(before, sizeof before, "%s", epoch_of("split/* | index=true | split=0,0.5", ""));
    require(strlen(before) > 30 && strlen(before) < 110);
    write_lines("split/a", 100, 149, 0);
    const char *after = epoch_of("split/* | index=true | split=0,0.5", "");
    assert_string_equal(after + strlen(after) - strlen(before), before);

    feed_dataset *data = source("text", "split/* | index=true");
    assert_int_equal(feed_dataset_length(data), 100);
    feed_dataset_unref(data);
    assert_string_equal(epoch_of("split/* | index=true | indices=50,49,99", ""), "0 149 49");
    assert_contains(text("a\n\n\xff\n", "index=true | skip_blank=true"), "(file, line 3)");
}

static void an_index_may_have_more_files_than_descriptors(void **state)
{
    struct rlimit old, low;
    getrlimit(RLIMIT_NOFILE, &old);
    low = (struct rlimit){80, old.rlim_max};
    for (int i = 0; i < 200; i++)
        write_lines(text_of("many/%03d", i), i, i, 0);
    setrlimit(RLIMIT_NOFILE, &low);
    expect_count_up("many/* | index=true | workers=4", 200);
    setrlimit(RLIMIT_NOFILE, &old);
}

static void a_stray_cr_ends_no_line(void **state)
{
    assert_string_equal(text("a\nb\r c\rd\re\nf\rg", ""),
                        "text='a' | text='b\r c\rd\re' | text='f\rg'");
    assert_string_equal(text("a\rb\r\nc\r\n", "index=true"), "text='a\rb' | text='c'");
    assert_string_equal(read_text("csv", "a,b\nx\ry,1\n", ""), "a='x\ry' b='1'");
    assert_string_equal(read_text("jsonl", "{\"a\":\r1}\n", ""), "a=1");
    assert_string_equal(read_text("csv", "\"a\nb\",c\r\"1\n\n\n\",2\r", ""),
                        "a\nb='1\n\n\n' c='2'");

    assert_contains(text("a\rb\rc\n", "on_error=skip"), "! text: file: it has both CR and LF");
    feed_text file = {0};
    feed_text_add(&file, "a\r%*s\nb\n", 1 << 17, "");
    write_contents("late", &file);
    assert_contains(read_source("text", "late"), "it has both CR and LF");
}

static void a_resumed_file_keeps_its_kind_of_ending(void **state)
{
    static const char *const files[][2] = {{"a\rb\rc", "text='b' | text='c'"},
                                           {"a\nb\rc", "text='b\rc'"}};
    for (size_t i = 0; i < FEED_COUNT(files); i++) {
        write_text("endings", files[i][0]);
        feed_loader *loader = open_loader(source("text", "endings"), "");
        char *saved;
        feed_row_free(next_batch(loader));
        assert_ok(feed_loader_save(loader, &saved));
        feed_loader_free(loader);
        loader = open_loader(source("text", "endings"), "");
        assert_ok(feed_loader_restore(loader, saved));
        assert_string_equal(rows_text(loader), files[i][1]);
        feed_free(saved);
        feed_loader_free(loader);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_line_ending_ends_a_row),
        cmocka_unit_test(other_encodings_are_named_and_never_guessed),
        cmocka_unit_test(records_cross_blocks_members_and_files),
        cmocka_unit_test(a_cut_file_gives_its_whole_rows_and_one_bad_row),
        cmocka_unit_test(a_file_cut_at_any_length_or_without_its_signature_is_damaged),
        cmocka_unit_test(ranks_get_each_row_once_with_its_own_draws),
        cmocka_unit_test(zipped_streams_stay_aligned_on_ranks),
        cmocka_unit_test(shuffle_orders_the_files_anew_in_each_epoch),
        cmocka_unit_test(interleave_reads_files_in_turn),
        cmocka_unit_test(a_lane_whose_file_ends_takes_the_next),
        cmocka_unit_test(a_watcher_hears_of_a_long_scan_and_cancels_it),
        cmocka_unit_test(resume_gives_the_rest_wherever_the_save_falls),
        cmocka_unit_test(an_index_gives_a_length_a_shuffle_and_a_stable_split),
        cmocka_unit_test(an_index_may_have_more_files_than_descriptors),
        cmocka_unit_test(a_stray_cr_ends_no_line),
        cmocka_unit_test(a_resumed_file_keeps_its_kind_of_ending),
    };
    return cmocka_run_group_tests(tests, enter_scratch, NULL);
}
