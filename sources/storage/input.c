#include "sources/storage/input.h"

#include <errno.h>
#include <fnmatch.h>
#include <iconv.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <isa-l/igzip_lib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "pipeline/base/array.h"
#include "pipeline/base/slice.h"

#define GZIP_SIGNATURE "\x1f\x8b\x08"
#define ZSTD_SIGNATURE "\x28\xb5\x2f\xfd"

enum {
    STAGING_SIZE = 64 << 10,
    SIGNATURE_SIZE = 16,
    ZSTD_WINDOW_LOG = 31, /* what `zstd --long` can write */
};

static const char cut_short[] = "the file is cut short";

/* Bytes between two steps. Those from `start` to `end` are yet to be used. */
typedef struct {
    char *data;
    size_t start, end;
} staging;

/* ISA-L unpacks about twice as fast as zlib. */
typedef struct {
    struct inflate_state inflater;
    struct isal_gzip_header header;
    bool in_body;
} gzip_state;

struct feed_input {
    feed_file file;
    uint64_t offset; /* in the file */
    const char *encoding;

    enum { PLAIN, GZIP, ZLIB, ZSTD } packing;
    gzip_state *gzip;
    z_stream zlib;
    ZSTD_DCtx *zstd;
    staging packed;
    bool in_frame;
    const char *damage; /* static, and reported once the bytes before it are out */

    iconv_t converter; /* open if there is an encoding */
    staging encoded, converted;
};

static size_t waiting(const staging *bytes)
{
    return bytes->end - bytes->start;
}

static int allocate(staging *bytes)
{
    bytes->data = malloc(STAGING_SIZE);
    return bytes->data ? FEED_OK : feed_fail_nomem();
}

static int open_converter(const char *encoding, iconv_t *out)
{
    /* iconv's own Shift JIS turns each backslash into a yen sign, which spoils JSON and paths. */
    bool japanese =
        !fnmatch("shift[-_]jis", encoding, FNM_CASEFOLD) || !strcasecmp(encoding, "sjis");
    *out = iconv_open("UTF-8", japanese ? "CP932" : encoding);
    if ((intptr_t)*out != -1)
        return FEED_OK;
    if (errno == ENOMEM)
        return feed_fail_nomem();
    return feed_fail(FEED_ERR_INVALID,
                     "encoding: '%.100s' is not known; use a name from `iconv -l`, such as utf-8, "
                     "utf-16, cp1252, latin1 or shift_jis",
                     encoding);
}

int feed_encoding_check(const char *encoding)
{
    iconv_t converter;
    int status = open_converter(encoding, &converter);
    if (!status)
        iconv_close(converter);
    return status;
}

static int refuse_other_packing(const char *path, const uint8_t *start)
{
    static const struct {
        const char *signature, *name;
        size_t offset;
    } others[] = {
        {"PK\3\4",
         "a zip archive (name what is in it, as in a.zip/*) or a workbook (save a sheet as CSV)"},
        {"\xd0\xcf\x11\xe0\xa1\xb1", "an old Office file (save a sheet as CSV)"},
        {"PAR1\x15", "a Parquet file"},
        {"\3757zXZ", "compressed with xz"},
        {"\4\"M\x18", "compressed with lz4"},
        {"1AY&SY", "compressed with bzip2", 4},
    };
    for (size_t i = 0; i < FEED_COUNT(others); i++)
        if (!memcmp(start + others[i].offset, others[i].signature, strlen(others[i].signature)))
            return feed_fail(FEED_ERR_UNSUPPORTED,
                             "%s is %s; only plain, gzip and zstd files are read", path,
                             others[i].name);
    return FEED_OK;
}

/* True if the name promises what the first bytes all but are: the signature is cut, down to
 * nothing, or has one wrong byte. The name alone proves nothing, since browsers unpack a file and
 * keep it. */
static bool lost_signature(const char *path, const char *pattern, const char *signature,
                           const uint8_t *start, size_t size)
{
    size_t length = strlen(signature), wrong = size < length;
    for (size_t i = 0; i < FEED_MIN(size, length); i++)
        wrong += start[i] != (uint8_t)signature[i];
    return wrong <= 1 && !fnmatch(pattern, path, FNM_CASEFOLD);
}

