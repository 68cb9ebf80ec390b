/* A snapshot of the figures as JSON, with the names of the structs' fields. */
#include "pipeline/report/report.h"

static json_t *transform_json(const void *item)
{
    const feed_transform_stats *transform = item;
    return json_pack("{ss sf}", "name", transform->name, "seconds_per_row",
                     transform->seconds_per_row);
}

static json_t *worker_json(const void *item)
{
    const feed_worker_stats *worker = item;
    return json_pack("{sI si si sb}", "rows", (json_int_t)worker->rows, "in_queue",
                     worker->in_queue, "out_queue", worker->out_queue, "running", worker->running);
}

static json_t *list_json(const void *pointers, size_t count, json_t *(*convert)(const void *))
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        if (json_array_append_new(list, convert(((const void *const *)pointers)[i]))) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static json_t *stage_json(const void *item)
{
    const feed_stage_stats *stage = item;
    // clang-format off
    return json_pack("{ss si si sb sb sI sI sI sf sf sf sf sf sf sf sf sI si sI so so*}",
        "name", stage->name,
        "depth", stage->depth,
        "workers", stage->workers,
        "automatic", stage->automatic,
        "bottleneck", stage->bottleneck,
        "rows", (json_int_t)stage->rows,
        "skipped", (json_int_t)stage->skipped,
        "replaced", (json_int_t)stage->replaced,
        "rows_per_s", stage->rows_per_s,
        "row_seconds_median", stage->row_seconds_median,
        "row_seconds_p99", stage->row_seconds_p99,
        "computing", stage->computing,
        "blocked", stage->blocked,
        "starved", stage->starved,
        "held_back", stage->held_back,
        "queue_fill", stage->queue_fill,
        "bytes_held", (json_int_t)stage->bytes_held,
        "processes", stage->processes,
        "process_bytes", (json_int_t)stage->process_bytes,
        "transforms", list_json(stage->transforms, stage->transform_count, transform_json),
        "each_worker", stage->each_worker ? list_json(stage->each_worker, stage->each_worker_count,
                                                      worker_json) : NULL);
    // clang-format on
}

static json_t *bad_row_json(const void *item)
{
    const feed_bad_row *row = item;
    return json_pack("{ss ss ss sI}", "stage", row->stage, "origin", row->origin, "message",
                     row->message, "epoch", (json_int_t)row->epoch);
}

static json_t *decision_json(const void *item)
{
    const feed_decision *decision = item;
    return json_pack("{sf ss si si ss}", "seconds", decision->seconds, "stage", decision->stage,
                     "from", decision->from, "to", decision->to, "reason", decision->reason);
}

json_t *feed_report_json(const feed_stats *stats)
{
    bool sized = stats->steps >= 0 && stats->steps != FEED_LENGTH_ENDLESS;
    // clang-format off
    return json_pack("{ss si si sI sI so sI sI sf sf sI sI sf sf sI sI sI sI sI sI ss ss so so so}",
        "name", stats->name,
        "rank", stats->rank,
        "world_size", stats->world_size,
        "epoch", (json_int_t)stats->epoch,
        "step", (json_int_t)stats->step,
        "steps", sized ? json_integer(stats->steps) : json_null(),
        "rows", (json_int_t)stats->rows,
        "batches", (json_int_t)stats->batches,
        "seconds", stats->seconds,
        "rows_per_s", stats->rows_per_s,
        "skipped", (json_int_t)stats->skipped,
        "replaced", (json_int_t)stats->replaced,
        "consumer_wait_seconds", stats->consumer_wait_seconds,
        "consumer_waiting", stats->consumer_waiting,
        "memory_used", (json_int_t)stats->memory_used,
        "memory_budget", (json_int_t)stats->memory_budget,
        "fetched_bytes", (json_int_t)stats->fetched_bytes,
        "requests", (json_int_t)stats->requests,
        "retries", (json_int_t)stats->retries,
        "cache_hits", (json_int_t)stats->cache_hits,
        "bottleneck", stats->bottleneck,
        "verdict", stats->verdict,
        "stages", list_json(stats->stages, stats->stage_count, stage_json),
        "bad_rows", list_json(stats->bad_rows, stats->bad_row_count, bad_row_json),
        "decisions", list_json(stats->decisions, stats->decision_count, decision_json));
    // clang-format on
}

int feed_stats_json(const feed_stats *stats, char **json)
{
    if (!stats || !json)
        return feed_fail_null();
    json_t *root = feed_report_json(stats);
    int status = feed_json_write(root, JSON_REAL_PRECISION(6), json);
    json_decref(root);
    return status;
}
