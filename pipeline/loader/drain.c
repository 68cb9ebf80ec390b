/* Reading an epoch to its end on the caller's thread. */
#include "pipeline/base/array.h"
#include "pipeline/base/system.h"
#include "pipeline/loader/loader.h"

enum { REPORT_MS = 100 };

int feed_loader_drain(feed_loader *loader, const feed_drain *drain)
{
    if (feed_loader_length(loader) == FEED_LENGTH_ENDLESS)
        return feed_fail(FEED_ERR_INVALID, "the dataset never ends; cut it short with take");
    int status = FEED_OK;
    for (int64_t rows = 0, due = 0; !status;) {
        feed_row *row = NULL;
        status = feed_loader_next(loader, REPORT_MS, &row);
        if (!status) {
            rows += FEED_MAX(row->batch_size, 1);
            status = drain->take(row, drain->taker);
        } else if (status == FEED_ERR_TIMEOUT) {
            status = FEED_OK;
        }
        feed_row_free(row);
        if (!status && drain->watch && feed_now() >= due) {
            due = feed_deadline(REPORT_MS);
            feed_error_clear();
            int answer = drain->watch(rows, drain->watcher);
            status = feed_error_from_callback(FEED_MIN(answer, FEED_OK));
        }
    }
    return status == FEED_END ? FEED_OK : status;
}
