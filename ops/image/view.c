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
    view->framed = false;
}

static void crop_axis(feed_axis *axis, int start, int count)
{
    axis->start += axis->flipped ? axis->count - start - count : start;
    axis->count = count;
}

void feed_view_crop_alone(feed_view *view, feed_box box)
{
    crop_axis(&view->y, box.top, box.height);
    crop_axis(&view->x, box.left, box.width);
}

void feed_view_crop(feed_view *view, feed_box box)
{
    feed_followers *followers = view->followers;
    feed_points_crop(&followers->points, box);
    for (int kind = 0; kind < FEED_LABEL_KINDS; kind++)
        if (followers->names[kind])
            feed_view_crop_alone(&followers->labels[kind], box);
    feed_view_crop_alone(view, box);
}

static void flip_alone(feed_view *view, feed_direction direction)
{
    (direction == FEED_AXIS_X ? &view->x : &view->y)->flipped ^= true;
}

void feed_view_flip(feed_view *view, feed_direction direction)
{
    feed_followers *followers = view->followers;
    feed_points_mirror(&followers->points, direction,
                       direction == FEED_AXIS_X ? view->x.count : view->y.count);
    for (int kind = 0; kind < FEED_LABEL_KINDS; kind++)
        if (followers->names[kind])
            flip_alone(&followers->labels[kind], direction);
    flip_alone(view, direction);
}

static void scale_axis(feed_axis *axis, int size)
{
    *axis = (feed_axis){axis->from + axis->start, axis->count, size, .count = size,
                        .backwards = axis->flipped};
}

static int resize_alone(feed_view *view, int height, int width, feed_filter filter, bool antialias)
{
    int status = feed_view_is_scaled(view) ? feed_view_render(view, false) : FEED_OK;
    if (status)
        return status;
    scale_axis(&view->y, height);
    scale_axis(&view->x, width);
    view->filter = filter;
    view->antialias = antialias;
    return FEED_OK;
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
    feed_followers *followers = view->followers;
    feed_points_scale(&followers->points, (double)width / view->x.count,
                      (double)height / view->y.count);
    int status = resize_alone(view, (int)height, (int)width,
                              feed_filter_choose(filter, &view->filter_draws), antialias);
    for (int kind = 0; !status && kind < FEED_LABEL_KINDS; kind++)
        if (followers->names[kind])
            status = resize_alone(&followers->labels[kind], (int)height, (int)width,
                                  FEED_FILTER_NEAREST, false);
    return status;
}

static const feed_view_step *part_of(const feed_step *step)
{
    return step->transform->def->family;
}

static const feed_annotation_opts *annotations_of(const feed_step *step)
{
    return &((const feed_geometry_opts *)feed_step_opts(step))->annotations;
}

int feed_view_init(feed_transform *transform)
{
    const feed_view_step *part = transform->def->family;
    ((feed_view_state *)transform->state)->kernels = feed_image_kernels_for(feed_cpu());
    transform->random |= feed_filter_is_drawn(transform);
    int status = feed_annotations_init(transform);
    return status || !part->init ? status : part->init(transform);
}

/* Replacing the column that a run reads would take the source from under its view. */
static bool may_replace(const feed_step *step, const char *column)
{
    if (!part_of(step)->moves)
        return part_of(step)->joins_only;
    const feed_annotation_opts *names = annotations_of(step);
    return feed_same_column(names->mask, column) || feed_same_column(names->masks, column) ||
           feed_same_column(names->boxes, column) || feed_same_column(names->keypoints, column);
}

