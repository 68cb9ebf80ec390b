#include "pipeline/processes/process.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* How often a wait looks for a cancel; and how long a process then gets to end its row, which is
 * cheaper than starting another. */
enum { SLICE_MS = 20, SLICES_OF_GRACE = 5 };

feed_process feed_process_make(feed_job *job)
{
    return (feed_process){job, -1, FEED_NO_SEGMENT, FEED_NO_SEGMENT};
}

static void note_report(feed_process *process, feed_report report)
{
    process->job->running += (report.kind == FEED_REPORT) - (process->report.kind == FEED_REPORT);
    process->job->memory += report.memory - process->report.memory;
    process->report = report;
}

static void hang_up(feed_process *process)
{
    if (process->socket < 0)
        return;
    shutdown(process->socket, SHUT_RDWR); /* a fork of the program may have a copy */
    close(process->socket);
    process->socket = -1;
    note_report(process, (feed_report){0});
}

/* The process may write for a moment longer, so the next one gets other segments. */
void feed_process_end(feed_process *process)
{
    hang_up(process);
    feed_segment_destroy(&process->questions);
    feed_segment_destroy(&process->answers);
}

static bool await_message(const feed_process *process, const feed_work *work)
{
    struct pollfd socket = {process->socket, POLLIN};
    for (int grace = SLICES_OF_GRACE; poll(&socket, 1, SLICE_MS) <= 0;) {
        if (!feed_work_cancelled(work))
            continue;
        ((feed_board *)process->questions.data)->halted = 1;
        if (!--grace)
            return false;
    }
    return true;
}

/* A process that has died leaves its segments, which may hold answers that are still wanted. */
static int receive(feed_process *process, const feed_work *work)
{
    int64_t sleeps = feed_thread_usage_if(true).sleeps;
    bool heard = await_message(process, work);
    feed_thread_charge((feed_thread_usage){0, sleeps - feed_thread_usage_if(true).sleeps});
    if (!heard) {
        feed_process_end(process);
        return feed_fail_cancelled();
    }
    union {
        feed_report report;
        char text[256];
    } message = {.text = {0}};
    ssize_t size = recv(process->socket, &message, sizeof message - 1, MSG_DONTWAIT);
    if (size == sizeof(feed_report) && message.report.kind == FEED_REPORT) {
        note_report(process, message.report);
        return FEED_OK;
    }
    hang_up(process);
    return feed_fail(FEED_DIED, "%s",
                     *message.text == FEED_PROCESS_DIED ? message.text + 1 : "was killed");
}

static int start(feed_process *process, const feed_work *work)
{
    int status = FEED_OK, ends[2];
    if (process->questions.file < 0)
        status = feed_segment_create(&process->questions);
    if (!status && process->answers.file < 0)
        status = feed_segment_create(&process->answers);
    if (status || (status = feed_segment_reach(&process->questions, sizeof(feed_board))))
        return status;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return feed_fail(FEED_ERR_SYSTEM, "cannot start a process: %s", strerror(errno));
    process->socket = ends[0];
    feed_process_files files = {ends[1], process->questions.file, process->answers.file};
    status = feed_error_from_callback(process->job->launcher.start(process->job->job, files));
    close(ends[1]);
    if (!status)
        return receive(process, work);
    feed_process_end(process);
    return status;
}

static int renew(feed_process *process, uint64_t round)
{
    uint64_t version = 0;
    const feed_job *job = process->job;
    int status = feed_error_from_callback(job->launcher.prepare(job->job, round, &version));
    if (status)
        return status;
    if (version != process->version)
        feed_process_end(process);
    process->round = round;
    process->version = version;
    return FEED_OK;
}

int feed_process_ready(feed_process *process, feed_work *work)
{
    feed_job *job = process->job;
    uint64_t round = job->round;
    if (process->report.unfinished) /* nobody wanted the rest */
        feed_process_end(process);
    if (process->socket >= 0 && process->round == round)
        return FEED_OK;
    int64_t began = feed_now();
    job->starting++;
    int status = renew(process, round);
    if (!status && process->socket < 0)
        status = start(process, work);
    job->starting--;
    work->starting += feed_now() - began;
    return status == FEED_ERR_BAD_ROW ? FEED_ERR_STOPPED : status; /* no row is to blame */
}

int feed_process_ask(feed_process *process, feed_order order, feed_work *work)
{
    ((feed_board *)process->questions.data)->halted = 0;
    /* If it fails the process has died, and the next message says how. */
    send(process->socket, &order, sizeof order, MSG_NOSIGNAL);
    int status = receive(process, work);
    if (status)
        return status;
    feed_thread_charge(process->report.usage);
    return feed_segment_reach(&process->answers, process->report.end);
}
