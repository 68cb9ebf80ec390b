#include "tests/faults/sweep.h"

#include <signal.h>
#include <unistd.h>

#include "pipeline/base/random.h"

enum { CALLS_TRIED = 16, HANG_SECONDS = 60 };

static const struct {
    const char *name, *symptom;
} kinds[FAULT_KINDS] = {
    {"allocation", "memory"},
    {"thread", "thread"},
    {"read", "Input/output error"},
    {"write", "cannot write"},
};

static char current[512]; /* the run in progress, for a hang or a crash */

static void report_death(int number)
{
    // NOLINTNEXTLINE(bugprone-signal-handler): the process is lost anyway
    fprintf(stderr, "%s in %s\n", number == SIGALRM ? "a hang" : "a crash", current);
    signal(SIGABRT, SIG_DFL);
    abort();
}

static bool is_clean_error(fault_kind kind, int status)
{
    bool fits = kind == FAULT_ALLOCATE ? status == FEED_ERR_NOMEM
                : kind == FAULT_THREAD ? status == FEED_ERR_SYSTEM
                : kind == FAULT_READ   ? status == FEED_ERR_IO || status == FEED_ERR_BAD_ROW
                                       : status == FEED_ERR_IO;
    return fits && strstr(feed_error_message(), kinds[kind].symptom);
}

typedef struct {
    const char *name;
    sweep_job job;
    const void *argument;
    uint64_t digest; /* without a fault */
    int faults_found;
} sweeping;

/* Returns how many calls of the kind the run made. */
static long run_once(sweeping *self, fault_kind kind, long n, bool lasting)
{
    snprintf(current, sizeof current, "%.200s: %s %ld failing %s", self->name, kinds[kind].name, n,
             lasting ? "from then on" : "once");
    uint64_t digest = 0;
    fault_holdings before = fault_held();
    alarm(HANG_SECONDS);
    fault_arm(kind, n, lasting);
    int status = self->job(self->argument, &digest);
    long calls = fault_disarm();
    alarm(0);
    fault_holdings after = fault_held();

    const char *fault = NULL;
    if (memcmp(&before, &after, sizeof before) != 0)
        fault = text_of("it leaks %ld allocations, %ld threads and %ld files",
                        after.allocations - before.allocations, after.threads - before.threads,
                        after.files - before.files);
    else if (!status && digest != self->digest)
        fault = "it succeeds with another result";
    else if (status && (!n || calls < n || !is_clean_error(kind, status)))
        fault = "the error is not that of the fault";
    if (fault) {
        print_error("%s: %s (%s: %s)\n", current, fault, feed_status_name(status),
                    status ? feed_error_message() : "");
        self->faults_found++;
    }
    return calls;
}

void sweep(const char *name, sweep_job job, const void *argument)
{
    signal(SIGALRM, report_death);
    signal(SIGSEGV, report_death);
    const char *wish = getenv("FEED_FAULTS");
    long only = wish ? strtol(wish, NULL, 10) : 0;
    sweeping self = {name, job, argument};
    assert_ok(job(argument, &self.digest)); /* which also makes what is made once and kept */

    for (fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        long calls = run_once(&self, kind, 0, false);
        long step = wish ? 1 : calls / CALLS_TRIED + 1;
        for (long n = only ? only : 1; n <= (only ? FEED_MIN(only, calls) : calls); n += step) {
            run_once(&self, kind, n, false);
            run_once(&self, kind, only ? n : n + step / 2, true);
        }
    }
    assert_int_equal(self.faults_found, 0);
}

static int read_batch(feed_loader *loader, uint64_t *digest)
{
    feed_row *batch;
    int status = feed_loader_next(loader, FEED_FOREVER, &batch);
    if (!status) {
        *digest = feed_mix(*digest, row_digest(batch));
        feed_row_free(batch);
    }
    return status;
}

int sweep_epoch(feed_loader *loader, uint64_t *digest)
{
    int status = FEED_OK;
    while (!status)
        status = read_batch(loader, digest);
    return FEED_MIN(status, FEED_OK);
}

int sweep_loader(feed_loader *loader, uint64_t *digest)
{
    char *state = NULL;
    int status = read_batch(loader, digest);
    if (!status)
        status = feed_loader_save(loader, &state);
    if (!status)
        status = feed_loader_set_workers(loader, NULL, 3);
    if (!status)
        status = sweep_epoch(loader, digest);
    if (!status)
        status = feed_loader_restore(loader, state);
    if (!status)
        status = sweep_epoch(loader, digest);
    feed_free(state);
    feed_loader_free(loader);
    return status;
}

typedef struct {
    char yaml[4096], folder[4096];
} spec_text;

static int run_spec(const void *argument, uint64_t *digest)
{
    const spec_text *text = argument;
    feed_spec *spec = NULL;
    feed_loader *loader = NULL;
    int status = feed_spec_parse(text->yaml, text->folder, &spec);
    if (!status)
        status = feed_spec_loader(spec, NULL, NULL, &loader);
    feed_spec_free(spec);
    return status ? status : sweep_loader(loader, digest);
}

void sweep_spec(const char *yaml)
{
    static spec_text own; /* what text_of() gives would not last */
    snprintf(own.yaml, sizeof own.yaml, "%s", yaml);
    snprintf(own.folder, sizeof own.folder, "%s", scratch_path("."));
    sweep(own.yaml, run_spec, &own);
}
