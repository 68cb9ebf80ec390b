/* The edits that AutoAugment and its heirs draw from. A policy decides which to make, and how far
 * each goes. */
#ifndef FEED_OPS_IMAGE_POLICIES_EDITS_H
#define FEED_OPS_IMAGE_POLICIES_EDITS_H

#include "ops/image/augment/canvas.h"

/* With what each takes as its amount. Policies draw these by number, so the order must stay. */
typedef enum {
    FEED_EDIT_IDENTITY,
    FEED_EDIT_SHEAR_X, /* a slope, about the top left corner */
    FEED_EDIT_SHEAR_Y,
    FEED_EDIT_TRANSLATE_X, /* pixels */
    FEED_EDIT_TRANSLATE_Y,
    FEED_EDIT_ROTATE,     /* degrees, anticlockwise */
    FEED_EDIT_BRIGHTNESS, /* these four: a factor */
    FEED_EDIT_COLOR,
    FEED_EDIT_CONTRAST,
    FEED_EDIT_SHARPNESS,
    FEED_EDIT_POSTERIZE, /* the bits to keep */
    FEED_EDIT_SOLARIZE,  /* the lowest level that is inverted */
    FEED_EDIT_AUTOCONTRAST,
    FEED_EDIT_EQUALIZE,
    FEED_EDIT_INVERT,
    FEED_EDIT_SOLARIZE_ADD, /* what is added to the dark half of the levels */
    FEED_EDIT_BLUR,         /* the standard deviation in pixels, up to 2 */
} feed_edit;

/* RandAugment and TrivialAugment draw from the first so many. */
enum { FEED_USUAL_EDITS = FEED_EDIT_EQUALIZE + 1 };

int feed_edit_make(feed_canvas *canvas, const feed_warp_opts *opts, feed_edit edit, double amount);

/* How far each kind of edit goes at the highest magnitude of one of torchvision's policies. */
typedef struct {
    double slope, pixels[2], degrees, factor;
    double bits[2]; /* that are kept at the lowest magnitude, and at the highest */
} feed_reach;

/* That of AutoAugment, which RandAugment took over. */
feed_reach feed_reach_usual(const feed_image *image);

/* Makes an edit that goes a share of its reach, in a direction that is drawn. */
int feed_edit_by_share(feed_canvas *canvas, const feed_warp_opts *opts, feed_edit edit,
                       const feed_reach *reach, double share, feed_rng *rng);

#endif
