/* Moving an image: each pixel of the result looks up the point that the motion brought to it. */
#include <math.h>

#include "ops/image/augment/canvas.h"

/* The point (x, y) of the result shows the point origin + x * across + y * down, divided by the
 * third number of that sum. */
typedef struct {
    double origin[3], across[3], down[3];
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
    lookup map = {.origin[2] = 1,
                  .across = {y_axis[1] / motion->scale, -x_axis[1] / motion->scale},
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
           map->origin[0] == floor(map->origin[0]) && map->origin[1] == floor(map->origin[1]) &&
           map->across[2] == 0 && map->down[2] == 0 && map->origin[2] == 1;
}

static void draw(const feed_augment_kernels *kernels, const feed_image *to, const lookup *map,
                 feed_warp_line line)
{
    size_t line_size = to->width * feed_image_pixel_size(to);
    line.dw = (float)map->across[2];
    for (int y = 0; y < to->height; y++) {
        double first[3];
        for (int i = 0; i < 3; i++)
            first[i] = map->origin[i] + 0.5 * map->across[i] + (y + 0.5) * map->down[i];
        double depth = line.dw != 0 ? 1 : first[2];
        line.x = (float)(first[0] / depth);
        line.y = (float)(first[1] / depth);
        line.w = (float)first[2];
        line.dx = (float)(map->across[0] / depth);
        line.dy = (float)(map->across[1] / depth);
        kernels->warp(to->data + y * line_size, &line, 0, to->width);
    }
}

static int warp_labels(const feed_canvas *canvas, const lookup *map, const feed_fill_opts *opts,
                       const feed_image *from, const char *name)
{
    feed_fill fill;
    feed_image to = *from;
    to.height = map->height;
    to.width = map->width;
    feed_value value;
    int status = feed_fill_make(&fill, opts, from, true);
    if (status || (status = feed_image_allocate(canvas->work, &to, &value)))
        return status;
    for (size_t i = 0; i < feed_image_layers(from); i++) {
        const feed_image source = feed_image_layer(from, i), layer = feed_image_layer(&to, i);
        draw(canvas->kernels, &layer, map,
             (feed_warp_line){&source, FEED_FILTER_NEAREST, fill.bytes});
    }
    return feed_row_put(canvas->row, name, &value);
}

static int warp_annotations(const feed_canvas *canvas, const lookup *map,
                            const feed_homography *forward, const feed_fill_opts *opts)
{
    feed_points points;
    feed_image labels[FEED_LABEL_KINDS];
    int status = feed_canvas_annotations(canvas, &points, labels);
    if (!status)
        feed_points_warp(&points, forward, map->height, map->width);
    for (int kind = 0; !status && kind < FEED_LABEL_KINDS; kind++)
        if (labels[kind].channels)
            status = warp_labels(canvas, map, opts, &labels[kind],
                                 feed_labels_name(&opts->columns.annotations, kind));
    return status;
}

static int warp(feed_canvas *canvas, const lookup *map, const feed_homography *forward,
                const feed_warp_opts *opts)
{
    const feed_image *from = &canvas->image;
    feed_fill fill;
    feed_image to = {NULL, map->height, map->width, from->channels, from->type, from->flat};
    feed_value value;
    int status = feed_view_check_size(to.height, to.width);
    if (status || (status = feed_fill_make(&fill, &opts->filled, from, false)) ||
        (status = warp_annotations(canvas, map, forward, &opts->filled)) ||
        (status = feed_canvas_prepare(canvas, &to, &value)))
        return status;
    feed_filter filter =
        shifts_by_whole_pixels(map)
            ? FEED_FILTER_NEAREST
            : feed_filter_choose((feed_filter)opts->interpolation, &canvas->filter_draws);
    draw(canvas->kernels, &to, map, (feed_warp_line){from, filter, fill.bytes});
    return feed_canvas_show(canvas, &to, &value);
}

static feed_homography inverse(const feed_homography *map)
{
    feed_homography result;
    const double(*at)[3] = map->at;
    for (int i = 0; i < 3; i++)
        for (int k = 0; k < 3; k++)
            result.at[k][i] = at[(i + 1) % 3][(k + 1) % 3] * at[(i + 2) % 3][(k + 2) % 3] -
                              at[(i + 1) % 3][(k + 2) % 3] * at[(i + 2) % 3][(k + 1) % 3];
    double determinant =
        at[0][0] * result.at[0][0] + at[0][1] * result.at[1][0] + at[0][2] * result.at[2][0];
    for (int i = 0; i < 3; i++)
        for (int k = 0; k < 3; k++)
            result.at[i][k] /= determinant;
    return result;
}

int feed_canvas_warp(feed_canvas *canvas, const feed_motion *motion, const feed_warp_opts *opts)
{
    int height = canvas->image.height, width = canvas->image.width;
    lookup map = invert(motion, height, width);
    feed_homography back;
    for (int i = 0; i < 3; i++)
        memcpy(back.at[i], (double[]){map.across[i], map.down[i], map.origin[i]},
               sizeof back.at[i]);
    feed_homography forward = inverse(&back);
    /* torchvision counts the points of an expanded result from the corners of the turned image,
     * which lie up to a pixel inside it. */
    for (int axis = 0; motion->expand && axis < 2; axis++)
        forward.at[axis][2] =
            -fmin(forward.at[axis][0] * width, 0) - fmin(forward.at[axis][1] * height, 0);
    return warp(canvas, &map, &forward, opts);
}

int feed_canvas_project(feed_canvas *canvas, const feed_homography *forward,
                        const feed_warp_opts *opts)
{
    feed_homography back = inverse(forward);
    lookup map = {.height = canvas->image.height, .width = canvas->image.width};
    for (int i = 0; i < 3; i++) {
        map.across[i] = back.at[i][0];
        map.down[i] = back.at[i][1];
        map.origin[i] = back.at[i][2];
    }
    return warp(canvas, &map, forward, opts);
}
