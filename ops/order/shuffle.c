/* Shuffles a stream through a buffer.
 *
 * The first rows fill the slots. Each later row takes a slot that is drawn by its number, and the
 * row that was there goes out. At the end the slots are emptied in a permuted order.
 *
 * So which rows are in the buffer follows from the count of rows read, and a saved position holds
 * no row: only a *mark*, the input's position at or before the oldest of them. To resume, it reads
 * on from the mark, with the rows that have already left made hollow so that no stage works on
 * them.
 */
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/cursor.h"
#include "pipeline/row/kept_row.h"

#define SHUFFLE_KEY UINT64_C(0x73687566666c65)

enum { ROWS_AT_ONCE = 256 };

typedef struct {
    int64_t buffer;
} shuffle_opts;

static const feed_option shuffle_options[] = {
    {FEED_OPTION(shuffle_opts, buffer, INT,
                 "rows held on each rank, beside the loader's memory budget"),
     .required = true, .min = 1, .max = 1LL << 40},
    {0},
};

typedef struct {
    feed_sieve sieve;
    uint8_t *wanted; /* a bit for each row from the mark on */
    uint64_t seen, count;
} resume_sieve;

typedef struct {
    feed_kept_row *row; /* or NULL */
    uint64_t number;
} slot;

typedef struct {
    uint64_t read;    /* rows of the input */
    uint64_t emptied; /* slots, once it has ended */
    uint64_t mark;    /* the number of the row at which the input's saved words stand */
    uint64_t held; /* see feed_held_word(); it is the saved one until the buffer is filled again */

    uint16_t checks; /* of the rows in the slots */
    uint64_t size, key;
    uint64_t resume_until; /* `read`, when it was saved */
    feed_rows incoming;
    slot *slots;
    size_t slot_count, slot_capacity;
    uint64_t *marks; /* oldest first: a row's number, then the input's words before that row */
    size_t mark_count, marks_capacity;
    resume_sieve resume;
    feed_cursor *sieved;
} shuffle_state;

static int shuffle_measure(const feed_measuring *measuring, feed_extent *extent)
{
    const shuffle_opts *opts = feed_dataset_opts(measuring->dataset);
    extent->indexed = extent->portable = extent->frozen = false;
    extent->reshuffles = true;
    extent->order = feed_mix(extent->order + SHUFFLE_KEY + extent->batched, (uint64_t)opts->buffer);
    return FEED_OK;
}

static uint64_t slot_of(const shuffle_state *state, uint64_t number)
{
    return number < state->size ? number : feed_below(feed_mix(state->key, number), state->size);
}

static feed_permutation emptying_order(const shuffle_state *state, uint64_t rows)
{
    return feed_permutation_make(state->key, FEED_MIN(rows, state->size));
}

static size_t mark_size(const feed_cursor *cursor)
{
    return 1 + cursor->inputs[0]->word_count;
}

/* Marks the input's position, and forgets the marks that no row in the buffer needs. */
static int add_mark(feed_cursor *cursor)
{
    shuffle_state *state = cursor->state;
    size_t size = mark_size(cursor), needless = 0;
    if (FEED_RESERVE(state->marks, state->marks_capacity, (state->mark_count + 1) * size))
        return FEED_ERR_NOMEM;
    uint64_t *mark = state->marks + state->mark_count++ * size, oldest = state->read;
    mark[0] = state->read;
    feed_cursor_save(cursor->inputs[0], mark + 1);

    for (size_t i = 0; i < state->slot_count; i++)
        oldest = FEED_MIN(oldest, state->slots[i].number);
    while (state->read >= state->resume_until && needless + 1 < state->mark_count &&
           state->marks[(needless + 1) * size] <= oldest)
        needless++;
    state->mark_count -= needless;
    memmove(state->marks, state->marks + needless * size, state->mark_count * size * sizeof *mark);
    return FEED_OK;
}

