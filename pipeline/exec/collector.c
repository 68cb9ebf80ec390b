/* A stage's collector: takes finished rows in order, applies `on_error` and `max_errors`, and fires
 * the stage's step hooks. It runs on the thread that pulls from the stage. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"
#include "pipeline/base/system.h"
#include "pipeline/exec/stage.h"

/* Where the length is unknown, a share is taken of this many rows at a time until the pass ends. */
enum { SHARE_OF_ROWS = 10000 };

/* A column that so many of the first rows lack is taken to be in none. */
enum { ROWS_TO_FIND_A_COLUMN = 10000 };

/* Rows that are read again to find a saved position were counted by the run that saved it. */
static bool replaying(const feed_stage *stage)
{
    return stage->cursor->skip > 0;
}

static const feed_limit *limit_of(const feed_stage *stage)
{
    return &((const feed_stage_opts *)feed_dataset_opts(stage->cursor->dataset))->max_errors;
}

static bool too_many_bad(const feed_stage *stage, bool pass_ended)
{
    const feed_limit *limit = limit_of(stage);
    const feed_tally *tally = &stage->tally;
    if (!limit->percent)
        return limit->amount >= 0 &&
               (double)(tally->bad + tally->lost - tally->before_lap) > limit->amount;
    int64_t length = feed_stage_pass_length(stage);
    uint64_t unit = feed_length_is_finite(length) ? (uint64_t)FEED_MAX(length, 1)
                    : pass_ended                  ? 1
                                                  : SHARE_OF_ROWS;
    /* One shard's loss is a share of all shards, so it waits until their rows are known. */
    double lost = pass_ended || feed_length_is_finite(length) ? (double)tally->lost : 0;
    uint64_t rows = FEED_ROUND_UP(tally->seen, unit);
    return ((double)tally->bad + lost) * 100 > limit->amount * ((double)rows + lost);
}

static int fail_too_many(const feed_stage *stage, const char *latest)
{
    const feed_limit *limit = limit_of(stage);
    const feed_tally *tally = &stage->tally;
    char rows[128];
    if (tally->lost)
        snprintf(rows, sizeof rows, "about %" PRIu64 " rows are bad, or lost in damaged files",
                 tally->bad + tally->lost - (limit->percent ? 0 : tally->before_lap));
    else if (tally->lap && !limit->percent)
        snprintf(rows, sizeof rows, "%" PRIu64 " of this pass's rows are bad",
                 tally->bad - tally->before_lap);
    else
        snprintf(rows, sizeof rows, "%" PRIu64 " of this pass's first %" PRIu64 " rows are bad",
                 tally->bad, tally->seen);
    return feed_fail(FEED_ERR_DATA, "%s: %s, and max_errors is %.10g%s%s%s", stage->name, rows,
                     limit->amount, limit->percent ? "%" : "", latest ? "; the latest is " : "",
                     latest ? latest : "");
}

/* Under an endless `repeat` there is no epoch to count for, so each of its passes is one. */
static void add_to_tally(feed_stage *stage, const feed_row *row, const feed_outcome *outcome)
{
    feed_tally *tally = &stage->tally;
    uint64_t lap = FEED_MAX(row->lap, stage->cursor->pass.lap);
    if (lap > tally->lap) {
        tally->lap = lap;
        tally->before_lap = tally->bad + tally->lost;
    }
    tally->bad++;
    tally->lost = feed_steps_on(tally->lost, (uint64_t)FEED_MAX(outcome->rows_lost, 0), 1);
}

static int fail_all_bad(const feed_stage *stage)
{
    feed_bad_rows *log = &stage->cursor->run->bad_rows;
    pthread_mutex_lock(&log->lock);
    const feed_bad_row *latest = NULL;
    for (uint64_t age = 1; !latest && age <= FEED_MIN(log->count, FEED_BAD_ROWS_KEPT); age++) {
        const feed_bad_row *bad = log->ring[(log->count - age) % FEED_BAD_ROWS_KEPT];
        latest = strcmp(bad->stage, stage->name) ? NULL : bad;
    }
    feed_error_format("%s: every row is bad (%" PRIu64 " in a row)%s%s%s%s", stage->name,
                      FEED_MAX(stage->tally.bad, 1), latest ? "; the latest is " : "",
                      latest ? latest->origin : "", latest ? ": " : "",
                      latest ? latest->message : "");
    pthread_mutex_unlock(&log->lock);
    return FEED_ERR_DATA;
}

/* Makes a row's failure the thread's: "row 4182 (cat/17.jpg): decode_image: it is truncated". */
static int raise_failure(const feed_row *row, const feed_outcome *outcome)
{
    if (!outcome->message || !outcome->origin)
        return feed_fail_nomem();
    feed_error_set(row->status, outcome->message, outcome->tag);
    return feed_fail_at(row->status, "row %" PRId64 " (%s)", row->position, outcome->origin);
}

/* Until some row of the data has been good, a column that is not there may be the pipeline's fault
 * and not the row's. Steps beyond the rows seen are those before an indexed tree resumed. */
