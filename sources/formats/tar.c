/* WebDataset's shards: tar archives in which the files that follow each other with one key are a
 * row. The key is a file's path up to the first dot of its base name; the rest names its column. */
#include <string.h>

#include "pipeline/base/utf8.h"
#include "pipeline/parse/field.h"
#include "sources/formats/tar_keys.h"

enum { SAMPLE_LIMIT = 1 << 30, MAX_MEMBERS = 4096, END_SIZE = 2 * FEED_TAR_BLOCK };

static const feed_option tar_options[] = {
    FEED_PATHS_OPTION(feed_framed_opts),
    FEED_FRAMED_OPTIONS,
    {0},
};

/* WebDataset keeps facts about the whole shard under a first name such as __meta__. */
static bool is_metadata(const char *name, size_t size)
{
    size_t start = size > 2 && !memcmp(name, "./", 2) ? 2 : 0;
    const char *slash = memchr(name + start, '/', size - start);
    size_t end = slash ? (size_t)(slash - name) : size;
    return end - start >= 4 && !memcmp(name + start, "__", 2) && !memcmp(name + end - 2, "__", 2);
}

/* 0 for what belongs to no row: a folder, metadata, a name with no dot, and a hidden file, such as
 * the "._" ones that macOS adds. */
static size_t key_size(const feed_tar_member *member)
{
    if (member->kind >= FEED_TAR_OTHER || is_metadata(member->name, member->name_size))
        return 0;
    const char *slash = memrchr(member->name, '/', member->name_size);
    const char *base = slash ? slash + 1 : member->name;
    const char *dot = memchr(base, '.', (size_t)(member->name + member->name_size - base));
    return dot && dot > base ? (size_t)(dot - member->name) : 0;
}

static bool is_zeros(const feed_window *window, uint64_t offset)
{
    static const char zeros[FEED_TAR_BLOCK];
    return offset + sizeof zeros <= window->size &&
           !memcmp(window->data + offset, zeros, sizeof zeros);
}

/* Some writers leave old bytes, or a signature, after the end. A stretch of zeros in the middle of
 * an archive looks the same, but a header or the true end follows it. */
static int frame_leftovers(const feed_window *window, uint64_t start, feed_frame *frame)
{
    feed_tar_member member;
    bool damaged = false;
    for (uint64_t at = start; !damaged && at < window->size; at += FEED_TAR_BLOCK)
        damaged = !feed_tar_member_read(window, at, &member) && member.kind != FEED_TAR_ZEROS;
    if (!damaged && !window->last)
        return FEED_FRAME_MORE;
    if (damaged ||
        (is_zeros(window, window->size - END_SIZE) &&
         is_zeros(window, window->size - FEED_TAR_BLOCK) && start + END_SIZE <= window->size))
        return feed_tar_member_read(window, start, &member);
    frame->size = frame->end = window->size;
    return FEED_FRAME_FILLER;
}

/* Reading goes on after the zeros that end an archive, for archives that were joined. */
static int frame_end(const feed_window *window, feed_frame *frame)
{
    uint64_t size = FEED_TAR_BLOCK;
    while (is_zeros(window, size))
        size += FEED_TAR_BLOCK;
    feed_tar_member next;
    bool cut = size + FEED_TAR_BLOCK > window->size;
    if (cut && !window->last) {
        if (size <= END_SIZE)
            return FEED_FRAME_MORE;
        size -= END_SIZE;
    } else if (size >= END_SIZE && window->offset && size < window->size &&
               (cut || feed_tar_member_read(window, size, &next) < 0)) {
        return frame_leftovers(window, size, frame);
    }
    feed_tar_keys_forget(window);
    frame->size = frame->end = size;
    return FEED_FRAME_FILLER;
}

/* A row is whole only once something else begins, if only the zeros that end an archive. */
static int frame_sample(const feed_window *window, feed_frame *frame)
{
    feed_tar_member first, next;
    int status = feed_tar_member_read(window, 0, &first);
    if (status || first.kind == FEED_TAR_ZEROS)
        return status ? status : frame_end(window, frame);
    size_t key = key_size(&first);
    uint64_t end = first.end;
    for (;; end = next.end) {
        if (end > SAMPLE_LIMIT) /* for the scanner to refuse */
            break;
        if ((status = feed_tar_member_read(window, end, &next)))
            return status;
        size_t other = key_size(&next);
        if (!key || next.kind == FEED_TAR_ZEROS ||
            (other && (other != key || memcmp(first.name, next.name, key) != 0)))
            break;
    }
    frame->size = frame->end = end;
    if (!key)
        return FEED_FRAME_FILLER;
    return end > SAMPLE_LIMIT ? FEED_FRAME_RECORD : feed_tar_keys_add(window, end, key);
}

static int tar_frame(const feed_dataset *source, const void *layout, const feed_window *window,
                     feed_frame *frame)
{
    int status = frame_sample(window, frame);
    if (status != FEED_FRAME_MORE || !window->last)
        return status;
    /* Every member was followed by a block, so only zeros can have been the last. */
    if (window->offset && !window->size)
        return FEED_END;
    return feed_fail(FEED_ERR_BAD_ROW, "the archive is cut short, or is no tar archive");
}

