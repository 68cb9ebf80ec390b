/* JSON lines: an object for each row, with the columns that the row has. */
#include "pipeline/base/utf8.h"
#include "sources/writers/export/format.h"
#include "sources/writers/export/json_cells.h"

static int encode_object(feed_encoder *encoder, feed_slice row)
{
    int status = FEED_OK;
    feed_text_append(&encoder->out, "{", 1);
    for (feed_cell cell; !status && feed_cell_next(&row, &cell);)
        status = feed_json_add_member(&encoder->out, encoder->columns.items[cell.column].name,
                                      &cell, encoder->job->opts->bytes);
    feed_text_append(&encoder->out, "}\n", 2);
    return status;
}

/* No bytes at all would be no gzip or zstd file. */
static int finish_file(feed_shards *shards, bool last)
{
    return shards->rows ? FEED_OK : feed_export_put(feed_export_of(shards), &(feed_text){0});
}

static bool begins_with_object(const char *path, const char *start, size_t size)
{
    size_t mark = feed_utf8_mark_size(start, size);
    return mark < size && start[mark] == '{';
}

const feed_export_format feed_export_jsonl = {
    .suffix = ".jsonl",
    .kind = {"a file of JSON lines", .recognise = begins_with_object},
    .may_be_compressed = true,
    .encode_row = encode_object,
    .container = {.finish = finish_file},
};
