/* tar, tfrecord, raw, cifar and files, with the transforms that go with them. test_files.py
 * compares them with the programs that write such files; here are the cases that those do not
 * write. */
#include "sources/formats/crc32c.h"
#include "tests/sources/formats/reading.h"

static void add_member(feed_text *tar, const char *name, char type, const char *data)
{
    char header[512] = "", zeros[512] = "";
    size_t size = strlen(data);
    snprintf(header, 100, "%s", name);
    snprintf(header + 124, 12, "%011o", (unsigned)size);
    memset(header + 148, ' ', 8);
    header[156] = type;
    snprintf(header + 257, 6, "ustar");
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof header; i++)
        sum += (unsigned char)header[i];
    snprintf(header + 148, 8, "%06o", sum);
    feed_text_append(tar, header, sizeof header);
    feed_text_append(tar, data, size);
    feed_text_append(tar, zeros, -size % sizeof zeros);
}

static void end_tar(feed_text *tar)
{
    feed_text_append(tar, (char[1024]){0}, 1024);
}

static void members_with_one_key_are_a_row(void **state)
{
    feed_text tar = {0};
    add_member(&tar, "v1.0/", '5', "");
    add_member(&tar, "v1.0/a.JPG", '0', "jpeg");
    add_member(&tar, "v1.0/._a.cls", '0', "resource fork");
    add_member(&tar, "v1.0/README", '0', "no key");
    add_member(&tar, "v1.0/a.fine.cls", '0', "\ufeff12\r\n");
    add_member(&tar, "b.txt", '0', "");
    add_member(&tar, "b.json", '0', "{\"w\": 3}");
    end_tar(&tar);
    add_member(&tar, "c.txt", '0', "\ufeffjoined");
    end_tar(&tar);
    write_contents("t", &tar);
    const char *rows = "key='v1.0/a' jpg=bytes:'jpeg' fine.cls=12 | key='b' txt='' json='{\"w\": "
                       "3}' | key='c' txt='joined'";
    assert_string_equal(read_source("tar", "t"), rows);
    assert_string_equal(read_source("tar", "t | index=true"), rows);
    assert_contains(read_source("text", "t | on_error=skip"), "this is a tar archive");
    assert_contains(read_source("csv", "t | on_error=skip"), "this is a tar archive");
    assert_contains(read_source("jsonl", "t | on_error=skip"), "this is a tar archive");

    feed_loader *loader = open_loader(
        map_op(source("tar", "t | index=true | indices=1"), "parse_json", "types=w:float32"), "");
    assert_string_equal(rows_text(loader), "key='b' txt='' w=float32:3");
    feed_loader_free(loader);
}

static void a_bad_member_spoils_only_its_row(void **state)
{
    static const struct {
        const char *name;
        char type;
        const char *data, *message;
    } cases[] = {
        {"a.cls", '0', "cat", "(t, byte 0, key a): a.cls: it does not hold a whole number"},
        {"a.txt", '0', "\xff", "a.txt: it is not UTF-8"},
        {"a.PNG", '0', "", "has the column 'png' already"},
        {"a.jpg", '2', "", "a.jpg: it is a link"},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++) {
        feed_text tar = {0};
        add_member(&tar, "a.png", '0', "x");
        add_member(&tar, cases[i].name, cases[i].type, cases[i].data);
        add_member(&tar, "b.cls", '0', "1");
        end_tar(&tar);
        write_contents("t", &tar);
        assert_contains(read_source("tar", "t"), cases[i].message);
        assert_string_equal(read_source("tar", "t | on_error=skip"), "key='b' cls=1");
    }
}

static void a_tar_that_is_cut_never_gives_half_a_row(void **state)
{
    feed_text tar = {0};
    for (int i = 0; i < 4; i++)
        add_member(&tar, text_of("%d.%s", i / 2, i % 2 ? "cls" : "txt"), '0', "7");
    for (size_t size = 0; size <= tar.size; size += 256) {
        write_scratch("t", tar.data, size);
        const char *rows = read_source("tar", size % 512 ? "t" : "t | index=true");
        const char *wanted = size >= 5 * 512UL ? "key='0' txt='7' cls=7 ! " : "! ";
        assert_memory_equal(rows, wanted, strlen(wanted));
        assert_contains(rows, "cut short");
    }
    end_tar(&tar);
    tar.data[3072 + 1] ^= 1;
    write_contents("t", &tar);
    assert_contains(read_source("tar", "t"), "the header at byte 3072 is damaged");
}

