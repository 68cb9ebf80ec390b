#include "pipeline/row/row_file.h"

#include <string.h>

#include "pipeline/base/utf8.h"
#include "pipeline/io/file.h"

#define MAX_FILE_SIZE (UINT64_C(2) << 30)

static int put_contents(feed_row *row, const char *name, feed_store *store, const char *path,
                        feed_work *work)
{
    feed_file file;
    int status = feed_file_open(&file, store, path);
    if (status)
        return status;
    feed_value value;
    status = file.size > MAX_FILE_SIZE
                 ? feed_fail(FEED_ERR_BAD_ROW, "%s is larger than 2 GiB", path)
                 : feed_work_string(work, FEED_BYTES, file.size, &value);
    if (!status)
        status = feed_row_put(row, name, &value);
    if (!status)
        status = feed_file_read(&file, value.data, file.size, 0);
    feed_file_close(&file);
    return status;
}

int feed_row_put_file(feed_row *row, const char *name, feed_store *store, const char *path,
                      feed_work *work)
{
    int status = put_contents(row, name, store, path, work);
    return status && feed_error_fault() == FEED_FAULT_FILE ? FEED_ERR_BAD_ROW : status;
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
