/* Rows inside the engine.
 *
 * A row keeps its column array when it is cleared, and rows move between lists by swapping, so in
 * the steady state no row allocates. Nothing writes to the data of a value that is in a row: a
 * transform makes a new value and puts it in the old one's place.
 */
#ifndef FEED_PIPELINE_ROW_ROW_H
#define FEED_PIPELINE_ROW_ROW_H

#include <feedline/dataset.h>

#include "pipeline/base/slice.h"
#include "pipeline/base/text.h"
#include "pipeline/row/value.h"

typedef struct feed_work feed_work;

typedef struct {
    const char *name; /* outlives the loader: a literal, a dataset's, or from feed_work_name() */
    bool exclusive;   /* nothing else sees the data, so it can be delivered without a copy */
    uint8_t mark;     /* a transform's note for later ones; it outlasts a new value of the column */
    uint8_t form;     /* a feed_form */
    bool member;      /* see feed_row_is_member(); it outlasts a new value too */
    uint32_t annex;   /* so many bytes follow the value's data: a JPEG's seek marks, from a pack */
    feed_value value; /* with no buffer, the data is the dataset's */
} feed_column;

/* A record of a source. Only that source knows what the numbers mean. */
typedef struct {
    const feed_dataset *source;
    uint64_t part, record;
} feed_origin;

/* What remains to be done to a row that an operator has only gathered the parts of. Only a cursor
 * with `may_defer` gives such rows; see feed_row_finish(). */
typedef struct feed_pending {
    const struct feed_cursor *cursor;
    int (*finish)(struct feed_pending *pending, feed_row *row, feed_work *work);
    void (*discard)(struct feed_pending *pending); /* optional: in place of finish() */
} feed_pending;

struct feed_row {
    feed_column *columns;
    size_t count, capacity;
    uint64_t id; /* from the seed, the epoch, the source, the pass and the position */
    int64_t position;
    feed_origin origin;
    int64_t batch_size;
    feed_work *work; /* while a user's callback has the row */
    feed_pending *pending;
    int status;     /* in a stage: what became of the row */
    uint32_t lap;   /* the pass of an endless `repeat` that it belongs to */
    uint16_t check; /* of a stream's record, which shows if it is the same when read again */
    bool hollow;    /* a placeholder, whose columns nobody needs: see feed_sieve */
};

/* Rows that a list counts, and whose places in it are still empty. So many small rows pass a serial
 * step at the cost of one, and a worker fetches them later. */
typedef struct feed_row_span {
    void (*fetch)(const struct feed_row_span *span, feed_row *places); /* called exactly once */
    void *owner;
    uint64_t first, key; /* the owner's */
    size_t count, bytes;
    size_t at; /* in the list */
} feed_row_span;

typedef struct {
    feed_row *items;
    size_t count, capacity;
    bool takes_spans;
    feed_row_span *spans;
    size_t span_count, span_capacity;
} feed_rows;

/* A column, or NULL. */
feed_column *feed_row_column(const feed_row *row, const char *name);

/* For a transform: a column that must be there, or FEED_ERR_BAD_ROW naming those that are. The
 * collector ends the run if it is in none of the first rows. */
int feed_row_need(const feed_row *row, const char *name, feed_column **column);

/* For an operator, which has no `on_error`: the same, but FEED_ERR_DATA with this advice. */
int feed_row_demand(const feed_row *row, const char *name, feed_column **column);

#define FEED_ABSENCE_ADVICE                                                                       \
    "to leave out the rows that lack it, put `filter: {column: %s, on_error: skip}` before this " \
    "step"

/* Sets a column to a value that was just made, and takes over its reference, on failure too. */
int feed_row_put(feed_row *row, const char *name, const feed_value *value);

/* The same for a name that the row is known to lack, which saves the search. */
int feed_row_append(feed_row *row, const char *name, const feed_value *value);

/* Sets a column to data that others see too: the dataset's, or part of a larger buffer. */
int feed_row_put_shared(feed_row *row, const char *name, const feed_value *value);

/* Gives one of the row's columns a second name. */
int feed_row_alias(feed_row *row, feed_column *column, const char *name);

/* For a form that comes from outside: FEED_ERR_BAD_ROW unless the value is what it says. */
int feed_column_set_form(feed_column *column, feed_form form);

/* The bytes of `annex`, or an empty slice. Nothing upholds them when the data is cut or moved, so
 * they are safe to read, but must prove by themselves that they belong to it. */
feed_slice feed_column_annex(const feed_column *column);

void feed_row_drop_column(feed_row *row, feed_column *column);

/* Gives `to` the identity of `from`: its id, position, origin, lap and check. */
void feed_row_identify(feed_row *to, const feed_row *from);

/* Makes `to` a second row with the identity and the data of `from`. */
int feed_row_share(feed_row *to, feed_row *from);

size_t feed_row_bytes(const feed_row *row);

void feed_row_clear(feed_row *row);
void feed_row_destroy(feed_row *row);

static inline void feed_row_swap(feed_row *a, feed_row *b)
{
    feed_row held = *a;
    *a = *b;
    *b = held;
}

/* Appends an empty row; NULL, with the message set, when out of memory. */
feed_row *feed_rows_add(feed_rows *rows);

/* Moves a row to the end of a list, and leaves an empty one in its place. */
int feed_rows_take(feed_rows *rows, feed_row *row);

/* Appends a span to a list that takes them. After a failure it is not fetched. */
int feed_rows_add_span(feed_rows *rows, feed_row_span span);
void feed_rows_fetch_spans(feed_rows *rows);

/* Clears the rows from `count` on. */
void feed_rows_truncate(feed_rows *rows, size_t count);
void feed_rows_destroy(feed_rows *rows);

#endif
