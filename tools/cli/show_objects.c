/* Boxes, keypoints and instance masks, drawn over their image. Each object has a colour. */
#include <math.h>
#include <string.h>

#include "show.h"

enum { DOT_RADIUS = 2, LONGEST_LABEL = 16 };
enum { BLACK = -1 }; /* in place of an object */

static double number_at(show_part part, size_t index)
{
    return feed_value_real(part.value, part.first + index);
}

/* A column that `batch` added beside one that it padded, if there is one. */
static show_part find_beside(show_row row, const char *column, const char *ending)
{
    char name[1100];
    snprintf(name, sizeof name, "%s_%s", column, ending);
    show_part part = show_find(row, name);
    return part.value && part.value->type == FEED_INT64 ? part : (show_part){0};
}

static int64_t count_objects(show_row row, const char *column, show_part part)
{
    show_part sizes = find_beside(row, column, "length");
    sizes = sizes.value ? sizes : find_beside(row, column, "shape");
    double length = sizes.value && show_count(sizes) ? number_at(sizes, 0) : INFINITY;
    return (int64_t)fmin(length, (double)part.shape[0]);
}

static void paint(const show_tile *tile, int y, int x, int64_t object, double share)
{
    if (y < 0 || x < 0 || y >= tile->height || x >= tile->width)
        return;
    uint8_t *pixel = show_pixel(tile, y, x);
    for (int c = 0; c < 3; c++) {
        double level = object == BLACK ? 0 : show_label_level((double)(object % 254 + 1), c);
        pixel[c] = (uint8_t)(share * level + (1 - share) * pixel[c]);
    }
}

static void paint_area(const show_tile *tile, int top, int left, int height, int width,
                       int64_t object)
{
    for (int y = top; y < top + height; y++)
        for (int x = left; x < left + width; x++)
            paint(tile, y, x, object, 1);
}

static bool is_inside(show_part mask, const show_tile *tile, int y, int x)
{
    int64_t line = (int64_t)floor((y + 0.5) / tile->scale);
    int64_t place = (int64_t)floor((x + 0.5) / tile->scale);
    return line >= 0 && place >= 0 && line < mask.shape[0] && place < mask.shape[1] &&
           number_at(mask, (size_t)(line * mask.shape[1] + place)) > 0;
}

/* A tint with a solid rim, which shows on any colour. */
static void draw_instance(const show_tile *tile, show_part mask, int64_t object)
{
    for (int y = 0; y < tile->height; y++)
        for (int x = 0; x < tile->width; x++)
            if (is_inside(mask, tile, y, x))
                paint(tile, y, x, object,
                      is_inside(mask, tile, y - 1, x) && is_inside(mask, tile, y + 1, x) &&
                              is_inside(mask, tile, y, x - 1) && is_inside(mask, tile, y, x + 1)
                          ? 0.4
                          : 1);
}

/* A place on the tile. One that is far outside, or no number, stays just out of sight. */
static int place_of(double pixels, const show_tile *tile, int side)
{
    return (int)floor(fmin(fmax(pixels * tile->scale, -20), side + 20));
}

static void write_text(const show_tile *tile, int top, int left, const char *letters)
{
    enum { WIDTH = SHOW_LETTER_WIDTH / SHOW_DOT, HEIGHT = SHOW_LINE_HEIGHT / SHOW_DOT };
    int width = (int)strlen(letters) * WIDTH + 1;
    top = (int)fmax(fmin(top, tile->height - HEIGHT - 1), 0);
    left = (int)fmax(fmin(left, tile->width - width), 0);
    if (tile->height <= HEIGHT)
        return;
    paint_area(tile, top, left, HEIGHT + 1, width, BLACK);
    for (left++; *letters && left + WIDTH <= tile->width; left += WIDTH)
        show_draw_letter(tile, top + 1, left, *letters++, UINT8_MAX, 1);
}

/* Its class or number, after which a crowd has a plus. */
static void spell_label(show_row row, int64_t object, char letters[LONGEST_LABEL + 2])
{
    show_part labels = show_find(row, row.classes.count ? row.classes.column : "labels");
    show_part crowds = show_find(row, "iscrowd");
    *letters = '\0';
    if (!labels.value || labels.rank != 1 || object >= labels.shape[0])
        return;
    size_t index = labels.first + (size_t)object, size;
    const char *name = labels.value->type == FEED_TEXT
                           ? feed_value_string(labels.value, index, &size)
                           : show_class(row, labels.value, index);
    if (name)
        show_spell(name, labels.value->type == FEED_TEXT ? size : strlen(name), letters,
                   LONGEST_LABEL);
    else
        snprintf(letters, LONGEST_LABEL + 1, "%.9g", feed_value_real(labels.value, index));
    if (crowds.value && (size_t)object < show_count(crowds) &&
        number_at(crowds, (size_t)object) > 0)
        memcpy(letters + strlen(letters), "+", sizeof "+");
}

