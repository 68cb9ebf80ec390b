/* The last step before the model: `normalize`, and `to_layout`, which is the same without the
 * arithmetic. Each sets the format of the view before it, or else converts its column by itself. */
#include "ops/image/view.h"

enum { LAYOUT_CHW, LAYOUT_HWC };

/* to_layout leaves all but the first two unset. */
typedef struct {
    feed_column_opts columns;
    int layout, dtype;
    feed_reals mean, std;
} normalize_opts;

static const char *const layout_names[] = {"chw", "hwc", NULL};
static const char *const dtype_names[] = {"float32", "float16", "bfloat16", NULL};
static const feed_type dtypes[] = {FEED_FLOAT32, FEED_FLOAT16, FEED_BFLOAT16};

#define LAYOUT_OPTION                                                                             \
    {                                                                                             \
        FEED_OPTION(normalize_opts, layout, CHOICE, "the result's axes: channels first or last"), \
            .def = "chw", .choices = layout_names                                                 \
    }

static const feed_option normalize_options[] = {
    {FEED_OPTION(normalize_opts, mean, REALS,
                 "subtracted after uint8 is scaled to 0..1: one number, or one for each channel"),
     .def = "0", .min = -1e12, .max = 1e12, .min_items = 1},
    {FEED_OPTION(
         normalize_opts, std, REALS,
         "what the difference from the mean is divided by: one number, or one for each channel"),
     .def = "1", .min = 1e-12, .max = 1e12, .min_items = 1},
    LAYOUT_OPTION,
    {FEED_OPTION(normalize_opts, dtype, CHOICE, "the result's type"), .def = "float32",
     .choices = dtype_names},
    FEED_COLUMN_OPTIONS("image"),
    {0},
};

static const feed_option to_layout_options[] = {LAYOUT_OPTION, FEED_COLUMN_OPTIONS("image"), {0}};

static bool normalizes(const normalize_opts *opts)
{
    return opts->mean.count > 0;
}

static void find_line(const normalize_opts *opts, size_t channel, feed_type input, float *scale,
                      float *offset)
{
    double mean = opts->mean.items[channel % opts->mean.count];
    double std = opts->std.items[channel % opts->std.count];
    *scale = (float)(1 / (input == FEED_UINT8 ? 255 * std : std));
    *offset = (float)(-mean / std);
}

static int format_init(feed_transform *transform)
{
    const normalize_opts *opts = transform->config.values;
    if (opts->mean.count > 1 && opts->std.count > 1 && opts->mean.count != opts->std.count)
        return feed_fail(FEED_ERR_INVALID, "mean has %zu numbers, but std has %zu",
                         opts->mean.count, opts->std.count);
    feed_pixel_format *format = &((feed_view_state *)transform->state)->format;
    format->type = normalizes(opts) ? dtypes[opts->dtype] : FEED_UINT8;
    format->planar = opts->layout == LAYOUT_CHW;
    for (size_t c = 0; c < FEED_IMAGE_MAX_CHANNELS; c++) {
        format->scale[c] = 1;
        if (normalizes(opts))
            find_line(opts, c, FEED_UINT8, &format->scale[c], &format->offset[c]);
    }
    return FEED_OK;
}

static int check_channels(const normalize_opts *opts, size_t channels)
{
    size_t given = opts->mean.count > 1 ? opts->mean.count : opts->std.count;
    if (given <= 1 || given == channels)
        return FEED_OK;
    return feed_fail(
        FEED_ERR_DATA, "%s has %zu numbers, but the image's last axis has %zu channel%s",
        opts->mean.count > 1 ? "mean" : "std", given, channels, channels == 1 ? "" : "s");
}

static int format_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    view->format = &((const feed_view_state *)step->transform->state)->format;
    return check_channels(feed_step_opts(step), (size_t)view->source.image.channels);
}

/* Image `index` of a value, whatever its type and channel count. */
static void convert_any(const feed_step *step, const feed_value *in, size_t index, size_t pixels,
                        size_t channels, feed_value *out)
{
    const normalize_opts *opts = feed_step_opts(step);
    size_t first = index * pixels * channels, size = feed_type_size(in->type);
    for (size_t c = 0; c < channels; c++) {
        float scale = 1, offset = 0;
        if (normalizes(opts))
            find_line(opts, c, in->type, &scale, &offset);
        for (size_t i = 0; i < pixels; i++) {
            size_t from = first + i * channels + c;
            size_t to = opts->layout == LAYOUT_CHW ? first + c * pixels + i : from;
            if (normalizes(opts))
                feed_pixel_store(out->data, to, out->type,
                                 (float)feed_value_real(in, from) * scale + offset);
            else
                feed_pixel_copy((uint8_t *)out->data + to * size,
                                (const uint8_t *)in->data + from * size, size);
        }
    }
}

