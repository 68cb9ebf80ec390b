/* The columns that move with an image. Each transform that moves pixels has these options, and so
 * has `map`, which hands them down. */
#ifndef FEED_PIPELINE_GRAPH_GEOMETRY_OPTIONS_H
#define FEED_PIPELINE_GRAPH_GEOMETRY_OPTIONS_H

#include "pipeline/graph/transform.h"

typedef struct {
    const char *mask, *boxes, *keypoints, *masks;
    feed_ints flip_pairs;
    feed_texts stays;
} feed_annotation_opts;

/* The first member, named `columns`, of the options of a transform that moves pixels. */
typedef struct {
    feed_column_opts image;
    feed_annotation_opts annotations;
} feed_geometry_opts;

// clang-format off
#define FEED_ANNOTATION_OPTION(opts, field, kind, help)                                           \
    FEED_OPTION_AT(#field, offsetof(opts, annotations.field), kind, help)

/* The rows for a member `feed_annotation_opts annotations`. */
#define FEED_ANNOTATION_OPTIONS(opts, usual_boxes)                                                \
    {FEED_ANNOTATION_OPTION(opts, mask, TEXT,                                                     \
                            "a column of labels for each pixel, which moves with the image")},    \
    {FEED_ANNOTATION_OPTION(opts, boxes, TEXT,                                                    \
                            "a column of boxes, which move with the image: [N, 4], "              \
                            "as x1, y1, x2, y2 in pixels"),                                       \
     .def = (usual_boxes)},                                                                       \
    {FEED_ANNOTATION_OPTION(opts, keypoints, TEXT,                                                \
                            "a column of points, which move with the image: [N, K, 2], "          \
                            "or [N, K, 3] with visibility")},                                     \
    {FEED_ANNOTATION_OPTION(opts, masks, TEXT,                                                    \
                            "a column with a mask for each object, which moves with the image: "  \
                            "[N, H, W]")},                                                        \
    {FEED_ANNOTATION_OPTION(opts, flip_pairs, INTS,                                               \
                            "the keypoints that a mirror swaps, as [[1, 2], [3, 4]]; [] for none"),\
     .min = 0, .max = 1 << 20},                                                                   \
    {FEED_ANNOTATION_OPTION(opts, stays, TEXTS,                                                   \
                            "columns of boxes, keypoints or masks that are meant not to move")}

#define FEED_GEOMETRY_OPTIONS                                                                     \
    FEED_COLUMN_OPTIONS("image"), FEED_ANNOTATION_OPTIONS(feed_geometry_opts, NULL)
// clang-format on

/* Whether it has the option `boxes`, and so takes what a map declares. */
bool feed_transform_takes_annotations(const feed_transform *transform);

/* NULL for one that moves no pixels. */
const feed_geometry_opts *feed_transform_geometry(const feed_transform *transform);

/* Whether any column is named. */
bool feed_annotations_named(const feed_annotation_opts *names);

/* Whether `stays` lists the column. */
bool feed_annotation_stays(const feed_annotation_opts *names, const char *column);

/* The refusal of a transform that moves or mixes an image without `column`, which `option` would
 * declare. */
int feed_fail_left_behind(int status, const feed_transform *transform, const char *option,
                          const char *column);

/* Whether both name one column; NULL names none. */
bool feed_same_column(const char *a, const char *b);

#endif
