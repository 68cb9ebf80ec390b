/* What the top of a CSV file says about the rest: its delimiter, and its columns. Whatever the
 * options leave open and the file does not settle is refused, with the option that would. */
#ifndef FEED_SOURCES_FORMATS_CSV_LAYOUT_H
#define FEED_SOURCES_FORMATS_CSV_LAYOUT_H

#include "pipeline/parse/field.h"
#include "sources/formats/csv_syntax.h"

enum { FEED_CSV_MAX_COLUMNS = 1 << 16 };

typedef struct {
    feed_csv_dialect dialect; /* a delimiter of 0 is to be found */
    int header;               /* true, false or FEED_UNSET */
    uint64_t skip_lines;
    const feed_texts *names;
    const feed_fields *fields;
} feed_csv_wishes;

typedef struct {
    char *name;
    const feed_field *field;
} feed_csv_column;

/* Hashes of a row's fields, which their quotes do not change. */
typedef struct {
    uint64_t in_order, in_any_order;
} feed_csv_digest;

typedef struct feed_csv_layout {
    struct feed_csv_layout *next; /* for whoever keeps a list of them */
    feed_csv_dialect dialect;
    char *header; /* as it is written; empty if there is none */
    size_t header_size;
    bool distinctive; /* the header cannot pass for data: it has several names, not all numbers */
    feed_csv_digest digest;
    feed_csv_column *columns;
    size_t count;
    size_t width;  /* with the unnamed fields that end the header, which must stay empty */
    bool trailing; /* a delimiter ends the rows, and not the header */
} feed_csv_layout;

/* Reads the first bytes of a file. FEED_FRAME_MORE asks for more of them, and FEED_END says that
 * the file has no row. *layout is NULL or from an earlier call, and is replaced once the header is
 * read. */
int feed_csv_layout_read(const feed_csv_wishes *wishes, feed_window window,
                         feed_csv_layout **layout, feed_place *body);

/* Files that were joined have the header again: that is FEED_FRAME_FILLER, or FEED_ERR_BAD_ROW if
 * its columns have changed places. Any other record is FEED_FRAME_RECORD. */
int feed_csv_layout_classify(const feed_csv_layout *layout, const char *record, size_t size);

bool feed_csv_layouts_equal(const feed_csv_layout *a, const feed_csv_layout *b);

/* Frees a list. */
void feed_csv_layouts_free(feed_csv_layout *layouts);

#endif
