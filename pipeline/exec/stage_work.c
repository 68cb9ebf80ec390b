/* What a stage's worker does with one row. */
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/system.h"
#include "pipeline/exec/stage.h"
#include "pipeline/graph/editing.h"
#include "pipeline/graph/origin.h"
#include "pipeline/graph/source.h"
#include "pipeline/row/kept_row.h"

/* The read of a row that is this far on in the chunk is announced to the source. */
enum { PREFETCH_DISTANCE = 2 };

enum { PORTION_BYTES = 4 << 20 }; /* see feed_emission */

static int read_ticket(const feed_stage *stage, feed_row *row, feed_work *work)
{
    const feed_chain *chain = &stage->cursor->dataset->chain;
    int64_t before = work->timed_rows ? feed_now() - work->starting : 0;
    work->last_step = !chain->count;
    int status = stage->source->def->source->read(stage->source, row, work);
    if (work->timed_rows)
        stage->times[chain->count] += (feed_now() - work->starting - before) * work->timed_rows;
    return status;
}

static int run_steps(const feed_stage *stage, feed_row *row, feed_work *work, bool *unread)
{
    int status = stage->source ? read_ticket(stage, row, work) : FEED_OK;
    *unread = status != FEED_OK;
    return status ? status
                  : feed_chain_apply(&stage->cursor->dataset->chain, row, work, stage->times);
}

int feed_stage_transform(const feed_stage *stage, feed_row *row, feed_work *work, bool *unread)
{
    if (!stage->crew)
        return run_steps(stage, row, work, unread);
    *unread = false;
    int status = feed_crew_enter(stage->crew, work);
    if (status)
        return status;
    status = run_steps(stage, row, work, unread);
    feed_crew_leave(stage->crew, work);
    return status;
}

static bool begins_with_callback(const feed_stage *stage)
{
    const feed_dataset *dataset = stage->cursor->dataset;
    return stage->source ? stage->source == dataset
                         : dataset->chain.steps->transform->def->entry.takes == FEED_TAKES_PROGRAM;
}

int feed_outcome_record(feed_outcome *outcome, const feed_row *row, int status)
{
    feed_free(outcome->message);
    outcome->message = strdup(feed_error_message());
    outcome->tag = feed_error_tag();
    outcome->absence = feed_error_fault() == FEED_FAULT_COLUMN;
    if (!outcome->origin) {
        feed_text origin = {0};
        feed_row_describe(row, &origin);
        feed_text_finish(&origin, &outcome->origin);
    }
    return outcome->message && outcome->origin ? status : FEED_ERR_NOMEM;
}

static int handle_failure(const feed_stage *stage, feed_outcome *outcome, feed_row *row, int status,
                          feed_work *work)
{
    status = feed_outcome_record(outcome, row, status);
    if (status != FEED_ERR_BAD_ROW || outcome->fatal || stage->mode != FEED_ON_ERROR_REPLACE ||
        feed_stage_follows(stage))
        return status;
    status = feed_replacement_draw(stage, row, work);
    if (status == FEED_ROW_REPLACED || status == FEED_ERR_BAD_ROW)
        return status;
    feed_free(outcome->origin);
    outcome->origin = NULL;
    return feed_outcome_record(outcome, row, status);
}

static void announce_read(const feed_stage *stage, const feed_chunk *chunk, size_t index)
{
    const feed_dataset *source = stage->source;
    if (source && source->def->source->prefetch && index < chunk->rows.count)
        source->def->source->prefetch(source, chunk->rows.items[index].origin.record);
}

typedef struct {
    feed_emitter base;
    const feed_stage *stage;
    feed_chunk *chunk;
    size_t index;
} emitter;

static size_t weight_of(const feed_row *row)
{
    return feed_row_bytes(row) + sizeof *row + row->count * sizeof *row->columns;
}

static bool fills_portion(const feed_emitter *base)
{
    const emitter *self = (const emitter *)base;
    const feed_emission *emitted = &self->chunk->outcomes[self->index].emitted;
    const feed_rows *rows = &emitted->rows;
    return rows->count &&
           emitted->bytes + weight_of(&rows->items[rows->count - 1]) >= PORTION_BYTES;
}

