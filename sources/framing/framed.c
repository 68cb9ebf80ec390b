#include "sources/framing/framed.h"

#include <inttypes.h>
#include <stdlib.h>

#include <xxhash.h>

#include "pipeline/base/array.h"

enum { LONGEST_NAME_SHOWN = 200 };

int feed_framed_open(feed_dataset *source, const feed_format *format)
{
    const feed_framed_opts *opts = feed_dataset_opts(source);
    feed_framed *framed = source->state;
    framed->format = format;
    framed->settings.is_plain = format->is_plain;
    source->interleave = (size_t)opts->interleave;
    if (opts->index && opts->interleave > 1)
        return feed_fail(
            FEED_ERR_INVALID,
            "interleave is for a stream; with index: true, shuffle mixes the rows of all files");
    int status = FEED_OK;
    if (format->is_text && !feed_encoding_is_utf8(opts->encoding)) {
        framed->settings.encoding = opts->encoding;
        status = feed_encoding_check(opts->encoding);
    }
    if (!status)
        status = feed_paths_expand(&framed->paths, source->store, &opts->path);
    if (status)
        return status;
    source->identity = framed->paths.identity;
    source->files = framed->paths.count;
    framed->parts = calloc(framed->paths.count, sizeof *framed->parts);
    return framed->parts ? FEED_OK : feed_fail_nomem();
}

int feed_framed_finish(feed_dataset *source)
{
    const feed_framed_opts *opts = feed_dataset_opts(source);
    return opts->index ? feed_index_build(source) : FEED_OK;
}

void feed_framed_deinit(feed_dataset *source)
{
    feed_framed *framed = source->state;
    for (size_t i = 0; framed->parts && i < framed->paths.count; i++)
        free(framed->parts[i].damage);
    free(framed->parts);
    free(framed->entries);
    feed_file_set_free(&framed->files);
    feed_paths_free(&framed->paths);
}

uint16_t feed_record_check(const feed_value *record)
{
    return (uint16_t)XXH3_64bits(record->data, record->size);
}

static bool is_indexed(const feed_dataset *source)
{
    return source->records != FEED_LENGTH_UNKNOWN;
}

/* Takes the record, with its reference, out of a ticket. */
static int take_record(feed_row *ticket, feed_value *record, feed_work *work)
{
    if (ticket->count > 1) {
        work->rows_lost = feed_value_int(&ticket->columns[1].value, 0);
        feed_row_drop_column(ticket, &ticket->columns[1]);
    }
    *record = ticket->columns[--ticket->count].value;
    ticket->check = record->type == FEED_TEXT ? 0 : feed_record_check(record);
    if (record->type == FEED_TEXT)
        return feed_fail(FEED_ERR_BAD_ROW, "%.*s", (int)record->size, (const char *)record->data);
    return FEED_OK;
}

static int framed_read(const feed_dataset *source, feed_row *row, feed_work *work)
{
    const feed_framed *framed = source->state;
    size_t file = row->origin.part;
    feed_value record = {0};
    int status = is_indexed(source)
                     ? feed_index_fetch(framed, row->origin.record, &file, &record, work)
                     : take_record(row, &record, work);
    if (!status)
        status = framed->format->parse(source, framed->parts[file].layout, &record, row, work);
    feed_buffer_unref(record.buffer);
    return status;
}

static void framed_describe(const feed_dataset *source, const feed_row *row, feed_text *out)
{
    const feed_framed *framed = source->state;
    const feed_format *format = framed->format;
    const feed_path *path = &framed->paths.items[row->origin.part];
    uint64_t place = row->origin.record;
    bool is_line = format->is_text;
    if (is_indexed(source)) {
        const feed_index_entry *entry = &framed->entries[row->origin.record];
        path = feed_file_set_find(&framed->files, row->origin.record)->path;
        is_line &= entry->line != 0;
        place = is_line ? entry->line : entry->offset;
    }
    feed_text_add(out, "%s, %s %" PRIu64, path->shown, is_line ? "line" : "byte", place);

    const feed_value *name = format->name_column ? feed_row_find(row, format->name_column) : NULL;
    if (name && name->type == FEED_TEXT && !name->rank)
        feed_text_add(out, ", %s %.*s", format->name_column,
                      (int)FEED_MIN(name->size, LONGEST_NAME_SHOWN), (const char *)name->data);
}

static const char *framed_file(const feed_dataset *source, size_t index, char room[PATH_MAX])
{
    return feed_paths_file(&((const feed_framed *)source->state)->paths, index);
}

static uint64_t framed_key(const feed_dataset *source, uint64_t index)
{
    return feed_file_set_key(&((const feed_framed *)source->state)->files, index);
}

static uint64_t framed_sample(const feed_dataset *source, uint64_t index)
{
    return ((const feed_framed *)source->state)->entries[index].check;
}

const feed_source_ops feed_framed_source = {
    .read = framed_read,
    .describe = framed_describe,
    .file = framed_file,
    .key = framed_key,
    .sample = framed_sample,
};
