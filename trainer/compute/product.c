#include "trainer/compute/product.h"

/* A tile of sums fills twelve of AVX2's sixteen registers. */
enum { TILE_ROWS = 6, TILE_COLUMNS = 16 };

static inline void row_plain(const feed_product *p, size_t i, size_t j, size_t width)
{
    float sums[TILE_COLUMNS] = {0};
    const float *a = p->a + p->a_rows[i], *b = p->b + j;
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

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,fma")))
#define AVX2_INLINE AVX2 __attribute__((always_inline)) inline

/* NULL masks stand for a whole tile, and cost nothing once this is inlined. */
static AVX2_INLINE __m256 load(const float *from, const __m256i *masks, int half)
{
    return masks ? _mm256_maskload_ps(from + 8 * half, masks[half])
                 : _mm256_loadu_ps(from + 8 * half);
}

static AVX2_INLINE void finish(const feed_product *p, size_t i, size_t j, const __m256i *masks,
                               __m256 low, __m256 high)
{
    float *c = p->c + p->c_rows[i] + j;
    const float *start = p->bias ? p->bias + j : c;
    low = _mm256_add_ps(low, load(start, masks, 0));
    high = _mm256_add_ps(high, load(start, masks, 1));
    if (masks) {
        _mm256_maskstore_ps(c, masks[0], low);
        _mm256_maskstore_ps(c + 8, masks[1], high);
    } else {
        _mm256_storeu_ps(c, low);
        _mm256_storeu_ps(c + 8, high);
    }
}

/* The sums are named one by one, since compilers keep an array of them in memory. */
#define EACH_ROW(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5)
#define BEGIN(r)                                                    \
    const float *a##r = p->a + p->a_rows[(r) < rows ? i + (r) : i]; \
    __m256 low##r = _mm256_setzero_ps(), high##r = low##r;
#define ADD(r)                                            \
    if ((r) < rows) {                                     \
        __m256 factor = _mm256_set1_ps(a##r[column]);     \
        low##r = _mm256_fmadd_ps(factor, low, low##r);    \
        high##r = _mm256_fmadd_ps(factor, high, high##r); \
    }
#define FINISH(r)   \
    if ((r) < rows) \
        finish(p, i + (r), j, masks, low##r, high##r);

static AVX2_INLINE void tile_avx2(const feed_product *p, size_t i, size_t j, size_t rows,
                                  const __m256i *masks)
{
    EACH_ROW(BEGIN)
    const float *b = p->b + j;
    for (size_t l = 0; l < p->k; l++, b += p->b_stride) {
        size_t column = p->a_columns[l];
        __m256 low = load(b, masks, 0), high = load(b, masks, 1);
        EACH_ROW(ADD)
    }
    EACH_ROW(FINISH)
}

static AVX2_INLINE void panel_avx2(const feed_product *p, size_t j, const __m256i *masks)
{
    size_t i = 0;
    for (; i + TILE_ROWS <= p->m; i += TILE_ROWS)
        tile_avx2(p, i, j, TILE_ROWS, masks);
    if (p->m - i >= 4) {
        tile_avx2(p, i, j, 4, masks);
        i += 4;
    } else if (p->m - i == 3) {
        tile_avx2(p, i, j, 3, masks);
        i += 3;
    }
    for (; i < p->m; i++)
        tile_avx2(p, i, j, 1, masks);
}

static AVX2 void product_avx2(const feed_product *product)
{
    const feed_product p = *product; /* a copy, which no store to c can be thought to change */
    size_t j = 0;
    for (; j + TILE_COLUMNS <= p.n; j += TILE_COLUMNS)
        panel_avx2(&p, j, NULL);
    if (j < p.n) {
        __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
        const __m256i masks[] = {_mm256_cmpgt_epi32(_mm256_set1_epi32((int)(p.n - j)), lanes),
                                 _mm256_cmpgt_epi32(_mm256_set1_epi32((int)(p.n - j) - 8), lanes)};
        panel_avx2(&p, j, masks);
    }
}
#endif

void feed_product_run(const feed_product *product, bool wide)
{
#ifdef __x86_64__
    if (wide) {
        product_avx2(product);
        return;
    }
#endif
    product_plain(product);
}
