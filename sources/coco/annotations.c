#include "sources/coco/annotations.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/random.h"
#include "pipeline/base/utf8.h"
#include "sources/coco/document.h"
#include "sources/coco/shapes.h"

enum { MOST_KEYPOINTS = 1 << 16, LONGEST_SHOWN = 60 };

static int fail_member(const char *name, const feed_json_value *value, const char *expected)
{
    if (!value->text)
        return feed_fail(FEED_ERR_BAD_ROW, "it has no %s", name);
    return feed_fail(FEED_ERR_BAD_ROW, "its %s is %.*s, and must be %s", name,
                     (int)FEED_MIN(value->size, LONGEST_SHOWN), value->text, expected);
}

static bool is_string(const feed_json_value *value)
{
    return value->text && *value->text == '"';
}

static int read_whole(const char *name, const feed_json_value *value, feed_type type, void *number)
{
    if (feed_json_is_numbers(value, 0)) {
        feed_json json = feed_json_inside(value);
        if (!feed_json_next_number(&json, type, number))
            return FEED_OK;
    }
    return fail_member(name, value, "a whole number");
}

/* Adds it to `strings`, with a terminator. */
static int read_string(const char *name, const feed_json_value *value, feed_text *strings,
                       size_t *at)
{
    if (!is_string(value))
        return fail_member(name, value, "text");
    size_t size;
    *at = strings->size;
    feed_text_append(strings, value->text, value->size); /* as room */
    char *text = strings->failed ? NULL : strings->data + *at;
    int status = text ? feed_json_unescape(value, text, &size) : feed_fail_nomem();
    if (status)
        return status;
    if (memchr(text, 0, size) || feed_utf8_valid_prefix(text, size) < size)
        return feed_fail(
            FEED_ERR_BAD_ROW,
            "its %s is not UTF-8 text; name the file's encoding, as in encoding: cp1252", name);
    text[size] = '\0';
    feed_text_cut(strings, *at + size + 1);
    return FEED_OK;
}

/* One that is text is added to `strings`. */
static int read_image_id(const char *name, const feed_json_value *value, feed_text *strings,
                         int64_t *id)
{
    if (!is_string(value))
        return read_whole(name, value, FEED_INT64, id);
    size_t at;
    int status = read_string(name, value, strings, &at);
    if (!status)
        *id = (int64_t)feed_hash_string(0, strings->data + at);
    return status;
}

static int read_side(const char *name, const feed_json_value *value, int32_t *side)
{
    int status = value->text ? read_whole(name, value, FEED_INT32, side) : FEED_OK;
    return status || *side >= 0 ? status : fail_member(name, value, "a count of pixels");
}

static int read_item(feed_json *item, const char *const *names, feed_json_value *values)
{
    int status = feed_json_members(item, names, values);
    return status ? status : feed_json_finish(item);
}

static int add_image(void *user, feed_json *item)
{
    enum { ID, NAME, HEIGHT, WIDTH, MEMBERS };
    static const char *const names[] = {"id", "file_name", "height", "width", NULL};
    feed_coco *coco = user;
    feed_json_value values[MEMBERS];
    feed_coco_image image = {.text_id = coco->strings.size};
    int status = read_item(item, names, values);
    if (status || (status = read_image_id(names[ID], &values[ID], &coco->strings, &image.id)) ||
        (status = read_string(names[NAME], &values[NAME], &coco->strings, &image.name)) ||
        (status = read_side(names[HEIGHT], &values[HEIGHT], &image.height)) ||
        (status = read_side(names[WIDTH], &values[WIDTH], &image.width)) ||
        (status = FEED_RESERVE(coco->images, coco->image_capacity, coco->image_count + 1)))
        return status;
    coco->images[coco->image_count++] = image;
    coco->text_ids += is_string(&values[ID]);
    if (coco->text_ids && coco->text_ids != coco->image_count)
        return feed_fail(FEED_ERR_DATA, "some images have a number as their id, and some text");
    return FEED_OK;
}

static int64_t count_items(const feed_json_value *list)
{
    return list->text && *list->text == '[' ? list->shape[0] : 0;
}

static int add_category(void *user, feed_json *item)
{
    enum { ID, NAME, KEYPOINTS, MEMBERS };
    static const char *const names[] = {"id", "name", "keypoints", NULL};
    feed_coco *coco = user;
    feed_json_value values[MEMBERS];
    feed_coco_category category = {0};
    int status = read_item(item, names, values);
    if (status || (status = read_whole(names[ID], &values[ID], FEED_INT64, &category.id)) ||
        (status = read_string(names[NAME], &values[NAME], &coco->strings, &category.name)) ||
        (status =
             FEED_RESERVE(coco->categories, coco->category_capacity, coco->category_count + 1)))
        return status;
    category.keypoints = FEED_MIN(count_items(&values[KEYPOINTS]), MOST_KEYPOINTS);
    coco->keypoints = FEED_MAX(coco->keypoints, category.keypoints);
    coco->categories[coco->category_count++] = category;
    return FEED_OK;
}

