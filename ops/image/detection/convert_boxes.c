/* Writes boxes in another format. */
#include "ops/image/detection/box_steps.h"

enum { XYXY, XYWH, CXCYWH };

typedef struct {
    feed_box_step_opts step;
    int from_format, to_format;
    bool normalized, from_normalized;
} convert_opts;

static const char *const format_names[] = {"xyxy", "xywh", "cxcywh", NULL};

/* Neither format comes first: one that is given by position could be meant as either, and
 * torchvision's two converters disagree. */
static const feed_option convert_options[] = {
    FEED_BOX_STEP_OPTIONS,
    {FEED_OPTION(convert_opts, from_format, CHOICE,
                 "what the boxes are: two corners; a corner and a size; or a centre and a size"),
     .def = "xyxy", .choices = format_names},
    {FEED_OPTION(convert_opts, to_format, CHOICE, "the format that the boxes get"), .def = "xyxy",
     .choices = format_names},
    {FEED_OPTION(convert_opts, normalized, BOOL,
                 "give shares of the image's width and height, as DETR takes, in place of pixels"),
     .def = "false"},
    {FEED_OPTION(convert_opts, from_normalized, BOOL,
                 "the boxes come as shares of the image's width and height, as in YOLO's files"),
     .def = "false"},
    {0},
};

static int convert_init(feed_transform *transform)
{
    const convert_opts *opts = transform->config.values;
    if (opts->from_format == opts->to_format && opts->normalized == opts->from_normalized)
        return feed_fail(
            FEED_ERR_INVALID,
            "it would change nothing; give from_format, to_format or normalized by name");
    return feed_box_step_check(&opts->step, opts->step.boxes);
}

/* The two numbers that a box has for one axis, which is `side` pixels long. */
static void convert_axis(const convert_opts *opts, float *first, float *second, int side)
{
    double unit = opts->from_normalized ? side : 1, a = *first * unit, b = *second * unit;
    double low = opts->from_format == CXCYWH ? a - b / 2 : a;
    double high = opts->from_format == XYXY ? b : low + b;
    unit = opts->normalized ? side : 1;
    *first = (float)((opts->to_format == CXCYWH ? (low + high) / 2 : low) / unit);
    *second = (float)((opts->to_format == XYXY ? high : high - low) / unit);
}

static int convert_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    const convert_opts *opts = feed_step_opts(step);
    feed_row *row = view->followers->row;
    if (opts->normalized != opts->from_normalized && !view->x.count)
        return feed_fail(FEED_ERR_DATA,
                         "shares need the size of the image, and '%s' has no pixels; put "
                         "decode_image first",
                         opts->step.columns.column);
    feed_corners *boxes;
    size_t count;
    int status = feed_boxes_open(row, view->work, opts->step.boxes, &boxes, &count);
    if (status)
        return status;
    feed_column *column = feed_row_column(row, opts->step.boxes);
    if (column->mark & FEED_MARK_CONVERTED && opts->from_format == XYXY && !opts->from_normalized)
        return feed_fail(FEED_ERR_DATA,
                         "'%s' was converted before; say to what, with from_format or "
                         "from_normalized",
                         column->name);
    for (size_t i = 0; i < count; i++) {
        convert_axis(opts, &boxes[i].x1, &boxes[i].x2, FEED_MAX(view->x.count, 1));
        convert_axis(opts, &boxes[i].y1, &boxes[i].y2, FEED_MAX(view->y.count, 1));
    }
    column->mark &= opts->from_normalized ? 0 : FEED_MARK_UNMOVED;
    column->mark |= opts->to_format != XYXY || opts->normalized ? FEED_MARK_CONVERTED : 0;
    return FEED_OK;
}

const feed_transform_def feed_transform_convert_boxes = {
    .entry = {FEED_KIND_TRANSFORM, "convert_boxes",
              "Writes boxes in another format. All other transforms take xyxy, in pixels.",
              .options = convert_options, .options_size = sizeof(convert_opts)},
    .apply = feed_box_step_apply,
    FEED_VIEW_STEP(.init = convert_init, .edit = convert_edit, .joins_only = true),
};
