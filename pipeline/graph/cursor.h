/* Cursors: a dataset's tree while it runs.
 *
 * Rows are pulled. A cursor has no thread and no lock: one thread at a time calls it, the one that
 * holds the dispatcher's role for the nearest stage above (pool.h). A stage is a cursor too, which
 * hands on what its workers have finished.
 *
 * POSITION. A cursor's position is a fixed number of 64-bit *words*: two of the engine's, its own,
 * and those of its inputs. All zeros is the start of a pass. Words are saved after every chunk and
 * travel with it, which is how the loader knows the position of the batch it has just delivered
 * while the workers are far ahead. They are what a saved state holds, so the number and meaning of
 * an operator's words belong to that format.
 *
 * RANKS. The top of each indexed subtree *divides* its rows: rank r of w takes positions r, r + w,
 * and so on. The cursors below it start at a position and step by w, and the whole subtree's state
 * is one number, the same on every rank. A stream divides its own rows. Above those points, each
 * rank is on its own.
 *
 * The one thing that a position cannot say is that the weights of an indexed `mix` have changed in
 * the pass. That is the subtree's *course*: words of the mix's, which last until the pass ends.
 */
#ifndef FEED_PIPELINE_GRAPH_CURSOR_H
#define FEED_PIPELINE_GRAPH_CURSOR_H

#include "pipeline/graph/dataset.h"

typedef struct feed_cursor feed_cursor;

/* A pull is sized by the rows before it. A cursor that gathers rows which may be far larger than
 * those stops once it has this much. */
enum { FEED_CHUNK_BYTES = 2 << 20 };

enum {
    FEED_WORD_SKIP,     /* rows to read and throw away, after the other words are in place */
    FEED_WORD_POSITION, /* for a subtree that was indexed: see feed_start.from */
    FEED_WORD_OWN,
};

/* The words of an indexed mix, all 0 unless its weights have changed: where the pass now ends, and
 * how many rows each input had given at the change. */
enum { FEED_WORD_MIX_END = FEED_WORD_OWN, FEED_WORD_MIX_COUNTS };

/* As that end. A JSON reader with only doubles keeps it, unlike FEED_LENGTH_ENDLESS. */
#define FEED_MIX_NEVER_ENDS (UINT64_C(1) << 53)

typedef struct {
    int64_t epoch;
    uint64_t key;    /* of every order and draw: from the seed, the epoch and the repeats above */
    uint64_t serial; /* new each time the whole tree starts */
    uint32_t lap;    /* the pass of an endless `repeat` above */
} feed_pass;

typedef struct {
    feed_pass pass;
    const uint64_t *words; /* the cursor's own are already in its state */

    /* The position of the first row, with `words` all zeros. An operator that keeps an indexed
     * input indexed must honour this even when its input is not: a run that is saved under
     * `on_error: error` may be resumed under `skip`. The inputs' `nominal` lengths serve for both.
     */
    uint64_t from;
} feed_start;

/* Says which rows nobody needs the data of. They go on as hollow rows, which stages pass by. */
typedef struct feed_sieve {
    bool (*unwanted)(struct feed_sieve *sieve, const feed_row *row);
} feed_sieve;

struct feed_cursor_ops {
    size_t state_size;  /* of `state`, which starts as zeros */
    size_t words;       /* the state begins with so many uint64_t, which are saved and restored */
    uint64_t new_words; /* a bit for each of them that a state of version 1 lacks */

    /* Appends from 1 to `most` rows, or returns FEED_END or a failure. Rows that are appended
     * before either of those are good. It may block, but not past feed_work_cancelled(), and it
     * returns what it has rather than wait for more. */
    int (*next)(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work);

    /* The rest is optional. */

    /* Once, inputs first. close() also follows an open() that failed. */
    int (*open)(feed_cursor *cursor);
    void (*close)(feed_cursor *cursor);

    /* Begins a pass or resumes one, with the subtree stopped. By default all inputs start alike. */
    int (*start)(feed_cursor *cursor, const feed_start *start, feed_work *work);

    /* Lets go of the pass: rows, files, running work. It may be called at any time, and twice. */
    int (*stop)(feed_cursor *cursor, feed_work *work);

    /* For a cursor that has read ahead of what it handed on: writes its own and its inputs' words
     * in place of the default, which is their present state. */
    void (*save)(const feed_cursor *cursor, uint64_t *words);

    /* Moves saved words on by `count` rows, if that is cheaper than reading them again. */
    void (*advance)(const feed_cursor *cursor, uint64_t *words, uint64_t count);

    /* For an indexed cursor: makes the row at `position` on the calling thread, with the draws of
     * the id that `row` comes with. Many threads call it at once, so it may not touch the state. By
     * default it asks the first input. */
    int (*get)(const feed_cursor *cursor, feed_pass pass, uint64_t position, feed_row *row,
               feed_work *work);

    /* For a stage: see feed_cursor_expect_batches(). */
    void (*expect_batches)(feed_cursor *cursor, int64_t rows);

    bool finishes_rows; /* it calls feed_row_finish() on its input's, so those may be pending */
    bool passes_rows;   /* it hands on its input's rows without looking inside */
    bool keeps_rows;    /* for long, as kept_row.h does */

    /* Words that follow `words`, for start() and save() to read and write. */
    size_t (*more_words)(const feed_dataset *dataset);
};

