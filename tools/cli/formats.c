#include "formats.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <jansson.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Images come first, and their extensions are those that `image_folder` takes. */
static const struct {
    const char *source, *extensions;
} formats[] = {
    {FORMAT_IMAGES, NULL}, {"records", "feed"},       {"parquet", "parquet"},
    {"csv", "csv,tsv"},    {"jsonl", "jsonl,ndjson"}, {"json", "json"},
    {"text", "txt"},       {"tar", "tar,tgz"},        {"tfrecord", "tfrecord,tfrecords"},
    {"npy", "npy,npz"},
};

static const char compressions[] = "gz,zst,xz,bz2,lz4";

/* What often lies beside shards, and says nothing of their format. */
static const char side_files[] = "readme,readme.md,readme.txt,license,license.md,license.txt,"
                                 "dataset_info.json,dataset_infos.json,state.json,_success";

static const char splits[] = "train,training,val,valid,validation,test";

/* So many images in class folders settle it, which spares listing a large folder twice. */
enum { IMAGES = 0, ENOUGH_IMAGES = 200 };

static bool is_among(const char *word, size_t size, const char *list)
{
    for (const char *at = list; *at; at += *at == ',') {
        size_t own = strcspn(at, ",");
        if (own == size && !strncasecmp(at, word, size))
            return true;
        at += own;
    }
    return false;
}

static const char *image_extensions(void)
{
    const feed_entry *entry;
    const feed_option *option;
    int status = feed_catalog_find(FEED_KIND_SOURCE, FORMAT_IMAGES, &entry);
    for (size_t i = 0; !status && (option = feed_entry_option(entry, i)); i++)
        if (!strcmp(option->name, "extensions"))
            return option->def;
    return "";
}

/* The place in `formats`, or -1. *ending gets the extension, with all that follows it. */
static int find_format(const char *name, const char **ending)
{
    bool is_web = !strncasecmp(name, "http://", 7) || !strncasecmp(name, "https://", 8);
    size_t size = is_web ? strcspn(name, "?") : strlen(name);
    const char *dot = memrchr(name, '.', size);
    bool compressed = dot && is_among(dot + 1, size - (size_t)(dot + 1 - name), compressions);
    if (compressed)
        dot = memrchr(name, '.', size = (size_t)(dot - name));
    *ending = dot;
    for (size_t i = compressed; dot && i < COUNT(formats); i++)
        if (is_among(dot + 1, size - (size_t)(dot + 1 - name),
                     i == IMAGES ? image_extensions() : formats[i].extensions))
            return (int)i;
    return -1;
}

const char *format_of(const char *name)
{
    const char *ending;
    int format = find_format(name, &ending);
    return format < 0 ? NULL : formats[format].source;
}

bool format_is_image_extension(const char *extension)
{
    return is_among(extension, strlen(extension), image_extensions());
}

const char *format_extensions(void)
{
    static char list[512];
    char *end = list;
    for (size_t i = IMAGES + 1; i < COUNT(formats); i++) {
        for (const char *at = formats[i].extensions; *at; at += *at == ',') {
            int size = (int)strcspn(at, ",");
            end += sprintf(end, ".%.*s ", size, at);
            at += size;
        }
    }
    return list;
}

/* The files of a folder or a pattern. */
typedef struct {
    bool is_folder;
    size_t files, known, counts[COUNT(formats)];
    char *samples[COUNT(formats) + 1]; /* a name for each format, and last one that has none */
    json_t *patterns; /* its keys match the shards: one for each folder and ending */

    size_t shared; /* the size of the folders, in samples[IMAGES], that hold all images */
    size_t depth;  /* how many folders down the highest image is */
} survey;

static size_t count_folders(const char *name, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += name[i] == '/';
    return count;
}

static int note_image(survey *found, const char *name, size_t folder_size)
{
    bool first = found->counts[IMAGES] == 1;
    size_t depth = count_folders(name, folder_size);
    found->depth = first || depth < found->depth ? depth : found->depth;
    found->shared = first ? folder_size : found->shared;
    while (found->shared && (found->samples[IMAGES][found->shared - 1] != '/' ||
                             strncmp(name, found->samples[IMAGES], found->shared) != 0))
        found->shared--;
    bool settled = found->is_folder && found->counts[IMAGES] >= ENOUGH_IMAGES &&
                   2 * found->counts[IMAGES] >= found->known && found->depth <= 1;
    return settled ? FEED_END : FEED_OK;
}

static int fail_nomem(void)
{
    return feed_error_set(FEED_ERR_NOMEM, "out of memory", 0);
}

/* Spark and Hadoop leave there what unfinished and repeated tasks wrote, whose rows would double.
 */
static bool is_temporary(const char *name)
{
    return strstr(name, "_temporary/") == name || strstr(name, "/_temporary/");
}

