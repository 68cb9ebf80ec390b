/* rand_augment (Cubuk et al., 2020) and trivial_augment (Müller and Hutter, 2021): edits drawn from
 * one list of fourteen, with the strengths that torchvision gives them. With a `config`,
 * rand_augment is timm's instead. */
#include <inttypes.h>

#include "ops/image/policies/timm.h"

/* trivial_augment offers only `warp` and `num_magnitude_bins`. */
typedef struct {
    feed_warp_opts warp;
    int64_t num_ops, magnitude, num_magnitude_bins;
    const char *config;
} policy_opts;

#define BINS_OPTION                                                                         \
    {                                                                                       \
        FEED_OPTION(policy_opts, num_magnitude_bins, INT, "how many magnitudes there are"), \
            .def = "31", .min = 2, .max = 1 << 20                                           \
    }

static const feed_option rand_options[] = {
    {FEED_OPTION(policy_opts, num_ops, INT, "how many edits each image gets"), .def = "2", .min = 0,
     .max = FEED_MOST_EDITS},
    {FEED_OPTION(policy_opts, magnitude, INT, "their strength, below num_magnitude_bins"),
     .def = "9", .min = 0, .max = 1 << 20},
    BINS_OPTION,
    {FEED_OPTION(policy_opts, config, TEXT,
                 "timm's string, such as rand-m9-mstd0.5-inc1, in place of num_ops and the "
                 "magnitudes; it brings "
                 "timm's edits, and its defaults of interpolation: random and fill: 128")},
    FEED_WARP_OPTIONS,
    {0},
};

static const feed_option trivial_options[] = {BINS_OPTION, FEED_WARP_OPTIONS, {0}};

typedef struct {
    feed_canvas_state canvas;
    feed_timm_policy timm;
    bool fills_gray, draws_filter; /* timm's defaults */
} rand_state;

static int take_config(rand_state *state, const feed_config *config)
{
    for (const feed_option *it = rand_options; it->type == FEED_OPT_INT; it++)
        if (feed_config_given(config, it->name))
            return feed_fail(FEED_ERR_INVALID,
                             "config takes the place of %s; in config, n2 makes two edits and m9 "
                             "gives them a magnitude of 9 out of 10",
                             it->name);
    state->fills_gray = !feed_config_given(config, "fill");
    state->draws_filter = !feed_config_given(config, "interpolation");
    int status = feed_timm_parse(&state->timm, ((const policy_opts *)config->values)->config);
    return status ? feed_fail_at(status, "config") : FEED_OK;
}

static int rand_init(feed_transform *transform)
{
    const policy_opts *opts = transform->config.values;
    int status = opts->config ? take_config(transform->state, &transform->config) : FEED_OK;
    if (!status && opts->magnitude >= opts->num_magnitude_bins)
        return feed_fail(FEED_ERR_INVALID,
                         "magnitude is %" PRId64 ", and must be below num_magnitude_bins, %" PRId64,
                         opts->magnitude, opts->num_magnitude_bins);
    return status ? status : feed_canvas_init(transform);
}

static int draw_edit(feed_canvas *canvas, const policy_opts *opts, const feed_reach *reach,
                     int64_t magnitude, feed_rng *rng)
{
    feed_edit edit = (feed_edit)feed_rng_below(rng, FEED_USUAL_EDITS);
    double share = (double)magnitude / (double)(opts->num_magnitude_bins - 1);
    return feed_edit_by_share(canvas, &opts->warp, edit, reach, share, rng);
}

static int edit_as_timm(feed_canvas *canvas, const rand_state *state, feed_warp_opts warp,
                        feed_rng *rng)
{
    double gray = 128;
    if (state->fills_gray)
        warp.filled.fill = (feed_reals){&gray, 1};
    if (state->draws_filter)
        warp.interpolation = FEED_FILTER_RANDOM;
    return feed_timm_edit(&state->timm, canvas, &warp, rng);
}

static int rand_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const policy_opts *opts = feed_step_opts(step);
    feed_canvas canvas;
    feed_rng rng = feed_step_rng(step, row);
    int status = feed_canvas_open(&canvas, step, row, work);
    if (!status && opts->config)
        return edit_as_timm(&canvas, step->transform->state, opts->warp, &rng);
    feed_reach reach = feed_reach_usual(&canvas.image);
    for (int64_t left = opts->num_ops; !status && left > 0; left--) {
        canvas.unfinished = left > 1;
        status = draw_edit(&canvas, opts, &reach, opts->magnitude, &rng);
    }
    return status;
}

static int trivial_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    static const feed_reach reach = {0.99, {32, 32}, 135, 0.99, {8, 2}};
    const policy_opts *opts = feed_step_opts(step);
    feed_canvas canvas;
    int status = feed_canvas_open(&canvas, step, row, work);
    feed_rng rng = feed_step_rng(step, row);
    int64_t magnitude = (int64_t)feed_rng_below(&rng, (uint64_t)opts->num_magnitude_bins);
    return status ? status : draw_edit(&canvas, opts, &reach, magnitude, &rng);
}

const feed_transform_def feed_transform_rand_augment = {
    .entry = {FEED_KIND_TRANSFORM, "rand_augment",
              "RandAugment, torchvision's or timm's: a few random edits of shape or colour, all of "
              "one strength.",
              .options = rand_options, .options_size = sizeof(policy_opts)},
    .random = true,
    .state_size = sizeof(rand_state),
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
