/* Batches of rows of like length.
 *
 * To resume, it reads its input again from the oldest row that waits in any bucket, and puts back
 * those that came at or after their bucket's first. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ops/batching/gather.h"
#include "pipeline/base/array.h"
#include "pipeline/graph/origin.h"

enum { MAX_BUCKETS = 32 };

typedef struct {
    feed_collate_opts collate;
    feed_ints boundaries;
    int64_t size, max_tokens;
    const char *column;
} bucket_opts;

static const feed_option bucket_options[] = {
    {FEED_OPTION(bucket_opts, boundaries, INTS, "rising lengths, at each of which a bucket starts"),
     .required = true, .min = 1, .max = FEED_MANY, .min_items = 1, .max_items = MAX_BUCKETS - 1},
    {FEED_OPTION(bucket_opts, size, INT, "rows in a batch; with max_tokens, the most"), .min = 1,
     .max = 1 << 30},
    {FEED_OPTION(bucket_opts, column, TEXT, "the column whose first axis is a row's length"),
     .def = "input_ids"},
    FEED_COLLATE_OPTIONS,
    {FEED_OPTION(bucket_opts, max_tokens, INT,
                 "in place of size: the most that a batch's rows times its padded length come to"),
     .min = 1, .max = 1 << 30},
    {0},
};

typedef struct {
    uint64_t read;               /* rows of the input, in this pass */
    uint64_t first[MAX_BUCKETS]; /* for each bucket, 1 + the number of its first row; 0 if empty */
    uint64_t
        held; /* see feed_held_word(); it is the saved one until the buckets are filled again */
} bucket_words;

enum { HELD_WORD = offsetof(bucket_words, held) / sizeof(uint64_t) };

typedef struct {
    bucket_words words;
    uint64_t resume_until;
    uint16_t checks[MAX_BUCKETS]; /* of the rows in each */
    int64_t longest[MAX_BUCKETS]; /* of those, once it is padded */
    feed_rows buckets[MAX_BUCKETS], incoming;
    feed_gatherer gatherer;
    uint64_t *marks; /* the input's words before each bucket's first row, and one set to spare */
} bucket_state;

static int bucket_init(feed_dataset *bucket)
{
    const bucket_opts *opts = feed_dataset_opts(bucket);
    const feed_ints *boundaries = &opts->boundaries;
    if (opts->size == FEED_UNSET && opts->max_tokens == FEED_UNSET)
        return feed_fail(FEED_ERR_INVALID, "it needs the option 'size', or else 'max_tokens'");
    for (size_t i = 1; i < boundaries->count; i++)
        if (boundaries->items[i] <= boundaries->items[i - 1])
            return feed_fail(FEED_ERR_INVALID, "boundaries must rise, as in [32, 64, 128]");
    return feed_collate_check(bucket);
}

static int bucket_measure(const feed_measuring *measuring, feed_extent *extent)
{
    if (extent->length != FEED_LENGTH_ENDLESS)
        extent->length = FEED_LENGTH_UNKNOWN;
    extent->indexed = extent->portable = false;
    extent->drops = extent->batched = true;
    return FEED_OK;
}

static uint64_t *mark_of(const feed_cursor *cursor, size_t bucket)
{
    return ((bucket_state *)cursor->state)->marks + bucket * cursor->inputs[0]->word_count;
}

/* The bucket whose first row is the oldest, or MAX_BUCKETS if all are empty. */
static size_t oldest_bucket(const bucket_words *words)
{
    size_t oldest = MAX_BUCKETS;
    for (size_t i = 0; i < MAX_BUCKETS; i++)
        if (words->first[i] && (oldest == MAX_BUCKETS || words->first[i] < words->first[oldest]))
            oldest = i;
    return oldest;
}

static int bucket_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    bucket_state *state = cursor->state;
    size_t oldest = oldest_bucket(&state->words);
    state->resume_until = state->words.read;
    if (oldest < MAX_BUCKETS)
        state->words.read = state->words.first[oldest] - 1;
    return feed_cursor_start_input(cursor, 0, start, work);
}

