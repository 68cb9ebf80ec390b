/* A worker process's side: from one order to the next. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <feedline/processes.h>

#include "pipeline/base/array.h"
#include "pipeline/processes/protocol.h"
#include "pipeline/processes/segment.h"

#define IDLE_BUFFERS ((size_t)64 << 20)

/* Measuring its memory takes a large process long, and may take only this share of its time. */
#define WEIGHING_SHARE 200

typedef struct {
    feed_emitter emitter; /* first, for emit() */
    feed_server server;
    int socket;
    feed_segment questions, answers;
    feed_run run;
    feed_work work;
    feed_row row, emitted;
    bool has_emitted;

    feed_order order;
    feed_stretch out;
    feed_report report;
    feed_thread_usage before;
    int64_t next_weighing;
} session;

static feed_thread_usage usage(void)
{
    return (feed_thread_usage){feed_process_cpu(), feed_thread_usage_if(true).sleeps};
}

/* Sends the report and waits for the next order. FEED_END once the worker has hung up. */
static int exchange(session *self)
{
    feed_report *report = &self->report;
    int64_t now = feed_now();
    if (now >= self->next_weighing) {
        report->memory = feed_process_memory();
        self->next_weighing = now + FEED_MAX(FEED_SECOND, WEIGHING_SHARE * (feed_now() - now));
    }
    feed_thread_usage after = usage();
    report->usage =
        (feed_thread_usage){after.cpu - self->before.cpu, after.sleeps - self->before.sleeps};
    report->end = self->out.end;
    if (TEMP_FAILURE_RETRY(send(self->socket, report, sizeof *report, MSG_NOSIGNAL)) < 0 ||
        TEMP_FAILURE_RETRY(recv(self->socket, &self->order, sizeof self->order, 0)) <= 0)
        return FEED_END;
    self->before = usage();
    self->out.start = self->out.end = self->order.first_answer;
    return FEED_OK;
}

static bool is_full(const session *self)
{
    return self->out.end - self->out.start > FEED_EXCHANGE_BYTES;
}

static int write_answer(session *self, int status, const feed_row *row)
{
    int failed = feed_stretch_write(&self->out, &(feed_answer){status}, sizeof(feed_answer));
    return failed ? failed : feed_stretch_write_row(&self->out, row, true);
}

static int write_failure(session *self, int status)
{
    feed_failure failure;
    feed_failure_catch(&failure, status);
    feed_answer answer = {status, strlen(failure.message)};
    const void *cause = failure.tag && self->server.cause
                            ? self->server.cause(failure.tag, &answer.cause_size, self->server.user)
                            : NULL;
    status = feed_stretch_write(&self->out, &answer, sizeof answer);
    if (!status)
        status = feed_stretch_write(&self->out, failure.message, answer.message_size);
    return status ? status : feed_stretch_write(&self->out, cause, answer.cause_size);
}

static int flush_emitted(session *self)
{
    size_t end = self->out.end;
    int status = self->has_emitted ? write_answer(self, FEED_EMITTED, &self->emitted) : FEED_OK;
    if (status)
        self->out.end = end;
    self->has_emitted = false;
    feed_row_clear(&self->emitted);
    return status;
}

static int emit(feed_emitter *emitter, const feed_row *parent, feed_row **row)
{
    session *self = (session *)emitter;
    int status = flush_emitted(self);
    if (!status && is_full(self)) {
        self->report.unfinished = true;
        status = exchange(self) ? feed_fail_cancelled() : FEED_OK;
    }
    if (status)
        return status;
    self->has_emitted = true;
    self->emitted.work = parent->work;
    *row = &self->emitted;
    return FEED_OK;
}

static bool emit_may_wait(const feed_emitter *emitter)
{
    return is_full((const session *)emitter);
}

static int answer(session *self, feed_stretch *in)
{
    const feed_question *question = feed_stretch_read(in, sizeof *question);
    feed_row *row = &self->row;
    feed_row_clear(row);
    int status = question ? feed_stretch_view_row(in, row, &self->work) : FEED_ERR_SYSTEM;
    if (status)
        return status;
    row->id = question->id;
    row->position = question->position;
    row->batch_size = question->batch_size;
    self->work.emitter = question->emits ? &self->emitter : NULL;
    feed_row_lend(row, &self->work, question->salt);
    status = self->server.call(question->callback, question->index, row, self->server.user);
    int flushed = flush_emitted(self);
    if (flushed)
        return flushed;
    if (status == FEED_OK || status == FEED_DROP)
        return write_answer(self, status, row);
    return write_failure(self, feed_error_from_callback(status));
}

static int carry_out(session *self)
{
    int status = feed_segment_reach(&self->questions, self->order.end);
    if (status)
        return status;
    feed_board *board = (feed_board *)self->questions.data;
    feed_stretch in = {&self->questions, sizeof *board, self->order.end};
    feed_report *report = &self->report;
    size_t count = self->order.count;
    int64_t deadline = feed_now() + FEED_EXCHANGE_TIME;
    report->count = 0;
    do {
        board->begun = ++report->count;
        status = answer(self, &in);
    } while (!status && report->count < count && !report->unfinished && !is_full(self) &&
             !board->halted && feed_now() < deadline);
    report->unfinished = false;
    return status;
}

int feed_process_serve(feed_process_files files, feed_server server)
{
    session *self = server.call ? malloc(sizeof *self) : NULL;
    if (!self)
        return server.call ? feed_fail_nomem() : feed_fail_null();
    *self = (session){.emitter = {emit, emit_may_wait},
                      .server = server,
                      .socket = files.socket,
                      .questions = {files.questions},
                      .answers = {files.answers},
                      .work = {.run = &self->run, .halted = &self->run.cancelled},
                      .out = {&self->answers},
                      .report = {FEED_REPORT}};
    feed_names_init(&self->run.names);
    int status = feed_buffer_pool_create(IDLE_BUFFERS, &self->run.buffers);
    while (!status && !(status = exchange(self)))
        status = carry_out(self);

    feed_row_destroy(&self->row);
    feed_row_destroy(&self->emitted);
    feed_work_destroy(&self->work);
    feed_buffer_pool_close(self->run.buffers);
    feed_names_destroy(&self->run.names);
    feed_segment_destroy(&self->questions);
    feed_segment_destroy(&self->answers);
    close(self->socket);
    free(self);
    return status == FEED_END ? FEED_OK : status;
}
