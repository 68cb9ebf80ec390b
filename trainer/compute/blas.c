#include "trainer/compute/blas.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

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
    const char *(*get_config)(void), *(*get_kernel)(void);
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

static void *find(void *library, const char *prefix, const char *name)
{
    char whole[64];
    snprintf(whole, sizeof whole, "%s%s", prefix, name);
    return dlsym(library, whole);
}

static bool find_functions(void *library, const char *prefix)
{
    int (*get_build)(void);
    *(void **)&get_build = find(library, prefix, "openblas_get_parallel");
    blas.build = get_build ? get_build() : SERIAL;
    bool openmp = blas.build == OPENMP;
    *(void **)&blas.sgemm = find(library, prefix, "cblas_sgemm");
    *(void **)&blas.get_config = find(library, prefix, "openblas_get_config");
    *(void **)&blas.get_kernel = find(library, prefix, "openblas_get_corename");
    *(void **)&blas.get_threads = openmp ? dlsym(library, "omp_get_max_threads")
                                         : find(library, prefix, "openblas_get_num_threads");
    *(void **)&blas.set_threads = openmp ? dlsym(library, "omp_set_num_threads")
                                         : find(library, prefix, "openblas_set_num_threads");
    return blas.sgemm && blas.get_config && blas.get_kernel && blas.get_threads && blas.set_threads;
}

bool feed_blas_load(void)
{
    /* Outside the lock, since the library registers fork handlers of its own as it loads. */
    void *scipys = dlopen("libscipy_openblas.so", RTLD_NOW | RTLD_NOLOAD),
         *library = scipys ? scipys : dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    lock();
    bool loaded = blas.loaded =
        blas.loaded || (library && find_functions(library, scipys ? "scipy_" : ""));
    unlock();
    return loaded;
}

/* Its configuration begins as in "OpenBLAS 0.3.21 DYNAMIC_ARCH", and lies in a static buffer. */
void feed_blas_describe(feed_text *text)
{
    lock();
    const char *config = blas.get_config(), *version = strchrnul(config, ' ');
    version += *version == ' ';
    feed_text_add(text, "OpenBLAS %.*s with its kernel %s", (int)strcspn(version, " "), version,
                  blas.get_kernel());
    unlock();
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
