/* Keeps its input's rows in memory, for one loader.
 *
 * BY INDEX, where the input is an indexed source and stages that keep or drop each row by itself.
 * The source goes on making tickets in each epoch's order; those whose record is kept are made
 * hollow, pass the stages untouched, and are filled in here.
 *
 * IN ORDER, for any other input. It is always run as in epoch 0, so that its rows are the same
 * whether they come from it or from memory, and it is not run again once a whole pass is kept.
 * That freezes any shuffle below it, so the plan refuses the tree unless another shuffle follows.
 */
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/system.h"
#include "pipeline/graph/cursor.h"
#include "pipeline/row/kept_row.h"

enum { PAGE_ROWS = 1 << 12, MOST_PAGES = 1 << 20 };

typedef struct {
    int64_t limit;
} cache_opts;

static const feed_option cache_options[] = {
    {FEED_OPTION(cache_opts, limit, SIZE,
                 "the most that is kept, beside the loader's memory budget; the rest is made again "
                 "each time. By default, a quarter of the process's share of the machine"),
     .max = FEED_MANY, .tuning = true},
    {0},
};

/* The sieve looks rows up on the source's thread while this cursor adds them on its own. */
typedef _Atomic(feed_kept_row *) cache_slot;
typedef _Atomic(cache_slot *) cache_page;

typedef struct {
    uint64_t position; /* its word, in order: rows handed on */

    feed_sieve sieve;
    bool by_index;
    cache_page *pages;
    size_t page_count;
    size_t room; /* bytes that may still be kept */

    uint64_t kept; /* in order: the first rows that are */
    bool whole;    /* those are all */
} cache_state;

/* The source whose records the rows are, if they can be kept by index. */
static const feed_dataset *indexed_source(const feed_dataset *dataset)
{
    while (dataset->def->edit || (dataset->def->yield == FEED_YIELDS_ONE && !dataset->mix_order) ||
           (dataset->def->yield == FEED_YIELDS_ONE_OR_NONE && !dataset->def->cursor))
        dataset = dataset->inputs[0];
    bool fits = dataset->selection && dataset->records <= (int64_t)PAGE_ROWS * MOST_PAGES;
    return fits ? dataset : NULL;
}

static int cache_measure(const feed_measuring *measuring, feed_extent *extent)
{
    if (extent->random)
        return feed_fail(FEED_ERR_INVALID, "its input has a random transform, whose first draws it "
                                           "would keep for ever; put cache before that transform");
    if (indexed_source(measuring->dataset->inputs[0]))
        return FEED_OK;
    if (extent->resamples)
        return feed_fail(FEED_ERR_INVALID,
                         "its input draws rows by weights, and it would keep the first draw for "
                         "ever; put cache straight over that source and its maps");
    extent->frozen |= extent->reshuffles;
    if (extent->reshuffles)
        extent->order = feed_hash_string(extent->order, "frozen");
    extent->indexed = extent->portable = extent->reshuffles = false;
    return FEED_OK;
}

static feed_kept_row *find(const cache_state *state, uint64_t key)
{
    cache_slot *page = key / PAGE_ROWS < state->page_count ? state->pages[key / PAGE_ROWS] : NULL;
    return page ? page[key % PAGE_ROWS] : NULL;
}

static bool is_kept(feed_sieve *sieve, const feed_row *row)
{
    return find((cache_state *)((char *)sieve - offsetof(cache_state, sieve)), row->origin.record);
}

/* Keeps a row if there is room. */
static int keep(cache_state *state, uint64_t key, feed_row *row, feed_work *work)
{
    if (key / PAGE_ROWS >= state->page_count || find(state, key))
        return FEED_OK;
    cache_page *page = &state->pages[key / PAGE_ROWS];
    size_t cost = feed_kept_row_cost(row) + (*page ? 0 : PAGE_ROWS * sizeof(cache_slot));
    if (cost > state->room)
        return FEED_OK;
    if (!*page)
        *page = calloc(PAGE_ROWS, sizeof(cache_slot));
    if (!*page)
        return feed_fail_nomem();
    feed_kept_row *copy = NULL;
    if (feed_row_keep(row, work, &copy)) {
        feed_kept_row_free(copy);
        return FEED_ERR_NOMEM;
    }
    state->room -= cost;
    (*page)[key % PAGE_ROWS] = copy;
    return FEED_OK;
}

static int serve_by_index(cache_state *state, feed_row *row, feed_work *work)
{
    if (!row->hollow)
        return keep(state, row->origin.record, row, work);
    feed_row ticket = *row;
    feed_row_clear(row);
    int status = feed_row_recall(row, find(state, ticket.origin.record), false, work);
    feed_row_identify(row, &ticket);
    return status;
}

