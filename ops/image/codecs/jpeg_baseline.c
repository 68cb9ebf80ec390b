#include "ops/image/codecs/jpeg_baseline.h"

#include <stdlib.h>

#include "ops/image/codecs/jpeg_kernels.h"
#include "pipeline/base/array.h"

/* The samples of one component in the latest two rows of units, for the columns that are read. */
typedef struct {
    _Alignas(32) int16_t steps[FEED_PAIR_SIZE];
    int side;       /* of a block, in samples */
    int wide, high; /* a unit's samples */
    uint8_t *lines; /* padded */
    uint8_t *full;  /* a padded line, for coarse colour once it is stretched */
} plane;

typedef struct {
    plane planes[FEED_JPEG_COMPONENTS];
    int count; /* of the planes that are needed */
    const feed_jpeg_header *header;
    const feed_jpeg_kernels *kernels;
    feed_box box, units;
    const feed_image *out;
    int height, width;               /* of the whole reduced picture */
    bool halved_across, halved_down; /* the colour */
    ptrdiff_t stride;
} decoding;

/* Colour that is halved both ways is reduced by that much less, and then needs no stretching. */
static void size_plane(plane *own, const feed_jpeg_component *component,
                       const feed_jpeg_component *finest, int reduction)
{
    bool is_coarse = component->wide < finest->wide && component->high < finest->high;
    own->side = FEED_BLOCK_SIDE / (is_coarse && reduction > 1 ? reduction / 2 : reduction);
    own->wide = component->wide * own->side;
    own->high = component->high * own->side;
    for (int i = 0; i < FEED_BLOCK_SIZE; i++)
        own->steps[feed_jpeg_places[i]] = own->steps[feed_jpeg_places[i] + FEED_SECOND_BLOCK] =
            (int16_t)feed_jpeg_step(component, i);
}

/* From pixels to the units that hold them, and the neighbours from which coarse colour is blended.
 */
static void cover(int *first, int *count, bool halved, int pixels_in_unit, int units)
{
    int end = FEED_MIN(FEED_DIVIDE_UP(*first + *count + halved, pixels_in_unit), units);
    *first = FEED_MAX(*first - halved, 0) / pixels_in_unit;
    *count = end - *first;
}

static int lay_out(decoding *job, feed_baseline *decoder, int reduction)
{
    const feed_jpeg_header *header = job->header;
    const plane *grey = job->planes;
    job->height = FEED_DIVIDE_UP(header->height, reduction);
    job->width = FEED_DIVIDE_UP(header->width, reduction);
    job->count = job->out->channels > 1 ? header->count : 1;
    size_plane(job->planes, header->components, header->components, reduction);
    for (int c = 1; c < job->count; c++)
        size_plane(&job->planes[c], &header->components[c], header->components, reduction);
    job->halved_across = job->planes[job->count - 1].wide < grey->wide;
    job->halved_down = job->planes[job->count - 1].high < grey->high;
    job->units = job->box;
    cover(&job->units.left, &job->units.width, job->halved_across, grey->wide, header->across);
    cover(&job->units.top, &job->units.height, job->halved_down, grey->high, header->down);

    job->stride = FEED_ROUND_UP(job->units.width * grey->wide, 64) + 2 * FEED_JPEG_PADDING;
    size_t size = (size_t)job->stride * (2 * grey->high + 1);
    if (FEED_RESERVE(decoder->planes, decoder->capacity, FEED_JPEG_COMPONENTS * size + 64))
        return FEED_ERR_NOMEM;
    uint8_t *start = decoder->planes + -(uintptr_t)decoder->planes % 64 + FEED_JPEG_PADDING;
    for (int c = 0; c < FEED_JPEG_COMPONENTS; c++) {
        job->planes[c].full = start + c * size;
        job->planes[c].lines = job->planes[c].full + job->stride;
        if (c >= job->count)
            memset(job->planes[c].full, 128, (size_t)job->box.width);
    }
    return FEED_OK;
}

static uint8_t *line_of(const decoding *job, const plane *own, int y)
{
    return own->lines + (y & (2 * own->high - 1)) * job->stride;
}

