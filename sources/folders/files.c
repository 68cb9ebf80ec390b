/* Whole files, a row for each. */
#include "pipeline/graph/source.h"
#include "pipeline/row/row_file.h"
#include "sources/storage/paths.h"

typedef struct {
    feed_source_opts source;
    feed_texts path;
} files_opts;

static const feed_option files_options[] = {
    FEED_PATHS_OPTION(files_opts),
    FEED_FILE_SOURCE_OPTIONS,
    {0},
};

static int files_init(feed_dataset *source)
{
    feed_paths *paths = source->state;
    int status = feed_paths_expand(paths, source->store,
                                   &((const files_opts *)feed_dataset_opts(source))->path);
    source->records = (int64_t)paths->count;
    source->identity = paths->identity;
    return status;
}

static void files_deinit(feed_dataset *source)
{
    feed_paths_free(source->state);
}

static const feed_path *path_at(const feed_dataset *source, uint64_t index)
{
    return &((const feed_paths *)source->state)->items[index];
}

static int files_read(const feed_dataset *source, feed_row *row, feed_work *work)
{
    const feed_path *path = path_at(source, row->origin.record);
    int status = feed_row_put_file(row, "data", path->store, path->full, work);
    return status ? status : feed_row_put_path(row, "path", path->shown, work);
}

static void files_describe(const feed_dataset *source, const feed_row *row, feed_text *out)
{
    feed_text_add(out, "%s", path_at(source, row->origin.record)->shown);
}

static const char *files_file(const feed_dataset *source, size_t index, char room[PATH_MAX])
{
    return feed_paths_file(source->state, index);
}

static uint64_t files_key(const feed_dataset *source, uint64_t index)
{
    return feed_path_key(path_at(source, index), 0);
}

const feed_dataset_def feed_source_files = {
    .entry = {FEED_KIND_SOURCE, "files",
              "A row for each file: data (its bytes, just as they are) and path.",
              .options = files_options, .options_size = sizeof(files_opts)},
    .state_size = sizeof(feed_paths),
    .init = files_init,
    .deinit = files_deinit,
    .source = &(const feed_source_ops){.read = files_read,
                                       .describe = files_describe,
                                       .file = files_file,
                                       .key = files_key,
                                       .whole_files = true},
};
