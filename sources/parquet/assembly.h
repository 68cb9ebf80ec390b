/* Putting a row together from the levels and values of its leaves. */
#ifndef FEED_SOURCES_PARQUET_ASSEMBLY_H
#define FEED_SOURCES_PARQUET_ASSEMBLY_H

#include "sources/parquet/piece.h"

/* Fills an empty row. `number` counts in the piece's group. */
int feed_pq_assemble(const feed_pq_piece *piece, uint64_t number, feed_row *row, feed_work *work);

#endif