static int judge_absence(feed_stage *stage, const feed_row *row, const feed_outcome *outcome)
{
    const feed_tally *tally = &stage->tally;
    stage->column_absent = outcome->absence && !stage->cursor->pass.epoch &&
                           tally->bad + 1 >= tally->seen && tally->steps < tally->seen;
    uint64_t rows = tally->seen * (uint64_t)FEED_MAX(row->batch_size, 1);
    if (!stage->column_absent ||
        (stage->mode != FEED_ON_ERROR_FAIL && rows < ROWS_TO_FIND_A_COLUMN))
        return FEED_OK;
    if (raise_failure(row, outcome) == FEED_ERR_NOMEM)
        return FEED_ERR_NOMEM;
    if (rows >= ROWS_TO_FIND_A_COLUMN)
        feed_error_place("none of the first %" PRIu64 " rows is good; check the column's name",
                         rows);
    return feed_fail_at(FEED_ERR_DATA, "%s", stage->name);
}

/* Counts a bad row. It returns FEED_OK if the run goes on. */
static int count_bad(feed_stage *stage, const feed_row *row, const feed_outcome *outcome)
{
    feed_cursor *cursor = stage->cursor;
    while (cursor->run->ahead) /* the consumer may never come to this epoch */
        if (feed_cancellable_sleep(5 * FEED_MILLISECOND))
            return FEED_ERR_CANCELLED;
    if (!replaying(stage)) {
        feed_bad_row bad = {stage->name, outcome->origin, outcome->message, cursor->pass.epoch};
        if (feed_bad_rows_add(&cursor->run->bad_rows, &bad))
            return FEED_ERR_NOMEM;
    }
    int status = judge_absence(stage, row, outcome);
    if (status)
        return status;
    if (stage->mode == FEED_ON_ERROR_FAIL || outcome->fatal) {
        status = raise_failure(row, outcome);
        return feed_fail_at(status, "%s", stage->name);
    }
    const feed_tally *tally = &stage->tally;
    add_to_tally(stage, row, outcome);
    bool skipped = stage->mode == FEED_ON_ERROR_SKIP;
    if (!skipped && row->status != FEED_ROW_REPLACED && !feed_stage_follows(stage)) {
        raise_failure(row, outcome);
        return feed_fail_at(FEED_ERR_DATA,
                            "%s: every row that was tried is bad, so none can replace this one",
                            stage->name);
    }
    if (outcome->rows_lost == FEED_LENGTH_UNKNOWN && limit_of(stage)->percent) {
        raise_failure(row, outcome);
        return feed_fail_at(FEED_ERR_DATA,
                            "%s: max_errors is a share, and nothing tells how many rows are lost "
                            "here; mend the file, or give max_errors as a count",
                            stage->name);
    }
    if (too_many_bad(stage, false)) {
        raise_failure(row, outcome);
        return fail_too_many(stage, feed_error_message());
    }
    if (skipped && cursor->extent.length == FEED_LENGTH_ENDLESS && tally->bad == tally->seen &&
        tally->bad >= FEED_BAD_ROWS_IN_A_ROW)
        return fail_all_bad(stage);
    *(skipped ? &stage->skipped : &stage->replaced) += !replaying(stage);
    return FEED_OK;
}

static int fire_step(feed_stage *stage)
{
    feed_event event =
        feed_stage_event(stage, FEED_STEP_BEGIN, stage->cursor->pass.epoch, stage->tally.steps);
    int status = feed_hooks_fire(&stage->hooks, event);
    event.kind = FEED_STEP_END;
    if (!status)
        status = feed_hooks_fire(&stage->hooks, event);
    return status ? feed_fail_at(status, "%s", stage->name) : FEED_OK;
}

/* Only the collector writes it, so it needs no atomic addition. */
static void count_rows(feed_stage *stage, size_t count)
{
    int64_t before = atomic_load_explicit(&stage->rows, memory_order_relaxed);
    atomic_store_explicit(&stage->rows, before + (int64_t)count, memory_order_relaxed);
}

static int hand_on(feed_stage *stage, feed_row *row, feed_rows *out)
{
    bool counts = !replaying(stage) && !row->hollow;
    int status = stage->hooks.count && counts ? fire_step(stage) : FEED_OK;
    if (status)
        return status;
    stage->tally.steps++;
    count_rows(stage, counts);
    return feed_rows_take(out, row);
}

static bool places_wait(const feed_stage *stage)
{
    return stage->replacements.filled < stage->replacements.places.count;
}

static int hand_on_replacement(feed_stage *stage, feed_row *input, feed_row *output, feed_rows *out,
                               feed_work *work)
{
    feed_row *place = &stage->replacements.places.items[stage->replacements.filled];
    int status = feed_replacements_fill(stage, input, output, place, work);
    return status ? feed_fail_at(status, "%s", stage->name) : hand_on(stage, place, out);
}

