/* `on_error: replace`. On indexed input the worker that met a bad row draws another for its place.
 * On a stream the place waits for the next good row, which is then transformed once more, by the
 * collector, with that place's draws. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/exec/stage.h"

#define REPLACE_KEY UINT64_C(0x7265706c616365)

/* Replacements for a row of an endless input are drawn from this many of its first rows. */
#define ENDLESS_DRAWS (INT64_C(1) << 40)

/* Tries the input's rows in an order that depends on the bad row's place alone. It is a
 * permutation, so a good row is found if there is one among the first so many. */
int feed_replacement_draw(const feed_stage *stage, feed_row *row, feed_work *work)
{
    const feed_cursor *input = stage->cursor->inputs[0];
    uint64_t length = (uint64_t)FEED_MIN(input->dataset->nominal.length, ENDLESS_DRAWS);
    feed_permutation order = feed_permutation_make(feed_mix(row->id, REPLACE_KEY), length);
    feed_row place = *row;
    work->timed_rows = 0;
    for (uint64_t attempt = 0; attempt < FEED_MIN(length, FEED_BAD_ROWS_IN_A_ROW); attempt++) {
        if (feed_work_cancelled(work))
            return feed_fail_cancelled();
        feed_row_clear(row);
        feed_row_identify(row, &place);
        work->slot.open = false;
        int status = feed_cursor_get(input, input->pass, feed_permute(&order, attempt), row, work);
        bool unread;
        work->slot.open = stage->slots.batch_rows;
        if (!status)
            status = feed_stage_transform(stage, row, work, &unread);
        if (status != FEED_ERR_BAD_ROW)
            return status ? status : FEED_ROW_REPLACED;
    }
    feed_row_identify(row, &place);
    return FEED_ERR_BAD_ROW;
}

int feed_replacements_wait(feed_stage *stage, const feed_row *bad)
{
    feed_row *place = feed_rows_add(&stage->replacements.places);
    if (!place)
        return FEED_ERR_NOMEM;
    feed_row_identify(place, bad);
    return FEED_OK;
}

void feed_replacements_anchor(feed_stage *stage, size_t bad_before)
{
    feed_replacements *replacements = &stage->replacements;
    const feed_pool_head *head = feed_worker_pool_collector(stage->pool);
    const feed_tally *tally = &stage->tally;
    memcpy(replacements->anchor_words, head->words,
           stage->cursor->inputs[0]->word_count * sizeof *head->words);
    replacements->anchor = (feed_tally){.seen = tally->seen - bad_before,
                                        .bad = tally->bad - bad_before,
                                        .steps = tally->steps - bad_before};
}

int feed_replacements_note_good(feed_stage *stage, feed_chunk *chunk, size_t index)
{
    feed_replacements *replacements = &stage->replacements;
    if (!replacements->has_last || replacements->anchor_ordinal != chunk->ordinal)
        feed_replacements_anchor(stage, index); /* it is the chunk's first good row */
    replacements->anchor_ordinal = chunk->ordinal;
    replacements->has_last = true;
    feed_rows_truncate(&replacements->places, 0);
    replacements->filled = 0;
    feed_row_swap(&replacements->last_input, &chunk->outcomes[index].input);
    return feed_row_share(&replacements->last_output, &chunk->rows.items[index]);
}

int feed_replacements_fill(feed_stage *stage, feed_row *input, feed_row *output, feed_row *row,
                           feed_work *work)
{
    feed_row place = *row;
    bool unread;
    int status = feed_row_share(row, input);
    row->id = place.id;
    if (!status)
        status = feed_stage_transform(stage, row, work, &unread);
    if (status == FEED_ERR_BAD_ROW) /* it is good with its own draws, and bad with these */
        status = feed_row_share(row, output);
    row->id = place.id;
    row->position = place.position;
    stage->replacements.filled++;
    return status;
}

void feed_replacements_clear(feed_replacements *replacements)
{
    feed_rows_truncate(&replacements->places, 0);
    feed_row_clear(&replacements->last_input);
    feed_row_clear(&replacements->last_output);
    replacements->filled = 0;
    replacements->has_last = false;
}

void feed_replacements_destroy(feed_replacements *replacements)
{
    feed_rows_destroy(&replacements->places);
    feed_row_destroy(&replacements->last_input);
    feed_row_destroy(&replacements->last_output);
    free(replacements->anchor_words);
}
