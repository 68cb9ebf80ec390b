#include "sources/storage/input.h"

#include <errno.h>
#include <fnmatch.h>
#include <iconv.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "pipeline/base/array.h"
#include "sources/unpacking/unpacker.h"

enum { STAGING_SIZE = 64 << 10 };

static const char cut_short[] = "the file is cut short";

/* Bytes between two steps. Those from `start` to `end` are yet to be used. */
typedef struct {
    char *data;
    size_t start, end;
} staging;

struct feed_input {
    feed_file file;
    uint64_t offset; /* in the file */
    const char *encoding;

    const feed_unpacker *unpacker; /* NULL for a file that is not packed */
    void *unpacker_state;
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

bool feed_encoding_is_utf8(const char *encoding)
{
    return !strcasecmp(encoding, "utf-8") || !strcasecmp(encoding, "utf8");
}

int feed_encoding_check(const char *encoding)
{
    iconv_t converter;
    int status = open_converter(encoding, &converter);
    if (!status)
        iconv_close(converter);
    return status;
}

static int open_packing(feed_input *input, feed_input_settings settings)
{
    uint8_t start[FEED_SIGNATURE_SIZE] = {0};
    size_t size = FEED_MIN(sizeof start, input->file.size);
    int status = feed_file_read(&input->file, start, size, 0);
    if (status == FEED_ERR_BAD_ROW) /* a member of an archive: its reader will meet that again */
        return FEED_OK;
    if (status || (settings.is_plain && settings.is_plain(start, size)))
        return status;
    const feed_unpacker *unpacker;
    status = feed_unpacker_choose(input->file.path, start, size, settings.is_plain, &unpacker);
    if (status || !unpacker)
        return status;
    if (!(input->unpacker_state = calloc(1, unpacker->state_size)))
        return feed_fail_nomem();
    input->unpacker = unpacker;
    status = unpacker->begin(input->unpacker_state);
    input->in_frame = true;
    return status ? status : allocate(&input->packed);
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
    if (input->unpacker && input->unpacker->end)
        input->unpacker->end(input->unpacker_state);
    free(input->unpacker_state);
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

static int unpack(feed_input *input, void *data, size_t size, size_t *got)
{
    staging *packed = &input->packed;
    if (!input->in_frame) {
        while (input->unpacker->allows_zeros && waiting(packed) && !packed->data[packed->start])
            packed->start++;
        int status = waiting(packed) ? input->unpacker->begin(input->unpacker_state) : FEED_OK;
        if (status || !waiting(packed))
            return status;
    }
    feed_unpacking step = {(uint8_t *)packed->data + packed->start, waiting(packed), data,
                           FEED_MIN(size, INT_MAX)};
    int status = input->unpacker->step(input->unpacker_state, &step);
    packed->start += step.taken;
    *got = step.made;
    input->in_frame = !step.ended;
    input->damage = step.damage;
    return status;
}

static int read_unpacked(feed_input *input, void *data, size_t size, size_t *got)
{
    if (!input->unpacker)
        return read_file(input, data, size, got);
    staging *packed = &input->packed;
    int status = FEED_OK;
    for (*got = 0; !status && !*got;) {
        if (input->damage)
            return feed_fail(FEED_ERR_BAD_ROW, "the %s data is damaged (%s)", input->unpacker->name,
                             input->damage);
        if (!waiting(packed)) {
            packed->start = 0;
            status = read_file(input, packed->data, STAGING_SIZE, &packed->end);
        }
        bool dry = !waiting(packed);
        if (status || (dry && !input->in_frame))
            break;
        status = unpack(input, data, size, got);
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
    return !input->unpacker && !input->encoding;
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
