#include "pipeline/graph/origin.h"

#include <inttypes.h>

#include "pipeline/graph/source.h"

void feed_row_describe(const feed_row *row, feed_text *out)
{
    const feed_dataset *source = row->origin.source;
    feed_text raw = {0};
    if (row->batch_size)
        feed_text_add(&raw, "the batch that starts with ");
    if (source->def->source->describe)
        source->def->source->describe(source, row, &raw);
    else
        feed_text_add(&raw, "%s[%" PRIu64 "]", source->def->entry.name, row->origin.record);
    feed_text_add_printable(out, feed_text_get(&raw));
    out->failed |= raw.failed;
    feed_text_free(&raw);
}

int feed_row_blame(const feed_row *row, int status)
{
    feed_text origin = {0};
    feed_row_describe(row, &origin);
    feed_error_place("row %" PRId64 " (%s)", row->position, feed_text_get(&origin));
    bool failed = origin.failed;
    feed_text_free(&origin);
    return failed ? FEED_ERR_NOMEM : status;
}

int feed_row_origin(const feed_row *row, char **origin)
{
    if (!origin)
        return feed_fail_null();
    if (!row || !row->work)
        return feed_fail_outside_callback();
    feed_text text = {0};
    feed_row_describe(row, &text);
    return feed_text_finish(&text, origin);
}
