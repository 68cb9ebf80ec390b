/* Scales each feature by its mean and deviation, and fills what is missing. */
#include <math.h>
#include <stdlib.h>

#include "ops/tensor/convert.h"
#include "pipeline/base/json.h"
#include "pipeline/io/file.h"
#include "pipeline/parse/numeral.h"

enum { LARGEST_FILE = 1 << 28 };

typedef struct {
    feed_column_opts one;
    feed_texts columns;
    const char *figures;
    feed_reals mean, std;
    double fill;
} standardize_opts;

static const feed_option standardize_options[] = {
    {FEED_OPTION(standardize_opts, columns, TEXTS,
                 "numbers or vectors to read in place of `column`, and to join into one vector; "
                 "text is read as a number")},
    {FEED_OPTION(standardize_opts, figures, PATH,
                 "what `feedline describe --json` printed for the training data")},
    {FEED_OPTION(standardize_opts, mean, REALS,
                 "in place of figures: the mean of each feature, or one for all")},
    {FEED_OPTION(standardize_opts, std, REALS,
                 "in place of figures: the deviations; a feature with 0 is only shifted"),
     .max = 1e300},
    {FEED_OPTION(standardize_opts, fill, REAL,
                 "the result for NaN, and for text such as NA or none; 0 stands for the mean"),
     .def = "0", .min = -1e30, .max = 1e30},
    FEED_COLUMN_OPTIONS("features"),
    {0},
};

typedef struct {
    struct feature {
        double mean, std;
    } * features;
    size_t count, capacity;
} standardize_state;

static feed_texts inputs_of(const standardize_opts *opts)
{
    return opts->columns.count ? opts->columns : (feed_texts){(char **)&opts->one.column, 1};
}

static int add_feature(standardize_state *state, double mean, double std)
{
    if (!isfinite(mean) || !(std >= 0))
        return feed_fail(FEED_ERR_INVALID, "feature %zu has no mean or no deviation", state->count);
    int status = FEED_RESERVE(state->features, state->capacity, state->count + 1);
    if (!status)
        state->features[state->count++] = (struct feature){mean, std};
    return status;
}

static int add_listed(standardize_state *state, const feed_reals *mean, const feed_reals *std)
{
    size_t count = FEED_MAX(mean->count, std->count);
    if ((mean->count != count && mean->count != 1) || (std->count != count && std->count != 1))
        return feed_fail(FEED_ERR_INVALID, "mean has %zu numbers, and std has %zu", mean->count,
                         std->count);
    int status = FEED_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = add_feature(state, mean->items[i % mean->count], std->items[i % std->count]);
    return status;
}

static double number_or_nan(const json_t *number)
{
    return json_is_number(number) ? json_number_value(number) : NAN;
}

static int add_described(standardize_state *state, const json_t *column)
{
    const json_t *features = json_object_get(column, "features"),
                 *means = json_object_get(features, "mean");
    size_t rank = json_array_size(json_object_get(column, "shape"));
    if (!column)
        return feed_fail(FEED_ERR_INVALID, "the file has no figures of it");
    if (!json_is_number(json_object_get(column, "mean")))
        return feed_fail(FEED_ERR_INVALID, "it does not hold numbers; a category needs lookup");
    if (!rank)
        return add_feature(state, number_or_nan(json_object_get(column, "mean")),
                           number_or_nan(json_object_get(column, "std")));
    if (!json_array_size(means) ||
        json_integer_value(json_object_get(features, "axis")) != (json_int_t)rank - 1)
        return feed_fail(FEED_ERR_INVALID, "the file has no figures along its last axis");
    int status = FEED_OK;
    for (size_t i = 0; !status && i < json_array_size(means); i++)
        status = add_feature(state, number_or_nan(json_array_get(means, i)),
                             number_or_nan(json_array_get(json_object_get(features, "std"), i)));
    return status;
}

static int add_file(feed_transform *transform, const char *path, feed_texts names)
{
    standardize_state *state = transform->state;
    char *text;
    size_t size;
    json_t *figures = NULL;
    int status = feed_file_load(path, LARGEST_FILE, &text, &size);
    if (status)
        return status;
    if ((status = feed_json_parse(text, size, 0, &figures)) == FEED_ERR_DATA)
        status = feed_fail_at(FEED_ERR_INVALID, "%s is not from feedline describe --json", path);
    free(text);
    const json_t *columns = json_object_get(figures, "columns");
    for (size_t i = 0; !status && i < names.count; i++)
        if ((status = add_described(state, json_object_get(columns, names.items[i]))))
            feed_error_place("%s, column '%s'", path, names.items[i]);
    json_decref(figures);
    if (!status)
        transform->identity = feed_hash(0, state->features, state->count * sizeof(struct feature));
    return status;
}

