/* Class names. A label is a number that means something only beside its dataset's list of names, so
 * wherever two lists meet, labels are matched by name. */
#ifndef FEED_PIPELINE_GRAPH_CLASSES_H
#define FEED_PIPELINE_GRAPH_CLASSES_H

#include "pipeline/graph/transform.h"

/* What is known of a dataset's labels. All of it is borrowed, and lasts as long as the dataset. */
typedef struct {
    feed_texts names;       /* by label; none if they are unknown */
    const char *column;     /* that holds the labels; NULL if there is none, or it was dropped */
    const char *changed_by; /* NULL, or a step that may have read or changed that column */
} feed_classes;

/* The first of these transforms that names the column, or is a program's function; or NULL. */
const feed_transform *feed_transforms_touching(feed_transform *const *ops, size_t count,
                                               const char *column);

/* Sets `changed_by` if one of them touches the labels' column. */
void feed_classes_follow(feed_classes *classes, feed_transform *const *ops, size_t count);

bool feed_class_names_equal(const feed_texts *a, const feed_texts *b);

/* Each name of the lists once: sorted if every list is, as one folder with all the classes would
 * have them, and otherwise in the order in which they come. The names are borrowed; `merged->items`
 * is the caller's to free. */
int feed_class_names_merge(const feed_texts *lists, size_t count, feed_texts *merged);

/* For each label under `from`, the label of the same name under `to`, or -1 if it has none. *labels
 * is the caller's to free, and is NULL where every label stays as it is. */
int feed_class_names_match(const feed_texts *from, const feed_texts *to, int64_t **labels);

/* Puts `labels[n]` for each n in the int64 label column of a row or batch, if it has that column.
 */
int feed_row_relabel(feed_row *row, const feed_classes *classes, const int64_t *labels,
                     feed_work *work);

#endif
