#include "trainer/team.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "pipeline/error.h"
#include "pipeline/system.h"

#define POLL_TIME (300 * FEED_MICROSECOND)

typedef struct {
    feed_team *team;
    pthread_t thread;
    int number;
} member;

struct feed_team {
    /* The round: written before `open` is set, and read after taking a part from it. */
    feed_task task;
    void *context;
    int parts;

    _Atomic uint64_t open; /* a bit for each part that nobody has taken */
    atomic_int unfinished, sleepers;
    atomic_bool closing;

    pthread_mutex_t lock;   /* orders falling asleep with waking */
    pthread_cond_t changed; /* a round opened or finished, or the team closes */
    int started;
    member members[];
};

static bool has_work(feed_team *team)
{
    return team->open || team->closing;
}

static bool is_finished(feed_team *team)
{
    return !team->unfinished;
}

static void await(feed_team *team, bool (*ready)(feed_team *))
{
    for (int64_t until = feed_now() + POLL_TIME; feed_now() < until; sched_yield())
        if (ready(team))
            return;
    pthread_mutex_lock(&team->lock);
    team->sleepers++;
    while (!ready(team))
        pthread_cond_wait(&team->changed, &team->lock);
    team->sleepers--;
    pthread_mutex_unlock(&team->lock);
}

static void wake(feed_team *team)
{
    if (!team->sleepers)
        return;
    pthread_mutex_lock(&team->lock);
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);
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

static void take_parts(feed_team *team, int own)
{
    for (uint64_t open; (open = team->open);) {
        int part = open >> own & 1 ? own : __builtin_ctzll(open);
        uint64_t bit = UINT64_C(1) << part;
        if (!(atomic_fetch_and(&team->open, ~bit) & bit))
            continue;
        run_flushed(team->task, team->context, part, team->parts);
        if (--team->unfinished == 0)
            wake(team);
    }
}

static void *serve(void *argument)
{
    const member *self = argument;
    while (!self->team->closing) {
        await(self->team, has_work);
        take_parts(self->team, self->number);
    }
    return NULL;
}

void feed_team_run(feed_team *team, feed_task task, void *context, int parts)
{
    if (parts == 1) {
        run_flushed(task, context, 0, 1);
        return;
    }
    team->task = task;
    team->context = context;
    team->parts = parts;
    team->unfinished = parts;
    team->open = UINT64_MAX >> (64 - parts);
    wake(team);
    take_parts(team, 0);
    await(team, is_finished);
}

int feed_team_create(int threads, feed_team **out)
{
    feed_team *team = calloc(1, sizeof *team + (size_t)threads * sizeof(member));
    if (!team)
        return feed_fail_nomem();
    pthread_mutex_init(&team->lock, NULL);
    feed_cond_init(&team->changed);
    for (; team->started < threads - 1; team->started++) {
        member *next = &team->members[team->started];
        *next = (member){.team = team, .number = team->started + 1};
        int status = feed_thread_start(&next->thread, "trainer", serve, next);
        if (status) {
            feed_team_free(team);
            return status;
        }
    }
    *out = team;
    return FEED_OK;
}

void feed_team_free(feed_team *team)
{
    if (!team)
        return;
    team->closing = true;
    wake(team);
    for (int i = 0; i < team->started; i++)
        pthread_join(team->members[i].thread, NULL);
    pthread_cond_destroy(&team->changed);
    pthread_mutex_destroy(&team->lock);
    free(team);
}
