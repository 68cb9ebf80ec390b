/* An image folder: "out/cat/000000017-tabby.jpg". The number keeps names apart and rows in order.
 * Other columns go to metadata.jsonl, in the form that Hugging Face's `imagefolder` reads. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pipeline/base/parallel.h"
#include "pipeline/base/url.h"
#include "pipeline/base/utf8.h"
#include "pipeline/io/file.h"
#include "sources/writers/export/format.h"
#include "sources/writers/export/image_kind.h"
#include "sources/writers/export/json_cells.h"

#define METADATA "metadata"

/* Each file waits for the disk or the server, so several are written at once. */
enum { FILES_AT_ONCE = 64, THREADS = 8, LONGEST_STEM = 100, LONGEST_CLASS = 255 };

/* In a load's bytes. Its name in the folder follows, with a zero byte, and then the image. */
typedef struct {
    size_t name_size, size;
    bool has_more; /* its row has columns that only the metadata can hold */
} image_head;

typedef struct {
    feed_text made;  /* the folders that were not there, each with its zero byte */
    feed_text lines; /* of metadata, held back until a row needs it */
    bool needs_metadata, has_metadata, committed;
    size_t metadata; /* among the drafts */
} folder_state;

typedef struct {
    const feed_records_notes *place;
    const char *root, *folder;
} search;

static bool is_another_ranks(const char *name, const feed_records_notes *place)
{
    name += strncmp(name, METADATA "-", sizeof METADATA) ? 0 : sizeof METADATA;
    if (*name != 'r' || strspn(name + 1, "0123456789") < strlen("00000"))
        return false;
    uint64_t rank = strtoull(name + 1, NULL, 10);
    return rank != place->rank && rank < place->ranks;
}

/* Nothing tells an earlier export from somebody's photos, so no folder is ever replaced. */
static int refuse_entry(const char *name, const feed_path_info *info, void *user)
{
    const search *in = user;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s/", in->folder, name);
    if (*name == '.' || is_another_ranks(name, in->place))
        return FEED_OK;
    if (info->kind == FEED_PATH_FOLDER && in->folder == in->root)
        return feed_folder_list(NULL, path, refuse_entry, &(search){in->place, in->root, path});
    return feed_fail(FEED_ERR_INVALID,
                     "%s holds %s%s already; write to a new folder, or empty this one first",
                     in->root, in->folder + strlen(in->root), name);
}

static int open_folder(feed_export *job)
{
    const feed_writer *writer = &job->writer;
    const feed_classes *classes = &writer->place.classes;
    if (writer->place.sharded)
        return feed_fail(FEED_ERR_INVALID, "an image folder has no shards; for those, write .tar");
    if (classes->names.count && classes->column && !feed_export_classes(job).names.count)
        return feed_fail(
            FEED_ERR_INVALID,
            "%s may have changed the labels, so their folders' names are not known; "
            "give them as classes (in Python, classes=data.classes if they still hold)",
            classes->changed_by);
    feed_path_info info;
    int status = feed_path_look(NULL, writer->path, &info);
    if (status || !info.kind)
        return status;
    return feed_folder_list(NULL, writer->path, refuse_entry,
                            &(search){&writer->place, writer->path, writer->path});
}

/* Only an empty folder can be removed, and the later ones lie in the first. */
static void close_folder(feed_export *job)
{
    folder_state *state = job->state;
    const feed_text *made = &state->made;
    for (size_t at = 0; !state->committed && at < made->size; at += strlen(made->data + at) + 1)
        rmdir(made->data + at);
    if (!state->committed && made->size)
        rmdir(made->data);
    feed_text_free(&state->made);
    feed_text_free(&state->lines);
}

static bool is_unfit(char letter)
{
    return letter == '/' || (unsigned char)letter < ' ' || letter == '\x7f';
}

static int add_class_name(feed_text *name, const char *text, size_t size)
{
    bool good = size && size <= LONGEST_CLASS && *text != '.';
    for (size_t i = 0; good && i < size; i++)
        good = !is_unfit(text[i]);
    if (!good)
        return feed_fail(FEED_ERR_DATA,
                         "the class '%.*s' cannot be a folder's name; give others as classes, or "
                         "write .parquet",
                         (int)FEED_MIN(size, LONGEST_CLASS), text);
    feed_text_append(name, text, size);
    return FEED_OK;
}

static bool names_a_class(const feed_cell *label)
{
    const feed_value *value = &label->value;
    return !value->rank && !label->is_json && value->type != FEED_BYTES &&
           !feed_type_is_real(value->type);
}

