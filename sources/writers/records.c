/* Writing a loader's rows to record files. The work is a pipeline of its own:
 *
 *     the user's loader -> generator: encodes rows into loads -> map: makes blocks -> the caller
 *
 * Where loads and blocks end depends on the rows alone, so the files are the same for any workers.
 */
#include <feedline/records.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"
#include "pipeline/base/system.h"
#include "pipeline/io/path.h"
#include "pipeline/loader/loader.h"
#include "sources/writers/record_shards.h"

enum { LOAD_SIZE = 256 << 10, POLL_MS = 20, REPORT_MS = 100 };

typedef struct {
    int64_t level, block_size, shard_rows, shard_size, threads;
} writer_opts;

static const feed_option writer_options[] = {
    {FEED_OPTION(writer_opts, level, INT, "zstd's level: higher is smaller and slower; 0 for none"),
     .def = "3", .max = 19},
    {FEED_OPTION(writer_opts, block_size, SIZE,
                 "rows that are compressed together: larger blocks make a smaller file, and "
                 "smaller ones a faster shuffled read"),
     .def = "4KiB", .min = 1, .max = 64 << 20},
    {FEED_OPTION(writer_opts, shard_rows, INT, "split into files of this many rows"), .min = 1,
     .max = FEED_MANY},
    {FEED_OPTION(writer_opts, shard_size, SIZE, "split into files of at most this size"), .min = 1,
     .max = FEED_MANY},
    {FEED_OPTION(writer_opts, threads, INT, "threads that compress"), .def = "auto",
     .keyword = "auto", .min = 1, .max = FEED_MAX_WORKERS},
    {0},
};

const feed_entry feed_writer_records = {
    FEED_KIND_WRITER, "records", "Writes rows to .feed files, for feedline pack and Dataset.save.",
    .options = writer_options, .options_size = sizeof(writer_opts)};

/* The generator's state. Other threads read it only once the pipeline is closed. */
typedef struct {
    const writer_opts *opts;
    feed_loader *loader;
    feed_row *batch;
    int64_t taken; /* of the batch's rows */
    int64_t rows;
    bool ended;
    feed_failure failure; /* as it was, before the pipeline here put its own names in front */

    feed_text records;
    uint64_t *offsets;
    size_t count, capacity;

    atomic_llong batch_rows; /* of the first batch, for any thread */
} encoder;

static int fetch_batch(encoder *in, const feed_row *load)
{
    int status = FEED_ERR_TIMEOUT;
    while (status == FEED_ERR_TIMEOUT)
        status = feed_row_cancelled(load) ? feed_fail_cancelled()
                                          : feed_loader_next(in->loader, POLL_MS, &in->batch);
    in->taken = 0;
    in->ended = status == FEED_END;
    if (!status && !in->rows)
        in->batch_rows = FEED_MAX(in->batch->batch_size, 1);
    return status;
}

static int encode_row(encoder *in, const feed_row *load)
{
    int status = in->batch ? FEED_OK : fetch_batch(in, load);
    if (status)
        return status;
    if (FEED_RESERVE(in->offsets, in->capacity, in->count + 2))
        return FEED_ERR_NOMEM;
    status = feed_record_encode(in->batch, in->taken, &in->records);
    if (status)
        return feed_fail_at(status, "cannot write row %" PRId64, in->rows);
    in->offsets[++in->count] = in->records.size;
    in->rows++;
    if (++in->taken >= in->batch->batch_size) {
        feed_row_free(in->batch);
        in->batch = NULL;
    }
    return FEED_OK;
}

/* The two columns of a load: bytes, and an array that says how they divide. */
static int put_load(feed_row *load, const feed_text *bytes, const void *parts, size_t parts_size)
{
    int status =
        feed_row_put_string(load, "bytes", FEED_BYTES, bytes->data, bytes->size, load->work);
    return status ? status
                  : feed_row_put_string(load, "parts", FEED_BYTES, parts, parts_size, load->work);
}

