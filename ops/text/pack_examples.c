/* Fits whole examples into rows of one length.
 *
 * It chooses from a *window* of the input, which starts at the oldest example that still waits. A
 * row takes examples in their order while it has room to spare, and ends with those that leave the
 * least of it. Every row starts with the oldest, so no example is put off for long.
 *
 * Its position is that of the input at the start of the window, and a bit for each example in the
 * window that has gone. To resume, it reads the window again. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ops/batching/gather.h"
#include "ops/text/example_row.h"
#include "ops/text/packing.h"
#include "pipeline/graph/origin.h"
#include "pipeline/row/kept_row.h"

enum {
    BLOCK = 64,       /* examples from one mark to the next */
    MOST_TRIES = 64,  /* for a row's last example but one */
    BITS_IN_WORD = 52 /* which a JSON reader with only doubles keeps */
};

enum { OVERFLOW_ERROR, OVERFLOW_TRUNCATE, OVERFLOW_SKIP };

typedef struct {
    feed_example_row_opts row;
    int64_t buffer;
    int overflow;
} pack_opts;

static const feed_option pack_options[] = {
    {FEED_OPTION(feed_example_row_opts, length, INT, "tokens in each row"), .required = true,
     .min = 1, .max = 1 << 28},
    {FEED_OPTION(pack_opts, buffer, INT,
                 "examples to choose from, held on each rank beside the loader's memory budget"),
     .def = "1000", .min = 1, .max = 1 << 16},
    {FEED_OPTION(feed_example_row_opts, pad, PAIRS,
                 "the id or token that fills the rest of a row, or a value for each column; by "
                 "default 0, and -100 in labels")},
    {FEED_OPTION(pack_opts, overflow, CHOICE,
                 "what becomes of an example that is longer than a row"),
     .def = "error", .choices = (const char *const[]){"error", "truncate", "skip", NULL}},
    {FEED_OPTION(feed_example_row_opts, column, TEXT,
                 "the column of ids; those with an entry for each id are packed with it, and the "
                 "others are left behind"),
     .def = "input_ids"},
    {0},
};

typedef struct {
    feed_kept_row *row;
    size_t tokens;
    bool gone; /* into a row, or left out */
} slot;

typedef struct {
    size_t tokens;
    uint64_t number;
} example;

typedef struct {
    uint64_t resume_until; /* examples that the window had when it was saved */
    uint64_t held;         /* see feed_held_word(); the saved one */

    /* Examples are numbered from where the cursor was started. */
    uint64_t oldest, read;
    size_t size;
    slot *slots;      /* a ring of `size`, by number */
    example *waiting; /* from short to long, and among equals from new to old */
    size_t waiting_count, waiting_tokens;
    uint16_t checks; /* of those that wait */
    uint64_t *marks; /* a ring: the input's words before each block */
    feed_rows incoming, chosen;
    feed_gatherer gatherer;
} pack_state;

enum { OWN_WORDS = 2, FIRST_BITS = FEED_WORD_OWN + OWN_WORDS };

static int pack_init(feed_dataset *dataset)
{
    const pack_opts *opts = feed_dataset_opts(dataset);
    if (!strcmp(opts->row.column, "labels") || !strcmp(opts->row.column, "position_ids"))
        return feed_fail(FEED_ERR_INVALID, "column: it makes '%s' itself; rename the ids first",
                         opts->row.column);
    return feed_pad_settle(dataset, &opts->row.pad);
}

static size_t pack_more_words(const feed_dataset *dataset)
{
    const pack_opts *opts = feed_dataset_opts(dataset);
    return FEED_DIVIDE_UP((size_t)opts->buffer, BITS_IN_WORD);
}

static slot *slot_of(const pack_state *state, uint64_t number)
{
    return &state->slots[number % state->size];
}

static size_t mark_count(const pack_state *state)
{
    return state->size / BLOCK + 2;
}

static uint64_t *mark_of(const feed_cursor *cursor, uint64_t number)
{
    const pack_state *state = cursor->state;
    return state->marks + number / BLOCK % mark_count(state) * cursor->inputs[0]->word_count;
}

static int pack_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    pack_state *state = cursor->state;
    if (state->resume_until > state->size)
        return feed_fail_misfit();
    for (size_t i = 0; i < state->resume_until; i++)
        state->slots[i].gone = start->words[FIRST_BITS + i / BITS_IN_WORD] >> i % BITS_IN_WORD & 1;
    return feed_cursor_start_input(cursor, 0, start, work);
}

