/* A matrix product whose left side is read through tables of offsets. A convolution and both its
 * gradients are such products, on the image as it lies, with no matrix of patches written out:
 *
 *     c[c_rows[i] + j] = start + sum over l of a[a_rows[i] + a_columns[l]] * b[l * b_stride + j]
 *
 * for i < m, j < n and l < k. `start` is bias[j] or, without a bias, what c held; then rows of c
 * may overlap.
 */
#ifndef FEED_TRAINER_COMPUTE_PRODUCT_H
#define FEED_TRAINER_COMPUTE_PRODUCT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "pipeline/base/cpu.h"

typedef struct {
    size_t m, n, k;
    const float *a;
    const uint32_t *a_rows, *a_columns;
    const float *b;
    size_t b_stride;
    const float *bias;
    float *c;
    const uint32_t *c_rows;

    /* True if b lies as one *panel* after another, each of k rows and of a tile's columns. */
    bool in_panels;
} feed_product;

/* A number of a sparse matrix that is not zero, with its column. */
typedef struct {
    uint32_t column;
    float factor;
} feed_term;

enum { FEED_MOST_TILE_ROWS = 8, FEED_RUN = 16 };

/* A product whose left side is mostly zeros, as a gradient is behind a ReLU or a maximum. Row i of
 * it is the counts[i] terms from terms[i * capacity] on. A row of b or c is `runs` runs of FEED_RUN
 * numbers, and for each term, run r and x < FEED_RUN:
 *
 *     c[c_rows[i] + c_runs[r] + x] += factor * b[b_rows[column] + b_runs[r] + x]
 */
typedef struct {
    size_t m, runs, capacity;
    const feed_term *terms;
    const uint32_t *counts;
    const float *b;
    const uint32_t *b_rows, *b_runs;
    float *c;
    const uint32_t *c_rows, *c_runs;
} feed_sparse_product;

/* The kernel of one instruction set. It keeps a *tile* of c in registers while l runs. Those with
 * SIMD fuse each multiplication with its addition, and so differ from plain C in the last bit. */
typedef struct {
    const char *name;
    size_t tile_rows, tile_columns;
    void (*run)(const feed_product *product);
    void (*run_sparse)(const feed_sparse_product *product);
} feed_product_kernel;

const feed_product_kernel *feed_product_kernel_for(feed_cpu_level level);

#ifdef __x86_64__
extern const feed_product_kernel feed_product_avx2, feed_product_avx512;
#endif

#endif
