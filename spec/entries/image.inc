/* Images. */
ENTRY(feed_dataset_def, feed_source_image_folder)
ENTRY(feed_dataset_def, feed_source_coco)
ENTRY(feed_transform_def, feed_transform_decode_image)
ENTRY(feed_transform_def, feed_transform_resize)
ENTRY(feed_transform_def, feed_transform_center_crop)
ENTRY(feed_transform_def, feed_transform_random_crop)
ENTRY(feed_transform_def, feed_transform_random_resized_crop)
ENTRY(feed_transform_def, feed_transform_random_horizontal_flip)
ENTRY(feed_transform_def, feed_transform_random_vertical_flip)
#include "spec/entries/augment.inc"
#include "spec/entries/detection.inc"
ENTRY(feed_transform_def, feed_transform_encode_image)
ENTRY(feed_transform_def, feed_transform_normalize)
ENTRY(feed_transform_def, feed_transform_to_layout)
