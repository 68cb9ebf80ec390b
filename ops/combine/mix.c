/* Rows from several inputs, each time from one that is drawn by weight. */
#include <math.h>
#include <stdlib.h>

#include "ops/combine/common_classes.h"
#include "ops/combine/indexed_mix.h"
#include "ops/combine/mix_options.h"
#include "pipeline/base/array.h"
#include "pipeline/graph/cursor.h"

static const feed_option mix_options[] = {FEED_MIX_OPTIONS(false), {0}};

/* Which inputs have run out is not saved: a resumed run finds out as it draws them, and a draw that
 * is tried again takes the same course either way. */
typedef struct {
    uint64_t drawn;
    uint64_t key;
    uint32_t *laps; /* of each input's latest row */
} mix_state;

static int check_weights(const feed_dataset *mix)
{
    const feed_mix_opts *opts = feed_dataset_opts(mix);
    if (opts->weights.count && opts->weights.count != mix->input_count)
        return feed_fail(FEED_ERR_INVALID, "weights: there are %zu, for %zu inputs",
                         opts->weights.count, mix->input_count);
    for (size_t i = 0; i < mix->input_count; i++)
        if (feed_mix_weight(opts, i) > 0)
            return FEED_OK;
    return feed_fail(FEED_ERR_INVALID, "weights: at least one must be above 0");
}

static int mix_init(feed_dataset *mix)
{
    int status = check_weights(mix);
    if (status || (status = feed_common_classes_init(mix)))
        return status;
    if (((const feed_mix_opts *)feed_dataset_opts(mix))->indexed)
        return feed_indexed_mix_init(mix);
    for (const feed_option *option = mix_options; option->name; option++)
        if (option->offset < sizeof(feed_stage_opts) &&
            feed_config_given(&mix->config, option->name))
            return feed_fail(FEED_ERR_INVALID,
                             "%s is for a mix with indexed: true; give it to the inputs' stages",
                             option->name);
    return FEED_OK;
}

static int mix_measure(const feed_measuring *measuring, feed_extent *extent)
{
    const feed_mix_opts *opts = feed_dataset_opts(measuring->dataset);
    int64_t sum = 0;
    bool all_endless = true;
    for (size_t i = 0; i < measuring->dataset->input_count; i++) {
        if (feed_mix_weight(opts, i) > 0) {
            sum = feed_length_add(sum, measuring->inputs[i].length);
            all_endless &= measuring->inputs[i].length == FEED_LENGTH_ENDLESS;
        }
    }
    extent->length = opts->stop == FEED_STOP_ALL || all_endless ? sum : FEED_LENGTH_UNKNOWN;
    extent->indexed = extent->portable = false;
    extent->reshuffles = true;
    extent->order = feed_hash(extent->order + FEED_MIX_KEY + measuring->dataset->input_count,
                              opts->weights.items, opts->weights.count * sizeof(double));
    return feed_extents_check_alike(measuring);
}

static int mix_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    mix_state *state = cursor->state;
    state->key = feed_mix(cursor->pass.key + FEED_MIX_KEY + feed_dataset_ordinal(cursor->dataset),
                          (uint64_t)cursor->run->ranks.rank);
    int status = FEED_OK;
    for (size_t i = 0; !status && i < cursor->input_count; i++) {
        state->laps[i] = 0;
        feed_start own = {feed_pass_vary(start->pass, FEED_MIX_KEY, i), start->words, 0};
        if (feed_mix_weight(feed_dataset_opts(cursor->dataset), i) > 0)
            status = feed_cursor_start_input(cursor, i, &own, work);
    }
    return status;
}

/* A race of exponential clocks, one for each input: the first to ring is drawn. Leaving out an
 * input that has run out changes nothing for the others. Returns input_count if none is left. */
static size_t draw(const feed_cursor *cursor, uint64_t key, bool among_running)
{
    const feed_mix_opts *opts = feed_dataset_opts(cursor->dataset);
    feed_rng rng = {key};
    size_t winner = cursor->input_count;
    double earliest = INFINITY;
    for (size_t i = 0; i < cursor->input_count; i++) {
        /* The time is at least chance / weight, which rules out most with no logarithm. */
        double chance = feed_rng_uniform(&rng, 0, 1), weight = feed_mix_weight(opts, i);
        if (weight <= 0 || chance > 2 * earliest * weight ||
            (among_running && cursor->inputs[i]->ended))
            continue;
        double time = -log1p(-chance) / weight;
        if (time <= earliest) {
            earliest = time;
            winner = i;
        }
    }
    return winner;
}

/* A mix of endless inputs has made a pass once each of them has. */
static void follow_slowest(const feed_cursor *cursor, size_t input, feed_row *row)
{
    const feed_mix_opts *opts = feed_dataset_opts(cursor->dataset);
    uint32_t *laps = ((const mix_state *)cursor->state)->laps;
    laps[input] = row->lap;
    for (size_t i = 0; row->lap && i < cursor->input_count; i++)
        if (feed_mix_weight(opts, i) > 0 && !cursor->inputs[i]->ended)
            row->lap = FEED_MIN(row->lap, laps[i]);
}

static int mix_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    enum { ROWS_AT_ONCE = 32 }; /* it cannot tell which pull will wait, so it holds few rows back */
    const feed_mix_opts *opts = feed_dataset_opts(cursor->dataset);
    mix_state *state = cursor->state;
    size_t goal = out->count + (most < ROWS_AT_ONCE ? most : ROWS_AT_ONCE);
    for (size_t bytes = 0; out->count < goal && bytes < FEED_CHUNK_BYTES;) {
        size_t input =
            draw(cursor, feed_mix(state->key, state->drawn), opts->stop == FEED_STOP_ALL);
        if (input == cursor->input_count)
            return FEED_END;
        size_t before = out->count;
        int status = feed_cursor_next(cursor->inputs[input], out, 1, work);
        int matched = feed_common_classes_relabel_rows(cursor->dataset, input, out, before, work);
        status = matched ? matched : status;
        state->drawn += out->count - before;
        if (out->count > before)
            follow_slowest(cursor, input, &out->items[before]);
        bytes += out->count > before ? feed_row_bytes(&out->items[before]) : 0;
        if (status < 0 || (status && out->count == before && opts->stop == FEED_STOP_FIRST))
            return status;
    }
    return FEED_OK;
}

static int mix_open(feed_cursor *cursor)
{
    mix_state *state = cursor->state;
    state->laps = calloc(cursor->input_count, sizeof *state->laps);
    return state->laps ? FEED_OK : feed_fail_nomem();
}

static void mix_close(feed_cursor *cursor)
{
    free(((mix_state *)cursor->state)->laps);
}

static const feed_cursor_ops mix_cursor = {
    .state_size = sizeof(mix_state),
    .words = 1,
    .open = mix_open,
    .close = mix_close,
    .start = mix_start,
    .next = mix_next,
};

extern const feed_dataset_def feed_operator_concat;

const feed_dataset_def feed_operator_mix = {
    .entry = {FEED_KIND_OPERATOR, "mix", "Draws each row from one of the inputs, by weight.",
              FEED_TAKES_INPUTS, mix_options, sizeof(feed_mix_opts)},
    .traits = FEED_REORDERS,
    .in_turn = &feed_operator_concat,
    .state_size = sizeof(feed_common_classes),
    .init = mix_init,
    .deinit = feed_common_classes_deinit,
    .measure = mix_measure,
    .cursor = &mix_cursor,
};
