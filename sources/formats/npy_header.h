/* The header of a NumPy .npy file, versions 1 to 3: a Python dict that gives the array's shape, its
 * order and the type of its items. An item is one field, or in a structured array several. */
#ifndef FEED_SOURCES_FORMATS_NPY_HEADER_H
#define FEED_SOURCES_FORMATS_NPY_HEADER_H

#include "pipeline/row/value.h"
#include "sources/storage/file_set.h"

typedef enum {
    FEED_NPY_NUMBER,
    FEED_NPY_RAW,    /* bytes */
    FEED_NPY_BYTES,  /* filled up with zeros */
    FEED_NPY_UTF32,  /* likewise */
    FEED_NPY_UNREAD, /* no column holds it */
} feed_npy_kind;

typedef struct {
    char *name; /* "a.b" inside a structure; empty if the array has none */
    feed_npy_kind kind;
    const char *unread; /* what it holds in that case: "complex numbers" */
    feed_type type;
    bool swapped; /* its byte order is not the machine's */
    int rank;
    int64_t shape[FEED_MAX_RANK];
    size_t offset, size; /* in an item */
    size_t width;        /* of one of its elements */
} feed_npy_field;

typedef struct {
    uint64_t start; /* of the items in the file */
    int rank;
    int64_t shape[FEED_MAX_RANK + 1];
    bool fortran; /* the first axis changes fastest, and that makes a difference */
    size_t item_size;
    feed_npy_field *fields;
    size_t field_count, field_capacity;
} feed_npy_header;

/* Reads the header, and checks that the file has just the items that it speaks of; no product of
 * axes and the item's size passes 2^60. Messages do not name the file. `header` starts as zeros,
 * and needs freeing after a failure too. */
int feed_npy_header_read(feed_npy_header *header, const feed_set_file *file);
void feed_npy_header_free(feed_npy_header *header);

#endif
