/* Edits of colour that happen by chance: random_grayscale, random_solarize, and the distortion that
 * SSD is trained with (Liu et al., 2016). */
#include "ops/image/augment/canvas.h"
#include "ops/image/augment/draws.h"

/* Each of the three transforms offers some of these. */
typedef struct {
    feed_column_opts columns;
    double p, threshold;
    feed_reals brightness, contrast, saturation, hue;
} photometric_opts;

#define CHANCE_OPTION(help, usual)                                             \
    {                                                                          \
        FEED_OPTION(photometric_opts, p, REAL, help), .def = (usual), .max = 1 \
    }

#define FACTOR_OPTION(field, usual)                                                          \
    {                                                                                        \
        FEED_OPTION(photometric_opts, field, REALS, "[low, high] of the factor of " #field), \
            .def = (usual), .max = 1000, .min_items = 2, .max_items = 2                      \
    }

static const feed_option grayscale_options[] = {
    CHANCE_OPTION("the chance that an image turns gray", "0.1"),
    FEED_COLUMN_OPTIONS("image"),
    {0},
};

static const feed_option solarize_options[] = {
    {FEED_OPTION(photometric_opts, threshold, REAL, "the lowest level that is inverted, of 255"),
     .required = true, .max = 256},
    CHANCE_OPTION("the chance that an image is touched", "0.5"),
    FEED_COLUMN_OPTIONS("image"),
    {0},
};

static const feed_option distort_options[] = {
    FACTOR_OPTION(brightness, "0.875,1.125"),
    FACTOR_OPTION(contrast, "0.5,1.5"),
    FACTOR_OPTION(saturation, "0.5,1.5"),
    {FEED_OPTION(photometric_opts, hue, REALS,
                 "[low, high] of the turn of hue, as a share of a full circle"),
     .def = "-0.05,0.05", .min = -0.5, .max = 0.5, .min_items = 2, .max_items = 2},
    CHANCE_OPTION("the chance of each of the four edits, and of shuffling the colours", "0.5"),
    FEED_COLUMN_OPTIONS("image"),
    {0},
};

static int adjust_by_chance(const feed_step *step, feed_row *row, feed_work *work,
                            feed_adjustment adjustment, double amount)
{
    feed_canvas canvas;
    feed_rng rng = feed_step_rng(step, row);
    int status = feed_canvas_open(&canvas, step, row, work);
    if (status || !feed_draw_chance(&rng, ((const photometric_opts *)feed_step_opts(step))->p))
        return status;
    return feed_canvas_adjust(&canvas, adjustment, amount);
}

static int grayscale_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    return adjust_by_chance(step, row, work, FEED_SATURATION, 0);
}

static int solarize_init(feed_transform *transform)
{
    double threshold = ((const photometric_opts *)transform->config.values)->threshold;
    if (threshold > 0 && threshold < 1)
        return feed_fail(FEED_ERR_INVALID,
                         "threshold is a level from 0 to 255; for a share of %g, give %g",
                         threshold, threshold * UINT8_MAX);
    return feed_canvas_init(transform);
}

static int solarize_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const photometric_opts *opts = feed_step_opts(step);
    return adjust_by_chance(step, row, work, FEED_SOLARIZE, opts->threshold);
}

static int distort_init(feed_transform *transform)
{
    const char *values = transform->config.values;
    int status = feed_canvas_init(transform);
    for (const feed_option *it = distort_options; !status && it->type == FEED_OPT_REALS; it++)
        status = feed_check_ranges(it->name, (const feed_reals *)(values + it->offset));
    return status;
}

static int distort_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const photometric_opts *opts = feed_step_opts(step);
    feed_rng rng = feed_step_rng(step, row);
    bool contrast_first = feed_draw_chance(&rng, 0.5);
    const struct {
        feed_adjustment adjustment;
        const feed_reals *range; /* NULL: not at this place */
    } edits[] = {
        {FEED_BRIGHTNESS, &opts->brightness},
        {FEED_CONTRAST, contrast_first ? &opts->contrast : NULL},
        {FEED_SATURATION, &opts->saturation},
        {FEED_HUE, &opts->hue},
        {FEED_CONTRAST, contrast_first ? NULL : &opts->contrast},
    };
    feed_canvas canvas;
    int status = feed_canvas_open(&canvas, step, row, work);
    canvas.unfinished = true;
    for (size_t i = 0; !status && i < FEED_COUNT(edits); i++)
        if (edits[i].range && feed_draw_chance(&rng, opts->p))
            status = feed_canvas_adjust(&canvas, edits[i].adjustment,
                                        feed_draw_between(&rng, edits[i].range));
    if (status || !feed_draw_chance(&rng, opts->p))
        return status;
    return feed_canvas_adjust(&canvas, FEED_COLOR_ORDER,
                              (double)feed_rng_below(&rng, FEED_COLOR_ORDERS));
}

const feed_transform_def feed_transform_random_grayscale = {
    .entry = {FEED_KIND_TRANSFORM, "random_grayscale",
              "Turns an image gray by chance, and keeps its number of channels.",
              .options = grayscale_options, .options_size = sizeof(photometric_opts)},
    .random = true,
    .state_size = sizeof(feed_canvas_state),
    .init = feed_canvas_init,
    .apply = grayscale_apply,
};

const feed_transform_def feed_transform_random_solarize = {
    .entry = {FEED_KIND_TRANSFORM, "random_solarize",
              "Inverts the levels from a threshold up, by chance.", .options = solarize_options,
              .options_size = sizeof(photometric_opts)},
    .random = true,
    .state_size = sizeof(feed_canvas_state),
    .init = solarize_init,
    .apply = solarize_apply,
};

const feed_transform_def feed_transform_random_photometric_distort = {
    .entry = {FEED_KIND_TRANSFORM, "random_photometric_distort",
              "SSD's edits, each by chance: brightness, contrast, saturation, hue, and the order "
              "of the colours.",
              .options = distort_options, .options_size = sizeof(photometric_opts)},
    .random = true,
    .state_size = sizeof(feed_canvas_state),
    .init = distort_init,
    .apply = distort_apply,
};
