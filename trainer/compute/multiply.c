/* In a dense product, a block of b is copied into panels, which stay in the second-level cache. A
 * tile's rows of a then stay in the first while all those panels pass them. */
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

/* A strip of b, of so many rows and runs, is copied out. It stays in the first-level cache while
 * the rows of a sparse a pass, as it would not if its rows lay a power of two apart. */
enum { SPARSE_DEPTH = 64, SPARSE_ROWS = 256, SPARSE_RUNS = 9, LEAST_SPARSE_RUNS = 8 };

typedef struct {
    float strip[SPARSE_DEPTH][SPARSE_RUNS * FEED_RUN];
    feed_term terms[SPARSE_ROWS][SPARSE_DEPTH + 1]; /* an odd length spreads them over the cache */
    uint32_t counts[SPARSE_ROWS], c_rows[SPARSE_ROWS], b_rows[SPARSE_DEPTH], runs[SPARSE_RUNS];
} sparse_room;

_Static_assert(sizeof(sparse_room) <= FEED_MULTIPLY_ROOM, "the terms of a block fit the room");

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
    size_t whole = width - width % FEED_RUN; /* a run divides every tile, and needs no call */
    for (size_t j = 0; b.transposed && j < width; j += tile_columns)
        feed_transpose(panels + j * depth, tile_columns, b.data + j * b.stride, b.stride,
                       FEED_MIN(tile_columns, width - j), depth);
    for (size_t l = 0; !b.transposed && l < depth; l++) {
        const float *from = b.data + l * b.stride;
        for (size_t j = 0; j < width; j += FEED_RUN) {
            size_t inside = j & (tile_columns - 1);
            float *to = panels + (j - inside) * depth + l * tile_columns + inside;
            if (j < whole)
                memcpy(to, from + j, FEED_RUN * sizeof *to);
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
    if (count <= step)
        return step;
    size_t parts = (count - 1) / most + 1;
    return FEED_ROUND_UP(FEED_DIVIDE_UP(count, parts), step);
}

static void multiply_dense(const feed_product_kernel *kernel, float *room, size_t m, size_t n,
                           size_t k, feed_matrix a, feed_matrix b, float *c)
{
    size_t columns = kernel->tile_columns, depth = even_part(k, MOST_DEPTH, 4),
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
            multiply_block(kernel, block, m, corner(a, 0, l), c + j, n, room + BLOCK_NUMBERS);
        }
    }
}

/* Lists the terms among `count` numbers that lie `step` apart, and says how many there are. */
static uint32_t gather(feed_term *terms, const float *from, size_t step, size_t count)
{
    uint32_t found = 0;
    for (uint32_t i = 0; i < count; i++) { /* with no branch, since none could be predicted */
        terms[found] = (feed_term){i, from[i * step]};
        found += from[i * step] != 0;
    }
    return found;
}

static void multiply_sparse(const feed_product_kernel *kernel, sparse_room *room, size_t m,
                            size_t n, size_t k, feed_matrix a, feed_matrix b, float *c)
{
    for (size_t i = 0; i < SPARSE_ROWS; i++)
        room->c_rows[i] = (uint32_t)(i * n);
    for (size_t l = 0; l < SPARSE_DEPTH; l++)
        room->b_rows[l] = (uint32_t)(l * FEED_COUNT(*room->strip));
    for (size_t r = 0; r < SPARSE_RUNS; r++)
        room->runs[r] = (uint32_t)(r * FEED_RUN);
    feed_sparse_product block = {.capacity = FEED_COUNT(*room->terms),
                                 .terms = (const feed_term *)room->terms,
                                 .counts = room->counts,
                                 .b = (const float *)room->strip,
                                 .b_rows = room->b_rows,
                                 .b_runs = room->runs,
                                 .c_rows = room->c_rows,
                                 .c_runs = room->runs};
    for (size_t top = 0; top < m; top += SPARSE_ROWS) {
        block.m = FEED_MIN(SPARSE_ROWS, m - top);
        for (size_t l = 0; l < k; l += SPARSE_DEPTH) {
            size_t depth = FEED_MIN(SPARSE_DEPTH, k - l);
            for (size_t i = 0; i < block.m; i++)
                room->counts[i] = gather(room->terms[i], corner(a, top + i, l).data,
                                         a.transposed ? a.stride : 1, depth);
            for (size_t r = 0; r < n / FEED_RUN; r += SPARSE_RUNS) {
                block.runs = FEED_MIN(SPARSE_RUNS, n / FEED_RUN - r);
                for (size_t i = 0; i < depth; i++)
                    memcpy(room->strip[i], corner(b, l + i, r * FEED_RUN).data,
                           block.runs * FEED_RUN * sizeof(float));
                block.c = c + top * n + r * FEED_RUN;
                kernel->run_sparse(&block);
            }
        }
    }
}

static bool is_mostly_zeros(feed_matrix a, size_t m, size_t k)
{
    size_t lines = a.transposed ? k : m, length = a.transposed ? m : k, others = 0;
    for (size_t i = 0; i < lines; i++)
        for (size_t j = 0; j < length; j++)
            others += a.data[i * a.stride + j] != 0;
    return others < m * k / 2;
}

void feed_multiply(const feed_multiplier *multiplier, float *room, size_t m, size_t n, size_t k,
                   feed_matrix a, feed_matrix b, float *c)
{
    bool suits_sparse = !b.transposed && n % FEED_RUN == 0 && n / FEED_RUN >= LEAST_SPARSE_RUNS &&
                        n <= UINT32_MAX / SPARSE_ROWS;
    if (multiplier->uses_blas)
        feed_blas_multiply(m, n, k, a, b, c);
    else if (suits_sparse && is_mostly_zeros(a, m, k))
        multiply_sparse(multiplier->kernel, (sparse_room *)room, m, n, k, a, b, c);
    else
        multiply_dense(multiplier->kernel, room, m, n, k, a, b, c);
}
