/* The tensor transforms, on rows and on batches. */
#include <math.h>

#include "pipeline/row/value.h"
#include "tests/support/support.h"

#define ARRAY(name, type, c_type, rank, shape, ...)             \
    {                                                           \
        name,                                                   \
        {                                                       \
            type, rank, (c_type[]){__VA_ARGS__}, 0, NULL, shape \
        }                                                       \
    }
#define SHAPE(...)  \
    {               \
        __VA_ARGS__ \
    }

static feed_dataset *arrays(const feed_array *columns, size_t count)
{
    feed_dataset *data;
    assert_ok(feed_dataset_arrays(columns, count, NULL, NULL, NULL, &data));
    return data;
}

static feed_dataset *texts(const char *a, const char *b)
{
    static const char *strings[2];
    static size_t sizes[2];
    sizes[0] = strlen(strings[0] = a);
    sizes[1] = strlen(strings[1] = b);
    return arrays(&(feed_array){"x", {FEED_TEXT, 1, .shape = {2}}, strings, sizes}, 1);
}

/* Checks the type and shape of the first row's column, and the elements of all. */
static void expect(feed_dataset *data, const char *column, const char *shape, const char *elements)
{
    feed_loader *loader = open_loader(data, NULL);
    feed_row *row = next_batch(loader);
    assert_string_equal(feed_value_describe(column_of(row, column)).text, shape);
    feed_row_free(row);
    assert_ok(feed_loader_set_epoch(loader, 1));
    assert_string_equal(epoch_text(loader, column), elements);
    feed_loader_free(loader);
}

static void expect_failure(feed_dataset *data, int status, const char *fragment)
{
    feed_loader *loader = open_loader(data, NULL);
    feed_row *row;
    int got;
    while ((got = feed_loader_next(loader, FEED_FOREVER, &row)) == FEED_OK)
        feed_row_free(row);
    assert_fails(got, status, fragment);
    feed_loader_free(loader);
}

static void cast_converts(void **state)
{
    feed_array reals = ARRAY("x", FEED_FLOAT64, double, 1, SHAPE(3), -1.9, 0.5, 127.9);
    expect(map_op(arrays(&reals, 1), "cast", "int8 | column=x"), "x", "int8", "-1 0 127");
    feed_array pixels = ARRAY("image", FEED_UINT8, uint8_t, 2, SHAPE(1, 2), 0, 255);
    expect(map_op(arrays(&pixels, 1), "cast", "float32"), "image", "float32[2]", "0 255");
    expect(map_op(arrays(&pixels, 1), "cast", "uint8 | output=y"), "y", "uint8[2]", "0 255");
    expect(map_op(texts("12", "-300.0"), "cast", "int16 | column=x"), "x", "int16", "12 -300");

    feed_array large = ARRAY("x", FEED_UINT64, uint64_t, 1, SHAPE(1), (UINT64_C(1) << 62) + 1);
    feed_loader *loader = open_loader(map_op(arrays(&large, 1), "cast", "int64 | column=x"), NULL);
    feed_row *row = next_batch(loader);
    assert_int_equal(int_of(row, "x"), (INT64_C(1) << 62) + 1);
    feed_row_free(row);
    feed_loader_free(loader);
}

static void cast_never_wraps(void **state)
{
    const struct {
        feed_array column;
        const char *type, *message;
    } cases[] = {
        {ARRAY("image", FEED_INT64, int64_t, 1, SHAPE(1), 256), "uint8", "uint8 cannot hold 256"},
        {ARRAY("image", FEED_INT8, int8_t, 1, SHAPE(1), -1), "uint64", "cannot hold -1"},
        {ARRAY("image", FEED_UINT64, uint64_t, 1, SHAPE(1), UINT64_MAX), "int64", "cannot hold"},
        {ARRAY("image", FEED_FLOAT32, float, 1, SHAPE(1), NAN), "int32", "cannot hold nan"},
        {ARRAY("image", FEED_INT32, int32_t, 1, SHAPE(1), 65520), "float16", "cannot hold 65520"},
        {ARRAY("image", FEED_FLOAT64, double, 1, SHAPE(1), 3.4e38), "bfloat16", "cannot hold"},
        {ARRAY("image", FEED_FLOAT64, double, 1, SHAPE(1), 1e39), "float32", "cannot hold 1e+39"},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++)
        expect_failure(map_op(arrays(&cases[i].column, 1), "cast", cases[i].type), FEED_ERR_BAD_ROW,
                       cases[i].message);
    expect_failure(map_op(texts("1", "1.5"), "cast", "int32 | column=x"), FEED_ERR_BAD_ROW,
                   "'1.5'");
    expect_failure(map_op(texts("1", ""), "cast", "float32 | column=x"), FEED_ERR_BAD_ROW, "''");
}

