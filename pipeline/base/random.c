#include "pipeline/base/random.h"

#include <string.h>

#include <xxhash.h>

uint64_t feed_hash(uint64_t key, const void *bytes, size_t size)
{
    return XXH3_64bits_withSeed(bytes, size, key);
}

uint64_t feed_hash_string(uint64_t key, const char *string)
{
    return feed_hash(key, string, strlen(string));
}

double feed_total_weight(const double *weights, size_t count)
{
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += weights[i];
    return total;
}

size_t feed_rng_weighted(feed_rng *rng, const double *weights, size_t count)
{
    double left = feed_rng_uniform(rng, 0, feed_total_weight(weights, count));
    size_t chosen = 0;
    for (size_t i = 0; i < count && left >= 0; left -= weights[i++])
        if (weights[i] > 0)
            chosen = i;
    return chosen;
}

feed_permutation feed_permutation_make(uint64_t key, uint64_t count)
{
    unsigned bits = 4;
    while (bits < 63 && count > UINT64_C(1) << bits)
        bits++;
    /* Halves of a few bits mix slowly, so small counts take more rounds to come out uniform. */
    return (feed_permutation){key, count, bits / 2, bits - bits / 2, bits < 10 ? 12 : 3};
}

/* A Feistel network permutes the next power of two; walking its cycle until it is back in range
 * makes that a permutation of `count`. */
uint64_t feed_permute(const feed_permutation *permutation, uint64_t index)
{
    uint64_t low_mask = (UINT64_C(1) << permutation->low_bits) - 1;
    uint64_t high_mask = (UINT64_C(1) << permutation->high_bits) - 1;
    do {
        uint64_t low = index & low_mask, high = index >> permutation->low_bits;
        uint64_t key = permutation->key;
        for (unsigned round = 0; round < permutation->rounds; round++) {
            low = (low + feed_scramble(high + (key += FEED_GOLDEN))) & low_mask;
            high = (high + feed_scramble(low + (key += FEED_GOLDEN))) & high_mask;
        }
        index = high << permutation->low_bits | low;
    } while (index >= permutation->count);
    return index;
}
