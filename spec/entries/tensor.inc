/* Transforms of tensors, and of any row. */
ENTRY(feed_transform_def, feed_transform_cast)
ENTRY(feed_transform_def, feed_transform_scale)
ENTRY(feed_transform_def, feed_transform_one_hot)
ENTRY(feed_transform_def, feed_transform_reshape)
ENTRY(feed_transform_def, feed_transform_truncate)
ENTRY(feed_transform_def, feed_transform_stack)
ENTRY(feed_transform_def, feed_transform_random_apply)
ENTRY(feed_transform_def, feed_transform_random_choice)
