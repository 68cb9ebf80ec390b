/* Refusing, when it is built, a map that would part an image from the annotations that
 * were declared for it. Those that nobody declared show only in a row: see ops/image/annotations.h.
 */
#ifndef FEED_OPS_STAGES_ALIGNMENT_H
#define FEED_OPS_STAGES_ALIGNMENT_H

#include "pipeline/graph/geometry_options.h"
#include "pipeline/graph/stage_options.h"

typedef struct {
    feed_stage_opts stage;
    feed_annotation_opts annotations;
} feed_map_opts;

/* Its transforms have what it declares already. */
int feed_check_alignment(const feed_dataset *map);

#endif