static int read_box(const feed_json_value *value, float corners[4])
{
    bool fits = feed_json_is_numbers(value, 1) && value->shape[0] == 4;
    feed_json numbers = fits ? feed_json_inside(value) : (feed_json){0};
    double box[4];
    for (int i = 0; fits && i < 4; i++) {
        fits = !feed_json_next_number(&numbers, FEED_FLOAT64, &box[i]) && fabs(box[i]) < 1e30 &&
               (i < 2 || box[i] >= 0);
        corners[i] = fits ? (float)(i < 2 ? box[i] : box[i - 2] + box[i]) : 0;
    }
    return fits ? FEED_OK
                : fail_member("bbox", value, "[x, y, width, height], with no side below 0");
}

static int read_crowd(const feed_json_value *value, feed_coco_object *object)
{
    bool crowd = value->text && *value->text == 't';
    if (value->text && (value->kinds != FEED_JSON_BOOL || value->rank) &&
        read_whole("iscrowd", value, FEED_BOOL, &crowd))
        return fail_member("iscrowd", value, "0 or 1");
    object->crowd = crowd;
    return FEED_OK;
}

static int keep_keypoints(feed_coco *coco, const feed_json_value *value)
{
    int64_t numbers = count_items(value);
    if (value->text &&
        (!feed_json_is_numbers(value, 1) || numbers % 3 || numbers / 3 > MOST_KEYPOINTS))
        return fail_member("keypoints", value, "a list of x, y and visibility in turn");
    uint32_t count = (uint32_t)(numbers / 3);
    feed_text_append(&coco->details, (const char *)&count, sizeof count);
    coco->keypoints = FEED_MAX(coco->keypoints, count);
    feed_json json = count ? feed_json_inside(value) : (feed_json){0};
    for (float number; numbers--;) {
        int status = feed_json_next_number(&json, FEED_FLOAT32, &number);
        if (status)
            return feed_fail_at(status, "keypoints");
        feed_text_append(&coco->details, (const char *)&number, sizeof number);
    }
    return FEED_OK;
}

static void keep_fault(feed_coco *coco, feed_coco_object *object, const feed_json_value *id)
{
    object->faulty = true;
    feed_text_cut(&coco->details, object->details);
    if (id->text)
        feed_text_add(&coco->details, "the annotation with id %.*s",
                      (int)FEED_MIN(id->size, LONGEST_SHOWN), id->text);
    else
        feed_text_add(&coco->details, "annotations[%zu]", coco->object_count);
    feed_text_add(&coco->details, ": %s", feed_error_message());
    feed_text_append(&coco->details, "", 1);
}

static int add_object(void *user, feed_json *item)
{
    enum { ID, IMAGE, CATEGORY, BOX, CROWD, KEYPOINTS, SHAPE, MEMBERS };
    static const char *const names[] = {"id",      "image_id",  "category_id",  "bbox",
                                        "iscrowd", "keypoints", "segmentation", NULL};
    feed_coco *coco = user;
    feed_json_value values[MEMBERS];
    feed_coco_object object = {.details = coco->details.size};
    size_t strings = coco->strings.size;
    int status = coco->object_count < UINT32_MAX
                     ? read_item(item, names, values)
                     : feed_fail(FEED_ERR_DATA, "a file has fewer than 2^32 annotations");
    if (status ||
        (status = read_image_id(names[IMAGE], &values[IMAGE], &coco->strings, &object.image)) ||
        (status = FEED_RESERVE(coco->objects, coco->object_capacity, coco->object_count + 1)))
        return status;
    feed_text_cut(&coco->strings, strings);

    if (!(status = read_box(&values[BOX], object.box)) &&
        !(status = read_whole(names[CATEGORY], &values[CATEGORY], FEED_INT64, &object.category)))
        status = read_crowd(&values[CROWD], &object);
    if (!status && coco->wants_keypoints)
        status = keep_keypoints(coco, &values[KEYPOINTS]);
    if (!status && coco->wants_shapes)
        status = feed_coco_shape_keep(&values[SHAPE], &coco->details);
    if (status == FEED_ERR_BAD_ROW)
        keep_fault(coco, &object, &values[ID]);
    else if (status)
        return status;
    coco->objects[coco->object_count++] = object;
    return coco->details.failed ? feed_fail_nomem() : FEED_OK;
}

