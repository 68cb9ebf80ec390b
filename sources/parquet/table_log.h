/* Tables whose log says which of their files count: Delta Lake, Iceberg and Hudi. */
#ifndef FEED_SOURCES_PARQUET_TABLE_LOG_H
#define FEED_SOURCES_PARQUET_TABLE_LOG_H

#include "sources/storage/paths.h"

/* Refuses a glob in such a table, which would also find the files of rows that were deleted or
 * rewritten. */
int feed_pq_refuse_logged(const feed_paths *paths);

#endif
