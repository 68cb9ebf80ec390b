/* A stage: a pool whose workers read and transform rows, and the collector that hands them on in
 * order and decides what becomes of the bad ones. */
#ifndef FEED_PIPELINE_EXEC_STAGE_H
#define FEED_PIPELINE_EXEC_STAGE_H

#include "pipeline/exec/hooks.h"
#include "pipeline/exec/worker_pool.h"
#include "pipeline/graph/stage_options.h"
#include "pipeline/processes/crew.h"

/* So many bad rows one after another, and `replace` stops looking for a good one. So does `skip`,
 * if they are all that an endless input has given. */
enum { FEED_BAD_ROWS_IN_A_ROW = 10000 };

/* A row's status in a chunk, beside those of a transform: it was bad, and holds its stand-in. */
enum { FEED_ROW_REPLACED = 100 };

/* Counts for one epoch on one rank. They are a stage's words. */
typedef struct {
    uint64_t seen, bad; /* rows of the input */
    uint64_t steps;     /* rows handed on */
    uint64_t partial;   /* of a flat_map: rows handed on of those that the next input row gives */
    uint64_t lost;      /* about how many rows lay behind the bad ones, in damaged files */
    uint64_t lap, before_lap; /* of an endless input: its pass, and the bad and lost rows before */
} feed_tally;

/* For `replace` on a stream, where the next good row stands in. */
typedef struct {
    feed_rows places; /* the bad rows that wait for it, with no columns */
    size_t filled;
    feed_row last_input, last_output; /* of the latest good row, which serves at the end */
    bool has_last;

    /* A resumed run must meet that row again, so the stage's position is the start of its chunk. */
    uint64_t *anchor_words, anchor_ordinal;
    feed_tally anchor;
} feed_replacements;

struct feed_stage {
    feed_tally restored; /* first, as the cursor's words */
    feed_tally tally;

    /* Fixed when the loader opens. */
    feed_cursor *cursor;
    const feed_dataset *source; /* whose tickets it reads, or NULL */
    feed_on_error mode;
    bool read_is_fatal; /* that source's mode is `error`, whatever the stage's is */
    char *name;
    int number; /* among the stages that would have the same name */
    int depth;
    feed_worker_pool *pool;
    feed_crew *crew; /* or NULL, where callbacks run on the workers themselves */
    feed_batch_slots slots;
    feed_hooks hooks;

    /* The collector's. */
    uint64_t serial;
    uint64_t earlier_steps; /* for hooks: those before the position where this loader began */
    bool column_absent; /* the latest bad row lacks a column that no row has shown to be there */
    feed_replacements replacements;

    /* For any thread. `times` has each step's nanoseconds, and then those of the source's read. */
    atomic_llong rows, skipped, replaced;
    atomic_llong rows_before_next_epoch; /* see feed_stage_rows() */
    atomic_llong *times;
    atomic_llong timed_rows;
    bool automatic; /* guarded by the tuner's lock */
};

extern const feed_cursor_ops feed_stage_cursor;

/* Stands where a source's own stage would be, when the map above does the reading. It has as many
 * words, so that a saved state fits either way. */
extern const feed_cursor_ops feed_absent_stage_cursor;

/* A stage below an indexed mix, whose workers do its work. */
extern const feed_cursor_ops feed_lent_stage_cursor;

/* What the stage's hooks are told, after `steps` in this epoch. A step that begins is counted. */
feed_event feed_stage_event(const feed_stage *stage, feed_event_kind kind, int64_t epoch,
                            uint64_t steps);

/* Fires an event other than a step on the stage's hooks. The stage must be stopped. */
int feed_stage_announce(feed_stage *stage, feed_event_kind kind, feed_pass pass);

/* The rows handed on, without those of an epoch that the consumer has not come to. */
static inline int64_t feed_stage_rows(const feed_stage *stage)
{
    return stage->cursor->run->ahead ? stage->rows_before_next_epoch : stage->rows;
}

/* One rank's rows in one pass of the input. */
int64_t feed_stage_pass_length(const feed_stage *stage);

/* True if it runs functions of the program's. */
bool feed_stage_calls_program(const feed_stage *stage);

/* True if it reads anything over the network, and if it asks there for each of its rows. */
bool feed_stage_is_remote(const feed_stage *stage);
bool feed_stage_fetches_rows(const feed_stage *stage);

/* True for a stage that has one thread and can use no more. */
bool feed_stage_is_serial(const feed_stage *stage);

/* True if bad rows are replaced by the next good one, since the input is a stream. */
static inline bool feed_stage_follows(const feed_stage *stage)
{
    return stage->mode == FEED_ON_ERROR_REPLACE && !stage->cursor->inputs[0]->extent.indexed;
}

/* The workers' side: stage_work.c. */
size_t feed_stage_process(void *owner, feed_chunk *chunk, size_t index, feed_work *work);
/* Keeps the thread's current failure for the collector. */
int feed_outcome_record(feed_outcome *outcome, const feed_row *row, int status);
int feed_stage_transform(const feed_stage *stage, feed_row *row, feed_work *work, bool *unread);

/* The collector's side: collector.c. */
int feed_stage_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work);

/* replace.c: the first is a worker's, and the rest the collector's. */
int feed_replacement_draw(const feed_stage *stage, feed_row *row, feed_work *work);
int feed_replacements_wait(feed_stage *stage, const feed_row *bad);
int feed_replacements_note_good(feed_stage *stage, feed_chunk *chunk, size_t index);
int feed_replacements_fill(feed_stage *stage, feed_row *input, feed_row *output, feed_row *row,
                           feed_work *work);
void feed_replacements_anchor(feed_stage *stage, size_t bad_before);
void feed_replacements_clear(feed_replacements *replacements);
void feed_replacements_destroy(feed_replacements *replacements);

#endif
