/* A backend: one kind of URL. Each of its functions makes one attempt; objects.h adds the retries,
 * the limit on connections, the figures and the pinning of versions. */
#ifndef FEED_SOURCES_REMOTE_BACKEND_H
#define FEED_SOURCES_REMOTE_BACKEND_H

#include "pipeline/base/text.h"
#include "pipeline/io/retry.h"
#include "pipeline/io/spill.h"

typedef struct feed_backend feed_backend;

#define FEED_SIZE_UNKNOWN UINT64_MAX

typedef struct {
    feed_path_kind kind;
    bool whole_only; /* its server gives no ranges, or no length */
    uint64_t size;
    uint64_t version; /* a hash, or 0 where the server gives nothing to tell versions by */
} feed_object;

typedef struct {
    const feed_backend *backend;
    feed_store *store;
    const char *path;
    feed_retry retry;
    bool unreachable; /* the attempt found no server */
} feed_call;

/* Bytes of an object, from `offset` on. An attempt goes on after those that are `done`. */
typedef struct {
    feed_object object;
    uint64_t offset, size, done;
    char *data;        /* where they go, */
    feed_spill *spill; /* or else */
    bool unsure;       /* the size is unknown, and nothing showed that this was the end */
} feed_fetch;

/* One page of a folder's entries. */
typedef struct {
    char *next;      /* names the page, and then the next; NULL for the first and after the last */
    feed_text names; /* each with its terminator */
    feed_object *objects;
    size_t count, capacity;
} feed_page;

int feed_page_add(feed_page *page, const char *name, size_t size, feed_object object);

/* Takes over `next`, which may be NULL. */
void feed_page_turn(feed_page *page, char *next);
void feed_page_free(feed_page *page);

/* An upload in parts. `id` and the receipts are the backend's. */
typedef struct {
    char *id;
    feed_text first_receipt, receipts; /* the first part may be sent again */
    int parts;                         /* that are done */
    uint64_t size;
} feed_upload;

struct feed_backend {
    /* That a path names nothing is no failure. */
    int (*stat)(feed_call *call, feed_object *object);

    /* It may end early with no failure. Another version is FEED_ERR_MISMATCH. */
    int (*fetch)(feed_call *call, feed_fetch *fetch);

    /* The rest is optional. The path of a listing ends with a slash. */
    int (*list)(feed_call *call, feed_page *page);
    int (*upload_part)(feed_call *call, feed_upload *upload, int number, const feed_text *part);
    int (*upload_end)(feed_call *call, feed_upload *upload, bool keep);
    int (*remove)(feed_call *call);
};

/* In sources/web, where the build has it. */
extern const feed_backend feed_http_backend, feed_s3_backend, feed_hub_backend;

/* schemes.c. A scheme that nobody has is FEED_ERR_UNSUPPORTED. */
int feed_backend_find(const char *path, const feed_backend **backend);

#endif
