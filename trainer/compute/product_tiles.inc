/* The product of product.h, for any width of vector. The file that includes this defines:
 *
 *     TARGET, INLINE       the attributes of a function that uses its instructions
 *     LANES, TILE_ROWS     a tile is so many rows of two vectors
 *     vector, mask         and the functions on them that are called below
 *
 * All loops over a tile have constant bounds once they are inlined, so its sums stay in registers.
 */
enum { TILE_COLUMNS = 2 * LANES };

/* Of a tile's columns: how many vectors they take, and the lanes of the last that count. */
typedef struct {
    int vectors;
    bool cut;
    mask lanes;
} extent;

static INLINE vector load_part(const float *from, extent width, int part)
{
    from += part * LANES;
    return width.cut && part == width.vectors - 1 ? load_masked(from, width.lanes) : load(from);
}

static INLINE void finish_row(const feed_product *p, size_t i, size_t j, extent width,
                              const vector sums[2])
{
    float *c = p->c + p->c_rows[i] + j;
    const float *start = p->bias ? p->bias + j : c;
#pragma GCC unroll 2
    for (int part = 0; part < width.vectors; part++) {
        vector total = sums[part] + load_part(start, width, part);
        if (width.cut && part == width.vectors - 1)
            store_masked(c + part * LANES, width.lanes, total);
        else
            store(c + part * LANES, total);
    }
}

static INLINE void tile(const feed_product *p, size_t i, size_t j, int rows, extent width)
{
    const float *a[TILE_ROWS], *b = p->b + (p->in_panels ? j * p->k : j);
    vector sums[TILE_ROWS][2];
#pragma GCC unroll 8
    for (int row = 0; row < rows; row++) {
        a[row] = p->a + p->a_rows[i + (size_t)row];
        sums[row][0] = sums[row][1] = broadcast(0);
    }
#pragma GCC unroll 2
    for (size_t l = 0; l < p->k; l++, b += p->b_stride) {
        size_t column = p->a_columns[l];
        vector low = load_part(b, width, 0), high = width.vectors > 1 ? load_part(b, width, 1) : low;
#pragma GCC unroll 8
        for (int row = 0; row < rows; row++) {
            vector factor = broadcast(a[row][column]);
            sums[row][0] = multiply_add(factor, low, sums[row][0]);
            if (width.vectors > 1)
                sums[row][1] = multiply_add(factor, high, sums[row][1]);
        }
    }
#pragma GCC unroll 8
    for (int row = 0; row < rows; row++)
        finish_row(p, i + (size_t)row, j, width, sums[row]);
}

static INLINE void panel(const feed_product *p, size_t j, extent width)
{
    size_t i = 0;
    for (; i + TILE_ROWS <= p->m; i += TILE_ROWS)
        tile(p, i, j, TILE_ROWS, width);
    if (p->m - i >= 4) {
        tile(p, i, j, 4, width);
        i += 4;
    }
    if (p->m - i == 3)
        tile(p, i, j, 3, width);
    else if (p->m - i == 2)
        tile(p, i, j, 2, width);
    else if (p->m - i == 1)
        tile(p, i, j, 1, width);
}

static TARGET void run(const feed_product *product)
{
    const feed_product p = *product; /* a copy, which no store to c can be thought to change */
    size_t j = 0;
    for (; j + TILE_COLUMNS <= p.n; j += TILE_COLUMNS)
        panel(&p, j, (extent){2});
    int left = (int)(p.n - j);
    if (left > LANES)
        panel(&p, j, (extent){2, true, first_lanes(left - LANES)});
    else if (left)
        panel(&p, j, (extent){1, true, first_lanes(left)});
}
