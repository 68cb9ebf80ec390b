/* `replace` on a stream: a bad row's place waits for the next good row, which is then transformed
 * once more, by the collector, with that place's draws. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/stage.h"

int feed_stand_ins_wait(feed_stage *stage, const feed_row *bad)
{
    feed_row *place = feed_rows_add(&stage->stand_ins.places);
    if (!place)
        return FEED_ERR_NOMEM;
    feed_row_identify(place, bad);
    return FEED_OK;
}

void feed_stand_ins_anchor(feed_stage *stage, size_t bad_before)
{
    feed_stand_ins *stand_ins = &stage->stand_ins;
    const feed_pump_head *head = feed_pump_collector(stage->pump);
    const feed_tally *tally = &stage->tally;
    memcpy(stand_ins->anchor_words, head->words,
           stage->cursor->inputs[0]->word_count * sizeof *head->words);
    stand_ins->anchor = (feed_tally){.seen = tally->seen - bad_before,
                                     .bad = tally->bad - bad_before,
                                     .steps = tally->steps - bad_before};
}

int feed_stand_ins_note_good(feed_stage *stage, feed_chunk *chunk, size_t index)
{
    feed_stand_ins *stand_ins = &stage->stand_ins;
    if (!stand_ins->has_last || stand_ins->anchor_ordinal != chunk->ordinal)
        feed_stand_ins_anchor(stage, index); /* it is the chunk's first good row */
    stand_ins->anchor_ordinal = chunk->ordinal;
    stand_ins->has_last = true;
    feed_rows_truncate(&stand_ins->places, 0);
    stand_ins->filled = 0;
    feed_row_swap(&stand_ins->last_input, &chunk->outcomes[index].input);
    return feed_row_share(&stand_ins->last_output, &chunk->rows.items[index]);
}

int feed_stand_ins_fill(feed_stage *stage, feed_row *input, feed_row *output, feed_row *row,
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
    stage->stand_ins.filled++;
    return status;
}

void feed_stand_ins_clear(feed_stand_ins *stand_ins)
{
    feed_rows_truncate(&stand_ins->places, 0);
    feed_row_clear(&stand_ins->last_input);
    feed_row_clear(&stand_ins->last_output);
    stand_ins->filled = 0;
    stand_ins->has_last = false;
}

void feed_stand_ins_destroy(feed_stand_ins *stand_ins)
{
    feed_rows_destroy(&stand_ins->places);
    feed_row_destroy(&stand_ins->last_input);
    feed_row_destroy(&stand_ins->last_output);
    free(stand_ins->anchor_words);
}
