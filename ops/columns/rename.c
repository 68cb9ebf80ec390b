/* Gives columns new names, all at once, so that two can change places. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/graph/editing.h"

typedef struct {
    feed_pairs columns;
} rename_opts;

static const feed_option rename_options[] = {
    {FEED_OPTION(rename_opts, columns, PAIRS, "each old name with its new one"), .required = true,
     .min_items = 1},
    {0},
};

static int rename_init(feed_dataset *rename)
{
    const feed_pairs *names = &((const rename_opts *)feed_dataset_opts(rename))->columns;
    for (size_t i = 0; i < names->count; i++) {
        if (!names->items[i].key)
            return feed_fail(FEED_ERR_INVALID, "'%s' needs a new name, as in {old: new}",
                             names->items[i].value);
        for (size_t k = 0; k < i; k++)
            if (!strcmp(names->items[i].key, names->items[k].key))
                return feed_fail(FEED_ERR_INVALID, "column '%s' is given twice",
                                 names->items[i].key);
    }
    const char **labels = &rename->classes.column;
    if (*labels && feed_pairs_find(names, *labels))
        *labels = feed_pairs_find(names, *labels);
    return FEED_OK;
}

static int rename_edit(const feed_dataset *rename, feed_row *row)
{
    const feed_pairs *names = &((const rename_opts *)feed_dataset_opts(rename))->columns;
    for (size_t i = 0; i < names->count; i++) {
        feed_column *column;
        int status = feed_row_demand(row, names->items[i].key, &column);
        if (status)
            return status;
    }
    for (size_t i = 0; i < row->count; i++) {
        const char *name = feed_pairs_find(names, row->columns[i].name);
        row->columns[i].name = name ? name : row->columns[i].name;
    }
    for (size_t i = 0; i < names->count; i++) {
        size_t uses = 0;
        for (size_t k = 0; k < row->count; k++)
            uses += !strcmp(row->columns[k].name, names->items[i].value);
        if (uses > 1)
            return feed_fail(FEED_ERR_DATA, "there would be two columns '%s'; drop one with select",
                             names->items[i].value);
    }
    return FEED_OK;
}

static const char *rename_name_before(const feed_dataset *rename, const char *column)
{
    const feed_pairs *names = &((const rename_opts *)feed_dataset_opts(rename))->columns;
    for (size_t i = 0; i < names->count; i++)
        if (!strcmp(names->items[i].value, column))
            return names->items[i].key;
    return column;
}

static int rename_declare(const feed_dataset *rename, feed_declared *columns)
{
    const feed_pairs *names = &((const rename_opts *)feed_dataset_opts(rename))->columns;
    feed_declared before = *columns;
    *columns = (feed_declared){0};
    int status = FEED_OK;
    for (size_t i = 0; !status && i < before.count; i++) {
        feed_declared_column column = before.items[i];
        const char *name = feed_pairs_find(names, column.name);
        column.name = name ? name : column.name;
        status = feed_declared_add(columns, column);
    }
    free(before.items);
    return status;
}

const feed_dataset_def feed_operator_rename = {
    .entry = {FEED_KIND_OPERATOR, "rename", "Gives columns new names.", .options = rename_options,
              .options_size = sizeof(rename_opts)},
    .name_before = rename_name_before,
    .init = rename_init,
    .declare = rename_declare,
    .edit = rename_edit,
    .cursor = &feed_editing_cursor,
};
