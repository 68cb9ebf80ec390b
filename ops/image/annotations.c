#include "ops/image/annotations.h"

#include <inttypes.h>
#include <math.h>

#include "pipeline/row/ragged.h"

enum { BOX_NUMBERS = 4, VISIBILITY = 2 };

/* A right angle's sine is not quite exact, which must not push a point on the edge over it. */
#define WARP_SLACK 1e-3

/* Shares of an image's sides end at 1, but for rounding. */
#define LARGEST_SHARE 1.01F

static const feed_annotation_opts *names_of(const feed_transform *transform)
{
    return &((const feed_geometry_opts *)transform->config.values)->annotations;
}

static int check_flip_pairs(const feed_ints *pairs)
{
    if (pairs->count % 2)
        return feed_fail(FEED_ERR_INVALID, "flip_pairs has %zu numbers, and needs two for a pair",
                         pairs->count);
    for (size_t i = 0; i < pairs->count; i++)
        for (size_t k = 0; k < i; k++)
            if (pairs->items[i] == pairs->items[k])
                return feed_fail(FEED_ERR_INVALID,
                                 "flip_pairs has keypoint %" PRId64 " twice; list each pair once",
                                 pairs->items[i]);
    return FEED_OK;
}

int feed_annotations_init(const feed_transform *transform)
{
    const feed_geometry_opts *opts = feed_transform_geometry(transform);
    if (!opts)
        return FEED_OK;
    const feed_annotation_opts *names = &opts->annotations;
    const char *const roles[][2] = {
        {opts->image.column, "the image"},   {opts->image.output, "the image"},
        {names->mask, "its mask"},           {names->boxes, "its boxes"},
        {names->keypoints, "its keypoints"}, {names->masks, "its masks"}};
    for (size_t i = 2; i < FEED_COUNT(roles); i++)
        for (size_t k = 0; k < i; k++)
            if (feed_same_column(roles[i][0], roles[k][0]))
                return feed_fail(FEED_ERR_INVALID, "column '%s' cannot be both %s and %s",
                                 roles[i][0], roles[k][1], roles[i][1]);
    for (size_t i = 2; i < FEED_COUNT(roles); i++)
        if (feed_annotation_stays(names, roles[i][0]))
            return feed_fail(FEED_ERR_INVALID,
                             "column '%s' cannot both stay and move with the image as %s",
                             roles[i][0], roles[i][1]);
    return check_flip_pairs(&names->flip_pairs);
}

/* The option that would declare a column of this name, or NULL. */
static const char *option_for(const char *column)
{
    static const char *const usual[][2] = {{"boxes", "boxes"},
                                           {"bbox", "boxes"},
                                           {"bboxes", "boxes"},
                                           {"keypoints", "keypoints"},
                                           {"masks", "masks"}};
    const char *dot = strrchr(column, '.'), *name = dot ? dot + 1 : column;
    for (size_t i = 0; i < FEED_COUNT(usual); i++)
        if (*name == *usual[i][0] && !strcmp(name, usual[i][0]))
            return usual[i][1];
    return NULL;
}

static bool is_declared(const feed_annotation_opts *names, const char *column)
{
    return feed_same_column(names->boxes, column) || feed_same_column(names->keypoints, column) ||
           feed_same_column(names->masks, column) || feed_same_column(names->mask, column) ||
           feed_annotation_stays(names, column);
}

/* Annotations lie on `image`. In a row with no pixels of that name, they may lie on any. */
static bool replaces_annotated(const feed_column_opts *image, const feed_row *row)
{
    const char *output = feed_output_name(image);
    const feed_column *usual = feed_row_column(row, "image");
    return !strcmp(output, "image") ||
           (!strcmp(output, image->column) && (!usual || usual->value.rank < 2));
}

int feed_annotations_check_row(const feed_transform *transform, const feed_column_opts *image,
                               const feed_annotation_opts *names, const feed_row *row)
{
    for (const feed_column *it = row->columns; it < row->columns + row->count; it++) {
        bool is_list = feed_type_is_string(it->value.type) ? feed_column_has_entries(it)
                                                           : it->value.rank > !!row->batch_size;
        const char *option = is_list ? option_for(it->name) : NULL;
        if (option && !is_declared(names, it->name) && !feed_same_column(it->name, image->column) &&
            replaces_annotated(image, row))
            return feed_fail_left_behind(FEED_ERR_DATA, transform, option, it->name);
    }
    return FEED_OK;
}

