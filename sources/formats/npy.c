/* NumPy's files: .npy is one array, and .npz a zip archive of several, which are its columns. */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/source.h"
#include "sources/formats/npy_values.h"

#define MOST_ROWS (INT64_C(1) << 48)

enum { MOST_HELD = 256 << 20 };

typedef struct {
    feed_source_opts source;
    feed_texts path, columns;
} npy_opts;

static const feed_option npy_options[] = {
    FEED_PATHS_OPTION(npy_opts),
    {FEED_OPTION(npy_opts, columns, TEXTS, "the arrays or fields to read; without it, all"),
     .min_items = 1},
    FEED_FILE_SOURCE_OPTIONS,
    {0},
};

typedef struct {
    char *name;     /* in the archive, without .npy; NULL for a file by itself */
    feed_path path; /* its own, if it has a name */
    feed_npy_array array;
} npy_member;

/* One file's arrays that are read. */
typedef struct {
    npy_member *members;
    size_t count, capacity;
} npy_part;

typedef struct {
    feed_paths paths;
    feed_file_set files; /* counts the rows; the members hold the open files */
    npy_part *parts;
    atomic_llong room; /* see feed_npy_array_open() */
} npy_state;

/* A file while it is opened. */
typedef struct {
    const feed_texts *wanted;
    const feed_path *path;
    npy_part *part;
    atomic_llong *room;
    feed_text offered; /* the names that `columns` could have */
} opening;

static bool is_wanted(opening *file, const char *name, bool may_have_fields)
{
    bool wanted = !file->wanted->count;
    for (size_t i = 0; !wanted && i < file->wanted->count; i++)
        wanted = feed_name_is_within(name, file->wanted->items[i]) ||
                 (may_have_fields && feed_name_is_within(file->wanted->items[i], name));
    if (!wanted || !may_have_fields)
        feed_text_add(&file->offered, "%s%s", file->offered.size ? ", " : "", name);
    return wanted;
}

static npy_member *add_member(npy_part *part)
{
    return FEED_RESERVE(part->members, part->capacity, part->count + 1)
               ? NULL
               : &part->members[part->count++];
}

static feed_entry_visitor visit_entry;

/* A name with a slash, which numpy.savez() allows, is a folder in the archive. */
typedef struct {
    opening *file;
    const char *folder; /* from the archive's own path on, and with its slash */
} listing;

static int list_folder(opening *file, const char *outer, const char *name)
{
    feed_text folder = {0};
    feed_text_add(&folder, "%s%s/", outer, name);
    int status =
        folder.failed ? feed_fail_nomem()
        : folder.size > strlen(file->path->full) + FEED_MAX_NAME_BYTES
            ? feed_fail(FEED_ERR_UNSUPPORTED, "%s: an array's name is longer than %d bytes",
                        file->path->shown, FEED_MAX_NAME_BYTES)
            : feed_folder_list(file->path->store, folder.data, visit_entry,
                               &(listing){file, folder.data});
    feed_text_free(&folder);
    return status;
}

/* Takes over `full`, the member's path. */
static int add_entry(opening *file, char *full)
{
    const feed_path *archive = file->path;
    const char *inside = full + strlen(archive->full) + 1;
    char *name = strndup(inside, strlen(inside) - strlen(".npy"));
    bool unwanted = name && !is_wanted(file, name, true);
    npy_member *member = name && !unwanted ? add_member(file->part) : NULL;
    if (member) {
        *member = (npy_member){name, {archive->store, full, inside}};
        return FEED_OK;
    }
    free(name);
    free(full);
    return unwanted ? FEED_OK : feed_fail_nomem();
}

static int visit_entry(const char *entry, const feed_path_info *info, void *user)
{
    const listing *at = user;
    if (info->kind == FEED_PATH_FOLDER)
        return list_folder(at->file, at->folder, entry);
    if (fnmatch("*.npy", entry, 0))
        return FEED_OK;
    feed_text path = {0};
    char *full;
    feed_text_add(&path, "%s%s", at->folder, entry);
    int status = feed_text_finish(&path, &full);
    return status ? status : add_entry(at->file, full);
}