struct feed_cursor {
    const feed_cursor_ops *ops;
    const feed_dataset *dataset;
    feed_run *run;
    feed_cursor *above, **inputs;
    size_t input_count;
    size_t word_count; /* with its inputs' */
    size_t first_word; /* among those of the cursor above */
    uint64_t leaf;     /* of a source: its number among the tree's sources */
    feed_extent extent;
    void *state;

    /* What the cursors above do with its rows. */
    bool may_defer; /* they take rows that are pending */
    bool is_kept;

    /* Set by open(): the cursor's own, or that of a cursor above. */
    bool one_to_one;    /* each row of its one input gives one, whatever came before */
    bool borrows_rows;  /* it replaces a bad row with a neighbour in the stream */
    bool gives_spans;   /* to a list that takes them, which feed_rows_complete() then needs */
    bool sieves;        /* it has put a sieve below itself, so no other may go there */
    bool striped;       /* of a stream: ranks must take its rows in turn, not its files */
    bool undivided;     /* it gives every position, for `repeat_each` to choose from */
    int64_t batch_rows; /* of `batch` */
    feed_sieve *sieve;  /* sees each row that this cursor gives */

    /* The engine's. */
    feed_pass pass;
    bool started, ended, divides;
    uint64_t skip, position;
    feed_rows skipped;
    struct {
        uint64_t *words; /* the subtree's; NULL unless it divides, and its positions are a mix's */
        size_t mix_at;   /* among them */
        uint64_t most;   /* rows, by a `take` on the way */
    } course;
};

/* True for the cursor below the stage of an indexed mix. */
static inline bool feed_cursor_is_indexed_mix(const feed_cursor *cursor)
{
    return cursor->dataset->mix_order && cursor->ops == cursor->dataset->def->cursor;
}

/* For a cursor that divides, once it is open. */
int feed_cursor_find_course(feed_cursor *cursor);

/* Stops the subtree and starts it again. NULL words are zeros. */
int feed_cursor_start(feed_cursor *cursor, feed_pass pass, const uint64_t *words, uint64_t from,
                      feed_work *work);

/* Starts input `index` with its part of the words. */
int feed_cursor_start_input(feed_cursor *cursor, size_t index, const feed_start *start,
                            feed_work *work);

/* Fails only if `work` is cancelled while a stage is still busy. With NULL, it waits. */
int feed_cursor_stop(feed_cursor *cursor, feed_work *work);

int feed_cursor_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work);

/* Calls feed_cursor_next() until `out` has `count` rows in all. */
int feed_cursor_fill(feed_cursor *cursor, feed_rows *out, size_t count, feed_work *work);

int feed_cursor_get(const feed_cursor *cursor, feed_pass pass, uint64_t position, feed_row *row,
                    feed_work *work);

void feed_cursor_save(const feed_cursor *cursor, uint64_t *words);
void feed_cursor_advance(const feed_cursor *cursor, uint64_t *words, uint64_t count);

/* Says that the cursor's rows go into batches of `rows`, so that workers can write them there. */
void feed_cursor_expect_batches(feed_cursor *cursor, int64_t rows);

/* The lowest cursor whose rows become this one's, one for one: the place for a sieve that counts
 * them. It is above any cache, which has a sieve of its own. */
feed_cursor *feed_cursor_lowest_in_step(feed_cursor *cursor);

/* The only columns of its rows that anything looks at, if a `select` says so; otherwise NULL. */
const feed_texts *feed_cursor_selected(const feed_cursor *cursor);

/* Where the words of input `index` begin among the cursor's. */
static inline size_t feed_cursor_input_offset(const feed_cursor *cursor, size_t index)
{
    return cursor->inputs[index]->first_word;
}

/* A cursor that hands on the rows of its input as they are. */
int feed_cursor_pass_on(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work);

/* `start` moved on by `count` steps. It stops at a number that no pass reaches, and that a saved
 * state can hold. */
static inline uint64_t feed_steps_on(uint64_t start, uint64_t count, uint64_t step)
{
    uint64_t end;
    if (__builtin_mul_overflow(count, step, &end) || __builtin_add_overflow(start, end, &end))
        return INT64_MAX;
    return end < INT64_MAX ? end : INT64_MAX;
}

/* The distance between the positions of two rows in a row, as this cursor counts them. */
static inline uint64_t feed_cursor_stride(const feed_cursor *cursor)
{
    return cursor->extent.batched || cursor->undivided ? 1 : (uint64_t)cursor->run->ranks.world;
}

static inline feed_pass feed_pass_of_epoch(const feed_run *run, uint64_t epoch, uint64_t serial)
{
    return (feed_pass){(int64_t)epoch, feed_mix(feed_scramble(run->seed), epoch), serial};
}

/* The same pass with other orders and draws; number 0 leaves it as it is. */
static inline feed_pass feed_pass_vary(feed_pass pass, uint64_t reason, uint64_t number)
{
    if (number)
        pass.key = feed_mix(feed_mix(pass.key, reason), number);
    return pass;
}

/* An operator that holds rows saves the sum of their checks, and compares it once it has read them
 * again. The word is never 0, which a state of version 1 has. */
static inline uint64_t feed_held_word(uint16_t sum)
{
    return sum + UINT64_C(1);
}

#define feed_fail_held_differ()                                                                   \
    feed_fail(FEED_ERR_MISMATCH,                                                                  \
              "a file has changed among the rows that were read before the state was saved; put " \
              "the old file back, or start the epoch again")

/* For words that cannot be right for the data that was found. */
#define feed_fail_misfit() \
    feed_fail(FEED_ERR_MISMATCH, "the saved state does not fit the data; has the data changed?")

#endif
