/* A shape is a list of signed numbers, of seven bits to a byte:
 *
 *     POLYGONS, then for each its count of points and the steps from one to the next, and then 0
 *     RUNS, the height, the width, and runs of zeros and ones in turn, down each column
 */
#include "sources/coco/shapes.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "pipeline/base/array.h"
#include "sources/coco/document.h"

enum { POLYGONS, RUNS };

/* Points lie on a grid that is five times as fine as the pixels, whose middles are at 2.5. */
enum { FINE = 5, BEFORE_MIDDLE = 2, FARTHEST = 1 << 24 };

static void put_number(feed_text *out, int64_t number)
{
    char bytes[10];
    size_t size = 0;
    for (; number < -64 || number >= 64; number >>= 7)
        bytes[size++] = (char)(number | 0x80);
    bytes[size++] = (char)(number & 0x7f);
    feed_text_append(out, bytes, size);
}

static int64_t take_number(const char **at)
{
    int64_t number = 0, unit = 1;
    for (; **at & 0x80; unit *= 128)
        number += (*(*at)++ & 0x7f) * unit;
    int last = (uint8_t) * (*at)++;
    return number + (last < 64 ? last : last - 128) * unit;
}

static int keep_polygon(const feed_json_value *polygon, feed_text *out)
{
    if (!feed_json_is_numbers(polygon, 1) || polygon->shape[0] % 2)
        return feed_fail(FEED_ERR_BAD_ROW, "a polygon is a list of numbers, x and y in turn");
    if (polygon->shape[0])
        put_number(out, polygon->shape[0] / 2);
    feed_json numbers = feed_json_inside(polygon);
    int64_t before[2] = {0};
    for (int64_t i = 0; i < polygon->shape[0]; i++) {
        double pixels;
        int status = feed_json_next_number(&numbers, FEED_FLOAT64, &pixels);
        if (!status && !(fabs(pixels) <= FARTHEST))
            status = feed_fail(FEED_ERR_BAD_ROW, "a polygon has a point at %g", pixels);
        if (status)
            return status;
        int64_t fine = (int64_t)(FINE * pixels + 0.5);
        put_number(out, fine - before[i % 2]);
        before[i % 2] = fine;
    }
    return FEED_OK;
}

/* `list` is past its bracket. */
static int keep_polygons(feed_json *list, feed_text *out)
{
    int status;
    put_number(out, POLYGONS);
    do {
        feed_json_value polygon;
        if (!(status = feed_json_scan(list, &polygon)))
            status = keep_polygon(&polygon, out);
    } while (!status && feed_json_take(list, ','));
    put_number(out, 0);
    return status;
}

static int fail_runs(void)
{
    return feed_fail(FEED_ERR_BAD_ROW, "its counts do not add up to its size");
}

/* *left is the count of pixels that no run has covered yet. Runs after the last pixel are empty. */
static int keep_run(int64_t run, int64_t *left, feed_text *out)
{
    if (run < 0 || run > *left)
        return fail_runs();
    if (*left)
        put_number(out, run);
    *left -= run;
    return FEED_OK;
}

static int keep_listed_runs(const feed_json_value *counts, int64_t *left, feed_text *out)
{
    feed_json numbers = feed_json_inside(counts);
    int status = FEED_OK;
    for (int64_t i = 0, run; !status && i < counts->shape[0]; i++)
        if (!(status = feed_json_next_number(&numbers, FEED_INT64, &run)))
            status = keep_run(run, left, out);
    return status;
}

/* A letter is '0' plus five bits of a signed number, the lowest first, and a sixth that says that
 * more follow. From the fourth on, a number is the difference from the last run of its kind. */
static int keep_spelt_runs(const char *at, const char *end, int64_t *left, feed_text *out)
{
    enum { DIGIT = 32, MORE = 32, LONGEST = 11 };
    int64_t last[2] = {0};
    int status = FEED_OK;
    for (size_t i = 0; !status && at < end; i++) {
        int64_t run = i > 2 ? last[i % 2] : 0, unit = 1;
        for (int letters = 0, bits = MORE; bits & MORE; unit *= DIGIT) {
            if (at == end || ++letters > LONGEST || (bits = *at++ - '0') < 0 || bits >= 2 * DIGIT)
                return feed_fail(FEED_ERR_BAD_ROW, "its counts are not COCO's compressed text");
            run += unit * (bits < DIGIT / 2 ? bits : bits - DIGIT);
        }
        status = keep_run(last[i % 2] = run, left, out);
    }
    return status;
}

static int keep_runs(feed_json *object, feed_text *out)
{
    feed_json_value members[2], *size = &members[0], *counts = &members[1];
    int status = feed_json_members(object, (const char *[]){"size", "counts", NULL}, members);
    bool spelt = counts->text && *counts->text == '"';
    if (status || !feed_json_is_numbers(size, 1) || size->shape[0] != 2 ||
        (!spelt && !feed_json_is_numbers(counts, 1)))
        return feed_fail(FEED_ERR_BAD_ROW, "it is neither polygons nor a size with counts");
    put_number(out, RUNS);
    feed_json sides = feed_json_inside(size);
    int64_t left = 1;
    for (int i = 0; i < 2; i++) {
        int32_t side;
        if ((status = feed_json_next_number(&sides, FEED_INT32, &side)))
            return status;
        put_number(out, side);
        left *= FEED_MAX(side, 0);
    }
    if (spelt) {
        size_t letters;
        char *text = malloc(counts->size);
        status = text ? feed_json_unescape(counts, text, &letters) : feed_fail_nomem();
        if (!status)
            status = keep_spelt_runs(text, text + letters, &left, out);
        free(text);
    } else {
        status = keep_listed_runs(counts, &left, out);
    }
    return status || !left ? status : fail_runs();
}

