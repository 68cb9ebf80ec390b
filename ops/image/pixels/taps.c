#include "ops/image/pixels/taps.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"

typedef struct {
    feed_filter filter;
    float sharpness; /* of the cubic */
    double stretch;  /* of the filter, in source pixels */
    double support;
    int low, high; /* pixels outside these have no weight */
} window;

/* How far each filter reaches either way, before it is stretched. */
static const double reaches[] = {[FEED_FILTER_BOX] = 0.5,
                                 [FEED_FILTER_BILINEAR] = 1,
                                 [FEED_FILTER_HAMMING] = 1,
                                 [FEED_FILTER_BICUBIC] = 2,
                                 [FEED_FILTER_LANCZOS] = 3};

static double sinc(double x)
{
    return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x);
}

/* In double precision, so that a last bit of sin() that differs between processors is lost. The
 * taps of a box all lie inside it. */
static float weigh_rare(feed_filter filter, double x)
{
    if (filter == FEED_FILTER_LANCZOS)
        return x < 3 ? (float)(sinc(x) * sinc(x / 3)) : 0;
    if (filter == FEED_FILTER_HAMMING)
        return x < 1 ? (float)(sinc(x) * (0.54 + 0.46 * cos(M_PI * x))) : 0;
    return 1;
}

/* The compiler's vector types, one lane for each tap of a group. A comparison gives a mask. */
typedef float reals __attribute__((vector_size(FEED_TAP_GROUP * sizeof(float))));
typedef int32_t masks __attribute__((vector_size(sizeof(reals))));
_Static_assert(FEED_TAP_GROUP == 4, "weigh_output() numbers four lanes");

static reals where(masks mask, reals numbers)
{
    return (reals)((masks)numbers & mask);
}

static reals weigh(const window *shape, reals distances)
{
    reals x = where((masks){0} + INT32_MAX, distances); /* without their signs */
    float a = shape->sharpness;
    if (shape->filter == FEED_FILTER_BILINEAR)
        return where(x < 1, 1 - x);
    if (shape->filter == FEED_FILTER_BICUBIC)
        return where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1) +
               where((x >= 1) & (x < 2), (((x - 5) * x + 8) * x - 4) * a);
    for (int lane = 0; lane < FEED_TAP_GROUP; lane++)
        x[lane] = weigh_rare(shape->filter, x[lane]);
    return x;
}

static int place_of(const feed_axis *axis, int index)
{
    return axis->flipped ? axis->count - 1 - index : index;
}

static void weigh_output(feed_taps *taps, int output, const window *shape, double center)
{
    int first = FEED_CLAMP((int)(center - shape->support + 0.5), shape->low, shape->high - 1);
    int end = FEED_MIN((int)(center + shape->support + 0.5), shape->high);
    int count = FEED_CLAMP(end - first, 1, taps->most);
    float step = (float)(1 / shape->stretch), distance = (float)(first + 0.5 - center) * step;
    double total = 0;
    reals lanes = {0, 1, 2, 3};
    for (int tap = 0; tap < count; tap += FEED_TAP_GROUP, lanes += (float)FEED_TAP_GROUP) {
        reals weights = where(lanes < (float)count, weigh(shape, distance + lanes * step));
        for (int lane = 0; lane < FEED_TAP_GROUP; lane++)
            taps->sums[tap + lane] = total += weights[lane];
    }

    /* Rounding the running sum makes the weights add up exactly, however many there are. */
    double unit = FEED_WEIGHT_ONE / total;
    long given = 0;
    for (int tap = 0; tap < count; tap += FEED_TAP_GROUP) {
        int16_t *weights = feed_tap_weight(taps, output, tap);
        for (int lane = 0; lane < FEED_TAP_GROUP; lane++) {
            long due = lrint(taps->sums[tap + lane] * unit);
            weights[lane] = (int16_t)(due - given);
            given = due;
        }
    }
    taps->first[output] = first;
    taps->count[output] = count;
}

