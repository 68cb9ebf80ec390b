/* Which of several cooperating processes this is, and what that means for a count of rows. */
#ifndef FEED_PIPELINE_BASE_RANKS_H
#define FEED_PIPELINE_BASE_RANKS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum { FEED_REMAINDER_PAD, FEED_REMAINDER_DROP, FEED_REMAINDER_KEEP } feed_remainder;
typedef enum { FEED_SHARD_ENV, FEED_SHARD_NONE } feed_shard;

typedef struct {
    int64_t rank, world;
    feed_remainder remainder;
} feed_ranks;

#define FEED_MAX_RANKS (1 << 20)
#define FEED_ONE_RANK ((feed_ranks){0, 1, FEED_REMAINDER_KEEP})

/* Sets rank and world from the loader's options, each of which may be FEED_UNSET. */
int feed_ranks_resolve(feed_ranks *ranks, int64_t rank, int64_t world, int shard);

/* The ranks that a launcher started on this machine. A lone process in a batch script is one. */
int64_t feed_local_ranks(void);

/* True if one rank may come to the end of a pass in fewer batches than another. What follows that
 * pass is then not at the same position on all. */
static inline bool feed_ranks_drift(const feed_ranks *ranks)
{
    return ranks->world > 1 && ranks->remainder == FEED_REMAINDER_KEEP;
}

/* This rank's part of `count` rows that are dealt out in turn. Unknown and endless stay so. */
int64_t feed_ranks_share(const feed_ranks *ranks, int64_t count);

#endif
