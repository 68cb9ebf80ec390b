#include "sources/writers/export/image_kind.h"

#include <string.h>
#include <strings.h>

#include "pipeline/base/array.h"

#define START(pattern) pattern, sizeof(pattern) - 1

/* In a pattern, ? is any byte and _ is white space. */
static const struct {
    const char *extension, *pattern;
    size_t size;
} kinds[] = {
    {"jpg", START("\xff\xd8\xff")},
    {"png", START("\x89PNG\r\n")},
    {"webp", START("RIFF????WEBP")},
    {"gif", START("GIF8?a")},
    {"tiff", START("II*\0")},
    {"tiff", START("MM\0*")},
    {"bmp", START("BM????\0\0\0\0")},
    {"avif", START("????ftypavi")},
    {"heic", START("????ftyphei")},
    {"jp2", START("\0\0\0\fjP  ")},
    {"jxl", START("\0\0\0\fJXL ")},
    {"pbm", START("P4_")},
    {"pgm", START("P5_")},
    {"ppm", START("P6_")},
};

static bool matches(const char *pattern, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (pattern[i] == '_' ? bytes[i] != ' ' && bytes[i] != '\n' && bytes[i] != '\r'
                              : pattern[i] != '?' && pattern[i] != bytes[i])
            return false;
    return true;
}

const char *feed_image_extension(const void *bytes, size_t size)
{
    for (size_t i = 0; i < FEED_COUNT(kinds); i++)
        if (size >= kinds[i].size && matches(kinds[i].pattern, bytes, kinds[i].size))
            return kinds[i].extension;
    return NULL;
}

bool feed_is_image_extension(const char *extension)
{
    for (size_t i = 0; i < FEED_COUNT(kinds); i++)
        if (!strcasecmp(extension, kinds[i].extension))
            return true;
    return !strcasecmp(extension, "jpeg") || !strcasecmp(extension, "tif");
}
