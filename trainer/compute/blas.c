#include "trainer/compute/blas.h"

#include <dlfcn.h>
#include <pthread.h>

#include "pipeline/base/error.h"

#define LIBRARY "libopenblas.so.0"

enum { ROW_MAJOR = 101, AS_IT_IS = 111, TRANSPOSED = 112 }; /* fixed by the CBLAS standard */

/* What openblas_get_parallel() gives. */
enum { SERIAL, PTHREADS, OPENMP };

static struct {
    /* Guards the rest, and the products of a serial build. `build` and the functions never change
     * once they are loaded. */
    pthread_mutex_t lock;
    bool loaded;
    int build;
    int users, host_threads;
    void (*sgemm)(int order, int a_form, int b_form, int m, int n, int k, float alpha,
                  const float *a, int a_stride, const float *b, int b_stride, float beta, float *c,
                  int c_stride);
    int (*get_threads)(void); /* of the process, or with OpenMP of the calling thread */
    void (*set_threads)(int);
} blas = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock(void)
{
    pthread_mutex_lock(&blas.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&blas.lock);
}

__attribute__((constructor)) static void survive_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

static bool find_functions(void *library)
{
    int (*get_build)(void);
    *(void **)&get_build = dlsym(library, "openblas_get_parallel");
    blas.build = get_build ? get_build() : SERIAL;
    bool openmp = blas.build == OPENMP;
    *(void **)&blas.sgemm = dlsym(library, "cblas_sgemm");
    *(void **)&blas.get_threads =
        dlsym(library, openmp ? "omp_get_max_threads" : "openblas_get_num_threads");
    *(void **)&blas.set_threads =
        dlsym(library, openmp ? "omp_set_num_threads" : "openblas_set_num_threads");
    return blas.sgemm && blas.get_threads && blas.set_threads;
}

int feed_blas_load(void)
{
    /* Outside the lock, since the library registers fork handlers of its own as it loads. */
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return feed_fail(FEED_ERR_UNSUPPORTED,
                         "the trainer needs OpenBLAS (on Debian or Ubuntu: sudo apt-get install "
                         "libopenblas0): %s",
                         dlerror());
    lock();
    bool loaded = blas.loaded = blas.loaded || find_functions(library);
    unlock();
    return loaded ? FEED_OK : feed_fail(FEED_ERR_UNSUPPORTED, LIBRARY " has no CBLAS interface");
}

void feed_blas_enter(void)
{
    if (blas.build != PTHREADS)
        return;
    lock();
    if (blas.users++ == 0 && (blas.host_threads = blas.get_threads()) > 1)
        blas.set_threads(1);
    unlock();
}

void feed_blas_leave(void)
{
    if (blas.build != PTHREADS)
        return;
    lock();
    if (--blas.users == 0 && blas.host_threads > 1)
        blas.set_threads(blas.host_threads);
    unlock();
}

void feed_blas_multiply(size_t m, size_t n, size_t k, feed_matrix a, feed_matrix b, float *c)
{
    int own_threads = blas.build == OPENMP ? blas.get_threads() : 1;
    if (own_threads > 1)
        blas.set_threads(1);
    if (blas.build == SERIAL)
        lock();
    blas.sgemm(ROW_MAJOR, a.transposed ? TRANSPOSED : AS_IT_IS,
               b.transposed ? TRANSPOSED : AS_IT_IS, (int)m, (int)n, (int)k, 1, a.data,
               (int)a.stride, b.data, (int)b.stride, 1, c, (int)n);
    if (blas.build == SERIAL)
        unlock();
    if (own_threads > 1)
        blas.set_threads(own_threads);
}
