/* Transforms of the boxes alone. They want the size of the image and none of its pixels, so they
 * do not end a fused run; outside one they also take an image that is normalized, or none at all.
 */
#ifndef FEED_OPS_IMAGE_DETECTION_BOX_STEPS_H
#define FEED_OPS_IMAGE_DETECTION_BOX_STEPS_H

#include "ops/image/view.h"

/* The first member of their options. */
typedef struct {
    feed_column_opts columns; /* with no `output` */
    const char *boxes;
} feed_box_step_opts;

// clang-format off
#define FEED_BOX_STEP_OPTIONS                                                                     \
    {FEED_OPTION(feed_box_step_opts, boxes, TEXT, "the column of boxes"), .def = "boxes"},        \
    {FEED_OPTION(feed_column_opts, column, TEXT, "the column of their image"), .def = "image"}
// clang-format on

/* For init(): refuses the name of the image, for a column that is to be changed. */
int feed_box_step_check(const feed_box_step_opts *opts, const char *changed);

/* Their apply(). It calls edit() with a view that has only a size, which is 0 by 0 where the row
 * has no decoded image. */
int feed_box_step_apply(const feed_step *step, feed_row *row, feed_work *work);

#endif
