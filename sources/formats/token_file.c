#include "sources/formats/token_file.h"

#include <inttypes.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/slice.h"
#include "sources/formats/npy_header.h"

#define NPY_MAGIC "\x93NUMPY"

/* The header of llm.c is 256 int32: one of these, a version, and the count of ids. */
enum { LLMC_UINT16 = 20240520, LLMC_UINT32 = 20240801, LLMC_COUNT_AT = 8, LLMC_HEADER = 1024 };

enum {
    SAMPLE_BYTES = 8192,
    FEWEST_TO_JUDGE = 64,
    SMALL_TOP = 32, /* the upper 16 bits of an id are below this, in a vocabulary of 2 million */
};

typedef struct {
    uint8_t bytes[SAMPLE_BYTES];
    size_t size;
} sample;

static bool is_integer(feed_type type)
{
    return type >= FEED_UINT8 && type <= FEED_INT64;
}

static int check_array(const feed_npy_header *header)
{
    const feed_npy_field *field = header->fields;
    if (header->field_count != 1 || *field->name || field->kind != FEED_NPY_NUMBER ||
        !is_integer(field->type))
        return feed_fail(FEED_ERR_DATA, "it is no plain array of integers, so it holds no ids");
    if (field->swapped || header->fortran)
        return feed_fail(FEED_ERR_UNSUPPORTED,
                         "it is big-endian or in Fortran order; save "
                         "numpy.ascontiguousarray(ids, numpy.%s) in its place",
                         feed_type_name(field->type));
    return FEED_OK;
}

/* An empty array may have any type, since its writer had no ids to learn one from. */
static int read_npy_header(const feed_set_file *file, feed_token_layout *layout)
{
    feed_npy_header header = {0};
    int status = feed_npy_header_read(&header, file);
    *layout = (feed_token_layout){FEED_UINT8, header.start};
    if (!status && header.start < feed_set_file_size(file) && !(status = check_array(&header)))
        layout->type = header.fields->type;
    feed_npy_header_free(&header);
    return status;
}

static int read_llmc_header(const sample *start, uint64_t size, feed_token_layout *layout)
{
    bool narrow = feed_little_endian(start->bytes, 4) == LLMC_UINT16;
    *layout = (feed_token_layout){narrow ? FEED_UINT16 : FEED_UINT32, LLMC_HEADER};
    uint64_t count = feed_little_endian(start->bytes + LLMC_COUNT_AT, 4);
    if (size == LLMC_HEADER + count * feed_type_size(layout->type))
        return FEED_OK;
    return feed_fail(FEED_ERR_DATA,
                     "its header counts %" PRIu64 " ids of %s, and it has %" PRIu64
                     " bytes; it is cut short or damaged",
                     count, feed_type_name(layout->type), size);
}

/* The sample is taken as groups of `group` bytes. This is the largest of their parts at `at`. */
static uint64_t largest_part(const sample *start, size_t group, size_t at, size_t width)
{
    uint64_t largest = 0;
    for (size_t i = 0; i + group <= start->size; i += group)
        largest = FEED_MAX(largest, feed_little_endian(start->bytes + i + at, width));
    return largest;
}

/* Ids of `wider` bytes that are read as several end in one that is always tiny, unlike the first.
 */
static bool splits_ids(const sample *start, size_t width, size_t wider)
{
    uint64_t top = largest_part(start, wider, wider - width, width);
    size_t count = start->size / wider, above = 0;
    for (size_t i = 0; i < count; i++)
        above += feed_little_endian(start->bytes + i * wider, width) > top;
    return count >= FEWEST_TO_JUDGE && top < SMALL_TOP && above > count / 2;
}

/* Several ids that are read as one give it an upper half that keeps changing. That of real ids does
 * so only in a large vocabulary, where it is tiny and the lower half is not. */
static bool joins_ids(const sample *start, size_t width)
{
    size_t count = start->size / width, half = width / 2, changes = 0;
    for (size_t i = 1; i < count; i++) {
        const uint8_t *upper = start->bytes + i * width + half;
        changes += memcmp(upper, upper - width, half) != 0;
    }
    bool plausible = largest_part(start, width, half, half) < SMALL_TOP &&
                     largest_part(start, width, 0, half) >= SMALL_TOP;
    return width >= 4 && count >= FEWEST_TO_JUDGE && changes > count / 2 && !plausible;
}

static int check_bare(const sample *start, uint64_t size, int dtype)
{
    if (dtype == FEED_UNSET)
        return feed_fail(FEED_ERR_INVALID,
                         "it has no header, so give the dtype that it was written "
                         "with; nanoGPT's is uint16");
    const char *name = feed_type_name((feed_type)dtype);
    size_t width = feed_type_size((feed_type)dtype);
    if (size % width)
        return feed_fail(FEED_ERR_DATA,
                         "its %" PRIu64 " bytes are no whole number of %s; it is cut short, or has "
                         "another dtype",
                         size, name);
    const char *seems = joins_ids(start, width) ? "narrower" : NULL;
    for (size_t wider = 2 * width; !seems && wider <= sizeof(int64_t); wider *= 2)
        seems = splits_ids(start, width, wider) ? "wider" : NULL;
    if (!seems)
        return FEED_OK;
    return feed_fail(FEED_ERR_DATA,
                     "its ids look %s than %s; give the dtype that it was written with, or if this "
                     "is right, save it with numpy.save",
                     seems, name);
}

int feed_token_layout_find(const feed_set_file *file, int dtype, feed_token_layout *layout)
{
    uint64_t size = feed_set_file_size(file);
    sample start = {.size = FEED_MIN(size, SAMPLE_BYTES)};
    int status = start.size ? feed_set_file_read(file, start.bytes, start.size, 0) : FEED_OK;
    if (status)
        return status;
    uint64_t magic = feed_little_endian(start.bytes, 4);
    if (!memcmp(start.bytes, NPY_MAGIC, strlen(NPY_MAGIC)))
        status = read_npy_header(file, layout);
    else if (magic == LLMC_UINT16 || magic == LLMC_UINT32)
        status = read_llmc_header(&start, size, layout);
    else if (!(status = check_bare(&start, size, dtype)))
        *layout = (feed_token_layout){(feed_type)dtype};
    if (status)
        return status;
    layout->count = (size - layout->start) / feed_type_size(layout->type);
    if (layout->count && dtype != FEED_UNSET && layout->type != (feed_type)dtype)
        return feed_fail(FEED_ERR_DATA, "its header says %s, and dtype is %s; leave dtype out",
                         feed_type_name(layout->type), feed_type_name((feed_type)dtype));
    return FEED_OK;
}
