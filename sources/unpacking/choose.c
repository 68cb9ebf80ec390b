/* Tells from a file's first bytes how it is packed. */
#include <fnmatch.h>

#include "pipeline/base/array.h"
#include "pipeline/base/slice.h"
#include "sources/unpacking/unpacker.h"

#ifdef FEED_WITH_XZ
#define XZ (&feed_unpacker_xz)
#else
#define XZ NULL
#endif

#ifdef FEED_WITH_BZIP2
#define BZIP2 (&feed_unpacker_bzip2)
#else
#define BZIP2 NULL
#endif

/* RFC 1952 reserves the other flags. */
static bool is_gzip(const uint8_t *start)
{
    return start[3] < 0x20;
}

/* Its signature could begin a text, so the mark of a block, or of the end, must follow. */
static bool is_bzip2(const uint8_t *start)
{
    return !memcmp(start + 4, "1AY&SY", 6) || !memcmp(start + 4, "\x17rE8P\x90", 6);
}

typedef struct {
    const char *signature, *names;
    const feed_unpacker *unpacker; /* NULL if this build lacks it */
    const char *option, *package;
    bool (*confirm)(const uint8_t *start); /* optional */
} packing;

static const packing packings[] = {
    {"\x1f\x8b\x08", "*[.t]gz", &feed_unpacker_gzip, .confirm = is_gzip},
    {"\x28\xb5\x2f\xfd", "*[.t]zst", &feed_unpacker_zstd},
    {"\x04\x22\x4d\x18", "*.lz4", &feed_unpacker_lz4},
    {"\3757zXZ", "*[.t]xz", XZ, "xz", "liblzma-dev"},
    {"BZh", "*[.t]bz2", BZIP2, "bzip2", "libbz2-dev", is_bzip2},
};

static bool has_signature(const packing *kind, const uint8_t *start)
{
    return !memcmp(start, kind->signature, strlen(kind->signature)) &&
           (!kind->confirm || kind->confirm(start));
}

/* True if the name promises what the first bytes all but are: the signature is cut, down to
 * nothing, or has one wrong byte. The name alone proves nothing, since browsers unpack a file and
 * keep it. */
static bool lost_signature(const packing *kind, const char *path, const uint8_t *start, size_t size)
{
    size_t length = strlen(kind->signature), wrong = size < length;
    for (size_t i = 0; i < FEED_MIN(size, length); i++)
        wrong += start[i] != (uint8_t)kind->signature[i];
    return wrong <= 1 && !fnmatch(kind->names, path, FNM_CASEFOLD);
}

/* RFC 1950: deflate, a window that it allows, and a check of the two bytes. */
static bool begins_zlib(const uint8_t *start)
{
    return (start[0] & 0x8f) == 8 && feed_big_endian(start, 2) % 31 == 0;
}

/* zstd and lz4 have the same frames for a program's own notes. */
static bool begins_skippable_frame(const uint8_t *start)
{
    return start[0] >> 4 == 5 && !memcmp(start + 1, "\x2a\x4d\x18", 3);
}

static int refuse_others(const char *path, const uint8_t *start)
{
    static const char *const others[][2] = {
        {"PK\3\4",
         "a zip archive (name what is in it, as in a.zip/*) or a workbook (save a sheet as CSV)"},
        {"\xd0\xcf\x11\xe0\xa1\xb1", "an old Office file (save a sheet as CSV)"},
        {"PAR1\x15", "a Parquet file (read it with the source `parquet`)"},
        {"\x02\x21\x4c\x18", "in lz4's legacy format (compress it again without -l)"},
    };
    for (size_t i = 0; i < FEED_COUNT(others); i++)
        if (!memcmp(start, others[i][0], strlen(others[i][0])))
            return feed_fail(FEED_ERR_UNSUPPORTED, "%s is %s", path, others[i][1]);
    return FEED_OK;
}

int feed_unpacker_choose(const char *path, const uint8_t start[FEED_SIGNATURE_SIZE], size_t size,
                         bool may_be_zlib, const feed_unpacker **out)
{
    *out = NULL;
    for (const packing *kind = packings; kind < packings + FEED_COUNT(packings); kind++) {
        if (!has_signature(kind, start) && !lost_signature(kind, path, start, size))
            continue;
        if (!(*out = kind->unpacker))
            return feed_fail(FEED_ERR_UNSUPPORTED,
                             "%s is compressed with %s, which this build lacks; install %s and "
                             "build again",
                             path, kind->option, kind->package);
        return FEED_OK;
    }
    if (may_be_zlib && begins_zlib(start))
        *out = &feed_unpacker_zlib;
    else if (begins_skippable_frame(start))
        *out = fnmatch("*.lz4", path, FNM_CASEFOLD) ? &feed_unpacker_zstd : &feed_unpacker_lz4;
    return *out ? FEED_OK : refuse_others(path, start);
}
