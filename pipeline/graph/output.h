/* The guard of every writer: an output replaces, or removes, only an earlier output of its kind,
 * and never a file that the run reads. A writer asks before it begins its work.
 *
 * Files are compared by identity. A tree reads the files of its sources (feed_source_ops.file), and
 * those that its nodes and transforms were built from (their `built_from`), the spec among them.
 */
#ifndef FEED_PIPELINE_GRAPH_OUTPUT_H
#define FEED_PIPELINE_GRAPH_OUTPUT_H

#include "pipeline/graph/dataset.h"

enum { FEED_OUTPUT_SAMPLE = 64 << 10 };

/* An existing file is of the kind if it is empty, or passes those of the two tests that are set. */
typedef struct {
    const char *name;      /* for messages: "a checkpoint" */
    const char *signature; /* what such a file begins with */

    /* `start` is the file's first FEED_OUTPUT_SAMPLE bytes, or all of a smaller one. */
    bool (*recognise)(const char *path, const char *start, size_t size);
} feed_output_kind;

/* FEED_ERR_INVALID if one of the paths leads to a file that `data` reads, or that is not of the
 * kind. `data` may be NULL. A path that leads to no regular file passes. */
int feed_outputs_check(const char *const *paths, size_t count, const feed_output_kind *kind,
                       const feed_dataset *data);

static inline int feed_output_check(const char *path, const feed_output_kind *kind,
                                    const feed_dataset *data)
{
    return feed_outputs_check(&path, 1, kind, data);
}

#endif