/* The picture's first and last samples stand in for their missing neighbours. */
static void repeat_edges(const decoding *job, const plane *own, int row)
{
    int end = FEED_DIVIDE_UP(job->width, 2) - job->units.left * own->wide;
    for (int y = row * own->high; y < (row + 1) * own->high; y++) {
        uint8_t *line = line_of(job, own, y);
        line[-1] = line[0];
        if (end <= job->units.width * own->wide)
            line[end] = line[end - 1];
    }
}

static void read_row(const decoding *job, feed_jpeg_scan *scan, int row, feed_jpeg_blocks *blocks)
{
    for (int done = 0; done < job->units.width; done += FEED_SCAN_UNITS) {
        int count = FEED_MIN(job->units.width - done, FEED_SCAN_UNITS);
        feed_jpeg_scan_read(scan, row, job->units.left + done, count, blocks);
        /* Blocks that nobody looks at need not be zeros again. */
        for (int c = 0; c < job->count; c++) {
            const feed_jpeg_component *component = &job->header->components[c];
            const plane *own = &job->planes[c];
            for (int i = 0; i < component->high; i++)
                job->kernels->inverse(line_of(job, own, row * own->high + i * own->side) +
                                          done * own->wide,
                                      job->stride, own->side, blocks->lines[c][i],
                                      FEED_DIVIDE_UP(count * component->wide, 2), own->steps);
        }
    }
    for (int c = 1; job->halved_across && c < job->count; c++)
        repeat_edges(job, &job->planes[c], row);
}

/* Line `y` of a colour, from the first column that is read, with a sample for each pixel. The
 * biases take turns, so that rounding leans no way. Blocks of one sample are not blended. */
static const uint8_t *stretch(const decoding *job, const plane *own, int y)
{
    const uint8_t *near = line_of(job, own, y >> job->halved_down), *far = near;
    int count = job->units.width * own->wide;
    if (job->halved_down && own->side > 1)
        far = line_of(job, own, FEED_CLAMP(y % 2 ? y + 1 : y - 1, 0, job->height - 1) / 2);
    if (job->halved_across && own->side == 1)
        for (int x = 0; x < 2 * count; x++)
            own->full[x] = near[x / 2];
    else if (job->halved_across)
        job->kernels->widen(own->full, near, far, count, job->halved_down ? 8 : 4,
                            job->halved_down ? 7 : 8);
    else if (far != near)
        job->kernels->blend(own->full, near, far, count, 1 + y % 2);
    else
        return near;
    return own->full;
}

static void write_line(const decoding *job, int y)
{
    const plane *planes = job->planes;
    const feed_image *out = job->out;
    int from = job->box.left - job->units.left * planes->wide;
    const uint8_t *grey = line_of(job, planes, y) + from;
    uint8_t *line = out->data + (size_t)(y - job->box.top) * out->width * out->channels;
    if (out->channels == 1)
        memcpy(line, grey, (size_t)out->width);
    else if (job->count == 1)
        job->kernels->to_rgb(line, grey, planes[1].full, planes[2].full, out->width, out->channels);
    else
        job->kernels->to_rgb(line, grey, stretch(job, &planes[1], y) + from,
                             stretch(job, &planes[2], y) + from, out->width, out->channels);
}

int feed_baseline_decode(feed_baseline *decoder, int reduction, feed_box box, feed_cpu_level level,
                         const feed_image *out)
{
    feed_jpeg_scan *scan = &decoder->scan;
    decoding job = {
        .header = scan->header, .kernels = feed_jpeg_kernels_for(level), .box = box, .out = out};
    int status = lay_out(&job, decoder, reduction);
    if (status)
        return status;
    feed_jpeg_blocks blocks = {0};
    int y = box.top, bottom = box.top + box.height, rows = job.units.top + job.units.height;
    for (int row = job.units.top; row < rows && !scan->turned_down; row++) {
        read_row(&job, scan, row, &blocks);
        /* A row's last line may need colour from the next. */
        int ready = row + 1 < rows ? (row + 1) * job.planes->high - job.halved_down : bottom;
        for (; y < FEED_MIN(ready, bottom); y++)
            write_line(&job, y);
    }
    return FEED_OK;
}

void feed_baseline_destroy(void *pointer)
{
    feed_baseline *decoder = pointer;
    feed_jpeg_scan_destroy(&decoder->scan);
    free(decoder->planes);
}
