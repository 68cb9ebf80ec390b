/* The `parquet` source's descriptor, and its rows on demand. */
#include <inttypes.h>
#include <stdlib.h>

#include "pipeline/base/array.h"
#include "sources/parquet/assembly.h"
#include "sources/parquet/stream.h"
#include "sources/parquet/table.h"
#include "sources/parquet/table_log.h"

enum { STREAMS_CACHE = 8 << 20 }; /* for the pages that reach from one piece into the next */

static const feed_option parquet_options[] = {
    FEED_PATHS_OPTION(feed_pq_opts),
    FEED_TABLE_OPTIONS(feed_pq_opts),
    {FEED_OPTION(feed_pq_opts, index, BOOL,
                 "read any row on demand, which decodes its pages unless they are in the window"),
     .def = "false"},
    {FEED_OPTION(feed_pq_opts, window, SIZE,
                 "decoded data within which `shuffle` mixes the rows, or which `index` keeps; "
                 "beside the loader's memory"),
     .def = "192MiB", .min = 1 << 10, .max = 1LL << 40},
    FEED_FILE_SOURCE_OPTIONS,
    {0},
};

static int open_file(size_t index, void *user)
{
    const feed_dataset *source = user;
    const feed_pq_opts *opts = feed_dataset_opts(source);
    feed_pq_table *table = source->state;
    feed_set_file *member = &table->set.files[index];
    table->files[index].member = member;
    int status = feed_set_file_open(member);
    member->file.exact = true;
    return status ? status
                  : feed_pq_footer_read(&table->files[index], &opts->table.columns, &table->fields);
}

/* Its numbers then mean nothing without their unit. */
static bool counts_time(const feed_table_column *column)
{
    feed_clock clock = column->leaf ? column->leaf->clock : FEED_NO_CLOCK;
    return clock == FEED_DURATION || (clock && column->field.type != FEED_TEXT);
}

/* For each column that counts time, the first file that has it. */
typedef struct {
    struct clock_use {
        const feed_table_column *column;
        const feed_pq_file *file;
    } * items;
    size_t count, capacity;
} clock_uses;

static int check_clock(clock_uses *uses, const feed_pq_file *file, const feed_table_column *column)
{
    for (size_t i = 0; i < uses->count; i++) {
        const struct clock_use *first = &uses->items[i];
        if (strcmp(first->column->name, column->name) != 0)
            continue;
        const feed_node *own = column->leaf, *usual = first->column->leaf;
        if (own->clock == usual->clock && own->scale == usual->scale)
            return FEED_OK;
        return feed_fail(FEED_ERR_DATA,
                         "'%s' counts time in one unit in %s and in another in %s; %s, or leave it "
                         "out with `columns`",
                         column->name, first->file->member->path->shown, file->member->path->shown,
                         own->clock == FEED_DURATION ? "make a source of each"
                                                     : "give it the type text");
    }
    if (FEED_RESERVE(uses->items, uses->capacity, uses->count + 1))
        return FEED_ERR_NOMEM;
    uses->items[uses->count++] = (struct clock_use){column, file};
    return FEED_OK;
}

/* What differs between files without changing a value's type would be misread in silence. */
static int check_alike(const feed_pq_table *table)
{
    const feed_pq_file *first = table->files;
    clock_uses uses = {0};
    int status = FEED_OK;
    for (const feed_pq_file *file = first; !status && file < first + table->set.count; file++) {
        if (!feed_class_names_equal(&file->features.classes.names, &first->features.classes.names))
            status =
                feed_fail(FEED_ERR_DATA,
                          "%s and %s name different classes; make a source of each and join them "
                          "with concat, which matches classes by name",
                          first->member->path->shown, file->member->path->shown);
        for (size_t i = 0; !status && i < file->columns.count; i++)
            if (counts_time(&file->columns.items[i]))
                status = check_clock(&uses, file, &file->columns.items[i]);
    }
    free(uses.items);
    return status;
}

static uint64_t hash_group(uint64_t hash, const feed_pq_group *group)
{
    return feed_mix(feed_mix(feed_mix(hash, group->rows), group->weight), group->page_weight);
}

static int join_files(feed_dataset *source)
{
    feed_pq_table *table = source->state;
    for (size_t i = 0; i < table->set.count; i++) {
        const feed_pq_file *file = &table->files[i];
        if (file->rows > (uint64_t)FEED_MANY - table->set.records)
            return feed_fail(FEED_ERR_DATA, "%s claims more rows than can be",
                             file->member->path->shown);
        feed_file_set_count(&table->set, i, file->rows);
        for (size_t g = 0; g < file->group_count; g++)
            table->layout = hash_group(table->layout, &file->groups[g]);
    }
    source->classes = table->files->features.classes;
    return FEED_OK;
}

