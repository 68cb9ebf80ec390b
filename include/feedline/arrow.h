/* Tables in Arrow's format, through its C stream interface. */
#ifndef FEEDLINE_ARROW_H
#define FEEDLINE_ARROW_H

#include <feedline/dataset.h>

struct ArrowArrayStream;

/* The `arrow` source, which is indexed. It reads the stream to its end now, on the calling thread,
 * and releases it, also when it fails. The batches are not copied; they are released with the
 * dataset, on whichever thread lets go of that last. */
FEED_API int feed_arrow_dataset(struct ArrowArrayStream *stream, const char *options,
                                feed_dataset **out);

#endif
