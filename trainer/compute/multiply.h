/* Products of whole matrices, for fully connected layers.
 *
 * Where product.h has a SIMD kernel they run on that. A batch makes them too small for what a BLAS
 * does best, and its speed would depend on its build and on whether it knows the processor.
 * Elsewhere they run on OpenBLAS if that is installed, and otherwise in plain C.
 */
#ifndef FEED_TRAINER_COMPUTE_MULTIPLY_H
#define FEED_TRAINER_COMPUTE_MULTIPLY_H

#include "trainer/compute/blas.h"
#include "trainer/compute/product.h"

typedef struct {
    const feed_product_kernel *kernel;
    bool uses_blas;
} feed_multiplier;

feed_multiplier feed_multiplier_for(feed_cpu_level level);

/* Says what computes, for people. */
void feed_multiplier_describe(const feed_multiplier *multiplier, feed_text *text);

enum { FEED_MULTIPLY_ROOM = 176 << 10 };

/* Adds a[m][k] b[k][n] to c[m][n]. `room` is FEED_MULTIPLY_ROOM bytes of the calling thread's.
 * Where a is mostly zeros, those may be passed over. */
void feed_multiply(const feed_multiplier *multiplier, float *room, size_t m, size_t n, size_t k,
                   feed_matrix a, feed_matrix b, float *c);

#endif
