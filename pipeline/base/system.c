#include "pipeline/base/system.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "pipeline/base/error.h"

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * FEED_SECOND + now.tv_nsec;
}

int64_t feed_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t feed_deadline(int64_t timeout_ms)
{
    if (timeout_ms < 0 || timeout_ms > FEED_NEVER / 2 / FEED_MILLISECOND)
        return FEED_NEVER;
    return feed_now() + timeout_ms * FEED_MILLISECOND;
}

void feed_cond_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool feed_cond_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline)
{
    if (deadline == FEED_NEVER)
        return pthread_cond_wait(condition, lock) == 0;
    if (feed_now() >= deadline)
        return false;
    struct timespec until = {deadline / FEED_SECOND, deadline % FEED_SECOND};
    return pthread_cond_timedwait(condition, lock, &until) == 0;
}

int feed_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    /* Faults are raised by the thread itself, and a program's crash handler should see them. */
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int refused = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (refused)
        return feed_fail(FEED_ERR_SYSTEM, "cannot start a thread for %s: %s", name,
                         strerror(refused));

    char short_name[16];
    snprintf(short_name, sizeof short_name, "fl:%.12s", name);
    pthread_setname_np(*thread, short_name);
    return FEED_OK;
}

int64_t feed_thread_cpu(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static _Thread_local feed_thread_usage thread_charges;
static atomic_llong process_charges;

void feed_thread_charge(feed_thread_usage usage)
{
    thread_charges.cpu += usage.cpu;
    thread_charges.sleeps += usage.sleeps;
    process_charges += usage.cpu;
}

int64_t feed_process_cpu(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID) + process_charges;
}

int64_t feed_process_memory(void)
{
    static const char name[] = "Private_Dirty:";
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    if (!file)
        return 0;
    int64_t kibibytes = 0;
    for (char line[128]; fgets(line, sizeof line, file);)
        if (!strncmp(line, name, sizeof name - 1))
            kibibytes = strtoll(line + sizeof name - 1, NULL, 10);
    fclose(file);
    return kibibytes << 10;
}

feed_thread_state feed_thread_look(int thread_id, uint64_t *lock)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/self/task/%d/syscall", thread_id);
    FILE *file = fopen(text, "re");
    if (!file)
        return FEED_THREAD_UNKNOWN;
    bool known = fgets(text, sizeof text, file);
    fclose(file);
    if (!known || *text == 'r')
        return known ? FEED_THREAD_AWAKE : FEED_THREAD_UNKNOWN;
    char *arguments;
    bool waits = strtol(text, &arguments, 10) == SYS_futex;
    *lock = strtoull(arguments, NULL, 16);
    return waits ? FEED_THREAD_WAITING : FEED_THREAD_IN_IO;
}

feed_thread_usage feed_thread_usage_if(bool wanted)
{
    if (!wanted)
        return (feed_thread_usage){0};
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (feed_thread_usage){feed_thread_cpu() + thread_charges.cpu,
                               usage.ru_nvcsw + thread_charges.sleeps};
}

static atomic_uint generation;

static void note_fork(void)
{
    generation++;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

unsigned feed_fork_generation(void)
{
    return atomic_load_explicit(&generation, memory_order_relaxed);
}

int64_t feed_environment_number(const char *const *names)
{
    for (; *names; names++) {
        const char *text = getenv(*names);
        char *end;
        if (text && *text >= '0' && *text <= '9') {
            int64_t number = strtoll(text, &end, 10);
            if (!*end)
                return number;
        }
    }
    return -1;
}
