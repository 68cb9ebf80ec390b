#include "ops/image/pixels/image.h"

#define FILTER_KEY UINT64_C(0x66696c746572)
#define WARP_FILTERS "nearest", "bilinear", "bicubic", "random"

const char *const feed_warp_filter_names[] = {WARP_FILTERS, NULL};
const char *const feed_filter_names[] = {WARP_FILTERS, "lanczos", "box", "hamming", NULL};

feed_rng feed_filter_draws(const feed_step *step, const feed_row *row)
{
    return (feed_rng){feed_mix(feed_step_rng(step, row).state, FILTER_KEY)};
}

feed_filter feed_filter_choose(feed_filter filter, feed_rng *draws)
{
    if (filter != FEED_FILTER_RANDOM)
        return filter;
    return feed_rng_below(draws, 2) ? FEED_FILTER_BICUBIC : FEED_FILTER_BILINEAR;
}

bool feed_filter_is_drawn(const feed_transform *transform)
{
    const char *values = transform->config.values;
    for (const feed_option *it = transform->def->entry.options; it->name; it++)
        if (it->choices == feed_filter_names)
            return *(const int *)(values + it->offset) == FEED_FILTER_RANDOM;
    return false;
}

static bool has_image_shape(const feed_value *value)
{
    return !feed_type_is_string(value->type) &&
           (value->rank == 2 || (value->rank == 3 && value->shape[2] >= 1 &&
                                 value->shape[2] <= FEED_IMAGE_MAX_CHANNELS));
}

bool feed_looks_planar(const feed_value *value)
{
    if (value->rank < 3)
        return false;
    const int64_t *shape = value->shape + value->rank - 3;
    return shape[0] <= FEED_IMAGE_MAX_CHANNELS && shape[1] > FEED_IMAGE_MAX_CHANNELS &&
           shape[2] > FEED_IMAGE_MAX_CHANNELS;
}

static const char *advice_for(const feed_row *row, const feed_value *value)
{
    if (value->type == FEED_BYTES)
        return "put decode_image first";
    if (value->type == FEED_TEXT)
        return "if it is a path, put read_file and decode_image first";
    if (row->batch_size)
        return "put this transform before batch";
    if (feed_type_is_real(value->type))
        return "put this transform before normalize";
    if (feed_looks_planar(value))
        return "its channels come first; put this transform before to_layout";
    if (value->type == FEED_UINT16)
        return "decode it with a mode other than unchanged";
    return "it needs 1 to 4 channels, as its last axis";
}

static int refuse(const feed_row *row, const feed_column *column, const char *wanted)
{
    return feed_fail(FEED_ERR_DATA, "column '%s' is %s, not %s; %s", column->name,
                     feed_value_describe(&column->value).text, wanted,
                     advice_for(row, &column->value));
}

static int look_at(const feed_column *column, feed_image *image)
{
    const feed_value *value = &column->value;
    if (!value->size || value->shape[0] > FEED_IMAGE_MAX_SIDE ||
        value->shape[1] > FEED_IMAGE_MAX_SIDE)
        return feed_fail(FEED_ERR_BAD_ROW, "column '%s' is %s; a side has 1 to %d pixels",
                         column->name, feed_value_describe(value).text, FEED_IMAGE_MAX_SIDE);
    *image = (feed_image){.data = value->data,
                          .height = (int)value->shape[0],
                          .width = (int)value->shape[1],
                          .channels = value->rank == 2 ? 1 : (int)value->shape[2],
                          .type = value->type,
                          .flat = value->rank == 2};
    return FEED_OK;
}

static int get(const feed_row *row, const char *name, bool deep, feed_image *image)
{
    feed_column *column;
    int status = feed_row_need(row, name, &column);
    if (status)
        return status;
    bool fits = column->value.type == FEED_UINT8 || (deep && column->value.type == FEED_UINT16);
    if (!fits || !has_image_shape(&column->value) || row->batch_size)
        return refuse(row, column, "one uint8[H, W, C] image");
    return look_at(column, image);
}

int feed_image_get(const feed_row *row, const char *name, feed_image *image)
{
    return get(row, name, false, image);
}

int feed_image_get_deep(const feed_row *row, const char *name, feed_image *image)
{
    return get(row, name, true, image);
}

int feed_image_check_pair(const feed_column *image, const feed_column *mask)
{
    if (!((image->mark ^ mask->mark) & FEED_MARK_TURN) ||
        !((image->mark | mask->mark) & FEED_MARK_UNASKED))
        return FEED_OK;
    const feed_column *turned = image->mark & FEED_MARK_UNASKED ? image : mask;
    return feed_fail(
        FEED_ERR_BAD_ROW,
        "'%s' has an EXIF orientation that '%s' lacks, so they may not line up; decode "
        "it with exif: false if they match as they are stored, or with exif: true if "
        "they match once it is upright",
        turned->name, (turned == image ? mask : image)->name);
}

int feed_image_get_mask(const feed_row *row, const feed_column *column, feed_image *mask)
{
    if (!has_image_shape(&column->value))
        return refuse(row, column, "a mask of shape [H, W] or [H, W, C]");
    return look_at(column, mask);
}

static int make(int (*tensor)(feed_work *, feed_type, int, const int64_t *, feed_value *),
                feed_work *work, feed_image *image, feed_value *value)
{
    const int64_t shape[] = {(int64_t)image->layers, image->height, image->width, image->channels};
    int status = tensor(work, image->type, image->flat ? 2 : 3, shape + !image->stacked, value);
    if (!status)
        image->data = value->data;
    return status;
}

int feed_image_result(feed_work *work, feed_image *image, feed_value *value)
{
    return make(feed_work_result, work, image, value);
}

int feed_image_allocate(feed_work *work, feed_image *image, feed_value *value)
{
    return make(feed_work_tensor, work, image, value);
}
