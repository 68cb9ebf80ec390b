/* What the engine needs from the operating system: clocks, threads, forks, cores and memory. */
#ifndef FEED_PIPELINE_BASE_SYSTEM_H
#define FEED_PIPELINE_BASE_SYSTEM_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define FEED_MICROSECOND INT64_C(1000)
#define FEED_MILLISECOND INT64_C(1000000)
#define FEED_SECOND INT64_C(1000000000)
#define FEED_NEVER INT64_MAX

/* Nanoseconds on the monotonic clock, and the time at which a timeout (or FEED_FOREVER) ends. */
int64_t feed_now(void);
int64_t feed_deadline(int64_t timeout_ms);

/* Conditions wait on the monotonic clock. The wait is false once the deadline has passed. */
void feed_cond_init(pthread_cond_t *condition);
bool feed_cond_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline);

/* Starts a thread with signals blocked, so that the program's handlers run on its own threads. */
int feed_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* The calling thread's time on a core, and how often it has gone to sleep. */
typedef struct {
    int64_t cpu, sleeps;
} feed_thread_usage;

/* Zeros unless it is `wanted`: it takes two system calls, which count beside a batch of tiny rows.
 */
feed_thread_usage feed_thread_usage_if(bool wanted);
int64_t feed_thread_cpu(void);
int64_t feed_process_cpu(void);

/* Adds what another process has done for the calling thread to feed_thread_usage_if() and to
 * feed_process_cpu(). */
void feed_thread_charge(feed_thread_usage usage);

/* The bytes that this process has written to and shares with no other; 0 if that is unknown. */
int64_t feed_process_memory(void);

/* What a thread of this process is doing just now. One that waits for another thread does so at the
 * address *lock. */
typedef enum {
    FEED_THREAD_UNKNOWN,
    FEED_THREAD_AWAKE,
    FEED_THREAD_WAITING,
    FEED_THREAD_IN_IO
} feed_thread_state;

feed_thread_state feed_thread_look(int thread_id, uint64_t *lock);

/* Changes in the child of a fork. An object that noted another value has lost its threads, and its
 * locks may be held for ever. */
unsigned feed_fork_generation(void);

/* This process's part of the machine: its affinity and cgroup limits, shared with the other ranks
 * that a launcher started here. */
int feed_system_cores(void);
int64_t feed_system_memory(void);

/* The first of these environment variables that holds a whole number, or -1. */
int64_t feed_environment_number(const char *const *names);

#endif
