/* Drops the objects of which too little is left in the image. */
#include <math.h>
#include <stdlib.h>

#include "ops/image/detection/box_steps.h"

typedef struct {
    feed_box_step_opts step;
    double min_size, min_area;
    feed_texts labels;
    const char *keypoints, *masks;
} sanitize_opts;

static const feed_option sanitize_options[] = {
    {FEED_OPTION(sanitize_opts, min_size, REAL, "the least width and height of a box that stays"),
     .def = "1", .max = FEED_IMAGE_MAX_SIDE},
    {FEED_OPTION(sanitize_opts, min_area, REAL,
                 "the least area of a box that stays; by default, any"),
     .max = FEED_MANY},
    {FEED_OPTION(sanitize_opts, labels, TEXTS,
                 "the columns that have an entry for each box; by default `labels`. Those named "
                 "iscrowd and area always count")},
    {FEED_OPTION(sanitize_opts, keypoints, TEXT, "the objects' keypoints, if the row has them"),
     .def = "keypoints"},
    {FEED_OPTION(sanitize_opts, masks, TEXT, "the objects' masks, if the row has them"),
     .def = "masks"},
    FEED_BOX_STEP_OPTIONS,
    {0},
};

/* The boxes that stay, by their places. */
typedef struct {
    size_t *items;
    size_t count, capacity;
} survivors;

static void release_survivors(void *kept)
{
    free(((survivors *)kept)->items);
}

static int sanitize_init(feed_transform *transform)
{
    const sanitize_opts *opts = transform->config.values;
    int status = feed_box_step_check(&opts->step, opts->step.boxes);
    for (size_t i = 0; !status && i < opts->labels.count; i++)
        status = feed_box_step_check(&opts->step, opts->labels.items[i]);
    return status;
}

static bool is_large_enough(const sanitize_opts *opts, feed_corners box)
{
    double width = box.x2 - box.x1, height = box.y2 - box.y1;
    return width > 0 && height > 0 && width >= opts->min_size && height >= opts->min_size &&
           isfinite(width * height) && (isnan(opts->min_area) || width * height >= opts->min_area);
}

static int keep_strings(const feed_value *from, const survivors *kept, feed_work *work,
                        feed_value *to)
{
    size_t each = feed_value_count(from) / (size_t)from->shape[0], count = kept->count * each;
    size_t bytes = 0, size;
    for (size_t i = 0; i < count; i++, bytes += size)
        feed_value_string(from, kept->items[i / each] * each + i % each, &size);
    to->size = feed_strings_size(count, bytes);
    int status = feed_work_allocate(work, to);
    if (status)
        return status;
    *(feed_string_offset *)to->data = 0;
    for (size_t i = 0; i < count; i++) {
        const char *string =
            feed_value_string(from, kept->items[i / each] * each + i % each, &size);
        feed_strings_write(to->data, count, i, string, size);
    }
    return FEED_OK;
}

static int keep_numbers(const feed_value *from, const survivors *kept, feed_work *work,
                        feed_value *to)
{
    size_t each = from->size / (size_t)from->shape[0];
    to->size = kept->count * each;
    int status = feed_work_allocate(work, to);
    for (size_t i = 0; !status && each && i < kept->count; i++)
        memcpy((char *)to->data + i * each, (const char *)from->data + kept->items[i] * each, each);
    return status;
}

static int keep_entries(feed_row *row, feed_column *column, const survivors *kept, feed_work *work)
{
    feed_value value = column->value;
    uint8_t form = column->form;
    value.shape[0] = (int64_t)kept->count;
    int status = (feed_type_is_string(value.type) ? keep_strings : keep_numbers)(
        &column->value, kept, work, &value);
    if (!status && !(status = feed_row_put(row, column->name, &value)))
        column->form = form;
    return status;
}

/* A name within the dict that has the boxes: beside `target.boxes`, `target.area` is `area`. */
static const char *local_name(const char *name, const char *boxes)
{
    const char *dot = strrchr(boxes, '.');
    size_t prefix = dot ? (size_t)(dot + 1 - boxes) : 0;
    return strncmp(name, boxes, prefix) != 0 ? name : name + prefix;
}

