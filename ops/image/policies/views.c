/* Runs its transforms several times over, each time on a copy of the row with draws of its own, and
 * stacks what they make of an image and of the annotations that they move with it. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/graph/geometry_options.h"

typedef struct {
    feed_column_opts columns;
    int64_t count;
} views_opts;

static const feed_option views_options[] = {
    {FEED_OPTION(views_opts, count, INT,
                 "how many views there are: the length of a new first axis"),
     .required = true, .min = 1, .max = 1024},
    {FEED_OPTION(feed_column_opts, column, TEXT, "the column that the transforms change"),
     .def = "image"},
    {FEED_OPTION(feed_column_opts, output, TEXT,
                 "the column to write, by default the same; the views' boxes then are "
                 "<output>_boxes, and so on")},
    {0},
};

enum { MOST_STACKS = 8 };

typedef struct {
    feed_chain chain;
    struct {
        const char *column;
        char *output;
    } stacks[MOST_STACKS]; /* the image's is the first */
    size_t stack_count;
} views_state;

static bool is_stacked(const views_state *state, const char *column)
{
    for (size_t i = 0; i < state->stack_count; i++)
        if (!strcmp(state->stacks[i].column, column))
            return true;
    return false;
}

static int plan_stack(views_state *state, const feed_column_opts *image, const char *column)
{
    if (!column || is_stacked(state, column))
        return FEED_OK;
    if (state->stack_count == MOST_STACKS)
        return feed_fail(FEED_ERR_INVALID, "it stacks %d columns at most", MOST_STACKS);
    feed_text name = {0};
    if (!state->stack_count)
        feed_text_add(&name, "%s", feed_output_name(image));
    else if (strcmp(feed_output_name(image), image->column) != 0)
        feed_text_add(&name, "%s_%s", image->output, column);
    else
        feed_text_add(&name, "%s", column);
    state->stacks[state->stack_count].column = column;
    return feed_text_finish(&name, &state->stacks[state->stack_count++].output);
}

static int plan_annotations(views_state *state, const feed_column_opts *image,
                            const feed_transform *op)
{
    const feed_geometry_opts *mover = feed_transform_geometry(op);
    const feed_annotation_opts moved = mover ? mover->annotations : (feed_annotation_opts){0};
    const char *const columns[] = {moved.mask, moved.boxes, moved.keypoints, moved.masks};
    int status = FEED_OK;
    for (size_t i = 0; !status && i < FEED_COUNT(columns); i++)
        status = plan_stack(state, image, columns[i]);
    for (size_t i = 0; !status && i < op->op_count; i++)
        status = plan_annotations(state, image, op->ops[i]);
    return status;
}

static int views_init(feed_transform *views)
{
    const feed_column_opts *image = views->config.values;
    views_state *state = views->state;
    int status = plan_stack(state, image, image->column);
    if (!status)
        status = plan_annotations(state, image, views);
    return status ? status
                  : feed_chain_build(&state->chain, views->ops, views->op_count, NULL, true);
}

static void views_deinit(feed_transform *views)
{
    views_state *state = views->state;
    feed_chain_destroy(&state->chain);
    for (size_t i = 0; i < state->stack_count; i++)
        free(state->stacks[i].output);
}

static void release_copy(void *copy)
{
    feed_row_destroy(copy);
}

/* What the transforms make of any other column would be lost without a word. */
static int check_others(const views_state *state, const feed_row *row, const feed_row *copy)
{
    for (const feed_column *it = copy->columns; it < copy->columns + copy->count; it++) {
        const feed_column *before = feed_row_column(row, it->name);
        if ((!before || before->value.data != it->value.data) && !is_stacked(state, it->name))
            return feed_fail(FEED_ERR_DATA,
                             "its transforms write column '%s', but it stacks only '%s' and what "
                             "moves with that; give column and output to views itself",
                             it->name, state->stacks[0].column);
    }
    return FEED_OK;
}

static int begin_stack(feed_value *stack, const feed_column *first, int64_t count, feed_work *work)
{
    const feed_value *view = &first->value;
    int64_t shape[FEED_MAX_RANK + 1] = {count};
    memcpy(shape + 1, view->shape, (size_t)view->rank * sizeof *shape);
    if (count > 1 || !first->exclusive)
        return feed_work_result(work, view->type, view->rank + 1, shape, stack);
    *stack = *view; /* a lone view is its own stack */
    feed_buffer_ref(stack->buffer);
    return feed_value_shape(stack, view->type, view->rank + 1, shape);
}

static int add_view(feed_value *stack, const feed_column *column, int64_t index, int64_t count,
                    feed_work *work)
{
    const feed_value *view = &column->value;
    if (feed_type_is_string(view->type))
        return feed_fail(FEED_ERR_DATA, "column '%s' is %s, and only tensors can be stacked",
                         column->name, feed_value_describe(view).text);
    int status = index ? FEED_OK : begin_stack(stack, column, count, work);
    if (status || stack->data == view->data)
        return status;
    if (view->type != stack->type || view->rank + 1 != stack->rank ||
        memcmp(view->shape, stack->shape + 1, (size_t)view->rank * sizeof *view->shape) != 0)
        return feed_fail(FEED_ERR_DATA,
                         "a view of '%s' is %s, and does not fit into %s; end ops with a transform "
                         "that gives one size, or use repeat_each",
                         column->name, feed_value_describe(view).text,
                         feed_value_describe(stack).text);
    memcpy((char *)stack->data + (size_t)index * view->size, view->data, view->size);
    return FEED_OK;
}

/* Only the stack of images may land in the batch. */
static int fill_stacks(const feed_step *step, feed_row *row, feed_row *copy, feed_value *stacks,
                       feed_work *work)
{
    const views_state *state = step->transform->state;
    int64_t count = ((const views_opts *)feed_step_opts(step))->count;
    bool last_step = work->last_step;
    int status = FEED_OK;
    for (int64_t index = 0; !status && index < count; index++) {
        status = feed_row_share(copy, row);
        copy->id = feed_mix(feed_step_rng(step, row).state, (uint64_t)index);
        if (!status && !(status = feed_chain_apply(&state->chain, copy, work, NULL)))
            status = check_others(state, row, copy);
        for (size_t i = 0; !status && i < state->stack_count; i++) {
            feed_column *view;
            work->last_step = last_step && i == 0;
            if (!(status = feed_row_need(copy, state->stacks[i].column, &view)))
                status = add_view(&stacks[i], view, index, count, work);
        }
    }
    return status;
}

static int views_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const views_state *state = step->transform->state;
    if (row->batch_size)
        return feed_fail(FEED_ERR_DATA, "it makes views of one row; put it before batch");
    feed_row *copy = feed_work_scratch(work, state, sizeof *copy, release_copy);
    if (!copy)
        return FEED_ERR_NOMEM;
    feed_value stacks[MOST_STACKS] = {0};
    int status = fill_stacks(step, row, copy, stacks, work);
    feed_row_clear(copy);
    for (size_t i = 0; i < state->stack_count; i++) {
        if (status)
            feed_buffer_unref(stacks[i].buffer);
        else
            status = feed_row_put(row, state->stacks[i].output, &stacks[i]);
    }
    return status;
}

const feed_transform_def feed_transform_views = {
    .entry = {FEED_KIND_TRANSFORM, "views",
              "Runs the transforms in ops several times on one image, each time with new draws, "
              "and stacks the results.",
              FEED_TAKES_TRANSFORMS, views_options, sizeof(views_opts)},
    .state_size = sizeof(views_state),
    .init = views_init,
    .deinit = views_deinit,
    .apply = views_apply,
};
