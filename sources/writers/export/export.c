/* Writing a loader's rows in the format that the path's extension names. */
#include <feedline/export.h>

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "pipeline/io/file.h"
#include "sources/writers/export/format.h"

enum { LOAD_SIZE = 1 << 20, LOADS_IN_A_SHARD = 4, GZIP_LEVEL = 6, ZSTD_LEVEL = 3 };

static const feed_option export_options[] = {
    FEED_WRITER_OPTIONS,
    {FEED_OPTION(
         feed_export_opts, level, INT,
         "the level of compression: higher is smaller and slower; by default 1 for Parquet's zstd "
         "(0 for none), 3 for .zst and 6 for .gz"),
     .max = 19},
    {FEED_OPTION(feed_export_opts, group_size, SIZE,
                 "the size of Parquet's row groups, before compression"),
     .def = "4MiB", .min = 1, .max = 1 << 30},
    {FEED_OPTION(feed_export_opts, types, PAIRS,
                 "columns that the first rows lack, or whose type they do not show, as in {score: "
                 "float64, tags: \"text[]\", meta: json, photo: image}")},
    {FEED_OPTION(feed_export_opts, column, TEXT,
                 "the column to write to .npy or .bin, if there are several; or that of the images "
                 "for a folder, if it is not image")},
    {FEED_OPTION(feed_export_opts, classes, TEXTS,
                 "the labels' names, for Parquet and folders; by default the dataset's, unless a "
                 "step may have changed the labels")},
    {FEED_OPTION(feed_export_opts, formulas, CHOICE,
                 "in CSV, text that a spreadsheet would run: escape puts ' in front, and keep "
                 "writes it as it is"),
     .def = "error", .choices = (const char *const[]){"error", "escape", "keep", NULL}},
    {FEED_OPTION(feed_export_opts, bytes, CHOICE, "what becomes of bytes in JSON and CSV"),
     .def = "error", .choices = (const char *const[]){"error", "base64", NULL}},
    {0},
};

const feed_entry feed_writer_export = {
    FEED_KIND_WRITER, "export",
    "Writes rows as .parquet, .tar (WebDataset), .jsonl or .csv (also .gz and .zst), .npy, .bin, "
    "or an image folder if the path ends in /.",
    .options = export_options, .options_size = sizeof(feed_export_opts)};

static bool cut_suffix(const char *path, size_t *size, const char *suffix)
{
    size_t own = strlen(suffix);
    bool found = *size >= own && !memcmp(path + *size - own, suffix, own);
    *size -= found ? own : 0;
    return found;
}

static int choose_format(feed_export *job)
{
    static const feed_export_format *const formats[] = {
        &feed_export_parquet, &feed_export_tar, &feed_export_jsonl, &feed_export_csv,
        &feed_export_npy,     &feed_export_bin, &feed_export_folder};
    const char *path = job->writer.path;
    size_t size = strlen(path);
    feed_compression *how = &job->compression;
    if (cut_suffix(path, &size, ".gz"))
        *how = (feed_compression){FEED_GZIP, GZIP_LEVEL};
    else if (cut_suffix(path, &size, ".zst"))
        *how = (feed_compression){FEED_ZSTD, ZSTD_LEVEL};
    how->level = job->opts->level == FEED_UNSET ? how->level : (int)job->opts->level;
    if (how->method == FEED_GZIP && how->level > FEED_GZIP_MOST_LEVEL)
        return feed_fail(FEED_ERR_INVALID, "level: gzip has %d at most", FEED_GZIP_MOST_LEVEL);
    for (size_t i = 0; !job->format && i < FEED_COUNT(formats); i++)
        if ((!how->method || formats[i]->may_be_compressed) &&
            cut_suffix(path, &size, formats[i]->suffix))
            job->format = formats[i];
    job->shards.suffix = path + size;
    if (job->format)
        return FEED_OK;
    return feed_fail(FEED_ERR_INVALID,
                     "the name '%s' says no format that export writes; end it in .parquet, .tar, "
                     ".jsonl or .csv (these two also with .gz or .zst), .npy, .bin, or / for an "
                     "image folder. For .feed there is pack, or save in Python",
                     path);
}

static bool take_number(const char **at, const char *mark, uint64_t *number)
{
    size_t size = strlen(mark);
    if (strncmp(*at, mark, size) != 0 || strspn(*at + size, "0123456789") < strlen("00000"))
        return false;
    *number = strtoull(*at + size, (char **)at, 10);
    return true;
}

