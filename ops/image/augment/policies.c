/* rand_augment (Cubuk et al., 2020) and trivial_augment (Müller and Hutter, 2021): edits drawn from
 * one list of fourteen, with the strengths that torchvision gives them. */
#include <inttypes.h>
#include <math.h>

#include "ops/image/augment/canvas.h"

typedef enum {
    IDENTITY,
    SHEAR_X,
    SHEAR_Y,
    TRANSLATE_X,
    TRANSLATE_Y,
    ROTATE,
    BRIGHTNESS,
    COLOR,
    CONTRAST,
    SHARPNESS,
    POSTERIZE,
    SOLARIZE,
    AUTOCONTRAST,
    EQUALIZE,
    EDITS
} edit;

/* How far each kind of edit goes at the highest magnitude. */
typedef struct {
    double slope, pixels[2], degrees, factor, bits_lost;
} reach;

/* trivial_augment offers only `num_magnitude_bins` of the three. */
typedef struct {
    feed_warp_opts warp;
    int64_t num_ops, magnitude, num_magnitude_bins;
} policy_opts;

#define BINS_OPTION                                                                         \
    {                                                                                       \
        FEED_OPTION(policy_opts, num_magnitude_bins, INT, "how many magnitudes there are"), \
            .def = "31", .min = 2, .max = 1 << 20                                           \
    }

static const feed_option rand_options[] = {
    {FEED_OPTION(policy_opts, num_ops, INT, "how many edits each image gets"), .def = "2", .min = 0,
     .max = 100},
    {FEED_OPTION(policy_opts, magnitude, INT, "their strength, below num_magnitude_bins"),
     .def = "9", .min = 0, .max = 1 << 20},
    BINS_OPTION,
    FEED_WARP_OPTIONS,
    {0},
};

static const feed_option trivial_options[] = {BINS_OPTION, FEED_WARP_OPTIONS, {0}};

static int move(feed_canvas *canvas, const policy_opts *opts, edit kind, const reach *most,
                double strength)
{
    feed_motion motion = feed_motion_none(canvas);
    if (kind == ROTATE) {
        motion.angle = -strength * most->degrees;
    } else if (kind >= TRANSLATE_X) {
        motion.shift[kind - TRANSLATE_X] =
            (int)(float)(strength * most->pixels[kind - TRANSLATE_X]);
    } else {
        motion.shear[kind - SHEAR_X] = atan(strength * most->slope) * 180 / M_PI;
        motion.center[0] = motion.center[1] = 0;
    }
    return feed_canvas_warp(canvas, &motion, &opts->warp);
}

static int draw_edit(feed_canvas *canvas, const policy_opts *opts, const reach *most,
                     int64_t magnitude, feed_rng *rng)
{
    edit kind = (edit)feed_rng_below(rng, EDITS);
    double size = (double)magnitude / (double)(opts->num_magnitude_bins - 1);
    double strength = feed_rng_below(rng, 2) ? size : -size, factor = 1 + strength * most->factor;
    switch (kind) {
    case IDENTITY:
        return FEED_OK;
    case BRIGHTNESS:
        return feed_canvas_adjust(canvas, FEED_BRIGHTNESS, factor);
    case COLOR:
        return feed_canvas_adjust(canvas, FEED_SATURATION, factor);
    case CONTRAST:
        return feed_canvas_adjust(canvas, FEED_CONTRAST, factor);
    case SHARPNESS:
        return feed_canvas_adjust(canvas, FEED_SHARPNESS, factor);
    case POSTERIZE:
        return feed_canvas_adjust(canvas, FEED_POSTERIZE, nearbyint(8 - size * most->bits_lost));
    case SOLARIZE:
        return feed_canvas_adjust(canvas, FEED_SOLARIZE, (float)(UINT8_MAX * (1 - size)));
    case AUTOCONTRAST:
        return feed_canvas_adjust(canvas, FEED_AUTOCONTRAST, 0);
    case EQUALIZE:
        return feed_canvas_adjust(canvas, FEED_EQUALIZE, 0);
    default:
        return move(canvas, opts, kind, most, strength);
    }
}

static int rand_init(feed_transform *transform)
{
    const policy_opts *opts = transform->config.values;
    if (opts->magnitude >= opts->num_magnitude_bins)
        return feed_fail(FEED_ERR_INVALID,
                         "magnitude is %" PRId64 ", and must be below num_magnitude_bins, %" PRId64,
                         opts->magnitude, opts->num_magnitude_bins);
    return feed_canvas_init(transform);
}

static int rand_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const policy_opts *opts = feed_step_opts(step);
    feed_canvas canvas;
    int status = feed_canvas_open(&canvas, step, row, work);
    double shift = 150.0 / 331;
    reach most = {0.3, {shift * canvas.image.width, shift * canvas.image.height}, 30, 0.9, 4};
    feed_rng rng = feed_step_rng(step, row);
    for (int64_t left = opts->num_ops; !status && left > 0; left--) {
        canvas.unfinished = left > 1;
        status = draw_edit(&canvas, opts, &most, opts->magnitude, &rng);
    }
    return status;
}

static int trivial_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    static const reach most = {0.99, {32, 32}, 135, 0.99, 6};
    const policy_opts *opts = feed_step_opts(step);
    feed_canvas canvas;
    int status = feed_canvas_open(&canvas, step, row, work);
    feed_rng rng = feed_step_rng(step, row);
    int64_t magnitude = (int64_t)feed_rng_below(&rng, (uint64_t)opts->num_magnitude_bins);
    return status ? status : draw_edit(&canvas, opts, &most, magnitude, &rng);
}

const feed_transform_def feed_transform_rand_augment = {
    .entry = {FEED_KIND_TRANSFORM, "rand_augment",
              "RandAugment: a few random edits of shape or colour, all of one strength.",
              .options = rand_options, .options_size = sizeof(policy_opts)},
    .random = true,
    .state_size = sizeof(feed_canvas_state),
    .init = rand_init,
    .apply = rand_apply,
};

const feed_transform_def feed_transform_trivial_augment = {
    .entry = {FEED_KIND_TRANSFORM, "trivial_augment",
              "TrivialAugment Wide: one random edit of shape or colour, of a random strength.",
              .options = trivial_options, .options_size = sizeof(policy_opts)},
    .random = true,
    .state_size = sizeof(feed_canvas_state),
    .init = feed_canvas_init,
    .apply = trivial_apply,
};
