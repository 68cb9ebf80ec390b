/* A run's timeline in the Trace Event format, which Perfetto and Chrome open. */
#ifndef FEED_TOOLS_TRACE_H
#define FEED_TOOLS_TRACE_H

#include "cli.h"

typedef struct trace_file trace_file;

/* Both return an exit status. The loader is closed before the trace, which may be NULL. */
int trace_open(const char *path, feed_loader *loader, trace_file **out);
int trace_close(trace_file *trace);

/* Notes that the consumer has waited since `began`, a cli_seconds(), and got `batch` or NULL. */
void trace_consumer_wait(trace_file *trace, double began, const feed_row *batch);

#endif