static int weigh_outputs(feed_taps *taps, const feed_axis *axis, feed_filter filter, bool antialias)
{
    double scale = axis->length / axis->scaled, stretch = antialias ? FEED_MAX(scale, 1) : 1;
    const window shape = {.filter = filter,
                          .sharpness = antialias ? -0.5F : -0.75F, /* as in PyTorch */
                          .stretch = stretch,
                          .support = stretch * reaches[filter],
                          .low = (int)axis->from,
                          .high = (int)ceil(axis->from + axis->length)};
    int most = FEED_MIN((int)ceil(2 * shape.support), shape.high - shape.low);
    taps->most = FEED_ROUND_UP(most, FEED_TAP_GROUP);
    size_t weights = (size_t)taps->most * (size_t)taps->padded_outputs;
    if (FEED_RESERVE(taps->weights, taps->weights_capacity, weights) ||
        FEED_RESERVE(taps->sums, taps->sums_capacity, (size_t)taps->most))
        return FEED_ERR_NOMEM;
    memset(taps->weights, 0, weights * sizeof *taps->weights);
    for (int i = 0; i < axis->count; i++)
        weigh_output(taps, place_of(axis, i), &shape, axis->from + (axis->start + i + 0.5) * scale);
    return FEED_OK;
}

/* Pillow adds up the steps, and only the same rounding picks the same pixel on a tie. */
static void pick_nearest(feed_taps *taps, const feed_axis *axis)
{
    double scale = axis->length / axis->scaled, center = scale / 2;
    for (int i = -axis->start; i < axis->count; i++) {
        if (i >= 0) {
            taps->first[place_of(axis, i)] = (int)axis->from + (int)fmin(center, axis->length - 1);
            taps->count[place_of(axis, i)] = 1;
        }
        center += scale;
    }
    taps->most = 1;
}

int feed_taps_make(feed_taps *taps, const feed_axis *axis, feed_filter filter, bool antialias)
{
    taps->outputs = axis->count;
    taps->padded_outputs = FEED_ROUND_UP(axis->count, FEED_OUTPUT_GROUP);
    if (FEED_RESERVE(taps->first, taps->first_capacity, (size_t)taps->padded_outputs) ||
        FEED_RESERVE(taps->count, taps->count_capacity, (size_t)taps->outputs))
        return FEED_ERR_NOMEM;
    if (filter == FEED_FILTER_NEAREST)
        pick_nearest(taps, axis);
    else if (weigh_outputs(taps, axis, filter, antialias))
        return FEED_ERR_NOMEM;

    taps->low = taps->first[place_of(axis, 0)];
    taps->high = 0;
    for (int i = 0; i < taps->outputs; i++) {
        taps->high = FEED_MAX(taps->high, taps->first[i] + taps->count[i]);
        taps->first[i] -= taps->low;
    }
    for (int i = taps->outputs; i < taps->padded_outputs; i++)
        taps->first[i] = 0;
    return FEED_OK;
}

void feed_taps_mirror(feed_taps *taps, int end)
{
    int span = taps->high - taps->low;
    for (int i = 0; i < taps->outputs; i++) {
        taps->first[i] = span - taps->first[i] - taps->count[i];
        for (int near = 0, far = taps->count[i] - 1; near < far; near++, far--) {
            int16_t held = *feed_tap_weight(taps, i, near);
            *feed_tap_weight(taps, i, near) = *feed_tap_weight(taps, i, far);
            *feed_tap_weight(taps, i, far) = held;
        }
    }
    taps->low = end - taps->high;
    taps->high = taps->low + span;
}

void feed_taps_confine(feed_taps *taps, int low, int high)
{
    int origin = taps->low;
    taps->low = FEED_CLAMP(origin, low - taps->most, high);
    taps->high = taps->low;
    for (int i = 0; i < taps->outputs; i++) {
        int first = FEED_CLAMP(origin + taps->first[i], low - taps->most, high);
        taps->first[i] = first - taps->low;
        taps->high = FEED_MAX(taps->high, first + taps->count[i]);
    }
}

void feed_taps_free(feed_taps *taps)
{
    free(taps->first);
    free(taps->count);
    free(taps->weights);
    free(taps->sums);
}
