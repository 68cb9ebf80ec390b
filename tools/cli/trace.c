#include "trace.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <jansson.h>

#define OPENING "{\"traceEvents\":["

struct trace_file {
    FILE *file; /* its own lock keeps the threads' events apart */
    const char *path;
    int64_t origin; /* nanoseconds */
    bool begun;
    atomic_bool lost;
};

/* A failure shows when the file is closed. */
static void add_event(trace_file *trace, json_t *event)
{
    char *text = json_dumps(event, JSON_COMPACT | JSON_REAL_PRECISION(15));
    if (text)
        fprintf(trace->file, "%s\n%s", trace->begun ? "," : OPENING, text);
    else
        trace->lost = true;
    free(text);
    json_decref(event);
}

static json_t *naming(const char *what, int64_t thread, const char *name)
{
    return json_pack("{ss ss si sI s{ss}}", "ph", "M", "name", what, "pid", 1, "tid",
                     (json_int_t)thread, "args", "name", name);
}

static void add_span(const feed_trace_span *span, void *user)
{
    static _Thread_local bool named;
    trace_file *trace = user;
    if (!named)
        add_event(trace, naming("thread_name", span->thread, span->stage));
    named = true;
    add_event(trace, json_pack("{ss ss si sI sf sf sf s{sI}}", "ph", "X", "name", span->task, "pid",
                               1, "tid", (json_int_t)span->thread, "ts",
                               (double)(span->begin - trace->origin) / 1e3, "dur",
                               (double)(span->end - span->begin) / 1e3, "tdur",
                               (double)span->cpu / 1e3, "args", "rows", (json_int_t)span->rows));
}

void trace_consumer_wait(trace_file *trace, double began, const feed_row *batch)
{
    int64_t rows = feed_row_batch_size(batch) ? feed_row_batch_size(batch) : batch != NULL;
    add_span(&(feed_trace_span){"consumer", "wait", getpid(), (int64_t)(began * 1e9),
                                (int64_t)(cli_seconds() * 1e9), rows},
             trace);
}

int trace_open(const char *path, feed_loader *loader, trace_file **out)
{
    int status = feed_loader_check_output(loader, path, "a trace", OPENING);
    if (status)
        return cli_report(status);
    trace_file *trace = malloc(sizeof *trace);
    FILE *file = trace ? fopen(path, "we") : NULL;
    if (!file) {
        int result =
            cli_complain(EXIT_USAGE, "cannot write the trace %s: %s", path, strerror(errno));
        free(trace);
        return result;
    }
    *trace = (trace_file){file, path, (int64_t)(cli_seconds() * 1e9)};
    *out = trace;
    add_event(trace, naming("process_name", 0, "feedline"));
    trace->begun = true;
    return cli_report(feed_loader_trace(loader, add_span, trace));
}

int trace_close(trace_file *trace)
{
    if (!trace)
        return EXIT_DONE;
    fputs("\n]}\n", trace->file);
    bool failed = ferror(trace->file) || trace->lost;
    int result = fclose(trace->file) || failed
                     ? cli_complain(EXIT_FAILED, "cannot write the trace %s: %s", trace->path,
                                    strerror(errno))
                     : EXIT_DONE;
    free(trace);
    return result;
}
