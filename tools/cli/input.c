/* A command's first operand, which is a spec or the data itself. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include <jansson.h>

#include "formats.h"

enum { LARGEST_SPEC = 16 << 20 };

static bool is_named_as_spec(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && (!strcasecmp(dot, ".yaml") || !strcasecmp(dot, ".yml"));
}

/* A spec may have any name, even that of data. It is known by the key that its steps are under,
 * and one in JSON also when it has a mistake, since the message should then be about that. */
static bool holds_spec(const char *path)
{
    struct stat facts;
    if (stat(path, &facts) || S_ISDIR(facts.st_mode) || facts.st_size > LARGEST_SPEC)
        return false;
    if (!S_ISREG(facts.st_mode)) /* a pipe can be read only once */
        return true;
    feed_spec *spec = NULL;
    json_t *json = feed_spec_read(path, &spec) ? json_load_file(path, 0, NULL) : NULL;
    bool found = feed_spec_has(spec, "pipeline") || feed_spec_has(spec, "train") ||
                 json_is_array(json_object_get(json, "pipeline")) ||
                 json_is_array(json_object_get(json, "train"));
    feed_spec_free(spec);
    json_decref(json);
    return found;
}

bool cli_is_data(const char *path)
{
    const char *dot = strrchr(path, '.');
    struct stat facts;
    if (stat(path, &facts) || (dot && !strcasecmp(dot, ".json")))
        return false;
    return S_ISDIR(facts.st_mode) || (format_of(path) && !holds_spec(path));
}

static bool is_binary(const char *path)
{
    char start[4096];
    FILE *file = fopen(path, "rbe");
    size_t size = file ? fread(start, 1, sizeof start, file) : 0;
    if (file)
        fclose(file);
    return memchr(start, '\0', size);
}

/* A file whose extension says nothing. */
static int read_unknown(const char *path, feed_spec **spec)
{
    if (access(path, F_OK))
        return cli_complain(EXIT_USAGE, "cannot open %s: %s", path, strerror(errno));
    int status = feed_spec_read(path, spec);
    if (status != FEED_ERR_INVALID)
        return cli_report(status);
    if (is_binary(path))
        return cli_complain(EXIT_USAGE, "the format of %s is not known; " FORMAT_ADVICE, path,
                            format_extensions());
    return cli_complain(EXIT_USAGE, "%s; if it is data and no spec, " FORMAT_ADVICE,
                        feed_error_message(), format_extensions());
}

static int add_decoding(feed_dataset **data, const char *column)
{
    char *quoted = NULL, *options = NULL;
    int status = feed_option_quote(column, &quoted);
    if (!status && asprintf(&options, "column=%s", quoted) < 0) {
        options = NULL;
        status = feed_error_set(FEED_ERR_NOMEM, "out of memory", 0);
    }
    feed_transform *decode = NULL;
    if (!status)
        status = feed_transform_create("decode_image", options, &decode);
    if (!status)
        status = feed_dataset_map(data, &decode, 1, NULL);
    feed_transform_unref(decode);
    free(options);
    feed_free(quoted);
    return status;
}

static int read_first_row(feed_dataset *data, feed_row **row)
{
    feed_loader *loader = NULL;
    int status = feed_loader_open(data, "shard=none", &loader);
    if (!status)
        status = cli_next(loader, row);
    feed_loader_free(loader);
    return status;
}

static bool first_row_decodes(feed_dataset *data, const char *column)
{
    feed_dataset *trial = feed_dataset_ref(data);
    feed_row *row = NULL;
    bool decodes = !add_decoding(&trial, column) && !read_first_row(trial, &row);
    feed_row_free(row);
    feed_dataset_unref(trial);
    return decodes;
}

static bool is_one_file(const feed_value *value)
{
    return value->type == FEED_BYTES && !value->rank;
}

/* For drawing a pack, a table or a tar shard: its first row shows where the image files are. If no
 * column's name says so, it is the first that decodes. */
static int decode_image_columns(feed_dataset **data)
{
    feed_row *row = NULL;
    int status = read_first_row(*data, &row);
    bool found = false;
    for (size_t i = 0; !status && i < feed_row_columns(row); i++) {
        const char *name = feed_row_name(row, i);
        if (is_one_file(feed_row_value(row, i)) &&
            (!strcmp(name, "image") || format_is_image_extension(name))) {
            found = true;
            status = add_decoding(data, name);
        }
    }
    for (size_t i = 0; !status && !found && i < feed_row_columns(row); i++) {
        const char *name = feed_row_name(row, i);
        found = is_one_file(feed_row_value(row, i)) && first_row_decodes(*data, name);
        status = found ? add_decoding(data, name) : FEED_OK;
    }
    feed_row_free(row);
    return status == FEED_END ? FEED_OK : status;
}

static int build(const cli_arguments *arguments, const format_choice *choice, feed_spec **spec)
{
    bool images = !strcmp(choice->source, FORMAT_IMAGES), in_classes = images && choice->is_folder;
    feed_dataset *data = NULL;
    int status = feed_dataset_source(images && !in_classes ? "files" : choice->source,
                                     choice->options, &data);
    if (!status && images && !in_classes)
        status = feed_dataset_apply(&data, "rename", "columns=data:image");
    if (!status && images && arguments->command->decodes_images)
        status = add_decoding(&data, "image");
    if (!status && !images && cli_value(arguments, "png"))
        status = decode_image_columns(&data);
    if (!status)
        status = feed_spec_of_dataset(data, choice->source, spec);
    int result = cli_report(status);
    feed_dataset_unref(data);
    return result;
}

static int read_data(const cli_arguments *arguments, const char *path, feed_spec **spec)
{
    bool is_folder = false;
    feed_path_is_folder(path, &is_folder); /* if that fails, so will opening it, and say why */
    bool is_pattern = access(path, F_OK) &&
                      (strstr(path, "://") || strpbrk(path, "*?[{") || strcasestr(path, ".zip/"));
    if (!is_folder && !is_pattern && !format_of(path))
        return read_unknown(path, spec);

    format_choice choice = {.is_folder = is_folder};
    int result = format_choose(path, &choice);
    if (!result)
        result = build(arguments, &choice, spec);
    free(choice.options);
    return result;
}

int cli_read_input(const cli_arguments *arguments, feed_spec **spec)
{
    const char *path = arguments->operands[0], *dot = strrchr(path, '.');
    *spec = NULL;
    if (is_named_as_spec(path) || holds_spec(path))
        return cli_report(feed_spec_read(path, spec));
    if (!dot || strcasecmp(dot, ".zip") != 0)
        return read_data(arguments, path, spec);
    char *inside;
    if (asprintf(&inside, "%s/", path) < 0)
        return cli_complain(EXIT_FAILED, "out of memory");
    int result = read_data(arguments, inside, spec);
    free(inside);
    return result;
}
