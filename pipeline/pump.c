#include "pipeline/pump.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pipeline/array.h"
#include "pipeline/system.h"

/* A worker whose chunk turns out far slower or larger than the chunks before it gives the rest of
 * it back. It looks at the clock only every few rows. */
#define OVERSIZE 2
#define OVERRUN (20 * FEED_MILLISECOND)
#define ROWS_BETWEEN_LOOKS 16

typedef struct {
    pthread_t thread;
    feed_pump *pump;
    feed_work work;
} worker;

struct feed_pump {
    feed_pump_config config;
    feed_run *run;
    feed_pump *next;     /* in the run's list */
    feed_pump_head head; /* the collector's */
    atomic_bool halted;  /* written under the lock */

    pthread_mutex_t lock;    /* guards the rest */
    pthread_cond_t has_task; /* workers wait: rows to claim, room to pull, or they must leave */
    pthread_cond_t progress; /* others wait: the head is done, or workers went idle or left */
    feed_window window;
    bool full;        /* the window refused the last chunk */
    feed_failure end; /* not FEED_OK once the input has ended or failed */

    int target, live, working, idle; /* workers */
    int offering;                    /* of those that work */
    bool dispatching, has_run, joined;
    worker *departed; /* the last to leave, whom the next one joins */

    bool awaited; /* the collector waits for the head */
    feed_meter meter;
    int64_t metered_until;
};

typedef struct {
    feed_chunk *given_back; /* or NULL, to pull from the input */
    size_t rows, bytes;
} task;

/* Rows of one chunk in one worker's hands, and what they came to. */
typedef struct {
    feed_chunk *chunk;
    size_t start, count;
    size_t done, bytes;
    int64_t timed_row;
} claim;

static _Thread_local const feed_run *own_run;

bool feed_pump_thread_of(const feed_run *run)
{
    return own_run == run;
}

/* Charges the time since the last call to what the workers were doing. It comes before every change
 * in that. */
static int64_t meter(feed_pump *pump)
{
    int64_t now = feed_now();
    double span = (double)(now - pump->metered_until);
    pump->metered_until = now;
    if (pump->halted || (pump->end.status && !pump->window.head))
        return now;
    feed_totals *totals = &pump->meter.totals;
    bool held = pump->full || (pump->end.status && !pump->working);
    totals->active += span;
    totals->awaited += pump->awaited ? span : 0;
    totals->fill += span * feed_window_fill(&pump->window, pump->target);
    totals->working += span * (pump->working - pump->offering);
    totals->held_back += span * pump->offering;
    *(held ? &totals->held_back : &totals->starved) += span * (pump->live - pump->working);
    return now;
}

/* Runs without the lock. */
static void trace(const feed_pump *pump, const char *doing, int64_t began, size_t rows)
{
    const feed_run *run = pump->run;
    if (run->tracer)
        run->tracer(&(feed_trace_span){pump->config.name, doing, gettid(), began, feed_now(),
                                       (int64_t)rows},
                    run->tracer_user);
}

/* It takes two system calls, which count beside a batch of tiny rows. */
static feed_thread_usage usage_if(bool wanted)
{
    return wanted ? feed_thread_usage_now() : (feed_thread_usage){0};
}

static bool is_stopping(const feed_pump *pump)
{
    return pump->halted || pump->run->cancelled;
}

/* False if a worker has nothing to do. Rows that were given back come before new ones. */
static bool find_task(feed_pump *pump, task *next)
{
    const feed_window *window = &pump->window;
    *next = (task){0};
    if (is_stopping(pump) || (!window->unclaimed && (pump->dispatching || pump->end.status)))
        return false;
    if (window->unclaimed)
        next->given_back = feed_window_readmit(window, pump->target, &next->rows, &next->bytes);
    else
        next->rows = feed_window_admit(window, pump->target, &next->bytes);
    pump->full = window->unclaimed ? !next->given_back : !next->rows;
    return !pump->full;
}

/* Wakes one worker if there is a task. That worker wakes the next. */
static void offer_task(feed_pump *pump)
{
    task next;
    if (pump->idle && find_task(pump, &next))
        pthread_cond_signal(&pump->has_task);
}

static bool head_is_ready(const feed_pump *pump)
{
    const feed_chunk *head = pump->window.head;
    return head ? head->finished == head->rows.count || head->offered : pump->end.status != FEED_OK;
}

static void report_progress(feed_pump *pump)
{
    if (pump->halted || head_is_ready(pump))
        pthread_cond_broadcast(&pump->progress);
}

