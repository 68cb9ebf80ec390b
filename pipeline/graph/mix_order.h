/* The order of an indexed `mix`: which row of which input stands at each position.
 *
 * The inputs are halved again and again, and each halving deals its positions to its two sides. It
 * cuts them into even stretches, of which each has one row of the side with less weight. So every
 * input is within a row for each halving of its share, wherever one stops counting. That row's
 * place in its stretch is scrambled, or else a rank could meet only one input. It is alike for
 * every seed and pass, so that a mix has one length.
 *
 * An order never changes, so any thread may ask it. */
#ifndef FEED_PIPELINE_GRAPH_MIX_ORDER_H
#define FEED_PIPELINE_GRAPH_MIX_ORDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct feed_mix_order feed_mix_order;

typedef struct {
    double weight;
    int64_t length; /* or FEED_LENGTH_ENDLESS */
} feed_mixed_input;

/* It ends when an input that is due has run out, or with `to_the_end` when all have. */
int feed_mix_order_create(const feed_mixed_input *inputs, size_t count, bool to_the_end,
                          feed_mix_order **out);

/* The rest of a pass in which the inputs have given `counts` rows, by whatever weights. It starts
 * at their sum. Counts that the inputs do not have are FEED_ERR_MISMATCH. */
int feed_mix_order_resume(const feed_mix_order *whole, const uint64_t *counts,
                          feed_mix_order **out);

void feed_mix_order_free(feed_mix_order *order);

uint64_t feed_mix_order_start(const feed_mix_order *order);
uint64_t feed_mix_order_end(const feed_mix_order *order);

/* Of the weights, but not of their scale. */
uint64_t feed_mix_order_hash(const feed_mix_order *order);

/* The input at a position before the end, and the row's position there. */
size_t feed_mix_order_locate(const feed_mix_order *order, uint64_t position, uint64_t *row);

/* How many rows each input has given before a position, which may be the end. */
void feed_mix_order_count(const feed_mix_order *order, uint64_t position, uint64_t *counts);

#endif
