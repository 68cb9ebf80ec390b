#include "pipeline/row/stated_size.h"

#include <inttypes.h>

static const char *const names[] = {"original_height", "original_width"};

int feed_row_put_stated_size(feed_row *row, const char *file, int64_t height, int64_t width,
                             feed_work *work)
{
    if (height && width)
        feed_row_column(row, file)->mark |= FEED_MARK_SIZE_STATED;
    int status = feed_row_put_int(row, names[0], height, work);
    return status ? status : feed_row_put_int(row, names[1], width, work);
}

static int64_t stated(const feed_row *row, const char *name, int64_t otherwise)
{
    const feed_value *side = feed_row_find(row, name);
    return side && side->type == FEED_INT64 && !side->rank ? feed_value_int(side, 0) : otherwise;
}

int feed_row_check_stated_size(const feed_row *row, const feed_column *file, int64_t height,
                               int64_t width)
{
    if (!(file->mark & FEED_MARK_SIZE_STATED))
        return FEED_OK;
    int64_t high = stated(row, names[0], height), wide = stated(row, names[1], width);
    if (high == height && wide == width)
        return FEED_OK;
    return feed_fail(
        FEED_ERR_BAD_ROW,
        "the image is %" PRId64 " wide and %" PRId64 " high, and its annotations say %" PRId64
        " and %" PRId64 "; %sif only those numbers are wrong, drop the columns %s and %s first",
        width, height, wide, high,
        high == width && wide == height ? "if it has an EXIF orientation, set exif the other way; "
                                        : "use the images that were annotated, or ",
        names[0], names[1]);
}
