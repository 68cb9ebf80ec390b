/* Every kernel that the processor can run, against sums in double precision. Each array is
 * allocated at its very size, so that ASan sees a step past it. */
#include "pipeline/base/array.h"
#include "pipeline/base/random.h"
#include "tests/support/support.h"
#include "trainer/compute/multiply.h"

static float *random_floats(size_t count, feed_rng *rng)
{
    float *numbers = malloc(count * sizeof *numbers);
    require(numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (float)feed_rng_uniform(rng, -1, 1);
    return numbers;
}

static void check_product(const feed_product_kernel *kernel, size_t m, size_t n, feed_rng *rng)
{
    uint32_t a_rows[32], a_columns[9], c_rows[32];
    size_t k = 1 + feed_rng_below(rng, FEED_COUNT(a_columns)), gap = n % 2 ? n + 3 : n / 2,
           size = (m - 1) * gap + n;
    for (size_t i = 0; i < m; i++) {
        a_rows[i] = (uint32_t)feed_rng_below(rng, 50);
        c_rows[i] = (uint32_t)(i * gap);
    }
    for (size_t l = 0; l < k; l++)
        a_columns[l] = (uint32_t)feed_rng_below(rng, 50);
    float *a = random_floats(100, rng), *b = random_floats(k * (n + 1) - 1, rng),
          *bias = n % 4 == 1 ? random_floats(n, rng) : NULL,
          *wanted = random_floats(size, &(feed_rng){3}), *c = random_floats(size, &(feed_rng){3});
    for (size_t i = 0; i < m; i++) {
        for (size_t j = 0; j < n; j++) {
            double sum = bias ? bias[j] : wanted[c_rows[i] + j];
            for (size_t l = 0; l < k; l++)
                sum += (double)a[a_rows[i] + a_columns[l]] * b[l * (n + 1) + j];
            wanted[c_rows[i] + j] = (float)sum;
        }
    }
    kernel->run(&(feed_product){m, n, k, a, a_rows, a_columns, b, n + 1, bias, c, c_rows});
    for (size_t i = 0; i < size; i++)
        assert_float_equal(c[i], wanted[i], 1e-5);
    free(a), free(b), free(bias), free(wanted), free(c);
}

/* Every size of tail, unaligned rows, and rows of c that overlap. */
static void products_through_tables(void **state)
{
    feed_rng rng = {7};
    for (feed_cpu_level level = FEED_CPU_PLAIN; level <= feed_cpu(); level++)
        for (size_t m = 1; m <= 17; m++)
            for (size_t n = 1; n <= 67; n++)
                check_product(feed_product_kernel_for(level), m, n, &rng);
}

/* Its rows are one further apart than they are long. */
static feed_matrix random_matrix(size_t rows, size_t columns, bool transposed, feed_rng *rng)
{
    size_t lines = transposed ? columns : rows, stride = (transposed ? rows : columns) + 1;
    return (feed_matrix){random_floats(lines * stride - 1, rng), stride, transposed};
}

static double element(feed_matrix matrix, size_t i, size_t j)
{
    return matrix.data[matrix.transposed ? j * matrix.stride + i : i * matrix.stride + j];
}

enum { A_TRANSPOSED = 1, B_TRANSPOSED = 2, A_SPARSE = 4, ALL_FORMS = 8 };

static void check_multiply(const feed_multiplier *multiplier, const size_t sizes[3], int forms)
{
    size_t m = sizes[0], n = sizes[1], k = sizes[2];
    feed_rng rng = {m};
    feed_matrix a = random_matrix(m, k, forms & A_TRANSPOSED, &rng),
                b = random_matrix(k, n, forms & B_TRANSPOSED, &rng);
    for (size_t i = 0; forms & A_SPARSE && i + 1 < (a.transposed ? k : m) * a.stride; i++)
        ((float *)a.data)[i] *= feed_rng_below(&rng, 5) ? 0 : 1;
    float *before = random_floats(m * n, &(feed_rng){3}), *c = random_floats(m * n, &(feed_rng){3}),
          *room = random_floats(FEED_MULTIPLY_ROOM / sizeof(float), &rng);
    feed_multiply(multiplier, room, m, n, k, a, b, c);
    for (size_t i = 0; i < m * n; i++) {
        double sum = before[i];
        for (size_t l = 0; l < k; l++)
            sum += element(a, i / n, l) * element(b, l, i % n);
        assert_float_equal(c[i], sum, 1e-4);
    }
    free((float *)a.data), free((float *)b.data), free(before), free(c), free(room);
}

/* Within one block and across several, with each side as it is and transposed, dense and sparse. */
static void products_of_whole_matrices(void **state)
{
    static const size_t sizes[][3] = {{1, 1, 1},     {5, 1, 3},      {1, 37, 9},
                                      {53, 10, 64},  {25, 48, 13},   {7, 131, 1030},
                                      {3, 2100, 17}, {260, 128, 70}, {3, 2896, 9}};
    for (feed_cpu_level level = FEED_CPU_PLAIN; level <= feed_cpu(); level++)
        for (size_t i = 0; i < FEED_COUNT(sizes); i++)
            for (int forms = 0; forms < ALL_FORMS; forms++)
                check_multiply(&(feed_multiplier){feed_product_kernel_for(level)}, sizes[i], forms);
}

/* Every size of a last strip. */
static void sparse_products_of_any_width(void **state)
{
    for (feed_cpu_level level = FEED_CPU_PLAIN; level <= feed_cpu(); level++)
        for (size_t runs = 8; runs <= 18; runs++)
            check_multiply(&(feed_multiplier){feed_product_kernel_for(level)},
                           (size_t[]){9, runs * FEED_RUN, 11}, A_SPARSE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_through_tables),
        cmocka_unit_test(products_of_whole_matrices),
        cmocka_unit_test(sparse_products_of_any_width),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
