/* Writing rows in the formats of other tools. */
#ifndef FEEDLINE_EXPORT_H
#define FEEDLINE_EXPORT_H

#include <feedline/records.h>

/* As feed_records_write(), with the options of the catalog's writer `export`, in the format that
 * `path` ends with: .parquet, .tar (WebDataset), .jsonl or .csv (both also .gz and .zst), .npy,
 * .bin, or a slash for an image folder.
 *
 * A value that the format cannot hold exactly is FEED_ERR_DATA. A rank that gets no rows writes no
 * file, so the last report may have no paths. */
FEED_API int feed_export_write(feed_loader *loader, const char *path, const char *options,
                               feed_records_watcher watch, void *user);

#endif
