/* Matrix products through OpenBLAS, for processors on which the trainer has no kernel of its own.
 *
 * It is loaded when the first model is compiled, and not linked: loading it starts a thread for
 * each core, which spins for a tenth of a second, and most programs with a pipeline never train.
 *
 * Its three builds need different care. The one with its own threads has one count of them for the
 * process, and the one with OpenMP a count for each calling thread. The serial one can hand the
 * same work buffer to two threads, so its products go one at a time.
 */
#ifndef FEED_TRAINER_COMPUTE_BLAS_H
#define FEED_TRAINER_COMPUTE_BLAS_H

#include <stdbool.h>
#include <stddef.h>

#include "pipeline/base/text.h"

/* False if there is none: neither the system's, nor SciPy's build among the loaded libraries. */
bool feed_blas_load(void);

/* Its version, and the kernel that it chose for the processor. */
void feed_blas_describe(feed_text *text);

/* The pool divides the work itself, so between these two OpenBLAS computes on the calling thread.
 * When the last model leaves, the program has its own thread count back. */
void feed_blas_enter(void);
void feed_blas_leave(void);

/* A matrix in C order, whose rows are `stride` apart, to be read as it is or transposed. */
typedef struct {
    const float *data;
    size_t stride;
    bool transposed;
} feed_matrix;

/* Adds a[m][k] b[k][n] to c[m][n]. */
void feed_blas_multiply(size_t m, size_t n, size_t k, feed_matrix a, feed_matrix b, float *c);

#endif
