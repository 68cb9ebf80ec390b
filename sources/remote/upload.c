#include "sources/remote/upload.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"
#include "sources/remote/objects.h"

/* Parts grow, so that the 10,000 that S3 allows hold its largest object. */
enum { FIRST_PART = 8 << 20, PARTS_OF_ONE_SIZE = 1000, SECONDS_TO_ABANDON = 3 };

typedef struct {
    feed_call call;
    feed_upload upload;
    feed_text waiting, first; /* the first part is kept for upload_amend() */
    bool finished, committed;
} remote_writer;

static int make_call(const char *path, feed_call *call)
{
    feed_store *store;
    int status = feed_store_create(NULL, &store);
    if (!status && !(status = feed_call_make(store, path, call)) && !call->backend->upload_part)
        status = feed_fail(FEED_ERR_UNSUPPORTED,
                           "cannot write %s: only local files and s3:// are written", path);
    call->store = store;
    return status;
}

static int upload_open(feed_new_file *file)
{
    remote_writer *own = file->own = calloc(1, sizeof *own);
    return own ? make_call(file->path, &own->call) : feed_fail_nomem();
}

static int try_part(feed_call *call, void *user)
{
    remote_writer *own = user;
    return call->backend->upload_part(call, &own->upload, own->upload.parts + 1, &own->waiting);
}

static int try_first_again(feed_call *call, void *user)
{
    remote_writer *own = user;
    return call->backend->upload_part(call, &own->upload, 1, &own->first);
}

static int send_part(remote_writer *own)
{
    int status = feed_call_persist(&own->call, try_part, own);
    own->upload.size += own->waiting.size;
    if (!own->upload.parts++) {
        own->first = own->waiting;
        own->waiting = (feed_text){0};
    }
    own->waiting.size = 0;
    return status;
}

static int upload_write(feed_new_file *file, const void *data, size_t size)
{
    remote_writer *own = file->own;
    int status = FEED_OK;
    for (size_t done = 0, count; !status && done < size; done += count) {
        size_t part = (size_t)FIRST_PART << FEED_MIN(own->upload.parts / PARTS_OF_ONE_SIZE, 9);
        count = FEED_MIN(size - done, part - own->waiting.size);
        feed_text_append(&own->waiting, (const char *)data + done, count);
        status = own->waiting.failed         ? feed_fail_nomem()
                 : own->waiting.size == part ? send_part(own)
                                             : FEED_OK;
    }
    return status;
}

static int upload_amend(feed_new_file *file, const void *data, size_t size)
{
    remote_writer *own = file->own;
    memcpy(own->upload.parts ? own->first.data : own->waiting.data, data, size);
    return own->upload.parts ? feed_call_persist(&own->call, try_first_again, own) : FEED_OK;
}

static int upload_finish(feed_new_file *file)
{
    remote_writer *own = file->own;
    int status =
        !own->finished && (own->waiting.size || !own->upload.parts) ? send_part(own) : FEED_OK;
    own->finished = true;
    feed_text_free(&own->waiting);
    feed_text_free(&own->first);
    return status;
}

static int try_end(feed_call *call, void *user)
{
    remote_writer *own = user;
    return call->backend->upload_end(call, &own->upload, own->committed);
}

static int upload_commit(feed_new_file *file)
{
    remote_writer *own = file->own;
    own->committed = true;
    int status = feed_call_persist(&own->call, try_end, own);
    own->committed = !status;
    return status;
}

/* Parts that are left behind are paid for, so they are removed after a cancel too. */
static void abandon(remote_writer *own)
{
    feed_failure earlier;
    feed_failure_catch(&earlier, FEED_ERR_STATE);
    feed_canceller canceller = feed_cancel_watch((feed_canceller){0});
    own->call.retry.most = 0;
    own->call.store->opts.timeout = SECONDS_TO_ABANDON;
    feed_call_persist(&own->call, try_end, own);
    feed_cancel_watch(canceller);
    feed_failure_raise(&earlier);
}

static void upload_close(feed_new_file *file)
{
    remote_writer *own = file->own;
    if (own->upload.id && !own->committed)
        abandon(own);
    feed_store_free(own->call.store);
    free(own->upload.id);
    feed_text_free(&own->upload.first_receipt);
    feed_text_free(&own->upload.receipts);
    feed_text_free(&own->first);
    feed_text_free(&own->waiting);
    free(own);
}

static int try_remove(feed_call *call, void *unused)
{
    return call->backend->remove(call);
}

static int remove_object(const char *path)
{
    feed_call call;
    int status = make_call(path, &call);
    if (!status)
        status = feed_call_persist(&call, try_remove, NULL);
    feed_store_free(call.store);
    return status;
}

const feed_writing feed_remote_writing = {upload_open,  upload_write,  upload_finish, upload_commit,
                                          upload_close, remove_object, upload_amend};