static int serve_in_order(feed_cursor *cursor, feed_row *row, feed_work *work)
{
    cache_state *state = cursor->state;
    int status = state->kept == state->position ? keep(state, state->position, row, work) : FEED_OK;
    state->kept += state->kept == state->position && find(state, state->position);
    state->position++;
    row->id = feed_mix(row->id, cursor->pass.key);
    return status;
}

static int recall(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    cache_state *state = cursor->state;
    for (; most && state->position < state->kept; most--) {
        feed_row *row = feed_rows_add(out);
        if (!row)
            return FEED_ERR_NOMEM;
        if (feed_row_recall(row, find(state, state->position++), false, work)) {
            feed_rows_truncate(out, out->count - 1);
            return FEED_ERR_NOMEM;
        }
        row->id = feed_mix(row->id, cursor->pass.key);
    }
    return state->position < state->kept ? FEED_OK : FEED_END;
}

static int cache_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    cache_state *state = cursor->state;
    if (state->whole && !cursor->inputs[0]->started)
        return recall(cursor, out, most, work);
    size_t i = out->count;
    int status = feed_cursor_pass_on(cursor, out, most, work);
    for (; i < out->count; i++) {
        int served = state->by_index ? serve_by_index(state, &out->items[i], work)
                                     : serve_in_order(cursor, &out->items[i], work);
        if (served) {
            feed_rows_truncate(out, i);
            return served;
        }
    }
    state->whole = !state->by_index && status == FEED_END && state->kept == state->position;
    return status;
}

static int cache_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    cache_state *state = cursor->state;
    if (state->by_index)
        return feed_cursor_start_input(cursor, 0, start, work);
    if (state->whole)
        return FEED_OK;
    feed_cursor *input = cursor->inputs[0];
    uint64_t *words = calloc(input->word_count, sizeof *words);
    if (!words)
        return feed_fail_nomem();
    feed_cursor_advance(input, words, state->position);
    int status = feed_cursor_start(input, feed_pass_of_epoch(cursor->run, 0, start->pass.serial),
                                   words, 0, work);
    free(words);
    return status;
}

static void cache_save(const feed_cursor *cursor, uint64_t *words)
{
    uint64_t *input = words + feed_cursor_input_offset(cursor, 0);
    if (((const cache_state *)cursor->state)->by_index)
        feed_cursor_save(cursor->inputs[0], input);
    else
        memset(input, 0, cursor->inputs[0]->word_count * sizeof *input);
}

static int cache_open(feed_cursor *cursor)
{
    cache_state *state = cursor->state;
    const feed_dataset *source = indexed_source(cursor->dataset->inputs[0]);
    int64_t limit = ((const cache_opts *)feed_dataset_opts(cursor->dataset))->limit;
    state->room = (size_t)(limit == FEED_UNSET ? feed_system_memory() / 4 : limit);
    state->by_index = cursor->one_to_one = cursor->sieves = source;
    size_t most_rows =
        source ? (size_t)source->records : state->room / feed_kept_row_cost(&(feed_row){0});
    state->page_count = FEED_MIN(most_rows / PAGE_ROWS + 1, MOST_PAGES);
    state->pages = calloc(state->page_count, sizeof *state->pages);
    if (!state->pages)
        return feed_fail_nomem();

    state->sieve.unwanted = is_kept;
    for (feed_cursor *below = cursor->inputs[0]; source; below = below->inputs[0]) {
        if (below->borrows_rows)
            return feed_fail(FEED_ERR_INVALID,
                             "cache: a stage before it replaces rows after another has dropped "
                             "some; use on_error: skip there, or put that stage first");
        if (!below->input_count) {
            below->sieve = &state->sieve;
            break;
        }
    }
    return FEED_OK;
}

static void cache_close(feed_cursor *cursor)
{
    cache_state *state = cursor->state;
    for (size_t i = 0; state->pages && i < state->page_count; i++) {
        cache_slot *page = state->pages[i];
        for (size_t k = 0; page && k < PAGE_ROWS; k++)
            feed_kept_row_free(page[k]);
        free(page);
    }
    free(state->pages);
}

static const feed_cursor_ops cache_cursor = {
    .state_size = sizeof(cache_state),
    .words = 1,
    .open = cache_open,
    .close = cache_close,
    .start = cache_start,
    .next = cache_next,
    .keeps_rows = true,
    .save = cache_save,
};

const feed_dataset_def feed_operator_cache = {
    .entry = {FEED_KIND_OPERATOR, "cache",
              "Keeps its input's rows in memory. Straight over an indexed source and its maps, "
              "epochs still reshuffle; any other input that shuffles needs a shuffle after it.",
              .options = cache_options, .options_size = sizeof(cache_opts)},
    .traits = FEED_SAME_ROWS,
    .measure = cache_measure,
    .cursor = &cache_cursor,
};
