/* GIF through giflib, which is stopped after the first frame. */
#include <gif_lib.h>

#include "ops/image/codecs/codec.h"
#include "pipeline/base/array.h"

typedef struct {
    const feed_encoded *file;
    size_t offset;
    bool ran_out;
    int transparent; /* the index, or NO_TRANSPARENT_COLOR */
} reader;

static int read_bytes(GifFileType *gif, GifByteType *data, int wanted)
{
    reader *state = gif->UserData;
    size_t size = FEED_MIN((size_t)wanted, state->file->size - state->offset);
    memcpy(data, state->file->data + state->offset, size);
    state->offset += size;
    state->ran_out |= size < (size_t)wanted;
    if (size || wanted != 1)
        return (int)size;
    *data = 0; /* a frame that has all its pixels may lack the empty block that ends it */
    return 1;
}

static int fail_with(const reader *state, int error)
{
    if (error == D_GIF_ERR_NOT_ENOUGH_MEM && !state->ran_out)
        return feed_fail_nomem();
    const char *detail = GifErrorString(error);
    return state->ran_out ? feed_fail_truncated("GIF")
                          : feed_fail_damaged("GIF", detail ? detail : "it has no picture");
}

static bool read_extension(GifFileType *gif, reader *state)
{
    int code;
    GifByteType *block;
    if (!DGifGetExtension(gif, &code, &block))
        return false;
    /* After its size come flags, two bytes of delay, and the index. */
    if (block && code == GRAPHICS_EXT_FUNC_CODE && block[0] >= 4 && block[1] & 1)
        state->transparent = block[4];
    while (block)
        if (!DGifGetExtensionNext(gif, &block))
            return false;
    return true;
}

/* Writers leave stray bytes between blocks, and every viewer steps over them. */
static bool next_record(GifFileType *gif, reader *state, GifRecordType *type)
{
    const feed_encoded *file = state->file;
    while (state->offset < file->size &&
           !memchr((char[]){',', '!', ';'}, file->data[state->offset], 3))
        state->offset++;
    return DGifGetRecordType(gif, type);
}

static bool find_frame(GifFileType *gif, reader *state)
{
    for (GifRecordType type; next_record(gif, state, &type);) {
        if (type == IMAGE_DESC_RECORD_TYPE)
            return DGifGetImageDesc(gif);
        if (type != EXTENSION_RECORD_TYPE || !read_extension(gif, state))
            break;
    }
    return false;
}

/* Without a table of colours, an index is a level of grey. */
static void read_palette(const GifFileType *gif, int transparent, feed_colors *colors)
{
    const ColorMapObject *map = gif->Image.ColorMap ? gif->Image.ColorMap : gif->SColorMap;
    colors->kind = FEED_COLORS_PALETTE;
    for (int i = 0; i < 256; i++) {
        uint8_t grey = map ? 0 : (uint8_t)i;
        GifColorType entry =
            map && i < map->ColorCount ? map->Colors[i] : (GifColorType){grey, grey, grey};
        memcpy(colors->palette[i],
               (uint8_t[]){entry.Red, entry.Green, entry.Blue, i == transparent ? 0 : 255}, 4);
    }
}

static int read_frame(GifFileType *gif, reader *state, feed_decoded *out)
{
    static const struct {
        int first, step;
    } passes[] = {{0, 8}, {4, 8}, {2, 4}, {1, 2}};
    if (!find_frame(gif, state))
        return fail_with(state, gif->Error);
    const GifImageDesc *frame = &gif->Image;
    int status = feed_codec_check_size(state->file, frame->Height, frame->Width);
    if (!status)
        status = feed_codec_allocate(
            state->file, FEED_MAX(gif->SHeight, frame->Top + frame->Height),
            FEED_MAX(gif->SWidth, frame->Left + frame->Width), 1, FEED_UINT8, out);
    if (status)
        return status;
    read_palette(gif, state->transparent, &out->colors);
    const feed_image *canvas = &out->pixels.image;
    memset(canvas->data, FEED_MAX(state->transparent, 0), out->pixels.value.size);
    uint8_t *corner = canvas->data + (size_t)frame->Top * canvas->width + frame->Left;
    for (size_t pass = 0; pass < (frame->Interlace ? FEED_COUNT(passes) : 1); pass++)
        for (int y = passes[pass].first; y < frame->Height;
             y += frame->Interlace ? passes[pass].step : 1)
            if (!DGifGetLine(gif, corner + (size_t)y * canvas->width, frame->Width))
                return fail_with(state, gif->Error);
    return FEED_OK;
}

int feed_gif_decode(const feed_encoded *file, feed_decoded *out)
{
    reader state = {file, .transparent = NO_TRANSPARENT_COLOR};
    int error = 0;
    GifFileType *gif = DGifOpen(&state, read_bytes, &error);
    if (!gif)
        return fail_with(&state, error);
    int status = read_frame(gif, &state, out);
    DGifCloseFile(gif, &error);
    return status;
}
