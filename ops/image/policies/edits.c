#include "ops/image/policies/edits.h"

#include <math.h>

#include "ops/image/augment/blur.h"

static int move(feed_canvas *canvas, const feed_warp_opts *opts, feed_edit edit, double amount)
{
    feed_motion motion = feed_motion_none(canvas);
    if (edit == FEED_EDIT_ROTATE) {
        motion.angle = -amount;
    } else if (edit >= FEED_EDIT_TRANSLATE_X) {
        motion.shift[edit - FEED_EDIT_TRANSLATE_X] = amount;
    } else {
        motion.shear[edit - FEED_EDIT_SHEAR_X] = atan(amount) * 180 / M_PI;
        motion.center[0] = motion.center[1] = 0;
    }
    return feed_canvas_warp(canvas, &motion, opts);
}

static int blur(feed_canvas *canvas, double sigma)
{
    feed_blur_shape shape;
    feed_blur_three_boxes(&shape, sigma);
    return feed_canvas_blur(canvas, &shape, &shape, FEED_BORDER_SYMMETRIC);
}

int feed_edit_make(feed_canvas *canvas, const feed_warp_opts *opts, feed_edit edit, double amount)
{
    static const feed_adjustment adjustments[] = {
        [FEED_EDIT_BRIGHTNESS] = FEED_BRIGHTNESS,     [FEED_EDIT_COLOR] = FEED_SATURATION,
        [FEED_EDIT_CONTRAST] = FEED_CONTRAST,         [FEED_EDIT_SHARPNESS] = FEED_SHARPNESS,
        [FEED_EDIT_POSTERIZE] = FEED_POSTERIZE,       [FEED_EDIT_SOLARIZE] = FEED_SOLARIZE,
        [FEED_EDIT_AUTOCONTRAST] = FEED_AUTOCONTRAST, [FEED_EDIT_EQUALIZE] = FEED_EQUALIZE,
        [FEED_EDIT_SOLARIZE_ADD] = FEED_SOLARIZE_ADD};
    if (edit == FEED_EDIT_IDENTITY)
        return FEED_OK;
    if (edit <= FEED_EDIT_ROTATE)
        return move(canvas, opts, edit, amount);
    if (edit == FEED_EDIT_INVERT)
        return feed_canvas_adjust(canvas, FEED_SOLARIZE, 0);
    if (edit == FEED_EDIT_BLUR)
        return blur(canvas, amount);
    return feed_canvas_adjust(canvas, adjustments[edit], amount);
}

feed_reach feed_reach_usual(const feed_image *image)
{
    double shift = 150.0 / 331;
    return (feed_reach){0.3, {shift * image->width, shift * image->height}, 30, 0.9, {8, 4}};
}

/* torchvision's magnitudes are float32, which shows where they are cut to a whole number. */
static double amount_of(feed_edit edit, const feed_reach *reach, double share, double sign)
{
    switch (edit) {
    case FEED_EDIT_SHEAR_X:
    case FEED_EDIT_SHEAR_Y:
        return sign * share * reach->slope;
    case FEED_EDIT_TRANSLATE_X:
    case FEED_EDIT_TRANSLATE_Y:
        return (int)(float)(sign * share * reach->pixels[edit - FEED_EDIT_TRANSLATE_X]);
    case FEED_EDIT_ROTATE:
        return sign * share * reach->degrees;
    case FEED_EDIT_POSTERIZE:
        return nearbyint(reach->bits[0] - share * (reach->bits[0] - reach->bits[1]));
    case FEED_EDIT_SOLARIZE:
        return (float)(UINT8_MAX * (1 - share));
    default:
        return 1 + sign * share * reach->factor;
    }
}

int feed_edit_by_share(feed_canvas *canvas, const feed_warp_opts *opts, feed_edit edit,
                       const feed_reach *reach, double share, feed_rng *rng)
{
    double sign = feed_rng_below(rng, 2) ? 1 : -1;
    return feed_edit_make(canvas, opts, edit, amount_of(edit, reach, share, sign));
}
