#include "pipeline/processes/crew.h"

#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/processes/process.h"

/* The deaths that make a row bad; and those, with no row to blame, that end the run. */
enum { DEATHS_OF_A_ROW = 3, DEATHS_IN_VAIN = 10 };

enum { SUSPECTS = 64 };
#define DEATH_BITS UINT64_C(3)

/* What one thread has to do with one process. */
typedef struct {
    feed_delegate base;
    feed_crew *crew;
    feed_process process;
    bool enlisted;

    size_t row_count;     /* see feed_crew_enlist() */
    feed_stretch waiting; /* the answers for work->rows_ahead */

    size_t singly; /* so many more rows were with a process that died */
} driver;

struct feed_crew {
    feed_job job;
    bool open;
    _Atomic(driver *) spare;

    /* Rows that killed a process before their turn, which may come on another worker. Each word is
     * an id with the deaths in its lowest bits. A count that is overwritten costs one more death.
     */
    atomic_ullong suspects[SUSPECTS];
};

static atomic_ullong *place_of(feed_crew *crew, uint64_t id)
{
    return &crew->suspects[id % SUSPECTS];
}

static int deaths_of(feed_crew *crew, uint64_t id)
{
    uint64_t word = *place_of(crew, id);
    return (word | DEATH_BITS) == (id | DEATH_BITS) ? (int)(word & DEATH_BITS) : 0;
}

static void note_death(feed_crew *crew, uint64_t id)
{
    int deaths = deaths_of(crew, id) + 1;
    *place_of(crew, id) = (id & ~DEATH_BITS) | FEED_MIN((uint64_t)deaths, DEATH_BITS);
}

/* One callback for one row, over however many processes it takes. */
typedef struct {
    feed_question question;
    feed_row *row;
    feed_work *work;
    feed_stretch *answers;
    size_t emitted; /* rows, which a later try passes over */
    int deaths, deaths_in_vain;
} errand;

static int write_questions(driver *self, const errand *task, size_t most, feed_order *order)
{
    feed_stretch out = {&self->process.questions, 0, sizeof(feed_board)};
    feed_question question = task->question;
    const feed_row *rows = task->row;
    int status = FEED_OK;
    do {
        const feed_row *row = &rows[order->count++];
        question.id = row->id;
        question.index = (int64_t)row->origin.record;
        question.position = row->position;
        question.batch_size = row->batch_size;
        status = feed_stretch_write(&out, &question, sizeof question);
        if (!status)
            status = feed_stretch_write_row(&out, row, false);
    } while (!status && order->count < most && out.end < FEED_EXCHANGE_BYTES &&
             !rows[order->count].hollow && !rows[order->count].pending);
    order->end = out.end;
    return status;
}

static int send_order(driver *self, errand *task, feed_order order)
{
    int status = feed_process_ask(&self->process, order, task->work);
    *task->answers =
        (feed_stretch){&self->process.answers, order.first_answer, self->process.report.end};
    return status;
}

/* Asks about the row and up to `most` - 1 after it. */
static int ask(driver *self, errand *task, size_t most)
{
    feed_process *process = &self->process;
    feed_order order = {.first_answer = task->work->rows_ahead ? self->waiting.end : 0};
    int status = feed_process_ready(process, task->work);
    task->deaths_in_vain += status == FEED_DIED;
    if (status || (status = write_questions(self, task, most, &order)))
        return status;
    feed_board *board = (feed_board *)process->questions.data;
    board->begun = 0;
    status = send_order(self, task, order);
    if (!status && order.count > 1)
        task->work->rows_ahead = FEED_CLAMP(process->report.count, 1, order.count) - 1;
    if (status != FEED_DIED)
        return status;
    size_t begun = FEED_MIN(board->begun, order.count);
    task->deaths_in_vain += !begun;
    task->deaths += begun == 1;
    if (begun > 1)
        note_death(self->crew, task->row[begun - 1].id);
    if (order.count > 1)
        self->singly = order.count - 1;
    return status;
}

static int take_failure(const driver *self, feed_stretch *answers, const feed_answer *answer)
{
    const char *message = feed_stretch_read(answers, answer->message_size);
    const void *cause = feed_stretch_read(answers, answer->cause_size);
    if (!message || !cause)
        return FEED_ERR_SYSTEM;
    const feed_job *job = self->process.job;
    uint64_t tag = answer->cause_size && job->launcher.adopt_cause
                       ? job->launcher.adopt_cause(job->job, cause, answer->cause_size)
                       : 0;
    feed_error_format("%.*s", (int)answer->message_size, message);
    return feed_error_set(answer->status, feed_error_message(), tag);
}

static int take_emitted(errand *task, bool is_new)
{
    feed_row seen = {0}, *row;
    int status = is_new ? feed_row_emit(task->row, &row)
                        : feed_stretch_view_row(task->answers, &seen, task->work);
    feed_row_destroy(&seen);
    task->emitted += is_new;
    return status || !is_new ? status : feed_stretch_take_row(task->answers, row, task->work);
}

