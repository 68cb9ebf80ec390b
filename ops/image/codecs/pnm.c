/* Netpbm's bitmaps, greymaps and pixmaps: P1 to P3 as text, and P4 to P6 as bytes. */
#include "ops/image/codecs/codec.h"

typedef struct {
    const uint8_t *at, *end;
    bool text, bitmap;
    uint32_t height, width, most; /* `most` is the level of white */
} reader;

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

static void skip_comment(reader *pnm)
{
    if (pnm->at < pnm->end && *pnm->at == '#')
        while (pnm->at < pnm->end && *pnm->at != '\n' && *pnm->at != '\r')
            pnm->at++;
}

static int read_number(reader *pnm, int max_digits, uint32_t *number)
{
    for (skip_comment(pnm); pnm->at < pnm->end && *pnm->at <= ' '; skip_comment(pnm))
        pnm->at++;
    if (pnm->at == pnm->end)
        return feed_fail_truncated("PNM");
    if (!is_digit(*pnm->at))
        return feed_fail_damaged("PNM", "something else stands where a number should");
    for (*number = 0; pnm->at < pnm->end && is_digit(*pnm->at); pnm->at++) {
        if (!max_digits--)
            return pnm->bitmap && pnm->most ? FEED_OK
                                            : feed_fail_damaged("PNM", "a number is too large");
        *number = *number * 10 + (*pnm->at - '0');
    }
    return FEED_OK;
}

static int read_header(reader *pnm)
{
    uint32_t most = 1;
    int status = read_number(pnm, 9, &pnm->width);
    if (!status)
        status = read_number(pnm, 9, &pnm->height);
    if (!status && !pnm->bitmap)
        status = read_number(pnm, 9, &most);
    if (status)
        return status;
    if (most < 1 || most > UINT16_MAX)
        return feed_fail_damaged("PNM", "its largest level is not from 1 to 65535");
    pnm->most = most;
    skip_comment(pnm);
    if (pnm->at == pnm->end)
        return feed_fail_truncated("PNM");
    pnm->at++;
    return FEED_OK;
}

static int read_sample(reader *pnm, size_t index, uint32_t *level)
{
    int status = FEED_OK;
    if (pnm->text)
        status = read_number(pnm, pnm->bitmap ? 1 : 9, level);
    else if (pnm->bitmap)
        *level = feed_packed_sample(pnm->at + index / pnm->width * ((pnm->width + 7) / 8),
                                    index % pnm->width, 1);
    else
        *level = pnm->most > 255 ? feed_big_endian(pnm->at + 2 * index, 2) : pnm->at[index];
    if (!status && *level > pnm->most)
        return feed_fail_damaged("PNM", "a level is above the largest that its header gives");
    return status;
}

/* Levels are stretched to the whole range of their type. In a bitmap, 1 is black. */
static int read_samples(reader *pnm, size_t count, const feed_image *image)
{
    if (!pnm->text && pnm->most == 255) {
        memcpy(image->data, pnm->at, count);
        return FEED_OK;
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t level = 0;
        int status = read_sample(pnm, i, &level);
        if (status)
            return status;
        if (image->type == FEED_UINT16)
            ((uint16_t *)image->data)[i] = (level * UINT16_MAX + pnm->most / 2) / pnm->most;
        else
            image->data[i] = ((level ^ pnm->bitmap) * 255 + pnm->most / 2) / pnm->most;
    }
    return FEED_OK;
}

int feed_pnm_decode(const feed_encoded *file, feed_decoded *out)
{
    int kind = file->data[1] - '0', channels = kind % 3 ? 1 : 3;
    reader pnm = {file->data + 2, file->data + file->size, kind <= 3, kind % 3 == 1};
    int status = read_header(&pnm);
    if (status || (status = feed_codec_check_size(file, pnm.height, pnm.width)))
        return status;
    size_t count = (size_t)pnm.height * pnm.width * channels;
    size_t least = pnm.text     ? count
                   : pnm.bitmap ? (size_t)pnm.height * ((pnm.width + 7) / 8)
                                : count * (pnm.most > 255 ? 2 : 1);
    if (least > (size_t)(pnm.end - pnm.at))
        return feed_fail_truncated("PNM");
    status = feed_codec_allocate(file, pnm.height, pnm.width, channels,
                                 pnm.most > 255 ? FEED_UINT16 : FEED_UINT8, out);
    return status ? status : read_samples(&pnm, count, &out->pixels.image);
}