/* Runs without the lock, as the one thread inside the input's cursors. */
static int pull(feed_pump *pump, feed_chunk *chunk, size_t rows, feed_work *work)
{
    feed_cursor *input = pump->config.input;
    /* A cursor that fails has no position, but the good rows before the failure need one. */
    feed_cursor_save(input, chunk->words);
    int status = feed_cursor_next(input, &chunk->rows, rows, work);
    if (status < 0)
        feed_cursor_advance(input, chunk->words, chunk->rows.count);
    else
        feed_cursor_save(input, chunk->words);
    if (FEED_RESERVE(chunk->outcomes, chunk->outcome_capacity, chunk->rows.count)) {
        feed_rows_truncate(&chunk->rows, 0);
        return FEED_ERR_NOMEM;
    }
    return status;
}

/* Takes the dispatcher's role for one chunk, and returns the chunk unless it is empty. */
static feed_chunk *dispatch(feed_pump *pump, size_t rows, feed_work *work)
{
    feed_chunk *chunk = feed_window_spare(&pump->window);
    int64_t began = meter(pump);
    pump->dispatching = true;
    pthread_mutex_unlock(&pump->lock);

    /* Reading a stream is part of what its rows cost. Any other pull is mostly a wait. */
    const feed_cursor *input = pump->config.input;
    bool stream = !input->input_count && !input->extent.indexed;
    feed_thread_usage before = usage_if(stream);
    work->waited = 0;
    int status = chunk ? pull(pump, chunk, rows, work) : feed_fail_nomem();
    feed_thread_usage after = usage_if(stream);
    trace(pump, "pull", began, chunk ? chunk->rows.count : 0);

    pthread_mutex_lock(&pump->lock);
    int64_t spent = meter(pump) - began - work->waited;
    pump->meter.totals.reading += (double)spent;
    if (stream)
        feed_meter_note_time(&pump->meter, spent, before, after);
    pump->dispatching = false;
    if (status)
        feed_failure_catch(&pump->end, status);
    if (chunk && chunk->rows.count) {
        chunk->read_time = stream ? spent / (int64_t)chunk->rows.count : 0;
        feed_window_append(&pump->window, chunk);
        return chunk;
    }
    if (chunk)
        feed_window_keep_spare(&pump->window, chunk);
    report_progress(pump);
    return NULL;
}

/* Runs without the lock. One row is timed by itself, and stands for them all. */
static void process(feed_pump *pump, claim *rows, int64_t began, feed_work *work)
{
    feed_chunk *chunk = rows->chunk;
    size_t count = rows->count, most_bytes = OVERSIZE * feed_window_chunk_bytes(&pump->window);
    size_t sample = feed_below(feed_scramble((uint64_t)began), count);
    while (rows->done < count) {
        work->timed_rows = rows->done == sample ? (int64_t)count : 0;
        int64_t before = work->timed_rows ? feed_now() : 0;
        size_t bytes =
            pump->config.process(pump->config.owner, chunk, rows->start + rows->done, work);
        if (work->timed_rows)
            rows->timed_row = feed_now() - before;
        if (feed_work_cancelled(work))
            break; /* the row may have been cut short, so it is never finished */
        rows->bytes += bytes;
        rows->done++;
        if (rows->bytes > most_bytes ||
            (rows->done % ROWS_BETWEEN_LOOKS == 0 && feed_now() - began > OVERRUN))
            break;
    }
    work->timed_rows = 0;
    work->landing = (feed_landing_claim){0};
}

static void work_on(feed_pump *pump, feed_chunk *chunk, feed_work *work)
{
    claim rows = {chunk, .start = chunk->finished, .count = chunk->rows.count - chunk->finished};
    int64_t began = meter(pump);
    pump->working++;
    offer_task(pump);
    pthread_mutex_unlock(&pump->lock);

    feed_thread_usage before = usage_if(!pump->config.never_sleeps);
    work->waited = 0;
    process(pump, &rows, began, work);
    feed_thread_usage after = usage_if(!pump->config.never_sleeps);
    trace(pump, "work", began, rows.done);

    pthread_mutex_lock(&pump->lock);
    int64_t spent = meter(pump) - began - work->waited;
    pump->working--;
    feed_window_finish(&pump->window, chunk, rows.done, rows.bytes, spent);
    if (rows.done < rows.count && !is_stopping(pump))
        feed_window_give_back(&pump->window, chunk);
    pump->meter.totals.rows += (double)rows.done;
    feed_meter_note_time(&pump->meter, spent, before, after);
    if (rows.timed_row)
        feed_meter_note_row(&pump->meter, rows.timed_row + chunk->read_time, (int64_t)rows.done);
    report_progress(pump);
}

