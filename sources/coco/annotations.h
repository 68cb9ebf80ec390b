/* A COCO file in memory: 44 bytes for each object, and its keypoints and shape if they are wanted.
 *
 * What leaves it unclear which objects an image has fails the reading. Any other fault of an object
 * is kept in its place, and makes that image a bad row. */
#ifndef FEED_SOURCES_COCO_ANNOTATIONS_H
#define FEED_SOURCES_COCO_ANNOTATIONS_H

#include "pipeline/base/text.h"
#include "pipeline/io/store.h"

typedef struct {
    int64_t id;            /* or the hash of one that is text */
    size_t name, text_id;  /* in `strings` */
    int32_t height, width; /* 0 where the file does not say */
    uint32_t first, count; /* of its objects, in `order` */
} feed_coco_image;

typedef struct {
    int64_t id;
    size_t name; /* in `strings` */
    int64_t keypoints;
    bool used;
} feed_coco_category;

typedef struct {
    float box[4]; /* its corners */
    int64_t image, category;

    /* In `details`: the message of a faulty object. Otherwise, if they are wanted, a uint32 count
     * of keypoints with three floats for each, and then its shape. */
    uint64_t details : 62, crowd : 1, faulty : 1;
} feed_coco_object;

/* It starts as zeros, but for the first three members, and needs freeing after a failure too. */
typedef struct {
    bool wants_shapes, wants_keypoints;
    bool skips_unlisted; /* objects whose image is not in the file */

    feed_coco_image *images;        /* in the file's order */
    feed_coco_category *categories; /* by id */
    feed_coco_object *objects;
    uint32_t *order; /* the objects, image by image */
    size_t image_count, category_count, object_count;
    size_t image_capacity, category_capacity, object_capacity;
    feed_text strings, details;
    size_t text_ids;   /* how many images have one: none or all */
    int64_t keypoints; /* the most that an object has */
} feed_coco;

int feed_coco_read(feed_coco *coco, feed_store *store, const char *path, const char *encoding);
void feed_coco_free(feed_coco *coco);

/* NULL if the file does not list it. */
feed_coco_category *feed_coco_find_category(const feed_coco *coco, int64_t id);

#endif