static const feed_npy_column *find_column(const npy_part *part, const char *name, bool or_inside,
                                          const feed_npy_array **owner)
{
    for (size_t i = 0; i < part->count; i++) {
        const feed_npy_array *array = *owner = &part->members[i].array;
        for (size_t k = 0; k < array->column_count; k++)
            if (or_inside ? feed_name_is_within(array->columns[k].name, name)
                          : !strcmp(array->columns[k].name, name))
                return &array->columns[k];
    }
    return NULL;
}

static int choose_field(opening *file, npy_member *member, const feed_npy_field *field)
{
    feed_text name = {0};
    if (member->name)
        feed_text_add(&name, "%s%s%s", member->name, *field->name ? "." : "", field->name);
    else
        feed_text_add(&name, "%s", *field->name ? field->name : "data");
    const char *text = feed_text_get(&name);
    int status = name.failed ? feed_fail_nomem() : FEED_OK;
    if (!status && is_wanted(file, text, false))
        status = find_column(file->part, text, false, &(const feed_npy_array *){0})
                     ? feed_fail(FEED_ERR_DATA, "there would be two columns '%s'", text)
                     : feed_npy_array_choose(&member->array, field, text);
    feed_text_free(&name);
    return status;
}

static int open_member(opening *file, npy_member *member)
{
    feed_npy_array *array = &member->array;
    array->file.path = member->name ? &member->path : file->path;
    int status = (member->name ? feed_set_file_open : feed_set_file_open_unpacked)(&array->file);
    if (status)
        return status;
    status = feed_npy_array_open(array, file->room);
    for (size_t i = 0; !status && i < array->header.field_count; i++)
        status = choose_field(file, member, &array->header.fields[i]);
    if ((status == FEED_ERR_DATA || status == FEED_ERR_UNSUPPORTED) &&
        (member->name || (array->items && array->header.field_count > 1)))
        feed_error_format("%s (`columns` can leave it out)", feed_error_message());
    if (status)
        feed_error_place("%s%s%s", file->path->shown, member->name ? "/" : "",
                         member->name ? member->path.shown : "");
    return status;
}

static int check_part(const opening *file)
{
    const npy_part *part = file->part;
    if (file->offered.failed)
        return feed_fail_nomem();
    for (size_t i = 0; i < file->wanted->count; i++)
        if (!find_column(part, file->wanted->items[i], true, &(const feed_npy_array *){0}))
            return feed_fail(FEED_ERR_INVALID, "columns: there is no '%s'; it has %.400s",
                             file->wanted->items[i], feed_text_get(&file->offered));
    if (!part->count)
        return feed_fail(FEED_ERR_DATA, "it holds no array");
    for (const npy_member *first = part->members, *other = first + 1; other < first + part->count;
         other++)
        if (other->array.header.shape[0] != first->array.header.shape[0])
            return feed_fail(FEED_ERR_DATA,
                             "'%s' has %" PRId64 " rows, and '%s' has %" PRId64
                             "; name those that belong together in `columns`: it has %.400s",
                             first->name, first->array.header.shape[0], other->name,
                             other->array.header.shape[0], feed_text_get(&file->offered));
    return FEED_OK;
}

static int open_part(size_t index, void *user)
{
    const feed_dataset *source = user;
    npy_state *state = source->state;
    opening file = {&((const npy_opts *)feed_dataset_opts(source))->columns,
                    &state->paths.items[index], &state->parts[index], &state->room};
    int status;
    if (!fnmatch("*.npz", file.path->full, FNM_CASEFOLD))
        status = list_folder(&file, file.path->full, "");
    else
        status = add_member(file.part) ? FEED_OK : FEED_ERR_NOMEM;
    for (size_t i = 0; !status && i < file.part->count; i++)
        status = open_member(&file, &file.part->members[i]);
    if (!status && (status = check_part(&file)))
        feed_error_place("%s", file.path->shown);
    feed_text_free(&file.offered);
    return status;
}

