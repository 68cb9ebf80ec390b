#include "pipeline/tuning/tuner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/system.h"
#include "pipeline/tuning/policy.h"

#define TICK (100 * FEED_MILLISECOND)
#define WORTH_A_LOOK 0.25  /* of its rows' time is sleep, and the verdict will want to know why */
#define OFTEN_STARTING 0.1 /* of its workers' time */

/* The processes of an automatic stage: how many it starts with, before their size is known, and
 * what they may take of the machine. */
enum { FIRST_PROCESSES = 2, PROCESSES_FOR_A_CORE = 8, MEMORY_SHARE_OF_PROCESSES = 2 };

/* Workers that each make a request for their row. So many get 2,000 rows a second from 30 ms away.
 */
enum { FIRST_FETCHERS = 64 };

/* "Recent" starts at the older of two readings, which move on every so many ticks. */
enum { TICKS_BETWEEN_MARKS = 7 };
enum { NOW, LAST_TICK, NEWER_MARK, OLDER_MARK, SPAN, READINGS };

struct feed_tuner {
    feed_run *run;
    feed_worker_pool *loader_pool;
    size_t readings_size;
    int64_t process_budget;      /* bytes */
    feed_traffic traffic_before; /* the stores belong to the dataset, and are older */
    pthread_t thread;

    /* Written by the consumer alone. While it waits, `wait` is negative: the total so far, less the
     * time at which it began. So one load gives a reader the wait in progress too. */
    atomic_llong wait, rows, batches;

    pthread_mutex_t lock; /* guards the rest, and each stage's `automatic` */
    pthread_cond_t stop;  /* the thread waits: the next tick, or its end */
    bool started;
    int64_t began, cpu_before;
    double process_cpu; /* in all, once it has stopped */
    feed_readings *readings[READINGS];
    feed_policy policy;
    size_t read_ahead;
    uint64_t decision_count;
    feed_decision decisions[FEED_DECISIONS_KEPT];
};

/* Larger than any total, so that a wait in progress stays negative just after the machine starts.
 */
#define WAITING (INT64_C(1) << 62)

void feed_tuner_consumer_waits(feed_tuner *tuner, bool waits)
{
    int64_t now = feed_now() + WAITING;
    tuner->wait += waits ? -now : now;
}

void feed_tuner_count_batch(feed_tuner *tuner, int64_t rows)
{
    tuner->rows += rows;
    tuner->batches++;
}

static feed_traffic traffic_of(const feed_run *run)
{
    feed_traffic sum = {0};
    for (size_t i = 0; i < run->store_count; i++)
        feed_traffic_add(&sum, feed_store_traffic(run->stores[i]), 1);
    return sum;
}

static void take_readings(feed_tuner *tuner, feed_readings *readings)
{
    const feed_run *run = tuner->run;
    int64_t wait = tuner->wait;
    readings->consumer_wait = (double)(wait < 0 ? wait + WAITING + feed_now() : wait);
    readings->process_cpu =
        tuner->started ? (double)(feed_process_cpu() - tuner->cpu_before) : tuner->process_cpu;
    readings->counts = (feed_counts){tuner->rows, tuner->batches, traffic_of(run)};
    feed_traffic_add(&readings->counts.traffic, tuner->traffic_before, -1);
    for (size_t i = 0; i < run->stage_count; i++)
        feed_worker_pool_read(run->stages[i]->pool, &readings->pools[i]);
    feed_worker_pool_read(tuner->loader_pool, &readings->pools[run->stage_count]);
}

void feed_tuner_pause(feed_tuner *tuner, bool paused)
{
    if (tuner->run->between_epochs == paused)
        return;
    pthread_mutex_lock(&tuner->lock);
    take_readings(tuner, tuner->readings[NOW]); /* which brings each meter up to now */
    tuner->run->between_epochs = paused;
    pthread_mutex_unlock(&tuner->lock);
}

static void subtract(const feed_tuner *tuner, feed_readings *readings, const feed_readings *before)
{
    readings->consumer_wait -= before->consumer_wait;
    readings->process_cpu -= before->process_cpu;
    readings->counts.rows -= before->counts.rows;
    readings->counts.batches -= before->counts.batches;
    feed_traffic_add(&readings->counts.traffic, before->counts.traffic, -1);
    for (size_t i = 0; i <= tuner->run->stage_count; i++)
        feed_meter_add(&readings->pools[i].meter, &before->pools[i].meter, -1);
}

/* The loader's workers only copy, so they need no trials: as many as are busy, and some to spare.
 */
static void steer_loader(feed_tuner *tuner, const feed_pool_reading *pool)
{
    const feed_totals *totals = &pool->meter.totals;
    int most = FEED_CLAMP(tuner->run->cores / 2, 1, FEED_MAX_WORKERS);
    int needed = 1 + (int)(1.5 * totals->working / totals->active);
    if (needed != pool->workers)
        feed_worker_pool_resize(tuner->loader_pool,
                                FEED_CLAMP(needed, FEED_MAX(pool->workers - 1, 1), most));
}

