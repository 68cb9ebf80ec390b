/* The `records` source: the rows of .feed files, any of them on demand. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/source.h"
#include "sources/records/block.h"
#include "sources/records/pack.h"
#include "sources/storage/file_set.h"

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
    FEED_FILE_SOURCE_OPTIONS,
    {0},
};

typedef struct {
    size_t size;
    uint8_t payload[];
} kept_block;

typedef struct {
    feed_pack_file shard;
    const feed_set_file *member;
    int64_t *labels;             /* see feed_class_names_match() */
    _Atomic(kept_block *) *kept; /* for each block, or NULL; a slot is set once */
} records_file;

/* One thread's latest block, which serves the next rows too when they are read in order. */
typedef struct {
    const feed_records_entry *entry;
    feed_slice payload;
    uint8_t *stored;
    size_t capacity;
    feed_block_opener opener;
} block_reader;

typedef struct {
    feed_paths paths;
    feed_file_set set;
    records_file *files; /* what else is known of each */
    size_t count;
    feed_texts class_names;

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

static int open_file(size_t index, void *user)
{
    records_state *state = user;
    records_file *file = &state->files[index];
    feed_set_file *member = &state->set.files[index];
    file->member = member;
    file->shard.path = member->path;
    int status = feed_set_file_open(member);
    return status ? status : feed_records_index_read(&file->shard.index, &member->file);
}

static int count_rows(feed_dataset *source, records_file *file)
{
    const records_opts *opts = feed_dataset_opts(source);
    feed_file_set *set = &((records_state *)source->state)->set;
    uint64_t rows = feed_records_index_rows(&file->shard.index),
             blocks = file->shard.index.trailer.blocks;
    if (rows > (uint64_t)FEED_MANY - set->records)
        return feed_fail(FEED_ERR_DATA, "%s claims more rows than can be", file->shard.path->shown);
    feed_file_set_count(set, (size_t)(file->member - set->files), rows);
    source->records = (int64_t)set->records;
    const feed_source_opts *order = &opts->source;
    bool scattered =
        order->shuffle || order->indices.count || order->weights.count || order->weights.keyword;
    if (scattered && rows > blocks && !(file->kept = calloc(blocks + 1, sizeof *file->kept)))
        return feed_fail_nomem();
    return FEED_OK;
}

static const feed_classes *classes_of(const records_file *file)
{
    return &file->shard.index.notes.classes;
}

/* Packs of folders with different classes give each name one label, as `concat` does. */
static int unite_classes(feed_dataset *source)
{
    records_state *state = source->state;
    feed_texts *lists = calloc(state->count + 1, sizeof *lists);
    if (!lists)
        return feed_fail_nomem();
    for (size_t i = 0; i < state->count; i++)
        lists[i] = classes_of(&state->files[i])->names;
    int status = feed_class_names_merge(lists, state->count, &state->class_names);
    free(lists);
    for (records_file *file = state->files; !status && file < state->files + state->count; file++) {
        const feed_classes *own = classes_of(file);
        if (own->names.count && (!source->classes.column || own->changed_by))
            source->classes = (feed_classes){state->class_names, own->column, own->changed_by};
        status = feed_class_names_match(&own->names, &state->class_names, &file->labels);
        if (!status && file->labels && own->column && own->changed_by)
            status =
                feed_fail(FEED_ERR_DATA,
                          "%s has other classes than the rest, and its labels cannot be matched "
                          "by name after %s; pack each with the same list of classes",
                          file->shard.path->shown, own->changed_by);
    }
    return status;
}

static int records_init(feed_dataset *source)
{
    const records_opts *opts = feed_dataset_opts(source);
    records_state *state = source->state;
    int status = feed_paths_expand(&state->paths, source->store, &opts->path);
    if (status)
        return status;
    state->files = calloc(state->paths.count, sizeof *state->files);
    if (!state->files || feed_file_set_make(&state->set, &state->paths))
        return feed_fail_nomem();
    state->count = state->paths.count;
    state->room = opts->block_cache;
    source->identity = state->paths.identity;
    source->records = 0;
    status = feed_paths_each(&state->paths, "opening files", open_file, state);
    for (size_t i = 0; !status && i < state->count; i++) {
        records_file *file = &state->files[i];
        status = count_rows(source, file);
        if (!status)
            status = feed_pack_file_check(&file->shard, i ? &file[-1].shard : NULL);
    }
    return status ? status : unite_classes(source);
}

static void records_deinit(feed_dataset *source)
{
    records_state *state = source->state;
    for (size_t i = 0; i < state->count; i++) {
        records_file *file = &state->files[i];
        for (uint64_t block = 0; file->kept && block < file->shard.index.trailer.blocks; block++)
            free(file->kept[block]);
        free((void *)file->kept);
        free(file->labels);
        feed_records_index_free(&file->shard.index);
    }
    feed_file_set_free(&state->set);
    free(state->files);
    free(state->class_names.items);
    reader_destroy(&state->label_reader);
    feed_paths_free(&state->paths);
}

static const records_file *file_of(const records_state *state, uint64_t row)
{
    return &state->files[feed_file_set_find(&state->set, row) - state->set.files];
}

/* Reads a block into `room` and opens it. */
static int read_block(block_reader *reader, const records_file *file,
                      const feed_records_entry *entry, uint8_t *room)
{
    size_t size = entry[1].end - entry->end;
    int status = feed_file_read(&file->member->file, room, size, entry->end);
    if (status)
        return status;
    status = feed_block_open(&reader->opener, feed_slice_of(room, size), entry[1].checksum,
                             &reader->payload);
    return status ? feed_file_explain(&file->member->file, status) : FEED_OK;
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
                           const feed_records_entry *entry, feed_work *work,
                           feed_stored_row *record)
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

static int keep_block(records_state *state, _Atomic(kept_block *) *slot, feed_slice payload)
{
    long long size = (long long)feed_slice_size(payload);
    if (state->room < size || atomic_fetch_sub(&state->room, size) < size)
        return FEED_OK;
    kept_block *block = malloc(sizeof *block + feed_slice_size(payload)), *none = NULL;
    if (!block)
        return feed_fail_nomem();
    block->size = feed_slice_size(payload);
    memcpy(block->payload, payload.at, feed_slice_size(payload));
    if (!atomic_compare_exchange_strong(slot, &none, block)) {
        state->room += size;
        free(block);
    }
    return FEED_OK;
}

/* The record lasts until the reader's next use. Given `work`, it may come with a buffer. */
static int find_record(records_state *state, block_reader *reader, uint64_t row, feed_work *work,
                       feed_stored_row *record)
{
    const records_file *file = file_of(state, row);
    row -= file->member->first;
    uint64_t block = feed_records_index_find(&file->shard.index, row);
    const feed_records_entry *entry = &file->shard.index.entries[block];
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
        status =
            feed_block_record(kept ? feed_slice_of(kept->payload, kept->size) : reader->payload,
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
    feed_stored_row record = {0};
    int status = find_record(source->state, reader, row->origin.record, work, &record);
    if (!status)
        status = feed_record_decode(record, row, work);
    feed_buffer_unref(record.buffer);
    const records_file *file = file_of(source->state, row->origin.record);
    return status ? status : feed_row_relabel(row, classes_of(file), file->labels, work);
}

static void records_describe(const feed_dataset *source, const feed_row *row, feed_text *out)
{
    const records_file *file = file_of(source->state, row->origin.record);
    feed_text_add(out, "%s, row %" PRIu64, file->shard.path->shown,
                  row->origin.record - file->member->first);
}

static const char *records_path(const feed_dataset *source, size_t index, char room[PATH_MAX])
{
    return feed_paths_file(&((const records_state *)source->state)->paths, index);
}

static uint64_t records_key(const feed_dataset *source, uint64_t index)
{
    return feed_file_set_key(&((const records_state *)source->state)->set, index);
}

static uint64_t records_sample(const feed_dataset *source, uint64_t index)
{
    const records_file *file = file_of(source->state, index);
    const feed_records_index *blocks = &file->shard.index;
    return feed_mix(
        blocks->entries[feed_records_index_find(blocks, index - file->member->first) + 1].checksum,
        index);
}

static int records_label(const feed_dataset *source, uint64_t index, int64_t *label)
{
    records_state *state = source->state;
    feed_stored_row record = {0};
    int status = find_record(state, &state->label_reader, index, NULL, &record);
    if (!status)
        status = feed_record_number(record.bytes, "label", label);
    const records_file *file = file_of(state, index);
    if (!status && file->labels && (uint64_t)*label < classes_of(file)->names.count)
        *label = file->labels[*label];
    if (!status)
        return FEED_OK;
    return feed_fail_at(status, "weights: balanced needs every label: %s, row %" PRIu64,
                        file->shard.path->shown, index - file->member->first);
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
                                       .sample = records_sample,
                                       .label = records_label},
};
