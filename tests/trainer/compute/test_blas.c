/* Products on several threads. It runs once for each of Debian's builds of OpenBLAS, whose name is
 * the argument and whose folder is in LD_LIBRARY_PATH. */
#include <dlfcn.h>
#include <glob.h>
#include <pthread.h>

#include "tests/trainer/models.h"
#include "trainer/compute/blas.h"

enum { THREADS = 4, SIDE = 8, ROUNDS = 100000, SKIPPED = 77 };

static void *library;

static int ask(const char *name)
{
    int (*function)(void);
    *(void **)&function = dlsym(library, name);
    require(function);
    return function();
}

typedef struct {
    pthread_t thread;
    float number;
    int wrong;
} multiplier;

/* Each thread has numbers of its own, so that a buffer which two of them share shows. */
static void *multiply(void *argument)
{
    multiplier *own = argument;
    float a[SIDE * SIDE];
    for (size_t i = 0; i < FEED_COUNT(a); i++)
        a[i] = own->number;
    for (int round = 0; round < ROUNDS; round++) {
        float c[SIDE * SIDE] = {0};
        feed_blas_multiply(SIDE, SIDE, SIDE, (feed_matrix){a, SIDE}, (feed_matrix){a, SIDE, true},
                           c);
        for (size_t i = 0; i < FEED_COUNT(c); i++)
            own->wrong += c[i] != SIDE * own->number * own->number;
    }
    return NULL;
}

static void products_at_the_same_time_are_right(void **state)
{
    multiplier all[THREADS];
    int wrong = 0;
    feed_blas_enter();
    for (int i = 0; i < THREADS; i++) {
        all[i] = (multiplier){.number = (float)i + 1};
        require(!pthread_create(&all[i].thread, NULL, multiply, &all[i]));
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(all[i].thread, NULL);
        wrong += all[i].wrong;
    }
    feed_blas_leave();
    assert_int_equal(wrong, 0);
}

static size_t count_threads(void)
{
    glob_t tasks;
    require(!glob("/proc/self/task/*", 0, NULL, &tasks));
    size_t count = tasks.gl_pathc;
    globfree(&tasks);
    return count;
}

static void *multiply_large(void *started)
{
    enum { LARGE = 256 };
    static float a[LARGE * LARGE], c[LARGE * LARGE];
    size_t before = count_threads();
    feed_blas_multiply(LARGE, LARGE, LARGE, (feed_matrix){a, LARGE}, (feed_matrix){a, LARGE}, c);
    *(bool *)started = count_threads() > before;
    return NULL;
}

/* Or its last bits would depend on which of the team's threads took it. */
static void a_product_stays_on_its_thread(void **state)
{
    pthread_t thread;
    bool started = true;
    feed_blas_enter();
    require(!pthread_create(&thread, NULL, multiply_large, &started));
    pthread_join(thread, NULL);
    feed_blas_leave();
    require(!started);
}

static void the_host_keeps_its_blas_threads(void **state)
{
    void (*set)(int);
    *(void **)&set = dlsym(library, "openblas_set_num_threads");
    set(3);
    int before = ask("openblas_get_num_threads");
    feed_handle model = compiled(LINEAR_SPEC);
    assert_ok(feed_model_run(model, NULL));
    assert_int_equal(ask("openblas_get_num_threads"), before);
    if (dlsym(library, "omp_get_max_threads"))
        assert_int_equal(ask("omp_get_max_threads"), 3);
    feed_handle_destroy(model);
}

int main(int count, char **words)
{
    static const char *const builds[] = {"serial", "pthread", "openmp"};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_at_the_same_time_are_right),
        cmocka_unit_test(a_product_stays_on_its_thread),
        cmocka_unit_test(the_host_keeps_its_blas_threads),
    };
    setenv("OMP_NUM_THREADS", "2", 1);
    setenv("FEEDLINE_SIMD", "none", 1); /* or a model would not use it */
    if (!feed_blas_load() || !(library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_NOLOAD)))
        return 1;
    if (count > 1 && strcmp(words[1], builds[ask("openblas_get_parallel")]) != 0) {
        printf("skipped: libopenblas0-%s is not installed\n", words[1]);
        return SKIPPED;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
