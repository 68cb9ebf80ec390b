/* Windows and OS/2 bitmaps: palettes with or without run lengths, and 16, 24 or 32 bits a pixel. */
#include "ops/image/codecs/codec.h"
#include "pipeline/base/array.h"

enum { FILE_HEADER_SIZE = 14, CORE_HEADER_SIZE = 12, INFO_HEADER_SIZE = 40, WITH_ALPHA_SIZE = 56 };
enum { PLAIN = 0, RUNS_OF_8 = 1, RUNS_OF_4 = 2, MASKS = 3, MASKS_WITH_ALPHA = 6 };

typedef struct {
    const feed_encoded *file;
    size_t header_size, pixels_at;
    int64_t height, width;
    bool top_down;
    int bits;
    uint32_t compression, colors, masks[4];
} bitmap;

/* A field that lies past the end of the file reads as 0. */
static uint32_t field(const bitmap *bmp, size_t at, int size)
{
    return at + size <= bmp->file->size ? feed_little_endian(bmp->file->data + at, size) : 0;
}

static void read_masks(bitmap *bmp)
{
    bool given = bmp->compression == MASKS || bmp->compression == MASKS_WITH_ALPHA;
    bool alpha = bmp->compression == MASKS_WITH_ALPHA || bmp->header_size >= WITH_ALPHA_SIZE;
    for (int c = 0; c < (given && alpha ? 4 : 3); c++)
        bmp->masks[c] = given             ? field(bmp, 54 + 4 * c, 4)
                        : bmp->bits == 16 ? 0x7c00U >> 5 * c
                                          : 0xff0000U >> 8 * c;
}

static int read_header(bitmap *bmp)
{
    bmp->pixels_at = field(bmp, 10, 4);
    bmp->header_size = field(bmp, FILE_HEADER_SIZE, 4);
    bool core = bmp->header_size == CORE_HEADER_SIZE;
    if (!core && (bmp->header_size < INFO_HEADER_SIZE || bmp->header_size > 124))
        return feed_fail_damaged("BMP", "its header has an unknown size");
    if (FEED_MAX(bmp->pixels_at, FILE_HEADER_SIZE + bmp->header_size) > bmp->file->size)
        return feed_fail_truncated("BMP");
    if (bmp->pixels_at < FILE_HEADER_SIZE + bmp->header_size)
        return feed_fail_damaged("BMP", "its pixels start inside its header");
    bmp->width = core ? (int32_t)field(bmp, 18, 2) : (int32_t)field(bmp, 18, 4);
    bmp->height = core ? (int32_t)field(bmp, 20, 2) : (int32_t)field(bmp, 22, 4);
    bmp->bits = (int)field(bmp, core ? 24 : 28, 2);
    bmp->compression = core ? PLAIN : field(bmp, 30, 4);
    bmp->colors = core ? 0 : field(bmp, 46, 4);
    bmp->top_down = bmp->height < 0;
    bmp->height = bmp->top_down ? -bmp->height : bmp->height;
    read_masks(bmp);

    int bits = bmp->bits;
    bool plain =
        bmp->compression == PLAIN && bits && (8 % bits == 0 || (bits % 8 == 0 && bits <= 32));
    bool masked = (bmp->compression == MASKS || bmp->compression == MASKS_WITH_ALPHA) &&
                  (bits == 16 || bits == 24 || bits == 32);
    if (plain || masked || (bmp->compression == RUNS_OF_8 && bits == 8) ||
        (bmp->compression == RUNS_OF_4 && bits == 4))
        return FEED_OK;
    return feed_fail(FEED_ERR_BAD_ROW,
                     "BMP with %d bits a pixel and compression %u is not supported", bits,
                     (unsigned)bmp->compression);
}

static void read_palette(const bitmap *bmp, feed_colors *colors)
{
    size_t entry_size = bmp->header_size == CORE_HEADER_SIZE ? 3 : 4;
    size_t at = FILE_HEADER_SIZE + bmp->header_size;
    colors->kind = FEED_COLORS_PALETTE;
    for (uint32_t i = 0; i < 256; i++, at += entry_size) {
        bool stored = (!bmp->colors || i < bmp->colors) && at + entry_size <= bmp->pixels_at;
        uint32_t entry = stored ? field(bmp, at, 3) : 0;
        memcpy(colors->palette[i], (uint8_t[]){entry >> 16, entry >> 8, entry, 255}, 4);
    }
}