static int standardize_init(feed_transform *transform)
{
    const standardize_opts *opts = transform->config.values;
    if (opts->figures && !opts->mean.count && !opts->std.count)
        return add_file(transform, opts->figures, inputs_of(opts));
    if (!opts->figures && opts->mean.count && opts->std.count)
        return add_listed(transform->state, &opts->mean, &opts->std);
    return feed_fail(FEED_ERR_INVALID, "give either figures, a file, or mean and std; feedline "
                                       "describe finds them for the training data");
}

static void standardize_deinit(feed_transform *transform)
{
    free(((standardize_state *)transform->state)->features);
}

static int standardize_embed(const feed_transform *transform, feed_config *copy)
{
    const standardize_state *state = transform->state;
    feed_text options = {0};
    for (int deviations = 0; deviations <= 1; deviations++) {
        for (size_t i = 0; i < state->count; i++) {
            feed_text_add(&options, "%s", i ? "," : deviations ? " | std=" : "mean=");
            feed_text_add_real(&options,
                               deviations ? state->features[i].std : state->features[i].mean);
        }
    }
    feed_config_forget(copy, "figures");
    int status = options.failed ? feed_fail_nomem() : feed_config_set(copy, options.data);
    feed_text_free(&options);
    return status;
}

static int read_number(const feed_value *from, size_t index, double *number)
{
    size_t size = 0;
    const char *text =
        feed_type_is_string(from->type) ? feed_value_string(from, index, &size) : NULL;
    *number = NAN;
    return text && feed_numeral_is_missing(text, size)
               ? FEED_OK
               : feed_convert(number, FEED_FLOAT64, from, index, 1);
}

/* Fills the features [first, first + count) of each line of `to`, which has `width` in a line. */
static int scale_column(const feed_step *step, const feed_value *from, float *to, size_t first,
                        size_t count, size_t width)
{
    const standardize_state *state = step->transform->state;
    double fill = ((const standardize_opts *)feed_step_opts(step))->fill;
    for (size_t i = 0, all = feed_value_count(from); i < all; i++) {
        size_t place = first + i % count;
        const struct feature *feature = &state->features[state->count > 1 ? place : 0];
        double number;
        int status = read_number(from, i, &number);
        if (status)
            return status;
        double scaled = (number - feature->mean) / (feature->std > 0 ? feature->std : 1);
        float *result = &to[i / count * width + place];
        if (!isfinite(*result = (float)(isnan(number) ? fill : scaled)))
            return feed_fail(FEED_ERR_BAD_ROW, "%g cannot be scaled to a finite number", number);
    }
    return FEED_OK;
}

static int standardize_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const standardize_opts *opts = feed_step_opts(step);
    const standardize_state *state = step->transform->state;
    feed_texts names = inputs_of(opts);
    feed_value like, to;
    feed_column *column;
    int status = opts->columns.count ? feed_row_measure_flat(row, &names, &like)
                                     : feed_row_need(row, opts->one.column, &column);
    if (status == FEED_ERR_BAD_ROW && !opts->columns.count)
        return feed_fail_by(FEED_FAULT_COLUMN, status, "%s; name what to read in `columns`",
                            feed_error_message());
    if (status)
        return status;
    if (!opts->columns.count)
        like = column->value;
    size_t width = feed_last_axis(row, &like), first = 0;
    if (state->count > 1 && state->count != width)
        return feed_fail(FEED_ERR_BAD_ROW, "the row has %zu features, and there are figures of %zu",
                         width, state->count);
    if ((status = feed_work_result(work, FEED_FLOAT32, like.rank, like.shape, &to)))
        return status;
    for (size_t i = 0; !status && i < names.count; i++) {
        const feed_value *from = &feed_row_column(row, names.items[i])->value;
        size_t count = feed_last_axis(row, from);
        if ((status = scale_column(step, from, to.data, first, count, width)))
            feed_error_place("column '%s'", names.items[i]);
        first += count;
    }
    return feed_row_put_filled(row, feed_output_name(&opts->one), &to, status);
}

const feed_transform_def feed_transform_standardize = {
    .entry = {FEED_KIND_TRANSFORM, "standardize",
              "Gives each feature, along the last axis, mean 0 and deviation 1 as float32, and "
              "fills what is missing.",
              .options = standardize_options, .options_size = sizeof(standardize_opts)},
    .state_size = sizeof(standardize_state),
    .init = standardize_init,
    .deinit = standardize_deinit,
    .apply = standardize_apply,
    .embed = standardize_embed,
};