static int note_file(const char *name, void *user)
{
    survey *found = user;
    const char *slash = strrchr(name, '/'), *base = slash ? slash + 1 : name, *ending;
    int format = find_format(base, &ending);
    if (found->is_folder && (is_among(base, strlen(base), side_files) || is_temporary(name)))
        return FEED_OK;
    char **sample = &found->samples[format < 0 ? COUNT(formats) : (size_t)format];
    if (!*sample && !(*sample = strdup(name)))
        return fail_nomem();
    found->files++;
    if (format < 0)
        return FEED_OK;
    found->known++;
    found->counts[format]++;
    if (format == IMAGES)
        return note_image(found, name, (size_t)(base - name));
    char *pattern;
    if (asprintf(&pattern, "%.*s*%s", (int)(base - name), name, ending) < 0)
        return fail_nomem();
    bool failed = json_object_set_new_nocheck(found->patterns, pattern, json_null());
    free(pattern);
    return failed ? fail_nomem() : FEED_OK;
}

/* Adds an item to the option `path`: `path`, and below it the first `size` bytes of `name`. */
static int add_path(FILE *options, const char *path, const char *name, size_t size)
{
    char *whole, *quoted = NULL;
    bool needs_slash = size && path[strlen(path) - 1] != '/';
    if (asprintf(&whole, "%s%s%.*s", path, needs_slash ? "/" : "", (int)size, name) < 0)
        return cli_report(fail_nomem());
    int result = cli_report(feed_option_quote(whole, &quoted));
    if (!result)
        fprintf(options, "%s%s", ftell(options) ? "," : "path=", quoted);
    feed_free(quoted);
    free(whole);
    return result;
}

/* An archive often has its class folders in one folder more, which is then no class. */
static int choose_images(const survey *found, const char *path, FILE *options)
{
    const char *sample = found->samples[IMAGES];
    size_t root = 0, depth = found->depth;
    for (; depth > 1 && root < found->shared; depth--)
        root += strcspn(sample + root, "/") + 1;
    size_t class_size = strcspn(sample + root, "/");
    if (depth > 1 && is_among(sample + root, class_size, splits))
        return cli_complain(
            EXIT_USAGE,
            "the folders in %s look like splits, and would be read as classes; name "
            "one of them, such as %s%s%.*s",
            path, path, path[strlen(path) - 1] == '/' ? "" : "/", (int)(root + class_size), sample);
    for (size_t i = IMAGES + 1; i < COUNT(formats); i++)
        if (found->samples[i])
            cli_complain(EXIT_DONE, "reading the images in %s, and no file such as %s", path,
                         found->samples[i]);
    return add_path(options, path, sample, root);
}

static int choose_shards(const survey *found, const char *path, FILE *options)
{
    size_t others = found->files - found->known;
    if (others)
        cli_complain(EXIT_DONE, "%zu file%s of no known format in %s left out, such as %s", others,
                     others == 1 ? "" : "s", path, found->samples[COUNT(formats)]);
    int result = EXIT_DONE;
    const char *pattern;
    json_t *nothing;
    json_object_foreach (found->patterns, pattern, nothing)
        if (!result)
            result = add_path(options, path, pattern, strlen(pattern));
    return result;
}

static int refuse_mixture(const survey *found, const char *path, size_t most)
{
    size_t other = 0;
    while (other == most || !found->samples[other])
        other++;
    return cli_complain(EXIT_USAGE,
                        "%s has files of several kinds, such as %s and %s; name one file, or those "
                        "of one kind with a pattern in quotes, such as 'FOLDER/*%s'",
                        path, found->samples[most], found->samples[other],
                        strrchr(found->samples[most], '.'));
}

/* Beside images there may be a file of labels for each, but shards must be all of one format. */
static int choose_among(const survey *found, const char *path, format_choice *choice, FILE *options)
{
    size_t most = 0;
    for (size_t i = 0; i < COUNT(formats); i++)
        most = found->counts[i] > found->counts[most] ? i : most;
    choice->source = formats[most].source;
    if (!found->files)
        return cli_complain(EXIT_USAGE, "%s holds no data", path);
    if (!found->known)
        return cli_complain(EXIT_USAGE, "%s: the format of %s is not known; " FORMAT_ADVICE, path,
                            found->samples[COUNT(formats)], format_extensions());
    size_t count = found->counts[most];
    if (found->is_folder && most == IMAGES && count > 1 && 2 * count >= found->known)
        return choose_images(found, path, options);
    if (count < (found->is_folder ? found->known : found->files))
        return refuse_mixture(found, path, most);
    if (!found->is_folder)
        return add_path(options, path, "", 0);
    return (most == IMAGES ? choose_images : choose_shards)(found, path, options);
}

static int choose(const char *path, format_choice *choice, FILE *options)
{
    if (!choice->is_folder && (choice->source = format_of(path)))
        return add_path(options, path, "", 0);
    survey found = {choice->is_folder, .patterns = json_object()};
    int result = cli_report(feed_path_visit(path, note_file, &found));
    if (!result)
        result = choose_among(&found, path, choice, options);
    for (size_t i = 0; i < COUNT(found.samples); i++)
        free(found.samples[i]);
    json_decref(found.patterns);
    return result;
}

int format_choose(const char *path, format_choice *choice)
{
    size_t size;
    FILE *options = open_memstream(&choice->options, &size);
    if (!options)
        return cli_report(fail_nomem());
    int result = choose(path, choice, options);
    return fclose(options) && !result ? cli_report(fail_nomem()) : result;
}
