#include "trainer/compute/transpose.h"

#include <string.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "pipeline/base/array.h"

/* A band of rows goes at a time, so that both sides stay in the cache. */
enum { SIDE = 4, BAND = 16 };

static inline void turn(float *to, size_t to_stride, const float *from, size_t from_stride,
                        size_t rows, size_t columns)
{
    for (size_t j = 0; j < columns; j++)
        for (size_t i = 0; i < rows; i++)
            to[j * to_stride + i] = from[i * from_stride + j];
}

static inline void turn_square(float *to, size_t to_stride, const float *from, size_t from_stride)
{
#ifdef __x86_64__ /* where every processor has SSE */
    __m128 a = _mm_loadu_ps(from), b = _mm_loadu_ps(from + from_stride),
           c = _mm_loadu_ps(from + 2 * from_stride), d = _mm_loadu_ps(from + 3 * from_stride);
    _MM_TRANSPOSE4_PS(a, b, c, d);
    _mm_storeu_ps(to, a);
    _mm_storeu_ps(to + to_stride, b);
    _mm_storeu_ps(to + 2 * to_stride, c);
    _mm_storeu_ps(to + 3 * to_stride, d);
#else
    turn(to, to_stride, from, from_stride, SIDE, SIDE);
#endif
}

void feed_transpose(float *to, size_t to_stride, const float *from, size_t from_stride, size_t rows,
                    size_t columns)
{
    if ((rows == 1 && to_stride == 1) || (columns == 1 && from_stride == 1)) {
        memcpy(to, from, rows * columns * sizeof *to);
        return;
    }
    size_t height = rows - rows % SIDE, width = columns - columns % SIDE;
    for (size_t top = 0; top < height; top += BAND) {
        size_t end = FEED_MIN(top + BAND, height);
        for (size_t j = 0; j < width; j += SIDE)
            for (size_t i = top; i < end; i += SIDE)
                turn_square(to + j * to_stride + i, to_stride, from + i * from_stride + j,
                            from_stride);
        turn(to + width * to_stride + top, to_stride, from + top * from_stride + width, from_stride,
             end - top, columns - width);
    }
    turn(to + height, to_stride, from + height * from_stride, from_stride, rows - height, columns);
}
