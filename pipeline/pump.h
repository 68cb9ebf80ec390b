/* A pump: a pool of workers around one ordered queue. All of the engine's concurrency is here.
 *
 *                        ┌─ worker ─┐
 *     input ─ dispatcher ┼─ worker ─┼ collector ─ next operator
 *                        └─ worker ─┘
 *              [ chunk | chunk | chunk | chunk ]  the window, oldest on the right
 *
 * A worker with nothing to do takes the dispatcher's role, pulls a chunk from the input, appends it
 * to the window, gives up the role and works on the chunk where it lies. Whoever pulls from the
 * stage is the collector, and takes chunks from the other end as they are finished. So the window
 * is the in and the out queue of every worker at once: the next chunk always goes to a worker that
 * is free, none waits behind a slow row, order needs no bookkeeping, and a worker can leave between
 * any two chunks without handing anything over.
 *
 * Every stage has a pump. So has the loader, with one worker and no work to do on the rows: it runs
 * the operators above the last stage, and its window is the prefetched batches.
 *
 * LOCK ORDER: loader, tuner, pump, landing, pool. No thread holds two pumps' locks, and none holds
 * any of these while it calls a cursor, a transform or a user's callback.
 */
#ifndef FEED_PIPELINE_PUMP_H
#define FEED_PIPELINE_PUMP_H

#include "pipeline/cursor.h"
#include "pipeline/meter.h"
#include "pipeline/window.h"

typedef struct {
    const char *name;
    feed_cursor *input;
    int workers;
    feed_window_limits limits;

    /* Does the work on one row, and returns the bytes that it now holds. */
    size_t (*process)(void *owner, feed_chunk *chunk, size_t index, feed_work *work);
    void *owner;
    bool never_sleeps; /* of `process`; it saves asking the system what its time went to */
} feed_pump_config;

/* The pump starts halted, with no threads. */
int feed_pump_create(const feed_pump_config *config, feed_pump **out);

/* Joins the threads. The pump must be halted. */
void feed_pump_join(feed_pump *pump);
void feed_pump_free(feed_pump *pump);

/* Stops pulling, cancels what is running, waits for it and empties the window. It gives up with
 * FEED_ERR_CANCELLED if `waiter`, which may be NULL, is cancelled first, and at the deadline with
 * FEED_ERR_TIMEOUT and no message. */
int feed_pump_halt(feed_pump *pump, int64_t deadline, const feed_work *waiter);

/* Begins to pull from the input, which has been started. */
int feed_pump_resume(feed_pump *pump);

/* Makes every thread that waits in one of the run's pumps look at its cancel flags. */
void feed_pumps_wake(feed_run *run);

/* True on the threads of the run's pumps. */
bool feed_pump_thread_of(const feed_run *run);

/* Any thread may call these. */
int feed_pump_resize(feed_pump *pump, int workers);
int feed_pump_workers(feed_pump *pump);

typedef struct {
    feed_meter meter;
    int workers;
    size_t bytes;
} feed_pump_reading;

void feed_pump_read(feed_pump *pump, feed_pump_reading *reading);

/* For `process`, inside row `index`: waits until the collector has taken the rows before it and
 * what that row has emitted. It returns at once, with *taken false, if no worker would be left for
 * the rows ahead; and with FEED_ERR_CANCELLED if the pump halts. */
int feed_pump_offer(feed_pump *pump, feed_chunk *chunk, size_t index, feed_work *work, bool *taken);

/* The collector's side, for one thread at a time. */
typedef struct {
    feed_chunk
        *chunk; /* the finished or offered chunk at the head, once feed_pump_wait() has found it */
    size_t taken;    /* of its rows */
    uint64_t *words; /* the input's position before it */
} feed_pump_head;

feed_pump_head *feed_pump_collector(feed_pump *pump);

/* Waits for the head. When no chunk is left, it gives what the input gave: FEED_END or a failure.
 * Also FEED_ERR_TIMEOUT, with no message, and FEED_ERR_CANCELLED. */
int feed_pump_wait(feed_pump *pump, int64_t deadline, feed_work *waiter, feed_chunk **chunk);

/* Lets go of the head, once all its rows are taken. */
void feed_pump_pop(feed_pump *pump);

/* Lets the worker that offered the head go on. The head is then to be waited for again. */
void feed_pump_accept(feed_pump *pump);

/* The input's position after the rows taken so far. */
void feed_pump_save(const feed_pump *pump, uint64_t *words);

#endif