/* For any struct that begins with its id. */
static int by_id(const void *a, const void *b)
{
    int64_t one = *(const int64_t *)a, other = *(const int64_t *)b;
    return (one > other) - (one < other);
}

feed_coco_category *feed_coco_find_category(const feed_coco *coco, int64_t id)
{
    return coco->category_count ? bsearch(&id, coco->categories, coco->category_count,
                                          sizeof *coco->categories, by_id)
                                : NULL;
}

static int sort_categories(feed_coco *coco)
{
    feed_coco_category *all = coco->categories;
    if (coco->category_count)
        qsort(all, coco->category_count, sizeof *all, by_id);
    for (size_t i = 1; i < coco->category_count; i++)
        if (all[i].id == all[i - 1].id)
            return feed_fail(
                FEED_ERR_DATA, "the categories '%s' and '%s' both have the id %" PRId64,
                coco->strings.data + all[i - 1].name, coco->strings.data + all[i].name, all[i].id);
    return FEED_OK;
}

typedef struct {
    int64_t id;
    feed_coco_image *image;
} image_key;

static int sort_images(const feed_coco *coco, image_key *keys)
{
    for (size_t i = 0; i < coco->image_count; i++)
        keys[i] = (image_key){coco->images[i].id, &coco->images[i]};
    qsort(keys, coco->image_count, sizeof *keys, by_id);
    for (size_t i = 1; i < coco->image_count; i++)
        if (keys[i].id == keys[i - 1].id)
            return feed_fail(FEED_ERR_DATA,
                             "the images %s and %s have one id, so nothing says whose its objects "
                             "are; to join files, read each by itself and use concat",
                             coco->strings.data + keys[i - 1].image->name,
                             coco->strings.data + keys[i].image->name);
    return FEED_OK;
}

/* Turns each object's `image` from an id into a place, or -1, and counts each image's objects. */
static int find_images(feed_coco *coco, const image_key *keys)
{
    for (size_t i = 0; i < coco->object_count; i++) {
        feed_coco_object *object = &coco->objects[i];
        const image_key *key =
            bsearch(&object->image, keys, coco->image_count, sizeof *keys, by_id);
        if (!key && !coco->skips_unlisted)
            return feed_fail(FEED_ERR_DATA,
                             "annotations[%zu]: no image has its image_id; if images were taken "
                             "out of the file on purpose, set unlisted: skip",
                             i);
        object->image = key ? key->image - coco->images : -1;
        if (!key)
            continue;
        key->image->count++;
        feed_coco_category *category = feed_coco_find_category(coco, object->category);
        if (category && !object->faulty)
            category->used = true;
    }
    return FEED_OK;
}

/* An image's objects keep the file's order. */
static void order_objects(feed_coco *coco)
{
    uint32_t end = 0;
    for (size_t i = 0; i < coco->image_count; i++)
        coco->images[i].first = end += coco->images[i].count;
    for (size_t i = coco->object_count; i-- > 0;)
        if (coco->objects[i].image >= 0)
            coco->order[--coco->images[coco->objects[i].image].first] = (uint32_t)i;
}

static int link_objects(feed_coco *coco)
{
    if (!coco->image_count)
        return feed_fail(FEED_ERR_DATA, "it lists no images; a COCO file is an object with the "
                                        "lists images, annotations and categories");
    if (coco->wants_keypoints && !coco->keypoints)
        return feed_fail(FEED_ERR_DATA, "it has no keypoints; COCO's own are in the files "
                                        "person_keypoints_*.json");
    image_key *keys = calloc(coco->image_count, sizeof *keys);
    coco->order = calloc(coco->object_count + 1, sizeof *coco->order);
    int status = keys && coco->order ? sort_categories(coco) : feed_fail_nomem();
    if (!status && !(status = sort_images(coco, keys)) && !(status = find_images(coco, keys)))
        order_objects(coco);
    free(keys);
    return status;
}

int feed_coco_read(feed_coco *coco, feed_store *store, const char *path, const char *encoding)
{
    static const feed_json_list lists[] = {
        {"images", add_image}, {"annotations", add_object}, {"categories", add_category}, {0}};
    int status = feed_json_document_read(store, path, encoding, lists, coco);
    if (!status && (status = link_objects(coco)))
        feed_error_place("%s", path);
    return status;
}

void feed_coco_free(feed_coco *coco)
{
    free(coco->images);
    free(coco->categories);
    free(coco->objects);
    free(coco->order);
    feed_text_free(&coco->strings);
    feed_text_free(&coco->details);
}