/* RFC 1950: deflate, a window that it allows, and a check of the two bytes. */
static bool begins_zlib(const uint8_t *start)
{
    return (start[0] & 0x8f) == Z_DEFLATED && feed_big_endian(start, 2) % 31 == 0;
}

static void begin_member(gzip_state *gzip)
{
    isal_inflate_init(&gzip->inflater);
    isal_gzip_header_init(&gzip->header);
    gzip->inflater.crc_flag = ISAL_GZIP_NO_HDR_VER;
    gzip->in_body = false;
}

static int open_packing(feed_input *input, feed_input_settings settings)
{
    uint8_t start[SIGNATURE_SIZE] = {0};
    size_t size = FEED_MIN(sizeof start, input->file.size);
    int status = feed_file_read(&input->file, start, size, 0);
    if (status == FEED_ERR_BAD_ROW) /* a member of an archive: its reader will meet that again */
        return FEED_OK;
    if (status || (settings.is_plain && settings.is_plain(start, size)))
        return status;
    if ((!memcmp(start, GZIP_SIGNATURE, 3) && start[3] < 0x20) ||
        lost_signature(input->file.path, "*[.t]gz", GZIP_SIGNATURE, start, size)) {
        if (!(input->gzip = malloc(sizeof *input->gzip)))
            return feed_fail_nomem();
        begin_member(input->gzip);
        input->packing = GZIP;
        if (start[3] >= 0x20) /* flags that RFC 1952 reserves, which ISA-L passes over */
            input->damage = "a header is wrong";
    } else if (settings.is_plain && begins_zlib(start)) {
        if (inflateInit(&input->zlib) != Z_OK)
            return feed_fail_nomem();
        input->packing = ZLIB;
    } else if (!memcmp(start, ZSTD_SIGNATURE, 4) ||
               lost_signature(input->file.path, "*[.t]zst", ZSTD_SIGNATURE, start, size) ||
               (start[0] >> 4 == 5 && !memcmp(start + 1, "\x2a\x4d\x18", 3))) {
        input->zstd = ZSTD_createDCtx();
        if (!input->zstd)
            return feed_fail_nomem();
        ZSTD_DCtx_setParameter(input->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG);
        input->packing = ZSTD;
    } else {
        return refuse_other_packing(input->file.path, start);
    }
    input->in_frame = true;
    return allocate(&input->packed);
}

static int open_encoding(feed_input *input, const char *encoding)
{
    int status = open_converter(encoding, &input->converter);
    if (status)
        return status;
    input->encoding = encoding;
    status = allocate(&input->encoded);
    return status ? status : allocate(&input->converted);
}

int feed_input_open(feed_store *store, const char *path, feed_input_settings settings,
                    feed_input **out)
{
    feed_input *input = malloc(sizeof *input);
    if (!input)
        return feed_fail_nomem();
    *input = (feed_input){0};
    int status = feed_file_open(&input->file, store, path);
    if (!status) {
        feed_file_expect_in_order(&input->file);
        status = open_packing(input, settings);
    }
    if (!status && settings.encoding)
        status = open_encoding(input, settings.encoding);
    if (status) {
        feed_input_close(input);
        return status;
    }
    *out = input;
    return FEED_OK;
}

void feed_input_close(feed_input *input)
{
    if (!input)
        return;
    feed_file_close(&input->file);
    if (input->packing == ZLIB)
        inflateEnd(&input->zlib);
    free(input->gzip);
    ZSTD_freeDCtx(input->zstd);
    if (input->encoding)
        iconv_close(input->converter);
    free(input->packed.data);
    free(input->encoded.data);
    free(input->converted.data);
    free(input);
}

static int read_file(feed_input *input, void *data, size_t size, size_t *got)
{
    size = FEED_MIN(size, input->file.size - input->offset);
    int status = feed_file_read(&input->file, data, size, input->offset);
    *got = status ? 0 : size;
    input->offset += *got;
    return status;
}

