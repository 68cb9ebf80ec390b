/* The processes of one stage in one loader, and how a row's callback gets to one.
 *
 * Transforms run on the worker as ever, and a callback among them becomes a question to the
 * worker's process. Where that is the stage's first step, the rows that follow in the chunk are
 * asked about too, and find their answers waiting. The rows themselves stay as they are until their
 * turn, so those answers can be given up at any time.
 */
#ifndef FEED_PIPELINE_PROCESSES_CREW_H
#define FEED_PIPELINE_PROCESSES_CREW_H

#include <feedline/processes.h>

#include "pipeline/row/work.h"

typedef struct feed_crew feed_crew;

/* Starts no process yet. */
int feed_crew_open(const feed_launcher *launcher, const feed_run *run, feed_crew **out);

/* Ends the job, once the workers have ended. Both allow NULL, and freeing closes. */
void feed_crew_close(feed_crew *crew);
void feed_crew_free(feed_crew *crew);

/* The `serial` of the pass that rows are about to be of. */
void feed_crew_set_round(feed_crew *crew, uint64_t round);

/* For a worker of the stage, before each row. Its process ends with its thread. If the next step is
 * a callback, `count` is how many rows lie side by side from this one on; otherwise it is 0. */
int feed_crew_enlist(feed_crew *crew, feed_work *work, size_t count);

/* Between the two, work->delegate sends callbacks to a process. A thread that has not enlisted, as
 * when a later stage draws a replacement, borrows one. */
int feed_crew_enter(feed_crew *crew, feed_work *work);
void feed_crew_leave(feed_crew *crew, feed_work *work);

typedef struct {
    int starting, running;
    int64_t memory; /* that the running ones share with no other process, in bytes */
} feed_crew_reading;

/* For any thread. Zeros for NULL. */
feed_crew_reading feed_crew_read(const feed_crew *crew);

#endif
