/* Callbacks behind a launcher. Threads stand in for the processes, so that the sanitizers see both
 * sides; tests/python/test_processes.py has real ones, and kills them. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/rows.h"

enum { MOST_STARTS = 64, LARGE_ROW = 300000 };

typedef struct {
    int (*call)(feed_row *row, void *user);
    void *user;
    feed_process_files files;
    pthread_t thread;
} stand_in;

typedef struct {
    stand_in model, started[MOST_STARTS];
    atomic_int starts;
} launcher;

static int serve_row(uintptr_t callback, int64_t index, feed_row *row, void *process)
{
    const stand_in *self = process;
    return callback == (uintptr_t)self->user ? self->call(row, self->user) : FEED_ERR_INVALID;
}

static void *live(void *process)
{
    feed_process_serve(((stand_in *)process)->files, (feed_server){serve_row, .user = process});
    return NULL;
}

static int open_job(const void *loader, void **job, void *user)
{
    *job = user;
    return FEED_OK;
}

static void close_job(void *job)
{
    launcher *self = job;
    for (int i = 0; i < self->starts; i++)
        pthread_join(self->started[i].thread, NULL);
}

static int prepare(void *job, uint64_t round, uint64_t *version)
{
    *version = round;
    return FEED_OK;
}

static int start(void *job, feed_process_files files)
{
    launcher *self = job;
    if (!self->model.call) {
        static const char words[] = {FEED_PROCESS_DIED, 'f', 'e', 'l', 'l'};
        return send(files.socket, words, sizeof words, 0) < 0 ? FEED_ERR_SYSTEM : FEED_OK;
    }
    stand_in *process = &self->started[self->starts++ % MOST_STARTS];
    *process = self->model;
    process->files =
        (feed_process_files){dup(files.socket), dup(files.questions), dup(files.answers)};
    return pthread_create(&process->thread, NULL, live, process) ? FEED_ERR_SYSTEM : FEED_OK;
}

static feed_launcher launcher_of(launcher *self)
{
    return (feed_launcher){open_job, close_job, prepare, start, .user = self};
}

static int add_large_rows(feed_row *row, void *user)
{
    int status = FEED_OK;
    for (int i = 0; !status && i < 20; i++) {
        feed_row *emitted;
        void *data;
        if (!(status = feed_row_emit(row, &emitted)) &&
            !(status =
                  feed_row_set_tensor(emitted, "x", FEED_UINT8, 1, &(int64_t){LARGE_ROW}, &data)))
            memset(data, i + (int)feed_row_position(row), LARGE_ROW);
    }
    return status;
}

static uint64_t digest_of(feed_dataset *data, launcher *with)
{
    if (with)
        assert_ok(feed_dataset_set_launcher(data, launcher_of(with)));
    feed_loader *loader = open_loader(data, NULL);
    uint64_t digest = epoch_digest(loader);
    digest += 3 * epoch_digest(loader);
    feed_loader_free(loader);
    return digest;
}

static feed_dataset *emitting(void)
{
    feed_dataset *data = source("range", "3");
    assert_ok(feed_dataset_flat_map(&data, (feed_callback){add_large_rows}, "workers=1"));
    return data;
}

static void rows_and_draws_are_those_of_threads(void **state)
{
    launcher drawing = {{add_draw}}, emitter = {{add_large_rows}};
    assert_int_equal(
        digest_of(map_call(source("range", "5000"), add_draw, NULL, "workers=3"), &drawing),
        digest_of(map_call(source("range", "5000"), add_draw, NULL, NULL), NULL));
    assert_int_equal(digest_of(emitting(), &emitter), digest_of(emitting(), NULL));
    assert_int_equal(emitter.starts, 2); /* one for each version */
}

static void bad_rows_are_replaced_as_on_threads(void **state)
{
    static char pattern[] = "....x.......xx.......x....x........x.x..";
    launcher failing = {{fail_marked, pattern}};
    const char *options = "on_error=replace | workers=1";
    assert_int_equal(
        digest_of(map_call(source("range", "40"), fail_marked, pattern, options), &failing),
        digest_of(map_call(source("range", "40"), fail_marked, pattern, options), NULL));
}

static void processes_that_never_begin_end_the_run(void **state)
{
    launcher stillborn = {0};
    feed_dataset *data = map_call(source("range", "5"), add_draw, NULL, "on_error=skip");
    assert_ok(feed_dataset_set_launcher(data, launcher_of(&stillborn)));
    expect_failure(data, NULL, FEED_ERR_SYSTEM, "before their first row; the last fell");
}

static void a_launcher_needs_a_new_stage_with_callbacks(void **state)
{
    feed_dataset *data = source("range", "5");
    assert_fails(feed_dataset_set_launcher(data, launcher_of(NULL)), FEED_ERR_INVALID, "functions");
    data = feed_dataset_ref(map_call(data, add_draw, NULL, NULL));
    assert_fails(feed_dataset_set_launcher(data, launcher_of(NULL)), FEED_ERR_STATE, "before");
    feed_dataset_unref(data);
    feed_dataset_unref(data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_and_draws_are_those_of_threads),
        cmocka_unit_test(bad_rows_are_replaced_as_on_threads),
        cmocka_unit_test(processes_that_never_begin_end_the_run),
        cmocka_unit_test(a_launcher_needs_a_new_stage_with_callbacks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
