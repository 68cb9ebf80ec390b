/* Row i of every input, as one row. */
#include <inttypes.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/cursor.h"

#define ZIP_KEY UINT64_C(0x7a6970)

typedef struct {
    bool aligned;
} zip_opts;

static const feed_option zip_options[] = {
    {FEED_OPTION(zip_opts, aligned, BOOL,
                 "the inputs' rows belong together, so they must be equally many and none may be "
                 "dropped or replaced; if false, the shortest input ends it"),
     .def = "true"},
    {0},
};

static bool is_aligned(const feed_dataset *zip)
{
    return ((const zip_opts *)feed_dataset_opts(zip))->aligned;
}

static int check_same_length(const feed_dataset *zip, size_t first, size_t second)
{
    int64_t a = zip->inputs[first]->nominal.length, b = zip->inputs[second]->nominal.length;
    if (a == b || a == FEED_LENGTH_UNKNOWN || b == FEED_LENGTH_UNKNOWN)
        return FEED_OK;
    if (a == FEED_LENGTH_ENDLESS || b == FEED_LENGTH_ENDLESS)
        return feed_fail(FEED_ERR_INVALID, "one input ends and another does not; set aligned: "
                                           "false to stop at the shortest");
    return feed_fail(FEED_ERR_INVALID,
                     "input %zu has %" PRId64 " rows and input %zu has %" PRId64
                     "; set aligned: false to stop at the shortest",
                     first, a, second, b);
}

/* Splits come before lengths, which they make differ, and lengths before orders likewise. */
static int check_pair(const feed_measuring *measuring, size_t first, size_t second)
{
    const feed_extent *a = &measuring->inputs[first], *b = &measuring->inputs[second];
    if (a->split && b->split && a->split != b->split)
        return feed_fail(FEED_ERR_INVALID,
                         "split chose other rows in input %zu than in input %zu, which would pair "
                         "the wrong ones, since it goes by the files' names; give both the same "
                         "indices instead, or list the pairs in one table and split that",
                         first, second);
    int status = check_same_length(measuring->dataset, first, second);
    if (status || a->order == b->order)
        return status;
    return feed_fail(FEED_ERR_INVALID,
                     "inputs %zu and %zu are not shuffled alike, which would pair the wrong rows; "
                     "give both the same shuffle, weights and cache, or shuffle and cache after "
                     "zip, or set aligned: false if any rows may meet",
                     first, second);
}

static int check_aligned(const feed_measuring *measuring, size_t index)
{
    const feed_extent *input = &measuring->inputs[index];
    if (input->drops || (input->replaces && !measuring->dataset->checking))
        return feed_fail(FEED_ERR_INVALID,
                         "input %zu %s rows, which would pair the wrong ones; do that after zip "
                         "and set on_error: error before it, or set aligned: false",
                         index, input->drops ? "drops" : "replaces");
    int status = FEED_OK;
    for (size_t i = 0; !status && i < index; i++)
        status = check_pair(measuring, i, index);
    return status;
}

static int zip_measure(const feed_measuring *measuring, feed_extent *extent)
{
    for (size_t i = 0; i < measuring->dataset->input_count; i++) {
        int status = is_aligned(measuring->dataset) ? check_aligned(measuring, i) : FEED_OK;
        if (status)
            return status;
        extent->length = FEED_MIN(extent->length, measuring->inputs[i].length); /* unknown is -1 */
        if (is_aligned(measuring->dataset)) { /* they all went the same way */
            extent->order = measuring->inputs[i].order;
            extent->split = measuring->inputs[i].split ? measuring->inputs[i].split : extent->split;
        }
    }
    return feed_extents_check_alike(measuring);
}

/* Makes a stream deal its rows to the ranks as an indexed input does: one each in turn. */
static int stripe(feed_cursor *cursor)
{
    cursor->striped = true;
    if (cursor->extent.indexed || !cursor->input_count)
        return FEED_OK;
    if (cursor->one_to_one || cursor->batch_rows)
        return stripe(cursor->inputs[0]);
    return feed_fail(FEED_ERR_INVALID,
                     "zip: on several ranks, the rows of a stream after %s cannot be kept aligned; "
                     "zip the sources first, or give them index: true",
                     cursor->dataset->def->entry.name);
}

static bool reads_stream(const feed_dataset *dataset)
{
    bool found = dataset->def->source && !dataset->selection;
    for (size_t i = 0; !found && i < dataset->input_count; i++)
        found = reads_stream(dataset->inputs[i]);
    return found;
}