static void crc32c_is_the_same_at_every_level(void **state)
{
    feed_crc32c plain = feed_crc32c_for(FEED_CPU_PLAIN), best = feed_crc32c_for(feed_cpu());
    assert_int_equal(plain("123456789", 9), 0xe3069283); /* the check value of its definition */
    char bytes[100];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i * i * 31 + 7);
    for (size_t size = 0; size < 90; size++)
        assert_int_equal(plain(bytes + size % 9, size), best(bytes + size % 9, size));
}

static void add_checked(feed_text *file, const void *data, size_t size)
{
    uint32_t crc = feed_crc32c_for(FEED_CPU_PLAIN)(data, size);
    crc = (crc >> 15 | crc << 17) + 0xa282ead8;
    feed_text_append(file, data, size);
    feed_text_append(file, (const char *)&crc, sizeof crc);
}

static void add_record(feed_text *file, const char *data, uint64_t size)
{
    add_checked(file, &size, sizeof size);
    add_checked(file, data, size);
}

/* An Example with one feature "x", from the bytes of its Feature. */
static void add_example(feed_text *file, const char *feature, size_t size)
{
    char message[100] = {10, (char)(size + 7), 10, (char)(size + 5), 10, 1, 'x', 18, (char)size};
    memcpy(message + 9, feature, size);
    add_record(file, message, size + 9);
}

#define ADD_EXAMPLE(file, feature) add_example(file, feature, sizeof(feature) - 1)

static void features_may_be_empty_or_unpacked(void **state)
{
    feed_text file = {0};
    ADD_EXAMPLE(&file, "");
    ADD_EXAMPLE(&file, "\x1a\0");
    ADD_EXAMPLE(&file, "\x1a\x0d\x08\x05\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01");
    ADD_EXAMPLE(&file, "\x1a\x04\x0a\x02\xac\x02");
    write_contents("ints", &file);
    assert_string_equal(read_source("tfrecord", "ints"), "x=[] | x=[] | x=[5 -1] | x=300");
    assert_string_equal(read_source("tfrecord", "ints | lists=x | types=x:int16 | index=true"),
                        "x=int16:[] | x=int16:[] | x=int16:[5 -1] | x=int16:[300]");
    assert_string_equal(read_source("tfrecord", "ints | types=x:int64,y:int64 | fill=9"),
                        "x=9 y=9 | x=9 y=9 | x=[5 -1] y=9 | x=300 y=9");
    assert_contains(read_source("tfrecord", "ints | types=x:int8"), "x: it has a value that int8");
    assert_contains(read_source("tfrecord", "ints | types=x:text"), "cannot be read as text");

    ADD_EXAMPLE(&file, "\x12\x05\x0d\0\0\xc0\x3f");
    ADD_EXAMPLE(&file, "\x0a\x03\x0a\x01z");
    ADD_EXAMPLE(&file, "\x0a\x05\x0a\0\x0a\x01z");
    write_contents("others", &file);
    assert_string_equal(read_source("tfrecord", "others | types=text"),
                        "x=float32:1.5 | x='z' | x=['' 'z']");
}

static void any_changed_byte_of_a_tfrecord_is_found(void **state)
{
    feed_text file = {0};
    ADD_EXAMPLE(&file, "\x1a\x02\x08\x01");
    size_t size = file.size;
    ADD_EXAMPLE(&file, "\x1a\x02\x08\x02");
    ADD_EXAMPLE(&file, "\x1a\x02\x08\x03");
    for (size_t i = 0; i < size; i++) {
        write_scratch("r", file.data, size + i);
        assert_contains(read_source("tfrecord", "r"), i ? "cut short" : "x=1");
        file.data[size + i] ^= 4;
        write_scratch("r", file.data, file.size);
        file.data[size + i] ^= 4;
        assert_contains(read_source("tfrecord", "r"), "x=1 ! tfrecord: row 1 (r, byte 29)");
        assert_string_equal(read_source("tfrecord", "r | on_error=skip"),
                            i < 12 ? "x=1" : "x=1 | x=3");
    }
    feed_text_free(&file);
}

