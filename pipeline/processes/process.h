/* One worker process as its worker sees it: starting it, waiting for its reports, and its end. */
#ifndef FEED_PIPELINE_PROCESSES_PROCESS_H
#define FEED_PIPELINE_PROCESSES_PROCESS_H

#include <feedline/processes.h>

#include "pipeline/processes/protocol.h"
#include "pipeline/processes/segment.h"

/* A status of the functions here. The message says how: "exited with status 1". */
enum { FEED_DIED = 102 };

/* What the processes of one stage share. */
typedef struct {
    feed_launcher launcher;
    void *job;
    atomic_ullong round;
    atomic_int starting, running; /* processes */
    atomic_llong memory;          /* of those that are running */
} feed_job;

typedef struct {
    feed_job *job;
    int socket; /* or -1 while there is no process */
    feed_segment questions, answers;
    uint64_t round, version;
    feed_report report; /* the latest */
} feed_process;

feed_process feed_process_make(feed_job *job);

/* Sees to it that there is a process of the job's present version, and that it awaits questions. */
int feed_process_ready(feed_process *process, feed_work *work);

/* Sends an order and waits for the report, after which the answers are mapped. The process's time
 * on a core counts as this thread's. */
int feed_process_ask(feed_process *process, feed_order order, feed_work *work);

/* Ends the process, if there is one, and frees the segments. Another can be started. */
void feed_process_end(feed_process *process);

#endif
