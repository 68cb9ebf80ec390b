/* A stage as a cursor: its life, and its position. */
#include "pipeline/exec/stage.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/system.h"
#include "pipeline/graph/source.h"
#include "pipeline/graph/stores.h"

#define TALLY_WORDS (sizeof(feed_tally) / sizeof(uint64_t))
#define NEW_TALLY_WORDS (~0U << offsetof(feed_tally, lost) / sizeof(uint64_t))

bool feed_stage_is_serial(const feed_stage *stage)
{
    return stage->cursor->dataset->def->own_thread;
}

static bool holds_in_tree(const feed_dataset *node, bool (*holds)(const feed_dataset *))
{
    bool found = holds(node);
    for (size_t i = 0; !found && i < node->input_count; i++)
        found = holds_in_tree(node->inputs[i], holds);
    return found;
}

/* Whether something is true of any node whose work the stage does. */
static bool holds_in_stage(const feed_stage *stage, bool (*holds)(const feed_dataset *))
{
    const feed_dataset *own = stage->cursor->dataset;
    return own->mix_order ? holds_in_tree(own, holds)
                          : holds(own) || (stage->source && holds(stage->source));
}

bool feed_stage_calls_program(const feed_stage *stage)
{
    return holds_in_stage(stage, feed_dataset_calls_program);
}

bool feed_stage_is_remote(const feed_stage *stage)
{
    return holds_in_stage(stage, feed_dataset_is_remote);
}

static bool is_indexed_and_remote(const feed_dataset *node)
{
    return node->selection && feed_dataset_is_remote(node);
}

bool feed_stage_fetches_rows(const feed_stage *stage)
{
    return holds_in_stage(stage, is_indexed_and_remote);
}

int64_t feed_stage_pass_length(const feed_stage *stage)
{
    const feed_cursor *input = stage->cursor->inputs[0];
    if (input->extent.indexed && !input->divides)
        return feed_ranks_share(&input->run->ranks, input->extent.length);
    return input->extent.length;
}

static bool name_is_taken(const feed_run *run, const char *name)
{
    for (size_t i = 0; i < run->stage_count; i++)
        if (!strcmp(run->stages[i]->name, name))
            return true;
    return !strcmp(name, "consumer") || !strcmp(name, "loader");
}

static const char *stem_of(const feed_stage *stage)
{
    const feed_dataset *dataset = stage->cursor->dataset;
    const feed_stage_opts *opts = feed_dataset_opts(dataset);
    return opts->name ? opts->name : dataset->def->entry.name;
}

/* A second "map" is "map_2". So is a second use of one named dataset, as in concat(a, a). */
static int choose_name(feed_stage *stage)
{
    const feed_run *run = stage->cursor->run;
    for (size_t i = run->stage_count; !stage->number && i-- > 0;)
        if (!strcmp(stem_of(run->stages[i]), stem_of(stage)))
            stage->number = run->stages[i]->number;
    for (;;) {
        feed_text name = {0};
        feed_text_add_printable(&name, stem_of(stage));
        if (++stage->number > 1)
            feed_text_add(&name, "_%d", stage->number);
        if (name.failed || !name_is_taken(run, feed_text_get(&name)))
            return feed_text_finish(&name, &stage->name);
        feed_text_free(&name);
    }
}

static int stage_open(feed_cursor *cursor)
{
    feed_stage *stage = cursor->state;
    feed_run *run = cursor->run;
    const feed_dataset *dataset = cursor->dataset;
    const feed_stage_opts *opts = feed_dataset_opts(dataset);
    feed_batch_slots_init(&stage->slots, run->buffers);
    cursor->one_to_one = dataset->def->yield <= FEED_YIELDS_ONE &&
                         stage->mode != FEED_ON_ERROR_SKIP && !feed_stage_follows(stage);
    cursor->gives_spans = true;
    cursor->borrows_rows = feed_stage_follows(stage);
    stage->automatic = opts->workers == FEED_UNSET;
    stage->times = calloc(dataset->chain.count + 1, sizeof *stage->times);
    stage->replacements.anchor_words = calloc(cursor->word_count, sizeof(uint64_t));
    if (!stage->times || !stage->replacements.anchor_words ||
        FEED_RESERVE(run->stages, run->stage_capacity, run->stage_count + 1))
        return feed_fail_nomem();
    int status = choose_name(stage);
    if (!status && dataset->launcher.open)
        status = feed_crew_open(&dataset->launcher, run, &stage->crew);
    if (status)
        return status;

    feed_worker_pool_config config = {
        .name = stage->name,
        .input = cursor->inputs[0],
        .workers = stage->automatic ? 1 : (int)opts->workers,
        .limits = {.rows_per_worker = opts->queue_size,
                   .slots = &stage->slots,
                   .remote = stage->crew},
        .process = feed_stage_process,
        .owner = stage,
    };
    status = feed_worker_pool_create(&config, &stage->pool);
    if (!status)
        run->stages[run->stage_count++] = stage;
    return status;
}

static void stage_close(feed_cursor *cursor)
{
    feed_stage *stage = cursor->state;
    feed_worker_pool_free(stage->pool);
    feed_crew_free(stage->crew);
    feed_replacements_destroy(&stage->replacements);
    feed_batch_slots_destroy(&stage->slots);
    feed_hooks_destroy(&stage->hooks);
    free(stage->times);
    free(stage->name);
}

static void stage_expect_batches(feed_cursor *cursor, int64_t rows)
{
    if (cursor->one_to_one)
        ((feed_stage *)cursor->state)->slots.batch_rows = (size_t)rows;
}