size_t feed_view_fuse(const feed_step *steps, size_t count)
{
    const feed_column_opts *first = feed_step_opts(steps);
    const char *image = feed_output_name(first);
    size_t span = 1;
    if (part_of(steps)->joins_only)
        return span;
    for (; span < count && !part_of(&steps[span - 1])->ends_run; span++) {
        const feed_step *next = &steps[span];
        if (next->transform->def->fuse != feed_view_fuse)
            break;
        const feed_column_opts *columns = feed_step_opts(next);
        if (strcmp(columns->column, image) != 0 || strcmp(feed_output_name(columns), image) != 0)
            break;
        if (first->column && strcmp(first->column, image) != 0 && may_replace(next, first->column))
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
    int status = feed_view_render(view, true);
    if (status)
        return status;
    feed_value *value = &view->source.value;
    if (!value->buffer)
        return feed_row_alias(row, feed_row_column(row, input), output);
    status = feed_row_put(row, output, value);
    value->buffer = NULL;
    return status;
}

/* Between steps, the source of a mask's view is its column, from which a step that moves nothing
 * may drop layers. */
static int store_source(feed_followers *followers, int kind)
{
    feed_value *value = &followers->labels[kind].source.value;
    int status =
        value->buffer ? feed_row_put(followers->row, followers->names[kind], value) : FEED_OK;
    value->buffer = NULL;
    return status;
}

static int fetch_source(feed_followers *followers, int kind)
{
    const feed_value *value = &feed_row_column(followers->row, followers->names[kind])->value;
    feed_image *image = &followers->labels[kind].source.image;
    image->data = value->data;
    image->layers = image->stacked ? (size_t)value->shape[0] : 0;
    if (value->size ==
        feed_image_layers(image) * image->height * image->width * feed_image_pixel_size(image))
        return FEED_OK;
    return feed_fail(FEED_ERR_DATA, "column '%s' cannot be both a mask and a list of objects",
                     followers->names[kind]);
}

static int finish_labels(feed_followers *followers, int kind)
{
    if (!followers->names[kind])
        return FEED_OK;
    int status = feed_view_render(&followers->labels[kind], false);
    if (!status)
        status = store_source(followers, kind);
    followers->names[kind] = NULL;
    return status;
}

/* Masks stay in their views for as long as one step after another names them. */
static int gather_followers(const feed_step *step, feed_view *view)
{
    feed_followers *followers = view->followers;
    const feed_annotated image = {
        followers->row, view->work,    feed_output_name(feed_step_opts(step)),
        view->mark,     view->y.count, view->x.count};
    int status = FEED_OK;
    for (int kind = 0; !status && kind < FEED_LABEL_KINDS; kind++)
        if (!feed_same_column(feed_labels_name(annotations_of(step), kind), followers->names[kind]))
            status = finish_labels(followers, kind);
    for (int kind = 0; !status && kind < FEED_LABEL_KINDS; kind++) {
        const char *name = feed_labels_name(annotations_of(step), kind);
        if (!name || followers->names[kind])
            continue;
        feed_view *labels = &followers->labels[kind];
        *labels = (feed_view){view->work, view->kernels, .is_mask = true};
        status = feed_labels_get(&image, name, kind, &labels->source.image);
        feed_view_reset(labels);
        followers->names[kind] = name;
    }
    return status ? status : feed_points_open(&followers->points, step->transform, &image);
}

static int edit_view(const feed_step *step, feed_view *view)
{
    feed_followers *followers = view->followers;
    view->work->culprit = step->transform->name;
    view->filter_draws = feed_filter_draws(step, followers->row);
    int status = part_of(step)->moves ? gather_followers(step, view) : FEED_OK;
    if (!status)
        status = part_of(step)->edit(step, feed_step_rng(step, followers->row), view);
    for (int kind = 0; !status && kind < FEED_LABEL_KINDS; kind++)
        if (followers->names[kind] && !(status = store_source(followers, kind)))
            status = fetch_source(followers, kind);
    return status;
}

int feed_view_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const feed_column_opts *columns = feed_step_opts(step);
    feed_followers followers = {row};
    feed_view view = {work, ((const feed_view_state *)step->transform->state)->kernels,
                      .followers = &followers};
    int status = part_of(step)->open ? part_of(step)->open(step, row, &view)
                                     : feed_image_get(row, columns->column, &view.source.image);
    if (!status && !part_of(step)->open)
        view.mark = feed_row_column(row, columns->column)->mark;
    feed_view_reset(&view);
    for (size_t i = 0; !status && i < step->span; i++)
        if (part_of(&step[i])->edit)
            status = edit_view(&step[i], &view);
    if (!status)
        status = put_view(&view, row, columns->column, feed_output_name(columns));
    for (int kind = 0; kind < FEED_LABEL_KINDS; kind++) {
        if (!status)
            status = finish_labels(&followers, kind);
        close_view(&followers.labels[kind]);
    }
    if (!status)
        feed_row_column(row, feed_output_name(columns))->mark = view.mark;
    if (!status && view.spent)
        feed_row_drop_column(row, feed_row_column(row, view.spent));
    close_view(&view);
    return status;
}
