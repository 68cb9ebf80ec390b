/* One rank's rows of an input are not evenly spaced, so the inputs cannot be pulled. The cursor
 * only gives a pending row for each position. A worker of the mix's stage looks that up in the
 * order, and makes the row with the input's get(). */
#include "ops/combine/indexed_mix.h"

#include <stdlib.h>

#include "ops/combine/common_classes.h"
#include "ops/combine/mix_options.h"
#include "pipeline/graph/source.h"

typedef struct {
    uint64_t position;
    feed_mix_order *resumed; /* for a pass in which the weights have changed */
    feed_pending pending;
} mix_state;

static const feed_mix_order *order_of(const feed_cursor *cursor)
{
    const mix_state *state = cursor->state;
    return state->resumed ? state->resumed : cursor->dataset->mix_order;
}

static int fetch(const feed_cursor *cursor, feed_pass pass, size_t input, uint64_t position,
                 feed_row *row, feed_work *work)
{
    int status = feed_cursor_get(cursor->inputs[input], feed_pass_vary(pass, FEED_MIX_KEY, input),
                                 position, row, work);
    return status ? status : feed_common_classes_relabel(cursor->dataset, input, row, work);
}

/* A row's draws come from its place in its input, so other weights leave them as they are. */
static int finish_row(feed_pending *pending, feed_row *row, feed_work *work)
{
    const feed_cursor *cursor = pending->cursor;
    const feed_mix_order *order = order_of(cursor);
    uint64_t position = (uint64_t)row->position, start = feed_mix_order_start(order);
    if (position < start) /* a rank pads its last round */
        position = start + position % (feed_mix_order_end(order) - start);
    size_t input = feed_mix_order_locate(order, position, &position);
    row->id = feed_ticket_id(cursor, feed_mix(cursor->pass.key + FEED_MIX_KEY, input), position);
    work->slot.open = false; /* no stage of the inputs knows if its result is the last */
    return fetch(cursor, cursor->pass, input, position, row, work);
}

static int mix_get(const feed_cursor *cursor, feed_pass pass, uint64_t position, feed_row *row,
                   feed_work *work)
{
    size_t input = feed_mix_order_locate(cursor->dataset->mix_order, position, &position);
    return fetch(cursor, pass, input, position, row, work);
}

static int mix_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    mix_state *state = cursor->state;
    state->position = start->from;
    feed_mix_order_free(state->resumed);
    state->resumed = NULL;
    if (!start->words[FEED_WORD_MIX_END])
        return FEED_OK;
    return feed_mix_order_resume(cursor->dataset->mix_order, start->words + FEED_WORD_MIX_COUNTS,
                                 &state->resumed);
}

static int mix_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    mix_state *state = cursor->state;
    uint64_t end = feed_mix_order_end(order_of(cursor));
    if (end == feed_mix_order_start(order_of(cursor)))
        return FEED_END;
    for (size_t i = 0; i < most && state->position < end; i++) {
        feed_row *row = feed_rows_add(out);
        if (!row)
            return FEED_ERR_NOMEM;
        row->position = (int64_t)state->position;
        row->pending = &state->pending;
        state->position += feed_cursor_stride(cursor);
    }
    return state->position < end ? FEED_OK : FEED_END;
}

static int mix_open(feed_cursor *cursor)
{
    ((mix_state *)cursor->state)->pending = (feed_pending){cursor, finish_row};
    return FEED_OK;
}

static void mix_close(feed_cursor *cursor)
{
    feed_mix_order_free(((mix_state *)cursor->state)->resumed);
}

static size_t mix_more_words(const feed_dataset *mix)
{
    return FEED_WORD_MIX_COUNTS - FEED_WORD_OWN + mix->input_count;
}

static const feed_cursor_ops mix_cursor = {
    .state_size = sizeof(mix_state),
    .more_words = mix_more_words,
    .open = mix_open,
    .close = mix_close,
    .start = mix_start,
    .next = mix_next,
    .get = mix_get,
};

static int mix_measure(const feed_measuring *measuring, feed_extent *extent)
{
    const feed_mix_order *order = measuring->dataset->mix_order;
    extent->length = (int64_t)feed_mix_order_end(order);
    extent->order = feed_mix(extent->order, feed_mix_order_hash(order));
    return FEED_OK;
}