static int put_text(feed_row *row, const char *name, feed_value *value)
{
    if (feed_utf8_valid_prefix(value->data, value->size) < value->size)
        return feed_fail(FEED_ERR_BAD_ROW, "it is not UTF-8");
    value->type = FEED_TEXT;
    return feed_row_put_shared(row, name, value);
}

static int put_class(feed_row *row, const char *name, const feed_value *value, feed_work *work)
{
    const char *text = value->data;
    size_t size = value->size;
    while (size && (text[size - 1] == '\n' || text[size - 1] == '\r'))
        size--;
    int64_t number;
    if (feed_field_read(&(feed_field){.type = FEED_INT64}, text, size, FEED_DECIMAL_POINT, &number))
        return feed_fail(FEED_ERR_BAD_ROW, "it does not hold a whole number");
    return feed_row_put_int(row, name, number, work);
}

static int column_name(const feed_tar_member *member, size_t key, const char **name,
                       feed_work *work)
{
    const char *extension = member->name + key + 1;
    size_t size = member->name_size - key - 1;
    char lower[FEED_MAX_NAME_BYTES];
    if (size > sizeof lower)
        return feed_work_name(work, extension, size, name); /* which refuses it */
    for (size_t i = 0; i < size; i++)
        lower[i] =
            (char)(extension[i] >= 'A' && extension[i] <= 'Z' ? extension[i] | 0x20 : extension[i]);
    if (size == strlen("key") && !memcmp(lower, "key", size)) /* that column is the row's key */
        return feed_work_name(work, ".key", strlen(".key"), name);
    return feed_work_name(work, lower, size, name);
}

static int put_member(const feed_tar_member *member, size_t key, const feed_value *record,
                      feed_row *row, feed_work *work)
{
    if (member->kind != FEED_TAR_FILE)
        return feed_fail(FEED_ERR_BAD_ROW, "%s",
                         member->kind == FEED_TAR_LINK
                             ? "it is a link; pack with `tar --dereference --hard-dereference`"
                             : "it is a sparse file; pack without `--sparse`");
    int status = FEED_OK;
    if (!row->count && feed_utf8_valid_prefix(member->name, key) < key)
        return feed_fail(FEED_ERR_BAD_ROW, "its name is not UTF-8");
    if (!row->count)
        status = feed_row_put_string(row, "key", FEED_TEXT, member->name, key, work);
    const char *name;
    if (status || (status = column_name(member, key, &name, work)))
        return status;
    if (row->count > MAX_MEMBERS)
        return feed_fail(FEED_ERR_BAD_ROW, "a row has %d files at most", MAX_MEMBERS);
    if (feed_row_column(row, name))
        return feed_fail(FEED_ERR_BAD_ROW, "the row has the column '%s' already", name);

    feed_value value = {.type = FEED_BYTES,
                        .data = (char *)record->data + member->start,
                        .size = member->size,
                        .buffer = record->buffer};
    const char *dot = strrchr(name, '.'), *kind = dot ? dot + 1 : name;
    bool is_class = !strcmp(kind, "cls");
    if (!is_class && strcmp(kind, "txt") != 0 && strcmp(kind, "json") != 0)
        return feed_row_put_shared(row, name, &value);
    size_t mark = feed_utf8_mark_size(value.data, value.size);
    value.data = (char *)value.data + mark;
    value.size -= mark;
    return is_class ? put_class(row, name, &value, work) : put_text(row, name, &value);
}

static int tar_parse(const feed_dataset *source, const void *layout, const feed_value *record,
                     feed_row *row, feed_work *work)
{
    const feed_window window = {record->data, record->size};
    feed_tar_member member;
    for (uint64_t at = 0; at < window.size; at = member.end) {
        if (feed_tar_member_read(&window, at, &member) || member.end > window.size)
            return feed_fail(FEED_ERR_IO, "the archive has changed since it was indexed");
        size_t key = key_size(&member);
        int status = key ? put_member(&member, key, record, row, work) : FEED_OK;
        if (status)
            return feed_fail_at(status, "%.*s", (int)member.name_size, member.name);
    }
    return FEED_OK;
}

static int tar_init(feed_dataset *source)
{
    static const feed_format format = {tar_frame, tar_parse, .record_limit = SAMPLE_LIMIT,
                                       .name_column = "key"};
    int status = feed_framed_open(source, &format);
    return status ? status : feed_framed_finish(source);
}

const feed_dataset_def feed_source_tar = {
    .entry =
        {FEED_KIND_SOURCE, "tar",
         "WebDataset's tar shards: key, and a column for each extension; cls is int64, txt and "
         "json are text, and the rest bytes.",
         .options = tar_options, .options_size = sizeof(feed_framed_opts)},
    .state_size = sizeof(feed_framed),
    .init = tar_init,
    .deinit = feed_framed_deinit,
    .source = &feed_framed_source,
    .cursor = &feed_stream_cursor,
};
