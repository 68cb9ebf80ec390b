/* Image files in a folder for each class. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/parallel.h"
#include "pipeline/base/system.h"
#include "pipeline/graph/source.h"
#include "pipeline/io/path.h"
#include "pipeline/row/row_file.h"
#include "sources/folders/listing.h"

enum { UNLISTED_ERROR, UNLISTED_SKIP };

typedef struct {
    feed_source_opts source;
    const char *path;
    feed_texts classes, extensions;
    int unlisted;
} folder_opts;

static const char *const unlisted_names[] = {"error", "skip", NULL};

/* Some of the extensions are of formats that a build may not decode: better a bad row than a lost
 * one. */
static const feed_option folder_options[] = {
    {FEED_OPTION(folder_opts, path, PATH, "a folder that holds a folder for each class"),
     .required = true},
    {FEED_OPTION(folder_opts, classes, TEXTS,
                 "the class names in the order of their labels; by default, the sorted folders")},
    {FEED_OPTION(folder_opts, unlisted, CHOICE,
                 "what to do with a folder that is not in classes, and with images beside the "
                 "class folders"),
     .def = "error", .choices = unlisted_names},
    {FEED_OPTION(folder_opts, extensions, TEXTS, "the files to take, in any case; * takes all"),
     .def =
         "jpg,jpeg,jpe,jfif,mpo,png,webp,gif,tif,tiff,bmp,ppm,pgm,pbm,pnm,avif,heic,heif,jxl,jp2",
     .min_items = 1},
    FEED_FILE_SOURCE_OPTIONS,
    {0},
};

typedef struct {
    feed_text shown_root; /* as the user wrote it, for messages and the column */
    char *root;           /* absolute, so it is the same after a chdir() */
    feed_folder_entries top;
    feed_texts classes; /* borrowed from `top` or the options */
    feed_listing listing;
} folder_state;

typedef struct {
    const char *folder, *name;
    int64_t label;
} listed_image;

static listed_image image_at(const feed_dataset *source, uint64_t index)
{
    const feed_listing *listing = &((const folder_state *)source->state)->listing;
    const feed_listed_folder *folder = &listing->folders[listing->files[index].folder];
    return (listed_image){listing->strings.data + folder->path,
                          listing->strings.data + listing->files[index].name, folder->label};
}

static uint64_t folder_key(const feed_dataset *source, uint64_t index)
{
    listed_image image = image_at(source, index);
    return feed_hash_string(feed_hash_string(0, image.folder), image.name);
}

static int folder_label(const feed_dataset *source, uint64_t index, int64_t *label)
{
    *label = image_at(source, index).label;
    return FEED_OK;
}

static int find_root(const char *path, folder_state *state)
{
    int status = *path ? feed_path_absolute_folder(path, &state->root)
                       : feed_fail(FEED_ERR_INVALID, "the path is empty");
    if (status)
        return status;
    feed_text_add(&state->shown_root, "%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/");
    return state->shown_root.failed ? feed_fail_nomem() : FEED_OK;
}

static int by_name(const void *name, const void *item)
{
    return strcmp(name, *(char *const *)item);
}

/* Gives each folder its place in `classes`, or leaves it at -1. */
static int label_folders(const feed_texts *classes, const feed_texts *folders, int64_t *labels)
{
    for (size_t i = 0; i < folders->count; i++)
        labels[i] = -1;
    for (size_t i = 0; i < classes->count; i++) {
        char **found = bsearch(classes->items[i], folders->items, folders->count,
                               sizeof *folders->items, by_name);
        if (found && labels[found - folders->items] >= 0)
            return feed_fail(FEED_ERR_INVALID, "class '%s' is given twice", *found);
        if (found)
            labels[found - folders->items] = (int64_t)i;
    }
    return FEED_OK;
}

typedef struct {
    const feed_dataset *source;
    int64_t *labels;
    feed_listing *listings; /* of each folder at the top */
} class_listings;

/* An unlisted folder is only counted, so there it is no failure that it cannot be listed. */
static int list_class(size_t index, void *user)
{
    const class_listings *all = user;
    const folder_opts *opts = feed_dataset_opts(all->source);
    const folder_state *state = all->source->state;
    const char *name = state->top.folders.items[index];
    feed_listing *own = &all->listings[index];
    bool listed = all->labels[index] >= 0;
    if (!listed && opts->unlisted == UNLISTED_ERROR)
        return feed_fail(FEED_ERR_DATA,
                         "the folder %s%s is not in classes; add it, or set unlisted: skip",
                         state->shown_root.data, name);
    int status = feed_listing_add_tree(own, all->source->store, state->root, name,
                                       &opts->extensions, all->labels[index]);
    if (listed)
        return status;
    own->others += own->file_count;
    own->file_count = own->folder_count = own->strings.size = 0;
    return status == FEED_ERR_NOMEM || status == FEED_ERR_CANCELLED ? status : FEED_OK;
}

