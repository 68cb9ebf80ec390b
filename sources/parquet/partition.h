/* The columns that a partitioned table keeps in the names of its folders, and not in its files, as
 * in year=2024/month=5/part-0.parquet. */
#ifndef FEED_SOURCES_PARQUET_PARTITION_H
#define FEED_SOURCES_PARQUET_PARTITION_H

#include "sources/tables/columns.h"

typedef struct {
    feed_table_constants constants; /* the outermost folder first */
    char *text;                     /* holds their strings */
} feed_pq_partition;

/* Takes the unbroken run of such folders that ends at the file. `partition` starts as zeros, and
 * needs freeing after a failure too. */
int feed_pq_partition_read(feed_pq_partition *partition, const char *path);
void feed_pq_partition_free(feed_pq_partition *partition);

#endif
