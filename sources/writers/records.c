/* Writing a loader's rows to record files. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "sources/records/pack.h"
#include "sources/writers/shards.h"

enum { LOAD_SIZE = 256 << 10 };

typedef struct {
    feed_writer_opts writer;
    int64_t level, block_size;
    bool marks;
} pack_opts;

static const feed_option pack_options[] = {
    {FEED_OPTION(pack_opts, level, INT, "zstd's level: higher is smaller and slower; 0 for none"),
     .def = "3", .max = 19},
    {FEED_OPTION(pack_opts, block_size, SIZE,
                 "rows that are compressed together: larger blocks make a smaller file, and "
                 "smaller ones a faster shuffled read"),
     .def = "4KiB", .min = 1, .max = 64 << 20},
    {FEED_OPTION(pack_opts, marks, BOOL,
                 "keep seek marks beside JPEG files: about 2% more bytes, for faster crops"),
     .def = "true"},
    FEED_WRITER_OPTIONS,
    {0},
};

const feed_entry feed_writer_records = {
    FEED_KIND_WRITER, "records", "Writes rows to .feed files, for feedline pack and Dataset.save.",
    .options = pack_options, .options_size = sizeof(pack_opts)};

typedef struct {
    feed_writer writer;
    feed_shards shards;
    size_t notes_size;
    feed_cpu_level level;

    /* Of the last file. */
    feed_records_entry *index;
    size_t blocks, index_capacity;
    uint64_t previous; /* the checksum of the one before */
} packer;

static int begin_file(feed_shards *shards)
{
    ((packer *)shards->writer)->blocks = 0;
    feed_records_header header = {FEED_RECORDS_MAGIC, FEED_RECORDS_VERSION};
    return feed_shards_put(shards, &(feed_text){(char *)&header, sizeof header});
}

static int note_block(feed_shards *shards, const feed_blocks *blocks, size_t index)
{
    packer *self = (packer *)shards->writer;
    const feed_block_facts *block = &blocks->facts[index];
    if (FEED_RESERVE(self->index, self->index_capacity, self->blocks + 1))
        return FEED_ERR_NOMEM;
    self->index[self->blocks++] = (feed_records_entry){shards->size + block->size,
                                                       shards->rows + block->rows, block->checksum};
    return FEED_OK;
}

static uint64_t closing_size(const feed_shards *shards)
{
    const packer *self = (const packer *)shards->writer;
    return (self->blocks + 1) * sizeof *self->index + self->notes_size +
           sizeof(feed_records_trailer);
}

static void write_notes(const packer *self, bool continued, feed_text *out)
{
    feed_records_notes notes = self->writer.place;
    notes.continued = continued;
    feed_records_notes_write(&notes, out);
}

static int finish_file(feed_shards *shards, bool last)
{
    packer *self = (packer *)shards->writer;
    feed_records_trailer trailer = {.index_offset = shards->size,
                                    .blocks = self->blocks,
                                    .shard = self->writer.drafts.count - 1,
                                    .previous = self->previous,
                                    .magic = FEED_RECORDS_MAGIC};
    feed_text end = {0};
    feed_text_append(&end, self->blocks ? (const char *)self->index : "",
                     self->blocks * sizeof *self->index);
    write_notes(self, !last, &end);
    self->previous = trailer.checksum = feed_records_checksum(end.data, end.size, &trailer);
    feed_text_append(&end, (const char *)&trailer, sizeof trailer);
    int status = feed_shards_put(shards, &end);
    feed_text_free(&end);
    return status;
}

static int identify(const feed_shards *shards, const char *path, bool *belongs,
                    feed_records_notes *place)
{
    return feed_pack_file_identify(path, shards->stem.size, belongs, place);
}

