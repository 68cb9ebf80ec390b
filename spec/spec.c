/* Reading a spec, and checking the keys at its top. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/io/path.h"
#include "pipeline/loader/loader.h"
#include "spec/document.h"

enum { LARGEST_SPEC = 16 << 20 };

/* Beside these, the top has the options of the loader and of the model. */
static const char *const sections[] = {"pipeline", "train",     "valid",    "test",
                                       "model",    "optimizer", "schedule", "loss"};

static int check_key(const feed_spec *spec, const feed_node *key)
{
    const char *name = feed_node_text(key);
    feed_nearest nearest = {.typed = name};
    for (size_t i = 0; i < FEED_COUNT(sections); i++)
        feed_nearest_offer(&nearest, sections[i]);
    const feed_entry *entry;
    const feed_option *option;
    for (size_t i = 0; (entry = feed_catalog_entry(i)); i++)
        if (entry->kind == FEED_KIND_LOADER || entry->kind == FEED_KIND_MODEL)
            for (size_t k = 0; (option = feed_entry_option(entry, k)); k++)
                feed_nearest_offer(&nearest, option->name);
    if (nearest.best && !strcmp(nearest.best, name))
        return FEED_OK;
    return feed_node_fail(spec, key, "a spec has no key '%s'%s", name,
                          strcmp(name, "batch_size") ? feed_nearest_hint(&nearest, "")
                                                     : FEED_BATCH_SIZE_ADVICE);
}

int feed_spec_top_options(const feed_spec *spec, const feed_entry *entry, feed_config *config)
{
    int status = feed_config_init(config, entry);
    for (const feed_option *option = entry->options; !status && option->name; option++) {
        const feed_node *value = feed_node_find(spec, feed_node_root(spec), option->name);
        if (value)
            status = feed_node_set_option(spec, option, value, config);
    }
    return status;
}

int feed_spec_loader_config(const feed_spec *spec, const char *key, feed_config *config)
{
    int status = feed_spec_top_options(spec, &feed_loader_entry, config);
    if (key && (!strcmp(key, "valid") || !strcmp(key, "test")))
        feed_config_forget(config, "epoch_batches");
    if (key &&
        !strcmp(key, "test")) /* it runs last, and would replace the figures of the training */
        feed_config_forget(config, "metrics_file");
    return status;
}

static int read_top(feed_spec *spec)
{
    const feed_node *root = feed_node_root(spec);
    int status = FEED_OK;
    for (size_t i = 0; !status && i < feed_node_count(root); i++)
        status = check_key(spec, feed_node_key(spec, root, i));
    if (!status && feed_spec_has(spec, "pipeline") && feed_spec_has(spec, "train"))
        status = feed_node_fail(spec, feed_node_find(spec, root, "train"),
                                "a spec has 'pipeline' or 'train', not both");

    feed_text options = {0};
    feed_config config = {0};
    if (!status && !(status = feed_spec_loader_config(spec, NULL, &config)))
        feed_config_write(&config, &options);
    feed_config_free(&config);
    if (!status)
        status = feed_text_finish(&options, &spec->loader_options);
    feed_text_free(&options);
    return status;
}

static int create(const char *text, size_t size, const char *name, const char *folder,
                  size_t folder_size, feed_spec **out)
{
    if (size > LARGEST_SPEC)
        return feed_fail(FEED_ERR_INVALID, "%s is larger than a spec can be, which is %d MiB", name,
                         LARGEST_SPEC >> 20);
    feed_spec *spec = calloc(1, sizeof *spec);
    if (!spec)
        return feed_fail_nomem();
    spec->name = strdup(name);
    spec->folder = folder ? strndup(folder, folder_size) : NULL;
    int status = !spec->name || (folder && !spec->folder) ? feed_fail_nomem()
                                                          : feed_document_load(spec, text, size);
    if (!status)
        status = read_top(spec);
    if (status)
        feed_spec_free(spec);
    else
        *out = spec;
    return status;
}

int feed_spec_parse(const char *text, const char *folder, feed_spec **out)
{
    if (!text || !out)
        return feed_fail_null();
    return create(text, strlen(text), "the spec", folder && *folder ? folder : NULL, SIZE_MAX, out);
}

int feed_spec_of_dataset(feed_dataset *dataset, const char *name, feed_spec **out)
{
    if (!dataset || !name || !out)
        return feed_fail_null();
    static const char text[] = "pipeline:";
    int status = create(text, strlen(text), name, NULL, 0, out);
    if (!status)
        (*out)->built = feed_dataset_ref(dataset);
    return status;
}

static int read_spec(const char *path, feed_spec **out)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return feed_fail_errno(errno, "cannot open the spec %s", path);
    feed_text text = {0};
    char block[4096];
    for (size_t size;
         text.size <= LARGEST_SPEC && !text.failed && (size = fread(block, 1, sizeof block, file));)
        feed_text_append(&text, block, size);
    int status = text.failed ? feed_fail_nomem() : FEED_OK;
    if (ferror(file))
        status = errno == EISDIR
                     ? feed_fail(FEED_ERR_INVALID, "cannot read the spec %s: it is a folder", path)
                     : feed_fail_errno(errno, "cannot read the spec %s", path);
    fclose(file);

    /* A spec from a pipe has no folder of its own. */
    const char *slash = strncmp(path, "/dev/", 5) != 0 || !strncmp(path, "/dev/shm/", 9)
                            ? strrchr(path, '/')
                            : NULL;
    if (!status)
        status = create(feed_text_get(&text), text.size, path, slash ? path : NULL,
                        slash ? (size_t)(slash - path) : 0, out);
    feed_text_free(&text);
    if (!status && (status = feed_file_ids_add(&(*out)->file, path))) {
        feed_spec_free(*out);
        *out = NULL;
    }
    return status;
}

int feed_spec_read(const char *path, feed_spec **out)
{
    if (!path || !out)
        return feed_fail_null();
    char *resolved = NULL;
    int status = feed_path_resolve(NULL, path, &resolved);
    if (!status)
        status = read_spec(resolved, out);
    free(resolved);
    return status;
}

void feed_spec_free(feed_spec *spec)
{
    if (!spec)
        return;
    if (spec->loaded)
        yaml_document_delete(&spec->document);
    feed_dataset_unref(spec->built);
    feed_file_ids_free(&spec->file);
    free(spec->name);
    free(spec->folder);
    free(spec->loader_options);
    free(spec);
}

bool feed_spec_has(const feed_spec *spec, const char *key)
{
    return spec && key && feed_node_find(spec, feed_node_root(spec), key);
}

const char *feed_spec_loader_options(const feed_spec *spec)
{
    return spec ? spec->loader_options : NULL;
}
