/* Images with their objects, from a file in COCO's format. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/graph/source.h"
#include "pipeline/io/file.h"
#include "pipeline/io/path.h"
#include "pipeline/row/row_file.h"
#include "pipeline/row/stated_size.h"
#include "sources/coco/annotations.h"
#include "sources/coco/shapes.h"

enum { UNLISTED_ERROR, UNLISTED_SKIP };
enum { LARGEST_NAMED_ID = UINT16_MAX, MOST_BYTES = 1 << 30 };

typedef struct {
    feed_source_opts source;
    const char *annotations, *images;
    bool masks, keypoints, crowds, contiguous;
    feed_texts classes;
    int unlisted;
    const char *encoding;
} coco_opts;

static const char *const unlisted_names[] = {"error", "skip", NULL};

static const feed_option coco_options[] = {
    {FEED_OPTION(coco_opts, annotations, PATH, "the JSON file"), .required = true},
    {FEED_OPTION(coco_opts, images, PATH,
                 "the folder where each file_name starts; by default, that of the JSON file")},
    {FEED_OPTION(coco_opts, masks, BOOL, "draw each object, in the column masks (uint8 N x H x W)"),
     .def = "false"},
    {FEED_OPTION(coco_opts, keypoints, BOOL,
                 "add the column keypoints (float32 N x K x 3: x, y and visibility)"),
     .def = "false"},
    {FEED_OPTION(coco_opts, crowds, BOOL, "keep the objects that are marked iscrowd"),
     .def = "true"},
    {FEED_OPTION(coco_opts, contiguous, BOOL,
                 "label the categories from 0 in the order of their ids, and not with those ids"),
     .def = "false"},
    {FEED_OPTION(coco_opts, classes, TEXTS, "the category names in the order of their labels")},
    {FEED_OPTION(coco_opts, unlisted, CHOICE,
                 "what to do with an object whose category is not in classes, or whose image is "
                 "not in the file"),
     .def = "error", .choices = unlisted_names},
    {FEED_OPTION(coco_opts, encoding, TEXT, "the JSON file's encoding, such as utf-16 or cp1252"),
     .def = "utf-8"},
    FEED_FILE_SOURCE_OPTIONS,
    {0},
};

typedef struct {
    feed_coco coco;
    char *root;      /* absolute, and with a slash at its end */
    int64_t *places; /* of each category in the option `classes`; -1 for one that is not there */
    feed_texts classes;
    char (*gap_names)[sizeof "unused_65535"];
} coco_state;

static int find_root(const feed_dataset *source, char **root)
{
    const coco_opts *opts = feed_dataset_opts(source);
    if (!opts->images) {
        int status = feed_path_absolute(opts->annotations, root);
        if (!status)
            strrchr(*root, '/')[1] = '\0';
        return status;
    }
    feed_path_info info;
    int status = feed_path_absolute_folder(opts->images, root);
    if (status || (status = feed_path_look(source->store, *root, &info)))
        return status;
    return info.kind ? FEED_OK : feed_fail_errno(ENOENT, "images: cannot open %s", opts->images);
}

static char *name_of(const feed_coco *coco, size_t category)
{
    return coco->strings.data + coco->categories[category].name;
}

static int place_categories(const coco_opts *opts, coco_state *state)
{
    const feed_coco *coco = &state->coco;
    if (!coco->category_count)
        return feed_fail(FEED_ERR_DATA, "classes: %s lists no categories", opts->annotations);
    if (!(state->places = calloc(coco->category_count, sizeof *state->places)))
        return feed_fail_nomem();
    for (size_t i = 0; i < coco->category_count; i++) {
        state->places[i] = -1;
        for (size_t k = 0; k < opts->classes.count; k++) {
            if (strcmp(opts->classes.items[k], name_of(coco, i)) != 0)
                continue;
            if (state->places[i] >= 0)
                return feed_fail(FEED_ERR_INVALID, "class '%s' is given twice", name_of(coco, i));
            state->places[i] = (int64_t)k;
        }
        if (state->places[i] < 0 && coco->categories[i].used && opts->unlisted == UNLISTED_ERROR)
            return feed_fail(FEED_ERR_DATA,
                             "the category '%s' is not in classes; add it, or set unlisted: skip",
                             name_of(coco, i));
    }
    return FEED_OK;
}

