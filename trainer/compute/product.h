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

typedef struct {
    size_t m, n, k;
    const float *a;
    const uint32_t *a_rows, *a_columns;
    const float *b;
    size_t b_stride;
    const float *bias;
    float *c;
    const uint32_t *c_rows;
} feed_product;

/* With `wide` it runs on AVX2, whose fused multiply-add rounds differently in the last bit. */
void feed_product_run(const feed_product *product, bool wide);

#endif
