/* A program's own indexed source: a length, and a callback that makes any row. */
#include "pipeline/graph/build.h"
#include "pipeline/graph/source.h"

#define SEQUENCE_SALT UINT64_C(0x73657175656e6365)

static const feed_option sequence_options[] = {FEED_SOURCE_OPTIONS, {0}};

static int sequence_init(feed_dataset *source)
{
    const feed_sequence *sequence = source->state;
    if (!sequence->get || sequence->length < 0 || sequence->length > (int64_t)FEED_MANY)
        return feed_fail(FEED_ERR_INVALID, "it needs a function, and a length from 0 to 2^62");
    source->records = sequence->length;
    return FEED_OK;
}

static void sequence_deinit(feed_dataset *source)
{
    const feed_sequence *sequence = source->state;
    if (sequence->destroy)
        sequence->destroy(sequence->user);
}

static int sequence_read(const feed_dataset *source, feed_row *row, feed_work *work)
{
    const feed_sequence *sequence = source->state;
    feed_row_lend(row, work, SEQUENCE_SALT);
    int status = work->delegate ? work->delegate->call(work->delegate, sequence->user, row)
                                : sequence->get((int64_t)row->origin.record, row, sequence->user);
    row->work = NULL;
    return feed_error_from_callback(status);
}

const feed_dataset_def feed_source_sequence = {
    .entry = {FEED_KIND_SOURCE, "sequence",
              "A program's own rows by index, which the workers ask for.", FEED_TAKES_PROGRAM,
              sequence_options, sizeof(feed_source_opts)},
    .state_size = sizeof(feed_sequence),
    .init = sequence_init,
    .deinit = sequence_deinit,
    .traits = FEED_CALLS_PROGRAM,
    .source = &(const feed_source_ops){.read = sequence_read},
};

int feed_dataset_sequence(feed_sequence sequence, const char *options, feed_dataset **out)
{
    return feed_dataset_new(&feed_source_sequence,
                            (feed_dataset_parts){.options = options, .state = &sequence}, out);
}
