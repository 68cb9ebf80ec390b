/* One array of a NumPy file, as columns: a row is a step along its first axis. */
#ifndef FEED_SOURCES_FORMATS_NPY_VALUES_H
#define FEED_SOURCES_FORMATS_NPY_VALUES_H

#include <stdatomic.h>

#include "pipeline/row/work.h"
#include "sources/formats/npy_header.h"

typedef struct {
    char *name;
    const feed_npy_field *field;
    feed_value value; /* its type and shape in a row */
} feed_npy_column;

/* It starts as zeros, and needs closing after a failure too. Messages do not name the file. */
typedef struct {
    feed_set_file file; /* which the caller opens */
    feed_npy_header header;
    size_t items; /* in a row */
    feed_npy_column *columns;
    size_t column_count, column_capacity;
} feed_npy_array;

/* `room` is how many more bytes may be held in memory just for speed. */
int feed_npy_array_open(feed_npy_array *array, atomic_llong *room);
void feed_npy_array_close(feed_npy_array *array);

/* Makes a column of one of its fields, or says why there can be none. */
int feed_npy_array_choose(feed_npy_array *array, const feed_npy_field *field, const char *name);

/* Appends the columns to a row that has none of their names. */
int feed_npy_array_read(const feed_npy_array *array, uint64_t index, feed_row *row,
                        feed_work *work);

/* Of a column that is one number in each row. */
int feed_npy_array_number(const feed_npy_array *array, const feed_npy_column *column,
                          uint64_t index, int64_t *number);

/* A hash of the start of a row; 0 if that cannot be read, as the row then cannot either. */
uint64_t feed_npy_array_sample(const feed_npy_array *array, uint64_t index);

#endif
