/* CSV as people and spreadsheets save it. */
#include "tests/sources/formats/reading.h"

#define TABLE "name='a b' n=1 | name='NA' n=-2"

static const char *csv(const char *contents, const char *options)
{
    return read_text("csv", contents, options);
}

static void every_way_to_save_a_table_gives_the_same_rows(void **state)
{
    static const char *const files[] = {
        "name,n\na b,1\nNA,-2",
        "\xef\xbb\xbf\"name\",\"n\"\r\n\"a b\",\"1\"\r\n\"NA\",\"-2\"\r\n",
        "name,n\ra b,1\rNA,-2\r",
        "name,n\r\r\na b,1\r\r\nNA,-2\r\r\n",
        "name;n\na b;1\nNA;-2\n",
        "name\tn\na b\t1\n\t\nNA\t-2\n",
        "name|n\na b|1\nNA|-2\n",
        "sep=:\nname:n\na b:1\nNA:-2\n",
        "\n,\nname,n\n\na b,1\n,\n  \nNA,-2\n,\n",
        "name,n,,\na b,1,,\nNA,-2,,\n",
        "name, n\n\"a b\", \"1\"\nNA , -2\n",
        "name ,n \na b,+1 \nNA,-2.0\n",
        "name,n\na b,1\n\xef\xbb\xbfname,n\nNA,-2\n",
    };
    for (size_t i = 0; i < FEED_COUNT(files); i++) {
        assert_string_equal(csv(files[i], "types=n:int64"), TABLE);
        assert_string_equal(csv(files[i], "types=n:int64 | index=true"), TABLE);
    }
}

static void quotes_hold_anything(void **state)
{
    assert_string_equal(csv("a,b\n\"1,\r\n\n\"\"2\"\"\",5\" nail\n\"\",null\n", ""),
                        "a='1,\r\n\n\"2\"' b='5\" nail' | a='' b='null'");
    assert_string_equal(csv("a\tb\n\"Hi\" he said\t\"\n", "quote=none"),
                        "a='\"Hi\" he said' b='\"'");
    assert_contains(csv("a,b\n\"x\ny\",1\n2\n", ""), "(file, line 4): the row has 1 field");
}

static void a_stray_quote_costs_only_its_own_line(void **state)
{
    const char *file = "a,b\n1,\"open\n2,x\n3,\"y\"\n4,\"never closed\n5,z\n";
    assert_contains(csv(file, ""), "(file, line 2): a field begins with a quote");
    assert_string_equal(csv(file, "on_error=skip"), "a='2' b='x' | a='3' b='y' | a='5' b='z'");
}

static void the_header_is_never_taken_on_a_guess(void **state)
{
    assert_contains(csv("3,x\n4,y\n", ""), "line 1: it holds the number 3");
    assert_string_equal(csv("3,x\n4,y\n", "header=true"), "3='4' x='y'");
    assert_string_equal(csv("3,x\n", "header=false"), "column_0='3' column_1='x'");
    assert_string_equal(csv("3,x\n", "names=a,b"), "a='3' b='x'");
    assert_string_equal(csv("A,B\n3,x\n", "names=a,b"), "a='3' b='x'");
    assert_string_equal(csv("p,q\n3,x\n", "names=a,b | header=true"), "a='3' b='x'");
    assert_contains(csv("image,label\n3,x\n", "names=path,label"), "it may be a header");
    assert_contains(csv("b,a\n3,x\n", "names=a,b"), "it may be a header");
    assert_string_equal(csv("b,a\n", "names=a,b | header=false"), "a='b' b='a'");
    assert_string_equal(csv(",a\n0,x\n", ""), "column_0='0' a='x'");
    assert_contains(csv("3,x\n", "names=a,b,c"), "it has 2 fields, and `names` has 3");
    assert_contains(csv("a,a\n1,2\n", ""), "two columns are named 'a'");
    assert_string_equal(csv("Label,B\n1,2\n", "types=label:int64"), "label=1 B='2'");
    assert_string_equal(csv("X,x\n1,2\n", "types=x:int64"), "X='1' x=2");
    assert_contains(csv("lable,b\n1,2\n", "types=label:int64"), "did you mean 'lable'");
    assert_string_equal(csv("a,b\n", ""), "");
    assert_string_equal(csv("", ""), "");
}

