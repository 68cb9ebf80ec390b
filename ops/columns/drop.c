/* Removes some columns. */
#include <string.h>

#include "pipeline/graph/editing.h"

typedef struct {
    feed_texts columns;
    bool optional;
} drop_opts;

static const feed_option drop_options[] = {
    {FEED_OPTION(drop_opts, columns, TEXTS, "the columns to remove"), .required = true,
     .min_items = 1},
    {FEED_OPTION(drop_opts, optional, BOOL,
                 "a row may lack them; by default that ends the run, since a mistyped name would "
                 "leave its column in"),
     .def = "false"},
    {0},
};

static int drop_init(feed_dataset *drop)
{
    const feed_texts *names = &((const drop_opts *)feed_dataset_opts(drop))->columns;
    for (size_t i = 0; i < names->count; i++) {
        for (size_t k = 0; k < i; k++)
            if (!strcmp(names->items[i], names->items[k]))
                return feed_fail(FEED_ERR_INVALID, "column '%s' is given twice", names->items[i]);
        if (drop->classes.column && !strcmp(names->items[i], drop->classes.column))
            drop->classes.column = NULL;
    }
    return FEED_OK;
}

static int drop_edit(const feed_dataset *drop, feed_row *row)
{
    const drop_opts *opts = feed_dataset_opts(drop);
    for (size_t i = 0; !opts->optional && i < opts->columns.count; i++) {
        feed_column *column;
        int status = feed_row_need(row, opts->columns.items[i], &column);
        if (status == FEED_ERR_BAD_ROW)
            return feed_fail(FEED_ERR_DATA, "%s; if only some rows have it, set optional: true",
                             feed_error_message());
        if (status)
            return status;
    }
    for (size_t i = 0; i < opts->columns.count; i++) {
        feed_column *column = feed_row_column(row, opts->columns.items[i]);
        if (column)
            feed_row_drop_column(row, column);
    }
    return FEED_OK;
}

static int drop_declare(const feed_dataset *drop, feed_declared *columns)
{
    const feed_texts *names = &((const drop_opts *)feed_dataset_opts(drop))->columns;
    for (size_t i = 0; i < names->count; i++)
        feed_declared_remove(columns, feed_declared_find(columns, names->items[i]));
    return FEED_OK;
}

const feed_dataset_def feed_operator_drop = {
    .entry = {FEED_KIND_OPERATOR, "drop", "Removes the named columns and keeps the rest.",
              .options = drop_options, .options_size = sizeof(drop_opts)},
    .init = drop_init,
    .declare = drop_declare,
    .edit = drop_edit,
    .cursor = &feed_editing_cursor,
};
