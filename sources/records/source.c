/* The `records` source: the rows of .feed files, any of them on demand. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pipeline/array.h"
#include "pipeline/source.h"
#include "sources/paths.h"
#include "sources/records/index.h"
#include "sources/records/shards.h"

/* So many files stay open. The others are opened for each block, which costs microseconds, so any
 * number of shards fits in the process's limit. */
enum { FILES_HELD_OPEN = 32 };

typedef struct {
    feed_source_opts source;
    feed_texts path;
    int64_t block_cache;
} records_opts;

static const feed_option records_options[] = {
    FEED_PATHS_OPTION(records_opts),
    {FEED_OPTION(
         records_opts, block_cache, SIZE,
         "memory for keeping blocks of small rows unpacked, when they are read out of order"),
     .def = "128MiB", .max = FEED_MANY, .tuning = true},
    FEED_SOURCE_OPTIONS,
    {0},
};

typedef struct {
    size_t size;
    uint8_t payload[];
} kept_block;

typedef struct {
    const feed_path *path;
    int descriptor; /* or -1 */
    uint64_t first_row;
    feed_records_index index;
    _Atomic(kept_block *) *kept; /* for each block, or NULL; a slot is set once */
} records_file;

/* One thread's latest block, which serves the next rows too when they are read in order. */
typedef struct {
    const feed_records_entry *entry;
    feed_bytes payload;
    uint8_t *stored;
    size_t capacity;
    feed_block_opener opener;
} block_reader;

typedef struct {
    feed_paths paths;
    records_file *files;
    size_t count;

    /* Blocks are kept until this runs out, and none is dropped: under a uniform shuffle no policy
     * would hit more often, and this one needs no lock. */
    atomic_llong room;

    block_reader label_reader; /* used only while the dataset is being built */
} records_state;

static void reader_destroy(void *pointer)
{
    block_reader *reader = pointer;
    free(reader->stored);
    feed_block_opener_destroy(&reader->opener);
}

/* A writing that was killed while it renamed its shards leaves some new ones beside some old. */
static int check_same_writing(const records_file *before, const records_file *file)
{
    const feed_records_trailer *earlier = &before->index.trailer, *own = &file->index.trailer;
    size_t stem = feed_shard_stem(file->path->full);
    if (own->shard != earlier->shard + 1 || own->previous == earlier->checksum ||
        stem != feed_shard_stem(before->path->full) ||
        memcmp(file->path->full, before->path->full, stem) != 0)
        return FEED_OK;
    return feed_fail(FEED_ERR_DATA,
                     "the shards %s and %s were not written together, so rows could be missing or "
                     "doubled; pack them again",
                     before->path->shown, file->path->shown);
}

static int open_file(feed_dataset *source, records_file *file, bool hold)
{
    const records_opts *opts = feed_dataset_opts(source);
    uint64_t size;
    int descriptor, status = feed_file_open(file->path->full, &descriptor, &size);
    if (status)
        return status;
    status = feed_records_index_read(&file->index, descriptor, file->path->shown, size);
    if (hold)
        file->descriptor = descriptor;
    else
        close(descriptor);
    if (status)
        return status;

    uint64_t rows = feed_records_index_rows(&file->index), blocks = file->index.trailer.blocks;
    if (rows > (uint64_t)FEED_MANY - file->first_row)
        return feed_fail(FEED_ERR_DATA, "%s claims more rows than can be", file->path->shown);
    source->records += (int64_t)rows;
    const feed_source_opts *order = &opts->source;
    bool scattered =
        order->shuffle || order->indices.count || order->weights.count || order->weights.keyword;
    if (scattered && rows > blocks && !(file->kept = calloc(blocks + 1, sizeof *file->kept)))
        return feed_fail_nomem();
    return FEED_OK;
}

static int records_init(feed_dataset *source)
{
    const records_opts *opts = feed_dataset_opts(source);
    records_state *state = source->state;
    int status = feed_paths_expand(&state->paths, &opts->path);
    if (status)
        return status;
    state->files = calloc(state->paths.count, sizeof *state->files);
    if (!state->files)
        return feed_fail_nomem();
    state->room = opts->block_cache;
    source->identity = state->paths.identity;
    source->records = 0;
    for (size_t i = 0; !status && i < state->paths.count; i++) {
        records_file *file = &state->files[state->count++];
        *file = (records_file){&state->paths.items[i], -1, (uint64_t)source->records};
        status = open_file(source, file, i < FILES_HELD_OPEN);
        if (!status && i)
            status = check_same_writing(file - 1, file);
    }
    return status;
}

static void records_deinit(feed_dataset *source)
{
    records_state *state = source->state;
    for (size_t i = 0; i < state->count; i++) {
        records_file *file = &state->files[i];
        for (uint64_t block = 0; file->kept && block < file->index.trailer.blocks; block++)
            free(file->kept[block]);
        free((void *)file->kept);
        free(file->index.entries);
        if (file->descriptor >= 0)
            close(file->descriptor);
    }
    free(state->files);
    reader_destroy(&state->label_reader);
    feed_paths_free(&state->paths);
}

static const records_file *file_of(const records_state *state, uint64_t row)
{
    const records_file *file = state->files;
    for (size_t span = state->count; span > 1; span -= span / 2)
        file += file[span / 2].first_row <= row ? span / 2 : 0;
    return file;
}