static void a_header_further_down_is_told_from_data(void **state)
{
    assert_string_equal(csv("0,1\n0,1\n1,0\n", "header=true"), "0='0' 1='1' | 0='1' 1='0'");
    assert_string_equal(csv("a,b\n1,2\n\"a\",\"b\"\na,a\n", ""), "a='1' b='2' | a='a' b='a'");
    const char *swapped = "a,b\n1,2\nb,a\n4,3\n";
    assert_contains(csv(swapped, ""), "(file, line 3): this is the header in another order");
    assert_string_equal(csv(swapped, "types=int64 | on_error=skip"), "a=1 b=2");
    assert_contains(csv(swapped, "names=a,b | skip_lines=1 | header=false"), "a='b' b='a'");
}

static void a_title_or_an_unclear_delimiter_is_named(void **state)
{
    static const char *const titled[] = {"Report\na;b\n1;2\n", "Report,\na,b\n1,2\n",
                                         "Report, final\na;b\n1;2\n"};
    for (size_t i = 0; i < FEED_COUNT(titled); i++) {
        assert_contains(csv(titled[i], ""), "`skip_lines`");
        assert_string_equal(csv(titled[i], "skip_lines=1"), "a='1' b='2'");
    }
    assert_contains(csv("1,5;2\n", "header=false"), "at ',' or at ';'; set `delimiter`");
    assert_string_equal(csv("a;b,c\n1;2\n", ""), "a='1' b,c='2'");
    assert_string_equal(csv("a\nx;y\n", "delimiter=tab"), "a='x;y'");
    assert_contains(csv("a,b\nx,y,\nx,y\n", ""), "the row has 3 fields, and the table has 2");
    assert_contains(csv("a,b\nx,y,1\n", "types=b:int64"), "the row has 3 fields");
}

static void numbers_that_could_mean_two_things_are_refused(void **state)
{
    assert_contains(csv("a;b\n1,5;x\n", "types=a:float32"),
                    "(file, line 2): a: '1,5' has a thousands");
    assert_contains(csv("a,b\n\"1,234\",x\n", "types=a:int64"), "thousands separator");
    assert_contains(csv("a;b\n1.234;x\n", "types=a:float64"), "'1.234' may have a decimal point");
    assert_contains(csv("a\n1.000\n", "types=int64"), "'1.000' may have a decimal point");
    assert_contains(csv("a;b\n1.234;x\n", "types=a:float64 | decimal=comma"), "thousands");
    assert_string_equal(csv("a;b\n1,234;-,5e1\n", "types=float64 | decimal=comma"),
                        "a=float64:1.234 b=float64:-5");
    assert_string_equal(csv("a;b\n1.234;1.5\n", "types=float64 | decimal=point"),
                        "a=float64:1.234 b=float64:1.5");
    static const char *const wrong[] = {"1.23E+15", "0x10", "12%", "$5", "1 000",
                                        "(3)",      "1.5",  "-",   "1e"};
    for (size_t i = 0; i < FEED_COUNT(wrong); i++)
        assert_contains(csv(text_of("a\n%s\n", wrong[i]), "types=int64"),
                        "! csv: row 0 (file, line 2)");
    assert_string_equal(csv("a,b\nTRUE,0\n", "types=bool"), "a=bool:1 b=bool:0");
    assert_contains(csv("a\n2\n", "types=bool"), "'2' is not exactly");
}

