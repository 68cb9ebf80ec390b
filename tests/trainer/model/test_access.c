/* Models that several threads use at once. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "pipeline/base/random.h"
#include "tests/trainer/models.h"

static sem_t entered, released;
static char checkpoint[1024];

static int stop_at_gate(feed_handle model, const feed_progress *progress, void *user)
{
    if (progress->kind == FEED_EPOCH_END && progress->epoch == 1) {
        sem_post(&entered);
        sem_wait(&released);
    }
    return FEED_OK;
}

typedef struct {
    atomic_int calls, status;
} ending;

static void note_end(feed_handle model, int status, void *user)
{
    ending *end = user;
    end->status = status;
    end->calls++;
}

static feed_handle held_in_training(const char *options, ending *end)
{
    feed_handle model = compiled(LINEAR_SPEC);
    assert_ok(feed_model_set_monitor(model, (feed_monitor){stop_at_gate}));
    assert_ok(feed_model_start(model, options, NULL, note_end, end));
    sem_wait(&entered);
    return model;
}

static void training_makes_edits_busy_and_blocks_no_other_model(void **state)
{
    ending end = {0}, refused = {0};
    feed_handle model = held_in_training("epochs=1000000", &end), other = compiled(LINEAR_SPEC),
                layer;
    assert_ok(feed_model_layer(model, 0, &layer));
    assert_fails(feed_handle_set(layer, "units=2"), FEED_ERR_BUSY, "training");
    assert_fails(feed_model_set_dataset(model, FEED_TEST, NULL, NULL), FEED_ERR_BUSY, "training");
    assert_fails(feed_model_save(model, checkpoint), FEED_ERR_BUSY, "training");
    assert_fails(feed_model_load(model, checkpoint), FEED_ERR_BUSY, "training");
    assert_fails(feed_handle_destroy(model), FEED_ERR_BUSY, "training");
    assert_fails(feed_model_start(model, NULL, NULL, note_end, &refused), FEED_ERR_BUSY,
                 "training");
    require(refused.calls == 1 && refused.status == FEED_ERR_BUSY);
    assert_fails(feed_model_wait(model, 5), FEED_ERR_TIMEOUT, "still training");
    assert_ok(feed_model_run(other, NULL));
    assert_ok(feed_handle_destroy(other));

    assert_ok(feed_model_stop(model));
    sem_post(&released);
    assert_fails(feed_model_wait(model, FEED_FOREVER), FEED_ERR_CANCELLED, "stopped");
    require(end.calls == 1 && end.status == FEED_ERR_CANCELLED);
    assert_ok(feed_handle_destroy(model));
}

typedef struct {
    pthread_t thread;
    feed_handle model;
    int what;
    atomic_int status;
} caller;

enum { NOT_BACK = 100 };

static void *call(void *argument)
{
    caller *own = argument;
    char *text = NULL;
    own->status = own->what == 0   ? feed_model_summary(own->model, false, &text)
                  : own->what == 1 ? feed_model_compile(own->model)
                                   : feed_model_run(own->model, NULL);
    feed_free(text);
    return NULL;
}

static void summary_compile_and_run_wait_their_turn(void **state)
{
    ending end = {0};
    feed_handle model = held_in_training(NULL, &end);
    caller callers[3];
    for (int i = 0; i < 3; i++) {
        callers[i] = (caller){.model = model, .what = i, .status = NOT_BACK};
        require(!pthread_create(&callers[i].thread, NULL, call, &callers[i]));
    }
    sleep_ms(30);
    for (int i = 0; i < 3; i++)
        assert_int_equal(callers[i].status, NOT_BACK);
    sem_post(&released);
    sem_wait(&entered); /* the second run */
    sem_post(&released);
    for (int i = 0; i < 3; i++) {
        pthread_join(callers[i].thread, NULL);
        assert_int_equal(callers[i].status, i == 1 ? FEED_ERR_STATE : FEED_OK);
    }
    assert_ok(feed_handle_destroy(model));
}

static int look_from_inside(feed_handle model, const feed_progress *progress, void *user)
{
    char *text;
    feed_score score;
    assert_ok(feed_model_save(model, checkpoint));
    assert_ok(feed_model_summary(model, true, &text));
    feed_free(text);
    assert_ok(feed_model_evaluate(model, NULL, NULL, &score));
    assert_fails(feed_model_run(model, NULL), FEED_ERR_BUSY, "");
    assert_fails(feed_model_wait(model, FEED_FOREVER), FEED_ERR_BUSY, "");
    assert_fails(feed_model_load(model, checkpoint), FEED_ERR_BUSY, "");
    assert_fails(feed_handle_destroy(model), FEED_ERR_BUSY, "");
    ++*(int *)user;
    return FEED_OK;
}

static void count_release(void *user)
{
    *(int *)user += 100;
}