static void pack_save(const feed_cursor *cursor, uint64_t *words)
{
    const pack_state *state = cursor->state;
    size_t count = FEED_MAX(state->read, state->resume_until) - state->oldest;
    words[FEED_WORD_OWN] = count;
    if (state->read >= state->resume_until)
        words[FEED_WORD_OWN + 1] = feed_held_word(state->checks);
    memset(words + FIRST_BITS, 0, pack_more_words(cursor->dataset) * sizeof *words);
    for (size_t i = 0, at = state->oldest % state->size; i < count; i++) {
        words[FIRST_BITS + i / BITS_IN_WORD] |= (uint64_t)state->slots[at].gone << i % BITS_IN_WORD;
        at = at + 1 < state->size ? at + 1 : 0;
    }

    uint64_t *input = words + feed_cursor_input_offset(cursor, 0);
    if (state->oldest == state->read) {
        feed_cursor_save(cursor->inputs[0], input);
        return;
    }
    memcpy(input, mark_of(cursor, state->oldest), cursor->inputs[0]->word_count * sizeof *input);
    feed_cursor_advance(cursor->inputs[0], input, state->oldest % BLOCK);
}

/* How many of the waiting examples stand before this one. */
static size_t place_of(const pack_state *state, example sought)
{
    size_t low = 0, high = state->waiting_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        example own = state->waiting[middle];
        if (own.tokens < sought.tokens ||
            (own.tokens == sought.tokens && own.number > sought.number))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static size_t count_fitting(const pack_state *state, size_t room)
{
    return place_of(state, (example){room + 1, UINT64_MAX});
}

static void slide(pack_state *state)
{
    while (state->oldest < state->read && slot_of(state, state->oldest)->gone)
        slot_of(state, state->oldest++)->gone = false;
}

/* A row of such an example alone would have nothing to learn, and a mean loss of NaN. */
static int check_cut_keeps_a_label(const feed_row *row, const feed_value *ids, int64_t length)
{
    const feed_value *labels;
    int status = feed_packing_find_labels(row, ids, &labels);
    if (status || !labels)
        return status;
    int64_t first = 1; /* the label of the first id is never learnt */
    while (first < ids->shape[0] && feed_value_int(labels, (size_t)first) == FEED_IGNORED_LABEL)
        first++;
    if (first < length || first == ids->shape[0])
        return FEED_OK;
    return feed_fail(FEED_ERR_DATA,
                     "cutting it to %" PRId64 " tokens leaves none of its labels; raise length, "
                     "set overflow to skip, or cut with the max_length of chat, where `on_error: "
                     "skip` leaves out only such rows",
                     length);
}

/* The tokens that an example takes in a row; 0 if it is left out. */
static int count_tokens(const pack_opts *opts, const feed_row *row, size_t *tokens)
{
    const feed_value *ids;
    int status = feed_packing_find_ids(row, opts->row.column, NULL, &ids);
    if (status)
        return status;
    bool fits = ids->shape[0] <= opts->row.length;
    if (!fits && opts->overflow == OVERFLOW_ERROR)
        return feed_fail(FEED_ERR_DATA,
                         "it has %" PRId64 " tokens, and length is %" PRId64
                         "; raise length, or set overflow to truncate or skip",
                         ids->shape[0], opts->row.length);
    if (!fits && opts->overflow == OVERFLOW_TRUNCATE &&
        (status = check_cut_keeps_a_label(row, ids, opts->row.length)))
        return status;
    *tokens = (size_t)(fits                              ? ids->shape[0]
                       : opts->overflow == OVERFLOW_SKIP ? 0
                                                         : opts->row.length);
    return FEED_OK;
}

static int admit(feed_cursor *cursor, feed_row *row, feed_work *work)
{
    pack_state *state = cursor->state;
    slot *place = slot_of(state, state->read);
    int status = count_tokens(feed_dataset_opts(cursor->dataset), row, &place->tokens);
    if (status) {
        status = feed_row_blame(row, status);
        return feed_fail_at(status, "pack_examples");
    }
    place->gone |= !place->tokens;
    if (!place->gone) {
        if ((status = feed_row_keep(row, work, &place->row)))
            return status;
        example own = {place->tokens, state->read};
        example *at = state->waiting + place_of(state, own);
        memmove(at + 1, at, (size_t)(state->waiting + state->waiting_count++ - at) * sizeof *at);
        *at = own;
        state->waiting_tokens += own.tokens;
        state->checks += row->check;
    }
    state->read++;
    slide(state);
    bool differs =
        state->read == state->resume_until && state->held != feed_held_word(state->checks);
    return differs ? feed_fail_held_differ() : FEED_OK;
}

/* Reads until the window is whole, or the input has ended. */
static int fill_window(feed_cursor *cursor, feed_work *work)
{
    pack_state *state = cursor->state;
    int status = FEED_OK;
    while (!status && state->read < state->oldest + state->size) {
        if (state->read % BLOCK == 0)
            feed_cursor_save(cursor->inputs[0], mark_of(cursor, state->read));
        size_t most =
            FEED_MIN(state->oldest + state->size - state->read, BLOCK - state->read % BLOCK);
        status = feed_cursor_next(cursor->inputs[0], &state->incoming, most, work);
        int admitted = FEED_OK;
        for (size_t i = 0; !admitted && i < state->incoming.count; i++)
            admitted = admit(cursor, &state->incoming.items[i], work);
        feed_rows_truncate(&state->incoming, 0);
        status = admitted ? admitted : status;
    }
    if (status == FEED_END)
        return state->read < state->resume_until ? feed_fail_misfit() : FEED_OK;
    return status;
}

/* The room that is left after this example and the longest other that then fits. */
static size_t room_after_two(const pack_state *state, example first, size_t room)
{
    room -= first.tokens;
    size_t fitting = count_fitting(state, room);
    if (fitting && state->waiting[fitting - 1].number == first.number)
        fitting--;
    return fitting ? room - state->waiting[fitting - 1].tokens : room;
}

/* The example that, alone or with one more, comes nearest to filling the room. Some example fits.
 */
static example choose_ending(const pack_state *state, size_t room)
{
    example best = state->waiting[count_fitting(state, room) - 1];
    size_t least = room_after_two(state, best, room), tries = 0;
    for (uint64_t number = state->oldest; least && tries < MOST_TRIES && number < state->read;
         number++) {
        const slot *place = slot_of(state, number);
        if (place->gone || place->tokens > room)
            continue;
        example own = {place->tokens, number};
        size_t left = room_after_two(state, own, room);
        if (left < least) {
            best = own;
            least = left;
        }
        tries++;
    }
    return best;
}

static example choose(const pack_state *state, size_t room)
{
    example oldest = {slot_of(state, state->oldest)->tokens, state->oldest};
    size_t usual = state->waiting_tokens / state->waiting_count;
    return !state->chosen.count || oldest.tokens + usual <= room ? oldest
                                                                 : choose_ending(state, room);
}

static int take(pack_state *state, example taken, feed_work *work)
{
    slot *place = slot_of(state, taken.number);
    feed_row *row = feed_rows_add(&state->chosen);
    int status = row ? feed_row_recall(row, place->row, true, work) : FEED_ERR_NOMEM;
    if (status)
        return status;
    feed_kept_row_empty(place->row);
    place->gone = true;
    example *at = state->waiting + place_of(state, taken);
    memmove(at, at + 1, (size_t)(state->waiting + --state->waiting_count - at) * sizeof *at);
    state->waiting_tokens -= taken.tokens;
    state->checks -= row->check;
    slide(state);
    return FEED_OK;
}

static int pack_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    const pack_opts *opts = feed_dataset_opts(cursor->dataset);
    pack_state *state = cursor->state;
    size_t room = (size_t)opts->row.length;
    int status = FEED_OK;
    while (room && !(status = fill_window(cursor, work)) && state->waiting_count &&
           state->waiting[0].tokens <= room) {
        example next = choose(state, room);
        if ((status = take(state, next, work)))
            break;
        room -= next.tokens;
    }
    if (status || !state->chosen.count)
        return status ? status : FEED_END;
    return feed_gatherer_emit(&state->gatherer, cursor, &state->chosen, out, work);
}

