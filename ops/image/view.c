/* Editing a view, and running the steps that do. */
#include "ops/image/view.h"

#include <inttypes.h>

/* A view may be far larger than an image, as long as only a part of it is rendered. */
enum { MAX_SCALED = 1 << 30 };

static feed_axis whole_axis(int length)
{
    return (feed_axis){.length = length, .scaled = length, .count = length};
}

void feed_view_reset(feed_view *view)
{
    view->y = whole_axis(view->source.image.height);
    view->x = whole_axis(view->source.image.width);
}

static void crop_axis(feed_axis *axis, int start, int count)
{
    axis->start += axis->flipped ? axis->count - start - count : start;
    axis->count = count;
}

void feed_view_crop(feed_view *view, feed_box box)
{
    crop_axis(&view->y, box.top, box.height);
    crop_axis(&view->x, box.left, box.width);
}

static bool only_cropped(const feed_axis *axis)
{
    return axis->length == axis->scaled && !axis->flipped;
}

static void scale_axis(feed_axis *axis, int size)
{
    *axis = (feed_axis){axis->from + axis->start, axis->count, size, .count = size};
}

int feed_view_resize(feed_view *view, int64_t height, int64_t width, feed_filter filter,
                     bool antialias)
{
    if (height > MAX_SCALED || width > MAX_SCALED)
        return feed_fail(FEED_ERR_BAD_ROW,
                         "the result would be %" PRId64 " wide and %" PRId64 " high; set max_size",
                         width, height);
    if (height == view->y.count && width == view->x.count)
        return FEED_OK;
    if (!only_cropped(&view->y) || !only_cropped(&view->x)) {
        int status = feed_view_render(view, false);
        if (status)
            return status;
    }
    scale_axis(&view->y, (int)height);
    scale_axis(&view->x, (int)width);
    view->filter = view->is_mask ? FEED_FILTER_NEAREST : filter;
    view->antialias = antialias;
    return FEED_OK;
}

static const feed_view_step *part_of(const feed_step *step)
{
    return step->transform->def->family;
}

static const char *mask_of(const feed_step *step)
{
    return part_of(step)->has_mask ? ((const feed_geometry_opts *)feed_step_opts(step))->mask
                                   : NULL;
}

int feed_view_init(feed_transform *transform)
{
    const feed_step step = {transform};
    const feed_column_opts *columns = feed_step_opts(&step);
    const char *mask = mask_of(&step);
    if (mask && (!strcmp(mask, columns->column) || !strcmp(mask, feed_output_name(columns))))
        return feed_fail(FEED_ERR_INVALID, "column '%s' cannot be both the image and its mask",
                         mask);
    ((feed_view_state *)transform->state)->kernels = feed_image_kernels_for(feed_cpu());
    return part_of(&step)->init ? part_of(&step)->init(transform) : FEED_OK;
}

size_t feed_view_fuse(const feed_step *steps, size_t count)
{
    const feed_column_opts *first = feed_step_opts(steps);
    const char *image = feed_output_name(first);
    size_t span = 1;
    for (; span < count && !part_of(&steps[span - 1])->ends_run; span++) {
        const feed_step *next = &steps[span];
        if (next->transform->def->fuse != feed_view_fuse)
            break;
        const feed_column_opts *columns = feed_step_opts(next);
        if (strcmp(columns->column, image) != 0 || strcmp(feed_output_name(columns), image) != 0)
            break;
        /* Replacing that column would take the source from under the view. */
        if (mask_of(next) && first->column && !strcmp(mask_of(next), first->column))
            break;
    }
    return span;
}

static void close_view(feed_view *view)
{
    feed_jpeg_close(view->jpeg);
    feed_pixels_release(&view->source);
}

/* Renders the view of column `input` into column `output`. */
static int put_view(feed_view *view, feed_row *row, const char *input, const char *output)
{
    int status = feed_view_render(view, !view->is_mask);
    if (status)
        return status;
    feed_value *value = &view->source.value;
    if (!value->buffer)
        return feed_row_alias(row, feed_row_column(row, input), output);
    status = feed_row_put(row, output, value);
    value->buffer = NULL;
    return status;
}

static int edit_mask(const feed_step *step, feed_row *row, feed_view *image)
{
    const char *name = mask_of(step);
    feed_view view = {image->work, image->kernels, .is_mask = true};
    const feed_column moved = {feed_output_name(feed_step_opts(step)), .mark = image->mark};
    int status =
        feed_image_get_mask(row, name, &moved, image->y.count, image->x.count, &view.source.image);
    if (status)
        return status;
    feed_view_reset(&view);
    status = part_of(step)->edit(step, feed_step_rng(step, row), &view);
    if (!status)
        status = put_view(&view, row, name, name);
    close_view(&view);
    return status;
}

static int edit_view(const feed_step *step, feed_row *row, feed_view *view)
{
    view->work->culprit = step->transform->name;
    int status = mask_of(step) ? edit_mask(step, row, view) : FEED_OK;
    return status ? status : part_of(step)->edit(step, feed_step_rng(step, row), view);
}

int feed_view_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const feed_column_opts *columns = feed_step_opts(step);
    feed_view view = {work, ((const feed_view_state *)step->transform->state)->kernels};
    int status = part_of(step)->open ? part_of(step)->open(step, row, &view)
                                     : feed_image_get(row, columns->column, &view.source.image);
    if (!status && !part_of(step)->open)
        view.mark = feed_row_column(row, columns->column)->mark;
    feed_view_reset(&view);
    for (size_t i = 0; !status && i < step->span; i++)
        if (part_of(&step[i])->edit)
            status = edit_view(&step[i], row, &view);
    if (!status)
        status = put_view(&view, row, columns->column, feed_output_name(columns));
    if (!status)
        feed_row_column(row, feed_output_name(columns))->mark = view.mark;
    if (!status && view.spent)
        feed_row_drop_column(row, feed_row_column(row, view.spent));
    close_view(&view);
    return status;
}
