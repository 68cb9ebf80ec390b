/* A signed request to S3, and reading its answers. */
#ifndef FEED_SOURCES_WEB_S3_REQUEST_H
#define FEED_SOURCES_WEB_S3_REQUEST_H

#include "sources/web/request.h"

/* The key within its bucket, of s3://bucket/key. */
const char *feed_s3_key(const char *path);

/* Sends a request about `key` in the call's bucket, and judges the answer. `query` is encoded and
 * sorted already, with a = after each name. It renews keys, and follows a bucket to its region. */
int feed_s3_send(feed_request *request, const char *key, const char *query);

/* Calls `visit` as each element of the answer ends, with its text. */
int feed_s3_read_answer(const feed_request *request,
                        int (*visit)(const char *element, const char *text, void *user),
                        void *user);

/* The text of the answer's last such element, which is added to `text`. */
int feed_s3_find(const feed_request *request, const char *element, feed_text *text);

#endif