/* Does one task, if there is any. It is called with the lock, and lets go of it meanwhile. */
static bool do_task(feed_pump *pump, feed_work *work)
{
    task next;
    if (!find_task(pump, &next))
        return false;
    feed_pool_reserve(pump->run->pool, (ptrdiff_t)next.bytes);
    feed_chunk *chunk = next.given_back
                            ? feed_window_claim(&pump->window, next.given_back, next.rows)
                            : dispatch(pump, next.rows, work);
    if (chunk)
        work_on(pump, chunk, work);
    feed_pool_reserve(pump->run->pool, -(ptrdiff_t)next.bytes);
    return true;
}

static void join_worker(worker *departed)
{
    if (departed)
        pthread_join(departed->thread, NULL);
    free(departed);
}

static void *run_worker(void *argument)
{
    worker *self = argument;
    feed_pump *pump = self->pump;
    own_run = pump->run;

    pthread_mutex_lock(&pump->lock);
    while (pump->live <= pump->target && !pump->joined) {
        if (do_task(pump, &self->work))
            continue;
        pump->idle++;
        pthread_cond_wait(&pump->has_task, &pump->lock);
        pump->idle--;
    }
    meter(pump);
    pump->live--;
    worker *earlier = pump->departed;
    pump->departed = self;
    offer_task(pump); /* the wake-up that this worker got may have been meant for a task */
    pthread_cond_broadcast(&pump->progress);
    pthread_mutex_unlock(&pump->lock);

    feed_work_destroy(&self->work);
    join_worker(earlier);
    return NULL;
}

static int hire(feed_pump *pump)
{
    meter(pump);
    while (pump->has_run && !pump->joined && pump->live < pump->target) {
        worker *hired = calloc(1, sizeof *hired);
        if (!hired)
            return feed_fail_nomem();
        *hired = (worker){.pump = pump, .work = {.run = pump->run, .halted = &pump->halted}};
        int status = feed_thread_start(&hired->thread, pump->config.name, run_worker, hired);
        if (status) {
            free(hired);
            return status;
        }
        pump->live++;
    }
    return FEED_OK;
}

int feed_pump_resize(feed_pump *pump, int workers)
{
    pthread_mutex_lock(&pump->lock);
    int before = pump->target;
    pump->target = workers;
    int status = hire(pump);
    if (status)
        pump->target = before;
    if (pump->live > pump->target)
        pthread_cond_broadcast(&pump->has_task);
    else
        offer_task(pump);
    pthread_mutex_unlock(&pump->lock);
    return status;
}

int feed_pump_workers(feed_pump *pump)
{
    pthread_mutex_lock(&pump->lock);
    int workers = pump->target;
    pthread_mutex_unlock(&pump->lock);
    return workers;
}

void feed_pump_read(feed_pump *pump, feed_pump_reading *reading)
{
    pthread_mutex_lock(&pump->lock);
    meter(pump);
    *reading = (feed_pump_reading){pump->meter, pump->target, pump->window.bytes};
    pthread_mutex_unlock(&pump->lock);
}

void feed_pumps_wake(feed_run *run)
{
    for (feed_pump *pump = run->pumps; pump; pump = pump->next) {
        pthread_mutex_lock(&pump->lock);
        pthread_cond_broadcast(&pump->progress);
        pthread_mutex_unlock(&pump->lock);
    }
}

static int await_progress(feed_pump *pump, int64_t deadline, const feed_work *waiter)
{
    if (waiter && feed_work_cancelled(waiter))
        return feed_fail_cancelled();
    return feed_cond_wait_until(&pump->progress, &pump->lock, deadline) ? FEED_OK
                                                                        : FEED_ERR_TIMEOUT;
}

int feed_pump_halt(feed_pump *pump, int64_t deadline, const feed_work *waiter)
{
    pthread_mutex_lock(&pump->lock);
    meter(pump);
    pump->halted = true;
    if (pump->offering)
        pthread_cond_broadcast(&pump->progress);
    if (pump->dispatching) { /* it may be waiting in a pump upstream */
        pthread_mutex_unlock(&pump->lock);
        feed_pumps_wake(pump->run);
        pthread_mutex_lock(&pump->lock);
    }
    int status = FEED_OK;
    while (!status && (pump->dispatching || pump->working))
        status = await_progress(pump, deadline, waiter);
    if (!status) {
        feed_window_empty(&pump->window);
        pump->head.chunk = NULL;
        pump->head.taken = 0;
        pump->full = false;
    }
    pthread_mutex_unlock(&pump->lock);
    return status;
}

int feed_pump_resume(feed_pump *pump)
{
    feed_cursor_save(pump->config.input, pump->head.words);
    pthread_mutex_lock(&pump->lock);
    pump->has_run = true;
    int status = hire(pump);
    if (!status) {
        pump->end.status = FEED_OK;
        pump->halted = false;
        offer_task(pump);
    }
    pthread_mutex_unlock(&pump->lock);
    return status;
}

