/* Running a stage's callbacks in other processes, for languages with a global lock and for code
 * that may crash.
 *
 * Each worker of such a stage drives one process, and rows go both ways through memory that the two
 * share. The program starts the processes, with a launcher; the library does the rest. A process
 * that dies is replaced and its rows are tried again one by one. A row that has killed three is a
 * bad row.
 */
#ifndef FEEDLINE_PROCESSES_H
#define FEEDLINE_PROCESSES_H

#include <feedline/dataset.h>

/* The descriptors that a process needs: a SOCK_SEQPACKET socket, and two files in memory. */
typedef struct feed_process_files {
    int socket, questions, answers;
} feed_process_files;

/* Whoever sees a process die may send this byte on its socket, and then in the same message how it
 * died: "exited with status 1". */
#define FEED_PROCESS_DIED 'X'

/* A *job* is the launcher's own record of one stage in one loader. Its functions run on several
 * threads at once, and fail as a callback does. */
typedef struct feed_launcher {
    /* `loader` is the same for all stages of one loader. close() follows an open() that succeeded,
     * and ends the job's processes that are left. */
    int (*open)(const void *loader, void **job, void *user);
    void (*close)(void *job);

    /* Each worker asks this before its first row of a `round`, which rises with each epoch and each
     * restore. A process that was started under another *version is replaced. */
    int (*prepare)(void *job, uint64_t round, uint64_t *version);

    /* Has a new process call feed_process_serve() with copies of the files, and need not wait for
     * it. That process should be killed once its socket hangs up. */
    int (*start)(void *job, feed_process_files files);

    /* Optional: turns what a feed_server's cause() gave into a tag for feed_error_set(). */
    uint64_t (*adopt_cause)(void *job, const void *data, size_t size);

    void *user; /* outlives the dataset */
} feed_launcher;

/* Has the callbacks of a `map`, `filter`, `flat_map` or `sequence` run in processes. It is for a
 * dataset that was just made, and that nothing else refers to yet. */
FEED_API int feed_dataset_set_launcher(feed_dataset *dataset, feed_launcher launcher);

typedef struct feed_server {
    /* Does what the callback would have done whose `user`, in the program, is `callback`. `index`
     * is for a sequence. The row has no origin here. */
    int (*call)(uintptr_t callback, int64_t index, feed_row *row, void *user);

    /* Optional: bytes that stand for the tag of the latest failure, good until the next call. */
    const void *(*cause)(uint64_t tag, size_t *size, void *user);

    void *user;
} feed_server;

/* A worker process's life: it answers until the socket hangs up, and closes the files. */
FEED_API int feed_process_serve(feed_process_files files, feed_server server);

#endif
