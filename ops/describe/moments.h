/* The mean, deviation and range of numbers that come one at a time. It starts as zeros. */
#ifndef FEED_OPS_DESCRIBE_MOMENTS_H
#define FEED_OPS_DESCRIBE_MOMENTS_H

#include <math.h>
#include <stdint.h>

typedef struct {
    int64_t count; /* of the finite numbers, which are all that the rest is about */
    double min, max;

    /* Of the distances from the first number. Squares of the numbers themselves would lose the
     * spread of large ones, such as times. */
    double first, sum, squares;
} feed_moments;

static inline void feed_moments_add(feed_moments *moments, double number)
{
    if (!isfinite(number))
        return;
    if (!moments->count++)
        moments->first = moments->min = moments->max = number;
    double distance = number - moments->first;
    moments->sum += distance;
    moments->squares += distance * distance;
    moments->min = number < moments->min ? number : moments->min;
    moments->max = number > moments->max ? number : moments->max;
}

/* These are NaN where there is no number. */
static inline double feed_moments_mean(const feed_moments *moments)
{
    return moments->first + moments->sum / (double)moments->count;
}

static inline double feed_moments_deviation(const feed_moments *moments)
{
    double count = (double)moments->count, shift = moments->sum / count;
    double variance = moments->squares / count - shift * shift;
    return variance < 0 ? 0 : sqrt(variance);
}

#endif