static void shuffle_save(const feed_cursor *cursor, uint64_t *words)
{
    const shuffle_state *state = cursor->state;
    words[FEED_WORD_OWN] = FEED_MAX(state->read, state->resume_until);
    words[FEED_WORD_OWN + 2] = state->marks[0];
    if (state->read >= state->resume_until)
        words[FEED_WORD_OWN + 3] = feed_held_word(state->checks);
    memcpy(words + feed_cursor_input_offset(cursor, 0), state->marks + 1,
           cursor->inputs[0]->word_count * sizeof *words);
}

static bool has_left(feed_sieve *sieve, const feed_row *row)
{
    resume_sieve *resume = (resume_sieve *)sieve;
    uint64_t at = resume->seen++;
    return at < resume->count && !(resume->wanted[at / 8] >> at % 8 & 1);
}

static bool test_and_set(uint8_t *bits, uint64_t at)
{
    bool was = bits[at / 8] >> at % 8 & 1;
    bits[at / 8] |= (uint8_t)(1 << at % 8);
    return was;
}

/* A row is still in the buffer if it was the last to take its slot, and that is not emptied. */
static int sieve_input(feed_cursor *cursor)
{
    shuffle_state *state = cursor->state;
    uint64_t count = state->resume_until - state->mark;
    uint64_t slots = FEED_MIN(state->resume_until, state->size);
    uint8_t *taken = calloc(slots / 8 + 1, 1), *wanted = calloc(count / 8 + 1, 1);
    state->resume = (resume_sieve){{has_left}, wanted, 0, count};
    if (!taken || !wanted) {
        free(taken);
        return feed_fail_nomem();
    }
    feed_permutation order = emptying_order(state, state->resume_until);
    for (uint64_t i = 0; i < state->emptied; i++)
        test_and_set(taken, feed_permute(&order, i));
    for (uint64_t i = count, open = slots - state->emptied; open && i-- > 0;) {
        if (!test_and_set(taken, slot_of(state, state->mark + i))) {
            test_and_set(wanted, i);
            open--;
        }
    }
    free(taken);

    state->sieved = feed_cursor_lowest_in_step(cursor->inputs[0]);
    state->sieved->sieve = &state->resume.sieve;
    return FEED_OK;
}

static int shuffle_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    shuffle_state *state = cursor->state;
    state->size = (uint64_t)((const shuffle_opts *)feed_dataset_opts(cursor->dataset))->buffer;
    state->key = feed_mix(start->pass.key + SHUFFLE_KEY + feed_dataset_ordinal(cursor->dataset),
                          (uint64_t)cursor->run->ranks.rank);
    if (state->mark > state->read || state->emptied > FEED_MIN(state->read, state->size))
        return feed_fail_misfit();
    state->resume_until = state->read;
    state->read = state->mark;

    /* The subtree is stopped only now, so this is where the last pass's sieve can go. */
    if (state->sieved)
        state->sieved->sieve = NULL;
    free(state->resume.wanted);
    state->resume.wanted = NULL;
    int status = state->resume_until ? sieve_input(cursor) : FEED_OK;
    if (!status)
        status = feed_cursor_start_input(cursor, 0, start, work);
    return status ? status : add_mark(cursor);
}

static void empty(shuffle_state *state, slot *place)
{
    state->checks -= feed_kept_row_check(place->row);
    feed_kept_row_empty(place->row);
}

/* A state that does not fit the input can leave a slot empty, or its row unread. */
static int hand_on(shuffle_state *state, slot *place, feed_rows *out, feed_work *work)
{
    if (feed_kept_row_is_empty(place->row))
        return feed_fail_misfit();
    feed_row *row = feed_rows_add(out);
    if (!row)
        return FEED_ERR_NOMEM;
    int status = feed_row_recall(row, place->row, true, work);
    if (status)
        feed_rows_truncate(out, out->count - 1);
    empty(state, place);
    return status;
}

/* Puts a row that was read in its slot. The one that was there goes to `out`, unless that is NULL.
 */
