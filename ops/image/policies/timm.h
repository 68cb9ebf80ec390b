/* RandAugment as timm has it. It differs from torchvision's in its edits and their strengths, in
 * making each only by chance, and in drawing each one's magnitude anew. */
#ifndef FEED_OPS_IMAGE_POLICIES_TIMM_H
#define FEED_OPS_IMAGE_POLICIES_TIMM_H

#include "ops/image/policies/edits.h"

enum { FEED_MOST_EDITS = 100 };

typedef struct {
    const struct feed_timm_set *set; /* the edits to draw from */
    double magnitude, deviation, most, layers, chance, increasing;
} feed_timm_policy;

/* From a string such as "rand-m9-mstd0.5-inc1". */
int feed_timm_parse(feed_timm_policy *policy, const char *config);

int feed_timm_edit(const feed_timm_policy *policy, feed_canvas *canvas, const feed_warp_opts *opts,
                   feed_rng *rng);

#endif
