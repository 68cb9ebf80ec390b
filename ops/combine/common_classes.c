#include "ops/combine/common_classes.h"

#include <stdlib.h>

static int merge_names(const feed_dataset *join, feed_texts *merged)
{
    feed_texts *lists = calloc(join->input_count + 1, sizeof *lists);
    if (!lists)
        return feed_fail_nomem();
    for (size_t i = 0; i < join->input_count; i++)
        lists[i] = join->inputs[i]->classes.names;
    int status = feed_class_names_merge(lists, join->input_count, merged);
    free(lists);
    return status;
}

static int check_input(const feed_classes *own, size_t input, const feed_classes *common,
                       bool labels_move)
{
    if (!own->column || !common->names.count)
        return FEED_OK;
    if (!own->names.count && !own->changed_by)
        return feed_fail(FEED_ERR_INVALID,
                         "input %zu has no classes, so all its rows would be labelled '%s'; put "
                         "its images in class folders, or drop its column '%s' with select",
                         input, common->names.items[0], own->column);
    if (labels_move && own->changed_by)
        return feed_fail(FEED_ERR_INVALID,
                         "the inputs have different classes, and the labels of input %zu cannot be "
                         "matched by name after %s, which may have used them; join first and run "
                         "it afterwards, or give every source the same list of classes",
                         input, own->changed_by);
    return FEED_OK;
}

int feed_common_classes_init(feed_dataset *join)
{
    feed_common_classes *state = join->state;
    state->labels = calloc(join->input_count + 1, sizeof *state->labels);
    int status = state->labels ? merge_names(join, &state->names) : feed_fail_nomem();
    feed_classes *common = &join->classes;
    common->names = state->names;
    bool labels_move = false;
    for (size_t i = 0; !status && i < join->input_count; i++) {
        const feed_classes *own = &join->inputs[i]->classes;
        status = feed_class_names_match(&own->names, &state->names, &state->labels[i]);
        labels_move |= own->column && state->labels[i];
        common->changed_by = common->changed_by ? common->changed_by : own->changed_by;
    }
    for (size_t i = 0; !status && i < join->input_count; i++)
        status = check_input(&join->inputs[i]->classes, i, common, labels_move);
    return status;
}

void feed_common_classes_deinit(feed_dataset *join)
{
    feed_common_classes *state = join->state;
    for (size_t i = 0; state->labels && i < join->input_count; i++)
        free(state->labels[i]);
    free(state->labels);
    free(state->names.items);
}

int feed_common_classes_relabel(const feed_dataset *join, size_t input, feed_row *row,
                                feed_work *work)
{
    const feed_common_classes *state = join->state;
    return feed_row_relabel(row, &join->inputs[input]->classes, state->labels[input], work);
}

int feed_common_classes_relabel_rows(const feed_dataset *join, size_t input, feed_rows *rows,
                                     size_t first, feed_work *work)
{
    const feed_common_classes *state = join->state;
    for (size_t i = first; state->labels[input] && i < rows->count; i++) {
        int status = feed_common_classes_relabel(join, input, &rows->items[i], work);
        if (status) {
            feed_rows_truncate(rows, i);
            return status;
        }
    }
    return FEED_OK;
}
