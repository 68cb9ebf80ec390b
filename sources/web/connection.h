/* libcurl's handles, each with the connection that it has open. The process has one pool of them,
 * which is emptied when the last store that used it is gone. */
#ifndef FEED_SOURCES_WEB_CONNECTION_H
#define FEED_SOURCES_WEB_CONNECTION_H

#include <curl/curl.h>

#include "pipeline/io/store.h"

typedef struct feed_connection {
    CURL *easy;
    CURLM *multi; /* for waits that can be cancelled */
    uint64_t host;
    struct feed_connection *next;
} feed_connection;

/* One that last spoke to this URL's host if there is one, with the options that all requests have.
 */
int feed_connection_take(feed_store *store, const char *url, feed_connection **out);
void feed_connection_give_back(feed_connection *connection);

#endif