static int npy_init(feed_dataset *source)
{
    const npy_opts *opts = feed_dataset_opts(source);
    npy_state *state = source->state;
    int status = feed_paths_expand(&state->paths, source->store, &opts->path);
    if (status || (status = feed_file_set_make(&state->files, &state->paths)))
        return status;
    if (!(state->parts = calloc(state->paths.count, sizeof *state->parts)))
        return feed_fail_nomem();
    state->room = MOST_HELD;
    status = feed_paths_each(&state->paths, "opening files", open_part, source);
    for (size_t i = 0; !status && i < state->paths.count; i++) {
        feed_file_set_count(&state->files, i,
                            (uint64_t)state->parts[i].members->array.header.shape[0]);
        if (state->files.records > MOST_ROWS)
            status = feed_fail(FEED_ERR_DATA, "%s: there are more than the limit of 2^48 rows",
                               state->paths.items[i].shown);
    }
    source->records = (int64_t)state->files.records;
    source->identity = state->paths.identity;
    return status;
}

static void npy_deinit(feed_dataset *source)
{
    npy_state *state = source->state;
    for (size_t i = 0; state->parts && i < state->paths.count; i++) {
        npy_part *part = &state->parts[i];
        for (size_t k = 0; k < part->count; k++) {
            feed_npy_array_close(&part->members[k].array);
            free(part->members[k].path.full);
            free(part->members[k].name);
        }
        free(part->members);
    }
    free(state->parts);
    feed_file_set_free(&state->files);
    feed_paths_free(&state->paths);
}

/* The file that has a row. It leaves in *index the row's number there. */
static const npy_part *find_part(const feed_dataset *source, uint64_t *index)
{
    const npy_state *state = source->state;
    const feed_set_file *file = feed_file_set_find(&state->files, *index);
    *index -= file->first;
    return &state->parts[file - state->files.files];
}

static int npy_read(const feed_dataset *source, feed_row *row, feed_work *work)
{
    uint64_t index = row->origin.record;
    const npy_part *part = find_part(source, &index);
    int status = FEED_OK;
    for (size_t i = 0; !status && i < part->count; i++)
        status = feed_npy_array_read(&part->members[i].array, index, row, work);
    return status;
}

static void npy_describe(const feed_dataset *source, const feed_row *row, feed_text *out)
{
    const npy_state *state = source->state;
    const feed_set_file *file = feed_file_set_find(&state->files, row->origin.record);
    feed_text_add(out, "%s, index %" PRIu64, file->path->shown, row->origin.record - file->first);
}

static const char *npy_file(const feed_dataset *source, size_t index, char room[PATH_MAX])
{
    return feed_paths_file(&((const npy_state *)source->state)->paths, index);
}

static uint64_t npy_key(const feed_dataset *source, uint64_t index)
{
    return feed_file_set_key(&((const npy_state *)source->state)->files, index);
}

static uint64_t npy_sample(const feed_dataset *source, uint64_t index)
{
    const npy_part *part = find_part(source, &index);
    return feed_npy_array_sample(&part->members->array, index);
}

static int npy_label(const feed_dataset *source, uint64_t index, int64_t *label)
{
    const feed_npy_array *array;
    const feed_npy_column *column = find_column(find_part(source, &index), "label", false, &array);
    if (!column || column->value.rank || feed_type_is_string(column->value.type))
        return feed_fail(FEED_ERR_INVALID,
                         "weights: balanced needs a column 'label' of one number a row");
    return feed_npy_array_number(array, column, index, label);
}

const feed_dataset_def feed_source_npy = {
    .entry = {FEED_KIND_SOURCE, "npy",
              "NumPy's files, along the first axis: .npy as the column data, and .npz as a column "
              "for each array.",
              .options = npy_options, .options_size = sizeof(npy_opts)},
    .state_size = sizeof(npy_state),
    .init = npy_init,
    .deinit = npy_deinit,
    .source = &(const feed_source_ops){.read = npy_read,
                                       .describe = npy_describe,
                                       .file = npy_file,
                                       .key = npy_key,
                                       .sample = npy_sample,
                                       .label = npy_label},
};