/* Reads a block into `room` and opens it. */
static int read_block(block_reader *reader, const records_file *file,
                      const feed_records_entry *entry, uint8_t *room)
{
    size_t size = entry[1].end - entry->end;
    uint64_t file_size;
    int descriptor = file->descriptor;
    int status =
        descriptor < 0 ? feed_file_open(file->path->full, &descriptor, &file_size) : FEED_OK;
    if (status)
        return status;
    status = feed_file_read_at(descriptor, file->path->shown, room, size, entry->end);
    if (file->descriptor < 0)
        close(descriptor);
    if (status) /* a sector that cannot be read is damage too */
        return status == FEED_ERR_IO ? FEED_ERR_BAD_ROW : status;
    return feed_block_open(&reader->opener, (feed_bytes){room, size}, entry[1].checksum,
                           &reader->payload);
}

static int read_shared_block(block_reader *reader, const records_file *file,
                             const feed_records_entry *entry)
{
    int status = FEED_RESERVE(reader->stored, reader->capacity, entry[1].end - entry->end);
    if (!status)
        status = read_block(reader, file, entry, reader->stored);
    reader->entry = status ? NULL : entry;
    return status;
}

/* A row with a block to itself is read into a buffer that it can keep, which saves a copy. */
static int read_lone_block(block_reader *reader, const records_file *file,
                           const feed_records_entry *entry, feed_work *work, feed_record *record)
{
    feed_value room = {.size = entry[1].end - entry->end};
    reader->entry = NULL;
    int status = feed_work_allocate(work, &room);
    if (!status)
        status = read_block(reader, file, entry, room.data);
    if (!status && *(uint8_t *)room.data == FEED_BLOCK_STORED)
        record->buffer = feed_buffer_ref(room.buffer);
    feed_buffer_unref(room.buffer);
    return status;
}

static int keep_block(records_state *state, _Atomic(kept_block *) *slot, feed_bytes payload)
{
    long long size = (long long)payload.size;
    if (state->room < size || atomic_fetch_sub(&state->room, size) < size)
        return FEED_OK;
    kept_block *block = malloc(sizeof *block + payload.size), *none = NULL;
    if (!block)
        return feed_fail_nomem();
    block->size = payload.size;
    memcpy(block->payload, payload.data, payload.size);
    if (!atomic_compare_exchange_strong(slot, &none, block)) {
        state->room += size;
        free(block);
    }
    return FEED_OK;
}

/* The record lasts until the reader's next use. Given `work`, it may come with a buffer. */
static int find_record(records_state *state, block_reader *reader, uint64_t row, feed_work *work,
                       feed_record *record)
{
    const records_file *file = file_of(state, row);
    row -= file->first_row;
    uint64_t block = feed_records_index_find(&file->index, row);
    const feed_records_entry *entry = &file->index.entries[block];
    uint64_t rows = entry[1].end_row - entry->end_row;

    const kept_block *kept = file->kept ? file->kept[block] : NULL;
    int status = FEED_OK;
    if (rows == 1 && work) {
        status = read_lone_block(reader, file, entry, work, record);
    } else if (!kept && reader->entry != entry) {
        status = read_shared_block(reader, file, entry);
        if (!status && file->kept && rows > 1)
            status = keep_block(state, &file->kept[block], reader->payload);
    }
    if (!status)
        status = feed_block_record(kept ? (feed_bytes){kept->payload, kept->size} : reader->payload,
                                   rows, row - entry->end_row, &record->bytes);
    return status == FEED_ERR_BAD_ROW
               ? feed_fail_at(status, "the block at byte %" PRIu64, entry->end)
               : status;
}

static int records_read(const feed_dataset *source, feed_row *row, feed_work *work)
{
    block_reader *reader = feed_work_scratch(work, source, sizeof *reader, reader_destroy);
    if (!reader)
        return FEED_ERR_NOMEM;
    feed_record record = {0};
    int status = find_record(source->state, reader, row->origin.record, work, &record);
    if (!status)
        status = feed_record_decode(record, row, work);
    feed_buffer_unref(record.buffer);
    return status;
}

static void records_describe(const feed_dataset *source, const feed_row *row, feed_text *out)
{
    const records_file *file = file_of(source->state, row->origin.record);
    feed_text_add(out, "%s, row %" PRIu64, file->path->shown, row->origin.record - file->first_row);
}

static const char *records_path(const feed_dataset *source, size_t index, char room[PATH_MAX])
{
    return feed_paths_file(&((const records_state *)source->state)->paths, index);
}

static uint64_t records_key(const feed_dataset *source, uint64_t index)
{
    const records_file *file = file_of(source->state, index);
    return feed_path_key(file->path, index - file->first_row);
}

static int records_label(const feed_dataset *source, uint64_t index, int64_t *label)
{
    records_state *state = source->state;
    feed_record record = {0};
    int status = find_record(state, &state->label_reader, index, NULL, &record);
    if (!status)
        status = feed_record_number(record.bytes, "label", label);
    if (!status)
        return FEED_OK;
    const records_file *file = file_of(state, index);
    return feed_fail_at(status, "weights: balanced needs every label: %s, row %" PRIu64,
                        file->path->shown, index - file->first_row);
}

const feed_dataset_def feed_source_records = {
    .entry = {FEED_KIND_SOURCE, "records",
              "The rows of .feed files, as feedline pack writes them, with all their columns.",
              .options = records_options, .options_size = sizeof(records_opts)},
    .state_size = sizeof(records_state),
    .init = records_init,
    .deinit = records_deinit,
    .source = &(const feed_source_ops){.read = records_read,
                                       .describe = records_describe,
                                       .file = records_path,
                                       .key = records_key,
                                       .label = records_label},
};
