/* AutoAugment (Cubuk et al., 2019): one of 25 pairs of edits that a search found for a dataset. */
#include "ops/image/augment/draws.h"
#include "ops/image/policies/edits.h"

typedef struct {
    feed_warp_opts warp;
    int policy;
} auto_opts;

static const char *const policy_names[] = {"imagenet", "cifar10", "svhn", NULL};

static const feed_option auto_options[] = {
    {FEED_OPTION(auto_opts, policy, CHOICE, "the dataset that the pairs were found for"),
     .def = "imagenet", .choices = policy_names},
    FEED_WARP_OPTIONS,
    {0},
};

enum { PAIRS = 25, HIGHEST_MAGNITUDE = 9 };

typedef struct {
    feed_edit edit;
    int magnitude;
    double chance;
} listed_edit;

// clang-format off
#define EDIT(name, chance, magnitude) {FEED_EDIT_##name, magnitude, chance}
// clang-format on

/* The tables of the paper's appendix. */
static const listed_edit policies[][PAIRS][2] = {
    /* imagenet */
    {
        {EDIT(POSTERIZE, 0.4, 8), EDIT(ROTATE, 0.6, 9)},
        {EDIT(SOLARIZE, 0.6, 5), EDIT(AUTOCONTRAST, 0.6, 0)},
        {EDIT(EQUALIZE, 0.8, 0), EDIT(EQUALIZE, 0.6, 0)},
        {EDIT(POSTERIZE, 0.6, 7), EDIT(POSTERIZE, 0.6, 6)},
        {EDIT(EQUALIZE, 0.4, 0), EDIT(SOLARIZE, 0.2, 4)},
        {EDIT(EQUALIZE, 0.4, 0), EDIT(ROTATE, 0.8, 8)},
        {EDIT(SOLARIZE, 0.6, 3), EDIT(EQUALIZE, 0.6, 0)},
        {EDIT(POSTERIZE, 0.8, 5), EDIT(EQUALIZE, 1, 0)},
        {EDIT(ROTATE, 0.2, 3), EDIT(SOLARIZE, 0.6, 8)},
        {EDIT(EQUALIZE, 0.6, 0), EDIT(POSTERIZE, 0.4, 6)},
        {EDIT(ROTATE, 0.8, 8), EDIT(COLOR, 0.4, 0)},
        {EDIT(ROTATE, 0.4, 9), EDIT(EQUALIZE, 0.6, 0)},
        {EDIT(EQUALIZE, 0, 0), EDIT(EQUALIZE, 0.8, 0)},
        {EDIT(INVERT, 0.6, 0), EDIT(EQUALIZE, 1, 0)},
        {EDIT(COLOR, 0.6, 4), EDIT(CONTRAST, 1, 8)},
        {EDIT(ROTATE, 0.8, 8), EDIT(COLOR, 1, 2)},
        {EDIT(COLOR, 0.8, 8), EDIT(SOLARIZE, 0.8, 7)},
        {EDIT(SHARPNESS, 0.4, 7), EDIT(INVERT, 0.6, 0)},
        {EDIT(SHEAR_X, 0.6, 5), EDIT(EQUALIZE, 1, 0)},
        {EDIT(COLOR, 0.4, 0), EDIT(EQUALIZE, 0.6, 0)},
        {EDIT(EQUALIZE, 0.4, 0), EDIT(SOLARIZE, 0.2, 4)},
        {EDIT(SOLARIZE, 0.6, 5), EDIT(AUTOCONTRAST, 0.6, 0)},
        {EDIT(INVERT, 0.6, 0), EDIT(EQUALIZE, 1, 0)},
        {EDIT(COLOR, 0.6, 4), EDIT(CONTRAST, 1, 8)},
        {EDIT(EQUALIZE, 0.8, 0), EDIT(EQUALIZE, 0.6, 0)},
    },
    /* cifar10 */
    {
        {EDIT(INVERT, 0.1, 0), EDIT(CONTRAST, 0.2, 6)},
        {EDIT(ROTATE, 0.7, 2), EDIT(TRANSLATE_X, 0.3, 9)},
        {EDIT(SHARPNESS, 0.8, 1), EDIT(SHARPNESS, 0.9, 3)},
        {EDIT(SHEAR_Y, 0.5, 8), EDIT(TRANSLATE_Y, 0.7, 9)},
        {EDIT(AUTOCONTRAST, 0.5, 0), EDIT(EQUALIZE, 0.9, 0)},
        {EDIT(SHEAR_Y, 0.2, 7), EDIT(POSTERIZE, 0.3, 7)},
        {EDIT(COLOR, 0.4, 3), EDIT(BRIGHTNESS, 0.6, 7)},
        {EDIT(SHARPNESS, 0.3, 9), EDIT(BRIGHTNESS, 0.7, 9)},
        {EDIT(EQUALIZE, 0.6, 0), EDIT(EQUALIZE, 0.5, 0)},
        {EDIT(CONTRAST, 0.6, 7), EDIT(SHARPNESS, 0.6, 5)},
        {EDIT(COLOR, 0.7, 7), EDIT(TRANSLATE_X, 0.5, 8)},
        {EDIT(EQUALIZE, 0.3, 0), EDIT(AUTOCONTRAST, 0.4, 0)},
        {EDIT(TRANSLATE_Y, 0.4, 3), EDIT(SHARPNESS, 0.2, 6)},
        {EDIT(BRIGHTNESS, 0.9, 6), EDIT(COLOR, 0.2, 8)},
        {EDIT(SOLARIZE, 0.5, 2), EDIT(INVERT, 0, 0)},
        {EDIT(EQUALIZE, 0.2, 0), EDIT(AUTOCONTRAST, 0.6, 0)},
        {EDIT(EQUALIZE, 0.2, 0), EDIT(EQUALIZE, 0.6, 0)},
        {EDIT(COLOR, 0.9, 9), EDIT(EQUALIZE, 0.6, 0)},
        {EDIT(AUTOCONTRAST, 0.8, 0), EDIT(SOLARIZE, 0.2, 8)},
        {EDIT(BRIGHTNESS, 0.1, 3), EDIT(COLOR, 0.7, 0)},
        {EDIT(SOLARIZE, 0.4, 5), EDIT(AUTOCONTRAST, 0.9, 0)},
        {EDIT(TRANSLATE_Y, 0.9, 9), EDIT(TRANSLATE_Y, 0.7, 9)},
        {EDIT(AUTOCONTRAST, 0.9, 0), EDIT(SOLARIZE, 0.8, 3)},
        {EDIT(EQUALIZE, 0.8, 0), EDIT(INVERT, 0.1, 0)},
        {EDIT(TRANSLATE_Y, 0.7, 9), EDIT(AUTOCONTRAST, 0.9, 0)},
    },
    /* svhn */
    {
        {EDIT(SHEAR_X, 0.9, 4), EDIT(INVERT, 0.2, 0)},
        {EDIT(SHEAR_Y, 0.9, 8), EDIT(INVERT, 0.7, 0)},
        {EDIT(EQUALIZE, 0.6, 0), EDIT(SOLARIZE, 0.6, 6)},
        {EDIT(INVERT, 0.9, 0), EDIT(EQUALIZE, 0.6, 0)},
        {EDIT(EQUALIZE, 0.6, 0), EDIT(ROTATE, 0.9, 3)},
        {EDIT(SHEAR_X, 0.9, 4), EDIT(AUTOCONTRAST, 0.8, 0)},
        {EDIT(SHEAR_Y, 0.9, 8), EDIT(INVERT, 0.4, 0)},
        {EDIT(SHEAR_Y, 0.9, 5), EDIT(SOLARIZE, 0.2, 6)},
        {EDIT(INVERT, 0.9, 0), EDIT(AUTOCONTRAST, 0.8, 0)},
        {EDIT(EQUALIZE, 0.6, 0), EDIT(ROTATE, 0.9, 3)},
        {EDIT(SHEAR_X, 0.9, 4), EDIT(SOLARIZE, 0.3, 3)},
        {EDIT(SHEAR_Y, 0.8, 8), EDIT(INVERT, 0.7, 0)},
        {EDIT(EQUALIZE, 0.9, 0), EDIT(TRANSLATE_Y, 0.6, 6)},
        {EDIT(INVERT, 0.9, 0), EDIT(EQUALIZE, 0.6, 0)},
        {EDIT(CONTRAST, 0.3, 3), EDIT(ROTATE, 0.8, 4)},
        {EDIT(INVERT, 0.8, 0), EDIT(TRANSLATE_Y, 0, 2)},
        {EDIT(SHEAR_Y, 0.7, 6), EDIT(SOLARIZE, 0.4, 8)},
        {EDIT(INVERT, 0.6, 0), EDIT(ROTATE, 0.8, 4)},
        {EDIT(SHEAR_Y, 0.3, 7), EDIT(TRANSLATE_X, 0.9, 3)},
        {EDIT(SHEAR_X, 0.1, 6), EDIT(INVERT, 0.6, 0)},
        {EDIT(SOLARIZE, 0.7, 2), EDIT(TRANSLATE_Y, 0.6, 7)},
        {EDIT(SHEAR_Y, 0.8, 4), EDIT(INVERT, 0.8, 0)},
        {EDIT(SHEAR_X, 0.7, 9), EDIT(TRANSLATE_Y, 0.8, 3)},
        {EDIT(SHEAR_Y, 0.8, 5), EDIT(AUTOCONTRAST, 0.7, 0)},
        {EDIT(SHEAR_X, 0.7, 2), EDIT(INVERT, 0.1, 0)},
    },
};

static int auto_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const auto_opts *opts = feed_step_opts(step);
    feed_canvas canvas;
    int status = feed_canvas_open(&canvas, step, row, work);
    feed_reach reach = feed_reach_usual(&canvas.image);
    feed_rng rng = feed_step_rng(step, row);
    const listed_edit *pair = policies[opts->policy][feed_rng_below(&rng, PAIRS)];
    for (const listed_edit *it = pair; !status && it < pair + 2; it++) {
        canvas.unfinished = it == pair;
        if (feed_draw_chance(&rng, it->chance))
            status = feed_edit_by_share(&canvas, &opts->warp, it->edit, &reach,
                                        (double)it->magnitude / HIGHEST_MAGNITUDE, &rng);
    }
    return status;
}

const feed_transform_def feed_transform_auto_augment = {
    .entry = {FEED_KIND_TRANSFORM, "auto_augment",
              "AutoAugment: one of 25 pairs of edits of shape or colour, each made by chance.",
              .options = auto_options, .options_size = sizeof(auto_opts)},
    .random = true,
    .state_size = sizeof(feed_canvas_state),
    .init = feed_canvas_init,
    .apply = auto_apply,
};
