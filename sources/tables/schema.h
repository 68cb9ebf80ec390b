/* Tables with a schema: what Parquet and Arrow share.
 *
 *     a format ── schema.h: a tree of nodes ── columns.h: those that become a row's columns
 *              └─ cell.h: one row's value under such a node ── the row's column
 *
 * So both formats give the same rows for the same table.
 */
#ifndef FEED_SOURCES_TABLES_SCHEMA_H
#define FEED_SOURCES_TABLES_SCHEMA_H

#include "pipeline/row/value.h"

enum { FEED_SCHEMA_MAX_DEPTH = 64, FEED_SCHEMA_MAX_NODES = 1 << 16 };

typedef enum {
    FEED_NODE_NUMBER,
    FEED_NODE_BYTES,
    FEED_NODE_TEXT,
    FEED_NODE_JSON,
    FEED_NODE_DECIMAL, /* an integer in two's complement, over 10 to the `scale` */
    FEED_NODE_JULIAN,  /* Parquet's INT96: nanoseconds of a Julian day */
    FEED_NODE_UNKNOWN, /* a type that is not supported */
    FEED_NODE_LIST,    /* of its one child */
    FEED_NODE_MAP,     /* a list whose child is a struct of a key and a value */
    FEED_NODE_STRUCT,
    FEED_NODE_FILE, /* Hugging Face's struct of `bytes` and `path`, which stands for its bytes */
} feed_node_kind;

/* What a number counts: days, or units of 10 to the -`scale` seconds. */
typedef enum { FEED_NO_CLOCK, FEED_DAYS, FEED_TIME_OF_DAY, FEED_MOMENT, FEED_DURATION } feed_clock;

typedef struct feed_node {
    char *name;
    feed_node_kind kind;
    feed_type type; /* of the values that a leaf gives */
    feed_clock clock;
    int scale;
    bool big_endian, utc;
    struct feed_node *parent, *children;
    size_t child_count;

    /* The format's own. */
    int layout;
    size_t width;
    uint8_t defined, repeated;
    size_t first_leaf, leaf_count;
} feed_node;

static inline bool feed_node_is_leaf(const feed_node *node)
{
    return node->kind < FEED_NODE_LIST;
}

static inline bool feed_node_is_list(const feed_node *node)
{
    return node->kind == FEED_NODE_LIST || node->kind == FEED_NODE_MAP;
}

/* A node starts as zeros, and needs feed_node_free() after any failure too. */
int feed_node_set_name(feed_node *node, const char *name, size_t size);
int feed_node_add_children(feed_node *node, size_t count);
void feed_node_set_kind(feed_node *node, feed_node_kind kind);

/* Makes it a struct, or a file if its children are those of one. */
void feed_node_finish_struct(feed_node *node);

void feed_node_free(feed_node *node);

#endif
