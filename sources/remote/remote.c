/* The storage of all URLs.
 *
 *     segments.h   merges reads, and reads ahead
 *     ranges.h     the disk cache
 *     objects.h    retries, connections and versions
 *     backend.h    one attempt at HTTP, S3, the hub or a program's own
 */
#include <errno.h>

#include "pipeline/base/system.h"
#include "sources/remote/segments.h"
#include "sources/remote/upload.h"

/* Each range of such a file would be a download from its start. */
static int copy_whole(feed_file *file, feed_call *call, feed_object object)
{
    feed_spill spill;
    int status = feed_spill_open(&spill);
    if (status)
        return status;
    if (object.size)
        status = feed_object_fetch(call, &(feed_fetch){object, 0, object.size, .spill = &spill});
    object.size = spill.size;
    if (!status && !(status = feed_object_pin(file->store, file->path, &object)) &&
        object.size != spill.size)
        status = feed_fail_changed(file);
    return feed_spill_close(&spill, status, file);
}

static int remote_open(feed_file *file)
{
    feed_call call;
    feed_object object;
    int64_t began = feed_now();
    int status = feed_call_make(file->store, file->path, &call);
    if (status || (status = feed_object_look(&call, &object)))
        return status;
    if (object.kind != FEED_PATH_FILE)
        return feed_fail_errno(object.kind ? EISDIR : ENOENT, "cannot open %s", file->path);
    file->size = object.size;
    file->version = object.version;
    feed_remote_file *own = NULL;
    status = object.whole_only ? copy_whole(file, &call, object)
                               : feed_segments_open(&call, &object, &own);
    file->own.handle = own;
    file->store->waited += feed_now() - began;
    return status;
}

static void remote_close(feed_file *file)
{
    if (file->own.handle)
        feed_segments_close(file->own.handle);
}

static int remote_read(const feed_file *file, void *data, size_t size, uint64_t offset)
{
    int64_t began = feed_now();
    int status = file->exact ? feed_segments_read_exactly(file->own.handle, data, size, offset)
                             : feed_segments_read(file->own.handle, data, size, offset);
    file->store->waited += feed_now() - began;
    return status;
}

static void remote_expect_in_order(const feed_file *file)
{
    if (file->own.handle)
        feed_segments_expect_in_order(file->own.handle);
}

static int remote_look(feed_store *store, const char *path, feed_path_info *info)
{
    feed_call call;
    feed_object object;
    int status = feed_call_make(store, path, &call);
    if (!status && !(status = feed_object_look(&call, &object)))
        *info = (feed_path_info){object.kind,
                                 .size = object.size == FEED_SIZE_UNKNOWN ? 0 : object.size};
    return status;
}

const feed_storage feed_remote_storage = {
    .open = remote_open,
    .close = remote_close,
    .read = remote_read,
    .look = remote_look,
    .list = feed_objects_list,
    .expect_in_order = remote_expect_in_order,
    .writing = &feed_remote_writing,
};