static int add_class(feed_text *name, const feed_value *label, const feed_texts *classes)
{
    if (label->type == FEED_TEXT)
        return add_class_name(name, label->data, label->size);
    if (!classes->count) {
        feed_json_add_number(name, label, 0);
        return FEED_OK;
    }
    int64_t number = feed_value_int(label, 0);
    if (number < 0 || (uint64_t)number >= classes->count)
        return feed_fail(FEED_ERR_DATA, "its label is %" PRId64 ", and there are %zu classes",
                         number, classes->count);
    return add_class_name(name, classes->items[number], strlen(classes->items[number]));
}

static void add_printable(feed_text *name, const char *at, const char *end)
{
    for (; at < end; at++)
        feed_text_append(name, is_unfit(*at) ? "_" : at, 1);
}

/* Adds what is left of the file's old name, and the extension of what it holds now. */
static int add_ending(feed_text *name, const feed_value *image, const feed_value *path)
{
    const char *extension = feed_image_extension(image->data, image->size), *dot = NULL,
               *end = NULL;
    if (path) {
        const char *slash = memrchr(path->data, '/', path->size);
        const char *base = slash ? slash + 1 : path->data;
        end = (const char *)path->data + path->size;
        dot = memrchr(base, '.', (size_t)(end - base));
        size_t size = FEED_MIN((size_t)((dot ? dot : end) - base), LONGEST_STEM);
        feed_text_append(name, "-", 1);
        add_printable(name, base, base + feed_utf8_valid_prefix(base, size));
    }
    if (extension)
        feed_text_add(name, ".%s", extension);
    else if (dot)
        add_printable(name, dot, end);
    else
        return feed_fail(FEED_ERR_DATA, "its bytes are no image file; write .tar or .parquet");
    return FEED_OK;
}

/* The cells that the file and its name stand for. Those that it has none for are past the table. */
typedef struct {
    feed_cell image, label, path;
} own_cells;

static int name_image(feed_encoder *encoder, feed_slice row, own_cells *own)
{
    feed_table_columns columns = encoder->columns;
    feed_classes classes = feed_export_classes(encoder->job);
    const char *column = encoder->job->opts->column ? encoder->job->opts->column : "image";
    feed_text *name = &encoder->spare;
    name->size = 0;
    if (!feed_cell_find(row, columns, column, &own->image))
        return feed_fail(FEED_ERR_DATA, "it has no column '%s'; name that of the images as column",
                         column);
    if (own->image.value.type != FEED_BYTES || own->image.value.rank)
        return feed_fail(FEED_ERR_DATA,
                         "column '%s' is %s, and not a file's bytes; add encode_image", column,
                         feed_value_describe(&own->image.value).text);
    int status = FEED_OK;
    if (feed_cell_find(row, columns, classes.column ? classes.column : "label", &own->label) &&
        names_a_class(&own->label)) {
        status = add_class(name, &own->label.value, &classes.names);
        feed_text_append(name, "/", 1);
    } else {
        own->label.column = columns.count;
    }
    bool named = feed_cell_find(row, columns, "path", &own->path) &&
                 own->path.value.type == FEED_TEXT && !own->path.value.rank;
    own->path.column = named ? own->path.column : columns.count;
    feed_encoder_name_row(encoder, name);
    if (!status)
        status = add_ending(name, &own->image.value, named ? &own->path.value : NULL);
    return status || !name->failed ? status : feed_fail_nomem();
}

static int encode_image(feed_encoder *encoder, feed_slice row)
{
    own_cells own;
    int status = name_image(encoder, row, &own);
    if (status)
        return status;
    const feed_text *name = &encoder->spare;
    image_head head = {name->size + 1, own.image.value.size};
    feed_text_add(&encoder->notes, "{\"file_name\":");
    feed_json_add_string(&encoder->notes, name->data, name->size);
    for (feed_cell cell; !status && feed_cell_next(&row, &cell);) {
        const char *column = encoder->columns.items[cell.column].name;
        if (cell.column == own.image.column)
            continue;
        head.has_more |= cell.column != own.label.column && cell.column != own.path.column;
        status =
            strcmp(column, "file_name")
                ? feed_json_add_member(&encoder->notes, column, &cell, encoder->job->opts->bytes)
                : feed_fail(FEED_ERR_DATA, "the metadata needs the name file_name for the "
                                           "new file; rename that column");
    }
    feed_text_append(&encoder->notes, "}\n", 2);
    feed_text_append(&encoder->out, (const char *)&head, sizeof head);
    feed_text_append(&encoder->out, name->data, head.name_size);
    feed_text_append(&encoder->out, own.image.value.data, head.size);
    return status;
}