static int convert_value(const feed_step *step, feed_row *row, const feed_value *in,
                         feed_work *work)
{
    const normalize_opts *opts = feed_step_opts(step);
    const feed_view_state *state = step->transform->state;
    int lead = row->batch_size ? 1 : 0;
    int64_t count = lead ? in->shape[0] : 1, height = in->shape[lead], width = in->shape[lead + 1];
    int64_t channels = in->rank == lead + 3 ? in->shape[lead + 2] : 1;
    const int64_t shapes[][4] = {[LAYOUT_CHW] = {count, channels, height, width},
                                 [LAYOUT_HWC] = {count, height, width, channels}};
    feed_value out;
    int status = check_channels(opts, (size_t)channels);
    if (!status)
        status = feed_work_result(work, normalizes(opts) ? state->format.type : in->type, lead + 3,
                                  shapes[opts->layout] + 1 - lead, &out);
    if (status)
        return status;
    size_t pixels = (size_t)(height * width), elements = pixels * (size_t)channels;
    for (size_t i = 0; elements && i < (size_t)count; i++) {
        if (in->type == FEED_UINT8 && channels <= FEED_IMAGE_MAX_CHANNELS)
            state->kernels->convert((char *)out.data + i * elements * feed_type_size(out.type),
                                    pixels, (const uint8_t *)in->data + i * elements, pixels,
                                    (int)channels, &state->format);
        else
            convert_any(step, in, i, pixels, (size_t)channels, &out);
    }
    return feed_row_put(row, feed_output_name(&opts->columns), &out);
}

/* It ends a run, so it is alone in one that it starts. */
static int format_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const char *name = ((const normalize_opts *)feed_step_opts(step))->columns.column;
    feed_column *column;
    int status = feed_row_need(row, name, &column);
    if (status)
        return status;
    const feed_value *value = &column->value;
    int axes = value->rank - (row->batch_size ? 1 : 0);
    bool planar = axes == 3 && feed_looks_planar(value);
    if (!feed_type_is_string(value->type) && (axes == 2 || axes == 3) && !planar)
        return convert_value(step, row, value, work);
    return feed_fail(FEED_ERR_DATA, "column '%s' is %s, not %s of shape [H, W, C]; %s", name,
                     feed_value_describe(value).text, row->batch_size ? "images" : "an image",
                     value->type == FEED_BYTES ? "put decode_image first"
                     : planar ? "its channels come first already; one normalize or to_layout does "
                                "all of ToTensor and Normalize"
                              : "for other tensors there is scale");
}

static feed_levels normalize_levels(const feed_transform *normalize)
{
    const normalize_opts *opts = normalize->config.values;
    feed_levels levels = {.scales_bytes = true};
    for (size_t c = 0; c < FEED_LEVEL_CHANNELS; c++) {
        levels.factor[c] = opts->std.items[c % opts->std.count];
        levels.offset[c] = opts->mean.items[c % opts->mean.count];
    }
    return levels;
}

const feed_transform_def feed_transform_normalize = {
    .entry =
        {FEED_KIND_TRANSFORM, "normalize",
         "Turns an image, or a batch of them, into floats for a model: (x - mean) / std, where "
         "uint8 is first scaled to 0..1.",
         .options = normalize_options, .options_size = sizeof(normalize_opts)},
    .levels = normalize_levels,
    .apply = format_apply,
    FEED_VIEW_STEP(.init = format_init, .edit = format_edit, .ends_run = true),
};

const feed_transform_def feed_transform_to_layout = {
    .entry =
        {FEED_KIND_TRANSFORM, "to_layout",
         "Orders the axes of an image, or a batch of them, and keeps its type: for normalizing "
         "on a GPU.",
         .options = to_layout_options, .options_size = sizeof(normalize_opts)},
    .apply = format_apply,
    FEED_VIEW_STEP(.init = format_init, .edit = format_edit, .ends_run = true),
};
