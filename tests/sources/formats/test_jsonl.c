/* JSON lines. The expected values are those of Python's json module. */
#include "tests/sources/formats/reading.h"

static const char *jsonl(const char *contents, const char *options)
{
    return read_text("jsonl", contents, options);
}

static void members_become_columns(void **state)
{
    assert_string_equal(
        jsonl("{\"a\": \"null\", \"b\": -7, \"c\": 2.5e-1, \"d\": true, \"e\": null}", ""),
        "a='null' b=-7 c=float64:0.25 d=bool:1");
    assert_string_equal(
        jsonl("{\"\\u00e9\":\"\\ud83d\\ude00 \\\"\\\\\\/\\n\",\"a\":1,\"a\":2}", ""),
        "é='😀 \"\\/\n' a=2");
    assert_string_equal(jsonl("{\"a\":NaN,\"b\":-Infinity,\"c\":0.30000000000000004}", ""),
                        "a=float64:nan b=float64:-inf c=float64:0.30000000000000004");
}

static void integers_keep_64_bits(void **state)
{
    assert_string_equal(
        jsonl("{\"a\":9007199254740993,\"b\":-9223372036854775808,\"c\":18446744073709551615}", ""),
        "a=9007199254740993 b=-9223372036854775808 c=uint64:18446744073709551615");
    assert_contains(jsonl("{\"a\":18446744073709551616}", ""), "a: '18446744073709551616' is not");
    assert_contains(jsonl("{\"a\":-9223372036854775809}", ""),
                    "not exactly a number of type int64");
}

static void lists_are_tensors_where_they_can_be(void **state)
{
    assert_string_equal(
        jsonl("{\"a\":[1, 2],\"b\":[[1,2.5],[3,4]],\"c\":[\"x\",\"\\t\"],\"d\":[]}", ""),
        "a=[1 2] b=float64[2, 2]:[1 2.5 3 4] c=['x' '\t'] d=[]");
    assert_string_equal(
        jsonl("{\"a\":[[1],[2,3]],\"b\":{\"x\": 1},\"c\":[1,\"x\"],\"d\":[1,[]],\"e\":[[],1]}", ""),
        "a='[[1],[2,3]]' b='{\"x\": 1}' c='[1,\"x\"]' d='[1,[]]' e='[[],1]'");
}

static void types_convert_and_fill_stands_in(void **state)
{
    assert_string_equal(jsonl("{\"a\":1,\"b\":\"12\",\"c\":[1,2],\"d\":5}",
                              "types=a:float32,b:int64,c:uint8,d:text"),
                        "a=float32:1 b=12 c=uint8:[1 2] d='5'");
    assert_string_equal(
        jsonl("{\"a\":null}\n{\"b\":\"x\"}", "types=a:int64,b:text | fill=a:-1,b:none"),
        "a=-1 b='none' | b='x' a=-1");
    assert_contains(jsonl("{\"b\":1}", "types=a:int64"), "'a' is null or missing");
    assert_contains(jsonl("{\"a\":1.5}", "types=a:int64"), "'1.5' is not exactly");
    assert_contains(jsonl("{\"a\":[256]}", "types=a:uint8"), "'256' is not exactly");
    assert_contains(jsonl("{\"a\":1e39}", "types=a:float32"), "'1e39' is not exactly");
    assert_contains(jsonl("{}", "types=a:int"), "'int' is not a type");
}

static void what_is_not_json_is_a_bad_row(void **state)
{
    static const char *const lines[] = {
        "{\"a\":01}",       "{\"a\":1,}",          "{'a':1}",       "{\"a\":1}{\"a\":2}",
        "{\"a\":\"\\x\"}",  "{\"a\":\"\t\"}",      "{\"a\":[1 2]}", "{\"a\":1.}",
        "{\"a\":tru}",      "{\"a\":\"\\ud83d\"}", "{\"a\":\"b",    "7",
        "{\"a\":\"\xe9\"}", "{\"a\":{\"b\"}}",     "{\"a\":-}",     "{\"a\\u0000\":1}"};
    for (size_t i = 0; i < FEED_COUNT(lines); i++) {
        write_text("bad", text_of("\xef\xbb\xbf{\"a\":1}\r\n \r\n%s\r\n{\"a\":2}", lines[i]));
        assert_contains(read_source("jsonl", "bad"), "a=1 ! jsonl: row 1 (bad, line 3)");
        assert_string_equal(read_source("jsonl", "bad | on_error=skip"), "a=1 | a=2");
    }
    char deep[200] = "{\"a\":";
    memset(deep + strlen(deep), '[', 150);
    assert_contains(jsonl(deep, ""), "deeper than the limit of 128");
    assert_contains(jsonl("[\n{\"a\":1},\n{\"a\":2}\n]", "on_error=skip"),
                    "! jsonl: file: this is a JSON list");
    assert_contains(jsonl("\r\n [\n{\"a\":1}\n]", "on_error=skip"), "this is a JSON list");
    assert_contains(jsonl(" { \n\"rows\": [\n{\"a\":1}\n]}", "on_error=skip"), "indented JSON");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_become_columns),
        cmocka_unit_test(integers_keep_64_bits),
        cmocka_unit_test(lists_are_tensors_where_they_can_be),
        cmocka_unit_test(types_convert_and_fill_stands_in),
        cmocka_unit_test(what_is_not_json_is_a_bad_row),
    };
    return cmocka_run_group_tests(tests, enter_scratch, NULL);
}
