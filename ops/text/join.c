/* Joins columns of text into one. */
#include <string.h>

#include "ops/text/column.h"
#include "pipeline/base/utf8.h"
#include "pipeline/graph/transform.h"

enum { MAX_COLUMNS = 64 };

typedef struct {
    feed_texts columns;
    const char *separator, *output, *prefix;
} join_opts;

static const feed_option join_options[] = {
    {FEED_OPTION(join_opts, columns, TEXTS, "the columns to join, in order"), .required = true,
     .min_items = 1, .max_items = MAX_COLUMNS},
    {FEED_OPTION(join_opts, separator, TEXT, "what goes between them; by default, one space")},
    {FEED_OPTION(join_opts, output, TEXT, "the column to write"), .def = "text"},
    {FEED_OPTION(join_opts, prefix, TEXT, "what goes before the first, such as a task's name")},
    {0},
};

static int join_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const join_opts *opts = feed_step_opts(step);
    const char *separator = opts->separator ? opts->separator : " ";
    const char *prefix = opts->prefix ? opts->prefix : "";
    feed_slice parts[MAX_COLUMNS];
    size_t count = opts->columns.count, gap = strlen(separator);
    size_t size = strlen(prefix) + (count - 1) * gap;
    for (size_t i = 0; i < count; i++) {
        int status = feed_row_text(row, opts->columns.items[i], &parts[i]);
        if (status)
            return status;
        size += feed_slice_size(parts[i]);
    }
    feed_value joined;
    int status = feed_work_string(work, FEED_TEXT, size, &joined);
    if (status)
        return status;
    char *to = mempcpy(joined.data, prefix, strlen(prefix));
    for (size_t i = 0; i < count; i++) {
        to = mempcpy(to, separator, i ? gap : 0);
        to = mempcpy(to, parts[i].at, feed_slice_size(parts[i]));
    }
    return feed_row_put(row, opts->output, &joined);
}

static bool is_utf8(const char *text)
{
    return !text || feed_utf8_valid_prefix(text, strlen(text)) == strlen(text);
}

static int join_init(feed_transform *join)
{
    const join_opts *opts = join->config.values;
    if (!is_utf8(opts->separator) || !is_utf8(opts->prefix))
        return feed_fail(FEED_ERR_INVALID, "the %s is not UTF-8",
                         is_utf8(opts->prefix) ? "separator" : "prefix");
    return FEED_OK;
}

const feed_transform_def feed_transform_join = {
    .entry = {FEED_KIND_TRANSFORM, "join", "Joins columns of text into one.",
              .options = join_options, .options_size = sizeof(join_opts)},
    .init = join_init,
    .apply = join_apply,
};
