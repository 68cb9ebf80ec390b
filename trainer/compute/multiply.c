/* A block of b is copied into panels, which stay in the second-level cache. A tile's rows of a then
 * stay in the first while all those panels pass them. */
#include "trainer/compute/multiply.h"

#include <string.h>

#include "pipeline/base/array.h"
#include "trainer/compute/transpose.h"

enum {
    BLOCK_NUMBERS = 32 << 10,
    MOST_DEPTH = 512, /* of a block, along k */
    BAND_ROWS = 24,   /* of a: a multiple of every kernel's tile */
};

_Static_assert((BLOCK_NUMBERS + BAND_ROWS * MOST_DEPTH) * sizeof(float) <= FEED_MULTIPLY_ROOM,
               "a block of b and a band of a fit the room");

feed_multiplier feed_multiplier_for(feed_cpu_level level)
{
    return (feed_multiplier){feed_product_kernel_for(level),
                             level == FEED_CPU_PLAIN && feed_blas_load()};
}

void feed_multiplier_describe(const feed_multiplier *multiplier, feed_text *text)
{
    if (multiplier->uses_blas) {
        feed_blas_describe(text);
        feed_text_add(text, ", and for convolutions ");
    } else {
        feed_text_add(text, "no BLAS, but ");
    }
    feed_text_add(text, "feedline's kernel in %s", multiplier->kernel->name);
}

/* The matrix from row i and column j on, as it is read. */
static feed_matrix corner(feed_matrix whole, size_t i, size_t j)
{
    whole.data += whole.transposed ? j * whole.stride + i : i * whole.stride + j;
    return whole;
}

static void pack(float *panels, size_t tile_columns, feed_matrix b, size_t depth, size_t width)
{
    enum { RUN = 16 }; /* which divides every tile, and is copied without a call */
    size_t whole = width - width % RUN;
    for (size_t j = 0; b.transposed && j < width; j += tile_columns)
        feed_transpose(panels + j * depth, tile_columns, b.data + j * b.stride, b.stride,
                       FEED_MIN(tile_columns, width - j), depth);
    for (size_t l = 0; !b.transposed && l < depth; l++) {
        const float *from = b.data + l * b.stride;
        for (size_t j = 0; j < width; j += RUN) {
            size_t inside = j & (tile_columns - 1);
            float *to = panels + (j - inside) * depth + l * tile_columns + inside;
            if (j < whole)
                memcpy(to, from + j, RUN * sizeof *to);
            else
                memcpy(to, from + j, (width - j) * sizeof *to);
        }
    }
}

/* `block` has all but a and c. A transposed a is turned in `band`, a few rows at a time. */
static void multiply_block(const feed_product_kernel *kernel, feed_product block, size_t m,
                           feed_matrix a, float *c, size_t c_stride, float *band)
{
    uint32_t a_rows[FEED_MOST_TILE_ROWS], c_rows[FEED_MOST_TILE_ROWS];
    for (size_t i = 0; i < FEED_MOST_TILE_ROWS; i++) {
        a_rows[i] = (uint32_t)(i * (a.transposed ? block.k : a.stride));
        c_rows[i] = (uint32_t)(i * c_stride);
    }
    block.a_rows = a_rows;
    block.c_rows = c_rows;
    for (size_t i = 0; i < m; i += kernel->tile_rows) {
        if (a.transposed && i % BAND_ROWS == 0)
            feed_transpose(band, block.k, a.data + i, a.stride, block.k,
                           FEED_MIN(BAND_ROWS, m - i));
        block.m = FEED_MIN(kernel->tile_rows, m - i);
        block.a = a.transposed ? band + i % BAND_ROWS * block.k : a.data + i * a.stride;
        block.c = c + i * c_stride;
        kernel->run(&block);
    }
}

/* The size of the fewest equal parts of `count` that are at most `most`, which `step` divides. */
static size_t even_part(size_t count, size_t most, size_t step)
{
    size_t parts = FEED_DIVIDE_UP(count, most);
    return FEED_ROUND_UP(FEED_DIVIDE_UP(count, parts), step);
}

void feed_multiply(const feed_multiplier *multiplier, float *room, size_t m, size_t n, size_t k,
                   feed_matrix a, feed_matrix b, float *c)
{
    if (multiplier->uses_blas) {
        feed_blas_multiply(m, n, k, a, b, c);
        return;
    }
    size_t columns = multiplier->kernel->tile_columns, depth = even_part(k, MOST_DEPTH, 4),
           width = even_part(n, BLOCK_NUMBERS / depth / columns * columns, columns);
    uint32_t counting[MOST_DEPTH];
    for (size_t l = 0; l < depth; l++)
        counting[l] = (uint32_t)l;
    for (size_t j = 0; j < n; j += width) {
        for (size_t l = 0; l < k; l += depth) {
            feed_product block = {.n = FEED_MIN(width, n - j),
                                  .k = FEED_MIN(depth, k - l),
                                  .a_columns = counting,
                                  .b = room,
                                  .b_stride = columns,
                                  .in_panels = true};
            pack(room, columns, corner(b, l, j), block.k, block.n);
            multiply_block(multiplier->kernel, block, m, corner(a, 0, l), c + j, n,
                           room + BLOCK_NUMBERS);
        }
    }
}
