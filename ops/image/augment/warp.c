/* Moving an image: each pixel of the result looks up the point that the motion brought to it. */
#include <math.h>

#include "ops/image/augment/canvas.h"

/* The point (x, y) of the result shows the point origin + x * across + y * down. */
typedef struct {
    double origin[2], across[2], down[2];
    int height, width;
} lookup;

feed_motion feed_motion_none(const feed_canvas *canvas)
{
    return (feed_motion){.center = {canvas->image.width / 2.0, canvas->image.height / 2.0},
                         .scale = 1};
}

/* The whole pixels that hold `extent`, spread evenly about the middle of `side` pixels. The slack
 * keeps a right angle, whose sine is not quite exact, from adding any. */
static int expanded(double extent, int side)
{
    return side + 2 * (int)ceil((extent - side) / 2 - 1e-4);
}

static lookup invert(const feed_motion *motion, int height, int width)
{
    double radians = M_PI / 180, angle = fmod(motion->angle, 360) * radians;
    double slope = tan(motion->shear[0] * radians), tilt = motion->shear[1] * radians;

    /* Where the shears and the turn take the two axes. They keep areas, so the inverse of that
     * matrix needs no determinant. */
    double x_axis[] = {cos(angle - tilt) / cos(tilt), sin(angle - tilt) / cos(tilt)};
    double y_axis[] = {-sin(angle) - slope * x_axis[0], cos(angle) - slope * x_axis[1]};
    lookup map = {.across = {y_axis[1] / motion->scale, -x_axis[1] / motion->scale},
                  .down = {-y_axis[0] / motion->scale, x_axis[0] / motion->scale},
                  .height = height,
                  .width = width};
    if (motion->expand && fmod(motion->angle, 90) == 0 && fmod(motion->angle, 180) != 0) {
        map.width = height;
        map.height = width;
    } else if (motion->expand) {
        map.width = expanded(fabs(x_axis[0]) * width + fabs(y_axis[0]) * height, width);
        map.height = expanded(fabs(x_axis[1]) * width + fabs(y_axis[1]) * height, height);
    }

    /* The pivot of an expanded result does not matter: the whole image lies in its middle. */
    const double *pivot = motion->expand ? (double[]){width / 2.0, height / 2.0} : motion->center;
    double x = pivot[0] + motion->shift[0] + (map.width - width) / 2.0;
    double y = pivot[1] + motion->shift[1] + (map.height - height) / 2.0;
    for (int axis = 0; axis < 2; axis++)
        map.origin[axis] = pivot[axis] - x * map.across[axis] - y * map.down[axis];
    return map;
}

/* Then every filter gives what nearest gives. */
static bool shifts_by_whole_pixels(const lookup *map)
{
    return map->across[0] == 1 && map->across[1] == 0 && map->down[0] == 0 && map->down[1] == 1 &&
           map->origin[0] == floor(map->origin[0]) && map->origin[1] == floor(map->origin[1]);
}

static void draw(const feed_augment_kernels *kernels, const feed_image *to, const lookup *map,
                 feed_warp_line line)
{
    size_t line_size = to->width * feed_image_pixel_size(to);
    line.dx = (float)map->across[0];
    line.dy = (float)map->across[1];
    for (int y = 0; y < to->height; y++) {
        line.x = (float)(map->origin[0] + 0.5 * map->across[0] + (y + 0.5) * map->down[0]);
        line.y = (float)(map->origin[1] + 0.5 * map->across[1] + (y + 0.5) * map->down[1]);
        kernels->warp(to->data + y * line_size, &line, 0, to->width);
    }
}

static int warp_mask(const feed_canvas *canvas, const lookup *map, const feed_fill_opts *opts)
{
    feed_image from;
    int status = feed_canvas_get_mask(canvas, opts->columns.mask, &from);
    if (status || !from.data)
        return status;
    feed_fill fill;
    feed_image to = {NULL, map->height, map->width, from.channels, from.type, from.flat};
    feed_value value;
    if ((status = feed_fill_make(&fill, opts, &from, true)) ||
        (status = feed_image_allocate(canvas->work, &to, &value)))
        return status;
    draw(canvas->kernels, &to, map, (feed_warp_line){&from, FEED_FILTER_NEAREST, fill.bytes});
    return feed_row_put(canvas->row, opts->columns.mask, &value);
}

int feed_canvas_warp(feed_canvas *canvas, const feed_motion *motion, const feed_warp_opts *opts)
{
    const feed_image *from = &canvas->image;
    lookup map = invert(motion, from->height, from->width);
    feed_fill fill;
    feed_image to = {NULL, map.height, map.width, from->channels, from->type, from->flat};
    feed_value value;
    int status = feed_view_check_size(to.height, to.width);
    if (status || (status = feed_fill_make(&fill, &opts->filled, from, false)) ||
        (status = warp_mask(canvas, &map, &opts->filled)) ||
        (status = feed_canvas_prepare(canvas, &to, &value)))
        return status;
    feed_filter filter =
        shifts_by_whole_pixels(&map) ? FEED_FILTER_NEAREST : (feed_filter)opts->interpolation;
    draw(canvas->kernels, &to, &map, (feed_warp_line){from, filter, fill.bytes});
    return feed_canvas_show(canvas, &to, &value);
}
