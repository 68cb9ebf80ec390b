/* Crops that reach beyond the edge of an image. */
#include "ops/image/view.h"
#include "pipeline/array.h"

enum { FILLED = -1 };

/* The pixel that stands at `at` on an axis of `length`. */
static int pixel_at(int at, int length, feed_border border)
{
    if (at >= 0 && at < length)
        return at;
    if (border == FEED_BORDER_CONSTANT)
        return FILLED;
    if (border == FEED_BORDER_EDGE || length == 1)
        return at < 0 ? 0 : length - 1;
    int repeated = border == FEED_BORDER_SYMMETRIC, period = 2 * (length - 1 + repeated);
    at = (at % period + period) % period;
    return at < length ? at : period - repeated - at;
}

static int make_fill(const feed_image *image, const double *fill, size_t count, void *pixel)
{
    if (count != 1 && count != (size_t)image->channels)
        return feed_fail(FEED_ERR_DATA, "fill has %zu numbers, but the image has %d channel%s",
                         count, image->channels, image->channels == 1 ? "" : "s");
    for (int c = 0; c < image->channels; c++)
        if (!feed_number_write_real(pixel, image->type, (size_t)c, fill[c % count]))
            return feed_fail(FEED_ERR_DATA, "%s cannot hold the fill %g",
                             feed_type_name(image->type), fill[c % count]);
    return FEED_OK;
}

static void copy_with_border(const feed_image *from, feed_box box, feed_border border,
                             const uint8_t *fill, uint8_t *out)
{
    size_t size = feed_image_pixel_size(from);
    int right = box.left + box.width;
    for (int y = box.top; y < box.top + box.height; y++) {
        int line = pixel_at(y, from->height, border);
        const uint8_t *in = from->data + size * from->width * FEED_MAX(line, 0);
        for (int x = box.left, run; x < right; x += run, out += run * size) {
            int column = line == FILLED ? FILLED : pixel_at(x, from->width, border);
            run = column == x && x >= 0 ? FEED_MIN(right, from->width) - x : 1;
            feed_pixel_copy(out, column == FILLED ? fill : in + column * size, run * size);
        }
    }
}

int feed_view_crop_beyond(feed_view *view, feed_box box, feed_border border, const double *fill,
                          size_t fill_count)
{
    if (box.top >= 0 && box.left >= 0 && box.top + box.height <= view->y.count &&
        box.left + box.width <= view->x.count) {
        feed_view_crop(view, box);
        return FEED_OK;
    }
    double pixel[FEED_IMAGE_MAX_CHANNELS] = {0}; /* room for any type */
    int status = feed_view_check_size(box.height, box.width);
    if (!status)
        status = make_fill(&view->source.image, fill, fill_count, pixel);
    if (status || (status = feed_view_render(view, false)))
        return status;
    feed_pixels made = {view->source.image};
    made.image.height = box.height;
    made.image.width = box.width;
    status = feed_image_allocate(view->work, &made.image, &made.value);
    if (status)
        return status;
    copy_with_border(&view->source.image, box, border, (const uint8_t *)pixel, made.image.data);
    feed_pixels_replace(&view->source, &made);
    feed_view_reset(view);
    return FEED_OK;
}
