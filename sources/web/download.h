/* What HTTP, S3 and the hub have in common: an object is asked for by ranges. */
#ifndef FEED_SOURCES_WEB_DOWNLOAD_H
#define FEED_SOURCES_WEB_DOWNLOAD_H

#include "sources/web/request.h"

/* Gives the request the URL and the secrets of its call's path, sends it, and judges the answer. */
typedef int feed_sender(feed_request *request);

/* A backend's stat() and fetch(). `fixed_version` is that of an object whose URL can have no other;
 * with 0 its ETag or its date counts. */
int feed_download_stat(feed_call *call, feed_sender *send, uint64_t fixed_version,
                       feed_object *object);
int feed_download_fetch(feed_call *call, feed_sender *send, uint64_t fixed_version,
                        feed_fetch *fetch);

/* The version that an ETag stands for. */
uint64_t feed_etag_version(const char *etag);

#endif
