/* Rows on their way out, as cells of a table whose columns are learnt from the rows.
 *
 * Cells are copies, since a row that a filter let through may keep a far larger buffer alive.
 *
 * In a typed table a column has one type. That can widen until the end of the load in which the
 * column has its first value. From then on a value is converted if that is exact, and refused if
 * not.
 */
#ifndef FEED_SOURCES_WRITERS_EXPORT_TABLE_H
#define FEED_SOURCES_WRITERS_EXPORT_TABLE_H

#include "pipeline/base/slice.h"
#include "pipeline/graph/declared.h"
#include "pipeline/options/options.h"
#include "pipeline/row/row.h"

typedef enum {
    FEED_HOLDS_PLAIN,
    FEED_HOLDS_JSON,   /* each value as one text of JSON */
    FEED_HOLDS_IMAGES, /* bytes of image files */
} feed_holding;

typedef struct {
    const char *name; /* lasts as long as the table */
    feed_type type;
    int rank;
    feed_holding holds;
    bool blank;   /* it has had no value, and the first may give it another type */
    bool vague;   /* it has had only empty lists, which say nothing of their type */
    bool settled; /* its type cannot widen */
} feed_table_column;

/* A table's columns as they were at the end of a load. Later loads can only have more. */
typedef struct {
    const feed_table_column *items;
    size_t count;
} feed_table_columns;

/* The caller sets the members up to `declared`, and the rest start as zeros. */
typedef struct {
    const feed_pairs *types;
    bool typed, widens;
    const char *only;       /* NULL, or the one column that is kept */
    feed_declared declared; /* columns that it has even if no row does; the table frees them */

    feed_table_column *columns;
    size_t count, capacity;
    size_t placed; /* how many of `declared` are among `columns` for certain */
    bool described;
} feed_table;

typedef struct {
    size_t column;
    bool is_json; /* each of its strings */
    feed_value value;
} feed_cell;

int feed_table_check_types(const feed_pairs *types);

/* Appends the cells of a row; or, if it is a batch, those of its row `index`. */
int feed_table_gather(feed_table *table, const feed_row *row, int64_t index, feed_text *cells);

/* Ends a load. The first also gets the columns of `declared` and `types` that no row had. */
int feed_table_describe(feed_table *table, feed_table_columns *columns);

/* What `types` says of every column that it does not name; bytes if it says nothing. */
feed_type feed_table_usual_type(const feed_table *table);

void feed_table_free(feed_table *table);

/* Takes the next cell off a row, whose data it then points to. */
bool feed_cell_next(feed_slice *row, feed_cell *cell);
bool feed_cell_find(feed_slice row, feed_table_columns columns, const char *name, feed_cell *cell);

/* Appends `count` numbers from element `first` on as `type`, which must hold each exactly. */
int feed_cell_convert(const feed_value *value, size_t first, size_t count, feed_type type,
                      feed_text *out);

/* What stands for a type in a format that has no bfloat16. */
static inline feed_type feed_common_type(feed_type type)
{
    return type == FEED_BFLOAT16 ? FEED_FLOAT32 : type;
}

#endif
