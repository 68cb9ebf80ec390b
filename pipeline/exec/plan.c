#include "pipeline/exec/plan.h"

#include <stdlib.h>

#include "pipeline/exec/stage.h"
#include "pipeline/graph/build.h"
#include "pipeline/graph/indexed.h"
#include "pipeline/graph/source.h"

typedef struct {
    feed_run *run;
    uint64_t leaves;
    bool lent; /* the cursors being made are below an indexed mix */
} planner;

static int make_cursor(planner *plan, const feed_cursor_ops *ops, const feed_dataset *dataset,
                       size_t input_count, feed_cursor **out)
{
    feed_cursor *cursor = *out = calloc(1, sizeof *cursor);
    if (!cursor)
        return feed_fail_nomem();
    *cursor = (feed_cursor){.ops = ops, .dataset = dataset, .run = plan->run};
    cursor->inputs = calloc(input_count + 1, sizeof *cursor->inputs);
    cursor->state = calloc(1, ops->state_size + 1);
    if (!cursor->inputs || !cursor->state)
        return feed_fail_nomem();
    cursor->input_count = input_count;
    return FEED_OK;
}

static bool is_stage(const feed_cursor *cursor)
{
    return cursor->ops == &feed_stage_cursor || cursor->ops == &feed_absent_stage_cursor ||
           cursor->ops == &feed_lent_stage_cursor;
}

/* Lets a stage read the tickets of the source right below it, which saves a pool of threads and a
 * trip between cores. A source that skips or replaces keeps its own stage: only then are the rows
 * and the saved position the same whether it was given workers of its own or not. */
static void take_over_reading(feed_stage *stage, feed_cursor *input)
{
    const feed_dataset *source = input->dataset;
    const feed_stage_opts *opts = feed_dataset_opts(source);
    const feed_stage *own = input->state;
    if (own->mode != FEED_ON_ERROR_FAIL || source->def->own_thread || opts->name ||
        opts->workers != FEED_UNSET || opts->queue_size != FEED_UNSET)
        return;
    /* A process gets many rows at once only if they need no reading first. Who reads whole files,
     * though, decides whose bad row a missing one is. */
    if (source->launcher.open ||
        (stage->cursor->dataset->launcher.open && !source->def->source->whole_files))
        return;
    stage->source = source;
    stage->read_is_fatal = !source->def->source->whole_files || opts->on_error != FEED_UNSET;
    input->ops = &feed_absent_stage_cursor;
}

static int build(planner *plan, const feed_dataset *dataset, int depth, feed_cursor **out);

static int build_inputs(planner *plan, feed_cursor *cursor, int depth)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < cursor->dataset->input_count; i++)
        status = build(plan, cursor->dataset->inputs[i], depth, &cursor->inputs[i]);
    return status;
}

static int build_indexed_mix(planner *plan, const feed_dataset *mix, feed_cursor **out)
{
    if (make_cursor(plan, mix->def->cursor, mix, mix->input_count, out))
        return FEED_ERR_NOMEM;
    (*out)->leaf = plan->leaves;
    bool was_lent = plan->lent;
    plan->lent = true;
    int status = build_inputs(plan, *out, 0);
    plan->lent = was_lent;
    return status;
}

static int build(planner *plan, const feed_dataset *dataset, int depth, feed_cursor **out)
{
    const feed_dataset_def *def = dataset->def;
    bool staged = def->source || def->yield;
    if (!dataset->mix_order && def->yield && def->cursor) {
        if (make_cursor(plan, def->cursor, dataset, 1, out))
            return FEED_ERR_NOMEM;
        out = &(*out)->inputs[0];
    }
    const feed_cursor_ops *stage_ops = plan->lent ? &feed_lent_stage_cursor : &feed_stage_cursor;
    int status = make_cursor(plan, staged ? stage_ops : def->cursor, dataset,
                             staged ? 1 : dataset->input_count, out);
    if (status)
        return status;
    feed_cursor *cursor = *out;
    status = dataset->mix_order ? build_indexed_mix(plan, dataset, &cursor->inputs[0])
                                : build_inputs(plan, cursor, depth + staged);
    if (status || !staged)
        return status;

    feed_stage *stage = cursor->state;
    stage->cursor = cursor;
    stage->depth = depth;
    stage->mode = plan->lent ? FEED_ON_ERROR_FAIL : feed_stage_mode(dataset, plan->run->on_error);
    if (!def->source) {
        if (cursor->inputs[0] && cursor->inputs[0]->dataset->def->source)
            take_over_reading(stage, cursor->inputs[0]);
        return FEED_OK;
    }
    stage->source = def->source->read ? dataset : NULL;
    status = make_cursor(plan, dataset->selection ? &feed_indexed_cursor : def->cursor, dataset, 0,
                         &cursor->inputs[0]);
    if (!status)
        cursor->inputs[0]->leaf = plan->leaves++;
    return status;
}