int feed_coco_shape_keep(const feed_json_value *segmentation, feed_text *out)
{
    feed_json json = segmentation->text ? feed_json_inside(segmentation) : (feed_json){0};
    bool is_list = segmentation->text && feed_json_take(&json, '[');
    if (!segmentation->text || (is_list && feed_json_take(&json, ']')))
        return feed_fail(
            FEED_ERR_BAD_ROW,
            "it has no segmentation, which masks needs; for boxes alone, leave out `masks`");
    int status = is_list ? keep_polygons(&json, out) : keep_runs(&json, out);
    return status ? feed_fail_at(status, "segmentation") : FEED_OK;
}

typedef struct {
    int64_t x, y;
} point;

/* An edge as a line of fine points: one for each step along its longer axis, from the lower end. */
typedef struct {
    point start;
    int64_t steps;
    double slope;
    bool steep;
} edge;

static edge edge_between(point a, point b)
{
    bool steep = llabs(b.y - a.y) > llabs(b.x - a.x);
    bool forward = steep ? a.y <= b.y : a.x <= b.x;
    point start = forward ? a : b, end = forward ? b : a;
    int64_t steps = steep ? end.y - start.y : end.x - start.x;
    int64_t rise = steep ? end.x - start.x : end.y - start.y;
    return (edge){start, steps, steps ? (double)rise / (double)steps : 0, steep};
}

/* Where it is on the shorter axis. */
static int64_t edge_at(const edge *line, int64_t step)
{
    double start = (double)(line->steep ? line->start.x : line->start.y);
    return (int64_t)(start + line->slope * (double)step + 0.5);
}

/* The upper of the two points between which the edge goes from fine column `x` to the next. */
static int64_t crossing(const edge *line, int64_t x)
{
    if (!line->steep)
        return edge_at(line, x - line->start.x + (line->slope < 0));
    int64_t before = 0, after = line->steps;
    while (after - before > 1) {
        int64_t middle = (before + after) / 2;
        *((edge_at(line, middle) > x) == (line->slope > 0) ? &after : &before) = middle;
    }
    return line->start.y + before;
}

/* The first of `count` pixels whose middle lies after fine point `at`; `count` if none does. */
static int64_t pixel_after(int64_t at, int64_t count)
{
    return at <= BEFORE_MIDDLE ? 0 : FEED_MIN(FEED_DIVIDE_UP(at - BEFORE_MIDDLE, FINE), count);
}

/* While a polygon is drawn, this bit of a pixel says that the inside begins or ends above it. */
enum { BORDER = 2 };

typedef struct {
    int64_t top, bottom, left, right;
} bounds;

static void mark_edge(point a, point b, feed_coco_mask mask, bounds *marked)
{
    edge line = edge_between(a, b);
    int64_t end = pixel_after(FEED_MAX(a.x, b.x), mask.width);
    for (int64_t x = pixel_after(FEED_MIN(a.x, b.x), mask.width); x < end; x++) {
        int64_t y = pixel_after(crossing(&line, x * FINE + BEFORE_MIDDLE), mask.height);
        if (y < mask.height)
            mask.data[y * mask.width + x] ^= BORDER;
        *marked = (bounds){FEED_MIN(marked->top, y), FEED_MAX(marked->bottom, y + 1),
                           FEED_MIN(marked->left, x), FEED_MAX(marked->right, x + 1)};
    }
}

/* Carries the borders down each column, and adds what is inside to what was drawn before. */
static void fill(feed_coco_mask mask, bounds marked)
{
    for (int64_t y = marked.top; y < FEED_MIN(marked.bottom, mask.height); y++) {
        uint8_t *line = mask.data + y * mask.width;
        if (y + 1 < mask.height)
            for (int64_t x = marked.left; x < marked.right; x++)
                line[mask.width + x] ^= line[x] & BORDER;
        for (int64_t x = marked.left; x < marked.right; x++)
            line[x] = line[x] != 0;
    }
}

static point take_step(const char **at, point from)
{
    from.x += take_number(at);
    from.y += take_number(at);
    return from;
}

static void draw_polygons(const char *at, feed_coco_mask mask)
{
    for (int64_t points; (points = take_number(&at));) {
        bounds marked = {mask.height, 0, mask.width, 0};
        point first = take_step(&at, (point){0}), from = first;
        while (points--) {
            point to = points ? take_step(&at, from) : first;
            mark_edge(from, to, mask, &marked);
            from = to;
        }
        fill(mask, marked);
    }
}

static int draw_runs(const char *at, feed_coco_mask mask)
{
    int64_t height = take_number(&at), width = take_number(&at);
    if (height != mask.height || width != mask.width)
        return feed_fail(FEED_ERR_BAD_ROW,
                         "a segmentation has the size [%" PRId64 ", %" PRId64
                         "], and the image's height and width are %" PRId64 " and %" PRId64,
                         height, width, mask.height, mask.width);
    for (int64_t done = 0, inside = 0; done < height * width; inside = !inside) {
        int64_t run = take_number(&at), x = done / height, y = done % height;
        done += run;
        while (inside && run--) {
            mask.data[y * width + x] = 1;
            if (++y == height) {
                y = 0;
                x++;
            }
        }
    }
    return FEED_OK;
}

int feed_coco_shape_draw(const char *shape, feed_coco_mask mask)
{
    if (take_number(&shape) == RUNS)
        return draw_runs(shape, mask);
    draw_polygons(shape, mask);
    return FEED_OK;
}