static void the_monitor_may_look_but_not_run(void **state)
{
    int calls = 0;
    feed_handle model = compiled(LINEAR_SPEC), plain = compiled(LINEAR_SPEC);
    give_dataset(model, FEED_TEST, toy_batches());
    assert_ok(
        feed_model_set_monitor(model, (feed_monitor){look_from_inside, &calls, count_release, 4}));
    assert_ok(feed_model_run(model, "epochs=2"));
    assert_ok(feed_model_run(plain, "epochs=2"));
    require(weights_digest(model) == weights_digest(plain));
    assert_ok(feed_handle_destroy(model));
    assert_ok(feed_handle_destroy(plain));
    assert_int_equal(calls, 104);
}

static int summarize_then_fail(void *model)
{
    char *text;
    sem_wait(&released);
    int status = feed_model_summary(*(feed_handle *)model, false, &text);
    if (!status)
        feed_free(text);
    return status ? status : feed_error_set(FEED_ERR_IO, "no disk", 0);
}

static void destroy_when_done(feed_handle model, int status, void *user)
{
    *(int *)user = status ? status : feed_handle_destroy(model);
    sem_post(&entered);
}

static void a_run_is_a_job_like_any_other(void **state)
{
    feed_handle model = compiled(LINEAR_SPEC);
    feed_executor *executor;
    ending end = {0};
    assert_ok(feed_executor_create(FEED_EXECUTOR_THREADED, 4, &executor));
    assert_ok(feed_executor_submit(executor, (feed_job){summarize_then_fail, NULL, &model}, 0));
    assert_ok(feed_model_start(model, NULL, executor, note_end, &end));
    assert_fails(feed_handle_destroy(model), FEED_ERR_BUSY, "training");
    sem_post(&released);
    assert_fails(feed_model_wait(model, FEED_FOREVER), FEED_ERR_IO, "no disk");
    require(end.calls == 1 && end.status == FEED_ERR_IO);
    assert_ok(feed_executor_clear(executor));
    assert_ok(feed_model_start(model, NULL, executor, note_end, &end));
    assert_ok(feed_executor_shutdown(executor));
    require(end.calls == 2 && end.status == FEED_OK);
    feed_executor_free(executor);

    int destroyed = NOT_BACK;
    assert_ok(feed_model_start(model, NULL, NULL, destroy_when_done, &destroyed));
    sem_wait(&entered);
    assert_int_equal(destroyed, FEED_OK);
}

typedef struct {
    feed_handle trained, other;
    feed_executor *executor;
    ending end;
} neighbours;

static int wait_for_the_trained(void *user)
{
    char *text = NULL;
    sem_post(&entered);
    int status = feed_model_summary(((neighbours *)user)->trained, false, &text);
    feed_free(text);
    return status;
}

static void wait_when_done(feed_handle model, int status, void *user)
{
    wait_for_the_trained(user);
}

static int start_and_destroy_the_other(feed_handle model, const feed_progress *progress, void *user)
{
    neighbours *all = user;
    feed_job job = {wait_for_the_trained, NULL, all};
    assert_ok(feed_executor_submit(all->executor, job, 0));
    sem_wait(&entered);
    assert_ok(feed_executor_submit(all->executor, job, 0));
    assert_fails(feed_model_start(all->other, NULL, all->executor, note_end, &all->end),
                 FEED_ERR_BUSY, "no room");

    assert_ok(feed_model_start(all->other, NULL, NULL, wait_when_done, all));
    sem_wait(&entered);
    assert_fails(feed_handle_destroy(all->other), FEED_ERR_BUSY, "cannot wait");
    return FEED_OK;
}

static void the_monitor_never_waits_for_what_waits_for_its_run(void **state)
{
    neighbours all = {compiled(LINEAR_SPEC), compiled(LINEAR_SPEC)};
    assert_ok(feed_executor_create(FEED_EXECUTOR_THREADED, 1, &all.executor));
    assert_ok(
        feed_model_set_monitor(all.trained, (feed_monitor){start_and_destroy_the_other, &all}));
    assert_ok(feed_model_run(all.trained, NULL));
    require(all.end.calls == 1 && all.end.status == FEED_ERR_BUSY);
    assert_ok(feed_executor_shutdown(all.executor));
    sem_wait(&entered); /* the job that filled the queue */
    feed_executor_free(all.executor);
    assert_ok(feed_handle_destroy(all.other));
    assert_ok(feed_handle_destroy(all.trained));
}

enum { THREADS = 8, MODELS = 3, CALLS = 250 };

static struct {
    _Atomic feed_handle models[MODELS];
    feed_spec *spec;
    feed_dataset *data;
    feed_executor *executor;
    atomic_int started, ended, offered, run, aborted, made, destroyed, undocumented, trained, busy;
} crowd;

