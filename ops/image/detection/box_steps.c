#include "ops/image/detection/box_steps.h"

#include "ops/image/augment/planes.h"

int feed_box_step_check(const feed_box_step_opts *opts, const char *changed)
{
    if (strcmp(changed, opts->columns.column) != 0)
        return FEED_OK;
    return feed_fail(FEED_ERR_INVALID,
                     "column '%s' cannot be both the image and a list of objects; `column` names "
                     "the image, and `boxes` the boxes",
                     changed);
}

int feed_box_step_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    if (row->batch_size)
        return feed_fail(FEED_ERR_DATA, "it takes the boxes of one image; put it before batch");
    const char *name = ((const feed_column_opts *)feed_step_opts(step))->column;
    const feed_column *column = feed_row_column(row, name);
    feed_planes image = {0};
    int status = column && column->value.rank >= 2 ? feed_planes_get(row, name, FEED_UNSET, &image)
                                                   : FEED_OK;
    if (status)
        return status;
    feed_followers followers = {row};
    feed_view view = {work, .y.count = image.height, .x.count = image.width,
                      .followers = &followers};
    const feed_view_step *part = step->transform->def->family;
    return part->edit(step, feed_step_rng(step, row), &view);
}
