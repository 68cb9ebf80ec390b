#include "ops/image/augment/draws.h"

#include <math.h>

int feed_check_ranges(const char *name, const feed_reals *range)
{
    const double *items = range->items;
    if (range->count == 1 && items[0] < 0)
        return feed_fail(FEED_ERR_INVALID, "%s is one number from 0 up, or [low, high]", name);
    for (size_t i = 1; i < range->count; i += 2)
        if (items[i - 1] > items[i])
            return feed_fail(FEED_ERR_INVALID, "%s is [low, high], and %g is above %g", name,
                             items[i - 1], items[i]);
    return FEED_OK;
}

double feed_draw_around_zero(feed_rng *rng, const feed_reals *range)
{
    if (range->count == 1)
        return feed_rng_uniform(rng, -range->items[0], range->items[0]);
    return feed_draw_between(rng, range);
}

double feed_draw_between(feed_rng *rng, const feed_reals *range)
{
    return feed_rng_uniform(rng, range->items[0], range->items[range->count > 1]);
}

static double log_of_uniform(feed_rng *rng)
{
    return log(1 - feed_rng_uniform(rng, 0, 1));
}

/* Box and Muller's method. */
double feed_draw_normal(feed_rng *rng)
{
    double radius = sqrt(-2 * log_of_uniform(rng));
    return radius * cos(feed_rng_uniform(rng, 0, 2 * M_PI));
}

/* Marsaglia and Tsang's method for shape + 1, scaled down to `shape`. It gives the logarithm, since
 * for a small shape the number itself underflows. */
static double draw_log_gamma(feed_rng *rng, double shape)
{
    double d = shape + 2.0 / 3, x, v;
    do {
        x = feed_draw_normal(rng);
        v = 1 + x / sqrt(9 * d);
        v *= v * v;
    } while (v <= 0 || log_of_uniform(rng) >= x * x / 2 + d * (1 - v + log(v)));
    return log(d * v) + log_of_uniform(rng) / shape;
}

double feed_draw_beta(feed_rng *rng, double alpha)
{
    double first = draw_log_gamma(rng, alpha);
    return 1 / (1 + exp(draw_log_gamma(rng, alpha) - first));
}

void feed_draw_dirichlet(feed_rng *rng, double alpha, double *shares, size_t count)
{
    double highest = -INFINITY;
    for (size_t i = 0; i < count; i++)
        highest = fmax(highest, shares[i] = draw_log_gamma(rng, alpha));
    for (size_t i = 0; i < count; i++)
        shares[i] = exp(shares[i] - highest);
    double total = feed_total_weight(shares, count);
    for (size_t i = 0; i < count; i++)
        shares[i] /= total;
}

/* Newton's method, which from 0 closes in from one side. */
double feed_normal_quantile(double share)
{
    double x = 0;
    for (double step = 1; fabs(step) > 1e-9; x -= step)
        step = (erfc(-x * M_SQRT1_2) / 2 - share) * sqrt(2 * M_PI) * exp(x * x / 2);
    return x;
}
