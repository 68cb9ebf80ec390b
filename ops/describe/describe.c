/* Reads an epoch into figures of each column. */
#include <stdlib.h>
#include <string.h>

#include <feedline/describe.h>

#include "ops/describe/figures.h"
#include "pipeline/base/array.h"
#include "pipeline/base/json.h"
#include "pipeline/base/utf8.h"
#include "pipeline/loader/loader.h"
#include "pipeline/row/ragged.h"

enum { MOST_COLUMNS = 1 << 16 };

typedef struct {
    int64_t top;
} describe_opts;

static const feed_option describe_options[] = {
    {FEED_OPTION(describe_opts, top, INT, "how many of each column's commonest values to give"),
     .def = "10", .max = FEED_COMMONEST_KEPT},
    {0},
};

const feed_entry feed_writer_describe = {
    FEED_KIND_WRITER, "describe",
    "Gives each column's count, missing, mean, deviation, range and commonest values, for feedline "
    "describe and Dataset.describe.",
    .options = describe_options, .options_size = sizeof(describe_opts)};

typedef struct {
    feed_table names; /* to places in `columns` */
    feed_figures *columns;
    size_t capacity;
    int64_t rows;
} description;

/* A key ends with its terminator, so that it can be used as a string. */
static int find_column(description *all, const char *name, feed_figures **figures)
{
    feed_table_entry *entry;
    int status = feed_table_enter(&all->names, name, strlen(name) + 1, &entry);
    if (status)
        return status;
    if (entry->value == FEED_ABSENT) {
        if (all->names.count > MOST_COLUMNS)
            return feed_fail(FEED_ERR_DATA,
                             "the rows have more than %d columns between them; choose some with "
                             "select",
                             MOST_COLUMNS);
        if (FEED_RESERVE(all->columns, all->capacity, all->names.count))
            return FEED_ERR_NOMEM;
        entry->value = (uint32_t)all->names.count - 1;
    }
    *figures = &all->columns[entry->value];
    return FEED_OK;
}

/* A column that a transform made of a whole batch is each of its rows' value. */
static int add_row(const feed_row *row, void *user)
{
    description *all = user;
    int64_t rows = FEED_MAX(row->batch_size, 1);
    int status = FEED_OK;
    all->rows += rows;
    for (size_t i = 0; !status && i < row->count; i++) {
        const feed_value *value = &row->columns[i].value;
        bool stacked = row->batch_size && value->rank && value->shape[0] == row->batch_size;
        feed_figures *figures;
        status = find_column(all, row->columns[i].name, &figures);
        for (int64_t k = 0; !status && k < rows; k++) {
            if (feed_column_has_entries(&row->columns[i])) {
                feed_value entry = feed_value_entry(value, (size_t)k);
                status = feed_figures_add(figures, &entry, FEED_UNSET);
            } else {
                status = feed_figures_add(figures, value, stacked ? k : FEED_UNSET);
            }
        }
    }
    return status;
}

static int write_json(description *all, const feed_classes *classes, size_t top, char **text)
{
    json_t *json = json_pack("{sI s{}}", "rows", (json_int_t)all->rows, "columns");
    bool failed = !json;
    for (const feed_table_entry *entry = NULL;
         !failed && (entry = feed_table_next(&all->names, entry));) {
        bool named =
            classes->column && !classes->changed_by && !strcmp(classes->column, entry->key);
        char escaped[256];
        feed_utf8_printable(escaped, sizeof escaped, entry->key);
        bool is_text = feed_utf8_valid_prefix(entry->key, entry->size) == entry->size;
        failed =
            json_object_set_new(json_object_get(json, "columns"), is_text ? entry->key : escaped,
                                feed_figures_json(&all->columns[entry->value], all->rows, top,
                                                  named ? &classes->names : &(feed_texts){0}));
    }
    int status = failed ? feed_fail_nomem() : feed_json_write(json, 0, text);
    json_decref(json);
    return status;
}

int feed_loader_describe(feed_loader *loader, const char *options, feed_describe_watcher watch,
                         void *user, char **json)
{
    if (!loader || !json)
        return feed_fail_null();
    if (feed_loader_run(loader)->ranks.world > 1)
        return feed_fail(FEED_ERR_INVALID, "each rank would describe only its own rows; describe "
                                           "on one rank, with shard: none");
    feed_config config;
    description all = {0};
    int status = feed_config_parse(&config, &feed_writer_describe, options);
    if (!status)
        status = feed_loader_drain(loader, &(feed_drain){add_row, &all, watch, user});
    if (!status)
        status = write_json(&all, &feed_loader_dataset(loader)->classes,
                            (size_t)((const describe_opts *)config.values)->top, json);
    for (size_t i = 0; i < all.capacity; i++)
        feed_figures_destroy(&all.columns[i]);
    free(all.columns);
    feed_table_destroy(&all.names);
    feed_config_free(&config);
    return status;
}