/* Each gap has a name of its own, since lists of classes are matched by name. */
static int name_labels(const coco_opts *opts, coco_state *state)
{
    const feed_coco *coco = &state->coco;
    if (!coco->category_count)
        return opts->contiguous ? feed_fail(FEED_ERR_DATA, "contiguous: %s lists no categories",
                                            opts->annotations)
                                : FEED_OK;
    int64_t least = coco->categories->id, most = coco->categories[coco->category_count - 1].id;
    if (!opts->contiguous && (least < 0 || most > LARGEST_NAMED_ID))
        return feed_fail(FEED_ERR_DATA,
                         "%s has the category id %" PRId64 ", which makes no label; set "
                         "contiguous: true, or give classes",
                         opts->annotations, least < 0 ? least : most);
    size_t count = opts->contiguous ? coco->category_count : (size_t)most + 1;
    state->classes = (feed_texts){calloc(count, sizeof(char *)), count};
    state->gap_names = calloc(count - coco->category_count + 1, sizeof *state->gap_names);
    if (!state->classes.items || !state->gap_names)
        return feed_fail_nomem();
    for (size_t label = 0, next = 0; label < count; label++) {
        char *gap = state->gap_names[label - next];
        bool is_gap = !opts->contiguous && coco->categories[next].id != (int64_t)label;
        if (is_gap)
            snprintf(gap, sizeof *state->gap_names, "unused_%u", (unsigned)(uint16_t)label);
        state->classes.items[label] = is_gap ? gap : name_of(coco, next++);
    }
    return FEED_OK;
}

static uint64_t coco_key(const feed_dataset *source, uint64_t index)
{
    const feed_coco *coco = &((const coco_state *)source->state)->coco;
    return feed_hash_string(0, coco->strings.data + coco->images[index].name);
}

static int coco_init(feed_dataset *source)
{
    const coco_opts *opts = feed_dataset_opts(source);
    coco_state *state = source->state;
    if (opts->contiguous && opts->classes.count)
        return feed_fail(FEED_ERR_INVALID, "classes gives the labels, so leave out contiguous");
    state->coco = (feed_coco){opts->masks, opts->keypoints, opts->unlisted == UNLISTED_SKIP};
    int status = find_root(source, &state->root);
    if (status ||
        (status = feed_coco_read(&state->coco, source->store, opts->annotations, opts->encoding)) ||
        (status = (opts->classes.count ? place_categories : name_labels)(opts, state)))
        return status;
    source->records = (int64_t)state->coco.image_count;
    source->classes =
        (feed_classes){opts->classes.count ? opts->classes : state->classes, "labels"};
    for (size_t i = 0; i < state->coco.image_count; i++)
        source->identity = feed_mix(source->identity, coco_key(source, i));
    return FEED_OK;
}

static void coco_deinit(feed_dataset *source)
{
    coco_state *state = source->state;
    feed_coco_free(&state->coco);
    free(state->root);
    free(state->places);
    free((void *)state->classes.items);
    free(state->gap_names);
}

static const feed_coco_object *object_of(const feed_coco *coco, const feed_coco_image *image,
                                         size_t index)
{
    return &coco->objects[coco->order[image->first + index]];
}

