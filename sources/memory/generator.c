/* A program's own stream: a callback that gives the next row. Every rank runs all of it and keeps
 * its own rows, and a resumed run calls it again from the start of the pass. */
#include <inttypes.h>

#include "pipeline/base/system.h"
#include "pipeline/graph/build.h"
#include "pipeline/graph/source.h"

#define GENERATOR_SALT UINT64_C(0x67656e657261746f)

/* After this long, no more rows are asked for to fill a chunk. */
#define CHUNK_TIME FEED_MILLISECOND

typedef struct {
    feed_source_opts source;
    int64_t buffer_size;
} generator_opts;

static const feed_option generator_options[] = {
    {FEED_OPTION(generator_opts, buffer_size, INT, "rows that are fetched ahead"), .def = "64",
     .min = 1, .max = 1 << 20, .tuning = true},
    FEED_STAGE_NAME_OPTION,
    {0},
};

typedef struct {
    uint64_t position; /* its word: the rows, of all ranks, that are behind it */
    uint64_t made;     /* by the callback, in this pass */
    void *pass;
    bool open;
} generator_state;

static int generator_init(feed_dataset *source)
{
    generator_opts *opts = source->config.values;
    opts->source.stage.workers = 1;
    opts->source.stage.queue_size = opts->buffer_size;
    opts->source.stage.max_errors.amount = FEED_UNSET;
    if (!((const feed_generator *)source->state)->next)
        return feed_fail(FEED_ERR_INVALID, "it needs a function");
    return FEED_OK;
}

static void generator_deinit(feed_dataset *source)
{
    const feed_generator *generator = source->state;
    if (generator->destroy)
        generator->destroy(generator->user);
}

static int generator_stop(feed_cursor *cursor, feed_work *work)
{
    const feed_generator *generator = cursor->dataset->state;
    generator_state *state = cursor->state;
    if (state->open && generator->close)
        generator->close(state->pass, generator->user);
    state->open = false;
    state->pass = NULL;
    state->made = 0;
    return FEED_OK;
}

static int open_pass(feed_cursor *cursor)
{
    const feed_generator *generator = cursor->dataset->state;
    generator_state *state = cursor->state;
    feed_error_clear();
    int status = generator->open
                     ? generator->open(cursor->pass.epoch, &state->pass, generator->user)
                     : FEED_OK;
    state->open = status == FEED_OK;
    return feed_error_from_callback(status);
}

static int make_row(feed_cursor *cursor, feed_rows *out, feed_work *work)
{
    const feed_generator *generator = cursor->dataset->state;
    generator_state *state = cursor->state;
    const feed_ranks *ranks = &cursor->run->ranks;
    feed_row *row = feed_source_ticket(cursor, out, state->made);
    if (!row)
        return FEED_ERR_NOMEM;
    row->origin.record = state->made;
    row->position = (int64_t)state->made;
    feed_row_lend(row, work, GENERATOR_SALT);
    int status = generator->next(state->pass, row, generator->user);
    row->work = NULL;

    bool replayed = state->made < state->position;
    if (status || replayed || row->position % ranks->world != ranks->rank)
        feed_rows_truncate(out, out->count - 1);
    if (status == FEED_END)
        return replayed ? feed_fail_misfit() : FEED_END;
    if (status)
        return feed_error_from_callback(status);
    state->made++;
    state->position += !replayed;
    return FEED_OK;
}

static int generator_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    generator_state *state = cursor->state;
    int status = state->open ? FEED_OK : open_pass(cursor);
    int64_t deadline = feed_now() + CHUNK_TIME;
    for (size_t before = out->count; !status && out->count - before < most;) {
        if (out->count > before && feed_now() > deadline)
            break;
        status = feed_work_cancelled(work) ? feed_fail_cancelled() : make_row(cursor, out, work);
    }
    if (status < 0)
        return feed_fail_at(status, "generator: row %" PRIu64, state->made);
    if (status == FEED_END)
        generator_stop(cursor, work);
    return status;
}

static const feed_cursor_ops generator_cursor = {
    .state_size = sizeof(generator_state),
    .words = 1,
    .next = generator_next,
    .stop = generator_stop,
};

const feed_dataset_def feed_source_generator = {
    .entry = {FEED_KIND_SOURCE, "generator",
              "A program's own rows in order, fetched in the background.", FEED_TAKES_PROGRAM,
              generator_options, sizeof(generator_opts)},
    .state_size = sizeof(feed_generator),
    .init = generator_init,
    .deinit = generator_deinit,
    .own_thread = true,
    .traits = FEED_CALLS_PROGRAM,
    .source = &(const feed_source_ops){0},
    .cursor = &generator_cursor,
};

int feed_dataset_generator(feed_generator generator, const char *options, feed_dataset **out)
{
    return feed_dataset_new(&feed_source_generator,
                            (feed_dataset_parts){.options = options, .state = &generator}, out);
}
