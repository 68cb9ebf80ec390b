/* Runs a spec, and prints where its threads' CPU time went, as one line of JSON.
 *
 *     serial_share SPEC EPOCHS CONSUMER_MS
 *
 * "serial" has the nanoseconds for each row of every role that only one thread can have at a time:
 * each stage's dispatcher, which is also the collector of the stages before it, and the consumer.
 * The waits are the consumer's, in seconds, from the second epoch on.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <feedline.h>
#include <jansson.h>

enum { POLL_NS = 20000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const char *stage;
    double cpu;
} dispatchers[64];
static double working, reading, consuming;

static double read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int check(int status)
{
    if (status < 0) {
        fprintf(stderr, "serial_share: %s\n", feed_error_message());
        exit(1);
    }
    return status;
}

static void add_span(const feed_trace_span *span, void *user)
{
    pthread_mutex_lock(&lock);
    double *sum = !strcmp(span->task, "read") ? &reading : &working;
    if (!strcmp(span->task, "pull")) {
        size_t i = 0;
        while (dispatchers[i].stage && strcmp(dispatchers[i].stage, span->stage) != 0)
            i++;
        dispatchers[i].stage = span->stage;
        sum = &dispatchers[i].cpu;
    }
    *sum += (double)span->cpu;
    pthread_mutex_unlock(&lock);
}

/* NULL at the end of the epoch. */
static feed_row *await_batch(feed_loader *loader)
{
    feed_row *batch;
    check(feed_loader_next(loader, FEED_FOREVER, &batch));
    return batch;
}

/* Counts the call that gives the batch, and no waiting: a role that is the limit never waits. */
static feed_row *poll_batch(feed_loader *loader)
{
    for (feed_row *batch;; nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL)) {
        double began = read_clock(CLOCK_THREAD_CPUTIME_ID);
        int status = feed_loader_next(loader, 0, &batch);
        if (status == FEED_ERR_TIMEOUT)
            continue;
        consuming += read_clock(CLOCK_THREAD_CPUTIME_ID) - began;
        check(status);
        return batch;
    }
}

int main(int count, char **words)
{
    if (count != 4) {
        fputs("usage: serial_share SPEC EPOCHS CONSUMER_MS\n", stderr);
        return 2;
    }
    struct timespec step = {.tv_nsec = (long)(strtod(words[3], NULL) * 1e6)};
    feed_spec *spec;
    feed_loader *loader;
    check(feed_spec_read(words[1], &spec));
    check(feed_spec_loader(spec, NULL, NULL, &loader));
    check(feed_loader_trace(loader, add_span, NULL));

    json_t *first_waits = json_array(), *other_waits = json_array(), *serial = json_object();
    double rows = 0;
    double asked = read_clock(CLOCK_MONOTONIC);
    for (long epoch = 0; epoch < strtol(words[2], NULL, 10); epoch++) {
        feed_row *batch;
        for (json_t *waits = first_waits;
             (batch = step.tv_nsec ? await_batch(loader) : poll_batch(loader));
             waits = other_waits) {
            rows += (double)feed_row_batch_size(batch);
            if (step.tv_nsec && epoch)
                json_array_append_new(waits,
                                      json_real((read_clock(CLOCK_MONOTONIC) - asked) / 1e9));
            consuming -= read_clock(CLOCK_THREAD_CPUTIME_ID);
            feed_row_free(batch);
            consuming += read_clock(CLOCK_THREAD_CPUTIME_ID);
            if (step.tv_nsec && !nanosleep(&step, NULL))
                asked = read_clock(CLOCK_MONOTONIC);
        }
    }
    check(feed_loader_close(loader));

    json_object_set_new(serial, "consumer", json_real(consuming / rows));
    for (size_t i = 0; dispatchers[i].stage; i++)
        json_object_set_new(serial, dispatchers[i].stage, json_real(dispatchers[i].cpu / rows));
    json_t *all =
        json_pack("{so sf sf so so}", "serial", serial, "working", working / rows, "reading",
                  reading / rows, "first_waits", first_waits, "other_waits", other_waits);
    json_dumpf(all, stdout, JSON_REAL_PRECISION(5));
    putchar('\n');
    json_decref(all);
    feed_loader_free(loader);
    feed_spec_free(spec);
    return 0;
}