/* The workers whose processes there is memory for, or 0 if the stage has none. */
static int room_for(const feed_tuner *tuner, const feed_stage *stage)
{
    int most = stage->crew ? PROCESSES_FOR_A_CORE * tuner->policy.cores : 0;
    feed_crew_reading own = feed_crew_read(stage->crew);
    if (own.memory <= 0 || own.running <= 0)
        return most;
    int64_t room = tuner->process_budget + own.memory;
    for (size_t i = 0; i < tuner->run->stage_count; i++)
        room -= feed_crew_read(tuner->run->stages[i]->crew).memory;
    return (int)FEED_CLAMP(room / FEED_DIVIDE_UP(own.memory, own.running), 1, most);
}

static void steer(feed_tuner *tuner, const feed_readings *tick)
{
    const feed_run *run = tuner->run;
    const feed_totals *loader = &tick->pools[run->stage_count].meter.totals;
    if (loader->active <= 0)
        return;
    steer_loader(tuner, &tick->pools[run->stage_count]);
    for (size_t i = 0; i < run->stage_count; i++) {
        feed_policy_stage *own = &tuner->policy.stages[i];
        own->tick = tick->pools[i].meter.totals;
        own->workers = tick->pools[i].workers;
        own->automatic = run->stages[i]->automatic;
        int64_t rows = feed_stage_pass_length(run->stages[i]);
        own->most = rows > 0 && rows < FEED_MAX_WORKERS ? (int)rows : 0;
        own->room_for = room_for(tuner, run->stages[i]);
        /* A trial must not be judged by workers that have no process yet. */
        if (feed_crew_read(run->stages[i]->crew).starting ||
            own->tick.starting > OFTEN_STARTING * own->tick.working)
            tuner->policy.settling = fmax(tuner->policy.settling, 1);
        if (feed_totals_sleep_share(&own->tick) > WORTH_A_LOOK)
            feed_worker_pool_look(run->stages[i]->pool);
    }
    feed_policy_step(&tuner->policy, loader->active, tick->consumer_wait);
    for (size_t i = 0; i < run->stage_count; i++) {
        const feed_policy_stage *own = &tuner->policy.stages[i];
        /* If the system refuses more threads, the stage goes on with those it has. */
        if (own->workers != tick->pools[i].workers &&
            feed_worker_pool_resize(run->stages[i]->pool, own->workers) == FEED_OK)
            tuner->decisions[tuner->decision_count++ % FEED_DECISIONS_KEPT] = (feed_decision){
                (double)(feed_now() - tuner->began) / FEED_SECOND, run->stages[i]->name,
                tick->pools[i].workers, own->workers, own->reason};
    }
}

/* What remote files hold comes from no pool, and takes its room in the budget here. */
static void count_read_ahead(feed_tuner *tuner)
{
    size_t held = 0;
    for (size_t i = 0; i < tuner->run->store_count; i++)
        held += tuner->run->stores[i]->held;
    feed_buffer_pool_reserve(tuner->run->buffers, (ptrdiff_t)held - (ptrdiff_t)tuner->read_ahead);
    tuner->read_ahead = held;
}

static void *run_tuner(void *argument)
{
    feed_tuner *tuner = argument;
    feed_readings **readings = tuner->readings;
    pthread_mutex_lock(&tuner->lock);
    for (uint64_t ticks = 1;; ticks++) {
        int64_t next = feed_now() + TICK;
        while (tuner->started && feed_cond_wait_until(&tuner->stop, &tuner->lock, next))
            continue;
        if (!tuner->started)
            break;
        take_readings(tuner, readings[NOW]);
        memcpy(readings[SPAN], readings[NOW], tuner->readings_size);
        subtract(tuner, readings[SPAN], readings[LAST_TICK]);
        memcpy(readings[LAST_TICK], readings[NOW], tuner->readings_size);
        if (ticks % TICKS_BETWEEN_MARKS == 0) {
            memcpy(readings[OLDER_MARK], readings[NEWER_MARK], tuner->readings_size);
            memcpy(readings[NEWER_MARK], readings[NOW], tuner->readings_size);
        }
        count_read_ahead(tuner);
        steer(tuner, readings[SPAN]);
    }
    feed_buffer_pool_reserve(tuner->run->buffers, -(ptrdiff_t)tuner->read_ahead);
    pthread_mutex_unlock(&tuner->lock);
    return NULL;
}

int feed_tuner_set(feed_tuner *tuner, feed_stage *stage, int workers, bool relative)
{
    bool automatic = !relative && workers == FEED_WORKERS_AUTO;
    int status = FEED_OK;
    pthread_mutex_lock(&tuner->lock);
    int64_t count =
        (int64_t)workers + (relative || automatic ? feed_worker_pool_size(stage->pool) : 0);
    if (count < 1 || count > FEED_MAX_WORKERS)
        status = feed_fail(FEED_ERR_INVALID, "%s: a stage has 1 to %d workers, not %lld",
                           stage->name, FEED_MAX_WORKERS, (long long)count);
    else if (count > 1 && feed_stage_is_serial(stage))
        status = feed_fail(FEED_ERR_INVALID, "%s: a generator runs on one thread", stage->name);
    else
        status = feed_worker_pool_resize(stage->pool, (int)count);
    if (!status)
        stage->automatic = automatic && !feed_stage_is_serial(stage);
    pthread_mutex_unlock(&tuner->lock);
    return status;
}

