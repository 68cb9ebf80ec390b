#include "pipeline/graph/source.h"

feed_row *feed_source_ticket(const feed_cursor *cursor, feed_rows *out, uint64_t number)
{
    feed_row *row = feed_rows_add(out);
    if (row) {
        row->id = feed_mix(cursor->pass.key + cursor->leaf * FEED_GOLDEN, number);
        row->origin.source = cursor->dataset;
    }
    return row;
}
