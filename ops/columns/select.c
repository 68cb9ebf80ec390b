/* Keeps some columns. */
#include <string.h>

#include "pipeline/graph/editing.h"

typedef struct {
    feed_texts columns;
} select_opts;

static const feed_option select_options[] = {
    {FEED_OPTION(select_opts, columns, TEXTS, "the columns to keep, in this order"),
     .required = true, .min_items = 1},
    {0},
};

static int select_init(feed_dataset *select)
{
    const feed_texts *names = &((const select_opts *)feed_dataset_opts(select))->columns;
    for (size_t i = 0; i < names->count; i++)
        for (size_t k = 0; k < i; k++)
            if (!strcmp(names->items[i], names->items[k]))
                return feed_fail(FEED_ERR_INVALID, "column '%s' is given twice", names->items[i]);
    const char *labels = select->classes.column;
    select->classes.column = NULL;
    for (size_t i = 0; labels && i < names->count; i++)
        if (!strcmp(names->items[i], labels))
            select->classes.column = labels;
    return FEED_OK;
}

static int select_edit(const feed_dataset *select, feed_row *row)
{
    const feed_texts *names = &((const select_opts *)feed_dataset_opts(select))->columns;
    for (size_t i = 0; i < names->count; i++) {
        feed_column *column;
        int status = feed_row_demand(row, names->items[i], &column);
        if (status)
            return status;
        feed_column held = row->columns[i];
        row->columns[i] = *column;
        *column = held;
    }
    while (row->count > names->count)
        feed_row_drop_column(row, &row->columns[row->count - 1]);
    return FEED_OK;
}

static int select_declare(const feed_dataset *select, feed_declared *columns)
{
    const feed_texts *names = &((const select_opts *)feed_dataset_opts(select))->columns;
    size_t kept = 0;
    for (size_t i = 0; i < names->count; i++) {
        size_t place = feed_declared_find(columns, names->items[i]);
        if (place == columns->count)
            continue;
        feed_declared_column column = columns->items[place];
        columns->items[place] = columns->items[kept];
        columns->items[kept++] = column;
    }
    columns->count = kept;
    return FEED_OK;
}

const feed_dataset_def feed_operator_select = {
    .entry = {FEED_KIND_OPERATOR, "select", "Keeps the named columns and drops the rest.",
              .options = select_options, .options_size = sizeof(select_opts)},
    .traits = FEED_SELECTS,
    .init = select_init,
    .declare = select_declare,
    .edit = select_edit,
    .cursor = &feed_editing_cursor,
};