static int make_folder(folder_state *state, const char *path, size_t size)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)size, path);
    if (feed_url_scheme_size(folder))
        return FEED_OK;
    if (mkdir(folder, 0777))
        return errno == EEXIST ? FEED_OK : feed_fail_errno(errno, "cannot make %s", folder);
    feed_text_append(&state->made, folder, strlen(folder) + 1);
    return state->made.failed ? feed_fail_nomem() : FEED_OK;
}

static int open_file(feed_export *job, const char *name)
{
    feed_text path = {0};
    feed_text_add(&path, "%s%s", job->writer.path, name);
    int status = path.failed ? feed_fail_nomem()
                             : make_folder(job->state, path.data,
                                           (size_t)(strrchr(path.data, '/') + 1 - path.data));
    if (!status)
        status = feed_drafts_open(&job->writer.drafts, path.data);
    feed_text_free(&path);
    return status;
}

typedef struct {
    feed_new_file *files;
    feed_slice images[FILES_AT_ONCE];
} round_of_files;

static int write_image(size_t index, void *user)
{
    const round_of_files *all = user;
    feed_slice image = all->images[index];
    int status = feed_new_file_write(&all->files[index], image.at, feed_slice_size(image));
    return status ? status : feed_new_file_finish(&all->files[index]);
}

static int store_round(feed_export *job, feed_slice *rest)
{
    feed_drafts *drafts = &job->writer.drafts;
    round_of_files all;
    size_t count = 0;
    for (; count < FILES_AT_ONCE && rest->at < rest->end; count++) {
        image_head head;
        memcpy(&head, rest->at, sizeof head);
        const char *name = rest->at + sizeof head;
        all.images[count] = feed_slice_of(name + head.name_size, head.size);
        rest->at = all.images[count].end;
        ((folder_state *)job->state)->needs_metadata |= head.has_more;
        drafts->bytes += (int64_t)head.size;
        int status = open_file(job, name);
        if (status)
            return status;
    }
    all.files = drafts->files + drafts->count - count;
    return feed_run_in_parallel(&(feed_tasks){write_image, &all, count, THREADS, "writing images"});
}

static int store_metadata(feed_export *job, feed_slice lines)
{
    folder_state *state = job->state;
    feed_drafts *drafts = &job->writer.drafts;
    feed_text_append(&state->lines, lines.at, feed_slice_size(lines));
    if (state->lines.failed || !state->needs_metadata)
        return state->lines.failed ? feed_fail_nomem() : FEED_OK;
    if (!state->has_metadata) {
        char name[sizeof METADATA + sizeof(feed_shard_ending)];
        snprintf(name, sizeof name, METADATA "%s",
                 feed_shard_ending_of(&job->writer.place, 0, ".jsonl").text);
        state->has_metadata = true;
        state->metadata = drafts->count;
        int status = open_file(job, name);
        if (status)
            return status;
    }
    size_t size = state->lines.size;
    drafts->bytes += (int64_t)size;
    state->lines.size = 0;
    return feed_new_file_write(&drafts->files[state->metadata], state->lines.data, size);
}

static int store_images(feed_export *job, const feed_blocks *blocks)
{
    int status = make_folder(job->state, job->writer.path, strlen(job->writer.path));
    for (feed_slice rest = blocks->bytes; !status && rest.at < rest.end;)
        status = store_round(job, &rest);
    return status ? status : store_metadata(job, blocks->notes);
}

static int commit_images(feed_export *job)
{
    folder_state *state = job->state;
    feed_drafts *drafts = &job->writer.drafts;
    int status =
        state->has_metadata ? feed_new_file_finish(&drafts->files[state->metadata]) : FEED_OK;
    if (!status)
        status = feed_drafts_commit(drafts, THREADS);
    /* A part of the images would pass for all. Nothing was there before, so nothing is lost. */
    state->committed = !status;
    feed_failure failure;
    feed_failure_catch(&failure, status);
    for (size_t i = 0; status && i < drafts->count; i++)
        feed_file_remove(drafts->paths[i]);
    return feed_failure_raise(&failure);
}

const feed_export_format feed_export_folder = {
    .suffix = "/",
    .state_size = sizeof(folder_state),
    .open = open_folder,
    .close = close_folder,
    .encode_row = encode_image,
    .store = store_images,
    .commit = commit_images,
};
