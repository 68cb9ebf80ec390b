/* Record files. */
ENTRY(feed_dataset_def, feed_source_records)
ENTRY(feed_entry, feed_writer_records)
