#include "pipeline/graph/source.h"

feed_row *feed_source_ticket(const feed_cursor *cursor, feed_rows *out, uint64_t number)
{
    feed_row *row = feed_rows_add(out);
    if (row) {
        row->id = feed_ticket_id(cursor, cursor->pass.key, number);
        row->origin.source = cursor->dataset;
    }
    return row;
}
