#include "sources/tables/schema.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/error.h"
#include "pipeline/base/utf8.h"
#include "pipeline/row/names.h"

int feed_node_set_name(feed_node *node, const char *name, size_t size)
{
    if (size > FEED_MAX_NAME_BYTES)
        return feed_fail(FEED_ERR_DATA, "a column's name is longer than the limit of %d bytes",
                         FEED_MAX_NAME_BYTES);
    if (memchr(name, '\0', size) || feed_utf8_valid_prefix(name, size) < size)
        return feed_fail(FEED_ERR_DATA, "a column's name is not UTF-8 text");
    return (node->name = strndup(name, size)) ? FEED_OK : feed_fail_nomem();
}

int feed_node_add_children(feed_node *node, size_t count)
{
    if (count > FEED_SCHEMA_MAX_NODES)
        return feed_fail(FEED_ERR_DATA, "there are more columns than the limit of %d",
                         FEED_SCHEMA_MAX_NODES);
    int depth = 1;
    for (const feed_node *above = node->parent; above; above = above->parent)
        depth++;
    if (depth > FEED_SCHEMA_MAX_DEPTH)
        return feed_fail(FEED_ERR_DATA, "a column is nested deeper than the limit of %d",
                         FEED_SCHEMA_MAX_DEPTH);
    if (!(node->children = calloc(count + 1, sizeof *node->children)))
        return feed_fail_nomem();
    for (; node->child_count < count; node->child_count++)
        node->children[node->child_count].parent = node;
    return FEED_OK;
}

void feed_node_set_kind(feed_node *node, feed_node_kind kind)
{
    node->kind = kind;
    node->type = kind == FEED_NODE_BYTES || kind == FEED_NODE_FILE ? FEED_BYTES
                 : kind == FEED_NODE_DECIMAL                       ? FEED_FLOAT64
                 : kind == FEED_NODE_JULIAN                        ? FEED_INT64
                                                                   : FEED_TEXT;
}

static bool is_member(const feed_node *node, const char *name, feed_node_kind kind)
{
    return node->kind == kind && !strcmp(node->name, name);
}

void feed_node_finish_struct(feed_node *node)
{
    bool is_file = node->parent && node->parent->kind != FEED_NODE_MAP && node->child_count == 2 &&
                   is_member(&node->children[0], "bytes", FEED_NODE_BYTES) &&
                   is_member(&node->children[1], "path", FEED_NODE_TEXT);
    feed_node_set_kind(node, is_file ? FEED_NODE_FILE : FEED_NODE_STRUCT);
}

void feed_node_free(feed_node *node)
{
    for (size_t i = 0; i < node->child_count; i++)
        feed_node_free(&node->children[i]);
    free(node->children);
    free(node->name);
}
