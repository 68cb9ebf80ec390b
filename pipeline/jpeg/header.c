#include "pipeline/jpeg/header.h"

#include "pipeline/base/array.h"

enum {
    BASELINE_FRAME = 0xc0,
    EXTENDED_FRAME = 0xc1,
    CODE_TABLES = 0xc4,
    START_OF_SCAN = 0xda,
    STEP_TABLES = 0xdb,
    RESTART_INTERVAL = 0xdd,
    APP_JFIF = 0xe0,
    APP_TAGS = 0xe1,
    APP_ADOBE = 0xee,
    APP_LAST = 0xef,
    COMMENT = 0xfe,
};

/* The last two are libjpeg's limits. A place in the data is counted in bits, in 32 of them. */
enum { TABLES = 4, MOST_BYTES = 1 << 28, MOST_BLOCKS_IN_UNIT = 10, LONGEST_SIDE = 65500 };

typedef struct {
    feed_jpeg_header *header;
    const uint8_t *steps[TABLES], *dc[TABLES], *ac[TABLES];
    const uint8_t *listed; /* the frame's components: a name, a sampling and a table for each */
    bool is_jfif;
    const uint8_t *adobe;
} reading;

static feed_slice after(const char *start, size_t skipped, size_t size, feed_slice segment)
{
    return feed_slice_size(segment) > skipped && !memcmp(segment.at, start, size)
               ? (feed_slice){segment.at + skipped, segment.end}
               : (feed_slice){0};
}

feed_slice feed_jpeg_exif_in(feed_slice segment)
{
    return after("Exif", 6, 4, segment);
}

feed_slice feed_jpeg_xmp_in(feed_slice segment)
{
    static const char name[] = "http://ns.adobe.com/xap/1.0/";
    return after(name, sizeof name, sizeof name, segment);
}

static bool keep_only(feed_slice *kept, feed_slice found)
{
    if (kept->at)
        return !found.at;
    *kept = found;
    return true;
}

static bool read_steps(reading *in, const uint8_t *at, size_t size)
{
    for (size_t own; size; at += own, size -= own) {
        own = 1 + FEED_BLOCK_SIZE * (*at >> 4 ? 2 : 1);
        if (own > size || *at % 16 >= TABLES)
            return false;
        in->steps[*at % 16] = at;
    }
    return true;
}

size_t feed_jpeg_codes_size(const uint8_t *table)
{
    size_t size = FEED_LONGEST_CODE;
    for (int i = 0; i < FEED_LONGEST_CODE; i++)
        size += table[i];
    return size;
}

static bool read_codes(reading *in, const uint8_t *at, size_t size)
{
    for (size_t own; size; at += own, size -= own) {
        if (size <= FEED_LONGEST_CODE || *at >> 4 > 1 || *at % 16 >= TABLES)
            return false;
        own = 1 + feed_jpeg_codes_size(at + 1);
        if (own > size || own > 1 + FEED_LONGEST_CODE + 256)
            return false;
        (*at >> 4 ? in->ac : in->dc)[*at % 16] = at + 1;
    }
    return true;
}

static bool read_frame(reading *in, const uint8_t *at, size_t size)
{
    feed_jpeg_header *header = in->header;
    if (in->listed || size < 6 || at[0] != 8 || (at[5] != 1 && at[5] != FEED_JPEG_COMPONENTS) ||
        size != 6 + 3 * (size_t)at[5])
        return false;
    header->height = (int)feed_big_endian(at + 1, 2);
    header->width = (int)feed_big_endian(at + 3, 2);
    header->count = at[5];
    in->listed = at + 6;
    return header->height && header->width &&
           FEED_MAX(header->height, header->width) <= LONGEST_SIDE;
}

