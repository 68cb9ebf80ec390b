/* A stage that keeps some rows: those that a callback wants, or whose column passes a test. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/pattern.h"
#include "pipeline/base/utf8.h"
#include "pipeline/graph/build.h"
#include "pipeline/graph/stage_options.h"
#include "pipeline/parse/numeral.h"

typedef struct {
    feed_stage_opts stage;
    const char *column;
    feed_texts equals, not_equals;
    double min, max;
    int64_t min_length, max_length;
    const char *matches, *not_matches;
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
    {FEED_OPTION(filter_opts, max_length, INT,
                 "keep rows at most this long: in characters, bytes, or along the first axis"),
     .max = FEED_MANY},
    {FEED_OPTION(filter_opts, matches, TEXT,
                 "keep rows whose text has a match of this PCRE2 pattern anywhere")},
    {FEED_OPTION(filter_opts, not_matches, TEXT,
                 "keep rows whose text has no match of this PCRE2 pattern")},
    FEED_STAGE_OPTIONS,
    {0},
};

typedef struct {
    feed_transform *test;
    feed_pattern *matches, *not_matches;
} filter_state;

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

static void release_room(void *room)
{
    feed_pattern_room_free(*(feed_pattern_room **)room);
}

/* With no pattern, any text passes. */
static int test_pattern(const feed_pattern *pattern, bool wanted, feed_slice text, feed_work *work)
{
    if (!pattern)
        return FEED_OK;
    feed_pattern_room **room = feed_work_scratch(work, pattern, sizeof *room, release_room);
    feed_slice match;
    int status = room ? feed_pattern_find(pattern, text, text.at, room, &match) : FEED_ERR_NOMEM;
    return status ? status : (match.at != NULL) == wanted ? FEED_OK : FEED_DROP;
}

static int test_patterns(const filter_state *state, const feed_column *column, feed_work *work)
{
    const feed_value *value = &column->value;
    if (!state->matches && !state->not_matches)
        return FEED_OK;
    feed_slice text = feed_slice_of(value->size ? value->data : "", value->size);
    if (value->type == FEED_BYTES && feed_utf8_valid_prefix(text.at, value->size) < value->size)
        return feed_fail(FEED_ERR_BAD_ROW, "column '%s' is not UTF-8, so no pattern can test it",
                         column->name);
    int status = test_pattern(state->matches, true, text, work);
    return status ? status : test_pattern(state->not_matches, false, text, work);
}

static bool has_length(const feed_value *value, const filter_opts *opts)
{
    int64_t most = opts->max_length == FEED_UNSET ? INT64_MAX : opts->max_length;
    int64_t length = feed_value_length(value);
    return length >= opts->min_length && length <= most;
}

static int test_row(feed_row *row, void *user)
{
    const feed_dataset *filter = user;
    const filter_opts *opts = feed_dataset_opts(filter);
    feed_column *column;
    int status = feed_row_need(row, opts->column, &column);
    if (status == FEED_ERR_BAD_ROW)
        return feed_fail_by(
            FEED_FAULT_COLUMN, status,
            "%s; if only some rows lack it, `on_error: skip` on this filter drops them",
            feed_error_message());
    if (status)
        return status;
    const feed_value *value = &column->value;
    bool string = feed_type_is_string(value->type);
    bool ranged = !isnan(opts->min) || !isnan(opts->max);
    bool measured = opts->min_length != FEED_UNSET || opts->max_length != FEED_UNSET;
    if ((value->rank && (ranged || opts->equals.count || opts->not_equals.count)) ||
        (string && ranged) || (measured && !string && !value->rank) ||
        ((opts->matches || opts->not_matches) && (!string || value->rank)))
        return feed_fail(FEED_ERR_DATA,
                         "column '%s' is %s; min and max test one number, equals one number or "
                         "string, the patterns one string, and the lengths a string or an array",
                         opts->column, feed_value_describe(value).text);

    bool wanted, unwanted;
    if ((status = is_among(value, &opts->equals, &wanted)) ||
        (status = is_among(value, &opts->not_equals, &unwanted)))
        return status;
    double number = ranged ? feed_value_real(value, 0) : 0;
    bool keep = (wanted || !opts->equals.count) && !unwanted && !isnan(number) &&
                !(number < opts->min) && !(number > opts->max) &&
                (!measured || has_length(value, opts));
    return keep ? test_patterns(filter->state, column, row->work) : FEED_DROP;
}

static int compile(const char *option, const char *source, feed_pattern **pattern)
{
    int status = source ? feed_pattern_compile(source, FEED_PATTERN_PLAIN, pattern) : FEED_OK;
    return status ? feed_fail_at(status, "%s: '%s' is no pattern", option, source) : FEED_OK;
}

static int filter_init(feed_dataset *filter)
{
    const filter_opts *opts = feed_dataset_opts(filter);
    filter_state *state = filter->state;
    bool tests = opts->equals.count || opts->not_equals.count || !isnan(opts->min) ||
                 !isnan(opts->max) || opts->min_length != FEED_UNSET ||
                 opts->max_length != FEED_UNSET || opts->matches || opts->not_matches;
    if (filter->op_count)
        return tests || opts->column
                   ? feed_fail(FEED_ERR_INVALID, "give a function or a column's test, not both")
                   : FEED_OK;
    if (!opts->column || (!tests && opts->stage.on_error != FEED_ON_ERROR_SKIP))
        return feed_fail(FEED_ERR_INVALID,
                         "it needs a column, and one of equals, not_equals, min, max, min_length, "
                         "max_length, matches and not_matches, or else `on_error: skip` to drop "
                         "the rows that lack the column");
    int status = compile("matches", opts->matches, &state->matches);
    if (!status)
        status = compile("not_matches", opts->not_matches, &state->not_matches);
    /* The test is the options' own, so it goes into the chain and not among the user's `ops`. */
    if (!status)
        status = feed_callback_new("test", (feed_callback){test_row, filter}, true, &state->test);
    return status ? status : feed_chain_build(&filter->chain, &state->test, 1, NULL, false);
}

static void filter_deinit(feed_dataset *filter)
{
    filter_state *state = filter->state;
    feed_transform_unref(state->test);
    feed_pattern_free(state->matches);
    feed_pattern_free(state->not_matches);
}

const feed_dataset_def feed_operator_filter = {
    .entry = {FEED_KIND_OPERATOR, "filter",
              "Keeps the rows that pass every test given, or that a program's function wants.",
              .options = filter_options, .options_size = sizeof(filter_opts)},
    .state_size = sizeof(filter_state),
    .init = filter_init,
    .deinit = filter_deinit,
    .yield = FEED_YIELDS_ONE_OR_NONE,
};

int feed_dataset_filter(feed_dataset **data, feed_callback callback, const char *options)
{
    return feed_dataset_stack_callback(data, &feed_operator_filter, callback, options);
}
