/* Randomness as a pure function of keys, so that timing and worker counts cannot change it.
 * Every order and draw that users see comes from here: the arithmetic must never change. */
#ifndef FEED_PIPELINE_BASE_RANDOM_H
#define FEED_PIPELINE_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

#define FEED_GOLDEN UINT64_C(0x9e3779b97f4a7c15)

/* SplitMix64's output function. */
static inline uint64_t feed_scramble(uint64_t x)
{
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

/* A new key from a key and a number. */
static inline uint64_t feed_mix(uint64_t key, uint64_t number)
{
    return feed_scramble(key ^ feed_scramble(number + FEED_GOLDEN));
}

/* A new key from a key and bytes, or a string. */
uint64_t feed_hash(uint64_t key, const void *bytes, size_t size);
uint64_t feed_hash_string(uint64_t key, const char *string);

/* Random bits as a number in [0, bound), and as one in [0, 1). */
static inline uint64_t feed_below(uint64_t bits, uint64_t bound)
{
    return (uint64_t)(__extension__(unsigned __int128) bits * bound >> 64);
}

static inline double feed_unit(uint64_t bits)
{
    return (double)(bits >> 11) * 0x1p-53;
}

/* A sequence of draws from one key. */
typedef struct {
    uint64_t state;
} feed_rng;

static inline uint64_t feed_rng_next(feed_rng *rng)
{
    return feed_scramble(rng->state += FEED_GOLDEN);
}

static inline uint64_t feed_rng_below(feed_rng *rng, uint64_t bound)
{
    return feed_below(feed_rng_next(rng), bound);
}

static inline double feed_rng_uniform(feed_rng *rng, double low, double high)
{
    return low + (high - low) * feed_unit(feed_rng_next(rng));
}

/* Draws the index of a weight, by its share of their total, which is above 0. */
size_t feed_rng_weighted(feed_rng *rng, const double *weights, size_t count);
double feed_total_weight(const double *weights, size_t count);

/* A permutation of [0, count) that needs no table. */
typedef struct {
    uint64_t key, count;
    unsigned low_bits, high_bits, rounds;
} feed_permutation;

feed_permutation feed_permutation_make(uint64_t key, uint64_t count);
uint64_t feed_permute(const feed_permutation *permutation, uint64_t index);

#endif
