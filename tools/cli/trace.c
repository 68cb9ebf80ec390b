#include "trace.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <jansson.h>

#define OPENING "{\"traceEvents\":["

struct trace_file {
    FILE *file; /* its own lock keeps the threads' events apart */
    const char *path;
    int64_t origin; /* nanoseconds */
};

static void name_thread(trace_file *trace, const feed_trace_span *span)
{
    json_t *event = json_pack("{ss ss si sI s{ss}}", "ph", "M", "name", "thread_name", "pid", 1,
                              "tid", (json_int_t)span->thread, "args", "name", span->stage);
    char *text = json_dumps(event, JSON_COMPACT);
    if (text)
        fprintf(trace->file, ",\n%s", text);
    free(text);
    json_decref(event);
}

static void add_span(const feed_trace_span *span, void *user)
{
    static _Thread_local bool named;
    trace_file *trace = user;
    if (!named)
        name_thread(trace, span);
    named = true;
    fprintf(trace->file,
            ",\n{\"ph\":\"X\",\"name\":\"%s\",\"pid\":1,\"tid\":%" PRId64
            ",\"ts\":%.3f,\"dur\":%.3f,\"args\":{\"rows\":%" PRId64 "}}",
            span->task, span->thread, (double)(span->begin - trace->origin) / 1e3,
            (double)(span->end - span->begin) / 1e3, span->rows);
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
    fputs(OPENING
          "\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":1,\"args\":{\"name\":\"feedline\"}}",
          file);
    return cli_report(feed_loader_trace(loader, add_span, trace));
}

int trace_close(trace_file *trace)
{
    if (!trace)
        return EXIT_DONE;
    fputs("\n]}\n", trace->file);
    bool failed = ferror(trace->file);
    int result = fclose(trace->file) || failed
                     ? cli_complain(EXIT_FAILED, "cannot write the trace %s: %s", trace->path,
                                    strerror(errno))
                     : EXIT_DONE;
    free(trace);
    return result;
}
