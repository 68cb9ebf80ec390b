/* Reads the file that a column names. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/graph/transform.h"
#include "pipeline/io/file.h"
#include "pipeline/io/path.h"
#include "pipeline/row/row_file.h"

typedef struct {
    const char *root, *column, *output;
    feed_store_opts store;
} read_file_opts;

static const feed_option read_file_options[] = {
    {FEED_OPTION(read_file_opts, root, PATH,
                 "the folder where relative paths start; by default, the current one")},
    {FEED_OPTION(read_file_opts, column, TEXT, "the column of paths"), .def = "path"},
    {FEED_OPTION(read_file_opts, output, TEXT, "the column for the file's bytes"), .def = "data"},
    FEED_STORE_OPTIONS(read_file_opts),
    {0},
};

typedef struct {
    char *root; /* absolute and with a slash at its end, so that a later chdir() changes nothing */
} read_file_state;

static int read_file_init(feed_transform *transform)
{
    const read_file_opts *opts = transform->config.values;
    const char *root = opts->root ? opts->root : ".";
    read_file_state *state = transform->state;
    feed_path_info info;
    int status = feed_store_create(&opts->store, &transform->store);
    if (status || (status = feed_path_absolute_folder(root, &state->root)) ||
        (status = feed_path_look(transform->store, state->root, &info)))
        return status;
    return info.kind ? FEED_OK : feed_fail_errno(ENOENT, "root: cannot open %s", root);
}

static void read_file_deinit(feed_transform *transform)
{
    free(((read_file_state *)transform->state)->root);
}

/* The name that this worker read last, since the bytes may take its place in the row. */
static char *latest_name(const feed_step *step, feed_work *work)
{
    return feed_work_scratch(work, step->transform->state, PATH_MAX, NULL);
}

static void name_file(const feed_step *step, feed_work *work)
{
    feed_error_place("after reading %s", latest_name(step, work));
}

static int read_file_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const read_file_opts *opts = feed_step_opts(step);
    const read_file_state *state = step->transform->state;
    feed_column *column;
    int status = feed_row_need(row, opts->column, &column);
    if (status)
        return status;
    const feed_value *name = &column->value;
    if (!feed_type_is_string(name->type) || name->rank)
        return feed_fail(FEED_ERR_DATA, "'%s' is %s, not one path", opts->column,
                         feed_value_describe(name).text);
    const char *text = name->data;
    if (!name->size || memchr(text, 0, name->size))
        return feed_fail(FEED_ERR_BAD_ROW, "'%s' is empty, or holds a zero byte", opts->column);

    char *given = latest_name(step, work), path[PATH_MAX];
    if (!given)
        return FEED_ERR_NOMEM;
    if (name->size >= PATH_MAX)
        return feed_fail(FEED_ERR_BAD_ROW, "the path is longer than %d bytes", PATH_MAX - 1);
    snprintf(given, PATH_MAX, "%.*s", (int)name->size, text);
    if ((status = feed_path_join(feed_path_is_absolute(given) ? "" : state->root, given, path)))
        return status;
    status = feed_row_put_file(row, opts->output, step->transform->store, path, work);
    if (status == FEED_ERR_BAD_ROW && strchr(path, '\\'))
        feed_error_place("folders are divided by /, not by \\");
    return status;
}

const feed_transform_def feed_transform_read_file = {
    .entry = {FEED_KIND_TRANSFORM, "read_file", "Reads the file that a column names, as bytes.",
              .options = read_file_options, .options_size = sizeof(read_file_opts)},
    .state_size = sizeof(read_file_state),
    .init = read_file_init,
    .deinit = read_file_deinit,
    .apply = read_file_apply,
    .name_input = name_file,
};