static bool is_of_objects(const feed_step *step, const feed_column *column)
{
    const sanitize_opts *opts = feed_step_opts(step);
    const char *name = column->name;
    if (feed_texts_have(&opts->labels, name))
        return true;
    int rank = column->value.rank;
    if (!strcmp(name, opts->step.columns.column))
        return false;
    if (!strcmp(name, opts->step.boxes))
        return true;
    const char *local = local_name(name, opts->step.boxes);
    if (!strcmp(name, opts->keypoints) || !strcmp(name, opts->masks) ||
        !strcmp(local, opts->keypoints) || !strcmp(local, opts->masks))
        return rank == 3;
    if (!strcmp(local, "labels"))
        return rank > 0 && !feed_config_given(&step->transform->config, "labels");
    return rank == 1 && (!strcmp(local, "iscrowd") || !strcmp(local, "area"));
}

static int check_column(const feed_step *step, const feed_column *column, size_t count)
{
    const feed_value *value = &column->value;
    bool matches = value->rank > 0 && (size_t)value->shape[0] == count;
    if (is_of_objects(step, column))
        return matches ? FEED_OK
                       : feed_fail(FEED_ERR_BAD_ROW, "column '%s' is %s, but there are %zu boxes",
                                   column->name, feed_value_describe(value).text, count);
    /* Keypoints of two axes may be those of one object, or one of each. */
    const sanitize_opts *opts = feed_step_opts(step);
    bool may_be_list = value->rank == 1 || !strcmp(column->name, opts->keypoints);
    if (matches && count && may_be_list && !feed_config_given(&step->transform->config, "labels"))
        return feed_fail(FEED_ERR_DATA,
                         "column '%s' has as many entries as there are boxes; give `labels`, the "
                         "list of all columns that have one for each box",
                         column->name);
    return FEED_OK;
}

static int check_columns(const feed_step *step, feed_row *row, size_t count)
{
    const sanitize_opts *opts = feed_step_opts(step);
    feed_column *named;
    int status = feed_boxes_check_format(row, opts->step.boxes);
    for (size_t i = 0; !status && i < opts->labels.count; i++)
        status = feed_row_need(row, opts->labels.items[i], &named);
    for (size_t i = 0; !status && i < row->count; i++)
        status = check_column(step, &row->columns[i], count);
    return status;
}

static int sanitize_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    static const char key;
    const sanitize_opts *opts = feed_step_opts(step);
    feed_row *row = view->followers->row;
    feed_corners *boxes;
    size_t count;
    int status = feed_boxes_open(row, view->work, opts->step.boxes, &boxes, &count);
    if (status || (status = check_columns(step, row, count)))
        return status;
    survivors *kept = feed_work_scratch(view->work, &key, sizeof *kept, release_survivors);
    if (!kept || FEED_RESERVE(kept->items, kept->capacity, count))
        return FEED_ERR_NOMEM;
    kept->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (view->x.count)
            feed_corners_clamp(&boxes[i], view->y.count, view->x.count);
        if (is_large_enough(opts, boxes[i]))
            kept->items[kept->count++] = i;
    }
    for (size_t i = 0; !status && kept->count < count && i < row->count; i++)
        if (is_of_objects(step, &row->columns[i]))
            status = keep_entries(row, &row->columns[i], kept, view->work);
    return status;
}

const feed_transform_def feed_transform_sanitize_boxes = {
    .entry = {FEED_KIND_TRANSFORM, "sanitize_boxes",
              "Cuts boxes off at the image's edge, and drops those that are then empty, with their "
              "labels, keypoints and masks.",
              .options = sanitize_options, .options_size = sizeof(sanitize_opts)},
    .apply = feed_box_step_apply,
    FEED_VIEW_STEP(.init = sanitize_init, .edit = sanitize_edit, .joins_only = true),
};
