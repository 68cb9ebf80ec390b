#include "pipeline/row/row_file.h"

#include <string.h>
#include <unistd.h>

#include "pipeline/io/file.h"
#include "pipeline/base/utf8.h"

#define MAX_FILE_SIZE (UINT64_C(2) << 30)

static int put_contents(feed_row *row, const char *name, const char *path, feed_work *work)
{
    int descriptor;
    uint64_t size;
    int status = feed_file_open(path, &descriptor, &size);
    if (status)
        return status;
    feed_value value;
    status = size > MAX_FILE_SIZE ? feed_fail(FEED_ERR_BAD_ROW, "%s is larger than 2 GiB", path)
                                  : feed_work_string(work, FEED_BYTES, size, &value);
    if (!status)
        status = feed_row_put(row, name, &value);
    if (!status)
        status = feed_file_read_at(descriptor, path, value.data, size, 0);
    close(descriptor);
    return status;
}

int feed_row_put_file(feed_row *row, const char *name, const char *path, feed_work *work)
{
    int status = put_contents(row, name, path, work);
    return status == FEED_ERR_NOT_FOUND || status == FEED_ERR_IO ? FEED_ERR_BAD_ROW : status;
}

int feed_row_put_path(feed_row *row, const char *name, const char *path, feed_work *work)
{
    size_t size = strlen(path);
    if (feed_utf8_valid_prefix(path, size) == size)
        return feed_row_put_string(row, name, FEED_TEXT, path, size, work);
    feed_text escaped = {0};
    feed_text_add_printable(&escaped, path);
    int status = escaped.failed
                     ? feed_fail_nomem()
                     : feed_row_put_string(row, name, FEED_TEXT, escaped.data, escaped.size, work);
    feed_text_free(&escaped);
    return status;
}
