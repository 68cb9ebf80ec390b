/* Record files, and writing other formats. */
ENTRY(feed_dataset_def, feed_source_records)
ENTRY(feed_entry, feed_writer_records)
ENTRY(feed_entry, feed_writer_export)
