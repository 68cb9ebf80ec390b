#include "sources/writers/writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"
#include "pipeline/base/system.h"
#include "pipeline/io/path.h"

enum { POLL_MS = 20, REPORT_MS = 100 };

/* The generator's state. Other threads read it only once the pipeline is closed. */
typedef struct {
    feed_row *batch;
    int64_t taken; /* of the batch's rows */
    int64_t rows;
    bool ended;
    feed_failure failure; /* as it was, before the pipeline here put its own names in front */

    feed_text records;
    uint64_t *offsets;
    size_t count, capacity;
} gatherer;

typedef struct {
    const feed_writer_ops *ops;
    feed_writer *writer;
    feed_loader *loader;
    gatherer in;
    atomic_llong batch_rows; /* of the first batch, for any thread */

    feed_records_progress progress;
    feed_records_watcher watch;
    void *user;
    int64_t due; /* the next report */
    feed_failure given_up;
} writing;

static int fetch_batch(writing *self, const feed_row *load)
{
    gatherer *in = &self->in;
    int status = FEED_ERR_TIMEOUT;
    while (status == FEED_ERR_TIMEOUT)
        status = feed_row_cancelled(load) ? feed_fail_cancelled()
                                          : feed_loader_next(self->loader, POLL_MS, &in->batch);
    in->taken = 0;
    in->ended = status == FEED_END;
    if (!status && !in->rows)
        self->batch_rows = FEED_MAX(in->batch->batch_size, 1);
    return status;
}

