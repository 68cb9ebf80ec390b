/* What a program can ask of a dataset of images. */
#ifndef FEEDLINE_IMAGES_H
#define FEEDLINE_IMAGES_H

#include <feedline/dataset.h>

/* The name of the class with this label, in the first `image_folder` of a dataset's tree. NULL past
 * the last class, or where there is no such source. It lasts as long as the dataset. */
FEED_API const char *feed_dataset_class_name(const feed_dataset *dataset, size_t label);

#endif