/* An empty list, from JSON or Python, has neither a true type nor its other axes. */
static bool is_empty_list(const feed_value *value)
{
    return value->rank > 0 && value->shape[0] == 0;
}

static int refuse(const feed_row *row, const feed_column *column, const char *wanted)
{
    return feed_fail(row->batch_size ? FEED_ERR_DATA : FEED_ERR_BAD_ROW,
                     "column '%s' is %s, not %s%s", column->name,
                     feed_value_describe(&column->value).text, wanted,
                     row->batch_size ? "; put this transform before batch" : "");
}

static int own_floats(feed_row *row, feed_work *work, const feed_column *column, int rank,
                      const int64_t *shape, float **numbers)
{
    feed_value copy;
    int status = feed_work_tensor(work, FEED_FLOAT32, rank, shape, &copy);
    if (status)
        return status;
    *numbers = copy.data;
    for (size_t i = 0; i < copy.size / sizeof **numbers; i++)
        (*numbers)[i] = (float)feed_value_real(&column->value, i);
    return feed_row_put(row, column->name, &copy);
}

int feed_boxes_open(feed_row *row, feed_work *work, const char *name, feed_corners **boxes,
                    size_t *count)
{
    feed_column *column;
    int status = feed_row_need(row, name, &column);
    if (status)
        return status;
    const feed_value *value = &column->value;
    bool fits = !feed_type_is_string(value->type) && value->rank == 2 &&
                value->shape[1] == BOX_NUMBERS && !row->batch_size;
    if (!fits && !is_empty_list(value))
        return refuse(row, column, "boxes of shape [N, 4]");
    *count = (size_t)value->shape[0];
    float *numbers = NULL;
    status = own_floats(row, work, column, 2, (int64_t[]){value->shape[0], BOX_NUMBERS}, &numbers);
    *boxes = (feed_corners *)numbers;
    return status;
}

/* Whole numbers do not count, since [0, 0, 1, 1] often stands in for no box. */
static bool look_like_shares(const feed_value *boxes)
{
    const float *numbers = boxes->data;
    bool has_fraction = false;
    for (size_t i = 0; i < feed_value_count(boxes); i++) {
        if (!(fabsf(numbers[i]) <= LARGEST_SHARE))
            return false;
        has_fraction |= numbers[i] != truncf(numbers[i]);
    }
    return has_fraction;
}

int feed_boxes_check_format(feed_row *row, const char *name)
{
    feed_column *column = feed_row_column(row, name);
    if (column->mark & FEED_MARK_CONVERTED)
        return feed_fail(FEED_ERR_DATA,
                         "'%s' is no longer x1, y1, x2, y2 in pixels; put convert_boxes after this "
                         "transform",
                         name);
    /* A crop can leave such a box, so only the first look counts. */
    bool first = column->mark & FEED_MARK_UNMOVED;
    column->mark &= (uint8_t)~FEED_MARK_UNMOVED;
    if (first && look_like_shares(&column->value))
        return feed_fail(FEED_ERR_BAD_ROW,
                         "all of '%s' lie within the image's first pixel; if they are shares of "
                         "its sides, put convert_boxes with from_normalized: true first",
                         name);
    return FEED_OK;
}

static int check_turn(const feed_annotated *image, const feed_column *column)
{
    return is_empty_list(&column->value)
               ? FEED_OK
               : feed_image_check_pair(&(feed_column){image->name, .mark = image->mark}, column);
}

static int open_boxes(feed_points *points, const char *name, const feed_annotated *image)
{
    int status = feed_boxes_open(image->row, image->work, name, &points->boxes, &points->box_count);
    if (status || (status = feed_boxes_check_format(image->row, name)))
        return status;
    for (size_t i = 0; i < points->box_count; i++) {
        feed_corners box = points->boxes[i];
        if (box.x1 > box.x2 || box.y1 > box.y2 || !isfinite(box.x1 + box.y1 + box.x2 + box.y2))
            return feed_fail(FEED_ERR_BAD_ROW,
                             "box %zu of '%s' is [%g, %g, %g, %g], which is not x1, y1, x2, y2; "
                             "put convert_boxes first if it is in another format, or "
                             "sanitize_boxes to drop it",
                             i, name, (double)box.x1, (double)box.y1, (double)box.x2,
                             (double)box.y2);
    }
    return check_turn(image, feed_row_column(image->row, name));
}

