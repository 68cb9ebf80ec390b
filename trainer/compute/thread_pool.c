#include "trainer/compute/thread_pool.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "pipeline/base/error.h"
#include "pipeline/base/system.h"

#define POLL_TIME (300 * FEED_MICROSECOND)

typedef struct {
    feed_thread_pool *pool;
    pthread_t thread;
    int number;
} member;

struct feed_thread_pool {
    /* The round: written before `open` is set, and read after taking a part from it. */
    feed_task task;
    void *context;
    int parts;

    _Atomic uint64_t open; /* a bit for each part that nobody has taken */
    atomic_int unfinished, sleepers;
    atomic_bool closing;

    pthread_mutex_t lock;   /* orders falling asleep with waking */
    pthread_cond_t changed; /* a round opened or finished, or the thread pool closes */
    int started;
    member members[];
};

static bool has_work(feed_thread_pool *pool)
{
    return pool->open || pool->closing;
}

static bool is_finished(feed_thread_pool *pool)
{
    return !pool->unfinished;
}

static void await(feed_thread_pool *pool, bool (*ready)(feed_thread_pool *))
{
    for (int64_t until = feed_now() + POLL_TIME; feed_now() < until; sched_yield())
        if (ready(pool))
            return;
    pthread_mutex_lock(&pool->lock);
    pool->sleepers++;
    while (!ready(pool))
        pthread_cond_wait(&pool->changed, &pool->lock);
    pool->sleepers--;
    pthread_mutex_unlock(&pool->lock);
}

static void wake(feed_thread_pool *pool)
{
    if (!pool->sleepers)
        return;
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}

/* An optimizer's moments decay into denormals, which x86 computes many times slower. */
static void run_flushed(feed_task task, void *context, int part, int parts)
{
#ifdef __x86_64__
    enum { FLUSH_RESULTS = 0x8000, FLUSH_OPERANDS = 0x40 };
    unsigned control = _mm_getcsr();
    _mm_setcsr(control | FLUSH_RESULTS | FLUSH_OPERANDS);
    task(context, part, parts);
    _mm_setcsr(control);
#else
    task(context, part, parts);
#endif
}

static void take_parts(feed_thread_pool *pool, int own)
{
    for (uint64_t open; (open = pool->open);) {
        int part = open >> own & 1 ? own : __builtin_ctzll(open);
        uint64_t bit = UINT64_C(1) << part;
        if (!(atomic_fetch_and(&pool->open, ~bit) & bit))
            continue;
        run_flushed(pool->task, pool->context, part, pool->parts);
        if (--pool->unfinished == 0)
            wake(pool);
    }
}

static void *serve(void *argument)
{
    const member *self = argument;
    while (!self->pool->closing) {
        await(self->pool, has_work);
        take_parts(self->pool, self->number);
    }
    return NULL;
}

void feed_thread_pool_run(feed_thread_pool *pool, feed_task task, void *context, int parts)
{
    if (parts == 1) {
        run_flushed(task, context, 0, 1);
        return;
    }
    pool->task = task;
    pool->context = context;
    pool->parts = parts;
    pool->unfinished = parts;
    pool->open = UINT64_MAX >> (64 - parts);
    wake(pool);
    take_parts(pool, 0);
    await(pool, is_finished);
}

int feed_thread_pool_create(int threads, feed_thread_pool **out)
{
    feed_thread_pool *pool = calloc(1, sizeof *pool + (size_t)threads * sizeof(member));
    if (!pool)
        return feed_fail_nomem();
    pthread_mutex_init(&pool->lock, NULL);
    feed_cond_init(&pool->changed);
    for (; pool->started < threads - 1; pool->started++) {
        member *next = &pool->members[pool->started];
        *next = (member){.pool = pool, .number = pool->started + 1};
        int status = feed_thread_start(&next->thread, "trainer", serve, next);
        if (status) {
            feed_thread_pool_free(pool);
            return status;
        }
    }
    *out = pool;
    return FEED_OK;
}

void feed_thread_pool_free(feed_thread_pool *pool)
{
    if (!pool)
        return;
    pool->closing = true;
    wake(pool);
    for (int i = 0; i < pool->started; i++)
        pthread_join(pool->members[i].thread, NULL);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
