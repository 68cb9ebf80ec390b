/* Ranges as options give them, and the distributions that augmentations draw from. */
#ifndef FEED_OPS_IMAGE_AUGMENT_DRAWS_H
#define FEED_OPS_IMAGE_AUGMENT_DRAWS_H

#include "pipeline/base/random.h"
#include "pipeline/options/options.h"

/* Refuses a list in which a pair is not low then high, or a lone number is below 0. */
int feed_check_ranges(const char *name, const feed_reals *range);

static inline bool feed_draw_chance(feed_rng *rng, double chance)
{
    return feed_rng_uniform(rng, 0, 1) < chance;
}

/* Uniform in [low, high] for a pair, and in [-x, x] for a lone number x. */
double feed_draw_around_zero(feed_rng *rng, const feed_reals *range);

/* Uniform in [low, high] for a pair; a lone number is itself. */
double feed_draw_between(feed_rng *rng, const feed_reals *range);

/* The standard normal distribution. */
double feed_draw_normal(feed_rng *rng);

/* Beta(alpha, alpha), and Dirichlet(alpha, ..., alpha). */
double feed_draw_beta(feed_rng *rng, double alpha);
void feed_draw_dirichlet(feed_rng *rng, double alpha, double *shares, size_t count);

/* The point of the standard normal distribution that has this share of it below. */
double feed_normal_quantile(double share);

#endif
