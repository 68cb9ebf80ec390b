/* Changes brightness, contrast, saturation and hue by random amounts, in a random order. */
#include <math.h>

#include "ops/image/augment/canvas.h"
#include "ops/image/augment/draws.h"

typedef struct {
    feed_column_opts columns;
    feed_reals brightness, contrast, saturation, hue;
} jitter_opts;

#define FACTOR_OPTION(field)                                                                 \
    {                                                                                        \
        FEED_OPTION(jitter_opts, field, REALS,                                               \
                    "x draws the factor of " #field " from 1 - x to 1 + x; or [low, high]"), \
            .min = 0, .max = 1000, .min_items = 1, .max_items = 2                            \
    }

static const feed_option jitter_options[] = {
    FACTOR_OPTION(brightness),
    FACTOR_OPTION(contrast),
    FACTOR_OPTION(saturation),
    {FEED_OPTION(jitter_opts, hue, REALS,
                 "x turns the hue by -x to x of a full circle; or [low, high]"),
     .min = -0.5, .max = 0.5, .min_items = 1, .max_items = 2},
    FEED_COLUMN_OPTIONS("image"),
    {0},
};

enum { PARTS = 4 };

/* In the order of the options. */
static const feed_adjustment adjustments[PARTS] = {FEED_BRIGHTNESS, FEED_CONTRAST, FEED_SATURATION,
                                                   FEED_HUE};

static const feed_reals *range_of(const jitter_opts *opts, size_t part)
{
    return (const feed_reals *)((const char *)opts + jitter_options[part].offset);
}

static int jitter_init(feed_transform *jitter)
{
    int status = feed_canvas_init(jitter);
    for (size_t part = 0; !status && part < PARTS; part++)
        status =
            feed_check_ranges(jitter_options[part].name, range_of(jitter->config.values, part));
    return status;
}

static double draw_factor(feed_rng *rng, const feed_reals *range)
{
    if (range->count == 1)
        return feed_rng_uniform(rng, fmax(1 - range->items[0], 0), 1 + range->items[0]);
    return feed_draw_between(rng, range);
}

static int jitter_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    feed_rng rng = feed_step_rng(step, row);
    size_t waiting[PARTS], left = 0;
    for (size_t part = 0; part < PARTS; part++)
        if (range_of(feed_step_opts(step), part)->count)
            waiting[left++] = part;

    feed_canvas canvas;
    int status = feed_canvas_open(&canvas, step, row, work);
    while (!status && left) {
        size_t *chosen = &waiting[feed_rng_below(&rng, left)];
        const feed_reals *range = range_of(feed_step_opts(step), *chosen);
        feed_adjustment adjustment = adjustments[*chosen];
        *chosen = waiting[--left];
        canvas.unfinished = left > 0;
        status = feed_canvas_adjust(&canvas, adjustment,
                                    adjustment == FEED_HUE ? feed_draw_around_zero(&rng, range)
                                                           : draw_factor(&rng, range));
    }
    return status;
}

const feed_transform_def feed_transform_color_jitter = {
    .entry = {FEED_KIND_TRANSFORM, "color_jitter",
              "Changes brightness, contrast, saturation and hue by random amounts, in a random "
              "order.",
              .options = jitter_options, .options_size = sizeof(jitter_opts)},
    .random = true,
    .state_size = sizeof(feed_canvas_state),
    .init = jitter_init,
    .apply = jitter_apply,
};
