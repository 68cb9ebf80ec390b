/* An object's segmentation, polygons or run lengths: kept in a few bytes for each point or run, and
 * drawn with the very pixels that pycocotools gives, since scores are measured on those. */
#ifndef FEED_SOURCES_COCO_SHAPES_H
#define FEED_SOURCES_COCO_SHAPES_H

#include "pipeline/base/json_scan.h"
#include "pipeline/base/text.h"

typedef struct {
    uint8_t *data; /* line by line */
    int64_t height, width;
} feed_coco_mask;

/* Appends it to `out`. One that is malformed is FEED_ERR_BAD_ROW. */
int feed_coco_shape_keep(const feed_json_value *segmentation, feed_text *out);

/* Writes ones into a mask of zeros. Run lengths of another size are FEED_ERR_BAD_ROW. */
int feed_coco_shape_draw(const char *shape, feed_coco_mask mask);

#endif
