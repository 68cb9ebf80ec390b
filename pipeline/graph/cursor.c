#include "pipeline/graph/cursor.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"

enum { SKIPPED_AT_ONCE = 256 };

int feed_cursor_stop(feed_cursor *cursor, feed_work *work)
{
    /* From the top down: only when a stage has halted is nobody inside the cursors below it. */
    int status = cursor->ops->stop ? cursor->ops->stop(cursor, work) : FEED_OK;
    for (size_t i = 0; !status && i < cursor->input_count; i++)
        status = feed_cursor_stop(cursor->inputs[i], work);
    cursor->started = false;
    return status;
}

int feed_cursor_start_input(feed_cursor *cursor, size_t index, const feed_start *start,
                            feed_work *work)
{
    return feed_cursor_start(cursor->inputs[index], start->pass,
                             start->words + feed_cursor_input_offset(cursor, index), start->from,
                             work);
}

static int start_own(feed_cursor *cursor, const uint64_t *words, uint64_t from, feed_work *work)
{
    int status = feed_cursor_stop(cursor, work);
    if (status)
        return status;
    cursor->started = true;
    memcpy(cursor->state, words + FEED_WORD_OWN, cursor->ops->words * sizeof *words);
    feed_start start = {cursor->pass, words, from};
    if (cursor->ops->start)
        return cursor->ops->start(cursor, &start, work);
    for (size_t i = 0; !status && i < cursor->input_count; i++)
        status = feed_cursor_start_input(cursor, i, &start, work);
    return status;
}

int feed_cursor_find_course(feed_cursor *cursor)
{
    const feed_cursor *below = cursor;
    cursor->course.most = FEED_LENGTH_ENDLESS;
    for (; !feed_cursor_is_indexed_mix(below); below = below->inputs[0]) {
        if (below->dataset->def->traits & FEED_TAKES_FIRST)
            cursor->course.most =
                FEED_MIN(cursor->course.most, *(const uint64_t *)feed_dataset_opts(below->dataset));
        else if (!below->one_to_one)
            return FEED_OK;
        cursor->course.mix_at += feed_cursor_input_offset(below, 0);
    }
    cursor->course.words = calloc(cursor->word_count, sizeof *cursor->course.words);
    return cursor->course.words ? FEED_OK : feed_fail_nomem();
}

/* The words of a cursor that divides, apart from its position. */
static const uint64_t *lasting_words(const feed_cursor *cursor)
{
    return cursor->course.words ? cursor->course.words : cursor->run->zeros;
}

/* The rows of an indexed cursor, on all ranks together, in the pass that has these words. */
static uint64_t whole_length(const feed_cursor *cursor, const uint64_t *words)
{
    uint64_t end = cursor->course.words ? words[cursor->course.mix_at + FEED_WORD_MIX_END] : 0;
    return end && end != FEED_MIX_NEVER_ENDS ? FEED_MIN(end, cursor->course.most)
                                             : (uint64_t)cursor->dataset->nominal.length;
}

int feed_cursor_start(feed_cursor *cursor, feed_pass pass, const uint64_t *words, uint64_t from,
                      feed_work *work)
{
    words = words ? words : cursor->run->zeros;
    from += words[FEED_WORD_POSITION];
    cursor->pass = pass;
    cursor->ended = false;
    cursor->skip = words[FEED_WORD_SKIP];
    if (!cursor->divides)
        return start_own(cursor, words, from, work);
    if (cursor->course.words)
        memcpy(cursor->course.words, words, cursor->word_count * sizeof *words);
    cursor->position = FEED_MIN(from, whole_length(cursor, words));
    return start_own(cursor, lasting_words(cursor),
                     cursor->position + (uint64_t)cursor->run->ranks.rank, work);
}

/* `position` is where all ranks together have come to, so it moves by a whole round for each row.
 * A rank whose turn in the last round is past the end pads with a row from the start. */
static int next_divided(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    feed_ranks ranks = cursor->run->ranks;
    uint64_t whole = whole_length(cursor, lasting_words(cursor));
    int64_t left = (int64_t)(whole - cursor->position);
    if (whole < (uint64_t)ranks.world)
        ranks.remainder = cursor->run->remainder_asked;
    size_t owed = (size_t)feed_ranks_share(&ranks, left);
    ranks.remainder = FEED_REMAINDER_KEEP;
    size_t own = (size_t)feed_ranks_share(&ranks, left);
    if (!owed) {
        cursor->position = whole;
        return FEED_END;
    }
    int status = FEED_OK;
    if (!own)
        status = start_own(cursor, lasting_words(cursor),
                           (cursor->position + (uint64_t)ranks.rank) % whole, work);
    size_t before = out->count;
    if (!status)
        status = cursor->ops->next(cursor, out, FEED_MIN(most, FEED_CLAMP(own, 1, owed)), work);
    uint64_t rounds = out->count - before;
    cursor->position = FEED_MIN(cursor->position + rounds * (uint64_t)ranks.world, whole);
    return status == FEED_END && rounds ? FEED_OK : status;
}

