/* Checks JSON text where it lies, with no tree and no allocation, since a library's tree would
 * allocate for every value of every row. It takes RFC 8259, and the
 * NaN and Infinity that Python writes. The text must be valid UTF-8 already. */
#ifndef FEED_PIPELINE_BASE_JSON_SCAN_H
#define FEED_PIPELINE_BASE_JSON_SCAN_H

#include <feedline/row.h>

enum { FEED_JSON_MAX_DEPTH = 128 };

enum {
    FEED_JSON_NULL = 1,
    FEED_JSON_BOOL = 2,
    FEED_JSON_INTEGER = 4,
    FEED_JSON_REAL = 8,
    FEED_JSON_STRING = 16,
    FEED_JSON_OTHER = 32, /* an object, or lists that make no tensor */
};

typedef struct {
    const char *start, *at, *end;
} feed_json;

/* One value, seen as a tensor: a leaf has rank 0. */
typedef struct {
    const char *text;
    size_t size;
    unsigned kinds; /* of its leaves */
    bool escaped;   /* some string in it has a backslash */
    int rank, leaf_rank;
    unsigned known_axes;
    int64_t shape[FEED_MAX_RANK];
} feed_json_value;

/* For scanning a value's own text. */
static inline feed_json feed_json_inside(const feed_json_value *value)
{
    return (feed_json){value->text, value->text, value->text + value->size};
}

/* Each passes over white space first. What is not JSON is FEED_ERR_BAD_ROW, with its place. */

/* Passes over `mark` if it is next. */
bool feed_json_take(feed_json *json, char mark);
int feed_json_scan(feed_json *json, feed_json_value *value);

/* A member's name and the colon after it. */
int feed_json_scan_name(feed_json *json, feed_json_value *name);

/* In a value that was scanned and is not FEED_JSON_OTHER: the next leaf, which must be there. */
void feed_json_next_leaf(feed_json *json, feed_json_value *leaf);

/* How far a search for the end of a value has come. It starts as zeros. */
typedef struct {
    size_t depth;
    bool in_string, escaped;
} feed_json_nesting;

/* The end of the value that begins or goes on at `at`, or NULL if that is not before `end`. It only
 * follows brackets and quotes, and checks nothing. */
const char *feed_json_find_end(feed_json_nesting *nesting, const char *at, const char *end);

int feed_json_finish(feed_json *json);
int feed_json_fail(const feed_json *json, const char *expected);

/* Writes what a string stands for, which is shorter than string->size. */
int feed_json_unescape(const feed_json_value *string, char *out, size_t *size);

#endif