static bool load_is_full(const encoder *in)
{
    const writer_opts *opts = in->opts;
    return in->records.size >= (size_t)FEED_MAX(LOAD_SIZE, opts->block_size) ||
           (opts->shard_rows != FEED_UNSET && in->count && in->rows % opts->shard_rows == 0);
}

static int next_load(void *pass, feed_row *load, void *user)
{
    encoder *in = user;
    in->records.size = in->count = 0;
    int status = in->ended ? FEED_END : FEED_OK;
    while (!status && !load_is_full(in))
        status = encode_row(in, load);
    if (status < 0) {
        feed_failure_catch(&in->failure, status);
        return status;
    }
    if (!in->count)
        return FEED_END;
    return put_load(load, &in->records, in->offsets, (in->count + 1) * sizeof *in->offsets);
}

static int compress_load(feed_row *load, void *user)
{
    const writer_opts *opts = user;
    feed_block_maker *maker =
        feed_work_scratch(load->work, opts, sizeof *maker, feed_block_maker_destroy);
    if (!maker)
        return FEED_ERR_NOMEM;
    const feed_value *offsets = feed_row_find(load, "parts");
    feed_record_list records = {feed_row_find(load, "bytes")->data, offsets->data,
                                offsets->size / sizeof(uint64_t) - 1};
    int status = feed_blocks_make(maker, records, (size_t)opts->block_size, (int)opts->level);
    return status
               ? status
               : put_load(load, &maker->blocks, maker->facts, maker->count * sizeof *maker->facts);
}

static int open_pipeline(encoder *in, feed_loader **pipeline)
{
    char workers[32] = "";
    if (in->opts->threads != FEED_UNSET)
        snprintf(workers, sizeof workers, "workers=%" PRId64, in->opts->threads);
    feed_dataset *data = NULL;
    feed_transform *op = NULL;
    int status = feed_dataset_generator((feed_generator){.next = next_load, .user = in},
                                        "buffer_size=4", &data);
    if (!status)
        status = feed_transform_callback("compress",
                                         (feed_callback){compress_load, (void *)in->opts}, &op);
    if (!status)
        status = feed_dataset_map(&data, &op, 1, workers);
    if (!status)
        status = feed_loader_open(data, "shard=none", pipeline);
    feed_transform_unref(op);
    feed_dataset_unref(data);
    return status;
}

typedef struct {
    encoder in;
    feed_shards out;
    feed_records_progress progress;
    feed_records_watcher watch;
    void *user;
    int64_t due; /* the next report */
    feed_failure given_up;
} writer;

static int report(writer *self)
{
    feed_records_progress *progress = &self->progress;
    int64_t batches = feed_loader_length(self->in.loader), each = self->in.batch_rows;
    if (progress->done)
        progress->total_rows = progress->rows;
    else if (batches < 0 || !each || __builtin_mul_overflow(batches, each, &progress->total_rows))
        progress->total_rows = FEED_LENGTH_UNKNOWN;
    progress->file_bytes = self->out.bytes;
    progress->file_count = self->out.count;
    progress->paths = self->out.paths;
    feed_error_clear();
    return self->watch ? feed_error_from_callback(self->watch(progress, self->user)) : FEED_OK;
}

/* The watcher and the loader are heard also while a server keeps the writer waiting. */
static bool is_given_up(const void *user)
{
    writer *self = *(writer *const *)user;
    if (!self->given_up.status && feed_now() >= self->due) {
        self->due = feed_deadline(REPORT_MS);
        feed_failure_catch(&self->given_up, feed_loader_run(self->in.loader)->cancelled
                                                ? feed_fail_cancelled()
                                                : report(self));
    }
    return self->given_up.status;
}

static int store_load(writer *self, const feed_row *load)
{
    const feed_value *parts = feed_row_find(load, "parts");
    const feed_block_facts *blocks = parts->data;
    size_t count = parts->size / sizeof *blocks;
    for (size_t i = 0; i < count; i++) {
        self->progress.rows += (int64_t)blocks[i].rows;
        self->progress.row_bytes += (int64_t)blocks[i].row_bytes;
    }
    return feed_shards_add(&self->out, feed_row_find(load, "bytes")->data, blocks, count);
}

