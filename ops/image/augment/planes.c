#include "ops/image/augment/planes.h"

const char *const feed_planes_layout_names[] = {"chw", "hwc", NULL};

/* The channels are the short one of the outer axes. If both are short, or neither, the layout is
 * the one that decode_image or normalize gives by default. */
static feed_planes_layout guess_layout(feed_type type, const int64_t shape[3])
{
    bool first = shape[0] <= FEED_IMAGE_MAX_CHANNELS, last = shape[2] <= FEED_IMAGE_MAX_CHANNELS;
    return (first != last ? last : type == FEED_UINT8) ? FEED_PLANES_HWC : FEED_PLANES_CHW;
}

int feed_planes_get(const feed_row *row, const char *name, int layout, feed_planes *planes)
{
    feed_column *column;
    int status = feed_row_need(row, name, &column);
    if (status)
        return status;
    const feed_value *value = &column->value;
    int batch_axes = row->batch_size > 0, rank = value->rank - batch_axes;
    bool narrow_real = feed_type_is_real(value->type) && value->type != FEED_FLOAT64;
    if ((value->type != FEED_UINT8 && !narrow_real) || rank < 2 || rank > 3)
        return feed_fail(FEED_ERR_DATA,
                         "column '%s' is %s; an image here has 2 or 3 axes, of uint8, float16, "
                         "bfloat16 or float32",
                         name, feed_value_describe(value).text);

    const int64_t *shape = value->shape + batch_axes;
    if (rank == 3 && layout == FEED_UNSET)
        layout = (int)guess_layout(value->type, shape);
    bool planar = rank == 3 && layout == FEED_PLANES_CHW;
    if (!value->size || shape[planar] > FEED_IMAGE_MAX_SIDE ||
        shape[planar + 1] > FEED_IMAGE_MAX_SIDE)
        return feed_fail(FEED_ERR_BAD_ROW, "column '%s' is %s; a side has 1 to %d pixels", name,
                         feed_value_describe(value).text, FEED_IMAGE_MAX_SIDE);
    *planes = (feed_planes){.value = value,
                            .images = batch_axes ? (size_t)value->shape[0] : 1,
                            .planes = planar ? (size_t)shape[0] : 1,
                            .height = (int)shape[planar],
                            .width = (int)shape[planar + 1],
                            .depth = rank == 3 && !planar ? (size_t)shape[2] : 1};
    planes->image_size = value->size / planes->images;
    planes->pixel_size = planes->depth * feed_type_size(value->type);
    return FEED_OK;
}
