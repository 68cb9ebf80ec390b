/* NumPy's .npy, for the formats that have such files inside. */
#ifndef FEED_SOURCES_WRITERS_EXPORT_ARRAYS_H
#define FEED_SOURCES_WRITERS_EXPORT_ARRAYS_H

#include "sources/writers/export/table.h"

/* Appends a whole file of one tensor. */
int feed_npy_add(feed_text *out, const feed_value *tensor);

#endif