/* With no class folder that holds an image, those at the top are the data. */
static int list_top(const folder_opts *opts, folder_state *state)
{
    const feed_texts *images = &state->top.images;
    state->listing.others += state->top.others;
    if (!state->listing.file_count && !opts->classes.count) {
        state->classes.count = 0;
        return feed_listing_add(&state->listing, "", images, 0);
    }
    state->listing.others += images->count;
    if (!images->count || opts->unlisted == UNLISTED_SKIP || !state->listing.file_count)
        return FEED_OK;
    return feed_fail(FEED_ERR_DATA,
                     "%s%s lies beside the class folders, and has no class (%zu such in all); move "
                     "it into one, or set unlisted: skip, or read a flat folder with files",
                     state->shown_root.data, images->items[0], images->count);
}

static int list_classes(const feed_dataset *source)
{
    const folder_opts *opts = feed_dataset_opts(source);
    folder_state *state = source->state;
    const feed_texts *folders = &state->top.folders;
    state->classes = opts->classes.count ? opts->classes : *folders;
    class_listings all = {source, calloc(folders->count + 1, sizeof *all.labels),
                          calloc(folders->count + 1, sizeof *all.listings)};
    int status = all.labels && all.listings ? label_folders(&state->classes, folders, all.labels)
                                            : feed_fail_nomem();
    int threads =
        source->store->is_remote ? feed_store_threads(source->store, feed_system_cores()) : 0;
    if (!status)
        status = feed_run_in_parallel(
            &(feed_tasks){list_class, &all, folders->count, threads, "listing classes"});
    for (size_t i = 0; all.listings && i < folders->count; i++) {
        if (!status)
            status = feed_listing_append(&state->listing, &all.listings[i]);
        feed_listing_free(&all.listings[i]);
    }
    free(all.listings);
    free(all.labels);
    return status;
}

static int folder_init(feed_dataset *source)
{
    const folder_opts *opts = feed_dataset_opts(source);
    folder_state *state = source->state;
    int status = find_root(opts->path, state);
    if (!status)
        status = feed_folder_read(source->store, state->root, &opts->extensions, &state->top);
    if (!status)
        status = list_classes(source);
    if (status || (status = list_top(opts, state)))
        return status;
    if (!state->listing.file_count)
        return feed_fail(
            FEED_ERR_NOT_FOUND,
            "%s holds no image%s; it needs files such as cat/1.jpg, or other extensions",
            opts->path, opts->classes.count ? " of the given classes" : "");
    source->records = (int64_t)state->listing.file_count;
    source->left_out = state->listing.others;
    source->classes = (feed_classes){state->classes, "label"};
    for (uint64_t i = 0; i < state->listing.file_count; i++)
        source->identity =
            feed_mix(source->identity + (uint64_t)image_at(source, i).label, folder_key(source, i));
    return FEED_OK;
}

static void folder_deinit(feed_dataset *source)
{
    folder_state *state = source->state;
    feed_text_free(&state->shown_root);
    free(state->root);
    feed_folder_entries_free(&state->top);
    feed_listing_free(&state->listing);
}

static int write_path(const char *root, listed_image image, char path[PATH_MAX])
{
    if (snprintf(path, PATH_MAX, "%s%s%s", root, image.folder, image.name) >= PATH_MAX)
        return feed_fail(FEED_ERR_BAD_ROW, "the path is longer than %d bytes", PATH_MAX - 1);
    return FEED_OK;
}

static int folder_read(const feed_dataset *source, feed_row *row, feed_work *work)
{
    const folder_state *state = source->state;
    listed_image image = image_at(source, row->origin.record);
    char path[PATH_MAX];
    int status = write_path(state->root, image, path);
    if (!status)
        status = feed_row_put_file(row, "image", source->store, path, work);
    if (!status)
        status = feed_row_put_int(row, "label", image.label, work);
    if (!status)
        status = write_path(state->shown_root.data, image, path);
    return status ? status : feed_row_put_path(row, "path", path, work);
}

static const char *folder_file(const feed_dataset *source, size_t index, char room[PATH_MAX])
{
    const folder_state *state = source->state;
    if (index >= state->listing.file_count)
        return NULL;
    return write_path(state->root, image_at(source, index), room) ? "" : room;
}

static void folder_describe(const feed_dataset *source, const feed_row *row, feed_text *out)
{
    listed_image image = image_at(source, row->origin.record);
    feed_text_add_printable(out, ((const folder_state *)source->state)->shown_root.data);
    feed_text_add_printable(out, image.folder);
    feed_text_add_printable(out, image.name);
}

const feed_dataset_def feed_source_image_folder = {
    .entry = {FEED_KIND_SOURCE, "image_folder",
              "Image files in a folder for each class, in the columns image (bytes), label (int64) "
              "and path.",
              .options = folder_options, .options_size = sizeof(folder_opts)},
    .traits = FEED_GIVES_IMAGES,
    .state_size = sizeof(folder_state),
    .init = folder_init,
    .deinit = folder_deinit,
    .source = &(const feed_source_ops){.read = folder_read,
                                       .describe = folder_describe,
                                       .file = folder_file,
                                       .key = folder_key,
                                       .label = folder_label,
                                       .whole_files = true},
};
