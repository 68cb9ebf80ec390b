#include "sources/formats/tar_member.h"

#include <inttypes.h>
#include <string.h>

#include "pipeline/base/array.h"

#define LARGEST_NUMBER (UINT64_C(1) << 60)

typedef struct {
    char name[100], mode[8], owner[8], group[8], size[12], time[12], checksum[8];
    char type, link[100], magic[6], version[2], names_and_device[80], prefix[155], unused[12];
} header;

_Static_assert(sizeof(header) == FEED_TAR_BLOCK, "a header is one block");

/* Passes over the digits of a number, and stops short of one that is too large. */
static const char *scan_number(const char *at, const char *end, int base, uint64_t *number)
{
    for (*number = 0; at < end && *at >= '0' && *at < '0' + base && *number < LARGEST_NUMBER; at++)
        *number = *number * (uint64_t)base + (uint64_t)(*at - '0');
    return at;
}

/* Octal, or GNU's base 256. */
static bool read_number(const char *at, size_t size, uint64_t *number)
{
    const char *end = at + size;
    if ((uint8_t)*at == 0x80) {
        for (*number = 0; ++at<end && * number<LARGEST_NUMBER>> 8;)
            *number = *number << 8 | (uint8_t)*at;
        return at == end;
    }
    while (at < end && *at == ' ')
        at++;
    at = scan_number(at, end, 8, number);
    return at == end || !*at || *at == ' ';
}

/* Some old programs summed the bytes as signed. */
static bool checksum_fits(const header *head, bool *zeros)
{
    const uint8_t *bytes = (const uint8_t *)head;
    uint32_t sum = 0, high = 0;
    for (size_t i = 0; i < sizeof *head; i++) {
        sum += bytes[i];
        high += bytes[i] >> 7;
    }
    *zeros = !sum;
    for (size_t i = 0; i < sizeof head->checksum; i++)
        sum += (uint32_t)' ' - (uint8_t)head->checksum[i];
    uint64_t written;
    return read_number(head->checksum, sizeof head->checksum, &written) &&
           (written == sum || written == sum - 256 * high);
}

/* What headers of the types L and x say about the member after them. */
typedef struct {
    const char *name;
    size_t name_size;
    bool has_size, sparse;
    uint64_t size;
} extensions;

static bool starts_with(const char *at, const char *end, const char *prefix)
{
    return (size_t)(end - at) >= strlen(prefix) && !memcmp(at, prefix, strlen(prefix));
}

/* Each of its records is "LENGTH key=value\n". */
static bool read_pax(const char *at, const char *end, extensions *extra)
{
    while (at < end && *at) {
        uint64_t length;
        const char *key = scan_number(at, end, 10, &length) + 1;
        if (length > (uint64_t)(end - at) || length <= (uint64_t)(key - at))
            return false;
        const char *newline = (at += length) - 1;
        if (key[-1] != ' ' || *newline != '\n')
            return false;
        if (starts_with(key, newline, "path=") || starts_with(key, newline, "GNU.sparse.name=")) {
            extra->name = (const char *)memchr(key, '=', (size_t)(newline - key)) + 1;
            extra->name_size = (size_t)(newline - extra->name);
        } else if (starts_with(key, newline, "size=")) {
            extra->has_size = true;
            if (scan_number(key + strlen("size="), newline, 10, &extra->size) != newline ||
                extra->size > LARGEST_NUMBER)
                return false;
        }
        extra->sparse |= starts_with(key, newline, "GNU.sparse.");
    }
    return true;
}

static uint64_t padded(uint64_t size)
{
    return FEED_ROUND_UP(size, FEED_TAR_BLOCK);
}

static void name_member(const header *head, const extensions *extra, feed_tar_member *member)
{
    member->name = extra->name ? extra->name : head->name;
    member->name_size = extra->name ? extra->name_size : strnlen(head->name, sizeof head->name);
    if (extra->name || !*head->prefix || memcmp(head->magic, "ustar", sizeof head->magic) != 0)
        return;
    char *at = mempcpy(member->joined, head->prefix, strnlen(head->prefix, sizeof head->prefix));
    *at++ = '/';
    at = mempcpy(at, head->name, member->name_size);
    member->name = member->joined;
    member->name_size = (size_t)(at - member->joined);
}

static void describe_member(const header *head, const extensions *extra, feed_tar_member *member)
{
    name_member(head, extra, member);
    if (extra->has_size)
        member->size = extra->size;
    if (head->type >= '1' && head->type <= '6') /* links, devices and folders have no data */
        member->size = 0;
    member->end = member->start + padded(member->size);
    if (head->type == 'S' || extra->sparse)
        member->kind = FEED_TAR_SPARSE;
    else if (head->type == '1' || head->type == '2')
        member->kind = FEED_TAR_LINK;
    else if (head->type == '0' || head->type == '7' || !head->type)
        member->kind = FEED_TAR_FILE;
    else
        member->kind = FEED_TAR_OTHER;
}

/* The map of a GNU sparse file goes on in as many blocks as it needs, each flagged in the last. */
static bool pass_sparse_map(const feed_window *window, uint64_t offset, uint64_t *start)
{
    enum { FLAG_IN_HEADER = 482, FLAG_IN_MAP = 504 };
    for (uint64_t flag = offset + FLAG_IN_HEADER; window->data[flag]; *start += FEED_TAR_BLOCK) {
        if (*start + FEED_TAR_BLOCK > window->size)
            return false;
        flag = *start + FLAG_IN_MAP;
    }
    return true;
}

static int fail_header(const feed_window *window, uint64_t offset)
{
    if (window->offset + offset == 0)
        return feed_fail(FEED_ERR_BAD_ROW, "this is not a tar archive, or its start is damaged");
    return feed_fail(FEED_ERR_BAD_ROW, "the header at byte %" PRIu64 " is damaged",
                     window->offset + offset);
}

int feed_tar_member_read(const feed_window *window, uint64_t offset, feed_tar_member *member)
{
    extensions extra = {0};
    for (;; offset = member->end) {
        if (offset + FEED_TAR_BLOCK > window->size)
            return FEED_FRAME_MORE;
        const header *head = (const header *)(window->data + offset);
        member->end = member->start = offset + FEED_TAR_BLOCK;
        bool zeros;
        if (!checksum_fits(head, &zeros) ||
            !read_number(head->size, sizeof head->size, &member->size)) {
            member->kind = FEED_TAR_ZEROS;
            return zeros ? FEED_OK : fail_header(window, offset);
        }
        bool is_pax = head->type == 'x' || head->type == 'X';
        if (!is_pax && head->type != 'L' && head->type != 'K') {
            if (head->type == 'S' && !pass_sparse_map(window, offset, &member->start))
                return FEED_FRAME_MORE;
            describe_member(head, &extra, member);
            return FEED_OK;
        }
        member->end += padded(member->size);
        if (member->end > window->size)
            return FEED_FRAME_MORE;
        const char *data = window->data + member->start;
        if (head->type == 'L') {
            extra.name = data;
            extra.name_size = strnlen(data, member->size);
        } else if (is_pax && !read_pax(data, data + member->size, &extra)) {
            return fail_header(window, offset);
        }
    }
}