static void reals_are_rounded_as_strtod_rounds_them(void **state)
{
    enum { COUNT = 20000 };
    feed_text file = {0};
    static double wanted[COUNT];
    uint64_t bits = 1;
    for (int i = 0; i < COUNT; i++) {
        bits = bits * 6364136223846793005 + 1442695040888963407;
        const char *text =
            text_of("%llu.%0*llue%d", (unsigned long long)bits >> (1 + i % 63), i % 9,
                    (unsigned long long)(bits >> 40) % 1000, (int)(bits >> 33 & 63) - 32);
        wanted[i] = strtod(text, NULL);
        feed_text_add(&file, "%s\n", text);
    }
    write_contents("reals", &file);
    feed_loader *loader = open_loader(
        apply(source("csv", "reals | names=x | types=float64"), "batch", text_of("%d", COUNT)), "");
    feed_row *batch = next_batch(loader);
    assert_memory_equal(column_of(batch, "x")->data, wanted, sizeof wanted);
    feed_row_free(batch);
    feed_loader_free(loader);
}

static void missing_values_need_a_fill(void **state)
{
    const char *file = "x,n,t\n,N/A,\n";
    assert_contains(csv(file, "types=x:float32"), "x: '' is a missing value");
    assert_string_equal(csv(file, "types=x:float32,n:int8 | fill=nan,n:-1"),
                        "x=float32:nan n=int8:-1 t=''");
    assert_contains(csv(file, "types=n:int8 | fill=nan"), "n: 'N/A' is a missing value");
    assert_contains(csv(file, "types=n:int8 | fill=n:300"), "fill: '300' is not");
}

static void each_file_has_its_own_header(void **state)
{
    feed_text packed = {0};
    add_gzip(&packed, "b;a\n4;3\n", 8);
    write_contents("parts/2.gz", &packed);
    add_gzip(&packed, "a,b\n5,6\n", 8);
    packed.size = 12;
    write_contents("parts/3.gz", &packed);
    write_text("parts/1", "a,b\n1,2\n");
    assert_string_equal(read_source("csv", "parts/* | types=int64 | on_error=skip"),
                        "a=1 b=2 | b=4 a=3");
    assert_contains(read_source("csv", "parts/*"),
                    "(parts/3.gz, line 1): the gzip data is damaged");
}

static void quoted_line_breaks_cross_blocks_in_a_wide_table(void **state)
{
    enum { WIDTH = 5000, ROWS = 20 };
    feed_text file = {0};
    for (int row = -1; row < ROWS; row++)
        for (int i = 0; i < WIDTH; i++)
            feed_text_add(&file,
                          row < 0 ? "column%d%c"
                          : i     ? "\"\"\"\r\n%d\"%c"
                                  : "%d%c",
                          row < 0 || i ? i : row, i + 1 < WIDTH ? ',' : '\n');
    write_contents("wide", &file);
    feed_loader *loader = open_loader(source("csv", "wide | types=column0:int64"), "");
    int count = 0;
    for (feed_row *row; (row = next_batch(loader)); feed_row_free(row)) {
        require(int_of(row, "column0") == count++ && feed_row_columns(row) == WIDTH);
        assert_memory_equal(column_of(row, "column4999")->data, "\"\r\n4999", 7);
    }
    assert_int_equal(count, ROWS);
    feed_loader_free(loader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_to_save_a_table_gives_the_same_rows),
        cmocka_unit_test(quotes_hold_anything),
        cmocka_unit_test(a_stray_quote_costs_only_its_own_line),
        cmocka_unit_test(the_header_is_never_taken_on_a_guess),
        cmocka_unit_test(a_header_further_down_is_told_from_data),
        cmocka_unit_test(a_title_or_an_unclear_delimiter_is_named),
        cmocka_unit_test(numbers_that_could_mean_two_things_are_refused),
        cmocka_unit_test(reals_are_rounded_as_strtod_rounds_them),
        cmocka_unit_test(missing_values_need_a_fill),
        cmocka_unit_test(each_file_has_its_own_header),
        cmocka_unit_test(quoted_line_breaks_cross_blocks_in_a_wide_table),
    };
    return cmocka_run_group_tests(tests, enter_scratch, NULL);
}
