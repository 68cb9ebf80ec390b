/* Fault sweeps over writing and reading record files, and over exporting. */
#include <glob.h>
#include <limits.h>
#include <unistd.h>

#include "pipeline/base/random.h"
#include "tests/faults/sweep.h"

typedef struct {
    const char *options;
    int (*write)(feed_loader *, const char *, const char *, feed_records_watcher, void *);
    char *path, *pattern;
    const char *files; /* to pack, in place of numbers */
} packing;

/* Hashes the names and bytes of all files in the folder, hidden ones too. */
static uint64_t hash_folder(const char *pattern)
{
    uint64_t hash = 0;
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char bytes[1 << 16];
        FILE *file = fopen(found.gl_pathv[i], "rb"); /* stdio's calls are not made to fail */
        require(file);
        hash = feed_hash(feed_hash_string(hash, found.gl_pathv[i]), bytes,
                         fread(bytes, 1, sizeof bytes, file));
        fclose(file);
    }
    globfree(&found);
    return hash;
}

/* Each run packs over the files of the one before, so whether it fails or not they must be the
 * same afterwards, with nothing beside them. */
static int pack(const void *argument, uint64_t *digest)
{
    const packing *job = argument;
    uint64_t before = hash_folder(job->pattern);
    feed_dataset *data = NULL;
    feed_loader *loader = NULL;
    int status =
        feed_dataset_source(job->files ? "files" : "range", job->files ? job->files : "60", &data);
    if (!status)
        status = feed_dataset_apply(&data, "batch", "16");
    if (!status)
        status = feed_loader_open(data, "", &loader);
    if (!status)
        status = job->write(loader, job->path, job->options, NULL, NULL);
    feed_loader_free(loader);
    feed_dataset_unref(data);
    *digest = hash_folder(job->pattern);
    require(!before || *digest == before);
    return status;
}

static void sweep_packing(const char *folder, const char *suffix, const char *options)
{
    unlink(write_scratch(text_of("%s/empty", folder), "", 0));
    packing job = {options, strcmp(suffix, "feed") ? feed_export_write : feed_records_write,
                   strdup(scratch_path(text_of("%s/rows.%s", folder, suffix))),
                   strdup(scratch_path(text_of("%s/{*,.??*}", folder)))};
    sweep(options, pack, &job);
    free(job.path);
    free(job.pattern);
}

static void packing_and_reading(void **state)
{
    sweep_packing("one", "feed", "level=0");
    sweep_packing("shards", "feed", "shard_rows=25 | block_size=200");
    sweep_spec("pipeline: [records: {path: [one/rows.feed, shards/*.feed], shuffle: true}, "
               "batch: 50]");
}

static void packing_jpeg_files(void **state)
{
    char files[PATH_MAX], path[PATH_MAX];
    snprintf(files, sizeof files, "%s", project_path("tests/fuzz/seeds/jpeg/42*.jpg"));
    snprintf(path, sizeof path, "%s", scratch_path("photos.feed"));
    sweep("seek marks", pack, &(packing){"", feed_records_write, path, path, files});
}

static void exporting(void **state)
{
    sweep_packing("parquet", "parquet", "shard_rows=40 | group_size=400 | types=photo:image");
    sweep_packing("csv", "csv.gz", "level=1");
    sweep_packing("tar", "tar", "shard_size=1MiB");
    sweep_packing("npy", "npy", "types=int8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(packing_and_reading),
                                       cmocka_unit_test(packing_jpeg_files),
                                       cmocka_unit_test(exporting)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
