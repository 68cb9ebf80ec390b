/* Fault sweeps over the sources that read users' files. */
#include "tests/faults/sweep.h"

static void write_text(const char *name, const char *text)
{
    write_scratch(name, text, strlen(text));
}

static void tables(void **state)
{
    write_text("t/1.csv", "path,n\n1.csv,1\n\"2.csv\",2\n");
    write_text("t/2.csv", "n;path\n3;1.csv\n");
    sweep_spec("pipeline: [csv: {path: 't/*.csv', types: {n: int64}, encoding: latin1}, batch: 2]");
    sweep_spec("pipeline: [csv: {path: 't/{1..2}.csv', index: true, shuffle: true}]");
    sweep_spec(text_of("pipeline: [csv: {path: ['%s', '%s']}]",
                       project_path("tests/fuzz/seeds/csv/gzip"),
                       project_path("tests/fuzz/seeds/csv/zstd")));
}

static void json(void **state)
{
    write_text("j", "{\"a\": [1, 2], \"b\": [\"x\"], \"json\": {\"c\": \"d\"}}\n{\"json\": {}}\n");
    sweep_spec("pipeline: [jsonl: j, map: {ops: [parse_json: {types: {e: int8}, fill: 0}]}]");
    sweep_spec(text_of("pipeline: [json: {path: '%s', field: rows, on_error: skip}]",
                       project_path("tests/fuzz/seeds/json/member")));
    sweep_spec(text_of("pipeline: [text: '%s']", project_path("tests/fuzz/seeds/json/lz4")));
}

static void archives_and_fixed_records(void **state)
{
    sweep_spec(text_of("pipeline: [tar: '%s']", project_path("tests/fuzz/seeds/tar/*")));
    sweep_spec(text_of("pipeline: [raw: {path: '%s', columns: {x: uint8 2, y: int16}}]",
                       project_path("tests/fuzz/seeds/csv/gzip")));
    sweep_spec(text_of("pipeline: [npy: '%s']", project_path("tests/fuzz/seeds/npy/*")));
    write_text("ids.bin", "abcdefghijkl");
    sweep_spec("pipeline: [tokens: {path: ids.bin, dtype: uint16, length: 2}, batch: 2]");
    write_text("f/deep/1", "one");
    write_text("f/2", "two");
    sweep_spec("pipeline: [files: 'f/**', map: {ops: [read_file]}]");
}

static void parquet(void **state)
{
    static const char seeds[] = "tests/fuzz/seeds/parquet/{deltas,dictionaries,indexed,nested}";
    sweep_spec(text_of("pipeline: [parquet: {path: '%s', shuffle: true, window: 1KiB}]",
                       project_path(seeds)));
    sweep_spec(text_of("pipeline: [parquet: {path: '%s', index: true}]", project_path(seeds)));
    sweep_spec(
        text_of("pipeline: [parquet: '%s']", project_path("tests/fuzz/seeds/parquet/features")));
}

static void tfrecord_and_cifar(void **state)
{
    sweep_spec(text_of("pipeline: [tfrecord: '%s']",
                       project_path("tests/sources/formats/boxes.tfrecord")));
    static const uint8_t records[2][1 + 32 * 32 * 3] = {{1, 2, 3}, {4, 5, 6}};
    write_scratch("cifar.bin", records, sizeof records);
    sweep_spec("pipeline: [cifar: cifar.bin]");
}

static void files_that_are_read_ahead(void **state)
{
    static char lines[1 << 20];
    for (size_t i = 0; i < sizeof lines; i++)
        lines[i] = (char)(i % 50000 == 49999 ? '\n' : 'a' + i / 50000);
    write_scratch("ahead", lines, sizeof lines);
    sweep_spec("pipeline: [text: {path: [ahead, ahead, ahead], interleave: 2}, batch: 16]");
}

static void lines_and_idx(void **state)
{
    write_text("lines/a.txt", "one\ntwo\r\nthree");
    write_text("lines/deep/b.txt", "four\n");
    sweep_spec("pipeline: [text: {path: 'lines/**/*.txt', shuffle: true}, batch: 3]");
    write_scratch("images", "\0\0\10\3\0\0\0\2\0\0\0\1\0\0\0\2wxyz", 20);
    write_scratch("labels", "\0\0\10\1\0\0\0\2\1\2", 10);
    sweep_spec("pipeline: [idx: {images: images, labels: labels}]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables),
        cmocka_unit_test(json),
        cmocka_unit_test(parquet),
        cmocka_unit_test(files_that_are_read_ahead),
        cmocka_unit_test(lines_and_idx),
        cmocka_unit_test(tfrecord_and_cifar),
        cmocka_unit_test(archives_and_fixed_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