static const feed_option mix_options[] = {FEED_MIX_OPTIONS(true), {0}};

extern const feed_dataset_def feed_operator_concat, feed_operator_cache, feed_operator_repeat_each;

static const feed_dataset_def indexed_mix = {
    .entry = {FEED_KIND_OPERATOR, "mix", .takes = FEED_TAKES_INPUTS, mix_options,
              sizeof(feed_mix_opts)},
    .traits = FEED_REORDERS,
    .in_turn = &feed_operator_concat,
    .deinit = feed_common_classes_deinit,
    .measure = mix_measure,
    .yield = FEED_YIELDS_ONE,
    .cursor = &mix_cursor,
};

/* Refuses what a node of an input stands for and would not do, since it is only asked to get(). */
static int check_node(const feed_dataset *node, const feed_stage_opts *mix)
{
    const feed_stage_opts *own = feed_dataset_opts(node);
    const char *name = node->def->entry.name;
    bool staged = node->def->source || node->def->yield;
    if (staged && (own->max_errors.amount >= 0 ||
                   (own->on_error != FEED_UNSET && own->on_error != mix->on_error)))
        return feed_fail(FEED_ERR_INVALID,
                         "an indexed mix does the work of its inputs' stages, so give on_error "
                         "and max_errors to the mix, not to its %s",
                         name);
    if (node->launcher.open)
        return feed_fail(FEED_ERR_INVALID,
                         "an indexed mix does the work of its inputs' stages on its threads, so "
                         "its %s can have no processes; put that work after the mix",
                         name);
    if (node->def == &feed_operator_cache)
        return feed_fail(FEED_ERR_INVALID, "a cache keeps nothing for an indexed mix; leave it "
                                           "out, or write that input to a file first");
    if (node->def == &feed_operator_repeat_each && node->extent.random)
        return feed_fail(
            FEED_ERR_INVALID,
            "an indexed mix makes each copy of repeat_each anew, so a random "
            "transform before that would draw anew too; put repeat_each after the mix");
    int status = FEED_OK;
    for (size_t i = 0; !status && i < node->input_count; i++)
        status = check_node(node->inputs[i], mix);
    return status;
}

static int check_input(const feed_dataset *mix, size_t index)
{
    const feed_mix_opts *opts = feed_dataset_opts(mix);
    if (mix->inputs[index]->extent.indexed)
        return check_node(mix->inputs[index], &opts->stage);
    return feed_fail(FEED_ERR_INVALID,
                     "indexed: input %zu is a stream, drops rows or has batches; give its source "
                     "index: true, and put filter, shuffle, packing, batch and on_error: skip "
                     "after the mix, or write the input to a file first",
                     index);
}

/* A program's function that was given few workers may not be safe on more. */
static void limit_workers(const feed_dataset *node, int64_t *workers)
{
    const feed_stage_opts *own = feed_dataset_opts(node);
    if (feed_dataset_calls_program(node) && own->workers != FEED_UNSET)
        *workers = *workers == FEED_UNSET ? own->workers : FEED_MIN(*workers, own->workers);
    for (size_t i = 0; i < node->input_count; i++)
        limit_workers(node->inputs[i], workers);
}

int feed_indexed_mix_init(feed_dataset *mix)
{
    feed_mix_opts *opts = mix->config.values;
    mix->def = &indexed_mix;
    mix->config.entry = &indexed_mix.entry;
    feed_mixed_input *inputs = calloc(mix->input_count, sizeof *inputs);
    if (!inputs)
        return feed_fail_nomem();
    int status = FEED_OK;
    for (size_t i = 0; !status && i < mix->input_count; i++) {
        inputs[i] = (feed_mixed_input){feed_mix_weight(opts, i), mix->inputs[i]->nominal.length};
        status = check_input(mix, i);
    }
    if (!status && !feed_config_given(&mix->config, "workers"))
        limit_workers(mix, &opts->stage.workers);
    if (!status)
        status = feed_mix_order_create(inputs, mix->input_count, opts->stop == FEED_STOP_ALL,
                                       &mix->mix_order);
    free(inputs);
    return status;
}
