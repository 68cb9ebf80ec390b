/* random_apply and random_choice: transforms that run others, by chance. Their state is the chain
 * of their `ops`. */
#include "pipeline/graph/transform.h"

static void nested_deinit(feed_transform *transform)
{
    feed_chain_destroy(transform->state);
}

/* A nested chain counts its salts from zero. With the row's own id, a flip in here would draw just
 * what a flip outside draws, so the row has another id meanwhile. */
static int run_nested(const feed_step *step, const feed_chain *chain, feed_row *row,
                      feed_work *work)
{
    uint64_t id = row->id;
    row->id = feed_mix(id, ~step->salt);
    int status = feed_chain_apply(chain, row, work, NULL);
    row->id = id;
    return status;
}

typedef struct {
    double p;
} apply_opts;

static const feed_option apply_options[] = {
    {FEED_OPTION(apply_opts, p, REAL, "the chance that the transforms run"), .def = "0.5", .min = 0,
     .max = 1},
    {0},
};

static int random_apply_init(feed_transform *transform)
{
    return feed_chain_build(transform->state, transform->ops, transform->op_count, NULL, true);
}

static int random_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const apply_opts *opts = feed_step_opts(step);
    feed_rng rng = feed_step_rng(step, row);
    if (feed_rng_uniform(&rng, 0, 1) >= opts->p)
        return FEED_OK;
    return run_nested(step, step->transform->state, row, work);
}

const feed_transform_def feed_transform_random_apply = {
    .entry = {FEED_KIND_TRANSFORM, "random_apply",
              "Runs all the transforms in ops, or none of them, by chance.", FEED_TAKES_TRANSFORMS,
              apply_options, sizeof(apply_opts)},
    .random = true,
    .state_size = sizeof(feed_chain),
    .init = random_apply_init,
    .deinit = nested_deinit,
    .apply = random_apply,
};

typedef struct {
    feed_reals p;
} choice_opts;

static const feed_option choice_options[] = {
    {FEED_OPTION(choice_opts, p, REALS, "a weight for each transform; by default all are equal"),
     .min = 0, .max = FEED_MANY},
    {0},
};

static int random_choice_init(feed_transform *transform)
{
    const feed_reals *weights = &((const choice_opts *)transform->config.values)->p;
    if (weights->count && weights->count != transform->op_count)
        return feed_fail(FEED_ERR_INVALID, "p has %zu weights for %zu transforms", weights->count,
                         transform->op_count);
    if (weights->count && feed_total_weight(weights->items, weights->count) == 0)
        return feed_fail(FEED_ERR_INVALID, "p needs a weight above 0");
    return feed_chain_build(transform->state, transform->ops, transform->op_count, NULL, false);
}

static int random_choice(const feed_step *step, feed_row *row, feed_work *work)
{
    const choice_opts *opts = feed_step_opts(step);
    const feed_chain *all = step->transform->state;
    feed_rng rng = feed_step_rng(step, row);
    size_t chosen = opts->p.count ? feed_rng_weighted(&rng, opts->p.items, opts->p.count)
                                  : feed_rng_below(&rng, all->count);
    return run_nested(step, &(feed_chain){all->steps + chosen, 1}, row, work);
}

const feed_transform_def feed_transform_random_choice = {
    .entry = {FEED_KIND_TRANSFORM, "random_choice",
              "Runs one of the transforms in ops, drawn for each row or batch.",
              FEED_TAKES_TRANSFORMS, choice_options, sizeof(choice_opts)},
    .random = true,
    .state_size = sizeof(feed_chain),
    .init = random_choice_init,
    .deinit = nested_deinit,
    .apply = random_choice,
};