/* Sets *kept to false for an object that the options leave out. */
static int find_label(const feed_dataset *source, const feed_coco_object *object, int64_t *label,
                      bool *kept)
{
    const coco_opts *opts = feed_dataset_opts(source);
    const coco_state *state = source->state;
    const feed_coco *coco = &state->coco;
    const feed_coco_category *category = feed_coco_find_category(coco, object->category);
    ptrdiff_t index = category ? category - coco->categories : 0;
    *label = state->places ? state->places[index] : opts->contiguous ? index : object->category;
    *kept = (opts->crowds || !object->crowd) && (!category || *label >= 0);
    if (*kept && object->faulty)
        return feed_fail(FEED_ERR_BAD_ROW, "%s", coco->details.data + object->details);
    if (*kept && !category && coco->category_count)
        return feed_fail(FEED_ERR_BAD_ROW,
                         "an object has the category_id %" PRId64 ", which categories lacks",
                         object->category);
    return FEED_OK;
}

/* Where a row's objects go. The last two are NULL unless they are wanted. */
typedef struct {
    float *boxes;
    int64_t *labels, *crowds;
    float *keypoints;
    uint8_t *masks;
} object_columns;

/* Of zeros. `pointer` is the address of a pointer, which gets the data. */
static int put_tensor(feed_row *row, const char *name, feed_type type, int rank,
                      const int64_t *shape, void *pointer, feed_work *work)
{
    feed_value value;
    int status = feed_value_shape(&value, type, rank, shape);
    if (!status && value.size > MOST_BYTES)
        return feed_fail(FEED_ERR_BAD_ROW, "its %s would be %s, and the limit is 1 GiB", name,
                         feed_value_describe(&value).text);
    if (status || (status = feed_work_allocate(work, &value)))
        return status;
    memset(value.data, 0, value.size);
    memcpy(pointer, (const void *)&value.data, sizeof value.data);
    return feed_row_put(row, name, &value);
}

static int put_columns(const feed_coco *coco, const feed_coco_image *image, int64_t count,
                       feed_row *row, object_columns *to, feed_work *work)
{
    int status = put_tensor(row, "boxes", FEED_FLOAT32, 2, (int64_t[]){count, 4}, &to->boxes, work);
    if (!status)
        status = put_tensor(row, "labels", FEED_INT64, 1, &count, &to->labels, work);
    if (!status)
        status = put_tensor(row, "iscrowd", FEED_INT64, 1, &count, &to->crowds, work);
    if (!status && coco->wants_keypoints)
        status = put_tensor(row, "keypoints", FEED_FLOAT32, 3,
                            (int64_t[]){count, coco->keypoints, 3}, &to->keypoints, work);
    if (status || !coco->wants_shapes)
        return status;
    if (!image->height || !image->width)
        return feed_fail(FEED_ERR_BAD_ROW, "the file gives no height and width, which masks needs");
    return put_tensor(row, "masks", FEED_UINT8, 3, (int64_t[]){count, image->height, image->width},
                      &to->masks, work);
}

/* Those that an object lacks stay zeros, which is how COCO writes a point that is not marked. */
static int copy_keypoints(const feed_coco *coco, const feed_coco_object *object, const char **at,
                          float *to)
{
    uint32_t count;
    memcpy(&count, *at, sizeof count);
    const feed_coco_category *category = feed_coco_find_category(coco, object->category);
    if (count && category && category->keypoints && count != category->keypoints)
        return feed_fail(FEED_ERR_BAD_ROW,
                         "an object has %" PRIu32 " keypoints, and its category names %" PRId64,
                         count, category->keypoints);
    memcpy(to, *at + sizeof count, sizeof(float[3]) * count);
    *at += sizeof count + sizeof(float[3]) * count;
    return FEED_OK;
}

static int write_object(const feed_coco *coco, const feed_coco_image *image,
                        const feed_coco_object *object, const object_columns *to, int64_t place)
{
    memcpy(to->boxes + 4 * place, object->box, sizeof object->box);
    to->crowds[place] = object->crowd;
    const char *details = feed_text_get(&coco->details) + object->details;
    int status = FEED_OK;
    if (to->keypoints)
        status =
            copy_keypoints(coco, object, &details, to->keypoints + place * coco->keypoints * 3);
    if (status || !to->masks)
        return status;
    uint8_t *mask = to->masks + place * image->height * image->width;
    return feed_coco_shape_draw(details, (feed_coco_mask){mask, image->height, image->width});
}