static int measure_node(feed_cursor *cursor, feed_ranks ranks)
{
    feed_on_error mode =
        is_stage(cursor) ? ((const feed_stage *)cursor->state)->mode : FEED_ON_ERROR_FAIL;
    if (is_stage(cursor) && cursor->dataset->mix_order) {
        cursor->extent = cursor->inputs[0]->extent;
        return feed_stage_measure(cursor->dataset, mode, &cursor->extent);
    }
    feed_extent *inputs = calloc(cursor->input_count + 1, sizeof *inputs);
    if (!inputs)
        return feed_fail_nomem();
    for (size_t i = 0; i < cursor->input_count; i++)
        inputs[i] = cursor->inputs[i]->extent;
    int status = feed_dataset_measure(&(feed_measuring){cursor->dataset, inputs, ranks}, mode,
                                      &cursor->extent);
    free(inputs);
    return status;
}

static void divide_if_indexed(feed_cursor *cursor)
{
    feed_ranks ranks = cursor->run->ranks;
    if (cursor->extent.length < ranks.world)
        ranks.remainder = cursor->run->remainder_asked;
    cursor->divides = cursor->extent.indexed;
    if (cursor->divides)
        cursor->extent.length = feed_ranks_share(&ranks, cursor->extent.length);
}

static int measure(feed_cursor *cursor)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < cursor->input_count; i++)
        status = measure(cursor->inputs[i]);
    if (!status)
        status = measure_node(cursor, FEED_ONE_RANK);
    if (status || cursor->extent.indexed)
        return status;
    for (size_t i = 0; i < cursor->input_count; i++)
        divide_if_indexed(cursor->inputs[i]);
    return measure_node(cursor, cursor->run->ranks);
}

static int open_tree(feed_cursor *cursor)
{
    int status = FEED_OK;
    const feed_cursor_ops *ops = cursor->ops;
    size_t words =
        FEED_WORD_OWN + ops->words + (ops->more_words ? ops->more_words(cursor->dataset) : 0);
    for (size_t i = 0; !status && i < cursor->input_count; i++) {
        feed_cursor *input = cursor->inputs[i];
        input->above = cursor;
        input->first_word = words;
        input->may_defer = ops->finishes_rows || (ops->passes_rows && cursor->may_defer);
        input->is_kept =
            ops->keeps_rows || (cursor->is_kept && !is_stage(cursor) && !cursor->extent.batched);
        status = open_tree(input);
        words += input->word_count;
    }
    if (status)
        return status;
    cursor->word_count = words;
    status = ops->open ? ops->open(cursor) : FEED_OK;
    return !status && cursor->divides ? feed_cursor_find_course(cursor) : status;
}

int feed_plan_build(const feed_dataset *dataset, const feed_cursor_ops *top_ops, feed_run *run,
                    feed_cursor **top)
{
    planner plan = {.run = run};
    int status = make_cursor(&plan, top_ops, dataset, 1, top);
    if (!status)
        status = build(&plan, dataset, 0, &(*top)->inputs[0]);
    if (status)
        return status;
    feed_cursor *root = (*top)->inputs[0];
    status = measure(root);
    /* Padding repeats rows to make batch counts equal. Here nothing would make them so. */
    if (!status && root->extent.length == FEED_LENGTH_UNKNOWN) {
        run->ranks.remainder = FEED_REMAINDER_KEEP;
        status = measure(root);
    }
    if (status)
        return status;
    if (root->extent.frozen)
        return feed_fail(
            FEED_ERR_INVALID,
            "cache: it keeps the first order of the shuffle or mix before it, so every "
            "epoch would be the same; put a shuffle after it, or put it straight over "
            "each indexed source and its maps");
    divide_if_indexed(root);
    (*top)->extent = root->extent;
    run->endless = root->extent.length == FEED_LENGTH_ENDLESS;
    return open_tree(*top);
}

void feed_plan_free(feed_cursor *cursor)
{
    if (!cursor)
        return;
    if (cursor->word_count && cursor->ops->close) /* it has words once open() was tried */
        cursor->ops->close(cursor);
    for (size_t i = 0; i < cursor->input_count; i++)
        feed_plan_free(cursor->inputs[i]);
    feed_rows_destroy(&cursor->skipped);
    free(cursor->course.words);
    free(cursor->inputs);
    free(cursor->state);
    free(cursor);
}
