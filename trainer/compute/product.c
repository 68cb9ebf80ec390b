#include "trainer/compute/product.h"

enum { TILE_COLUMNS = 16 };

static inline void row_plain(const feed_product *p, size_t i, size_t j, size_t width)
{
    float sums[TILE_COLUMNS] = {0};
    const float *a = p->a + p->a_rows[i], *b = p->b + (p->in_panels ? j * p->k : j);
    for (size_t l = 0; l < p->k; l++, b += p->b_stride)
        for (size_t x = 0; x < width; x++)
            sums[x] += a[p->a_columns[l]] * b[x];
    float *c = p->c + p->c_rows[i] + j;
    const float *start = p->bias ? p->bias + j : c;
    for (size_t x = 0; x < width; x++)
        c[x] = start[x] + sums[x];
}

static void product_plain(const feed_product *p)
{
    size_t whole = p->n - p->n % TILE_COLUMNS;
    for (size_t j = 0; j < whole; j += TILE_COLUMNS)
        for (size_t i = 0; i < p->m; i++)
            row_plain(p, i, j, TILE_COLUMNS);
    for (size_t i = 0; whole < p->n && i < p->m; i++)
        row_plain(p, i, whole, p->n - whole);
}

static void sparse_plain(const feed_sparse_product *p)
{
    for (size_t r = 0; r < p->runs; r++) {
        for (size_t i = 0; i < p->m; i++) {
            float sums[FEED_RUN] = {0}, *c = p->c + p->c_rows[i] + p->c_runs[r];
            for (const feed_term *term = p->terms + i * p->capacity, *end = term + p->counts[i];
                 term < end; term++) {
                const float *b = p->b + p->b_rows[term->column] + p->b_runs[r];
                for (size_t x = 0; x < FEED_RUN; x++)
                    sums[x] += term->factor * b[x];
            }
            for (size_t x = 0; x < FEED_RUN; x++)
                c[x] += sums[x];
        }
    }
}

const feed_product_kernel *feed_product_kernel_for(feed_cpu_level level)
{
    static const feed_product_kernel plain = {"plain C", FEED_MOST_TILE_ROWS, TILE_COLUMNS,
                                              product_plain, sparse_plain};
#ifdef __x86_64__
    if (level >= FEED_CPU_AVX2)
        return level >= FEED_CPU_AVX512 ? &feed_product_avx512 : &feed_product_avx2;
#endif
    return &plain;
}