static int parquet_init(feed_dataset *source)
{
    const feed_pq_opts *opts = feed_dataset_opts(source);
    feed_pq_table *table = source->state;
    table->cache.capacity = opts->index ? (size_t)opts->window : STREAMS_CACHE;
    int status = feed_fields_init(&table->fields, &opts->table.fields);
    if (status || (status = feed_paths_expand(&table->paths, source->store, &opts->path)) ||
        (status = feed_pq_refuse_logged(&table->paths)))
        return status;
    if (!(table->files = calloc(table->paths.count, sizeof *table->files)))
        return feed_fail_nomem();
    status = feed_file_set_make(&table->set, &table->paths);
    if (!status)
        status = feed_paths_each(&table->paths, "reading footers", open_file, source);
    if (!status)
        status = check_alike(table);
    if (!status)
        status = join_files(source);
    source->records = opts->index ? (int64_t)table->set.records : FEED_LENGTH_UNKNOWN;
    source->identity = feed_mix(table->paths.identity, opts->index ? 0 : table->layout);
    return status;
}

static void parquet_deinit(feed_dataset *source)
{
    feed_pq_table *table = source->state;
    feed_pq_cache_empty(&table->cache);
    for (size_t i = 0; i < table->set.count; i++) {
        feed_pq_file *file = &table->files[i];
        for (size_t g = 0; g < file->group_count; g++)
            for (size_t leaf = 0; file->groups[g].chunks && leaf < file->schema.leaf_count; leaf++)
                feed_pq_directory_free(&file->groups[g].chunks[leaf]);
        feed_pq_file_free(file);
    }
    free(table->files);
    feed_file_set_free(&table->set);
    feed_paths_free(&table->paths);
    feed_fields_free(&table->fields);
}

static int parquet_measure(const feed_measuring *measuring, feed_extent *extent)
{
    const feed_pq_opts *opts = feed_dataset_opts(measuring->dataset);
    const feed_pq_table *table = measuring->dataset->state;
    if (opts->index)
        return FEED_OK;
    extent->length = feed_ranks_share(&measuring->ranks, (int64_t)table->set.records);
    extent->reshuffles = opts->source.shuffle;
    extent->order = opts->source.shuffle ? feed_mix(table->layout, (uint64_t)opts->window) : 0;
    return FEED_OK;
}

static int parquet_declare(const feed_dataset *source, feed_declared *columns)
{
    const feed_pq_table *table = source->state;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < table->set.count; i++)
        status = feed_table_columns_declare(&table->files[i].columns, columns);
    return status;
}

/* A piece of the one row. */
static feed_pq_piece piece_of(const feed_pq_table *table, uint64_t record)
{
    const feed_set_file *member = feed_file_set_find(&table->set, record);
    const feed_pq_file *file = &table->files[member - table->set.files];
    const feed_pq_group *group = file->groups;
    record -= member->first;
    for (size_t span = file->group_count; span > 1; span -= span / 2)
        group += group[span / 2].first <= record ? span / 2 : 0;
    return (feed_pq_piece){group, record - group->first, record - group->first + 1};
}

static int parquet_read(const feed_dataset *source, feed_row *row, feed_work *work)
{
    feed_pq_table *table = source->state;
    if (!source->selection)
        return feed_pq_stream_read(row, work);
    feed_pq_piece piece = piece_of(table, row->origin.record);
    int status = feed_pq_piece_load(&piece, &table->cache, work->run->buffers, NULL);
    if (!status)
        status = feed_pq_assemble(&piece, piece.first, row, work);
    feed_pq_piece_unload(&piece, &table->cache);
    return status;
}

static void parquet_describe(const feed_dataset *source, const feed_row *row, feed_text *out)
{
    const feed_pq_table *table = source->state;
    const feed_set_file *member = feed_file_set_find(&table->set, row->origin.record);
    feed_text_add(out, "%s, row %" PRIu64, member->path->shown, row->origin.record - member->first);
}

static const char *parquet_path(const feed_dataset *source, size_t index, char room[PATH_MAX])
{
    return feed_paths_file(&((const feed_pq_table *)source->state)->paths, index);
}

static uint64_t parquet_key(const feed_dataset *source, uint64_t index)
{
    return feed_file_set_key(&((const feed_pq_table *)source->state)->set, index);
}

static uint64_t parquet_sample(const feed_dataset *source, uint64_t index)
{
    return hash_group(index, piece_of(source->state, index).group);
}

const feed_dataset_def feed_source_parquet = {
    .entry = {FEED_KIND_SOURCE, "parquet",
              "The rows of Parquet files, with a column for each of theirs.",
              .options = parquet_options, .options_size = sizeof(feed_pq_opts)},
    .state_size = sizeof(feed_pq_table),
    .init = parquet_init,
    .deinit = parquet_deinit,
    .measure = parquet_measure,
    .declare = parquet_declare,
    .source = &(const feed_source_ops){.read = parquet_read,
                                       .describe = parquet_describe,
                                       .file = parquet_path,
                                       .key = parquet_key,
                                       .sample = parquet_sample},
    .cursor = &feed_pq_stream_cursor,
};
