/* WebDataset's shards: a file for each column, named by the row's key and an extension that tells
 * readers how to decode it. Headers are ustar's, with a PAX record for a long name. */
#include <stddef.h>
#include <stdio.h>
#include <strings.h>

#include "sources/formats/tar_member.h"
#include "sources/writers/export/arrays.h"
#include "sources/writers/export/format.h"
#include "sources/writers/export/image_kind.h"
#include "sources/writers/export/json_cells.h"

enum { END_SIZE = 2 * FEED_TAR_BLOCK };

typedef struct {
    char name[100], mode[8], user[8], group[8], size[12], time[12], checksum[8], kind;
    char link[100], magic[6], version[2], rest[247];
} tar_header;

_Static_assert(sizeof(tar_header) == FEED_TAR_BLOCK, "a header is one block");

static const char zeros[END_SIZE];

typedef struct {
    feed_text last_key; /* the generator's */
} tar_state;

static bool find_key(feed_slice row, feed_table_columns columns, feed_cell *key)
{
    return (feed_cell_find(row, columns, "__key__", key) ||
            feed_cell_find(row, columns, "key", key)) &&
           key->value.type == FEED_TEXT && !key->value.rank && !key->is_json;
}

/* Readers end a key at the first dot of its base name and pass over names such as __meta__, and a
 * tar program would follow a path out of its folder. */
static bool is_good_key(const char *key, size_t size)
{
    const char *slash = memrchr(key, '/', size), *base = slash ? slash + 1 : key;
    size_t base_size = (size_t)(key + size - base), top = size > 2 && !memcmp(key, "./", 2) ? 2 : 0;
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)key[i] < ' ' ||
            ((!i || key[i - 1] == '/') && size - i > 2 && !memcmp(key + i, "../", 3)))
            return false;
    return base_size && *key != '/' && !memchr(base, '.', base_size) &&
           (size < top + 2 || memcmp(key + top, "__", 2) != 0);
}

static int inspect_key(feed_export *job, feed_slice row)
{
    feed_text *last = &((tar_state *)job->state)->last_key;
    feed_cell cell;
    if (!find_key(row, (feed_table_columns){job->table.columns, job->table.count}, &cell))
        return FEED_OK;
    const char *key = cell.value.data;
    size_t size = cell.value.size;
    bool good = is_good_key(key, size);
    if (!good || (size == last->size && !memcmp(key, last->data, size)))
        return feed_fail(FEED_ERR_DATA,
                         "its key '%.*s' %s; rename that column, and the rows are numbered",
                         (int)FEED_MIN(size, 200), key,
                         good ? "is that of the row before, so a reader would join them"
                              : "is no relative path whose last part is free of dots");
    last->size = 0;
    feed_text_append(last, key, size);
    return last->failed ? feed_fail_nomem() : FEED_OK;
}

static void close_tar(feed_export *job)
{
    feed_text_free(&((tar_state *)job->state)->last_key);
}

/* Gives the block at `start` its header for what follows it, and pads that. */
static int end_member(feed_text *out, size_t start, const char *name, char kind)
{
    if (out->failed)
        return feed_fail_nomem();
    size_t size = out->size - start - FEED_TAR_BLOCK;
    tar_header header = {.mode = "0000644",
                         .user = "0000000",
                         .group = "0000000",
                         .time = "00000000000",
                         .kind = kind,
                         .magic = "ustar",
                         .version = {'0', '0'}};
    memcpy(header.name, name, strnlen(name, sizeof header.name));
    if (size >> 33)
        return feed_fail(FEED_ERR_DATA, "its file would be larger than 8 GiB");
    snprintf(header.size, sizeof header.size, "%011zo", size);
    memset(header.checksum, ' ', sizeof header.checksum);
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const unsigned char *)&header)[i];
    snprintf(header.checksum, sizeof header.checksum, "%06o", sum);
    memcpy(out->data + start, &header, sizeof header);
    feed_text_append(out, zeros, FEED_ROUND_UP(size, FEED_TAR_BLOCK) - size);
    return FEED_OK;
}

static size_t begin_member(feed_text *out)
{
    size_t start = out->size;
    feed_text_append(out, zeros, FEED_TAR_BLOCK);
    return start;
}

/* The record's length counts its own digits. */
static int add_long_name(feed_text *out, const char *name)
{
    size_t start = begin_member(out), rest = strlen(" path=\n") + strlen(name), length = rest;
    while (length != rest + (size_t)snprintf(NULL, 0, "%zu", length))
        length++;
    feed_text_add(out, "%zu path=%s\n", length, name);
    return end_member(out, start, "PaxHeader", 'x');
}