static int zip_open(feed_cursor *cursor)
{
    bool matters = is_aligned(cursor->dataset) && cursor->run->ranks.world > 1 &&
                   (!feed_length_is_finite(cursor->extent.length) || reads_stream(cursor->dataset));
    int status = FEED_OK;
    for (size_t i = 0; matters && !status && i < cursor->input_count; i++)
        status = stripe(cursor->inputs[i]);
    return status;
}

/* Aligned inputs shuffle alike, and others each in its own way. */
static feed_pass pass_of(const feed_cursor *cursor, feed_pass pass, size_t input)
{
    return feed_pass_vary(pass, ZIP_KEY, is_aligned(cursor->dataset) ? 0 : input);
}

static int zip_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < cursor->input_count; i++) {
        feed_start own = {pass_of(cursor, start->pass, i), start->words, start->from};
        status = feed_cursor_start_input(cursor, i, &own, work);
    }
    return status;
}

static int merge(feed_row *row, feed_row *other)
{
    for (size_t i = 0; i < other->count; i++)
        if (feed_row_column(row, other->columns[i].name))
            return feed_fail(FEED_ERR_DATA, "zip: two inputs have a column '%s'; rename one",
                             other->columns[i].name);
    if (FEED_RESERVE(row->columns, row->capacity, row->count + other->count))
        return FEED_ERR_NOMEM;
    for (size_t i = 0; i < other->count; i++)
        row->columns[row->count++] = other->columns[i];
    other->count = 0;
    return FEED_OK;
}

static int fail_uneven(size_t ended, size_t other)
{
    return feed_fail(FEED_ERR_DATA,
                     "zip: input %zu has ended and input %zu has more rows, so they may not belong "
                     "together; set aligned: false to stop at the shortest",
                     ended, other);
}

/* Joins as many rows of one more input to those of `out` from `before` on, and cuts `out` to the
 * rows that found a partner. */
static int join(feed_cursor *cursor, size_t input, feed_rows *out, size_t before, feed_work *work)
{
    feed_rows *others = cursor->state;
    size_t wanted = out->count - before, joined = 0;
    int status = feed_cursor_fill(cursor->inputs[input], others, wanted, work);
    if (status == FEED_END && others->count == wanted)
        status = FEED_OK;
    else if (status == FEED_END && is_aligned(cursor->dataset))
        status = fail_uneven(input, 0);
    for (; joined < others->count; joined++) {
        int merged = merge(&out->items[before + joined], &others->items[joined]);
        if (merged) {
            status = merged;
            break;
        }
    }
    feed_rows_truncate(others, 0);
    feed_rows_truncate(out, before + joined);
    return status;
}

static int check_all_ended(feed_cursor *cursor, feed_work *work)
{
    feed_rows *others = cursor->state;
    for (size_t i = 1; is_aligned(cursor->dataset) && i < cursor->input_count; i++) {
        int status = feed_cursor_next(cursor->inputs[i], others, 1, work);
        bool more = others->count;
        feed_rows_truncate(others, 0);
        if (more || status < 0)
            return more ? fail_uneven(0, i) : status;
    }
    return FEED_END;
}

static int zip_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    size_t before = out->count;
    int status = feed_cursor_pass_on(cursor, out, most, work);
    if (status == FEED_END && out->count == before)
        return check_all_ended(cursor, work);
    status = FEED_MIN(status, FEED_OK);
    for (size_t i = 1; i < cursor->input_count && out->count > before; i++) {
        int joined = join(cursor, i, out, before, work);
        status = joined ? joined : status;
    }
    return status;
}

static int zip_get(const feed_cursor *cursor, feed_pass pass, uint64_t position, feed_row *row,
                   feed_work *work)
{
    feed_row other = {0};
    int status = feed_cursor_get(cursor->inputs[0], pass, position, row, work);
    for (size_t i = 1; !status && i < cursor->input_count; i++) {
        other.id = feed_mix(row->id, ZIP_KEY + i);
        status =
            feed_cursor_get(cursor->inputs[i], pass_of(cursor, pass, i), position, &other, work);
        if (!status)
            status = merge(row, &other);
    }
    feed_row_destroy(&other);
    return status;
}

static void zip_close(feed_cursor *cursor)
{
    feed_rows_destroy(cursor->state);
}

static const feed_cursor_ops zip_cursor = {
    .state_size = sizeof(feed_rows),
    .open = zip_open,
    .close = zip_close,
    .start = zip_start,
    .next = zip_next,
    .get = zip_get,
};

const feed_dataset_def feed_operator_zip = {
    .entry = {FEED_KIND_OPERATOR, "zip", "Joins the columns of one row from each input.",
              FEED_TAKES_INPUTS, zip_options, sizeof(zip_opts)},
    .traits = FEED_PAIRS,
    .measure = zip_measure,
    .cursor = &zip_cursor,
};
