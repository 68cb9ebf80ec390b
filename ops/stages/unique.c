/* Drops each row whose value has come before in the pass.
 *
 * The stage's workers hash the values, and leave the hash in a last column. The cursor above them
 * sees the rows in order, so it is the first of each value that stays, with any number of workers.
 *
 * A saved position holds no hash, only how many rows were handed on. To resume, it reads its input
 * from the start of the pass until it has met so many values again.
 */
#include <stdlib.h>
#include <string.h>

#include "ops/stages/hash_set.h"
#include "pipeline/base/array.h"
#include "pipeline/graph/cursor.h"
#include "pipeline/graph/stage_options.h"

enum { REPLAYED_AT_ONCE = 256 };

typedef struct {
    feed_stage_opts stage;
    feed_texts column;
} unique_opts;

static const feed_option unique_options[] = {
    {FEED_OPTION(unique_opts, column, TEXTS,
                 "the column to compare; of several, all must be equal for a row to be dropped"),
     .required = true, .min_items = 1},
    FEED_STAGE_OPTIONS,
    {0},
};

typedef struct {
    uint64_t rows;
    uint64_t check; /* the 32-bit sum of their hashes */
} progress;

typedef struct {
    progress saved; /* its words, as they were restored */
    progress made;
    uint64_t *input_start; /* the input's words at the start of the pass */
    feed_rows incoming;
    feed_hash_set seen;
} unique_state;

/* With the type and shape, since the same bytes may be another value. */
static XXH128_hash_t hash_on(XXH128_hash_t before, const feed_value *value)
{
    struct {
        XXH128_hash_t before, data;
        int64_t type, shape[FEED_MAX_RANK];
    } whole = {before, XXH3_128bits(value->data, value->size), value->type};
    size_t unused = (size_t)(FEED_MAX_RANK - value->rank) * sizeof *whole.shape;
    memcpy(whole.shape, value->shape, sizeof whole.shape - unused);
    return XXH3_128bits(&whole, sizeof whole - unused);
}

static int hash_row(feed_row *row, void *user)
{
    const feed_texts *names = &((const unique_opts *)user)->column;
    XXH128_hash_t hash = {0};
    for (size_t i = 0; i < names->count; i++) {
        feed_column *column;
        int status = feed_row_need(row, names->items[i], &column);
        if (status)
            return status;
        hash = hash_on(hash, &column->value);
    }
    feed_value note;
    int status = feed_work_string(row->work, FEED_BYTES, sizeof hash, &note);
    if (status)
        return status;
    memcpy(note.data, &hash, sizeof hash);
    return feed_row_append(row, "", &note);
}

static XXH128_hash_t hash_of(const feed_row *row)
{
    XXH128_hash_t hash;
    memcpy(&hash, row->columns[row->count - 1].value.data, sizeof hash);
    return hash;
}

static bool is_replaying(const unique_state *state)
{
    return state->made.rows < state->saved.rows;
}

static int admit(unique_state *state, feed_row *row, feed_rows *out)
{
    XXH128_hash_t hash = hash_of(row);
    bool is_new, was_handed_on = is_replaying(state);
    int status = feed_hash_set_add(&state->seen, hash, &is_new);
    if (status || !is_new)
        return status;
    state->made = (progress){state->made.rows + 1, (uint32_t)(state->made.check + hash.high64)};
    if (was_handed_on)
        return is_replaying(state) || state->made.check == state->saved.check
                   ? FEED_OK
                   : feed_fail_held_differ();
    feed_row_drop_column(row, &row->columns[row->count - 1]);
    return feed_rows_take(out, row);
}

