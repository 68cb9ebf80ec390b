/* mixup (Zhang et al., 2018) and cutmix (Yun et al., 2019). Each image of a batch takes a share of
 * another, its partner, and its label takes the same share of that one's. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ops/image/augment/canvas.h"
#include "ops/image/augment/draws.h"
#include "ops/image/augment/planes.h"
#include "pipeline/base/array.h"

/* Only cutmix offers `layout`. */
typedef struct {
    feed_column_opts columns;
    double alpha;
    int64_t num_classes;
    const char *label;
    double label_smoothing;
    int partner, layout;
} mixing_opts;

enum { PARTNER_PREVIOUS, PARTNER_OPPOSITE };

static const char *const partner_names[] = {"previous", "opposite", NULL};

// clang-format off
#define MIXING_OPTIONS                                                                           \
    {FEED_OPTION(mixing_opts, alpha, REAL,                                                       \
                 "the share is drawn from Beta(alpha, alpha), once for each batch"),             \
     .def = "1", .min = 1e-6, .max = 1e6},                                                       \
    {FEED_OPTION(mixing_opts, num_classes, INT,                                                  \
                 "the length of a soft label; needed unless the labels are vectors already"),    \
     .min = 1, .max = 1 << 24},                                                                  \
    {FEED_OPTION(mixing_opts, label_smoothing, REAL,                                             \
                 "the share of each label that is spread evenly over all classes"),              \
     .def = "0", .max = 1},                                                                      \
    {FEED_OPTION(mixing_opts, partner, CHOICE,                                                   \
                 "the row to mix with: the one before, or as in timm the one as far from the "   \
                 "batch's other end, which suits repeat_each"),                                  \
     .def = "previous", .choices = partner_names},                                               \
    {FEED_OPTION(mixing_opts, label, TEXT,                                                       \
                 "the column of labels, which becomes float32[rows, classes]"),                  \
     .def = "label"},                                                                            \
    FEED_COLUMN_OPTIONS("image")
// clang-format on

static const feed_option mixup_options[] = {MIXING_OPTIONS, {0}};
static const feed_option cutmix_options[] = {
    MIXING_OPTIONS, FEED_PLANES_LAYOUT_OPTION(mixing_opts), {0}};

static size_t partner_of(const mixing_opts *opts, size_t index, size_t count)
{
    return opts->partner == PARTNER_OPPOSITE ? count - 1 - index : (index ? index : count) - 1;
}

static int count_classes(const mixing_opts *opts, const feed_value *labels, size_t rows,
                         int64_t *classes)
{
    if (feed_type_is_string(labels->type) || labels->rank < 1 || labels->rank > 2 ||
        labels->shape[0] != (int64_t)rows)
        return feed_fail(FEED_ERR_DATA, "column '%s' is %s, not a class or a vector for each image",
                         opts->label, feed_value_describe(labels).text);
    *classes = labels->rank == 2 ? labels->shape[1] : opts->num_classes;
    if (*classes == FEED_UNSET)
        return feed_fail(FEED_ERR_DATA, "the labels are class numbers, so num_classes is needed");
    if (opts->num_classes != FEED_UNSET && *classes != opts->num_classes)
        return feed_fail(FEED_ERR_DATA, "column '%s' is %s, but num_classes is %" PRId64,
                         opts->label, feed_value_describe(labels).text, opts->num_classes);
    for (size_t i = 0; labels->rank == 1 && i < rows; i++) {
        double label = feed_value_real(labels, i);
        if (label != floor(label) || label < 0 || label >= (double)*classes)
            return feed_fail(FEED_ERR_BAD_ROW, "the label %.15g is not a class from 0 to %" PRId64,
                             label, *classes - 1);
    }
    return FEED_OK;
}

static void add_label(float *soft, size_t classes, const feed_value *labels, size_t row,
                      float share)
{
    if (labels->rank == 1)
        soft[feed_value_int(labels, row)] += share;
    else
        for (size_t k = 0; k < classes; k++)
            soft[k] += (float)feed_value_real(labels, row * classes + k) * share;
}