static int take_answer(driver *self, errand *task)
{
    for (size_t emitted = 0;; emitted++) {
        int status = FEED_OK;
        if (task->answers->start == task->answers->end && self->process.report.unfinished)
            status = send_order(self, task, (feed_order){0});
        task->deaths += status == FEED_DIED;
        if (status)
            return status;
        const feed_answer *answer = feed_stretch_read(task->answers, sizeof *answer);
        if (!answer)
            return FEED_ERR_SYSTEM;
        if (answer->status < 0)
            return take_failure(self, task->answers, answer);
        status = answer->status == FEED_EMITTED
                     ? take_emitted(task, emitted >= task->emitted)
                     : feed_stretch_take_row(task->answers, task->row, task->work);
        if (status)
            task->work->rows_ahead = 0; /* the place of their answers is lost */
        if (status || answer->status != FEED_EMITTED)
            return status ? status : answer->status;
    }
}

static int try_again(driver *self, errand *task)
{
    int status = FEED_DIED;
    while (status == FEED_DIED) {
        if (task->deaths >= DEATHS_OF_A_ROW)
            return feed_fail(FEED_ERR_BAD_ROW, "the row has ended %d processes; the last %s",
                             task->deaths, feed_error_message());
        if (task->deaths_in_vain >= DEATHS_IN_VAIN)
            return feed_fail(FEED_ERR_SYSTEM,
                             "%d processes have ended before their first row; the last %s",
                             task->deaths_in_vain, feed_error_message());
        if (!(status = ask(self, task, 1)))
            status = take_answer(self, task);
    }
    return status;
}

static int call(feed_delegate *base, void *callback, feed_row *row)
{
    driver *self = (driver *)base;
    feed_work *work = row->work;
    feed_stretch own;
    size_t most = self->row_count;
    errand task = {{(uintptr_t)callback, .salt = work->salt, .emits = work->emitter},
                   row,
                   work,
                   most ? &self->waiting : &own};
    self->row_count = 0;
    if ((task.deaths = deaths_of(self->crew, row->id)))
        *place_of(self->crew, row->id) = 0;
    int status = FEED_OK;
    if (most && work->rows_ahead) {
        work->rows_ahead--;
    } else {
        bool singly = most && self->singly;
        self->singly -= singly;
        status = ask(self, &task, singly ? 1 : most);
    }
    if (!status)
        status = take_answer(self, &task);
    if (status == FEED_DIED)
        status = try_again(self, &task);
    if (status < 0 && status != FEED_ERR_BAD_ROW)
        work->rows_ahead = 0; /* their answers may have gone with the segments */
    return status;
}

static driver *driver_new(feed_crew *crew)
{
    driver *self = malloc(sizeof *self);
    if (self)
        *self = (driver){{call}, crew, feed_process_make(&crew->job)};
    return self;
}

static void driver_free(driver *self)
{
    if (self)
        feed_process_end(&self->process);
    free(self);
}

static void release_driver(void *own)
{
    driver_free(*(driver **)own);
}

static driver **own_driver(feed_crew *crew, feed_work *work)
{
    return (driver **)feed_work_scratch(work, crew, sizeof(driver *), release_driver);
}

int feed_crew_enlist(feed_crew *crew, feed_work *work, size_t count)
{
    driver **own = own_driver(crew, work);
    if (!own || (!*own && !(*own = driver_new(crew))))
        return feed_fail_nomem();
    (*own)->enlisted = true;
    (*own)->row_count = count;
    return FEED_OK;
}

int feed_crew_enter(feed_crew *crew, feed_work *work)
{
    driver **own = own_driver(crew, work), *self = own ? *own : NULL;
    if (own && !self && !(self = atomic_exchange(&crew->spare, NULL)))
        self = driver_new(crew);
    work->delegate = self ? &self->base : NULL;
    return self ? FEED_OK : feed_fail_nomem();
}

void feed_crew_leave(feed_crew *crew, feed_work *work)
{
    driver *self = (driver *)work->delegate;
    work->delegate = NULL;
    if (!self->enlisted)
        driver_free(atomic_exchange(&crew->spare, self));
}

int feed_crew_open(const feed_launcher *launcher, const feed_run *run, feed_crew **out)
{
    feed_crew *crew = *out = calloc(1, sizeof *crew);
    if (!crew)
        return feed_fail_nomem();
    crew->job.launcher = *launcher;
    feed_error_clear();
    int status = feed_error_from_callback(launcher->open(run, &crew->job.job, launcher->user));
    crew->open = !status;
    return status;
}

void feed_crew_close(feed_crew *crew)
{
    if (!crew || !crew->open)
        return;
    crew->open = false;
    driver_free(atomic_exchange(&crew->spare, NULL));
    crew->job.launcher.close(crew->job.job);
}

void feed_crew_free(feed_crew *crew)
{
    feed_crew_close(crew);
    free(crew);
}

void feed_crew_set_round(feed_crew *crew, uint64_t round)
{
    crew->job.round = round;
}

feed_crew_reading feed_crew_read(const feed_crew *crew)
{
    return crew ? (feed_crew_reading){crew->job.starting, crew->job.running, crew->job.memory}
                : (feed_crew_reading){0};
}