static int step_gzip(feed_input *input, void *data, size_t size, size_t *got)
{
    staging *packed = &input->packed;
    /* Tape and block devices pad a file with zeros, which gzip itself passes over. */
    while (!input->in_frame && waiting(packed) && !packed->data[packed->start])
        packed->start++;
    if (!input->in_frame && !waiting(packed))
        return FEED_OK;
    gzip_state *gzip = input->gzip;
    struct inflate_state *inflater = &gzip->inflater;
    inflater->next_in = (uint8_t *)packed->data + packed->start;
    inflater->avail_in = (uint32_t)waiting(packed);
    inflater->next_out = data;
    inflater->avail_out = (uint32_t)FEED_MIN(size, INT_MAX);
    int result = gzip->in_body ? ISAL_DECOMP_OK : isal_read_gzip_header(inflater, &gzip->header);
    if ((gzip->in_body = result == ISAL_DECOMP_OK))
        result = isal_inflate(inflater);
    packed->start = packed->end - inflater->avail_in;
    *got = (size_t)(inflater->next_out - (uint8_t *)data);
    input->in_frame = inflater->block_state != ISAL_BLOCK_FINISH;
    if (result < 0)
        input->damage = !gzip->in_body                      ? "a header is wrong"
                        : result == ISAL_INCORRECT_CHECKSUM ? "its checksum is wrong"
                                                            : "it cannot be decoded";
    else if (!input->in_frame)
        begin_member(gzip);
    return FEED_OK;
}

static int step_zlib(feed_input *input, void *data, size_t size, size_t *got)
{
    staging *packed = &input->packed;
    z_stream *zlib = &input->zlib;
    zlib->next_in = (Bytef *)packed->data + packed->start;
    zlib->avail_in = (uInt)waiting(packed);
    zlib->next_out = data;
    zlib->avail_out = (uInt)FEED_MIN(size, UINT_MAX);
    int result = inflate(zlib, Z_NO_FLUSH);
    packed->start = packed->end - zlib->avail_in;
    *got = (size_t)(zlib->next_out - (Bytef *)data);
    input->in_frame = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(zlib);
    else if (result == Z_MEM_ERROR)
        return feed_fail_nomem();
    else if (result != Z_OK && result != Z_BUF_ERROR)
        input->damage = zlib->msg ? zlib->msg : "it cannot be decoded";
    return FEED_OK;
}

static int step_zstd(feed_input *input, void *data, size_t size, size_t *got)
{
    ZSTD_inBuffer from = {input->packed.data, input->packed.end, input->packed.start};
    ZSTD_outBuffer to = {data, size, 0};
    size_t result = ZSTD_decompressStream(input->zstd, &to, &from);
    input->packed.start = from.pos;
    *got = to.pos;
    input->in_frame = result != 0;
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return feed_fail_nomem();
    if (ZSTD_isError(result))
        input->damage = ZSTD_getErrorName(result);
    return FEED_OK;
}

static int read_unpacked(feed_input *input, void *data, size_t size, size_t *got)
{
    if (input->packing == PLAIN)
        return read_file(input, data, size, got);
    staging *packed = &input->packed;
    int status = FEED_OK;
    for (*got = 0; !status && !*got;) {
        if (input->damage)
            return feed_fail(FEED_ERR_BAD_ROW, "the %s data is damaged (%s)",
                             input->packing == ZSTD   ? "zstd"
                             : input->packing == GZIP ? "gzip"
                                                      : "zlib",
                             input->damage);
        if (!waiting(packed)) {
            packed->start = 0;
            status = read_file(input, packed->data, STAGING_SIZE, &packed->end);
        }
        bool dry = !waiting(packed);
        if (status || (dry && !input->in_frame))
            break;
        status = (input->packing == GZIP   ? step_gzip
                  : input->packing == ZLIB ? step_zlib
                                           : step_zstd)(input, data, size, got);
        if (dry && !*got && input->in_frame && !input->damage)
            input->damage = cut_short;
    }
    return status;
}