static feed_handle new_model(void)
{
    feed_handle model = 0;
    crowd.undocumented += feed_spec_model(crowd.spec, NULL, 0, &model) ||
                          feed_model_set_dataset(model, FEED_TRAIN, crowd.data, NULL);
    crowd.made++;
    return model;
}

static void count_end(feed_handle model, int status, void *user)
{
    crowd.ended++;
    crowd.trained += status == FEED_OK;
}

static int count_run(void *fails)
{
    crowd.run++;
    return fails ? FEED_ERR_STOPPED : FEED_OK;
}

static void count_abort(int status, void *user)
{
    crowd.aborted++;
}

static int edit(feed_handle model)
{
    feed_handle layer = 0;
    feed_layer_create("dropout", "0.1", &layer);
    int status = feed_model_append(model, layer);
    crowd.undocumented += status && feed_handle_destroy(layer);
    return status;
}

static int act(_Atomic feed_handle *place, uint64_t choice)
{
    feed_handle model = *place;
    feed_score score;
    int status;
    switch (choice % 16) {
    case 0:
        if (!(status = feed_handle_destroy(model))) {
            crowd.destroyed++;
            *place = new_model();
        }
        return status;
    case 1:
    case 2:
        return feed_model_run(model, NULL);
    case 3:
    case 4:
        crowd.started++;
        return feed_model_start(model, NULL, choice % 2 ? crowd.executor : NULL, count_end, NULL);
    case 5:
        return edit(model);
    case 6:
        return feed_model_save(model, checkpoint);
    case 7:
        return feed_model_stop(model);
    case 8:
        return feed_model_wait(model, choice & 16 ? 1 : FEED_FOREVER);
    case 9:
        return feed_model_evaluate(model, crowd.data, NULL, &score);
    case 10:
        crowd.offered++;
        return feed_executor_submit(
            crowd.executor, (feed_job){count_run, count_abort, choice & 48 ? NULL : place}, 1);
    case 11:
        return feed_executor_clear(crowd.executor);
    case 12:
        return feed_handle_set(model, "seed=3");
    default:
        return feed_model_compile(model);
    }
}

static void *act_at_random(void *argument)
{
    for (int i = 0; i < CALLS; i++) {
        int status = act(&crowd.models[feed_rng_below(argument, MODELS)], feed_rng_next(argument));
        crowd.busy += status == FEED_ERR_BUSY;
        bool stale = status == FEED_ERR_INVALID && strstr(feed_error_message(), "destroyed");
        if (status && !stale && status != FEED_ERR_BUSY && status != FEED_ERR_STATE &&
            status != FEED_ERR_CANCELLED && status != FEED_ERR_TIMEOUT &&
            status != FEED_ERR_STOPPED) {
            fprintf(stderr, "%s: %s\n", feed_status_name(status), feed_error_message());
            crowd.undocumented++;
        }
    }
    return NULL;
}

static void eight_threads_meet_only_documented_results(void **state)
{
    pthread_t threads[THREADS];
    feed_rng rngs[THREADS];
    assert_ok(feed_spec_parse(LINEAR_SPEC, NULL, &crowd.spec));
    assert_ok(feed_executor_create(FEED_EXECUTOR_THREADED, 2, &crowd.executor));
    crowd.data = toy_batches();
    for (int i = 0; i < MODELS; i++)
        crowd.models[i] = new_model();
    for (int i = 0; i < THREADS; i++) {
        rngs[i] = (feed_rng){(uint64_t)i};
        require(!pthread_create(&threads[i], NULL, act_at_random, &rngs[i]));
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    feed_executor_free(crowd.executor);
    for (int i = 0; i < MODELS; i++) {
        feed_model_wait(crowd.models[i], FEED_FOREVER);
        assert_ok(feed_handle_destroy(crowd.models[i]));
    }
    feed_dataset_unref(crowd.data);
    feed_spec_free(crowd.spec);
    assert_int_equal(crowd.undocumented, 0);
    assert_int_equal(crowd.destroyed + MODELS, crowd.made);
    assert_int_equal(crowd.ended, crowd.started);
    assert_int_equal(crowd.run + crowd.aborted, crowd.offered);
    require(crowd.trained && crowd.busy && crowd.destroyed && crowd.run);
}

int main(void)
{
    sem_init(&entered, 0, 0);
    sem_init(&released, 0, 0);
    snprintf(checkpoint, sizeof checkpoint, "%s", scratch_path("model.safetensors"));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(training_makes_edits_busy_and_blocks_no_other_model),
        cmocka_unit_test(summary_compile_and_run_wait_their_turn),
        cmocka_unit_test(the_monitor_may_look_but_not_run),
        cmocka_unit_test(a_run_is_a_job_like_any_other),
        cmocka_unit_test(the_monitor_never_waits_for_what_waits_for_its_run),
        cmocka_unit_test(eight_threads_meet_only_documented_results),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