/* NULL for bytes of no known kind. */
static const char *extension_of(const feed_cell *cell)
{
    const feed_value *value = &cell->value;
    if (cell->is_json || (value->rank && feed_type_is_string(value->type)))
        return "json";
    if (feed_type_is_string(value->type))
        return value->type == FEED_TEXT ? "txt" : feed_image_extension(value->data, value->size);
    if (value->rank)
        return "npy";
    bool whole = value->type != FEED_BOOL && value->type != FEED_UINT64;
    return whole && !feed_type_is_real(value->type) ? "cls" : "json";
}

/* A column that was read from a tar file has its extension already. */
static bool has_extension(const char *column, const char *extension)
{
    const char *dot = strrchr(column, '.'), *last = dot ? dot + 1 : column;
    if (!extension || !strcasecmp(last, extension))
        return true;
    if (feed_is_image_extension(extension))
        return feed_is_image_extension(last);
    return !strcmp(extension, "txt") && !strcasecmp(last, "json");
}

static void add_suffix(feed_text *name, const char *column, const feed_cell *cell)
{
    const char *extension = extension_of(cell);
    if (has_extension(column, extension))
        feed_text_add(name, ".%s", column);
    else if ((!strcmp(column, "image") && feed_is_image_extension(extension)) ||
             (!strcmp(column, "label") && !strcmp(extension, "cls")) ||
             (!strcmp(column, "text") && !strcmp(extension, "txt")))
        feed_text_add(name, ".%s", extension);
    else
        feed_text_add(name, ".%s.%s", column, extension);
}

static int add_contents(feed_encoder *encoder, const feed_cell *cell)
{
    const feed_value *value = &cell->value;
    bool string = feed_type_is_string(value->type);
    if (string && !value->rank) {
        feed_text_append(&encoder->out, value->data, value->size);
        return FEED_OK;
    }
    return value->rank && !string
               ? feed_npy_add(&encoder->out, value)
               : feed_json_add_cell(&encoder->out, cell, encoder->job->opts->bytes);
}

/* `spare` has the names of the row's files so far, each with its zero byte. */
static int add_member(feed_encoder *encoder, const feed_cell *cell, const char *key, size_t size)
{
    feed_text *names = &encoder->spare;
    const char *column = encoder->columns.items[cell->column].name;
    for (const char *at = column; *at || at == column; at++)
        if ((unsigned char)*at < ' ' || *at == '/')
            return feed_fail(FEED_ERR_DATA, "its name cannot be part of a file's; rename it");
    size_t own = names->size;
    if (key)
        feed_text_append(names, key, size);
    else
        feed_encoder_name_row(encoder, names);
    add_suffix(names, column, cell);
    feed_text_append(names, "", 1);
    if (names->failed)
        return feed_fail_nomem();
    const char *name = names->data + own;
    for (const char *other = names->data; other < name; other += strlen(other) + 1)
        if (!strcasecmp(other, name))
            return feed_fail(FEED_ERR_DATA, "another column is the file %s too; rename one", name);

    int status =
        strlen(name) > sizeof(tar_header){0}.name ? add_long_name(&encoder->out, name) : FEED_OK;
    size_t start = begin_member(&encoder->out);
    if (!status)
        status = add_contents(encoder, cell);
    return status ? status : end_member(&encoder->out, start, name, '0');
}

static int encode_sample(feed_encoder *encoder, feed_slice row)
{
    feed_cell key;
    bool keyed = find_key(row, encoder->columns, &key);
    int status = FEED_OK;
    encoder->spare.size = 0;
    for (feed_cell cell; !status && feed_cell_next(&row, &cell);)
        if (!keyed || cell.column != key.column)
            status = feed_encoder_blame(encoder, &cell,
                                        add_member(encoder, &cell, keyed ? key.value.data : NULL,
                                                   keyed ? key.value.size : 0));
    if (status || encoder->spare.size)
        return status;
    return feed_fail(FEED_ERR_DATA, "it has no column to make a file of, so it would be lost");
}

static uint64_t closing_size(const feed_shards *shards)
{
    return END_SIZE;
}

static int finish_archive(feed_shards *shards, bool last)
{
    return feed_shards_put(shards, &(feed_text){(char *)zeros, END_SIZE});
}

static bool is_archive(const char *path, const char *start, size_t size)
{
    return size >= FEED_TAR_BLOCK && (!memcmp(start + offsetof(tar_header, magic), "ustar", 5) ||
                                      !memcmp(start, zeros, FEED_TAR_BLOCK));
}

const feed_export_format feed_export_tar = {
    .suffix = ".tar",
    .kind = {"a tar archive", .recognise = is_archive},
    .state_size = sizeof(tar_state),
    .close = close_tar,
    .inspect = inspect_key,
    .encode_row = encode_sample,
    .container = {.closing_size = closing_size, .finish = finish_archive},
};
