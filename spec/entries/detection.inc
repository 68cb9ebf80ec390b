/* Detection. */
ENTRY(feed_transform_def, feed_transform_random_zoom_out)
ENTRY(feed_transform_def, feed_transform_random_iou_crop)
ENTRY(feed_transform_def, feed_transform_scale_jitter)
ENTRY(feed_transform_def, feed_transform_random_shortest_size)
ENTRY(feed_transform_def, feed_transform_letterbox)
ENTRY(feed_transform_def, feed_transform_random_perspective)
ENTRY(feed_transform_def, feed_transform_sanitize_boxes)
ENTRY(feed_transform_def, feed_transform_convert_boxes)