static uint8_t *line_of(const bitmap *bmp, const feed_image *image, int64_t y)
{
    return image->data + (bmp->top_down ? y : bmp->height - 1 - y) * bmp->width * image->channels;
}

/* Stretches the bits under a mask to 0..255. */
static uint8_t masked_level(uint32_t pixel, uint32_t mask)
{
    int shift = mask ? __builtin_ctz(mask) : 0;
    uint64_t level = (pixel & mask) >> shift, most = mask >> shift;
    return (uint8_t)(most == 255 || !most ? level : level * 255 / most);
}

static void read_lines(const bitmap *bmp, size_t stride, const feed_image *image)
{
    int size = bmp->bits / 8;
    for (int y = 0; y < image->height; y++) {
        const uint8_t *in = bmp->file->data + bmp->pixels_at + y * stride;
        uint8_t *out = line_of(bmp, image, y);
        for (int x = 0; x < image->width && size <= 1; x++)
            *out++ = feed_packed_sample(in, (size_t)x, bmp->bits);
        for (int x = 0; x < image->width && size > 1; x++, in += size) {
            uint32_t pixel = feed_little_endian(in, size);
            for (int c = 0; c < image->channels; c++)
                *out++ = masked_level(pixel, bmp->masks[c]);
        }
    }
}

/* A pair of bytes is a count and the indices to repeat, or 0 and an order. */
static int read_runs(const bitmap *bmp, const feed_image *image)
{
    enum { END_OF_LINE, END_OF_PICTURE, MOVE };
    const uint8_t *at = bmp->file->data + bmp->pixels_at, *end = bmp->file->data + bmp->file->size;
    memset(image->data, 0, (size_t)(bmp->height * bmp->width));
    for (int64_t x = 0, y = 0; y < bmp->height && (y < bmp->height - 1 || x < bmp->width);) {
        if (end - at < 2)
            return feed_fail_truncated("BMP");
        int repeats = at[0], order = at[1], count = repeats ? repeats : order;
        int more = repeats || order < MOVE ? 0
                   : order == MOVE         ? 2
                                           : (count * bmp->bits + 15) / 16 * 2;
        if (end - at < 2 + more)
            return feed_fail_truncated("BMP");
        if (repeats || order > MOVE) {
            for (int i = 0; i < count && x < bmp->width; i++)
                line_of(bmp, image, y)[x++] =
                    repeats ? feed_packed_sample(at + 1, i % (8 / bmp->bits), bmp->bits)
                            : feed_packed_sample(at + 2, i, bmp->bits);
        } else if (order == END_OF_PICTURE) {
            break;
        } else {
            x = order == MOVE ? x + at[2] : 0;
            y += order == MOVE ? at[3] : 1;
        }
        at += 2 + more;
    }
    return FEED_OK;
}

int feed_bmp_decode(const feed_encoded *file, feed_decoded *out)
{
    bitmap bmp = {file};
    int status = read_header(&bmp);
    if (status || (status = feed_codec_check_size(file, bmp.height, bmp.width)))
        return status;
    bool runs = bmp.compression == RUNS_OF_8 || bmp.compression == RUNS_OF_4;
    size_t line_size = (size_t)(bmp.width * bmp.bits + 7) / 8, stride = (line_size + 3) / 4 * 4;
    if (!runs && (bmp.height - 1) * stride + line_size > file->size - bmp.pixels_at)
        return feed_fail_truncated("BMP");
    int channels = bmp.bits <= 8 ? 1 : bmp.masks[3] ? 4 : 3;
    status = feed_codec_allocate(file, bmp.height, bmp.width, channels, FEED_UINT8, out);
    if (status)
        return status;
    if (channels == 1)
        read_palette(&bmp, &out->colors);
    if (runs)
        return read_runs(&bmp, &out->pixels.image);
    read_lines(&bmp, stride, &out->pixels.image);
    return FEED_OK;
}