static int open_keypoints(feed_points *points, const char *name, const feed_annotated *image)
{
    feed_column *column;
    int status = feed_row_need(image->row, name, &column);
    if (status || (status = check_turn(image, column)))
        return status;
    const feed_value *value = &column->value;
    int rank = value->rank;
    if (!is_empty_list(value)) {
        if (feed_type_is_string(value->type) || rank < 2 || rank > 3 ||
            value->shape[rank - 1] < 2 || value->shape[rank - 1] > 3)
            return refuse(image->row, column,
                          "keypoints of shape [N, K, 2] or [K, 2], or with a visibility as the "
                          "third number");
        points->objects = rank == 3 ? (size_t)value->shape[0] : 1;
        points->per_object = (size_t)value->shape[rank - 2];
        points->numbers = (size_t)value->shape[rank - 1];
    }
    return own_floats(image->row, image->work, column, rank, value->shape, &points->keypoints);
}

int feed_points_open(feed_points *points, const feed_transform *transform,
                     const feed_annotated *image)
{
    const feed_annotation_opts *names = names_of(transform);
    *points = (feed_points){transform};
    int status = feed_annotations_check_row(transform, transform->config.values, names, image->row);
    if (!status && names->boxes)
        status = open_boxes(points, names->boxes, image);
    return status || !names->keypoints ? status : open_keypoints(points, names->keypoints, image);
}

void feed_corners_clamp(feed_corners *box, int height, int width)
{
    float right = (float)width, bottom = (float)height;
    *box = (feed_corners){FEED_CLAMP(box->x1, 0, right), FEED_CLAMP(box->y1, 0, bottom),
                          FEED_CLAMP(box->x2, 0, right), FEED_CLAMP(box->y2, 0, bottom)};
}

static void project(const feed_homography *map, float *x, float *y)
{
    double to[3];
    for (int i = 0; i < 3; i++)
        to[i] = map->at[i][0] * *x + map->at[i][1] * *y + map->at[i][2];
    *x = (float)(to[0] / to[2]);
    *y = (float)(to[1] / to[2]);
}

/* Each becomes the least box around its four corners. */
static void move_boxes(feed_points *points, const feed_homography *map)
{
    for (size_t i = 0; i < points->box_count; i++) {
        feed_corners from = points->boxes[i], to = {INFINITY, INFINITY, -INFINITY, -INFINITY};
        for (int corner = 0; corner < 4; corner++) {
            float x = corner & 1 ? from.x2 : from.x1, y = corner & 2 ? from.y2 : from.y1;
            project(map, &x, &y);
            to = (feed_corners){fminf(to.x1, x), fminf(to.y1, y), fmaxf(to.x2, x), fmaxf(to.y2, y)};
        }
        points->boxes[i] = to;
    }
}

static void move_keypoints(feed_points *points, const feed_homography *map)
{
    for (size_t i = 0; i < points->objects * points->per_object; i++) {
        float *point = points->keypoints + i * points->numbers;
        project(map, &point[0], &point[1]);
    }
}

static void cut(feed_points *points, int height, int width, double slack)
{
    for (size_t i = 0; i < points->box_count; i++)
        feed_corners_clamp(&points->boxes[i], height, width);
    for (size_t i = 0; points->numbers > VISIBILITY && i < points->objects * points->per_object;
         i++) {
        float *point = points->keypoints + i * points->numbers;
        double x = point[0], y = point[1];
        if (x < -slack || x >= width + slack || y < -slack || y >= height + slack)
            point[VISIBILITY] = 0;
    }
}

void feed_points_crop(feed_points *points, feed_box box)
{
    const feed_homography shift = {{{1, 0, -box.left}, {0, 1, -box.top}, {0, 0, 1}}};
    move_boxes(points, &shift);
    move_keypoints(points, &shift);
    cut(points, box.height, box.width, 0);
}

