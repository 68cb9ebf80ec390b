/* What a worker and its process say to each other. Both run the same build.
 *
 * The process begins with an empty report. Then the worker writes questions and sends an order, and
 * the process writes answers and sends a report. It answers at least one question, and stops early
 * if they turn out slow or large. When the rows that a callback emits outgrow a report, that says
 * `unfinished`, and the process waits for an order of no questions to go on.
 */
#ifndef FEED_PIPELINE_PROCESSES_PROTOCOL_H
#define FEED_PIPELINE_PROCESSES_PROTOCOL_H

#include <stdatomic.h>

#include "pipeline/base/system.h"

/* Past so many bytes, no further question or answer joins the others. */
enum { FEED_EXCHANGE_BYTES = 2 << 20 };

/* Nor does an answer, after so long. */
#define FEED_EXCHANGE_TIME (100 * FEED_MILLISECOND)

/* At the start of the questions' segment. */
typedef struct {
    atomic_size_t begun;  /* questions of this order, which tells the one that killed a process */
    atomic_size_t halted; /* not 0: no more answers are wanted */
} feed_board;

typedef struct {
    size_t count, end;   /* of the questions, which follow the board */
    size_t first_answer; /* earlier answers, before this place, are still to be read */
} feed_order;

/* The row follows. */
typedef struct {
    uintptr_t callback;
    uint64_t id, salt;
    int64_t index, position, batch_size;
    bool emits;
} feed_question;

/* An answer's status, beside those of a callback: this is an emitted row, and more follows. */
enum { FEED_EMITTED = 101 };

/* A failure's message and cause follow, or else a row. */
typedef struct {
    int status;
    size_t message_size, cause_size;
} feed_answer;

enum { FEED_REPORT = 'R' };

typedef struct {
    char kind; /* FEED_REPORT, which is not FEED_PROCESS_DIED */
    bool unfinished;
    size_t count, end;       /* of the answers, with the unfinished one */
    feed_thread_usage usage; /* since the order */
    int64_t memory;          /* the process's own, in bytes */
} feed_report;

#endif
