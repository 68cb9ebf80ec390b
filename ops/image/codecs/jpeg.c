/* Chooses between the decoder for ordinary files and libjpeg, and turns the picture upright. */
#include "ops/image/codecs/jpeg.h"

#include "ops/image/codecs/jpeg_baseline.h"
#include "ops/image/codecs/jpeg_library.h"
#include "pipeline/base/array.h"

struct feed_jpeg {
    feed_encoded file;
    feed_jpeg_aids aids;
    feed_jpeg_facts facts;
    feed_orientation orientation;
    int channels;
    feed_libjpeg *library; /* NULL while the file passes for an ordinary one */
    feed_jpeg_header header;
    feed_baseline baseline;
};

static void release(void *jpeg)
{
    feed_baseline_destroy(&((feed_jpeg *)jpeg)->baseline);
}

static feed_jpeg_facts facts_of(const feed_jpeg_header *header, bool exif)
{
    feed_jpeg_facts facts = {header->height, header->width, header->count};
    if (exif && header->xmp.at)
        feed_orientation_read_xmp(&facts.tag, (const uint8_t *)header->xmp.at,
                                  feed_slice_size(header->xmp));
    if (exif && header->exif.at)
        feed_orientation_read_exif(&facts.tag, (const uint8_t *)header->exif.at,
                                   feed_slice_size(header->exif));
    return facts;
}

int feed_jpeg_open(const feed_encoded *file, const feed_jpeg_aids *aids, feed_jpeg **out,
                   feed_image *shape)
{
    static const int channels[] = {[FEED_MODE_RGB] = 3, [FEED_MODE_GRAY] = 1, [FEED_MODE_RGBA] = 4};
    static const char key;
    feed_jpeg *jpeg = *out = feed_work_scratch(file->work, &key, sizeof *jpeg, release);
    if (!jpeg)
        return FEED_ERR_NOMEM;
    jpeg->file = *file;
    jpeg->aids = *aids;
    jpeg->library = NULL;
    feed_jpeg_facts *facts = &jpeg->facts;
    int status = FEED_OK;
    if (feed_jpeg_header_read(&jpeg->header, feed_slice_of(file->data, file->size)))
        *facts = facts_of(&jpeg->header, file->exif);
    else if ((status = feed_libjpeg_open(file, &jpeg->library, facts)))
        return status;
    jpeg->orientation = feed_orientation_of(facts->tag);
    jpeg->channels = file->mode == FEED_MODE_UNCHANGED ? facts->components : channels[file->mode];
    bool transpose = jpeg->orientation.transpose;
    *shape = (feed_image){NULL, transpose ? facts->width : facts->height,
                          transpose ? facts->height : facts->width, jpeg->channels, FEED_UINT8};
    return feed_codec_check_size(file, shape->height, shape->width);
}

void feed_jpeg_close(feed_jpeg *jpeg)
{
    if (jpeg)
        feed_libjpeg_close(jpeg->library);
}

feed_orientation feed_jpeg_orientation(const feed_jpeg *jpeg)
{
    return jpeg->orientation;
}

void feed_jpeg_margins(const feed_jpeg *jpeg, int reduction, int *top, int *left)
{
    feed_orientation turn = jpeg->orientation;
    int height = jpeg->facts.height, width = jpeg->facts.width;
    int lines = turn.reverse_lines ? FEED_ROUND_UP(height, reduction) - height : 0;
    int columns = turn.reverse_columns ? FEED_ROUND_UP(width, reduction) - width : 0;
    *top = turn.transpose ? columns : lines;
    *left = turn.transpose ? lines : columns;
}

static feed_box transposed(const feed_jpeg *jpeg, feed_box box)
{
    return jpeg->orientation.transpose ? (feed_box){box.left, box.top, box.width, box.height} : box;
}

static feed_box reversed(const feed_jpeg *jpeg, feed_box box, int height, int width)
{
    if (jpeg->orientation.reverse_lines)
        box.top = height - box.top - box.height;
    if (jpeg->orientation.reverse_columns)
        box.left = width - box.left - box.width;
    return box;
}

static feed_scan_marks find_marks(const feed_jpeg *jpeg)
{
    const feed_jpeg_aids *aids = &jpeg->aids;
    feed_scan_marks marks = {.known = aids->marks};
    if (!marks.known.at && !aids->store)
        return marks;
    marks.key = feed_marks_key(jpeg->header.file);
    if (!marks.known.at) {
        marks.known = feed_mark_store_find(aids->store, marks.key);
        marks.wanted = feed_mark_store_has_room(aids->store);
    }
    return marks;
}

static int read_ordinary(feed_jpeg *jpeg, int reduction, feed_box box, bool is_part,
                         feed_pixels *out)
{
    feed_jpeg_scan *scan = &jpeg->baseline.scan;
    feed_scan_marks marks = is_part ? find_marks(jpeg) : (feed_scan_marks){0};
    int status = feed_jpeg_scan_open(scan, &jpeg->header, &marks, jpeg->aids.level);
    if (status || scan->turned_down)
        return status;
    out->image = (feed_image){NULL, box.height, box.width, jpeg->channels, FEED_UINT8};
    if ((status = feed_image_allocate(jpeg->file.work, &out->image, &out->value)) ||
        (status =
             feed_baseline_decode(&jpeg->baseline, reduction, box, jpeg->aids.level, &out->image)))
        return status;
    feed_slice noted = feed_jpeg_scan_finish(scan);
    return noted.at ? feed_mark_store_add(jpeg->aids.store, marks.key, noted) : FEED_OK;
}

int feed_jpeg_read(feed_jpeg *jpeg, int reduction, feed_box *box, feed_pixels *out)
{
    int height = FEED_DIVIDE_UP(jpeg->facts.height, reduction);
    int width = FEED_DIVIDE_UP(jpeg->facts.width, reduction);
    feed_box stored = reversed(jpeg, transposed(jpeg, *box), height, width);
    int status = FEED_OK;
    if (!jpeg->library) {
        bool is_part = stored.height < height || stored.width < width;
        status = read_ordinary(jpeg, reduction, stored, is_part, out);
        if (!status && jpeg->baseline.scan.turned_down) {
            feed_pixels_release(out);
            status = feed_libjpeg_open(&jpeg->file, &jpeg->library, &jpeg->facts);
        }
    }
    if (!status && jpeg->library)
        status = feed_libjpeg_read(jpeg->library, reduction, &stored, out);
    *box = transposed(jpeg, reversed(jpeg, stored, height, width));
    return status ? status : feed_pixels_orient(out, jpeg->orientation, jpeg->file.work);
}
