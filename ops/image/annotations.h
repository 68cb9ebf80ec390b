/* What moves with an image: its boxes and keypoints, which are points, and its `mask` and `masks`,
 * which are images of labels.
 *
 * Points make each move as it comes, with torchvision's arithmetic. A box's numbers are edges, so
 * that the whole image is (0, 0, width, height), and a box is cut off where it leaves the image. A
 * keypoint keeps its place out there, and loses its visibility if it has one.
 */
#ifndef FEED_OPS_IMAGE_ANNOTATIONS_H
#define FEED_OPS_IMAGE_ANNOTATIONS_H

#include "ops/image/pixels/pixels.h"

typedef enum { FEED_AXIS_X, FEED_AXIS_Y } feed_direction;

typedef struct {
    float x1, y1, x2, y2;
} feed_corners;

/* The image that annotations belong to, as it is now. */
typedef struct {
    feed_row *row;
    feed_work *work;
    const char *name;
    uint8_t mark;
    int height, width;
} feed_annotated;

/* These lie in the row already, in values that are the running transform's own to change. */
typedef struct {
    const feed_transform *transform;
    feed_corners *boxes;
    size_t box_count;
    float *keypoints;
    size_t objects, per_object, numbers; /* a keypoint has 2 numbers, or 3 */
} feed_points;

/* The part of init() for a transform that moves pixels. It does nothing for any other. */
int feed_annotations_init(const feed_transform *transform);

/* For a transform that moves or mixes the pixels of `image`: FEED_ERR_DATA if the row has a column
 * that is an annotation by its name, as `boxes` and `target.masks` are, and that the transform
 * neither moves nor was told to leave. */
int feed_annotations_check_row(const feed_transform *transform, const feed_column_opts *image,
                               const feed_annotation_opts *names, const feed_row *row);

/* Makes a column of boxes, in any format, the running transform's own float32[N, 4]. */
int feed_boxes_open(feed_row *row, feed_work *work, const char *name, feed_corners **boxes,
                    size_t *count);

/* For a column that is open: FEED_ERR_DATA if convert_boxes has left it in another form than
 * corners in pixels, and a bad row if it has come with its photo as shares of the sides. */
int feed_boxes_check_format(feed_row *row, const char *name);

void feed_corners_clamp(feed_corners *box, int height, int width);

/* The points that the options of `transform` name. It checks the row for others first. */
int feed_points_open(feed_points *points, const feed_transform *transform,
                     const feed_annotated *image);

/* The box may reach outside. */
void feed_points_crop(feed_points *points, feed_box box);
void feed_points_scale(feed_points *points, double across, double down);

/* A transform that may mirror asks first, whatever it draws, whether it is known how. */
int feed_points_check_mirror(const feed_points *points);
void feed_points_mirror(feed_points *points, feed_direction direction, int side);

/* Takes (x, y, 1) to (x', y', 1) times some number. */
typedef struct {
    double at[3][3];
} feed_homography;

/* The size is the result's. */
void feed_points_warp(feed_points *points, const feed_homography *forward, int height, int width);

enum { FEED_LABELS_MASK, FEED_LABELS_MASKS, FEED_LABEL_KINDS };

static inline const char *feed_labels_name(const feed_annotation_opts *names, int kind)
{
    return kind == FEED_LABELS_MASK ? names->mask : names->masks;
}

/* Numbers of any type, with the height, width and orientation of the image, or else a bad row. */
int feed_labels_get(const feed_annotated *image, const char *name, int kind, feed_image *labels);

#endif
