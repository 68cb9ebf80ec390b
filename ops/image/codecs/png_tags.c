#include "ops/image/codecs/png_tags.h"

#include <stdlib.h>
#include <zlib.h>

#include "pipeline/base/array.h"

enum { SIGNATURE_SIZE = 8, CHUNK_HEAD = 8, CHUNK_TAIL = 4, MOST_TEXT = 1 << 20 };

typedef struct {
    const uint8_t *data;
    size_t size;
    bool deflated;
} text;

/* Steps past the next `count` of this byte, or to the end. */
static void pass(text *rest, int byte, int count)
{
    while (count--) {
        const uint8_t *found = memchr(rest->data, byte, rest->size);
        size_t step = found ? (size_t)(found + 1 - rest->data) : rest->size;
        rest->data += step;
        rest->size -= step;
    }
}

/* Takes the chunk's text if it has this keyword. */
static void match(const uint8_t *type, text body, const char *keyword, text *out)
{
    bool international = !memcmp(type, "iTXt", 4), zipped = !memcmp(type, "zTXt", 4);
    size_t head = strlen(keyword) + 1, flags = international ? 2 : zipped;
    if ((!flags && memcmp(type, "tEXt", 4) != 0) || body.size < head + flags ||
        memcmp(body.data, keyword, head) != 0)
        return;
    *out = (text){body.data + head + flags, body.size - head - flags,
                  zipped || (international && body.data[head])};
    if (international)
        pass(out, 0, 2); /* the language, and the keyword in it */
}

/* Leaves the text in `room`, which has MOST_TEXT bytes. What is damaged or beyond that is lost. */
static text unpacked(text packed, uint8_t *room)
{
    uLongf size = packed.deflated ? MOST_TEXT : FEED_MIN(packed.size, MOST_TEXT);
    if (packed.deflated)
        uncompress(room, &size, packed.data, packed.size);
    else
        memcpy(room, packed.data, size);
    return (text){room, size};
}

/* Three lines of heading, then hexadecimal digits. */
static void read_profile(text profile, uint8_t *room, feed_orientation_tag *tag)
{
    pass(&profile, '\n', 3);
    size_t digits = 0;
    for (size_t i = 0; i < profile.size; i++) {
        uint8_t letter = profile.data[i];
        if (letter < '0')
            continue;
        unsigned value = (letter + (letter > '9' ? 9u : 0u)) % 16;
        room[digits / 2] = (uint8_t)(digits % 2 ? room[digits / 2] * 16 + value : value);
        digits++;
    }
    feed_orientation_read_exif(tag, room, digits / 2);
}

int feed_png_find_orientation(const feed_encoded *file, feed_orientation_tag *tag)
{
    text exif = {0}, profile = {0}, xmp = {0};
    for (size_t at = SIGNATURE_SIZE; at + CHUNK_HEAD <= file->size;) {
        const uint8_t *type = file->data + at + 4;
        text body = {type + 4, feed_big_endian(file->data + at, 4)};
        if (body.size > file->size - at - CHUNK_HEAD || !memcmp(type, "IEND", 4))
            break;
        if (!memcmp(type, "eXIf", 4))
            exif = body;
        match(type, body, "exif", &exif);
        match(type, body, "Raw profile type exif", &profile);
        match(type, body, "XML:com.adobe.xmp", &xmp);
        at += CHUNK_HEAD + body.size + CHUNK_TAIL;
    }
    if (!exif.size && !profile.size && !xmp.size)
        return FEED_OK;
    uint8_t *room = malloc(MOST_TEXT);
    if (!room)
        return feed_fail_nomem();
    if (exif.size)
        feed_orientation_read_exif(tag, room, unpacked(exif, room).size);
    else if (profile.size)
        read_profile(unpacked(profile, room), room, tag);
    if (xmp.size)
        feed_orientation_read_xmp(tag, room, unpacked(xmp, room).size);
    free(room);
    return FEED_OK;
}
