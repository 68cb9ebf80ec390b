/* Going through the units of a JPEG: reading those that are wanted, and getting past the others by
 * marks or else step by step. Whether a file is turned down does not depend on which are wanted. */
#ifndef FEED_PIPELINE_JPEG_SCAN_H
#define FEED_PIPELINE_JPEG_SCAN_H

#include "pipeline/base/cpu.h"
#include "pipeline/jpeg/codes.h"
#include "pipeline/jpeg/marks.h"

/* Blocks are read for so many units at once, which stay in the first cache. */
enum { FEED_SCAN_UNITS = 8, FEED_SCAN_LINE = FEED_SCAN_UNITS * FEED_PAIR_SIZE };

/* For each component, its one or two lines of blocks, as pairs. */
typedef struct {
    _Alignas(64) int16_t lines[FEED_JPEG_COMPONENTS][2][FEED_SCAN_LINE];
} feed_jpeg_blocks;

/* What is known of a file's marks. */
typedef struct {
    uint64_t key;     /* feed_marks_key(), if there are any or they are wanted */
    feed_slice known; /* they are ignored unless they are this file's */
    bool wanted;      /* otherwise: note them on the way */
} feed_scan_marks;

typedef struct {
    const feed_code_table *dc;
    const feed_run_table *ac;
    int component;
    int column, wide; /* its place among its component's blocks in a unit, and how many those are */
    int line;
} feed_block_kind;

/* One worker's. It starts as zeros, and keeps its memory from one file to the next. */
typedef struct feed_jpeg_scan {
    bool turned_down; /* from then on, nothing is read */

    const feed_jpeg_header *header;
    void (*advance)(struct feed_jpeg_scan *scan, int count, feed_jpeg_blocks *out);
    feed_block_kind kinds[4 * FEED_JPEG_COMPONENTS];
    int kind_count;
    feed_code_table dc[FEED_JPEG_COMPONENTS];
    feed_run_table ac[FEED_JPEG_COMPONENTS];

    /* A *stretch* is the units between two restart markers, or else all. */
    uint8_t *data;  /* unescaped, and without those markers */
    uint32_t *ends; /* of each stretch, in bits */
    size_t data_capacity, ends_capacity;
    int units, stretch;

    int unit; /* the next */
    feed_jpeg_mark place;

    feed_marks_layout layout;
    uint64_t key;
    const char *known;
    bool noting;
    char *noted;
    size_t noted_capacity;
} feed_jpeg_scan;

/* The header and its file must last until the scan's next use. It fails only for lack of memory. */
int feed_jpeg_scan_open(feed_jpeg_scan *scan, const feed_jpeg_header *header,
                        const feed_scan_marks *marks, feed_cpu_level level);

/* Reads 1 to FEED_SCAN_UNITS units of one row into `out`, which is zeros. It never goes back. */
void feed_jpeg_scan_read(feed_jpeg_scan *scan, int row, int column, int count,
                         feed_jpeg_blocks *out);

/* Checks the rest, unless marks have. Gives those that were noted, if any, which last until the
 * scan's next use. */
feed_slice feed_jpeg_scan_finish(feed_jpeg_scan *scan);

void feed_jpeg_scan_destroy(void *pointer);

/* The marks of any bytes: none, unless those are an ordinary JPEG. */
int feed_jpeg_make_marks(feed_jpeg_scan *scan, feed_slice file, feed_cpu_level level,
                         feed_slice *marks);

#endif
