/* The part of a saved state that lets the weights of an indexed `mix` change: a list with an entry
 * for each such mix. The first two functions take the loader's topmost cursor, and its words. */
#ifndef FEED_PIPELINE_LOADER_MIXES_H
#define FEED_PIPELINE_LOADER_MIXES_H

#include "pipeline/base/json.h"
#include "pipeline/graph/cursor.h"

/* Appends to `list`. Only a state that `fits_all_ranks` gets each input's count. */
int feed_mixes_describe(const feed_cursor *top, const uint64_t *words, bool fits_all_ranks,
                        json_t *list);

/* Has each mix whose weights are not those in `list` go on from the counts there. */
int feed_mixes_adapt(const feed_cursor *top, uint64_t *words, const json_t *list);

/* Mixes the list into a checksum, which an empty one leaves as it is. */
uint64_t feed_mixes_check(uint64_t sum, const json_t *list);

#endif
