/* Hides tokens at random, for a masked language model to restore. */
#include <inttypes.h>

#include "ops/text/masking/token_kinds.h"
#include "ops/text/packing.h"
#include "pipeline/graph/transform.h"
#include "pipeline/parse/numeral.h"

typedef struct {
    const char *tokenizer, *mask_token, *column;
    double probability, masked, replaced;
    bool whole_words;
} mask_opts;

static const feed_option mask_options[] = {
    {FEED_OPTION(mask_opts, tokenizer, PATH, "a tokenizer.json, or the folder that holds one"),
     .required = true},
    {FEED_OPTION(mask_opts, probability, REAL,
                 "the chance that a token is chosen, and has a label"),
     .def = "0.15", .max = 1},
    {FEED_OPTION(mask_opts, whole_words, BOOL, "choose all the tokens of a word, or none"),
     .def = "false"},
    {FEED_OPTION(mask_opts, masked, REAL, "the share of the chosen that become the mask token"),
     .def = "0.8", .max = 1},
    {FEED_OPTION(
         mask_opts, replaced, REAL,
         "the share of the chosen that become a random token; by default, half of the rest"),
     .max = 1},
    {FEED_OPTION(mask_opts, mask_token, TEXT,
                 "the id or token that hides another; by default [MASK] or <mask>")},
    {FEED_OPTION(mask_opts, column, TEXT, "the column of ids"), .def = "input_ids"},
    {0},
};

typedef struct {
    feed_tokenizer tokenizer;
    feed_token_kinds kinds;
    int64_t mask;
    double changed; /* the share of the chosen that are masked or replaced */
} mask_state;

/* A row's ids, and what it says of them; each of the others may be NULL. */
typedef struct {
    const feed_value *ids, *specials, *words;
} tokens;

static int find_mask(mask_state *state, const char *given)
{
    const feed_tokenizer *tokenizer = &state->tokenizer;
    if (given && feed_numeral_option(FEED_INT64, given, &state->mask))
        return feed_tokenizer_find(tokenizer, given, &state->mask);
    if (given)
        return state->mask < 0 ? feed_fail(FEED_ERR_INVALID, "an id is not below 0") : FEED_OK;
    static const char *const usual[] = {"[MASK]", "<mask>"};
    for (size_t i = 0; i < FEED_COUNT(usual); i++) {
        state->mask = feed_table_find(&tokenizer->specials, usual[i], strlen(usual[i]));
        if (state->mask != FEED_ABSENT)
            return FEED_OK;
    }
    return feed_fail(FEED_ERR_INVALID, "it is needed, since the tokenizer has no special token "
                                       "[MASK] or <mask>");
}

static int mask_init(feed_transform *mask)
{
    const mask_opts *opts = mask->config.values;
    mask_state *state = mask->state;
    bool given = feed_config_given(&mask->config, "replaced");
    state->changed = opts->masked + (given ? opts->replaced : (1 - opts->masked) / 2);
    if (state->changed > 1)
        return feed_fail(FEED_ERR_INVALID, "masked and replaced come to more than 1");
    int status = feed_tokenizer_open(&state->tokenizer, opts->tokenizer);
    if (status)
        return status;
    mask->identity = state->tokenizer.identity;
    if ((status = find_mask(state, opts->mask_token)))
        return feed_fail_at(status, "mask_token");
    return feed_token_kinds_find(&state->kinds, &state->tokenizer, opts->whole_words);
}

static void mask_deinit(feed_transform *mask)
{
    mask_state *state = mask->state;
    feed_token_kinds_destroy(&state->kinds);
    feed_tokenizer_destroy(&state->tokenizer);
}

static int mask_find_token(const feed_transform *mask, const char *text, int64_t *id)
{
    return feed_tokenizer_find(&((const mask_state *)mask->state)->tokenizer, text, id);
}

static int find_beside(const feed_row *row, const char *name, const feed_value *ids,
                       const feed_value **found)
{
    *found = feed_row_find(row, name);
    if (!*found || ((*found)->type <= FEED_INT64 && feed_value_same_shape(*found, ids)))
        return FEED_OK;
    return feed_fail(FEED_ERR_DATA, "column '%s' is %s, beside ids of %s; mend it, or drop it",
                     name, feed_value_describe(*found).text, feed_value_describe(ids).text);
}