feed_steering feed_tuner_steering(feed_tuner *tuner, size_t stage)
{
    pthread_mutex_lock(&tuner->lock);
    feed_steering steering = {tuner->run->stages[stage]->automatic,
                              tuner->policy.stages[stage].at_ceiling};
    pthread_mutex_unlock(&tuner->lock);
    return steering;
}

int feed_tuner_read(feed_tuner *tuner, feed_span span, feed_readings **out, feed_counts *totals)
{
    feed_readings *readings = *out = malloc(tuner->readings_size);
    if (!readings)
        return feed_fail_nomem();
    pthread_mutex_lock(&tuner->lock);
    take_readings(tuner, readings);
    *totals = readings->counts;
    if (span & FEED_SPAN_RECENT)
        subtract(tuner, readings, tuner->readings[OLDER_MARK]);
    pthread_mutex_unlock(&tuner->lock);
    return FEED_OK;
}

size_t feed_tuner_decisions(feed_tuner *tuner, feed_decision out[FEED_DECISIONS_KEPT])
{
    pthread_mutex_lock(&tuner->lock);
    size_t count = FEED_MIN(tuner->decision_count, FEED_DECISIONS_KEPT);
    for (size_t i = 0; i < count; i++)
        out[i] = tuner->decisions[(tuner->decision_count - count + i) % FEED_DECISIONS_KEPT];
    pthread_mutex_unlock(&tuner->lock);
    return count;
}

static int first_workers(const feed_run *run, const feed_stage *stage)
{
    if (stage->crew)
        return FEED_MIN(run->cores, FIRST_PROCESSES);
    return feed_stage_fetches_rows(stage) ? FIRST_FETCHERS : feed_policy_first_workers(run->cores);
}

int feed_tuner_create(feed_run *run, feed_worker_pool *loader_pool, feed_tuner **out)
{
    feed_tuner *tuner = *out = calloc(1, sizeof *tuner);
    if (!tuner)
        return feed_fail_nomem();
    tuner->run = run;
    tuner->loader_pool = loader_pool;
    tuner->process_budget = feed_system_memory() / MEMORY_SHARE_OF_PROCESSES;
    tuner->traffic_before = traffic_of(run);
    tuner->readings_size =
        sizeof(feed_readings) + (run->stage_count + 1) * sizeof(feed_pool_reading);
    pthread_mutex_init(&tuner->lock, NULL);
    feed_cond_init(&tuner->stop);
    for (size_t i = 0; i < READINGS; i++)
        if (!(tuner->readings[i] = calloc(1, tuner->readings_size)))
            return feed_fail_nomem();
    feed_policy_stage *stages = calloc(run->stage_count + 1, sizeof *stages);
    tuner->policy = (feed_policy){FEED_MIN(run->cores, FEED_MAX_WORKERS), run->stage_count, stages};
    for (size_t i = 0; stages && i < run->stage_count; i++)
        for (size_t k = i + 1; !stages[i].next && k < run->stage_count; k++)
            stages[i].next = run->stages[k]->depth < run->stages[i]->depth ? &stages[k] : NULL;
    for (size_t i = 0; stages && i < run->stage_count; i++)
        if (run->stages[i]->automatic)
            feed_worker_pool_resize(run->stages[i]->pool, first_workers(run, run->stages[i]));
    return stages ? FEED_OK : feed_fail_nomem();
}

int feed_tuner_start(feed_tuner *tuner)
{
    if (tuner->started)
        return FEED_OK;
    pthread_mutex_lock(&tuner->lock);
    tuner->began = feed_now();
    tuner->cpu_before = feed_process_cpu();
    int status = feed_thread_start(&tuner->thread, "tuner", run_tuner, tuner);
    tuner->started = !status;
    pthread_mutex_unlock(&tuner->lock);
    return status;
}

void feed_tuner_stop(feed_tuner *tuner)
{
    if (!tuner->started)
        return;
    pthread_mutex_lock(&tuner->lock);
    tuner->process_cpu = (double)(feed_process_cpu() - tuner->cpu_before);
    tuner->started = false;
    pthread_cond_signal(&tuner->stop);
    pthread_mutex_unlock(&tuner->lock);
    pthread_join(tuner->thread, NULL);
}

void feed_tuner_free(feed_tuner *tuner)
{
    if (!tuner)
        return;
    for (size_t i = 0; i < READINGS; i++)
        free(tuner->readings[i]);
    free(tuner->policy.stages);
    pthread_cond_destroy(&tuner->stop);
    pthread_mutex_destroy(&tuner->lock);
    free(tuner);
}