static int store_all(writer *self)
{
    feed_loader *pipeline = NULL;
    int status = open_pipeline(&self->in, &pipeline), fetched = FEED_OK;
    while (!status) {
        feed_row *load = NULL;
        fetched = feed_loader_next(pipeline, REPORT_MS, &load);
        if (fetched != FEED_ERR_TIMEOUT)
            status = fetched ? fetched : store_load(self, load);
        feed_row_free(load);
        if (!status && feed_cancelled())
            status = FEED_ERR_CANCELLED;
    }
    feed_loader_free(pipeline);
    if (status < 0 && fetched == status && self->in.failure.status == status)
        return feed_failure_raise(&self->in.failure);
    return FEED_MIN(status, FEED_OK);
}

static int check_request(const feed_loader *loader, const char *path, const writer_opts *opts)
{
    if (!*path)
        return feed_fail(FEED_ERR_INVALID, "the path to write to is empty");
    if (opts->shard_rows != FEED_UNSET && opts->shard_size != FEED_UNSET)
        return feed_fail(FEED_ERR_INVALID, "give shard_rows or shard_size, not both");
    if (feed_loader_length(loader) == FEED_LENGTH_ENDLESS)
        return feed_fail(FEED_ERR_INVALID, "the dataset never ends, so it would fill the disk; "
                                           "give repeat a count, or add take");
    if (feed_loader_run(loader)->ranks.world > 1 &&
        feed_loader_run(loader)->remainder_asked != FEED_REMAINDER_KEEP)
        return feed_fail(FEED_ERR_INVALID, "on several ranks, rows would be doubled or left out to "
                                           "make the counts equal; set remainder: keep");
    return FEED_OK;
}

static int take_notes(const feed_loader *loader, feed_records_notes *notes)
{
    const feed_ranks *ranks = &feed_loader_run(loader)->ranks;
    notes->classes = feed_loader_dataset(loader)->classes;
    if (ranks->world == 1)
        return FEED_OK;
    notes->rank = (uint64_t)ranks->rank;
    notes->ranks = (uint64_t)ranks->world;
    return feed_loader_job(loader, &notes->job);
}

static int write_pack(feed_loader *loader, const char *path, const char *options,
                      feed_records_watcher watch, void *user)
{
    feed_config config;
    int status = feed_config_parse(&config, &feed_writer_records, options);
    const writer_opts *opts = config.values;
    if (!status)
        status = check_request(loader, path, opts);
    if (status) {
        feed_config_free(&config);
        return status;
    }

    writer self = {.in = {opts, loader},
                   .out = {path, opts->shard_rows, opts->shard_size, feed_loader_dataset(loader)},
                   .watch = watch,
                   .user = user};
    feed_canceller outer = feed_cancel_watch((feed_canceller){is_given_up, &(writer *){&self}});
    status = take_notes(loader, &self.out.notes);
    if (!status)
        status = feed_shards_open(&self.out);
    if (!status)
        status = store_all(&self);
    if (!status)
        status = feed_shards_commit(&self.out);
    feed_cancel_watch(outer);
    status = status && self.given_up.status ? feed_failure_raise(&self.given_up) : status;
    self.progress.done = !status;
    if (self.progress.done)
        report(&self);

    feed_shards_close(&self.out);
    feed_row_free(self.in.batch);
    feed_text_free(&self.in.records);
    free(self.in.offsets);
    feed_config_free(&config);
    return status;
}

int feed_records_write(feed_loader *loader, const char *path, const char *options,
                       feed_records_watcher watch, void *user)
{
    if (!loader || !path)
        return feed_fail_null();
    char *resolved = NULL;
    int status = feed_path_resolve(NULL, path, &resolved);
    if (!status)
        status = write_pack(loader, resolved, options, watch, user);
    free(resolved);
    return status;
}