void feed_points_scale(feed_points *points, double across, double down)
{
    const feed_homography stretch = {{{across, 0, 0}, {0, down, 0}, {0, 0, 1}}};
    move_boxes(points, &stretch);
    move_keypoints(points, &stretch);
}

void feed_points_warp(feed_points *points, const feed_homography *forward, int height, int width)
{
    move_boxes(points, forward);
    move_keypoints(points, forward);
    cut(points, height, width, WARP_SLACK);
}

int feed_points_check_mirror(const feed_points *points)
{
    const feed_annotation_opts *names = names_of(points->transform);
    if (points->per_object > 1 && !feed_config_given(&points->transform->config, "flip_pairs"))
        return feed_fail(FEED_ERR_DATA,
                         "a mirror makes a left keypoint a right one; name those of '%s' that swap "
                         "in flip_pairs, as [[1, 2], [3, 4]], or give `flip_pairs: []` if none do",
                         names->keypoints);
    for (size_t i = 0; points->per_object && i < names->flip_pairs.count; i++)
        if ((size_t)names->flip_pairs.items[i] >= points->per_object)
            return feed_fail(FEED_ERR_BAD_ROW,
                             "flip_pairs has keypoint %" PRId64 ", but those of '%s' are 0 to %zu",
                             names->flip_pairs.items[i], names->keypoints, points->per_object - 1);
    return FEED_OK;
}

static void swap_pairs(float *object, size_t numbers, const feed_ints *pairs)
{
    for (size_t i = 0; i < pairs->count; i += 2) {
        float *left = object + pairs->items[i] * numbers, held[3];
        float *right = object + pairs->items[i + 1] * numbers;
        memcpy(held, left, numbers * sizeof *held);
        memcpy(left, right, numbers * sizeof *held);
        memcpy(right, held, numbers * sizeof *held);
    }
}

void feed_points_mirror(feed_points *points, feed_direction direction, int side)
{
    feed_homography mirror = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    mirror.at[direction][direction] = -1;
    mirror.at[direction][2] = side;
    move_boxes(points, &mirror);
    mirror.at[direction][2] = side - 1; /* a keypoint names a pixel, not its edge */
    move_keypoints(points, &mirror);
    for (size_t i = 0; points->per_object && i < points->objects; i++)
        swap_pairs(points->keypoints + i * points->per_object * points->numbers, points->numbers,
                   &names_of(points->transform)->flip_pairs);
}

static int get_masks(const feed_annotated *image, feed_column *column, feed_image *masks)
{
    const feed_value *value = &column->value;
    bool is_text = feed_type_is_string(value->type);
    *masks =
        (feed_image){value->data, image->height, image->width, 1, value->type, .stacked = true};
    if (is_empty_list(value)) {
        masks->type = value->rank == 3 && !is_text ? value->type : FEED_UINT8;
        feed_value none;
        int status = feed_image_allocate(image->work, masks, &none);
        return status ? status : feed_row_put(image->row, column->name, &none);
    }
    if (is_text || value->rank != 3)
        return refuse(image->row, column,
                      "masks of shape [N, H, W]; one map of labels is named in `mask`");
    masks->layers = (size_t)value->shape[0];
    if (value->shape[1] == image->height && value->shape[2] == image->width)
        return FEED_OK;
    return feed_fail(FEED_ERR_BAD_ROW,
                     "the masks '%s' are %s, but their image is %d high and %d wide", column->name,
                     feed_value_describe(value).text, image->height, image->width);
}

int feed_labels_get(const feed_annotated *image, const char *name, int kind, feed_image *labels)
{
    feed_column *column;
    int status = feed_row_need(image->row, name, &column);
    if (status || (status = check_turn(image, column)))
        return status;
    if (kind == FEED_LABELS_MASKS)
        return get_masks(image, column, labels);
    status = feed_image_get_mask(image->row, column, labels);
    if (!status && (labels->height != image->height || labels->width != image->width))
        return feed_fail(FEED_ERR_BAD_ROW,
                         "the mask '%s' is %d high and %d wide, but its image is %d and %d", name,
                         labels->height, labels->width, image->height, image->width);
    return status;
}
