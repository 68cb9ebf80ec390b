/* The order of a stream's rows, which follows from the footers, the seed and `window` alone.
 *
 * The table is cut into *stretches*: whole row groups, or parts of large ones. A shuffle permutes
 * them, each rank takes an equal run of their rows, and packs its stretches into *windows*, inside
 * which the rows are permuted. Without a shuffle, each window is one stretch.
 */
#ifndef FEED_SOURCES_PARQUET_ORDER_H
#define FEED_SOURCES_PARQUET_ORDER_H

#include "sources/parquet/table.h"

typedef struct {
    const feed_pq_group *group;
    uint64_t first, end; /* in the group */
    uint64_t weight;
    uint64_t start; /* among the rank's rows */

    /* Ranks that share it, and cannot part it by pages, take their rows from one permutation. */
    bool is_shared;
    uint64_t skipped;
} feed_pq_stretch;

typedef struct {
    feed_pq_stretch *stretches; /* the rank's, and one more that has just its `start` */
    size_t count;
    size_t *windows; /* the first stretch of each, and `count` */
    size_t window_count;
    uint64_t start, rows; /* of the rank, among the rows of all */
    uint64_t key;
    bool shuffle;
} feed_pq_order;

/* `order` needs freeing after a failure too. A rank that would get no row gets one, to pad with. */
int feed_pq_order_make(feed_pq_order *order, const feed_dataset *source, uint64_t key,
                       feed_ranks ranks);
void feed_pq_order_free(feed_pq_order *order);

typedef struct {
    size_t first, end;    /* its stretches */
    uint64_t start, rows; /* among the rank's */
    feed_permutation permutation;
} feed_pq_window;

/* The window with a position among the rank's rows. */
feed_pq_window feed_pq_order_window(const feed_pq_order *order, uint64_t position);

/* The stretch with that position's row, and the row's number in its group. */
size_t feed_pq_order_find(const feed_pq_order *order, const feed_pq_window *window,
                          uint64_t position, uint64_t *number);

#endif
