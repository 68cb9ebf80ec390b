/* What the parts of `feedline show` share. */
#ifndef FEED_TOOLS_SHOW_H
#define FEED_TOOLS_SHOW_H

#include "cli.h"

/* A column of one row: all of a value, or the part of a batch's value that is that row's. */
typedef struct {
    const feed_value *value;
    size_t first; /* its first element or string in `value` */
    int rank;
    const int64_t *shape;
    bool ragged; /* its strings are entries */
} show_part;

/* A row as it was delivered; or, where `index` is not SHOW_WHOLE, one row of a batch. */
typedef struct {
    const feed_row *row;
    int64_t index;
    feed_class_list classes;
    const feed_value *entries; /* for each column that is ragged, this row's */
} show_row;

enum { SHOW_WHOLE = -1 };

static inline size_t show_count(show_part part)
{
    size_t count = 1;
    for (int i = 0; i < part.rank; i++)
        count *= (size_t)part.shape[i];
    return count;
}

/* Entry `index` along the first axis. */
static inline show_part show_slice(show_part part, int64_t index)
{
    show_part slice = {part.value, part.first, part.rank - 1, part.shape + 1, part.ragged};
    slice.first += (size_t)index * show_count(slice);
    return slice;
}

static inline show_part show_all(const feed_value *value)
{
    return (show_part){value, 0, value->rank, value->shape};
}

/* A column by its number, and by its name. One that the row lacks has no `value`. */
show_part show_column(show_row row, size_t column);
show_part show_find(show_row row, const char *name);

/* The name of the class whose label is element `index` of the column of labels, or NULL. */
static inline const char *show_class(show_row row, const feed_value *labels, size_t index)
{
    bool known = !row.classes.may_differ && labels->type <= FEED_INT64 &&
                 (uint64_t)feed_value_int(labels, index) < row.classes.count;
    return known ? row.classes.names[feed_value_int(labels, index)] : NULL;
}

/* Prints one line of JSON, with large values summarised unless `full`. Returns an exit status. */
int show_json(show_row row, bool full);

/* A picture of RGB bytes. */
typedef struct {
    uint8_t *pixels;
    int height, width;
    double scale; /* of an image: its pixels for each of the image's, along a side */
} show_tile;

static inline uint8_t *show_pixel(const show_tile *tile, int y, int x)
{
    return tile->pixels + ((size_t)y * (size_t)tile->width + (size_t)x) * 3;
}

/* The room that a letter takes, with the space around it, where a dot has SHOW_DOT pixels a side.
 */
enum { SHOW_DOT = 2, SHOW_LETTER_WIDTH = 12, SHOW_LINE_HEIGHT = 20 };

/* Writes a text as the `most` letters at most that the font has, and a terminator: with no accents,
 * with ? for what is left beyond ASCII, and with .. for the middle of a long one. */
void show_spell(const char *text, size_t size, char *letters, size_t most);
void show_draw_letter(const show_tile *page, int top, int left, char letter, uint8_t ink, int dot);

/* A column as an image: element (y, x, c) is at part.first + y * down + x * across + c * deeper. */
typedef struct {
    show_part part;
    int64_t height, width, channels;
    size_t down, across, deeper;
} show_image;

/* False for a column whose shape is not that of an image. */
bool show_as_image(show_part part, show_image *image);

/* Each makes a tile of a size that is good to look at, or returns false when out of memory. The
 * first is given what feed_loader_levels() gave. The second lays a colour for each label over a
 * copy of `under`, if that is not NULL and fits. */
bool show_draw_image(show_tile *tile, const show_image *image, const double factor[4],
                     const double offset[4]);
bool show_draw_mask(show_tile *tile, const show_image *mask, const show_tile *under);

/* A channel of the colour for a label. */
double show_label_level(double label, int channel);

typedef enum { SHOW_BOXES, SHOW_KEYPOINTS, SHOW_MASKS, SHOW_ANNOTATIONS } show_annotation;

/* A contact sheet, with a cell for each row. It starts as zeros from `cells` on. */
typedef struct {
    const feed_loader *loader;
    const char *mask; /* the column to draw as a mask; if NULL, any that is named so */
    const char *annotations[SHOW_ANNOTATIONS]; /* the columns to draw over the first image */
    unsigned demanded;                         /* a bit for each of those that the user has named */
    struct show_cell *cells;
    size_t count;
} show_sheet;

/* True if a column has the shape of that kind, or is an empty list. */
bool show_is_annotation(show_part part, show_annotation kind);

/* `tile` shows `image`, which is the row's column of that name. */
void show_draw_objects(const show_sheet *sheet, show_row row, const char *column,
                       const show_image *image, const show_tile *tile);

enum { SHOW_SHEET_MOST_ROWS = 1024 };

/* Both return an exit status. */
int show_sheet_add(show_sheet *sheet, show_row row);
int show_sheet_check_path(const feed_loader *loader, const char *path);
int show_sheet_write(const show_sheet *sheet, const char *path);
void show_sheet_free(show_sheet *sheet);

#endif