static int pack_open(feed_writer *writer)
{
    static const feed_output_kind kind = {"a .feed file", FEED_RECORDS_MAGIC};
    static const feed_container container = {begin_file, note_block, closing_size, finish_file};
    packer *self = (packer *)writer;
    const char *dot = strrchr(writer->path, '.');
    if (dot && !strchr(dot, '/') && strcmp(dot, FEED_RECORDS_SUFFIX) != 0)
        return feed_fail(FEED_ERR_INVALID,
                         "this writes feedline's own record files, so the name must end in .feed, "
                         "unlike '%s'; export writes other formats",
                         writer->path);
    feed_text notes = {0};
    write_notes(self, true, &notes);
    self->notes_size = notes.size;
    self->level = feed_cpu();
    bool failed = notes.failed;
    feed_text_free(&notes);
    if (failed)
        return feed_fail_nomem();
    if (self->notes_size > FEED_RECORDS_MAX_NOTES)
        return feed_fail(FEED_ERR_INVALID, "the class names take more than %d MiB",
                         FEED_RECORDS_MAX_NOTES >> 20);
    writer->load_size = (size_t)FEED_MAX(LOAD_SIZE, ((const pack_opts *)writer->opts)->block_size);
    self->shards = (feed_shards){writer, FEED_RECORDS_SUFFIX, &kind, &container, identify};
    return feed_shards_open(&self->shards);
}

static void pack_close(feed_writer *writer)
{
    packer *self = (packer *)writer;
    feed_shards_close(&self->shards);
    free(self->index);
}

static int pack_gather(feed_writer *writer, const feed_row *batch, int64_t index, feed_text *rows)
{
    return feed_record_encode(batch, index, rows);
}

/* One worker's memory for adding marks to a load. */
typedef struct {
    feed_jpeg_scan scan;
    feed_text records;
    uint64_t *offsets;
    size_t capacity;
} marker;

static void marker_destroy(void *pointer)
{
    marker *own = pointer;
    feed_jpeg_scan_destroy(&own->scan);
    feed_text_free(&own->records);
    free(own->offsets);
}

/* Changes *rows to a copy with marks, unless nothing in them begins as a JPEG does. */
static int add_marks(const packer *self, feed_work *work, feed_record_list *rows)
{
    static const char key;
    const uint64_t *offsets = rows->offsets;
    if (!memmem(rows->data + offsets[0], offsets[rows->count] - offsets[0], "\xff\xd8\xff", 3))
        return FEED_OK;
    marker *own = feed_work_scratch(work, &key, sizeof *own, marker_destroy);
    if (!own || FEED_RESERVE(own->offsets, own->capacity, rows->count + 1))
        return FEED_ERR_NOMEM;
    own->records.size = 0;
    for (size_t i = 0; i < rows->count; i++) {
        feed_slice record = {rows->data + offsets[i], rows->data + offsets[i + 1]};
        int status = feed_record_add_marks(record, &own->scan, self->level, &own->records);
        if (status)
            return status;
        own->offsets[i + 1] = own->records.size;
    }
    *rows = (feed_record_list){own->records.data, own->offsets, rows->count};
    return FEED_OK;
}

static int pack_encode(const feed_writer *writer, const feed_load *load, feed_work *work,
                       feed_blocks *blocks)
{
    const pack_opts *opts = (const pack_opts *)writer->opts;
    feed_block_maker *maker =
        feed_work_scratch(work, writer, sizeof *maker, feed_block_maker_destroy);
    if (!maker)
        return FEED_ERR_NOMEM;
    feed_record_list rows = load->rows;
    int status = opts->marks ? add_marks((const packer *)writer, work, &rows) : FEED_OK;
    if (!status)
        status = feed_blocks_make(maker, rows, (size_t)opts->block_size, (int)opts->level);
    *blocks = (feed_blocks){feed_slice_of(feed_text_get(&maker->blocks), maker->blocks.size),
                            maker->facts, maker->count};
    return status;
}

static int pack_store(feed_writer *writer, const feed_blocks *blocks)
{
    return feed_shards_add(&((packer *)writer)->shards, blocks);
}

static int pack_commit(feed_writer *writer)
{
    return feed_shards_commit(&((packer *)writer)->shards);
}

int feed_records_write(feed_loader *loader, const char *path, const char *options,
                       feed_records_watcher watch, void *user)
{
    static const feed_writer_ops ops = {.size = sizeof(packer),
                                        .open = pack_open,
                                        .close = pack_close,
                                        .gather = pack_gather,
                                        .encode = pack_encode,
                                        .store = pack_store,
                                        .commit = pack_commit};
    if (!loader || !path)
        return feed_fail_null();
    return feed_write(&ops, &feed_writer_records, loader, path, options, watch, user);
}
