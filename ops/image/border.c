#include "ops/image/border.h"

#include "pipeline/base/array.h"

const char *const feed_border_names[] = {"constant", "edge", "reflect", "symmetric", NULL};

int feed_fill_make(feed_fill *pixel, const feed_fill_opts *opts, const feed_image *image,
                   bool is_mask)
{
    const double *levels = is_mask ? &opts->mask_fill : opts->fill.items;
    size_t count = is_mask ? 1 : opts->fill.count;
    if (count != 1 && count != (size_t)image->channels)
        return feed_fail(FEED_ERR_DATA, "fill has %zu numbers, but the image has %d channel%s",
                         count, image->channels, image->channels == 1 ? "" : "s");
    for (size_t c = 0; c < (size_t)image->channels; c++)
        if (!feed_number_write_real(pixel, image->type, c, levels[c % count]))
            return feed_fail(FEED_ERR_DATA, "%s is %g, which %s cannot hold",
                             is_mask ? "mask_fill" : "fill", levels[c % count],
                             feed_type_name(image->type));
    return FEED_OK;
}

int feed_padding_init(feed_transform *transform)
{
    if (((const feed_padding_opts *)transform->config.values)->padding.count == 3)
        return feed_fail(FEED_ERR_INVALID, "padding takes 1, 2 or 4 numbers");
    return FEED_OK;
}

feed_box feed_view_padded(const feed_view *view, const feed_padding_opts *opts)
{
    enum { LEFT, TOP, RIGHT, BOTTOM, SIDES };
    int added[SIDES];
    for (size_t side = 0; side < SIDES; side++)
        added[side] = (int)opts->padding.items[side % opts->padding.count];
    return (feed_box){-added[TOP], -added[LEFT], added[TOP] + view->y.count + added[BOTTOM],
                      added[LEFT] + view->x.count + added[RIGHT]};
}

static void copy_with_border(const feed_image *from, feed_box box, feed_border border,
                             const uint8_t *fill, uint8_t *out)
{
    size_t size = feed_image_pixel_size(from);
    int right = box.left + box.width;
    for (int y = box.top; y < box.top + box.height; y++) {
        int line = feed_border_pixel(border, y, from->height);
        const uint8_t *in = from->data + size * from->width * FEED_MAX(line, 0);
        for (int x = box.left, run; x < right; x += run, out += run * size) {
            int column =
                line == FEED_FILLED ? FEED_FILLED : feed_border_pixel(border, x, from->width);
            run = column == x && x >= 0 ? FEED_MIN(right, from->width) - x : 1;
            feed_pixel_copy(out, column == FEED_FILLED ? fill : in + column * size, run * size);
        }
    }
}

int feed_view_crop_beyond(feed_view *view, feed_box box, feed_border border,
                          const feed_fill_opts *fill)
{
    if (box.top >= 0 && box.left >= 0 && box.top + box.height <= view->y.count &&
        box.left + box.width <= view->x.count) {
        feed_view_crop(view, box);
        return FEED_OK;
    }
    feed_fill pixel = {0};
    int status = feed_view_check_size(box.height, box.width);
    if (!status)
        status = feed_fill_make(&pixel, fill, &view->source.image, view->is_mask);
    if (status || (status = feed_view_render(view, false)))
        return status;
    feed_pixels made = {view->source.image};
    made.image.height = box.height;
    made.image.width = box.width;
    status = feed_image_allocate(view->work, &made.image, &made.value);
    if (status)
        return status;
    copy_with_border(&view->source.image, box, border, pixel.bytes, made.image.data);
    feed_pixels_replace(&view->source, &made);
    feed_view_reset(view);
    return FEED_OK;
}