static void scale_multiplies_then_adds(void **state)
{
    feed_array pixels = ARRAY("image", FEED_UINT8, uint8_t, 2, SHAPE(1, 3), 0, 3, 255);
    expect(map_op(arrays(&pixels, 1), "scale", "0.5 | offset=-1"), "image", "float32[3]",
           "-1 0.5 126.5");
    expect(map_op(arrays(&pixels, 1), "scale", "2 | dtype=int16"), "image", "int16[3]", "0 6 510");
    expect_failure(map_op(arrays(&pixels, 1), "scale", "2 | dtype=uint8"), FEED_ERR_BAD_ROW, "510");
    expect_failure(map_op(arrays(&pixels, 1), "scale", "1e37"), FEED_ERR_BAD_ROW, "cannot hold");
    expect_failure(map_op(texts("1", "2"), "scale", "column=x"), FEED_ERR_DATA, "holds text");
}

static void one_hot_marks_the_class(void **state)
{
    expect(map_op(apply(source("range", "3"), "batch", "2"), "one_hot", "3 | column=index"),
           "index", "float32[2, 3]", "1 0 0 0 1 0 | 0 0 1");
    expect_failure(map_op(source("range", "3"), "one_hot", "2 | column=index"), FEED_ERR_BAD_ROW,
                   "the label 2 is not a class from 0 to 1");
}

static void reshape_keeps_the_batch_axis(void **state)
{
    feed_array x = ARRAY("image", FEED_INT8, int8_t, 2, SHAPE(2, 4), 1, 2, 3, 4, 5, 6, 7, 8);
    expect(map_op(arrays(&x, 1), "reshape", "-1,2"), "image", "int8[2, 2]", "1 2 3 4 5 6 7 8");
    expect(map_op(apply(arrays(&x, 1), "batch", "2"), "reshape", "4,1 | output=y"), "y",
           "int8[2, 4, 1]", "1 2 3 4 5 6 7 8");
    expect(map_op(arrays(&x, 1), "reshape", "2,2 | output=y"), "image", "int8[4]",
           "1 2 3 4 5 6 7 8");
    expect_failure(map_op(arrays(&x, 1), "reshape", "3,-1"), FEED_ERR_BAD_ROW, "a multiple of 3");
    feed_transform *op;
    assert_fails(feed_transform_create("reshape", "-1,-1", &op), FEED_ERR_INVALID, "only one");
}

static void truncate_keeps_the_start(void **state)
{
    feed_array x = ARRAY("input_ids", FEED_INT32, int32_t, 2, SHAPE(2, 3), 1, 2, 3, 4, 5, 6);
    expect(apply(map_op(arrays(&x, 1), "truncate", "2"), "batch", "2"), "input_ids", "int32[2, 2]",
           "1 2 4 5");
    expect(map_op(arrays(&x, 1), "truncate", "9"), "input_ids", "int32[3]", "1 2 3 4 5 6");
    expect(map_op(apply(arrays(&x, 1), "batch", "2"), "truncate", "2"), "input_ids", "int32[2, 2]",
           "1 2 4 5");
    expect(map_op(apply(arrays(&x, 1), "batch", "2 | pad=0"), "truncate", "2"), "input_ids_length",
           "int64[2]", "2 2");
    expect(map_op(texts("éèa", "b"), "truncate", "2 | column=x"), "x", "text", "éè b");
    expect(map_op(apply(texts("éèa", "bc"), "batch", "2"), "truncate", "1 | column=x"), "x",
           "text[2]", "é b");
    expect_failure(map_op(source("range", "1"), "truncate", "1 | column=index"), FEED_ERR_DATA,
                   "cannot be cut");
}

