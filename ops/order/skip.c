/* All but the first rows. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/cursor.h"

typedef struct {
    int64_t count;
} skip_opts;

static const feed_option skip_options[] = {
    {FEED_OPTION(skip_opts, count, INT, "rows on all ranks together, or batches on each"),
     .required = true, .max = FEED_MANY},
    {0},
};

typedef struct {
    uint64_t done; /* its word: the input's words have the skipped rows in them */
    uint64_t *input_words;
} skip_state;

static int64_t count_of(const feed_dataset *skip)
{
    return ((const skip_opts *)feed_dataset_opts(skip))->count;
}

static int skip_measure(const feed_measuring *measuring, feed_extent *extent)
{
    /* After `repeat`, every row comes again anyway, so nobody can mean to hold some out. */
    if (extent->reshuffles && !extent->repeats && count_of(measuring->dataset))
        return feed_fail(FEED_ERR_INVALID,
                         "its input is shuffled anew in each epoch, so the rows that one epoch "
                         "leaves out would come in the next; hold rows out with the source's "
                         "split, as in split: [0.2, 1], or put skip before the shuffle");
    int64_t count = feed_extent_share(extent, &measuring->ranks, count_of(measuring->dataset));
    if (feed_length_is_finite(extent->length))
        extent->length -= FEED_MIN(count, extent->length);
    return FEED_OK;
}

static int skip_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    skip_state *state = cursor->state;
    feed_cursor *input = cursor->inputs[0];
    bool done = state->done;
    state->done = true;
    if (done)
        return feed_cursor_start_input(cursor, 0, start, work);
    int64_t count = count_of(cursor->dataset);
    if (cursor->extent.indexed || start->from)
        return feed_cursor_start(input, start->pass, NULL, start->from + (uint64_t)count, work);
    memset(state->input_words, 0, input->word_count * sizeof(uint64_t));
    feed_cursor_advance(input, state->input_words,
                        (uint64_t)feed_extent_share(&cursor->extent, &cursor->run->ranks, count));
    return feed_cursor_start(input, start->pass, state->input_words, 0, work);
}

static int skip_get(const feed_cursor *cursor, feed_pass pass, uint64_t position, feed_row *row,
                    feed_work *work)
{
    return feed_cursor_get(cursor->inputs[0], pass, position + (uint64_t)count_of(cursor->dataset),
                           row, work);
}

static int skip_open(feed_cursor *cursor)
{
    skip_state *state = cursor->state;
    state->input_words = calloc(cursor->inputs[0]->word_count, sizeof(uint64_t));
    return state->input_words ? FEED_OK : feed_fail_nomem();
}

static void skip_close(feed_cursor *cursor)
{
    free(((skip_state *)cursor->state)->input_words);
}

static const feed_cursor_ops skip_cursor = {
    .state_size = sizeof(skip_state),
    .words = 1,
    .open = skip_open,
    .close = skip_close,
    .start = skip_start,
    .next = feed_cursor_pass_on,
    .passes_rows = true,
    .get = skip_get,
};

const feed_dataset_def feed_operator_skip = {
    .entry = {FEED_KIND_OPERATOR, "skip", "Leaves out the first rows.", .options = skip_options,
              .options_size = sizeof(skip_opts)},
    .traits = FEED_CUTS,
    .measure = skip_measure,
    .cursor = &skip_cursor,
};
