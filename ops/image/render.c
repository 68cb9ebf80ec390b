/* Making the pixels that a view describes. */
#include <math.h>
#include <stdlib.h>

#include "ops/image/view.h"
#include "pipeline/base/array.h"

/* Lines go through a strip of about this size, which stays in the first cache. */
enum { STRIP_SIZE = 12 << 10 };

/* A decoder's reduction is a box filter. While so many times the output remains, the filter that
 * follows hides that; but not in a thumbnail, whose every pixel is an edge of something. */
enum { OVERSAMPLING = 2, SMALLEST_REDUCED = 256 };

#define MAX_PIXELS (INT64_C(1) << 30)

typedef struct {
    feed_taps y, x;
    uint8_t *memory;
    size_t capacity;
} render_scratch;

typedef struct {
    const feed_view *view;
    bool scaled;
    feed_box needed; /* of the source */
    const uint8_t *corner;
    ptrdiff_t stride;
    size_t pixel_size, line_size; /* of the output, before its format */
    render_scratch *scratch;
    uint8_t *out;
} rendering;

static void release_scratch(void *memory)
{
    render_scratch *scratch = memory;
    feed_taps_free(&scratch->y);
    feed_taps_free(&scratch->x);
    free(scratch->memory);
}

static bool shows_source(const feed_view *view)
{
    return !feed_view_is_scaled(view) && !view->y.flipped && !view->x.flipped && !view->format &&
           !view->framed && view->y.count == view->source.image.height &&
           view->x.count == view->source.image.width;
}

static double most_reduction(const feed_axis *axis)
{
    return axis->length / fmax((double)axis->scaled * OVERSAMPLING, SMALLEST_REDUCED);
}

static int choose_reduction(const feed_view *view)
{
    if (!view->jpeg || view->framed || view->filter == FEED_FILTER_NEAREST || !view->antialias)
        return 1;
    double most = fmin(most_reduction(&view->y), most_reduction(&view->x));
    int reduction = 1;
    while (reduction < FEED_JPEG_MAX_REDUCTION && 2 * reduction <= most)
        reduction *= 2;
    return reduction;
}

static int make_taps(feed_taps *taps, const feed_view *view, feed_axis axis, int margin,
                     int reduction)
{
    axis.from = (axis.from + margin) / reduction;
    axis.length /= reduction;
    /* Taps are made for pixels from 0 on, in the order in which the resize meets them. */
    int end = (int)ceil(axis.from + axis.length), before = (int)fmin(axis.from, 0);
    axis.from = axis.backwards ? end - (axis.from + axis.length) : axis.from - before;
    if (feed_taps_make(taps, &axis, view->filter, view->antialias))
        return FEED_ERR_NOMEM;
    if (axis.backwards) {
        feed_taps_mirror(taps, end);
    } else {
        taps->low += before;
        taps->high += before;
    }
    return FEED_OK;
}

static int find_needed(rendering *job, int reduction)
{
    const feed_view *view = job->view;
    if (!job->scaled) {
        job->needed = (feed_box){(int)view->y.from + view->y.start,
                                 (int)view->x.from + view->x.start, view->y.count, view->x.count};
        return FEED_OK;
    }
    int top = 0, left = 0;
    if (view->jpeg)
        feed_jpeg_margins(view->jpeg, reduction, &top, &left);
    feed_taps *y = &job->scratch->y, *x = &job->scratch->x;
    if (make_taps(y, view, view->y, top, reduction) || make_taps(x, view, view->x, left, reduction))
        return FEED_ERR_NOMEM;
    if (view->framed) {
        feed_taps_confine(y, view->inside.top, view->inside.top + view->inside.height);
        feed_taps_confine(x, view->inside.left, view->inside.left + view->inside.width);
    }
    job->needed = (feed_box){y->low, x->low, y->high - y->low, x->high - x->low};
    return FEED_OK;
}

/* Decodes what is needed, which then is counted from the corner of what was decoded. */
static int decode_needed(feed_view *view, int reduction, feed_box *needed)
{
    feed_box box = *needed;
    int status = feed_jpeg_read(view->jpeg, reduction, &box, &view->source);
    feed_jpeg_close(view->jpeg);
    view->jpeg = NULL;
    if (status)
        view->work->culprit = "decode_image";
    needed->top -= box.top;
    needed->left -= box.left;
    return status;
}

/* The part of [start, start + length) in [low, low + size), or else the nearest pixel: a damaged
 * file is a bad row even if the view has only its frame. */
static void cut_span(int *start, int *length, int low, int size)
{
    int first = FEED_CLAMP(*start, low, low + size - 1);
    *length = FEED_CLAMP(*start + *length, first + 1, low + size) - first;
    *start = first;
}

