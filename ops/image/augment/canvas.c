#include "ops/image/augment/canvas.h"

int feed_canvas_init(feed_transform *transform)
{
    feed_canvas_state *state = transform->state;
    state->kernels = feed_augment_kernels_at(feed_cpu());
    state->moves = feed_transform_geometry(transform);
    return feed_annotations_init(transform);
}

int feed_canvas_open(feed_canvas *canvas, const feed_step *step, feed_row *row, feed_work *work)
{
    const feed_column_opts *columns = feed_step_opts(step);
    const feed_canvas_state *state = step->transform->state;
    *canvas = (feed_canvas){row,
                            work,
                            state->kernels,
                            feed_output_name(columns),
                            .transform = step->transform,
                            .filter_draws = feed_filter_draws(step, row)};
    int status = feed_image_get(row, columns->column, &canvas->image);
    if (status ||
        (status = feed_row_alias(row, feed_row_column(row, columns->column), canvas->output)))
        return status;
    feed_points points;
    feed_image labels[FEED_LABEL_KINDS];
    return feed_canvas_annotations(canvas, &points, labels);
}

int feed_canvas_annotations(const feed_canvas *canvas, feed_points *points,
                            feed_image labels[FEED_LABEL_KINDS])
{
    *points = (feed_points){0};
    memset(labels, 0, FEED_LABEL_KINDS * sizeof *labels);
    if (!((const feed_canvas_state *)canvas->transform->state)->moves)
        return FEED_OK;
    const feed_geometry_opts *opts = canvas->transform->config.values;
    const feed_annotated image = {
        canvas->row,          canvas->work,
        canvas->output,       feed_row_column(canvas->row, canvas->output)->mark,
        canvas->image.height, canvas->image.width};
    int status = FEED_OK;
    for (int kind = 0; !status && kind < FEED_LABEL_KINDS; kind++)
        if (feed_labels_name(&opts->annotations, kind))
            status = feed_labels_get(&image, feed_labels_name(&opts->annotations, kind), kind,
                                     &labels[kind]);
    return status ? status : feed_points_open(points, canvas->transform, &image);
}

int feed_canvas_prepare(feed_canvas *canvas, feed_image *next, feed_value *value)
{
    return (canvas->unfinished ? feed_image_allocate : feed_image_result)(canvas->work, next,
                                                                          value);
}

int feed_canvas_show(feed_canvas *canvas, const feed_image *next, const feed_value *value)
{
    canvas->image = *next;
    return feed_row_put(canvas->row, canvas->output, value);
}