feed_pump_head *feed_pump_collector(feed_pump *pump)
{
    return &pump->head;
}

int feed_pump_wait(feed_pump *pump, int64_t deadline, feed_work *waiter, feed_chunk **chunk)
{
    int status = FEED_OK;
    int64_t began = 0;
    pthread_mutex_lock(&pump->lock);
    while (!status && !head_is_ready(pump)) {
        began = began ? began : meter(pump);
        pump->awaited = true;
        status = await_progress(pump, deadline, waiter);
    }
    *chunk = status ? NULL : pump->window.head;
    if (!status && !*chunk)
        status = feed_failure_raise(&pump->end);
    waiter->waited += began ? meter(pump) - began : 0;
    pump->awaited = false;
    pthread_mutex_unlock(&pump->lock);
    return status;
}

void feed_pump_pop(feed_pump *pump)
{
    feed_pump_head *head = &pump->head;
    size_t rows = head->chunk->rows.count;
    const feed_cursor *input = pump->config.input;
    if (head->chunk->cut)
        feed_cursor_advance(input, head->words, rows);
    else
        memcpy(head->words, head->chunk->words, input->word_count * sizeof *head->words);
    feed_chunk_clear(head->chunk);
    head->chunk = NULL;
    head->taken = 0;

    pthread_mutex_lock(&pump->lock);
    meter(pump);
    pump->meter.totals.taken += (double)rows;
    feed_window_pop(&pump->window);
    if (pump->offering)
        pthread_cond_broadcast(&pump->progress);
    offer_task(pump);
    pthread_mutex_unlock(&pump->lock);
}

int feed_pump_offer(feed_pump *pump, feed_chunk *chunk, size_t index, feed_work *work, bool *taken)
{
    pthread_mutex_lock(&pump->lock);
    int64_t began = meter(pump);
    chunk->offered = index + 1;
    pump->offering++;
    pthread_cond_broadcast(&pump->progress);
    /* A cancel does not end this wait, since until the halt the collector may be in the chunk. */
    while (chunk->offered && !pump->halted &&
           (chunk == pump->window.head || !pump->window.head->unclaimed ||
            pump->offering < pump->live))
        pthread_cond_wait(&pump->progress, &pump->lock);
    work->waited += meter(pump) - began;
    *taken = !chunk->offered;
    pump->offering -= !*taken;
    chunk->offered = 0;
    pthread_mutex_unlock(&pump->lock);
    return feed_work_cancelled(work) ? feed_fail_cancelled() : FEED_OK;
}

void feed_pump_accept(feed_pump *pump)
{
    pthread_mutex_lock(&pump->lock);
    meter(pump);
    pump->head.chunk->offered = 0;
    pump->head.chunk = NULL;
    pump->offering--;
    pthread_cond_broadcast(&pump->progress);
    pthread_mutex_unlock(&pump->lock);
}

void feed_pump_save(const feed_pump *pump, uint64_t *words)
{
    memcpy(words, pump->head.words, pump->config.input->word_count * sizeof *words);
    feed_cursor_advance(pump->config.input, words, pump->head.taken);
}

int feed_pump_create(const feed_pump_config *config, feed_pump **out)
{
    feed_run *run = config->input->run;
    feed_pump *pump = calloc(1, sizeof *pump + config->input->word_count * sizeof(uint64_t));
    if (!pump)
        return feed_fail_nomem();
    pump->config = *config;
    pump->run = run;
    pump->head.words = (uint64_t *)(pump + 1);
    pump->halted = true;
    pump->target = config->workers;
    pump->window = (feed_window){run, config->limits, config->input->word_count};
    pump->window.limits.batches = config->input->extent.batched;
    pthread_mutex_init(&pump->lock, NULL);
    feed_cond_init(&pump->has_task);
    feed_cond_init(&pump->progress);
    pump->next = run->pumps;
    *out = run->pumps = pump;
    return FEED_OK;
}

void feed_pump_join(feed_pump *pump)
{
    pthread_mutex_lock(&pump->lock);
    pump->joined = true;
    pthread_cond_broadcast(&pump->has_task);
    while (pump->live)
        pthread_cond_wait(&pump->progress, &pump->lock);
    worker *last = pump->departed;
    pump->departed = NULL;
    pthread_mutex_unlock(&pump->lock);
    join_worker(last);
}

void feed_pump_free(feed_pump *pump)
{
    if (!pump)
        return;
    feed_window_destroy(&pump->window);
    pthread_cond_destroy(&pump->has_task);
    pthread_cond_destroy(&pump->progress);
    pthread_mutex_destroy(&pump->lock);
    free(pump);
}
