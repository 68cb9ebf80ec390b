/* Turns a column that holds a JSON object into a column for each of its members. */
#include "pipeline/base/utf8.h"
#include "pipeline/graph/transform.h"
#include "pipeline/parse/json_row.h"

typedef struct {
    const char *column;
    feed_field_opts fields;
} parse_json_opts;

static const feed_option parse_json_options[] = {
    {FEED_OPTION(parse_json_opts, column, TEXT, "the column of JSON, which its members replace"),
     .def = "json"},
    FEED_FIELD_OPTIONS(parse_json_opts),
    {0},
};

static int parse_json_init(feed_transform *transform)
{
    const parse_json_opts *opts = transform->config.values;
    return feed_fields_init(transform->state, &opts->fields);
}

static void parse_json_deinit(feed_transform *transform)
{
    feed_fields_free(transform->state);
}

static int parse_json_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const parse_json_opts *opts = feed_step_opts(step);
    feed_column *column;
    int status = feed_row_need(row, opts->column, &column);
    if (status)
        return status;
    const feed_value json = column->value;
    if (!feed_type_is_string(json.type) || json.rank)
        return feed_fail(FEED_ERR_DATA, "'%s' is %s, not one text", opts->column,
                         feed_value_describe(&json).text);
    if (json.type == FEED_BYTES && feed_utf8_valid_prefix(json.data, json.size) < json.size)
        return feed_fail(FEED_ERR_BAD_ROW, "'%s' is not UTF-8", opts->column);

    size_t mark = feed_utf8_mark_size(json.data, json.size);
    feed_buffer_ref(json.buffer);
    feed_row_drop_column(row, column);
    status = feed_json_to_row((const char *)json.data + mark, json.size - mark,
                              step->transform->state, row, work);
    feed_buffer_unref(json.buffer);
    return status;
}

const feed_transform_def feed_transform_parse_json = {
    .entry = {FEED_KIND_TRANSFORM, "parse_json",
              "Turns a JSON object into a column for each member, as jsonl does with a line.",
              .options = parse_json_options, .options_size = sizeof(parse_json_opts)},
    .state_size = sizeof(feed_fields),
    .init = parse_json_init,
    .deinit = parse_json_deinit,
    .apply = parse_json_apply,
};
