/* `mix` with `indexed: true`. */
#ifndef FEED_OPS_COMBINE_INDEXED_MIX_H
#define FEED_OPS_COMBINE_INDEXED_MIX_H

#include "pipeline/graph/dataset.h"

/* For the init() of `mix`: makes it this kind, with its order. */
int feed_indexed_mix_init(feed_dataset *mix);

#endif