static void fill_pixels(uint8_t *to, size_t count, const uint8_t *pixel, size_t size)
{
    size_t all = count * size;
    if (count)
        memcpy(to, pixel, size);
    for (size_t done = size; done < all; done *= 2)
        memcpy(to + done, to, FEED_MIN(done, all - done));
}

/* `part` is the box of `from` that exists; `to` shows the box whose corner is at `top`, `left`. */
static void copy_framed(const feed_image *to, const feed_image *from, feed_box part, int top,
                        int left, const uint8_t *fill)
{
    size_t size = feed_image_pixel_size(to), line_size = size * to->width;
    int before = FEED_CLAMP(part.left - left, 0, to->width);
    int end = FEED_CLAMP(part.left + part.width - left, before, to->width);
    for (int y = 0; y < to->height; y++) {
        uint8_t *line = to->data + y * line_size;
        if (top + y < part.top || top + y >= part.top + part.height || end == before) {
            fill_pixels(line, to->width, fill, size);
            continue;
        }
        fill_pixels(line, before, fill, size);
        memcpy(line + before * size,
               from->data + ((size_t)(top + y) * from->width + left + before) * size,
               (end - before) * size);
        fill_pixels(line + end * size, to->width - end, fill, size);
    }
}

/* As decode_needed(), for a framed view. Where the frame shows, the source becomes what is needed.
 */
static int frame_needed(feed_view *view, feed_box *needed)
{
    feed_box part = *needed;
    cut_span(&part.top, &part.height, view->inside.top, view->inside.height);
    cut_span(&part.left, &part.width, view->inside.left, view->inside.width);
    int down = needed->top - part.top, across = needed->left - part.left;
    int status = view->jpeg ? decode_needed(view, 1, &part) : FEED_OK;
    needed->top = part.top + down;
    needed->left = part.left + across;
    if (status || !memcmp(needed, &part, sizeof part))
        return status;
    feed_pixels made = {view->source.image};
    made.image.height = needed->height;
    made.image.width = needed->width;
    if ((status = feed_view_check_size(needed->height, needed->width)) ||
        (status = feed_image_allocate(view->work, &made.image, &made.value)))
        return status;
    for (size_t i = 0; i < feed_image_layers(&made.image); i++) {
        const feed_image to = feed_image_layer(&made.image, i);
        const feed_image from = feed_image_layer(&view->source.image, i);
        copy_framed(&to, &from, part, needed->top, needed->left, view->fill.bytes);
    }
    feed_pixels_replace(&view->source, &made);
    needed->top = needed->left = 0;
    return FEED_OK;
}

static int allocate(const feed_view *view, bool result, feed_pixels *made)
{
    feed_image *image = &made->image;
    *image = view->source.image;
    image->height = view->y.count;
    image->width = view->x.count;
    if (!view->format)
        return (result ? feed_image_result : feed_image_allocate)(view->work, image, &made->value);
    const int64_t shape[] = {image->channels, image->height, image->width, image->channels};
    int status = feed_work_result(view->work, view->format->type, 3, shape + !view->format->planar,
                                  &made->value);
    image->data = made->value.data;
    return status;
}

/* Writes `count` dense lines into the result, from line `y` on. */
static void deliver(const rendering *job, int y, const uint8_t *lines, int count)
{
    const feed_view *view = job->view;
    const feed_pixel_format *format = view->format;
    int channels = view->source.image.channels;
    if (!format || (format->type == FEED_UINT8 && (!format->planar || channels == 1))) {
        memcpy(job->out + y * job->line_size, lines, count * job->line_size);
        return;
    }
    size_t width = (size_t)view->x.count, first = y * (format->planar ? width : job->line_size);
    view->kernels->convert(job->out + first * feed_type_size(format->type), width * view->y.count,
                           lines, count * width, channels, format);
}

static void copy_lines(const rendering *job, uint8_t *strip, int y, int count)
{
    const feed_view *view = job->view;
    ptrdiff_t stride = view->y.flipped ? -job->stride : job->stride;
    const uint8_t *in = job->corner + (view->y.flipped ? view->y.count - 1 - y : y) * job->stride;
    if (view->x.flipped) {
        view->kernels->mirror(strip, in, stride, count, view->x.count, job->pixel_size);
        return;
    }
    for (int i = 0; i < count; i++)
        memcpy(strip + i * job->line_size, in + i * stride, job->line_size);
}

