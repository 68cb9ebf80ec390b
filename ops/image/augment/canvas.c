#include "ops/image/augment/canvas.h"

int feed_canvas_init(feed_transform *transform)
{
    ((feed_canvas_state *)transform->state)->kernels = feed_augment_kernels_at(feed_cpu());
    return FEED_OK;
}

int feed_canvas_open(feed_canvas *canvas, const feed_step *step, feed_row *row, feed_work *work)
{
    const feed_column_opts *columns = feed_step_opts(step);
    const feed_canvas_state *state = step->transform->state;
    *canvas = (feed_canvas){row, work, state->kernels, feed_output_name(columns)};
    int status = feed_image_get(row, columns->column, &canvas->image);
    if (status)
        return status;
    return feed_row_alias(row, feed_row_column(row, columns->column), canvas->output);
}

int feed_canvas_get_mask(const feed_canvas *canvas, const char *name, feed_image *mask)
{
    return feed_image_get_mask(canvas->row, name, feed_row_column(canvas->row, canvas->output),
                               canvas->image.height, canvas->image.width, mask);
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
