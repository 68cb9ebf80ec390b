/* Which nodes of a table's schema become a row's columns, and under which names. */
#ifndef FEED_SOURCES_TABLES_COLUMNS_H
#define FEED_SOURCES_TABLES_COLUMNS_H

#include "pipeline/graph/declared.h"
#include "pipeline/parse/field.h"
#include "sources/tables/schema.h"

typedef struct {
    char *name;
    const feed_node *node; /* NULL if the table lacks it, and its fill stands in */
    const feed_node *leaf; /* under `rank` lists; NULL where only JSON can hold its values */
    int rank;
    feed_field field;
} feed_table_column;

typedef struct {
    feed_table_column *items;
    size_t count, capacity;
} feed_table_columns;

/* A column that has one value in all rows, and is stored outside the table. */
typedef struct {
    const char *name, *value; /* NULL for a null */
} feed_table_constant;

typedef struct {
    feed_table_constant *items;
    size_t count, capacity;
} feed_table_constants;

typedef struct {
    feed_texts columns;
    feed_field_opts fields;
} feed_table_opts;

// clang-format off
/* For options that have a feed_table_opts named `table`. */
#define FEED_TABLE_OPTIONS(opts)                                                                  \
    {FEED_OPTION_AT("columns", offsetof(opts, table.columns), TEXTS,                              \
                    "the columns to read, if not all; a struct's name takes all its members")},   \
    FEED_FIELD_OPTIONS_AT(offsetof(opts, table.fields))
// clang-format on

/* `columns` starts as zeros, borrows from the schema, the constants and the fields, and needs
 * freeing after a failure too. A constant gives way to a column of the schema with its name. */
int feed_table_columns_choose(feed_table_columns *columns, const feed_node *schema,
                              const feed_table_constants *constants, const feed_texts *wanted,
                              const feed_fields *fields);
void feed_table_columns_free(feed_table_columns *columns);

/* Adds them to a source's known columns, with the types that their values have in a row. */
int feed_table_columns_declare(const feed_table_columns *columns, feed_declared *declared);

/* NULL if there is none of that name. */
const feed_table_column *feed_table_columns_find(const feed_table_columns *columns,
                                                 const char *name);

#endif