static int put_objects(const feed_dataset *source, const feed_coco_image *image, feed_row *row,
                       feed_work *work)
{
    const feed_coco *coco = &((const coco_state *)source->state)->coco;
    int64_t count = 0, label;
    bool kept;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < image->count; i++, count += kept)
        status = find_label(source, object_of(coco, image, i), &label, &kept);
    object_columns to = {0};
    if (!status)
        status = put_columns(coco, image, count, row, &to, work);
    for (int64_t i = 0, place = 0; !status && place < count; i++) {
        const feed_coco_object *object = object_of(coco, image, (size_t)i);
        if ((status = find_label(source, object, &label, &kept)) || !kept)
            continue;
        to.labels[place] = label;
        status = write_object(coco, image, object, &to, place++);
    }
    return status;
}

static int write_path(const coco_state *state, size_t index, char path[PATH_MAX])
{
    const char *name = state->coco.strings.data + state->coco.images[index].name;
    return feed_path_join(*name == '/' ? "" : state->root, name, path);
}

static int put_image(const feed_dataset *source, const char *path, feed_row *row, feed_work *work)
{
    const coco_opts *opts = source->config.values;
    int status = feed_row_put_file(row, "image", source->store, path, work);
    if (status != FEED_ERR_BAD_ROW || opts->images)
        return status;
    return feed_fail_by(FEED_FAULT_FILE, status,
                        "%s; if the images are in another folder, name it as `images`",
                        feed_error_message());
}

static int coco_read(const feed_dataset *source, feed_row *row, feed_work *work)
{
    const coco_state *state = source->state;
    const feed_coco_image *image = &state->coco.images[row->origin.record];
    const char *text_id = state->coco.strings.data + image->text_id;
    char path[PATH_MAX];
    int status = write_path(state, row->origin.record, path);
    if (status || (status = put_image(source, path, row, work)) ||
        (status = put_objects(source, image, row, work)))
        return status;
    status = state->coco.text_ids
                 ? feed_row_put_string(row, "image_id", FEED_TEXT, text_id, strlen(text_id), work)
                 : feed_row_put_int(row, "image_id", image->id, work);
    return status ? status
                  : feed_row_put_stated_size(row, "image", image->height, image->width, work);
}

static const char *coco_file(const feed_dataset *source, size_t index, char room[PATH_MAX])
{
    const coco_state *state = source->state;
    if (index >= state->coco.image_count)
        return NULL;
    return write_path(state, index, room) ? "" : room;
}

static void coco_describe(const feed_dataset *source, const feed_row *row, feed_text *out)
{
    const feed_coco *coco = &((const coco_state *)source->state)->coco;
    feed_text_add_printable(out, ((const coco_opts *)feed_dataset_opts(source))->annotations);
    feed_text_add(out, ", image ");
    feed_text_add_printable(out, coco->strings.data + coco->images[row->origin.record].name);
}

const feed_dataset_def feed_source_coco = {
    .entry = {FEED_KIND_SOURCE, "coco",
              "Images with their objects, from a file in COCO's format: the columns image (bytes), "
              "boxes (float32 N x 4: x1, y1, x2, y2), labels, iscrowd, image_id, original_height "
              "and original_width.",
              .options = coco_options, .options_size = sizeof(coco_opts)},
    .traits = FEED_GIVES_IMAGES,
    .state_size = sizeof(coco_state),
    .init = coco_init,
    .deinit = coco_deinit,
    .source = &(const feed_source_ops){.read = coco_read,
                                       .describe = coco_describe,
                                       .file = coco_file,
                                       .key = coco_key,
                                       .whole_files = true},
};
