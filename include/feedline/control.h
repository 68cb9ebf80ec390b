/* Watching and steering running loaders from outside their process.
 *
 * A loader with `control: true` makes its process answer on a Unix socket that only its own user
 * can open. Requests and answers are JSON objects; docs/formats/control.md has them. */
#ifndef FEEDLINE_CONTROL_H
#define FEEDLINE_CONTROL_H

#include <feedline/loader.h>

/* For `pid`: all running loaders of the calling process, with or without `control`. */
#define FEED_THIS_PROCESS 0

/* The ids of this user's processes that listen, lowest first, in a new array for feed_free(). */
FEED_API int feed_control_list(int64_t **pids, size_t *count);

/* Gives the answer in a new string for feed_free(). A request that is refused has an answer too.
 *
 * FEED_ERR_NOT_FOUND   that process does not listen
 * FEED_ERR_TIMEOUT     it did not answer within `timeout_ms` */
FEED_API int feed_control_ask(int64_t pid, const char *request, int64_t timeout_ms, char **answer);

#endif
