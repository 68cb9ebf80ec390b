/* A stage that keeps some rows: those that a callback wants, or whose column passes a test. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/graph/build.h"
#include "pipeline/graph/stage_options.h"
#include "pipeline/parse/numeral.h"

typedef struct {
    feed_stage_opts stage;
    const char *column;
    feed_texts equals, not_equals;
    double min, max;
    int64_t min_length, max_length;
} filter_opts;

static const feed_option filter_options[] = {
    {FEED_OPTION(filter_opts, column, TEXT,
                 "the column to test, where there is no function; with no test and `on_error: "
                 "skip`, the rows that have it are kept")},
    {FEED_OPTION(filter_opts, equals, TEXTS, "keep rows whose value is one of these")},
    {FEED_OPTION(filter_opts, not_equals, TEXTS, "keep rows whose value is none of these")},
    {FEED_OPTION(filter_opts, min, REAL, "keep rows whose number is at least this")},
    {FEED_OPTION(filter_opts, max, REAL, "keep rows whose number is at most this")},
    {FEED_OPTION(filter_opts, min_length, INT,
                 "keep rows at least this long: in characters, bytes, or along the first axis"),
     .max = FEED_MANY},
    {FEED_OPTION(filter_opts, max_length, INT, "keep rows at most this long"), .max = FEED_MANY},
    FEED_STAGE_OPTIONS,
    {0},
};

static int is_equal(const feed_value *value, const char *text, bool *equal)
{
    if (feed_type_is_string(value->type)) {
        *equal = strlen(text) == value->size && !memcmp(text, value->data, value->size);
        return FEED_OK;
    }
    /* The text goes through the column's type, so that 0.1 equals a float32's 0.1. */
    uint64_t stored = 0;
    feed_value wanted = {.type = value->type, .data = &stored};
    int status = feed_numeral_option(value->type, text, &stored);
    if (status)
        return feed_fail_at(FEED_ERR_DATA, "the column is %s", feed_type_name(value->type));
    *equal = feed_type_is_real(value->type)
                 ? feed_value_real(value, 0) == feed_value_real(&wanted, 0)
                 : feed_value_int(value, 0) == feed_value_int(&wanted, 0);
    return FEED_OK;
}

static int is_among(const feed_value *value, const feed_texts *texts, bool *found)
{
    int status = FEED_OK;
    *found = false;
    for (size_t i = 0; !status && !*found && i < texts->count; i++)
        status = is_equal(value, texts->items[i], found);
    return status;
}

static int test_row(feed_row *row, void *user)
{
    const filter_opts *opts = user;
    feed_column *column;
    int status = feed_row_need(row, opts->column, &column);
    if (status)
        return status;
    const feed_value *value = &column->value;
    bool string = feed_type_is_string(value->type);
    bool ranged = !isnan(opts->min) || !isnan(opts->max);
    bool measured = opts->min_length != FEED_UNSET || opts->max_length != FEED_UNSET;
    if ((value->rank && (ranged || opts->equals.count || opts->not_equals.count)) ||
        (string && ranged) || (measured && !string && !value->rank))
        return feed_fail(FEED_ERR_DATA,
                         "column '%s' is %s; min and max test one number, equals one number or "
                         "string, and the lengths a string or an array",
                         opts->column, feed_value_describe(value).text);

    bool wanted, unwanted;
    if ((status = is_among(value, &opts->equals, &wanted)) ||
        (status = is_among(value, &opts->not_equals, &unwanted)))
        return status;
    double number = ranged ? feed_value_real(value, 0) : 0;
    int64_t length = measured ? feed_value_length(value) : 0;
    bool keep = (wanted || !opts->equals.count) && !unwanted && !isnan(number) &&
                !(number < opts->min) && !(number > opts->max) && length >= opts->min_length &&
                (opts->max_length == FEED_UNSET || length <= opts->max_length);
    return keep ? FEED_OK : FEED_DROP;
}

static int filter_init(feed_dataset *filter)
{
    filter_opts *opts = filter->config.values;
    bool tests = opts->equals.count || opts->not_equals.count || !isnan(opts->min) ||
                 !isnan(opts->max) || opts->min_length != FEED_UNSET ||
                 opts->max_length != FEED_UNSET;
    if (filter->op_count)
        return tests || opts->column
                   ? feed_fail(FEED_ERR_INVALID, "give a function or a column's test, not both")
                   : FEED_OK;
    if (!opts->column || (!tests && opts->stage.on_error != FEED_ON_ERROR_SKIP))
        return feed_fail(FEED_ERR_INVALID, "it needs a column, and one of equals, not_equals, min, "
                                           "max, min_length and max_length, or else `on_error: "
                                           "skip` to drop the rows that lack the column");
    /* The test is the options' own, so it goes into the chain and not among the user's `ops`. */
    feed_transform **test = filter->state;
    int status = feed_callback_new("filter", (feed_callback){test_row, opts}, true, test);
    return status ? status : feed_chain_build(&filter->chain, test, 1, NULL, false);
}

static void filter_deinit(feed_dataset *filter)
{
    feed_transform_unref(*(feed_transform **)filter->state);
}

const feed_dataset_def feed_operator_filter = {
    .entry = {FEED_KIND_OPERATOR, "filter",
              "Keeps the rows that pass every test given, or that a program's function wants.",
              .options = filter_options, .options_size = sizeof(filter_opts)},
    .state_size = sizeof(feed_transform *),
    .init = filter_init,
    .deinit = filter_deinit,
    .yield = FEED_YIELDS_ONE_OR_NONE,
};

int feed_dataset_filter(feed_dataset **data, feed_callback callback, const char *options)
{
    return feed_dataset_stack_callback(data, &feed_operator_filter, callback, options);
}