static int read_on(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    unique_state *state = cursor->state;
    feed_rows *rows = &state->incoming;
    if (is_replaying(state))
        most = FEED_MIN(state->saved.rows - state->made.rows, REPLAYED_AT_ONCE);
    int status = feed_cursor_next(cursor->inputs[0], rows, most, work), admitted = FEED_OK;
    for (size_t i = 0; i < rows->count; i++)
        feed_hash_set_expect(&state->seen, hash_of(&rows->items[i]));
    for (size_t i = 0; !admitted && i < rows->count; i++)
        admitted = admit(state, &rows->items[i], out);
    feed_rows_truncate(rows, 0);
    return admitted ? admitted : status;
}

static int unique_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    size_t before = out->count;
    int status = FEED_OK;
    while (!status && out->count == before)
        status = read_on(cursor, out, most, work);
    return status == FEED_END && is_replaying(cursor->state) ? feed_fail_misfit() : status;
}

static int unique_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    unique_state *state = cursor->state;
    state->made = (progress){0};
    int status = feed_cursor_start_input(cursor, 0, start, work);
    if (!status)
        feed_cursor_save(cursor->inputs[0], state->input_start);
    return status;
}

static void unique_save(const feed_cursor *cursor, uint64_t *words)
{
    const unique_state *state = cursor->state;
    if (!is_replaying(state))
        memcpy(words + FEED_WORD_OWN, &state->made, sizeof state->made);
    memcpy(words + feed_cursor_input_offset(cursor, 0), state->input_start,
           cursor->inputs[0]->word_count * sizeof *words);
}

static int unique_stop(feed_cursor *cursor, feed_work *work)
{
    feed_hash_set_clear(&((unique_state *)cursor->state)->seen);
    return FEED_OK;
}

static int unique_open(feed_cursor *cursor)
{
    unique_state *state = cursor->state;
    state->input_start = calloc(cursor->inputs[0]->word_count, sizeof *state->input_start);
    return state->input_start ? FEED_OK : feed_fail_nomem();
}

static void unique_close(feed_cursor *cursor)
{
    unique_state *state = cursor->state;
    feed_hash_set_clear(&state->seen);
    feed_rows_destroy(&state->incoming);
    free(state->input_start);
}

static int unique_measure(const feed_measuring *measuring, feed_extent *extent)
{
    if (extent->batched)
        return feed_fail(FEED_ERR_INVALID, "it would compare whole batches; put it before batch");
    if (extent->length == FEED_LENGTH_ENDLESS)
        return feed_fail(FEED_ERR_INVALID, "its input never ends, so it would come to drop every "
                                           "row; put it before repeat");
    if (measuring->ranks.world > 1)
        return feed_fail(FEED_ERR_INVALID,
                         "each rank sees only its own rows, so values that two ranks share would "
                         "stay; clean the data once with shard: none, save it, and read that");
    return FEED_OK;
}

static int unique_init(feed_dataset *unique)
{
    feed_transform **hash = unique->state;
    int status =
        feed_callback_new("column", (feed_callback){hash_row, unique->config.values}, false, hash);
    return status ? status : feed_chain_build(&unique->chain, hash, 1, NULL, false);
}

static void unique_deinit(feed_dataset *unique)
{
    feed_transform_unref(*(feed_transform **)unique->state);
}

static const feed_cursor_ops unique_cursor = {
    .state_size = sizeof(unique_state),
    .words = sizeof(progress) / sizeof(uint64_t),
    .open = unique_open,
    .close = unique_close,
    .start = unique_start,
    .stop = unique_stop,
    .next = unique_next,
    .save = unique_save,
};

const feed_dataset_def feed_operator_unique = {
    .entry = {FEED_KIND_OPERATOR, "unique",
              "Drops each row whose value came before in the pass. It takes 20 to 30 bytes for "
              "each row that stays, beside the loader's memory budget.",
              .options = unique_options, .options_size = sizeof(unique_opts)},
    .state_size = sizeof(feed_transform *),
    .init = unique_init,
    .deinit = unique_deinit,
    .measure = unique_measure,
    .yield = FEED_YIELDS_ONE_OR_NONE,
    .cursor = &unique_cursor,
};