/* These files have no notes of their place, so only their names can say it. */
static int identify(const feed_shards *shards, const char *path, bool *belongs,
                    feed_records_notes *place)
{
    const char *ending = path + shards->stem.size, *at = ending;
    uint64_t number = 0;
    *place = (feed_records_notes){0};
    place->ranks = take_number(&at, "-r", &place->rank);
    place->sharded = take_number(&at, "-", &number);
    *belongs = !strcmp(ending, feed_shard_ending_of(place, number, shards->suffix).text) &&
               (place->ranks || !place->sharded || number < feed_export_of(shards)->old_shards);
    return FEED_OK;
}

/* A name such as "sales-20251.csv" may be anybody's. Only numbers that run on from 0 are taken for
 * old shards, and only a writing in shards may replace them. */
static int count_old_shards(feed_export *job)
{
    const char *path = job->writer.path, *suffix = job->shards.suffix;
    for (;; job->old_shards++) {
        char shard[PATH_MAX];
        feed_path_info info;
        snprintf(shard, sizeof shard, "%.*s%s", (int)(suffix - path), path,
                 feed_shard_ending_of(&(feed_records_notes){true}, job->old_shards, suffix).text);
        int status = feed_path_look(NULL, shard, &info);
        if (status || !info.kind)
            return status && feed_error_fault() == FEED_FAULT_FILE ? FEED_OK : status;
        if (!job->writer.place.sharded)
            return feed_fail(FEED_ERR_INVALID,
                             "%s is there, and a reader could take it together with %s; remove the "
                             "shards first, or write to another name",
                             shard, path);
    }
}

static int open_shards(feed_export *job)
{
    static const feed_output_kind packed[] = {[FEED_GZIP] = {"a gzip file", "\x1f\x8b"},
                                              [FEED_ZSTD] = {"a zstd file", "\x28\xb5\x2f\xfd"}};
    const feed_export_format *format = job->format;
    job->shards =
        (feed_shards){&job->writer, job->shards.suffix,
                      job->compression.method ? &packed[job->compression.method] : &format->kind,
                      &format->container, identify};
    int status = count_old_shards(job);
    return status ? status : feed_shards_open(&job->shards);
}

static int export_open(feed_writer *writer)
{
    feed_export *job = (feed_export *)writer;
    const feed_export_opts *opts = job->opts = (const feed_export_opts *)writer->opts;
    int status = choose_format(job);
    if (status || (status = feed_table_check_types(&opts->types)))
        return status;
    const feed_export_format *format = job->format;
    if (opts->column && !format->one_column && format != &feed_export_folder)
        return feed_fail(FEED_ERR_INVALID,
                         "column is for .npy, .bin and folders; for %s, choose "
                         "the columns with select",
                         format->suffix);
    job->table = (feed_table){&opts->types, format->typed, format->widens,
                              format->one_column ? opts->column : NULL};
    if (format->has_header && (status = feed_dataset_declare(writer->data, &job->table.declared)))
        return status;
    writer->load_size = format->encode_load ? (size_t)opts->group_size : LOAD_SIZE;
    if (opts->writer.shard_size != FEED_UNSET && (format->encode_load || job->compression.method))
        writer->load_size =
            FEED_MIN(writer->load_size, (size_t)opts->writer.shard_size / LOADS_IN_A_SHARD);
    if (!(job->state = calloc(1, format->state_size + 1)))
        return feed_fail_nomem();
    status = format->open ? format->open(job) : FEED_OK;
    return status || format->store ? status : open_shards(job);
}

static void export_close(feed_writer *writer)
{
    feed_export *job = (feed_export *)writer;
    if (job->state && job->format->close)
        job->format->close(job);
    free(job->state);
    feed_shards_close(&job->shards);
    feed_text_free(&job->layout);
    feed_table_free(&job->table);
}

static int export_gather(feed_writer *writer, const feed_row *batch, int64_t index, feed_text *rows)
{
    feed_export *job = (feed_export *)writer;
    size_t start = rows->size;
    feed_column *wanted;
    if (job->table.only && feed_row_demand(batch, job->table.only, &wanted))
        return FEED_ERR_DATA;
    int status = feed_table_gather(&job->table, batch, index, rows);
    if (status || !job->format->inspect)
        return status;
    return job->format->inspect(job,
                                feed_slice_of(feed_text_get(rows) + start, rows->size - start));
}

static int export_describe(feed_writer *writer, feed_slice *layout)
{
    feed_table_columns columns;
    int status = feed_table_describe(&((feed_export *)writer)->table, &columns);
    if (columns.count)
        *layout = feed_slice_of(columns.items, columns.count * sizeof *columns.items);
    return status;
}

