/* One HTTP request, on libcurl, over a connection that is kept for the next. */
#ifndef FEED_SOURCES_WEB_REQUEST_H
#define FEED_SOURCES_WEB_REQUEST_H

#include "sources/remote/backend.h"

typedef enum {
    FEED_HEADER_ETAG,
    FEED_HEADER_LAST_MODIFIED,
    FEED_HEADER_CONTENT_RANGE,
    FEED_HEADER_CONTENT_LENGTH,
    FEED_HEADER_TRANSFER_ENCODING,
    FEED_HEADER_LINK,
    FEED_HEADER_BUCKET_REGION,
    FEED_HEADERS
} feed_header;

typedef struct feed_request feed_request;

/* It starts as zeros but for `call`, and needs feed_request_free(). */
struct feed_request {
    feed_call *call;
    const char *method; /* NULL for GET */
    feed_text url;
    feed_text secrets; /* header lines, each with its terminator, for that URL's host alone */
    char range[48];    /* "0-99", or empty */
    const void *body;
    size_t body_size;
    bool follows; /* redirects */

    /* Takes the body of a success in place of `text`, first with no bytes. FEED_END ends it. */
    int (*take)(feed_request *request, const char *data, size_t size);
    void *user;

    /* The answer. */
    long code;
    feed_text headers[FEED_HEADERS];
    feed_text text;
    feed_text location; /* where redirects led, if any did */
    bool is_framed;     /* the body's end can be told from a cut */
};

/* Any answer is FEED_OK. A request may be sent again. */
int feed_request_send(feed_request *request);
void feed_request_free(feed_request *request);

/* The failure that the answer's code stands for, or FEED_OK. `detail` is the server's word, and
 * `remedy` is for a refusal; both may be empty. */
int feed_request_judge(const feed_request *request, const char *detail, const char *remedy);

/* Adds text with all but letters, digits, "-._~" and the characters of `kept` percent-encoded. */
void feed_url_add(feed_text *url, const char *text, size_t size, const char *kept);

#endif