static int gather_row(writing *self)
{
    gatherer *in = &self->in;
    if (FEED_RESERVE(in->offsets, in->capacity, in->count + 2))
        return FEED_ERR_NOMEM;
    int status = self->ops->gather(self->writer, in->batch, in->taken, &in->records);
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

/* Gathers until the load is full, which is FEED_OK, or the epoch is over. A row that overfills it
 * stays in `records`, and begins the next. */
static int gather_load(writing *self, const feed_row *load, size_t *count)
{
    gatherer *in = &self->in;
    int64_t shard_rows = self->writer->opts->shard_rows;
    int status = FEED_OK;
    while (!status && in->records.size <= self->writer->load_size &&
           !(shard_rows != FEED_UNSET && in->count && in->rows % shard_rows == 0))
        if (in->batch || !(status = fetch_batch(self, load)))
            status = gather_row(self);
    *count = in->count - (in->count > 1 && in->records.size > self->writer->load_size);
    return status;
}

static void forget_load(gatherer *in, size_t count)
{
    size_t size = in->offsets[count];
    in->records.size -= size;
    in->count -= count;
    if (in->count) {
        memmove(in->records.data, in->records.data + size, in->records.size);
        in->offsets[1] = in->records.size;
    }
}

static int put_part(feed_row *load, const char *name, feed_slice part)
{
    return feed_row_put_string(load, name, FEED_BYTES, part.at, feed_slice_size(part), load->work);
}

static feed_slice part_of(const feed_row *load, const char *name)
{
    const feed_value *part = feed_row_find(load, name);
    return feed_slice_of(part->data, part->size);
}

static int put_load(writing *self, feed_row *load, size_t count)
{
    gatherer *in = &self->in;
    feed_slice layout = {0};
    int status = FEED_RESERVE(in->offsets, in->capacity, 1);
    if (!status && self->ops->describe)
        status = self->ops->describe(self->writer, &layout);
    if (status ||
        (status = put_part(load, "bytes",
                           feed_slice_of(feed_text_get(&in->records), in->offsets[count]))) ||
        (status = put_part(load, "parts",
                           feed_slice_of(in->offsets, (count + 1) * sizeof *in->offsets))) ||
        (status = put_part(load, "layout", layout)))
        return status;
    status = feed_row_put_int(load, "first", in->rows - (int64_t)in->count, load->work);
    forget_load(in, count);
    return status;
}

static int next_load(void *pass, feed_row *load, void *user)
{
    writing *self = user;
    gatherer *in = &self->in;
    if (in->ended)
        return FEED_END;
    size_t count;
    int status = gather_load(self, load, &count);
    if (status >= 0)
        status = count || !in->rows ? put_load(self, load, count) : FEED_END;
    if (status < 0)
        feed_failure_catch(&in->failure, status);
    return status;
}

static int encode_load(feed_row *row, void *user)
{
    const writing *self = user;
    const feed_value *offsets = feed_row_find(row, "parts");
    feed_load load = {
        {part_of(row, "bytes").at, offsets->data, offsets->size / sizeof(uint64_t) - 1},
        feed_value_int(feed_row_find(row, "first"), 0),
        part_of(row, "layout")};
    feed_blocks blocks = {0};
    int status = self->ops->encode(self->writer, &load, row->work, &blocks);
    if (status && status != FEED_ERR_NOMEM) {
        /* As a row, it keeps its place in the order and gets no stage's name in front. */
        feed_failure failure = {0};
        feed_failure_catch(&failure, status);
        return put_part(row, "failure", feed_slice_of(&failure, sizeof failure));
    }
    feed_slice facts = feed_slice_of(blocks.count ? (const void *)blocks.facts : "",
                                     blocks.count * sizeof *blocks.facts);
    if (status || (status = put_part(row, "notes", blocks.notes)) ||
        (status = put_part(row, "parts", facts)))
        return status;
    return put_part(row, "bytes", blocks.bytes);
}

/* Loads are large, so few of them wait anywhere. */
static int open_pipeline(writing *self, feed_loader **pipeline)
{
    char stage[64] = "queue_size=2";
    int64_t threads = self->writer->opts->threads;
    if (threads != FEED_UNSET)
        snprintf(stage, sizeof stage, "queue_size=2 | workers=%" PRId64, threads);
    feed_dataset *data = NULL;
    feed_transform *op = NULL;
    int status = feed_dataset_generator((feed_generator){.next = next_load, .user = self},
                                        "buffer_size=2", &data);
    if (!status)
        status = feed_transform_callback("compress", (feed_callback){encode_load, self}, &op);
    if (!status)
        status = feed_dataset_map(&data, &op, 1, stage);
    if (!status)
        status = feed_loader_open(data, "shard=none | prefetch=2", pipeline);
    feed_transform_unref(op);
    feed_dataset_unref(data);
    return status;
}

static int report(writing *self)
{
    feed_records_progress *progress = &self->progress;
    int64_t batches = feed_loader_length(self->loader), each = self->batch_rows;
    if (progress->done)
        progress->total_rows = progress->rows;
    else if (batches < 0 || !each || __builtin_mul_overflow(batches, each, &progress->total_rows))
        progress->total_rows = FEED_LENGTH_UNKNOWN;
    const feed_drafts *drafts = &self->writer->drafts;
    progress->file_bytes = drafts->bytes;
    progress->file_count = drafts->count;
    progress->paths = drafts->paths;
    feed_error_clear();
    return self->watch ? feed_error_from_callback(self->watch(progress, self->user)) : FEED_OK;
}

/* The watcher and the loader are heard also while a server keeps the writer waiting. */
static bool is_given_up(const void *user)
{
    writing *self = *(writing *const *)user;
    if (!self->given_up.status && feed_now() >= self->due) {
        self->due = feed_deadline(REPORT_MS);
        feed_failure_catch(&self->given_up, feed_loader_run(self->loader)->cancelled
                                                ? feed_fail_cancelled()
                                                : report(self));
    }
    return self->given_up.status;
}

static int store_load(writing *self, const feed_row *load)
{
    const feed_value *failure = feed_row_find(load, "failure");
    if (failure)
        return feed_failure_raise(failure->data);
    const feed_value *facts = feed_row_find(load, "parts");
    feed_blocks blocks = {part_of(load, "bytes"), facts->data, facts->size / sizeof *blocks.facts,
                          part_of(load, "notes"), part_of(load, "layout")};
    for (size_t i = 0; i < blocks.count; i++) {
        self->progress.rows += (int64_t)blocks.facts[i].rows;
        self->progress.row_bytes += (int64_t)blocks.facts[i].row_bytes;
    }
    return self->ops->store(self->writer, &blocks);
}

static int store_all(writing *self)
{
    feed_loader *pipeline = NULL;
    int status = open_pipeline(self, &pipeline), fetched = FEED_OK;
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

static int check_request(const feed_loader *loader, const char *path, const feed_writer_opts *opts)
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

static int find_place(const feed_loader *loader, feed_writer *writer)
{
    const feed_ranks *ranks = &feed_loader_run(loader)->ranks;
    feed_records_notes *place = &writer->place;
    place->classes = writer->data->classes;
    place->sharded =
        writer->opts->shard_rows != FEED_UNSET || writer->opts->shard_size != FEED_UNSET;
    if (ranks->world == 1)
        return FEED_OK;
    place->rank = (uint64_t)ranks->rank;
    place->ranks = (uint64_t)ranks->world;
    return feed_loader_job(loader, &place->job);
}

static int run(writing *self)
{
    feed_canceller outer = feed_cancel_watch((feed_canceller){is_given_up, &self});
    int status = find_place(self->loader, self->writer);
    if (!status)
        status = self->ops->open(self->writer);
    if (!status)
        status = store_all(self);
    if (!status)
        status = self->ops->commit(self->writer);
    feed_cancel_watch(outer);
    status = status && self->given_up.status ? feed_failure_raise(&self->given_up) : status;
    self->progress.done = !status;
    if (self->progress.done)
        report(self);

    feed_drafts_close(&self->writer->drafts);
    self->ops->close(self->writer);
    feed_row_free(self->in.batch);
    feed_text_free(&self->in.records);
    free(self->in.offsets);
    return status;
}

int feed_write(const feed_writer_ops *ops, const feed_entry *entry, feed_loader *loader,
               const char *path, const char *options, feed_records_watcher watch, void *user)
{
    char *resolved = NULL;
    feed_writer *writer = NULL;
    feed_config config;
    int status = feed_config_parse(&config, entry, options);
    if (!status)
        status = feed_path_resolve(NULL, path, &resolved);
    if (!status)
        status = check_request(loader, resolved, config.values);
    if (!status && !(writer = calloc(1, ops->size)))
        status = feed_fail_nomem();
    if (!status) {
        *writer = (feed_writer){resolved, config.values, feed_loader_dataset(loader)};
        status = run(&(writing){ops, writer, loader, .watch = watch, .user = user});
    }
    free(writer);
    free(resolved);
    feed_config_free(&config);
    return status;
}
