/* Text. */
ENTRY(feed_transform_def, feed_transform_join)
ENTRY(feed_transform_def, feed_transform_lookup)
