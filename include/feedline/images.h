/* What a program can ask of a dataset of images. */
#ifndef FEEDLINE_IMAGES_H
#define FEEDLINE_IMAGES_H

#include <feedline/dataset.h>

/* The name of the class with this label: an `image_folder`'s, a pack's, or in `concat` and `mix`
 * that of any input. NULL past the last class, or where none are known. It lasts as long as the
 * dataset. */
FEED_API const char *feed_dataset_class_name(const feed_dataset *dataset, size_t label);

#endif
