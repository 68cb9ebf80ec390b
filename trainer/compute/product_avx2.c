/* The product on AVX2. */
#include "trainer/compute/product.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,fma")))
#define INLINE TARGET __attribute__((always_inline)) inline

/* A tile fills twelve of the sixteen registers. */
enum { LANES = 8, TILE_ROWS = 6 };

typedef __m256 vector;
typedef __m256i mask;

#define broadcast _mm256_set1_ps
#define multiply_add _mm256_fmadd_ps
#define load _mm256_loadu_ps
#define store _mm256_storeu_ps
#define load_masked _mm256_maskload_ps
#define store_masked _mm256_maskstore_ps

static INLINE mask first_lanes(int count)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

#include "trainer/compute/product_tiles.inc"

const feed_product_kernel feed_product_avx2 = {"AVX2", TILE_ROWS, TILE_COLUMNS, run_dense,
                                               run_sparse};
#endif