static uint64_t held_word(const bucket_state *state)
{
    uint16_t sum = 0;
    for (size_t i = 0; i < MAX_BUCKETS; i++)
        sum += state->buckets[i].count ? state->checks[i] : 0;
    return feed_held_word(sum);
}

static void bucket_save(const feed_cursor *cursor, uint64_t *words)
{
    const bucket_state *state = cursor->state;
    uint64_t *input = words + feed_cursor_input_offset(cursor, 0);
    size_t oldest = oldest_bucket(&state->words);
    words[FEED_WORD_OWN] = FEED_MAX(state->words.read, state->resume_until);
    if (state->words.read >= state->resume_until)
        words[FEED_WORD_OWN + HELD_WORD] = held_word(state);
    if (oldest < MAX_BUCKETS && state->buckets[oldest].count)
        memcpy(input, mark_of(cursor, oldest), cursor->inputs[0]->word_count * sizeof *input);
    else
        feed_cursor_save(cursor->inputs[0], input);
}

/* An empty row counts as one token, so that no batch grows without end. */
static int64_t padded_length(const bucket_opts *opts, int64_t length)
{
    return FEED_ROUND_UP(FEED_MAX(length, 1), opts->collate.pad_multiple);
}

static bool is_too_much(const bucket_opts *opts, size_t rows, int64_t padded)
{
    return opts->max_tokens != FEED_UNSET && padded > opts->max_tokens / (int64_t)rows;
}

static int find_length(const bucket_opts *opts, const feed_row *row, int64_t *length)
{
    feed_column *column;
    int status = feed_row_demand(row, opts->column, &column);
    if (status)
        return status;
    if (!column->value.rank && !feed_type_is_string(column->value.type))
        return feed_fail(FEED_ERR_DATA, "column '%s' is one number, which has no length",
                         opts->column);
    *length = feed_value_length(&column->value);
    if (is_too_much(opts, 1, padded_length(opts, *length)))
        return feed_fail(FEED_ERR_DATA,
                         "it takes %" PRId64 " tokens, and max_tokens is %" PRId64
                         "; raise that, or cut the rows with max_length or truncate",
                         padded_length(opts, *length), opts->max_tokens);
    return FEED_OK;
}

static size_t choose_bucket(const feed_ints *boundaries, int64_t length)
{
    size_t bucket = 0;
    while (bucket < boundaries->count && length >= boundaries->items[bucket])
        bucket++;
    return bucket;
}

static int emit(feed_cursor *cursor, size_t bucket, feed_rows *out, feed_work *work)
{
    bucket_state *state = cursor->state;
    state->words.first[bucket] = 0;
    return feed_gatherer_emit(&state->gatherer, cursor, &state->buckets[bucket], out, work);
}

/* The spare mark has the position before the row. */
static int put_row(feed_cursor *cursor, size_t bucket, uint64_t number, int64_t padded)
{
    bucket_state *state = cursor->state;
    feed_row *row = &state->incoming.items[0];
    if (!state->buckets[bucket].count) {
        state->words.first[bucket] = number + 1;
        state->checks[bucket] = 0;
        state->longest[bucket] = 0;
        memcpy(mark_of(cursor, bucket), mark_of(cursor, MAX_BUCKETS),
               cursor->inputs[0]->word_count * sizeof(uint64_t));
    }
    state->checks[bucket] += row->check;
    state->longest[bucket] = FEED_MAX(state->longest[bucket], padded);
    return feed_rows_take(&state->buckets[bucket], row);
}

/* Puts the row that was just read into its bucket. That gives at most one batch: of the rows before
 * it, if it would take them past max_tokens, or with them, if they then have the size. */