static int next_own(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    if (cursor->ended)
        return FEED_END;
    if (feed_work_cancelled(work))
        return feed_fail_cancelled();
    int status = cursor->divides ? next_divided(cursor, out, most, work)
                                 : cursor->ops->next(cursor, out, most, work);
    cursor->ended = status == FEED_END;
    return status;
}

int feed_cursor_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    while (cursor->skip) {
        int status =
            next_own(cursor, &cursor->skipped, FEED_MIN(cursor->skip, SKIPPED_AT_ONCE), work);
        cursor->skip -= cursor->skipped.count;
        feed_rows_truncate(&cursor->skipped, 0);
        if (status)
            return status;
    }
    size_t before = out->count;
    int status = next_own(cursor, out, most, work);
    if (cursor->sieve)
        feed_rows_fetch_spans(out);
    for (size_t i = before; cursor->sieve && i < out->count; i++)
        if (cursor->sieve->unwanted(cursor->sieve, &out->items[i]))
            out->items[i].hollow = true;
    return status;
}

int feed_cursor_fill(feed_cursor *cursor, feed_rows *out, size_t count, feed_work *work)
{
    int status = FEED_OK;
    while (!status && out->count < count)
        status = feed_cursor_next(cursor, out, count - out->count, work);
    return status;
}

int feed_cursor_pass_on(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    return feed_cursor_next(cursor->inputs[0], out, most, work);
}

int feed_cursor_get(const feed_cursor *cursor, feed_pass pass, uint64_t position, feed_row *row,
                    feed_work *work)
{
    if (cursor->ops->get)
        return cursor->ops->get(cursor, pass, position, row, work);
    return feed_cursor_get(cursor->inputs[0], pass, position, row, work);
}

void feed_cursor_save(const feed_cursor *cursor, uint64_t *words)
{
    if (!cursor->started) {
        memset(words, 0, cursor->word_count * sizeof *words);
        return;
    }
    if (cursor->divides) {
        memcpy(words, lasting_words(cursor), cursor->word_count * sizeof *words);
        words[FEED_WORD_SKIP] = 0;
        words[FEED_WORD_POSITION] = cursor->position;
        return;
    }
    words[FEED_WORD_SKIP] = cursor->skip;
    words[FEED_WORD_POSITION] = 0;
    memcpy(words + FEED_WORD_OWN, cursor->state, cursor->ops->words * sizeof *words);
    if (cursor->ops->save) {
        cursor->ops->save(cursor, words);
        return;
    }
    for (size_t i = 0; i < cursor->input_count; i++)
        feed_cursor_save(cursor->inputs[i], words + feed_cursor_input_offset(cursor, i));
}

void feed_cursor_advance(const feed_cursor *cursor, uint64_t *words, uint64_t count)
{
    if (!count)
        return;
    if (cursor->divides)
        words[FEED_WORD_POSITION] = FEED_MIN(
            feed_steps_on(words[FEED_WORD_POSITION], count, (uint64_t)cursor->run->ranks.world),
            whole_length(cursor, words));
    else if (cursor->ops->advance)
        cursor->ops->advance(cursor, words, count);
    else if (cursor->one_to_one)
        feed_cursor_advance(cursor->inputs[0], words + feed_cursor_input_offset(cursor, 0), count);
    else
        words[FEED_WORD_SKIP] += count;
}

void feed_cursor_expect_batches(feed_cursor *cursor, int64_t rows)
{
    /* `select` and the like leave the rows in line, so the stage may be further down. */
    while (cursor->one_to_one && !cursor->ops->expect_batches)
        cursor = cursor->inputs[0];
    if (cursor->ops->expect_batches)
        cursor->ops->expect_batches(cursor, rows);
}

feed_cursor *feed_cursor_lowest_in_step(feed_cursor *cursor)
{
    while (cursor->one_to_one && !cursor->sieves)
        cursor = cursor->inputs[0];
    return cursor;
}

const feed_texts *feed_cursor_selected(const feed_cursor *cursor)
{
    for (cursor = cursor->above; cursor->above; cursor = cursor->above) {
        const feed_dataset_def *def = cursor->dataset->def;
        if (def->traits & FEED_SELECTS)
            return feed_dataset_opts(cursor->dataset);
        if (!def->source && !(def->traits & (FEED_REORDERS | FEED_REPEATS | FEED_CUTS)))
            break;
    }
    return NULL;
}