static int pack_stop(feed_cursor *cursor, feed_work *work)
{
    pack_state *state = cursor->state;
    for (size_t i = 0; i < state->size; i++) {
        feed_kept_row_empty(state->slots[i].row);
        state->slots[i].gone = false;
    }
    feed_rows_truncate(&state->chosen, 0);
    state->oldest = state->read = 0;
    state->waiting_count = state->waiting_tokens = 0;
    state->checks = 0;
    return FEED_OK;
}

static int pack_open(feed_cursor *cursor)
{
    pack_state *state = cursor->state;
    size_t size = (size_t)((const pack_opts *)feed_dataset_opts(cursor->dataset))->buffer;
    state->gatherer.join = feed_example_row_join;
    state->slots = calloc(size, sizeof *state->slots);
    state->size = state->slots ? size : 0;
    state->waiting = calloc(size, sizeof *state->waiting);
    state->marks = calloc(mark_count(state), cursor->inputs[0]->word_count * sizeof *state->marks);
    return state->slots && state->waiting && state->marks ? FEED_OK : feed_fail_nomem();
}

static void pack_close(feed_cursor *cursor)
{
    pack_state *state = cursor->state;
    for (size_t i = 0; i < state->size; i++)
        feed_kept_row_free(state->slots[i].row);
    feed_rows_destroy(&state->incoming);
    feed_rows_destroy(&state->chosen);
    feed_gatherer_destroy(&state->gatherer);
    free(state->slots);
    free(state->waiting);
    free(state->marks);
}

static const feed_cursor_ops pack_cursor = {
    .state_size = sizeof(pack_state),
    .words = OWN_WORDS,
    .more_words = pack_more_words,
    .open = pack_open,
    .close = pack_close,
    .start = pack_start,
    .stop = pack_stop,
    .next = pack_next,
    .save = pack_save,
    .keeps_rows = true,
};

const feed_dataset_def feed_operator_pack_examples = {
    .entry = {FEED_KIND_OPERATOR, "pack_examples",
              "Fits whole examples into rows of one length, with position_ids and labels.",
              .options = pack_options, .options_size = sizeof(pack_opts)},
    .init = pack_init,
    .measure = feed_packing_measure,
    .declare = feed_declare_none,
    .cursor = &pack_cursor,
};