static void destroy_encoder(void *pointer)
{
    feed_encoder *encoder = pointer;
    feed_text_free(&encoder->out);
    feed_text_free(&encoder->notes);
    feed_text_free(&encoder->spare);
    feed_text_free(&encoder->packed);
    feed_compressor_destroy(&encoder->compressor);
    free(encoder->facts);
}

static int add_block(feed_encoder *encoder, feed_block_facts block)
{
    if (FEED_RESERVE(encoder->facts, encoder->fact_capacity, encoder->fact_count + 1))
        return FEED_ERR_NOMEM;
    encoder->facts[encoder->fact_count++] = block;
    return FEED_OK;
}

static int encode_rows(feed_encoder *encoder, bool block_each)
{
    const feed_load *load = encoder->load;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < load->rows.count; i++, encoder->row++) {
        size_t start = encoder->out.size;
        if ((status = encoder->job->format->encode_row(encoder, feed_load_row(load, i))))
            return feed_fail_at(status, "cannot write row %" PRId64, encoder->row);
        size_t size = encoder->out.size - start;
        status = block_each ? add_block(encoder, (feed_block_facts){size, 1, size}) : FEED_OK;
    }
    encoder->row_bytes = encoder->out.size;
    return status;
}

static int export_encode(const feed_writer *writer, const feed_load *load, feed_work *work,
                         feed_blocks *blocks)
{
    const feed_export *job = (const feed_export *)writer;
    feed_encoder *encoder = feed_work_scratch(work, job, sizeof *encoder, destroy_encoder);
    if (!encoder || !load->rows.count)
        return encoder ? FEED_OK : FEED_ERR_NOMEM;
    encoder->job = job;
    encoder->load = load;
    encoder->columns = feed_columns_of(load->layout.at, feed_slice_size(load->layout));
    encoder->row = load->first_row;
    encoder->work = work;
    encoder->out.size = encoder->notes.size = encoder->packed.size = encoder->fact_count = 0;

    bool packs = job->compression.method;
    int status = job->format->encode_load
                     ? job->format->encode_load(encoder)
                     : encode_rows(encoder, !packs && writer->opts->shard_size != FEED_UNSET);
    if (!status && (encoder->out.failed || encoder->notes.failed || encoder->spare.failed))
        status = feed_fail_nomem();
    if (!status && packs)
        status =
            feed_compress(&encoder->compressor, job->compression, &encoder->out, &encoder->packed);
    const feed_text *bytes = packs ? &encoder->packed : &encoder->out;
    if (!status && !encoder->fact_count)
        status = add_block(encoder,
                           (feed_block_facts){bytes->size, load->rows.count, encoder->row_bytes});
    *blocks = (feed_blocks){feed_slice_of(feed_text_get(bytes), bytes->size), encoder->facts,
                            encoder->fact_count,
                            feed_slice_of(feed_text_get(&encoder->notes), encoder->notes.size)};
    return status;
}

static int export_store(feed_writer *writer, const feed_blocks *blocks)
{
    feed_export *job = (feed_export *)writer;
    const feed_export_format *format = job->format;
    size_t size = feed_slice_size(blocks->layout);
    int status =
        format->accept ? format->accept(job, feed_columns_of(blocks->layout.at, size)) : FEED_OK;
    job->layout.size = 0;
    feed_text_append(&job->layout, blocks->layout.at, size);
    if (status || job->layout.failed)
        return status ? status : feed_fail_nomem();
    return format->store ? format->store(job, blocks) : feed_shards_add(&job->shards, blocks);
}

/* A rank with no rows knows no columns, and its file would spoil the others' for a reader. */
static int export_commit(feed_writer *writer)
{
    feed_export *job = (feed_export *)writer;
    if (job->format->commit)
        return job->format->commit(job);
    return writer->place.ranks && !job->shards.rows ? feed_shards_withdraw(&job->shards)
                                                    : feed_shards_commit(&job->shards);
}

int feed_export_write(feed_loader *loader, const char *path, const char *options,
                      feed_records_watcher watch, void *user)
{
    static const feed_writer_ops ops = {.size = sizeof(feed_export),
                                        .open = export_open,
                                        .close = export_close,
                                        .gather = export_gather,
                                        .describe = export_describe,
                                        .encode = export_encode,
                                        .store = export_store,
                                        .commit = export_commit};
    if (!loader || !path)
        return feed_fail_null();
    return feed_write(&ops, &feed_writer_export, loader, path, options, watch, user);
}