static void stack_joins_columns(void **state)
{
    feed_array columns[] = {ARRAY("a", FEED_INT64, int64_t, 2, SHAPE(2, 2), 1, 2, 3, 4),
                            ARRAY("b", FEED_FLOAT32, float, 2, SHAPE(2, 2), .5F, 6, 7, 8),
                            ARRAY("c", FEED_INT64, int64_t, 1, SHAPE(2), 0, 0)};
    expect(map_op(arrays(columns, 3), "stack", "a,b"), "features", "float32[2, 2]",
           "1 2 0.5 6 3 4 7 8");
    expect(map_op(apply(arrays(columns, 3), "batch", "2"), "stack", "a,b"), "features",
           "float32[2, 2, 2]", "1 2 0.5 6 3 4 7 8");
    expect(map_op(arrays(columns, 3), "stack", "a,b | axis=-1"), "features", "float32[2, 2]",
           "1 0.5 2 6 3 7 4 8");
    expect(map_op(texts("1.5", "2"), "stack", "x,x"), "features", "float32[2]", "1.5 1.5 2 2");
    expect_failure(map_op(arrays(columns, 3), "stack", "a,c"), FEED_ERR_BAD_ROW, "unlike");
    expect_failure(map_op(arrays(columns, 3), "stack", "a | axis=2"), FEED_ERR_DATA, "axis 2");
}

enum { DRAWS = 4000 };

/* The share of rows whose `index` the ops turn into each of 0 to 3. */
static void expect_shares(const char *ops, const double shares[4])
{
    static int64_t numbers[DRAWS];
    size_t count;
    feed_loader *loader =
        open_loader(from_spec(text_of("pipeline:\n- range: %d\n"
                                      "- map: {ops: [scale: {factor: 0, column: index}, %s]}\n",
                                      DRAWS, ops)),
                    NULL);
    assert_int_equal(drain_ints(loader, "index", numbers, DRAWS, &count), FEED_END);
    for (int64_t value = 0; value < 4; value++) {
        double share = 0;
        for (size_t i = 0; i < count; i++)
            share += (numbers[i] == value) / (double)DRAWS;
        require(shares[value] > 0 ? fabs(share - shares[value]) < 0.03 : share == 0);
    }
    feed_loader_free(loader);
}

#define ADD(n) "{scale: {offset: " #n ", column: index}}"

static void chances_are_as_given(void **state)
{
    expect_shares("random_apply: {p: 0.2, ops: [" ADD(1) "," ADD(2) "]}", (double[]){.8, 0, 0, .2});
    expect_shares("random_choice: {ops: [" ADD(1) "," ADD(2) "]}", (double[]){0, .5, .5, 0});
    expect_shares("random_choice: {p: [3, 0, 1], ops: [" ADD(1) "," ADD(2) "," ADD(3) "]}",
                  (double[]){0, .75, 0, .25});
}

static void nested_draws_are_independent(void **state)
{
    expect_shares(
        "random_apply: {ops: [" ADD(1) "]},"
                                       "random_choice: {ops: [random_apply: {ops: [" ADD(2) "]}]}",
        (double[]){.25, .25, .25, .25});
    expect_shares("random_apply: {ops: [" ADD(1) ", random_apply: {ops: [" ADD(2) "]}]}",
                  (double[]){.5, .25, 0, .25});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cast_converts),
        cmocka_unit_test(cast_never_wraps),
        cmocka_unit_test(scale_multiplies_then_adds),
        cmocka_unit_test(one_hot_marks_the_class),
        cmocka_unit_test(reshape_keeps_the_batch_axis),
        cmocka_unit_test(truncate_keeps_the_start),
        cmocka_unit_test(stack_joins_columns),
        cmocka_unit_test(chances_are_as_given),
        cmocka_unit_test(nested_draws_are_independent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
