/* The executor's rules. */
#include <semaphore.h>
#include <stdatomic.h>

#include "tests/support/support.h"

/* A job adds its letter to the log: small if it ran, capital if it was aborted. */
static char log_text[32];
static atomic_int log_size, abort_status;
static sem_t entered, released;
static feed_executor *executor;

static void note(char letter)
{
    log_text[log_size++] = letter;
}

/* Job 'g' stops at a gate, 'f' fails, and 'x' does both. */
static int run_job(void *user)
{
    char letter = *(const char *)user;
    if (letter == 'g' || letter == 'x') {
        sem_post(&entered);
        sem_wait(&released);
    }
    note(letter);
    return letter == 'f' || letter == 'x' ? feed_error_set(FEED_ERR_IO, "the disk is full", 9)
                                          : FEED_OK;
}

static void abort_job(int status, void *user)
{
    abort_status = status;
    note((char)(*(const char *)user - 'a' + 'A'));
}

static int offer(const char *letter, int64_t timeout_ms)
{
    return feed_executor_submit(executor, (feed_job){run_job, abort_job, (void *)letter},
                                timeout_ms);
}

static void begin(feed_executor_mode mode, size_t capacity)
{
    memset(log_text, 0, sizeof log_text);
    log_size = 0;
    assert_ok(feed_executor_create(mode, capacity, &executor));
}

static void end(const char *log)
{
    feed_executor_free(executor);
    assert_string_equal(log_text, log);
}

static void hold(const char *letter)
{
    assert_ok(offer(letter, 0));
    sem_wait(&entered);
}

static void jobs_run_in_order_and_shutdown_drains(void **state)
{
    for (int mode = FEED_EXECUTOR_INLINE; mode <= FEED_EXECUTOR_THREADED; mode++) {
        begin(mode, 2);
        for (const char *letter = "abcde"; *letter; letter++)
            assert_ok(offer(letter, FEED_FOREVER));
        require(mode == FEED_EXECUTOR_THREADED || log_size == 5);
        assert_ok(feed_executor_shutdown(executor));
        assert_fails(offer("z", 0), FEED_ERR_STATE, "shut down");
        end("abcdeZ");
    }
}

static void the_queue_is_bounded_and_waits_time_out(void **state)
{
    begin(FEED_EXECUTOR_THREADED, 1);
    hold("g");
    assert_ok(offer("a", 0));
    assert_fails(offer("b", 5), FEED_ERR_TIMEOUT, "no room");
    assert_ok(feed_executor_status(executor));
    assert_fails(feed_executor_wait(executor, 5), FEED_ERR_TIMEOUT, "not done");
    sem_post(&released);
    assert_ok(feed_executor_wait(executor, FEED_FOREVER));
    assert_string_equal(log_text, "Bga");
    end("Bga");
}

static void the_first_failure_sticks_until_it_is_cleared(void **state)
{
    begin(FEED_EXECUTOR_THREADED, 4);
    hold("x");
    assert_ok(offer("a", 0));
    assert_ok(offer("b", 0));
    sem_post(&released);
    assert_fails(feed_executor_wait(executor, FEED_FOREVER), FEED_ERR_IO, "the disk is full");
    assert_int_equal(feed_error_tag(), 9);
    assert_int_equal(abort_status, FEED_ERR_IO);
    assert_fails(feed_executor_status(executor), FEED_ERR_IO, "the disk is full");
    assert_fails(offer("c", 0), FEED_ERR_IO, "the disk is full");
    assert_ok(feed_executor_clear(executor));
    assert_ok(offer("d", 0));
    assert_ok(offer("f", 0));
    assert_fails(feed_executor_shutdown(executor), FEED_ERR_IO, "the disk is full");
    end("xABCdf");

    begin(FEED_EXECUTOR_INLINE, 1);
    assert_fails(offer("f", 0), FEED_ERR_IO, "the disk is full");
    assert_fails(offer("a", 0), FEED_ERR_IO, "the disk is full");
    assert_ok(feed_executor_clear(executor));
    assert_ok(offer("b", 0));
    end("fAb");
}

/* Runs until the executor refuses jobs, which is how it can tell that it is being freed. */
static int outlast(void *user)
{
    sem_post(&entered);
    while (feed_executor_submit(executor, (feed_job){run_job, NULL, "z"}, 0) != FEED_ERR_STATE)
        sleep_ms(1);
    note('o');
    return FEED_OK;
}

static void freeing_aborts_what_is_pending(void **state)
{
    begin(FEED_EXECUTOR_THREADED, 2);
    hold("g");
    assert_ok(feed_executor_submit(executor, (feed_job){outlast}, 0));
    assert_ok(offer("a", 0));
    sem_post(&released);
    sem_wait(&entered);
    end("goA");
    assert_int_equal(abort_status, FEED_ERR_CANCELLED);
}

static int wait_for_itself(void *user)
{
    int *results = user;
    results[0] = feed_executor_wait(executor, FEED_FOREVER);
    results[1] = feed_executor_shutdown(executor);
    offer("a", FEED_FOREVER);
    results[2] = offer("b", FEED_FOREVER);
    feed_executor_free(executor);
    sem_post(&entered);
    return FEED_OK;
}

static void a_job_cannot_wait_for_itself_but_may_free(void **state)
{
    for (int mode = FEED_EXECUTOR_INLINE; mode <= FEED_EXECUTOR_THREADED; mode++) {
        int results[3];
        begin(mode, 1);
        assert_ok(feed_executor_submit(executor, (feed_job){wait_for_itself, NULL, results}, 0));
        sem_wait(&entered);
        for (size_t i = 0; i < FEED_COUNT(results); i++)
            assert_int_equal(results[i], FEED_ERR_BUSY);
        while (log_size < 2)
            sleep_ms(1);
    }
}

static void wrong_calls_are_refused(void **state)
{
    assert_fails(feed_executor_create(FEED_EXECUTOR_THREADED, 0, &executor), FEED_ERR_INVALID,
                 "capacity");
    assert_fails(feed_executor_wait(NULL, 0), FEED_ERR_INVALID, "NULL");
    begin(FEED_EXECUTOR_INLINE, 1);
    assert_fails(feed_executor_submit(executor, (feed_job){NULL, abort_job, "a"}, 0),
                 FEED_ERR_INVALID, "NULL");
    end("A");
    feed_executor_free(NULL);
}

int main(void)
{
    sem_init(&entered, 0, 0);
    sem_init(&released, 0, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jobs_run_in_order_and_shutdown_drains),
        cmocka_unit_test(the_queue_is_bounded_and_waits_time_out),
        cmocka_unit_test(the_first_failure_sticks_until_it_is_cleared),
        cmocka_unit_test(freeing_aborts_what_is_pending),
        cmocka_unit_test(wrong_calls_are_refused),
        cmocka_unit_test(a_job_cannot_wait_for_itself_but_may_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