static int exchange(shuffle_state *state, feed_row *row, feed_rows *out, feed_work *work)
{
    uint64_t at = slot_of(state, state->read);
    int status = FEED_RESERVE(state->slots, state->slot_capacity, at + 1);
    if (status || (out && (status = hand_on(state, &state->slots[at], out, work))))
        return status;
    state->slot_count = FEED_MAX(state->slot_count, at + 1);
    empty(state, &state->slots[at]);
    state->slots[at].number = state->read++;
    if (!row->hollow && !(status = feed_row_keep(row, work, &state->slots[at].row)))
        state->checks += row->check;
    if (!status && state->read == state->resume_until && state->held &&
        state->held != feed_held_word(state->checks))
        return feed_fail_held_differ();
    return status;
}

/* Reads some rows, and hands on those that they push out. */
static int read_on(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    shuffle_state *state = cursor->state;
    uint64_t last_mark = state->marks[(state->mark_count - 1) * mark_size(cursor)];
    int status = state->read - last_mark > state->size / 2 ? add_mark(cursor) : FEED_OK;
    if (status)
        return status;
    uint64_t first_out = FEED_MAX(state->size, state->resume_until);
    uint64_t wanted = state->read < first_out ? first_out - state->read : most;
    status =
        feed_cursor_next(cursor->inputs[0], &state->incoming, FEED_MIN(wanted, ROWS_AT_ONCE), work);
    int kept = FEED_OK;
    for (size_t i = 0; !kept && i < state->incoming.count; i++)
        kept =
            exchange(state, &state->incoming.items[i], state->read < first_out ? NULL : out, work);
    feed_rows_truncate(&state->incoming, 0);
    return kept ? kept : status;
}

static int shuffle_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    shuffle_state *state = cursor->state;
    size_t before = out->count;
    int status = FEED_OK;
    while (!status && out->count == before)
        status = read_on(cursor, out, most, work);
    if (status != FEED_END)
        return status;
    if (state->read < state->resume_until)
        return feed_fail_misfit();

    feed_permutation order = emptying_order(state, state->read);
    for (; out->count - before < most && state->emptied < order.count; state->emptied++) {
        uint64_t at = feed_permute(&order, state->emptied);
        status = at < state->slot_count ? hand_on(state, &state->slots[at], out, work)
                                        : feed_fail_misfit();
        if (status)
            return status;
    }
    return state->emptied < order.count ? FEED_OK : FEED_END;
}

static int shuffle_stop(feed_cursor *cursor, feed_work *work)
{
    shuffle_state *state = cursor->state;
    while (state->slot_count) {
        slot *place = &state->slots[--state->slot_count];
        feed_kept_row_empty(place->row);
        place->number = 0;
    }
    state->checks = 0;
    state->mark_count = 0;
    return FEED_OK;
}

static void shuffle_close(feed_cursor *cursor)
{
    shuffle_state *state = cursor->state;
    for (size_t i = 0; i < state->slot_capacity; i++)
        feed_kept_row_free(state->slots[i].row);
    feed_rows_destroy(&state->incoming);
    free(state->slots);
    free(state->marks);
    free(state->resume.wanted);
}

static const feed_cursor_ops shuffle_cursor = {
    .state_size = sizeof(shuffle_state),
    .words = 4,
    .new_words = 1 << 3,
    .close = shuffle_close,
    .start = shuffle_start,
    .stop = shuffle_stop,
    .next = shuffle_next,
    .keeps_rows = true,
    .save = shuffle_save,
};

const feed_dataset_def feed_operator_shuffle = {
    .entry = {FEED_KIND_OPERATOR, "shuffle",
              "Shuffles rows through a buffer. An indexed source does better with shuffle: true.",
              .options = shuffle_options, .options_size = sizeof(shuffle_opts)},
    .traits = FEED_SAME_ROWS | FEED_REORDERS,
    .measure = shuffle_measure,
    .cursor = &shuffle_cursor,
};