/* Fills `converted`, which is empty, unless the file has ended. */
static int convert(feed_input *input)
{
    staging *encoded = &input->encoded, *converted = &input->converted;
    for (;;) {
        char *from = encoded->data + encoded->start, *to = converted->data;
        size_t left = waiting(encoded), room = STAGING_SIZE;
        bool invalid =
            iconv(input->converter, &from, &left, &to, &room) == (size_t)-1 && errno == EILSEQ;
        encoded->start = encoded->end - left;
        *converted = (staging){converted->data, 0, STAGING_SIZE - room};
        if (converted->end)
            return FEED_OK;

        size_t got = 0;
        *encoded = (staging){memmove(encoded->data, from, left), 0, left};
        int status = invalid
                         ? FEED_OK
                         : read_unpacked(input, encoded->data + left, STAGING_SIZE - left, &got);
        encoded->end += got;
        if (!status && !got && left)
            return feed_fail(FEED_ERR_BAD_ROW, "the text is not valid %s; is `encoding` right?",
                             input->encoding);
        if (!status && !got) { /* some encodings hold a letter back, in case an accent follows */
            iconv(input->converter, NULL, NULL, &to, &room);
            converted->end = STAGING_SIZE - room;
        }
        if (status || !got)
            return status;
    }
}

/* Reads up to `size` bytes. Only at the end is *got 0. */
static int read_some(feed_input *input, void *data, size_t size, size_t *got)
{
    if (!input->encoding)
        return read_unpacked(input, data, size, got);
    staging *converted = &input->converted;
    int status = waiting(converted) ? FEED_OK : convert(input);
    *got = FEED_MIN(size, waiting(converted));
    memcpy(data, converted->data + converted->start, *got);
    converted->start += *got;
    return status;
}

int feed_input_fill(feed_input *input, char *data, size_t capacity, size_t *size, bool *ended)
{
    int status = FEED_OK;
    while (!status && !*ended && *size < capacity) {
        size_t got = 0;
        status = read_some(input, data + *size, capacity - *size, &got);
        *size += got;
        *ended = !status && !got;
    }
    return status;
}

int feed_input_skip(feed_input *input, uint64_t size)
{
    if (feed_input_is_plain(input)) {
        if (size > input->file.size - input->offset)
            return FEED_END;
        input->offset += size;
        return FEED_OK;
    }
    staging unwanted = {0};
    int status = allocate(&unwanted);
    for (size_t got = 0; !status && size; size -= got) {
        status = read_some(input, unwanted.data, FEED_MIN(size, STAGING_SIZE), &got);
        if (!status && !got)
            status = FEED_END;
    }
    free(unwanted.data);
    return status;
}

int feed_input_read_at(const feed_input *input, void *data, size_t size, uint64_t offset)
{
    return feed_file_read(&input->file, data, size, offset);
}

int feed_input_load(feed_input *input, size_t limit, char **data, size_t *size)
{
    char *bytes = NULL;
    size_t used = 0;
    bool ended = false;
    int status = FEED_OK;
    while (!status && !ended && used < limit) {
        size_t capacity = FEED_MIN(limit, FEED_MAX(2 * used, input->file.size + 1));
        char *larger = realloc(bytes, capacity);
        bytes = larger ? larger : bytes;
        status =
            larger ? feed_input_fill(input, bytes, capacity, &used, &ended) : feed_fail_nomem();
    }
    if (status) {
        free(bytes);
        return status == FEED_ERR_BAD_ROW ? FEED_ERR_DATA : status;
    }
    *data = bytes;
    *size = used;
    return FEED_OK;
}

bool feed_input_is_plain(const feed_input *input)
{
    return input->packing == PLAIN && !input->encoding;
}

const feed_file *feed_input_file(const feed_input *input)
{
    return &input->file;
}

uint64_t feed_input_file_size(const feed_input *input)
{
    return input->file.size;
}

uint64_t feed_input_file_offset(const feed_input *input)
{
    return input->offset - waiting(&input->packed);
}

bool feed_input_is_cut_short(const feed_input *input)
{
    return input->damage == cut_short;
}
