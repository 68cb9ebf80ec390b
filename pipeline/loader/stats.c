/* A snapshot of a loader's figures. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/system.h"
#include "pipeline/loader/core.h"
#include "pipeline/tuning/bottleneck.h"

/* The snapshot owns a list of allocations. Running out of memory sticks, as in a feed_text. */
typedef struct {
    feed_stats stats;
    void **owned;
    size_t count, capacity;
    bool failed, each_worker;
} snapshot;

static void *own(snapshot *shot, void *memory)
{
    if (!memory || FEED_RESERVE(shot->owned, shot->capacity, shot->count + 1)) {
        free(memory);
        shot->failed = true;
        return NULL;
    }
    return shot->owned[shot->count++] = memory;
}

static const char *own_text(snapshot *shot, feed_text *text)
{
    char *string = NULL;
    feed_text_finish(text, &string);
    return own(shot, string);
}

/* Allocates `count` items and a list of pointers to them, which goes to *list_pointer. */
static void *own_list(snapshot *shot, size_t count, size_t size, void *list_pointer)
{
    void **list = own(shot, calloc(count + 1, sizeof *list + size));
    if (!list)
        return NULL;
    char *items = (char *)(list + count);
    for (size_t i = 0; i < count; i++)
        list[i] = items + i * size;
    memcpy(list_pointer, &list, sizeof list);
    return items;
}

static double share(double part, double whole)
{
    return whole > 0 ? fmin(1, fmax(0, part / whole)) : 0;
}

static void add_transforms(snapshot *shot, const feed_stage *stage, feed_stage_stats *out)
{
    const feed_chain *chain = &stage->cursor->dataset->chain;
    feed_transform_stats *items = own_list(shot, chain->count + 1, sizeof *items, &out->transforms);
    double scale = 1 / fmax(1, (double)stage->timed_rows) / FEED_SECOND;
    if (items && stage->source)
        items[out->transform_count++] = (feed_transform_stats){
            stage->source->def->entry.name, (double)stage->times[chain->count] * scale};
    for (size_t i = 0; items && i < chain->count; i += chain->steps[i].span) {
        feed_text name = {0};
        for (size_t k = 0; k < chain->steps[i].span; k++)
            feed_text_add(&name, "%s%s", k ? "+" : "", chain->steps[i + k].transform->name);
        items[out->transform_count++] =
            (feed_transform_stats){own_text(shot, &name), (double)stage->times[i] * scale};
    }
}

static void add_stage(snapshot *shot, const feed_stage *stage, const feed_pool_reading *pool,
                      feed_stage_stats *out)
{
    const feed_totals *totals = &pool->meter.totals;
    double all = totals->working + totals->starved + totals->held_back;
    double reading = fmin(totals->reading, totals->starved);
    double in_rows = share(totals->working + reading, all);
    double blocked = in_rows * share(totals->asleep, totals->spent);
    feed_crew_reading crew = feed_crew_read(stage->crew);
    *out = (feed_stage_stats){
        .name = own(shot, strdup(stage->name)),
        .depth = stage->depth,
        .workers = pool->workers,
        .rows = feed_stage_rows(stage),
        .skipped = stage->skipped,
        .replaced = stage->replaced,
        .rows_per_s = shot->stats.seconds > 0
                          ? totals->rows / (shot->stats.seconds + totals->overtime / FEED_SECOND)
                          : 0,
        .row_seconds_median = feed_meter_quantile(&pool->meter, 0.5) / FEED_SECOND,
        .row_seconds_p99 = feed_meter_quantile(&pool->meter, 0.99) / FEED_SECOND,
        .computing = in_rows - blocked,
        .blocked = blocked,
        .starved = share(totals->starved - reading, all),
        .held_back = share(totals->held_back, all),
        .queue_fill = share(totals->fill, totals->active),
        .bytes_held = (int64_t)pool->bytes,
        .processes = crew.running,
        .process_bytes = crew.memory,
    };
    add_transforms(shot, stage, out);
    feed_worker_stats *each =
        shot->each_worker ? own_list(shot, FEED_MAX_WORKERS, sizeof *each, &out->each_worker)
                          : NULL;
    out->each_worker_count =
        each ? feed_worker_pool_read_each(stage->pool, each, FEED_MAX_WORKERS) : 0;
    shot->stats.skipped += out->skipped;
    shot->stats.replaced += out->replaced;
}

static const char *serial_advice(const feed_stage *stage)
{
    if (feed_stage_is_serial(stage))
        return "it runs on one thread, so more workers would not help; move its work into a map, "
               "or use a sequence";
    if (stage->source)
        return "one thread reads its source in order, so more workers would not help; use faster "
               "storage, or interleave for several compressed files";
    return "the operators before it run on one thread, so more workers would not help; give "
           "them fewer or smaller rows";
}

