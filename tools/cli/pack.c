/* feedline pack and feedline export: write a pipeline's rows to files. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <jansson.h>

#include "formats.h"

// clang-format off
#define WRITER_FLAGS                                                                     \
    {"shard-rows", "N", "split into files of this many rows, numbered from -00000"},     \
    {"shard-size", "SIZE", "split into files of at most this size, such as 1GiB"},              \
    {"seed", "N", "the seed, in place of the spec's"},                                   \
    {"workers", "[STAGE=]N", "workers for one stage or for all: a number, or auto"},     \
    {"json", NULL, "print the result as one JSON object"}
// clang-format on

static const cli_flag pack_flags[] = {
    {"level", "N", "zstd's level, up to 19; 0 for no compression (default 3)"},
    {"block-size", "SIZE", "rows that are compressed together (default 4KiB)"},
    {"no-marks", NULL, "leave out the seek marks that make crops of JPEG files faster"},
    WRITER_FLAGS,
    {0},
};

static const cli_flag export_flags[] = {
    {"level", "N", "the level of compression (default 1 for Parquet, 3 for .zst, 6 for .gz)"},
    {"group-size", "SIZE", "Parquet's row groups, before compression (default 4MiB)"},
    {"types", "COLUMN:TYPE", "a column that the first rows lack, or whose type they do not show"},
    {"column", "NAME", "the column for .npy or .bin, or that of the images for a folder"},
    {"classes", "NAME", "a label's name, in place of the dataset's; repeat it for each label"},
    {"formulas", "WAY", "in CSV, text that a spreadsheet would run: error, escape or keep"},
    {"bytes", "WAY", "bytes in JSON and CSV: error or base64"},
    WRITER_FLAGS,
    {0},
};

typedef struct {
    const char *entry, *doing, *done;
    int (*write)(feed_loader *, const char *, const char *, feed_records_watcher, void *);
} writer;

typedef struct {
    const writer *writer;
    const char *path;
    feed_loader *loader;
    bool json;
    double began;
    cli_progress bar;
    int result;
} packing;

static int print_json(const feed_records_progress *done, const feed_stats *stats, double seconds)
{
    json_t *files = json_array();
    for (size_t i = 0; i < done->file_count; i++)
        json_array_append_new(files, json_string(cli_printable(done->paths[i])));
    return cli_print_json(
        json_pack("{sI sI sI sI sI sf so}", "rows", (json_int_t)done->rows, "skipped",
                  (json_int_t)stats->skipped, "replaced", (json_int_t)stats->replaced, "row_bytes",
                  (json_int_t)done->row_bytes, "file_bytes", (json_int_t)done->file_bytes,
                  "seconds", seconds, "files", files));
}

static void print_summary(const packing *self, const feed_records_progress *done,
                          const feed_stats *stats, double seconds)
{
    bool folder = self->path[strlen(self->path) - 1] == '/';
    printf("%s %" PRId64 " row%s into %s", self->writer->done, done->rows,
           done->rows == 1 ? "" : "s",
           folder             ? cli_printable(self->path)
           : done->file_count ? cli_printable(done->paths[0])
                              : "no file");
    if (done->file_count > 1 && !folder)
        printf(" ... %s (%zu shards)", cli_printable(done->paths[done->file_count - 1]),
               done->file_count);
    printf(": %.2f MB, from %.2f MB, in %.1f s\n", (double)done->file_bytes / 1e6,
           (double)done->row_bytes / 1e6, seconds);
    if (stats->skipped || stats->replaced)
        printf("Bad rows: %" PRId64 " skipped, %" PRId64 " replaced; feedline check lists them.\n",
               stats->skipped, stats->replaced);
}

static int finish(packing *self, const feed_records_progress *done)
{
    feed_stats *stats = NULL;
    double seconds = cli_seconds() - self->began;
    cli_progress_clear(&self->bar);
    int result = cli_report(feed_loader_stats(self->loader, FEED_SPAN_RUN, &stats));
    if (stats && self->json)
        result = print_json(done, stats, seconds);
    else if (stats)
        print_summary(self, done, stats, seconds);
    feed_stats_free(stats);
    return result;
}

static int watch(const feed_records_progress *progress, void *user)
{
    packing *self = user;
    if (progress->done) {
        self->result = finish(self, progress);
        return FEED_OK;
    }
    char note[32];
    snprintf(note, sizeof note, "%.1f MB", (double)progress->file_bytes / 1e6);
    cli_progress_show(&self->bar, self->writer->doing, progress->rows, progress->total_rows, note);
    return cli_interrupted() ? FEED_ERR_CANCELLED : FEED_OK;
}

/* A shell makes two such operands of `*.csv`, where two files match. */
static int check_not_two_inputs(const char *input, const char *output)
{
    const char *format = format_of(output);
    if (!format || format_of(input) != format || access(input, F_OK) || access(output, F_OK))
        return EXIT_DONE;
    return cli_complain(EXIT_USAGE,
                        "%s is data too, and would be replaced by the rows of %s; to read both, "
                        "put a pattern in quotes and add a new name for the output; to replace "
                        "it, remove it first",
                        output, input);
}

static int write_rows(const cli_arguments *arguments, const writer *with)
{
    const char *path = arguments->operands[1];
    char *options = NULL;
    int result = cli_writer_options(arguments, with->entry, &options);
    packing self = {with, path, .json = cli_value(arguments, "json"), .began = cli_seconds()};
    if (!result)
        result = check_not_two_inputs(arguments->operands[0], path);
    if (!result)
        result = cli_open_loader(arguments, "remainder=keep", &self.loader);
    if (!result) {
        int status = with->write(self.loader, path, options, watch, &self);
        cli_progress_clear(&self.bar);
        result = status ? cli_report(status) : self.result;
    }
    feed_loader_free(self.loader);
    free(options);
    return result;
}

static int pack(const cli_arguments *arguments)
{
    return write_rows(arguments, &(writer){"records", "packing", "Packed", feed_records_write});
}

/* A name may hold a comma, as ImageNet's do, but a lone one is meant as a list. */
static int export(const cli_arguments *arguments)
{
    const char *const *classes = cli_values(arguments, "classes");
    if (classes[0] && !classes[1] && strchr(classes[0], ','))
        return cli_complain(EXIT_USAGE, "--classes takes one name; repeat it for each label, as in "
                                        "--classes cat --classes dog");
    return write_rows(arguments, &(writer){"export", "exporting", "Exported", feed_export_write});
}

const cli_command cli_command_export = {
    "export", "SPEC|DATA OUT",
    "Writes the rows as .parquet, .tar, .jsonl, .csv, .npy, .bin or images/.", export_flags,
    export};

const cli_command cli_command_pack = {"pack", "SPEC|DATA OUT.feed",
                                      "Writes the rows to a record file.", pack_flags, pack};