/* Hands on one row that input row `index` accounts for, or none; *done says if that was all. */
static int collect(feed_stage *stage, feed_chunk *chunk, size_t index, feed_rows *out, bool *done,
                   feed_work *work)
{
    feed_row *row = &chunk->rows.items[index];
    feed_outcome *outcome = &chunk->outcomes[index];
    feed_tally *tally = &stage->tally;
    if (row->status == FEED_OK && places_wait(stage))
        return hand_on_replacement(stage, &outcome->input, row, out, work);
    if (stage->cursor->dataset->def->yield == FEED_YIELDS_ANY) {
        feed_emission *emitted = &outcome->emitted;
        uint64_t end = emitted->gone + emitted->rows.count;
        int status = FEED_OK;
        if (tally->partial < end)
            status = hand_on(stage, &emitted->rows.items[tally->partial++ - emitted->gone], out);
        if (status || tally->partial < end)
            return status;
        if (chunk->offered == index + 1) {
            feed_worker_pool_accept(stage->pool);
            return FEED_OK;
        }
        *done = row->status == FEED_OK;
        tally->seen += *done;
        if (*done)
            return FEED_OK;
    }

    *done = true;
    int status = FEED_OK;
    if (row->status == FEED_OK && feed_stage_follows(stage))
        status = feed_replacements_note_good(stage, chunk, index);
    tally->seen++;
    if (row->status == FEED_OK)
        return status ? status : hand_on(stage, row, out);
    if (row->status == FEED_DROP)
        return FEED_OK;
    if (row->status != FEED_ERR_BAD_ROW && row->status != FEED_ROW_REPLACED) {
        status = raise_failure(row, outcome);
        return feed_fail_at(status, "%s", stage->name);
    }
    status = count_bad(stage, row, outcome);
    if (status || stage->mode == FEED_ON_ERROR_SKIP)
        return status;
    if (row->status == FEED_ROW_REPLACED)
        return hand_on(stage, row, out);
    if (stage->replacements.places.count >= FEED_BAD_ROWS_IN_A_ROW)
        return fail_all_bad(stage);
    return feed_replacements_wait(stage, row);
}

static int collect_one(feed_stage *stage, feed_pool_head *head, feed_rows *out, feed_work *work)
{
    bool done = false;
    int status = collect(stage, head->chunk, head->taken, out, &done, work);
    if (!status && done) {
        stage->tally.partial = 0;
        head->taken++;
    }
    return status;
}

/* True if each of the chunk's rows is simply handed on. */
static bool is_plain(const feed_stage *stage, const feed_chunk *chunk)
{
    return stage->cursor->dataset->def->yield != FEED_YIELDS_ANY && !chunk->uneven &&
           !chunk->has_outcomes && !stage->hooks.count;
}

static int collect_many(feed_stage *stage, feed_pool_head *head, size_t most, feed_rows *out)
{
    size_t count = FEED_MIN(most, head->chunk->rows.count - head->taken);
    if (feed_chunk_lend(head->chunk, head->taken, count, out))
        return FEED_ERR_NOMEM;
    head->taken += count;
    stage->tally.seen += count;
    stage->tally.steps += count;
    count_rows(stage, replaying(stage) ? 0 : count);
    return FEED_OK;
}

static int end_pass(feed_stage *stage, feed_rows *out, feed_work *work)
{
    const feed_tally *tally = &stage->tally;
    feed_replacements *replacements = &stage->replacements;
    bool all_bad = tally->seen && tally->bad == tally->seen && !tally->steps;
    if (places_wait(stage) && !replacements->has_last && tally->steps && tally->bad < tally->seen)
        return feed_fail(FEED_ERR_DATA,
                         "%s: the stream ends in bad rows, and the state, saved under on_error: "
                         "error, is past the last good row that could replace them; use skip",
                         stage->name);
    bool excused = stage->cursor->dataset->checking && !stage->column_absent;
    if (places_wait(stage) ? !replacements->has_last : all_bad && !excused)
        return fail_all_bad(stage);
    if (too_many_bad(stage, true))
        return fail_too_many(stage, NULL);
    if (!places_wait(stage))
        return FEED_END;
    return hand_on_replacement(stage, &replacements->last_input, &replacements->last_output, out,
                               work);
}

int feed_stage_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    feed_stage *stage = cursor->state;
    feed_pool_head *head = feed_worker_pool_collector(stage->pool);
    size_t before = out->count;
    while (out->count - before < most) {
        if (!head->chunk) {
            if (out->count > before)
                break;
            int status = feed_work_cancelled(work)
                             ? feed_fail_cancelled()
                             : feed_worker_pool_wait(stage->pool, FEED_NEVER, work, &head->chunk);
            if (status)
                return status == FEED_END ? end_pass(stage, out, work) : status;
        }
        feed_chunk *chunk = head->chunk;
        int status = is_plain(stage, chunk)
                         ? collect_many(stage, head, most - (out->count - before), out)
                         : collect_one(stage, head, out, work);
        if (status)
            return status;
        if (head->chunk && head->taken == chunk->rows.count) {
            feed_batch_slots_release(&stage->slots, chunk->ordinal + chunk->rows.count);
            feed_worker_pool_pop(stage->pool);
        }
    }
    return FEED_OK;
}
