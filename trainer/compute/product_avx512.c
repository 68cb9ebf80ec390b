/* The product on AVX-512. */
#include "trainer/compute/product.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f")))
#define INLINE TARGET __attribute__((always_inline)) inline

/* There are vector registers for more rows, but no general ones for their addresses. */
enum { LANES = 16, TILE_ROWS = 8 };

typedef __m512 vector;
typedef __mmask16 mask;

#define broadcast _mm512_set1_ps
#define multiply_add _mm512_fmadd_ps
#define load _mm512_loadu_ps
#define store _mm512_storeu_ps
#define load_masked(from, lanes) _mm512_maskz_loadu_ps(lanes, from)
#define store_masked _mm512_mask_storeu_ps

static INLINE mask first_lanes(int count)
{
    return (mask)((1U << count) - 1);
}

#include "trainer/compute/product_tiles.inc"

const feed_product_kernel feed_product_avx512 = {"AVX-512", TILE_ROWS, TILE_COLUMNS, run_dense,
                                                 run_sparse};
#endif
