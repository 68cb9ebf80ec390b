/* What a saved state must agree with the loader on. */
#ifndef FEED_PIPELINE_LOADER_FINGERPRINT_H
#define FEED_PIPELINE_LOADER_FINGERPRINT_H

#include "pipeline/graph/cursor.h"

typedef struct {
    uint64_t tree;                 /* the nodes, the transforms and their options */
    uint64_t rows;                 /* in all indexed sources together */
    uint64_t files;                /* their names, and each source's count of rows */
    uint64_t batches;              /* their sizes */
    uint8_t samples[FEED_SAMPLES]; /* of the sources' contents, summed */
} feed_fingerprint;

int feed_fingerprint_take(const feed_cursor *root, feed_fingerprint *print);

/* Writes a letter for the `on_error` of each source and stage: e, s or r. */
void feed_fingerprint_modes(const feed_cursor *root, feed_text *out);

#endif