static void add_stages(snapshot *shot, feed_loader *loader, const feed_readings *readings)
{
    feed_stats *stats = &shot->stats;
    const feed_run *run = &loader->run;
    size_t count = run->stage_count;
    feed_stage_stats *stages = own_list(shot, count, sizeof *stages, &stats->stages);
    feed_candidate *candidates = own(shot, calloc(count + 1, sizeof *candidates));
    if (!stages || !candidates)
        return;
    stats->stage_count = count;
    for (size_t i = 0; i < count; i++) {
        add_stage(shot, run->stages[i], &readings->pools[i], &stages[i]);
        feed_steering steering = feed_tuner_steering(loader->tuner, i);
        stages[i].automatic = steering.automatic;
        candidates[i] =
            (feed_candidate){run->stages[i]->name,
                             &readings->pools[i].meter.totals,
                             stages[i].workers,
                             steering.automatic,
                             steering.at_ceiling,
                             serial_advice(run->stages[i]),
                             feed_stage_is_remote(run->stages[i]),
                             feed_stage_calls_program(run->stages[i]) && !run->stages[i]->crew};
    }
    candidates[count] = (feed_candidate){
        "loader",
        &readings->pools[count].meter.totals,
        1,
        false,
        false,
        "the operators after the last stage take the rows in order on one thread, so more "
        "workers would not help; give them fewer or smaller rows"};
    feed_text sentence = {0};
    const char *name =
        feed_bottleneck_find(candidates, count + 1,
                             (feed_surroundings){run->cores, readings->consumer_wait,
                                                 readings->process_cpu, readings->counts.traffic},
                             &sentence);
    for (size_t i = 0; i < count; i++)
        stages[i].bottleneck = name == candidates[i].name;
    stats->bottleneck = own(shot, strdup(name));
    stats->verdict = own_text(shot, &sentence);
}

static void add_bad_rows(snapshot *shot, feed_bad_rows *log)
{
    pthread_mutex_lock(&log->lock);
    size_t count = FEED_MIN(log->count, FEED_BAD_ROWS_KEPT);
    const feed_bad_row **rows = own(shot, calloc(count + 1, sizeof *rows));
    for (size_t i = 0; rows && i < count; i++)
        rows[i] =
            own(shot, feed_bad_row_copy(log->ring[(log->count - count + i) % FEED_BAD_ROWS_KEPT]));
    pthread_mutex_unlock(&log->lock);
    shot->stats.bad_rows = rows;
    shot->stats.bad_row_count = count;
}

static void add_decisions(snapshot *shot, feed_tuner *tuner)
{
    feed_stats *stats = &shot->stats;
    feed_decision *items = own_list(shot, FEED_DECISIONS_KEPT, sizeof *items, &stats->decisions);
    stats->decision_count = items ? feed_tuner_decisions(tuner, items) : 0;
    for (size_t i = 0; i < stats->decision_count; i++)
        items[i].stage = own(shot, strdup(items[i].stage));
}

static void add_position(snapshot *shot, feed_loader *loader)
{
    feed_stats *stats = &shot->stats;
    stats->name = own(shot, strdup(loader->name));
    stats->rank = (int)loader->run.ranks.rank;
    stats->world_size = (int)loader->run.ranks.world;
    stats->steps = feed_loader_length(loader);
    pthread_mutex_lock(&loader->lock);
    stats->epoch = loader->position.epoch;
    stats->step = loader->position.step;
    pthread_mutex_unlock(&loader->lock);
}

int feed_loader_stats(feed_loader *loader, feed_span span, feed_stats **out)
{
    int status = out ? feed_loader_check(loader) : feed_fail_null();
    if (status)
        return status;
    snapshot *shot = calloc(1, sizeof *shot);
    if (!shot)
        return feed_fail_nomem();
    shot->each_worker = span & FEED_SPAN_EACH_WORKER;
    feed_stats *stats = &shot->stats;
    feed_readings *readings = NULL;
    feed_counts totals;
    if (feed_tuner_read(loader->tuner, span, &readings, &totals) == FEED_OK) {
        stats->rows = totals.rows;
        stats->batches = totals.batches;
        stats->fetched_bytes = totals.traffic.bytes;
        stats->requests = totals.traffic.requests;
        stats->retries = totals.traffic.retries;
        stats->cache_hits = totals.traffic.cache_hits;
        stats->seconds = readings->pools[loader->run.stage_count].meter.totals.active / FEED_SECOND;
        stats->rows_per_s = stats->seconds > 0 ? (double)readings->counts.rows / stats->seconds : 0;
        stats->consumer_wait_seconds = fmin(readings->consumer_wait / FEED_SECOND, stats->seconds);
        stats->memory_used = (int64_t)feed_buffer_pool_used(loader->run.buffers);
        stats->memory_budget = (int64_t)loader->run.memory;
        stats->consumer_waiting = share(stats->consumer_wait_seconds, stats->seconds);
        add_position(shot, loader);
        add_stages(shot, loader, readings);
        add_bad_rows(shot, &loader->run.bad_rows);
        add_decisions(shot, loader->tuner);
    }
    if (!own(shot, readings) || shot->failed) {
        feed_stats_free(stats);
        return feed_fail_nomem();
    }
    *out = stats;
    return FEED_OK;
}

void feed_stats_free(feed_stats *stats)
{
    snapshot *shot = (snapshot *)stats;
    if (!shot)
        return;
    for (size_t i = 0; i < shot->count; i++)
        free(shot->owned[i]);
    free(shot->owned);
    free(shot);
}
