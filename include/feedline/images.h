/* What a program can ask of a dataset of images. */
#ifndef FEEDLINE_IMAGES_H
#define FEEDLINE_IMAGES_H

#include <feedline/loader.h>

/* The name of the class with this label: an `image_folder`'s, a pack's, or in `concat` and `mix`
 * that of any input. NULL past the last class, or where none are known. It lasts as long as the
 * dataset. */
FEED_API const char *feed_dataset_class_name(const feed_dataset *dataset, size_t label);

/* What the labels of a loader's rows stand for. It lasts as long as the loader. */
typedef struct feed_class_list {
    const char *column; /* that holds the labels; NULL, with a count of 0, where none are known */
    const char *const *names;
    size_t count;
    bool may_differ; /* a step may have changed that column, as `one_hot` or a function would */
} feed_class_list;

FEED_API feed_class_list feed_loader_classes(const feed_loader *loader);

/* For drawing boxes: the format in which `convert_boxes` has left a column ("xyxy" if none has
 * run), and whether its numbers are shares of the image's size. */
FEED_API const char *feed_loader_box_format(const feed_loader *loader, const char *column,
                                            bool *normalized);

#endif