static int find_tokens(const mask_opts *opts, const mask_state *state, feed_row *row, tokens *found)
{
    feed_column *column;
    int status = feed_row_need(row, opts->column, &column);
    if (status)
        return status;
    if (row->batch_size)
        return feed_fail(FEED_ERR_DATA, "it takes single rows: put it before batch");
    if (feed_row_column(row, "labels"))
        return feed_fail(FEED_ERR_DATA,
                         "it would replace the row's column 'labels'; rename or drop that first");
    if ((status = feed_packing_find_ids(row, opts->column, NULL, &found->ids)) ||
        (status = find_beside(row, "special_tokens_mask", found->ids, &found->specials)) ||
        (opts->whole_words && (status = find_beside(row, "word_ids", found->ids, &found->words))))
        return status;
    if (opts->whole_words && !found->words && !state->kinds.marks_words)
        return feed_fail(FEED_ERR_DATA, "the tokenizer's vocabulary does not show where words "
                                        "begin; give tokenize `word_ids: true`");
    int64_t largest = FEED_MAX(state->mask, (int64_t)state->tokenizer.largest_id);
    if (!feed_number_write_int(&(uint64_t){0}, found->ids->type, 0, largest))
        return feed_fail(FEED_ERR_DATA, "column '%s' is %s, which cannot hold the id %" PRId64,
                         opts->column, feed_type_name(found->ids->type), largest);
    return FEED_OK;
}

static bool is_special(const tokens *from, size_t at, unsigned flags)
{
    return flags & FEED_IS_SPECIAL || (from->specials && feed_value_int(from->specials, at));
}

/* `before` has the flags of the token before it. */
static bool begins_word(const tokens *from, size_t at, unsigned flags, unsigned before)
{
    if (!at || is_special(from, at - 1, before))
        return true;
    if (from->words)
        return feed_value_int(from->words, at) != feed_value_int(from->words, at - 1);
    return flags & FEED_BEGINS_WORD || before & FEED_ENDS_WORD;
}

static int64_t stand_in(const mask_opts *opts, const mask_state *state, int64_t id, feed_rng *rng)
{
    double draw = feed_rng_uniform(rng, 0, 1);
    if (draw < opts->masked)
        return state->mask;
    const feed_token_kinds *kinds = &state->kinds;
    return draw < state->changed ? kinds->ordinary[feed_rng_below(rng, kinds->ordinary_count)] : id;
}

/* `ids` starts as a copy of the row's. */
static int hide(const feed_step *step, const tokens *from, feed_rng rng, const feed_value *ids,
                int64_t *labels)
{
    const mask_opts *opts = feed_step_opts(step);
    const mask_state *state = step->transform->state;
    bool chosen = false;
    unsigned before = 0;
    for (size_t i = 0; i < (size_t)ids->shape[0]; i++) {
        int64_t id = feed_value_int(ids, i);
        if ((uint64_t)id >= state->kinds.count)
            return feed_fail(FEED_ERR_DATA,
                             "it has the id %" PRId64 ", and the tokenizer's end at %zu; name the "
                             "tokenizer that made them",
                             id, state->kinds.count - 1);
        unsigned flags = state->kinds.flags[id];
        if (is_special(from, i, flags))
            chosen = false;
        else if (!opts->whole_words || begins_word(from, i, flags, before))
            chosen = feed_rng_uniform(&rng, 0, 1) < opts->probability;
        labels[i] = chosen ? id : FEED_IGNORED_LABEL;
        if (chosen)
            feed_number_write_int(ids->data, ids->type, i, stand_in(opts, state, id, &rng));
        before = flags;
    }
    return FEED_OK;
}

static int mask_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const mask_opts *opts = feed_step_opts(step);
    tokens from = {0};
    feed_value ids = {0}, labels = {0};
    int status = find_tokens(opts, step->transform->state, row, &from);
    if (status || (status = feed_work_tensor(work, from.ids->type, 1, from.ids->shape, &ids)))
        return status;
    if (ids.size)
        memcpy(ids.data, from.ids->data, ids.size);
    if (!(status = feed_work_tensor(work, FEED_INT64, 1, ids.shape, &labels)))
        status = hide(step, &from, feed_step_rng(step, row), &ids, labels.data);
    if (status)
        feed_buffer_unref(ids.buffer);
    else if (!(status = feed_row_put(row, opts->column, &ids)))
        return feed_row_put(row, "labels", &labels);
    feed_buffer_unref(labels.buffer);
    return status;
}

const feed_transform_def feed_transform_mask_tokens = {
    .entry = {FEED_KIND_TRANSFORM, "mask_tokens",
              "Hides tokens at random for a masked language model, and adds labels for them.",
              .options = mask_options, .options_size = sizeof(mask_opts)},
    .random = true,
    .state_size = sizeof(mask_state),
    .init = mask_init,
    .deinit = mask_deinit,
    .apply = mask_apply,
    .find_token = mask_find_token,
};