static void pick_lines(const rendering *job, uint8_t *strip, int y, int count)
{
    const feed_taps down = job->scratch->y, across = job->scratch->x;
    size_t size = job->pixel_size;
    for (int i = y; i < y + count; i++, strip += job->line_size) {
        const uint8_t *line = job->corner + down.first[i] * job->stride;
        if (i > y && down.first[i] == down.first[i - 1])
            memcpy(strip, strip - job->line_size, job->line_size);
        else if (size == 1 && !memcmp(line, line + 1, job->needed.width - 1))
            memset(strip, *line, job->line_size); /* as most lines of an object's mask are */
        else if (size == 1)
            for (int x = 0; x < across.outputs; x++)
                strip[x] = line[across.first[x]];
        else
            for (int x = 0; x < across.outputs; x++)
                feed_pixel_copy(strip + x * size, line + across.first[x] * size, size);
    }
}

/* Down first: that pass is the cheaper for each byte, and the other then runs once a line. */
static void blend_lines(const rendering *job, uint8_t *strip, uint8_t *line, int y, int count)
{
    const feed_image_kernels *kernels = job->view->kernels;
    const feed_taps *down = &job->scratch->y;
    for (int i = y; i < y + count; i++, strip += job->line_size) {
        kernels->blend_lines(line, job->corner + down->first[i] * job->stride, job->stride,
                             job->needed.width * job->pixel_size, down, i);
        kernels->blend_pixels(strip, line, (int)job->pixel_size, &job->scratch->x);
    }
}

static int draw(const rendering *job)
{
    const feed_view *view = job->view;
    int height = view->y.count;
    if (!job->scaled && !view->y.flipped && !view->x.flipped &&
        job->stride == (ptrdiff_t)job->line_size) {
        deliver(job, 0, job->corner, height);
        return FEED_OK;
    }
    render_scratch *scratch = job->scratch;
    int lines = FEED_MAX(STRIP_SIZE / (int)job->line_size, 1);
    size_t strip_size = lines * job->line_size + FEED_KERNEL_PADDING;
    size_t line_size = job->scaled ? (job->needed.width + scratch->x.most) * job->pixel_size : 0;
    if (FEED_RESERVE(scratch->memory, scratch->capacity,
                     strip_size + line_size + FEED_KERNEL_PADDING))
        return FEED_ERR_NOMEM;
    uint8_t *strip = scratch->memory;
    for (int y = 0; y < height; y += lines) {
        int count = FEED_MIN(lines, height - y);
        if (!job->scaled)
            copy_lines(job, strip, y, count);
        else if (view->filter == FEED_FILTER_NEAREST)
            pick_lines(job, strip, y, count);
        else
            blend_lines(job, strip, strip + strip_size, y, count);
        deliver(job, y, strip, count);
    }
    return FEED_OK;
}

static int draw_layers(rendering *job, feed_view *view, bool result)
{
    feed_pixels made;
    int status = allocate(view, result, &made);
    if (status)
        return status;
    const feed_image *source = &view->source.image;
    job->pixel_size = feed_image_pixel_size(source);
    job->line_size = view->x.count * job->pixel_size;
    job->stride = (ptrdiff_t)(source->width * job->pixel_size);
    for (size_t i = 0; !status && i < feed_image_layers(source); i++) {
        job->corner = feed_image_layer(source, i).data + job->needed.top * job->stride +
                      job->needed.left * job->pixel_size;
        job->out = feed_image_layer(&made.image, i).data;
        status = draw(job);
    }
    feed_pixels_replace(&view->source, &made);
    return status;
}

int feed_view_check_size(int height, int width)
{
    if (FEED_MAX(height, width) <= FEED_IMAGE_MAX_SIDE && (int64_t)height * width <= MAX_PIXELS)
        return FEED_OK;
    return feed_fail(FEED_ERR_BAD_ROW,
                     "the result would be %d wide and %d high, and the limit is %d a side and 2^30 "
                     "pixels",
                     width, height, FEED_IMAGE_MAX_SIDE);
}

int feed_view_render(feed_view *view, bool result)
{
    static const char key;
    if (shows_source(view)) {
        feed_box all = {0, 0, view->y.count, view->x.count};
        return view->jpeg ? decode_needed(view, 1, &all) : FEED_OK;
    }
    rendering job = {view, feed_view_is_scaled(view)};
    job.scratch = feed_work_scratch(view->work, &key, sizeof *job.scratch, release_scratch);
    if (!job.scratch)
        return FEED_ERR_NOMEM;
    int reduction = choose_reduction(view);
    int status = feed_view_check_size(view->y.count, view->x.count);
    if (!status)
        status = find_needed(&job, reduction);
    if (!status && view->framed)
        status = frame_needed(view, &job.needed);
    else if (!status && view->jpeg)
        status = decode_needed(view, reduction, &job.needed);
    if (status)
        return status;
    bool was_framed = view->framed;
    view->framed = false;
    if (!was_framed || !shows_source(view))
        status = draw_layers(&job, view, result);
    feed_view_reset(view);
    return status;
}
