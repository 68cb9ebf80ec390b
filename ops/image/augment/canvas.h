/* An image under augmentation, and the edits that the augmentations are made of.
 *
 * A transform opens a canvas on its row, draws its parameters, and makes one edit or several. Each
 * edit writes a new image to the output column, where the next one finds it.
 */
#ifndef FEED_OPS_IMAGE_AUGMENT_CANVAS_H
#define FEED_OPS_IMAGE_AUGMENT_CANVAS_H

#include "ops/image/augment/kernels.h"
#include "ops/image/border.h"

typedef struct {
    feed_row *row;
    feed_work *work;
    const feed_augment_kernels *kernels;
    const char *output;
    feed_image image;
    feed_rng filter_draws;
    bool unfinished; /* another edit follows the next, whose result must not land in the batch */
    const feed_transform *transform;
} feed_canvas;

/* The `state` of every transform that opens a canvas, and the init() that fills it. */
typedef struct {
    const feed_augment_kernels *kernels;
    bool moves; /* its options begin with a feed_geometry_opts */
} feed_canvas_state;

int feed_canvas_init(feed_transform *transform);

/* The transform's options begin with a feed_column_opts. If it then makes no edit, its output is
 * the input unchanged. Wrong annotations are reported here, and so whatever is drawn. */
int feed_canvas_open(feed_canvas *canvas, const feed_step *step, feed_row *row, feed_work *work);

/* What the transform's options name. Labels that they do not name have no `channels`. */
int feed_canvas_annotations(const feed_canvas *canvas, feed_points *points,
                            feed_image labels[FEED_LABEL_KINDS]);

/* An edit makes the memory for *next, fills it, and then shows it. */
int feed_canvas_prepare(feed_canvas *canvas, feed_image *next, feed_value *value);
int feed_canvas_show(feed_canvas *canvas, const feed_image *next, const feed_value *value);

/* Edits of colour. None changes alpha, which is the last of 2 or 4 channels. */
typedef enum {
    FEED_BRIGHTNESS, /* the amount of the first four is a factor, of which 1 changes nothing */
    FEED_CONTRAST,
    FEED_SATURATION,
    FEED_SHARPNESS,
    FEED_HUE,          /* a share of the circle, from -0.5 to 0.5 */
    FEED_COLOR_ORDER,  /* the number of an order of red, green and blue; 0 changes nothing */
    FEED_POSTERIZE,    /* the bits to keep */
    FEED_SOLARIZE,     /* the level from which bytes are inverted */
    FEED_SOLARIZE_ADD, /* what is added to the levels below 128 */
    FEED_AUTOCONTRAST,
    FEED_EQUALIZE,
} feed_adjustment;

enum { FEED_COLOR_ORDERS = 6 };

int feed_canvas_adjust(feed_canvas *canvas, feed_adjustment adjustment, double amount);

/* A movement in the plane, where y points down. The image is sheared, turned clockwise and scaled
 * about the centre, and then shifted. Angles are in degrees. */
typedef struct {
    double center[2]; /* x and y, from the top left corner */
    double angle, shear[2], scale, shift[2];
    bool expand; /* the result grows to hold the whole image */
} feed_motion;

/* No movement, about the middle of the canvas. */
feed_motion feed_motion_none(const feed_canvas *canvas);

/* The first member, named `warp`, of the options of a transform that warps. */
typedef struct {
    feed_fill_opts filled;
    int interpolation;
} feed_warp_opts;

#define FEED_WARP_FILTER_OPTION(usual) \
    FEED_FILTER_OPTION_OF(feed_warp_opts, usual, feed_warp_filter_names)
#define FEED_WARP_OPTIONS FEED_WARP_FILTER_OPTION("nearest"), FEED_FILL_OPTIONS

/* Each moves the image and its annotations. */
int feed_canvas_warp(feed_canvas *canvas, const feed_motion *motion, const feed_warp_opts *opts);
int feed_canvas_project(feed_canvas *canvas, const feed_homography *forward,
                        const feed_warp_opts *opts);

#endif
