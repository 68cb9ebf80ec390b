/* The control socket: the process listens while any loader that asks for it runs. */
#ifndef FEED_PIPELINE_LOADER_CONTROL_H
#define FEED_PIPELINE_LOADER_CONTROL_H

#include "pipeline/loader/core.h"

/* For the thread that has acquired the loader. Either may be called again. */
int feed_control_open(feed_loader *loader);
void feed_control_close(feed_loader *loader);

#endif