static int mix_labels(const mixing_opts *opts, feed_row *row, feed_work *work, size_t rows,
                      float share)
{
    feed_column *column;
    feed_value to;
    int64_t shape[] = {(int64_t)rows, 0};
    int status = feed_row_need(row, opts->label, &column);
    if (status || (status = count_classes(opts, &column->value, rows, &shape[1])) ||
        (status = feed_work_tensor(work, FEED_FLOAT32, 2, shape, &to)))
        return status;
    float kept = (float)(1 - opts->label_smoothing);
    for (size_t i = 0, classes = (size_t)shape[1]; i < rows; i++) {
        float *soft = (float *)to.data + i * classes;
        for (size_t k = 0; k < classes; k++)
            soft[k] = (float)(opts->label_smoothing / (double)classes);
        add_label(soft, classes, &column->value, i, kept * share);
        add_label(soft, classes, &column->value, partner_of(opts, i, rows), kept * (1 - share));
    }
    return feed_row_put(row, opts->label, &to);
}

/* Each of these two is given the share that an image should keep, and returns the one it kept. */
typedef float mixer(const feed_step *step, char *to, const feed_planes *from, double share,
                    feed_rng *rng);

static float blend_images(const feed_step *step, char *to, const feed_planes *from, double share,
                          feed_rng *rng)
{
    const feed_canvas_state *state = step->transform->state;
    const char *data = from->value->data;
    feed_type type = from->value->type;
    size_t size = from->image_size;
    for (size_t i = 0; i < from->images; i++)
        state->kernels->mix(to + i * size, data + i * size,
                            data + partner_of(feed_step_opts(step), i, from->images) * size,
                            size / feed_type_size(type), type, (float)share);
    return (float)share;
}

/* A stretch of a side around a random middle, cut off where it leaves the image. */
static void draw_span(feed_rng *rng, int side, double part, int *start, int *length)
{
    int middle = (int)feed_rng_below(rng, (uint64_t)side), half = (int)(part / 2 * side);
    *start = middle - FEED_MIN(half, middle);
    *length = FEED_MIN(middle + half, side) - *start;
}

static float swap_boxes(const feed_step *step, char *to, const feed_planes *from, double share,
                        feed_rng *rng)
{
    feed_box box;
    draw_span(rng, from->width, sqrt(1 - share), &box.left, &box.width);
    draw_span(rng, from->height, sqrt(1 - share), &box.top, &box.height);
    const char *data = from->value->data;
    size_t size = from->image_size;
    for (size_t i = 0; i < from->images; i++, to += size) {
        const char *partner = data + partner_of(feed_step_opts(step), i, from->images) * size;
        memcpy(to, data + i * size, size);
        for (size_t plane = 0; plane < from->planes; plane++) {
            for (int y = 0; y < box.height; y++) {
                size_t at = feed_planes_offset(from, plane, &box, y);
                memcpy(to + at, partner + at, box.width * from->pixel_size);
            }
        }
    }
    return (float)(1 - (double)box.height * box.width / from->height / from->width);
}

static int mix_batch(const feed_step *step, feed_row *row, feed_work *work, mixer *mix_images)
{
    const mixing_opts *opts = feed_step_opts(step);
    if (!row->batch_size)
        return feed_fail(FEED_ERR_DATA,
                         "it mixes the rows of a batch; put it in a map after batch");
    feed_planes from;
    feed_value to;
    const feed_annotation_opts none = {0};
    int status = feed_annotations_check_row(step->transform, &opts->columns, &none, row);
    if (!status)
        status = feed_planes_get(row, opts->columns.column, opts->layout, &from);
    if (status || (status = feed_work_tensor(work, from.value->type, from.value->rank,
                                             from.value->shape, &to)))
        return status;
    feed_rng rng = feed_step_rng(step, row);
    double wanted = feed_draw_beta(&rng, opts->alpha);
    float kept = mix_images(step, to.data, &from, wanted, &rng);
    status = feed_row_put(row, feed_output_name(&opts->columns), &to);
    return status ? status : mix_labels(opts, row, work, from.images, kept);
}

static int mixup_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    return mix_batch(step, row, work, blend_images);
}

static int cutmix_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    return mix_batch(step, row, work, swap_boxes);
}

const feed_transform_def feed_transform_mixup = {
    .entry = {FEED_KIND_TRANSFORM, "mixup",
              "After batch: blends each image with another, and their labels into a soft one.",
              .options = mixup_options, .options_size = sizeof(mixing_opts)},
    .random = true,
    .state_size = sizeof(feed_canvas_state),
    .init = feed_canvas_init,
    .apply = mixup_apply,
};

const feed_transform_def feed_transform_cutmix = {
    .entry =
        {FEED_KIND_TRANSFORM, "cutmix",
         "After batch: gives each image a rectangle of another, and mixes their labels by area.",
         .options = cutmix_options, .options_size = sizeof(mixing_opts)},
    .random = true,
    .apply = cutmix_apply,
};
