#include "ops/image/border.h"

#include "pipeline/base/array.h"

const char *const feed_border_names[] = {"constant", "edge", "reflect", "symmetric", NULL};

int feed_fill_make(feed_fill *pixel, const feed_fill_opts *opts, const feed_image *image,
                   bool is_mask)
{
    *pixel = (feed_fill){0};
    if (image->stacked) /* where there is no image, there is no object */
        return FEED_OK;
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
    const feed_padding_opts *opts = transform->config.values;
    const feed_annotation_opts *names = &opts->filled.columns.annotations;
    if (opts->padding.count == 3)
        return feed_fail(FEED_ERR_INVALID, "padding takes 1, 2 or 4 numbers");
    if (opts->padding_mode >= FEED_BORDER_REFLECT && (names->boxes || names->keypoints))
        return feed_fail(FEED_ERR_INVALID,
                         "a border that mirrors would show objects that have no %s; set "
                         "padding_mode to constant or edge",
                         names->boxes ? "boxes" : "keypoints");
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

/* For any border but a constant one. */
static void copy_with_border(const feed_image *from, feed_box box, feed_border border, uint8_t *out)
{
    size_t size = feed_image_pixel_size(from);
    int right = box.left + box.width;
    for (int y = box.top; y < box.top + box.height; y++) {
        const uint8_t *in =
            from->data + size * from->width * feed_border_pixel(border, y, from->height);
        for (int x = box.left, run; x < right; x += run, out += run * size) {
            int column = feed_border_pixel(border, x, from->width);
            run = column == x ? FEED_MIN(right, from->width) - x : 1;
            feed_pixel_copy(out, in + column * size, run * size);
        }
    }
}

static int repeat_edges(feed_view *view, feed_box box, feed_border border)
{
    int status = feed_view_check_size(box.height, box.width);
    if (status || (status = feed_view_render(view, false)))
        return status;
    feed_pixels made = {view->source.image};
    made.image.height = box.height;
    made.image.width = box.width;
    status = feed_image_allocate(view->work, &made.image, &made.value);
    if (status)
        return status;
    for (size_t i = 0; i < feed_image_layers(&made.image); i++) {
        const feed_image layer = feed_image_layer(&view->source.image, i);
        copy_with_border(&layer, box, border, feed_image_layer(&made.image, i).data);
    }
    feed_pixels_replace(&view->source, &made);
    feed_view_reset(view);
    return FEED_OK;
}

/* A constant border needs no pixels yet, and a crop or resize that follows may spare most. */
static int frame(feed_view *view, feed_box box, const feed_fill_opts *fill)
{
    int status =
        view->framed || feed_view_is_scaled(view) ? feed_view_render(view, false) : FEED_OK;
    if (status)
        return status;
    view->framed = true;
    view->inside = (feed_box){(int)view->y.from + view->y.start, (int)view->x.from + view->x.start,
                              view->y.count, view->x.count};
    feed_view_crop_alone(view, box);
    return feed_fill_make(&view->fill, fill, &view->source.image, view->is_mask);
}

static int add_border(feed_view *view, feed_box box, feed_border border, const feed_fill_opts *fill)
{
    return border == FEED_BORDER_CONSTANT ? frame(view, box, fill)
                                          : repeat_edges(view, box, border);
}

int feed_view_crop_beyond(feed_view *view, feed_box box, feed_border border,
                          const feed_fill_opts *fill)
{
    if (box.top >= 0 && box.left >= 0 && box.top + box.height <= view->y.count &&
        box.left + box.width <= view->x.count) {
        feed_view_crop(view, box);
        return FEED_OK;
    }
    feed_followers *followers = view->followers;
    feed_points_crop(&followers->points, box);
    int status = add_border(view, box, border, fill);
    for (int kind = 0; !status && kind < FEED_LABEL_KINDS; kind++)
        if (followers->names[kind])
            status = add_border(&followers->labels[kind], box, border, fill);
    return status;
}
