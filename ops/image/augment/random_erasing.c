/* Paints over a random rectangle (Zhong et al., 2020), before or after normalize. */
#include <math.h>
#include <string.h>

#include "ops/image/augment/draws.h"
#include "ops/image/augment/planes.h"
#include "ops/image/pixels/kernels.h"

typedef struct {
    feed_column_opts columns;
    double p;
    feed_reals scale, ratio, value;
    int layout;
} erasing_opts;

static const feed_option erasing_options[] = {
    {FEED_OPTION(erasing_opts, p, REAL, "the chance that an image is touched"), .def = "0.5",
     .min = 0, .max = 1},
    {FEED_OPTION(erasing_opts, scale, REALS, "[low, high] of the share of the area that is erased"),
     .def = "0.02,0.33", .min = 0, .max = 1, .min_items = 2, .max_items = 2},
    {FEED_OPTION(erasing_opts, ratio, REALS,
                 "[low, high] of the rectangle's height over its width"),
     .def = "0.3,3.3", .min = 1e-6, .max = 1e6, .min_items = 2, .max_items = 2},
    {FEED_OPTION(erasing_opts, value, REALS,
                 "what is painted: one number, one a channel, or random, which is standard normal "
                 "noise for reals and uniform noise for uint8"),
     .def = "0", .keyword = "random", .min_items = 1},
    FEED_PLANES_LAYOUT_OPTION(erasing_opts),
    FEED_COLUMN_OPTIONS("image"),
    {0},
};

enum { ATTEMPTS = 10, NOISE_BITS = 12, NOISE_LEVELS = 1 << NOISE_BITS };

/* Looking up a random quantile is many times faster than computing a normal number. */
typedef struct {
    float quantiles[NOISE_LEVELS];
} erasing_state;

static int erasing_init(feed_transform *erasing)
{
    const erasing_opts *opts = erasing->config.values;
    erasing_state *state = erasing->state;
    for (int i = 0; opts->value.keyword && i < NOISE_LEVELS; i++)
        state->quantiles[i] = (float)feed_normal_quantile((i + 0.5) / NOISE_LEVELS);
    int status = feed_check_ranges("scale", &opts->scale);
    return status ? status : feed_check_ranges("ratio", &opts->ratio);
}

static int check_value(const feed_reals *value, const feed_planes *image)
{
    size_t channels = image->planes * image->depth;
    if (value->count > 1 && value->count != channels)
        return feed_fail(FEED_ERR_DATA, "value has %zu numbers, and the image %zu channels",
                         value->count, channels);
    for (size_t i = 0; image->value->type == FEED_UINT8 && i < value->count; i++)
        if (value->items[i] != floor(value->items[i]) || value->items[i] < 0 ||
            value->items[i] > UINT8_MAX)
            return feed_fail(FEED_ERR_DATA,
                             "a uint8 image cannot hold the value %g; give a level from 0 to 255, "
                             "or put this transform after normalize",
                             value->items[i]);
    return FEED_OK;
}

/* An empty box where the image is spared, or no draw fits in it. */
static feed_box draw_box(const erasing_opts *opts, const feed_planes *image, feed_rng *rng)
{
    if (!feed_draw_chance(rng, opts->p))
        return (feed_box){0};
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double area = (double)image->height * image->width * feed_draw_between(rng, &opts->scale);
        double ratio =
            exp(feed_rng_uniform(rng, log(opts->ratio.items[0]), log(opts->ratio.items[1])));
        feed_box box = {.height = (int)nearbyint(sqrt(area * ratio)),
                        .width = (int)nearbyint(sqrt(area / ratio))};
        if (box.height < image->height && box.width < image->width) {
            box.top = (int)feed_rng_below(rng, image->height - box.height + 1);
            box.left = (int)feed_rng_below(rng, image->width - box.width + 1);
            return box;
        }
    }
    return (feed_box){0};
}

static void paint_noise(const erasing_state *state, void *to, feed_type type, size_t count,
                        feed_rng *rng)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++, bits >>= NOISE_BITS) {
        if (i % (64 / NOISE_BITS) == 0)
            bits = feed_rng_next(rng);
        if (type == FEED_UINT8)
            ((uint8_t *)to)[i] = (uint8_t)bits;
        else
            feed_pixel_store(to, i, type, state->quantiles[bits % NOISE_LEVELS]);
    }
}

static void paint(const feed_step *step, char *to, const feed_planes *image, const feed_box *box,
                  feed_rng *rng)
{
    const feed_reals *value = &((const erasing_opts *)feed_step_opts(step))->value;
    feed_type type = image->value->type;
    size_t count = box->width * image->depth;
    for (size_t plane = 0; plane < image->planes; plane++) {
        for (int y = 0; y < box->height; y++) {
            char *line = to + feed_planes_offset(image, plane, box, y);
            if (value->keyword)
                paint_noise(step->transform->state, line, type, count, rng);
            else if (y > 0)
                memcpy(line, line - image->width * image->pixel_size,
                       box->width * image->pixel_size);
            else
                for (size_t i = 0; i < count; i++)
                    feed_number_write_real(line, type, i,
                                           value->items[(plane + i % image->depth) % value->count]);
        }
    }
}

static int erasing_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const erasing_opts *opts = feed_step_opts(step);
    feed_planes image;
    int status = feed_planes_get(row, opts->columns.column, opts->layout, &image);
    if (status || (status = check_value(&opts->value, &image)))
        return status;

    /* A spared image is copied too: a batch needs no copy only if all of its rows landed in it. */
    const feed_value *from = image.value;
    feed_value to;
    if ((status = feed_work_result(work, from->type, from->rank, from->shape, &to)))
        return status;
    memcpy(to.data, from->data, to.size);
    feed_rng rng = feed_step_rng(step, row);
    for (size_t i = 0; i < image.images; i++) {
        feed_box box = draw_box(opts, &image, &rng);
        paint(step, (char *)to.data + i * image.image_size, &image, &box, &rng);
    }
    return feed_row_put(row, feed_output_name(&opts->columns), &to);
}

const feed_transform_def feed_transform_random_erasing = {
    .entry = {FEED_KIND_TRANSFORM, "random_erasing",
              "Paints over a random rectangle, by chance. It also works after normalize, and on "
              "each image of a batch.",
              .options = erasing_options, .options_size = sizeof(erasing_opts)},
    .random = true,
    .state_size = sizeof(erasing_state),
    .init = erasing_init,
    .apply = erasing_apply,
};
