/* The products of product.h, for any width of vector. The file that includes this defines:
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

static TARGET void run_dense(const feed_product *product)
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

/* Ten sums or so keep both of a core's multipliers busy. */
enum { RUN_VECTORS = FEED_RUN / LANES, MOST_RUNS = RUN_VECTORS > 1 ? 5 : 9 };

static INLINE void sparse_strip(const feed_sparse_product *p, size_t first, int runs)
{
    const float *b[MOST_RUNS];
#pragma GCC unroll 9
    for (int r = 0; r < runs; r++)
        b[r] = p->b + p->b_runs[first + (size_t)r];
    for (size_t i = 0; i < p->m; i++) {
        const feed_term *term = p->terms + i * p->capacity, *end = term + p->counts[i];
        if (term == end)
            continue;
        vector sums[MOST_RUNS * RUN_VECTORS];
#pragma GCC unroll 10
        for (int v = 0; v < runs * RUN_VECTORS; v++)
            sums[v] = broadcast(0);
        for (; term < end; term++) {
            size_t row = p->b_rows[term->column];
            vector factor = broadcast(term->factor);
#pragma GCC unroll 10
            for (int v = 0; v < runs * RUN_VECTORS; v++)
                sums[v] = multiply_add(
                    factor, load(b[v / RUN_VECTORS] + row + v % RUN_VECTORS * LANES), sums[v]);
        }
        float *c_row = p->c + p->c_rows[i];
#pragma GCC unroll 10
        for (int v = 0; v < runs * RUN_VECTORS; v++) {
            float *c = c_row + p->c_runs[first + (size_t)v / RUN_VECTORS] + v % RUN_VECTORS * LANES;
            store(c, load(c) + sums[v]);
        }
    }
}

static TARGET void run_sparse(const feed_sparse_product *product)
{
    const feed_sparse_product p = *product;
    size_t r = 0;
    for (; r + MOST_RUNS <= p.runs; r += MOST_RUNS)
        sparse_strip(&p, r, MOST_RUNS);
    for (; r + 4 <= p.runs; r += 4)
        sparse_strip(&p, r, 4);
    if (p.runs - r == 3)
        sparse_strip(&p, r, 3);
    else if (p.runs - r == 2)
        sparse_strip(&p, r, 2);
    else if (p.runs - r == 1)
        sparse_strip(&p, r, 1);
}