static void draw_box(const show_tile *tile, show_row row, const double corners[4], int64_t object)
{
    int left = place_of(corners[0], tile, tile->width);
    int top = place_of(corners[1], tile, tile->height);
    int width = place_of(corners[2], tile, tile->width) - left;
    int height = place_of(corners[3], tile, tile->height) - top;
    paint_area(tile, top, left, 2, width, object);
    paint_area(tile, top + height - 2, left, 2, width, object);
    paint_area(tile, top, left, height, 2, object);
    paint_area(tile, top, left + width - 2, height, 2, object);
    char letters[LONGEST_LABEL + 2];
    spell_label(row, object, letters);
    if (*letters)
        write_text(tile, top - SHOW_LINE_HEIGHT / SHOW_DOT - 1, left, letters);
}

/* Shares are of the image as it was before padding. */
static void find_units(show_row row, const char *column, const show_image *image, double units[2])
{
    show_part shape = find_beside(row, column, "shape");
    bool padded = shape.value && show_count(shape) == (size_t)image->part.rank;
    size_t down = image->part.rank == 3 && image->deeper != 1;
    units[0] = padded ? number_at(shape, down + 1) : (double)image->width;
    units[1] = padded ? number_at(shape, down) : (double)image->height;
}

static void draw_boxes(const show_tile *tile, show_row row, show_part boxes, int64_t count,
                       const char *format, const double units[2])
{
    for (int64_t object = 0; object < count; object++) {
        double corners[4];
        for (size_t axis = 0; axis < 2; axis++) {
            double a = number_at(show_slice(boxes, object), axis) * units[axis];
            double b = number_at(show_slice(boxes, object), axis + 2) * units[axis];
            corners[axis] = strcmp(format, "cxcywh") ? a : a - b / 2;
            corners[axis + 2] = strcmp(format, "xyxy") ? corners[axis] + b : b;
        }
        draw_box(tile, row, corners, object);
    }
}

/* Those at odd places are white, and the others black. In COCO's people that is left and right. */
static void draw_keypoints(const show_tile *tile, show_part points, int64_t object)
{
    for (int64_t i = 0; i < points.shape[0]; i++) {
        show_part point = show_slice(points, i);
        if (point.shape[0] > 2 && !(number_at(point, 2) > 0))
            continue;
        int x = place_of(number_at(point, 0), tile, tile->width);
        int y = place_of(number_at(point, 1), tile, tile->height);
        paint_area(tile, y - DOT_RADIUS - 1, x - DOT_RADIUS - 1, 2 * DOT_RADIUS + 3,
                   2 * DOT_RADIUS + 3, object);
        for (int j = y - DOT_RADIUS; j <= y + DOT_RADIUS; j++)
            for (int k = x - DOT_RADIUS; k <= x + DOT_RADIUS; k++)
                if (j >= 0 && k >= 0 && j < tile->height && k < tile->width)
                    memset(show_pixel(tile, j, k), i % 2 ? UINT8_MAX : 0, 3);
    }
}

bool show_is_annotation(show_part part, show_annotation kind)
{
    if (!part.value || !part.rank)
        return false;
    int64_t last = part.shape[part.rank - 1];
    if (!part.shape[0] || part.value->type >= FEED_BYTES)
        return !part.shape[0];
    return kind == SHOW_BOXES       ? part.rank == 2 && last == 4
           : kind == SHOW_KEYPOINTS ? (part.rank == 2 || part.rank == 3) && (last == 2 || last == 3)
                                    : part.rank == 3;
}

void show_draw_objects(const show_sheet *sheet, show_row row, const char *column,
                       const show_image *image, const show_tile *tile)
{
    show_part parts[SHOW_ANNOTATIONS];
    int64_t counts[SHOW_ANNOTATIONS];
    for (show_annotation kind = 0; kind < SHOW_ANNOTATIONS; kind++) {
        parts[kind] = show_find(row, sheet->annotations[kind]);
        counts[kind] = show_is_annotation(parts[kind], kind)
                           ? count_objects(row, sheet->annotations[kind], parts[kind])
                           : 0;
    }
    for (int64_t i = 0; i < counts[SHOW_MASKS]; i++)
        draw_instance(tile, show_slice(parts[SHOW_MASKS], i), i);

    bool shares;
    const char *format =
        feed_loader_box_format(sheet->loader, sheet->annotations[SHOW_BOXES], &shares);
    double units[2] = {1, 1};
    if (shares)
        find_units(row, column, image, units);
    draw_boxes(tile, row, parts[SHOW_BOXES], counts[SHOW_BOXES], format, units);

    show_part points = parts[SHOW_KEYPOINTS];
    if (counts[SHOW_KEYPOINTS] && points.rank == 2)
        draw_keypoints(tile, points, 0);
    for (int64_t i = 0; points.rank == 3 && i < counts[SHOW_KEYPOINTS]; i++)
        draw_keypoints(tile, show_slice(points, i), i);
}
