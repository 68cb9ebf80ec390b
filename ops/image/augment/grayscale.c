/* Takes the colour out of an image. */
#include "ops/image/augment/canvas.h"

typedef struct {
    feed_column_opts columns;
    int64_t num_output_channels;
} grayscale_opts;

static const feed_option grayscale_options[] = {
    {FEED_OPTION(grayscale_opts, num_output_channels, INT, "1, or 3 for three equal channels"),
     .def = "1", .min = 1, .max = 3},
    FEED_COLUMN_OPTIONS("image"),
    {0},
};

static int grayscale_init(feed_transform *grayscale)
{
    if (((const grayscale_opts *)grayscale->config.values)->num_output_channels == 2)
        return feed_fail(FEED_ERR_INVALID, "num_output_channels is 1 or 3");
    return feed_canvas_init(grayscale);
}

static int grayscale_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const grayscale_opts *opts = feed_step_opts(step);
    feed_canvas canvas;
    int status = feed_canvas_open(&canvas, step, row, work);
    if (status)
        return status;
    const feed_image *from = &canvas.image;
    feed_image to = *from;
    feed_value value;
    to.channels = (int)opts->num_output_channels;
    to.flat &= to.channels == 1;
    if ((status = feed_canvas_prepare(&canvas, &to, &value)))
        return status;

    size_t count = (size_t)to.height * (size_t)to.width;
    if (from->channels == 3 && to.channels == 3) {
        canvas.kernels->saturate(to.data, from->data, count, 3, 0);
    } else {
        if (from->channels >= 3)
            canvas.kernels->luma(to.data, from->data, count, from->channels);
        else
            for (size_t i = 0; i < count; i++)
                to.data[i] = from->data[i * from->channels];
        /* Backwards, so that no level is overwritten before it is spread. */
        for (size_t i = count; to.channels == 3 && i-- > 0;)
            to.data[3 * i] = to.data[3 * i + 1] = to.data[3 * i + 2] = to.data[i];
    }
    return feed_canvas_show(&canvas, &to, &value);
}

const feed_transform_def feed_transform_grayscale = {
    .entry = {FEED_KIND_TRANSFORM, "grayscale", "Turns an image gray, and drops its alpha.",
              .options = grayscale_options, .options_size = sizeof(grayscale_opts)},
    .state_size = sizeof(feed_canvas_state),
    .init = grayscale_init,
    .apply = grayscale_apply,
};