static int stage_stop(feed_cursor *cursor, feed_work *work)
{
    feed_stage *stage = cursor->state;
    int status = feed_worker_pool_halt(stage->pool, FEED_NEVER, work);
    if (status)
        return status;
    feed_batch_slots_release(&stage->slots, UINT64_MAX);
    feed_replacements_clear(&stage->replacements);
    return FEED_OK;
}

/* No state holds this, since it would differ between ranks. Each epoch counts as one whole pass. */
static uint64_t steps_in_all_epochs(const feed_stage *stage, int64_t epoch)
{
    int64_t length = feed_stage_pass_length(stage);
    bool known = stage->cursor->one_to_one && feed_length_is_finite(length);
    return feed_steps_on(stage->tally.steps, (uint64_t)epoch, known ? (uint64_t)length : 0);
}

static int stage_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    feed_stage *stage = cursor->state;
    /* The counts are the epoch's, so they go on when `repeat` starts another pass. */
    if (stage->serial != start->pass.serial) {
        stage->tally = stage->restored;
        stage->tally.steps += start->from / feed_cursor_stride(cursor);
        if (!stage->serial)
            stage->earlier_steps = steps_in_all_epochs(stage, start->pass.epoch);
        stage->serial = start->pass.serial;
    }
    if (stage->crew)
        feed_crew_set_round(stage->crew, start->pass.serial);
    stage->tally.partial = stage->restored.partial;
    int status = feed_cursor_start_input(cursor, 0, start, work);
    if (!status)
        status = feed_worker_pool_resume(stage->pool);
    if (!status && feed_stage_follows(stage))
        feed_replacements_anchor(stage, 0);
    return status;
}

static void stage_save(const feed_cursor *cursor, uint64_t *words)
{
    const feed_stage *stage = cursor->state;
    const feed_replacements *replacements = &stage->replacements;
    uint64_t *input = words + feed_cursor_input_offset(cursor, 0);
    feed_tally tally = stage->tally;
    if (feed_stage_follows(stage)) {
        memcpy(input, replacements->anchor_words, cursor->inputs[0]->word_count * sizeof *input);
        words[FEED_WORD_SKIP] += tally.steps - replacements->anchor.steps;
        tally = replacements->anchor;
    } else {
        feed_worker_pool_save(stage->pool, input);
    }
    memcpy(words + FEED_WORD_OWN, &tally, sizeof tally);
}

static void stage_advance(const feed_cursor *cursor, uint64_t *words, uint64_t count)
{
    if (!cursor->one_to_one) {
        words[FEED_WORD_SKIP] += count;
        return;
    }
    words[FEED_WORD_OWN + offsetof(feed_tally, seen) / sizeof *words] += count;
    words[FEED_WORD_OWN + offsetof(feed_tally, steps) / sizeof *words] += count;
    feed_cursor_advance(cursor->inputs[0], words + feed_cursor_input_offset(cursor, 0), count);
}

static int stage_get(const feed_cursor *cursor, feed_pass pass, uint64_t position, feed_row *row,
                     feed_work *work)
{
    const feed_stage *stage = cursor->state;
    if (stage->crew) /* it need not have started, as the second input of a `concat` */
        feed_crew_set_round(stage->crew, pass.serial);
    bool unread;
    int status = feed_cursor_get(cursor->inputs[0], pass, position, row, work);
    return status ? status : feed_stage_transform(stage, row, work, &unread);
}

feed_event feed_stage_event(const feed_stage *stage, feed_event_kind kind, int64_t epoch,
                            uint64_t steps)
{
    uint64_t ahead = kind == FEED_STEP_BEGIN, done = (uint64_t)stage->rows;
    return (feed_event){kind, epoch, (int64_t)feed_steps_on(steps, ahead, 1),
                        (int64_t)feed_steps_on(stage->earlier_steps, done + ahead, 1)};
}

int feed_stage_announce(feed_stage *stage, feed_event_kind kind, feed_pass pass)
{
    uint64_t steps = stage->serial == pass.serial ? stage->tally.steps : 0;
    int status = feed_hooks_fire(&stage->hooks, feed_stage_event(stage, kind, pass.epoch, steps));
    return status ? feed_fail_at(status, "%s", stage->name) : FEED_OK;
}

const feed_cursor_ops feed_stage_cursor = {
    .state_size = sizeof(feed_stage),
    .words = TALLY_WORDS,
    .new_words = NEW_TALLY_WORDS,
    .open = stage_open,
    .close = stage_close,
    .start = stage_start,
    .stop = stage_stop,
    .next = feed_stage_next,
    .save = stage_save,
    .advance = stage_advance,
    .get = stage_get,
    .expect_batches = stage_expect_batches,
    .finishes_rows = true,
};

static int absent_open(feed_cursor *cursor)
{
    cursor->one_to_one = true;
    cursor->gives_spans = cursor->inputs[0]->gives_spans;
    return FEED_OK;
}

const feed_cursor_ops feed_absent_stage_cursor = {
    .state_size = sizeof(feed_stage),
    .words = TALLY_WORDS,
    .new_words = NEW_TALLY_WORDS,
    .open = absent_open,
    .next = feed_cursor_pass_on,
};

static int lent_open(feed_cursor *cursor)
{
    feed_stage *stage = cursor->state;
    stage->times = calloc(cursor->dataset->chain.count + 1, sizeof *stage->times);
    return stage->times ? FEED_OK : feed_fail_nomem();
}

static void lent_close(feed_cursor *cursor)
{
    free(((feed_stage *)cursor->state)->times);
}

const feed_cursor_ops feed_lent_stage_cursor = {
    .state_size = sizeof(feed_stage),
    .words = TALLY_WORDS,
    .open = lent_open,
    .close = lent_close,
    .get = stage_get,
};