/* Ends the portion if it is full, and then waits for the collector if memory is short. */
static int end_portion(const emitter *self, feed_emission *emitted, feed_work *work)
{
    feed_rows *rows = &emitted->rows;
    rows->items[rows->count - 1].work = NULL;
    emitted->bytes += weight_of(&rows->items[rows->count - 1]);
    if (emitted->bytes < PORTION_BYTES)
        return FEED_OK;
    emitted->bytes = 0;
    emitted->complete = emitted->gone + rows->count;
    size_t lists = rows->count * (sizeof(feed_row) + sizeof(feed_column));
    if (feed_buffer_pool_has_room(work->run->buffers, work->run->memory / 2 + lists))
        return FEED_OK;
    bool taken;
    int status = feed_worker_pool_offer(self->stage->pool, self->chunk, self->index, work, &taken);
    if (taken) {
        emitted->gone = emitted->complete;
        feed_rows_truncate(rows, 0);
    }
    return status;
}

static int emit(feed_emitter *base, const feed_row *parent, feed_row **row)
{
    const emitter *self = (const emitter *)base;
    feed_emission *emitted = &feed_chunk_outcome(self->chunk, self->index)->emitted;
    int status = emitted->rows.count ? end_portion(self, emitted, parent->work) : FEED_OK;
    if (status || !(*row = feed_rows_add(&emitted->rows)))
        return status ? status : FEED_ERR_NOMEM;
    feed_row_identify(*row, parent);
    (*row)->id = feed_mix(parent->id, emitted->gone + emitted->rows.count);
    (*row)->work = parent->work;
    return FEED_OK;
}

/* Returns the bytes that the rows hold. */
static size_t end_emission(feed_emission *emitted, int status)
{
    feed_rows *rows = &emitted->rows;
    if (status)
        feed_rows_truncate(rows, emitted->complete - emitted->gone);
    size_t bytes = 0;
    for (size_t i = 0; i < rows->count; i++) {
        rows->items[i].work = NULL;
        bytes += weight_of(&rows->items[i]);
    }
    return bytes;
}

size_t feed_stage_process(void *owner, feed_chunk *chunk, size_t index, feed_work *work)
{
    feed_stage *stage = owner;
    feed_row *row = &chunk->rows.items[index];
    row->status = FEED_OK;
    chunk->uneven |= row->hollow;
    if (row->hollow)
        return 0;
    if (work->timed_rows)
        stage->timed_rows += work->timed_rows;
    announce_read(stage, chunk, index + PREFETCH_DISTANCE);
    work->slot.slots = &stage->slots;
    work->slot.ordinal = chunk->ordinal + index;
    work->slot.open = stage->slots.batch_rows;
    emitter out = {{emit, fills_portion}, stage, chunk, index};
    work->emitter = stage->cursor->dataset->def->yield == FEED_YIELDS_ANY ? &out.base : NULL;

    bool unread = false;
    int status = row->pending ? feed_row_finish(row, work) : FEED_OK;
    work->rows_lost = 0;
    if (!status && feed_stage_follows(stage))
        status = feed_row_share(&feed_chunk_outcome(chunk, index)->input, row);
    if (!status && stage->crew)
        status = feed_crew_enlist(stage->crew, work,
                                  begins_with_callback(stage) ? chunk->rows.count - index : 0);
    if (status)
        work->rows_ahead = 0; /* or the next row would get this one's answer */
    else
        status = feed_stage_transform(stage, row, work, &unread);
    if (!status && stage->cursor->is_kept)
        status = feed_row_compact(row, work);
    if (status < 0) {
        feed_outcome *outcome = feed_chunk_outcome(chunk, index);
        outcome->rows_lost = work->rows_lost;
        outcome->fatal = unread && stage->read_is_fatal;
        status = handle_failure(stage, outcome, row, status, work);
    }
    row->status = status;
    chunk->uneven |= status != FEED_OK;

    size_t bytes = feed_row_bytes(row);
    if (work->emitter)
        bytes += end_emission(&chunk->outcomes[index].emitted, status);
    work->emitter = NULL;
    return bytes;
}
