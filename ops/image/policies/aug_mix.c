/* AugMix (Hendrycks et al., 2020): a weighted sum of an image and of several chains of edits to it.
 */
#include "ops/image/augment/draws.h"
#include "ops/image/policies/edits.h"

enum { MAGNITUDES = 10, MOST_CHAINS = 100, DEEPEST_DRAWN = 3 };

typedef struct {
    feed_warp_opts warp;
    int64_t severity, mixture_width, chain_depth;
    double alpha;
    bool all_ops;
} mix_opts;

static const feed_option mix_options[] = {
    {FEED_OPTION(mix_opts, severity, INT, "magnitudes are drawn from so many of the lowest of 10"),
     .def = "3", .min = 1, .max = MAGNITUDES},
    {FEED_OPTION(mix_opts, mixture_width, INT, "how many chains of edits are mixed"), .def = "3",
     .min = 1, .max = MOST_CHAINS},
    {FEED_OPTION(mix_opts, chain_depth, INT, "the edits in a chain; below 1 it draws 1, 2 or 3"),
     .def = "-1", .min = -1, .max = 100},
    {FEED_OPTION(mix_opts, alpha, REAL,
                 "the parameter of the Dirichlet and Beta distributions of the weights"),
     .def = "1", .min = 1e-6, .max = 1e6},
    {FEED_OPTION(mix_opts, all_ops, BOOL, "also edit brightness, colour, contrast and sharpness"),
     .def = "true"},
    FEED_WARP_FILTER_OPTION("bilinear"),
    FEED_FILL_OPTIONS,
    {0},
};

/* The last four are those of `all_ops`. */
static const feed_edit edits[] = {
    FEED_EDIT_SHEAR_X,  FEED_EDIT_SHEAR_Y,    FEED_EDIT_TRANSLATE_X, FEED_EDIT_TRANSLATE_Y,
    FEED_EDIT_ROTATE,   FEED_EDIT_POSTERIZE,  FEED_EDIT_SOLARIZE,    FEED_EDIT_AUTOCONTRAST,
    FEED_EDIT_EQUALIZE, FEED_EDIT_BRIGHTNESS, FEED_EDIT_COLOR,       FEED_EDIT_CONTRAST,
    FEED_EDIT_SHARPNESS};

static int mix_init(feed_transform *transform)
{
    const mix_opts *opts = transform->config.values;
    if (feed_annotations_named(&opts->warp.filled.columns.annotations))
        return feed_fail(FEED_ERR_INVALID,
                         "it lays copies of an image over each other that are moved in different "
                         "ways, which masks, boxes and keypoints cannot follow; use rand_augment");
    return feed_canvas_init(transform);
}

static int edit_in_a_chain(feed_canvas *canvas, const mix_opts *opts, feed_rng *rng)
{
    const feed_reach reach = {
        0.3, {canvas->image.width / 3.0, canvas->image.height / 3.0}, 30, 0.9, {4, 0}};
    int64_t depth =
        opts->chain_depth > 0 ? opts->chain_depth : 1 + (int64_t)feed_rng_below(rng, DEEPEST_DRAWN);
    int status = FEED_OK;
    while (!status && depth--) {
        feed_edit edit = edits[feed_rng_below(rng, FEED_COUNT(edits) - (opts->all_ops ? 0 : 4))];
        double share = (double)feed_rng_below(rng, (uint64_t)opts->severity) / (MAGNITUDES - 1);
        status = feed_edit_by_share(canvas, &opts->warp, edit, &reach, share, rng);
    }
    return status;
}

/* The caller holds on to the canvas's image, from which each chain starts. */
static int add_chains(feed_canvas *canvas, const mix_opts *opts, feed_rng rng, float *restrict sums,
                      size_t count)
{
    const feed_image original = canvas->image;
    double weights[MOST_CHAINS], kept = feed_draw_beta(&rng, opts->alpha);
    feed_draw_dirichlet(&rng, opts->alpha, weights, (size_t)opts->mixture_width);
    for (size_t i = 0; i < count; i++)
        sums[i] = 0.5F + (float)original.data[i] * (float)kept;
    for (int64_t chain = 0; chain < opts->mixture_width; chain++) {
        canvas->image = original;
        int status = edit_in_a_chain(canvas, opts, &rng);
        if (status)
            return status;
        const uint8_t *edited = canvas->image.data;
        float weight = (float)(weights[chain] * (1 - kept));
        for (size_t i = 0; i < count; i++)
            sums[i] += (float)edited[i] * weight;
    }
    return FEED_OK;
}

static int show_sums(feed_canvas *canvas, const float *restrict sums, size_t count)
{
    feed_image to = canvas->image;
    feed_value value;
    int status = feed_canvas_prepare(canvas, &to, &value);
    if (status)
        return status;
    for (size_t i = 0; i < count; i++)
        to.data[i] = (uint8_t)sums[i];
    return feed_canvas_show(canvas, &to, &value);
}

static int mix_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    feed_canvas canvas;
    int status = feed_canvas_open(&canvas, step, row, work);
    if (status)
        return status;
    feed_value original = feed_row_column(row, canvas.output)->value, sums;
    if ((status = feed_work_tensor(work, FEED_FLOAT32, original.rank, original.shape, &sums)))
        return status;
    feed_buffer_ref(original.buffer);
    canvas.unfinished = true;
    status = add_chains(&canvas, feed_step_opts(step), feed_step_rng(step, row), sums.data,
                        original.size);
    canvas.unfinished = false;
    if (!status)
        status = show_sums(&canvas, sums.data, original.size);
    feed_buffer_unref(original.buffer);
    feed_buffer_unref(sums.buffer);
    return status;
}

const feed_transform_def feed_transform_aug_mix = {
    .entry = {FEED_KIND_TRANSFORM, "aug_mix",
              "AugMix: blends an image with several copies of it, each after a few random edits.",
              .options = mix_options, .options_size = sizeof(mix_opts)},
    .random = true,
    .state_size = sizeof(feed_canvas_state),
    .init = mix_init,
    .apply = mix_apply,
};
