/* The weights of a resize along one axis, placed as Pillow places them. */
#ifndef FEED_OPS_IMAGE_PIXELS_TAPS_H
#define FEED_OPS_IMAGE_PIXELS_TAPS_H

#include "ops/image/pixels/image.h"

enum { FEED_WEIGHT_BITS = 14, FEED_WEIGHT_ONE = 1 << FEED_WEIGHT_BITS };

/* Kernels take so many taps of so many outputs at once, so tables are filled up with zeros. */
enum { FEED_TAP_GROUP = 4, FEED_OUTPUT_GROUP = 8 };

/* The source's pixels from `from` on, `length` of them, are stretched to `scaled`. Of those,
 * `count` are wanted, from `start` on. */
typedef struct {
    double from, length;
    int scaled, start, count;
    bool flipped;
    bool backwards; /* it was flipped before it was stretched: see feed_taps_mirror() */
} feed_axis;

/* Starts as zeros, and keeps its memory from one use to the next. */
typedef struct {
    int outputs, padded_outputs;
    int most;       /* taps of any output, in whole groups */
    int low, high;  /* the source's pixels that are read */
    int32_t *first; /* for each output: its first pixel, counted from `low` */
    int32_t *count;
    int16_t *weights; /* an output's add up to FEED_WEIGHT_ONE; nearest has none */
    double *sums;     /* room to work out one output's */
    size_t first_capacity, count_capacity, weights_capacity, sums_capacity;
} feed_taps;

int feed_taps_make(feed_taps *taps, const feed_axis *axis, feed_filter filter, bool antialias);
void feed_taps_free(feed_taps *taps);

/* Makes the taps read pixel `end - 1 - p` where they read pixel p. */
void feed_taps_mirror(feed_taps *taps, int end);

/* For a source that is of one colour outside [low, high): moves the taps that lie far out there up
 * close, so that little of that colour needs to exist. */
void feed_taps_confine(feed_taps *taps, int low, int high);

/* The same group of taps of neighbouring outputs lies side by side. */
static inline int16_t *feed_tap_weight(const feed_taps *taps, size_t output, size_t tap)
{
    size_t group = tap / FEED_TAP_GROUP * (size_t)taps->padded_outputs + output;
    return taps->weights + group * FEED_TAP_GROUP + tap % FEED_TAP_GROUP;
}

#endif
