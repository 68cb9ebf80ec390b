/* What `describe` gathers of one column. */
#ifndef FEED_OPS_DESCRIBE_FIGURES_H
#define FEED_OPS_DESCRIBE_FIGURES_H

#include <jansson.h>

#include "ops/describe/commonest.h"
#include "ops/describe/moments.h"
#include "pipeline/options/options.h"
#include "pipeline/row/value.h"

enum { FEED_MOST_FEATURES = 1 << 16, FEED_LONGEST_COMMON_TEXT = 200 };

/* The first byte of a key in `commonest`. An int64_t, a double or the text follows. A text that is
 * cut is followed by the 64-bit hash of all of it. */
enum { FEED_KEY_INT, FEED_KEY_REAL, FEED_KEY_BOOL, FEED_KEY_TEXT, FEED_KEY_CUT_TEXT };

/* Starts as zeros. */
typedef struct {
    int64_t values;               /* one for each row that has the column */
    unsigned types;               /* a bit for each feed_type */
    int rank;                     /* FEED_UNSET if it varies */
    int64_t shape[FEED_MAX_RANK]; /* and so is an axis */

    int64_t blanks;           /* single values that are NaN, or empty text */
    int64_t null_words;       /* texts such as NA, which are missing if all others are numbers */
    bool has_words;           /* some text is neither that nor a number */
    int64_t nans, infinities; /* among all elements */

    feed_moments numbers, lengths;
    bool has_reals; /* otherwise the next two hold the range with all its digits */
    int64_t least, greatest;
    feed_commonest commonest;

    feed_moments *features; /* along one axis, while that is as long in every row */
    size_t feature_count;
    int feature_axis;
} feed_figures;

/* Adds `value`, or for a `row` from 0 up, that entry along its first axis. */
int feed_figures_add(feed_figures *figures, const feed_value *value, int64_t row);

void feed_figures_destroy(feed_figures *figures);

/* The figures as docs/command.md lists them, with `top` commonest values, which `classes` may
 * name. NULL when out of memory. Nothing can be added after. */
json_t *feed_figures_json(feed_figures *figures, int64_t rows, size_t top,
                          const feed_texts *classes);

#endif