static bool read_segment(reading *in, int marker, const uint8_t *at, size_t size)
{
    feed_jpeg_header *header = in->header;
    switch (marker) {
    case BASELINE_FRAME:
    case EXTENDED_FRAME:
        return read_frame(in, at, size);
    case CODE_TABLES:
        return read_codes(in, at, size);
    case STEP_TABLES:
        return read_steps(in, at, size);
    case RESTART_INTERVAL:
        header->restart_interval = size == 2 ? (int)feed_big_endian(at, 2) : 0;
        return size == 2;
    case APP_JFIF:
        in->is_jfif |= size >= 14 && !memcmp(at, "JFIF", sizeof "JFIF");
        return true;
    case APP_TAGS:
        return keep_only(&header->exif, feed_jpeg_exif_in(feed_slice_of(at, size))) &&
               keep_only(&header->xmp, feed_jpeg_xmp_in(feed_slice_of(at, size)));
    case APP_ADOBE:
        in->adobe = size >= 12 && !memcmp(at, "Adobe", 5) ? at : in->adobe;
        return true;
    default:
        return marker == COMMENT || (marker >= APP_JFIF && marker <= APP_LAST);
    }
}

/* Three components are told from RGB by custom alone. */
static bool is_ycbcr(const reading *in)
{
    const uint8_t *name = in->listed;
    if (name[0] == name[3] || name[0] == name[6] || name[3] == name[6])
        return false;
    if (in->is_jfif)
        return true;
    return in->adobe ? in->adobe[11] == 1 : name[0] != 'R';
}

/* In a picture of a few pixels, libjpeg stretches colour in another way. */
static bool has_usual_sampling(const feed_jpeg_header *header)
{
    const feed_jpeg_component *y = header->components, *cb = y + 1, *cr = y + 2;
    return y->wide <= 2 && y->high <= 2 && cb->wide <= y->wide && cb->high <= y->high &&
           cr->wide == cb->wide && cr->high == cb->high &&
           y->wide * y->high + 2 * cb->wide * cb->high <= MOST_BLOCKS_IN_UNIT &&
           (cb->wide == y->wide || header->width > 2 * FEED_BLOCK_SIDE);
}

static bool read_scan(const reading *in, const uint8_t *at, size_t size)
{
    static const uint8_t all_coefficients[] = {0, FEED_BLOCK_SIZE - 1, 0};
    feed_jpeg_header *header = in->header;
    if (!in->listed || size != 4 + 2 * (size_t)header->count || at[0] != header->count ||
        memcmp(at + size - 3, all_coefficients, 3) != 0)
        return false;
    for (int c = 0; c < header->count; c++) {
        const uint8_t *listed = in->listed + 3 * c, *used = at + 1 + 2 * c;
        if (used[0] != listed[0] || FEED_MAX(used[1] >> 4, used[1] % 16) >= TABLES ||
            listed[2] >= TABLES)
            return false;
        feed_jpeg_component *own = &header->components[c];
        *own = (feed_jpeg_component){listed[1] >> 4, listed[1] % 16, in->steps[listed[2]],
                                     in->dc[used[1] >> 4], in->ac[used[1] % 16]};
        if (!own->steps || !own->dc || !own->ac || FEED_MIN(own->wide, own->high) < 1 ||
            FEED_MAX(own->wide, own->high) > 4)
            return false;
    }
    feed_jpeg_component *first = header->components;
    if (header->count == 1) /* its blocks come line by line, whatever it says */
        first->wide = first->high = 1;
    header->across = FEED_DIVIDE_UP(header->width, first->wide * FEED_BLOCK_SIDE);
    header->down = FEED_DIVIDE_UP(header->height, first->high * FEED_BLOCK_SIDE);
    return header->count == 1 || (is_ycbcr(in) && has_usual_sampling(header));
}

bool feed_jpeg_header_read(feed_jpeg_header *header, feed_slice file)
{
    const uint8_t *at = (const uint8_t *)file.at;
    size_t left = feed_slice_size(file);
    if (left < 2 || left > MOST_BYTES || memcmp(at, "\xff\xd8", 2) != 0)
        return false;
    *header = (feed_jpeg_header){.file = file};
    reading in = {header};
    for (size_t size = 2;;) {
        at += size;
        left -= size;
        if (left < 4 || at[0] != 0xff || (size = 2 + feed_big_endian(at + 2, 2)) < 4 || size > left)
            return false;
        if (at[1] == START_OF_SCAN) {
            header->coded = feed_slice_of(at + size, left - size);
            return read_scan(&in, at + 4, size - 4);
        }
        if (!read_segment(&in, at[1], at + 4, size - 4))
            return false;
    }
}
