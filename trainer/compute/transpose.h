/* Turning a matrix's rows into its columns. */
#ifndef FEED_TRAINER_COMPUTE_TRANSPOSE_H
#define FEED_TRAINER_COMPUTE_TRANSPOSE_H

#include <stddef.h>

/* to[j * to_stride + i] = from[i * from_stride + j], for i < rows and j < columns. */
void feed_transpose(float *to, size_t to_stride, const float *from, size_t from_stride, size_t rows,
                    size_t columns);

static inline void feed_floats_transpose(float *to, const float *from, size_t rows, size_t columns)
{
    feed_transpose(to, rows, from, columns, rows, columns);
}

#endif
