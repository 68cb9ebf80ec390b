#include "sources/writers/export/format.h"

#include <inttypes.h>

int feed_export_put(feed_export *job, const feed_text *text)
{
    feed_compressor compressor = {0};
    feed_text packed = {0};
    int status = feed_compress(&compressor, job->compression, text, &packed);
    if (!status)
        status = feed_shards_put(&job->shards, &packed);
    feed_text_free(&packed);
    feed_compressor_destroy(&compressor);
    return status;
}

feed_classes feed_export_classes(const feed_export *job)
{
    feed_classes known = job->writer.place.classes;
    if (job->opts->classes.count)
        return (feed_classes){job->opts->classes, known.column ? known.column : "label"};
    return known.column && !known.changed_by ? known : (feed_classes){0};
}

void feed_encoder_name_row(const feed_encoder *encoder, feed_text *out)
{
    const feed_records_notes *place = &encoder->job->writer.place;
    if (place->ranks)
        feed_text_add(out, "r%05" PRIu64 "-", place->rank);
    feed_text_add(out, "%09" PRId64, encoder->row);
}

int feed_encoder_blame(const feed_encoder *encoder, const feed_cell *cell, int status)
{
    return status ? feed_fail_at(status, "column '%s'", encoder->columns.items[cell->column].name)
                  : FEED_OK;
}
