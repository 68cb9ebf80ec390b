/* Threads that only sleep: the rate that no pool of as many workers can pass.
 *
 *     sleepers SECONDS THREADS MILLISECONDS FACTOR
 *
 * One sleep in a hundred is FACTOR times as long. The first second is not counted.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static atomic_long begun, ended;
static double nap, factor;

static void pause_for(double seconds)
{
    long nanoseconds = (long)(seconds * 1e9);
    nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void *sleep_on(void *unused)
{
    for (;; ended++)
        pause_for(begun++ % 100 == 99 ? nap * factor : nap);
    return NULL;
}

int main(int count, char **words)
{
    if (count != 5) {
        fputs("usage: sleepers SECONDS THREADS MILLISECONDS FACTOR\n", stderr);
        return 2;
    }
    nap = strtod(words[3], NULL) / 1e3;
    factor = strtod(words[4], NULL);
    pthread_t thread;
    for (long i = strtol(words[2], NULL, 10); i > 0; i--)
        if (pthread_create(&thread, NULL, sleep_on, NULL))
            return 1;
    pause_for(1);
    double start = now(), before = (double)ended;
    pause_for(strtod(words[1], NULL) - 1);
    printf("{\"rows_per_s\": %.1f}\n", ((double)ended - before) / (now() - start));
    return 0;
}