static int sort_row(feed_cursor *cursor, feed_rows *out, feed_work *work)
{
    const bucket_opts *opts = feed_dataset_opts(cursor->dataset);
    bucket_state *state = cursor->state;
    int64_t length = 0;
    int status = find_length(opts, &state->incoming.items[0], &length);
    if (status) {
        status = feed_row_blame(&state->incoming.items[0], status);
        return feed_fail_at(status, "bucket");
    }
    size_t bucket = choose_bucket(&opts->boundaries, length);
    uint64_t first = state->words.first[bucket], number = state->words.read++;
    bool again = number < state->resume_until;
    if (again && (!first || number < first - 1))
        return FEED_OK; /* delivered before the state was saved */

    const feed_rows *rows = &state->buckets[bucket];
    int64_t padded = padded_length(opts, length);
    if (rows->count && is_too_much(opts, rows->count + 1, FEED_MAX(state->longest[bucket], padded)))
        status = again ? feed_fail_held_differ() : emit(cursor, bucket, out, work);
    if (!status)
        status = put_row(cursor, bucket, number, padded);
    if (!status && (int64_t)rows->count == opts->size)
        status = again ? feed_fail_held_differ() : emit(cursor, bucket, out, work);
    return status;
}

static int bucket_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    const bucket_opts *opts = feed_dataset_opts(cursor->dataset);
    bucket_state *state = cursor->state;
    int status = FEED_OK;
    while (!status) {
        feed_cursor_save(cursor->inputs[0], mark_of(cursor, MAX_BUCKETS));
        status = feed_cursor_next(cursor->inputs[0], &state->incoming, 1, work);
        if (!state->incoming.count)
            continue;
        size_t before = out->count;
        int sorted = sort_row(cursor, out, work);
        feed_rows_truncate(&state->incoming, 0);
        if (!sorted && state->words.read == state->resume_until && state->words.held &&
            state->words.held != held_word(state))
            sorted = feed_fail_held_differ();
        if (sorted || out->count > before)
            return sorted ? sorted : FEED_MIN(status, FEED_OK);
    }
    if (status == FEED_END && state->words.read < state->resume_until)
        return feed_fail_misfit();
    for (size_t i = 0; status == FEED_END && !opts->collate.drop_last && i < MAX_BUCKETS; i++)
        if (state->buckets[i].count)
            return emit(cursor, i, out, work);
    return status;
}

static int bucket_stop(feed_cursor *cursor, feed_work *work)
{
    bucket_state *state = cursor->state;
    for (size_t i = 0; i < MAX_BUCKETS; i++)
        feed_rows_truncate(&state->buckets[i], 0);
    return FEED_OK;
}

static int bucket_open(feed_cursor *cursor)
{
    bucket_state *state = cursor->state;
    state->marks = calloc(MAX_BUCKETS + 1, cursor->inputs[0]->word_count * sizeof *state->marks);
    return state->marks ? FEED_OK : feed_fail_nomem();
}

static void bucket_close(feed_cursor *cursor)
{
    bucket_state *state = cursor->state;
    for (size_t i = 0; i < MAX_BUCKETS; i++)
        feed_rows_destroy(&state->buckets[i]);
    feed_rows_destroy(&state->incoming);
    feed_gatherer_destroy(&state->gatherer);
    free(state->marks);
}

static const feed_cursor_ops bucket_cursor = {
    .state_size = sizeof(bucket_state),
    .words = sizeof(bucket_words) / sizeof(uint64_t),
    .new_words = UINT64_C(1) << HELD_WORD,
    .open = bucket_open,
    .close = bucket_close,
    .start = bucket_start,
    .stop = bucket_stop,
    .next = bucket_next,
    .save = bucket_save,
};

const feed_dataset_def feed_operator_bucket = {
    .entry = {FEED_KIND_OPERATOR, "bucket", "Makes batches of rows of like length.",
              .options = bucket_options, .options_size = sizeof(bucket_opts)},
    .init = bucket_init,
    .measure = bucket_measure,
    .cursor = &bucket_cursor,
};