static void a_length_that_looks_like_gzip_is_a_length(void **state)
{
    enum { SIZE = 0x088b1f };
    feed_text file = {0};
    char *zeros = calloc(SIZE, 1);
    require(zeros);
    add_record(&file, zeros, SIZE);
    free(zeros);
    ADD_EXAMPLE(&file, "\x1a\x02\x08\x01");
    write_contents("r", &file);
    assert_string_equal(read_source("tfrecord", "r | on_error=skip"), "x=1");
    assert_contains(read_source("tfrecord", "r"), "not a tf.train.Example");
}

static void raw_records_are_cut_into_columns(void **state)
{
    static const char bytes[] = "\1\2\3\4\0\0\xc0\x3f\xff"
                                "\5\6\7\10\0\0\0\xc0\7";
    const char *columns = "columns=x:uint8 2x2,y:float32,z:int8[1]";
    const char *rows = "x=uint8[2, 2]:[1 2 3 4] y=float32:1.5 z=int8:[-1] | x=uint8[2, 2]:[5 6 7 "
                       "8] y=float32:-2 z=int8:[7]";
    feed_text packed = {0};
    add_zstd(&packed, bytes + 9, 9);
    write_contents("raw/c", &packed);
    write_scratch("raw/a", bytes, 9);
    write_text("raw/b", "");
    assert_string_equal(read_source("raw", text_of("raw/* | %s", columns)), rows);
    write_scratch("raw/a", bytes, 11);
    assert_contains(read_source("raw", text_of("raw/* | %s", columns)),
                    "raw/a: it ends inside a record");
    assert_contains(read_source("raw", "raw/a | columns=x:text"), "expected a type of number");
    assert_contains(read_source("raw", "raw/a | columns=float32"), "needs a name");
}

static void cifar_planes_become_pixels(void **state)
{
    uint8_t record[3074] = {4, 57};
    for (int i = 0; i < 3072; i++)
        record[2 + i] = (uint8_t)(i / 1024 * 50 + i % 1024 / 32);
    for (size_t labels = 2; labels >= 1; labels--, record[1] = 9) {
        write_scratch("c.bin", record + 2 - labels, 3072 + labels);
        feed_loader *loader = open_loader(source("cifar", "c.bin | weights=balanced"), "");
        feed_row *row = next_batch(loader);
        const uint8_t *pixels = column_of(row, "image")->data;
        assert_memory_equal(pixels + (size_t)7 * 32 * 3, ((uint8_t[]){7, 57, 107}), 3);
        assert_int_equal(int_of(row, "label"), record[1]);
        require(labels == 1 ? feed_row_columns(row) == 2 : int_of(row, "coarse_label") == 4);
        feed_row_free(row);
        feed_loader_free(loader);
    }
    write_scratch("c.bin", record + 2, 3000);
    assert_contains(read_source("cifar", "c.bin"), "c.bin: it is cut short");
    record[0] = 10;
    write_scratch("c.bin", record, 3073);
    assert_contains(read_source("cifar", "c.bin"), "(c.bin, record 0): its label is none");
}

static void files_are_read_by_pattern_or_from_a_table(void **state)
{
    write_text("f/b.x", "two");
    write_text("f/deep/a.x", "");
    assert_string_equal(read_source("files", "f/**/*.x"),
                        "data=bytes:'two' path='f/b.x' | data=bytes:'' path='f/deep/a.x'");
    write_text("table", "path\nb.x\ngone.x\ndeep\n");
    feed_dataset *data = map_op(source("csv", "table"), "read_file", "f");
    feed_loader *loader = open_loader(feed_dataset_ref(data), "on_error=skip");
    assert_string_equal(rows_text(loader), "path='b.x' data=bytes:'two'");
    feed_loader_free(loader);
    loader = open_loader(data, "");
    assert_contains(rows_text(loader), "(table, line 3): read_file: cannot open");
    feed_loader_free(loader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_with_one_key_are_a_row),
        cmocka_unit_test(a_bad_member_spoils_only_its_row),
        cmocka_unit_test(a_tar_that_is_cut_never_gives_half_a_row),
        cmocka_unit_test(crc32c_is_the_same_at_every_level),
        cmocka_unit_test(features_may_be_empty_or_unpacked),
        cmocka_unit_test(any_changed_byte_of_a_tfrecord_is_found),
        cmocka_unit_test(a_length_that_looks_like_gzip_is_a_length),
        cmocka_unit_test(raw_records_are_cut_into_columns),
        cmocka_unit_test(cifar_planes_become_pixels),
        cmocka_unit_test(files_are_read_by_pattern_or_from_a_table),
    };
    return cmocka_run_group_tests(tests, enter_scratch, NULL);
}
